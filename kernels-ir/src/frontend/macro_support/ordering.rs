//! Methods whose lane-wise meaning on arrays differs from Rust's, and the lexicographic order.

use super::{Equality, TypeDispatch, compare, folding};
use crate::Primitive;
use crate::op::{BinaryOp, CompareOp};
use crate::typed::{IntegerLane, Lanes, Number, Operand, Val, for_tuples};

/// A value that has Rust's [`Ord`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` has no total order",
    note = "`cmp::min` and `cmp::max` take integers, `bool`, and arrays and tuples of them; for floats, write `a.min(b)` or `a.max(b)`"
)]
pub trait TotalOrder: Equality {
    /// `self < other`.
    fn is_less(self, other: Self) -> Val<bool>;

    /// `if condition { then } else { otherwise }`.
    fn choose(condition: Val<bool>, then: Self, otherwise: Self) -> Self;

    /// [`std::cmp::min`].
    fn total_min(self, other: Self) -> Self {
        Self::choose(other.is_less(self), other, self)
    }

    /// [`std::cmp::max`].
    fn total_max(self, other: Self) -> Self {
        Self::choose(other.is_less(self), self, other)
    }
}

/// Combines the `(is_less, is_equal)` of each component, most significant first.
fn lexicographic_less(
    components: impl DoubleEndedIterator<Item = (Val<bool>, Val<bool>)>,
) -> Val<bool> {
    components.rfold(Val::new(false), |rest, (is_less, is_equal)| is_less | (is_equal & rest))
}

fn is_array_less<T: Lanes>(left: Val<T>, right: Val<T>) -> Val<bool> {
    let lanes = left.lanes().into_iter().zip(right.lanes());
    lexicographic_less(lanes.map(|(a, b)| (compare(CompareOp::Lt, a, b), a.equal(b))))
}

/// Applies `op`, which is `Min` or `Max`, in lexicographic order.
fn extremum<T: Lanes>(op: BinaryOp, left: Val<T>, right: Val<T>) -> Val<T> {
    if T::LEN == 1 && T::Lane::SCALAR.is_integer() {
        return Val::wrap(folding::binary(op, left.value(), right.value()));
    }
    let (if_less, otherwise) = if op == BinaryOp::Min { (left, right) } else { (right, left) };
    is_array_less(left, right).select(if_less, otherwise)
}

#[diagnostic::do_not_recommend]
impl<T: Lanes + Ord> TotalOrder for Val<T> {
    fn is_less(self, other: Self) -> Val<bool> {
        is_array_less(self, other)
    }

    fn choose(condition: Val<bool>, then: Self, otherwise: Self) -> Self {
        condition.select(then, otherwise)
    }

    fn total_min(self, other: Self) -> Self {
        extremum(BinaryOp::Min, self, other)
    }

    fn total_max(self, other: Self) -> Self {
        extremum(BinaryOp::Max, self, other)
    }
}

macro_rules! tuple_order {
    ($($name:ident $index:tt)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($name: TotalOrder),*> TotalOrder for ($($name,)*) {
            fn is_less(self, other: Self) -> Val<bool> {
                let components =
                    [$((self.$index.is_less(other.$index), self.$index.equal(other.$index))),*];
                lexicographic_less(components.into_iter())
            }

            fn choose(condition: Val<bool>, then: Self, otherwise: Self) -> Self {
                ($($name::choose(condition, then.$index, otherwise.$index),)*)
            }
        }
    };
}

for_tuples!(tuple_order);

impl<S: IntegerLane, const N: usize> TypeDispatch<Val<[S; N]>> {
    /// Restricts the bounds of `min`, `max` and `clamp` to scalars, which Rust gives no meaning.
    pub fn dispatch_order(self) -> IntegerArrayReceiver<S, N> {
        IntegerArrayReceiver(self.0)
    }

    /// Rejects a rotation: Rust rotates the elements of an array, and `Val` the bits of each lane.
    pub fn dispatch_rotation(self) -> RotatedArrayReceiver<[S; N]> {
        RotatedArrayReceiver(self.0)
    }
}

impl<T, const N: usize> TypeDispatch<Val<[T; N]>> {
    /// Rejects `a.lt(b)` and the like where `b` is a reference, which Rust compares as a whole.
    pub fn dispatch_lane_comparison(self) -> Val<[T; N]>
    where
        T: LaneComparison,
    {
        self.0
    }
}

/// No type implements this trait.
#[diagnostic::on_unimplemented(
    message = "in Rust, this method compares whole arrays, since its argument is a reference",
    note = "to compare lane by lane, dereference the argument with `*`; to compare whole arrays, write `==`"
)]
pub trait LaneComparison {}

impl<T: Number + Ord> TypeDispatch<Val<T>> {
    /// Gives `min`, `max` and `clamp` Rust's meaning, also where `T` is a type parameter.
    pub fn dispatch_total_order(self) -> NumberReceiver<T, true> {
        NumberReceiver(self.0)
    }
}

