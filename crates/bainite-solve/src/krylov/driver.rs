//! What surrounds every linear solver: its set-up, and the verdict on a solution that rounding limits.

use bainite_error::{ErrorKind, Result, ensure};
use bainite_sparse::internal::*;
use bainite_sparse::{Operator, Vector};

use super::Kind;
use super::refinement::{Goal, Refinement, Setting};
use crate::accuracy::{allowed_rounding, ensure_accurate, largest_ratio};
use crate::preconditioner::{Cost, unprepared};
use crate::probe::randomise;
use crate::report::Callback;
use crate::solver::{SINGULAR, ensure_system, serves, vectors};
use crate::{Outcome, Preconditioner, Report};

/// The tolerance of a solve for an error or a correction, of which one or two digits matter.
const ROUGH: f64 = 1e-3;
/// The corrections by the form's own residual. Each must halve the last.
const MOST_CORRECTIONS: usize = 30;

pub struct Driver {
    pub kind: Kind,
    pub tolerance: f64,
    pub max_iterations: usize,
    pub accepts_unconverged: bool,
    pub progress: Option<Callback>,
    preconditioner: Box<dyn Preconditioner>,
    work: Option<Work>,
    is_prepared: bool,
}

struct Work {
    refinement: Refinement,
    /// The prepared operator's product with a fixed random vector, which shows whether it has changed.
    fingerprint: Vector,
    /// The right-hand side and the solution of a solve for the error, from the first time that one is needed.
    error: Option<[Vector; 2]>,
}

impl Driver {
    pub fn new(kind: Kind, preconditioner: Box<dyn Preconditioner>) -> Driver {
        Driver {
            kind,
            tolerance: 1e-8,
            max_iterations: 20_000,
            accepts_unconverged: false,
            progress: None,
            preconditioner,
            work: None,
            is_prepared: false,
        }
    }

    pub fn set_preconditioner(&mut self, preconditioner: Box<dyn Preconditioner>) {
        (self.preconditioner, self.is_prepared) = (preconditioner, false);
    }

    pub fn prepare(&mut self, operator: &dyn Operator, rhs: &Vector) -> Result<()> {
        self.is_prepared = false;
        ensure_system(operator, rhs)?;
        let _phase = rhs.device().phase("solver set-up");
        self.preconditioner.prepare(operator, rhs)?;
        let purpose = (self.kind, self.preconditioner.cost(Internal) != Cost::Nothing);
        let kept = self.work.take().filter(|work| work.refinement.purpose == purpose && serves(&work.fingerprint, rhs));
        let work = self.work.insert(match kept {
            Some(work) => work,
            None => Work { refinement: Refinement::new(rhs, purpose)?, fingerprint: rhs.zeros_like()?, error: None },
        });
        let [mut random, _] = work.refinement.spare();
        randomise(&mut random, 0)?;
        operator.apply(&random, &mut work.fingerprint)?;
        work.refinement.prepare(operator, &mut *self.preconditioner)?;
        self.is_prepared = true;
        Ok(())
    }

    /// Whether the set-up is that of this operator, with its present values.
    fn is_current(&self, operator: &dyn Operator, rhs: &Vector) -> Result<bool> {
        let fits = |work: &&Work| work.refinement.purpose.0 == self.kind && serves(&work.fingerprint, rhs);
        let Some(Work { refinement, fingerprint, .. }) = self.work.as_ref().filter(fits) else { return Ok(false) };
        let [mut random, mut image] = refinement.spare();
        randomise(&mut random, 0)?;
        operator.apply(&random, &mut image)?;
        image.add_scaled(-1.0, fingerprint)?;
        Ok(refinement.estimator.measure.norm(&image)? == 0.0)
    }

    fn ensure_ready(&self, operator: &dyn Operator, rhs: &Vector, x: &Vector) -> Result<()> {
        ensure_system(operator, rhs)?;
        x.ensure_fits(rhs.device(), rhs.len(), "the solution's vector")?;
        x.ensure_distribution(rhs.distribution(), "the solution's vector")?;
        if self.is_prepared { Ok(()) } else { Err(unprepared(self.kind.name())) }
    }

