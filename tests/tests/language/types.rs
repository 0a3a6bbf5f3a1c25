//! Vectors, structs, arrays and storage types.

use rowforge::prelude::*;
use rowforge::{Result, Rgb565, f16};
use rowforge_tests::load_on_all_backends;
use rowforge_tests::maps::agree;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C)]
struct Body {
    kind: u8,
    position: [f32; 3],
    age: i16,
    mass: f64,
}

#[derive(Clone, Copy, Debug, Element)]
#[repr(C)]
struct World {
    is_open: bool,
    bodies: [Body; 6],
}

fn body(n: u8) -> Body {
    let number = f32::from(n);
    Body {
        kind: n,
        position: [number, -number, 0.5],
        age: -3 * i16::from(n),
        mass: f64::from(n) / 7.0,
    }
}

#[test]
fn structs_are_cells_and_locals() {
    let age = |old: Val<Body>| {
        let new = Var::new(old);
        flow::if_else(
            (old.fields().kind % 3).eq(0),
            || new.fields().position.element(1).update(|y| y * 2.0),
            || new.fields().mass.set(old.fields().age.cast::<f64>()),
        );
        new.get()
    };
    agree(&(0..100).map(body).collect::<Vec<_>>(), age, |old| match old.position {
        [x, y, z] if old.kind % 3 == 0 => Body { position: [x, y * 2.0, z], ..old },
        _ => Body { mass: old.age.into(), ..old },
    });
}

#[test]
fn user_data_is_a_parameter_that_cells_index() -> Result<()> {
    let kernels = load_on_all_backends(|k| {
        let world = k.param::<World>("world").fields();
        k.output("chosen", world.bodies.at(world.is_open.select::<i32>(k.x() % 6, 4)));
    });
    for (kernel, is_open) in kernels.iter().flat_map(|kernel| [(kernel, true), (kernel, false)]) {
        let (bodies, mut chosen) = ([9, 8, 70, 6, 55, 4].map(body), [body(0); 45]);
        kernel.launch().set("world", World { is_open, bodies })?.run((), &mut chosen)?;
        assert_eq!(chosen, std::array::from_fn(|x| bodies[if is_open { x % 6 } else { 4 }]));
    }
    Ok(())
}

#[test]
fn each_cell_sorts_its_own_array() {
    let mut rng = fastrand::Rng::with_seed(5);
    let cells: Vec<[i16; 9]> = (0..150).map(|_| std::array::from_fn(|_| rng.i16(..))).collect();
    let insertion_sort = |cell| {
        let items = Var::<[i16; 9]>::new(cell);
        flow::for_(1, 9, |next, _| {
            let (item, hole) = (items.at(next).get(), Var::new(next));
            flow::while_(
                || hole.get().gt(0),
                |search| {
                    let before = items.at(hole.get() - 1).get();
                    search.break_if(before.le(item));
                    items.at(hole.get()).set(before);
                    hole.update(|hole| hole - 1);
                },
            );
            items.at(hole.get()).set(item);
        });
        items.get()
    };
    agree(&cells, insertion_sort, |mut cell| {
        cell.sort_unstable();
        cell
    });
}

#[test]
fn vectors_swizzle_and_select_lane_by_lane() {
    let pixels: Vec<[u8; 4]> =
        (0..200u32).map(|n| n.wrapping_mul(0x9e37_79b9).to_le_bytes()).collect();
    agree(&pixels, |pixel| pixel.swizzle(b"bgr"), |[r, g, b, _]| [b, g, r]);
    agree(&pixels, |pixel| pixel.swizzle(b"wx").swizzle(b"yyxy"), |[x, _, _, w]| [x, x, w, x]);
    agree(
        &pixels,
        |pixel| pixel.gt(pixel.get(3)).select(pixel / 2, !pixel),
        |pixel| pixel.map(|lane| if lane > pixel[3] { lane / 2 } else { !lane }),
    );
    agree(
        &pixels,
        |pixel| Val::from_array([pixel.gt(40).all(), pixel.gt(230).any()]).cast::<u8>(),
        |pixel| {
            [pixel.iter().all(|&lane| lane > 40), pixel.iter().any(|&lane| lane > 230)]
                .map(u8::from)
        },
    );
}

#[test]
fn half_floats_and_565_are_stored_in_sixteen_bits() {
    let halves: Vec<f16> =
        (0..=u16::MAX).step_by(7).map(f16::from_bits).filter(|half| !half.is_nan()).collect();
    agree(
        &halves,
        |half| (half.to_f32() * 1.1).to_f16(),
        |half| f16::from_f32(half.to_f32() * 1.1),
    );
    let pixels: Vec<Rgb565> = (0..=u16::MAX).step_by(7).map(Rgb565).collect();
    let swapped = |Rgb565(bits)| Rgb565(bits << 11 | bits & 0x7e0 | bits >> 11);
    agree(&pixels, |pixel| pixel.to_rgb8().swizzle(b"bgr").to_565(), swapped);
}

#[test]
fn a_helper_serves_several_kernels() {
    fn gcd(a: Val<u32>, b: Val<u32>) -> Val<u32> {
        let pair = Var::new(Val::from_array([a, b]));
        flow::while_(
            || pair.get().get(1).ne(0),
            |_| {
                pair.update(|pair| Val::from_array([pair.get(1), pair.get(0) % pair.get(1)]));
            },
        );
        pair.get().get(0)
    }
    let (numbers, common) = ((1..300).collect::<Vec<u32>>(), |a: u32, b: u32| {
        (1..=a).rfind(|d| (a % d) | (b % d) == 0).unwrap()
    });
    agree(&numbers, |n| gcd(n, Val::new(360)), |n| common(n, 360));
    agree(
        &numbers,
        |n| gcd(n, n * n + 12) + gcd(n, n + 6),
        |n| common(n, n * n + 12) + common(n, n + 6),
    );
}

#[test]
fn an_early_return_leaves_the_cell_as_it_was() -> Result<()> {
    let kernels = load_on_all_backends(|k| {
        flow::if_((k.x() % 3).eq(0), flow::return_);
        k.output("out", k.x());
    });
    for kernel in kernels {
        let mut cells = [-1; 100];
        kernel.run((), &mut cells)?;
        assert_eq!(cells, std::array::from_fn(|x| if x % 3 == 0 { -1 } else { x as i32 }));
    }
    Ok(())
}

#[test]
fn run_time_indices_share_one_copy_of_an_array() -> Result<()> {
    let cells: Vec<[u32; 256]> =
        (0..19).map(|cell| std::array::from_fn(|at| (at as u32 * 37 + cell) % 256)).collect();
    // A copy for each hop would pass the limit on local arrays.
    agree(
        &cells,
        |links| (0..100).fold(links.get(0), |at, _| links.at(at)),
        |links| (0..100).fold(links[0], |at, _| links[at as usize]),
    );

    let looping = Kernel::build("looping", |k| {
        let (links, at) = (k.input::<[u32; 256]>("links"), Var::new(0u32));
        flow::for_(0, 100, |_: Val<i32>, _| at.set(links.at(at.get())));
        k.output("last", at.get());
    })?;
    let iteration = looping.body.iter().flat_map(|stmt| stmt.regions()).next().unwrap();
    assert!(iteration.len() < 10, "each round copies the array:\n{looping}");
    Ok(())
}
