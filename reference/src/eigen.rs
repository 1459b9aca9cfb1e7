//! Eigenvalues of assembled matrices, on the host.

use bainite::prelude::*;
use bainite::{Error, ErrorKind};
use faer::{Mat, Side};

/// The rows and columns of the free unknowns, as a dense matrix.
fn dense(matrix: &Matrix, places: &[Option<usize>], size: usize) -> Result<Mat<f64>> {
    let mut values = Mat::zeros(size, size);
    for (row, column, value) in matrix.to_host()?.triplets() {
        if let (Some(row), Some(column)) = (places[row], places[column]) {
            values[(row, column)] = value;
        }
    }
    Ok(values)
}

/// Every λ of K x = λ M x, ascending, with the `removed` unknowns held at zero.
pub fn spectrum(stiffness: &Matrix, mass: &Matrix, removed: &[usize]) -> Result<Vec<f64>> {
    let (mut places, mut size) = (vec![Some(0); stiffness.rows()], 0);
    removed.iter().for_each(|&unknown| places[unknown] = None);
    for place in places.iter_mut().flatten() {
        *place = size;
        size += 1;
    }
    // With M = L Lᵀ these are the eigenvalues of L⁻¹ K L⁻ᵀ.
    let failure = |cause: String| Error::new(ErrorKind::Solver, format!("the dense eigenproblem fails: {cause}"));
    let factors = dense(mass, &places, size)?.llt(Side::Lower).map_err(|cause| failure(cause.to_string()))?;
    let mut reduced = dense(stiffness, &places, size)?;
    factors.L().solve_lower_triangular_in_place(reduced.as_mut());
    factors.L().solve_lower_triangular_in_place(reduced.as_mut().transpose_mut());
    reduced.self_adjoint_eigenvalues(Side::Lower).map_err(|cause| failure(format!("{cause:?}")))
}
