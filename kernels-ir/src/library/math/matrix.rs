//! Square matrices of `f32`.

use std::array::from_fn;
use std::ops::Mul;

use crate::typed::{IntoVal, Val, library, with_builder};
use crate::{Element, Type, Value};

/// An `N` by `N` matrix, as its columns: `self.0[column][row]`. Kernels take 2 to 4 for `N`.
///
/// ```
/// use rowforge_ir::math::Matrix;
/// use rowforge_ir::typed::Val;
/// use rowforge_ir::{Kernel, interpret};
///
/// let kernel = Kernel::build("transform", |k| {
///     let model = Val::translation([10.0, 0.0, 0.0]).rotate(90.0, [0.0, 0.0, 1.0]);
///     k.output("out", model.transform(k.input::<[f32; 2]>("point")));
/// })?;
/// let transformed: [f32; 4] = interpret::apply(&kernel, [1.0f32, 0.0])?;
/// assert_eq!(transformed, [10.0, 1.0, 0.0, 1.0]);
/// assert_eq!(Matrix::<2>::IDENTITY.0, [[1.0, 0.0], [0.0, 1.0]]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Matrix<const N: usize>(pub [[f32; N]; N]);

impl<const N: usize> Matrix<N> {
    /// The identity matrix.
    pub const IDENTITY: Self = {
        let (mut columns, mut index) = ([[0.0; N]; N], 0);
        while index < N {
            columns[index][index] = 1.0;
            index += 1;
        }
        Self(columns)
    };
}

/// To the dynamic builder, a matrix is an array of its columns.
impl<const N: usize> Element for Matrix<N> {
    fn ty() -> Type {
        const { assert!(2 <= N && N <= 4, "a matrix has 2, 3 or 4 columns") };
        <[[f32; N]; N]>::ty()
    }

    fn write(&self, bytes: &mut [u8]) {
        self.0.write(bytes);
    }

    fn read(bytes: &[u8]) -> Self {
        Self(Element::read(bytes))
    }
}

type MatrixEntry = Val<f32>;

/// The determinant of the entries in these columns and rows, by Laplace's expansion.
fn minor<const N: usize>(
    entries: &[[MatrixEntry; N]; N],
    columns: &[usize],
    rows: &[usize],
) -> MatrixEntry {
    let entry = |index: usize| entries[columns[0]][rows[index]];
    if rows.len() == 1 {
        return entry(0);
    }
    let sub_minor =
        |index| minor(entries, &columns[1..], &[&rows[..index], &rows[index + 1..]].concat());
    (1..rows.len()).fold(entry(0) * sub_minor(0), |sum, index| {
        if index % 2 == 0 { entry(index) } else { -entry(index) }.mul_add(sub_minor(index), sum)
    })
}

impl<const N: usize> Val<Matrix<N>> {
    /// The identity.
    #[track_caller]
    pub fn identity() -> Self {
        Val::new(Matrix::IDENTITY)
    }

    /// The matrix with these columns.
    #[track_caller]
    pub fn from_columns(columns: [Val<[f32; N]>; N]) -> Self {
        Self::from_fields(&columns.map(Val::value))
    }

    /// The columns, which can be indexed at run time.
    pub fn columns(self) -> Val<[[f32; N]; N]> {
        Val::wrap(self.value())
    }

    fn entries(self) -> [[MatrixEntry; N]; N] {
        self.columns().to_array().map(Val::to_array)
    }

    fn from_entries(mut entry: impl FnMut(usize, usize) -> MatrixEntry) -> Self {
        Self::from_columns(from_fn(|column| Val::from_array(from_fn(|row| entry(column, row)))))
    }

    /// The entry at `column` and `row`. The build fails if either is out of range.
    #[track_caller]
    pub fn entry(self, column: usize, row: usize) -> Val<f32> {
        self.columns().get(column).get(row)
    }

    /// A copy with `value` at `column` and `row`. The build fails if either is out of range.
    #[track_caller]
    pub fn with_entry(self, column: usize, row: usize, value: impl IntoVal<f32>) -> Self {
        library(|_| {
            let (_in_range, value) = (self.entry(column, row), value.into_val());
            Self::from_entries(
                |c, r| if (c, r) == (column, row) { value } else { self.entry(c, r) },
            )
        })
    }

