//! What a solve gives back.

use std::fmt;
use std::ops::ControlFlow;

use bainite_error::Result;
use bainite_sparse::Vector;

/// Why a solve has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Outcome {
    /// The true residual meets the tolerance, and the error is shown to be small.
    Converged,
    /// The residual is above the tolerance, but as small as rounding allows, and the error is shown to be small.
    RoundingLimit,
    /// The iterations are used up. This is an error unless the solver is told to accept it.
    IterationLimit,
    /// The progress callback has stopped it.
    Stopped,
}

/// One of the linear solvers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Method {
    /// [`Cg`](crate::Cg).
    Cg,
    /// [`Minres`](crate::Minres).
    Minres,
    /// [`BiCgStab`](crate::BiCgStab).
    BiCgStab,
    /// [`Gmres`](crate::Gmres).
    Gmres,
    /// [`Cholesky`](crate::Cholesky).
    Cholesky,
    /// [`Ldlt`](crate::Ldlt).
    Ldlt,
    /// [`Lu`](crate::Lu).
    Lu,
}

impl Method {
    /// Whether it factorises the matrix.
    pub fn is_direct(self) -> bool {
        matches!(self, Method::Cholesky | Method::Ldlt | Method::Lu)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Method::Cg => "CG",
            Method::Minres => "MINRES",
            Method::BiCgStab => "BiCGStab",
            Method::Gmres => "GMRES",
            Method::Cholesky => "Cholesky",
            Method::Ldlt => "LDLᵀ",
            Method::Lu => "LU",
        }
    }
}

/// How a solve went.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Report {
    /// Why it has ended.
    pub outcome: Outcome,
    /// The iterations that it took; none for a direct solver.
    pub iterations: usize,
    /// The relative residual, computed anew from the solution: `‖b − A x‖ / ‖b‖` for a linear system.
    pub residual: f64,
    /// The linear solver that has given the result, or the last step of another method. There is none if no system was
    /// solved, or if your own solver has done it.
    pub method: Option<Method>,
}

impl Report {
    /// The report of your own [`LinearSolver`](crate::LinearSolver).
    pub fn new(outcome: Outcome, iterations: usize, residual: f64) -> Report {
        Report { outcome, iterations, residual, method: None }
    }

    /// Whether the solution meets the tolerance, or is as good as the precision allows.
    pub fn is_solved(&self) -> bool {
        matches!(self.outcome, Outcome::Converged | Outcome::RoundingLimit)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let outcome = match self.outcome {
            Outcome::Converged => "converged",
            Outcome::RoundingLimit => "reached the limit of rounding",
            Outcome::IterationLimit => "did not converge",
            Outcome::Stopped => "stopped",
        };
        write!(f, "{outcome} after {} iterations, with relative residual {:.1e}", self.iterations, self.residual)?;
        self.method.map_or(Ok(()), |method| write!(f, ", by {}", method.name()))
    }
}

/// Where a running solve stands.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Progress {
    /// The iterations so far.
    pub iterations: usize,
    /// The solver's running estimate of the relative residual.
    pub residual: f64,
}

pub(crate) type Callback = Box<dyn FnMut(Progress) -> ControlFlow<()> + Send>;

/// A solution on the device, with its report. It dereferences to its vector.
#[derive(Debug, derive_more::Deref)]
#[non_exhaustive]
pub struct Solution {
    /// The solution.
    #[deref]
    pub vector: Vector,
    /// How the solve went.
    pub report: Report,
}

/// Calls the callback, if there is one, and says whether it stops the solve on any of the ranks that share `like`.
pub(crate) fn asks_to_stop(callback: &mut Option<Callback>, at: Progress, like: &Vector) -> Result<bool> {
    let stops = callback.as_mut().is_some_and(|callback| callback(at).is_break());
    like.distribution().communicator().any(stops)
}
