//! When Newton's method has converged, or has reached the limit of rounding.

use bainite_backend::Precision;
use bainite_error::{Error, Result, error};
use bainite_sparse::Vector;

use super::step::Iterates;
use crate::Outcome;
use crate::accuracy::{Residual, allowed_error, allowed_rounding, larger, largest_ratio};

/// The short steps in a row, none of which halves the residual, that show stagnation. One is not enough where the
/// Jacobian is inexact.
const IDLE_STEPS: usize = 5;
/// The error is measured against the change since the first guess, so that the steps of a slow process do not freeze.
/// A smaller change than this share of the solution counts as this share.
const LEAST_CHANGE: f64 = 1e-3;

/// What the whole of a step would do.
pub(super) struct TrialStep {
    pub before: Residual,
    pub after: Residual,
    /// Its max norm in each field.
    norms: Vec<f64>,
    /// Its largest share of a field of the solution.
    share: f64,
    /// Whether it leaves a residual that may be rounding.
    pub is_rounding: bool,
}

impl TrialStep {
    /// Looks at the step whose whole is the trial of `work`.
    pub fn new(work: &mut Iterates, after: Residual) -> Result<TrialStep> {
        let estimator = &mut work.estimator;
        let (norms, now) = (estimator.max_norms(&work.step)?, estimator.max_norms(&work.trial)?);
        // A body that has been unloaded is zero only up to the rounding that it had under its load.
        let floor = estimator.precision().epsilon().powf(0.25);
        let sizes = estimator.sizes(&now);
        work.largest_norms.resize(now.len(), 0.0);
        let remembered = larger(&sizes, &Vec::from_iter(work.largest_norms.iter().map(|norm| floor * norm)));
        let (share, is_rounding) =
            (largest_ratio(&norms, &remembered), after.plain.is_finite() && estimator.is_rounding(&after, &sizes));
        Ok(TrialStep { before: estimator.residual(&work.residual)?, after, norms, share, is_rounding })
    }

    /// Whether it is so short that noise in the residual may hide what it gains.
    pub fn is_short(&self, precision: Precision) -> bool {
        self.share <= precision.epsilon().sqrt()
            || (self.is_rounding && self.share <= 0.1 * allowed_rounding(precision))
    }

    /// Whether it fails to halve the residual.
    fn gains_little(&self) -> bool {
        !self.after.plain.is_finite() || self.after.share_of(&self.before) > 0.5
    }
}

/// The state of the test, over one solve.
pub(super) struct StoppingTest {
    tolerance: f64,
    is_linear: bool,
    first: f64,
    /// The norm of the residual over the first.
    pub residual: f64,
    /// The field whose error has the largest bound.
    worst_field: String,
    last_share: f64,
    idle_steps: usize,
}

impl StoppingTest {
    pub fn new(tolerance: f64, is_linear: bool, first: f64) -> StoppingTest {
        let (worst_field, last_share) = (String::new(), f64::INFINITY);
        StoppingTest { tolerance, is_linear, first, residual: 1.0, worst_field, last_share, idle_steps: 0 }
    }

    /// Whether the norm of the residual meets the tolerance. Further steps serve soft rows or small fields that it does
    /// not see.
    pub fn is_norm_small(&self) -> bool {
        self.residual <= self.tolerance
    }

    /// The relative residual to ask of the next linear solve: enough for quadratic convergence, and no more than the
    /// tolerance needs.
    pub fn forcing_term(&self) -> f64 {
        let quadratic = if self.is_linear { 0.0 } else { self.residual.powi(2).min(1e-4) };
        if self.is_norm_small() { 1e-4 } else { quadratic.max(0.3 * self.tolerance / self.residual) }
    }

    /// Judges the iterate `u` and its `residual`, which some part of `step` has led to. The length of a step shows the
    /// error, unless it `is_predictor` for new prescribed values.
    pub fn verdict(
        &mut self,
        work: &mut Iterates,
        u: &Vector,
        residual: &Residual,
        step: &TrialStep,
        is_predictor: bool,
    ) -> Result<Option<Outcome>> {
        let (precision, allowed) = (u.device().precision(), allowed_error(self.tolerance));
        self.residual = residual.plain / self.first;
        if self.is_norm_small() {
            let estimator = &mut work.estimator;
            work.trial.update(0.0, &[(1.0, u), (-1.0, &work.start)])?;
            let least: Vec<f64> = estimator.max_norms(u)?.iter().map(|norm| LEAST_CHANGE * norm).collect();
            let sizes = estimator.sizes(&larger(&estimator.max_norms(&work.trial)?, &least));
            let share = largest_ratio(&step.norms, &sizes);
            estimator.amplification = 0.0;
            estimator.observe(&step.before, share, &sizes);
            let (error, field) = estimator.error(residual, u, &sizes)?;
            // A step shows the error before it, and leaves far less.
            if error <= allowed || (!is_predictor && share <= self.tolerance) {
                return Ok(Some(Outcome::Converged));
            }
            field.clone_into(&mut self.worst_field);
        }
        // While each step is under half the last, the solution still improves, even if noise keeps the residual level.
        let has_settled = step.share <= precision.epsilon().sqrt() || step.share > 0.5 * self.last_share;
        let is_idle = !is_predictor && step.is_short(precision) && step.gains_little() && has_settled;
        (self.idle_steps, self.last_share) = (self.idle_steps + usize::from(is_idle), step.share);
        if !step.is_short(precision) {
            self.idle_steps = 0;
        }
        let is_tiny = step.share <= precision.epsilon().powf(0.75);
        let has_stagnated = is_idle && (self.is_linear || is_tiny || self.idle_steps >= IDLE_STEPS);
        Ok(has_stagnated.then_some(if self.is_norm_small() { Outcome::Converged } else { Outcome::RoundingLimit }))
    }

    /// The error when the iterations are used up.
    pub fn failure(&self, iterations: usize) -> Error {
        if self.is_norm_small() && !self.worst_field.is_empty() {
            return error!(
                Solver,
                "Newton's method has not solved for the field {:?} after {iterations} iterations. Apply the load in \
                 smaller steps, or start nearer the solution",
                self.worst_field
            );
        }
        error!(
            Solver,
            "Newton's method is at a relative residual of {:.1e} after {iterations} iterations. Apply the load in \
             smaller steps, or check that the model can bear it",
            self.residual
        )
    }
}
