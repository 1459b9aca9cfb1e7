//! The scatter step of assembly: adding element matrices and vectors into the global ones, in a fixed order.

mod bits;
pub(crate) mod colours;
mod neighbours;
pub(crate) mod ranges;
pub(crate) mod row_owners;
#[cfg(test)]
mod tests;

use bainite_backend::{Adjacency, Binding, Ints, Job, Reduction, bits_below};
use bainite_error::Result;
use bainite_sparse::Pattern;

use crate::local::batch::{Batch, LocalDofs};

/// The local-to-global map of a batch, and its transpose.
pub(crate) struct ScatterTarget {
    /// The global block row of each local one, by item. Rows that are `NONE` are left out.
    pub rows: Ints,
    /// Whether the rows are the mesh nodes of the cells.
    pub rows_are_nodes: bool,
    /// The block rows of an item.
    pub width: usize,
    /// For each global block row, the items that add to it: each as its position `item * width + local row` in `rows`.
    pub incidence: Adjacency,
    /// The pattern, and the global block column of each local one by item, if there is a matrix.
    pub matrix: Option<(Pattern, Ints)>,
    /// The block columns of an item; zero without a matrix.
    pub column_width: usize,
}

impl ScatterTarget {
    /// The target of a vector.
    pub fn new(batch: &Batch, locals: &LocalDofs) -> Result<ScatterTarget> {
        let rows = batch.block_table(locals)?;
        let incidence = Adjacency::invert(&rows, locals.space_blocks)?;
        let rows_are_nodes = rows.is(&batch.group(0).nodes);
        Ok(ScatterTarget { rows, rows_are_nodes, width: locals.blocks, incidence, matrix: None, column_width: 0 })
    }

    pub fn pattern(&self) -> Option<&Pattern> {
        self.matrix.as_ref().map(|matrix| &matrix.0)
    }

    /// The bits that an offset needs within the rows that the batch adds to.
    pub fn offset_bits(&self) -> Result<u32> {
        let Some(rows) = self.pattern().map(Pattern::adjacency) else { return Ok(bits_below(1)) };
        let used_len = |row| self.incidence.row_len(row).gt(0).select_int(rows.row_len(row), 1);
        Ok(bits_below(rows.device().reduce("longest_used_row", rows.rows(), Reduction::Max, used_len)? as usize))
    }
}

/// What a scatter does with the values that are there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WriteMode {
    /// It writes every entry.
    Overwrite,
    Add,
}

/// Launches, in order.
#[derive(Default)]
pub(crate) struct Launches(pub Vec<Job>);

impl Launches {
    pub fn run(&self, bindings: &[Binding]) -> Result<()> {
        self.0.iter().try_for_each(|job| job.run(bindings))
    }
}
