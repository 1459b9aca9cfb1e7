//! Linear, nonlinear, transient and eigenvalue solvers, and preconditioners.

pub use bainite_assembly::{Newmark, Theta};
/// Needs the Cargo feature of this name.
#[cfg(any(feature = "faer_0_24", doc))]
pub use bainite_solve::faer as faer_0_24;
pub use bainite_solve::{
    BiCgStab, BlockJacobi, Cg, Chebyshev, Cholesky, CoarseLevel, Gmres, Identity, Jacobi, LinearSolver, Lobpcg, Lu,
    Minres, Modes, Multigrid, Newton, NonlinearProblem, Outcome, Preconditioner, Progress, Report, SaddlePoint,
    ShiftInvert, Solution,
};
pub use bainite_sparse::Operator;

pub use crate::solved::{Solved, solve};
