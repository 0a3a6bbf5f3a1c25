//! Range values, which are the standard library's ranges of [`Val`]s, and `contains`.

use std::ops::{self, Bound, RangeBounds};

use super::{
    Countable, Equality, IntoSequence, Load, NamedItem, Ordered, Sequence, compare, range,
};
use crate::op::CompareOp;
use crate::typed::{Lanes, Val};

/// A receiver of `contains`.
#[diagnostic::on_unimplemented(
    message = "kernels cannot call `contains` on `{Self}`",
    note = "it takes a range of numbers, or an array of numbers"
)]
pub trait Contains {
    /// The value that is searched for.
    type Item;

    /// `self.contains(&item)`.
    #[track_caller]
    fn contains(&self, item: Self::Item) -> Val<bool>;
}

#[diagnostic::do_not_recommend]
impl<T: Lanes, const N: usize> Contains for Val<[T; N]> {
    type Item = Val<T>;

    fn contains(&self, item: Val<T>) -> Val<bool> {
        self.map(|element| element.equal(item)).any()
    }
}

#[track_caller]
fn is_in_range<T: Ordered>(range: &impl RangeBounds<Val<T>>, item: Val<T>) -> Val<bool> {
    let test = |bound: Bound<&Val<T>>, inclusive, exclusive| match bound {
        Bound::Included(&bound) => Some(compare(inclusive, item, bound)),
        Bound::Excluded(&bound) => Some(compare(exclusive, item, bound)),
        Bound::Unbounded => None,
    };
    let lower = test(range.start_bound(), CompareOp::Ge, CompareOp::Gt);
    let upper = test(range.end_bound(), CompareOp::Le, CompareOp::Lt);
    lower.into_iter().chain(upper).reduce(|a, b| a & b).unwrap_or_else(|| Val::new(true))
}

/// Each range type, and the conversion of a constant of that type.
macro_rules! ranges {
    ($($range:ident |$constant:ident| $staged:expr;)*) => {$(
        #[diagnostic::do_not_recommend]
        impl<T: Ordered> Contains for ops::$range<Val<T>> {
            type Item = Val<T>;

            fn contains(&self, item: Val<T>) -> Val<bool> {
                is_in_range(self, item)
            }
        }

        impl<T> Load for ops::$range<Val<T>> {
            type Value = Self;

            fn load(self) -> Self {
                self
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Ordered> NamedItem for ops::$range<T> {
            type Place = ops::$range<Val<T>>;

            fn place(&self) -> Self::Place {
                let $constant = self;
                $staged
            }
        }
    )*};
}

ranges! {
    Range |range| Val::new(range.start)..Val::new(range.end);
    RangeInclusive |range| Val::new(*range.start())..=Val::new(*range.end());
    RangeFrom |range| Val::new(range.start)..;
    RangeTo |range| ..Val::new(range.end);
    RangeToInclusive |range| ..=Val::new(range.end);
}

#[diagnostic::do_not_recommend]
impl<I: Countable> IntoSequence for ops::Range<Val<I>> {
    type Item = Val<I>;

    fn items(self) -> Sequence<Val<I>> {
        range(self.start, self.end, false)
    }
}

#[diagnostic::do_not_recommend]
impl<I: Countable> IntoSequence for ops::RangeInclusive<Val<I>> {
    type Item = Val<I>;

    fn items(self) -> Sequence<Val<I>> {
        range(*self.start(), *self.end(), true)
    }
}
