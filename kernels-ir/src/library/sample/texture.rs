//! Sampling from typed code.

use std::marker::PhantomData;

use super::{MipBuffers, MipLevel, Sampler, Texel};
use crate::typed::{Gather, IntoVal, Scope, Val, coordinates, rank_byte, with_builder};

/// A position in an image of `RANK` dimensions, from 0 to 1 across it: `u`, `(u, v)`, `(u, v, w)` or
/// a vector.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a position in an image of {RANK} dimensions",
    note = "write `u`, `(u, v)` or `(u, v, w)`, each an `f32` or a `Val<f32>`"
)]
pub trait Uv<const RANK: usize>: Copy {
    /// The coordinates, u first.
    #[track_caller]
    fn coordinates(self) -> [Val<f32>; RANK];
}

coordinates!(Uv f32);

impl<T: Texel, const RANK: usize> Gather<T, RANK> {
    /// The RGBA colour at `position`, with the magnification filter of `sampler`. A NaN coordinate
    /// counts as 0, and so does an infinite one unless it is clamped. Only an empty buffer fails the
    /// launch.
    #[track_caller]
    pub fn sample(self, sampler: impl IntoVal<Sampler>, position: impl Uv<RANK>) -> Val<[f32; 4]> {
        let (sampler, position) =
            (sampler.into_val().value(), position.coordinates().map(Val::value));
        Val::wrap(with_builder(|b| b.sample(self.buffer(), sampler, &position)))
    }
}

/// A mip-mapped image of `T` in `RANK` dimensions, which are 1, 2 or 3.
#[derive(Clone, Copy, Debug)]
pub struct Texture<T, const RANK: usize>(MipBuffers, PhantomData<fn() -> T>);

impl Scope {
    /// Declares a mip-mapped image. Its launch argument is an allocation's `mips()`.
    #[track_caller]
    pub fn texture<T: Texel, const RANK: usize>(self, name: &str) -> Texture<T, RANK> {
        Texture::from_buffers(with_builder(|b| b.texture(name, T::ty(), rank_byte(RANK))))
    }
}

impl<T: Texel, const RANK: usize> Texture<T, RANK> {
    /// Wraps a texture that was declared with the dynamic builder.
    pub fn from_buffers(buffers: MipBuffers) -> Self {
        Self(buffers, PhantomData)
    }

    /// The texture's buffers, for the dynamic builder.
    pub fn buffers(self) -> MipBuffers {
        self.0
    }

    /// Level 0, which also has the image's size.
    pub fn base(self) -> Gather<T, RANK> {
        Gather::from_buffer(self.0.base)
    }

    /// The number of levels.
    #[track_caller]
    pub fn levels(self) -> Val<i32> {
        Gather::<MipLevel, 1>::from_buffer(self.0.levels).width()
    }

    /// As [`Gather::sample`], on level 0.
    #[track_caller]
    pub fn sample(self, sampler: impl IntoVal<Sampler>, position: impl Uv<RANK>) -> Val<[f32; 4]> {
        self.base().sample(sampler, position)
    }

    /// As [`sample`](Self::sample), at the level of detail `lod`, which may vary between cells. `lod`
    /// is clamped to the existing levels, and NaN counts as 0.
    #[track_caller]
    pub fn sample_lod(
        self,
        sampler: impl IntoVal<Sampler>,
        position: impl Uv<RANK>,
        lod: impl IntoVal<f32>,
    ) -> Val<[f32; 4]> {
        let (sampler, position) =
            (sampler.into_val().value(), position.coordinates().map(Val::value));
        let lod = lod.into_val().value();
        Val::wrap(with_builder(|b| b.sample_lod(self.0, sampler, &position, lod)))
    }
}
