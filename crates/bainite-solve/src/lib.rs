//! Linear, nonlinear, transient and eigenvalue solvers.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod direct;
mod jacobi;
mod krylov;
mod machine;
mod preconditioner;
mod report;
mod solver;

pub use direct::{Cholesky, Lu};
pub use jacobi::Jacobi;
pub use krylov::{BiCgStab, Cg, Gmres, Minres};
pub use preconditioner::{Identity, Preconditioner};
pub use report::{Outcome, Progress, Report, Solution};
pub use solver::LinearSolver;
