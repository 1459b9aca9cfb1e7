//! Checks of a law's fluxes, before they run.

use bainite_error::{Result, ensure};
use bainite_kernel::fingerprint::{add, random};
use bainite_kernel::{Expr, Program, Vec3};

use crate::law::Law;
use crate::state::{State, Uniforms};

/// A function of the state, whose first inputs are the components, the position and the time.
fn program(law: &dyn Law, dimension: usize, function: impl FnOnce(&State) -> Vec<Expr>) -> Result<Program> {
    Program::trace(|| {
        let inputs = |count: usize| (0..count).map(|_| Program::input()).collect();
        let (values, position) = (inputs(law.components(dimension).len()), Vec3::from_fn(|_| Program::input()));
        let (uniforms, coefficients) =
            (Uniforms { time: Program::input(), parameter: |_| Program::input() }, inputs(law.coefficients().len()));
        function(&State { values, coefficients, position, uniforms, dimension })
    })
}

/// Whether the wave speed reads the time.
pub(crate) fn has_timed_speed(law: &dyn Law, dimension: usize) -> Result<bool> {
    let speed = program(law, dimension, |state| vec![law.wave_speed(state)])?;
    Ok(speed.used_inputs()[law.components(dimension).len() + 3])
}

/// Whether the flux is affine in the state and independent of the position. Interpolating it at
/// the nodes is then exact.
pub(crate) fn is_linear(law: &dyn Law, dimension: usize) -> Result<bool> {
    let components = law.components(dimension).len();
    let program = program(law, dimension, |state| law.flux(state, Vec3::from_fn(|_| Program::input())))?;
    let flux = |value: &dyn Fn(u64) -> u64, place: u64| {
        let input = |k: usize| match k.checked_sub(components) {
            None => value(k as u64),
            Some(0..3) => random(k as u64 + (place << 32)),
            Some(_) => random(k as u64),
        };
        program.fingerprints(&(0..program.input_count()).map(input).collect::<Vec<_>>())
    };
    let (u, v) = (|k: u64| random(k), |k: u64| random(!k));
    let sum = |a: Vec<u64>, b: Vec<u64>| a.into_iter().zip(b).map(|(a, b)| add(a, b)).collect::<Vec<_>>();
    Ok(sum(flux(&u, 1), flux(&v, 2)) == sum(flux(&|k| add(u(k), v(k)), 3), flux(&|_| 0, 4)))
}

/// Whether two lists differ by more than rounding. A sample with a value that is not finite proves nothing.
fn differ(a: Vec<Expr>, b: impl IntoIterator<Item = Expr>) -> bool {
    let pairs: Vec<_> = a.into_iter().zip(b).filter_map(|(a, b)| Some([a.constant()?, b.constant()?])).collect();
    let largest = pairs.as_flattened().iter().fold(1e-3, |largest: f64, x| largest.max(x.abs()));
    pairs.as_flattened().iter().all(|x| x.is_finite()) && pairs.iter().any(|[a, b]| (a - b).abs() > 1e-6 * largest)
}

/// Checks on sample states that F is linear in n, that F*(u, v, n) = −F*(v, u, −n), and that F*(u, u, n) = F(u) · n.
pub(crate) fn ensure_conservative(law: &dyn Law, dimension: usize) -> Result<()> {
    let (components, uniforms) = (
        law.components(dimension).len(),
        Uniforms { time: 0.3.into(), parameter: |parameter| parameter.value().into() },
    );
    // A coefficient that is given by cell differs between the sides.
    let coefficients =
        |by_cell: f64| law.coefficients().iter().map(|c| c.everywhere(&uniforms).unwrap_or(by_cell.into())).collect();
    // The last component of a gas is its energy, which must be the largest.
    let state = |seed: f64, by_cell: f64| State {
        values: (1..=components).map(|k| (seed * (k * k) as f64 + if k == 1 { 1.0 } else { 0.0 }).into()).collect(),
        coefficients: coefficients(by_cell),
        position: [0.31, 0.43, if dimension == 3 { 0.59 } else { 0.0 }].into(),
        uniforms: uniforms.clone(),
        dimension,
    };
    let (inner, outer) = (state(0.05, 1.0), state(0.07, 1.7));
    let normal: Vec3 = if dimension == 3 { [2.0 / 7.0, -3.0 / 7.0, 6.0 / 7.0] } else { [0.6, -0.8, 0.0] }.into();
    let flux = |direction: Vec3| law.flux(&inner, direction);
    let part = Vec3::from([1.5, 0.0, 0.0]);
    let is_linear = !differ(flux(normal), flux(part).into_iter().zip(flux(normal - part)).map(|(a, b)| a + b));
    ensure!(is_linear, Kernel, "the law's flux is not linear in the direction, which has any length");
    let backwards = law.numerical_flux(&outer, &inner, -normal).into_iter().map(|flux| -flux);
    let is_conservative = !differ(law.numerical_flux(&inner, &outer, normal), backwards);
    ensure!(
        is_conservative,
        Kernel,
        "the law's numerical flux changes more than its sign when the sides change places"
    );
    let is_consistent = !differ(law.numerical_flux(&inner, &inner, normal), flux(normal));
    ensure!(is_consistent, Kernel, "the law's numerical flux between equal states is not its flux");
    Ok(())
}
