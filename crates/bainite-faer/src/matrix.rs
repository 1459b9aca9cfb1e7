//! The sparse matrices that are factorised.

use bainite_error::{Result, bail};
use rayon::prelude::*;

/// The rows that one thread takes at a time.
const ROWS_AT_ONCE: usize = 2048;

/// A square matrix in valid compressed rows, with ascending columns.
#[derive(Clone, Copy)]
pub struct CompressedRows<'a> {
    /// Where each row starts, and the last one ends.
    pub starts: &'a [u32],
    /// The column of each entry.
    pub columns: &'a [u32],
    /// Its value.
    pub values: &'a [f64],
}

/// The arrays of a transposed matrix.
pub(crate) struct Transposed(Vec<u32>, Vec<u32>, Vec<f64>);

impl Transposed {
    pub fn rows(&self) -> CompressedRows<'_> {
        CompressedRows { starts: &self.0, columns: &self.1, values: &self.2 }
    }
}

impl CompressedRows<'_> {
    pub(crate) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    /// The columns and the values of a row.
    pub(crate) fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        let range = self.starts[row] as usize..self.starts[row + 1] as usize;
        self.columns[range.clone()].iter().map(|&column| column as usize).zip(self.values[range].iter().copied())
    }

    /// The rows, for all threads.
    pub(crate) fn par_rows(&self) -> impl IndexedParallelIterator<Item = usize> {
        (0..self.len()).into_par_iter().with_min_len(ROWS_AT_ONCE)
    }

    /// An entry, or zero if none is stored there.
    pub(crate) fn entry(&self, row: usize, column: usize) -> f64 {
        let (start, end) = (self.starts[row] as usize, self.starts[row + 1] as usize);
        self.columns[start..end].binary_search(&(column as u32)).map_or(0.0, |k| self.values[start + k])
    }

    /// The first entry, as its row, column and value, that passes a test.
    pub(crate) fn find(&self, test: impl Fn(usize, usize, f64) -> bool + Sync) -> Option<(usize, usize, f64)> {
        let in_row = |row| self.row(row).map(|(column, value)| (row, column, value)).find(|&(i, j, a)| test(i, j, a));
        self.par_rows().find_map_first(in_row)
    }

    /// Fails if an entry is not finite, or a row is zero.
    pub(crate) fn ensure_sound(&self) -> Result<()> {
        if let Some((row, column, value)) = self.find(|_, _, value| !value.is_finite()) {
            bail!(Solver, "entry ({row}, {column}) of the matrix is {value}");
        }
        if let Some(row) = self.par_rows().find_first(|&row| self.row(row).all(|entry| entry.1 == 0.0)) {
            bail!(
                Solver,
                "the matrix is singular: row {row} is zero. Does every unknown appear in an integral or a constraint?"
            );
        }
        Ok(())
    }

    pub(crate) fn transposed(&self) -> Transposed {
        let mut starts = vec![0; self.starts.len()];
        self.columns.iter().for_each(|&column| starts[column as usize + 1] += 1);
        (0..self.len()).for_each(|row| starts[row + 1] += starts[row]);
        let (mut ends, mut columns, mut values) = (starts.clone(), self.columns.to_vec(), self.values.to_vec());
        for row in 0..self.len() {
            for (column, value) in self.row(row) {
                (columns[ends[column] as usize], values[ends[column] as usize]) = (row as u32, value);
                ends[column] += 1;
            }
        }
        Transposed(starts, columns, values)
    }
}
