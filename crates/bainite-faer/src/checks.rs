//! What the solvers ask of their input, and how they report failure.

use bainite_error::{Result, ensure};

/// Rounding leaves a singular matrix with a condition number near 10¹⁶, and past this limit refinement no longer
/// gains a digit at each step.
const CONDITION_LIMIT: f64 = 1e15;

pub(crate) const LIKELY_CAUSES: &str =
    "Is a boundary condition missing, so that part of the model can move or shift freely?";

/// How far two mirrored entries may differ, relative to the size of their rows, by rounding alone.
pub(crate) fn symmetry_tolerance(values: &[f64]) -> f64 {
    let is_single_precision = values.iter().all(|&value| f64::from(value as f32) == value);
    if is_single_precision { 1e-5 } else { 1e-10 }
}

/// The condition number of a matrix whose norm is `norm`, estimated from below by inverse iteration.
///
/// `solve` applies the inverse, or its transpose. Small pivots do not reveal a singular matrix reliably, since the
/// last one grows with the size of the matrix.
pub(crate) fn condition(size: usize, norm: f64, solve: &dyn Fn(&mut [f64], bool) -> Result<()>) -> Result<f64> {
    // The start has a part along any null vector, be it smooth or oscillating.
    let scatter = |index: u64| {
        let bits = index.wrapping_mul(0x9e37_79b9_7f4a_7c15);
        ((bits ^ bits >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 11) as f64 / (1u64 << 53) as f64 - 0.25
    };
    let mut vector: Vec<_> = (1..=size as u64).map(scatter).collect();
    let length = |vector: &[f64]| vector.iter().map(|x| x * x).sum::<f64>().sqrt();
    let mut growth = length(&vector);
    for transposed in [false, true, false] {
        vector.iter_mut().for_each(|x| *x /= growth);
        solve(&mut vector, transposed)?;
        growth = length(&vector);
    }
    let estimate = norm * growth;
    ensure!(estimate.is_finite(), Solver, "the matrix is singular. {LIKELY_CAUSES}");
    ensure!(
        estimate < CONDITION_LIMIT,
        Solver,
        "the matrix is singular to working precision: its condition number is about {estimate:.0e}. {LIKELY_CAUSES}"
    );
    Ok(estimate)
}

/// Solves with a matrix whose rows and columns were scaled, given `solve` for the scaled one.
pub(crate) fn solve_scaled(
    vector: &mut [f64],
    [rows, columns]: [&[f64]; 2],
    solve: &dyn Fn(&mut [f64]) -> Result<()>,
) -> Result<()> {
    let (length, size) = (vector.len(), rows.len());
    ensure!(length == size, Invalid, "the right-hand side has {length} entries, but the matrix has {size} rows");
    for (index, value) in vector.iter().enumerate() {
        ensure!(value.is_finite(), Solver, "entry {index} of the right-hand side is {value}");
    }
    vector.iter_mut().zip(rows).for_each(|(value, scale)| *value *= scale);
    solve(vector)?;
    vector.iter_mut().zip(columns).for_each(|(value, scale)| *value *= scale);
    ensure!(vector.iter().all(|value| value.is_finite()), Solver, "the solution is too large for 64-bit numbers");
    Ok(())
}
