use bainite_kernel::{Expr, Mat3, Vec3, derivatives, energy_gradient};

use crate::machine::{Machine, Precision, routine};
use crate::{assert_close, assert_derivatives, jacobian, noise, prints, tensor, trace};

#[test]
fn every_function_agrees_with_differences_to_third_order() {
    use Expr as E;
    let smooth = [E::sqrt, E::exp, E::ln, E::sin, E::cos, E::tan, E::asin, E::acos, E::atan, E::sinh, E::cosh, E::tanh];
    let others = [E::abs, E::floor, E::recip, |x: E| (-x).abs(), |x: E| x.to_int().to_real()];
    for f in smooth.into_iter().chain(others) {
        assert_derivatives(&trace(1, |x| vec![f(x[0])]), &[0.37], 3);
    }
    for exponent in [-3.0, -2.0 / 3.0, 0.0, 0.3, 0.5, 1.0, 1.5, 7.0, 12.0] {
        assert_derivatives(&trace(1, |x| vec![x[0].powf(exponent)]), &[0.8], 3);
    }
    let binary: [fn(E, E) -> E; 8] =
        [|a, b| a + b, |a, b| b - a, |a, b| a * b, |a, b| a / b, E::min, E::max, E::powf, E::atan2];
    for f in binary {
        for at in [[0.7, 1.3], [1.1, -0.6]] {
            assert_derivatives(&trace(2, |x| vec![f(x[0], x[1]), f(x[0], x[0])]), &at, 3);
        }
    }
}

/// The first and second derivative.
fn at(x: f64, f: impl FnOnce(Expr) -> Expr) -> [f64; 2] {
    let first = jacobian(&trace(1, |x| vec![f(x[0])]), 1);
    [first.evaluate(&[x])[0], jacobian(&first, 1).evaluate(&[x])[0]]
}

#[test]
fn kinks_have_the_documented_derivatives() {
    assert_eq!(at(0.0, Expr::sqrt), [0.0, 0.0]);
    assert_eq!(at(0.0, Expr::abs), [1.0, 0.0]);
    assert_eq!(at(0.0, |x| x.powf(0.3)), [0.0, 0.0]);
    assert_eq!(at(0.0, |x| x.powf(1.5)), [0.0, 0.0]);
    assert_eq!(at(0.0, |x| x.atan2(x)), [0.0, 0.0]);
    assert_eq!(at(2.0, |p| Expr::ZERO.powf(p)), [0.0, 0.0]);
    assert_eq!(at(0.0, |x| x.max(0.0)), [1.0, 0.0]);
    assert_eq!(at(0.0, |x| (-x).max(0.0)), [-1.0, 0.0]);
    assert_eq!(at(0.0, |x| Expr::ZERO.max(x)), [0.0, 0.0]);
    assert_eq!(at(0.0, |x| (2.0 * x).min(x)), [2.0, 0.0]);
    assert_eq!(at(0.0, |x| Vec3::new(x, x, x).norm()), [0.0, 0.0]);
    assert!(at(-1.0, Expr::sqrt)[0].is_nan());

    let second = trace(2, |x| derivatives(&derivatives(&[x[0].powf(x[1])], &x[..1])[0], &x[..1]).concat());
    assert_eq!([second.evaluate(&[0.0, 2.0]), second.evaluate(&[0.0, 1.0])], [[2.0], [0.0]]);
}

#[test]
fn squares_of_norms_are_smooth_at_zero() {
    let norm = |x: Expr| Vec3::new(x, 2.0 * x, Expr::ZERO).norm();
    assert_eq!(at(0.0, |x| norm(x).powi(2)), [0.0, 10.0]);
    assert_eq!(at(0.0, |x| 0.5 * norm(x) * norm(x)), [0.0, 5.0]);
    assert_eq!(at(0.0, |x| x.abs().powf(2.0)), [0.0, 2.0]);
    assert!(trace(1, |x| vec![x[0].sqrt().powi(2)]).evaluate(&[-1.0])[0].is_nan());
}

