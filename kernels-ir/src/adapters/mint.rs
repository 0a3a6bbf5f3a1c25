//! The vectors, points and square matrices of `mint`, which are arrays of their fields.

use mint::{
    ColumnMatrix2, ColumnMatrix3, ColumnMatrix4, Point2, Point3, RowMatrix2, RowMatrix3,
    RowMatrix4, Vector2, Vector3, Vector4,
};

use crate::macro_support::Convert;
use crate::math::Matrix;
use crate::typed::{IntoVal, Struct, Val, Var};
use crate::{Element, Type};

/// Implements `from` and `into` between two Rust types that have the same `Type`.
macro_rules! convert_both_ways {
    ([$($generics:tt)*] $first:ty, $second:ty) => {
        convert_both_ways!(@one [$($generics)*] $first, $second);
        convert_both_ways!(@one [$($generics)*] $second, $first);
    };
    (@one [$($generics:tt)*] $from:ty, $to:ty) => {
        #[diagnostic::do_not_recommend]
        impl<$($generics)*> Convert<$to> for $from {
            fn convert(value: Val<Self>) -> Val<$to> {
                Val::wrap(value.value())
            }
        }
    };
}

/// Takes each type, its equivalent array, the number and type of its fields, and a struct with those
/// field names.
macro_rules! arrays {
    ($($name:ident $plain:ty: $len:literal $field:ty, in $fields:ident;)*) => {$(
        impl<T: Element> Element for $name<T> {
            fn ty() -> Type {
                <$plain>::ty()
            }

            fn write(&self, bytes: &mut [u8]) {
                <$plain>::from(*self).write(bytes);
            }

            fn read(bytes: &[u8]) -> Self {
                <$plain>::read(bytes).into()
            }
        }

        convert_both_ways!([T: Element] $name<T>, $plain);

        impl<T: Element> Struct for $name<T> {
            type Vals = $fields<Val<$field>>;
            type Vars = $fields<Var<$field>>;

            fn vals(whole: Val<Self>) -> Self::Vals {
                Val::<[$field; $len]>::wrap(whole.value()).to_array().into()
            }

            fn vars(whole: Var<Self>) -> Self::Vars {
                let array = Var::<[$field; $len]>::from_place(whole.place());
                std::array::from_fn::<_, $len, _>(|index| array.element(index)).into()
            }
        }

        impl<T: Element> IntoVal<$name<T>> for $fields<Val<$field>> {
            fn into_val(self) -> Val<$name<T>> {
                Val::wrap(Val::<[$field; $len]>::from_array(self.into()).value())
            }
        }
    )*};
}

arrays! {
    Vector2 [T; 2]: 2 T, in Vector2;
    Vector3 [T; 3]: 3 T, in Vector3;
    Vector4 [T; 4]: 4 T, in Vector4;
    Point2 [T; 2]: 2 T, in Point2;
    Point3 [T; 3]: 3 T, in Point3;
    ColumnMatrix2 [[T; 2]; 2]: 2 Vector2<T>, in Vector2;
    ColumnMatrix3 [[T; 3]; 3]: 3 Vector3<T>, in Vector3;
    ColumnMatrix4 [[T; 4]; 4]: 4 Vector4<T>, in Vector4;
}

macro_rules! matrices {
    ($($len:literal $by_columns:ident $by_rows:ident;)*) => {$(
        convert_both_ways!([] $by_columns<f32>, Matrix<$len>);

        impl From<$by_columns<f32>> for Matrix<$len> {
            fn from(matrix: $by_columns<f32>) -> Self {
                Self(matrix.into())
            }
        }

        impl From<$by_rows<f32>> for Matrix<$len> {
            fn from(matrix: $by_rows<f32>) -> Self {
                $by_columns::from(matrix).into()
            }
        }

        impl From<Matrix<$len>> for $by_columns<f32> {
            fn from(matrix: Matrix<$len>) -> Self {
                matrix.0.into()
            }
        }
    )*};
}

matrices! {
    2 ColumnMatrix2 RowMatrix2;
    3 ColumnMatrix3 RowMatrix3;
    4 ColumnMatrix4 RowMatrix4;
}
