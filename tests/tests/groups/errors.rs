//! Errors name their closure, and are detected before any closure runs.

use std::time::Duration;

use rowforge::group::{Group, Value};
use rowforge::prelude::*;
use rowforge::{Axis, CancelToken, Error, FaultKind};

use crate::harness::*;
use crate::stages::*;

fn get_load_error(build: impl FnOnce(&mut Group, Value)) -> Error {
    let mut group = Group::new("test");
    let input = group.input::<i32>("in");
    build(&mut group, input);
    Context::new().unwrap().load_group(&group).unwrap_err()
}

type InvalidBuild = fn(&mut Group, Value);

#[test]
fn an_invalid_call_names_its_closure() {
    let cases: [(&str, &str, InvalidBuild); 12] = [
        ("mark#0", "cell by cell", |g, x| {
            let mark = Kernel::build("mark", |k| {
                k.scatter::<i32, 1>("marks").write(k.input::<i32>("in"), 1)
            });
            let marks = g.call(&mark.unwrap(), [x]).result();
            g.output_in_place("out", marks, x);
        }),
        ("add#0", "nothing was given for the input \"b\"", |g, x| _ = g.call(&add(), [x])),
        ("twice#0", "takes 1 sources, but 2", |g, x| _ = g.call(&twice(), [x, x])),
        ("scale#0", "the parameter \"by\"", |g, x| _ = g.call(&scale(), [x])),
        ("scale#0", "there are [\"by\"]", |g, x| _ = g.call(&scale(), [x]).set("times", 1)),
        ("scale#0", "but is of type f32", |g, x| _ = g.call(&scale(), [x]).set("by", 1f32)),
        ("scale#0", "not an image", |g, x| _ = g.call(&scale(), [x]).bind("by", x)),
        ("twice#0", "but is of type u8", |g, _| {
            let bytes = g.input::<u8>("bytes");
            g.call(&twice(), [bytes]);
        }),
        ("twice#1", "an image is needed", |g, x| {
            let total = g.call(&sum(), [x]).result();
            g.call(&twice(), [total]);
        }),
        ("twice#0", "expected 1 results", |g, x| {
            let [_, second] = g.call(&twice(), [x]).results();
            g.output("out", second);
        }),
        ("twice#0", "another group", |g, _| {
            let mut other = Group::new("other");
            let input = other.input::<i32>("in");
            g.call(&twice(), [other.call(&twice(), [input]).result()]);
        }),
        ("twice#0", "another group", |g, x| {
            let mut clone = g.clone();
            let foreign = clone.call(&twice(), [x]).result();
            g.input::<i32>("same index");
            g.call(&twice(), [foreign]);
        }),
    ];
    for (closure, expected_text, build_invalid) in cases {
        assert_closure_error(get_load_error(build_invalid), closure, expected_text);
    }
}

#[test]
fn an_invalid_group_names_the_group() {
    let cases: [(&str, InvalidBuild); 3] = [
        ("has no closure", |_, _| {}),
        ("no future", |g, x| {
            g.call(&twice(), [x]);
            g.output("out", x);
        }),
        ("only an input", |g, x| {
            let doubled = g.call(&twice(), [x]).result();
            g.output_in_place("out", doubled, doubled);
        }),
    ];
    for (expected_text, build_invalid) in cases {
        let error = get_load_error(build_invalid);
        assert!(matches!(&error, Error::InvalidGroup { group, .. } if group == "test"), "{error}");
        assert!(error.to_string().contains(expected_text), "{error}");
    }
}

#[test]
fn invalid_arguments_are_rejected_before_any_cell_is_written() {
    let group = load_test_group(|group, input| {
        let (first, other) = (group.call(&twice(), [input]).result(), group.input::<i32>("other"));
        let far = group.call(&transpose(), [first]).result();
        [first, group.call(&add(), [far, other]).result()]
    });
    let (four, cube) = ([1; 4], random_image((2, 1, 2), 1));
    let (mut a, mut b) = ([0; 4], [0; 4]);
    assert_closure_error(group.run(&four, (&mut a, &mut b)).unwrap_err(), "add#2", "\"other\"");
    assert_closure_error(
        group.run((&four, &[1f32; 4]), (&mut a, &mut b)).unwrap_err(),
        "add#2",
        "f32",
    );
    assert_closure_error(
        group.run((&four, &[1; 5]), (&mut a, &mut b)).unwrap_err(),
        "add#2",
        "is 5",
    );
    assert_closure_error(group.run((&four, &four), &mut a).unwrap_err(), "add#2", "\"out1\"");
    assert_closure_error(
        group.run((&four, &four, &four), (&mut a, &mut b)).unwrap_err(),
        "add#2",
        "but 3",
    );
    let deep = ViewMut::new(&mut a, (2, 1, 2)).unwrap();
    assert_closure_error(
        group.run((&cube, &four), (deep, &mut b)).unwrap_err(),
        "transpose#1",
        "2 coordinates",
    );
    let outside = group.launch().range(Axis::X, 1..5).run((&four, &four), (&mut a, &mut b));
    assert!(matches!(outside, Err(Error::OutOfRange { .. })));
    assert_eq!([a, b], [[0; 4]; 2]);
}

#[test]
fn an_invalid_argument_is_attributed_by_position_not_by_name() {
    let group = load_test_group(|group, input| {
        let same_name = group.input::<i32>("in");
        [input, same_name].map(|image| group.call(&twice(), [image]).result())
    });
    let (mut a, mut b, mut c) = ([0], [0], [0]);
    let mistyped = group.run((&[1], &[1f32]), (&mut a, &mut b));
    assert_closure_error(mistyped.unwrap_err(), "twice#1", "f32");
    let surplus = group.run((&[1], &[1]), (&mut a, &mut b, &mut c));
    assert_closure_error(surplus.unwrap_err(), "twice#1", "3");
}

#[test]
fn a_fault_in_a_fused_kernel_names_the_original() {
    let (divide, line) = (kernel("divide", |k| Val::new(7) / k.input::<i32>("in")), line!());
    let mut input = Allocation::filled((200, 100), 1).unwrap();
    input.as_mut_slice()[77 * 200 + 150] = 0;
    for last in [twice(), cross(Edge::Clamp)] {
        let outcome = load_chain(&[twice(), divide.clone(), last])
            .run(&input, &mut random_image((200, 100), 1));
        let Err(Error::Fault(fault)) = outcome else { panic!("{outcome:?}") };
        assert_eq!((&*fault.kernel, &fault.kind), ("divide", &FaultKind::DivisionByZero));
        assert_eq!((&*fault.site.file, fault.site.line), (file!(), line));
        assert_eq!(fault.cell[..2], [150, 77]);
    }
}

#[test]
fn an_infinite_loop_can_be_cancelled() {
    let endless = kernel("endless", |k| {
        let x = Var::new(k.input::<i32>("in"));
        flow::while_(|| x.get().ne(1), |_| x.set(x.get() * 2));
        x.get()
    });
    let (group, token) = (load_chain(&[endless, cross(Edge::Clamp)]), CancelToken::new());
    let (input, mut out) = (random_image((64, 64), 1), random_image((64, 64), 2));
    let late = group.launch().timeout(Duration::from_millis(20)).run(&input, &mut out);
    assert_eq!(late, Err(Error::DeadlineExceeded));
    token.cancel();
    assert_eq!(group.launch().cancel_with(&token).run(&input, &mut out), Err(Error::Cancelled));
}
