//! Bad input gets a typed error that names the argument and both values, before any cell is written.

use std::ops::Range;
use std::time::Duration;

use rowforge::limits::{MAX_DIMENSION, MAX_INPUTS, MAX_NESTING};
use rowforge::prelude::*;
use rowforge::{Axis, BinaryOp, BuildErrorKind, Builder, Error, ErrorKind, Launch, Result, Scalar};
use rowforge_ir::kernel::Stmt;
use rowforge_tests::load_on_all_backends;

/// Checks the kind of an error, and that its message has each of some words.
macro_rules! assert_error {
    ($outcome:expr, $kind:pat, $($word:expr),+) => {{
        let error = $outcome.err().expect("expected an error");
        let message = error.to_string();
        assert!(matches!(error, $kind), "{error:?}");
        $(assert!(message.contains(&$word.to_string()), "{message:?} lacks {:?}", $word);)+
    }};
}

/// Tries launches of `sum = gain * left + weights[0]`, and checks that none has written `sum`.
fn assert_nothing_written(
    launches: impl Fn(&mut Launch, &mut Allocation<f32>) -> Result<()>,
) -> Result<()> {
    let kernels = load_on_all_backends(|k| {
        let scaled = k.param::<f32>("gain") * k.input::<f32>("left");
        k.output("sum", scaled + k.gather::<f32, 1>("weights").read(0));
    });
    for kernel in kernels {
        let mut sum = Allocation::new((6, 4))?;
        launches(kernel.launch().set("gain", 2.0f32)?, &mut sum)?;
        assert_eq!(sum.as_slice(), [0.0; 24]);
    }
    Ok(())
}

const ONES: [f32; 24] = [1.0; 24];

#[test]
fn types_that_do_not_match() -> Result<()> {
    assert_nothing_written(|launch, sum| {
        let (left, bytes) = (View::new(&ONES, (6, 4))?, View::new(&[[1u8; 4]; 24], (6, 4))?);
        assert_error!(
            launch.run((bytes, &ONES), &mut *sum),
            Error::TypeMismatch { .. },
            "left",
            "f32",
            "[u8; 4]"
        );
        assert_error!(
            launch.run((left, &[1i32]), sum),
            Error::TypeMismatch { .. },
            "weights",
            "f32",
            "i32"
        );
        assert_error!(
            launch.run((left, &ONES), &mut [0u32; 24]),
            Error::TypeMismatch { .. },
            "sum",
            "f32",
            "u32"
        );
        assert_error!(launch.set("gain", 2.0f64), Error::TypeMismatch { .. }, "gain", "f32", "f64");
        assert_error!(
            launch.set_bytes("gain", &f32::ty(), &[0; 3]),
            Error::TooShort { .. },
            "gain",
            4,
            3
        );
        Ok(())
    })
}

#[test]
fn shapes_that_do_not_match() -> Result<()> {
    assert_nothing_written(|launch, sum| {
        let (left, transposed) = (View::new(&ONES, (6, 4))?, View::new(&ONES, (4, 6))?);
        assert_error!(
            launch.run((transposed, &ONES), &mut *sum),
            Error::ShapeMismatch { .. },
            "left",
            "sum",
            "4x6",
            "6x4"
        );
        assert_error!(
            launch.run((left, left), &mut *sum),
            Error::RankMismatch { .. },
            "weights",
            "6x4",
            1
        );
        assert_error!(
            launch.extent((6, 3)).run((left, &ONES), sum),
            Error::ShapeMismatch { .. },
            "left",
            "6x3",
            "6x4"
        );
        Ok(())
    })
}

