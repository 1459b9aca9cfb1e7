use bainite_kernel::{Mat3, Real, Vec3};

use crate::{assert_close, flat, noise, prints, tensor, trace};

#[test]
fn tensor_identities_hold_exactly() {
    let differences = trace(24, |x| {
        let (a, b) = (tensor(x), tensor(&x[9..]));
        let (u, v) = (Vec3::new(x[18], x[19], x[20]), Vec3::new(x[21], x[22], x[23]));
        let scalars = vec![
            (a * b).det() - a.det() * b.det(),
            a.ddot(b) - (a.transpose() * b).trace(),
            a.ddot(u.outer(v)) - u.dot(a * v),
            a.sym().ddot(b.skew()),
            u.cross(v).dot(u),
            u.cross(v).norm().powi(2) + u.dot(v).powi(2) - u.dot(u) * v.dot(v),
            a.row(1)[2] - a.column(2)[1],
        ];
        let nanson = (a * u).cross(a * v) - a.cofactor() * u.cross(v);
        let (unit, whole) = (a * a.inverse() - Mat3::identity(), a.sym() + a.skew() - a);
        [scalars, nanson.to_array().to_vec(), flat(unit), flat(whole)].concat()
    });
    assert_eq!(prints(&differences), [0; 28]);
    assert_eq!(Vec3::new(1.0, 0.0, 0.0).cross(Vec3::new(0.0, 1.0, 0.0)), Vec3::new(0.0, 0.0, 1.0));
    assert_eq!(Mat3::from_diagonal(Vec3::new(3.0, 0.0, 0.0)).dev(), Mat3::from_diagonal(Vec3::new(2.0, -1.0, -1.0)));
}

#[test]
fn one_law_gives_the_same_on_every_real() {
    fn law<R: Real>(x: &[R]) -> Vec<R> {
        let (mut m, s, v) = (tensor(x), x[9], Vec3::<R>::from([1.0, 2.0, 3.0]));
        m += (m * v).outer(s * v) / 2.0;
        m *= s.max(0.1).powf(1.5);
        m[(0, 1)] = R::select(s.lt(0.0) | !s.is_finite(), 1.0, s.atan2(x[0]));
        flat(Mat3::select(s.gt(x[1]), 2.0 * m.dev(), -m * 3.0) * m.norm().tanh())
    }
    for seed in 0..8 {
        let x: Vec<f64> = (0..10).map(|i| noise(10 * seed + i)).collect();
        let single = law(&x.iter().map(|&x| x as f32).collect::<Vec<_>>());
        assert_close(&trace(10, law).evaluate(&x), &law(&x), 1e-14);
        assert_close(&single.into_iter().map(f64::from).collect::<Vec<_>>(), &law(&x), 1e-5);
    }
}

#[test]
fn the_third_dimension_of_a_plane_problem_costs_nothing() {
    let plane = trace(4, |x| {
        let mut f = Mat3::identity();
        (0..4).for_each(|k| f[(k / 2, k % 2)] = x[k]);
        vec![f.det()]
    });
    assert_eq!(plane.size(), 3);
}
