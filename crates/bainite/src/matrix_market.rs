//! Matrices and vectors as Matrix Market files, which SciPy, MATLAB and Julia read.

use std::path::Path;

use crate::Result;
use crate::sparse::{Matrix, Vector};

/// Writes a matrix as a Matrix Market file, with every digit.
///
/// # Errors
/// If the device has failed, or the file cannot be written.
pub fn write_matrix(path: impl AsRef<Path>, matrix: &Matrix) -> Result<()> {
    let entries: Vec<_> = matrix.to_host()?.triplets().collect();
    bainite_io::write_matrix_market(path.as_ref(), [matrix.rows(), matrix.columns()], entries.iter().copied())
}

/// Writes a vector as a Matrix Market file of one column, with every digit.
///
/// # Errors
/// If the device has failed, or the file cannot be written.
pub fn write_vector(path: impl AsRef<Path>, vector: &Vector) -> Result<()> {
    bainite_io::write_matrix_market_vector(path.as_ref(), &vector.to_host()?)
}
