//! Reference cells, elements and quadrature.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod cell_type;
mod shape;

pub use cell_type::CellType;
pub use shape::Shape;
