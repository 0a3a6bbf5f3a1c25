//! Reductions that users build.

use rowforge::prelude::*;
use rowforge::{
    BinaryOp, BuildErrorKind, Error, FaultKind, ReductionBuilder, Result, Scalar, Type,
};
use rowforge_tests::create_contexts_widest_first;

use crate::data::{SHAPES, VOLUME, create_noise, list_ranged_cells, ranged};

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C)]
struct Blob {
    low: [i32; 3],
    high: [i32; 3],
    is_found: bool,
    mass: u64,
}

#[test]
fn a_struct_accumulates_the_coordinates_of_two_inputs() -> Result<()> {
    let merge = |own: Var<Blob>, other: BlobVal| {
        let own = own.fields();
        own.low.update(|low| low.min(other.low));
        own.high.update(|high| high.max(other.high));
        own.is_found.update(|is_found| is_found | other.is_found);
        own.mass.update(|mass| mass + other.mass);
    };
    let identity = Blob { low: [i32::MAX; 3], high: [i32::MIN; 3], ..Blob::default() };
    let blob = Reduction::build(
        "blob",
        identity,
        |k, blob| {
            let (label, mass) = (k.input::<u8>("labels"), k.input::<u32>("masses").cast());
            let at = Val::from_array([k.x(), k.y(), k.z()]);
            let cell = BlobVal { low: at, high: at, is_found: Val::new(true), mass };
            flow::if_(label.cast::<i32>().eq(k.param::<i32>("label")), || merge(blob, cell));
        },
        |own, other| merge(own, other.get().fields()),
    )?;
    let count = VOLUME.iter().product();
    let (labels, masses) = (create_noise::<u8>(1, count), create_noise::<u32>(2, count));
    let sources = (View::new(&labels, VOLUME)?, View::new(&masses, VOLUME)?);
    for context in &create_contexts_widest_first() {
        let mut launch = context.load_reduction(&blob)?.launch();
        for label in [3, 77, 256] {
            let members =
                list_ranged_cells().filter(|&(_, index)| i32::from(labels[index]) == label);
            let expected = members.fold(identity, |blob, (at, index)| Blob {
                low: [0, 1, 2].map(|axis| blob.low[axis].min(at[axis] as i32)),
                high: [0, 1, 2].map(|axis| blob.high[axis].max(at[axis] as i32)),
                is_found: true,
                mass: blob.mass + u64::from(masses[index]),
            });
            assert_eq!(ranged!(launch).set("label", label)?.run::<Blob>(sources)?, expected);
        }
        let mismatched = launch.run::<Blob>((&labels, sources.1));
        assert!(matches!(mismatched, Err(Error::ShapeMismatch { .. })));
    }
    Ok(())
}

/// Counts bytes in an array that is indexed at run time.
fn build_byte_counter<const BINS: usize>() -> Result<Reduction> {
    Ok(Reduction::build(
        "count",
        [0u32; BINS],
        |k, counts| counts.at(k.input::<u8>("bytes")).update(|count| count + 1),
        |own, other| {
            flow::for_(0, BINS as i32, |bin: Val<i32>, _| {
                own.at(bin).update(|n| n + other.at(bin).get())
            })
        },
    )?)
}

#[test]
fn an_array_accumulator_is_converted_at_the_end() -> Result<()> {
    let mode = build_byte_counter::<256>()?.with_finish(|_, counts: Var<[u32; 256]>| {
        let most_frequent = Var::new(0i32);
        flow::for_(1, 256, |byte, _| {
            flow::if_(counts.at(byte).get().gt(counts.at(most_frequent.get()).get()), || {
                most_frequent.set(byte)
            });
        });
        Val::from_array([most_frequent.get().cast::<u32>(), counts.at(most_frequent.get()).get()])
    })?;
    for context in &create_contexts_widest_first() {
        let mode = context.load_reduction(&mode)?;
        for (width, height) in SHAPES {
            let (bytes, mut counts) = (create_noise::<u8>(3, width * height), [0u32; 256]);
            bytes.iter().for_each(|&byte| counts[usize::from(byte)] += 1);
            let (byte, count) = (0..256u32).zip(counts).rev().max_by_key(|&(_, n)| n).unwrap();
            assert_eq!(mode.run::<[u32; 2]>(View::new(&bytes, (width, height))?)?, [byte, count]);
        }
        assert!(matches!(mode.run::<u32>(&[0u8]), Err(Error::TypeMismatch { .. })));
    }
    Ok(())
}

#[test]
fn a_fault_names_its_cell() -> Result<()> {
    let mut bytes = vec![4u8; 40_000];
    bytes[39_321] = 10;
    for context in &create_contexts_widest_first() {
        let result = context.load_reduction(&build_byte_counter::<10>()?)?.run::<[u32; 10]>(&bytes);
        let Err(Error::Fault(fault)) = result else { panic!("{result:?}") };
        assert_eq!((fault.kind, fault.cell[0]), (FaultKind::OutOfRange("array".into()), 39_321));
    }
    Ok(())
}

