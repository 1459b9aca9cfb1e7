//! A block preconditioner for problems with Lagrange multipliers.

use bainite_error::{Result, error};
use bainite_kernel::{Expr, Var, for_range, when};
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

fn decouple(matrix: &Matrix, diagonal: &Vector, result: &mut Matrix) -> Result<()> {
    decouple_block([matrix, result], [diagonal, diagonal], result, true)?;
    let Some((from, to)) = matrix.off_rank().zip(result.off_rank()) else { return Ok(()) };
    decouple_block([from.block(), to.block()], [diagonal, &from.ghosts_of(diagonal)?], result, false)
}

/// Writes the owned block, or after it the off-rank one, given the diagonal at its rows and at its columns.
fn decouple_block(
    [from, to]: [&Matrix; 2],
    [rows, columns]: [&Vector; 2],
    result: &Matrix,
    is_owned: bool,
) -> Result<()> {
    let (pattern, [height, width]) = (from.pattern(), from.pattern().blocks().map(|size| size as u32));
    from.device().for_each("decouple", pattern.rows(), |i| {
        let (row, is_primal) = (pattern.row(i / height), rows.load(i).gt(0.0));
        let schur = Var::<Expr>::new(if is_owned { -rows.load(i) } else { Expr::ZERO });
        for_range(0, row.len * width, |k| {
            let j = pattern.adjacency().targets.load(row.start + k / width) * width + k % width;
            let position = row.entry(k / width, i % height, k % width);
            let (entry, pivot) = (from.values().load(position), columns.load(j));
            to.values().store(position, (is_primal & pivot.gt(0.0)).select(entry, 0.0));
            schur.increase(pivot.gt(0.0).select(entry * (entry / pivot), 0.0));
        });
        when(!is_primal, || {
            let schur = schur.get() * SCHUR_SCALE;
            result.pattern().with_entry(i, i, |position| result.values().accumulate(position, schur));
        });
    })
}

impl Preconditioner for SaddlePoint {
    fn prepare(&mut self, operator: &dyn Operator, like: &Vector) -> Result<()> {
        let kept = self.decoupled.take();
        ensure_system(operator, like)?;
        let matrix = operator.matrix().ok_or_else(|| error!(Invalid, "SaddlePoint needs an assembled matrix"))?;
        let kept = kept.filter(|(kept, _)| kept.pattern().is(matrix.pattern()) && kept.layout() == matrix.layout());
        let (mut decoupled, mut diagonal) = match kept {
            Some(kept) => kept,
            None => (matrix.duplicate()?, like.zeros_like()?),
        };
        matrix.diagonal_into(&mut diagonal)?;
        decouple(matrix, &diagonal, &mut decoupled)?;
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