#[test]
fn ranges_outside_the_allocation() -> Result<()> {
    assert_nothing_written(|launch, sum| {
        let reversed = Range { start: 3, end: 2 };
        for (axis, range, len) in
            [(Axis::X, 0..7, 6), (Axis::Y, reversed, 4), (Axis::Z, 1..usize::MAX, 1)]
        {
            let outcome = launch
                .clear_ranges()
                .range(axis, range.clone())
                .run((View::new(&ONES, (6, 4))?, &ONES), &mut *sum);
            assert_error!(
                outcome,
                Error::OutOfRange { .. },
                format!("{axis:?}"),
                format!("{range:?}"),
                len
            );
            assert_error!(sum.view().crop(axis, range), Error::OutOfRange { .. }, len);
        }
        Ok(())
    })
}

#[test]
fn arguments_that_are_missing_or_too_many() -> Result<()> {
    assert_nothing_written(|launch, sum| {
        let left = View::new(&ONES, (6, 4))?;
        assert_error!(launch.run(left, &mut *sum), Error::Unbound { .. }, "weights");
        assert_error!(launch.run((left, &ONES), ()), Error::Unbound { .. }, "sum");
        assert_error!(launch.run((left, &ONES, &ONES), sum), Error::TooManyArguments { .. }, 2, 3);
        assert_error!(launch.set("gian", 1.0f32), Error::UnknownName { .. }, "gian", "gain");
        Ok(())
    })?;
    for kernel in load_on_all_backends(|k| k.param::<bool>("flag").assert("set")) {
        assert_error!(kernel.launch().extent(1).run((), ()), Error::Unbound { .. }, "flag");
        assert_error!(kernel.launch().set("flag", true)?.run((), ()), Error::NoExtent, "extent");
    }
    Ok(())
}

#[test]
fn views_that_do_not_fit_their_slice() {
    let mut cells = [0u16; 20];
    assert_error!(View::new(&cells, (7, 3)), Error::TooShort { .. }, "7x3", 42, 40);
    assert_error!(View::strided(&cells, (5, 3), &[1, -8]), Error::TooShort { .. }, "5x3", 42, 40);
    assert_error!(ViewMut::strided(&mut cells, (5, 3), &[1, 0]), Error::Layout { .. }, "overlap");
    assert_error!(ViewMut::strided(&mut cells, (5, 3), &[1, 4]), Error::Layout { .. }, "overlap");
}

#[test]
fn sizes_that_overflow() {
    let max_value = MAX_DIMENSION;
    assert_error!(
        Allocation::<u8>::new(max_value + 1),
        Error::TooLarge { .. },
        max_value + 1,
        max_value
    );
    assert_error!(
        Allocation::<u64>::new((max_value, max_value, max_value)),
        Error::TooLarge { .. },
        isize::MAX
    );
    assert_error!(
        Allocation::<u8>::new((max_value, max_value)),
        Error::OutOfMemory { .. },
        max_value * max_value
    );
    for stride in [isize::MAX, isize::MIN] {
        assert_error!(View::strided(&[0u32], (2, 2), &[1, stride]), Error::TooLarge { .. }, "2x2");
    }
}

#[test]
fn an_error_has_a_kind_also_inside_a_group() -> Result<()> {
    let divide = Kernel::build("divide", |k| k.output("out", 6 / k.input::<i32>("in")))?;
    let mut group = Group::new("group");
    let input = group.input::<i32>("in");
    let output = group.call(&divide, [input]).set("unknown", 1).result();
    group.output("out", output);
    let context = Context::new()?;
    let kernel = context.load(&divide)?;
    let too_many_inputs =
        Kernel::build("wide", |k| (0..=MAX_INPUTS).for_each(|n| _ = k.input::<u8>(&n.to_string())));
    for (result, expected) in [
        (kernel.run(&[0], &mut [0]), ErrorKind::Fault),
        (kernel.run(&[1u8], &mut [0]), ErrorKind::TypeMismatch),
        (kernel.run(&[1, 2], &mut [0]), ErrorKind::ShapeMismatch),
        (kernel.run(&[1], ()), ErrorKind::MissingArgument),
        (kernel.launch().range(Axis::X, 0..2).run(&[1], &mut [0]), ErrorKind::OutOfRange),
        (kernel.launch().timeout(Duration::ZERO).run(&[1], &mut [0]), ErrorKind::TimedOut),
        (View::new(&[1], 2).map(drop), ErrorKind::InvalidLayout),
        (context.load_group(&group).map(drop), ErrorKind::NotFound),
        (too_many_inputs.map(drop).map_err(Error::from), ErrorKind::LimitExceeded),
    ] {
        assert_eq!(result.map_err(|error| error.kind()), Err(expected));
    }
    Ok(())
}

