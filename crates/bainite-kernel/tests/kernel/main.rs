//! Tests of tracing, folding and differentiating.

mod analysis;
mod derivatives;
mod machine;
mod misuse;
mod random_graphs;
mod roots;
mod spectral;
mod tensors;

use bainite_kernel::{Expr, Mat3, Program, Real, derivatives, fingerprint};

fn inputs(count: usize) -> Vec<Expr> {
    (0..count).map(|_| Program::input()).collect()
}

fn trace(count: usize, body: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Program {
    Program::trace(|| body(&inputs(count))).unwrap()
}

/// Every output's derivatives by the first `count` inputs.
fn jacobian(program: &Program, count: usize) -> Program {
    trace(program.input_count(), |x| derivatives(&program.call(x), &x[..count]).concat())
}

fn tensor<R: Real>(entries: &[R]) -> Mat3<R> {
    Mat3::from_fn(|i, j| entries[3 * i + j])
}

fn flat<R: Real>(tensor: Mat3<R>) -> Vec<R> {
    tensor.to_array().concat()
}

fn prints(program: &Program) -> Vec<u64> {
    program.fingerprints(&(0..program.input_count() as u64).map(fingerprint::random).collect::<Vec<_>>())
}

/// A number in [-1, 1] that depends on the seed alone.
fn noise(seed: usize) -> f64 {
    fingerprint::random(seed as u64) as f64 / 2f64.powi(63) - 1.0
}

/// Compares relative to the largest expected value.
#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    let scale = expected.iter().fold(0.0, |scale: f64, x| scale.max(x.abs()));
    let is_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= tolerance * scale);
    assert!(is_close && actual.len() == expected.len(), "got {actual:?}\nexpected {expected:?}");
}

/// Central differences of fourth order, laid out as `jacobian` is.
fn differences(program: &Program, at: &[f64], count: usize, step: f64) -> Vec<f64> {
    let column = |i: usize| {
        let shifted = |steps: f64| {
            let mut x = at.to_vec();
            x[i] += steps * step;
            program.evaluate(&x)
        };
        [-2.0, -1.0, 1.0, 2.0].map(shifted)
    };
    let columns: Vec<_> = (0..count).map(column).collect();
    let row = |k: usize| columns.iter().map(move |f| (8.0 * (f[2][k] - f[1][k]) - (f[3][k] - f[0][k])) / (12.0 * step));
    (0..program.output_count()).flat_map(row).collect()
}

/// Checks each derivative up to `order` against differences of the one before.
#[track_caller]
fn assert_derivatives(program: &Program, at: &[f64], order: usize) {
    let mut program = program.clone();
    for _ in 0..order {
        let derivative = jacobian(&program, at.len());
        let (mut actual, mut expected) = (derivative.evaluate(at), differences(&program, at, at.len(), 1e-4));
        // Gives a scale to derivatives that all vanish.
        [&mut actual, &mut expected].into_iter().for_each(|values| values.push(1.0));
        assert_close(&actual, &expected, 1e-8);
        program = derivative;
    }
}
