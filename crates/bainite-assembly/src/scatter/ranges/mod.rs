//! A CPU thread owns a range of rows. A routine computes the element matrices of a group of the items around it in SIMD
//! lanes, and a plain loop adds them (`rows`, `terms`). Of large elements the routine computes only the tangent at the points, and
//! the host contracts that with the tables (`contraction`).
//!
//! Each field's rows run through the whole mesh, so a range has an *interval* of each, and these lie side by side in
//! space. An entry's terms are added in the order of the items, so the result does not depend on the ranges.

mod clearing;
mod contraction;
mod indices;
mod offsets;
mod products;
mod rows;
mod terms;
#[cfg(test)]
mod tests;

use std::ops::Range;
use std::sync::Arc;

use bainite_backend::{Adjacency, Binding, Factor, Groups, Ints, Job, Precision, Reals, Right};
use bainite_error::{Result, error};
use bainite_kernel::{Expr, Int, Memory, group, thread, when};
use bainite_sparse::Pattern;

use self::clearing::Piece;
use self::contraction::Contraction;
use self::offsets::Offsets;
use self::rows::{ElementShape, HostReal, IntervalRows, ItemGroup};
use super::{ScatterTarget, WriteMode};
use crate::local::batch::Arrays;
use crate::local::element::UnrolledElement;

/// The reals between the lanes of two values, which spread one item's values over the sets of the cache.
const PADDING: u32 = 8;

/// Up to this many entries of a matrix are all stored, equal or not, so that their positions are constants.
const FEW_ENTRIES: usize = 16;

