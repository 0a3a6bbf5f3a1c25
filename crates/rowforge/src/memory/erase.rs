//! Conversions to views whose element type is known only at run time.

use crate::{Allocation, AnyView, AnyViewMut, Plain, View, ViewMut};

macro_rules! erase {
    ($($any:ident: $ty:ty => |$this:ident| $view:expr;)*) => {$(
        impl<'a, T: Plain> From<$ty> for $any<'a> {
            #[inline]
            fn from($this: $ty) -> Self {
                $view.erase()
            }
        }
    )*};
}

erase! {
    AnyView: View<'a, T> => |view| view;
    AnyView: &'a ViewMut<'_, T> => |view| view.view();
    AnyView: &'a Allocation<T> => |allocation| allocation.view();
    AnyViewMut: ViewMut<'a, T> => |view| view;
    AnyViewMut: &'a mut ViewMut<'_, T> => |view| view.view_mut();
    AnyViewMut: &'a mut Allocation<T> => |allocation| allocation.view_mut();
}
