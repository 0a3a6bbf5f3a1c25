//! `f16` and `bf16`.

use half::{bf16, f16};
use rowforge::Result;
use rowforge::prelude::*;

#[kernel]
fn convert(x: f32, half: f16, bfloat: bf16) -> (f16, bf16, f32, f32) {
    (f16::from_f32(x), bf16::from_f32(x), f32::from(half), bfloat.into())
}

#[test]
fn conversions_match_the_half_crate() -> Result<()> {
    // Each upper half of an f32, with the lower halves around a tie.
    let lows = [0, 1, 0x7fff, 0x8000, 0x8001, 0xffff];
    let bits = Vec::from_iter((0..=0xffff).flat_map(|high| lows.map(|low| high << 16 | low)));
    let floats = Vec::from_iter(bits.iter().map(|&bits| f32::from_bits(bits)));
    let halves = Vec::from_iter(bits.iter().map(|bits| f16::from_bits((bits >> 16) as u16)));
    let bfloats = Vec::from_iter(bits.iter().map(|bits| bf16::from_bits((bits >> 16) as u16)));

    let mut out = (halves.clone(), bfloats.clone(), floats.clone(), floats.clone());
    let targets = (&mut out.0, &mut out.1, &mut out.2, &mut out.3);
    Context::new()?.load(&convert()?)?.run((&floats, &halves, &bfloats), targets)?;

    let key = |x: f32| if x.is_nan() { u32::MAX } else { x.to_bits() };
    for (i, &x) in floats.iter().enumerate() {
        let actual = [out.0[i].into(), out.1[i].into(), out.2[i], out.3[i]];
        let expected = [
            f16::from_f32(x).into(),
            bf16::from_f32(x).into(),
            halves[i].into(),
            bfloats[i].into(),
        ];
        assert_eq!(actual.map(key), expected.map(key), "at {:#x}", bits[i]);
    }
    Ok(())
}
