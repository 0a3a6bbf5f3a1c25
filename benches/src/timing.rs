//! Timing, with the same method as for the peers.

use std::time::{Duration, Instant};

use anyhow::Result;

const MIN_SAMPLE_COUNT: usize = 3;
/// A sample repeats a short call for about this long, so that the cost of reading the clock is
/// negligible.
const SAMPLE_SECONDS: f64 = 1e-3;

/// The minimum time of `call` in seconds, over at least `MIN_SAMPLE_COUNT` samples and at least
/// `duration`.
pub fn measure_min_time(duration: Duration, mut call: impl FnMut() -> Result<()>) -> Result<f64> {
    let (start, mut best, mut samples) = (Instant::now(), f64::INFINITY, 0);
    while samples < MIN_SAMPLE_COUNT || start.elapsed() < duration {
        let (repeats, sample_start) = (((SAMPLE_SECONDS / best) as u32).max(1), Instant::now());
        (0..repeats).try_for_each(|_| call())?;
        best = best.min(sample_start.elapsed().as_secs_f64() / f64::from(repeats));
        samples += 1;
    }
    Ok(best)
}
