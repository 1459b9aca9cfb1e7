//! Subspace Lanczos on `(K − σ M)⁻¹ M`, whose largest eigenvalues belong to the modes nearest σ.

use std::ops::ControlFlow;

use bainite_backend::Reduction;
use bainite_error::{Error, Result, bail, ensure};
use bainite_faer::symmetric_eigen;
use bainite_sparse::{Matrix, Vector};

use super::residual::Pencil;
use super::subspace::Subspace;
use super::{Modes, admissible};
use crate::accuracy::largest;
use crate::report::{Callback, asks_to_stop};
use crate::rounding::allowed_rounding;
use crate::solver::{ensure_system, ensure_tolerance, zeros_for};
use crate::{Automatic, LinearSolver, Outcome, Progress, Report};

/// The blocks of one Lanczos run, and the runs before giving up.
const DEPTH: usize = 6;
const MOST_RUNS: usize = 50;

/// The modes of `K x = λ M x` nearest a value, also where `K` is indefinite or has a large null space.
///
/// `M` may be indefinite instead, as the geometric stiffness of a buckling problem is, if `K` is positive definite.
/// The modes satisfy the constraints.
#[derive(derive_more::Debug)]
#[debug("ShiftInvert {{ count: {count:?}, shift: {shift:?}, .. }}")]
pub struct ShiftInvert {
    count: usize,
    shift: f64,
    tolerance: f64,
    solver: Box<dyn LinearSolver>,
    progress: Option<Callback>,
    pub(super) refuses_indefinite_mass: bool,
}

/// A basis that is orthonormal under `product`.
struct Lanczos<'a> {
    mass: &'a Matrix,
    /// The matrix of the inner product: the mass, or the stiffness if the mass is indefinite.
    product: &'a Matrix,
    /// Whether a vector has shown that `product` has a negative eigenvalue.
    is_indefinite: bool,
    shifted: Matrix,
    subspace: Subspace,
    basis: Vec<Vector>,
    image: Vector,
}

/// The vectors of a block. Further modes speed the wanted ones up, and reach past the six rigid motions of a free body.
fn width(count: usize) -> usize {
    count.saturating_add(3).max(7)
}

impl ShiftInvert {
    /// The solver for the `count` modes whose eigenvalues are nearest `shift`, which must not be one itself.
    pub fn new(count: usize, shift: f64) -> ShiftInvert {
        // One run of Lanczos steps.
        let solver = Box::new(Automatic::new().expect_solves((DEPTH + 1).saturating_mul(width(count))));
        ShiftInvert { count, shift, tolerance: 1e-8, solver, progress: None, refuses_indefinite_mass: false }
    }

    /// The shift that gives the lowest modes of a body, also a free one. It lies just beyond the rounding of the highest
    /// eigenvalue below zero, so `K − σ M` is positive definite.
    ///
    /// # Errors
    /// If the matrices do not belong together.
    pub fn below_lowest(stiffness: &Matrix, mass: &Matrix) -> Result<f64> {
        let (springs, masses) = (stiffness.diagonal()?, mass.diagonal()?);
        ensure_system(mass, &springs)?;
        let free = stiffness.hints().map(|hints| hints.free_unknowns()).transpose()?;
        let highest = springs.reduce("highest_eigenvalue", Reduction::Max, |i| {
            let mass = free.map_or(masses.load(i), |free| free.load(i) * masses.load(i));
            mass.gt(0.0).select(springs.load(i) / mass, 0.0)
        })?;
        Ok(-1e4 * stiffness.device().precision().epsilon() * highest)
    }

