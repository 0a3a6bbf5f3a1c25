//! Running one case of a manifest.

use std::array::from_fn;
use std::ops::Range;
use std::path::Path;

use rowforge::AnyViewMut;
use rowforge::intrinsics::*;
use serde_json::{Value, from_value};

use crate::Result;
use crate::array::NpyArray;

pub struct GoldenCase<'a> {
    pub directory: &'a Path,
    pub entry: &'a Value,
    pub prefill: u8,
}

fn get_number(object: &Value, name: &str) -> Result<usize> {
    Ok(object[name].as_u64().ok_or_else(|| format!("there is no number {name:?}"))? as usize)
}

impl GoldenCase<'_> {
    fn parameter(&self, name: &str) -> &Value {
        &self.entry["parameters"][name]
    }

    /// The value of the parameter `name`, else that of `vector_size`, else 4.
    fn channels(&self, name: &str) -> usize {
        let size = self.parameter(name).as_u64().or(self.parameter("vector_size").as_u64());
        size.unwrap_or(4) as usize
    }

    /// A list of numbers as `M` rows of `N`.
    fn get_matrix<const M: usize, const N: usize>(&self, name: &str) -> Result<[[f32; N]; M]> {
        let numbers: Vec<f32> = from_value(self.parameter(name).clone())?;
        Ok(numbers.as_chunks().0.try_into().map_err(|_| format!("{name:?} is not {M}x{N}"))?)
    }

    fn read_array<T: npyz::Deserialize>(&self, name: &Value) -> Result<NpyArray<T>> {
        NpyArray::read(&self.directory.join(name.as_str().ok_or("an array is not named")?))
    }

    fn read_input(&self, name: &str) -> Result<NpyArray<u8>> {
        self.read_array(&self.entry["inputs"][name])
    }

    fn restriction(&self) -> Result<Option<[Range<usize>; 2]>> {
        let Some(bounds) = Some(&self.entry["restriction"]).filter(|bounds| !bounds.is_null())
        else {
            return Ok(None);
        };
        let range = |start, end| Result::Ok(get_number(bounds, start)?..get_number(bounds, end)?);
        Ok(Some([range("start_x", "end_x")?, range("start_y", "end_y")?]))
    }

    /// Fails unless the operation gives the expected array.
    pub fn check(&self, ops: &Intrinsics) -> Result<()> {
        let restriction = self.restriction()?;
        let ops = restriction.clone().map_or(ops.clone(), |[x, y]| ops.within(x, y));
        let operation = self.entry["operation"].as_str().unwrap_or_default();
        if operation.starts_with("histogram") {
            let expected: NpyArray<i32> = self.read_array(&self.entry["expected"])?;
            let counts = self.run_histogram(&ops, operation, expected.values.len() / 256)?;
            return self.compare(counts, &expected, "strict_tolerance", |_| true);
        }
        let expected: NpyArray<u8> = self.read_array(&self.entry["expected"])?;
        // The recorded blends divide by 256, and ours by 255.
        let (mut output, tolerance) = match operation {
            "blend" => (self.read_input("dst")?, "tolerance"),
            _ => {
                let values = vec![self.prefill; expected.values.len()];
                (NpyArray { dims: expected.dims.clone(), values }, "strict_tolerance")
            }
        };
        self.run_operation(&ops, operation, output.view_mut(self.channels("output_vector_size"))?)?;
        let width = expected.dims[1];
        self.compare(output.values, &expected, tolerance, |cell| {
            restriction
                .iter()
                .all(|[x, y]| x.contains(&(cell % width)) && y.contains(&(cell / width)))
        })
    }

    /// A cell for which `is_written` is false must match exactly, including its padding.
    fn compare<T: Copy + Into<i64>>(
        &self,
        actual: Vec<impl Into<i64>>,
        expected: &NpyArray<T>,
        tolerance: &str,
        is_written: impl Fn(usize) -> bool,
    ) -> Result<()> {
        let limits: Vec<i64> = from_value(self.entry[tolerance].clone())?;
        if actual.len() != expected.values.len() || expected.dims.last() != Some(&limits.len()) {
            return Err(format!("the expected array is {:?}", expected.dims).into());
        }
        for (index, (actual, &expected)) in actual.into_iter().zip(&expected.values).enumerate() {
            let (cell, lane) = (index / limits.len(), index % limits.len());
            let (actual, expected) = (actual.into(), expected.into());
            if (actual - expected).abs() > if is_written(cell) { limits[lane] } else { 0 } {
                return Err(
                    format!("lane {lane} of cell {cell} is {actual}, expected {expected}").into()
                );
            }
        }
        Ok(())
    }

    fn run_histogram(&self, ops: &Intrinsics, operation: &str, lanes: usize) -> Result<Vec<u32>> {
        let input = self.read_input("input")?;
        let input = input.view(self.channels("vector_size"))?;
        Ok(match (operation, lanes) {
            ("histogram", 1) => ops.histogram::<1>(input)?.concat(),
            ("histogram", 2) => ops.histogram::<2>(input)?.concat(),
            ("histogram", 3) => ops.histogram::<3>(input)?.concat(),
            ("histogram", _) => ops.histogram::<4>(input)?.concat(),
            _ => {
                let given: Option<Vec<f32>> = from_value(self.parameter("coefficients").clone())?;
                let weights = given.map(|given| from_fn(|c| given.get(c).copied().unwrap_or(0.0)));
                ops.histogram_dot(input, weights.unwrap_or(HistogramDot::LUMA.weights))?.to_vec()
            }
        })
    }

    fn run_operation(
        &self,
        ops: &Intrinsics,
        operation: &str,
        output: AnyViewMut<'_>,
    ) -> Result<()> {
        let array = self.read_input(if operation == "blend" { "src" } else { "input" })?;
        if operation == "yuv_to_rgb" {
            return Ok(ops.yuv_to_rgb(
                &self.create_frame(&array.values)?,
                output,
                YuvStandard::default(),
            )?);
        }
        let input = array.view(self.channels("input_vector_size"))?;
        Ok(match operation {
            "blur" => ops.blur(input, output, from_value::<f32>(self.parameter("radius").clone())?),
            "blend" => ops.blend(input, output, self.parse_mode()?),
            "color_matrix" => {
                let (matrix, [add]) = (self.get_matrix("matrix")?, self.get_matrix("add")?);
                ops.color_matrix(input, output, &ColorMatrix { matrix, add })
            }
            "convolve3x3" => ops.convolve(input, output, self.get_matrix::<3, 3>("coefficients")?),
            "convolve5x5" => ops.convolve(input, output, self.get_matrix::<5, 5>("coefficients")?),
            "lut" => ops.lut(input, output, &Lut::new(&self.read_input("table")?.values)?),
            "lut3d" => ops.lut3d(input, output, self.read_input("cube")?.view(4)?),
            "resize" => ops.resize(input, output, Resize::BICUBIC),
            other => return Err(format!("there is no operation {other:?}").into()),
        }?)
    }

    fn parse_mode(&self) -> Result<Blend> {
        let name = self.parameter("mode").as_str().unwrap_or_default().replace('_', "");
        let mode =
            Blend::ALL.into_iter().find(|mode| format!("{mode:?}").eq_ignore_ascii_case(&name));
        Ok(mode.ok_or_else(|| format!("there is no mode {name:?}"))?)
    }

    fn create_frame<'a>(&self, bytes: &'a [u8]) -> Result<Yuv<'a>> {
        let number = |name| get_number(&self.entry["parameters"], name);
        let chroma = |offset| {
            let bytes = bytes.get(number(offset)?..).unwrap_or_default();
            let (row_stride, pixel_stride) = (number("chroma_stride")?, number("chroma_step")?);
            Result::Ok(Plane { bytes, row_stride, pixel_stride })
        };
        let luma = Plane { bytes, row_stride: number("y_stride")?, pixel_stride: 1 };
        let size = (number("width")?, number("height")?);
        Ok(Yuv::from_planes([luma, chroma("u_offset")?, chroma("v_offset")?], size)?)
    }
}
