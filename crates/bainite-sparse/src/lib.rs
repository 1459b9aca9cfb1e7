//! Sparsity patterns, colouring, vectors and matrices.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod colouring;
mod hints;
mod host;
mod matrix;
mod operator;
mod origin;
mod pattern;
mod product;
mod ranks;
mod raw;
mod sum;
mod transpose;
mod vector;

pub use colouring::Colouring;
pub use hints::{FieldRange, Hints, NodalMaps, TieProjection, Unrounded};
pub use host::HostMatrix;
pub use matrix::{Layout, Matrix};
pub use operator::Operator;
pub use origin::{Lifting, Numbering, Origin, Time, ensure_same_numbering};
pub use pattern::{NodeRow, Pattern};
pub use product::{BUNDLE, FusedProduct, ProductShape, RowSums};
pub use ranks::{Distribution, Exchange, Gathered, Halo, OffRank, Split, TransposedEntries, block_of};
pub use raw::{RawArray, RawMatrix};
pub use vector::{Vector, euclidean_norm};