    /// The relative residual to reach; 10⁻⁸ by default.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> ShiftInvert {
        ShiftInvert { tolerance, ..self }
    }

    /// Replaces the default solver of `K − σ M`, which is [`Automatic`].
    #[must_use]
    pub fn linear_solver(self, solver: impl LinearSolver + 'static) -> ShiftInvert {
        ShiftInvert { solver: Box::new(solver), ..self }
    }

    /// Calls `callback` after each run of Lanczos steps. It stops the solve by returning `ControlFlow::Break`.
    #[must_use]
    pub fn progress(self, callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static) -> ShiftInvert {
        ShiftInvert { progress: Some(Box::new(callback)), ..self }
    }

    /// Finds the modes. The report's iterations are the linear solves.
    ///
    /// # Errors
    /// If there are fewer modes than are wanted, the shift is an eigenvalue, the precision is too low for the modes,
    /// or a linear solve fails.
    pub fn solve(&mut self, stiffness: &Matrix, mass: &Matrix) -> Result<Modes> {
        let (count, shift, tolerance) = (self.count, self.shift, self.tolerance);
        ensure_tolerance(tolerance)?;
        ensure!(shift.is_finite(), Invalid, "the shift is {shift}");
        let like = zeros_for(stiffness)?;
        let (subspace, total) = admissible(stiffness, mass, &like, count)?;
        let mut shifted = stiffness.duplicate()?;
        shifted.add_scaled(-shift, mass)?;
        let context =
            |error: Error| error.context(format_args!("with the shift {shift}, which must not be an eigenvalue"));
        self.solver.prepare(&shifted, &like).map_err(context)?;
        let mut pencil = Pencil::new(stiffness, mass, &subspace.free)?;
        let mut lanczos =
            Lanczos { mass, product: mass, is_indefinite: false, shifted, subspace, basis: Vec::new(), image: like };
        let width = width(count).min(total);
        let mut vectors = lanczos.subspace.random(width, &pencil.weights)?;
        let (mut solves, mut best) = (Report::new(Outcome::Converged, 0, 0.0), f64::INFINITY);
        let allowed = allowed_rounding(stiffness.device().precision());
        for _ in 0..MOST_RUNS {
            let Some((found, estimate)) =
                lanczos.run(&mut *self.solver, vectors, count, &mut solves).map_err(context)?
            else {
                ensure!(!self.refuses_indefinite_mass, Solver, "the mass matrix is indefinite");
                ensure!(
                    !std::ptr::eq(lanczos.product, stiffness),
                    Solver,
                    "both matrices are indefinite, so the eigenvalues may be complex. Check the signs in the forms"
                );
                (lanczos.product, lanczos.is_indefinite) = (stiffness, false);
                vectors = lanczos.subspace.random(width, &pencil.weights)?;
                continue;
            };
            vectors = found;
            let pairs = pencil.pairs(&vectors, shift)?;
            let is_finite = pairs[..count].iter().all(|pair| pair.relative.is_finite());
            ensure!(is_finite, Solver, "shift-invert meets a NaN or an infinity. Move the shift a little");
            let residual = largest(pairs[..count].iter().map(|pair| pair.relative));
            let has_stagnated = residual > 0.5 * best && estimate < lanczos.epsilon().sqrt();
            let outcome = if residual <= tolerance {
                Outcome::Converged
            } else if has_stagnated && pairs[..count].iter().all(|pair| pair.is_small(allowed)) {
                Outcome::RoundingLimit
            } else if asks_to_stop(
                &mut self.progress,
                Progress { iterations: solves.iterations, residual },
                &lanczos.image,
            )? {
                Outcome::Stopped
            } else {
                best = best.min(residual);
                continue;
            };
            return pencil.modes(vectors, count, shift, Report { outcome, residual, ..solves });
        }
        bail!(
            Solver,
            "shift-invert is at a relative residual of {best:.1e} after {} solves. Move the shift nearer the modes",
            solves.iterations
        )
    }
}