    /// The transpose.
    #[track_caller]
    pub fn transpose(self) -> Self {
        library(|_| Self::from_entries(|column, row| self.entry(row, column)))
    }

    /// The determinant.
    #[track_caller]
    pub fn determinant(self) -> Val<f32> {
        let all: [usize; N] = from_fn(|index| index);
        library(|_| minor(&self.entries(), &all, &all))
    }

    /// The inverse, and whether the matrix is invertible. If the determinant is zero, subnormal or not
    /// finite, returns `self` and `false`.
    #[track_caller]
    pub fn inverse(self) -> (Self, Val<bool>) {
        library(|_| {
            let (entries, determinant) = (self.entries(), self.determinant());
            let without = |skipped| (0..N).filter(|&index| index != skipped).collect::<Vec<_>>();
            let scales = [1.0 / determinant, -1.0 / determinant];
            let inverse = Self::from_entries(|column, row| {
                minor(&entries, &without(row), &without(column)) * scales[(column + row) % 2]
            });
            let exists = determinant.is_normal();
            (exists.select(inverse, self), exists)
        })
    }

    /// The transpose of the [inverse](Self::inverse), which transforms normals, and whether the matrix
    /// is invertible.
    #[track_caller]
    pub fn inverse_transpose(self) -> (Self, Val<bool>) {
        let (inverse, exists) = self.inverse();
        (exists.select(inverse.transpose(), self), exists)
    }

    /// The product with a column vector. A shorter `vector` is extended with `z = 0` and `w = 1`.
    #[track_caller]
    pub fn transform<const M: usize>(self, vector: Val<[f32; M]>) -> Val<[f32; N]> {
        const { assert!(1 <= M && M <= N, "the vector length `M` must be in `1..=N`") };
        library(|_| {
            let column = |index| self.columns().get(index);
            let first = match M < N && N == 4 {
                true => column(0).mul_add(vector.get(0), column(3)),
                false => column(0) * vector.get(0),
            };
            (1..M).fold(first, |sum, index| column(index).mul_add(vector.get(index), sum))
        })
    }
}

/// Transforms of space, as in OpenGL. Angles are in degrees.
impl Val<Matrix<4>> {
    /// The identity, except for these entries.
    fn sparse<const K: usize>(entries: [((usize, usize), MatrixEntry); K]) -> Self {
        let set = |matrix: Self, ((column, row), value)| matrix.with_entry(column, row, value);
        entries.into_iter().fold(Self::identity(), set)
    }

    /// The translation by `offset`.
    #[track_caller]
    pub fn translation(offset: impl IntoVal<[f32; 3]>) -> Self {
        library(|_| Self::sparse::<3>(from_fn(|row| ((3, row), offset.into_val().get(row)))))
    }

    /// The scaling of each axis by its entry of `factors`.
    #[track_caller]
    pub fn scaling(factors: impl IntoVal<[f32; 3]>) -> Self {
        library(|_| Self::sparse::<3>(from_fn(|row| ((row, row), factors.into_val().get(row)))))
    }

    /// The right-handed rotation by `degrees` about `axis`, which need not have unit length.
    #[track_caller]
    pub fn rotation(degrees: impl IntoVal<f32>, axis: impl IntoVal<[f32; 3]>) -> Self {
        library(|_| {
            let (half_turns, axis) = (degrees.into_val() / 180.0, axis.into_val().normalize());
            let (sin, cos) = (half_turns.sin_pi(), half_turns.cos_pi());
            let (along, across) = (axis * (1.0 - cos), axis * sin);
            Self::sparse::<9>(from_fn(|index| {
                let (column, row) = (index / 3, index % 3);
                let skew = match (3 + row - column) % 3 {
                    0 => cos,
                    1 => across.get(3 - column - row),
                    _ => -across.get(3 - column - row),
                };
                ((column, row), along.get(column).mul_add(axis.get(row), skew))
            }))
        })
    }

    /// `self * translation(offset)`.
    #[track_caller]
    pub fn translate(self, offset: impl IntoVal<[f32; 3]>) -> Self {
        self * Self::translation(offset)
    }

