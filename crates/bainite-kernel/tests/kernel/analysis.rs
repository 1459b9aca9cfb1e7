use bainite_kernel::{Expr, Mat3, fingerprint};

use crate::{flat, jacobian, noise, prints, tensor, trace};

#[test]
fn dependencies_include_conditions() {
    let program = trace(70, |x| vec![x[0] * x[69], x[1].gt(0.0).select(x[2], 1.0), 0.0 * x[3]]);
    let set = |flags: &Vec<bool>| (0..70).filter(|&i| flags[i]).collect::<Vec<_>>();
    assert_eq!(program.dependencies().iter().map(set).collect::<Vec<_>>(), [vec![0, 69], vec![1, 2], vec![]]);
    assert_eq!(set(&program.used_inputs()), [0, 1, 2, 69]);
}

#[test]
fn fingerprints_see_through_algebra_and_nothing_else() {
    let prints = prints(&trace(3, |x| {
        let (a, b, c) = (x[0], x[1], x[2].gt(0.0));
        vec![
            (a * a - b * b) / (a - b) - a - b,
            (a * 0.25 + a * 0.75).sin() - a.sin(),
            c.select(a, b) * a - (!c).select(a * b, a * a),
            a * 1e-320 * 2f64.powi(1000) - a * (1e-320 * 2f64.powi(1000)),
            a * 2f64.powi(61) - a,
            a * 0.1 * 10.0 - a,
            a.sin() - b.sin(),
            c.select(a, b) - a,
            a.powf(b) - b.powf(a),
        ]
    }));
    assert_eq!(prints.iter().map(|&print| print == 0).collect::<Vec<_>>(), [&[true; 4][..], &[false; 5]].concat());
}

#[test]
fn fingerprints_show_linearity() {
    use fingerprint::{add, mul, neg, random};
    let program = trace(2, |x| vec![x[0].exp() * x[1], x[1] * x[1]]);
    let at = |x: u64| program.fingerprints(&[random(0), x]);
    let [a, b, c] = [1, 2, 3].map(random);
    let is_linear = |k: usize| at(add(mul(c, a), neg(b)))[k] == add(mul(c, at(a)[k]), neg(at(b)[k]));
    assert!(is_linear(0) && !is_linear(1));
}

#[test]
fn constant_moduli_do_not_hide_symmetry() {
    for seed in 0..20 {
        let stress = trace(9, |x| {
            let strain = tensor(x).sym();
            flat((noise(seed) * strain.dev() + noise(seed + 20) * strain.trace() * Mat3::identity()) / 1.3)
        });
        let tangent = jacobian(&stress, 9);
        let prints = prints(&tangent);
        assert!((0..81).all(|n| prints[n] == prints[n % 9 * 9 + n / 9]));
        assert_eq!(tangent.split(&[]).0.output_count(), 0);
    }
}

#[test]
fn the_frontier_holds_each_known_value_once() {
    let program = trace(3, |x| {
        let known = x[0].exp() * x[1];
        vec![known * x[2], (-known).max(x[2]), x[0].gt(1.0).select(x[2], 2.0), Expr::ONE, -known]
    });
    let (first, second) = program.split(&[true, true]);
    assert_eq!(first.evaluate(&[0.0, 3.0, f64::NAN]), [3.0, 0.0]);
    assert_eq!(second.evaluate(&[f64::NAN, f64::NAN, 5.0, 3.0, 0.0]), [15.0, 5.0, 2.0, 1.0, -3.0]);
}