#[test]
fn one_closure_serves_as_accumulator_and_combiner() -> Result<()> {
    let product = Reduction::fold("product", 1u32, |a, b| a * b)?;
    let odd: Vec<u32> = create_noise::<u32>(4, 40_001).into_iter().map(|n| n | 1).collect();
    let expected = odd.iter().copied().fold(1, u32::wrapping_mul);
    for context in &create_contexts_widest_first() {
        assert_eq!(context.load_reduction(&product)?.run::<u32>(&odd)?, expected);
    }
    Ok(())
}

#[test]
fn a_reduction_reads_neighbours_and_starts_and_ends_with_a_parameter() -> Result<()> {
    let steepest = Reduction::build(
        "steepest",
        0i32,
        |k, step| {
            let height = |dx: i32| k.x() + dx;
            let heights = k.gather::<i16, 1>("heights");
            let [here, next] =
                [0, 1].map(|dx| heights.read_edge(height(dx), Edge::Wrap).cast::<i32>());
            step.update(|step| step.max(next - here));
        },
        |own, other| own.update(|own| own.max(other.get())),
    )?
    .with_initialiser(|k, step: Var<i32>| step.set(k.param::<i32>("floor")))?
    .with_finish(|k, step: Var<i32>| step.get() * k.param::<i32>("scale"))?;
    let heights = create_noise::<i16>(5, 333);
    let steps = (0..333).map(|x| i32::from(heights[(x + 1) % 333]) - i32::from(heights[x]));
    for (context, floor) in
        create_contexts_widest_first().iter().flat_map(|c| [(c, i32::MIN), (c, 1 << 20)])
    {
        let mut launch = context.load_reduction(&steepest)?.launch();
        launch.extent(heights.len()).set("floor", floor)?.set("scale", 3)?;
        assert_eq!(launch.run::<i32>(&heights)?, 3 * steps.clone().fold(floor, i32::max));
    }
    Ok(())
}

/// The negated minimum of each lane of a type that is known only at run time.
fn build_negated_minimum(ty: &Type) -> Result<Reduction> {
    let mut reduction = ReductionBuilder::new("minimum", ty.clone())?;
    let (b, initial) = reduction.initialise();
    let greatest = b.number(ty.clone(), f64::INFINITY)?;
    b.set(initial, greatest)?;
    let keep = |b: &mut rowforge::Builder, own, other| {
        let so_far = b.get(own)?;
        let lesser = b.binary(BinaryOp::Min, so_far, other)?;
        b.set(own, lesser)
    };
    let (b, own) = reduction.accumulate();
    let cell = b.input("cells", ty.clone())?;
    keep(b, own, cell)?;
    let (b, own, other) = reduction.combine();
    let other = b.get(other)?;
    keep(b, own, other)?;
    let (b, last) = reduction.convert();
    let last = b.get(last)?;
    let negated = b.unary(rowforge::UnaryOp::Neg, last)?;
    b.output("result", negated)?;
    Ok(reduction.finish()?)
}

#[test]
fn the_dynamic_builder_makes_all_four_kernels() -> Result<()> {
    let cells: Vec<[i32; 2]> =
        create_noise::<[u16; 2]>(6, 999).iter().map(|c| c.map(|n| i32::from(n) + 1)).collect();
    let expected = [0, 1].map(|lane| -cells.iter().map(|cell| cell[lane]).min().unwrap());
    for context in &create_contexts_widest_first() {
        let (loaded, mut bytes) =
            (context.load_reduction(&build_negated_minimum(&<[i32; 2]>::ty())?)?, [0; 8]);
        loaded.launch().run_into(&cells, &mut bytes)?;
        assert_eq!(<[i32; 2]>::read(&bytes), expected);
    }
    Ok(())
}

#[test]
fn an_unfinished_or_writing_reduction_is_rejected() -> Result<()> {
    let is_misuse = |reduction: ReductionBuilder| {
        reduction.finish().is_err_and(|error| matches!(*error.kind, BuildErrorKind::Misuse(_)))
    };
    let mut without_combiner = ReductionBuilder::new("sum", Scalar::F32)?;
    without_combiner.accumulate().0.input("cells", Scalar::F32)?;
    assert!(is_misuse(without_combiner));

    let mut writing = ReductionBuilder::new("sum", Scalar::F32)?;
    writing.accumulate().0.output_cell("out", Scalar::F32)?;
    writing.combine();
    assert!(is_misuse(writing));
    assert!(ReductionBuilder::new("empty", Type::array(Scalar::F32, 0)).is_err());
    Ok(())
}
