//! The sparse Cholesky factorisation.

use bainite_error::{Result, ensure};
use faer::dyn_stack::MemStack;
use faer::sparse::linalg::cholesky::{LltRef, SymbolicCholesky, SymmetricOrdering, factorize_symbolic_cholesky};
use faer::sparse::{SymbolicSparseColMatRef, Triplet};
use faer::{Conj, MatMut, Par, Side};

use crate::factors::{Factors, LIKELY_CAUSES};
use crate::matrix::{Csr, checked_copy, entry, half_scale, scaled};
use crate::memory::{ensure_room, out_of_memory, workspace};

/// Factorises a symmetric positive definite matrix, given as valid compressed rows with both triangles stored.
///
/// # Errors
/// If the matrix is not finite, not symmetric, indefinite or numerically singular.
pub fn cholesky(starts: &[u32], columns: &[u32], values: &[f64]) -> Result<Factors> {
    // The checked copy, the scaled one, and the ordering.
    ensure_room(48 * values.len() + 200 * starts.len())?;
    let matrix = checked_copy(starts, columns, values)?;
    let scales = diagonal_scales(&matrix)?;
    check_symmetry(&matrix, &scales)?;
    let scales = [scales.clone(), scales];
    let (matrix, norm) = scaled(&matrix, &scales);

    let (symbolic, matrix) = (analyse(matrix.transpose().symbolic())?, matrix.transpose());
    let scratch = symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
    ensure_room(symbolic.len_val().saturating_mul(8).saturating_add(scratch.size_bytes()))?;
    let (mut factor, mut memory) = (vec![0.0; symbolic.len_val()], workspace(scratch)?);
    let (stack, no_shift) = (MemStack::new(&mut memory), Default::default());
    let outcome =
        symbolic.factorize_numeric_llt(&mut factor, matrix, Side::Upper, no_shift, Par::Seq, stack, Default::default());
    ensure!(
        outcome.is_ok(),
        Solver,
        "the matrix is not positive definite: it is singular or indefinite. {LIKELY_CAUSES} An indefinite matrix needs LU"
    );

    let inverse = move |vector: &mut [f64], _| {
        let mut memory = workspace(symbolic.solve_in_place_scratch::<f64>(1, Par::Seq))?;
        let column = MatMut::from_column_major_slice_mut(vector, symbolic.nrows(), 1);
        LltRef::new(&symbolic, &factor).solve_in_place_with_conj(
            Conj::No,
            column,
            Par::Seq,
            MemStack::new(&mut memory),
        );
        Ok(())
    };
    Factors::new(Box::new(inverse), scales, norm)
}

/// Orders a symmetric pattern, and finds that of its factor.
pub(crate) fn analyse(pattern: SymbolicSparseColMatRef<usize>) -> Result<SymbolicCholesky<usize>> {
    factorize_symbolic_cholesky(pattern, Side::Upper, SymmetricOrdering::Amd, Default::default())
        .map_err(|_| out_of_memory())
}

/// Scales that bring the diagonal near 1, so that units and penalties do not count as ill-conditioning.
fn diagonal_scales(matrix: &Csr) -> Result<Vec<f64>> {
    let scale = |row| {
        let value = entry(matrix, row, row);
        ensure!(
            value > 0.0,
            Solver,
            "the matrix is not positive definite: diagonal entry {row} is {value}. An indefinite matrix needs LU"
        );
        Ok(half_scale(value))
    };
    (0..matrix.nrows()).map(scale).collect()
}

// Only one triangle is read, so an unsymmetric matrix would give the solution of another problem.
fn check_symmetry(matrix: &Csr, scales: &[f64]) -> Result<()> {
    let is_single_precision = matrix.val().iter().all(|&value| f64::from(value as f32) == value);
    let tolerance = if is_single_precision { 1e-5 } else { 1e-10 };
    for Triplet { row, col, val } in matrix.triplet_iter() {
        let mirrored = entry(matrix, col, row);
        ensure!(
            (val - mirrored).abs() * scales[row] * scales[col] <= tolerance,
            Solver,
            "the matrix is not symmetric: entry ({row}, {col}) is {val}, but ({col}, {row}) is {mirrored}. An \
             unsymmetric matrix needs LU"
        );
    }
    Ok(())
}
