//! L U of a front, with threshold pivoting among its fully summed rows.

use std::ops::Range;

use faer::MatMut;
use faer::reborrow::{Reborrow, ReborrowMut};

use super::products::{solve_lower, subtract_product};
use super::{PANEL, Pivots, THRESHOLD, largest, subtract_scaled};

/// Eliminates as many as it can of the first `summed` of a front's `size` unknowns. L has a unit diagonal, which is not
/// stored.
pub(crate) fn lu(front: &mut [f64], size: usize, summed: usize) -> Pivots {
    let identity: Vec<u32> = (0..summed as u32).collect();
    let ([mut rows, mut columns], mut count, mut end) = ([identity.clone(), identity], 0, 0);
    while end < summed {
        // The columns that have failed so far stay in the panel.
        end = summed.min(end + PANEL);
        let first = count;
        while let Some((row, column)) =
            (count..end).find_map(|c| Some((pivot_row(&front[c * size..][..size], count..summed)?, c)))
        {
            if column != count {
                let (left, right) = front.split_at_mut(column * size);
                left[count * size..][..size].swap_with_slice(&mut right[..size]);
                columns.swap(count, column);
            }
            if row != count {
                front.chunks_mut(size).for_each(|column| column.swap(count, row));
                rows.swap(count, row);
            }
            let (pivot, later) = front[count * size..end * size].split_at_mut(size);
            let inverse = pivot[count].recip();
            pivot[count + 1..].iter_mut().for_each(|value| *value *= inverse);
            for column in later.chunks_mut(size) {
                let factor = column[count];
                subtract_scaled(&mut column[count + 1..], factor, &pivot[count + 1..]);
            }
            count += 1;
        }
        update(front, size, first..count, end..summed);
    }
    update(front, size, 0..count, summed..size);
    Pivots { count, orders: [rows, columns], blocks: Vec::new() }
}

/// The one of the `candidates` that can be a column's pivot. The first needs no exchange, and is preferred.
fn pivot_row(column: &[f64], candidates: Range<usize>) -> Option<usize> {
    let largest_in = |rows: Range<usize>| largest(rows.clone().zip(column[rows].iter().copied()));
    let ((row, best), first) = (largest_in(candidates.clone()), candidates.start);
    let least = THRESHOLD * best.max(largest_in(candidates.end..column.len()).1);
    (best > 0.0 && best >= least).then_some(if column[first].abs() >= least.max(0.25 * best) { first } else { row })
}

/// Applies the elimination of some `pivots` to some later `columns`.
fn update(front: &mut [f64], size: usize, pivots: Range<usize>, columns: Range<usize>) {
    let all = MatMut::from_column_major_slice_mut(&mut front[..columns.end * size], size, columns.end);
    let (left, right) = all.split_at_row_mut(pivots.start).1.split_at_col_mut(columns.start);
    let (triangle, below) = left.rb().subcols(pivots.start, pivots.len()).split_at_row(pivots.len());
    let (mut upper, rest) = right.split_at_row_mut(pivots.len());
    solve_lower(triangle, true, upper.rb_mut());
    subtract_product(rest, below, upper.rb().transpose());
}
