//! Any sequence of `Builder` calls gives an error or a kernel that loads, and never a panic.

use std::io::Write;

use fastrand::Rng;
use rowforge::math::Function;
use rowforge::{
    AtomicOp, Axis, BinaryOp, BuildError, Builder, CompareOp, Edge, Scalar, Type, UnaryOp,
};
use rowforge_ir::{Buffer, Label, Place, Value};
use rowforge_tests::{create_contexts, seeds};

use crate::isolate::{assert_passes_in_child, reset_watchdog};

/// Every handle so far, in scope or not. Each list starts with one that no builder accepts.
struct BuilderFuzzer {
    rng: Rng,
    b: Builder,
    values: Vec<Value>,
    places: Vec<Place>,
    buffers: Vec<Buffer>,
    labels: Vec<Label>,
}

fn any<T: Clone>(rng: &mut Rng, options: &[T]) -> T {
    options[rng.usize(..options.len())].clone()
}

/// Chooses a handle, usually one of the last four.
fn recent<T: Clone>(rng: &mut Rng, handles: &[T]) -> T {
    let window_len = if rng.u8(..8) == 0 { usize::MAX } else { 4 };
    any(rng, &handles[handles.len().saturating_sub(window_len)..])
}

fn any_type(rng: &mut Rng) -> Type {
    let len = any(rng, &[2, 3, 4, 4, 0, 1, 9, 5000, u32::MAX]);
    match rng.u8(..10) {
        0 | 1 => Type::array(any_type(rng), len),
        2 => Type::structure("Any", (0..rng.u8(..3)).map(|_| ("f", any_type(rng)))),
        3 | 4 => any(rng, &Scalar::ALL).into(),
        _ => any(rng, &[Scalar::I32, Scalar::I32, Scalar::F32, Scalar::Bool]).into(),
    }
}

impl BuilderFuzzer {
    fn call(&mut self) -> Result<(), BuildError> {
        let Self { rng, b, values, places, buffers, labels } = self;
        let (some, ty) = ([(); 4].map(|()| recent(rng, values)), any_type(rng));
        let ([x, y, z, _], list) = (some, &some[..any(rng, &[1, 1, 2, 2, 3, 4, 0])]);
        let (place, buffer, label) =
            (recent(rng, places), recent(rng, buffers), recent(rng, labels));
        let (name, number) = (rng.u8(..40).to_string(), any(rng, &[0, 1, 2, 3, 7, u32::MAX]));
        let (scalar, axis) = (any(rng, &Scalar::ALL), any(rng, &Axis::ALL));
        let value = match rng.u8(..44) {
            0 => b.input(&name, ty),
            1 => b.param(&name, ty),
            2 => b.number(ty, number.into()),
            3 => b.coord(axis),
            4 => b.extent(axis),
            5 => b.dim(buffer, axis),
            6 => b.unary(any(rng, &UnaryOp::ALL), x),
            7..10 => b.binary(any(rng, &BinaryOp::ALL), x, y),
            10 => b.compare(any(rng, &CompareOp::ALL), x, y),
            11 => b.mul_add(x, y, z),
            12 => b.clamp(x, y, z),
            13 => b.select(x, y, z),
            14 => b.cast(x, scalar),
            15 => b.bitcast(x, scalar),
            16 => b.compose(ty, list),
            17 => b.splat(x, number),
            18 => b.part(x, number as usize),
            19 => b.field(x, "f"),
            20 => b.index(x, y),
            21 => b.swizzle(x, any(rng, &["x", "bgr", "wwww", "", "xyzwx", "é"])),
            22 => b.get(place),
            23 => b.read(buffer, list),
            24 => b.read_edge(buffer, list, &Edge::ALL[..rng.usize(..=3)]),
            25 => b.read_or(buffer, list, z),
            26 => b.atomic(
                any(rng, &[AtomicOp::Max, AtomicOp::CompareSwap]),
                buffer,
                list,
                &some[rng.usize(2..=4)..],
            ),
            27 | 28 => b.math(any(rng, Function::ALL), list),
            29 => b
                .begin_for(x, y, rng.bool())
                .map(|(label, counter)| (labels.push(label), counter).1),
            other => {
                return match other {
                    30 => b.output(&name, x),
                    31 => b.output_cell(&name, ty).map(|place| places.push(place)),
                    32 => b.local(x).map(|place| places.push(place)),
                    33 => b.zeroed_local(ty).map(|place| places.push(place)),
                    34 => b.place_index(place, x).map(|place| places.push(place)),
                    35 => b.set(place, x),
                    36 if rng.bool() => {
                        b.gather(&name, ty, number as u8).map(|buffer| buffers.push(buffer))
                    }
                    36 => b.scatter(&name, ty, number as u8).map(|buffer| buffers.push(buffer)),
                    37 => b.write(buffer, list, z),
                    38 => b.begin_if(x).or_else(|_| b.begin_else()),
                    39 if rng.bool() => b.begin_loop().map(|label| labels.push(label)),
                    39 => b.begin_block().map(|label| labels.push(label)),
                    40 if rng.bool() => b.break_out(label),
                    40 => b.continue_loop(label),
                    41 => b.debug(&name, x),
                    _ => b.end(),
                };
            }
        };
        value.map(|value| values.push(value))
    }
}

#[test]
fn any_calls_of_the_builder_give_an_error_or_a_kernel() {
    assert_passes_in_child(|output| {
        let contexts = create_contexts(|options| options);
        let mut loaded = 0;
        for seed in seeds(1000) {
            let (values, places, buffers, labels) = (
                vec![Value::default()],
                vec![Place::default()],
                vec![Buffer::default()],
                vec![Label::default()],
            );
            let mut fuzzer = BuilderFuzzer {
                rng: Rng::with_seed(seed),
                b: Builder::new("fuzzed"),
                values,
                places,
                buffers,
                labels,
            };
            writeln!(output, "ROWFORGE_SEED={seed}").unwrap();
            reset_watchdog();
            (0..fuzzer.rng.u8(..150)).for_each(|_| _ = fuzzer.call());
            while fuzzer.b.end().is_ok() {}
            if let Ok(kernel) = fuzzer.b.finish() {
                let context = any(&mut fuzzer.rng, &contexts);
                assert!(!context.load(&kernel).unwrap().report().was_declined, "{kernel}");
                loaded += 1;
            }
        }
        assert!(loaded >= seeds(1000).count() / 4, "only {loaded} kernels were valid");
    });
}
