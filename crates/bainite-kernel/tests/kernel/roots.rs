use bainite_kernel::{Expr, Mat3, Program, Real, find_root};

use crate::machine::{Machine, Precision, compile, routine};
use crate::{assert_close, assert_derivatives, differences, flat, jacobian, noise, prints, tensor, trace};

/// Checks the host and a device of each precision.
#[track_caller]
fn assert_everywhere(program: &Program, at: &[f64], expected: &[f64]) {
    let routine = compile(program);
    assert_close(&program.evaluate(at), expected, 1e-14);
    assert_close(&Machine::run(&routine, Precision::Double, at).outputs, expected, 1e-14);
    assert_close(&Machine::run(&routine, Precision::Single, at).outputs, expected, 5e-6);
}

#[test]
fn a_root_and_its_derivatives_are_those_of_the_closed_form() {
    let mut implicit = trace(2, |p| find_root([Expr::ONE], |[x]| [(p[0] * x).exp() - p[1]]).to_vec());
    let mut explicit = trace(2, |p| vec![p[1].ln() / p[0]]);
    for _ in 0..4 {
        assert_everywhere(&implicit, &[0.7, 3.0], &explicit.evaluate(&[0.7, 3.0]));
        (implicit, explicit) = (jacobian(&implicit, 2), jacobian(&explicit, 2));
    }
}

#[test]
fn a_system_is_pivoted_and_its_units_do_not_matter() {
    for (unit, weight) in [(1.0, 1.0), (1e9, 1e-8), (1e-9, 1e8)] {
        let polar = trace(2, |p| {
            let [angle, radius, height] = find_root([Expr::ZERO, unit.into(), Expr::ZERO], |[angle, radius, z]| {
                let radius = radius / unit;
                [z - radius * angle, weight * (radius * angle.cos() - p[0]), radius * angle.sin() - p[1]]
            });
            vec![angle, radius / unit, height]
        });
        let angle = 0.5f64.atan2(1.2);
        assert_everywhere(&polar, &[1.2, 0.5], &[angle, 1.3, 1.3 * angle]);
        assert_derivatives(&polar, &[1.2, 0.5], 3);
    }
}

#[test]
fn fingerprints_show_the_symmetry_of_a_system_with_a_potential() {
    let program = trace(2, |p| {
        find_root([Expr::ZERO; 2], |[x, y]| [x * y * y + x.exp() - p[0], x * x * y + 3.0 * y - p[1]]).to_vec()
    });
    let prints = prints(&jacobian(&program, 2));
    assert!(prints[1] == prints[2] && prints[0] != prints[3]);
}

#[test]
fn an_unknown_may_be_zero_at_the_root() {
    let program = trace(3, |p| {
        let residual = |[x, y, z]: [Expr; 3]| [x * x * x + 7.0 * y - p[0], y * (p[1] + x), z.exp() + p[2] * y - x];
        find_root([1.0, 0.3, 0.0].map(Expr::from), residual).to_vec()
    });
    for seed in 0..50 {
        let at = [3.0 + noise(seed), 2.0 + noise(seed + 50), noise(seed + 100)];
        assert_everywhere(&program, &at, &[at[0].cbrt(), 0.0, at[0].ln() / 3.0]);
    }
}

#[test]
fn steps_that_leave_the_domain_are_halved() {
    assert_everywhere(&trace(1, |p| find_root([9.0.into()], |[x]| [x.ln() - p[0]]).to_vec()), &[0.0], &[1.0]);
    let steep = trace(1, |p| find_root([Expr::ZERO], |[x]| [p[0] - x - x.powf(0.2)]).to_vec());
    assert_everywhere(&steep, &[0.01 + 1e-10], &[1e-10]);
}

#[test]
fn no_root_gives_nan() {
    let residuals: [fn(Expr) -> Expr; 6] = [
        |x| x * x + 1e-9,
        |x| x.exp() + 1.0,
        |x| (x - 1.0).sqrt() + 1.0,
        |x| (-x).ln(),
        |x| x.floor() + 0.5,
        |x| x.cos() + 1.001,
    ];
    for (case, residual) in residuals.into_iter().enumerate() {
        let program = trace(1, |guess| find_root([guess[0]], |[x]| [residual(x)]).to_vec());
        assert!(program.evaluate(&[1.5])[0].is_nan(), "{case}");
        assert!(Machine::run(&compile(&program), Precision::Single, &[1.5]).outputs[0].is_nan(), "{case}");
    }
}

fn nested(p: &[Expr]) -> Vec<Expr> {
    let root = |square: Expr| find_root([Expr::ONE], |[y]| [y * y - square])[0];
    let is_large = p[0].gt(1.0);
    find_root([Expr::ONE], |[x]| [root(x) - is_large.select(root(p[0]) * p[1], 1.0)]).to_vec()
}

