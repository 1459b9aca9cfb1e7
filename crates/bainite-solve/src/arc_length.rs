//! Riks's arc-length method, which follows a path of equilibria through its limit points.

use bainite_error::{ErrorKind, Result, bail, ensure};
use bainite_sparse::{Matrix, Vector};

use crate::accuracy::{ErrorEstimator, larger, largest_ratio};
use crate::rounding::allowed_rounding;
use crate::solver::{NOT_FINITE, ensure_tolerance, serves, vectors};
use crate::{Automatic, LinearSolver, Newton, NonlinearProblem, Outcome, Report};

/// How often a step is halved.
const HALVINGS: i32 = 12;
const MOST_ITERATIONS: usize = 12;
/// A step is too long for the path's curvature if its correction exceeds this share of it. It might reach another branch.
const MOST_CORRECTION: f64 = 0.3;
/// The relative residual of the linear solves. Near a limit point the correction is the difference of two large ones.
const LINEAR_TOLERANCE: f64 = 1e-9;

/// The arc-length method: the load factor is an unknown too, so it may fall again, as in snap-through.
///
/// The load factor is the problem's time. Length is measured by ds² = dλ² + ‖du‖² / ‖u′‖², where u′ is the rate of the
/// free unknowns at the start. Each problem needs its own `ArcLength`. At a bifurcation it stays on its path, so give a
/// perfect structure an imperfection.
#[derive(derive_more::Debug)]
#[debug("ArcLength {{ load: {load:?}, .. }}")]
pub struct ArcLength {
    increment: f64,
    tolerance: f64,
    load: f64,
    /// The share of the full length that the next step tries.
    share: f64,
    solver: Box<dyn LinearSolver>,
    path: Option<Path>,
}

/// The tangent of the path, and the work space.
struct Path {
    jacobian: Matrix,
    estimator: ErrorEstimator,
    /// ‖u′‖ at the start.
    scale: f64,
    /// The unit tangent's parts: that of the free unknowns, and that of the load.
    tangent: (Vector, f64),
    /// J⁻¹ ∂r/∂λ, which is −du/dλ, and J⁻¹ r.
    rate: Vector,
    step: Vector,
    trial: Vector,
    residual: Vector,
    /// ∂r/∂λ, and the state that gives it.
    load_vector: Vector,
    moved: Vector,
    /// The largest max norm of each field so far.
    largest_norms: Vec<f64>,
}

impl ArcLength {
    /// The method from the load factor 0. Where the response is as at the start, a step adds `increment` to it.
    pub fn new(increment: f64) -> ArcLength {
        ArcLength { increment, tolerance: 1e-8, load: 0.0, share: 1.0, solver: Box::new(Automatic::new()), path: None }
    }

