//! Widths, reports, and the life of generated code.

use rowforge::prelude::*;
use rowforge::{Error, Result, VectorWidth};
use rowforge_tests::subprocess::{assert_passes, is_subprocess, rerun};
use rowforge_tests::{create_contexts, widths};

fn scale(factor: f32) -> Result<Kernel> {
    Ok(Kernel::build("scale", |k| k.output("scaled", k.input::<f32>("number") * factor))?)
}

#[test]
fn a_report_has_both_irs_the_width_and_the_timings() -> Result<()> {
    for context in create_contexts(|options| options) {
        let (report, width) = (context.load(&scale(1.25)?)?.report(), context.vector_width());
        assert!(
            ["scale", "number", "mul", "1.25", file!()].iter().all(|word| report.ir.contains(word))
        );
        assert_eq!((report.vector_width, report.was_declined), (width, false));
        assert_eq!(report.why_not_wider.is_none(), width == Some(VectorWidth::Bits512));
        assert_eq!(report.cranelift_ir.contains("fmul"), width.is_some());
        assert!(report.timings.iter().all(|(step, _)| report.to_string().contains(step)));
        assert_eq!(report.timings.iter().any(|&(step, _)| step == "cranelift"), width.is_some());
        if let Some(width) = width.filter(|_| cfg!(target_arch = "x86_64")) {
            let register = ["xmm", "ymm", "zmm"][width as usize];
            assert!(
                report
                    .assembly
                    .lines()
                    .any(|line| line.contains("mulps") && line.contains(register))
            );
        }
    }
    Ok(())
}

#[test]
fn an_option_caps_the_width_and_the_report_says_so() -> Result<()> {
    let context = Context::builder().max_vector_width(VectorWidth::Bits128).build()?;
    let report = context.load(&scale(2.0)?)?.report();
    assert_eq!(report.vector_width, Some(VectorWidth::Bits128));
    assert!(widths().count() == 1 || report.why_not_wider.unwrap().contains("max_vector_width"));
    Ok(())
}

#[test]
fn the_environment_caps_the_width() {
    if let Some(mut command) = rerun(&[]) {
        for setting in ["128", "256", "512", "", "wide"] {
            assert_passes(command.env("ROWFORGE_VECTOR_BITS", setting));
        }
    } else {
        let setting = std::env::var("ROWFORGE_VECTOR_BITS").unwrap();
        match Context::new().map(|context| context.vector_width().unwrap().bits()) {
            Err(Error::InvalidOption { found, .. }) => assert_eq!([found, setting], ["wide"; 2]),
            bits => assert_eq!(
                bits,
                Ok(VectorWidth::of_host().bits().min(setting.parse().unwrap_or(512)))
            ),
        }
    }
}

#[test]
fn a_launch_outlives_its_kernel_and_its_context() -> Result<()> {
    let launch = Context::builder().threads(2).build()?.load(&scale(3.0)?)?.launch();
    let mut scaled = vec![0.0f32; 1 << 20];
    launch.run(&vec![2.0f32; 1 << 20], &mut scaled)?;
    assert!(scaled.iter().all(|&number| number == 6.0));
    Ok(())
}

#[cfg(target_os = "linux")]
#[test]
fn code_is_never_writable_and_is_freed_with_its_last_user() -> Result<()> {
    if !is_subprocess() {
        return Ok(());
    }
    let executable_bytes = || -> usize {
        let regions = region::query_range(std::ptr::null::<u8>(), usize::MAX).unwrap();
        let code = regions.map(|region| region.unwrap()).filter(region::Region::is_executable);
        code.inspect(|region| assert!(!region.is_writable())).map(|region| region.len()).sum()
    };
    let context = Context::builder().force_recompile(true).build()?;
    let before = executable_bytes();
    let kernels =
        (0..50).map(|factor| context.load(&scale(factor as f32)?)).collect::<Result<Vec<_>>>()?;
    let (loaded, survivor) = (executable_bytes(), kernels[7].clone());
    drop(kernels);
    assert!(before < executable_bytes() && executable_bytes() < loaded);
    let mut scaled = [0.0f32];
    survivor.run(&[2.0f32], &mut scaled)?;
    drop(survivor);
    assert_eq!((scaled, executable_bytes()), ([14.0], before));
    Ok(())
}
