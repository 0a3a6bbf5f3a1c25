//! Vectors and matrices, against `f64` arithmetic and glam.

use glam::camera::rh::proj::opengl;
use glam::{DVec3, Mat3, Mat4, Vec3, Vec4};
use rowforge::math::Matrix;
use rowforge::typed::Val;
use rowforge_tests::maps::map;

use crate::inputs::SINGLE;

fn generate_vectors<const N: usize, const M: usize>() -> Vec<[[f32; N]; M]> {
    let mut rng = fastrand::Rng::with_seed(7);
    (0..300).map(|_| [(); M].map(|()| [(); N].map(|()| rng.f32() * 4.0 - 2.0))).collect()
}

#[track_caller]
fn assert_close(found: &[f32], expected: &[f32], tolerance: f32) {
    let scale = expected.iter().fold(1.0f32, |scale, x| scale.max(x.abs()));
    let is_close = found.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * scale);
    assert!(is_close && found.len() == expected.len(), "{found:?} is not {expected:?}");
}

#[test]
fn length_and_normalize_are_accurate_at_any_scale() {
    for scale in [1e-42, 1e-25, 1.0, 1e25, 5e37] {
        let inputs: Vec<[f32; 3]> =
            generate_vectors().into_iter().map(|[v]| v.map(|x: f32| x * scale)).collect();
        let outputs = map(&inputs, |v| {
            let [x, y, z] = v.normalize().to_array();
            Val::from_array([x, y, z, v.length()])
        });
        for (v, found) in inputs.into_iter().zip(outputs) {
            let v = Vec3::from(v).as_dvec3();
            let exact = v.normalize().extend(v.length()).to_array();
            assert!(
                (0..4).all(|i| SINGLE.error(found[i].into(), exact[i]) <= 2.5),
                "{v} {found:?}"
            );
        }
    }
    let zero = map(&[[0.0f32; 2]], |v| Val::from_array([v.normalize(), v.native_normalize()]));
    assert_eq!(zero, [[[0.0; 2]; 2]]);
}

#[test]
fn products_and_distances_agree_with_f64() {
    let inputs = generate_vectors::<3, 2>();
    let outputs = map(&inputs, |pair| {
        let [a, b] = pair.to_array();
        let scalars = Val::from_array([a.dot(b), a.distance(b), a.native_distance(b)]);
        Val::from_array([a.cross(b), scalars, a.native_normalize() * a.native_length()])
    });
    for (pair, [cross, scalars, restored]) in inputs.into_iter().zip(outputs) {
        let [a, b] = pair.map(|v| DVec3::from(Vec3::from(v)));
        assert!((0..3).all(|i| SINGLE.error(cross[i].into(), a.cross(b)[i]) <= 1.5));
        assert_close(&scalars, &[a.dot(b), a.distance(b), a.distance(b)].map(|x| x as f32), 3e-7);
        assert_close(&restored, &pair[0], 1e-5);
    }
    let crossed = map(&[[1.0f32, 0.0, 0.0, 5.0]], |x| x.cross([0.0, 1.0, 0.0, 7.0]));
    assert_eq!(crossed, [[0.0, 0.0, 1.0, 0.0]]);
}

#[test]
fn matrix_algebra_agrees_with_glam() {
    let inputs: Vec<_> = generate_vectors::<4, 4>().into_iter().map(Matrix).collect();
    let outputs = map(&inputs, |m| {
        let vectors = [
            m * Val::new([1.0, 2.0, 3.0, 4.0]),
            m.transform(Val::new([1.0, 2.0, 3.0])),
            m.transform(Val::new([1.0, 2.0])),
            Val::splat(m.determinant()),
        ];
        let product = m * m.transpose().with_entry(1, 2, 7.0);
        Val::from_array([
            product,
            m.inverse().0,
            m.inverse_transpose().0,
            Val::from_columns(vectors),
        ])
    });
    for (m, found) in inputs.into_iter().zip(outputs) {
        let m = Mat4::from_cols_array_2d(&m.0);
        let mut right = m.transpose();
        right.y_axis.z = 7.0;
        let [a, b, c] = [[1.0, 2.0, 3.0, 4.0], [1.0, 2.0, 3.0, 1.0], [1.0, 2.0, 0.0, 1.0]]
            .map(|v| m * Vec4::from(v));
        let vectors = Mat4::from_cols(a, b, c, Vec4::splat(m.determinant()));
        for (found, expected) in
            found.iter().zip([m * right, m.inverse(), m.inverse().transpose(), vectors])
        {
            assert_close(found.0.as_flattened(), &expected.to_cols_array(), 1e-3);
        }
    }
    let inputs: Vec<_> = generate_vectors::<3, 3>().into_iter().map(Matrix).collect();
    for (m, found) in inputs.iter().zip(map(&inputs, |m| m.inverse().0)) {
        let expected = Mat3::from_cols_array_2d(&m.0).inverse().to_cols_array();
        assert_close(found.0.as_flattened(), &expected, 1e-3);
    }
}

#[test]
fn a_singular_matrix_is_reported_and_returned_unchanged() {
    let inputs = [Matrix([[1.0, 2.0], [2.0, 4.0]]), Matrix([[1.0, 2.0], [3.0, 4.0]])];
    assert_eq!(map(&inputs, |m| m.inverse().1.cast::<u8>()), [0, 1]);
    assert_eq!(map(&inputs, |m| m.inverse().0), [inputs[0], Matrix([[-2.0, 1.0], [1.5, -0.5]])]);
}

#[test]
fn transforms_agree_with_glam() {
    let inputs = generate_vectors::<3, 2>();
    let outputs = map(&inputs, |pair| {
        let [a, b] = pair.to_array();
        let (low, high) = (a.abs() + 0.5, b + 6.0);
        Val::from_array([
            Val::identity().translate(a).rotate(a.get(0) * 100.0, b).scale(b),
            Val::orthographic(low, high),
            Val::frustum(low, high),
            Val::perspective(high.get(0) * 10.0, low.get(1), low.get(2), high.get(2)),
        ])
    });
    for (pair, found) in inputs.into_iter().zip(outputs) {
        let [a, b] = pair.map(Vec3::from);
        let (low, high) = (a.abs() + 0.5, b + 6.0);
        let rotation = Mat4::from_axis_angle(b.normalize(), (a.x * 100.0).to_radians());
        let expected = [
            Mat4::from_translation(a) * rotation * Mat4::from_scale(b),
            opengl::orthographic(low.x, high.x, low.y, high.y, low.z, high.z),
            opengl::frustum(low.x, high.x, low.y, high.y, low.z, high.z),
            opengl::perspective((high.x * 10.0).to_radians(), low.y, low.z, high.z),
        ];
        for (found, expected) in found.iter().zip(expected) {
            assert_close(found.0.as_flattened(), &expected.to_cols_array(), 1e-5);
        }
    }
}
