//! Direct solvers on the host.

use bainite_backend::Precision;
use bainite_error::{Result, ensure, error};
use bainite_faer::ensure_room;
use bainite_sparse::{HostMatrix, Layout, Operator, Vector};

use crate::krylov::{Driver, Kind, driven_solver};
use crate::preconditioner::unprepared;
use crate::solver::{SINGULAR, solve_methods};
use crate::{LinearSolver, Preconditioner, Report};

/// Gives all ranks the first error that one of them has. Their memory may differ.
fn agree<T>(like: &Vector, result: Result<T>) -> Result<T> {
    match like.distribution() {
        Some(distribution) => distribution.communicator().agree(result),
        None => result,
    }
}

/// The operator's entries in CSR on the host.
fn download(operator: &dyn Operator, like: &Vector) -> Result<HostMatrix> {
    let matrix = operator.matrix().ok_or_else(|| error!(Invalid, "a direct solver needs an assembled matrix"))?;
    // A value and a column for each entry, twice while the layout changes or the ranks gather them.
    agree(like, ensure_room(2 * 12 * matrix.entries()))?;
    let matrix = matrix.to_host()?;
    Ok(if matrix.layout() == Layout::Csr { matrix } else { matrix.to_layout(Layout::Csr) })
}

/// Rounding the entries to single precision hides a singularity from the factorisation.
fn ensure_resolved(condition: f64, precision: Precision) -> Result<()> {
    ensure!(precision != Precision::F32 || condition * precision.epsilon() < 1.0, Solver, "{SINGULAR}");
    Ok(())
}

macro_rules! direct_solver {
    ($(#[$doc:meta])* $name:ident, $factors:ident) => {
        $(#[$doc])*
        ///
        /// The matrix and each right-hand side are copied to the host, where one core works in `f64`. That suits up
        /// to about a million unknowns in two dimensions, and a hundred thousand in three. Under MPI every rank
        /// gathers and factorises the whole matrix. The solution is refined until its error is shown to be small.
        pub struct $name(Driver);

        impl $name {
            /// The solver.
            pub fn new() -> $name {
                let mut driver = Driver::new(Kind::Direct(stringify!($name)), Box::new($factors(None)));
                driver.tolerance = 1e-10;
                $name(driver)
            }
        }

        solve_methods!($name);
        driven_solver!($name);

        #[derive(Default)]
        pub(crate) struct $factors(Option<bainite_faer::$name>);

        impl Preconditioner for $factors {
            fn prepare(&mut self, operator: &dyn Operator, like: &Vector) -> Result<()> {
                self.0 = None;
                let matrix = download(operator, like)?;
                let factors = bainite_faer::$name::new(matrix.rows(), matrix.starts(), matrix.indices(), matrix.values());
                let factors = agree(like, factors)?;
                ensure_resolved(factors.condition(), like.device().precision())?;
                self.0 = Some(factors);
                Ok(())
            }

            fn apply(&mut self, _: &dyn Operator, r: &Vector, z: &mut Vector) -> Result<()> {
                let mut values = r.to_host()?;
                self.0.as_ref().ok_or_else(|| unprepared(stringify!($name)))?.solve(&mut values)?;
                z.copy_from_host(&values)
            }
        }
    };
}

direct_solver! {
    /// Sparse Cholesky factorisation, for symmetric positive definite matrices.
    Cholesky, CholeskyFactors
}

direct_solver! {
    /// Sparse LU factorisation with pivoting, for any matrix that is not singular.
    Lu, LuFactors
}
