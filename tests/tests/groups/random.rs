//! Random graphs give identical bits fused, unfused, interpreted and launched closure by closure.

use fastrand::Rng;
use rowforge::{Backend, Context};
use rowforge_tests::{seeds, widths};

use crate::arguments::RunArguments;
use crate::entries::{load_instances, snapshot_globals};
use crate::model::Model;
use crate::reference;

const GRAPHS: u64 = 150;

#[test]
fn random_graphs_give_what_their_closures_give_one_by_one() {
    let native = |width, threads| Context::builder().max_vector_width(width).threads(threads);
    let natives = widths().flat_map(|width| [1, 3].map(|threads| native(width, threads)));
    let natives: Vec<_> = natives.map(|builder| builder.build().unwrap()).collect();
    let interpreter = Context::builder().backend(Backend::Interpreter).build().unwrap();
    let mut plans = String::new();
    for seed in seeds(GRAPHS) {
        let mut rng = Rng::with_seed(seed);
        let model = Model::random(&mut rng);
        let runs = [20, 60, 300].map(|max_width| RunArguments::random(&model, max_width, &mut rng));
        let context = &natives[rng.usize(..natives.len())];
        let expected = reference::run_sequentially(context, &model, &runs);
        for (context, fuses, count) in
            [(context, true, 3), (context, false, 3), (&interpreter, true, 1)]
        {
            let instances = load_instances(context, &model.script);
            let mut group = model.group(&instances);
            group.set_fusion(fuses);
            group.set_strip_bytes(1 << rng.u32(8..20));
            let group = context.load_group(&group).unwrap();
            let plan = group.explain();
            assert!(group.fallbacks().is_empty(), "ROWFORGE_SEED={seed}: {plan}");
            for (run, expected) in runs.iter().zip(&expected).take(count) {
                let found =
                    (run.run_group(&model, &group), instances.each_ref().map(snapshot_globals));
                assert!(
                    found == *expected,
                    "ROWFORGE_SEED={seed}, {:?} in {:?}: {plan}",
                    run.shapes,
                    run.range
                );
            }
            plans += &plan;
        }
    }
    for feature in [
        "fuse",
        "at each read",
        "strips",
        "unknown distance",
        "must wait",
        "output held",
        "invokable",
        "goes to the global",
    ] {
        assert!(plans.contains(feature) || seeds(GRAPHS) != (0..GRAPHS), "no plan has {feature:?}");
    }
}
