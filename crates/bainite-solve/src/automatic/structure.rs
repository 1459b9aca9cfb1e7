//! What products with random vectors show of an operator.

use bainite_backend::Reduction;
use bainite_error::Result;
use bainite_faer::Factorisation;
use bainite_sparse::{Matrix, Operator, Vector};

use crate::jacobi::size_or_one;
use crate::multigrid::asymmetry;
use crate::passes::Norms;
use crate::probe::randomise;
use crate::solver::vectors;

/// A symmetric operator misses xᵀ A y = yᵀ A x by less than this many roundings of its products.
const ROUNDINGS: f64 = 300.0;

/// From the most to the least that a solver can assume.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Structure {
    /// Symmetric with a positive diagonal. Only solving shows whether it is positive definite.
    MaybeDefinite,
    /// Symmetric, and with the diagonal of a problem with Lagrange multipliers.
    SaddlePoint,
    /// Symmetric, and a method for one of the two above has failed on it.
    Indefinite,
    Unsymmetric,
}

impl Structure {
    pub fn factorisation(self) -> Factorisation {
        match self {
            Structure::MaybeDefinite => Factorisation::Cholesky,
            Structure::SaddlePoint | Structure::Indefinite => Factorisation::Ldlt,
            Structure::Unsymmetric => Factorisation::Lu,
        }
    }
}

/// A finer and dearer test than the probe's.
pub fn has_unsymmetric_row(matrix: &Matrix) -> Result<bool> {
    Ok(asymmetry(matrix)? > 0.1 * ROUNDINGS * matrix.device().precision().epsilon())
}

pub struct Probe {
    norms: Norms,
    pub vectors: [Vector; 4],
}

impl Probe {
    pub fn new(like: &Vector) -> Result<Probe> {
        Ok(Probe { norms: Norms::new(like)?, vectors: vectors(like)? })
    }

    pub fn structure(&mut self, operator: &dyn Operator) -> Result<Structure> {
        let [diagonal, x, y, image] = &mut self.vectors;
        if !operator.diagonal_into(diagonal)? {
            diagonal.fill(1.0)?;
        }
        // Scaled to a unit diagonal, so that stiff rows do not hide the asymmetry of soft ones.
        let equilibrate =
            |vector: &mut Vector| vector.modify("equilibrate", |i, value| value / size_or_one(diagonal.load(i)).sqrt());
        for (vector, seed) in [(&mut *x, 1), (&mut *y, 2)] {
            randomise(vector, seed)?;
            equilibrate(vector)?;
        }
        operator.apply(x, image)?;
        let forth = self.norms.dot(y, image)?;
        operator.apply(y, image)?;
        let back = self.norms.dot(x, image)?;
        equilibrate(image)?;
        let rounding = x.device().precision().epsilon() * self.norms.norm(image)?;
        Ok(if !(0.0..=ROUNDINGS * rounding).contains(&(forth - back).abs()) {
            Structure::Unsymmetric
        } else if diagonal.reduce("least", Reduction::Min, |i| diagonal.load(i))? > 0.0 {
            Structure::MaybeDefinite
        } else {
            Structure::SaddlePoint
        })
    }
}
