//! Other crates' types as elements. Each shares its [`Type`](crate::Type) with one of Rowforge's own
//! types, so a launch accepts either.

#[cfg(feature = "half")]
mod half;
#[cfg(feature = "image")]
mod image;
#[cfg(feature = "mint")]
mod mint;
