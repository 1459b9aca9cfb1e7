//! When Newton's method has converged, or has reached the limit of rounding.

use bainite_error::{Error, Result, error};
use bainite_sparse::Vector;

use super::step::Iterates;
use crate::accuracy::{ResidualNorms, allowed_error, larger, largest_ratio};
use crate::rounding::{allowed_rounding, underflow};
use crate::{NonlinearProblem, Outcome};

/// The short steps in a row, none of which halves the residual, that show stagnation. One is not enough where the
/// Jacobian is inexact.
const IDLE_STEPS: usize = 5;
/// The error is measured against the change since the first guess, so that the steps of a slow process do not freeze.
/// A smaller change than this share of the solution counts as this share.
const LEAST_CHANGE: f64 = 1e-3;
/// A solve that fails below this relative residual has nearly balanced its load, so noise is the likelier cause.
const NEARLY_SOLVED: f64 = 1e-2;

/// What Newton's step would do at its full length.
pub(super) struct FullStep {
    /// The residual before it, and at the length that the line search has reached.
    pub before: ResidualNorms,
    pub reached: ResidualNorms,
    /// Whether it also moves the prescribed values, so that its length says nothing of the error.
    pub is_predictor: bool,
    /// Whether it fails to halve the residual.
    gains_little: bool,
    /// Whether that is because it does not solve its linear system.
    is_unsolved: bool,
    /// ‖step‖∞ in each field.
    norms: Vec<f64>,
    /// The largest ‖step‖∞ / ‖u‖∞ among the fields.
    share: f64,
    /// Whether the residual after it is at the level of rounding.
    pub is_rounding: bool,
    /// Whether ‖step‖ / ‖u‖ is too small for the residual to show a gain.
    pub is_short: bool,
}

impl FullStep {
    /// Makes the full step from `u` the trial of `work`, and measures it.
    pub fn attempt(
        work: &mut Iterates,
        problem: &mut dyn NonlinearProblem,
        u: &Vector,
        is_predictor: bool,
    ) -> Result<FullStep> {
        let reached = work.try_step(problem, u, 1.0)?;
        let (estimator, precision) = (&mut work.estimator, u.device().precision());
        let (norms, sizes) = (estimator.max_norms(&work.step)?, estimator.sizes(&estimator.max_norms(&work.trial)?));
        // A field's size counts as at least ε^¼ of its largest earlier norm, so that unloading to zero converges.
        work.largest_norms.resize(sizes.len(), 0.0);
        let least = Vec::from_iter(work.largest_norms.iter().map(|norm| precision.epsilon().powf(0.25) * norm));
        let share = largest_ratio(&norms, &larger(&sizes, &least));
        let is_rounding = reached.plain.is_finite() && estimator.is_rounding(&reached, &sizes);
        let is_short =
            share <= precision.epsilon().sqrt() || (is_rounding && share <= 0.1 * allowed_rounding(precision));
        let before = estimator.residual(&work.residual)?;
        let gains_little = !reached.plain.is_finite() || reached.share_of(&before) > 0.5;
        let is_unsolved = gains_little
            && before.plain.min(before.peak) > underflow(precision)
            && estimator.residual_of(&work.jacobian, &work.residual, &work.step)?.share_of(&before) > 0.5;
        Ok(FullStep { before, reached, is_predictor, gains_little, is_unsolved, norms, share, is_rounding, is_short })
    }
}

/// The state of the test, over one solve.
#[derive(Default)]
pub(super) struct StoppingTest {
    tolerance: f64,
    is_linear: bool,
    /// The norm of the first residual.
    first: f64,
    /// The norm of the residual over the first.
    pub residual: f64,
    /// The field whose error has the largest bound.
    worst_field: String,
    /// The `share` of the step before.
    last_share: f64,
    idle_steps: usize,
    /// Whether the last step `is_unsolved`.
    is_unsolved: bool,
}

impl StoppingTest {
    pub fn new(tolerance: f64, is_linear: bool, first: f64) -> StoppingTest {
        StoppingTest { tolerance, is_linear, first, residual: 1.0, last_share: f64::INFINITY, ..Default::default() }
    }

    /// Whether the norm of the residual meets the tolerance. Soft rows or small fields may still need further steps.
    fn is_norm_small(&self) -> bool {
        self.residual <= self.tolerance
    }

