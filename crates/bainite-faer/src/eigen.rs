//! Dense symmetric eigenproblems.

use bainite_error::{Result, ensure, error};
use faer::dyn_stack::MemStack;
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::{ColMut, Mat, Par};

use crate::memory::workspace;
use crate::scaling::half_scale;

/// Every eigenvalue and eigenvector of a symmetric matrix.
#[derive(Clone, Debug, Default)]
pub struct Eigen {
    /// The eigenvalues, ascending.
    pub values: Vec<f64>,
    /// Their eigenvectors, which are orthonormal.
    pub vectors: Vec<Vec<f64>>,
}

/// Solves A x = λ x, where `entry(i, j)` gives A for i ≥ j.
///
/// # Errors
/// If an entry or an eigenvalue is not finite.
pub fn symmetric_eigen(size: usize, entry: &dyn Fn(usize, usize) -> f64) -> Result<Eigen> {
    if size == 0 {
        return Ok(Eigen::default());
    }
    let matrix = Mat::from_fn(size, size, |i, j| entry(i.max(j), i.min(j)));
    ensure!(matrix.is_all_finite(), Solver, "a projected eigenproblem holds a NaN or an infinity");
    // Entries near 1 keep the iteration's tolerances independent of the units.
    let scale = half_scale(matrix.norm_max());
    let matrix = Mat::from_fn(size, size, |i, j| matrix[(i, j)] * scale * scale);
    let mut memory =
        workspace(self_adjoint_evd_scratch::<f64>(size, ComputeEigenvectors::Yes, Par::Seq, Default::default()))?;
    let (mut values, mut vectors) = (vec![0.0; size], Mat::zeros(size, size));
    let (diagonal, stack) = (ColMut::from_slice_mut(&mut values).as_diagonal_mut(), MemStack::new(&mut memory));
    self_adjoint_evd(matrix.as_ref(), diagonal, Some(vectors.as_mut()), Par::Seq, stack, Default::default())
        .map_err(|_| error!(Solver, "the eigenvalue iteration did not converge"))?;
    values.iter_mut().for_each(|value| *value = *value / scale / scale);
    ensure!(values.iter().all(|value| value.is_finite()), Solver, "an eigenvalue is too large for 64-bit numbers");
    Ok(Eigen { values, vectors: (0..size).map(|k| vectors.col_as_slice(k).to_vec()).collect() })
}
