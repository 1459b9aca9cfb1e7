//! One step of Newton's method: its direction, and the line search along it.

use bainite_error::{Result, ensure};
use bainite_sparse::{Matrix, Vector};

use super::stopping::FullStep;
use crate::accuracy::{ErrorEstimator, ResidualNorms, larger};
use crate::solver::{NOT_FINITE, vectors};
use crate::{LinearSolver, NonlinearProblem, Outcome, Report};

/// The lengths that the line search tries, each half the last.
const LENGTHS: i32 = 10;

/// The matrix and the vectors of the method.
pub(super) struct Iterates {
    pub jacobian: Matrix,
    /// The revision of the Jacobian that the linear solver is prepared for, if that may serve another solve.
    pub revision: Option<u64>,
    pub residual: Vector,
    /// J⁻¹ r, so the new iterate is `u − length · step`.
    pub step: Vector,
    /// The iterate that the line search is trying, and its residual.
    pub trial: Vector,
    pub trial_residual: Vector,
    /// The first guess.
    pub start: Vector,
    pub estimator: ErrorEstimator,
    /// The largest max norm of each field among the solutions so far.
    pub largest_norms: Vec<f64>,
}

impl Iterates {
    pub fn new(problem: &mut dyn NonlinearProblem, like: &Vector) -> Result<Iterates> {
        let [residual, step, trial, trial_residual, start] = vectors(like)?;
        let (jacobian, revision) = (problem.matrix()?, None);
        let (estimator, largest_norms) = (ErrorEstimator::new(like)?, Vec::new());
        Ok(Iterates { jacobian, revision, residual, step, trial, trial_residual, start, estimator, largest_norms })
    }

    /// Computes the first residual. Gives its norm, and whether `u` has yet to take the prescribed values.
    ///
    /// Moving only the constrained unknowns would strain the cells beside them far more than the solution does. So
    /// their change enters the first residual linearly, and the first step carries the rest of the body along.
    pub fn first_residual(&mut self, problem: &mut dyn NonlinearProblem, u: &mut Vector) -> Result<(f64, bool)> {
        self.start.copy_from(u)?;
        self.trial.copy_from(u)?;
        problem.impose(&mut self.trial)?;
        self.step.update(0.0, &[(1.0, &self.trial), (-1.0, u)])?;
        if !problem.is_linear() && self.estimator.measure.norm(&self.step)? > 0.0 {
            // r(u) + J δ for the change δ of the prescribed values, with J δ as a finite difference.
            let delta = u.device().precision().epsilon().powf(0.25);
            self.trial.update(0.0, &[(1.0, u), (delta, &self.step)])?;
            problem.residual(u, &mut self.residual)?;
            problem.residual(&self.trial, &mut self.trial_residual)?;
            self.trial_residual.add_scaled(-1.0, &self.residual)?;
            self.residual.add_scaled(1.0 / delta, &self.trial_residual)?;
            let norm = self.estimator.measure.norm(&self.residual)?;
            if norm != 0.0 {
                return Ok((norm, true));
            }
        }
        problem.impose(u)?;
        problem.residual(u, &mut self.residual)?;
        Ok((self.estimator.measure.norm(&self.residual)?, false))
    }

    /// Assembles the Jacobian at `u`, and prepares the solver for it.
    pub fn linearise(
        &mut self,
        solver: &mut dyn LinearSolver,
        problem: &mut dyn NonlinearProblem,
        u: &Vector,
    ) -> Result<()> {
        self.revision = None;
        problem.jacobian(u, &mut self.jacobian)?;
        solver.prepare(&self.jacobian, &self.residual)?;
        self.estimator.reset(&self.jacobian)?;
        self.estimator.inverse_norms.iter_mut().zip(solver.inverse_norms()).for_each(|(own, norm)| *own = *norm);
        Ok(())
    }

    /// Solves J · step = r to a relative residual of `tolerance`, and scales the rows for the norms of the residuals.
    pub fn find_step(&mut self, solver: &mut dyn LinearSolver, u: &Vector, tolerance: f64) -> Result<Report> {
        self.step.fill(0.0)?;
        let tolerance = tolerance.max(100.0 * u.device().precision().epsilon());
        let report = solver.solve_step(tolerance, &self.jacobian, &self.residual, &mut self.step)?;
        ensure!(report.outcome != Outcome::Stopped, Invalid, "the linear solver's callback has stopped it");
        let norms = larger(&self.estimator.max_norms(u)?, &self.estimator.max_norms(&self.step)?);
        self.estimator.equilibrate(&self.jacobian, &norms).map(|()| report)
    }

    /// Sets the trial to `u − length · step`, and gives the norms of its residual.
    pub fn try_step(&mut self, problem: &mut dyn NonlinearProblem, u: &Vector, length: f64) -> Result<ResidualNorms> {
        self.trial.update(0.0, &[(1.0, u), (-length, &self.step)])?;
        problem.impose(&mut self.trial)?;
        problem.residual(&self.trial, &mut self.trial_residual)?;
        self.estimator.residual(&self.trial_residual)
    }

    /// Whether step · r, the slope of the energy along the step, is smaller at the trial than at `u`, and has not
    /// overshot to below −½ of it.
    ///
    /// A step that is too short lowers a convex energy even if ‖r‖ grows, and halving it cannot help. An example is the
    /// elastic first step of a body that has largely yielded.
    fn lowers_slope(&self, length: f64) -> Result<bool> {
        let before = self.estimator.measure.dot(&self.step, &self.residual)?;
        let most = if before > 0.0 { 1.0 - 1e-4 * length } else { 0.5 };
        Ok((-0.5..=most).contains(&(self.estimator.measure.dot(&self.step, &self.trial_residual)? / before)))
    }

    /// Halves the `step` until the residual is finite and, if it `searches`, until its norm or the slope falls. Says
    /// whether that has happened. The trial is then the last length that was tried.
    pub fn line_search(
        &mut self,
        problem: &mut dyn NonlinearProblem,
        u: &Vector,
        step: &mut FullStep,
        searches: bool,
    ) -> Result<bool> {
        // Residuals cannot be compared if the prescribed values have just moved, or if rounding hides the gain.
        let must_fall = searches && !step.is_predictor && !step.is_rounding && !step.is_short;
        for halvings in 0..LENGTHS {
            let length = 0.5_f64.powi(halvings);
            if halvings > 0 {
                step.reached = self.try_step(problem, u, length)?;
            }
            let falls = step.reached.share_of(&step.before) <= 1.0 - 1e-2 * length;
            if step.reached.plain.is_finite() && (!must_fall || falls || self.lowers_slope(length)?) {
                return Ok(true);
            }
        }
        let is_finite = step.reached.plain.is_finite();
        ensure!(is_finite, Solver, "every step of Newton's method leads to a NaN or an infinity. {NOT_FINITE}");
        Ok(false)
    }
}
