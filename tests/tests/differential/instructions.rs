//! Each idiom compiles to the expected instructions, and not to its slow form. The other tests check
//! only results, which stay correct when an optimisation is lost.

use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{Precision, VectorWidth};
use rowforge_codegen::{Listing, Target, compile};

use crate::isolate::assert_passes_in_child;

/// A name, the expected patterns, and the kernel.
///
/// The patterns are separated by commas. Each must occur in the vector IR or in the assembly, or must
/// not occur if it starts with `!`.
type Idiom = (&'static str, &'static str, fn(Scope));

fn read_clamped<T: Element>(k: Scope, x: Val<i32>, y: Val<i32>) -> Val<T> {
    k.gather::<T, 2>("image").read_edge((x, y), Edge::Clamp)
}

fn copy_from<T: Element>(k: Scope, x: Val<i32>, y: Val<i32>) {
    k.output("out", read_clamped::<T>(k, x, y));
}

fn box_filter(k: Scope, width: i32, height: i32) {
    let image = k.gather::<f32, 2>("image");
    let tap = |n: i32| image.read_edge((k.x() + n % width, k.y() + n / width), Edge::Clamp);
    k.output("out", (1..width * height).fold(tap(0), |sum, n| sum + tap(n)));
}

fn inputs<T: Element>(k: Scope) -> [Val<T>; 2] {
    [k.input("a"), k.input("b")]
}

#[function]
fn read_at_usize(x: i32, offset: usize, row: &[f32]) -> f32 {
    row[x as usize + offset].sqrt()
}

fn escape_time(k: Scope) {
    let (z, count) = (Var::new(0.0f32), Var::new(0));
    let c = (k.x() + k.y()).cast::<f32>() * k.param::<f32>("scale");
    flow::while_(
        || z.get().lt(4.0) & count.get().lt(100),
        |_| {
            z.update(|z| z * z + c);
            count.update(|count| count + 1);
        },
    );
    k.output("out", count.get());
}

#[rustfmt::skip]
const MEMORY: &[Idiom] = &[
    ("a stencil", "LoadStrided, vaddps ymm, !Gather", |k| box_filter(k, 3, 1)),
    ("a tall stencil", "prefetcht0, !rows: 1, !Gather", |k| box_filter(k, 3, 5)),
    ("a read at a parameter's offset", "LoadStrided, !Gather", |k| copy_from::<f32>(k, k.x() + k.param::<i32>("dx"), k.y())),
    ("a read at twice x", "size: 8, !Gather", |k| copy_from::<f32>(k, k.x() * 2 + 1, k.y())),
    ("a read at half x", "DuplicateLanes, vpermd, !Gather", |k| copy_from::<f32>(k, k.x() / 2, k.y())),
    ("a transposition", "LoadStrided, !Gather", |k| copy_from::<f32>(k, k.y(), k.x())),
    ("a rotation", "LoadStrided, !Gather", |k| copy_from::<u32>(k, k.y(), k.param::<i32>("last") - k.x())),
    ("a uniform read", "vpbroadcastd, !LoadStrided, !Gather", |k| copy_from::<f32>(k, k.param("column"), k.y())),
    ("a handwritten clamp", "LoadStrided, !Gather, !vpminsd, !vpmaxsd", |k| {
        let image = k.gather::<f32, 1>("image");
        k.output("out", image.read((k.x() - 2).max(0).min(image.width() - 1)));
    }),
    ("a saturating subtraction from x", "LoadStrided, !Gather", |k| {
        k.output("out", k.gather::<f32, 1>("image").read(k.x().cast::<u32>().saturating_sub(2).cast::<i32>()));
    }),
    ("a reflection", "Reverse, vpermd, pitch: Some, !pitch: None", |k| copy_from::<f32>(k, k.param::<i32>("last") - k.x(), k.y())),
    ("a shear", "pitch: Some, !pitch: None", |k| copy_from::<f32>(k, k.x() + k.y(), k.y())),
    ("a handwritten wrap", "FirstLane, pitch: Some, !pitch: None", |k| copy_from::<f32>(k, (k.x() + 5) & 127, k.y())),
    ("a gather", "Gather, stage 1", |k| copy_from::<f32>(k, k.input("column"), k.y())),
    ("a gather in two dimensions", "Gather, prefetcht0", |k| copy_from::<f32>(k, k.input("column"), k.input("row"))),
    ("a gather of neighbours", "cells: 2, !cells: 1", |k| {
        let (row, column) = (k.gather::<f32, 1>("row"), k.input::<i32>("column"));
        k.output("out", row.read_edge(column, Edge::Clamp) + row.read_edge(column + 1, Edge::Clamp));
    }),
    ("a small table", "vpermd, !Gather", |k| k.output("out", k.param::<[f32; 16]>("table").at(k.input::<u32>("index") & 15))),
    ("a small table of bytes", "vpermd, vpsrlvd, !Gather", |k| k.output("out", k.param::<[u8; 64]>("table").at(k.input::<u32>("index") & 63))),
    ("a streaming store", "vmovntdq", |k| k.output("out", k.input::<f32>("in") + 1.0)),
    ("an extending load", "vpmovzxbd", |k| k.output("out", k.input::<u8>("in").cast::<f32>())),
    ("independent channels", "channels: 4, !vpshufb, !vpermd", |k| k.output("out", k.input::<[f32; 4]>("in") * k.param::<f32>("gain"))),
    ("cells of three lanes", "vpermd, !vpshufb, !vinserti128", |k| k.output("out", k.input::<[u32; 3]>("in").swizzle(b"zxy"))),
];