/// The ranges, with the items around each.
pub(crate) struct RowRanges {
    lanes: u32,
    /// The intervals of block rows, in order: each field's for one range after the other.
    intervals: Vec<Range<usize>>,
    mode: WriteMode,
    /// For each interval, the pieces of the matrix to clear. There are none unless it is overwritten.
    pieces: Vec<Vec<Piece>>,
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
    contraction: Option<Contraction>,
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
    if ranges == 1 && target.incidence.len() == target.rows.len() {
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
            Offsets::new(target, pattern, columns).map(|offsets| (pattern.clone(), offsets))
        };
        Ok(Arc::new(RowRanges {
            lanes,
            pieces: clearing::pieces(target, if mode == WriteMode::Overwrite { &intervals } else { &[] }),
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

    /// With `contracts`, the routine leaves the contraction of the element matrices to the host.
    pub fn compile(self: &Arc<Self>, source: &UnrolledElement, contracts: bool) -> Result<RangeJob> {
        let (rows, columns) = source.system.request.dofs(source.batch);
        let mut traced = Default::default();
        let job = source.batch.device().job("element_block", self.lanes, 0, || {
            let at = self.first_items.load(group()) + thread();
            when(at.lt(self.first_items.load(group() + 1)), || {
                traced = self.trace(source, self.items.load(at), contracts)
            });
        })?;
        let (positions, contraction) = traced;
        let shape = ElementShape::new(self.widths, [rows.block_size, columns.block_size], positions);
        Ok(RangeJob { ranges: self.clone(), job, shape, contraction })
    }

    /// Traces one item. Gives the position of each entry of its matrix, by rows, and of its vector.
    fn trace(&self, source: &UnrolledElement, index: Int, contracts: bool) -> ([Vec<u32>; 2], Option<Contraction>) {
        if !contracts {
            let local = source.local(index);
            let entries = [local.matrix.concat(), local.vector];
            if (1..=FEW_ENTRIES).contains(&entries[0].len()) {
                let mut positions = self.store(&entries.concat());
                return (entries.map(|entries| positions.by_ref().take(entries.len()).collect()), None);
            }
            let position = self.share(entries.concat());
            return (entries.map(|entries| entries.iter().map(&position).collect()), None);
        }
        let item = source.batch.item(index);
        let (tangent, vector) = source.tangent_and_vector(&item);
        let position = self.share([Contraction::inputs(&item, &tangent), vector.clone()].concat());
        let (contraction, entries) = Contraction::new(&item, &tangent, &position);
        ([entries, vector.iter().map(&position).collect()], Some(contraction))
    }

    /// Stores each distinct value once, and gives a function from a value to its position.
    fn share(&self, mut distinct: Vec<Expr>) -> impl Fn(&Expr) -> u32 + use<> {
        // The CPU computes a value when it is stored, and the order of the trace keeps the fewest alive.
        let age = |value: &Expr| (value.key().1, value.key().0);
        distinct.sort_by_key(age);
        distinct.dedup_by_key(|value| age(value));
        let positions: Vec<u32> = self.store(&distinct).collect();
        move |value| positions[distinct.partition_point(|other| age(other) < age(value))]
    }

    /// Stores values in shared memory, which the source leaves free. Gives the first lane's position of each.
    fn store(&self, values: &[Expr]) -> impl Iterator<Item = u32> + use<> {
        let stride = self.lanes + PADDING;
        let shared = Memory::<Expr>::shared(values.len() * stride as usize);
        (0..).zip(values).for_each(|(slot, &value)| shared.store(thread() + slot * stride, value));
        (0..values.len() as u32).map(move |slot| slot * stride)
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
            let pieces = self.ranges.pieces.get(index).filter(|_| starts.is_some()).map_or(&[][..], Vec::as_slice);
            let rows = IntervalRows::split_off(&mut rest, interval.clone(), (starts, pieces), &self.shape);
            tasks[index % ranges].1.push(rows.ok_or_else(|| error!(Invalid, "a result is smaller than its pattern"))?);
        }
        let has_items = |range: usize| self.ranges.first_groups[range] < self.ranges.first_groups[range + 1];
        tasks.retain(|task| self.ranges.mode == WriteMode::Overwrite || has_items(task.0));
        self.job.drive(bindings, tasks, |(range, rows), groups| self.add_range(range, rows, groups))
    }

    fn add_range<R: HostReal>(
        &self,
        range: usize,
        mut own: Vec<IntervalRows<R>>,
        groups: &mut dyn Groups,
    ) -> Result<()> {
        let (ranges, overwrites) = (&*self.ranges, self.ranges.mode == WriteMode::Overwrite);
        own.iter_mut().filter(|_| overwrites).for_each(IntervalRows::start_overwriting);
        let [first, end] = [range, range + 1].map(|range| ranges.first_groups[range]);
        let bounds = &on_host(&ranges.first_items)[first as usize..=end as usize];
        let items = &on_host(&ranges.items)[..bounds[bounds.len() - 1] as usize];
        let (rows, offsets) = (on_host(&ranges.rows), self.matrix().map(|matrix| matrix.1.on_host()));
        let mut add = |items: &[u32], len: usize, values: [&[R]; 2]| {
            let group = ItemGroup { items, len, values, rows, offsets, prefetches: !overwrites };
            // SAFETY: `RowRanges::new` has made its tables from one target and its pattern, and the shape has its widths.
            own.iter_mut().for_each(|rows| unsafe { rows.add(group) });
        };
        let mut contractor = self.contraction.as_ref().map(Contraction::start);
        for (group, bounds) in (first..end).zip(bounds.windows(2)) {
            let (items, len) = (&items[bounds[0] as usize..], (bounds[1] - bounds[0]) as usize);
            let shared: &[R] = bytemuck::cast_slice(groups.run(group)?);
            match &mut contractor {
                None => add(items, len, [shared; 2]),
                Some(contractor) => (0..len).for_each(|lane| {
                    add(&items[lane..], 1, [contractor.matrix(&shared[lane..]), &shared[lane..]]);
                }),
            }
        }
        own.iter_mut().for_each(IntervalRows::finish);
        Ok(())
    }
}
