//! Iterative refinement around a Krylov method or a factorisation, and the test that ends it.
//!
//! A *run* of the method solves for a correction, from zero and for a residual of length one, so no unit of measure
//! takes its sums out of range. It pauses at each target, where the true residual and the bound on the error are
//! computed. If these are too large the run goes on, or a new one starts from the true residual.

use bainite_error::{Error, Result, bail, ensure, error};
use bainite_sparse::{Operator, Vector};

use super::scalars::{Readout, Scalars, StepStatus};
use super::{Kind, Recurrence, System, Workspace, bicgstab, cg, gmres, minres, substitution};
use crate::accuracy::{ErrorEstimator, ResidualNorms, allowed_error, larger, largest_ratio, write_residual};
use crate::preconditioner::{Cost, approximation_of};
use crate::report::asks_to_stop;
use crate::rounding::{NO_DIGIT, SINGULAR, underflow};
use crate::solver::{NOT_FINITE, vectors};
use crate::{Outcome, Preconditioner, Progress, Report};

/// The scalars that a method without a growing basis may keep on the device.
const SHORT_RECURRENCE: usize = 16;
/// The steps between two reads of the scalars, where a step costs less than the wait.
const STEPS_PER_READ: usize = 8;
/// Once the residual may be rounding, a run is asked to reduce it by no more than this factor.
const NEAR_ROUNDING: f64 = 0.03;
/// A long run pauses at most this far above its target. How much the solution changes from there on shows its error.
const LAST_STRETCH: f64 = 1000.0;

pub(super) struct Refinement {
    /// What it was made for: the method, and whether there is a preconditioner.
    pub purpose: (Kind, bool),
    pub estimator: ErrorEstimator,
    space: Workspace,
    method: Recurrence,
    /// The true residual.
    residual: Vector,
    /// The part of the run's correction that the solution has taken.
    taken: Vector,
    /// The iterations for a tenfold gain in the first solve since the preconditioner was built.
    fresh_pace: Option<f64>,
    /// The relative change of the solution in the last run.
    pub last_change: f64,
}

/// One run of the method.
struct KrylovRun {
    /// The true residual at its start.
    start: ResidualNorms,
    /// The iterations and the relative residual at its start.
    origin: Progress,
    steps: usize,
    /// The lowest estimate of the residual, and its step.
    best: (f64, usize),
    readout: Readout,
    /// The change of the solution so far, as a share of each field's size.
    change: f64,
}

/// Why a run has paused.
#[derive(PartialEq, Eq)]
enum Pause {
    /// It has reached its target, ended, or used the iterations up.
    Due,
    Stopped,
    /// It is much slower than it was with a new preconditioner, or than the preconditioner's fallback would be.
    Slow,
}

impl Refinement {
    pub fn new(like: &Vector, (kind, is_preconditioned): (Kind, bool)) -> Result<Refinement> {
        let registers = if let Kind::Gmres(length) = kind { gmres::registers(length)? } else { SHORT_RECURRENCE };
        let ([x, r, residual, taken], estimator) = (vectors(like)?, ErrorEstimator::new(like)?);
        let space =
            Workspace { state: Scalars::new(like.device(), registers)?, x, r, weights: estimator.weights.share() };
        let method = match kind {
            Kind::Cg => cg::new(&space, is_preconditioned),
            Kind::Minres => minres::new(&space),
            Kind::BiCgStab => bicgstab::new(&space),
            Kind::Gmres(length) => gmres::new(&space, length),
            Kind::Direct(_) => substitution(&space),
        }?;
        let purpose = (kind, is_preconditioned);
        Ok(Refinement { purpose, estimator, space, method, residual, taken, fresh_pace: None, last_change: 0.0 })
    }

    /// Two vectors that are free between solves.
    pub fn spare(&self) -> [Vector; 2] {
        [self.residual.share(), self.taken.share()]
    }

    /// Looks at an operator and its prepared preconditioner.
    pub fn prepare(&mut self, operator: &dyn Operator, preconditioner: &mut dyn Preconditioner) -> Result<()> {
        self.estimator.reset(operator)?;
        if !preconditioner.is_reused() {
            self.fresh_pace = None;
        }
        if self.purpose.1 {
            self.estimator
                .probe_inverse(|ones, image| preconditioner.apply(approximation_of(operator), ones, image))?;
        }
        if self.estimator.has_several_fields() { Ok(()) } else { self.estimator.equilibrate(operator, &[1.0]) }
    }

