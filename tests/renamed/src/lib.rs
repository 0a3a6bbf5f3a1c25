//! The generated code compiles where Rowforge has another name, and passes the strictest lints.

#![deny(warnings, clippy::pedantic, clippy::nursery, clippy::unwrap_used, clippy::shadow_unrelated)]
#![deny(unused_qualifications, unused_results, unreachable_pub, trivial_casts)]

use forge::prelude::*;

/// A range of levels.
#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
pub struct Levels {
    /// The minimum level.
    pub low: u8,
    /// The maximum level.
    pub high: u8,
}

/// Counts the steps from `level` down to a multiple of four.
#[function]
pub fn steps(mut level: u8) -> u8 {
    let mut steps = 0;
    loop {
        match level % 4 {
            0 => return steps,
            rest if rest > 3 => unreachable!(),
            _ => (level, steps) = (level - 1, steps + 1),
        }
    }
}

/// Adds up the steps of four channels.
#[kernel(params = TotalSteps)]
pub fn total_steps(pixel: [u8; 4], skipped: Uniform<u8>, total: &mut u8) {
    for (position, &channel) in pixel.iter().enumerate() {
        if position == 1 && channel == skipped {
            continue;
        }
        *total += steps(channel);
    }
}

/// Stretches bytes to their full range.
#[forge::script]
pub mod stretch {
    use super::Levels;

    /// The range that the last call measured.
    pub static MEASURED: Levels = Levels { low: 0, high: 255 };
    /// The bytes to stretch.
    pub static IMAGE: Gather<u8, 1>;

    /// Finds the range.
    #[reduction(
        identity = Levels { low: 255, high: 0 },
        combine = |own, other| *own = merge_levels(*own, other),
    )]
    pub fn measure(levels: &mut Levels, byte: u8) {
        *levels = merge_levels(*levels, Levels { low: byte, high: byte });
    }

    fn merge_levels(own: Levels, Levels { low, high }: Levels) -> Levels {
        Levels { low: own.low.min(low), high: own.high.max(high) }
    }

    #[kernel]
    fn apply(byte: u8) -> u8 {
        (byte - MEASURED.low) * (255 / (MEASURED.high - MEASURED.low).max(1))
    }

    /// Measures, and then stretches.
    #[invokable]
    pub fn run(out: &mut [u8]) {
        MEASURED = measure(IMAGE);
        apply(IMAGE, out);
    }
}

#[test]
fn kernels_and_scripts_run() -> forge::Result<()> {
    let (context, mut total) = (Context::new()?, [10u8]);
    context
        .load(&total_steps()?)?
        .launch()
        .set_params(TotalSteps { skipped: 0 })?
        .run(&[[1u8, 0, 6, 255]], &mut total)?;
    assert_eq!(total, [10 + 1 + 2 + 3]);

    let (script, mut stretched) = (stretch::Script::load(&context)?, [9; 3]);
    script.set_image(&Shared::from_slice(&[100, 110, 151], 3)?)?;
    script.run(&mut stretched)?;
    assert_eq!(stretched, [0, 50, 255]);
    Ok(())
}
