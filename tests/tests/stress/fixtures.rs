//! Small programs that the scenarios share, each with a check of its result.

use rowforge::group::{Group, LoadedGroup};
use rowforge::prelude::*;
use rowforge::script::Call;
use rowforge::{LoadedKernel, Result};

/// Enough cells for a parallel launch.
pub const PARALLEL_CELL_COUNT: usize = 60_000;

/// A different kernel for each `slope`.
pub fn ramp(slope: i32) -> Kernel {
    Kernel::build("ramp", |k| k.output("out", k.x() * slope + 1)).unwrap()
}

pub fn check_ramp(ramp: &LoadedKernel, slope: i32, len: usize) -> Result<()> {
    let mut cells = vec![0; len];
    ramp.run((), &mut cells)?;
    assert!(cells.into_iter().zip(0i32..).all(|(cell, x)| cell == x.wrapping_mul(slope) + 1));
    Ok(())
}

/// Squares its input and reverses that, which takes a whole image in between.
pub fn reversed_squares() -> Group {
    let square = Kernel::build("square", |k| {
        let number = k.input::<i32>("in");
        k.output("out", number * number);
    });
    let reverse = Kernel::build("reverse", |k| {
        let row = k.gather::<i32, 2>("in");
        k.output("out", row.read((row.width() - 1 - k.x(), row.height() - 1 - k.y())));
    });
    let mut group = Group::new("reversed_squares");
    let numbers = group.input::<i32>("numbers");
    let squares = group.call(&square.unwrap(), [numbers]).result();
    let reversed = group.call(&reverse.unwrap(), [squares]).result();
    group.output("reversed", reversed);
    group.set_fusion(false);
    group
}

pub fn check_reversed_squares(group: &LoadedGroup, len: usize) -> Result<()> {
    let (numbers, mut reversed): (Vec<i32>, _) = ((0..len as i32).collect(), vec![0; len]);
    group.run(&numbers, &mut reversed)?;
    assert!(reversed.into_iter().rev().eq(numbers.iter().map(|n| n.wrapping_mul(*n))));
    Ok(())
}

/// `spread` fills its output with the first cell of `table`, and `count` does so and adds to `calls`.
pub fn counter() -> Script {
    let mut s = Script::builder("counter");
    let (calls, table) = (s.global("calls", 0u32), s.allocation::<u32, 1>("table"));
    s.kernel("spread", |k| k.output("out", table.gather().read(0)));
    s.invokable("count", |k| {
        Call::own("spread").target(k.scatter::<u32, 1>("out")).run();
        calls.set(calls.get() + 1);
    });
    s.finish().unwrap()
}
