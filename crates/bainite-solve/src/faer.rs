//! Conversions to and from the sparse matrices of `faer` 0.24.

use ::faer::sparse::{SparseColMat, SparseColMatRef, SparseRowMat, SparseRowMatRef, SymbolicSparseColMat};
use bainite_error::Result;
use bainite_sparse::{HostMatrix, Layout};

/// A copy in compressed columns.
pub fn to_csc(matrix: &HostMatrix) -> SparseColMat<usize, f64> {
    let matrix = matrix.to_layout(Layout::Csc);
    let [starts, rows] = [matrix.starts(), matrix.indices()].map(|list| list.iter().map(|&k| k as usize).collect());
    let pattern = SymbolicSparseColMat::new_checked(matrix.rows(), matrix.columns(), starts, None, rows);
    SparseColMat::new(pattern, matrix.values().to_vec())
}

/// A copy in compressed rows.
pub fn to_csr(matrix: &HostMatrix) -> SparseRowMat<usize, f64> {
    to_csc(&matrix.clone().transpose()).into_transpose()
}

/// A copy in the layout CSC.
///
/// # Errors
/// If the matrix is too large for 32-bit indices.
pub fn from_csc(matrix: SparseColMatRef<usize, f64>) -> Result<HostMatrix> {
    Ok(from_csr(matrix.transpose())?.transpose())
}

/// A copy in the layout CSR.
///
/// # Errors
/// If the matrix is too large for 32-bit indices.
pub fn from_csr(matrix: SparseRowMatRef<usize, f64>) -> Result<HostMatrix> {
    let triplets = matrix.triplet_iter().map(|entry| (entry.row, entry.col, *entry.val));
    HostMatrix::from_triplets(matrix.nrows(), matrix.ncols(), triplets)
}
