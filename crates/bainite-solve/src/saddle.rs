//! A block preconditioner for problems with Lagrange multipliers.

use bainite_error::{Result, error};
use bainite_kernel::{Expr, Var, when};
use bainite_sparse::{Matrix, Operator, Vector};

use crate::Multigrid;
use crate::preconditioner::{Preconditioner, unprepared};
use crate::solver::ensure_system;

/// The diagonal of a matrix underrates how it resists smooth motions. MINRES is about fastest with this factor.
const SCHUR_SCALE: f64 = 3.0;

/// A block-diagonal preconditioner for saddle-point problems such as Stokes flow, for MINRES and GMRES.
///
/// The unknowns with a positive diagonal entry, such as velocities, get multigrid. The rest, such as pressures, are
/// divided by the diagonal of `C + B diag(A)⁻¹ Bᵀ`, which for stable elements acts like the pressure's mass matrix over
/// the viscosity.
#[derive(Debug, Default)]
pub struct SaddlePoint {
    multigrid: Multigrid,
    /// The matrix without the multipliers' couplings, and the original's diagonal.
    decoupled: Option<(Matrix, Vector)>,
}

impl SaddlePoint {
    /// The preconditioner.
    pub fn new() -> SaddlePoint {
        SaddlePoint::default()
    }

    /// Sets another multigrid, such as [`Multigrid::for_advection`] for Navier–Stokes flow.
    #[must_use]
    pub fn multigrid(self, multigrid: Multigrid) -> SaddlePoint {
        SaddlePoint { multigrid, decoupled: None }
    }
}

/// Writes the matrix without the multipliers' rows and columns, and with the Schur complement's diagonal in those rows.
fn decouple(matrix: &Matrix, diagonal: &Vector, result: &Matrix) -> Result<()> {
    for (part, ((from, to), pivots)) in matrix.parts().zip(result.parts()).zip(matrix.at_columns(diagonal)?).enumerate()
    {
        from.device().for_each("decouple", from.pattern().rows(), |i| {
            let is_primal = diagonal.load(i).gt(0.0);
            let schur = Var::<Expr>::new(if part == 0 { -diagonal.load(i) } else { Expr::ZERO });
            from.pattern().for_entries(i, |j, position| {
                let (entry, pivot) = (from.values().load(position), pivots.load(j));
                to.values().store(position, (is_primal & pivot.gt(0.0)).select(entry, 0.0));
                schur.increase(pivot.gt(0.0).select(entry * (entry / pivot), 0.0));
            });
            when(!is_primal, || {
                let schur = schur.get() * SCHUR_SCALE;
                result.pattern().with_entry(i, i, |position| result.values().accumulate(position, schur));
            });
        })?;
    }
    Ok(())
}

impl Preconditioner for SaddlePoint {
    fn prepare(&mut self, operator: &dyn Operator, like: &Vector) -> Result<()> {
        let kept = self.decoupled.take();
        ensure_system(operator, like)?;
        let matrix = operator.matrix().ok_or_else(|| error!(Invalid, "SaddlePoint needs an assembled matrix"))?;
        let kept = kept.filter(|(kept, _)| kept.pattern().is(matrix.pattern()) && kept.layout() == matrix.layout());
        let (decoupled, mut diagonal) = match kept {
            Some(kept) => kept,
            None => (matrix.duplicate()?, like.zeros_like()?),
        };
        matrix.diagonal_into(&mut diagonal)?;
        decouple(matrix, &diagonal, &decoupled)?;
        self.multigrid.prepare(&decoupled, like)?;
        self.decoupled = Some((decoupled, diagonal));
        Ok(())
    }

    fn apply(&mut self, _: &dyn Operator, r: &Vector, z: &mut Vector) -> Result<()> {
        let (decoupled, _) = self.decoupled.as_ref().ok_or_else(|| unprepared("SaddlePoint"))?;
        self.multigrid.apply(decoupled, r, z)
    }

    fn is_reused(&self) -> bool {
        self.multigrid.is_reused()
    }

    fn rebuild(&mut self, _: &dyn Operator, like: &Vector) -> Result<()> {
        let (decoupled, _) = self.decoupled.as_ref().ok_or_else(|| unprepared("SaddlePoint"))?;
        self.multigrid.rebuild(decoupled, like)
    }
}