    /// The size of the last correction of each field, relative to the field; 10⁻⁸ by default.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> ArcLength {
        ArcLength { tolerance, ..self }
    }

    /// Replaces the default, [`Automatic`]. Past a limit point the Jacobian is indefinite.
    #[must_use]
    pub fn linear_solver(self, solver: impl LinearSolver + 'static) -> ArcLength {
        ArcLength { solver: Box::new(solver), ..self }
    }

    /// The load factor that the last step has reached.
    pub fn load(&self) -> f64 {
        self.load
    }

    /// Takes `u` one step along the path, and commits the history. A step shortens where the path bends. The first call
    /// finds the equilibrium at the load factor 0 beforehand. The report's residual is the last relative correction.
    ///
    /// # Errors
    /// If even a short step fails. `u`, the load factor and the history are then unchanged.
    pub fn step(&mut self, problem: &mut dyn NonlinearProblem, u: &mut Vector) -> Result<Report> {
        let increment = self.increment;
        ensure!(increment.is_normal(), Invalid, "the load increment of the arc-length method is {increment}");
        ensure_tolerance(self.tolerance)?;
        let kept = self.path.take().filter(|path| serves(&path.trial, u));
        let mut path = kept.map_or_else(|| self.start(problem, u), Ok)?;
        let report = loop {
            match self.attempt(&mut path, problem, u) {
                Err(cause) if cause.kind() == ErrorKind::Solver && self.share > 0.5_f64.powi(HALVINGS) => {
                    self.share *= 0.5
                }
                outcome => break outcome,
            }
        };
        self.share = (2.0 * self.share).min(1.0);
        self.path = Some(path);
        problem.set_time(self.load)?;
        report.map_err(|cause| cause.context(format_args!("the path cannot pass the load factor {:.6}", self.load)))
    }

    fn start(&mut self, problem: &mut dyn NonlinearProblem, u: &mut Vector) -> Result<Path> {
        let [tangent, rate, step, mut trial, residual, load_vector, moved] = vectors(u)?;
        trial.copy_from(u)?;
        problem.set_time(self.load)?;
        Newton::new().tolerance(self.tolerance).solve(problem, &mut trial)?;
        let (jacobian, estimator, tangent) = (problem.matrix()?, ErrorEstimator::new(u)?, (tangent, 0.0));
        let mut path = Path {
            jacobian,
            estimator,
            scale: 1.0,
            tangent,
            rate,
            step,
            trial,
            residual,
            load_vector,
            moved,
            largest_norms: Vec::new(),
        };
        self.linearise(&mut path, problem, self.load)?;
        let scale = path.estimator.measure.norm(&path.rate)?;
        ensure!(
            scale > 0.0,
            Invalid,
            "the load factor moves nothing at the start. Make a load or a prescribed value proportional to the time"
        );
        path.scale = scale;
        path.set_tangent(self.increment)?;
        u.copy_from(&path.trial).map(|()| path)
    }

    /// Computes the residual, the step and the rate at the trial and the `load` factor.
    fn linearise(&mut self, path: &mut Path, problem: &mut dyn NonlinearProblem, load: f64) -> Result<Report> {
        // A difference quotient, which includes the motion of the prescribed values. Its error only slows the iterations.
        let epsilon = path.trial.device().precision().epsilon();
        let delta = epsilon.cbrt() * load.abs().max(self.increment.abs());
        problem.set_time(load + delta)?;
        path.moved.copy_from(&path.trial)?;
        problem.impose(&mut path.moved)?;
        problem.residual(&path.moved, &mut path.load_vector)?;
        problem.set_time(load)?;
        problem.impose(&mut path.trial)?;
        problem.residual(&path.trial, &mut path.residual)?;
        path.load_vector.add_scaled(-1.0, &path.residual)?;
        path.load_vector.scale(1.0 / delta)?;
        let is_finite = path.estimator.measure.norm(&path.load_vector)?.is_finite();
        ensure!(is_finite, Solver, "the residual holds a NaN or an infinity. {NOT_FINITE}");

        problem.jacobian(&path.trial, &mut path.jacobian)?;
        self.solver.prepare(&path.jacobian, &path.residual)?;
        path.estimator.reset(&path.jacobian)?;
        let mut solve = |rhs: &Vector, x: &mut Vector| {
            x.fill(0.0)?;
            let report = self.solver.solve_step(LINEAR_TOLERANCE.max(100.0 * epsilon), &path.jacobian, rhs, x)?;
            ensure!(report.outcome != Outcome::Stopped, Invalid, "the linear solver's callback has stopped it");
            Ok(report)
        };
        solve(&path.load_vector, &mut path.rate)?;
        solve(&path.residual, &mut path.step)
    }

    /// Predicts along the tangent, and corrects in the plane normal to it.
    fn attempt(&mut self, path: &mut Path, problem: &mut dyn NonlinearProblem, u: &mut Vector) -> Result<Report> {
        let (length, precision) = (self.share * self.increment.abs() * 2_f64.sqrt(), u.device().precision());
        let mut load = self.load + length * path.tangent.1;
        path.trial.update(0.0, &[(1.0, u), (length, &path.tangent.0)])?;
        let (mut corrected, mut last_share) = (0.0, f64::INFINITY);
        for iterations in 1..=MOST_ITERATIONS {
            let linear = self.linearise(path, problem, load)?;
            // The correction (−step − δλ rate, δλ) is normal to the tangent.
            let change = path.along_tangent(&path.step, 0.0)? / -path.along_tangent(&path.rate, -1.0)?;
            path.step.add_scaled(change, &path.rate)?;
            path.trial.add_scaled(-1.0, &path.step)?;
            load += change;

            let (estimator, norms) = (&mut path.estimator, &mut path.largest_norms);
            corrected += (estimator.measure.norm(&path.step)? / path.scale).hypot(change);
            let allowed = MOST_CORRECTION * if self.is_short() { length / self.share } else { length };
            ensure!(corrected <= allowed, Solver, "the path bends too sharply");
            let own = estimator.max_norms(&path.trial)?;
            norms.resize(own.len(), 0.0);
            let reached = larger(norms, &own);
            estimator.equilibrate(&path.jacobian, &reached)?;
            let share = largest_ratio(&estimator.max_norms(&path.step)?, &estimator.sizes(&reached));
            let share = share.max(change.abs() / load.abs().max(self.increment.abs()));
            let outcome = if share <= self.tolerance {
                Outcome::Converged
            } else if share <= 0.01 * allowed_rounding(precision) && share > 0.5 * last_share {
                Outcome::RoundingLimit
            } else {
                last_share = share;
                continue;
            };
            problem.set_time(load)?;
            problem.impose(&mut path.trial)?;
            problem.commit(&path.trial)?;
            u.copy_from(&path.trial)?;
            (self.load, path.largest_norms) = (load, reached);
            // The new tangent points on along the old one.
            path.set_tangent(-path.along_tangent(&path.rate, -1.0)?)?;
            return Ok(Report { outcome, iterations, residual: share, ..linear });
        }
        bail!(Solver, "the arc-length method has not converged after {MOST_ITERATIONS} iterations")
    }

    /// A kink, as where a body starts to yield, is a sharp bend at every length. So a short step may be corrected
    /// as much as a full one.
    fn is_short(&self) -> bool {
        self.share <= 0.5_f64.powi(HALVINGS / 2)
    }
}

impl Path {
    /// The product of the tangent with a change of the unknowns and of the load.
    fn along_tangent(&self, unknowns: &Vector, load: f64) -> Result<f64> {
        Ok(self.estimator.measure.dot(&self.tangent.0, unknowns)? / self.scale / self.scale + self.tangent.1 * load)
    }

    /// Makes the tangent (du/dλ, 1), normalised and with the sign of `direction`.
    fn set_tangent(&mut self, direction: f64) -> Result<()> {
        self.tangent.1 = direction.signum() / (self.estimator.measure.norm(&self.rate)? / self.scale).hypot(1.0);
        self.tangent.0.update(0.0, &[(-self.tangent.1, &self.rate)])
    }
}
