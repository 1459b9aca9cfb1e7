//! A checked copy of a sparse matrix, and its scaling.

use bainite_error::{Result, ensure};
use faer::sparse::{SparseColMatRef, SymbolicSparseColMatRef};

/// Square compressed rows with finite values and ascending columns.
///
/// Indices are `usize` because a factor can pass 2³¹ entries long before its matrix does.
pub(crate) struct Matrix {
    starts: Vec<usize>,
    columns: Vec<usize>,
    values: Vec<f64>,
}

impl Matrix {
    /// Copies a matrix. Columns may come in any order, and repeated entries are summed.
    pub fn new(size: usize, row_starts: &[u32], columns: &[u32], values: &[f64]) -> Result<Matrix> {
        let (starts, count) = (row_starts.len(), values.len());
        ensure!(
            starts.checked_sub(1) == Some(size),
            Invalid,
            "a matrix of {size} rows cannot have {starts} row starts"
        );
        ensure!(columns.len() == count, Invalid, "the matrix has {count} values but {} column indices", columns.len());
        ensure!(
            row_starts[0] == 0 && row_starts.is_sorted() && row_starts[size] as usize == count,
            Invalid,
            "the row starts do not ascend from 0 to the number of entries, {count}"
        );
        let mut matrix =
            Matrix { starts: vec![0], columns: Vec::with_capacity(count), values: Vec::with_capacity(count) };
        let mut entries = Vec::new();
        for row in 0..size {
            entries.clear();
            entries.extend((row_starts[row] as usize..row_starts[row + 1] as usize).map(|k| (columns[k], values[k])));
            entries.sort_by_key(|&(column, _)| column);
            for repeats in entries.chunk_by(|a, b| a.0 == b.0) {
                let (column, value) = (repeats[0].0 as usize, repeats.iter().map(|entry| entry.1).sum::<f64>());
                ensure!(
                    column < size,
                    Invalid,
                    "row {row} has an entry in column {column}, but there are {size} columns"
                );
                ensure!(value.is_finite(), Solver, "entry ({row}, {column}) of the matrix is {value}");
                matrix.columns.push(column);
                matrix.values.push(value);
            }
            ensure!(
                matrix.values[matrix.starts[row]..].iter().any(|&value| value != 0.0),
                Solver,
                "the matrix is singular: row {row} is zero. Does every unknown appear in an integral or a constraint?"
            );
            matrix.starts.push(matrix.values.len());
        }
        Ok(matrix)
    }

    pub fn empty() -> Matrix {
        Matrix { starts: vec![0], columns: Vec::new(), values: Vec::new() }
    }

    /// Appends a row of distinct columns. The matrix must be square by the time that it is used.
    pub fn push_row(&mut self, mut entries: Vec<(usize, f64)>) {
        entries.sort_by_key(|&(column, _)| column);
        self.columns.extend(entries.iter().map(|entry| entry.0));
        self.values.extend(entries.iter().map(|entry| entry.1));
        self.starts.push(self.values.len());
    }

    pub fn values(&self) -> &[f64] {
        &self.values
    }

    pub fn size(&self) -> usize {
        self.starts.len() - 1
    }

    pub fn row(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        (self.starts[row]..self.starts[row + 1]).map(|k| (self.columns[k], self.values[k]))
    }

    pub fn get(&self, row: usize, column: usize) -> f64 {
        let start = self.starts[row];
        self.columns[start..self.starts[row + 1]].binary_search(&column).map_or(0.0, |k| self.values[start + k])
    }

    /// The values after scaling rows and columns, and the largest absolute row sum among them.
    pub fn scaled(&self, rows: &[f64], columns: &[f64]) -> (Vec<f64>, f64) {
        let (mut values, mut norm) = (Vec::with_capacity(self.values.len()), 0.0);
        for row in 0..self.size() {
            values.extend(self.row(row).map(|(column, value)| value * rows[row] * columns[column]));
            norm = values[self.starts[row]..].iter().map(|value| value.abs()).sum::<f64>().max(norm);
        }
        (values, norm)
    }

    /// The same arrays read as compressed columns, which is the transpose.
    pub fn transposed<'a>(&'a self, values: &'a [f64]) -> SparseColMatRef<'a, usize, f64> {
        let size = self.size();
        SparseColMatRef::new(
            SymbolicSparseColMatRef::new_checked(size, size, &self.starts, None, &self.columns),
            values,
        )
    }
}

/// A power of two that brings `size` near 1 when applied twice; 1 for zero. Such scales cause no rounding.
pub(crate) fn half_scale(size: f64) -> f64 {
    if size == 0.0 {
        return 1.0;
    }
    let exponent = (size.abs().to_bits() >> 52) as i64 - 1023;
    f64::from_bits(((1023 - exponent.div_euclid(2)) as u64) << 52)
}
