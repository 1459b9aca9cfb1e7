//! The locally optimal block preconditioned conjugate gradient method.

use std::ops::ControlFlow;

use bainite_error::{Result, ensure};
use bainite_faer::symmetric_eigen;
use bainite_sparse::{Operator, Vector};

use super::block::Block;
use super::{Modes, ensure_resolved, free_unknowns, yardstick};
use crate::automatic::{Assumed, Automatic};
use crate::report::{Callback, asks_to_stop};
use crate::solver::{NOT_FINITE, vectors, zeros_for};
use crate::{Outcome, Preconditioner, Progress, Report};

/// The iterations without a better residual after which rounding is suspected.
const PATIENCE: usize = 12;

/// The lowest modes of `K x = λ M x`, where neither matrix has a negative eigenvalue.
///
/// Fixed unknowns take no part. A body that nothing holds has its rigid motions as modes with λ = 0.
pub struct Lobpcg {
    count: usize,
    tolerance: f64,
    max_iterations: usize,
    preconditioner: Box<dyn Preconditioner>,
    progress: Option<Callback>,
}

/// The block of approximate modes, and the directions in which each may improve.
struct Search<'a> {
    matrices: [&'a dyn Operator; 2],
    block: Block,
    modes: Vec<Vector>,
    values: Vec<f64>,
    /// The preconditioned residuals, and the last changes.
    gradients: Vec<Vector>,
    changes: Vec<Vector>,
    spare: Vec<Vector>,
    images: [Vector; 2],
    epsilon: f64,
}

impl Lobpcg {
    /// The solver for the `count` lowest modes.
    pub fn new(count: usize) -> Lobpcg {
        let preconditioner = Box::new(Automatic::new(Assumed::Semidefinite));
        Lobpcg { count, tolerance: 1e-6, max_iterations: 1000, preconditioner, progress: None }
    }

    /// The relative residual to reach; 10⁻⁶ by default. An eigenvalue's error is about its square.
    #[must_use]
    pub fn tolerance(self, tolerance: f64) -> Lobpcg {
        Lobpcg { tolerance, ..self }
    }

    /// The iterations after which the solve fails; 1,000 by default.
    #[must_use]
    pub fn max_iterations(self, max_iterations: usize) -> Lobpcg {
        Lobpcg { max_iterations, ..self }
    }

    /// Replaces the default preconditioner of the stiffness matrix.
    #[must_use]
    pub fn preconditioner(self, preconditioner: impl Preconditioner + 'static) -> Lobpcg {
        Lobpcg { preconditioner: Box::new(preconditioner), ..self }
    }

    /// Calls `callback` after each iteration. It stops the solve by returning `ControlFlow::Break`.
    #[must_use]
    pub fn progress(self, callback: impl FnMut(Progress) -> ControlFlow<()> + Send + 'static) -> Lobpcg {
        Lobpcg { progress: Some(Box::new(callback)), ..self }
    }

    /// Finds the modes of two operators.
    ///
    /// # Errors
    /// If there are fewer modes than are wanted, a matrix is indefinite, the precision is too low for the modes, or the
    /// iterations are used up.
    pub fn solve(&mut self, stiffness: &dyn Operator, mass: &dyn Operator) -> Result<Modes> {
        self.solve_like(&zeros_for(stiffness)?, stiffness, mass)
    }