#[test]
fn iterations_nest_in_programs_and_in_routines() {
    assert_everywhere(&trace(2, nested), &[2.0, 1.5], &[4.5]);
    assert_derivatives(&trace(2, nested), &[2.0, 1.5], 2);
    assert_close(&Machine::run(&routine(2, nested), Precision::Double, &[2.0, 1.5]).outputs, &[4.5], 1e-15);
}

#[test]
fn the_closure_may_declare_inputs() {
    let mut late = Expr::ZERO;
    let program = trace(0, |_| {
        let [x] = find_root([Expr::ONE], |[x]| {
            late = 2.0 * Program::input();
            [x * x - late]
        });
        vec![x, late]
    });
    assert_everywhere(&program, &[8.0], &[4.0, 16.0]);
}

#[test]
fn an_iteration_stays_whole_when_a_program_is_split() {
    let program = trace(2, |p| vec![p[1] * find_root([Expr::ONE], |[x]| [x * x - p[0]])[0]]);
    assert_eq!(program.dependencies(), [[true, true]]);
    assert_eq!(program.split(&[true, false]).0.evaluate(&[9.0, 0.0]), [3.0]);
    assert_eq!(program.split(&[false, true]).1.evaluate(&[9.0, 0.0, 2.0]), [6.0]);
}

const SHEAR: f64 = 80e9;

fn yield_stress<R: Real>(plastic: R) -> R {
    R::of(250e6) + R::of(1e9) * plastic + R::of(150e6) * (R::ONE - (R::of(-300.0) * plastic).exp())
}

/// The stress and the equivalent plastic strain, from the elastic trial strain and the old plastic strain.
fn radial_return<R: Real>(x: &[R]) -> Vec<R> {
    let (strain, old) = (tensor(x).sym(), x[9]);
    let trial = 2.0 * SHEAR * strain.dev();
    let mises = R::of(1.5f64.sqrt()) * trial.norm();
    let [flow] = R::find_root([R::ZERO], [mises, old], |[flow], [mises, old]| {
        [mises - 3.0 * SHEAR * flow - yield_stress(old + flow)]
    });
    let yields = mises.gt(yield_stress(old));
    let deviator = Mat3::select(yields, trial * (R::ONE - R::of(3.0 * SHEAR) * flow / mises), trial);
    let stress = deviator + R::of(170e9) * strain.trace() * Mat3::identity();
    [flat(stress), vec![old + R::select(yields, flow, 0.0)]].concat()
}

fn strain(seed: usize, size: f64) -> Vec<f64> {
    (0..9).map(|i| size * noise(9 * seed + i)).chain([1e-3]).collect()
}

#[test]
fn radial_return_ends_on_the_yield_surface_with_a_consistent_tangent() {
    let law = trace(10, radial_return);
    let tangent = jacobian(&law, 9);
    for seed in 0..10 {
        let at = strain(seed, 1e-2);
        let result = radial_return(&at);
        assert_close(&[1.5f64.sqrt() * tensor(&result).dev().norm()], &[yield_stress(result[9])], 1e-14);
        assert_everywhere(&law, &at, &result);
        assert_close(&tangent.evaluate(&at), &differences(&law, &at, 9, 1e-6), 1e-9);
        assert_everywhere(&tangent, &at, &tangent.evaluate(&at));
        assert!(Machine::run(&compile(&tangent), Precision::Double, &at).iterations <= 6);
    }
    let prints = prints(&tangent);
    assert!((0..81).all(|n| prints[n] == prints[n % 9 * 9 + n / 9]));
}

#[test]
fn points_on_the_yield_surface_converge_in_either_precision() {
    let law = trace(10, radial_return);
    for seed in 0..60 {
        let mut at = strain(seed, 1.0);
        let mises = 6f64.sqrt() * SHEAR * tensor(&at).sym().dev().norm();
        let scale = yield_stress(at[9]) / mises * (1.0 + 0.5f64.powi(seed as i32));
        at[..9].iter_mut().for_each(|x| *x *= scale);
        assert_everywhere(&law, &at, &radial_return(&at));
    }
}

#[test]
fn elastic_points_do_not_iterate() {
    let tangent = compile(&jacobian(&trace(10, radial_return), 9));
    for size in [0.0, 1e-4] {
        let at = strain(0, size);
        let machine = Machine::run(&tangent, Precision::Double, &at);
        assert_eq!(machine.iterations, 0);
        assert!(machine.outputs.iter().all(|x| x.is_finite()));
        assert_close(
            &machine.outputs[..5],
            &[170e9 + SHEAR * 4.0 / 3.0, 0.0, 0.0, 0.0, 170e9 - SHEAR * 2.0 / 3.0],
            1e-15,
        );
    }
}

#[test]
fn a_failed_iteration_in_an_untaken_branch_does_no_harm() {
    let program =
        trace(1, |p| vec![p[0].gt(0.0).select(find_root([Expr::ONE], |[x]| [x * x - p[0]])[0], p[0].powi(3))]);
    assert_everywhere(&jacobian(&jacobian(&program, 1), 1), &[-2.0], &[-12.0]);
}
