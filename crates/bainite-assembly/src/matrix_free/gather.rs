//! Each unknown sums the results that cells have left for it, in the order of their positions.

use bainite_backend::{Adjacency, Ints, Job, Reals, Slot, uniform_size};
use bainite_error::Result;
use bainite_kernel::{Expr, Memory, Var, barrier, for_range, for_step, group, thread, when};

use crate::local::batch::Batch;
use crate::scatter::WriteMode;

/// The threads of a group, and its rows.
const GROUP: u32 = 256;

/// A job in which the cells of a batch write their results side by side.
pub(super) struct CellResults {
    pub job: Job,
    pub values: Reals,
    /// The unknown that each value belongs to, or `NONE`.
    pub rows: Ints,
}

impl CellResults {
    /// That job, and the one that sums its results into the batch's vector.
    pub fn jobs(self, batch: &Batch, mode: WriteMode) -> Result<[Job; 2]> {
        Ok([self.job, gather(&self.values, &self.rows, batch.space.local_dofs(), &batch.arguments.vector, mode)?])
    }
}

/// The job that sums `values` into the `len` elements of `sums`, each value into the element that `rows` names.
///
/// The threads of a group fetch the terms of its rows together, a window at a time. So no load waits for another, and
/// rows of unlike lengths cost no idle threads.
fn gather(values: &Reals, rows: &Ints, len: usize, sums: &Slot<Expr>, mode: WriteMode) -> Result<Job> {
    let terms = Adjacency::invert(rows, len)?;
    // Most groups need one window.
    let loads = (terms.len() * 6).div_ceil(len.max(1) * 5).clamp(2, 12) as u32;
    values.device().job("gather_results", GROUP, len.div_ceil(GROUP as usize), || {
        let (first, len, window) =
            (group() * GROUP, uniform_size(len), Memory::<Expr>::shared((loads * GROUP) as usize));
        let start_of = |row| terms.starts.load(len.min(first + row));
        let (own_start, own_end, end) = (start_of(thread()), start_of(thread() + 1), start_of(GROUP.into()));
        let sum = Var::<Expr>::new(0.0);
        for_step(start_of(0.into()), end, loads * GROUP, |start| {
            let places = || (0..loads).map(|k| thread() + k * GROUP);
            let positions: Vec<_> = places().map(|place| terms.targets.load((start + place).min(end - 1))).collect();
            let fetched: Vec<_> = positions.into_iter().map(|position| values.load(position)).collect();
            places().zip(fetched).for_each(|(place, value)| window.store(place, value));
            barrier();
            for_range(own_start.max(start), own_end.min(start + loads * GROUP), |at| {
                sum.increase(window.load(at - start))
            });
            barrier();
        });
        let row = first + thread();
        match mode {
            WriteMode::Overwrite => when(row.lt(len), || sums.store(row, sum.get())),
            WriteMode::Add => when(own_start.lt(own_end), || sums.accumulate(row, sum.get())),
        }
    })
}
