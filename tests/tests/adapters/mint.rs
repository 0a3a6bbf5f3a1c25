//! `mint`'s vectors and matrices.

use glam::{Mat4, Vec3};
use mint::{ColumnMatrix4, Point3, RowMatrix2, Vector2, Vector3};
use rowforge::math::Matrix;
use rowforge::prelude::*;
use rowforge::{Error, Result};

#[rowforge::script]
mod scene {
    use mint::{ColumnMatrix4, Point3, Vector3};
    use rowforge::math::Matrix;

    pub static WIND: Vector3<f32> = Vector3 { x: 0.0, y: 0.0, z: 0.0 };

    #[kernel]
    pub fn transform(point: Point3<f32>, model: Uniform<ColumnMatrix4<f32>>) -> Point3<f32> {
        let model: Matrix<4> = model.into();
        (model * [point.x, point.y, point.z, 1.0]).swizzle(b"xyz").into()
    }

    #[kernel]
    pub fn drift(point: &mut Point3<f32>, model: Uniform<ColumnMatrix4<f32>>) {
        point.y += WIND.z;
        *point = Point3::<f32> { x: model.w.y, ..*point };
    }
}

#[test]
fn kernels_transform_points_as_glam_does() -> Result<()> {
    let model = Mat4::from_cols_array(&std::array::from_fn(|index| (index * index) as f32));
    let by_columns = ColumnMatrix4::from(model.to_cols_array_2d());
    let points = Vec::from_iter((0..40).map(|i| Point3::from([i, 2 * i, 7 - i].map(|x| x as f32))));

    let (script, mut transformed) = (scene::Script::load(&Context::new()?)?, points.clone());
    script.transform(&points, by_columns, &mut transformed)?;
    for (&point, &actual) in points.iter().zip(&transformed) {
        let expected = model * Vec3::from_array(point.into()).extend(1.0);
        assert_eq!(actual, expected.truncate().to_array().into());
    }

    let mut point = [Point3::from([1.0, 2.0, 3.0])];
    script.set_wind(Vector3::from([0.0, 0.0, 0.5]))?;
    script.drift(&mut point, by_columns)?;
    assert_eq!(point, [[model.w_axis.y, 2.5, 3.0].into()]);
    Ok(())
}

#[test]
fn a_row_major_matrix_is_transposed() {
    assert_eq!(
        Matrix::from(RowMatrix2::from([[1.0, 2.0], [3.0, 4.0]])).0,
        [[1.0, 3.0], [2.0, 4.0]]
    );
}

#[test]
fn a_view_is_cast_only_to_the_same_type() -> Result<()> {
    let vectors = [Vector2 { x: 1.0f32, y: 2.0 }];
    assert_eq!(vectors.as_view()?.cast::<[f32; 2]>()?.to_vec(), [[1.0, 2.0]]);
    assert!(matches!(vectors.as_view()?.cast::<[u32; 2]>(), Err(Error::TypeMismatch { .. })));
    Ok(())
}
