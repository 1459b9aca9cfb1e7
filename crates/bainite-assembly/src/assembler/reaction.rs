//! The forces that supports exert.

use bainite_error::{Result, ensure};
use bainite_space::Field;
use bainite_sparse::Vector;

use super::Assembler;
use crate::internal::*;

impl Assembler {
    /// The force, or flux, with which the constraints on a set hold a field at the solution `u`, by component.
    ///
    /// # Errors
    /// If the set does not exist, or `u` is not a vector of the space.
    pub fn reaction<K>(&mut self, u: &Vector, field: Field<K>, set: &str) -> Result<Vec<f64>> {
        let state = self.state(u)?;
        ensure!(self.test_space.is(&self.trial_space), Unsupported, "reactions need a form on one space");
        let residual = self.test_space.local_zeros()?;
        self.at_time_of(u, |this| this.assemble(Some(&state), None, Some(&residual), false))?;
        self.enforcer.reaction(&residual, field.id(), set)
    }
}
