//! Division by the diagonal.

use bainite_error::{Result, ensure};
use bainite_sparse::{Operator, Vector};

use crate::preconditioner::{Cost, Preconditioner, unprepared};
use crate::solver::reuse;

/// Divides by the size of each diagonal entry, and leaves an unknown with a zero there as it is.
///
/// It is cheap, but the iterations double whenever the cells are halved.
#[derive(Debug, Default)]
pub struct Jacobi {
    inverse: Option<Vector>,
}

impl Jacobi {
    /// The preconditioner.
    pub fn new() -> Jacobi {
        Jacobi::default()
    }

    /// Prepares, and says whether the operator has a diagonal.
    pub(crate) fn try_prepare(&mut self, operator: &dyn Operator, like: &Vector) -> Result<bool> {
        let inverse = reuse(&mut self.inverse, like)?;
        if !operator.diagonal_into(inverse)? {
            self.inverse = None;
            return Ok(false);
        }
        let diagonal = inverse.share();
        inverse.assign("invert_diagonal", |i| {
            let entry = diagonal.load(i);
            entry.equals(0.0).select(1.0, entry.abs().recip())
        })?;
        Ok(true)
    }
}

impl Preconditioner for Jacobi {
    fn prepare(&mut self, operator: &dyn Operator, like: &Vector) -> Result<()> {
        ensure!(self.try_prepare(operator, like)?, Invalid, "Jacobi needs a diagonal, and this operator gives none");
        Ok(())
    }

    fn apply(&mut self, _: &dyn Operator, r: &Vector, z: &mut Vector) -> Result<()> {
        let inverse = self.inverse.as_ref().ok_or_else(|| unprepared("Jacobi"))?;
        r.ensure_fits(inverse.device(), inverse.len(), "the residual")?;
        z.ensure_fits(inverse.device(), inverse.len(), "the correction")?;
        z.assign("jacobi", |i| inverse.load(i) * r.load(i))
    }

    fn cost(&self) -> Cost {
        Cost::Low
    }
}
