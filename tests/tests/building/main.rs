//! Programs that the builders must reject or build correctly, because they could give wrong results.

#[cfg(target_arch = "x86_64")]
mod float_mode;
mod globals;
mod identities;
