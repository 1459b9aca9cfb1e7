//! Random expressions, traced and on plain numbers.

use bainite_kernel::{Expr, Int, Program, Real, Routine, derivatives, fingerprint};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::machine::{Machine, Precision, compile};
use crate::{differences, jacobian, prints, trace};

/// An operation, and its operands among the values before it.
type Step = (u8, [usize; 4]);

fn steps(kinds: u8) -> impl Strategy<Value = Vec<Step>> {
    prop::collection::vec((0..kinds, any::<[usize; 4]>()), 4..30)
}

const EXACT: u8 = 12;
const SMOOTH: u8 = 18;

/// The last values of the graph. Every value stays finite.
fn run<R: Real>(steps: &[Step], x: &[R]) -> Vec<R> {
    let mut values: Vec<R> = [0.0, 1.0, -1.0, 0.5].map(R::of).into_iter().chain(x.iter().copied()).collect();
    for &(kind, operands) in steps {
        let [a, b, c, d] = operands.map(|i| values[i % values.len()]);
        values.push(match kind {
            0 | 1 => a + b,
            2 | 3 => a - b,
            4 | 5 => a * b,
            6 => -a,
            7 => a / (R::ONE + b * b),
            8 => R::select(a.lt(b) ^ !c.ge(d), c, d),
            9 => a.min(b),
            10 => a.max(b),
            11 => a.abs(),
            12 => a.sin(),
            13 => (R::of(2.0) + a.cos()).powf(b.tanh()),
            14 => (R::ONE + a * a).sqrt(),
            15 => R::select(a.gt(0.3), a.ln() * b, c),
            16 => R::select(a.lt(0.3) | b.lt(0.3), d, (a.sqrt() + b.ln()).atan()),
            _ => a.atan2(R::of(2.0) + b.sin()),
        });
    }
    values.split_off(values.len() - 4)
}

fn is_close(a: &[f64], b: &[f64], tolerance: f64) -> bool {
    a.iter().zip(b).all(|(a, b)| (a - b).abs() <= tolerance * (1.0 + b.abs()))
}

