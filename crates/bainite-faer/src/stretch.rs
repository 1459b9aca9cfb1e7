//! Cuts dense columns, such as those of global unknowns, into short ones.
//!
//! Pivoting may combine any two rows that share a column, so a dense column makes the factors dense. Each piece of it
//! gets a copy of the unknown, and a new row says that this equals the copy before it. With zeros appended to a
//! right-hand side, the solution starts with that of the original, for the transpose too.

use crate::matrix::Matrix;

/// The entries of a piece. Neighbouring rows are close in space, so a piece couples little that was apart.
const PIECE: usize = 16;

/// What has become of a dense column so far.
struct Pieces {
    entries: usize,
    /// The column of the last piece.
    last: usize,
}

/// The matrix with `values`, whose largest are near 1, and without dense columns.
pub(crate) fn stretched(matrix: &Matrix, values: &[f64]) -> Matrix {
    let (size, mut counts) = (matrix.size(), vec![0; matrix.size()]);
    (0..size).flat_map(|row| matrix.row(row)).for_each(|(column, _)| counts[column] += 1);
    let most = 10 * size.isqrt().max(values.len() / size.max(1));
    let pieces = |(column, count): (usize, usize)| (count > most).then_some(Pieces { entries: 0, last: column });
    let mut dense: Vec<Option<Pieces>> = counts.into_iter().enumerate().map(pieces).collect();

    let (mut result, mut values, mut links) = (Matrix::empty(), values.iter(), Vec::new());
    for row in 0..size {
        let entry = |((column, _), &value): ((usize, f64), &f64)| {
            let Some(pieces) = &mut dense[column] else { return Some((column, value)) };
            if value == 0.0 {
                return None;
            }
            if pieces.entries == PIECE {
                let copy = size + links.len();
                links.push([(pieces.last, 1.0), (copy, -1.0)]);
                *pieces = Pieces { entries: 0, last: copy };
            }
            pieces.entries += 1;
            Some((pieces.last, value))
        };
        result.push_row(matrix.row(row).zip(values.by_ref()).filter_map(entry).collect());
    }
    links.into_iter().for_each(|link| result.push_row(link.to_vec()));
    result
}
