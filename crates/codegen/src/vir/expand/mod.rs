//! Node constructors that expand the operations which vector units lack.

mod conversions;
mod division;
mod i64_halves;

pub use self::i64_halves::HalvesCache;
