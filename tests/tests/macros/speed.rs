//! A kernel from the macros compiles to no more instructions than the same kernel from the builder.

use rowforge::prelude::*;
use rowforge::{Report, Result};

fn assert_no_more_instructions(from_macro: &Kernel, from_builder: &Kernel) -> Result<()> {
    let context = Context::new()?;
    let [from_macro, from_builder] =
        [context.load(from_macro)?.report(), context.load(from_builder)?.report()];
    assert!(!from_macro.was_declined);
    assert_eq!(from_macro.cells_per_step, from_builder.cells_per_step);
    // Only x86-64 has an assembly listing; Cranelift's IR is listed on every architecture.
    let count_instructions = |report: &Report| match cfg!(target_arch = "x86_64") {
        true => report.assembly.lines().count(),
        false => report.cranelift_ir.lines().count(),
    };
    let [actual, limit] = [&from_macro, &from_builder].map(count_instructions);
    assert!(
        (1..=limit).contains(&actual),
        "{actual} instructions, limit {limit}:\n{}",
        from_macro.ir
    );

    Ok(())
}

#[test]
fn a_divergent_loop() -> Result<()> {
    #[kernel]
    fn escape(cr: f32, ci: f32) -> u32 {
        let (mut zr, mut zi, mut n) = (0.0, 0.0, 0);
        while n < 256 && zr * zr + zi * zi <= 4.0 {
            (zr, zi) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci);
            n += 1;
        }
        n
    }

    let from_builder = Kernel::build("escape", |k| {
        let (cr, ci) = (k.input::<f32>("cr"), k.input::<f32>("ci"));
        let (zr, zi, n) = (Var::new(0.0f32), Var::new(0.0f32), Var::new(0u32));
        flow::loop_(|orbit| {
            let (r, i) = (zr.get(), zi.get());
            orbit.break_if(!(n.get().lt(256) & (r * r + i * i).le(4.0)));
            zr.set(r * r - i * i + cr);
            zi.set(2.0 * r * i + ci);
            n.set(n.get() + 1);
        });
        k.output("out", n.get());
    })?;
    assert_no_more_instructions(&escape()?, &from_builder)
}

#[test]
fn a_stencil() -> Result<()> {
    #[kernel(precision = relaxed)]
    fn convolve(at: Coord, image: Gather<[u8; 4], 2>, weights: Uniform<[f32; 9]>) -> [u8; 4] {
        let mut sum = [0.0; 4];
        for dy in -1..=1 {
            for dx in -1..=1 {
                let pixel = image.read_edge((at.x + dx, at.y + dy), Edge::Clamp);
                sum += pixel.cast::<f32>() * weights[(3 * dy + dx + 4) as usize];
            }
        }
        sum.cast()
    }

    let from_builder = Kernel::build("convolve", |k| {
        k.set_precision(Precision::Relaxed);
        let (image, mut sum) = (k.gather::<[u8; 4], 2>("image"), Val::new([0.0f32; 4]));
        for (tap, weight) in (0..).zip(k.param::<[f32; 9]>("weights").to_array()) {
            let at = (k.x() + (tap % 3 - 1), k.y() + (tap / 3 - 1));
            sum += image.read_edge(at, Edge::Clamp).cast::<f32>() * weight;
        }
        k.output("out", sum.cast::<u8>());
    })?;
    assert_no_more_instructions(&convolve()?, &from_builder)
}

#[test]
fn indices_of_type_usize() -> Result<()> {
    #[kernel]
    fn look_up(byte: u8, any: i32, table: Uniform<[f32; 768]>, buffer: &[f32]) -> f32 {
        let row = byte as usize;
        table[3 * row + 1] + table[any as usize] + buffer[any as usize] + buffer[row]
    }

    let from_builder = Kernel::build("look_up", |k| {
        let (row, any) = (k.input::<u8>("byte").cast::<i32>(), k.input::<i32>("any"));
        let (table, buffer) = (k.param::<[f32; 768]>("table"), k.gather::<f32, 1>("buffer"));
        k.output(
            "out",
            table.at(3 * row + 1) + table.at(any) + buffer.read(any) + buffer.read(row),
        );
    })?;
    assert_no_more_instructions(&look_up()?, &from_builder)
}

#[test]
fn branches_and_early_returns() -> Result<()> {
    #[function]
    fn to_linear(x: f32) -> f32 {
        if x <= 0.04045 {
            return x / 12.92;
        }
        x * x * 0.9 + 0.1
    }

    #[kernel]
    fn decode(x: f32) -> f32 {
        to_linear(x)
    }

    let from_builder = Kernel::build("decode", |k| {
        let x = k.input::<f32>("x");
        k.output("out", flow::if_else(x.le(0.04045), || x / 12.92, || x * x * 0.9 + 0.1));
    })?;
    assert_no_more_instructions(&decode()?, &from_builder)
}
