//! The sparse LU factorisation.

use bainite_error::{ErrorKind, Result, bail};
use faer::dyn_stack::MemStack;
use faer::sparse::Triplet;
use faer::sparse::linalg::LuError;
use faer::sparse::linalg::lu::{LuRef, NumericLu, factorize_symbolic_lu};
use faer::{Conj, MatMut, Par};

use crate::cholesky::analyse;
use crate::factors::{Factors, LIKELY_CAUSES};
use crate::matrix::{Csr, checked_copy, entry, half_scale, scaled};
use crate::memory::{ensure_room, out_of_memory, workspace};
use crate::stretch::stretched;

/// Factorises any square matrix, given as valid compressed rows, with partial pivoting.
///
/// # Errors
/// If the matrix is not finite or numerically singular.
pub fn lu(starts: &[u32], columns: &[u32], values: &[f64]) -> Result<Factors> {
    // The checked copy, the scaled one, the stretched one with its triplets, and the ordering.
    ensure_room(80 * values.len() + 400 * starts.len())?;
    let matrix = checked_copy(starts, columns, values)?;
    let is_saddle_point = (0..matrix.nrows()).any(|row| entry(&matrix, row, row) == 0.0);
    match factorise(&matrix, vec![1.0; matrix.nrows()]) {
        // Equilibration alone leaves a diagonal block tiny if its units make it so, which looks singular.
        Err(error) if error.kind() == ErrorKind::Solver && is_saddle_point => {
            factorise(&matrix, saddle_point_scales(&matrix))
        }
        result => result,
    }
}

fn factorise(matrix: &Csr, first_scales: Vec<f64>) -> Result<Factors> {
    let scales = equilibrate(matrix, first_scales);
    let (matrix, norm) = scaled(matrix, &scales);
    // faer factorises compressed columns, so it gets the transpose.
    let transpose = stretched(matrix)?.into_transpose();

    let symbolic = factorize_symbolic_lu(transpose.symbolic(), Default::default()).map_err(|_| out_of_memory())?;
    let scratch = symbolic.factorize_numeric_lu_scratch::<f64>(Par::Seq, Default::default());
    // Pivoting decides the fill. Two triangles of the same pattern's Cholesky factor are about the least.
    let least = analyse(transpose.symbolic())?.len_val().saturating_mul(2 * 8);
    ensure_room(least.saturating_add(scratch.size_bytes()))?;
    let (mut numeric, mut memory) = (NumericLu::new(), workspace(scratch)?);
    let stack = MemStack::new(&mut memory);
    match symbolic.factorize_numeric_lu(&mut numeric, transpose.as_ref(), Par::Seq, stack, Default::default()) {
        Err(LuError::SymbolicSingular { .. }) => bail!(Solver, "the matrix is singular. {LIKELY_CAUSES}"),
        outcome => outcome.map_err(|_| out_of_memory())?,
    };

    let inverse = move |vector: &mut [f64], transposed| {
        let mut memory = workspace(symbolic.solve_in_place_scratch::<f64>(1, Par::Seq))?;
        let mut padded = vector.to_vec();
        padded.resize(symbolic.nrows(), 0.0);
        let column = MatMut::from_column_major_slice_mut(&mut padded, symbolic.nrows(), 1);
        let (factors, stack) = (LuRef::new_unchecked(&symbolic, &numeric), MemStack::new(&mut memory));
        if transposed {
            factors.solve_in_place_with_conj(Conj::No, column, Par::Seq, stack);
        } else {
            factors.solve_transpose_in_place_with_conj(Conj::No, column, Par::Seq, stack);
        }
        vector.copy_from_slice(&padded[..vector.len()]);
        Ok(())
    };
    Factors::new(Box::new(inverse), scales, norm)
}

/// Ruiz's iteration: row and column scales after which the largest entry of each row and column is near 1.
fn equilibrate(matrix: &Csr, first_scales: Vec<f64>) -> [Vec<f64>; 2] {
    let (mut rows, mut columns) = (first_scales.clone(), first_scales);
    // Each pass halves the exponents that are off, and an exponent has eleven bits.
    for _ in 0..12 {
        let mut largest = vec![0.0; 2 * matrix.nrows()];
        let (in_rows, in_columns) = largest.split_at_mut(matrix.nrows());
        for Triplet { row, col, val } in matrix.triplet_iter() {
            let size = (val * rows[row] * columns[col]).abs();
            (in_rows[row], in_columns[col]) = (size.max(in_rows[row]), size.max(in_columns[col]));
        }
        if largest.iter().all(|&size| half_scale(size) == 1.0) {
            break;
        }
        rows.iter_mut().chain(&mut columns).zip(largest).for_each(|(scale, size)| *scale *= half_scale(size));
    }
    [rows, columns]
}

/// Scales that bring the diagonal near 1, and then the rows that have none.
fn saddle_point_scales(matrix: &Csr) -> Vec<f64> {
    let diagonal: Vec<_> = (0..matrix.nrows()).map(|row| entry(matrix, row, row)).collect();
    let scale = |row: usize| {
        if diagonal[row] != 0.0 {
            return half_scale(diagonal[row]);
        }
        let entries = matrix.symbolic().col_idx_of_row(row).zip(matrix.val_of_row(row));
        let sizes = entries.map(|(column, value)| (value * half_scale(diagonal[column])).abs());
        half_scale(sizes.fold(0.0, f64::max)).powi(2)
    };
    (0..matrix.nrows()).map(scale).collect()
}
