//! Mip levels, cube faces and array dimensions, as memory layouts and as launch domains.

use rowforge::prelude::*;
use rowforge::{Axis, Error, Face, Layout, Result, Shape};
use rowforge_tests::create_contexts_widest_first;

/// Writes each cell's coordinate along every axis, its level and face included.
fn build_position_kernel() -> Kernel {
    let write = |k: rowforge::typed::Scope| Val::from_array(Axis::ALL.map(|axis| k.coord(axis)));
    Kernel::build("positions", |k| k.output("position", write(k))).unwrap()
}

fn unravel_index(shape: Shape, mut index: usize) -> [usize; 7] {
    shape.0.map(|len| {
        let position = index % len;
        index /= len;
        position
    })
}

#[test]
fn levels_halve_down_to_one_cell() {
    for size in [[1, 1, 1], [2, 1, 1], [7, 3, 1], [8, 8, 1], [1, 1000, 1], [5, 9, 33]] {
        let layout = Layout::new([size[0], size[1], size[2], 3]).mipmapped();
        let halved = |level: usize| size.map(|len: usize| (len >> level).max(1));
        let count = (0..).position(|level| halved(level) == [1; 3]).unwrap() + 1;
        assert_eq!((layout.levels(), layout.level_shape(count)), (count, None));
        for (level, [x, y, z]) in (0..count).map(|level| (level, halved(level))) {
            assert_eq!(layout.level_shape(level), Some([x, y, z, 3].into()));
        }
    }
}

#[test]
fn a_kernel_reads_its_level_face_and_array_index() -> Result<()> {
    let layout = Layout::new([19, 3, 1, 2, 1, 3, 2]).mipmapped().cube();
    let parts =
        || Face::ALL.into_iter().flat_map(|face| (0..layout.levels()).map(move |n| (face, n)));
    for context in &create_contexts_widest_first() {
        let (kernel, mut cubes) =
            (context.load(&build_position_kernel())?, Allocation::<[i32; 9]>::new(layout)?);
        parts().try_for_each(|(face, level)| kernel.run((), cubes.face_mut(face, level)?))?;
        let copy = cubes.try_clone()?;
        for (face, level) in parts() {
            let view = copy.face(face, level)?;
            for (index, found) in view.to_vec().into_iter().enumerate() {
                let expected =
                    [&unravel_index(view.shape(), index)[..], &[level, face as usize]].concat();
                assert_eq!(found.map(|position| position as usize)[..], expected);
            }
        }
    }
    Ok(())
}

#[test]
fn ranges_cover_the_array_dimensions() -> Result<()> {
    let shape = Shape::from([70, 3, 2, 4, 3, 2, 3]);
    let ranges = [5..69, 0..3, 1..2, 1..3, 2..3, 0..2, 1..3];
    for context in &create_contexts_widest_first() {
        let mut cells = Allocation::filled(shape, [-1; 9])?;
        let mut launch = context.load(&build_position_kernel())?.launch();
        for (axis, range) in Axis::ALL.into_iter().zip(ranges.clone()) {
            launch.range(axis, range);
        }
        launch.run((), &mut cells)?;
        for (index, found) in cells.as_slice().iter().enumerate() {
            let position = unravel_index(shape, index);
            let is_inside =
                position.iter().zip(&ranges).all(|(position, range)| range.contains(position));
            assert_eq!(
                found[..7],
                if is_inside { position.map(|position| position as i32) } else { [-1; 7] }
            );
        }
        let beyond = launch.range(Axis::Array2, 1..3).run((), &mut cells);
        assert_eq!(beyond, Err(Error::OutOfRange { axis: Axis::Array2, range: 1..3, len: 2 }));
    }
    Ok(())
}

#[test]
fn one_launch_reads_a_face_and_writes_another() -> Result<()> {
    let negate = Kernel::build("negate", |k| k.output("out", -k.input::<i16>("in")))?;
    let mut cube = Allocation::filled(Layout::new((5, 5)).mipmapped().cube(), 7i16)?;
    let [first, .., last] = &mut cube.split_mut()?[..] else { panic!() };
    create_contexts_widest_first()[0].load(&negate)?.run(&first[1], &mut last[1])?;
    for (face, levels) in cube.split_mut()?.iter().enumerate() {
        for (level, view) in levels.iter().enumerate() {
            let expected = if (face, level) == (5, 1) { -7 } else { 7 };
            assert_eq!(view.view().to_vec(), vec![expected; view.shape().cells()]);
        }
    }
    Ok(())
}

#[test]
fn missing_levels_and_faces_and_invalid_layouts_are_rejected() -> Result<()> {
    let missing =
        |axis, index: usize, len| Some(Error::OutOfRange { axis, range: index..index + 1, len });
    let mut flat = Allocation::<u8>::new(Layout::new((4, 2)).mipmapped())?;
    assert_eq!(flat.level(3).err(), missing(Axis::Level, 3, 3));
    assert_eq!(flat.face_mut(Face::PositiveY, 0).err(), missing(Axis::Face, 2, 1));
    assert_eq!(flat.face_mips(Face::NegativeX).err(), missing(Axis::Face, 1, 1));
    assert!(flat.level_mut(usize::MAX).is_err());

    let new = |layout: Layout| Allocation::<u32>::new(layout.mipmapped()).err();
    assert!(matches!(new(Layout::new((4, 4, 4)).cube()), Some(Error::Layout { .. })));
    assert!(matches!(new(Layout::new((1 << 30, 1 << 30)).cube()), Some(Error::TooLarge { .. })));
    assert!(matches!(new(Layout::new([usize::MAX; 7])), Some(Error::TooLarge { .. })));
    Ok(())
}
