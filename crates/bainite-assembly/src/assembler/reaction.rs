//! The forces that supports exert.

use bainite_backend::{Reals, uniform_real};
use bainite_error::{ErrorKind, Result, ensure};
use bainite_solve::{Gmres, LinearSolver, allowed_rounding, randomise, vectors};
use bainite_space::{Field, Support};
use bainite_sparse::Vector;

use super::Assembler;
use crate::form::Parameter;
use crate::internal::*;
use crate::local::batch::Arrays;

/// The iterations that the part of a solution below its last digit may take.
const MOST_ITERATIONS: usize = 300;

impl Assembler {
    /// The force, or flux, with which the constraints on a set hold a field at the solution `u`, by component.
    ///
    /// A set has the components that it fixes, and sets that meet share their common unknowns equally. So the reactions of
    /// all supports balance the loads.
    ///
    /// Beside a stiff support that is moved, the last digit of `u` can be worth much of the force. The digits beyond it
    /// are then solved for, which takes about as long as the solution did.
    ///
    /// # Errors
    /// If the set does not exist, or `u` is not a vector of the space.
    pub fn reaction<K>(&mut self, u: &Vector, field: Field<K>, set: &str) -> Result<Vec<f64>> {
        self.state(u)?;
        ensure!(self.form.is_on_one_space(), Unsupported, "reactions need a form on one space");
        let support = self.condensation.support(field.id(), set)?;
        self.at_time_of(u, |this| {
            let forces = this.forces(u)?;
            let mut reaction = support.sum(&forces, |force| force)?;
            if this.is_lost_in_rounding(u, &forces, &support)?
                && let Some((mut moved, length)) = this.remainder(u)?
            {
                moved.update(length, &[(1.0, u)])?;
                let change = support.sum(&this.change_of_forces(&moved, &forces)?, |force| force)?;
                reaction.iter_mut().zip(change).for_each(|(total, change)| *total += change / length);
            }
            Ok(reaction)
        })
    }

    /// The local residual without the constraints.
    fn forces(&mut self, u: &Vector) -> Result<Reals> {
        let (state, forces) = (self.state(u)?, self.form.test_space.local_zeros()?);
        self.assemble(Arrays { vector: Some(&forces), ..Arrays::at(&state) }, false).map(|()| forces)
    }

    /// The forces at `u`, less the `earlier` ones.
    fn change_of_forces(&mut self, u: &Vector, earlier: &Reals) -> Result<Reals> {
        let forces = self.forces(u)?;
        Vector::from_values(forces.clone()).add_scaled(-1.0, &Vector::from_values(earlier.clone())).map(|()| forces)
    }

    /// Whether changing the last digits of `u` changes the forces on a support by a share that matters.
    fn is_lost_in_rounding(&mut self, u: &Vector, forces: &Reals, support: &Support) -> Result<bool> {
        let (precision, mut shaken) = (u.device().precision(), u.zeros_like()?);
        randomise(&mut shaken, 0)?;
        let (random, step) = (shaken.share(), 4.0 * precision.epsilon());
        shaken.assign("shake", |i| u.load(i) + uniform_real(step) * random.load(i) * u.load(i))?;
        let change = self.change_of_forces(&shaken, forces)?;
        let [noise, size] =
            [&change, forces].map(|values| support.sum(values, f64::abs).map(|sums| sums.iter().sum::<f64>()));
        Ok(noise? > 0.01 * allowed_rounding(precision) * size?)
    }

    /// The Newton step from `u`, and a length at which it changes the forces far more than rounding does, yet linearly.
    /// There is none if `u` is not a solution, or the step is not found.
    fn remainder(&self, u: &Vector) -> Result<Option<(Vector, f64)>> {
        // Assembling a matrix here would change what `right_hand_side` refers to.
        let time = Parameter::new(self.arguments.time.value());
        let mut own = Assembler::sharing_time(&self.form, &self.constraints, time)?;
        let (mut jacobian, [mut residual, mut step]) = (own.matrix()?, vectors(u)?);
        own.linearise(u, &mut jacobian, &mut residual)?;
        residual.scale(-1.0)?;
        let mut solver = Gmres::new().max_iterations(MOST_ITERATIONS);
        let solved = solver.prepare(&jacobian, &residual);
        match solved.and_then(|()| solver.solve_to(Internal, 1e-3, &jacobian, &residual, &mut step)) {
            Err(cause) if cause.kind() == ErrorKind::Solver => return Ok(None),
            solved => solved?,
        };
        let (share, precision) = (step.max_norm()? / u.max_norm()?, u.device().precision());
        let reach = if self.is_linear() { 1.0 } else { precision.epsilon().cbrt() };
        Ok((share > 0.0 && share <= 0.1 * allowed_rounding(precision)).then_some((step, (reach / share).max(1.0))))
    }
}