    fn rebuild(&mut self, system: &mut System, like: &Vector) -> Result<()> {
        system.settings.preconditioner.rebuild(approximation_of(system.operator), like)?;
        self.prepare(system.operator, &mut *system.settings.preconditioner)
    }

    /// The weights of several fields depend on their sizes, which the solution or the preconditioner suggests.
    fn equilibrate(&mut self, system: &mut System, norms: &[f64]) -> Result<()> {
        if !self.estimator.has_several_fields() {
            return Ok(());
        }
        let mut norms = norms.to_vec();
        if self.purpose.1 && norms.iter().all(|&norm| norm == 0.0) {
            system.precondition(&self.residual, &mut self.taken)?;
            norms = self.estimator.max_norms(&self.taken)?;
        }
        self.estimator.equilibrate(system.operator, &norms)
    }

    fn measure_residual(&mut self) -> Result<ResidualNorms> {
        let residual = self.estimator.residual(&self.residual)?;
        ensure!(
            residual.plain.is_finite(),
            Solver,
            "the matrix or the first guess holds a NaN or an infinity. {NOT_FINITE}"
        );
        Ok(residual)
    }

    /// Improves `x` until its residual meets the tolerance `goal` and the bound on its error is small, or until the residual is
    /// rounding.
    pub fn solve(&mut self, system: &mut System, rhs: &Vector, x: &mut Vector, goal: f64) -> Result<Report> {
        let (kind, precision) = (self.purpose.0, x.device().precision());
        let scale = self.estimator.measure.norm(rhs)?;
        ensure!(scale.is_finite(), Solver, "the right-hand side holds a NaN or an infinity. {NOT_FINITE}");
        if scale == 0.0 {
            x.fill(0.0)?;
            return Ok(Report::new(Outcome::Converged, system.iterations, 0.0));
        }
        write_residual(system.operator, rhs, x, &mut self.residual)?;
        let mut norms = self.estimator.max_norms(x)?;
        self.equilibrate(system, &norms)?;
        self.estimator.amplification = 0.0;
        let (mut residual, mut sizes) = (self.measure_residual()?, self.estimator.sizes(&norms));
        let (first, mut at) =
            (residual.plain, Progress { iterations: system.iterations, residual: residual.plain / scale });
        let (mut running, mut idle_runs) = (None::<KrylovRun>, 0);
        // The error is estimated as (change over the last stretch) / stretch. With this stretch, a change of over 3% fails.
        let mut stretch = (0.03 / allowed_error(goal)).clamp(1.0, LAST_STRETCH);
        // A weak preconditioner shows the error only through iterations, so even a good first guess gets a stretch of them.
        let is_weak = system.settings.preconditioner.cost() != Cost::High;
        let tolerance =
            if is_weak && norms.iter().any(|&norm| norm > 0.0) { goal.min(at.residual / LAST_STRETCH) } else { goal };
        let outcome = loop {
            // The factor by which the residual must still fall. Before the first step there is nothing to bound.
            let error =
                if norms.iter().any(|&norm| norm > 0.0) { self.estimator.error(&residual, x, &sizes)?.0 } else { 0.0 };
            let needed = (tolerance / at.residual).min(allowed_error(goal) / error);
            if needed >= 1.0 || kind.norm_of(&residual) == 0.0 {
                break Outcome::Converged;
            } else if at.iterations >= system.settings.max_iterations {
                break Outcome::IterationLimit;
            }
            let is_near_rounding = running.is_none() && self.estimator.is_rounding(&residual, &sizes);
            let gain = match needed {
                // An unweighted method may spread the rounding of stiff rows over the soft ones, so it must gain more.
                _ if is_near_rounding && !kind.is_weighted() => {
                    (0.3 * needed).max(NEAR_ROUNDING * self.estimator.softest_share(&residual))
                }
                _ if is_near_rounding => (0.3 * needed).max(NEAR_ROUNDING),
                _ if needed * stretch < 0.1 => needed * stretch,
                _ => needed,
            };
            let mut run = running.take().map_or_else(|| self.start(system, &residual, at, needed), Ok)?;
            let pause = self.advance(system, &mut run, gain)?;

            let change = self.take_correction(&run, x)?;
            write_residual(system.operator, rhs, x, &mut self.residual)?;
            let before = std::mem::replace(&mut residual, self.measure_residual()?);
            norms = self.estimator.max_norms(x)?;
            sizes = self.estimator.sizes(&norms);
            let share = largest_ratio(&change, &self.estimator.sizes(&larger(&norms, &change)));
            self.estimator.observe(&before, share, &sizes);
            run.change += share;
            at = Progress { iterations: run.origin.iterations + run.readout.steps, residual: residual.plain / scale };
            if pause == Pause::Stopped {
                break Outcome::Stopped;
            }

            // Only rounding makes the true residual larger than the method's estimate.
            let has_drifted = kind.norm_of(&residual) > 1.5 * run.readout.residual * kind.norm_of(&run.start);
            if pause == Pause::Slow {
                self.rebuild(system, rhs)?;
            } else if run.readout.status == StepStatus::Running && !has_drifted {
                running = Some(run);
                continue;
            }
            let left = residual.share_of(&run.start);
            self.last_change = run.change;
            // Once rounding limits the runs, each ends at its first pause. So later ones aim straight at the tolerance.
            if has_drifted {
                stretch = 1.0;
            }
            if has_drifted && left > 0.5 && pause != Pause::Slow {
                if residual.plain.min(norms.iter().sum()) <= underflow(precision) {
                    self.last_change = 0.0;
                    break Outcome::RoundingLimit;
                }
                if self.estimator.is_settled(&residual, &sizes, goal) {
                    ensure!(self.last_change <= NO_DIGIT, Solver, "{} finds no solution: {SINGULAR}", kind.name());
                    break Outcome::RoundingLimit;
                }
            }
            idle_runs = if left > 0.999 { idle_runs + 1 } else { 0 };
            if idle_runs == 3 {
                if system.settings.preconditioner.patience() == usize::MAX {
                    return Err(stalled(kind, at));
                }
                self.rebuild(system, rhs)?;
                idle_runs = 0;
            }
            if self.estimator.has_several_fields() {
                self.equilibrate(system, &norms)?;
                (residual, sizes) = (self.measure_residual()?, self.estimator.sizes(&norms));
            }
        };
        let decades = (first / residual.plain).log10();
        if decades >= 2.0 && self.fresh_pace.is_none() && !system.settings.preconditioner.is_reused() {
            self.fresh_pace = Some((at.iterations - system.iterations) as f64 / decades.min(16.0));
        }
        system.iterations = at.iterations;
        Ok(Report::new(outcome, at.iterations, at.residual))
    }

