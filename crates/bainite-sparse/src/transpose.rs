//! A pattern by columns.

use bainite_backend::{Adjacency, Ints};
use bainite_error::Result;

use crate::{Layout, Matrix, Pattern};

/// The row nodes of each column node, and which block of its row each of them is.
pub(crate) struct Columns {
    pub rows: Adjacency,
    pub offsets: Ints,
}

impl Columns {
    pub fn new(pattern: &Pattern) -> Result<Columns> {
        let adjacency = pattern.adjacency();
        let rows = Adjacency::invert(&adjacency.targets, pattern.nodes()[1])?;
        let offsets = pattern.device().map("transpose", rows.len(), |k| {
            let position = rows.targets.load(k);
            let row = adjacency.row_at(position);
            rows.targets.store(k, row);
            position - adjacency.starts.load(row)
        })?;
        Ok(Columns { rows, offsets })
    }
}

impl Matrix {
    /// The transpose, as a new matrix in the same layout.
    ///
    /// # Errors
    /// If the device has too little memory.
    pub fn transposed(&self) -> Result<Matrix> {
        let (pattern, [height, width]) = (self.pattern(), self.pattern().blocks());
        let transposed = Pattern::new(pattern.by_columns()?.rows.clone(), pattern.nodes()[0], [width, height])?;
        let mut result = Matrix::from_values(&transposed, self.layout(), self.device().allocate(pattern.entries())?)?;
        if let Some(off_rank) = self.off_rank() {
            result = off_rank.transposed_zeros(result)?;
        }
        self.transpose_into(&mut result)?;
        Ok(result)
    }

    /// A copy in the given layout.
    ///
    /// # Errors
    /// If the device has too little memory.
    pub fn to_layout(&self, layout: Layout) -> Result<Matrix> {
        if layout == self.layout() {
            return self.duplicate();
        }
        let mut result = self.transposed()?.with_other_layout();
        if let Some(hints) = self.hints() {
            result.set_hints(hints.clone());
        }
        Ok(result)
    }
}

#[doc(hidden)]
impl Matrix {
    /// Writes the present entries to a matrix that `transposed` or `to_layout` has made.
    pub fn transpose_into(&self, result: &mut Matrix) -> Result<()> {
        self.off_rank().map_or(Ok(()), |off_rank| off_rank.transpose_into(result))?;
        let (columns, [height, width]) = (self.pattern().by_columns()?, self.pattern().blocks().map(|n| n as u32));
        self.device().for_each("transpose_values", columns.rows.len() * width as usize, |index| {
            let (block, b) = (index / width, index % width);
            let (from, offset) = (self.pattern().row(columns.rows.targets.load(block)), columns.offsets.load(block));
            let to = result.pattern().row(self.pattern().adjacency().targets.load(from.start + offset));
            for a in 0..height {
                result.values().store(to.entry(block - to.start, b, a), self.values().load(from.entry(offset, a, b)));
            }
        })
    }
}
