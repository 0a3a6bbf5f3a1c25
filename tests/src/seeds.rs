//! The seeds of the random tests, which `ROWFORGE_SEED` and `ROWFORGE_CASES` can choose.

use std::ops::Range;

/// The number in the environment variable `name`, or else `default`.
pub fn setting(name: &str, default: u64) -> u64 {
    let parse = |text: String| text.parse().unwrap_or_else(|_| panic!("{name} must be a number"));
    std::env::var(name).map_or(default, parse)
}

/// The first `count` seeds, unless the environment says otherwise.
pub fn seeds(count: u64) -> Range<u64> {
    let first = setting("ROWFORGE_SEED", 0);
    first..first + setting("ROWFORGE_CASES", count)
}
