//! Filters and edge rules for sampling.

use std::fmt;

use crate::op::Edge;
use crate::typed::flow::{self, Outcome};
use crate::typed::{Val, with_builder};
use crate::{Element, Lazy, Type};

/// The interpolation between texels, or between mip levels.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    /// Uses the nearest texel or level.
    Nearest,
    /// Interpolates between the two nearest texels along each axis, or the two nearest levels.
    Linear,
}

/// Filters and edge rules, as plain data. A constant sampler specialises the kernel, and a sampler that
/// is a parameter can change between launches without recompilation.
///
/// ```
/// use rowforge_ir::{op::Edge, sample::Sampler};
///
/// const PANORAMA: Sampler = Sampler::TRILINEAR.with_edges([Edge::Wrap, Edge::Clamp, Edge::Clamp]);
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Sampler {
    // Codes instead of enums, so that every bit pattern is valid. An unknown code acts as 0.
    mag: u8,
    min: u8,
    mip: u8,
    edges: [u8; 3],
}

const NEAREST: u8 = 1;
const LINEAR: u8 = 2;
const WRAP: u8 = 1;
const MIRROR: u8 = 2;

const fn filter_code(filter: Filter) -> u8 {
    match filter {
        Filter::Nearest => 0,
        Filter::Linear => LINEAR,
    }
}

const fn edge_code(edge: Edge) -> u8 {
    match edge {
        Edge::Clamp => 0,
        Edge::Wrap => WRAP,
        Edge::Mirror => MIRROR,
    }
}

const fn filter_of(code: u8) -> Filter {
    if code == LINEAR { Filter::Linear } else { Filter::Nearest }
}

impl Sampler {
    /// The default: the nearest texel of level 0, clamped at the edges.
    pub const NEAREST: Self = Self { mag: 0, min: 0, mip: 0, edges: [0; 3] };
    /// Linear within level 0, clamped at the edges.
    pub const LINEAR: Self = Self::NEAREST.with_filters(Filter::Linear, Filter::Linear);
    /// Linear within levels and between them, clamped at the edges.
    pub const TRILINEAR: Self = Self::LINEAR.with_mip_filter(Some(Filter::Linear));

    /// Sets the filter within a level: `mag` if the level of detail is at most 0, else `min`.
    #[must_use]
    pub const fn with_filters(self, mag: Filter, min: Filter) -> Self {
        Self { mag: filter_code(mag), min: filter_code(min), ..self }
    }

    /// Sets the `filter` between levels. `None` reads level 0 at any level of detail.
    #[must_use]
    pub const fn with_mip_filter(self, filter: Option<Filter>) -> Self {
        let mip = match filter {
            None => 0,
            Some(Filter::Nearest) => NEAREST,
            Some(Filter::Linear) => LINEAR,
        };
        Self { mip, ..self }
    }

    /// Sets the `edge` rule of every axis.
    #[must_use]
    pub const fn with_edge(self, edge: Edge) -> Self {
        self.with_edges([edge; 3])
    }

    /// Sets the edge rules along x, y and z.
    #[must_use]
    pub const fn with_edges(self, [x, y, z]: [Edge; 3]) -> Self {
        Self { edges: [edge_code(x), edge_code(y), edge_code(z)], ..self }
    }

    /// The filter where the level of detail is at most 0.
    pub const fn mag_filter(self) -> Filter {
        filter_of(self.mag)
    }

    /// The filter within a level where the level of detail is greater than 0.
    pub const fn min_filter(self) -> Filter {
        filter_of(self.min)
    }

    /// The filter between levels.
    pub fn mip_filter(self) -> Option<Filter> {
        matches!(self.mip, NEAREST | LINEAR).then(|| filter_of(self.mip))
    }

    /// The rules along x, y and z.
    pub fn edges(self) -> [Edge; 3] {
        self.edges.map(|code| match code {
            WRAP => Edge::Wrap,
            MIRROR => Edge::Mirror,
            _ => Edge::Clamp,
        })
    }
}

