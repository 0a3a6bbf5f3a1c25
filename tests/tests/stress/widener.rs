//! The widener, on code that the compiler would never give it.

use fastrand::Rng;
use iced_x86::{Decoder, DecoderOptions, OpKind, Register};
use rowforge::{Result, VectorWidth};
use rowforge_codegen::{Target, compile};
use rowforge_tests::Choices;
use rowforge_tests::generate::Family;
use rowforge_widen::{Access, Width, widen};

use crate::corruption::corrupt;

/// A tag for each access to a vector in memory, apart from spills.
fn tags(code: &[u8], mut access: impl FnMut() -> Access) -> Vec<(u32, Access)> {
    let vectors = Decoder::new(64, code, DecoderOptions::NONE).into_iter().filter(|inst| {
        inst.op_kinds().any(|kind| kind == OpKind::Memory)
            && inst.memory_size().size() == 16
            && inst.memory_base() != Register::RSP
    });
    vectors.map(|inst| (inst.ip() as u32, access())).collect()
}

fn any_access(rng: &mut Rng) -> Access {
    let [a, b] = [(); 2].map(|()| [0, 1, 2, 3, 4, 8, 16, 32, 48, u32::MAX][rng.usize(..10)]);
    match rng.u8(..100) {
        0 => Access::Private,
        1 => Access::Streaming { flag: a as u16 },
        2 => Access::Sliced(a),
        3 => Access::Halves(a),
        4 => Access::Prefix(a),
        5 => Access::Broadcast(a as u8),
        6 => Access::Extend { from: a as u8, to: b as u8 },
        _ => Access::Whole,
    }
}

fn corrupt_code_is_widened_or_declined(kernels: u64) -> Result<()> {
    let (target, mut widened) = (Target::host(VectorWidth::Bits128, false)?, 0);
    for (family, seed) in Family::ALL.into_iter().cycle().zip(0..kernels) {
        let (program, mut rng) = (family.program(&mut Choices::random(seed)), Rng::with_seed(seed));
        let code = compile(program.kernel(), &target, None)?.code;
        for width in [Width::Avx2, Width::Avx512].repeat(25) {
            let corrupted = corrupt(&mut rng, &code, &[]);
            let Ok(wide) = widen(&corrupted, &tags(&corrupted, || any_access(&mut rng)), width)
            else {
                continue;
            };
            let mut instructions = Decoder::new(64, &wide, DecoderOptions::NONE).into_iter();
            assert!(instructions.any(|inst| inst.code() == iced_x86::Code::VEX_Vzeroupper));
            widened += 1;
        }
    }
    println!("{widened} of {} damaged functions were widened", 50 * kernels);
    assert!(widened > 0 || VectorWidth::of_host() == VectorWidth::Bits128);
    Ok(())
}
sizes!(corrupt_code_is_widened_or_declined: 60, 4000);

#[test]
fn instructions_that_cross_slices_are_declined() {
    let widens = |instruction: &[u8]| {
        let code = [&[0x55, 0x48, 0x89, 0xe5], instruction, &[0x5d, 0xc3]].concat();
        [Width::Avx2, Width::Avx512].map(|width| widen(&code, &[], width).is_ok())
    };
    assert_eq!(widens(&[0xc5, 0xf0, 0x59, 0xc2]), [true; 2], "vmulps xmm0, xmm1, xmm2");
    let cross_slice: [(&str, &[u8]); 7] = [
        ("vmulss xmm0, xmm1, xmm2", &[0xc5, 0xf2, 0x59, 0xc2]),
        ("vmulps xmm0, xmm1, [rdi] without a tag", &[0xc5, 0xf0, 0x59, 0x07]),
        ("mulps xmm0, xmm1", &[0x0f, 0x59, 0xc1]),
        ("vpermi2b xmm0, xmm1, xmm2", &[0x62, 0xf2, 0x75, 0x08, 0x75, 0xc2]),
        ("vphminposuw xmm0, xmm1", &[0xc4, 0xe2, 0x79, 0x41, 0xc1]),
        ("vpmovmskb eax, xmm0", &[0xc5, 0xf9, 0xd7, 0xc0]),
        ("jmp rax", &[0xff, 0xe0]),
    ];
    for (name, instruction) in cross_slice {
        assert_eq!(widens(instruction), [false; 2], "{name}");
    }
}
