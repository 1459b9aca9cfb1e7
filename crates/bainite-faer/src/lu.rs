//! The sparse LU factorisation.

use std::fmt;

use bainite_error::{ErrorKind, Result, error};
use faer::dyn_stack::MemStack;
use faer::sparse::linalg::LuError;
use faer::sparse::linalg::lu::{LuRef, NumericLu, SymbolicLu, factorize_symbolic_lu};
use faer::{Conj, MatMut, Par};

use crate::checks::{LIKELY_CAUSES, condition, solve_scaled};
use crate::cholesky::analyse;
use crate::matrix::{Matrix, half_scale};
use crate::memory::{ensure_room, out_of_memory, workspace};
use crate::stretch::stretched;

/// The factors of any sparse square matrix that is not singular.
pub struct Lu {
    // These factorise the stretched matrix's transpose, which is what compressed rows are to faer.
    symbolic: SymbolicLu<usize>,
    numeric: NumericLu<usize, f64>,
    row_scales: Vec<f64>,
    column_scales: Vec<f64>,
    condition: f64,
}

impl Lu {
    /// Factorises a matrix of `size` compressed rows, with partial pivoting.
    ///
    /// # Errors
    /// If the arrays are malformed, or the matrix is not finite or numerically singular.
    pub fn new(size: usize, row_starts: &[u32], columns: &[u32], values: &[f64]) -> Result<Lu> {
        // The checked copy, its scaled values, the stretched matrix as it grows, and the ordering.
        ensure_room(80 * values.len() + 400 * size)?;
        let matrix = Matrix::new(size, row_starts, columns, values)?;
        let is_saddle_point = (0..size).any(|row| matrix.get(row, row) == 0.0);
        match Lu::factorise(&matrix, vec![1.0; size]) {
            // Equilibration alone leaves a diagonal block tiny if its units make it so, which looks singular.
            Err(error) if error.kind() == ErrorKind::Solver && is_saddle_point => {
                Lu::factorise(&matrix, saddle_point_scales(&matrix))
            }
            result => result,
        }
    }

    /// Replaces a right-hand side by the solution.
    ///
    /// # Errors
    /// If it has another length than the matrix, or it or the solution is not finite.
    pub fn solve(&self, vector: &mut [f64]) -> Result<()> {
        solve_scaled(vector, [&self.row_scales, &self.column_scales], &|vector| self.substitute(vector, false))
    }

    /// An estimate of the condition number after scaling, which is below 10¹⁵.
    ///
    /// A singular matrix that was assembled in single precision shows as one above about 10⁷.
    pub fn condition(&self) -> f64 {
        self.condition
    }

    fn factorise(matrix: &Matrix, first_scales: Vec<f64>) -> Result<Lu> {
        let (row_scales, column_scales) = equilibrate(matrix, first_scales);
        let (scaled, norm) = matrix.scaled(&row_scales, &column_scales);
        let stretched = stretched(matrix, &scaled);
        drop(scaled);
        let scaled = stretched.transposed(stretched.values());

        let symbolic = factorize_symbolic_lu(scaled.symbolic(), Default::default()).map_err(|_| out_of_memory())?;
        let scratch = symbolic.factorize_numeric_lu_scratch::<f64>(Par::Seq, Default::default());
        // Pivoting decides the fill. Two triangles of the same pattern's Cholesky factor are about the least.
        let least = analyse(scaled.symbolic())?.len_val().saturating_mul(2 * 8);
        ensure_room(least.saturating_add(scratch.size_bytes()))?;
        let (mut numeric, mut memory) = (NumericLu::new(), workspace(scratch)?);
        symbolic
            .factorize_numeric_lu(&mut numeric, scaled, Par::Seq, MemStack::new(&mut memory), Default::default())
            .map_err(|failure| match failure {
            LuError::SymbolicSingular { .. } => error!(Solver, "the matrix is singular. {LIKELY_CAUSES}"),
            LuError::Generic(_) => out_of_memory(),
        })?;

        let mut lu = Lu { symbolic, numeric, row_scales, column_scales, condition: 1.0 };
        lu.condition = condition(matrix.size(), norm, &|vector, transposed| lu.substitute(vector, transposed))?;
        Ok(lu)
    }

    fn substitute(&self, vector: &mut [f64], transposed: bool) -> Result<()> {
        let mut memory = workspace(self.symbolic.solve_in_place_scratch::<f64>(1, Par::Seq))?;
        let (size, mut padded) = (self.symbolic.nrows(), vector.to_vec());
        padded.resize(size, 0.0);
        let column = MatMut::from_column_major_slice_mut(&mut padded, size, 1);
        let (factors, stack) = (LuRef::new_unchecked(&self.symbolic, &self.numeric), MemStack::new(&mut memory));
        if transposed {
            factors.solve_in_place_with_conj(Conj::No, column, Par::Seq, stack);
        } else {
            factors.solve_transpose_in_place_with_conj(Conj::No, column, Par::Seq, stack);
        }
        vector.copy_from_slice(&padded[..vector.len()]);
        Ok(())
    }
}

impl fmt::Debug for Lu {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Lu").field("size", &self.row_scales.len()).finish_non_exhaustive()
    }
}

/// Ruiz's iteration: row and column scales after which the largest entry of each row and column is near 1.
fn equilibrate(matrix: &Matrix, first_scales: Vec<f64>) -> (Vec<f64>, Vec<f64>) {
    let (mut rows, mut columns) = (first_scales.clone(), first_scales);
    // Each pass halves the exponents that are off, and an exponent has eleven bits.
    for _ in 0..12 {
        let mut largest = vec![0.0; 2 * matrix.size()];
        let (in_rows, in_columns) = largest.split_at_mut(matrix.size());
        for row in 0..matrix.size() {
            for (column, value) in matrix.row(row) {
                let size = (value * rows[row] * columns[column]).abs();
                (in_rows[row], in_columns[column]) = (size.max(in_rows[row]), size.max(in_columns[column]));
            }
        }
        if largest.iter().all(|&size| half_scale(size) == 1.0) {
            break;
        }
        rows.iter_mut().chain(&mut columns).zip(largest).for_each(|(scale, size)| *scale *= half_scale(size));
    }
    (rows, columns)
}

/// Scales that bring the diagonal near 1, and then the rows that have none.
fn saddle_point_scales(matrix: &Matrix) -> Vec<f64> {
    let diagonal: Vec<_> = (0..matrix.size()).map(|row| matrix.get(row, row)).collect();
    let scale = |row: usize| {
        if diagonal[row] != 0.0 {
            return half_scale(diagonal[row]);
        }
        let sizes = matrix.row(row).map(|(column, value)| (value * half_scale(diagonal[column])).abs());
        half_scale(sizes.fold(0.0, f64::max)).powi(2)
    };
    (0..matrix.size()).map(scale).collect()
}
