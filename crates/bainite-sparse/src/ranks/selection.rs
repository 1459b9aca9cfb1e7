//! Some rows and columns of a pattern, and the copy of their values.

use bainite_backend::{Adjacency, Ints, NONE, Reals, uniform};
use bainite_error::Result;
use bainite_kernel::{Bool, Int, Var, for_range, for_step, when};

use crate::Pattern;
use crate::product::for_segments;

/// The threads that copy one run.
const LANES: u32 = 8;
/// The fewest runs that are worth handing to another thread.
const RUNS_PER_TASK: usize = 1 << 12;

/// A part of a pattern. Its values are runs of the whole's values, most of them entire rows. It sends nothing.
pub(super) struct Selection {
    pub pattern: Pattern,
    /// Where each run starts in the part's values, and where the last ends.
    starts: Ints,
    /// Where each starts in the whole's values.
    sources: Ints,
}

/// The new number of each column node, or `NONE`.
pub(super) struct ColumnNumbers {
    pub numbers: Ints,
    pub count: usize,
    pub keeps_order: bool,
}

/// The part of a pattern that has the given row nodes, and the columns that have a new number. If `keeps_offsets`, also
/// which block of its old row each block is.
pub(super) fn select(
    whole: &Pattern,
    rows: &Ints,
    columns: &ColumnNumbers,
    keeps_offsets: bool,
) -> Result<(Pattern, Ints)> {
    let (device, old) = (whole.device(), whole.adjacency());
    let number = |position: Int| columns.numbers.load(old.targets.load(position));
    let count = |row: Int, counts: &dyn Fn(Int) -> Bool| {
        let ((start, end), count) = (old.range(rows.load(row)), Var::<Int>::new(0));
        for_range(start, end, |position| count.increase(counts(number(position)).to_int()));
        count.get()
    };
    let (starts, len) = device.scan(rows.len(), |row| count(row, &|number| number.differs(NONE)))?;
    let new = Adjacency { starts, targets: device.allocate(len as usize)? };
    let offsets: Ints = device.allocate(if keeps_offsets { new.len() } else { 0 })?;
    device.for_each("select_blocks", rows.len(), |row| {
        let ((start, end), (first, last), done) = (old.range(rows.load(row)), new.range(row), Var::<Int>::new(0));
        for_range(start, first.equals(last).select_int(start, end), |position| {
            let column = number(position);
            when(column.differs(NONE), || {
                let k = if columns.keeps_order { done.get() } else { count(row, &|other| other.lt(column)) };
                new.targets.store(first + k, column);
                when(keeps_offsets.into(), || offsets.store(first + k, position - start));
                done.increase(1);
            });
        });
    })?;
    Ok((Pattern::new(new, columns.count, whole.blocks())?, offsets))
}

/// Drops the columns that no row of a selected pattern has, and gives the numbers that the others had.
pub(super) fn compact(pattern: &mut Pattern) -> Result<Vec<u32>> {
    let Adjacency { starts, targets } = pattern.adjacency().clone();
    let (mut columns, mut numbers) = (targets.to_host()?, vec![NONE; pattern.nodes()[1]]);
    columns.iter().for_each(|&column| numbers[column as usize] = 0);
    let kept: Vec<u32> = (0..numbers.len() as u32).filter(|&column| numbers[column as usize] == 0).collect();
    (0..).zip(&kept).for_each(|(number, &column)| numbers[column as usize] = number);
    columns.iter_mut().for_each(|column| *column = numbers[*column as usize]);
    targets.write(0, &columns)?;
    *pattern = Pattern::new(Adjacency { starts, targets }, kept.len(), pattern.blocks())?;
    Ok(kept)
}

impl Selection {
    /// What [`select`] gives, with the runs of its values.
    pub fn new(whole: &Pattern, rows: &Ints, columns: &ColumnNumbers) -> Result<Selection> {
        let (pattern, offsets) = select(whole, rows, columns, true)?;
        Selection::with_runs(pattern, whole, rows, &offsets)
    }

    fn with_runs(pattern: Pattern, whole: &Pattern, rows: &Ints, offsets: &Ints) -> Result<Selection> {
        let (device, height) = (pattern.device(), pattern.blocks()[0] as u32);
        let for_runs = |node: Int, body: &dyn Fn(Int, Int)| {
            let (row, expected) = (pattern.row(node), Var::<Int>::new(NONE));
            for_range(0, row.len, |k| {
                let offset = offsets.load(row.start + k);
                when(offset.differs(expected.get()), || body(k, offset));
                expected.set(offset + 1);
            });
        };
        let (firsts, count) = device.scan(rows.len(), |node| {
            let count = Var::<Int>::new(0);
            for_runs(node, &|_, _| count.increase(1));
            count.get()
        })?;
        let count = count as usize * height as usize;
        let (starts, sources) =
            (device.filled::<Int>(count + 1, pattern.entries() as u32)?, device.allocate::<Int>(count)?);
        device.for_each("select_runs", rows.len(), |node| {
            let (first, done) = (firsts.load(node), Var::<Int>::new(0));
            let (from, to, runs) = (whole.row(rows.load(node)), pattern.row(node), firsts.load(node + 1) - first);
            for_runs(node, &|k, offset| {
                for a in 0..height {
                    let run = first * height + runs * a + done.get();
                    starts.store(run, to.entry(k, a, 0));
                    sources.store(run, from.entry(offset, a, 0));
                }
                done.increase(1);
            });
        })?;
        Ok(Selection { pattern, starts, sources })
    }

    /// Copies the part's values out of the whole's. It allocates nothing on the device.
    pub fn copy(&self, whole: &Reals, part: &Reals) -> Result<()> {
        if self.copy_on_host::<u64>(whole, part).or_else(|| self.copy_on_host::<u32>(whole, part)).is_some() {
            return Ok(());
        }
        let runs = self.sources.len();
        let lanes = if part.len() >= runs * LANES as usize { LANES } else { 1 };
        whole.device().for_each("copy_runs", runs * lanes as usize, |thread| {
            let lanes = uniform(lanes);
            let (run, lane) = (thread / lanes, thread % lanes);
            let (start, source) = (self.starts.load(run), self.sources.load(run));
            for_step(lane, self.starts.load(run + 1) - start, lanes, |k| part.store(start + k, whole.load(source + k)));
        })
    }

    /// Copies, unless the device's memory is not the host's or a real has another size than `E`.
    fn copy_on_host<E: bytemuck::Pod + Send + Sync>(&self, whole: &Reals, part: &Reals) -> Option<()> {
        // SAFETY: the caller writes `part`, which is none of the other arrays, and nothing writes those meanwhile.
        let (starts, sources, from, to) = unsafe {
            let to = Some(part).filter(|part| !part.is(whole))?.on_host_mut::<E>()?;
            (self.starts.on_host::<u32>()?, self.sources.on_host::<u32>()?, whole.on_host::<E>()?, to)
        };
        let copy = |run: usize, to: &mut [E]| to.copy_from_slice(&from[sources[run] as usize..][..to.len()]);
        for_segments(whole.device(), to, [sources.len(), RUNS_PER_TASK], |run| starts[run] as usize, copy)
    }
}
