//! The differential test rejects a fault with the wrong source line or kind.

use rowforge::{Axis, BuildError, Builder, CompareOp};
use rowforge_ir::kernel::Site;
use rowforge_tests::{Backends, Case, Choices, Program};

use crate::isolate::block_forks;

/// An assertion: its source line, its message, and whether it fails in every cell or in none.
type Assertion = (u32, &'static str, bool);

fn build_assertions(assertions: &[Assertion]) -> Result<Program, BuildError> {
    let mut builder = Builder::new("assertions");
    let (x, zero) = (builder.coord(Axis::X)?, builder.constant(0)?);
    for &(line, message, fails) in assertions {
        builder.set_site(Some(Site { file: "".into(), line }));
        let condition =
            builder.compare(if fails { CompareOp::Lt } else { CompareOp::Ge }, x, zero)?;
        builder.assert(condition, message)?;
    }
    builder.output("out", x)?;
    Ok(Program::Kernel(Box::new(builder.finish()?)))
}

#[test]
fn a_fault_matches_only_a_failing_check_with_its_line_and_kind() -> Result<(), BuildError> {
    let (_guard, backends) = (block_forks(), Backends::default());
    let case = Case::around(build_assertions(&[(10, "a", true)])?, &mut Choices::random(0));
    let references: [(&str, &[Assertion], bool); 6] = [
        ("the same fault", &[(10, "a", true)], true),
        ("the second fault of the cell", &[(9, "b", true), (10, "a", true)], true),
        ("another line", &[(11, "a", true)], false),
        ("another kind", &[(10, "b", true)], false),
        ("the line of one and the kind of another", &[(10, "b", true), (11, "a", true)], false),
        ("a check that passes", &[(9, "b", true), (10, "a", false)], false),
    ];
    for (name, assertions, is_match) in references {
        match backends.check_against(&case, &build_assertions(assertions)?) {
            Ok(counts) => assert!(is_match && counts.faulted > 0, "{name}: {counts:?}"),
            Err(mismatch) => assert!(!is_match && mismatch.kind == "fault", "{name}: {mismatch}"),
        }
    }
    Ok(())
}
