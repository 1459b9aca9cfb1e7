//! Whether the interpolations still fit a matrix whose values have changed.

use bainite_error::Result;
use bainite_sparse::{Operator, Vector};

use crate::jacobi::size_or_one;
use crate::passes::VectorPass;
use crate::solver::vectors;

/// Aggregates do not cross a jump in the material. A new jump of this size inside them about doubles the iterations.
const LARGEST_JUMP: f64 = 10.0;

/// Compares an operator's diagonal with the one that the hierarchy was built for.
pub struct Drift {
    diagonal: Vector,
    ratios: VectorPass,
}

impl Drift {
    pub fn new(operator: &dyn Operator, like: &Vector) -> Result<Drift> {
        let [mut original, diagonal] = vectors(like)?;
        operator.diagonal_into(&mut original)?;
        let ratios = VectorPass::max(like, "diagonal_ratios", |i| {
            let (old, new) = (original.load(i), diagonal.load(i));
            let ratio = size_or_one(new) / size_or_one(old);
            [ratio, ratio.recip()].map(|ratio| (old.equals(0.0) & new.equals(0.0)).select(0.0, ratio))
        })?;
        Ok(Drift { diagonal, ratios })
    }

    /// Whether some rows have become much stiffer or softer than others. A common factor does not count.
    pub fn is_large(&mut self, operator: &dyn Operator) -> Result<bool> {
        operator.diagonal_into(&mut self.diagonal)?;
        Ok(self.ratios.results(&[])?.iter().product::<f64>() > LARGEST_JUMP)
    }
}
