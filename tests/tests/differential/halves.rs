//! 64-bit integers that are computed in 32-bit halves.

use rowforge::VectorWidth;
use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge_codegen::{Target, compile};

use crate::isolate::block_forks;
use crate::runner::check;

/// Checks `body` next to enough `f32` work that 32-bit lanes are profitable, and that they are chosen.
fn check_in_32_bit_lanes(body: impl Fn(Scope)) {
    let with_float_work = |k: Scope| {
        let float_work = (0..12).fold(k.input::<f32>("ballast"), |x, _| x.sqrt() / (x + 1.0));
        k.output("ballast out", float_work);
        body(k);
    };
    check(with_float_work);
    let (_guard, kernel) = (block_forks(), Kernel::build("halves", with_float_work).unwrap());
    let target = Target::host(VectorWidth::Bits512, false).unwrap();
    assert_eq!(compile(&kernel, &target, None).unwrap().metadata.lane_bytes, 4, "{kernel}");
}

fn input_u64(k: Scope, name: &str) -> Val<u64> {
    let [low, high] = k.input::<[u32; 2]>(name).cast::<u64>().to_array();
    high << 32 | low
}

fn output_u64(k: Scope, name: &str, value: Val<u64>) {
    k.output(name, Val::from_array([value, value >> 32]).cast::<u32>());
}

/// Checks `operation` on 64-bit, signed and unsigned 32-bit, and uniform operands.
fn check_operation(operation: fn(Val<u64>, Val<u64>) -> Val<u64>) {
    check_in_32_bit_lanes(|k| {
        let (a, b, uniform) = (input_u64(k, "a"), input_u64(k, "b"), k.param::<u64>("uniform"));
        let (signed, unsigned) =
            (k.input::<i32>("signed").cast(), k.input::<u32>("unsigned").cast());
        output_u64(k, "long", operation(a, b));
        output_u64(k, "mixed", operation(signed, unsigned));
        output_u64(k, "right", operation(signed, uniform));
        output_u64(k, "left", operation(uniform, unsigned));
    });
}

#[test]
fn arithmetic() {
    check_operation(|a, b| a + b);
    check_operation(|a, b| a - b);
    check_operation(|a, b| a * b);
    check_operation(|a, b| a / (b | 1) + a % 1000);
    check_operation(|a, b| (a.cast::<i64>() % (b >> 1 | 1).cast::<i64>()).cast());
    check_operation(|a, b| (a ^ b) & !b | (a / 8));
}

#[test]
fn shifts() {
    check_operation(|a, b| (a << 1) ^ (a << 31) ^ (b << 32) ^ (b << 63));
    check_operation(|a, b| (a >> 1) ^ (a >> 31) ^ (b >> 32) ^ (b >> 45));
    check_operation(|a, b| ((a.cast::<i64>() >> 7) ^ (b.cast::<i64>() >> 40)).cast());
}

#[test]
fn comparisons() {
    check_operation(|a, b| a.cast::<i16>().cast::<u64>().max(b.cast::<i32>().cast::<u64>()));
    check_operation(|a, b| a.min(b) + a.eq(b).cast::<u64>());
    check_operation(|a, b| a.cast::<i64>().max(b.cast::<i64>()).abs().cast());
}

#[test]
fn casts_to_and_from_floats() {
    check_in_32_bit_lanes(|k| {
        let (float, any) = (k.input::<f32>("float"), input_u64(k, "any"));
        output_u64(k, "unsigned", float.cast());
        output_u64(k, "signed", float.cast::<i64>().cast());
        k.output("floats", Val::from_array([any.cast::<f32>(), any.cast::<i64>().cast()]));
    });
}

#[test]
fn a_bound_on_a_sum_with_any_uniform_number() {
    check_in_32_bit_lanes(|k| {
        let [far, near] = [k.param::<u64>("far"), k.param::<i32>("near").cast()];
        let end = (k.param::<u32>("end") >> 1).cast::<u64>();
        let small = ((k.input::<u32>("small") >> 1).cast::<i64>() - 5).cast::<u64>();
        let sums = [small + far, small - near + 3, small + near + far, small - 1];
        k.output("inside", Val::from_array(sums.map(|sum| sum.lt(end).cast::<u8>())));
    });
}

#[test]
fn loop_carried_values_and_counters() {
    check_in_32_bit_lanes(|k| {
        let (value, start) =
            (Var::new(input_u64(k, "first")), k.input::<u32>("start").cast::<u64>());
        let end = (start + (value.get() & 7)).min(u64::from(u32::MAX));
        flow::for_(start, end, |iteration: Val<u64>, this| {
            flow::if_((iteration & 1).eq(0), || value.update(|value| value * 77 + iteration));
            this.break_if((value.get() >> 62).eq(1));
        });
        output_u64(k, "last", value.get());
    });
}

#[test]
fn indices_of_buffers_and_arrays() {
    #[function]
    fn reads(x: i32, position: f32, offset: usize, table: &[f32]) -> f32 {
        let (knot, next) = (position as usize, x as usize + offset);
        let pair = if knot < 255 { table[knot] - table[knot + 1] } else { [1.0, 2.0][knot % 4] };
        pair + if x < 200 { table[next] } else { 0.0 }
    }
    for name in ["small", "any"] {
        check_in_32_bit_lanes(|k| {
            let position = k.input::<u8>("byte").cast::<f32>() * k.param::<f32>("small factor");
            k.output("out", reads(k.x(), position, k.param(name), k.gather("table")));
        });
    }
}
