//! What all linear solvers share.

use std::sync::Arc;

use bainite_error::{Result, ensure};
use bainite_sparse::{Operator, Vector};

use crate::Report;

pub(crate) const SINGULAR: &str = "the matrix is singular, or too nearly so for this precision. Is every part of the \
                                   model held by a constraint, and has every cell a material?";
pub(crate) const NOT_FINITE: &str =
    "Look for a division by zero or a root of a negative number in a kernel or its data";

/// A solver of `A x = b` in two phases, so that many right-hand sides share one set-up.
pub trait LinearSolver: Send {
    /// Gets ready for `operator`: sets a preconditioner up, or factorises.
    ///
    /// # Errors
    /// If the operator does not suit the solver.
    fn prepare(&mut self, operator: &dyn Operator, rhs: &Vector) -> Result<()>;

    /// Solves with the set-up of the last call of `prepare`. `x` holds a first guess. Bainite's solvers prepare again
    /// if the operator has changed since.
    ///
    /// # Errors
    /// If no solution is found. The message names the likely cause.
    fn solve_prepared(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<Report>;

    /// Solves for one step of Newton's method or of an eigensolver, which needs only the relative residual `tolerance`
    /// and corrects the result itself. The operator is the one that was prepared.
    ///
    /// # Errors
    /// As [`solve_prepared`](LinearSolver::solve_prepared).
    fn solve_step(&mut self, _tolerance: f64, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<Report> {
        self.solve_prepared(operator, rhs, x)
    }

    /// Estimates of ‖A⁻¹‖∞ for each field of the prepared operator, if the solver has any. They sharpen the
    /// bound on the error in Newton's method.
    fn inverse_norms(&self) -> &[f64] {
        &[]
    }
}

/// Fails unless the operator is square and as large as the right-hand side.
pub(crate) fn ensure_system(operator: &dyn Operator, rhs: &Vector) -> Result<()> {
    let (rows, columns) = (operator.rows(), operator.columns());
    ensure!(rows == columns, Invalid, "a solver needs a square matrix, and this one is {rows} by {columns}");
    rhs.ensure_fits(operator.matrix().map_or(rhs.device(), |matrix| matrix.device()), rows, "the right-hand side")?;
    operator.ensure_right_hand_side(rhs)?;
    // A user's own operator does not say how it is spread, and the products inside it check their vectors.
    let distribution = operator.distribution();
    let is_known = distribution.is_some() || operator.matrix().is_some();
    if is_known { rhs.ensure_distribution(distribution, "the right-hand side") } else { Ok(()) }
}

/// Runs `solve` on `x`, which must be of the right-hand side's space, and then is of its time too.
pub(crate) fn into_solution<R>(
    rhs: &Vector,
    x: &mut Vector,
    solve: impl FnOnce(&mut Vector) -> Result<R>,
) -> Result<R> {
    x.ensure_numbered(rhs.numbering(), "the solution's vector")?;
    let result = solve(x);
    x.set_origin(rhs.origin().time.into());
    result
}

/// A vector of zeros for the rows of an operator.
pub(crate) fn zeros_for(operator: &dyn Operator) -> Result<Vector> {
    let zeros = match operator.distribution() {
        Some(distribution) => distribution.zeros(),
        None => Vector::zeros(operator.device(), operator.rows()),
    };
    Ok(zeros?.numbered(operator.known_hints().and_then(|hints| hints.numbering())))
}

/// Whether a work vector that was made like an earlier vector also serves for `like`.
pub(crate) fn serves(work: &Vector, like: &Vector) -> bool {
    work.device() == like.device()
        && work.values().len() == like.values().len()
        && work.distribution() == like.distribution()
        && work.numbering().map(Arc::as_ptr).map(<*const _>::addr)
            == like.numbering().map(Arc::as_ptr).map(<*const _>::addr)
}

/// Several vectors of zeros.
pub fn vectors<const N: usize>(like: &Vector) -> Result<[Vector; N]> {
    let vectors = (0..N).map(|_| like.zeros_like()).collect::<Result<Vec<_>>>()?;
    Ok(std::array::from_fn(|k| vectors[k].share()))
}

/// Adds the calls that need no import of [`LinearSolver`].
macro_rules! solve_methods {
    ($name:ident) => {
        impl $name {
            /// Solves `A x = b`.
            ///
            /// # Errors
            /// If no solution is found. The message names the likely cause.
            pub fn solve(&mut self, operator: &dyn Operator, rhs: &Vector) -> Result<$crate::Solution> {
                let mut vector = rhs.zeros_like()?;
                let report = self.solve_into(operator, rhs, &mut vector)?;
                Ok($crate::Solution { vector, report })
            }

            /// Solves into `x`, which holds a first guess. Later calls with the same pattern allocate nothing on the
            /// device.
            ///
            /// # Errors
            /// If no solution is found. The message names the likely cause, and `x` holds nothing of use.
            pub fn solve_into(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<Report> {
                self.prepare(operator, rhs)?;
                self.solve_prepared(operator, rhs, x)
            }
        }

        impl Default for $name {
            fn default() -> $name {
                $name::new()
            }
        }

        impl std::fmt::Debug for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                f.debug_struct(stringify!($name)).finish_non_exhaustive()
            }
        }
    };
}

pub(crate) use solve_methods;