#[rustfmt::skip]
const ARITHMETIC: &[Idiom] = &[
    ("8-bit lanes", "1-byte lanes, vpaddb, !vpmovzx", |k| { let [a, b] = inputs::<u8>(k); k.output("out", a + b) }),
    ("16-bit lanes", "2-byte lanes, vpmullw, !vpmulld", |k| { let [a, b] = inputs::<u16>(k); k.output("out", a * b) }),
    ("a saturating sum", "vpaddusb, !vpminu", |k| {
        let [a, b] = inputs::<u8>(k).map(|it| it.cast::<i32>());
        k.output("out", (a + b).min(255).cast::<u8>());
    }),
    ("a saturating difference", "vpsubusw, !vpmax", |k| {
        let [a, b] = inputs::<u16>(k).map(|it| it.cast::<i32>());
        k.output("out", (a - b).max(0).cast::<u16>());
    }),
    ("`saturating_add`", "1-byte lanes, !vpcmp, !vpblendvb", |k| { let [a, b] = inputs::<u8>(k); k.output("out", a.saturating_add(b)) }),
    ("an average", "vpavgb, !vpsrl", |k| {
        let [a, b] = inputs::<u8>(k).map(|it| it.cast::<u16>());
        k.output("out", ((a + b + 1) >> 1).cast::<u8>());
    }),
    ("a high product", "vpmulhuw, !vpmulld", |k| { let [a, b] = inputs::<u16>(k); k.output("out", a.mul_high(b)) }),
    ("a product of 16-bit values", "vpmaddwd, !vpmulld", |k| { let [a, b] = inputs::<i16>(k); k.output("out", a.mul_wide(b)) }),
    ("a product of 32-bit values", "vpmuldq", |k| { let [a, b] = inputs::<i32>(k); k.output("out", a.mul_wide(b)) }),
    ("a fixed-point product", "4-byte lanes, ScaledProduct, vpmuludq", |k| {
        let [a, b] = inputs::<u32>(k);
        k.output("out", (a.mul_wide(b) >> 16).cast::<u32>());
    }),
    ("a saturating cast", "vpackuswb, !vpmins, !vpmaxs", |k| k.output("out", k.input::<i32>("in").saturating_cast::<u8>())),
    ("a signed saturating cast", "vpackssdw, !vpmins, !vpmaxs", |k| k.output("out", k.input::<i32>("in").saturating_cast::<i16>())),
    ("a saturating pixel", "PackBytes, vpackuswb, !vpmins", |k| k.output("out", k.input::<[i32; 4]>("in").swizzle(b"wzyx").saturating_cast::<u8>())),
    ("division by a constant", "vpmuludq, ! div ", |k| k.output("out", k.input::<u32>("in") / 10)),
    ("signed division by a constant", "vpmuludq, ! div , !idiv", |k| k.output("out", k.input::<i32>("in") / -7)),
    ("division of bytes by a constant", "2-byte lanes, vpmullw, ! div ", |k| k.output("out", k.input::<u8>("in") / 3)),
    ("a remainder by a power of two", "vpand, !vpmul, ! div ", |k| k.output("out", k.input::<u32>("in") % 16)),
    ("division by a parameter", "vpmuludq, !varying i32 = Div", |k| k.output("out", k.input::<u32>("in") / k.param::<u32>("divisor"))),
    ("division of 16-bit values", "vdivps, ! div ", |k| { let [a, b] = inputs::<u16>(k); k.output("out", a / (b | 1)) }),
    ("division by a float power of two", "vmulps, !vdivps", |k| k.output("out", k.input::<f32>("in") / 8.0)),
    ("a varying shift", "vpsllvd, !vblendv", |k| { let [a, b] = inputs::<u32>(k); k.output("out", a << b) }),
    ("a fused multiply-add", "vfmadd, !vmulps, !vaddps", |k| { let [a, b] = inputs::<f32>(k); k.output("out", a.mul_add(b, 1.0)) }),
    ("a negated multiply-add", "vfnmadd, !vxorps", |k| { let [a, b] = inputs::<f32>(k); k.output("out", (-a).mul_add(b, 1.0)) }),
    ("a multiply-subtract", "vfmsub, !vxorps", |k| { let [a, b] = inputs::<f32>(k); k.output("out", a.mul_add(3.0, -b)) }),
    ("a contraction at relaxed precision", "vfmadd, !vmulps", |k| {
        k.set_precision(Precision::Relaxed);
        let [a, b] = inputs::<f32>(k);
        k.output("out", a * b + 1.0);
    }),
    ("a float minimum with a constant", "vminps, !vcmp, !vblendv", |k| k.output("out", k.input::<f32>("in").min(1.0))),
    ("a cast from float to byte", "vcvttps2dq, vpackuswb, !vcmp", |k| k.output("out", k.input::<f32>("in").clamp(0.0, 255.0).cast::<u8>())),
    ("a `usize` index", "4-byte lanes, split_i64: true", |k| k.output("out", read_at_usize(k.x(), k.param("offset"), k.gather("row")))),
];

