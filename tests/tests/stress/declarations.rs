//! A kernel can declare very many names, under a time limit that a linear search for each would exceed.

use rowforge::limits::MAX_DATA_BYTES;
use rowforge::prelude::*;
use rowforge::{BuildErrorKind, Builder, Result, Scalar, Type};
use rowforge_ir::script::Script;

use crate::process::{run_in_subprocess, set_resource_limits};

const COUNT: usize = 100_000;

fn names() -> impl Iterator<Item = String> {
    (0..COUNT).map(|number| format!("name {number:06}"))
}

#[test]
fn parameters_globals_and_calls_take_linear_time() -> Result<()> {
    run_in_subprocess(|| {
        set_resource_limits(1 << 30, 10);
        let reduction = Reduction::build(
            "many",
            0u32,
            |k, _| names().for_each(|name| k.param::<u8>(&name).debug(&name)),
            |_, _| {},
        )?;
        assert_eq!((reduction.params().len(), reduction.accumulate.imports.len()), (COUNT, COUNT));

        let mut script = Script::builder("many");
        let globals: Vec<_> = names().map(|name| script.global(&name, 0u8)).collect();
        script.kernel("reads", |_| globals.iter().for_each(|global| _ = global.get()));
        assert_eq!(script.finish()?.info().variables.len(), COUNT);
        Ok(())
    })
}

#[test]
fn the_table_that_passes_the_limit_is_rejected() {
    let (mut b, len) = (Builder::new("tables"), MAX_DATA_BYTES / 2);
    let mut table =
        |fill| b.constant_from_bytes(Type::array(Scalar::U8, len as u32), &vec![fill; len]);
    assert!(table(1).is_ok() && table(2).is_ok() && table(1).is_ok());
    let error = table(3).unwrap_err();
    assert!(matches!(*error.kind, BuildErrorKind::Limit { limit: MAX_DATA_BYTES, .. }));
}
