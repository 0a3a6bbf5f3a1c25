//! The script of a random graph, whose entries pass numbers and tables through its globals.

use fastrand::Rng;
use rowforge::prelude::*;
use rowforge::script::{AllocationGlobal, Call, Global, Memory, ScriptBuilder};
use rowforge::typed::Scope;
use rowforge::{AtomicOp, LoadedScript};

use crate::kernels::{COUNTERS, mix, read_neighbours};

/// An entry's accesses to globals, other than reading `bias`.
#[derive(Clone, Copy, Debug, Default)]
pub struct GlobalUsage {
    pub gathers_image: bool,
    pub reads_table: bool,
    pub adds_to_table: bool,
    pub counts: bool,
    /// Whether an invokable conditionally assigns a new allocation to `image`.
    pub assigns_image: bool,
}

impl GlobalUsage {
    pub fn random(rng: &mut Rng, may_write: bool) -> Self {
        let (table, counts) = (rng.u8(..8), rng.u8(..6) == 0);
        Self {
            gathers_image: rng.u8(..3) == 0,
            reads_table: table < 3,
            adds_to_table: may_write && table == 3,
            counts: may_write && counts,
            assigns_image: false,
        }
    }

    pub fn changes_state(self) -> bool {
        self.adds_to_table || self.counts
    }
}

pub struct ScriptModel {
    pub script: ScriptBuilder,
    bias: Global<i32>,
    count: Global<i32>,
    image: AllocationGlobal<i32, 2>,
    table: AllocationGlobal<u32, 1>,
}

impl ScriptModel {
    pub fn new() -> Self {
        let mut script = Script::builder("script");
        let (bias, count) = (script.global("bias", 1), script.global("count", 0));
        let (image, table) = (script.allocation("image"), script.allocation("table"));
        script.init(|_| table.memory().assign(Memory::create(COUNTERS as i32)));
        script.add_reduction(Reduction::fold("xor", 0, |a: Val<i32>, b| a ^ b).unwrap());
        Self { script, bias, count, image, table }
    }

    /// The parameter `p`, mixed with the global `bias`.
    pub fn uniform(&self, k: Scope) -> Val<i32> {
        k.param::<i32>("p") ^ (self.bias.get() & 3)
    }

    /// Mixes the globals into `number`, and updates them as `usage` specifies.
    pub fn apply(
        &self,
        k: Scope,
        usage: GlobalUsage,
        mut number: Val<i32>,
        rng: &mut Rng,
    ) -> Val<i32> {
        if usage.gathers_image {
            number = mix(
                number,
                read_neighbours(k, self.image.gather(), [self.uniform(k), number], rng),
            );
        }
        if usage.reads_table {
            number += self.table.gather().read(number & 15).cast::<i32>();
        }
        if usage.adds_to_table {
            _ = self.table.scatter().atomic(AtomicOp::Add, number & 15, 3);
        }
        if usage.counts {
            _ = self.count.var().atomic(AtomicOp::Add, number);
        }
        mix(number, self.bias.get())
    }

    /// An invokable with the parameter `p`, which returns a number.
    pub fn add_invokable(
        &mut self,
        name: &str,
        usage: GlobalUsage,
        takes_image: bool,
        rng: &mut Rng,
    ) {
        let Self { script, bias, count, image, table } = self;
        script.invokable(name, |k| {
            let mut number = mix(k.param("p"), count.get());
            if takes_image {
                number += Call::own("xor").source(k.gather::<i32, 2>("in")).result::<i32>();
            }
            if usage.gathers_image {
                number += Call::own("xor").source(image.memory()).result::<i32>();
            }
            if usage.assigns_image {
                flow::if_((number & 3).eq(0), || image.memory().assign(Memory::create((3, 2))));
            }
            bias.set(mix(bias.get(), number));
            let old = table.memory().read(number & 15);
            if rng.bool() {
                table.memory().assign(Memory::create(COUNTERS as i32));
            }
            table.memory().write((number >> 4) & 15, old + number.cast::<u32>());
            k.output("result", number % 61);
        });
    }
}

/// Two instances of the script.
pub fn load_instances(context: &Context, script: &Script) -> [LoadedScript; 2] {
    let first = context.load_script(script).unwrap();
    [first.instantiate().unwrap(), first]
}

pub fn get_table(instance: &LoadedScript) -> Shared<u32> {
    instance.allocation("table").unwrap().unwrap()
}

/// The values of an instance, and the cells of its `table` and `image`.
pub type GlobalsSnapshot = ([i32; 2], Vec<u32>, Option<Vec<i32>>);

pub fn snapshot_globals(instance: &LoadedScript) -> GlobalsSnapshot {
    let image = instance.allocation("image").unwrap().map(|it| it.read().unwrap().to_vec());
    let values = ["bias", "count"].map(|name| instance.get(name).unwrap());
    (values, get_table(instance).read().unwrap().to_vec(), image)
}
