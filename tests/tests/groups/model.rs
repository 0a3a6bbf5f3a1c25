//! A random graph as plain data, from which both a group and its reference are made.

use std::ops::Range;

use fastrand::Rng;
use rowforge::group::{Group, Value};
use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{Axis, LoadedScript, Type};

use crate::entries::{GlobalUsage, ScriptModel};
use crate::kernels::{COUNTERS, CellType, KernelSignature, read_all, write_all};

/// The kind of a value. Images have the shape of input 0 or of input 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    Image(CellType, usize),
    Counts,
    /// Counts in the allocation that a global referred to.
    Table,
    Number,
}

pub enum CalleeModel {
    Kernel(Box<Kernel>),
    Reduction(Box<Reduction>),
    /// The entry of this name, of the instance with this number.
    Entry(String, usize),
}

/// A closure. Values are identified by index.
pub struct ClosureModel {
    pub function: CalleeModel,
    pub arguments: Vec<usize>,
    /// The value bound to the parameter `p`.
    pub p: usize,
    /// The values bound to the globals `bias` and `image`.
    pub bias: Option<usize>,
    pub image: Option<usize>,
    pub shape: usize,
    pub results: Range<usize>,
    /// The global whose future follows the results.
    pub future: Option<&'static str>,
    /// Whether the closure has a tally or is a reduction, and whether it modifies its script.
    pub is_aggregate: bool,
    pub changes_state: bool,
    pub assigns_image: bool,
}

pub struct Model {
    pub script: Script,
    /// Two inputs, a parameter, and then the futures.
    pub values: Vec<ValueKind>,
    pub closures: Vec<ClosureModel>,
    pub outputs: Vec<usize>,
    /// The index of the output that replaces input 0.
    pub in_place: Option<usize>,
}

pub const PARAM: usize = 2;

impl Model {
    pub fn random(rng: &mut Rng) -> Self {
        let inputs = [0, 1].map(|shape| ValueKind::Image(CellType::random(rng), shape));
        let values = [&inputs[..], &[ValueKind::Number]].concat();
        let (mut entries, script) = (ScriptModel::new(), Script::builder("none").finish().unwrap());
        let mut model =
            Self { script, values, closures: Vec::new(), outputs: Vec::new(), in_place: None };
        let scripted = rng.u8(..4);
        for _ in 0..rng.usize(1..10) {
            match (rng.u8(..3) < scripted, rng.u8(..6)) {
                (true, 0) => model.add_invokable(&mut entries, rng),
                (is_entry, _) => model.add_closure(is_entry.then_some(&mut entries), rng),
            }
        }
        model.script = entries.script.finish().unwrap();
        let (futures, last) = (PARAM + 1..model.values.len(), model.values.len() - 1);
        model.outputs = futures.filter(|&value| value == last || rng.u8(..6) == 0).collect();
        let fits = model.outputs.iter().rposition(|&value| model.values[value] == inputs[0]);
        model.in_place = fits.filter(|_| rng.bool());
        model
    }

    /// Chooses a value that satisfies `predicate`, preferring recent ones.
    fn choose_value(&self, rng: &mut Rng, predicate: impl Fn(ValueKind) -> bool) -> Option<usize> {
        let mut all = (0..self.values.len()).rev().filter(|&value| predicate(self.values[value]));
        let oldest = all.clone().next_back();
        all.find(|_| rng.u8(..5) < 3).or(oldest)
    }

    fn number(&self, rng: &mut Rng) -> usize {
        if rng.bool() {
            PARAM
        } else {
            self.choose_value(rng, |kind| kind == ValueKind::Number).unwrap()
        }
    }

    fn integers(&self, rng: &mut Rng) -> Option<usize> {
        self.choose_value(rng, |kind| matches!(kind, ValueKind::Image(CellType::Integer, _)))
    }

    fn closures_of(&self, instance: usize) -> impl DoubleEndedIterator<Item = &ClosureModel> {
        self.closures
            .iter()
            .filter(move |it| matches!(it.function, CalleeModel::Entry(_, own) if own == instance))
    }

