//! The partial factorisation of one dense front, which is stored by columns.
//!
//! Its first rows and columns are *fully summed*: no later front adds to them, so they can be eliminated. The rest
//! becomes the Schur complement. A fully summed unknown without an acceptable pivot stays in that complement too, and
//! is *delayed* to the parent. A symmetric front has only its lower triangle.

mod cholesky;
mod ldlt;
mod lu;
mod products;

pub(crate) use cholesky::cholesky;
pub(crate) use ldlt::{PivotBlock, ldlt};
pub(crate) use lu::lu;

/// A pivot is at least this share of the largest entry in its column, so no multiplier exceeds 20.
const THRESHOLD: f64 = 0.05;

/// The columns among which pivots are sought, one at a time, before the other columns are brought up to date.
const PANEL: usize = 40;

/// What the elimination of a front has done.
#[derive(Default)]
pub(crate) struct Pivots {
    /// The unknowns that are eliminated.
    pub count: usize,
    /// The fully summed row, and column, that has come to each position. Both are empty if there is no pivoting.
    pub orders: [Vec<u32>; 2],
    /// D, if the factors are L D Lᵀ.
    pub blocks: Vec<PivotBlock>,
}

/// The position and the size of the largest of some values.
fn largest(values: impl Iterator<Item = (usize, f64)>) -> (usize, f64) {
    values.fold((0, 0.0), |best, (index, value)| if value.abs() > best.1 { (index, value.abs()) } else { best })
}

/// y ← y − factor · x.
fn subtract_scaled(y: &mut [f64], factor: f64, x: &[f64]) {
    if factor != 0.0 {
        y.iter_mut().zip(x).for_each(|(y, x)| *y -= factor * x);
    }
}
