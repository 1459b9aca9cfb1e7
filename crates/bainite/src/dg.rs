//! Waves and flow in time, by explicit nodal discontinuous Galerkin.
//!
//! ```no_run
//! use bainite::dg::{Acoustics, Simulation};
//! use bainite::prelude::*;
//!
//! # fn main() -> Result<()> {
//! let mesh = read_mesh("room.msh")?;
//! let air = Acoustics::new(1.2, 343.0);
//! let mut room = Simulation::builder(&mesh, air, 4).wall("walls").build(&best_device(Precision::F32)?)?;
//! room.set_state(0.0, |x| vec![(-20.0 * x.dot(x)).exp(), Expr::ZERO, Expr::ZERO, Expr::ZERO])?;
//! room.advance_to(0.01)?;
//! room.write_vtu("room.vtu")
//! # }
//! ```

pub use bainite_dg::{
    Acoustics, Advection, Coefficient, Euler, Law, Maxwell, Plan, Scheme, Simulation, SimulationBuilder, State,
};
