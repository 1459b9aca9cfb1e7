//! A whole problem in one call.

use crate::Result;
use crate::assembly::Assembler;
use crate::form::{Form, Point};
use crate::results::{Results, Tensor};
use crate::solve::{Automatic, Newton, Report};
use crate::space::{Constraints, Field, Function};
use crate::sparse::Vector;

/// Solves a problem at time zero with the default solver: [`Automatic`] if the form is linear, and otherwise [`Newton`]'s
/// method from zero. It commits no history.
///
/// For another solver, a first guess, or many solves of one form, use an [`Assembler`].
///
/// # Errors
/// If the form or the constraints are invalid, or no solution is found. The message names the likely cause.
pub fn solve(form: &Form, constraints: &Constraints) -> Result<Solved> {
    let mut assembler = Assembler::new(form, constraints)?;
    let mut vector = form.trial_space().zeros()?;
    let report = if assembler.is_linear() {
        let (matrix, load) = assembler.system()?;
        Automatic::new().solve_into(&matrix, &load, &mut vector)?
    } else {
        Newton::new().solve(&mut assembler, &mut vector)?
    };
    Ok(Solved { form: form.clone(), constraints: constraints.clone(), vector, report })
}

/// A problem with its solution, from [`solve`]. It dereferences to the vector of all unknowns.
#[derive(Debug, derive_more::Deref)]
pub struct Solved {
    form: Form,
    constraints: Constraints,
    #[deref]
    vector: Vector,
    report: Report,
}

impl Solved {
    /// A copy of one field of the solution.
    ///
    /// # Errors
    /// If the field belongs to another space.
    pub fn function<K>(&self, field: Field<K>) -> Result<Function<K>> {
        Function::new(self.form.trial_space(), field, &self.vector)
    }

    /// An expression of the solution at a point, such as a stress.
    ///
    /// # Errors
    /// As [`Results::value_at`].
    pub fn value_at<T: Tensor>(&self, point: [f64; 3], expression: impl Fn(&Point) -> T) -> Result<T::Value> {
        self.results().value_at(point, expression)
    }

    /// The force or flux with which the constraints on a set hold a field, by component.
    ///
    /// # Errors
    /// As [`Assembler::reaction`].
    pub fn reaction<K>(&self, field: Field<K>, set: &str) -> Result<Vec<f64>> {
        Assembler::new(&self.form, &self.constraints)?.reaction(&self.vector, field, set)
    }

    /// Projections, cell averages and errors of the solution.
    pub fn results(&self) -> Results<'_> {
        Results::new(&self.form, &self.vector)
    }

    /// How the solve went.
    pub fn report(&self) -> Report {
        self.report
    }
}
