//! One row of an item's contribution at a time, from values that an earlier stage has left.

use bainite_kernel::{Expr, Int};

use super::batch::Batch;
use super::nodal::{NodeArray, StagedNodes};
use super::system::Request;

/// One row of one item, inside a trace.
pub(crate) struct Row<'a> {
    /// The item's index in the batch.
    pub item: Int,
    /// The row among the item's nodes.
    pub node: Int,
    /// The row among that node's unknowns.
    pub component: Int,
    /// Loads a slot that the first stage has stored for the item.
    pub staged: &'a dyn Fn(Int) -> Expr,
    /// Where the values at the item's nodes are staged, if they are.
    pub nodes: Option<StagedNodes<'a>>,
    /// Adds to the vector's entry.
    pub add_vector: &'a dyn Fn(Expr),
    /// Adds to entries of the matrix row, each named by its column among the item's unknowns.
    pub add_entries: &'a dyn Fn(&[(Int, Expr)]),
}

/// A contribution in two stages: one for each item, then one for each row of each item.
pub(crate) trait RowSource {
    fn batch(&self) -> &Batch;

    fn request(&self) -> Request;

    /// The values that the first stage stores for each item. With none there is no first stage.
    fn slots(&self) -> usize;

    /// The threads that share an item's first stage.
    fn shares(&self) -> usize {
        1
    }

    /// Where those threads work together, the items that one group of them takes. Thread t of the group then has item
    /// `t % items` and share `t / items`, and every thread must call [`stage`](RowSource::stage).
    fn items_in_group(&self) -> Option<u32> {
        None
    }

    /// The arrays that the second stage reads at the item's nodes.
    fn node_arrays(&self) -> Vec<NodeArray> {
        Vec::new()
    }

    /// Traces one share of the first stage.
    fn stage(&self, item: Int, share: Int, store: &dyn Fn(Int, Expr));

    /// Traces the second stage.
    fn row(&self, row: &Row);
}