#[test]
fn a_layer_count_that_differs_from_the_extent() -> Result<()> {
    let view = View::new(&ONES, (3, 2, 4))?;
    assert_error!(view.layers::<3>(Axis::Z), Error::Layout { .. }, "layers::<3>(Axis::Z)", "3x2x4");
    assert_error!(view.layers::<5>(Axis::Z), Error::OutOfRange { .. }, "Z", "0..4");
    Ok(())
}

#[test]
fn a_context_without_threads() {
    assert_error!(
        Context::builder().threads(0).build(),
        Error::InvalidOption { .. },
        "threads",
        0,
        1
    );
}

#[test]
fn a_mistake_in_a_kernel_names_its_line_and_leaves_the_builder_usable() -> Result<()> {
    let mut b = Builder::new("formula");
    let (whole, real) = (b.input("whole", Scalar::I32)?, b.input("real", Scalar::F32)?);
    let (error, line) = (b.binary(BinaryOp::Add, whole, real).unwrap_err(), line!());
    assert_eq!(error.site.as_ref().map(|site| (&*site.file, site.line)), Some((file!(), line)));

    let kind = |outcome: Result<_, rowforge::BuildError>| outcome.map_err(|error| *error.kind);
    let foreign = Builder::new("other").constant(1)?;
    assert_error!(kind(Err(error)), BuildErrorKind::TypeMismatch { .. }, "i32", "f32");
    assert_error!(
        kind(b.binary(BinaryOp::Xor, real, real)),
        BuildErrorKind::Unsupported { .. },
        "Xor",
        "f32"
    );
    assert_error!(kind(b.input("real", Scalar::U8)), BuildErrorKind::DuplicateName(_), "real");
    assert_error!(
        kind(b.binary(BinaryOp::Add, whole, foreign)),
        BuildErrorKind::ForeignHandle,
        "another"
    );
    b.output("same", real)?;
    Context::new()?.load(&b.finish()?).map(drop)
}

#[test]
fn ill_formed_kernels() -> Result<()> {
    let build = |body: &dyn Fn(rowforge::typed::Scope)| {
        Kernel::build("bad", body).map_err(|error| *error.kind)
    };
    let escapes = build(&|k| {
        let mut inner = k.x();
        flow::if_(k.x().lt(3), || inner += 1);
        k.output("out", inner);
    });
    assert_error!(escapes, BuildErrorKind::OutOfScope(_), "outside");
    assert_error!(
        build(&|k| k.output("out", k.x().lt(3))),
        BuildErrorKind::InvalidType { .. },
        "bool"
    );
    let many = build(&|k| (0..=MAX_INPUTS).for_each(|at| _ = k.input::<u8>(&at.to_string())));
    assert_error!(many, BuildErrorKind::Limit { .. }, "inputs", MAX_INPUTS);

    let mut b = Builder::new("deep");
    let too_deep = (0..=MAX_NESTING).try_for_each(|_| b.begin_block().map(drop));
    assert_error!(too_deep.map_err(|error| *error.kind), BuildErrorKind::Limit { .. }, MAX_NESTING);
    assert_error!(b.finish().map_err(|error| *error.kind), BuildErrorKind::Misuse(_), "`end`");

    let mut edited = Kernel::build("edited", |k| k.output("out", k.x() * k.y()))?.to_data();
    edited.body.retain(|stmt| !matches!(stmt, Stmt::Let(_)));
    assert_error!(Kernel::from_data(edited).map_err(Error::from), Error::Build(_), "value");
    Ok(())
}
