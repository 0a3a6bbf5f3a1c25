//! Counter-based random numbers.

use crate::kernel::Axis;
use crate::typed::{IntoVal, Scope, Val, Var, library};

/// The Philox4x32-10 generator of Salmon, Moraes, Dror and Shaw: 128 random bits for each `counter` and
/// `key`. Not suitable for cryptography.
#[track_caller]
pub fn philox(counter: impl IntoVal<[u32; 4]>, key: impl IntoVal<[u32; 2]>) -> Val<[u32; 4]> {
    const MULTIPLIERS: [u32; 2] = [0xD251_1F53, 0xCD9E_8D57];
    const KEY_STEPS: [u32; 2] = [0x9E37_79B9, 0xBB67_AE85];
    library(|_| {
        let (counter, key) = (counter.into_val().to_array(), key.into_val());
        Val::from_array((0..10).fold(counter, |[a, b, c, d], round| {
            let [k0, k1] = (key + KEY_STEPS.map(|step| step.wrapping_mul(round))).to_array();
            let [m0, m1] = MULTIPLIERS;
            [c.mul_high(m1) ^ b ^ k0, c * m1, a.mul_high(m0) ^ d ^ k1, a * m0]
        }))
    })
}

/// The current cell's 128 bits for draw number `draw`.
pub(super) fn cell_bits(seed: Val<u32>, draw: Val<u32>) -> Val<[u32; 4]> {
    let [x, y, z, outer @ ..] = Axis::ALL.map(|axis| Scope::current().coord(axis).cast::<u32>());
    let slice =
        outer.into_iter().fold(Val::<u32>::new(0), |hash, index| hash * 0x9E37_79B1 + index);
    philox(Val::from_array([x, y, z, draw]), Val::from_array([seed, slice]))
}

/// Maps `bits` to `0..1`, in steps of `2^-24`.
pub(super) fn unit_interval(bits: Val<u32>) -> Val<f32> {
    (bits >> 8).bitcast::<i32>().cast::<f32>() * (f32::EPSILON / 2.0)
}

/// A stream of random numbers for each cell.
///
/// A number depends only on the seed, the cell's position and how many draws the cell has made, so
/// it is the same at any thread count. Each method is one draw, and costs about as much as any other.
///
/// ```
/// use rowforge_ir::{Kernel, interpret, math::Random};
///
/// let kernel = Kernel::build("dice", |k| {
///     let random = Random::new(k.input::<u32>("seed"));
///     k.output("sum", random.below(6) + random.below(6) + 2);
/// })?;
/// assert!((2..=12).contains(&interpret::apply::<u32, u32>(&kernel, 7)?));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Random {
    seed: Val<u32>,
    draws: Var<u32>,
}

impl Random {
    /// Starts the current cell's stream.
    #[track_caller]
    pub fn new(seed: impl IntoVal<u32>) -> Self {
        Self { seed: seed.into_val(), draws: Var::new(0u32) }
    }

    /// Four words of random bits.
    #[track_caller]
    pub fn u32x4(self) -> Val<[u32; 4]> {
        library(|_| {
            let draw = self.draws.get();
            self.draws.set(draw + 1);
            cell_bits(self.seed, draw)
        })
    }

    /// One word of random bits.
    #[track_caller]
    pub fn u32(self) -> Val<u32> {
        self.u32x4().get(0)
    }

    /// Four numbers from 0 up to but not including 1.
    #[track_caller]
    pub fn f32x4(self) -> Val<[f32; 4]> {
        library(|_| self.u32x4().map_lanes(unit_interval))
    }

    /// A number from 0 up to but not including 1.
    #[track_caller]
    pub fn f32(self) -> Val<f32> {
        library(|_| unit_interval(self.u32()))
    }

    /// An integer in `0..bound`, or 0 if `bound` is 0. Each value's probability is uniform within
    /// `2^-64`.
    #[track_caller]
    pub fn below(self, bound: impl IntoVal<u32>) -> Val<u32> {
        library(|_| {
            let ([high, low, ..], bound) = (self.u32x4().to_array(), bound.into_val());
            let middle = high * bound;
            high.mul_high(bound) + (middle + low.mul_high(bound)).lt(middle).cast::<u32>()
        })
    }

    /// A number in `low..high`, or `low` if that range is empty.
    #[track_caller]
    pub fn range(self, low: impl IntoVal<f32>, high: impl IntoVal<f32>) -> Val<f32> {
        library(|_| {
            let (low, high, t) = (low.into_val(), high.into_val(), self.f32());
            // Unlike `mix`, this does not overflow on a wide range.
            t.mul_add(high, (-t).mul_add(low, low)).min(high.next_down()).max(low)
        })
    }

    /// Two independent samples of the standard normal distribution, by Box and Muller's method.
    #[track_caller]
    pub fn normal_pair(self) -> Val<[f32; 2]> {
        library(|_| {
            let [radius, turn, ..] = self.f32x4().to_array();
            let half_turns = turn * 2.0;
            Val::from_array([half_turns.cos_pi(), half_turns.sin_pi()])
                * ((1.0 - radius).ln() * -2.0).sqrt()
        })
    }
}
