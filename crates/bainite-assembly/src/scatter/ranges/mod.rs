//! A CPU thread owns a range of rows. A routine computes the element matrices of a group of the items around it in SIMD
//! lanes, and a plain loop adds them.
//!
//! Each field's rows run through the whole mesh, so a range has an *interval* of each, and these lie side by side in
//! space. An entry's terms are added in the order of the items, so the result does not depend on the ranges.

mod offsets;
mod rows;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use bainite_backend::{Adjacency, Binding, Factor, Groups, Ints, Job, Precision, Reals, Right};
use bainite_error::{Result, error};
use bainite_kernel::{Expr, Memory, group, thread, when};
use bainite_sparse::Pattern;

use self::offsets::Offsets;
use self::rows::{ElementShape, HostReal, IntervalRows, ItemGroup};
use super::{ScatterTarget, WriteMode};
use crate::local::batch::Arrays;
use crate::local::element::{LocalSystem, UnrolledElement};

/// The reals between the lanes of two values, which spread one item's values over the sets of the cache.
const PADDING: u32 = 8;

/// The ranges, with the items around each.
pub(crate) struct RowRanges {
    lanes: u32,
    /// The intervals of block rows, in order: each field's for one range after the other.
    intervals: Vec<Range<usize>>,
    mode: WriteMode,
    items: Ints,
    /// The first group of each range, and the end.
    first_groups: Vec<u32>,
    /// Where each group starts among the items, and the end.
    first_items: Ints,
    /// The global block row of each local one, by item.
    rows: Ints,
    widths: [usize; 2],
    matrix: Option<(Pattern, Offsets)>,
}

/// The ranges with the routine for one request.
pub(crate) struct RangeJob {
    ranges: Arc<RowRanges>,
    job: Job,
    shape: ElementShape,
}

/// A finished table of a target, a pattern or the ranges, on the CPU.
fn on_host(table: &Ints) -> &[u32] {
    // SAFETY: launches on host memory have ended when they return, and no later one writes to such a table.
    unsafe { table.on_host() }.unwrap_or_default()
}

/// Cuts the block rows where a field starts or ends, and then each piece into `ranges` intervals.
fn intervals(fields: &[Range<usize>], block_rows: usize, ranges: usize) -> Vec<Range<usize>> {
    let mut bounds = vec![0, block_rows];
    if ranges > 1 {
        bounds.extend(fields.iter().flat_map(|field| [field.start, field.end]).filter(|&bound| bound < block_rows));
        bounds.sort_unstable();
        bounds.dedup();
    }
    let cut = |piece: &[usize], range: usize| piece[0] + (piece[1] - piece[0]) * range / ranges;
    bounds.windows(2).flat_map(|piece| (0..ranges).map(move |range| cut(piece, range)..cut(piece, range + 1))).collect()
}

/// The items around each range, ascending.
fn items_around(target: &ScatterTarget, intervals: &[Range<usize>], ranges: usize) -> Result<Adjacency> {
    let (device, first_incidences) = (target.rows.device(), on_host(&target.incidence.starts));
    let all = device.map("items", target.rows.len() / target.width, |item| item)?;
    if ranges == 1 {
        return Ok(Adjacency { starts: device.upload(&[0, all.len() as u32])?, targets: all });
    }
    let incidence_of = |piece: &[Range<usize>]| {
        let bounds = piece.iter().map(|interval| interval.start).chain([piece[ranges - 1].end]);
        let starts = device.upload(&bounds.map(|row| first_incidences[row]).collect::<Vec<_>>())?;
        Ok(Adjacency { starts, targets: target.incidence.targets.clone() })
    };
    let incidence: Vec<Adjacency> = intervals.chunks(ranges).map(incidence_of).collect::<Result<_>>()?;
    let factor = |left| Factor { left, divisor: target.width as u32, right: Right::Table(&all, 1) };
    Adjacency::product(device, ranges, all.len(), &incidence.iter().map(factor).collect::<Vec<_>>())
}

impl RowRanges {
    /// Ranges of about `rows` block rows, on the CPU. `fields` are the block rows of each field that the items add to.
    pub fn new(
        target: &ScatterTarget,
        fields: &[Range<usize>],
        lanes: u32,
        rows: u32,
        mode: WriteMode,
    ) -> Result<Arc<RowRanges>> {
        let (device, block_rows) = (target.rows.device(), target.incidence.rows());
        let ranges = block_rows.div_ceil(rows as usize).max(1);
        let intervals = intervals(fields, block_rows, ranges);
        let Adjacency { starts, targets: items } = items_around(target, &intervals, ranges)?;
        let starts = on_host(&starts);
        let (mut first_groups, mut first_items) = (vec![0], Vec::new());
        for range in starts.windows(2) {
            first_items.extend((range[0]..range[1]).step_by(lanes as usize));
            first_groups.push(first_items.len() as u32);
        }
        first_items.extend(starts.last());
        let with_offsets = |(pattern, columns): &(Pattern, Ints)| {
            Offsets::new(target, pattern, columns, mode).map(|offsets| (pattern.clone(), offsets))
        };
        Ok(Arc::new(RowRanges {
            lanes,
            intervals,
            mode,
            items,
            first_groups,
            first_items: device.upload(&first_items)?,
            rows: target.rows.clone(),
            widths: [target.width, target.column_width],
            matrix: target.matrix.as_ref().map(with_offsets).transpose()?,
        }))
    }

