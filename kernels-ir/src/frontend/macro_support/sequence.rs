//! `for` loops and their iterators.

use std::fmt;

use super::folding::{binary, cast, compare, constant_bits_of, integer, lane};
use super::{IndexAccess, JumpLabel, Load, ScatterCell};
use crate::op::{BinaryOp, CompareOp};
use crate::typed::{Gather, IntegerLane, Scatter, Val, Var, flow, with_builder};
use crate::{Element, Label, Primitive, Scalar, Value};

/// The maximum trip count of a loop that is unrolled, which makes its indices constants.
const MAX_UNROLL_TRIP_COUNT: u64 = 16;
/// Unrolling stops if the remaining iterations would add more operations than this.
const MAX_UNROLLED_OPERATIONS: u64 = 2048;

/// Items that are numbered from 0 to `last`, unless there are none.
pub struct Sequence<T> {
    is_empty: Value,
    /// A `u32`, or a `u64` for a range of 64-bit integers.
    last: Value,
    item: Box<dyn Fn(Value) -> T>,
    /// The bounds of a range without adapters, whose loop counter is the item.
    range: Option<CountedRange<T>>,
}

struct CountedRange<T> {
    start: Value,
    end: Value,
    inclusive: bool,
    item: fn(Value) -> T,
}

impl<T> fmt::Debug for Sequence<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sequence").field("last", &self.last).finish_non_exhaustive()
    }
}

/// An integer type that a range can iterate over.
#[diagnostic::on_unimplemented(
    message = "a `for` loop cannot iterate over a range of `{Self}`",
    note = "iterate over integers and convert each with `as`, or write a `while` loop"
)]
pub trait Countable: Primitive {}

#[diagnostic::do_not_recommend]
impl<I: IntegerLane> Countable for I {}

/// `start..end`, or `start..=end`.
#[track_caller]
pub fn range<I: Countable>(start: Val<I>, end: Val<I>, inclusive: bool) -> Sequence<Val<I>> {
    let (start, end) = (start.value(), end.value());
    let last = binary(BinaryOp::Sub, end, integer(end, (!inclusive).into()));
    let last = cast(binary(BinaryOp::Sub, last, start), I::SCALAR.unsigned());
    Sequence {
        is_empty: compare(if inclusive { CompareOp::Lt } else { CompareOp::Le }, end, start),
        last: if I::SCALAR.size() < 4 { cast(last, Scalar::U32) } else { last },
        item: Box::new(move |at| Val::wrap(binary(BinaryOp::Add, start, cast(at, I::SCALAR)))),
        range: Some(CountedRange { start, end, inclusive, item: Val::wrap }),
    }
}

/// A value that a `for` loop can iterate over.
#[diagnostic::on_unimplemented(
    message = "a `for` loop cannot iterate over `{Self}`",
    note = "loop over a range with both ends, an array or a buffer of one dimension"
)]
pub trait IntoSequence {
    /// A value or a place.
    type Item;

    /// The sequence of the items.
    #[track_caller]
    fn items(self) -> Sequence<Self::Item>;
}

#[track_caller]
pub(super) fn elements<A>(array: A, len: Val<i32>) -> Sequence<A::Element>
where
    A: IndexAccess<Val<i32>, Element: 'static> + Copy + 'static,
{
    range(Val::new(0), len, false).map(move |at| array.index(at))
}

#[diagnostic::do_not_recommend]
impl<T: Element, const N: usize> IntoSequence for Val<[T; N]> {
    type Item = Val<T>;