    /// The same, for vectors like `like`.
    pub(crate) fn solve_like(&mut self, like: &Vector, stiffness: &dyn Operator, mass: &dyn Operator) -> Result<Modes> {
        let (count, tolerance) = (self.count, self.tolerance);
        ensure!((0.0..1.0).contains(&tolerance), Invalid, "a tolerance is at least 0 and less than 1, not {tolerance}");
        let (free, total) = free_unknowns(stiffness, mass, like, count)?;
        self.preconditioner.prepare(stiffness, like)?;
        // Further modes keep the last wanted one from converging slowly beside a close neighbour, and reach past the
        // six rigid motions of a free body.
        let width = (count + (count / 4).max(2)).max(7).min(total);
        let mut search = Search::new([stiffness, mass], Block::new(free)?, like, width)?;
        search.rayleigh_ritz(&[], false)?;
        let (mut iterations, mut best, mut lowest_sum, mut has_risen) = (0, (f64::INFINITY, 0), f64::INFINITY, false);
        let mut kept = (Vec::new(), search.block.zeros(count)?, 0.0);
        let (outcome, mut residual) = loop {
            let (residuals, error) = search.find_gradients(&mut *self.preconditioner, count, tolerance)?;
            let residual = residuals[..count].iter().copied().fold(0.0, f64::max);
            let sum: f64 = search.values.iter().sum();
            if residual < 0.8 * best.0 {
                (best, has_risen) = ((residual, iterations), false);
                (kept.0, kept.2) = (search.values[..count].to_vec(), residual);
                kept.1.iter_mut().zip(&search.modes).try_for_each(|(kept, mode)| kept.copy_from(mode))?;
            }
            // Only rounding makes the eigenvalues rise.
            (has_risen, lowest_sum) = (has_risen || sum >= lowest_sum, sum.min(lowest_sum));
            if residual <= tolerance {
                break (Outcome::Converged, residual);
            } else if iterations >= best.1 + PATIENCE && has_risen && error < 1e-3 {
                break (Outcome::RoundingLimit, residual);
            } else if asks_to_stop(&mut self.progress, Progress { iterations, residual }, like)? {
                break (Outcome::Stopped, residual);
            }
            if iterations >= self.max_iterations {
                ensure_resolved(stiffness, &search.modes[..count], &search.values)?;
            }
            ensure!(
                iterations < self.max_iterations,
                Solver,
                "LOBPCG is at a relative residual of {residual:.1e} after {iterations} iterations. If the stiffness has \
                 a large null space, as in Maxwell's equations, or the body is thin, use ShiftInvert"
            );
            let active: Vec<usize> = (0..width).filter(|&k| residuals[k] > 0.1 * tolerance).collect();
            search.rayleigh_ritz(&active, iterations > 0)?;
            iterations += 1;
        };
        if outcome != Outcome::Stopped {
            ensure_resolved(stiffness, &search.modes[..count], &search.values)?;
        }
        // Past the limit of rounding, further iterations spoil the vectors.
        let largest = search.values[width - 1];
        let agrees = |(a, b): (&f64, &f64)| (a - b).abs() <= 1e-3 * yardstick(*b, largest, search.epsilon);
        if outcome == Outcome::RoundingLimit && kept.0.len() == count && kept.0.iter().zip(&search.values).all(agrees) {
            (search.values, search.modes, residual) = kept;
        }
        let mut modes: Vec<_> = search.values.into_iter().zip(search.modes).take(count).collect();
        modes.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (values, vectors) = modes.into_iter().unzip();
        Ok(Modes { values, vectors, report: Report { outcome, iterations, residual } })
    }
}

