//! Script modules, through their typed interface.

use std::array::from_fn;
use std::sync::mpsc;

use rowforge::prelude::*;
use rowforge::{Result, Shared};

use crate::rustc_differential::generate_samples;

#[rowforge::script(pragma(version = "1"))]
mod fractal {
    /// The maximum number of iterations.
    pub static LIMIT: u32 = 256;

    #[kernel]
    pub fn escape(at: Coord, step: Uniform<f32>) -> u32 {
        let (cr, ci) = (at.x as f32 * step - 2.0, at.y as f32 * step - 1.0);
        let (mut zr, mut zi, mut n) = (0.0, 0.0, 0);
        while n < LIMIT && zr * zr + zi * zi <= 4.0 {
            (zr, zi) = (zr * zr - zi * zi + cr, 2.0 * zr * zi + ci);
            n += 1;
        }
        n
    }

    #[cfg(any())]
    pub static ABSENT: Missing = missing();

    #[cfg(any())]
    #[kernel]
    pub fn absent(cell: Missing) {}
}

#[test]
fn a_global_has_a_setter_and_a_getter_for_each_instance() -> Result<()> {
    let script = fractal::Script::load(&Context::new()?)?;
    script.set_limit(512)?;
    let other = script.instantiate()?;
    assert_eq!((script.limit()?, other.limit()?), (512, 256));

    for (script, limit) in [(script, 512), (other, 256)] {
        let mut counts = Allocation::<u32>::new((30, 20))?;
        script.escape(0.1, &mut counts)?;
        assert_eq!(counts.as_slice().iter().max(), Some(&limit));
    }
    assert_eq!(fractal::Script::definition()?.pragmas(), [("version".into(), "1".into())]);
    Ok(())
}

#[test]
fn a_launch_can_be_given_a_range() -> Result<()> {
    let (script, mut counts) = (fractal::Script::load(&Context::new()?)?, [99; 4]);
    script.escape_with(0.0, &mut counts, |launch| launch.range(Axis::X, 1..3))?;
    assert_eq!(counts.map(|count| count == 99), [true, false, false, true]);
    Ok(())
}

#[rowforge::script]
mod levels {
    use rowforge::script::send;

    pub const BINS: usize = 16;
    pub static TABLE: [u32; BINS] = [0; BINS];
    pub static BRIGHT: u32 = 0;
    pub static TYPE: u8 = 3;
    static CALLS: u32 = 0;

    #[init]
    fn init() {
        CALLS = 100;
    }

    #[destructor]
    fn send_call_count() {
        send(7, CALLS);
    }

    fn bin(byte: u8) -> usize {
        byte as usize / (256 / BINS)
    }

    #[reduction(combine = |bins, other| *bins += other)]
    pub fn histogram(bins: &mut [u32; BINS], byte: u8) {
        bins[bin(byte)] += 1;
    }

    #[reduction(combine = |sum, other| *sum += other, finish = |sum| -> f32 { sum as f32 / 2.0 })]
    pub fn half_sum(sum: &mut u32, byte: u8) {
        *sum += byte as u32 * TYPE as u32;
    }

    #[kernel]
    fn rank(byte: u8, offset: Uniform<u32>) -> u32 {
        if byte > 127 {
            BRIGHT.atomic(AtomicOp::Add, 1);
        }
        TABLE[bin(byte)] + offset
    }

    #[invokable]
    pub fn count_call() -> u32 {
        let before = CALLS;
        CALLS += 1;
        before + 1
    }

    #[invokable]
    pub fn equalise(bytes: &[u8], offset: u32, ranks: &mut [u32]) -> u32 {
        TABLE = histogram(bytes);
        for i in 1..BINS {
            TABLE[i] += TABLE[i - 1];
        }
        rank_with(bytes, offset, ranks, |call| call.range(Axis::X, 1, bytes.width()));
        count_call()
    }
}

#[test]
fn an_invokable_launches_the_scripts_entries() -> Result<()> {
    let (sender, messages) = mpsc::channel();
    let context = Context::builder()
        .on_message(move |message| sender.send((message.id, message.data::<u32>())).unwrap());
    let (script, bytes) = (levels::Script::load(&context.build()?)?, generate_samples::<u8>(6));

    let mut ranks = vec![0; bytes.len()];
    assert_eq!((script.count_call()?, script.equalise(&bytes, 5, &mut ranks)?), (101, 102));
    let up_to = |bin: usize| bytes.iter().filter(|&&byte| usize::from(byte) / 16 <= bin).count();
    assert_eq!(script.table()?, from_fn(|bin| up_to(bin) as u32));
    let expected = bytes[1..].iter().map(|&byte| up_to(usize::from(byte) / 16) as u32 + 5);
    assert_eq!(ranks, Vec::from_iter([0].into_iter().chain(expected)));
    assert_eq!(script.bright()? as usize, bytes[1..].iter().filter(|&&byte| byte > 127).count());

    assert_eq!(script.histogram(&[0, 255, 250])?[levels::BINS - 1], 2);
    assert_eq!(script.half_sum(&[1, 2])?, f32::from(script.type_()?) * (1.0 + 2.0) / 2.0);
    assert!(script.get::<u32>("CALLS").is_err(), "a private global is hidden");

    drop(script);
    assert_eq!(messages.try_recv(), Ok((7, Ok(102))));
    Ok(())
}

