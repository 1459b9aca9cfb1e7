//! Explicit nodal discontinuous Galerkin.
//!
//! This crate is internal to Bainite and may change in any release. Depend on `bainite` instead.

mod builder;
mod cells;
mod coefficient;
mod flux_checks;
mod gas;
mod halo;
mod law;
mod laws;
mod links;
mod output;
mod plan;
mod problem;
mod reference;
mod results;
mod scheme;
mod simulation;
mod stability;
mod stage;
mod state;
mod tuning;

pub use builder::SimulationBuilder;
pub use coefficient::Coefficient;
pub use gas::Euler;
pub use law::Law;
pub use laws::{Acoustics, Advection, Maxwell};
pub use plan::Plan;
pub use scheme::Scheme;
pub use simulation::Simulation;
pub use state::State;
pub use tuning::tune_in;
