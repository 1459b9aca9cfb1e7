//! Sparsity patterns, colouring, vectors and matrices.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod hints;
mod host;
mod matrix;
mod pattern;
mod vector;

pub use hints::Hints;
pub use host::HostMatrix;
pub use matrix::{Layout, Matrix};
pub use pattern::{NodeRow, Pattern};
pub use vector::{Distribution, Vector};