    pub fn compile(self: &Arc<Self>, source: &UnrolledElement) -> Result<RangeJob> {
        let (rows, columns) = source.system.request.dofs(source.batch);
        let mut positions = [Vec::new(), Vec::new()];
        let job = source.batch.device().job("element_block", self.lanes, 0, || {
            let at = self.first_items.load(group()) + thread();
            when(at.lt(self.first_items.load(group() + 1)), || {
                positions = self.share(&source.local(self.items.load(at)));
            });
        })?;
        Ok(RangeJob {
            ranges: self.clone(),
            job,
            shape: ElementShape::new(self.widths, [rows.block_size, columns.block_size], positions),
        })
    }

    /// Stores each distinct value in shared memory, which the source leaves free. Gives the position of the first
    /// lane's value for each entry of the matrix, by rows, and of the vector.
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
        let position = |value: &Expr| distinct.partition_point(|other| age(other) < age(value)) as u32 * stride;
        entries.map(|entries| entries.iter().map(position).collect())
    }
}

impl RangeJob {
    /// Assembles into those of the matrix and the vector that the request has.
    pub fn run(&self, bindings: &[Binding], arrays: Arrays) -> Result<()> {
        let results = [0, 1].map(|k| [arrays.matrix, arrays.vector][k].filter(|_| self.shape.has_results()[k]));
        results.iter().flatten().try_for_each(|result| self.job.ensure_apart(bindings, result))?;
        match self.ranges.items.device().precision() {
            Precision::F32 => self.run_in::<f32>(bindings, results),
            _ => self.run_in::<f64>(bindings, results),
        }
    }

    fn matrix(&self) -> Option<&(Pattern, Offsets)> {
        self.ranges.matrix.as_ref().filter(|_| self.shape.has_results()[0])
    }

    fn run_in<R: HostReal>(&self, bindings: &[Binding], results: [Option<&Reals>; 2]) -> Result<()> {
        let ranges = self.ranges.first_groups.len() - 1;
        let starts = self.matrix().map(|(pattern, _)| on_host(&pattern.adjacency().starts));
        // SAFETY: the results are two arrays that the caller has lent for writing, and the job uses neither.
        let mut rest =
            results.map(|result| result.and_then(|result| unsafe { result.on_host_mut() }).unwrap_or_default());
        let mut tasks: Vec<(usize, Vec<IntervalRows<R>>)> = (0..ranges).map(|range| (range, Vec::new())).collect();
        for (index, interval) in self.ranges.intervals.iter().enumerate().filter(|(_, interval)| !interval.is_empty()) {
            let rows = IntervalRows::split_off(&mut rest, interval.clone(), starts, &self.shape);
            tasks[index % ranges].1.push(rows.ok_or_else(|| error!(Invalid, "a result is smaller than its pattern"))?);
        }
        self.job.drive(bindings, tasks, |(range, rows), groups| self.add_range(range, rows, groups))
    }

    fn add_range<R: HostReal>(
        &self,
        range: usize,
        mut own: Vec<IntervalRows<R>>,
        groups: &mut dyn Groups,
    ) -> Result<()> {
        let (ranges, offsets) = (&*self.ranges, self.matrix().map(|matrix| &matrix.1));
        if ranges.mode == WriteMode::Overwrite {
            own.iter_mut().for_each(|rows| rows.clear(offsets.map_or(&[], |offsets| &offsets.incomplete)));
        }
        let [first, end] = [range, range + 1].map(|range| ranges.first_groups[range]);
        let bounds = &on_host(&ranges.first_items)[first as usize..=end as usize];
        let items = &on_host(&ranges.items)[..bounds[bounds.len() - 1] as usize];
        let (rows, offsets) = (on_host(&ranges.rows), offsets.map(Offsets::on_host));
        for (group, bounds) in (first..end).zip(bounds.windows(2)) {
            let (items, len) = (&items[bounds[0] as usize..], (bounds[1] - bounds[0]) as usize);
            let group = ItemGroup { items, len, values: bytemuck::cast_slice(groups.run(group)?), rows, offsets };
            // SAFETY: `RowRanges::new` has made its tables from one target and its pattern, and the shape has its widths.
            own.iter_mut().for_each(|rows| unsafe { rows.add(group) });
        }
        Ok(())
    }
}
