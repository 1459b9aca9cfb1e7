//! Dense products and triangular solves, cut into tiles of fixed sizes that any thread may take.

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_solve::{solve_lower_triangular_in_place, solve_unit_lower_triangular_in_place};
use faer::{Accum, MatMut, MatRef, Par};

/// The most rows and columns of a tile. Each tile packs its operands anew, so smaller ones multiply more slowly.
const TILE: usize = 640;

/// Near the middle of `len`, at a multiple of the kernels' widths.
pub(super) fn middle(len: usize) -> usize {
    (len / 2).next_multiple_of(16)
}

/// C ← C − A Bᵀ.
pub(super) fn subtract_product(c: MatMut<f64>, a: MatRef<f64>, b: MatRef<f64>) {
    let (rows, columns) = c.shape();
    if rows.max(columns) <= TILE {
        matmul(c, Accum::Add, a, b.transpose(), -1.0, Par::Seq);
    } else if rows >= columns {
        let ((c1, c2), (a1, a2)) = (c.split_at_row_mut(middle(rows)), a.split_at_row(middle(rows)));
        rayon::join(|| subtract_product(c1, a1, b), || subtract_product(c2, a2, b));
    } else {
        let ((c1, c2), (b1, b2)) = (c.split_at_col_mut(middle(columns)), b.split_at_row(middle(columns)));
        rayon::join(|| subtract_product(c1, a, b1), || subtract_product(c2, a, b2));
    }
}

/// The same on and below the diagonal of a C that has at least as many rows as columns.
pub(super) fn subtract_lower_product(c: MatMut<f64>, a: MatRef<f64>, b: MatRef<f64>) {
    let (rows, columns) = c.shape();
    if rows > columns {
        let ((square, below), (a1, a2)) = (c.split_at_row_mut(columns), a.split_at_row(columns));
        join_if(rows > TILE, || subtract_lower_product(square, a1, b), || subtract_product(below, a2, b));
    } else if columns > TILE {
        let half = middle(columns);
        let ((left, right), (b1, b2)) = (c.split_at_col_mut(half), b.split_at_row(half));
        let (right, a2) = (right.split_at_row_mut(half).1, a.split_at_row(half).1);
        rayon::join(|| subtract_lower_product(left, a, b1), || subtract_lower_product(right, a2, b2));
    } else {
        let (lower, whole) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
        triangular::matmul(c, lower, Accum::Add, a, whole, b.transpose(), whole, -1.0, Par::Seq);
    }
}

fn join_if(is_large: bool, first: impl FnOnce() + Send, second: impl FnOnce() + Send) {
    if is_large {
        rayon::join(first, second);
    } else {
        first();
        second();
    }
}

/// B ← L⁻¹ B. With `is_unit` the diagonal of L is 1, whatever is stored there.
pub(super) fn solve_lower(l: MatRef<f64>, is_unit: bool, b: MatMut<f64>) {
    if b.ncols() > TILE / 2 {
        let half = middle(b.ncols());
        let (b1, b2) = b.split_at_col_mut(half);
        rayon::join(|| solve_lower(l, is_unit, b1), || solve_lower(l, is_unit, b2));
    } else if is_unit {
        solve_unit_lower_triangular_in_place(l, b, Par::Seq);
    } else {
        solve_lower_triangular_in_place(l, b, Par::Seq);
    }
}