#[rustfmt::skip]
const CONTROL_FLOW: &[Idiom] = &[
    ("a divergent loop", "tile_2d: true, vptest", escape_time),
    ("a uniform loop", "loop, !vptest, !vblendv", |k| {
        let value = Var::new(k.input::<f32>("in"));
        flow::for_(0, k.param::<i32>("count"), |_, _| value.update(|it| it * it));
        k.output("out", value.get());
    }),
    ("a short constant loop", "vmulps, !loop", |k| {
        let value = Var::new(k.input::<f32>("in"));
        flow::for_(0, 8, |_, _| value.update(|it| it * it));
        k.output("out", value.get());
    }),
    ("a check that a range proves", "!Fault", |k| k.output("out", k.param::<[u32; 256]>("table").at(k.input::<u8>("index")))),
    ("a check along a row", "Fault, !vptest", |k| k.output("out", k.gather::<f32, 1>("row").read(k.x() + 1))),
];

#[rustfmt::skip]
const AVX_512: &[Idiom] = &[
    ("a select", "vcmpltps k, vpblendmd, !vblendv", |k| { let [a, b] = inputs::<f32>(k); k.output("out", a.lt(0.5).select::<f32>(a, b)) }),
    ("a divergent loop", "kortest, !vptest ", escape_time),
    ("a 64-bit product", "vpmullq", |k| { let [a, b] = inputs::<u64>(k); k.output("out", a * b) }),
    ("a wide stencil", "valignd, !Gather", |k| box_filter(k, 9, 1)),
    ("a table of 128 words", "vpermd zmm, !Gather", |k| k.output("out", k.param::<[f32; 128]>("table").at(k.input::<u32>("index") & 127))),
    ("a streaming store", "vmovntdq, vaddps zmm", |k| k.output("out", k.input::<f32>("in") + 1.0)),
];

fn check_idioms(width: VectorWidth, idioms: &[Idiom]) {
    if VectorWidth::of_host() == VectorWidth::Bits128 {
        return;
    }
    assert_passes_in_child(|output| {
        // SAFETY: the code is never loaded.
        let target = unsafe { Target::host(width, true).unwrap().with_width(width) };
        let mut failures = Vec::new();
        for &(name, patterns, body) in idioms {
            let (kernel, mut listing) = (Kernel::build("idiom", body).unwrap(), Listing::default());
            assert_eq!(
                compile(&kernel, &target, Some(&mut listing)).unwrap().decline,
                None,
                "{name}"
            );
            let text = listing.vector_ir + &listing.assembly;
            let is_violated = |pattern: &&str| match pattern.strip_prefix('!') {
                Some(forbidden) => text.contains(forbidden),
                None => !text.contains(pattern),
            };
            let violated: Vec<_> = patterns.split(", ").filter(is_violated).collect();
            if !violated.is_empty() {
                std::io::Write::write_all(output, format!("{name}:\n{text}").as_bytes()).unwrap();
                failures.push((name, violated));
            }
        }
        assert!(failures.is_empty(), "violated patterns: {failures:?}");
    });
}

#[test]
fn memory_accesses() {
    check_idioms(VectorWidth::Bits256, MEMORY);
}

#[test]
fn arithmetic() {
    check_idioms(VectorWidth::Bits256, ARITHMETIC);
}

#[test]
fn control_flow() {
    check_idioms(VectorWidth::Bits256, CONTROL_FLOW);
}

#[test]
fn avx_512() {
    check_idioms(VectorWidth::Bits512, AVX_512);
}