impl fmt::Debug for Sampler {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sampler")
            .field("mag", &self.mag_filter())
            .field("min", &self.min_filter())
            .field("mip", &self.mip_filter())
            .field("edges", &self.edges())
            .finish()
    }
}

impl Element for Sampler {
    fn ty() -> Type {
        static TYPE: Lazy<Type> = Lazy::new(|| {
            let filters = ["mag", "min", "mip"].map(|name| (name, u8::ty()));
            Type::structure("Sampler", filters.into_iter().chain([("edges", <[u8; 3]>::ty())]))
        });
        TYPE.clone()
    }

    fn write(&self, bytes: &mut [u8]) {
        [[self.mag, self.min, self.mip], self.edges].write(bytes);
    }

    fn read(bytes: &[u8]) -> Self {
        let [[mag, min, mip], edges] = <[[u8; 3]; 2]>::read(bytes);
        Self { mag, min, mip, edges }
    }
}

/// A test of a sampler's field. For a constant sampler it is resolved at build time, so that only one
/// branch is emitted.
#[derive(Clone, Copy)]
pub(super) enum SamplerCondition {
    Constant(bool),
    Runtime(Val<bool>),
}

impl SamplerCondition {
    fn equals(code: Val<u8>, expected: u8) -> Self {
        match with_builder(|b| Ok(b.constant_bits(code.value()))) {
            Some(bits) => Self::Constant(bits == u64::from(expected)),
            None => Self::Runtime(code.eq(expected)),
        }
    }

    /// `then` where `condition` holds, else `otherwise`.
    pub fn either(condition: Val<bool>, then: Self, otherwise: Self) -> Self {
        let to_runtime = |condition| match condition {
            Self::Constant(is_true) => Val::new(is_true),
            Self::Runtime(is_true) => is_true,
        };
        match (then, otherwise) {
            (Self::Constant(a), Self::Constant(b)) if a == b => then,
            _ => Self::Runtime(condition.select::<bool>(to_runtime(then), to_runtime(otherwise))),
        }
    }

    /// Runs one of two branches.
    pub fn branch<R: Outcome>(self, then: impl FnOnce() -> R, otherwise: impl FnOnce() -> R) -> R {
        match self {
            Self::Constant(true) => then(),
            Self::Constant(false) => otherwise(),
            Self::Runtime(is_true) => flow::if_else(is_true, then, otherwise),
        }
    }
}

/// The edge rule of one axis. If both conditions are false, the rule is `Clamp`.
#[derive(Clone, Copy)]
pub(super) struct EdgeConditions {
    pub wraps: SamplerCondition,
    pub mirrors: SamplerCondition,
}

/// The tests of a sampler's fields that the sampling code branches on.
#[derive(Clone, Copy)]
pub(super) struct SamplerConditions {
    pub mag_is_linear: SamplerCondition,
    pub min_is_linear: SamplerCondition,
    pub mip_is_nearest: SamplerCondition,
    pub mip_is_linear: SamplerCondition,
    pub edges: [EdgeConditions; 3],
}

impl SamplerConditions {
    pub fn new(sampler: Val<Sampler>) -> Self {
        let edge = |code| EdgeConditions {
            wraps: SamplerCondition::equals(code, WRAP),
            mirrors: SamplerCondition::equals(code, MIRROR),
        };
        Self {
            mag_is_linear: SamplerCondition::equals(sampler.field("mag"), LINEAR),
            min_is_linear: SamplerCondition::equals(sampler.field("min"), LINEAR),
            mip_is_nearest: SamplerCondition::equals(sampler.field("mip"), NEAREST),
            mip_is_linear: SamplerCondition::equals(sampler.field("mip"), LINEAR),
            edges: sampler.field::<[u8; 3]>("edges").to_array().map(edge),
        }
    }
}
