//! `mint`'s vectors and matrices as cells.

use crate::Plain;

macro_rules! plain {
    ($($name:ident)*) => {$(
        // SAFETY: the type is `repr(C)` with public fields of one type, so it has the layout of the
        // array whose `Type` it has.
        unsafe impl<T: Plain> Plain for mint::$name<T> {}
    )*};
}

plain!(Vector2 Vector3 Vector4 Point2 Point3 ColumnMatrix2 ColumnMatrix3 ColumnMatrix4);
