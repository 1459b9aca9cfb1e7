//! One row of an item's contribution at a time, from values that an earlier stage has left.

use bainite_kernel::{Expr, Int};

use super::batch::Batch;
use super::nodal::{NodeArray, StagedNodes};
use super::system::Request;

/// Entries of a row, each named by its column among the item's unknowns.
pub(crate) type Entries = [(Int, Expr)];

/// One row of one item, or the rows of one of its blocks, inside a trace.
pub(crate) struct Row<'a> {
    /// The item's index in the batch.
    pub item: Int,
    /// The block row among the item's.
    pub block: Int,
    /// The row among that block's unknowns, or the first of them.
    pub component: Int,
    /// The number of rows: one, or all of the block's.
    pub count: usize,
    /// Loads one of the reals that the first stage has stored for the item.
    pub staged: &'a dyn Fn(Int) -> Expr,
    /// Where the values at the item's mesh nodes are staged, if they are.
    pub nodes: Option<StagedNodes<'a>>,
    /// Adds to the vector's entry in one of the rows.
    pub add_vector: &'a dyn Fn(usize, Expr),
    /// Adds to entries of one of the rows.
    pub add_entries: &'a dyn Fn(usize, &Entries),
}

/// A contribution in two stages: one for each item, then one for each row of each item.
pub(crate) trait RowSource {
    fn batch(&self) -> &Batch;

    fn request(&self) -> Request;

    /// The reals that the first stage stores for each item. With none there is no first stage.
    fn staged_len(&self) -> usize;

    /// The threads that share an item's first stage.
    fn shares(&self) -> usize {
        1
    }

    /// Where those threads work together, the items that one group of them takes. Each then has the item and the share
    /// of [`item_and_share`], and every thread must call [`stage`](RowSource::stage).
    fn items_in_group(&self) -> Option<u32> {
        None
    }

    /// The arrays that the second stage reads at the item's nodes.
    fn node_arrays(&self) -> Vec<NodeArray> {
        Vec::new()
    }

    /// Whether the second stage reads more of an item than what is staged.
    fn needs_item(&self) -> bool {
        true
    }

    /// [`Batch::vertex_orders`], if the second stage can take its nodes in any of them.
    fn vertex_orders(&self) -> Option<Vec<Vec<usize>>> {
        None
    }

    /// Whether a row adds its entries outside any loop or branch, once for each pair of components.
    fn is_unrolled(&self) -> bool {
        false
    }

    /// Traces one share of the first stage.
    fn stage(&self, item: Int, share: Int, store: &dyn Fn(Int, Expr));

    /// Traces the second stage.
    fn row(&self, row: &Row);
}

/// Which of `items` items a thread stages, and which of its `shares`. Two neighbours take one item, since a card reads
/// 64 bits of shared memory for a whole warp in one pass only if neighbours name the same address.
pub(crate) fn item_and_share(thread: Int, items: u32, shares: u32) -> [Int; 2] {
    let pair = if shares.is_multiple_of(2) { 2 } else { 1 };
    [thread / pair % items, thread % pair + thread / (pair * items) % (shares / pair) * pair]
}
