//! A CPU thread owns a range of rows. A routine computes the element matrices of a *block* of the items around it in SIMD
//! lanes, and a plain loop adds them.
//!
//! An entry's terms are added in the order of the items, so the result does not depend on the ranges.

mod offsets;
mod rows;

use std::sync::Arc;

use bainite_backend::{Binding, Groups, Ints, Job, Precision, Reals};
use bainite_error::{Result, error};
use bainite_kernel::{Expr, Memory, group, thread, when};
use bainite_sparse::Pattern;

use self::offsets::Offsets;
use self::rows::{Block, Real, Rows, Shape};
use super::{Mode, Target, around};
use crate::internal::*;
use crate::local::element::{ElementSource, LocalSystem};

/// The reals between the lanes of two values, which spread one item's values over the sets of the cache.
const PADDING: u32 = 8;

/// The ranges, with the items around each.
pub(crate) struct Schedule {
    lanes: u32,
    /// The row nodes of a range, and of all.
    range_len: usize,
    row_nodes: usize,
    mode: Mode,
    items: Ints,
    /// The first block of each range, and the end.
    first_blocks: Vec<u32>,
    /// Where each block starts among the items, and the end.
    first_items: Ints,
    /// The row node of each node of each item.
    rows: Ints,
    widths: [usize; 2],
    matrix: Option<(Pattern, Offsets)>,
}

/// A schedule with the routine for one request.
pub(crate) struct Sweep {
    schedule: Arc<Schedule>,
    job: Job,
    shape: Shape,
}

/// A finished table of a target, a pattern or a schedule, on the CPU.
fn on_host(table: &Ints) -> &[u32] {
    // SAFETY: launches on host memory have ended when they return, and no later one writes to such a table.
    unsafe { table.on_host() }.unwrap_or_default()
}

impl Schedule {
    /// Ranges of `rows` row nodes, on the CPU.
    pub fn new(target: &Target, lanes: u32, rows: u32, mode: Mode) -> Result<Arc<Schedule>> {
        let (device, row_nodes) = (target.rows.device(), target.uses.rows());
        let all = device.map("items", target.rows.len() / target.width, |item| item)?;
        let (starts, items) = if rows as usize >= row_nodes {
            (vec![0, all.len() as u32], all)
        } else {
            let around = around::listed(target, rows, &all, 1, all.len())?;
            (around.starts.to_host()?, around.targets)
        };
        let (mut first_blocks, mut first_items) = (vec![0], Vec::new());
        for range in starts.windows(2) {
            first_items.extend((range[0]..range[1]).step_by(lanes as usize));
            first_blocks.push(first_items.len() as u32);
        }
        first_items.extend(starts.last());
        let with_offsets = |(pattern, columns): &(Pattern, Ints)| {
            Offsets::new(target, pattern, columns, mode).map(|offsets| (pattern.clone(), offsets))
        };
        Ok(Arc::new(Schedule {
            lanes,
            range_len: rows as usize,
            row_nodes,
            mode,
            items,
            first_blocks,
            first_items: device.upload(&first_items)?,
            rows: target.rows.clone(),
            widths: [target.width, target.column_width],
            matrix: target.matrix.as_ref().map(with_offsets).transpose()?,
        }))
    }

    pub fn compile(self: &Arc<Self>, source: &dyn ElementSource) -> Result<Sweep> {
        let (rows, columns) = source.request().locals(source.batch());
        let mut places = [Vec::new(), Vec::new()];
        let job = source.batch().device().job("element_block", self.lanes, 0, || {
            let at = self.first_items.load(group()) + thread();
            when(at.lt(self.first_items.load(group() + 1)), || {
                places = self.share(&source.local(self.items.load(at)));
            });
        })?;
        Ok(Sweep { schedule: self.clone(), job, shape: Shape::new(self.widths, [rows.block, columns.block], places) })
    }

