//! Reads around the current cell, under each edge rule.

use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge::{LoadedKernel, Result};
use rowforge_tests::load_on_all_backends;

/// The value outside an image that has no edge rule.
const BORDER: i32 = -7;
const RULES: [Option<Edge>; 4] = [Some(Edge::Clamp), Some(Edge::Wrap), Some(Edge::Mirror), None];

/// Walks an index back into `0..len`, one fold at a time.
fn inside(rule: Option<Edge>, at: i32, len: i32) -> Option<i32> {
    let folded = match rule {
        _ if (0..len).contains(&at) => return Some(at),
        Some(Edge::Clamp) => at - at.signum(),
        Some(Edge::Wrap) => at - at.signum() * len,
        Some(Edge::Mirror) if at < 0 => -1 - at,
        Some(Edge::Mirror) => 2 * len - 1 - at,
        None => return None,
    };
    inside(rule, folded, len)
}

/// A sum over a square in which each tap has its own weight.
fn filter(k: Scope, rule: Option<Edge>, radius: Val<i32>) {
    let (image, sum) = (k.gather::<i32, 2>("picture"), Var::new(0));
    flow::for_inclusive(-radius, radius, |dy, _| {
        flow::for_inclusive(-radius, radius, |dx, _| {
            let at = (k.x() + dx, k.y() + dy);
            let tap =
                rule.map_or_else(|| image.read_or(at, BORDER), |edge| image.read_edge(at, edge));
            sum.update(|sum| sum + tap * (100 + 17 * dy + dx));
        });
    });
    k.output("filtered", sum.get());
}

fn check(
    kernel: &LoadedKernel,
    rule: Option<Edge>,
    radius: i32,
    (width, height): (i32, i32),
) -> Result<()> {
    let (shape, mut rng) = ((width as usize, height as usize), fastrand::Rng::with_seed(6));
    let image: Vec<i32> = (0..width * height).map(|_| rng.i32(0..1000)).collect();
    let tap =
        |x, y| Some(image[(inside(rule, y, height)? * width + inside(rule, x, width)?) as usize]);
    let square = (-radius..=radius).flat_map(|dy| (-radius..=radius).map(move |dx| (dx, dy)));
    let expected = (0..width * height).map(|at| {
        let term = |(dx, dy)| {
            tap(at % width + dx, at / width + dy).unwrap_or(BORDER) * (100 + 17 * dy + dx)
        };
        square.clone().map(term).sum::<i32>()
    });
    let mut filtered = Allocation::<i32>::new(shape)?;
    kernel.launch().set("radius", radius)?.run(View::new(&image, shape)?, &mut filtered)?;
    assert_eq!(
        filtered.as_slice(),
        expected.collect::<Vec<_>>(),
        "{rule:?}, radius {radius}, {shape:?}"
    );
    Ok(())
}

const SHAPES: [(i32, i32); 7] = [(0, 5), (1, 1), (1, 9), (2, 2), (9, 1), (64, 3), (203, 7)];

#[test]
fn a_3x3_stencil_is_right_on_the_smallest_images() -> Result<()> {
    for rule in RULES {
        let fixed = |k: Scope| {
            k.param::<i32>("radius").eq(1).assert("the radius is fixed");
            filter(k, rule, Val::new(1));
        };
        for kernel in load_on_all_backends(fixed) {
            SHAPES.into_iter().try_for_each(|shape| check(&kernel, rule, 1, shape))?;
        }
    }
    Ok(())
}

#[test]
fn a_run_time_radius_may_exceed_the_image() -> Result<()> {
    for rule in RULES {
        for kernel in load_on_all_backends(|k| filter(k, rule, k.param("radius"))) {
            for radius in [-1, 0, 2, 5] {
                SHAPES.into_iter().try_for_each(|shape| check(&kernel, rule, radius, shape))?;
            }
        }
    }
    Ok(())
}

#[test]
fn a_buffer_knows_its_size_and_has_a_rule_for_each_axis() -> Result<()> {
    let kernels = load_on_all_backends(|k| {
        let volume = k.gather::<i32, 3>("volume");
        let cell = volume.read_edges((k.x() - 9, k.x() - 9, k.x() - 9), Edge::ALL);
        k.output("found", Val::from_array([cell, volume.width(), volume.height(), volume.depth()]));
    });
    let volume: Vec<i32> = (0..60).collect();
    for kernel in kernels {
        let mut found = [[0; 4]; 30];
        kernel.run(View::new(&volume, (5, 4, 3))?, &mut found)?;
        let along =
            |axis: usize, x: usize| inside(RULES[axis], x as i32 - 9, 5 - axis as i32).unwrap();
        assert_eq!(
            found,
            std::array::from_fn(|x| [along(0, x) + 5 * along(1, x) + 20 * along(2, x), 5, 4, 3])
        );
    }
    Ok(())
}
