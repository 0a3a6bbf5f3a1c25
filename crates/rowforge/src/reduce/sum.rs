//! Sums, in a type that is wide enough for them.

use super::cells::{Channels, Number, cast};
use super::range::Capacity;
use super::reducer::{ChannelFold, Reducer, decode_channels};
use crate::typed::{NumberLane, Val, Var};
use crate::{Context, Element, Reduction, Result, f16};

/// A [`Number`], with the type of its sums.
///
/// | numbers | sum | maximum cells in a run |
/// | --- | --- | --- |
/// | `u8`, `i8` | `u64`, `i64` | 2<sup>56</sup> |
/// | `u16`, `i16` | `u64`, `i64` | 2<sup>48</sup> |
/// | `u32`, `i32` | `u64`, `i64` | 2<sup>32</sup> |
/// | `u64`, `i64` | `u128`, `i128` | any |
/// | `f16`, `f32` | `f32` | any |
/// | `f64` | `f64` | any |
pub trait Summand: Number {
    /// The type of its sums.
    type Sum;

    #[doc(hidden)]
    fn reducer<T: Channels<Number = Self>>(
        context: &Context,
    ) -> Result<Reducer<T, T::Each<Self::Sum>>>;
}

/// Compiles the sum of each channel, which is zero for no cells.
///
/// An integer sum is exact: a run with more cells than its [type](Summand) allows is an error. A float
/// sum is added in the tree that [`Reduction`] describes, so it has the same bits on every CPU and a
/// far smaller error than a sequential loop, for any shape.
pub fn sum<T: Channels<Number: Summand>>(context: &Context) -> Result<Reducer<T, Sums<T>>> {
    T::Number::reducer(context)
}

/// The sum of each channel of `T`.
type Sums<T> = <T as Channels>::Each<<<T as Channels>::Number as Summand>::Sum>;

macro_rules! summands {
    ($($($number:ty)* => $sum:ty, $fold:ident, |$total:ident: $accumulator:ty| $finish:expr;)*) => {$($(
        impl Summand for $number {
            type Sum = $sum;

            fn reducer<T: Channels<Number = Self>>(
                context: &Context,
            ) -> Result<Reducer<T, T::Each<$sum>>> {
                Reducer::new::<$accumulator>(context, $fold(), |bytes, _| {
                    decode_channels::<T, _, _>(bytes, |$total: $accumulator| $finish)
                })
            }
        }
    )*)*};
}

summands! {
    u8 u16 => u64, fold_in_two_levels, |sum: TwoLevelSum| sum.value() as u64;
    i8 i16 => i64, fold_in_two_levels, |sum: TwoLevelSum| sum.value();
    u32 => u64, fold_directly, |sum: u64| sum;
    i32 => i64, fold_directly, |sum: i64| sum;
    u64 => u128, fold_with_carry, |sum: Sum128| sum.value() as u128;
    i64 => i128, fold_with_carry, |sum: Sum128| sum.value();
    f16 f32 => f32, fold_directly, |sum: f32| sum;
    f64 => f64, fold_directly, |sum: f64| sum;
}

/// The number of integers of type `L` whose sum always fits 64 bits.
fn capacity_of_64_bits<L: NumberLane>() -> Capacity {
    Capacity::Cells(1 << (64 - L::SCALAR.bits()))
}

fn fold_directly<L: NumberLane, A: NumberLane + Default>() -> ChannelFold<A, L> {
    ChannelFold {
        name: "sum",
        identity: A::default(),
        accumulate: |sum, lane| sum.set(sum.get() + cast::<L, A>(lane)),
        combine: |sum, other| sum.set(sum.get() + other),
        capacity: if L::SCALAR.is_float() { Capacity::Any } else { capacity_of_64_bits::<L>() },
    }
}

/// A sum of 8- or 16-bit integers. Cells are added to `block_sum`, which a block cannot overflow, so
/// that only combining needs 64-bit lanes.
#[derive(Clone, Copy, Default, Element)]
#[repr(C)]
struct TwoLevelSum {
    /// The low and high half of an `i64`.
    combined: [u32; 2],
    block_sum: i32,
}

const _: () = assert!(Reduction::BLOCK * u16::MAX as usize <= i32::MAX as usize);

impl TwoLevelSum {
    fn value(self) -> i64 {
        let [low, high] = self.combined.map(i64::from);
        (high << 32 | low).wrapping_add(self.block_sum.into())
    }
}

fn fold_in_two_levels<L: NumberLane>() -> ChannelFold<TwoLevelSum, L> {
    ChannelFold {
        name: "sum",
        identity: TwoLevelSum::default(),
        accumulate: |sum, lane| {
            sum.fields().block_sum.update(|block_sum| block_sum + cast::<L, i32>(lane))
        },
        combine: |sum, other| {
            let value = |sum: TwoLevelSumVal| {
                let [low, high] = sum.combined.cast::<i64>().to_array();
                (high << 32 | low) + sum.block_sum.cast::<i64>()
            };
            let both = value(sum.get().fields()) + value(other.fields());
            let combined = Val::from_array([both, both >> 32]).cast::<u32>();
            sum.set(TwoLevelSumVal { combined, block_sum: Val::new(0) });
        },
        capacity: capacity_of_64_bits::<L>(),
    }
}

/// The halves of a 128-bit integer.
#[derive(Clone, Copy, Default, Element)]
#[repr(C)]
struct Sum128 {
    low: u64,
    high: i64,
}

impl Sum128 {
    fn value(self) -> i128 {
        i128::from(self.high) << 64 | i128::from(self.low)
    }

    fn add(sum: Var<Self>, other: Sum128Val) {
        let Sum128Val { low, high } = sum.get().fields();
        let low = low + other.low;
        sum.set(Sum128Val { low, high: high + other.high + low.lt(other.low).cast::<i64>() });
    }
}

fn fold_with_carry<L: NumberLane>() -> ChannelFold<Sum128, L> {
    ChannelFold {
        name: "sum",
        identity: Sum128::default(),
        accumulate: |sum, lane| {
            let high = if L::SCALAR.is_signed() { cast::<L, i64>(lane) >> 63 } else { Val::new(0) };
            Sum128::add(sum, Sum128Val { low: cast(lane), high });
        },
        combine: |sum, other| Sum128::add(sum, other.fields()),
        capacity: Capacity::Any,
    }
}
