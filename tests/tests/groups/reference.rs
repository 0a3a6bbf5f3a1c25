//! The reference for a random graph: its closures, launched one by one on whole images.

use std::ops::Range;

use rowforge::script::EntryKind;
use rowforge::{Axis, Context, Element, Launch, LoadedScript, Shared};

use crate::arguments::{ImageBytes, RunArguments, zeroed};
use crate::entries::{GlobalsSnapshot, get_table, load_instances, snapshot_globals};
use crate::model::{CalleeModel, ClosureModel, Model, PARAM, ValueKind};

/// The final contents of the targets and of the two instances.
pub type Outcome = (Vec<ImageBytes>, [GlobalsSnapshot; 2]);

/// The outcome of each run, which starts with the globals that the one before has left.
pub fn run_sequentially(context: &Context, model: &Model, runs: &[RunArguments]) -> Vec<Outcome> {
    let instances = load_instances(context, &model.script);
    let outcome = |run| {
        let values = compute_values(context, &instances, model, run);
        for index in (0..2).filter(|&index| model.unbinds_image(index)) {
            instances[index].unbind("image").unwrap();
        }
        (compute_targets(model, run, values), instances.each_ref().map(snapshot_globals))
    };
    runs.iter().map(outcome).collect()
}

fn compute_values(
    context: &Context,
    instances: &[LoadedScript; 2],
    model: &Model,
    run: &RunArguments,
) -> Vec<ImageBytes> {
    let before = |value| match model.outputs.iter().position(|&output| output == value) {
        Some(output) => run.targets[output].clone(),
        None => run.inputs.get(value).cloned().unwrap_or_else(|| zeroed(model, run.shapes, value)),
    };
    let mut values: Vec<_> = (0..model.values.len()).map(before).collect();
    values[PARAM].bytes = run.p.to_le_bytes().to_vec();
    let mut tables: Vec<(usize, Shared<u32>)> = Vec::new();
    for call_model in &model.closures {
        let function: rowforge::script::Function = match &call_model.function {
            CalleeModel::Kernel(kernel) => context.load(kernel).unwrap().into(),
            CalleeModel::Reduction(reduction) => context.load_reduction(reduction).unwrap().into(),
            CalleeModel::Entry(name, instance) => instances[*instance].function(name).unwrap(),
        };
        let range = run.range.as_ref().filter(|_| is_unobserved_effect(model, call_model));
        run_closure(&function, call_model, range, &mut values);
        match call_model.future {
            Some("table") => tables.push((call_model.results.end, get_table(function.instance()))),
            Some(name) => {
                values[call_model.results.end].bytes =
                    function.instance().get::<i32>(name).unwrap().to_bytes()
            }
            None => {}
        }
        for (value, table) in &tables {
            values[*value].bytes = bytemuck::cast_slice(&table.read().unwrap()).to_vec();
        }
    }
    values
}

fn run_closure(
    function: &rowforge::script::Function,
    call_model: &ClosureModel,
    range: Option<&[Range<usize>; 2]>,
    values: &mut [ImageBytes],
) {
    let (earlier, results) =
        values[..call_model.results.end].split_at_mut(call_model.results.start);
    let sources: Vec<_> = call_model.arguments.iter().map(|&value| earlier[value].view()).collect();
    let number = |value: usize| i32::read(&earlier[value].bytes);
    let (instance, name) = (function.instance(), function.entry().name());
    call_model.bias.into_iter().for_each(|bias| instance.set("bias", number(bias)).unwrap());
    if let Some(image) = call_model.image.map(|image| &earlier[image]) {
        let cells: Vec<_> = image.bytes.chunks(4).map(i32::read).collect();
        instance.bind("image", &Shared::from_slice(&cells, image.shape).unwrap()).unwrap();
    }
    macro_rules! launch {
        ($loaded:expr) => {{
            let mut launch: Launch<_> = $loaded.unwrap().launch();
            launch.set("p", number(call_model.p)).unwrap();
            for (axis, range) in Axis::ALL.into_iter().zip(range.into_iter().flatten()) {
                launch.range(axis, range.clone());
            }
            launch
        }};
    }
    let result: i32 = match function.entry().kind() {
        EntryKind::Kernel => {
            let targets: Vec<_> = results.iter_mut().map(ImageBytes::view_mut).collect();
            return launch!(instance.kernel(name)).run(sources, targets).unwrap();
        }
        EntryKind::Reduction => launch!(instance.reduction(name)).run(sources),
        EntryKind::Invokable => launch!(instance.invokable(name)).evaluate(sources, ()),
    }
    .unwrap();
    results[0].bytes = result.to_bytes();
}

/// Whether a closure has effects, and no later closure can observe which of its cells ran.
fn is_unobserved_effect(model: &Model, call_model: &ClosureModel) -> bool {
    let taken = |call_model: &'_ ClosureModel| {
        [
            &call_model.arguments[..],
            &[call_model.p],
            call_model.bias.as_slice(),
            call_model.image.as_slice(),
        ]
        .concat()
    };
    let futures =
        call_model.results.start..call_model.results.end + usize::from(call_model.future.is_some());
    match call_model.changes_state {
        true => std::ptr::eq(call_model, model.closures.last().unwrap()),
        false => {
            call_model.is_aggregate
                && !model.closures.iter().flat_map(taken).any(|value| futures.contains(&value))
        }
    }
}

/// The outputs, of which images change only within the range.
fn compute_targets(model: &Model, run: &RunArguments, values: Vec<ImageBytes>) -> Vec<ImageBytes> {
    let target = |(&value, before): (&usize, &ImageBytes)| {
        let (ValueKind::Image(..), Some([columns, rows])) = (model.values[value], &run.range)
        else {
            return values[value].clone();
        };
        let (mut after, size) = (before.clone(), before.ty.size());
        for y in rows.clone() {
            let row = (y * after.shape.0 + columns.start) * size
                ..(y * after.shape.0 + columns.end) * size;
            after.bytes[row.clone()].copy_from_slice(&values[value].bytes[row]);
        }
        after
    };
    model.outputs.iter().zip(&run.targets).map(target).collect()
}
