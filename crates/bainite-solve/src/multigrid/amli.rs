//! Several cycles on a coarse level for each one above: the algebraic multilevel iteration.
//!
//! A thin wall bends under far less load than it stretches. Aggregates that are wider than the wall is thick lock as
//! linear elements do, and in a V-cycle the losses of all levels multiply. Such levels are small, so more work there
//! costs little.

use bainite_error::Result;
use bainite_sparse::{Matrix, Vector};

use super::asymmetry;
use super::hierarchy::Level;
use crate::accuracy::write_residual;
use crate::lanczos::Lanczos;
use crate::probe::randomise;
use crate::smoother::chebyshev_weights;
use crate::solver::vectors;

/// A body whose coarsest pivots are all larger is bulky.
const SLENDER: f64 = 0.01;
/// A cycle is poor if a few Lanczos steps find an error of which it corrects less than this share.
const POOR: f64 = 0.25;
const CYCLES: usize = 4;
/// A cycle's eigenvalues are at most 1, or 1.25 above another such iteration. The weights add a tenth to this bound.
const LARGEST: f64 = 1.15;

/// Chebyshev's iteration around a level's cycle. It is a fixed polynomial, so CG can use it.
pub struct Amli {
    /// The residual, the cycle's answer to it, and the last change.
    work: [Vector; 3],
}

impl Amli {
    /// The iteration for a level, if its matrix is symmetric and its cycle is poor.
    pub fn if_needed(level: &mut Level, matrix: &Matrix, like: &Vector) -> Result<Option<Amli>> {
        let is_slender = like.distribution().communicator().any(level.smallest_pivot()? < SLENDER)?;
        if !is_slender || asymmetry(matrix)? > like.device().precision().epsilon().sqrt() {
            return Ok(None);
        }
        // This start is rich in smooth errors, and in the range of a singular matrix.
        let [mut start, mut random, mut smooth, image] = vectors(like)?;
        randomise(&mut random, 0)?;
        level.cycle(matrix, &random, &mut smooth)?;
        matrix.multiply(&smooth, &mut start)?;
        let work = [start.share(), random.share(), smooth.share()];
        let ritz = Lanczos::new(like)?.ritz_values(
            matrix,
            |r, z| level.cycle(matrix, r, z),
            [start, random, smooth, image],
        )?;
        // A polynomial would amplify the negative eigenvalues of an indefinite matrix.
        Ok(ritz.first().is_some_and(|least| (-1e-3..POOR).contains(least)).then_some(Amli { work }))
    }

    /// Overwrites `x`.
    pub fn solve(&mut self, level: &mut Level, matrix: &Matrix, rhs: &Vector, x: &mut Vector) -> Result<()> {
        let [residual, answer, change] = &mut self.work;
        for step in 0..CYCLES {
            if step > 0 {
                write_residual(matrix, rhs, x, residual)?;
            }
            level.cycle(matrix, if step > 0 { residual } else { rhs }, answer)?;
            let [kept, weight] = chebyshev_weights(step, LARGEST);
            change.update(kept, &[(weight, answer)])?;
            x.update(f64::from(step > 0), &[(1.0, change)])?;
        }
        Ok(())
    }
}
