//! A few solutions of `K x = λ M x`, for symmetric matrices.

mod lobpcg;
mod residual;
mod shift_invert;
mod subspace;
mod takeover;

use bainite_error::{Result, ensure};
use bainite_sparse::{Operator, Vector};

pub use self::lobpcg::Lobpcg;
pub use self::shift_invert::ShiftInvert;
use self::subspace::Subspace;
use crate::Report;
use crate::probe::coupled_unknowns;
use crate::solver::ensure_system;

/// Eigenvalues and their vectors.
#[derive(Debug)]
#[non_exhaustive]
pub struct Modes {
    /// The eigenvalues, ascending. In a vibration each is the square of an angular frequency.
    pub values: Vec<f64>,
    /// The eigenvectors, orthonormal under the mass matrix. If that is indefinite, each `xᵀ M x` is 1 or −1.
    pub vectors: Vec<Vector>,
    /// How the solve went. Its residual is the largest `‖K x − λ M x‖ / ‖λ M x‖`, with each row divided by the root of its
    /// mass, and with a neighbour's λ in place of one that is zero.
    pub report: Report,
}

/// Checks the problem. Gives the operations on vectors that satisfy the constraints, and the number of free unknowns.
fn admissible(stiffness: &dyn Operator, mass: &dyn Operator, like: &Vector, count: usize) -> Result<(Subspace, usize)> {
    ensure_system(stiffness, like)?;
    ensure_system(mass, like)?;
    let (subspace, total) = match stiffness.known_hints() {
        Some(hints) => (Subspace::new(hints.free_unknowns()?, hints.ties()?)?, hints.free_count()?),
        None => {
            let free = guess_free_unknowns(stiffness, mass, like)?;
            let total = free.sum()? as usize;
            (Subspace::new(free, None)?, total)
        }
    };
    ensure!((1..=total).contains(&count), Invalid, "{count} modes are wanted of a problem with {total} free unknowns");
    Ok((subspace, total))
}

/// For operators from elsewhere: an unknown counts as fixed if neither matrix couples it with another.
fn guess_free_unknowns(stiffness: &dyn Operator, mass: &dyn Operator, like: &Vector) -> Result<Vector> {
    let (mut free, in_mass) = (coupled_unknowns(stiffness, like)?, coupled_unknowns(mass, like)?);
    free.modify("either", |i, in_stiffness| in_stiffness.max(in_mass.load(i)))?;
    // The fixed unknowns cannot be found if the operator gives no diagonal, or if both matrices are diagonal.
    if !stiffness.diagonal_into(&mut like.zeros_like()?)? || free.sum()? == 0.0 {
        free.fill(1.0)?;
    }
    Ok(free)
}