    fn items(self) -> Sequence<Val<T>> {
        elements(self, Val::new(N as i32))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, const N: usize> IntoSequence for Var<[T; N]> {
    type Item = Var<T>;

    fn items(self) -> Sequence<Var<T>> {
        elements(self, Val::new(N as i32))
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> IntoSequence for Gather<T, 1> {
    type Item = Val<T>;

    fn items(self) -> Sequence<Val<T>> {
        elements(self, self.width())
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element> IntoSequence for Scatter<T, 1> {
    type Item = ScatterCell<T, 1>;

    fn items(self) -> Sequence<Self::Item> {
        elements(self, self.width())
    }
}

/// The jumps in the body of a `for` loop that target that loop.
#[derive(Clone, Copy, Debug)]
pub struct LoopJumps {
    /// Whether there is a `break`.
    pub breaks: bool,
    /// Whether there is a `continue`.
    pub continues: bool,
}

impl<T: 'static> Sequence<T> {
    fn map<U>(self, transform: impl Fn(T) -> U + Copy + 'static) -> Sequence<U> {
        let Self { is_empty, last, item, .. } = self;
        Sequence { is_empty, last, item: Box::new(move |at| transform(item(at))), range: None }
    }

    /// As [`Iterator::copied`]: loads each item that is a place.
    pub fn copied(self) -> Sequence<T::Value>
    where
        T: Load,
    {
        self.map(T::load)
    }

    /// As [`Iterator::rev`].
    pub fn rev(self) -> Self {
        let Self { is_empty, last, item, .. } = self;
        let item = Box::new(move |at| item(binary(BinaryOp::Sub, last, cast(at, lane(last)))));
        Self { is_empty, last, item, range: None }
    }

    /// As [`Iterator::step_by`].
    #[track_caller]
    pub fn step_by(self, step: Val<usize>) -> Self {
        let Self { is_empty, last, item, .. } = self;
        step.ne(0).assert("step != 0");
        let is_small = constant_bits_of(step.value()).is_some_and(|step| step <= u32::MAX.into());
        let (step, counter_type) = (step.value(), lane(last));
        let wide_type = if is_small { counter_type } else { Scalar::U64 };
        Self {
            is_empty,
            last: cast(
                binary(BinaryOp::Div, cast(last, wide_type), cast(step, wide_type)),
                counter_type,
            ),
            item: Box::new(move |at| {
                item(binary(BinaryOp::Mul, cast(at, counter_type), cast(step, counter_type)))
            }),
            range: None,
        }
    }

    /// As [`Iterator::enumerate`].
    pub fn enumerate(self) -> Sequence<(Val<usize>, T)> {
        let Self { is_empty, last, item, .. } = self;
        let item = Box::new(move |at| (Val::wrap(cast(at, usize::SCALAR)), item(at)));
        Sequence { is_empty, last, item, range: None }
    }

    /// As [`Iterator::zip`].
    pub fn zip<U: 'static>(self, other: Sequence<U>) -> Sequence<(T, U)> {
        let wide_type = if lane(self.last) == Scalar::U64 { Scalar::U64 } else { lane(other.last) };
        Sequence {
            is_empty: binary(BinaryOp::Or, self.is_empty, other.is_empty),
            last: binary(BinaryOp::Min, cast(self.last, wide_type), cast(other.last, wide_type)),
            item: Box::new(move |at| ((self.item)(at), (other.item)(at))),
            range: None,
        }
    }

    /// Emits the loop, unrolled if its trip count is a small constant.
    #[track_caller]
    pub fn for_each(self, jumps: LoopJumps, mut body: impl FnMut(T, JumpLabel<()>)) {
        let trip_count = match (constant_bits_of(self.is_empty), constant_bits_of(self.last)) {
            (Some(0), Some(last)) if last < MAX_UNROLL_TRIP_COUNT && !jumps.breaks => last + 1,
            _ => 0,
        };
        let operations = || with_builder(|b| Ok(b.operations() as u64));
        let mut unrolled_count = 0;
        while unrolled_count < trip_count {
            let before = operations();
            let iteration = jumps.continues.then(|| with_builder(|b| b.begin_block()));
            body(
                (self.item)(integer(self.last, unrolled_count)),
                JumpLabel::of_iteration(iteration.unwrap_or_default()),
            );
            iteration.inspect(|_| flow::end());
            unrolled_count += 1;
            if unrolled_count == trip_count {
                return;
            }
            if operations().saturating_sub(before) * (trip_count - unrolled_count)
                > MAX_UNROLLED_OPERATIONS
            {
                break;
            }
        }

        let mut count = |start, end, inclusive, item: &dyn Fn(Value) -> T| {
            let start = if unrolled_count == 0 {
                start
            } else {
                binary(BinaryOp::Add, start, integer(start, unrolled_count))
            };
            let (label, counter): (Label, _) = with_builder(|b| b.begin_for(start, end, inclusive));
            body(item(counter), JumpLabel::of_loop(label));
            flow::end();
        };
        match self.range {
            Some(CountedRange { start, end, inclusive, item }) => {
                count(start, end, inclusive, &item)
            }
            None => flow::if_(!Val::<bool>::wrap(self.is_empty), || {
                count(integer(self.last, 0), self.last, true, &self.item);
            }),
        }
    }
}
