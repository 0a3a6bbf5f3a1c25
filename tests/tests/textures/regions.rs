//! Copies and fills of ranges, and runs of adjacent cells.

use rowforge::prelude::*;
use rowforge::{Axis, Error, FaultKind, Result};
use rowforge_tests::create_contexts_widest_first;

const SIZE: [usize; 3] = [9, 6, 3];

fn tabulate(value: impl Fn([usize; 3]) -> u16) -> Vec<u16> {
    let [width, height, depth] = SIZE;
    (0..width * height * depth)
        .map(|i| value([i % width, i / width % height, i / width / height]))
        .collect()
}

fn encode_position([x, y, z]: [usize; 3]) -> u16 {
    (1000 + 100 * z + 10 * y + x) as u16
}

#[test]
fn a_fill_writes_only_its_range() -> Result<()> {
    let mut cells = tabulate(encode_position);
    ViewMut::new(&mut cells, SIZE)?.rect(2..7, 1..3)?.layer(Axis::Z, 1)?.fill(5);
    let is_inside = |[x, y, z]: [usize; 3]| (2..7).contains(&x) && (1..3).contains(&y) && z == 1;
    assert_eq!(
        cells,
        tabulate(|position| if is_inside(position) { 5 } else { encode_position(position) })
    );

    let mut cells = tabulate(encode_position);
    ViewMut::strided(&mut cells, (3, 18), &[-3, 9])?.fill(5);
    assert_eq!(
        cells,
        tabulate(|position| if position[0] % 3 == 0 { 5 } else { encode_position(position) })
    );
    Ok(())
}

#[test]
fn a_paste_writes_all_cells_or_none() -> Result<()> {
    let (source, mut cells) = (tabulate(encode_position), tabulate(|_| 0));
    let piece = View::new(&source, SIZE)?.rect(1..5, 2..4)?.crop(Axis::Z, 0..2)?;
    let mut target = ViewMut::new(&mut cells, SIZE)?;
    target.paste([5, 0, 1], piece)?;
    for position in [[6, 0, 0], [0, 5, 0], [0, 0, 2], [usize::MAX, 0, 0]] {
        assert!(matches!(target.paste(position, piece), Err(Error::OutOfRange { .. })));
    }
    assert!(matches!(target.copy_from(piece), Err(Error::ShapeMismatch { .. })));
    let moved = |[x, y, z]: [usize; 3]| {
        (x >= 5 && y < 2 && z >= 1).then(|| encode_position([x - 4, y + 2, z - 1]))
    };
    assert_eq!(cells, tabulate(|position| moved(position).unwrap_or(0)));
    Ok(())
}

#[test]
fn split_views_can_be_borrowed_simultaneously() -> Result<()> {
    let mut cells = tabulate(encode_position);
    assert!(ViewMut::new(&mut cells, SIZE)?.split_at(Axis::X, 10).is_err());
    assert!(ViewMut::new(&mut cells, SIZE)?.split_at(Axis::Face, 0).is_err());
    let (left, mut right) = ViewMut::new(&mut cells, SIZE)?.split_at(Axis::X, 4)?;
    right.paste([1], left.view())?;
    assert_eq!(cells, tabulate(|[x, y, z]| encode_position([x % 5, y, z])));
    Ok(())
}

#[test]
fn a_kernel_moves_runs_of_adjacent_cells() -> Result<()> {
    let kernel = Kernel::build("reverse triples", |k| {
        let first = (k.x() * 3, k.y(), k.z());
        let triple = k.gather::<u16, 3>("from").read_run::<3>(first);
        k.scatter::<u16, 3>("to").write_run(first, triple.swizzle(b"zyx"));
    })?;
    let (source, mut cells) = (tabulate(encode_position), tabulate(|_| 0));
    for context in &create_contexts_widest_first() {
        let mut launch = context.load(&kernel)?.launch();
        let from = View::new(&source, SIZE)?;
        launch.extent([3, 6, 3]).run(from, ViewMut::new(&mut cells, SIZE)?)?;
        assert_eq!(cells, tabulate(|[x, y, z]| encode_position([x / 3 * 3 + 2 - x % 3, y, z])));

        let short = launch.run(from.crop(Axis::X, 0..8)?, ViewMut::new(&mut cells, SIZE)?);
        let Err(Error::Fault(fault)) = short else { panic!("{short:?}") };
        assert_eq!((fault.kind, fault.cell[0]), (FaultKind::OutOfRange("from".into()), 2));
        assert!(fault.site.file.ends_with("regions.rs"));
    }
    Ok(())
}
