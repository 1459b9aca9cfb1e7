//! The first phase of a tile: its threads fill shared memory with what its rows will read.
//!
//! Real `r` of the item at `position` in the tile's list lies at `r * stride + position`. For mesh nodes see
//! [`Tile::at_node`].

use bainite_backend::NONE;
use bainite_kernel::{Expr, Int, Var, for_range, group, thread, when};

use super::node_values;
use super::tile::Tile;
use crate::plan::Staging;

/// The most rounds of mesh nodes whose loads are all issued before the first store.
const EARLY_ROUNDS: u32 = 4;

/// What a thread stages in one round: the position in the tile's list, its share of that item's first stage, and the
/// item or mesh node, which is `NONE` for an idle thread.
type StagingTask = [Int; 3];

impl Tile<'_> {
    /// The item or the mesh node at a position of the tile's list.
    pub fn listed(&self, position: Int) -> Int {
        self.class.staged.as_ref().map_or(position, |list| list.load(group() * self.class.capacity.staged + position))
    }

    /// Where a real of a mesh node is staged. A scalar's rows are bound by these loads, so there the reals lie in pairs,
    /// which a card loads at once. That gains 3% on linear tetrahedra, and would lose as much on an elastic hexahedron.
    pub fn at_node(&self, position: Int, real: u32) -> Int {
        let stride = self.class.capacity.stride();
        match self.block_sizes == [1, 1] && (real | 1) < node_values(self.source).len() as u32 {
            true => position * 2 + (real / 2 * 2 * stride + real % 2),
            false => position + real * stride,
        }
    }

    fn staging_task_count(&self) -> u32 {
        let shares = if self.sizes.staging == Staging::Shared { self.source.shares() as u32 } else { 1 };
        self.class.capacity.staged * shares
    }

    fn staging_rounds(&self) -> u32 {
        self.staging_task_count().div_ceil(self.sizes.threads)
    }

    fn staging_task(&self, round: Int) -> StagingTask {
        let (count, capacity) = (self.staging_task_count(), self.class.capacity.staged);
        let task = round * self.sizes.threads + thread();
        let own = task.min(count - 1);
        let (position, share) = if count == capacity { (own, 0.into()) } else { (own % capacity, own / capacity) };
        [position, share, task.lt(count).select_int(self.listed(position), NONE)]
    }

    /// Loads the thread's tasks of the first rounds, for [`stage`](Tile::stage).
    pub fn first_staging_tasks(&self) -> Vec<StagingTask> {
        let most = if self.sizes.staging == Staging::Shared { 1 } else { EARLY_ROUNDS };
        (0..self.staging_rounds().min(most)).map(|round| self.staging_task(round.into())).collect()
    }

    /// Does all rounds of staging. There are none if an earlier launch has staged the items in device memory.
    pub fn stage(&self, first: &[StagingTask]) {
        if self.sizes.staging == Staging::Recomputed {
            self.stage_nodes(first);
            for_range(first.len() as u32, self.staging_rounds(), |round| self.stage_nodes(&[self.staging_task(round)]));
        } else if let [first] = first {
            self.stage_items(*first);
        }
    }

    /// Runs the source's first stage on each item, in one loop that prefetches the next round's task.
    fn stage_items(&self, first: StagingTask) {
        let (rounds, stride) = (self.staging_rounds(), self.class.capacity.stride());
        let task = first.map(Var::<Int>::new);
        for_range(0, rounds, |round| {
            let [position, share, item] = task.map(Var::get);
            when((rounds > 1).into(), || {
                task.iter().zip(self.staging_task(round + 1)).for_each(|(var, next)| var.set(next))
            });
            let share = if self.source.shares() == 1 { 0.into() } else { share };
            let store = |real: Int, value: Expr| self.staged.store(real * stride + position, value);
            when(item.differs(NONE), || self.source.stage(item, share, &store));
        });
    }

    /// Copies the coordinates and field values of some mesh nodes. All loads come before the stores, so that they overlap.
    fn stage_nodes(&self, tasks: &[StagingTask]) {
        let reals = node_values(self.source);
        let load = |&[.., node]: &StagingTask| -> Vec<Expr> {
            let node = node.equals(NONE).select_int(0, node);
            reals.iter().map(|&(array, component)| self.source.batch().load_at_node(array, node, component)).collect()
        };
        for (&[position, _, node], values) in tasks.iter().zip(tasks.iter().map(load).collect::<Vec<_>>()) {
            let store = |(real, value): (u32, Expr)| self.staged.store(self.at_node(position, real), value);
            when(node.differs(NONE), || (0..).zip(values).for_each(store));
        }
    }
}
