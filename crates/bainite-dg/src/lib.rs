//! Explicit nodal discontinuous Galerkin.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod builder;
mod cells;
mod dense;
mod law;
mod laws;
mod links;
mod plan;
mod problem;
mod reference;
mod results;
mod simulation;
mod stage;
mod tuning;

pub use builder::{Scheme, SimulationBuilder};
pub use law::{Coefficient, Law, State};
pub use laws::{Acoustics, Advection, Euler, Maxwell};
pub use plan::Plan;
pub use simulation::Simulation;
