//! Matrices and vectors as Matrix Market files, which SciPy, MATLAB and Julia read.

use std::path::Path;

use bainite_io::write_file;

use crate::Result;
use crate::sparse::{Matrix, Vector};

/// Writes a matrix as a Matrix Market file, with every digit.
///
/// # Errors
/// If the device has failed, or the file cannot be written.
pub fn write_matrix(path: impl AsRef<Path>, matrix: &Matrix) -> Result<()> {
    let matrix = matrix.to_host()?;
    write_file(path.as_ref(), |out| {
        writeln!(out, "%%MatrixMarket matrix coordinate real general")?;
        writeln!(out, "{} {} {}", matrix.rows(), matrix.columns(), matrix.values().len())?;
        matrix.triplets().try_for_each(|(row, column, value)| writeln!(out, "{} {} {value:e}", row + 1, column + 1))
    })
}

/// Writes a vector as a Matrix Market file of one column, with every digit.
///
/// # Errors
/// If the device has failed, or the file cannot be written.
pub fn write_vector(path: impl AsRef<Path>, vector: &Vector) -> Result<()> {
    let values = vector.to_host()?;
    write_file(path.as_ref(), |out| {
        writeln!(out, "%%MatrixMarket matrix array real general\n{} 1", values.len())?;
        values.iter().try_for_each(|value| writeln!(out, "{value:e}"))
    })
}
