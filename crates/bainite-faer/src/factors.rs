//! The factors of a scaled matrix, whichever factorisation has made them.

use bainite_error::{Result, ensure};
use xxhash_rust::xxh3::xxh3_64;

/// Rounding leaves a singular matrix with a condition number near 10¹⁶, and past this limit refinement no longer
/// gains a digit at each step.
const CONDITION_LIMIT: f64 = 1e15;

pub(crate) const LIKELY_CAUSES: &str =
    "Is a boundary condition missing, so that part of the model can move or shift freely?";

/// Applies the inverse of the scaled matrix in place, or with `true` the transpose of that.
type Inverse = Box<dyn Fn(&mut [f64], bool) -> Result<()> + Send + Sync>;

/// The factors of a sparse square matrix.
pub struct Factors {
    inverse: Inverse,
    /// Those of the rows and of the columns.
    scales: [Vec<f64>; 2],
    /// An estimate of the condition number after scaling, which is below 10¹⁵.
    pub condition: f64,
}

impl Factors {
    /// Fails if the scaled matrix, whose norm is `norm`, is singular. Small pivots do not show that reliably, since
    /// the last one grows with the size of the matrix. So inverse iteration estimates the condition number from below.
    pub(crate) fn new(inverse: Inverse, scales: [Vec<f64>; 2], norm: f64) -> Result<Factors> {
        // A random start with a mean has a part along any null vector, be it smooth or oscillating.
        let random = |index: usize| xxh3_64(&(index as u64).to_le_bytes()) as f64 / u64::MAX as f64 - 0.25;
        let mut vector: Vec<f64> = (0..scales[0].len()).map(random).collect();
        let length = |vector: &[f64]| vector.iter().map(|x| x * x).sum::<f64>().sqrt();
        let mut growth = length(&vector);
        for transposed in [false, true, false] {
            vector.iter_mut().for_each(|x| *x /= growth);
            inverse(&mut vector, transposed)?;
            growth = length(&vector);
        }
        let condition = norm * growth;
        ensure!(condition.is_finite(), Solver, "the matrix is singular. {LIKELY_CAUSES}");
        ensure!(
            condition < CONDITION_LIMIT,
            Solver,
            "the matrix is singular to working precision: its condition number is about {condition:.0e}. {LIKELY_CAUSES}"
        );
        Ok(Factors { inverse, scales, condition })
    }

    /// Replaces a right-hand side by the solution.
    ///
    /// # Errors
    /// If it has another length than the matrix, or it or the solution is not finite.
    pub fn solve(&self, vector: &mut [f64]) -> Result<()> {
        let ([rows, columns], length) = (&self.scales, vector.len());
        ensure!(
            length == rows.len(),
            Invalid,
            "the right-hand side has {length} entries, but the matrix has {} rows",
            rows.len()
        );
        for (index, value) in vector.iter_mut().enumerate() {
            ensure!(value.is_finite(), Solver, "entry {index} of the right-hand side is {value}");
            *value *= rows[index];
        }
        (self.inverse)(vector, false)?;
        vector.iter_mut().zip(columns).for_each(|(value, scale)| *value *= scale);
        ensure!(vector.iter().all(|value| value.is_finite()), Solver, "the solution is too large for 64-bit numbers");
        Ok(())
    }
}
