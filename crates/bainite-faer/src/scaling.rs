//! Scales for the rows and the columns, so that units and penalties steer no pivot and count as no ill-conditioning.
//!
//! They are powers of two, which cause no rounding. A symmetric matrix gets the same for its rows and its columns.

use rayon::prelude::*;

use crate::matrix::CompressedRows;

/// Beside a diagonal near 1, a definite matrix has no entry above this.
const LARGE_ENTRY: f64 = 4.0;

/// A row or a column whose scaled entries add up to more than this is dense.
const DENSE_SUM: f64 = 64.0;

/// A power of two that brings `size` near 1 when applied twice; 1 for zero.
pub(crate) fn half_scale(size: f64) -> f64 {
    if size == 0.0 {
        return 1.0;
    }
    let exponent = (size.abs().to_bits() >> 52) as i64 - 1023;
    f64::from_bits(((1023 - exponent.div_euclid(2)) as u64) << 52)
}

/// Scales that bring the diagonal near 1.
pub(crate) fn by_diagonal(matrix: CompressedRows) -> Vec<f64> {
    matrix.par_rows().map(|row| half_scale(matrix.entry(row, row))).collect()
}

/// For each row, the sizes of its scaled entries, combined.
pub(crate) fn fold_rows(matrix: CompressedRows, [own, other]: [&[f64]; 2], combine: fn(f64, f64) -> f64) -> Vec<f64> {
    let fold = |row| matrix.row(row).map(|(column, value)| (value * own[row] * other[column]).abs()).fold(0.0, combine);
    matrix.par_rows().map(fold).collect()
}

/// Scales for a matrix that needs pivoting, which is given with its transpose.
pub(crate) fn for_pivoting(sides: [CompressedRows; 2]) -> [Vec<f64>; 2] {
    let mut scales = keeping_the_diagonal(sides);
    let fold = |[rows, columns]: &[Vec<f64>; 2], combine| {
        [fold_rows(sides[0], [rows, columns], combine), fold_rows(sides[1], [columns, rows], combine)].concat()
    };
    // Ruiz's iteration. Each pass halves the exponents that are off, and an exponent has eleven bits.
    for _ in 0..12 {
        let largest = fold(&scales, f64::max);
        if largest.iter().all(|&size| half_scale(size) == 1.0) {
            break;
        }
        scales.iter_mut().flatten().zip(largest).for_each(|(scale, size)| *scale *= half_scale(size));
    }
    // Elimination adds up the entries of a dense row, such as that of a mean value. It must not outgrow the pivots.
    let sums = fold(&scales, |a, b| a + b);
    let dense = scales.iter_mut().flatten().zip(sums).filter(|(_, sum)| *sum > DENSE_SUM);
    dense.for_each(|(scale, sum)| *scale *= half_scale(sum).powi(2));
    scales
}

/// Brings the diagonal near 1, except at *multipliers*, such as pressures, which are scaled by their entries with the
/// other unknowns. Equilibration alone can leave a whole diagonal block tiny, and then no pivot of it is acceptable.
fn keeping_the_diagonal(sides: [CompressedRows; 2]) -> [Vec<f64>; 2] {
    let (matrix, scales) = (sides[0], &by_diagonal(sides[0]));
    let diagonal: Vec<f64> = matrix.par_rows().map(|row| matrix.entry(row, row).abs()).collect();
    let large = |row: usize| {
        let entries = sides.iter().flat_map(move |side| side.row(row)).filter(|entry| diagonal[entry.0] != 0.0);
        entries.filter(move |&(column, value)| (value * scales[row] * scales[column]).abs() > LARGE_ENTRY)
    };
    // Of the two unknowns of a large entry, the multiplier has more such entries.
    let counts: Vec<usize> = matrix.par_rows().map(|row| large(row).count()).collect();
    let is_multiplier = |row: usize| diagonal[row] == 0.0 || large(row).any(|entry| counts[entry.0] < counts[row]);
    let others: Vec<f64> = matrix.par_rows().map(|row| if is_multiplier(row) { 0.0 } else { scales[row] }).collect();
    let ones = vec![1.0; matrix.len()];
    let largest = sides.map(|side| fold_rows(side, [&ones, &others], f64::max));
    let pair = |row: usize| {
        // The scales at which the largest entry with the other unknowns is 1; infinite if there is none.
        let [most_row, most_column] = largest.each_ref().map(|sizes| match sizes[row] {
            0.0 => f64::INFINITY,
            size => half_scale(size).powi(2),
        });
        let most_product = if diagonal[row] == 0.0 { f64::INFINITY } else { scales[row].powi(2) };
        match most_row * most_column {
            _ if others[row] != 0.0 => (scales[row], scales[row]),
            product if product.is_finite() && product <= most_product => (most_row, most_column),
            _ if most_row < scales[row] => (most_row, scales[row].powi(2) / most_row),
            _ if most_column < scales[row] => (scales[row].powi(2) / most_column, most_column),
            _ => (scales[row], scales[row]),
        }
    };
    let (rows, columns) = matrix.par_rows().map(pair).unzip();
    [rows, columns]
}
