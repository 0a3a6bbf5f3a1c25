//! `array[index]` and `buffer[at]`.

use super::{Assign, Load, folding};
use crate::typed::{Gather, IntegerLane, Scatter, Tally, Val, Var, with_builder};
use crate::{Element, Primitive, Scalar, Value};

/// An index that was written as `number as usize`. It keeps the width of `number`, because 64-bit
/// arithmetic takes more instructions.
#[derive(Clone, Copy, Debug)]
pub struct NarrowIndex(Value);

/// `number as usize`, as an index. The result is in range exactly if the `usize` would be.
#[track_caller]
pub fn narrow_index<T: Primitive>(number: Val<T>) -> NarrowIndex {
    match T::SCALAR.is_integer() {
        true => NarrowIndex(number.value()),
        false => NarrowIndex(folding::cast(number.value(), Scalar::U32)),
    }
}

/// An index of any integer type.
#[diagnostic::on_unimplemented(
    message = "an index must be an integer, but this is `{Self}`",
    note = "convert a number with `as usize`; to take part of an array, list its elements"
)]
pub trait Subscript: Copy {
    /// The index, for the dynamic builder.
    fn subscript(self) -> Value;
}

#[diagnostic::do_not_recommend]
impl<I: IntegerLane> Subscript for Val<I> {
    fn subscript(self) -> Value {
        self.value()
    }
}

#[diagnostic::do_not_recommend]
impl Subscript for NarrowIndex {
    fn subscript(self) -> Value {
        self.0
    }
}

/// The coordinates of a cell.
#[diagnostic::on_unimplemented(
    message = "a buffer of {RANK} dimensions needs {RANK} integers as its index, but this is `{Self}`",
    note = "write `buffer[x]`, `buffer[(x, y)]` or `buffer[(x, y, z)]`"
)]
pub trait Coordinates<const RANK: usize> {
    /// The coordinates, x first.
    #[track_caller]
    fn coordinates(self) -> [Value; RANK];
}

#[diagnostic::do_not_recommend]
impl<X: Subscript> Coordinates<1> for X {
    fn coordinates(self) -> [Value; 1] {
        [self.subscript()]
    }
}

#[diagnostic::do_not_recommend]
impl<X: Subscript, Y: Subscript> Coordinates<2> for (X, Y) {
    fn coordinates(self) -> [Value; 2] {
        [self.0.subscript(), self.1.subscript()]
    }
}

#[diagnostic::do_not_recommend]
impl<X: Subscript, Y: Subscript, Z: Subscript> Coordinates<3> for (X, Y, Z) {
    fn coordinates(self) -> [Value; 3] {
        [self.0.subscript(), self.1.subscript(), self.2.subscript()]
    }
}

#[diagnostic::do_not_recommend]
impl<I: IntegerLane, const RANK: usize> Coordinates<RANK> for Val<[I; RANK]> {
    fn coordinates(self) -> [Value; RANK] {
        self.to_array().map(Val::value)
    }
}

/// An array or a buffer that takes an index of type `I`.
#[diagnostic::on_unimplemented(
    message = "cannot index into `{Self}`",
    note = "a plain parameter is one cell; to read other cells, declare it as `Gather<T, RANK>`"
)]
pub trait IndexAccess<I> {
    /// A value or a place.
    type Element;

    /// The element at `index`.
    #[track_caller]
    fn index(self, index: I) -> Self::Element;
}

/// `array[index]`. With `A::Element` as the result type, rustc would report each error twice.
#[track_caller]
pub fn index<A: IndexAccess<I, Element = E>, I, E>(array: A, index: I) -> E {
    array.index(index)
}

/// An array or a buffer, which has a `len`.
#[diagnostic::on_unimplemented(message = "`{Self}` has no `len`; only arrays and buffers do")]
pub trait Length {
    /// The number of elements along x.
    #[track_caller]
    fn length(self) -> Val<usize>;
}

macro_rules! indexed {
    ($($kind:ty [$len:ident] by $index:path => $element:ty:
        |$this:ident, $at:ident| $get:expr, $length:expr;)*
    ) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Element, const $len: usize> Length for $kind {
            fn length(self) -> Val<usize> {
                let $this = self;
                $length
            }
        }

        impl<T: Element, I: $index, const $len: usize> IndexAccess<I> for $kind {
            type Element = $element;

            fn index(self, $at: I) -> $element {
                let $this = self;
                $get
            }
        }
    )*};
}

indexed! {
    Val<[T; N]> [N] by Subscript => Val<T>: |_array, index|
        _array.element_at(index.subscript()),
        Val::new(N);
    Var<[T; N]> [N] by Subscript => Var<T>: |_array, index|
        Var::from_place(with_builder(|b| b.place_index(_array.place(), index.subscript()))),
        Val::new(N);
    Gather<T, RANK> [RANK] by Coordinates<RANK> => Val<T>: |buffer, at|
        buffer.storage().read(&at.coordinates()),
        buffer.width().cast::<u32>().cast();
    Scatter<T, RANK> [RANK] by Coordinates<RANK> => ScatterCell<T, RANK>: |buffer, at|
        ScatterCell(buffer, at.coordinates()),
        buffer.width().cast::<u32>().cast();
}

/// A cell of a scatter buffer.
#[derive(Clone, Copy, Debug)]
pub struct ScatterCell<T, const RANK: usize>(Scatter<T, RANK>, [Value; RANK]);

impl<T: Element, const RANK: usize> Load for ScatterCell<T, RANK> {
    type Value = Val<T>;

    fn load(self) -> Val<T> {
        self.0.storage().read(&self.1)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Element, const RANK: usize> Assign for ScatterCell<T, RANK> {
    fn assign(self, value: Val<T>) {
        self.0.storage().write(&self.1, value);
    }
}

/// `tally[counter] += amount`.
#[track_caller]
pub fn add_to_tally(amount: Val<u32>, tally: Tally, counter: impl Subscript) {
    with_builder(|b| b.write(tally.buffer(), &[counter.subscript()], amount.value()));
}

/// `array.swap(first, second)`.
#[track_caller]
pub fn swap_elements<A, I, J, P: Assign>(array: A, first: I, second: J)
where
    A: IndexAccess<I, Element = P> + IndexAccess<J, Element = P> + Copy,
{
    super::swap(array.index(first), array.index(second));
}
