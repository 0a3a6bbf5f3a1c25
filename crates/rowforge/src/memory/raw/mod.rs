//! Pointer arithmetic, allocation and copying, below the typed views.

pub(crate) mod aligned_buffer;
pub(crate) mod copy;
pub(crate) mod raw_view;
pub(crate) mod strided_ptr;
#[cfg(target_arch = "x86_64")]
mod transpose;