impl<T: Number> TypeDispatch<Val<T>> {
    /// Rejects `min`, `max` and `clamp` once a type parameter is instantiated as an integer array.
    pub fn dispatch_generic_order(self) -> NumberReceiver<T, false> {
        NumberReceiver(self.0)
    }
}

/// The receiver of `min`, `max` or `clamp`. `IS_ORD` is whether the caller can prove `T: Ord`.
#[derive(Debug)]
pub struct NumberReceiver<T, const IS_ORD: bool>(Val<T>);

impl<T: Number, const IS_ORD: bool> NumberReceiver<T, IS_ORD> {
    /// Whether Rust would compare the receiver with a `Bound` lexicographically.
    const fn is_lexicographic<Bound: Operand<T>>() -> bool {
        let is_lexicographic = T::LEN > 1 && T::Lane::SCALAR.is_integer() && !Bound::IS_LANE;
        assert!(
            IS_ORD || !is_lexicographic,
            "in Rust, `min`, `max` and `clamp` order integer arrays lexicographically; for that, bound \
             the type parameter by `Ord`; to work lane by lane, write `min_lanes` or `max_lanes`"
        );
        is_lexicographic
    }

    /// See [`Val::min`] and [`Ord::min`].
    #[track_caller]
    pub fn min<Bound: Operand<T>>(self, bound: Bound) -> Val<T> {
        match const { Self::is_lexicographic::<Bound>() } {
            true => extremum(BinaryOp::Min, self.0, bound.operand()),
            false => self.0.min(bound),
        }
    }

    /// See [`Val::max`] and [`Ord::max`].
    #[track_caller]
    pub fn max<Bound: Operand<T>>(self, bound: Bound) -> Val<T> {
        match const { Self::is_lexicographic::<Bound>() } {
            true => extremum(BinaryOp::Max, self.0, bound.operand()),
            false => self.0.max(bound),
        }
    }

    /// See [`Val::clamp`] and [`Ord::clamp`].
    #[track_caller]
    pub fn clamp<Bound: Operand<T>>(self, low: Bound, high: impl Operand<T>) -> Val<T> {
        if !const { Self::is_lexicographic::<Bound>() } {
            return self.0.clamp(low, high);
        }
        let (low, high) = (low.operand(), high.operand());
        (!is_array_less(high, low)).assert("min <= max");
        extremum(BinaryOp::Min, extremum(BinaryOp::Max, self.0, low), high)
    }
}

/// A scalar bound, which applies to every lane.
#[diagnostic::on_unimplemented(
    message = "in Rust, `min`, `max` and `clamp` order integer arrays lexicographically",
    note = "to work lane by lane, write `min_lanes` or `max_lanes`; for Rust's order, write `cmp::min` or `cmp::max`"
)]
pub trait LaneBound {}

#[diagnostic::do_not_recommend]
impl<S: Primitive> LaneBound for Val<S> {}

/// An integer array that is the receiver of `min`, `max` or `clamp`.
#[derive(Debug)]
pub struct IntegerArrayReceiver<S, const N: usize>(Val<[S; N]>);

impl<S: IntegerLane, const N: usize> IntegerArrayReceiver<S, N> {
    /// See [`Val::min`].
    #[track_caller]
    pub fn min(self, bound: impl LaneBound + Operand<[S; N]>) -> Val<[S; N]> {
        self.0.min(bound)
    }

    /// See [`Val::max`].
    #[track_caller]
    pub fn max(self, bound: impl LaneBound + Operand<[S; N]>) -> Val<[S; N]> {
        self.0.max(bound)
    }

    /// See [`Val::clamp`].
    #[track_caller]
    pub fn clamp(
        self,
        low: impl LaneBound + Operand<[S; N]>,
        high: impl Operand<[S; N]>,
    ) -> Val<[S; N]> {
        self.0.clamp(low, high)
    }
}

/// No type implements this trait.
#[diagnostic::on_unimplemented(
    message = "in Rust, `rotate_left` and `rotate_right` move the elements of an array, which kernels do not",
    label = "rotates an array",
    note = "list the elements, as in `a = [a[1], a[2], a[0]]`; to rotate the bits of each, write `a.map(|x| x.rotate_left(n))`"
)]
pub trait ElementCount {}

/// An integer array that is the receiver of `rotate_left` or `rotate_right`.
#[derive(Debug)]
pub struct RotatedArrayReceiver<A>(Val<A>);

impl<A> RotatedArrayReceiver<A> {
    /// Cannot be called.
    pub fn rotate_left(self, _: impl ElementCount) -> Val<A> {
        self.0
    }

    /// Cannot be called.
    pub fn rotate_right(self, _: impl ElementCount) -> Val<A> {
        self.0
    }
}
