//! Compiles generated kernels at every vector width without running them, so that the widener's
//! AVX-512 output is tested on any x86-64 CPU with AVX2.
//!
//! With `--nocapture` the test prints a digest of each kernel, and the size, cost and digest of its code.
//! Comparing that output between two commits shows whether a refactoring has changed any generated code.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io::Write;

use iced_x86::{Decoder, DecoderOptions};
use rowforge::VectorWidth;
use rowforge_codegen::{Target, compile};
use rowforge_tests::generate::Family;
use rowforge_tests::{Choices, seeds};

use crate::isolate::{assert_passes_in_child, reset_watchdog};

#[test]
fn every_family_is_widened_without_a_decline() {
    if VectorWidth::of_host() == VectorWidth::Bits128 {
        return;
    }
    assert_passes_in_child(|output| {
        let (hasher, mut zmm_kernel_count) = (BuildHasherDefault::<DefaultHasher>::new(), 0);
        let host = Target::host(VectorWidth::Bits128, true).unwrap();
        for (family, seed) in seeds(40).flat_map(|seed| Family::ALL.map(|family| (family, seed))) {
            reset_watchdog();
            let program = family.program(&mut Choices::random(seed));
            let kernel = program.kernel();
            write!(output, "{family:?} {seed} {:x}", hasher.hash_one(kernel.to_string())).unwrap();
            for width in VectorWidth::ALL {
                // SAFETY: the code is never loaded.
                let target = unsafe { host.clone().with_width(width) };
                let compiled = compile(kernel, &target, None).unwrap();
                let (code, metadata) = (&compiled.code, &compiled.metadata);
                let sizes = (metadata.frame_size, metadata.cost, metadata.windows.len());
                let digest = hasher.hash_one((code, &metadata.constants, sizes));
                write!(output, " {}:{}:{digest:x}", code.len(), metadata.cost).unwrap();
                assert_eq!(compiled.decline, None, "{family:?}, seed {seed}, {width}");
                let mut instructions = Decoder::new(64, code, DecoderOptions::NONE).into_iter();
                zmm_kernel_count += usize::from(instructions.any(|it| it.op0_register().is_zmm()));
            }
            writeln!(output).unwrap();
        }
        assert!(zmm_kernel_count > 0);
    });
}