    fn reads_every_step(&self, system: &System) -> bool {
        system.settings.preconditioner.cost() == Cost::High || self.taken.device().info().has_cheap_waits
    }

    /// Starts a run from the true residual, which must fall by the factor `needed`.
    fn start(&mut self, system: &System, residual: &ResidualNorms, origin: Progress, needed: f64) -> Result<KrylovRun> {
        // Between two reads, the device ends a run that has gained far more than it needs.
        let floor = if self.reads_every_step(system) { 0.0 } else { 1e-4 * needed };
        let Workspace { x, r, state, .. } = &mut self.space;
        // In two steps, since the inverse of a tiny norm may overflow.
        let factor = self.purpose.0.norm_of(residual).sqrt().recip();
        r.update(0.0, &[(factor, &self.residual)])?;
        r.scale(factor)?;
        x.fill(0.0)?;
        self.taken.fill(0.0)?;
        state.start(floor.max(state.epsilon()))?;
        let readout = Readout { status: StepStatus::Running, steps: 0, residual: 1.0 };
        Ok(KrylovRun { start: residual.clone(), origin, steps: 0, best: (1.0, 0), readout, change: 0.0 })
    }

    /// Steps until the method's estimate of the residual has fallen by the factor `gain`.
    fn advance(&mut self, system: &mut System, run: &mut KrylovRun, gain: f64) -> Result<Pause> {
        let (kind, target, reads_every_step) =
            (self.purpose.0, gain * run.readout.residual, self.reads_every_step(system));
        let pace = self.fresh_pace.filter(|_| system.settings.preconditioner.is_reused());
        let patience = system.settings.preconditioner.patience().saturating_add(system.iterations);
        let pause = loop {
            (self.method.step)(system, run.steps)?;
            run.steps += 1;
            let is_last = run.origin.iterations + run.steps >= system.settings.max_iterations;
            if !(reads_every_step || is_last || run.steps.is_multiple_of(STEPS_PER_READ)) {
                continue;
            }
            run.readout = self.space.state.read()?;
            let Readout { status, steps, residual } = run.readout;
            kind.diagnose(status)?;
            let at = Progress { iterations: run.origin.iterations + steps, residual: run.origin.residual * residual };
            if asks_to_stop(&mut system.settings.progress, at, &self.taken)? {
                break Pause::Stopped;
            } else if is_last || status != StepStatus::Running || residual <= target {
                break Pause::Due;
            } else if system.settings.forecast.as_mut().and_then(|forecast| forecast.gives_way(at)).is_some() {
                break Pause::Stopped;
            }
            if residual < 0.99 * run.best.0 {
                run.best = (residual, run.steps);
            }
            let has_slowed = pace.is_some_and(|pace| steps as f64 > 10.0 + 2.0 * pace * (1.0 - run.best.0.log10()));
            if has_slowed || at.iterations >= patience {
                break Pause::Slow;
            }
            // CG's residual may rise for long on a slender body, and CG sees a singular matrix by other means.
            if kind != Kind::Cg && run.steps > 500 + 2 * run.best.1 && !system.settings.accepts_unconverged {
                return Err(stalled(kind, at));
            }
        };
        self.method.finish.as_mut().map_or(Ok(()), |finish| finish(system, run.readout.steps)).map(|()| pause)
    }

