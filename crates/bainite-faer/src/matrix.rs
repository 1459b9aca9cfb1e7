//! Sparse matrices as faer takes them, and their scaling.

use bainite_error::{Result, ensure};
use faer::sparse::{SparseRowMat, SymbolicSparseRowMat, Triplet};

/// Indices are `usize` because a factor can pass 2³¹ entries long before its matrix does.
pub(crate) type Csr = SparseRowMat<usize, f64>;

/// A copy of valid square compressed rows. It fails if an entry is not finite, or a row is zero.
pub(crate) fn checked_copy(starts: &[u32], columns: &[u32], values: &[f64]) -> Result<Csr> {
    let [starts, columns]: [Vec<usize>; 2] = [starts, columns].map(|list| list.iter().map(|&k| k as usize).collect());
    let size = starts.len() - 1;
    let matrix = Csr::new(SymbolicSparseRowMat::new_checked(size, size, starts, None, columns), values.to_vec());
    for Triplet { row, col, val } in matrix.triplet_iter() {
        ensure!(val.is_finite(), Solver, "entry ({row}, {col}) of the matrix is {val}");
    }
    for row in 0..size {
        ensure!(
            matrix.val_of_row(row).iter().any(|&value| value != 0.0),
            Solver,
            "the matrix is singular: row {row} is zero. Does every unknown appear in an integral or a constraint?"
        );
    }
    Ok(matrix)
}

/// An entry, or zero if none is stored there.
pub(crate) fn entry(matrix: &Csr, row: usize, column: usize) -> f64 {
    matrix.symbolic().col_idx_of_row_raw(row).binary_search(&column).map_or(0.0, |k| matrix.val_of_row(row)[k])
}

/// The matrix with its rows and columns scaled, and its largest absolute row sum.
pub(crate) fn scaled(matrix: &Csr, [rows, columns]: &[Vec<f64>; 2]) -> (Csr, f64) {
    let mut scaled = matrix.clone();
    for (value, Triplet { row, col, .. }) in scaled.val_mut().iter_mut().zip(matrix.triplet_iter()) {
        *value = *value * rows[row] * columns[col];
    }
    let sum = |row| scaled.val_of_row(row).iter().map(|value| value.abs()).sum();
    let norm = (0..matrix.nrows()).map(sum).fold(0.0, f64::max);
    (scaled, norm)
}

/// A power of two that brings `size` near 1 when applied twice; 1 for zero. Such scales cause no rounding.
pub(crate) fn half_scale(size: f64) -> f64 {
    if size == 0.0 {
        return 1.0;
    }
    let exponent = (size.abs().to_bits() >> 52) as i64 - 1023;
    f64::from_bits(((1023 - exponent.div_euclid(2)) as u64) << 52)
}
