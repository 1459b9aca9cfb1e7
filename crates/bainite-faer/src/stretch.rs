//! Cuts dense columns, such as those of global unknowns, into short ones.
//!
//! Pivoting may combine any two rows that share a column, so a dense column makes the factors dense. Each piece of it
//! gets a copy of the unknown, and a new row says that this equals the copy before it. With zeros appended to a
//! right-hand side, the solution starts with that of the original, for the transpose too.

use bainite_error::Result;
use faer::sparse::Triplet;

use crate::matrix::Csr;
use crate::memory::out_of_memory;

/// The entries of a piece. Neighbouring rows are close in space, so a piece couples little that was apart.
const PIECE: usize = 16;

/// A matrix whose largest entries are near 1, without its dense columns.
pub(crate) fn stretched(matrix: Csr) -> Result<Csr> {
    let (mut size, mut counts) = (matrix.nrows(), vec![0; matrix.nrows()]);
    matrix.triplet_iter().for_each(|entry| counts[entry.col] += 1);
    let most = 10 * size.isqrt().max(matrix.val().len() / size.max(1));
    if counts.iter().all(|&count| count <= most) {
        return Ok(matrix);
    }
    // For each column, the column of its last piece and the entries in that.
    let (mut pieces, mut triplets) = (Vec::from_iter((0..size).map(|column| (column, 0))), Vec::new());
    for Triplet { row, col, val } in
        matrix.triplet_iter().filter(|entry| counts[entry.col] <= most || *entry.val != 0.0)
    {
        let (last, entries) = &mut pieces[col];
        if counts[col] > most && *entries == PIECE {
            triplets.extend([Triplet::new(size, *last, 1.0), Triplet::new(size, size, -1.0)]);
            (*last, *entries, size) = (size, 0, size + 1);
        }
        *entries += 1;
        triplets.push(Triplet::new(row, *last, *val));
    }
    Csr::try_new_from_triplets(size, size, &triplets).map_err(|_| out_of_memory())
}