    /// Adds what the run has gained since its last pause to `x`, and gives the max norm of that in each field.
    fn take_correction(&mut self, run: &KrylovRun, x: &mut Vector) -> Result<Vec<f64>> {
        let (kind, root) = (self.purpose.0, self.purpose.0.norm_of(&run.start).sqrt());
        self.taken.update(-root, &[(root, &self.space.x)])?;
        ensure!(self.estimator.measure.norm(&self.taken)?.is_finite(), Solver, "{} diverges: {SINGULAR}", kind.name());
        x.add_scaled(root, &self.taken)?;
        let change = self.estimator.max_norms(&self.taken)?.into_iter().map(|norm| norm * root).collect();
        self.taken.copy_from(&self.space.x).map(|()| change)
    }
}

fn stalled(kind: Kind, at: Progress) -> Error {
    error!(
        Solver,
        "{} stalls at a relative residual of {:.1e} after {} iterations. The matrix may be singular: is every part of \
         the model held by a constraint? If so, use another preconditioner or a direct solver",
        kind.name(),
        at.residual,
        at.iterations
    )
}

impl Kind {
    /// Whether the method estimates its residual in the weighted norm. The iterates of CG and MINRES depend on no norm.
    fn is_weighted(self) -> bool {
        !matches!(self, Kind::Cg | Kind::Minres)
    }

    fn norm_of(self, residual: &ResidualNorms) -> f64 {
        if self.is_weighted() { residual.weighted } else { residual.plain }
    }

    fn diagnose(self, status: StepStatus) -> Result<()> {
        let name = self.name();
        match status {
            StepStatus::Running | StepStatus::Reached | StepStatus::Restart => Ok(()),
            StepStatus::NotFinite => bail!(Solver, "{name} diverges, and meets a NaN or an infinity: {SINGULAR}"),
            StepStatus::Singular => bail!(Solver, "{name} finds no solution: {SINGULAR}"),
            StepStatus::Indefinite => bail!(
                Solver,
                "CG needs a positive definite matrix, and this one is indefinite. Check the signs in the form and the \
                 material data, or use Minres (symmetric), Gmres or Lu"
            ),
            StepStatus::IndefinitePreconditioner => bail!(
                Solver,
                "{name} needs a positive definite preconditioner, and this one is not. The matrix may be indefinite or \
                 not symmetric: use Gmres or Lu"
            ),
        }
    }
}