    /// `self * scaling(factors)`.
    #[track_caller]
    pub fn scale(self, factors: impl IntoVal<[f32; 3]>) -> Self {
        self * Self::scaling(factors)
    }

    /// `self * rotation(degrees, axis)`.
    #[track_caller]
    pub fn rotate(self, degrees: impl IntoVal<f32>, axis: impl IntoVal<[f32; 3]>) -> Self {
        self * Self::rotation(degrees, axis)
    }

    /// The parallel projection of the box from `[left, bottom, near]` to `[right, top, far]`.
    #[track_caller]
    pub fn orthographic(low: impl IntoVal<[f32; 3]>, high: impl IntoVal<[f32; 3]>) -> Self {
        library(|_| {
            let (low, high) = (low.into_val(), high.into_val());
            let (scale, offset) =
                (Val::new([2.0, 2.0, -2.0]) / (high - low), (high + low) / (low - high));
            Self::sparse::<6>(from_fn(|index| match index.checked_sub(3) {
                None => ((index, index), scale.get(index)),
                Some(row) => ((3, row), offset.get(row)),
            }))
        })
    }

    /// The perspective projection of the frustum from `[left, bottom, near]` to `[right, top, far]`.
    #[track_caller]
    pub fn frustum(low: impl IntoVal<[f32; 3]>, high: impl IntoVal<[f32; 3]>) -> Self {
        library(|_| {
            let (low, high) = (low.into_val(), high.into_val());
            let [width, height, depth] = (low.get(2) * 2.0 / (high - low)).to_array();
            let [x, y, z] = ((high + low) / (high - low)).to_array();
            Self::sparse([
                ((0, 0), width),
                ((1, 1), height),
                ((2, 0), x),
                ((2, 1), y),
                ((2, 2), -z),
                ((2, 3), Val::new(-1.0)),
                ((3, 2), -depth * high.get(2)),
                ((3, 3), Val::new(0.0)),
            ])
        })
    }

    /// The centred [frustum](Self::frustum) with a vertical field of view of `degrees`, whose width
    /// is `aspect` times its height.
    #[track_caller]
    pub fn perspective(
        degrees: impl IntoVal<f32>,
        aspect: impl IntoVal<f32>,
        near: impl IntoVal<f32>,
        far: impl IntoVal<f32>,
    ) -> Self {
        library(|_| {
            let top = (degrees.into_val() / 360.0).tan_pi() * near.into_val();
            let right = top * aspect.into_val();
            let low = Val::from_array([-right, -top, near.into_val()]);
            Self::frustum(low, Val::from_array([right, top, far.into_val()]))
        })
    }
}

impl<const N: usize> Mul for Val<Matrix<N>> {
    type Output = Self;

    #[track_caller]
    fn mul(self, right: Self) -> Self {
        library(|_| Self::from_columns(right.columns().to_array().map(|column| self * column)))
    }
}

impl<const N: usize> Mul<Val<[f32; N]>> for Val<Matrix<N>> {
    type Output = Val<[f32; N]>;

    #[track_caller]
    fn mul(self, right: Self::Output) -> Self::Output {
        self.transform(right)
    }
}

/// [`transform`](Val::transform), for sizes that are run-time values.
pub(super) fn transform_any(ty: &Type, matrix: Value, vector: Value) -> Option<Value> {
    fn transform_sized<const N: usize, const M: usize>(matrix: Value, vector: Value) -> Value {
        Val::<Matrix<N>>::from_value(matrix).transform::<M>(Val::from_value(vector)).value()
    }
    let lanes = with_builder(|b| Ok(b.type_of(vector)?.leaf_count()));
    let transform = match (ty.elements()?.1, lanes) {
        (2, _) => transform_sized::<2, 2>,
        (3, 2) => transform_sized::<3, 2>,
        (3, _) => transform_sized::<3, 3>,
        (4, 2) => transform_sized::<4, 2>,
        (4, 3) => transform_sized::<4, 3>,
        (4, _) => transform_sized::<4, 4>,
        _ => return None,
    };
    Some(transform(matrix, vector))
}
