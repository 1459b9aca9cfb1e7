//! Sparse matrices on the host.

use bainite_backend::{Adjacency, Device};
use bainite_error::{Result, ensure, index_count};

use crate::{Layout, Matrix, Pattern};

/// A sparse matrix in host memory, as plain CSR or CSC.
///
/// A *line* is a row in CSR and a column in CSC. The indices of a line ascend.
#[derive(Clone, Debug, PartialEq)]
pub struct HostMatrix {
    pub(crate) shape: [usize; 2],
    pub(crate) layout: Layout,
    pub(crate) starts: Vec<u32>,
    pub(crate) indices: Vec<u32>,
    pub(crate) values: Vec<f64>,
}

impl HostMatrix {
    /// A matrix from its compressed arrays.
    ///
    /// # Errors
    /// If the arrays do not fit the shape or each other, or if a line's indices do not ascend.
    pub fn new(
        rows: usize,
        columns: usize,
        layout: Layout,
        starts: Vec<u32>,
        indices: Vec<u32>,
        values: Vec<f64>,
    ) -> Result<HostMatrix> {
        index_count(rows.max(columns) as u64, "rows or columns")?;
        let ([lines, length], entries) = (layout.orient([rows, columns]), indices.len());
        ensure!(starts.len() == lines + 1, Invalid, "{lines} lines need {} starts, not {}", lines + 1, starts.len());
        ensure!(values.len() == entries, Invalid, "there are {} values for {entries} indices", values.len());
        ensure!(
            starts[0] == 0 && starts[lines] as usize == entries && starts.is_sorted(),
            Invalid,
            "the starts must rise from 0 to the number of entries, {entries}"
        );
        for (line, range) in starts.windows(2).enumerate() {
            let indices = &indices[range[0] as usize..range[1] as usize];
            ensure!(
                indices.is_sorted_by(|a, b| a < b) && indices.last().is_none_or(|&last| (last as usize) < length),
                Invalid,
                "the indices of line {line} must ascend and be less than {length}"
            );
        }
        Ok(HostMatrix { shape: [rows, columns], layout, starts, indices, values })
    }

