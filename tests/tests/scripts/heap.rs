//! Small calls allocate nothing.

use rowforge::prelude::{Script, Shared};
use rowforge_tests::heap::{Counting, count_thread_allocations};

#[global_allocator]
static ALLOCATOR: Counting = Counting;

#[test]
fn setting_invoking_and_launching_allocate_nothing() {
    let mut s = Script::builder("small");
    let (table, bound) = (s.global("table", [1u32; 1000]), s.allocation::<u32, 1>("bound"));
    s.kernel("look", |k| {
        k.output("out", table.var().at(k.input::<u32>("at")).get() + bound.gather().read(0))
    });
    s.invokable("bump", |_| table.var().element(5).update(|n| n + 1));
    let script = crate::load_instance(s);
    script.bind(&bound, &Shared::zeroed(1).unwrap()).unwrap();
    let run_once = || {
        let mut out = [0u32];
        script.set("table", [7u32; 1000]).and(script.invoke("bump")).unwrap();
        script.kernel("look").unwrap().launch().run(&[5u32], &mut out).unwrap();
        assert_eq!(out, [8]);
    };
    assert!(count_thread_allocations(run_once) > 0);
    assert_eq!(count_thread_allocations(run_once), 0);
}

#[test]
fn a_launch_on_shared_allocations_allocates_nothing() {
    let mut s = Script::builder("small");
    s.kernel("increment", |k| k.output("out", k.input::<u32>("in") + 1));
    let kernel = crate::load_instance(s).kernel("increment").unwrap();
    let [source, target] = [7u32, 0].map(|cell| Shared::from_slice(&[cell], 1).unwrap());
    kernel.run(&source, &target).unwrap();
    assert_eq!(count_thread_allocations(|| kernel.run(&source, &target).unwrap()), 0);
    assert_eq!(*target.read().unwrap(), [8]);
}