proptest! {
    #![proptest_config(
        ProptestConfig { cases: 400, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() }
    )]

    #[test]
    fn folding_changes_no_bit(steps in steps(EXACT), x in [-2.0..2.0, -2.0..2.0, -2.0..2.0f64]) {
        let (program, expected) = (trace(3, |x| run(&steps, x)), run(&steps, &x));
        prop_assert_eq!(&program.evaluate(&x), &expected);
        prop_assert_eq!(&Machine::run(&compile(&program), Precision::Double, &x).outputs, &expected);
        let partly = trace(2, |y| program.call(&[y[0], x[1].into(), y[1]]));
        prop_assert_eq!(&partly.evaluate(&[x[0], x[2]]), &expected);
    }

    #[test]
    fn derivatives_agree_with_differences(steps in steps(SMOOTH), x in [-2.0..2.0, -2.0..2.0, -2.0..2.0f64]) {
        let mut program = trace(3, |x| run(&steps, x));
        for _ in 0..2 {
            let derivative = jacobian(&program, 3);
            let (actual, expected) = (derivative.evaluate(&x), differences(&program, &x, 3, 1e-5));
            prop_assert!(actual.iter().all(|x| x.is_finite()));
            // Differences mean nothing across a kink.
            prop_assume!(is_close(&differences(&program, &x, 3, 3e-5), &expected, 1e-7));
            prop_assert!(is_close(&actual, &expected, 1e-6), "{:?} {:?}", actual, expected);
            program = derivative;
        }
    }

    #[test]
    fn splitting_changes_nothing(steps in steps(SMOOTH), x in [-2.0..2.0, -2.0..2.0, -2.0..2.0f64], known: [bool; 3]) {
        let program = jacobian(&trace(3, |x| run(&steps, x)), 3);
        let (first, second) = program.split(&known);
        prop_assert!((0..3).all(|i| ![&first, &second][usize::from(known[i])].used_inputs()[i]));
        prop_assert!(is_close(&second.evaluate(&[&x[..], &first.evaluate(&x)].concat()), &program.evaluate(&x), 1e-14));
    }

    #[test]
    fn equal_fingerprints_mean_equal_values(steps in steps(SMOOTH), x in [-2.0..2.0, -2.0..2.0, -2.0..2.0f64]) {
        let program = jacobian(&jacobian(&trace(3, |x| run(&steps, x)), 3), 3);
        let pairs: Vec<(u64, f64)> = prints(&program).into_iter().zip(program.evaluate(&x)).chain([(0, 0.0)]).collect();
        for a in &pairs {
            prop_assert!(pairs.iter().all(|b| a.0 != b.0 || is_close(&[a.1], &[b.1], 1e-9)));
        }
    }

    #[test]
    fn fingerprints_of_hessians_are_symmetric(steps in steps(SMOOTH)) {
        // The derivatives of a power by base and by exponent agree only through identities of the logarithm.
        let steps: Vec<Step> = steps.into_iter().filter(|step| step.0 != 13).collect();
        let prints = prints(&jacobian(&jacobian(&trace(3, |x| run(&steps, x)), 3), 3));
        prop_assert!(prints.chunks(9).all(|hessian| (0..9).all(|n| hessian[n] == hessian[n % 3 * 3 + n / 3])));
    }

    #[test]
    fn fingerprints_survive_a_replay_on_reordered_inputs(steps in steps(SMOOTH)) {
        let program = jacobian(&trace(3, |x| run(&steps, x).into_iter().map(|y| y * 0.1 / 3.0).collect()), 3);
        let replayed = trace(3, |x| program.call(&[x[2], x[1], x[0]]));
        prop_assert_eq!(replayed.fingerprints(&[2, 1, 0].map(fingerprint::random)), prints(&program));
    }

    #[test]
    fn fingerprints_of_slopes_predict_a_linear_function(steps in steps(5)) {
        let misfit = trace(5, |x| {
            let (conditions, mut terms) = ([x[3].gt(0.0), x[4].gt(0.0), !x[3].gt(0.0)], x[..3].to_vec());
            for &(kind, [a, b, c, _]) in &steps {
                let (a, b) = (terms[a % terms.len()], terms[b % terms.len()]);
                let c = conditions[c % 3];
                let choices = [a - b, a * 0.1, a / 3.0 + b * x[3].abs(), c.select(a, b), c.select(a, 0.0)];
                terms.push(choices[usize::from(kind)]);
            }
            let sum: Expr = terms.into_iter().rev().take(4).sum();
            vec![sum - derivatives(&[sum], &x[..3])[0].iter().zip(x).map(|(&slope, &x)| slope * x).sum::<Expr>()]
        });
        prop_assert_eq!(prints(&misfit), [0]);
    }

    #[test]
    fn integer_folding_wraps_as_rust_does(a: u32, b in prop::sample::select(&[0, 1, 2, 3, 16, 31, u32::MAX][..])) {
        let (shift, divisor) = (b % 32, b.max(1));
        let expected = [a.wrapping_add(b), b.wrapping_sub(a), a.wrapping_sub(b), a.wrapping_mul(b), a / divisor,
            a % divisor, a << shift, a >> shift, a & b, a | b, a ^ b, a.min(b), a.max(b), u32::from(a > b)];
        let program = trace(1, |x| {
            let a = x[0].to_int();
            [a + b, Int::from(b) - a, a - b, Int::from(b) * a, a / divisor, a % divisor, a << shift, a >> shift,
                a & b, a | b, a ^ b, a.min(b), a.max(b), a.gt(b).to_int()].map(Int::to_real).to_vec()
        });
        prop_assert_eq!(program.evaluate(&[a.into()]), expected.map(f64::from));
    }
}

#[test]
fn a_difference_of_equal_numbers_is_a_positive_zero() {
    let program = trace(2, |x| {
        let angles = [x[0] - x[1], x[1] - x[0], (x[0] - 1.0) / x[1]].map(|y| y.atan2(-1.0));
        [&angles[..], &[x[0] - x[1], x[1] - x[0], x[0] - 1.0].map(Expr::recip)].concat()
    });
    let expected = [[std::f64::consts::PI; 3], [f64::INFINITY; 3]].concat();
    assert_eq!(program.evaluate(&[1.0, 1.0]), expected);
    assert_eq!(Machine::run(&compile(&program), Precision::Double, &[1.0, 1.0]).outputs, expected);
}

#[test]
fn tracing_twice_gives_the_same_program_and_routine() {
    let steps: Vec<Step> = (0..40).map(|i| (i as u8 % SMOOTH, [7 * i + 4, 5 * i + 5, 3 * i, i + 6])).collect();
    let [a, b]: [Program; 2] = [(); 2].map(|()| jacobian(&trace(3, |x| run(&steps, x)), 3));
    assert_eq!(Routine::key(&compile(&a)), compile(&b).key());
    assert_eq!(a, b);
}
