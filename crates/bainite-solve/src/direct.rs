//! Direct solvers on the host.

use bainite_assembly::internal::*;
use bainite_backend::Precision;
use bainite_error::{Result, ensure, error};
use bainite_sparse::{HostMatrix, Layout, Operator, Vector};

use crate::preconditioner::unprepared;
use crate::solver::{SINGULAR, ensure_accurate, ensure_system, solve_methods};
use crate::{LinearSolver, Outcome, Report};

/// The operator's entries in CSR on the host.
fn download(operator: &dyn Operator, rhs: &Vector) -> Result<HostMatrix> {
    ensure_system(operator, rhs)?;
    let matrix = operator.matrix().ok_or_else(|| error!(Invalid, "a direct solver needs an assembled matrix"))?;
    let matrix = matrix.to_host()?;
    Ok(if matrix.layout() == Layout::Csr { matrix } else { matrix.to_layout(Layout::Csr) })
}

/// Rounding the entries to single precision hides a singularity from the factorisation.
fn ensure_resolved(condition: f64, precision: Precision) -> Result<()> {
    ensure!(precision != Precision::F32 || condition * precision.epsilon() < 1.0, Solver, "{SINGULAR}");
    Ok(())
}

fn relative_residual(matrix: &HostMatrix, rhs: &[f64], x: &[f64]) -> Result<f64> {
    let norm = |values: &mut dyn Iterator<Item = f64>| values.fold(0.0, f64::hypot);
    let residual = norm(&mut matrix.multiply(x)?.iter().zip(rhs).map(|(ax, b)| b - ax));
    Ok(if residual == 0.0 { 0.0 } else { residual / norm(&mut rhs.iter().copied()) })
}

/// The share of the energy of `x` that the rounding of a definite matrix's entries may have.
fn rounding_share(matrix: &HostMatrix, rhs: &[f64], x: &[f64], precision: Precision) -> f64 {
    let weighted: f64 = x.iter().enumerate().map(|(i, x)| matrix.get(i, i) * x * x).sum();
    if weighted == 0.0 {
        0.0
    } else {
        precision.epsilon() * weighted / x.iter().zip(rhs).map(|(x, b)| x * b).sum::<f64>().abs()
    }
}

macro_rules! direct_solver {
    ($(#[$doc:meta])* $name:ident, is_definite: $is_definite:literal) => {
        $(#[$doc])*
        ///
        /// The matrix and each right-hand side are copied to the host, where one core works in `f64`. That suits up
        /// to about a million unknowns in two dimensions, and a hundred thousand in three. Under MPI every rank
        /// gathers and factorises the whole matrix.
        pub struct $name {
            prepared: Option<(HostMatrix, bainite_faer::$name)>,
        }

        impl $name {
            /// The solver.
            pub fn new() -> $name {
                $name { prepared: None }
            }
        }

        solve_methods!($name);

        impl LinearSolver for $name {
            fn prepare(&mut self, operator: &dyn Operator, rhs: &Vector) -> Result<()> {
                self.prepared = None;
                let _phase = rhs.device().phase("solver set-up");
                let matrix = download(operator, rhs)?;
                let factors = bainite_faer::$name::new(matrix.rows(), matrix.starts(), matrix.indices(), matrix.values())?;
                ensure_resolved(factors.condition(), rhs.device().precision())?;
                self.prepared = Some((matrix, factors));
                Ok(())
            }

            fn solve_prepared(&mut self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<Report> {
                let (report, share) = crate::solver::into_solution(rhs, x, |x| self.substitute(operator, rhs, x))?;
                ensure_accurate(share).map(|()| report)
            }

            fn solve_to(&mut self, _: Internal, _: f64, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<Report> {
                Ok(self.substitute(operator, rhs, x)?.0)
            }
        }

        impl $name {
            /// Solves, and gives the share that rounding may have in the solution.
            fn substitute(&self, operator: &dyn Operator, rhs: &Vector, x: &mut Vector) -> Result<(Report, f64)> {
                ensure_system(operator, rhs)?;
                let (matrix, factors) = self.prepared.as_ref().ok_or_else(|| unprepared(stringify!($name)))?;
                let rhs = rhs.to_host()?;
                let mut solution = rhs.clone();
                factors.solve(&mut solution)?;
                x.copy_from_host(&solution)?;
                let residual = relative_residual(matrix, &rhs, &x.to_host()?)?;
                let share = if $is_definite { rounding_share(matrix, &rhs, &solution, x.device().precision()) } else { residual };
                Ok((Report { outcome: Outcome::Converged, iterations: 0, residual }, share))
            }
        }
    };
}

direct_solver! {
    /// Sparse Cholesky factorisation, for symmetric positive definite matrices.
    Cholesky, is_definite: true
}

direct_solver! {
    /// Sparse LU factorisation with pivoting, for any matrix that is not singular.
    Lu, is_definite: false
}
