//! Direct solvers and dense eigenproblems on the host.
//!
//! Nothing here is generic, so faer's slow-building code is instantiated once. Everything runs on the calling thread,
//! so results do not depend on the number of cores.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod cholesky;
mod eigen;
mod factors;
mod lu;
mod matrix;
mod memory;
mod stretch;

pub use cholesky::cholesky;
pub use eigen::{Eigen, symmetric_eigen};
pub use factors::Factors;
pub use lu::lu;
pub use memory::ensure_room;
