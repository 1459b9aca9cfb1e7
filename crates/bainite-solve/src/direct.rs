//! Direct solvers on the host.

use bainite_error::{Result, error};
use bainite_faer::{Factors, cholesky, ensure_room, lu};
use bainite_sparse::{Layout, Operator, Vector};

use crate::krylov::{Kind, SolverDriver};
use crate::preconditioner::unprepared;
use crate::rounding::ensure_conditioned;
use crate::solver::linear_solver;
use crate::{LinearSolver, Preconditioner, Report};

/// Factorises compressed rows, given as starts, columns and values.
type Factorise = fn(&[u32], &[u32], &[f64]) -> Result<Factors>;

/// A factorisation on the host, as an exact preconditioner.
pub(crate) struct Factorisation(pub Factorise, pub Option<Factors>);

impl Preconditioner for Factorisation {
    fn prepare(&mut self, operator: &dyn Operator, like: &Vector) -> Result<()> {
        let Factorisation(factorise, factors) = self;
        *factors = None;
        let matrix = operator.matrix().ok_or_else(|| error!(Invalid, "a direct solver needs an assembled matrix"))?;
        // The ranks' memory may differ, so they agree on whether it has run out.
        let ranks = like.distribution().communicator();
        // A value and a column for each entry, twice while the layout changes or the ranks gather them.
        ranks.agree(ensure_room(2 * 12 * matrix.entries()))?;
        let mut matrix = matrix.to_host()?;
        if matrix.layout() != Layout::Csr {
            matrix = matrix.to_layout(Layout::Csr);
        }
        let found = ranks.agree(factorise(matrix.starts(), matrix.indices(), matrix.values()))?;
        ensure_conditioned(found.condition, like.device().precision())?;
        *factors = Some(found);
        Ok(())
    }

    fn apply(&mut self, _: &dyn Operator, r: &Vector, z: &mut Vector) -> Result<()> {
        let mut values = r.to_host()?;
        self.1.as_ref().ok_or_else(|| unprepared("a factorisation"))?.solve(&mut values)?;
        z.copy_from_host(&values)
    }
}

fn direct(name: &'static str, factorise: Factorise) -> SolverDriver {
    let mut driver = SolverDriver::new(Kind::Direct(name), Box::new(Factorisation(factorise, None)));
    driver.settings.tolerance = 1e-10;
    driver
}

linear_solver! {
    /// Sparse Cholesky factorisation, for symmetric positive definite matrices.
    ///
    /// The matrix and each right-hand side are copied to the host, where one core works in `f64`. That suits up
    /// to about a million unknowns in two dimensions, and a hundred thousand in three. Under MPI every rank
    /// gathers and factorises the whole matrix. The solution is refined until its error is shown to be small.
    Cholesky = direct("Cholesky", cholesky)
}

linear_solver! {
    /// Sparse LU factorisation with pivoting, for any matrix that is not singular.
    ///
    /// It works on the host as [`Cholesky`] does, and suits the same sizes.
    Lu = direct("Lu", lu)
}
