//! Matrices and vectors in the Matrix Market text format, with every digit that is needed to read them back exactly.

use std::path::Path;

use bainite_error::{Result, ensure};

use crate::output::write_file;

/// Writes a sparse matrix of `size` rows and columns. Entries are (row, column, value), counted from 0.
///
/// # Errors
/// If an entry lies outside the matrix, or the file cannot be written.
pub fn write_matrix_market(
    path: impl AsRef<Path>,
    [rows, columns]: [usize; 2],
    entries: impl Iterator<Item = (usize, usize, f64)> + Clone,
) -> Result<()> {
    let mut count = 0u64;
    for (row, column, _) in entries.clone() {
        ensure!(
            row < rows && column < columns,
            Invalid,
            "entry ({row}, {column}) is outside a {rows} × {columns} matrix"
        );
        count += 1;
    }
    write_file(path.as_ref(), |out| {
        writeln!(out, "%%MatrixMarket matrix coordinate real general\n{rows} {columns} {count}")?;
        entries.into_iter().try_for_each(|(row, column, value)| writeln!(out, "{} {} {value:e}", row + 1, column + 1))
    })
}

/// Writes a vector as a dense matrix of one column.
///
/// # Errors
/// If the file cannot be written.
pub fn write_matrix_market_vector(path: impl AsRef<Path>, values: &[f64]) -> Result<()> {
    write_file(path.as_ref(), |out| {
        writeln!(out, "%%MatrixMarket matrix array real general\n{} 1", values.len())?;
        values.iter().try_for_each(|value| writeln!(out, "{value:e}"))
    })
}
