//! A table for each channel.

use rowforge_ir::Value;

use super::call::Intrinsics;
use super::format::{FormatConstraint, PixelFormat, SampleType};
use super::ports::map_pixels;
use super::program::{EntryBody, GlobalValue, IntrinsicProgram, ProgramEntry, ProgramGlobals};
use crate::script::Script;
use crate::typed::with_builder;
use crate::{AsImage, AsImageMut, Error, Result, Type};

/// Four tables, in the order of the channels, that map each level of an integer image to a new one.
/// Alpha must be straight. A grey image uses the first table, and the fourth for its alpha.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lut {
    sample: SampleType,
    tables: Vec<u8>,
}

impl Default for Lut {
    /// Tables that change no byte.
    fn default() -> Self {
        Self::from_fn(|_, level| level)
    }
}

impl Lut {
    /// Tables for images of bytes: 256 entries for each of four channels, one table after another.
    pub fn new(tables: &[u8]) -> Result<Self> {
        Self::from_bytes(SampleType::U8, tables, "4 x 256 entries")
    }

    /// Tables for images of `u16`: 65,536 entries for each of four channels.
    pub fn new_u16(tables: &[u16]) -> Result<Self> {
        Self::from_bytes(SampleType::U16, bytemuck::cast_slice(tables), "4 x 65536 entries")
    }

    /// Tables for images of bytes, from a function of a channel's index and a level.
    pub fn from_fn(mut entry: impl FnMut(usize, u8) -> u8) -> Self {
        let indices = (0..4).flat_map(|channel| (0..=u8::MAX).map(move |level| (channel, level)));
        let tables = indices.map(|(channel, level)| entry(channel, level)).collect();
        Self { sample: SampleType::U8, tables }
    }

    fn from_bytes(sample: SampleType, tables: &[u8], expected: &'static str) -> Result<Self> {
        if tables.len() == tables_type(sample).size() {
            return Ok(Self { sample, tables: tables.to_vec() });
        }
        let found = (tables.len() / sample.ty().size()).to_string();
        Err(Error::InvalidOption { name: "the size of the tables", found, expected })
    }

    /// The tables as a script for images of `element`s, with the global `tables` and the kernels
    /// `apply` and `in_place`.
    pub fn script(&self, element: &Type) -> Result<Script> {
        self.create_program(FormatConstraint::INTEGERS.input(element)?)?
            .script(ProgramEntry::POINTWISE)
    }

    fn create_program(
        &self,
        format: PixelFormat,
    ) -> Result<IntrinsicProgram<'_, impl EntryBody + use<>>> {
        Error::check_type("tables", &tables_type(format.sample), &tables_type(self.sample))?;
        let tables =
            GlobalValue { name: "tables", ty: tables_type(self.sample), bytes: &self.tables };
        let program = IntrinsicProgram::new("lut", &[format], move |entry, globals| {
            map_pixels(entry, format, |cell| apply_lookup(globals, format, cell));
        });
        Ok(program.global(tables))
    }
}

fn tables_type(sample: SampleType) -> Type {
    Type::array(Type::array(sample.ty(), sample.full() as u32 + 1), 4)
}

fn apply_lookup(globals: &ProgramGlobals, format: PixelFormat, cell: Value) -> Value {
    let tables = globals.value("tables", tables_type(format.sample));
    format.join(format.split(cell).into_iter().enumerate().map(|(channel, level)| {
        let table_index = if channel < format.color_count() { channel } else { 3 };
        with_builder(|b| b.part(tables, table_index).and_then(|table| b.index(table, level)))
    }))
}

impl Intrinsics {
    /// Looks up each channel of `input` into `output`, which has the same size and element type.
    pub fn lut(&self, input: impl AsImage, mut output: impl AsImageMut, lut: &Lut) -> Result<()> {
        let (input, format) = FormatConstraint::INTEGERS.get_input(&input)?;
        // A plain input has the meaning of its output, which has the same element type.
        let format =
            if format.is_grey() { format } else { format.with_model(output.target_color_model()) };
        self.launch(&lut.create_program(format)?, ProgramEntry::Apply)?
            .run(input, output.as_image_mut()?)
    }

    /// Looks up each channel of `image` in place.
    pub fn lut_in_place(&self, mut image: impl AsImageMut, lut: &Lut) -> Result<()> {
        let (image, format) = FormatConstraint::INTEGERS.get_output(&mut image)?;
        self.launch(&lut.create_program(format)?, ProgramEntry::InPlace)?.run((), image)
    }
}
