//! Nonlinear systems.

use bainite_error::Result;
use bainite_sparse::{Matrix, Vector};

/// A system `r(u) = 0` for [`Newton`](crate::Newton). An `Assembler` is one.
///
/// Each method fails if a vector or matrix does not fit, or if the device has failed.
pub trait NonlinearProblem {
    /// A new matrix that can hold the Jacobian.
    fn matrix(&mut self) -> Result<Matrix>;

    /// Writes `r(u)`, with zeros at the constrained unknowns.
    fn residual(&mut self, u: &Vector, r: &mut Vector) -> Result<()>;

    /// Writes the derivative of the residual at `u`.
    fn jacobian(&mut self, u: &Vector, jacobian: &mut Matrix) -> Result<()>;

    /// Makes `u` satisfy the constraints.
    fn impose(&mut self, _u: &mut Vector) -> Result<()> {
        Ok(())
    }

    /// Sets the time, which is also the load factor of load stepping.
    fn set_time(&mut self, _time: f64) -> Result<()> {
        Ok(())
    }

    /// Accepts `u` as the end of a step, and updates the history.
    fn commit(&mut self, _u: &Vector) -> Result<()> {
        Ok(())
    }

    /// Whether the Jacobian is the same at every `u`, so that one set-up of the linear solver serves a whole solve.
    fn is_linear(&self) -> bool {
        false
    }

    /// For a linear problem, a number that changes whenever its Jacobian does. While it stays the same, the Jacobian and
    /// the set-up are kept from one solve to the next.
    fn jacobian_revision(&self) -> Option<u64> {
        None
    }
}