/// Each function of x and of a number p = 2 that the trace does not know equals x², or does so to second order.
#[test]
fn a_smooth_energy_has_its_true_derivatives_at_the_kinks_of_its_terms() {
    fn norm(x: Expr) -> Expr {
        Vec3::new(0.6 * x, 0.8 * x, Expr::ZERO).norm()
    }
    let squares: [fn(Expr, Expr) -> Expr; 21] = [
        |x, p| x.abs().powf(p),
        |x, p| norm(x).powf(p),
        |x, p| (x * x).powf(0.5 * p),
        |x, p| (p * norm(x)).powi(2) / 4.0,
        |x, _| (1.0 + norm(x)).powi(2) - 2.0 * norm(x),
        |x, _| 2.0 * norm(x).cosh(),
        |x, _| 2.0 * ((-x).abs().exp() - x.abs()),
        |x, _| x.max(0.0).powi(2) + x.min(0.0).powi(2),
        |x, _| x.max(0.0).powi(2) + (-x).max(0.0).powi(2),
        |x, _| Expr::ZERO.min(x).powi(2) + Expr::ZERO.max(x).powi(2),
        |x, p| (-3.0 * x).max(0.0).powi(2) / 9.0 + (p * x).max(0.0).powi(2) / 4.0,
        |x, _| x.min(0.0).powi(2) + (0.5 * (x + x.abs())).powi(2),
        |x, _| ((x + 1.0).max(1.0) - 1.0).powi(2) + (1.0 - (x + 1.0).min(1.0)).powi(2),
        |x, _| (x.max(-2.0 * x) + x.min(-2.0 * x)).powi(2),
        |x, _| -x.max(-x) * x.min(-x),
        |x, _| x.powi(4).sqrt(),
        |x, _| x.min(0.0).powi(3) + norm(x).powi(4).sqrt(),
        |x, p| x.min(0.0).powi(3) + (0.5 * p * x.powi(2)).max(0.0),
        |x, _| Expr::ZERO.max(x * x),
        |x, _| 0.25 * ((x + norm(x)).powi(2) + (x - norm(x)).powi(2)),
        |x, _| {
            let strain = Mat3::from_diagonal(Vec3::new(0.6 * x, -0.8 * x, Expr::ZERO));
            let part = |f: fn(Expr) -> Expr| strain.map_eigenvalues(f).trace();
            part(|e| e.max(0.0).powi(2)) + part(|e| e.min(0.0).powi(2))
        },
    ];
    for (k, square) in squares.into_iter().enumerate() {
        let slope = trace(2, |x| energy_gradient(square(x[0], x[1]), &x[..1]));
        let found = [slope.evaluate(&[0.0, 2.0])[0], jacobian(&slope, 1).evaluate(&[0.0, 2.0])[0]];
        assert!(found[0] == 0.0 && (found[1] - 2.0).abs() < 1e-14, "function {k} has the derivatives {found:?}");
    }
}

#[test]
fn a_sum_of_sorted_values_has_the_slopes_of_the_plain_sum_where_all_are_equal() {
    let sum = trace(3, |x| {
        let middle = x[0].min(x[1]).max(x[0].max(x[1]).min(x[2]));
        vec![x[2].max(x[0]).max(x[1]) + middle + x[1].min(x[2]).min(x[0])]
    });
    assert_eq!(jacobian(&sum, 3).evaluate(&[0.0; 3]), [1.0; 3]);
}

#[test]
fn untaken_branches_leak_no_nan() {
    assert_eq!(at(-2.0, |x| x.gt(0.0).select(x.sqrt() * x.ln(), x * x)), [-4.0, 2.0]);
    assert_eq!(at(0.0, |x| x.ln().max(-9.0) + x), [1.0, 0.0]);
    // The bad value serves two unrelated branches, and many inputs favour reverse mode.
    let shared = trace(6, |x| {
        let bad = (x.iter().map(|&x| x * x).sum::<Expr>() - 100.0).sqrt().exp();
        vec![(x[0].gt(5.0).select(bad, x[1]) * x[1].gt(5.0).select(bad.sin(), x[2])).sin()]
    });
    assert_derivatives(&shared, &[0.1, 0.2, 0.3, 0.4, 0.5, 0.6], 3);
}

#[test]
fn inputs_may_be_computed_negated_or_repeated() {
    let program = trace(2, |x| {
        let (inner, gap) = (x[0] * x[0], x[1] - x[0]);
        let rows = derivatives(&[inner * x[0], -gap * gap, 3.0.into()], &[inner, x[0], gap, gap]);
        assert!(rows[0][2].is_zero() && rows[1][0].is_zero() && rows[2].iter().all(|x| x.is_zero()));
        rows[..2].concat()
    });
    assert_eq!(program.evaluate(&[3.0, 5.0]), [3.0, 9.0, 0.0, 0.0, 0.0, 0.0, -4.0, -4.0]);
}

#[test]
fn a_routine_can_differentiate() {
    let routine = routine(2, |x| derivatives(&[x[0] * x[0] / x[1]], x).concat());
    assert_eq!(Machine::run(&routine, Precision::Double, &[3.0, 2.0]).outputs, [3.0, -2.25]);
}

#[test]
fn the_neo_hookean_tangent_is_the_textbook_one_at_the_textbook_cost() {
    let (mu, lambda) = (2.0, 3.0);
    let energy = trace(11, |x| {
        let (f, mu, lambda) = (Mat3::identity() + tensor(x), x[9], x[10]);
        vec![0.5 * mu * (f.ddot(f) - 3.0) - mu * f.det().ln() + 0.5 * lambda * f.det().ln().powi(2)]
    });
    let tangent = jacobian(&jacobian(&energy, 9), 9);
    let at: Vec<f64> = (0..9).map(|i| 0.2 * noise(i)).chain([mu, lambda]).collect();
    let f = Mat3::identity() + tensor(&at);
    let (g, log) = (f.inverse().transpose(), f.det().ln());
    let entry = |n: usize| {
        let [i, j, k, l] = [n / 27, n / 9 % 3, n / 3 % 3, n % 3];
        mu * f64::from(i == k && j == l) + lambda * g[(i, j)] * g[(k, l)] + (mu - lambda * log) * g[(i, l)] * g[(k, j)]
    };
    assert_close(&tangent.evaluate(&at), &(0..81).map(entry).collect::<Vec<_>>(), 1e-14);
    // That formula takes about 60 operations, and three for each of its 81 entries.
    assert!(tangent.size() < 300, "{}", tangent.size());
    let prints = prints(&tangent);
    assert!((0..81).all(|n| prints[n] == prints[n % 9 * 9 + n / 9]));
}
