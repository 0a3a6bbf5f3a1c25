//! Indices that kernels compute explicitly, and that mostly follow x.

use rowforge::VectorWidth;
use rowforge::prelude::*;
use rowforge::typed::Scope;
use rowforge_codegen::{Target, compile};
use rowforge_tests::load_on_all_backends;

use crate::isolate::block_forks;
use crate::runner::check;

/// Reads three cell types at `column(x, width)`.
fn check_columns(column: fn(Val<i32>, Val<i32>) -> Val<i32>) {
    fn copy<T: Element>(k: Scope, name: &str, column: fn(Val<i32>, Val<i32>) -> Val<i32>) {
        let image = k.gather::<T, 2>(name);
        k.output("out", image.read_edge((column(k.x(), image.width()), k.y()), Edge::Wrap));
    }
    for name in ["cover", "any"] {
        check(|k| copy::<u8>(k, name, column));
        check(|k| copy::<[u16; 4]>(k, name, column));
        check(|k| copy::<[u64; 2]>(k, name, column));
    }
}

#[test]
fn clamped() {
    check_columns(|x, width| (x - 3).max(0).min(width - 40));
    check_columns(|x, _| (x - 70).abs());
}

#[test]
fn wrapped() {
    check_columns(|x, width| (x + width - 1) % width.max(1));
    check_columns(|x, _| (x + 5) & 127);
}

#[test]
fn mirrored() {
    check_columns(|x, width| width - 1 - x);
    check_columns(|x, _| 90 - x);
}

#[test]
fn checked_under_a_branch_that_skips_the_edge() {
    for skipped_columns in [0, 1] {
        check(|k| {
            let (row, value) = (k.gather::<f32, 1>("cover"), Var::new(0.0f32));
            flow::if_(k.x().ge(skipped_columns), || value.set(row.read(k.x() - 1)));
            k.output("out", value.get());
        });
    }
}

#[test]
fn transposed() {
    fn transpose<T: Element>(k: Scope) {
        let image = k.gather::<T, 2>("cover");
        k.output("transposed", image.read_edge((k.y(), k.x()), Edge::Clamp));
        k.output("left", image.read_edge((image.width() - 1 - k.y(), k.x() / 2), Edge::Mirror));
        k.output("right", image.read_edge((k.y() - 1, image.height() - 1 - k.x()), Edge::Clamp));
        k.output("column", image.read_edge((k.param::<i32>("small"), k.x() - 3), Edge::Mirror));
    }
    [
        transpose::<u8>,
        transpose::<i16>,
        transpose::<[u8; 3]>,
        transpose::<[u8; 4]>,
        transpose::<u64>,
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn strided() {
    check_columns(|x, width| 3 * x + width * 3 - width * width);
    check(|k| {
        let (flat, first) = (k.gather::<[u8; 3], 1>("cover"), 2 * k.x() + k.y() % 2);
        k.output("out", flat.read(first) ^ flat.read_edge(first * 2 - 9, Edge::Mirror));
    });
}

#[test]
fn clamped_and_checked() {
    type Limit = fn(Val<i32>, Val<i32>) -> Val<i32>;
    let limits: [Limit; 6] = [
        |at, len| (at - 2).clamp(0, len - 1),
        |at, len| (at + 3).min(len - 1).max(0),
        |at, len| (at + 3).min(len),
        |at, _| at.cast::<u32>().saturating_sub(2).cast(),
        |at, len| (at + 1).cast::<u32>().min(len.cast::<u32>() - 1).cast(),
        |at, len| (at - 9).max(1).min(len - 30) + len % 5 - 1,
    ];
    for limit in limits {
        check(|k| {
            let image = k.gather::<u16, 2>("any");
            let at = |dy| (limit(k.x(), image.width()), limit(k.y() + dy, image.height()));
            k.output("out", image.read(at(0)) + image.read(at(1)));
        });
    }
}

#[test]
fn down_each_column_in_a_loop() -> rowforge::Result<()> {
    fn row_sums(k: Scope, max: i32) {
        let (image, sum) = (k.gather::<i32, 2>("any"), Var::new(0));
        flow::for_(-1, image.width().min(max), |column, _| {
            sum.update(|sum| sum * 3 + image.read_edge((column, k.x()), Edge::Mirror))
        });
        k.output("out", sum.get());
    }
    check(|k| row_sums(k, 20));
    let _guard = block_forks();
    for width in [8192, 8193] {
        let cells = Vec::from_iter(0..70 * width as i32);
        let sum = |row: &[i32]| {
            row.iter().fold(row[0], |sum, &cell| sum.wrapping_mul(3).wrapping_add(cell))
        };
        for kernel in load_on_all_backends(|k| row_sums(k, i32::MAX)) {
            let mut found = [0; 70];
            kernel.run(View::new(&cells, (width, 70))?, &mut found)?;
            assert!(cells.chunks(width).map(sum).eq(found));
        }
    }
    Ok(())
}

#[test]
fn columns_are_copied_only_if_they_are_all_read() {
    fn is_copied(body: impl Fn(Scope, &dyn Fn(Val<i32>) -> Val<i32>) -> Val<i32>) -> bool {
        let kernel = Kernel::build("columns", |k| {
            let image = k.gather::<i32, 2>("image");
            k.output("out", body(k, &|column| image.read_edge((column, k.x()), Edge::Clamp)));
        });
        let target = Target::host(VectorWidth::Bits128, false).unwrap();
        !compile(&kernel.unwrap(), &target, None).unwrap().metadata.windows.is_empty()
    }
    let _guard = block_forks();
    for is_search in [false, true] {
        let is_copied = is_copied(|_, read| {
            let sum = Var::new(0);
            flow::for_(0, 4096, |column, this| {
                sum.update(|sum| sum + read(column));
                if is_search {
                    this.break_if(sum.get().ne(0));
                }
            });
            sum.get()
        });
        assert_eq!(is_copied, !is_search);
    }
    assert!(is_copied(|k, read| read((k.y() - 600).min(4000))));
    assert!(!is_copied(|k, read| read((k.y() - 600).cast::<u32>().min(4000).cast())));
}