    /// A CSR matrix from `(row, column, value)`. Values at one place are added in the order given.
    ///
    /// # Errors
    /// If a place is outside the matrix.
    pub fn from_triplets(
        rows: usize,
        columns: usize,
        triplets: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<HostMatrix> {
        index_count(rows.max(columns) as u64, "rows or columns")?;
        let mut triplets: Vec<_> = triplets.into_iter().collect();
        index_count(triplets.len() as u64, "triplets")?;
        triplets.sort_by_key(|&(row, column, _)| (row, column));
        let (mut starts, mut indices, mut values) = (vec![0; rows + 1], Vec::new(), Vec::new());
        for terms in triplets.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1)) {
            let (row, column, _) = terms[0];
            ensure!(
                row < rows && column < columns,
                Invalid,
                "({row}, {column}) is outside a {rows} by {columns} matrix"
            );
            starts[row + 1] += 1;
            indices.push(column as u32);
            values.push(terms.iter().map(|term| term.2).sum());
        }
        (0..rows).for_each(|row| starts[row + 1] += starts[row]);
        Ok(HostMatrix { shape: [rows, columns], layout: Layout::Csr, starts, indices, values })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.shape[0]
    }

    /// The number of columns.
    pub fn columns(&self) -> usize {
        self.shape[1]
    }

    /// The number of stored entries.
    pub fn entries(&self) -> usize {
        self.values.len()
    }

    /// The order of the entries.
    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// Where each line starts in the indices and the values, and where the last ends.
    pub fn starts(&self) -> &[u32] {
        &self.starts
    }

    /// Each entry's column in CSR, or its row in CSC.
    pub fn indices(&self) -> &[u32] {
        &self.indices
    }

    /// Each entry's value.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Each entry's value, to change.
    pub fn values_mut(&mut self) -> &mut [f64] {
        &mut self.values
    }

    /// Where an entry is in the values, if it is stored.
    pub fn position(&self, row: usize, column: usize) -> Option<usize> {
        let [line, index] = self.layout.orient([row, column]);
        let &[start, end] = self.starts.get(line..)?.first_chunk()?;
        let offset = self.indices[start as usize..end as usize].binary_search(&index.try_into().ok()?).ok()?;
        Some(start as usize + offset)
    }

    /// An entry, or zero if none is stored there, as outside the matrix.
    pub fn get(&self, row: usize, column: usize) -> f64 {
        self.position(row, column).map_or(0.0, |position| self.values[position])
    }

    /// The stored entries as `(row, column, value)`, in their order.
    pub fn triplets(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        self.starts.windows(2).enumerate().flat_map(move |(line, range)| {
            (range[0] as usize..range[1] as usize).map(move |position| {
                let [row, column] = self.layout.orient([line, self.indices[position] as usize]);
                (row, column, self.values[position])
            })
        })
    }

    /// The product with a vector.
    ///
    /// # Errors
    /// If `x` has another length than a row.
    pub fn multiply(&self, x: &[f64]) -> Result<Vec<f64>> {
        ensure!(x.len() == self.columns(), Invalid, "a vector of {} meets {} columns", x.len(), self.columns());
        let mut y = vec![0.0; self.rows()];
        self.triplets().for_each(|(row, column, value)| y[row] += value * x[column]);
        Ok(y)
    }

    /// The transpose: the same arrays in the other layout.
    #[must_use]
    pub fn transpose(self) -> HostMatrix {
        HostMatrix { shape: [self.shape[1], self.shape[0]], layout: self.layout.other(), ..self }
    }

    /// The same matrix in the given layout.
    #[must_use]
    pub fn to_layout(&self, layout: Layout) -> HostMatrix {
        if layout == self.layout {
            return self.clone();
        }
        let lines = layout.orient(self.shape)[0];
        let mut starts = vec![0; lines + 1];
        self.indices.iter().for_each(|&index| starts[index as usize + 1] += 1);
        (0..lines).for_each(|line| starts[line + 1] += starts[line]);
        let (mut places, mut indices, mut values) =
            (starts.clone(), vec![0; self.entries()], vec![0.0; self.entries()]);
        for (row, column, value) in self.triplets() {
            let [line, index] = layout.orient([row, column]);
            (indices[places[line] as usize], values[places[line] as usize]) = (index as u32, value);
            places[line] += 1;
        }
        HostMatrix { shape: self.shape, layout, starts, indices, values }
    }

    /// A copy on a device, in the same layout.
    ///
    /// # Errors
    /// If the device has too little memory.
    pub fn to_device(&self, device: &Device) -> Result<Matrix> {
        let adjacency = Adjacency::upload(device, &self.starts, &self.indices)?;
        let pattern = Pattern::new(adjacency, self.layout.orient(self.shape)[1], [1, 1])?;
        Matrix::from_values(&pattern, self.layout, device.upload(&self.values)?)
    }

    /// A copy on a device in dense blocks of `blocks[0]` rows and `blocks[1]` columns, filled up with zeros. Multigrid
    /// keeps the unknowns of a block together.
    ///
    /// # Errors
    /// If the blocks do not divide the shape, or if the device has too little memory.
    pub fn to_device_in_blocks(&self, device: &Device, blocks: [usize; 2]) -> Result<Matrix> {
        ensure!(
            (0..2).all(|axis| blocks[axis] > 0 && self.shape[axis].is_multiple_of(blocks[axis])),
            Invalid,
            "blocks of {blocks:?} do not divide a matrix of {:?}",
            self.shape
        );
        let ([lines, length], [height, width]) = (self.layout.orient(self.shape), self.layout.orient(blocks));
        let (mut starts, mut targets, mut values) = (vec![0], Vec::new(), Vec::new());
        for first in (0..lines).step_by(height) {
            let indices = &self.indices[self.starts[first] as usize..self.starts[first + height] as usize];
            let mut nodes: Vec<u32> = indices.iter().map(|index| index / width as u32).collect();
            nodes.sort_unstable();
            nodes.dedup();
            for line in first..first + height {
                for index in nodes.iter().flat_map(|&node| node as usize * width..(node as usize + 1) * width) {
                    let [row, column] = self.layout.orient([line, index]);
                    values.push(self.get(row, column));
                }
            }
            targets.extend(nodes);
            starts.push(targets.len() as u32);
        }
        let pattern = Pattern::new(Adjacency::upload(device, &starts, &targets)?, length / width, [height, width])?;
        Matrix::from_values(&pattern, self.layout, device.upload(&values)?)
    }
}
