//! Pixel formats and `f16`.

use rowforge::intrinsics::YuvStandard;
use rowforge::typed::Val;
use rowforge::{Rgb565, f16};
use rowforge_tests::formulas;
use rowforge_tests::maps::{agree, map};

fn generate_triples() -> Vec<[u8; 3]> {
    let mut rng = fastrand::Rng::with_seed(6);
    let corners = (0..8).map(|bits| [1, 2, 4].map(|bit| if bits & bit == 0 { 0 } else { 255 }));
    corners.chain((0..4000).map(|_| [(); 3].map(|()| rng.u8(..)))).collect()
}

#[test]
fn every_f16_widens_exactly() {
    let all: Vec<f16> = (0..=u16::MAX).map(f16::from_bits).collect();
    agree(&all, |x| x.to_f32(), f16::to_f32);
}

#[test]
fn narrowing_to_f16_rounds_correctly_at_every_tie() {
    let ties = (0..0x7c00).flat_map(|bits| {
        let [low, high] = [bits, bits + 1].map(|bits| f16::from_bits(bits).to_f32().min(65536.0));
        let tie = low.midpoint(high);
        [[low, tie, tie.next_up(), tie.next_down()].map(|x| if bits % 3 == 0 { -x } else { x })]
    });
    let inputs: Vec<_> = ties.chain([[f32::INFINITY, f32::MIN, f32::NAN, 1e-45]]).collect();
    agree(&inputs, |x| x.to_f16().to_f32(), |x| x.map(|x| f16::from_f32(x).to_f32()));
}

#[test]
fn bytes_round_trip_through_floats_and_floats_saturate() {
    let pixels: Vec<[u8; 4]> = (0..=255).map(|v| [v, 255 - v, v / 2, 255]).collect();
    agree(&pixels, |p| p.unpack_8888(), |p| p.map(|v| f32::from(v) * 0.003_921_569));
    agree(&pixels, |p| p.unpack_8888().pack_8888(), |p| p);
    let colors = [[-1.0f32, 2.0, f32::NAN], [0.5, 0.0019, 0.002]];
    assert_eq!(map(&colors, |c| c.pack_8888()), [[0, 255, 0, 255], [128, 0, 1, 255]]);
}

#[test]
fn rgb565_converts_both_ways() {
    let all: Vec<Rgb565> = (0..=u16::MAX).step_by(5).map(Rgb565).collect();
    let widen = |Rgb565(bits)| {
        let (r, g, b) = (bits >> 11, bits >> 5 & 63, bits & 31);
        [r * 33 / 4, g * 65 / 16, b * 33 / 4].map(|channel| channel as u8)
    };
    agree(&all, |p| p.to_rgb8(), widen);
    agree(&all, |p| Val::from_array([p.to_rgb8().to_565(), p.to_f32().pack_565()]), |p| [p, p]);
    assert_eq!(map(&[Rgb565(0xffe0)], |p| p.to_f32()), [[1.0, 1.0, 0.0]]);
    assert_eq!(map(&[[7.0f32, f32::NAN, 0.5]], |c| c.pack_565()), [Rgb565(0xf810)]);
}

#[test]
fn yuv_follows_bt601() {
    let inputs = generate_triples();
    let floats = map(&inputs, |yuv| yuv.yuv_to_rgba_f32());
    for ((yuv, bytes), floats) in
        inputs.iter().zip(map(&inputs, |yuv| yuv.yuv_to_rgba())).zip(floats)
    {
        let [y, u, v] = yuv.map(f64::from);
        let (luma, d, e) = (1.164 * (y - 16.0), u - 128.0, v - 128.0);
        let standard = [luma + 1.596 * e, luma - 0.392 * d - 0.813 * e, luma + 2.017 * d, 255.0];
        let exact = formulas::yuv_to_rgb(*yuv, YuvStandard::Bt601Limited);
        for c in 0..4 {
            assert!((f64::from(bytes[c]) - standard[c].clamp(0.0, 255.0)).abs() < 1.0, "{yuv:?}");
            assert!((f64::from(floats[c]) - exact[c]).abs() < 1e-6, "{yuv:?}");
        }
    }
}

#[test]
fn video_black_and_white_convert_to_exactly_zero_and_one() {
    let colors = map(&[[16u8, 128, 128], [235, 128, 128]], |yuv| yuv.yuv_to_rgba_f32());
    assert_eq!(colors, [[0.0, 0.0, 0.0, 1.0], [1.0; 4]]);
}
