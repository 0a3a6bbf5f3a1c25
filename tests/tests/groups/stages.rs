//! Small kernels over `i32` images, for groups that are written by hand.

use rowforge::prelude::*;
use rowforge::typed::Scope;

pub fn kernel(name: &str, formula: impl FnOnce(Scope) -> Val<i32>) -> Kernel {
    Kernel::build(name, |k| k.output("out", formula(k))).unwrap()
}

pub fn twice() -> Kernel {
    kernel("twice", |k| k.input::<i32>("in") * 2)
}

pub fn add() -> Kernel {
    kernel("add", |k| k.input::<i32>("a") + k.input::<i32>("b"))
}

pub fn scale() -> Kernel {
    kernel("scale", |k| k.input::<i32>("in") * k.param::<i32>("by"))
}

/// An element-wise kernel that is too expensive to recompute.
pub fn scramble() -> Kernel {
    kernel("scramble", |k| (0..40).fold(k.input::<i32>("in"), |x, n| (x ^ (x >> 7)) * 31 + n))
}

/// A position-weighted sum of the neighbours within the parameter `radius`.
pub fn blur(edge: Edge) -> Kernel {
    kernel("blur", |k| {
        let (image, radius, sum) =
            (k.gather::<i32, 2>("in"), k.param::<i32>("radius"), Var::new(0));
        flow::for_inclusive(-radius, radius, |d, _| {
            let at = |dx: Val<i32>, dy: Val<i32>| image.read_edge((k.x() + dx, k.y() + dy), edge);
            sum.set(sum.get() * 3 + at(d, Val::new(0)) - at(Val::new(1), d));
        });
        sum.get()
    })
}

pub fn cross(edge: Edge) -> Kernel {
    kernel("cross", |k| {
        let image = k.gather::<i32, 2>("in");
        let taps = [(0, -1), (-1, 0), (1, 0), (0, 1)].into_iter();
        taps.fold(Val::new(0), |sum, (dx, dy)| {
            sum * 3 + image.read_edge((k.x() + dx, k.y() + dy), edge)
        })
    })
}

pub fn transpose() -> Kernel {
    kernel("transpose", |k| k.gather::<i32, 2>("in").read_edge((k.y(), k.x()), Edge::Clamp))
}

pub fn sum() -> Reduction {
    Reduction::fold("sum", 0, |a: Val<i32>, b| a + b).unwrap()
}
