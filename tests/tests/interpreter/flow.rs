//! Branches, loops and locals.

use rowforge::prelude::*;

use crate::assert_matches_rust;

fn numbers() -> Vec<i32> {
    (-20..200).collect()
}

#[test]
fn a_branch_runs_one_side() {
    assert_matches_rust(
        &numbers(),
        |n| flow::if_else(n.eq(0), || n + 7, || flow::if_else(n.lt(50), || 900 / n, || n * n)),
        |n| {
            Some(if n == 0 {
                7
            } else if n < 50 {
                900 / n
            } else {
                n * n
            })
        },
    );
}

#[test]
fn while_tests_its_condition_before_each_iteration() {
    let body = |start: Val<i32>| {
        let (n, steps) = (Var::new(start), Var::new(0));
        flow::while_(
            || n.get().gt(1),
            |_| {
                n.update(|n| (n % 2).eq(0).select(n / 2, 3 * n + 1));
                steps.update(|steps| steps + 1);
            },
        );
        steps.get()
    };
    assert_matches_rust(&numbers(), body, |start| {
        let next = |&n: &i32| Some(if n % 2 == 0 { n / 2 } else { 3 * n + 1 });
        Some(std::iter::successors(Some(start), next).take_while(|&n| n > 1).count() as i32)
    });
}

#[test]
fn break_and_continue_reach_outer_loops() {
    let body = |n: Val<i32>| {
        let sum = Var::new(0);
        flow::for_(0, n, |i, outer| {
            flow::for_inclusive(i, i + 5, |j, inner| {
                flow::if_((j % 4).eq(1), || inner.continue_());
                flow::if_(((j + n) % 7).eq(0), || outer.continue_());
                inner.break_if((j % 11).eq(3));
                outer.break_if(sum.get().gt(20 * n));
                sum.update(|sum| sum + j);
            });
            sum.update(|sum| sum ^ 1);
        });
        sum.get()
    };
    assert_matches_rust(&numbers(), body, |n| {
        let mut sum = 0;
        'outer: for i in 0..n {
            for j in i..=i + 5 {
                match () {
                    () if j % 4 == 1 => continue,
                    () if (j + n) % 7 == 0 => continue 'outer,
                    () if j % 11 == 3 => break,
                    () if sum > 20 * n => break 'outer,
                    () => sum += j,
                }
            }
            sum ^= 1;
        }
        Some(sum)
    });
}

#[test]
fn ranges_reach_the_ends_of_their_type() {
    let ends = [i8::MIN, -127, -1, 0, 1, 126, i8::MAX];
    let ranges: Vec<[i8; 2]> = ends.iter().flat_map(|&a| ends.map(|b| [a, b])).collect();
    let body = |range: Val<[i8; 2]>| {
        let ([first, last], sums) = (range.to_array(), Var::new([0; 2]));
        flow::for_::<i8>(first, last, |i, _| {
            sums.element(0).update(|sum| sum + 1000 + i.cast::<i32>())
        });
        flow::for_inclusive::<i8>(first, last, |i, _| {
            sums.element(1).update(|sum| sum + 1000 + i.cast::<i32>())
        });
        sums.get()
    };
    let term = |i| 1000 + i32::from(i);
    assert_matches_rust(&ranges, body, |[a, b]| {
        Some([(a..b).map(term).sum(), (a..=b).map(term).sum()])
    });
}

#[test]
fn a_block_is_left_early_and_a_return_keeps_the_output() {
    let body = |n: Val<i32>| {
        let result = Var::new(n);
        flow::block(|block| {
            flow::if_(n.lt(0), || block.exit());
            flow::loop_(|_| {
                flow::if_(result.get().eq(100), flow::return_);
                flow::if_(result.get().gt(150), || block.exit());
                result.update(|n| n + 9);
            });
        });
        result.get()
    };
    assert_matches_rust(&numbers(), body, |n| {
        match (n..).step_by(9).find(|&n| n == 100 || !(0..=150).contains(&n)) {
            Some(100) => Some(0),
            other => other,
        }
    });
}

#[test]
fn a_local_array_is_zeroed_in_each_iteration_and_checks_its_index() {
    let body = |n: Val<i32>| {
        let total = Var::new(0);
        flow::for_(0, 3, |iteration, _| {
            let slots = Var::<[i32; 40]>::zeroed();
            slots.at(n + iteration).update(|slot| slot + iteration + 1);
            flow::for_(0, 40, |at, _| total.update(|total| total + slots.at(at).get() * at));
        });
        total.get()
    };
    assert_matches_rust(&numbers(), body, |n| {
        (0..38)
            .contains(&n)
            .then(|| (0..3).map(|iteration| (iteration + 1) * (n + iteration)).sum())
    });
}
