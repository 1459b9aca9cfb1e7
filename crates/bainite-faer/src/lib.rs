//! Direct solvers and dense eigenproblems on the host.
//!
//! Nothing here is generic, so faer's slow-building code is instantiated once. Everything runs on the calling thread,
//! so results do not depend on the number of cores.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod checks;
mod cholesky;
mod eigen;
mod lu;
mod matrix;
mod memory;
mod stretch;

pub use cholesky::Cholesky;
pub use eigen::{Eigen, generalised_eigen, generalised_eigenvalues, symmetric_eigen};
pub use lu::Lu;
pub use memory::ensure_room;
