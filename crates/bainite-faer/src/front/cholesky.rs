//! L Lᵀ of a positive definite front, which needs no pivoting.

use bainite_error::{Result, error};
use faer::dyn_stack::MemStack;
use faer::linalg::cholesky::llt::factor::{cholesky_in_place, cholesky_in_place_scratch};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, Par};

use super::Pivots;
use super::products::{middle, solve_lower, subtract_lower_product};
use crate::factors::LIKELY_CAUSES;
use crate::memory::workspace;

/// The most columns that one thread factorises alone.
const BLOCK: usize = 128;

/// Eliminates the first `summed` of a front's `size` unknowns.
pub(crate) fn cholesky(front: &mut [f64], size: usize, summed: usize) -> Result<Pivots> {
    eliminate(MatMut::from_column_major_slice_mut(front, size, size), summed)?;
    Ok(Pivots { count: summed, ..Pivots::default() })
}

/// Factorises the first `count` columns, and brings the others up to date.
fn eliminate(columns: MatMut<f64>, count: usize) -> Result<()> {
    let (mut first, rest) = columns.split_at_col_mut(count);
    factorise(first.rb_mut())?;
    let (below, width) = (first.rb().split_at_row(count).1, rest.ncols());
    subtract_lower_product(rest.split_at_row_mut(count).1, below, below.split_at_row(width).0);
    Ok(())
}

/// Factorises all columns of a matrix that has at least as many rows.
fn factorise(mut columns: MatMut<f64>) -> Result<()> {
    let count = columns.ncols();
    if count > BLOCK {
        eliminate(columns.rb_mut(), middle(count))?;
        return factorise(columns.split_at_mut(middle(count), middle(count)).3);
    }
    let (mut square, below) = columns.split_at_row_mut(count);
    let mut memory = workspace(cholesky_in_place_scratch::<f64>(count, Par::Seq, Default::default()))?;
    cholesky_in_place(square.rb_mut(), Default::default(), Par::Seq, MemStack::new(&mut memory), Default::default())
        .map_err(|_| {
            error!(
                Solver,
                "the matrix is not positive definite: it is singular or indefinite. {LIKELY_CAUSES} An indefinite \
                 matrix needs `Ldlt` or `Lu`"
            )
        })?;
    solve_lower(square.rb(), false, below.transpose_mut());
    Ok(())
}