    /// The relative residual to ask of the next linear solve: enough for quadratic convergence, and no more than the
    /// tolerance needs.
    pub fn forcing_term(&self) -> f64 {
        let quadratic = if self.is_linear { 0.0 } else { self.residual.powi(2).min(1e-4) };
        if self.is_norm_small() { 1e-4 } else { quadratic.max(0.3 * self.tolerance / self.residual) }
    }

    /// How the solve ends at the iterate `u`, if it does. `step`, or a part of it, has led there.
    pub fn verdict(&mut self, work: &mut Iterates, u: &Vector, step: &FullStep) -> Result<Option<Outcome>> {
        (self.residual, self.is_unsolved) = (step.reached.plain / self.first, step.is_unsolved);
        if self.is_norm_small() {
            let (error, share) = self.estimate_error(work, u, step)?;
            // ‖step‖ estimates the error before the step, and so bounds the error after it.
            let is_tiny = !step.is_predictor && !step.is_unsolved && share <= self.tolerance;
            if error <= allowed_error(self.tolerance) || is_tiny {
                return Ok(Some(Outcome::Converged));
            }
        }
        match self.has_stagnated(step, u.device().precision().epsilon()) {
            false => Ok(None),
            true if step.is_unsolved => Err(self.failure("stalls")),
            true => Ok(Some(if self.is_norm_small() { Outcome::Converged } else { Outcome::RoundingLimit })),
        }
    }

    /// The bound on the error in the worst field, and the size of the step, both relative to the change since the first
    /// guess. It calibrates the estimator on this step alone, and overwrites `work.trial`.
    fn estimate_error(&mut self, work: &mut Iterates, u: &Vector, step: &FullStep) -> Result<(f64, f64)> {
        let (estimator, change) = (&mut work.estimator, &mut work.trial);
        change.update(0.0, &[(1.0, u), (-1.0, &work.start)])?;
        let least: Vec<f64> = estimator.max_norms(u)?.iter().map(|norm| LEAST_CHANGE * norm).collect();
        let sizes = estimator.sizes(&larger(&estimator.max_norms(change)?, &least));
        let share = largest_ratio(&step.norms, &sizes);
        estimator.amplification = 0.0;
        estimator.observe(&step.before, share, &sizes);
        let (error, field) = estimator.error(&step.reached, u, &sizes)?;
        field.clone_into(&mut self.worst_field);
        Ok((error, share))
    }

    /// Counts the *idle* steps, which are short and fail to halve the residual, and says whether rounding has ended progress.
    fn has_stagnated(&mut self, step: &FullStep, epsilon: f64) -> bool {
        // While each step is under half the last, the solution still improves, even if noise keeps the residual level.
        let has_settled = step.share <= epsilon.sqrt() || step.share > 0.5 * self.last_share;
        let is_idle = !step.is_predictor && step.is_short && step.gains_little && has_settled;
        self.idle_steps = if step.is_short { self.idle_steps + usize::from(is_idle) } else { 0 };
        self.last_share = step.share;
        // One idle step is enough if the Jacobian is exact, or if the step is below ε^¾ of the solution.
        is_idle && (self.is_linear || step.share <= epsilon.powf(0.75) || self.idle_steps >= IDLE_STEPS)
    }

    /// The error of a solve that ends unsolved in the given way, with its likely cause.
    pub fn failure(&self, ending: &str) -> Error {
        let (residual, field) = (self.residual, &self.worst_field);
        let cause = if self.is_unsolved {
            "The linear solver's step does not halve the residual of its own system: check that solver"
        } else if self.is_norm_small() && !field.is_empty() {
            &format!(
                "It has not solved for the field {field:?}. Apply the load in smaller steps, or start nearer the solution"
            )
        } else if residual < NEARLY_SOLVED {
            "A kernel may lose digits, as I + ∇u does at tiny strains: write it in ∇u, or loosen the tolerance. \
             Otherwise apply the load in smaller steps"
        } else {
            "There may be no solution, as past a limit load; otherwise apply the load in smaller steps"
        };
        error!(Solver, "Newton's method {ending}, at a relative residual of {residual:.1e}. {cause}")
    }
}
