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

/// More work on a level is cheap if the finest has this many times its entries.
const CHEAP: usize = 20;
/// The most unknowns of a level that is inverted, and the most operations of that for each entry of the finest level.
const INVERTED: usize = 1200;
const INVERSE_OPERATIONS: usize = 20;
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

/// What takes the place of a poor cycle.
pub enum Remedy {
    Inverse,
    Cycles(Box<Amli>),
}

impl Remedy {
    /// There is none unless the level is cheap, its matrix symmetric and its cycle poor.
    pub fn of(level: &mut Level, matrix: &Matrix, like: &Vector, finest_entries: usize) -> Result<Option<Remedy>> {
        if matches!(level, Level::Exact(_)) || matrix.entries() * CHEAP > finest_entries {
            return Ok(None);
        }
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
        let is_poor = ritz.first().is_some_and(|least| (-1e-3..POOR).contains(least));
        let is_small = matrix.rows() <= INVERTED && matrix.rows().pow(3) <= INVERSE_OPERATIONS * finest_entries;
        let inverts = is_small && matrix.off_rank().is_none();
        Ok(is_poor.then(|| if inverts { Remedy::Inverse } else { Remedy::Cycles(Box::new(Amli { work })) }))
    }
}

impl Amli {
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
