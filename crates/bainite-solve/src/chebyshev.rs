//! Polynomials in the diagonally scaled operator, as smoothers and as preconditioners.

use bainite_backend::uniform_real;
use bainite_error::{Result, ensure};
use bainite_kernel::Expr;
use bainite_sparse::{Operator, Vector};

use crate::jacobi::InverseDiagonal;
use crate::passes::Norms;
use crate::preconditioner::{Preconditioner, ensure_pair, unprepared};
use crate::probe::randomise;
use crate::solver::{NOT_FINITE, ensure_system, serves, vectors};

const LANCZOS_STEPS: usize = 10;
/// Lanczos approaches the largest eigenvalue from below, and the polynomial grows quickly past its bound.
const SAFETY: f64 = 1.1;
/// With absolute row sums for a diagonal, this is 0.7 of a plain Jacobi step.
const JACOBI_DAMPING: f64 = 1.4;
/// The largest block that a smoother inverts whole. Larger ones get their scalar diagonal.
const LARGEST_BLOCK: usize = 8;

/// Damps the error where the scaled operator is large.
pub(crate) struct Smoother {
    pub diagonal: InverseDiagonal,
    pub steps: usize,
    /// An estimate of the scaled operator's largest eigenvalue.
    pub largest: f64,
    /// Whether the eigenvalues may be complex, which a Chebyshev polynomial amplifies and damped Jacobi does not.
    pub is_damped_jacobi: bool,
    /// The latest product with the operator.
    pub image: Vector,
    change: Vector,
    spare: [Vector; 2],
    norms: Norms,
}

impl Smoother {
    /// A smoother of two steps that is up to date. If `is_damped_jacobi`, the operator is a CSR matrix without blocks.
    pub fn new(operator: &dyn Operator, like: &Vector, is_damped_jacobi: bool) -> Result<Smoother> {
        let [image, change, first, second] = vectors(like)?;
        let mut smoother = Smoother {
            diagonal: InverseDiagonal::new(like, Smoother::block_of(operator))?,
            steps: 2,
            largest: 1.0,
            is_damped_jacobi,
            image,
            change,
            spare: [first, second],
            norms: Norms::new(like)?,
        };
        smoother.update(operator)?;
        Ok(smoother)
    }

    fn block_of(operator: &dyn Operator) -> usize {
        Some(InverseDiagonal::block_of(operator)).filter(|&block| block <= LARGEST_BLOCK).unwrap_or(1)
    }

    pub fn update(&mut self, operator: &dyn Operator) -> Result<()> {
        if let Some(matrix) = operator.matrix().filter(|_| self.is_damped_jacobi) {
            return self.diagonal.update_from_row_sums(matrix);
        }
        ensure!(self.diagonal.update(operator)?, Invalid, "smoothing needs a diagonal, and this operator gives none");
        self.largest = self.estimate_largest(operator)?;
        Ok(())
    }

    /// The largest Ritz value of a few Lanczos steps.
    fn estimate_largest(&mut self, operator: &dyn Operator) -> Result<f64> {
        let Smoother { diagonal, image, change: z, spare: [current, previous], norms, .. } = self;
        randomise(z, 0)?;
        operator.apply(z, current)?;
        previous.fill(0.0)?;
        let (mut alphas, mut betas) = (Vec::<f64>::new(), Vec::new());
        for _ in 0..LANCZOS_STEPS {
            diagonal.apply(current, z)?;
            let square = norms.dot(current, z)?;
            ensure!(square.is_finite(), Solver, "the matrix holds a NaN or an infinity. {NOT_FINITE}");
            if square <= alphas.first().map_or(0.0, |alpha| 1e-8 * alpha * alpha) {
                break;
            }
            let beta = square.sqrt();
            z.scale(1.0 / beta)?;
            current.scale(1.0 / beta)?;
            operator.apply(z, image)?;
            let alpha = norms.dot(z, image)?;
            previous.update(-beta, &[(1.0, image), (-alpha, current)])?;
            std::mem::swap(current, previous);
            alphas.push(alpha);
            betas.push(beta);
        }
        let entry = |i: usize, j: usize| [alphas[i], betas[i]].get(i - j).copied().unwrap_or(0.0);
        let ritz = bainite_faer::symmetric_eigen(alphas.len(), &entry)?.values;
        // The scaled operator has ones on its diagonal, so its largest eigenvalue is at least that.
        Ok(ritz.into_iter().fold(1.0, |largest, value| value.abs().max(largest)))
    }

    /// `[a, b]` such that a step's change is a · (last change) + b · D⁻¹ r.
    fn weights(&self, step: usize) -> [f64; 2] {
        if self.is_damped_jacobi {
            return [0.0, JACOBI_DAMPING];
        }
        // Chebyshev polynomials of the fourth kind need no lower bound on the spectrum.
        let k = step as f64;
        [(2.0 * k - 1.0).max(0.0) / (2.0 * k + 3.0), (8.0 * k + 4.0) / (2.0 * k + 3.0) / (SAFETY * self.largest)]
    }

    /// Improves `x`, or with `from_zero` overwrites it.
    pub fn smooth(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector, from_zero: bool) -> Result<()> {
        for step in 0..self.steps {
            let ([kept, weight], is_zero, old) = (self.weights(step), from_zero && step == 0, x.share());
            if !is_zero {
                operator.apply(x, &mut self.image)?;
            }
            x.assign("smooth", |i| {
                let unless_zero = |vector: &Vector, j| if is_zero { Expr::ZERO } else { vector.load(j) };
                let mut change =
                    uniform_real(weight) * self.diagonal.times(i, |j| rhs.load(j) - unless_zero(&self.image, j));
                if kept != 0.0 {
                    change += uniform_real(kept) * self.change.load(i);
                }
                self.change.values().store(i, change);
                unless_zero(&old, i) + change
            })?;
        }
        Ok(())
    }
}

/// A polynomial in the operator after block Jacobi, for symmetric positive definite systems.
///
/// It trades a solver's iterations, with their inner products, for plain products. It needs only the operator's
/// diagonal.
#[derive(derive_more::Debug)]
#[debug("Chebyshev({})", self.steps - 1)]
pub struct Chebyshev {
    steps: usize,
    prepared: Option<Smoother>,
}

impl Chebyshev {
    /// The polynomial of the given degree, which is the number of products in one application.
    pub fn new(degree: usize) -> Chebyshev {
        Chebyshev { steps: degree.saturating_add(1), prepared: None }
    }
}

impl Preconditioner for Chebyshev {
    fn prepare(&mut self, operator: &dyn Operator, like: &Vector) -> Result<()> {
        ensure_system(operator, like)?;
        let fits =
            |kept: &Smoother| kept.diagonal.fits(like, Smoother::block_of(operator)) && serves(&kept.image, like);
        self.prepared = Some(match self.prepared.take().filter(fits) {
            Some(mut smoother) => smoother.update(operator).map(|()| smoother)?,
            None => Smoother { steps: self.steps, ..Smoother::new(operator, like, false)? },
        });
        Ok(())
    }

    fn apply(&mut self, operator: &dyn Operator, r: &Vector, z: &mut Vector) -> Result<()> {
        let smoother = self.prepared.as_mut().ok_or_else(|| unprepared("Chebyshev"))?;
        ensure_pair(&smoother.diagonal.rows, r, z)?;
        smoother.smooth(operator, r, z, true)
    }
}