#[rowforge::script]
mod objects {
    use rowforge::script::ScriptGlobal;

    pub static PALETTE: Gather<f32, 1>;
    pub static MARKS: Scatter<u8, 1>;
    pub static KEPT: Gather<u32, 2>;
    pub static FRACTAL: ScriptGlobal;

    #[kernel]
    pub fn paint(index: u8) -> (f32, i32) {
        MARKS[index] = 1;
        (PALETTE[index], PALETTE.width())
    }

    #[kernel]
    pub fn shrink(texture: Texture<f32, 2>) -> f32 {
        texture.sample_lod(Sampler::TRILINEAR.with_edge(Edge::Wrap), (0.5, 0.5), 1.0)[0]
    }

    #[invokable]
    pub fn render(width: i32) {
        let counts = Memory::<u32>::create((width, 2));
        FRACTAL.call("escape").set("step", 1.0f32).target(counts).run();
        KEPT.memory().assign(counts);
    }
}

#[test]
fn globals_refer_to_allocations_and_scripts() -> Result<()> {
    let context = Context::new()?;
    let (script, fractal) = (objects::Script::load(&context)?, fractal::Script::load(&context)?);
    let marks = Shared::new(Allocation::new(3)?);
    script.set_palette(&Shared::new(Allocation::from_slice(&[0.5, 1.5, 2.5], 3)?))?;
    script.set_marks(&marks)?;
    let (mut colours, mut widths) = ([0.0; 2], [0; 2]);
    script.paint(&[2, 0], &mut colours, &mut widths)?;
    assert_eq!((colours, widths), ([2.5, 0.5], [3, 3]));
    assert_eq!(*marks.read()?, [1, 0, 1]);

    let image = Allocation::mipmapped(&context, View::new(&[1.0, 2.0, 3.0, 6.0], (2, 2))?)?;
    script.shrink(&image.mips()?, &mut colours)?;
    assert_eq!(colours, [(1.0 + 2.0 + 3.0 + 6.0) / 4.0; 2]);

    let mut expected = Allocation::new((4, 2))?;
    fractal.escape(1.0, &mut expected)?;
    script.set_fractal(&fractal)?;
    assert!(script.kept()?.is_none());
    script.render(4)?;
    let kept = script.kept()?.expect("the invokable has bound it");
    assert_eq!(&*kept.read()?, expected.as_slice());
    Ok(())
}

#[rowforge::script(serial, precision = relaxed)]
mod running {
    pub static TOTAL: i32 = 0;

    #[kernel]
    pub fn add(term: &mut i32) {
        TOTAL += *term;
        *term = TOTAL;
    }
}

#[test]
fn the_kernels_of_a_serial_script_assign_globals() -> Result<()> {
    let (script, mut terms) = (running::Script::load(&Context::new()?)?, [1, 2, 3]);
    script.add(&mut terms)?;
    assert_eq!((terms, script.total()?), ([1, 1 + 2, 1 + 2 + 3], 1 + 2 + 3));
    Ok(())
}

#[rowforge::script]
mod mixed {
    pub static TOTAL: i32 = 0;
    pub static TABLE: [i32; 2] = [4, 5];
    pub static MARKS: Scatter<i32, 1>;

    fn twice(x: i32) -> i32 {
        2 * x
    }

    #[kernel(serial)]
    pub fn add(term: &mut i32) {
        TOTAL += *term;
        *term = TOTAL;
    }

    #[kernel]
    pub fn mark(at: Coord, value: i32) {
        MARKS[at.x % MARKS.width().max(1)] = value;
    }

    #[kernel]
    pub fn read(index: u8) -> i32 {
        MARKS[index as usize % MARKS.len()] + twice(TOTAL + TABLE[1]) + twice(MARKS[0])
    }
}

#[test]
fn a_serial_kernel_assigns_a_global_in_a_parallel_script() -> Result<()> {
    let (script, mut terms) = (mixed::Script::load(&Context::new()?)?, vec![1; 100_000]);
    script.add(&mut terms)?;
    assert!(terms.into_iter().eq(1..=100_000));
    assert_eq!(script.total()?, 100_000);
    Ok(())
}

#[test]
fn a_kernel_reads_a_scatter_global_that_it_does_not_write() -> Result<()> {
    let (script, mut output) = (mixed::Script::load(&Context::new()?)?, [0; 2]);
    script.set_marks(&Shared::zeroed(3)?)?;
    script.set_total(100)?;
    script.mark(&[7, 8, 9])?;
    script.read(&[2, 4], &mut output)?;
    assert_eq!(output, [9, 8].map(|mark| mark + 2 * (100 + 5) + 2 * 7));
    Ok(())
}

#[test]
fn a_shared_allocation_is_a_source_or_a_target() -> Result<()> {
    let script = mixed::Script::load(&Context::new()?)?;
    let (terms, marks) = (Shared::from_slice(&[1, 2, 3], 3)?, Shared::zeroed(3)?);
    script.set_marks(&marks)?;
    script.add(&terms)?;
    script.mark(&terms)?;
    assert_eq!(*marks.read()?, [1, 1 + 2, 1 + 2 + 3]);
    assert!(matches!(script.mark(&marks), Err(rowforge::Error::Busy(_))));
    Ok(())
}
