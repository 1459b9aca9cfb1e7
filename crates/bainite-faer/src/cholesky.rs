//! The sparse Cholesky factorisation.

use std::fmt;

use bainite_error::{Result, ensure, error};
use faer::dyn_stack::MemStack;
use faer::sparse::SymbolicSparseColMatRef;
use faer::sparse::linalg::cholesky::{LltRef, SymbolicCholesky, SymmetricOrdering, factorize_symbolic_cholesky};
use faer::{Conj, MatMut, Par, Side};

use crate::checks::{LIKELY_CAUSES, condition, solve_scaled, symmetry_tolerance};
use crate::matrix::{Matrix, half_scale};
use crate::memory::{ensure_room, out_of_memory, workspace};

/// The factors of a sparse symmetric positive definite matrix.
pub struct Cholesky {
    symbolic: SymbolicCholesky<usize>,
    factor: Vec<f64>,
    scales: Vec<f64>,
    condition: f64,
}

impl Cholesky {
    /// Factorises a matrix of `size` compressed rows, with both triangles stored.
    ///
    /// # Errors
    /// If the arrays are malformed, or the matrix is not finite, not symmetric, indefinite or numerically singular.
    pub fn new(size: usize, row_starts: &[u32], columns: &[u32], values: &[f64]) -> Result<Cholesky> {
        // The checked copy, its scaled values, and the ordering.
        ensure_room(40 * values.len() + 200 * size)?;
        let matrix = Matrix::new(size, row_starts, columns, values)?;
        let scales = diagonal_scales(&matrix)?;
        check_symmetry(&matrix, &scales, symmetry_tolerance(values))?;
        let (scaled, norm) = matrix.scaled(&scales, &scales);
        let scaled = matrix.transposed(&scaled);

        let symbolic = analyse(scaled.symbolic())?;
        let scratch = symbolic.factorize_numeric_llt_scratch::<f64>(Par::Seq, Default::default());
        ensure_room(symbolic.len_val().saturating_mul(8).saturating_add(scratch.size_bytes()))?;
        let (mut factor, mut memory) = (vec![0.0; symbolic.len_val()], workspace(scratch)?);
        let (stack, no_shift) = (MemStack::new(&mut memory), Default::default());
        symbolic
            .factorize_numeric_llt(&mut factor, scaled, Side::Upper, no_shift, Par::Seq, stack, Default::default())
            .map_err(|_| {
                error!(
                    Solver,
                    "the matrix is not positive definite: it is singular or indefinite. {LIKELY_CAUSES} \
                     An indefinite matrix needs LU"
                )
            })?;

        let mut cholesky = Cholesky { symbolic, factor, scales, condition: 1.0 };
        cholesky.condition = condition(size, norm, &|vector, _| cholesky.substitute(vector))?;
        Ok(cholesky)
    }

    /// Replaces a right-hand side by the solution.
    ///
    /// # Errors
    /// If it has another length than the matrix, or it or the solution is not finite.
    pub fn solve(&self, vector: &mut [f64]) -> Result<()> {
        solve_scaled(vector, [&self.scales; 2], &|vector| self.substitute(vector))
    }

    /// An estimate of the condition number after scaling, which is below 10¹⁵.
    ///
    /// A singular matrix that was assembled in single precision shows as one above about 10⁷.
    pub fn condition(&self) -> f64 {
        self.condition
    }

    fn substitute(&self, vector: &mut [f64]) -> Result<()> {
        let mut memory = workspace(self.symbolic.solve_in_place_scratch::<f64>(1, Par::Seq))?;
        let column = MatMut::from_column_major_slice_mut(vector, self.scales.len(), 1);
        let factors = LltRef::new(&self.symbolic, &self.factor);
        factors.solve_in_place_with_conj(Conj::No, column, Par::Seq, MemStack::new(&mut memory));
        Ok(())
    }
}

impl fmt::Debug for Cholesky {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Cholesky").field("size", &self.scales.len()).finish_non_exhaustive()
    }
}

/// Orders a symmetric pattern, and finds that of its factor.
pub(crate) fn analyse(pattern: SymbolicSparseColMatRef<usize>) -> Result<SymbolicCholesky<usize>> {
    factorize_symbolic_cholesky(pattern, Side::Upper, SymmetricOrdering::Amd, Default::default())
        .map_err(|_| out_of_memory())
}

/// Scales that bring the diagonal near 1, so that units and penalties do not count as ill-conditioning.
fn diagonal_scales(matrix: &Matrix) -> Result<Vec<f64>> {
    let scale = |row| {
        let value = matrix.get(row, row);
        ensure!(
            value > 0.0,
            Solver,
            "the matrix is not positive definite: diagonal entry {row} is {value}. An indefinite matrix needs LU"
        );
        Ok(half_scale(value))
    };
    (0..matrix.size()).map(scale).collect()
}

// Only one triangle is read, so an unsymmetric matrix would give the solution of another problem.
fn check_symmetry(matrix: &Matrix, scales: &[f64], tolerance: f64) -> Result<()> {
    for row in 0..matrix.size() {
        for (column, value) in matrix.row(row) {
            let mirrored = matrix.get(column, row);
            ensure!(
                (value - mirrored).abs() * scales[row] * scales[column] <= tolerance,
                Solver,
                "the matrix is not symmetric: entry ({row}, {column}) is {value}, but ({column}, {row}) is \
                 {mirrored}. An unsymmetric matrix needs LU"
            );
        }
    }
    Ok(())
}