impl<'a> Search<'a> {
    fn new(matrices: [&'a dyn Operator; 2], block: Block, like: &Vector, width: usize) -> Result<Search<'a>> {
        Ok(Search {
            matrices,
            modes: block.random(width)?,
            values: Vec::new(),
            gradients: block.zeros(width)?,
            changes: block.zeros(width)?,
            spare: block.zeros(width)?,
            images: vectors(like)?,
            epsilon: like.device().precision().epsilon(),
            block,
        })
    }

    /// Gives each mode's relative residual, and an estimate of the largest relative error among the first `count`
    /// eigenvalues.
    fn find_gradients(
        &mut self,
        preconditioner: &mut dyn Preconditioner,
        count: usize,
        tolerance: f64,
    ) -> Result<(Vec<f64>, f64)> {
        let ([residual, inertia], measure) = (&mut self.images, &self.block.measure);
        let (largest, mut residuals, mut error) = (self.values[self.values.len() - 1], Vec::new(), 0.0_f64);
        for (k, ((mode, &value), gradient)) in self.modes.iter().zip(&self.values).zip(&mut self.gradients).enumerate()
        {
            self.matrices[0].apply(mode, residual)?;
            self.matrices[1].apply(mode, inertia)?;
            residual.add_scaled(-value, inertia)?;
            let (norm, yardstick) = (measure.norm(residual)?, yardstick(value, largest, self.epsilon));
            residuals.push(if norm == 0.0 { 0.0 } else { norm / (yardstick * measure.norm(inertia)?) });
            if residuals[k] > 0.1 * tolerance {
                residual.scale(1.0 / norm)?;
                preconditioner.apply(self.matrices[0], residual, gradient)?;
                if k < count {
                    error = error.max(measure.dot(residual, gradient)? * norm * norm / yardstick);
                }
                self.block.restrict(gradient)?;
            }
        }
        Ok((residuals, error))
    }

    /// Replaces the modes by the best combinations of themselves and of the directions of the `active` ones.
    fn rayleigh_ritz(&mut self, active: &[usize], has_changes: bool) -> Result<()> {
        let width = self.modes.len();
        let gradients = active.iter().map(|&k| &self.gradients[k]);
        let changes = active.iter().filter(|_| has_changes).map(|&k| &self.changes[k]);
        let basis: Vec<&Vector> = self.modes.iter().chain(gradients).chain(changes).collect();
        let size = basis.len();
        let mut grams = [vec![0.0; size * size], vec![0.0; size * size]];
        for (matrix, gram) in self.matrices.iter().zip(&mut grams) {
            for j in 0..size {
                matrix.apply(basis[j], &mut self.images[0])?;
                for (i, dot) in self.block.dots(&self.images[0], &basis[..=j])?.into_iter().enumerate() {
                    ensure!(dot.is_finite(), Solver, "LOBPCG meets a NaN or an infinity. {NOT_FINITE}");
                    (gram[i * size + j], gram[j * size + i]) = (dot, dot);
                }
            }
        }
        let pairs = lowest_pairs(size, &grams, width, self.epsilon)?;
        for ((_, weights), change) in pairs.iter().zip(&mut self.spare) {
            self.block.combine(change, &basis[width..], &weights[width..])?;
        }
        // The gradients have served, and their memory takes the new modes.
        let old: Vec<&Vector> = self.modes.iter().collect();
        for (((_, weights), change), mode) in pairs.iter().zip(&mut self.spare).zip(&mut self.gradients) {
            mode.copy_from(change)?;
            self.block.add(mode, &old, &weights[..width])?;
            self.block.restrict(change)?;
        }
        std::mem::swap(&mut self.modes, &mut self.gradients);
        std::mem::swap(&mut self.changes, &mut self.spare);
        self.values = pairs.into_iter().map(|(value, _)| value).collect();
        Ok(())
    }
}

/// `aᵀ M b` for a dense matrix.
fn form(matrix: &[f64], a: &[f64], b: &[f64]) -> f64 {
    matrix.chunks(b.len()).zip(a).map(|(row, a)| a * row.iter().zip(b).map(|(m, b)| m * b).sum::<f64>()).sum()
}

/// The lowest `width` eigenpairs of dense stiffness and mass matrices, in a basis that may be nearly dependent and
/// whose first `width` vectors are the present modes.
///
/// Either matrix may be singular, so the mass is maximised over vectors that are orthonormal under their sum.
fn lowest_pairs(
    size: usize,
    [stiffness, mass]: &[Vec<f64>; 2],
    width: usize,
    epsilon: f64,
) -> Result<Vec<(f64, Vec<f64>)>> {
    const INDEFINITE: &str = "LOBPCG needs a stiffness and a mass without negative eigenvalues. Check the signs and the \
                              material data, or use ShiftInvert";
    let diagonal = |matrix: &[f64], k: usize| matrix[k * size + k];
    ensure!(
        (0..width).all(|k| diagonal(mass, k) > 0.0),
        Solver,
        "the mass matrix is zero or negative. Is a density missing?"
    );
    let shift = (0..width).map(|k| diagonal(stiffness, k).abs() / diagonal(mass, k)).fold(f64::MIN_POSITIVE, f64::max);
    let sum: Vec<f64> = stiffness.iter().zip(mass).map(|(k, m)| k + shift * m).collect();
    let scales: Vec<f64> =
        (0..size).map(|k| diagonal(&sum, k).abs()).map(|d| if d > 0.0 { d.sqrt().recip() } else { 0.0 }).collect();
    let scaled: Vec<f64> = (0..size * size).map(|k| sum[k] * (scales[k / size] * scales[k % size])).collect();
    let directions = symmetric_eigen(size, &scaled)?;
    ensure!(directions.values[0] > -0.1, Solver, "{INDEFINITE}");
    // A negative eigenvalue is the best measure of the rounding in the products.
    let floor = (-10.0 * directions.values[0]).max(epsilon.powf(0.7));
    let unit =
        |k: usize| directions.vector(k).iter().zip(&scales).map(|(v, s)| v * s / directions.values[k].sqrt()).collect();
    let units: Vec<Vec<f64>> = (0..size).filter(|&k| directions.values[k] > floor).map(unit).collect();
    let rank = units.len();
    ensure!(rank >= width, Solver, "{INDEFINITE}");
    let images: Vec<Vec<f64>> =
        units.iter().map(|unit| mass.chunks(size).map(|row| form(row, &[1.0], unit)).collect()).collect();
    let entry = |i: usize, j: usize| shift * form(&images[i.min(j)], &[1.0], &units[i.max(j)]);
    let reduced = symmetric_eigen(rank, &Vec::from_iter((0..rank * rank).map(|k| entry(k / rank, k % rank))))?;
    let pair = |k: usize| {
        let weights: Vec<f64> =
            (0..size).map(|i| units.iter().zip(reduced.vector(k)).map(|(unit, y)| unit[i] * y).sum()).collect();
        let norm = form(mass, &weights, &weights);
        ensure!(norm > 0.0, Solver, "the mass matrix is too singular for {width} modes. Is a density missing?");
        Ok((form(stiffness, &weights, &weights) / norm, weights.iter().map(|weight| weight / norm.sqrt()).collect()))
    };
    (rank - width..rank).rev().map(pair).collect()
}

impl std::fmt::Debug for Lobpcg {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.debug_struct("Lobpcg").field("count", &self.count).finish_non_exhaustive()
    }
}