impl Lanczos<'_> {
    fn epsilon(&self) -> f64 {
        self.image.device().precision().epsilon()
    }

    /// Adds what is new in `vector` to the basis, and gives its coordinates there.
    fn extend(&mut self, mut vector: Vector) -> Result<Vec<f64>> {
        let (basis, mut coordinates) = (Vec::from_iter(&self.basis), vec![0.0; self.basis.len()]);
        let mut lengths = [0.0; 3];
        for (round, length) in lengths.iter_mut().enumerate() {
            self.product.multiply(&vector, &mut self.image)?;
            let square = self.subspace.norms.dot(&vector, &self.image)?;
            if square < 0.0 && !self.is_indefinite {
                // A semidefinite matrix gives no more than the rounding of its terms.
                let mut terms = self.product.diagonal()?;
                terms.modify("diagonal_terms", |i, diagonal| diagonal.abs() * vector.load(i))?;
                self.is_indefinite = -square > 100.0 * self.epsilon() * self.subspace.norms.dot(&vector, &terms)?;
            }
            *length = square.max(0.0).sqrt();
            if round < 2 {
                let removed: Vec<f64> = self.subspace.dots(&self.image, &basis)?.iter().map(|dot| -dot).collect();
                self.subspace.add(&mut vector, &basis, &removed)?;
                coordinates.iter_mut().zip(removed).for_each(|(sum, removed)| *sum -= removed);
            }
        }
        // If the second orthogonalisation halves the vector again, it is rounding and lies in the span of the basis.
        if lengths[2] > (0.5 * lengths[1]).max(self.epsilon() * lengths[0]) {
            vector.scale(1.0 / lengths[2])?;
            self.basis.push(vector);
            coordinates.push(lengths[2]);
        }
        Ok(coordinates)
    }

    /// Improves a block. Gives it in the order of nearness, and the largest residual that Lanczos expects of the first
    /// `count`, relative to their eigenvalues of the inverted operator. Gives nothing if the product proves indefinite.
    fn run(
        &mut self,
        solver: &mut dyn LinearSolver,
        mut block: Vec<Vector>,
        count: usize,
        solves: &mut Report,
    ) -> Result<Option<(Vec<Vector>, f64)>> {
        let width = block.len();
        let mut invert = |lanczos: &mut Lanczos, vector: &Vector| {
            let mut result = vector.zeros_like()?;
            lanczos.mass.multiply(vector, &mut lanczos.image)?;
            let report =
                solver.solve_step(1000.0 * lanczos.epsilon(), &lanczos.shifted, &lanczos.image, &mut result)?;
            (solves.iterations, solves.method) = (solves.iterations + 1, report.method);
            lanczos.subspace.constrain(&mut result)?;
            Ok::<_, Error>(result)
        };
        // A first application removes the components in the null space of the mass.
        self.basis.clear();
        for vector in block.drain(..) {
            let mut image = invert(self, &vector)?;
            self.subspace.restrict(&mut image)?;
            self.extend(image)?;
        }
        let mut columns: Vec<Vec<f64>> = Vec::new();
        while columns.len() < self.basis.len().min(DEPTH * width) && !self.is_indefinite {
            let vector = self.basis[columns.len()].share();
            let image = invert(self, &vector)?;
            columns.push(self.extend(image)?);
        }
        if self.is_indefinite {
            return Ok(None);
        }
        let size = columns.len();
        ensure!(size >= count, Solver, "the mass matrix is too singular for {count} modes. Is a density missing?");
        let entry = |i: usize, j: usize| columns[i.min(j)].get(i.max(j)).copied().unwrap_or(0.0);
        let ritz = symmetric_eigen(size, &entry)?;
        let mut nearest: Vec<usize> = (0..size).collect();
        nearest.sort_by(|&a, &b| ritz.values[b].abs().total_cmp(&ritz.values[a].abs()));
        let (basis, mut estimate) = (Vec::from_iter(&self.basis[..size]), 0.0_f64);
        block = self.subspace.zeros(width.min(size))?;
        for (rank, (vector, &k)) in block.iter_mut().zip(&nearest).enumerate() {
            self.subspace.combine(vector, &basis, &ritz.vectors[k])?;
            let beyond =
                (size..self.basis.len()).map(|i| (0..size).map(|j| entry(i, j) * ritz.vectors[k][j]).sum::<f64>());
            estimate =
                estimate.max(if rank < count { beyond.fold(0.0, f64::hypot) / ritz.values[k].abs() } else { 0.0 });
        }
        Ok(Some((block, estimate)))
    }
}