    /// Whether a run leaves `image` unbound: no invokable assigns it at or after its last binding.
    pub fn unbinds_image(&self, instance: usize) -> bool {
        let last = self.closures_of(instance).rfind(|it| it.assigns_image || it.image.is_some());
        last.is_some_and(|closure| !closure.assigns_image)
    }

    /// The closure for the next entry, without its results.
    fn entry(&self, usage: &mut GlobalUsage, rng: &mut Rng) -> ClosureModel {
        let instance = rng.usize(..2);
        let is_bound = self.closures_of(instance).any(|closure| closure.image.is_some());
        let binds_image = (usage.gathers_image && !is_bound) || rng.u8(..4) == 0;
        let image = self.integers(rng).filter(|_| binds_image);
        usage.gathers_image &= is_bound || image.is_some();
        usage.assigns_image &= is_bound || image.is_some();
        ClosureModel {
            function: CalleeModel::Entry(format!("entry{}", self.closures.len()), instance),
            arguments: Vec::new(),
            p: self.number(rng),
            bias: rng.bool().then(|| self.number(rng)),
            image,
            shape: 0,
            results: self.values.len()..0,
            future: ["bias", "count", "table"].get(rng.usize(..6)).copied(),
            is_aggregate: false,
            changes_state: usage.changes_state(),
            assigns_image: usage.assigns_image,
        }
    }

    fn push(&mut self, mut call_model: ClosureModel) {
        call_model.results.end = self.values.len();
        self.values.extend(
            call_model
                .future
                .map(|name| if name == "table" { ValueKind::Table } else { ValueKind::Number }),
        );
        self.closures.push(call_model);
    }

    fn add_invokable(&mut self, entries: &mut ScriptModel, rng: &mut Rng) {
        let mut usage =
            GlobalUsage { assigns_image: rng.bool(), ..GlobalUsage::random(rng, false) };
        let mut call_model = self.entry(&mut usage, rng);
        call_model.arguments.extend(self.integers(rng).filter(|_| rng.bool()));
        let name = format!("entry{}", self.closures.len());
        entries.add_invokable(&name, usage, !call_model.arguments.is_empty(), rng);
        self.values.push(ValueKind::Number);
        self.push(call_model);
    }

    fn add_closure(&mut self, entries: Option<&mut ScriptModel>, rng: &mut Rng) {
        let (shape, is_reduction) = (usize::from(rng.u8(..8) == 0), rng.u8(..9) == 0);
        let [inputs, gathers] =
            rng.choice([[1, 0], [1, 0], [2, 0], [0, 1], [0, 1], [1, 1], [0, 2]]).unwrap();
        let (mut signature, mut arguments) = (KernelSignature::default(), Vec::new());
        let inputs = inputs.max(is_reduction.into());
        for port in 0..inputs + gathers {
            let predicate =
                |kind| matches!(kind, ValueKind::Image(_, own) if own == shape || port >= inputs);
            let value = self.choose_value(rng, predicate).unwrap();
            let ValueKind::Image(cell, _) = self.values[value] else { unreachable!() };
            if port < inputs { &mut signature.inputs } else { &mut signature.gathers }.push(cell);
            arguments.push(value);
        }
        let mut usage = GlobalUsage::random(rng, !is_reduction);
        let mut call_model = self.entry(&mut usage, rng);
        // A table cannot be read while it is written.
        let is_table =
            |kind| kind == ValueKind::Counts || (kind == ValueKind::Table && !usage.adds_to_table);
        let table = self.choose_value(rng, is_table).filter(|_| rng.bool());
        signature.has_table = table.is_some();
        arguments.extend(table);
        if !is_reduction {
            signature.outputs =
                (0..1 + rng.usize(..5) / 4).map(|_| CellType::random(rng)).collect();
            signature.has_tally = rng.u8(..12) == 0;
        }
        self.values.extend(signature.outputs.iter().map(|&cell| ValueKind::Image(cell, shape)));
        self.values.extend(signature.has_tally.then_some(ValueKind::Counts));
        self.values.extend(is_reduction.then_some(ValueKind::Number));
        (call_model.arguments, call_model.shape, call_model.is_aggregate) =
            (arguments, shape, is_reduction || signature.has_tally);

        let number = |k: Scope, rng: &mut Rng| match &entries {
            Some(entries) => {
                entries.apply(k, usage, read_all(k, &signature, entries.uniform(k), rng), rng)
            }
            None => read_all(k, &signature, k.param("p"), rng),
        };
        let name = format!("entry{}", self.closures.len());
        let function = if is_reduction {
            CalleeModel::Reduction(Box::new(reduction(&name, |k| number(k, rng))))
        } else {
            let kernel = Kernel::build(&name, |k| write_all(k, &signature, number(k, rng), rng));
            CalleeModel::Kernel(Box::new(kernel.unwrap()))
        };
        match (entries, function) {
            (Some(entries), CalleeModel::Kernel(kernel)) => entries.script.add_kernel(*kernel),
            (Some(entries), CalleeModel::Reduction(reduction)) => {
                entries.script.add_reduction(*reduction)
            }
            (_, function) => {
                call_model = ClosureModel {
                    function,
                    bias: None,
                    image: None,
                    future: None,
                    changes_state: false,
                    ..call_model
                };
            }
        }
        self.push(call_model);
    }

