//! Lists of views and shared allocations as the sources and targets of a launch.

use rowforge::prelude::*;
use rowforge::{Error, Launch, Launchable, LoadedGroup, LoadedKernel, Result};

/// A kernel and a group that both compute the sum and the difference of two inputs.
fn load_butterfly() -> Result<(LoadedKernel, LoadedGroup)> {
    let kernel = Kernel::build("butterfly", |k| {
        let (a, b) = (k.input::<i32>("a"), k.input::<i32>("b"));
        k.output("sum", a + b);
        k.output("difference", a - b);
    })?;
    let mut group = Group::new("butterfly");
    let inputs = [group.input::<i32>("a"), group.input::<i32>("b")];
    let [sum, difference] = group.call(&kernel, inputs).results();
    group.output("sum", sum);
    group.output("difference", difference);
    let context = Context::new()?;
    Ok((context.load(&kernel)?, context.load_group(&group)?))
}

#[test]
fn arrays_slices_and_vectors_of_views_are_arguments() -> Result<()> {
    let (kernel, group) = load_butterfly()?;
    // The fast path takes 64 cells, and the general path 3.
    for len in [3, 64] {
        let (a, b) = (vec![7; len], vec![2; len]);
        type Run<'a> = &'a dyn Fn(&mut Vec<i32>, &mut Vec<i32>) -> Result<()>;
        let check = |run: Run<'_>| {
            let (mut sum, mut difference) = (vec![0; len], vec![0; len]);
            run(&mut sum, &mut difference).unwrap();
            assert_eq!((sum, difference), (vec![9; len], vec![5; len]));
        };
        let views = [View::new(&a, len)?, View::new(&b, len)?];
        check(&|x, y| kernel.run(views, [ViewMut::new(x, len)?, ViewMut::new(y, len)?]));
        check(&|x, y| kernel.run(&[&a[..], &b[..]], &mut [&mut x[..], &mut y[..]]));
        check(&|x, y| kernel.run(&views.to_vec(), &mut [&mut x[..], &mut y[..]][..]));
        check(&|x, y| kernel.run(&views[..], &mut vec![&mut x[..], &mut y[..]]));
        check(&|x, y| group.run(([views[0]], &b), &mut [&mut x[..], &mut y[..]]));
    }
    let (mut sum, mut difference) = ([0; 1], [0; 1]);
    let result = kernel.run([View::new(&[1], 1)?; 3], (&mut sum, &mut difference));
    assert!(matches!(result, Err(Error::TooManyArguments { expected: 2, found: 3, .. })));
    Ok(())
}

#[test]
fn a_shared_allocation_is_borrowed_for_one_launch() -> Result<()> {
    let (kernel, group) = load_butterfly()?;
    let [a, b, sum, difference] =
        [7, 2, 0, 0].map(|value| Shared::from_slice(&[value; 64], 64).unwrap());
    kernel.run((&a, &b), (&sum, &difference))?;
    group.run((&sum, &sum), (&a, &b))?;
    assert_eq!([&a, &b, &sum, &difference].map(|it| it.write().unwrap()[63]), [18, 0, 9, 5]);

    let is_busy = |result| matches!(result, Err(Error::Busy(_)));
    assert!(is_busy(kernel.run((&a, &b), (&sum, &a))));
    assert!(is_busy(group.run((&a, &b), (&sum, &sum))));
    assert!(is_busy(b.write().and_then(|_guard| kernel.run((&a, &b), (&sum, &difference)))));
    assert_eq!([&a, &b, &sum, &difference].map(|it| it.write().unwrap()[63]), [18, 0, 9, 5]);
    Ok(())
}

#[test]
fn a_function_can_configure_any_launch() -> Result<()> {
    fn skip_first_cell<K: Launchable>(mut launch: Launch<K>) -> Launch<K> {
        let _ = launch.range(rowforge::Axis::X, 1..2);
        launch
    }
    let ((kernel, group), mut outputs) = (load_butterfly()?, [[0; 2]; 4]);
    let [a, b, c, d] = &mut outputs;
    skip_first_cell(kernel.launch()).run((&[3, 4], &[1, 1]), (a, b))?;
    skip_first_cell(group.launch()).run((&[3, 4], &[1, 1]), (c, d))?;
    assert_eq!(outputs, [[0, 5], [0, 3], [0, 5], [0, 3]]);
    Ok(())
}
