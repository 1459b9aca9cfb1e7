//! Tests of tracing, folding and differentiating.

use bainite_kernel::*;

#[test]
fn neo_hookean_tangent_is_small_and_symmetric() {
    fn energy<R: Real>(f: Mat3<R>, mu: R, lambda: R) -> R {
        let log = f.det().ln();
        R::of(0.5) * mu * (f.ddot(f) - R::of(3.0)) - mu * log + R::of(0.5) * lambda * log * log
    }
    let program = Program::trace(|| {
        let x: Vec<Expr> = (0..11).map(|_| Program::input()).collect();
        let w = energy(Mat3::identity() + Mat3::from_fn(|i, j| x[3 * i + j]), x[9], x[10]);
        derivatives(&derivatives(&[w], &x[..9])[0], &x[..9]).concat()
    })
    .unwrap();
    println!("{}", program.size());
    let prints = program.fingerprints(&(0..11).map(fingerprint::random).collect::<Vec<_>>());
    assert!((0..81).all(|k| prints[k] == prints[k % 9 * 9 + k / 9]));
    let at = [0., 0., 0., 0., 0., 0., 0., 0., 0., 2., 3.];
    let tangent = program.evaluate(&at);
    assert_eq!([tangent[0], tangent[4], tangent[10], tangent[12]], [7.0, 3.0, 2.0, 2.0]);
    let (first, second) = program.split(&[true; 9]);
    assert_eq!(second.evaluate(&[&at[..], &first.evaluate(&at)].concat()), tangent);
    fn literals<R: Real>(m: Mat3<R>, s: R) -> Mat3<R> {
        let v = Vec3::<R>::from([1.0, 2.0, 3.0]);
        R::select(s.lt(0.0) & s.gt(s), 1.0, s.max(0.0)) * (2.0 * m * 3.0 * s / 2.0).transpose() + (m * v).outer(s * v)
    }
    assert_eq!(literals(Mat3::identity(), 1.0f32)[(0, 0)], 4.0);
}