    pub fn group(&self, instances: &[LoadedScript; 2]) -> Group {
        let mut group = Group::new("random");
        let mut values: Vec<Value> = Vec::new();
        values
            .extend([0, 1].map(|input| group.input_of_type(&format!("in{input}"), self.ty(input))));
        values.push(group.param::<i32>("p"));
        for call_model in &self.closures {
            let arguments = call_model.arguments.iter().map(|&value| values[value]);
            let mut closure = match &call_model.function {
                CalleeModel::Kernel(kernel) => group.call(&**kernel, arguments),
                CalleeModel::Reduction(reduction) => group.call(&**reduction, arguments),
                CalleeModel::Entry(name, instance) => {
                    group.call(instances[*instance].function(name).unwrap(), arguments)
                }
            };
            for (name, value) in
                [("p", Some(call_model.p)), ("bias", call_model.bias), ("image", call_model.image)]
            {
                value.into_iter().for_each(|value| _ = closure.bind(name, values[value]));
            }
            values.extend((0..call_model.results.len()).map(|index| closure.nth_result(index)));
            values.extend(call_model.future.map(|name| closure.global(name)));
            for result in call_model.results.clone() {
                match self.values[result] {
                    ValueKind::Counts => group.set_shape(values[result], COUNTERS),
                    ValueKind::Image(..) => [Axis::X, Axis::Y].into_iter().for_each(|axis| {
                        group.size_like(values[result], axis, values[call_model.shape]);
                    }),
                    ValueKind::Number | ValueKind::Table => {}
                }
            }
        }
        for (index, &value) in self.outputs.iter().enumerate() {
            match self.in_place == Some(index) {
                true => group.output_in_place("same", values[value], values[0]),
                false => group.output(&format!("out{index}"), values[value]),
            }
        }
        group
    }

    pub fn ty(&self, value: usize) -> Type {
        match self.values[value] {
            ValueKind::Image(cell, _) => cell.ty(),
            ValueKind::Counts | ValueKind::Table => u32::ty(),
            ValueKind::Number => i32::ty(),
        }
    }
}

/// A sum of floats, whose bits depend on the order of its cells.
fn reduction(name: &str, number: impl FnOnce(Scope) -> Val<i32>) -> Reduction {
    let sum = Reduction::build(
        name,
        0.0f32,
        |k, sum| sum.set(sum.get() + number(k).cast::<f32>()),
        |sum, other| sum.set(sum.get() + other.get()),
    );
    let finish =
        |k: Scope, sum: Var<f32>| (sum.get().to_bits().cast::<i32>() + k.param::<i32>("p")) % 61;
    sum.unwrap().with_finish(finish).unwrap()
}
