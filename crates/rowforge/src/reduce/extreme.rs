//! The minimum and the maximum cell, and their positions.

use std::mem::offset_of;

use super::cells::{Channels, Computed, Lane, holds};
use super::range::Capacity;
use super::reducer::{ChannelFold, Reducer, decode_channels};
use crate::typed::{NumberLane, Scope, Val, Var};
use crate::{Axis, Context, Element, Result, Type};

/// A minimum or maximum value, and the first cell that has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Extremum<N> {
    /// The value.
    pub value: N,
    /// The cell's x, y, z and array indices. They count from the start of the view, whatever the
    /// launch's range.
    pub position: [usize; Axis::RANGED],
}

impl<N> Extremum<N> {
    /// The cell's column, which in a slice is its index.
    pub fn x(&self) -> usize {
        self.position[0]
    }

    /// The cell's row.
    pub fn y(&self) -> usize {
        self.position[1]
    }

    /// The cell's plane.
    pub fn z(&self) -> usize {
        self.position[2]
    }
}

type Values<T> = Reducer<T, Option<<T as Channels>::Each<<T as Channels>::Number>>>;
type Extrema<T> = Reducer<T, Option<<T as Channels>::Each<Extremum<<T as Channels>::Number>>>>;

/// Compiles the minimum of each channel, which is `None` for no cells.
///
/// NaN is ignored, so the result is NaN only if every cell is. The two zeros are equal.
pub fn min<T: Channels>(context: &Context) -> Result<Values<T>> {
    value::<T, false>(context, "min")
}

/// As [`min`], for the maximum.
pub fn max<T: Channels>(context: &Context) -> Result<Values<T>> {
    value::<T, true>(context, "max")
}

/// As [`min`], with the position. Of equal cells it takes the first, with x changing fastest.
///
/// A view of more than `u32::MAX` rows, counting those of all planes, is an error.
pub fn arg_min<T: Channels>(context: &Context) -> Result<Extrema<T>> {
    extremum::<T, false>(context, "arg_min")
}

/// As [`arg_min`], for the maximum.
pub fn arg_max<T: Channels>(context: &Context) -> Result<Extrema<T>> {
    extremum::<T, true>(context, "arg_max")
}

/// The value that is better than no other.
fn identity_value<L: NumberLane, const IS_MAX: bool>() -> L {
    let bits = match L::SCALAR {
        float if float.is_float() => float.encode(f64::NAN),
        integer => integer.wrap(if IS_MAX { integer.bounds().0 } else { integer.bounds().1 }),
    };
    L::read(&bits.to_le_bytes())
}

/// Whether `a` is strictly better than `b`.
fn is_better<L: NumberLane, const IS_MAX: bool>(a: Val<L>, b: Val<L>) -> Val<bool> {
    let is_no_better = holds::<L>(if IS_MAX { a.le(b) } else { a.ge(b) });
    if L::SCALAR.is_float() { !is_no_better & holds::<L>(a.eq(a)) } else { !is_no_better }
}

fn value<T: Channels, const IS_MAX: bool>(
    context: &Context,
    name: &'static str,
) -> Result<Values<T>> {
    let keep: fn(Var<Lane<T>>, Val<Lane<T>>) =
        |best, lane| best.set(if IS_MAX { best.get().max(lane) } else { best.get().min(lane) });
    let identity = identity_value::<Lane<T>, IS_MAX>();
    let fold =
        ChannelFold { name, identity, accumulate: keep, combine: keep, capacity: Capacity::Any };
    Reducer::new(context, fold, |bytes, cell_range| {
        (!cell_range.is_empty()).then(|| decode_channels::<T, _, _>(bytes, T::Number::from_lane))
    })
}

/// The best cell so far. `position` is its column and its row index among all rows of the view, which
/// unlike a single index fit 32-bit lanes.
#[derive(Clone, Copy)]
#[repr(C)]
struct ArgExtremum<L> {
    position: [u32; 2],
    value: L,
}

/// The position until a cell is better than the [`identity_value`]. If none is, all cells are equal.
const NO_POSITION: [u32; 2] = [u32::MAX; 2];

impl<L: NumberLane> Element for ArgExtremum<L> {
    fn ty() -> Type {
        Type::structure("ArgExtremum", [("position", <[u32; 2]>::ty()), ("value", L::ty())])
    }

    fn write(&self, bytes: &mut [u8]) {
        self.position.write(bytes);
        self.value.write(&mut bytes[offset_of!(Self, value)..]);
    }

    fn read(bytes: &[u8]) -> Self {
        Self { position: Element::read(bytes), value: L::read(&bytes[offset_of!(Self, value)..]) }
    }
}

fn replace_if<L: NumberLane>(
    is_replaced: Val<bool>,
    best: Var<ArgExtremum<L>>,
    other: Val<ArgExtremum<L>>,
) {
    best.set(is_replaced.select::<ArgExtremum<L>>(other, best.get()));
}

fn current_position() -> Val<[u32; 2]> {
    let k = Scope::current();
    let step = |outer: Val<i32>, &axis| outer * k.extent(axis) + k.coord(axis);
    let row = Axis::ALL[1..Axis::RANGED].iter().rev().fold(Val::new(0), step);
    Val::from_array([k.x(), row]).cast::<u32>()
}

fn extremum<T: Channels, const IS_MAX: bool>(
    context: &Context,
    name: &'static str,
) -> Result<Extrema<T>> {
    let fold = ChannelFold {
        name,
        identity: ArgExtremum { position: NO_POSITION, value: identity_value::<Lane<T>, IS_MAX>() },
        // An accumulator gets its cells in order, so an equal one is never earlier.
        accumulate: |best, lane: Val<Lane<T>>| {
            let is_replaced = is_better::<_, IS_MAX>(lane, best.get().field("value"));
            replace_if(
                is_replaced,
                best,
                Val::from_fields(&[current_position().value(), lane.value()]),
            );
        },
        combine: |best, other| {
            let both = [best.get(), other];
            let [own_value, other_value] = both.map(|it| it.field::<Lane<T>>("value"));
            let [[x, row], [other_x, other_row]] =
                both.map(|it| it.field::<[u32; 2]>("position").to_array());
            let is_earlier = other_row.lt(row) | (other_row.eq(row) & other_x.lt(x));
            let is_tie = holds::<Lane<T>>(other_value.eq(own_value));
            replace_if(
                is_better::<_, IS_MAX>(other_value, own_value) | (is_tie & is_earlier),
                best,
                other,
            );
        },
        capacity: Capacity::Rows(u32::MAX.into()),
    };
    Reducer::new(context, fold, |bytes, cell_range| {
        let locate = |ArgExtremum { position, value }| Extremum {
            value: T::Number::from_lane(value),
            position: if position == NO_POSITION {
                cell_range.first()
            } else {
                cell_range.position(position)
            },
        };
        (!cell_range.is_empty()).then(|| decode_channels::<T, _, _>(bytes, locate))
    })
}
