//! The routines that add contributions into a matrix and a vector, and the schedules that they follow.

mod around;
mod bits;
pub(crate) mod colours;
pub(crate) mod owners;
pub(crate) mod ranges;

use bainite_backend::{Adjacency, Binding, Ints, Job, Reduction};
use bainite_error::Result;
use bainite_sparse::Pattern;

use crate::internal::*;
use crate::local::batch::{Batch, Locals};

/// Where a batch's contributions go.
pub(crate) struct Target {
    /// The row node of each node of each item.
    pub rows: Ints,
    /// The nodes of an item.
    pub width: usize,
    /// For each row node, the positions in `rows` that name it: its *uses*.
    pub uses: Adjacency,
    /// The pattern, and the column node of each node of each item, if there is a matrix.
    pub matrix: Option<(Pattern, Ints)>,
    /// The column nodes of an item; zero without a matrix.
    pub column_width: usize,
}

impl Target {
    /// The target of a vector.
    pub fn new(batch: &Batch, locals: &Locals) -> Result<Target> {
        let rows = batch.node_table(locals)?;
        let uses = Adjacency::invert(&rows, locals.space_nodes)?;
        Ok(Target { rows, width: locals.nodes, uses, matrix: None, column_width: 0 })
    }

    pub fn pattern(&self) -> Option<&Pattern> {
        self.matrix.as_ref().map(|matrix| &matrix.0)
    }

    /// The bits that an offset needs within the rows that the batch adds to.
    pub fn offset_bits(&self) -> Result<u32> {
        let Some(rows) = self.pattern().map(Pattern::adjacency) else { return Ok(bits::needed(1)) };
        let used_len = |row| self.uses.row_len(row).gt(0).select_int(rows.row_len(row), 1);
        Ok(bits::needed(rows.device().reduce("longest_used_row", rows.rows(), Reduction::Max, used_len)? as usize))
    }
}

/// What a skeleton does with the values that are there already.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mode {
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
