//! Dense symmetric eigenproblems. A matrix is `size * size` values, with both triangles.

use bainite_error::{Result, ensure, error};
use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_upper_triangular_in_place};
use faer::{ColMut, MatMut, MatRef, Par};

use crate::checks::{condition, symmetry_tolerance};
use crate::matrix::half_scale;
use crate::memory::workspace;

/// Every eigenvalue and eigenvector of a symmetric problem.
#[derive(Clone, Debug)]
pub struct Eigen {
    /// The eigenvalues, ascending.
    pub values: Vec<f64>,
    /// The eigenvectors, one after another. They are orthonormal, under the mass matrix if there is one.
    pub vectors: Vec<f64>,
}

impl Eigen {
    /// The eigenvector of `values[index]`.
    pub fn vector(&self, index: usize) -> &[f64] {
        &self.vectors[index * self.values.len()..][..self.values.len()]
    }
}

/// Solves A x = λ x.
///
/// # Errors
/// If the matrix has another length, or is not finite or not symmetric.
pub fn symmetric_eigen(size: usize, matrix: &[f64]) -> Result<Eigen> {
    check("the matrix", size, matrix)?;
    decompose(size, matrix.to_vec(), ComputeEigenvectors::Yes)
}

/// Solves K x = λ M x.
///
/// # Errors
/// As [`symmetric_eigen`], and if the mass matrix is not positive definite.
pub fn generalised_eigen(size: usize, stiffness: &[f64], mass: &[f64]) -> Result<Eigen> {
    generalised(size, stiffness, mass, ComputeEigenvectors::Yes)
}

/// The eigenvalues of [`generalised_eigen`] alone, which is quicker.
pub fn generalised_eigenvalues(size: usize, stiffness: &[f64], mass: &[f64]) -> Result<Vec<f64>> {
    Ok(generalised(size, stiffness, mass, ComputeEigenvectors::No)?.values)
}

/// With M = L Lᵀ, solves the standard problem of L⁻¹ K L⁻ᵀ.
fn generalised(size: usize, stiffness: &[f64], mass: &[f64], wanted: ComputeEigenvectors) -> Result<Eigen> {
    check("the stiffness matrix", size, stiffness)?;
    check("the mass matrix", size, mass)?;
    let factor = factorise_mass(size, mass)?;
    let lower = MatRef::from_column_major_slice(&factor, size, size);
    let mut reduced = stiffness.to_vec();
    solve_lower_triangular_in_place(lower, square(&mut reduced, size), Par::Seq);
    solve_lower_triangular_in_place(lower, square(&mut reduced, size).transpose_mut(), Par::Seq);
    let mut eigen = decompose(size, reduced, wanted)?;
    if wanted == ComputeEigenvectors::Yes {
        solve_upper_triangular_in_place(lower.transpose(), square(&mut eigen.vectors, size), Par::Seq);
    }
    Ok(eigen)
}

/// The Cholesky factor, in the lower triangle.
fn factorise_mass(size: usize, mass: &[f64]) -> Result<Vec<f64>> {
    let refusal = || error!(Solver, "the mass matrix is not positive definite: it is singular or indefinite");
    let mut factor = mass.to_vec();
    let mut memory = workspace(cholesky_in_place_scratch::<f64>(size, Par::Seq, Default::default()))?;
    let stack = MemStack::new(&mut memory);
    cholesky_in_place(square(&mut factor, size), Default::default(), Par::Seq, stack, Default::default())
        .map_err(|_| refusal())?;
    let lower = MatRef::from_column_major_slice(&factor, size, size);
    let unscale = |vector: &mut [f64]| (0..size).for_each(|i| vector[i] *= mass[i * size + i].sqrt());
    // Scaled to a unit diagonal, the matrix has a norm of at least 1.
    condition(size, 1.0, &|vector, _| {
        unscale(vector);
        solve_lower_triangular_in_place(lower, MatMut::from_column_major_slice_mut(vector, size, 1), Par::Seq);
        let column = MatMut::from_column_major_slice_mut(vector, size, 1);
        solve_upper_triangular_in_place(lower.transpose(), column, Par::Seq);
        unscale(vector);
        Ok(())
    })
    .map_err(|_| refusal())?;
    Ok(factor)
}

fn decompose(size: usize, mut matrix: Vec<f64>, wanted: ComputeEigenvectors) -> Result<Eigen> {
    let with_vectors = wanted == ComputeEigenvectors::Yes;
    let mut eigen = Eigen { values: vec![0.0; size], vectors: vec![0.0; if with_vectors { size * size } else { 0 }] };
    if size == 0 {
        return Ok(eigen);
    }
    // Entries near 1 keep the iteration's tolerances independent of the units.
    let scale = half_scale(largest(&matrix));
    matrix.iter_mut().for_each(|value| *value = *value * scale * scale);
    let mut memory = workspace(self_adjoint_evd_scratch::<f64>(size, wanted, Par::Seq, Default::default()))?;
    self_adjoint_evd(
        MatRef::from_column_major_slice(&matrix, size, size),
        ColMut::from_slice_mut(&mut eigen.values).as_diagonal_mut(),
        with_vectors.then(|| square(&mut eigen.vectors, size)),
        Par::Seq,
        MemStack::new(&mut memory),
        Default::default(),
    )
    .map_err(|_| error!(Solver, "the eigenvalue iteration did not converge"))?;
    eigen.values.iter_mut().for_each(|value| *value = *value / scale / scale);
    ensure!(eigen.values.iter().all(|x| x.is_finite()), Solver, "an eigenvalue is too large for 64-bit numbers");
    Ok(eigen)
}

fn square(values: &mut [f64], size: usize) -> MatMut<'_, f64> {
    MatMut::from_column_major_slice_mut(values, size, size)
}

fn largest(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |most, value| value.abs().max(most))
}

fn check(name: &str, size: usize, matrix: &[f64]) -> Result<()> {
    let count = matrix.len();
    ensure!(size.checked_mul(size) == Some(count), Invalid, "{name} has {count} values, not {size} × {size}");
    for (index, value) in matrix.iter().enumerate() {
        ensure!(value.is_finite(), Solver, "entry ({}, {}) of {name} is {value}", index / size, index % size);
    }
    let tolerance = symmetry_tolerance(matrix) * largest(matrix);
    for row in 0..size {
        for column in 0..row {
            let (value, mirrored) = (matrix[row * size + column], matrix[column * size + row]);
            ensure!(
                (value - mirrored).abs() <= tolerance,
                Solver,
                "{name} is not symmetric: entry ({row}, {column}) is {value}, but ({column}, {row}) is {mirrored}"
            );
        }
    }
    Ok(())
}
