//! Kernels, forms, plans and the assembler.
//!
//! A kernel is traced to an integrand (`form`). On each batch of like cells or facets that becomes a program from
//! reference quantities to a flux and a tangent, which is contracted with the basis tables (`local`). A skeleton adds
//! the results into the matrix and the vector (`skeleton`), as a plan says.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod assembler;
mod averages;
mod border;
mod check;
mod debug;
mod form;
mod free;
mod host;
mod integral;
pub mod internal;
mod loads;
mod local;
mod lumping;
mod pass;
mod plan;
mod rule;
mod skeleton;
mod stepping;
#[cfg(test)]
mod tests;

pub use assembler::Assembler;
pub use form::{
    CellData, CellValues, Domain, ElementRoutine, ElementSystem, Evaluation, Form, Input, Jet, Kernel, Known,
    KnownField, Parameter, Point, PointData, Probe, Rule, evaluate_at,
};
pub use free::MatrixFree;
pub use host::{CellLoop, HostSystem};
pub use integral::Integral;
pub use lumping::Lumping;
pub use plan::{Plan, Staging, Strategy};
pub use stepping::{Newmark, Theta};