    /// Stores each distinct value in shared memory, of which a source uses none. Gives the first lane's place for each entry of the matrix, by rows,
    /// and for each of the vector.
    fn share(&self, local: &LocalSystem) -> [Vec<u32>; 2] {
        let entries = [local.matrix.concat(), local.vector.clone()];
        // The CPU computes a value when it is stored, and the order of the trace keeps the fewest alive.
        let age = |value: &Expr| (value.key().1, value.key().0);
        let mut distinct = entries.concat();
        distinct.sort_by_key(age);
        distinct.dedup_by_key(|value| age(value));
        let stride = self.lanes + PADDING;
        let shared = Memory::<Expr>::shared(distinct.len() * stride as usize);
        (0..).zip(&distinct).for_each(|(slot, &value)| shared.store(thread() + slot * stride, value));
        let place = |value: &Expr| distinct.partition_point(|other| age(other) < age(value)) as u32 * stride;
        entries.map(|entries| entries.iter().map(place).collect())
    }
}

impl Sweep {
    /// Assembles into those of the matrix and the vector that the request has.
    pub fn run(&self, bindings: &[Binding], results: [Option<&Reals>; 2]) -> Result<()> {
        let results = [0, 1].map(|k| results[k].filter(|_| self.shape.has_results()[k]));
        results.iter().flatten().try_for_each(|result| self.job.ensure_apart(bindings, result))?;
        match self.schedule.items.device().precision() {
            Precision::F32 => self.run_in::<f32>(bindings, results),
            _ => self.run_in::<f64>(bindings, results),
        }
    }

    fn matrix(&self) -> Option<&(Pattern, Offsets)> {
        self.schedule.matrix.as_ref().filter(|_| self.shape.has_results()[0])
    }

    fn run_in<R: Real>(&self, bindings: &[Binding], results: [Option<&Reals>; 2]) -> Result<()> {
        let Schedule { range_len: len, row_nodes, ref first_blocks, .. } = *self.schedule;
        let starts = self.matrix().map(|(pattern, _)| on_host(&pattern.adjacency().starts));
        // SAFETY: the results are two arrays that the caller has lent for writing, and the job uses neither.
        let mut rest =
            results.map(|result| result.and_then(|result| unsafe { result.on_host_mut() }).unwrap_or_default());
        let task = |range: usize| {
            let rows =
                Rows::<R>::split_off(&mut rest, range * len..row_nodes.min((range + 1) * len), starts, &self.shape);
            Ok((range, rows.ok_or_else(|| error!(Invalid, "an assembly's result is smaller than its pattern"))?))
        };
        let tasks = (0..first_blocks.len() - 1).map(task).collect::<Result<_>>()?;
        self.job.drive(bindings, tasks, |(range, rows), groups| self.add_range(range, rows, groups))
    }

    fn add_range<R: Real>(&self, range: usize, mut own: Rows<R>, groups: &mut dyn Groups) -> Result<()> {
        let (schedule, offsets) = (&*self.schedule, self.matrix().map(|matrix| &matrix.1));
        if schedule.mode == Mode::Overwrite {
            own.clear(offsets.map_or(&[], |offsets| &offsets.incomplete));
        }
        let [first, end] = [range, range + 1].map(|range| schedule.first_blocks[range]);
        let bounds = &on_host(&schedule.first_items)[first as usize..=end as usize];
        let items = &on_host(&schedule.items)[..bounds[bounds.len() - 1] as usize];
        let (rows, offsets) = (on_host(&schedule.rows), offsets.map(Offsets::on_host));
        for (block, bounds) in (first..end).zip(bounds.windows(2)) {
            let (items, len) = (&items[bounds[0] as usize..], (bounds[1] - bounds[0]) as usize);
            let block = Block { items, len, values: bytemuck::cast_slice(groups.run(block)?), rows, offsets };
            // SAFETY: the schedule has made its tables from one target and its pattern, and the shape has its widths.
            unsafe { own.add(block) };
        }
        Ok(())
    }
}
