//! The Rust types that kernels can work on.

use std::sync::Arc;

use half::f16;

use crate::{Field, Lazy, Scalar, StructType, Type};

/// A Rust type with a kernel [`Type`]: scalars, arrays, and structs that derive it.
#[diagnostic::on_unimplemented(
    message = "kernels cannot work on `{Self}`",
    note = "use a number, `bool`, an array, or a struct with `#[derive(Clone, Copy, rowforge::Element)]` and `#[repr(C)]`",
    note = "a kernel takes a table of any length as a buffer: `&[T]`, or `Gather<T, RANK>`"
)]
pub trait Element: Copy + Send + Sync + 'static {
    /// The type and its layout.
    fn ty() -> Type;
    /// Stores `self` at the start of `bytes`, in the layout of [`ty`](Self::ty).
    fn write(&self, bytes: &mut [u8]);
    /// The value at the start of `bytes`.
    fn read(bytes: &[u8]) -> Self;

    /// The bytes of `self`, with zeros for padding.
    fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = vec![0; size_of::<Self>()];
        self.write(&mut bytes);
        bytes
    }
}

/// An [`Element`] that is one [`Scalar`].
pub trait Primitive: Element {
    /// The scalar type.
    const SCALAR: Scalar;
}

macro_rules! numbers {
    ($($rust:ident $scalar:ident)*) => {$(
        impl Primitive for $rust {
            const SCALAR: Scalar = Scalar::$scalar;
        }

        impl Element for $rust {
            #[inline]
            fn ty() -> Type {
                Type::Scalar(Self::SCALAR)
            }

            #[inline]
            fn write(&self, bytes: &mut [u8]) {
                bytes[..size_of::<Self>()].copy_from_slice(&self.to_le_bytes());
            }

            #[inline]
            fn read(bytes: &[u8]) -> Self {
                Self::from_le_bytes(std::array::from_fn(|index| bytes[index]))
            }
        }
    )*};
}

numbers!(i8 I8 i16 I16 i32 I32 i64 I64 u8 U8 u16 U16 u32 U32 u64 U64 f32 F32 f64 F64);
#[cfg(target_pointer_width = "64")]
numbers!(isize I64 usize U64);
#[cfg(target_pointer_width = "32")]
numbers!(isize I32 usize U32);

impl Primitive for bool {
    const SCALAR: Scalar = Scalar::Bool;
}

impl Element for bool {
    fn ty() -> Type {
        Type::Scalar(Scalar::Bool)
    }

    fn write(&self, bytes: &mut [u8]) {
        bytes[0] = u8::from(*self);
    }

    fn read(bytes: &[u8]) -> Self {
        bytes[0] != 0
    }
}

impl<T: Element, const N: usize> Element for [T; N] {
    #[inline]
    fn ty() -> Type {
        const { assert!(N <= u32::MAX as usize, "an array has fewer than 2^32 elements") };
        Type::array(T::ty(), N as u32)
    }

    fn write(&self, bytes: &mut [u8]) {
        for (index, element) in self.iter().enumerate() {
            element.write(&mut bytes[index * size_of::<T>()..]);
        }
    }

    fn read(bytes: &[u8]) -> Self {
        std::array::from_fn(|index| T::read(&bytes[index * size_of::<T>()..]))
    }
}

/// Three channels padded to four, as in RGBX pixels and RenderScript's 3-vectors. A kernel that writes
/// one stores zero in the fourth element.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(transparent)]
pub struct Padded<T>(pub [T; 4]);

impl<T: Primitive> Element for Padded<T> {
    fn ty() -> Type {
        static TYPES: Lazy<[Type; 11]> = Lazy::new(|| {
            Scalar::ALL.map(|scalar| {
                let ty = Type::Vector(scalar, 3);
                let fields = vec![Field { name: "channels".into(), offset: 0, ty }];
                let name = format!("Padded<{scalar}>");
                Type::Struct(Arc::new(StructType { name, size: 4 * scalar.size(), fields }))
            })
        });
        TYPES[T::SCALAR as usize].clone()
    }

    fn write(&self, bytes: &mut [u8]) {
        self.0.write(bytes);
    }

    fn read(bytes: &[u8]) -> Self {
        Self(Element::read(bytes))
    }
}

/// A pixel in 16 bits: red in the top five, green in the next six, blue in the low five.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Rgb565(pub u16);

/// Types that kernels store as 16 opaque bits and convert to compute on.
macro_rules! storage {
    ($($rust:ident: $to_bits:expr, $from_bits:expr;)*) => {$(
        impl $crate::Element for $rust {
            fn ty() -> $crate::Type {
                use $crate::{Lazy, Type};

                static TYPE: Lazy<Type> =
                    Lazy::new(|| Type::structure(stringify!($rust), [("bits", u16::ty())]));
                TYPE.clone()
            }

            fn write(&self, bytes: &mut [u8]) {
                u16::write(&$to_bits(*self), bytes);
            }

            fn read(bytes: &[u8]) -> Self {
                $from_bits(u16::read(bytes))
            }
        }
    )*};
}

#[cfg(feature = "half")]
pub(crate) use storage;

storage! {
    f16: f16::to_bits, f16::from_bits;
    Rgb565: |pixel: Rgb565| pixel.0, Rgb565;
}
