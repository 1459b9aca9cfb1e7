use bainite_kernel::{Expr, Mat3, Program, Real, Vec3, find_root};

use crate::machine::{Machine, Precision, compile};
use crate::{assert_close, assert_derivatives, flat, jacobian, noise, prints, tensor, trace};

/// A symmetric tensor with these eigenvalues, turned by two reflections.
fn with_eigenvalues(values: [f64; 3], seed: usize) -> Mat3<f64> {
    let reflection = |seed: usize| {
        let normal = Vec3::from_fn(|i| noise(3 * seed + i));
        Mat3::identity() - 2.0 * normal.outer(normal) / normal.dot(normal)
    };
    let q = reflection(2 * seed) * reflection(2 * seed + 1);
    q * Mat3::from_diagonal(Vec3::<f64>::from(values)) * q.transpose()
}

/// The identity, and tensors with two or three eigenvalues that are equal, close or apart.
fn hard_cases() -> Vec<Vec<f64>> {
    let gaps = (0..34).map(|k| 10f64.powf(-0.5 * f64::from(k))).chain([0.0]);
    let spectra = gaps.flat_map(|gap| [[1.0, 1.0 + gap, 1.7], [1.0 + gap, 1.0 - 0.4 * gap, 1.0]]);
    let diagonal = [[1.0; 3], [2.0, 1.0, 2.0], [1.0, 1.0, 2.0], [1.0, 2.0, 2.0], [2.0, 1.0, 1.0]];
    let diagonal = diagonal.map(|values| Mat3::from_diagonal(Vec3::<f64>::from(values)));
    spectra.zip(0..).map(|(values, seed)| with_eigenvalues(values, seed)).chain(diagonal).map(flat).collect()
}

#[test]
fn eigenvalues_are_accurate_to_rounding_at_any_scale() {
    for seed in 0..20_000 {
        let gap = 10f64.powi(-(seed as i32 % 17));
        let mut values = [noise(seed), noise(seed) + gap * noise(seed + 1), noise(seed + 2)];
        values = values.map(|x| x * [1.0, 1e-200, 1e200][seed % 3]);
        let tensor = with_eigenvalues(values, seed);
        values.sort_by(f64::total_cmp);
        assert_close(&tensor.eigenvalues().to_array(), &values, 5e-15);
        assert_close(&flat(tensor.map_eigenvalues(|x| x)), &flat(tensor), 5e-15);
    }
    assert_eq!(Mat3::<f32>::zero().eigenvalues(), Vec3::zero());
    assert!(Mat3::new([[1.0, f64::NAN, 0.0], [0.0, 1.0, 0.0], [0.0; 3]]).eigenvalues().norm().is_nan());
}

#[test]
fn eigenvalues_have_first_derivatives() {
    let values = trace(9, |x| tensor(x).eigenvalues().to_array().to_vec());
    assert_derivatives(&values, &flat(with_eigenvalues([2.0, -1.0, 0.5], 1)), 1);
    let sum = trace(9, |x| vec![values.call(x).into_iter().map(|x| x.powi(3)).sum()]);
    assert_derivatives(&sum, &flat(Mat3::identity()), 1);
}

/// Compares values and two derivatives with a formula that needs no eigenvalues.
#[track_caller]
fn assert_same_function(spectral: impl Fn(Mat3) -> Mat3, formula: impl Fn(Mat3) -> Mat3) {
    let weights = Mat3::from_fn(|i, j| Expr::from(noise(3 * i + j)));
    let reduced = |f: &dyn Fn(Mat3) -> Mat3| trace(9, |x| vec![f(tensor(x).sym()).ddot(weights + Mat3::identity())]);
    let (mut spectral, mut formula): (Program, Program) = (reduced(&spectral), reduced(&formula));
    for (double, single) in [(1e-13, 2e-5), (1e-11, 5e-5), (2e-9, 2e-3)] {
        let (routine, truth) = (compile(&spectral), compile(&formula));
        for at in hard_cases() {
            let with_scale = |routine, precision| [Machine::run(routine, precision, &at).outputs, vec![1.0]].concat();
            let expected = with_scale(&truth, Precision::Double);
            assert_close(&with_scale(&routine, Precision::Double), &expected, double);
            assert_close(&with_scale(&routine, Precision::Single), &expected, single);
        }
        if spectral.output_count() < 81 {
            (spectral, formula) = (jacobian(&spectral, 9), jacobian(&formula, 9));
        }
    }
}

