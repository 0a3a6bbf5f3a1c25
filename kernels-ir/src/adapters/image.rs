//! The pixel types of `image`, each with the `Type` of its channels.

use image::{Luma, LumaA, Rgb, Rgba};

use crate::macro_support::Convert;
use crate::sample::{Channel, Texel};
use crate::typed::{IntoVal, Struct, Val, Var};
use crate::{Element, Type};

/// The single field of a pixel: its array of channels.
#[derive(Clone, Copy, Debug)]
pub struct PixelFields<A>(pub A);

/// Takes each pixel type, its channel count, and the type whose `Type` it has.
macro_rules! pixels {
    ($($pixel:ident $len:literal $cell:ty;)*) => {$(
        impl<T: Element> Element for $pixel<T> {
            fn ty() -> Type {
                <$cell>::ty()
            }

            fn write(&self, bytes: &mut [u8]) {
                self.0.write(bytes);
            }

            fn read(bytes: &[u8]) -> Self {
                Self(Element::read(bytes))
            }
        }

        impl<C: Channel> Texel for $pixel<C> {}

        #[diagnostic::do_not_recommend]
        impl<T: Element> Convert<$pixel<T>> for [T; $len] {
            fn convert(channels: Val<Self>) -> Val<$pixel<T>> {
                PixelFields(channels).into_val()
            }
        }
    )*};
}

pixels! {
    Luma 1 T;
    LumaA 2 [T; 2];
    Rgb 3 [T; 3];
    Rgba 4 [T; 4];
}

macro_rules! fields {
    ($($pixel:ident $len:literal)*) => {$(
        impl<T: Element> Struct for $pixel<T> {
            type Vals = PixelFields<Val<[T; $len]>>;
            type Vars = PixelFields<Var<[T; $len]>>;

            fn vals(whole: Val<Self>) -> Self::Vals {
                PixelFields(Val::wrap(whole.value()))
            }

            fn vars(whole: Var<Self>) -> Self::Vars {
                PixelFields(Var::from_place(whole.place()))
            }
        }

        impl<T: Element> IntoVal<$pixel<T>> for PixelFields<Val<[T; $len]>> {
            fn into_val(self) -> Val<$pixel<T>> {
                Val::wrap(self.0.value())
            }
        }
    )*};
}

fields!(LumaA 2 Rgb 3 Rgba 4);

/// A grey pixel is a scalar, so no place holds an array of its channels.
impl<T: Element> Struct for Luma<T> {
    type Vals = PixelFields<Val<[T; 1]>>;
    type Vars = Var<T>;

    fn vals(whole: Val<Self>) -> Self::Vals {
        PixelFields(Val::from_array([Val::wrap(whole.value())]))
    }

    fn vars(whole: Var<Self>) -> Var<T> {
        Var::from_place(whole.place())
    }
}

impl<T: Element> IntoVal<Luma<T>> for PixelFields<Val<[T; 1]>> {
    fn into_val(self) -> Val<Luma<T>> {
        Val::wrap(self.0.get(0).value())
    }
}