    /// Solves for a user, whose operator may have changed since it was prepared.
    pub fn solve(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<Report> {
        let tolerance = self.tolerance;
        ensure!((0.0..1.0).contains(&tolerance), Invalid, "a tolerance is at least 0 and less than 1, not {tolerance}");
        self.ensure_ready(operator, rhs, x)?;
        if !self.is_current(operator, rhs)? {
            self.prepare(operator, rhs)?;
        }
        self.run(operator, rhs, x, tolerance, true)
    }

    /// Solves for a method that corrects the result by a residual of its own, so rounding needs no verdict.
    pub fn solve_step(
        &mut self,
        operator: &dyn Operator,
        rhs: &Vector,
        x: &mut Vector,
        tolerance: f64,
    ) -> Result<Report> {
        self.ensure_ready(operator, rhs, x)?;
        if let Kind::Direct(_) = self.kind {
            self.preconditioner.apply(operator, rhs, x)?;
            return Ok(Report { outcome: Outcome::Converged, iterations: 0, residual: 0.0 });
        }
        self.run(operator, rhs, x, tolerance, false)
    }

    /// ‖A⁻¹‖∞ for each field of the prepared operator.
    pub fn inverse_norms(&self) -> &[f64] {
        self.work.as_ref().map_or(&[], |work| &work.refinement.estimator.inverse_norms)
    }

    fn run(
        &mut self,
        operator: &dyn Operator,
        rhs: &Vector,
        x: &mut Vector,
        tolerance: f64,
        is_final: bool,
    ) -> Result<Report> {
        let _phase = rhs.device().phase("solver iterations");
        let work = self.work.as_mut().ok_or_else(|| unprepared(self.kind.name()))?;
        let mut setting = Setting {
            operator,
            preconditioner: &mut *self.preconditioner,
            progress: &mut self.progress,
            accepts_unconverged: self.accepts_unconverged,
        };
        let goal = Goal { tolerance, max_iterations: self.max_iterations, iterations: 0 };
        let (mut report, last_change) = work.refinement.solve(&mut setting, rhs, x, goal)?;
        if report.outcome == Outcome::RoundingLimit && is_final {
            report = work.judge(
                &mut setting,
                rhs,
                x,
                Goal { iterations: report.iterations, ..goal },
                (report, last_change),
            )?;
        }
        ensure!(
            report.outcome != Outcome::IterationLimit || self.accepts_unconverged,
            Solver,
            "{} {report}. Check the constraints{}, allow more iterations, or use a stronger preconditioner",
            self.kind.name(),
            if matches!(self.kind, Kind::Cg | Kind::Minres) { " and that the matrix is symmetric" } else { "" }
        );
        Ok(match self.kind {
            Kind::Direct(_) => Report { outcome: Outcome::Converged, iterations: 0, ..report },
            _ => report,
        })
    }
}

impl Work {
    /// Accepts a solution whose residual is rounding only if its error is shown to be small.
    ///
    /// The last correction samples the rounding in the products. That of the entries is not random, and can move a stiff
    /// part that rests on a soft one much further. It is corrected if the matrix knows its form, and else estimated.
    fn judge(
        &mut self,
        setting: &mut Setting,
        rhs: &Vector,
        x: &mut Vector,
        goal: Goal,
        (mut report, mut error): (Report, f64),
    ) -> Result<Report> {
        let (operator, precision) = (setting.operator, x.device().precision());
        let (estimator, [mut rounding, _]) = (&self.refinement.estimator, self.refinement.spare());
        let sizes = estimator.sizes(&estimator.max_norms(x)?);
        let bound =
            operator.matrix().map_or(Ok(0.0), |matrix| estimator.entry_rounding(matrix, x, &sizes, &mut rounding))?;
        if bound > 0.01 * allowed_rounding(precision) {
            let [mut defect, mut change] = match &self.error {
                Some(kept) => kept,
                None => self.error.insert(vectors(x)?),
            }
            .each_ref()
            .map(Vector::share);
            defect.copy_from(&rounding)?;
            let (mut rough, mut is_corrected) = (Goal { tolerance: ROUGH, ..goal }, false);
            for round in 0..MOST_CORRECTIONS {
                let Some(residual) = self.form_residual(operator, rhs, x)? else { break };
                // A large difference means that the entries were changed through their raw addresses.
                let estimator = &mut self.refinement.estimator;
                let norms = estimator.residual(&residual)?;
                if round == 0 && !estimator.is_settled(&norms, &sizes, 10.0 * goal.tolerance) {
                    break;
                }
                defect.copy_from(&residual)?;
                change.fill(0.0)?;
                let step = self.refinement.solve(setting, &defect, &mut change, rough)?.0;
                if !step.is_solved() {
                    return Ok(Report { residual: report.residual, ..step });
                }
                x.add_scaled(1.0, &change)?;
                let before = if is_corrected { error } else { f64::INFINITY };
                error = largest_ratio(&self.refinement.estimator.max_norms(&change)?, &sizes);
                (rough.iterations, is_corrected) = (step.iterations, true);
                if error <= goal.tolerance.max(10.0 * precision.epsilon()) || error > 0.5 * before {
                    break;
                }
            }
            if is_corrected {
                report.residual = self.refinement.relative_residual(operator, rhs, x)?;
            } else if bound > allowed_rounding(precision) {
                change.fill(0.0)?;
                match self.refinement.solve(setting, &defect, &mut change, rough) {
                    Ok((step, _)) if !step.is_solved() => return Ok(Report { residual: report.residual, ..step }),
                    Ok((step, _)) => {
                        // Real roundings do not all have one sign, and cause at most a third of this.
                        error = error.max(largest_ratio(&self.refinement.estimator.max_norms(&change)?, &sizes) / 3.0);
                        rough.iterations = step.iterations;
                    }
                    // A singular matrix has no solution for this load. Its own solution stands if it was balanced.
                    Err(cause) if cause.kind() == ErrorKind::Solver => {
                        ensure!(report.residual <= allowed_rounding(precision), Solver, "{SINGULAR}");
                    }
                    Err(cause) => return Err(cause),
                }
            }
            report.iterations = rough.iterations;
        }
        // An unbalanced load on a singular matrix leaves a huge solution, whose rounding is as large as the load.
        let is_singular = error > 0.3 || (error > allowed_rounding(precision) && report.residual > 0.01);
        ensure!(!is_singular, Solver, "{SINGULAR}");
        ensure_accurate(error, precision)?;
        let outcome = if report.residual <= goal.tolerance { Outcome::Converged } else { Outcome::RoundingLimit };
        Ok(Report { outcome, ..report })
    }

    /// The residual of `x` by the matrix's form, if it knows one.
    fn form_residual(&self, operator: &dyn Operator, rhs: &Vector, x: &Vector) -> Result<Option<Vector>> {
        let Some(form) = operator.matrix().and_then(|matrix| matrix.unrounded()) else { return Ok(None) };
        let [mut residual, _] = self.refinement.spare();
        Ok(form.residual(rhs, x, &mut residual)?.then_some(residual))
    }
}
