//! Sampling from the dynamic builder.

use std::sync::Arc;

use super::MipBuffers;
use super::filter::SampleQuery;
use super::sampler::SamplerConditions;
use super::texel::TexelFormat;
use crate::core::error::expect_count;
use crate::kernel::{Port, Variable};
use crate::typed::{Val, library};
use crate::{Buffer, BuildError, Builder, Type, Value};

type Result<T> = std::result::Result<T, BuildError>;

/// A position is one `f32` for each dimension, from 0 to 1 across the image. The result is RGBA, as
/// an `[f32; 4]`. Only an empty image fails the launch.
impl Builder {
    /// Declares a mip-mapped image of 1, 2 or 3 dimensions, whose cells are [`Texel`](super::Texel)s.
    #[track_caller]
    pub fn texture(&mut self, name: &str, ty: impl Into<Type>, rank: u8) -> Result<MipBuffers> {
        let ty = ty.into();
        self.with_caller_site(|b| {
            TexelFormat::of(&ty).map_err(|kind| b.error_at_current_site(kind))?;
            let [texels, levels] = Port::of_mips(name, &ty);
            Ok(MipBuffers {
                base: b.gather(name, ty, rank)?,
                texels: b.gather(&texels.name, texels.ty, 1)?,
                levels: b.gather(&levels.name, levels.ty, 1)?,
            })
        })
    }

    /// As [`global_buffer`](Self::global_buffer), with the allocation's mip levels, to sample.
    #[track_caller]
    pub fn global_texture(&mut self, variable: &Arc<Variable>) -> Result<MipBuffers> {
        let [base, texels, levels] = self.global_mips(variable)?;
        Ok(MipBuffers { base, texels, levels })
    }

    /// Samples a buffer of [`Texel`](super::Texel)s with the magnification filter of a
    /// [`Sampler`](super::Sampler).
    #[track_caller]
    pub fn sample(&mut self, image: Buffer, sampler: Value, position: &[Value]) -> Result<Value> {
        self.emit_sample(image, sampler, position, |query| query.sample_base(image))
    }

    /// Samples a mip-mapped image with a [`Sampler`](super::Sampler), at the `f32` level of detail
    /// `lod`.
    #[track_caller]
    pub fn sample_lod(
        &mut self,
        texture: MipBuffers,
        sampler: Value,
        position: &[Value],
        lod: Value,
    ) -> Result<Value> {
        self.emit_sample(texture.base, sampler, position, |query| {
            query.sample_lod(texture, Val::from_value(lod))
        })
    }

    #[track_caller]
    fn emit_sample(
        &mut self,
        image: Buffer,
        sampler: Value,
        position: &[Value],
        evaluate: impl FnOnce(SampleQuery) -> Val<[f32; 4]>,
    ) -> Result<Value> {
        self.with_caller_site(|b| {
            let (ty, rank) = b.buffer_type(image)?;
            let format = TexelFormat::of(&ty).map_err(|kind| b.error_at_current_site(kind))?;
            expect_count("coordinates", rank, position.len())
                .map_err(|kind| b.error_at_current_site(kind))?;
            let query = || {
                SampleQuery::new(format, SamplerConditions::new(Val::from_value(sampler)), position)
            };
            b.typed(|| library(|_| evaluate(query()).value()))
        })
    }
}
