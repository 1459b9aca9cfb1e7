//! When rounding spoils a result.
//!
//! There is one criterion: a solution or an eigenvalue is refused if the relative error that rounding may leave in it
//! exceeds [`allowed_rounding`]. Each solver estimates that error in its own way. An error near 1 means a singular matrix.

use bainite_backend::Precision;
use bainite_error::{Result, ensure};

pub(crate) const UNRESOLVED: &str = "The precision is too low for so slender a body, so fine a mesh or such unlike \
                                     materials: if it is f32, use f64";
pub(crate) const SINGULAR: &str = "the matrix is singular, or too nearly so for this precision. Is every part of the \
                                   model held by a constraint, and has every cell a material?";

/// A relative error above this leaves no digit right, so the matrix counts as singular.
pub(crate) const NO_DIGIT: f64 = 0.3;
/// Estimates take all rounding errors to have one sign. Real ones cause at most this share of that.
pub(crate) const SHARE_OF_WORST_CASE: f64 = 1.0 / 3.0;

/// The largest relative error that rounding may leave in a result.
pub fn allowed_rounding(precision: Precision) -> f64 {
    if precision == Precision::F32 { 0.05 } else { 1e-4 }
}

/// Fails if rounding may have left too large a relative `error` in a solution with the given relative `residual`.
pub(crate) fn ensure_accurate(error: f64, residual: f64, precision: Precision) -> Result<()> {
    let (is_accurate, percent) = (error <= allowed_rounding(precision), 100.0 * error);
    // An unbalanced load on a singular matrix leaves a huge solution, whose rounding is as large as the load.
    ensure!(is_accurate || (error <= NO_DIGIT && residual <= 0.01), Solver, "{SINGULAR}");
    let decimals = if percent < 10.0 { 2 } else { 0 };
    ensure!(is_accurate, Solver, "rounding may put the solution off by {percent:.decimals$}%. {UNRESOLVED}");
    Ok(())
}

/// Fails if ε · `condition` ≥ 1. Factors in `f64` do not see that a matrix was singular before it was rounded to `f32`.
pub(crate) fn ensure_conditioned(condition: f64, precision: Precision) -> Result<()> {
    ensure!(condition * precision.epsilon() < 1.0, Solver, "{SINGULAR}");
    Ok(())
}

/// For a matrix with a unit diagonal: the size at which a pivot is mere rounding, and what then replaces it. A lenient
/// solver takes 1, as if a spring held that unknown.
pub(crate) fn vanishing_pivot(precision: Precision, is_lenient: bool) -> [f64; 2] {
    if is_lenient { [precision.epsilon().sqrt(), 1.0] } else { [precision.epsilon(); 2] }
}

/// The size below which numbers lose digits to underflow.
pub(crate) fn underflow(precision: Precision) -> f64 {
    let least = if precision == Precision::F32 { f32::MIN_POSITIVE.into() } else { f64::MIN_POSITIVE };
    least / precision.epsilon()
}
