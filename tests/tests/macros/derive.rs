//! `#[derive(Element)]`.

use std::mem::offset_of;

use rowforge::prelude::*;

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C)]
struct Pair(u8, f64);

#[derive(Clone, Copy, Debug, Default, PartialEq, Element)]
#[repr(C, align(32))]
struct Record {
    r#type: u16,
    pairs: [Pair; 2],
    weight: f32,
}

const RECORD: Record = Record { r#type: 7, pairs: [Pair(1, 0.5), Pair(2, -4.0)], weight: 3.0 };

#[test]
fn the_layout_matches_rustc() {
    let ty = Record::ty();
    let fields: Vec<_> = ty.fields().iter().map(|field| (&*field.name, field.offset)).collect();
    let (pairs, weight) = (offset_of!(Record, pairs), offset_of!(Record, weight));
    assert_eq!(fields, [("type", 0), ("pairs", pairs), ("weight", weight)]);
    assert_eq!(ty.size(), size_of::<Record>());
    assert_eq!(Record::read(&RECORD.to_bytes()), RECORD);
}

#[test]
fn fields_have_typed_handles() -> rowforge::Result<()> {
    let kernel = Kernel::build("scale", |k| {
        let record = k.input::<Record>("record").fields();
        let copy = Var::new(RecordVal { weight: record.weight * 2.0, ..record });
        copy.fields().pairs.element(1).fields().1.update(|number| number + 1.0);
        k.output("scaled", copy.get());
    })?;
    let mut scaled = [Record::default(); 19];
    Context::new()?.load(&kernel)?.launch().run(&[RECORD; 19], &mut scaled)?;
    assert_eq!(
        scaled,
        [Record { pairs: [Pair(1, 0.5), Pair(2, -3.0)], weight: 6.0, ..RECORD }; 19]
    );
    Ok(())
}
