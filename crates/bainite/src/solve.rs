//! Solvers.

pub use bainite_solve::*;
pub use bainite_sparse::Operator;