#[test]
fn isotropic_functions_have_two_derivatives_where_eigenvalues_meet() {
    let shift = |a: Mat3| a - Mat3::identity();
    assert_same_function(|a| a.map_eigenvalues(Expr::recip), Mat3::inverse);
    assert_same_function(|a| a.sqrt() * a.sqrt(), |a| a);
    assert_same_function(|a| a.ln().exp(), |a| a);
    assert_same_function(|a| a.ln().trace() * a, |a| a.det().ln() * a);
    // A function whose value is far smaller than its rounding.
    let series = |a: Mat3| (1..20).rev().fold(Mat3::zero(), |sum, k| a * (Mat3::identity() + sum) / f64::from(k));
    assert_same_function(|a| shift(a).map_eigenvalues(|x| x.exp() - 1.0), |a| series(shift(a)));
}

#[test]
fn hencky_and_ogden_materials_start_with_hookes_tangent() {
    fn hencky<R: Real>(f: Mat3<R>) -> R {
        let strain = 0.5 * (f.transpose() * f).ln();
        R::of(2.0) * strain.ddot(strain) + R::of(1.5) * strain.trace().powi(2)
    }
    fn ogden<R: Real>(f: Mat3<R>, exponent: R) -> R {
        let (powers, log) = ((f.transpose() * f).map_eigenvalues(|x| x.powf(R::of(0.5) * exponent)), f.det().ln());
        R::of(4.0) / exponent * ((powers.trace() - R::of(3.0)) / exponent - log) + R::of(1.5) * log * log
    }
    let entry = |n: usize| {
        let [i, j, k, l] = [n / 27, n / 9 % 3, n / 3 % 3, n % 3];
        2.0 * (f64::from(i == k && j == l) + f64::from(i == l && j == k)) + 3.0 * f64::from(i == j && k == l)
    };
    let at = [flat(Mat3::identity()), vec![1.3]].concat();
    for energy in [trace(10, |x| vec![hencky(tensor(x))]), trace(10, |x| vec![ogden(tensor(x), x[9])])] {
        let tangent = jacobian(&jacobian(&energy, 9), 9);
        assert_close(&tangent.evaluate(&at), &(0..81).map(entry).collect::<Vec<_>>(), 1e-14);
        assert_derivatives(&energy, &[1.1, 0.2, 0.0, -0.1, 0.9, 0.3, 0.1, 0.0, 1.2, 1.3], 2);
        let prints = prints(&tangent);
        assert!((0..81).all(|n| prints[n] == prints[n % 9 * 9 + n / 9]));
        assert!(compile(&tangent).values.len() < 4500);
    }
    let f = with_eigenvalues([0.5, 1.0, 3.0], 0);
    assert_close(&trace(9, |x| vec![hencky(tensor(x))]).evaluate(&flat(f)), &[hencky(f)], 1e-14);
}

#[test]
fn a_plane_tensor_needs_one_rotation() {
    let plane =
        |x: &[Expr]| Mat3::new([[x[0], x[2], Expr::ZERO], [x[2], x[1], Expr::ZERO], [0.0, 0.0, 1.0].map(Expr::from)]);
    let log = trace(3, |x| flat(plane(x).ln()));
    assert!(compile(&log).values.len() < 70);
    assert_derivatives(&log, &[1.0, 1.0, 0.0], 2);
    assert_derivatives(&log, &[1.0, 2.0, 0.4], 2);
    assert_eq!(log.split(&[true; 3]).0.output_count(), 3);
}

#[test]
fn a_function_with_a_kink_splits_tension_from_compression() {
    let tension = trace(9, |x| flat(tensor(x).map_eigenvalues(|x| x.max(0.0))));
    assert_derivatives(&tension, &flat(with_eigenvalues([1.0, 1.0, -0.5], 2)), 2);
}

#[test]
fn an_iteration_may_use_an_isotropic_function() {
    let scale = trace(9, |x| find_root([Expr::ONE], |[s]| [(s * tensor(x)).ln().trace()]).to_vec());
    let at = flat(with_eigenvalues([2.0, 2.0, 0.5], 3));
    assert_close(&Machine::run(&compile(&scale), Precision::Single, &at).outputs, &[0.5f64.cbrt()], 1e-6);
    assert_derivatives(&scale, &at, 2);
}
