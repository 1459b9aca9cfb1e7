//! From a table of values to the positions of each value.

use bainite_error::{Result, index_count};
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Int, Memory, Var, barrier, for_range, for_step, group, thread, when};

use super::{Adjacency, bits_below, host, uniform_size};
use crate::Ints;

/// The threads that order one row, and the rows of one group.
const LANES: u32 = 16;
const TEAMS: u32 = 8;
/// The longest row that is ordered in shared memory.
const SHORT: u32 = 255;

impl Adjacency {
    /// For each value below `rows`, the positions in `table` that hold it, ascending. Other values, such as
    /// [`NONE`](super::NONE), are skipped.
    pub fn invert(table: &Ints, rows: usize) -> Result<Adjacency> {
        index_count(rows as u64, "rows")?;
        if let Some(inverse) = host::invert(table, rows)? {
            return Ok(inverse);
        }
        let device = table.device();
        let counts = device.filled::<Int>(rows, 0)?;
        let for_positions = |name: &str, body: &dyn Fn(Int, Int)| {
            device.for_each(name, table.len(), |position| {
                let row = table.load(position);
                when(row.lt(uniform_size(rows)), || body(position, row));
            })
        };
        for_positions("invert_count", &|_, row| _ = counts.atomic(Atomic::Add, row, 1))?;
        let (starts, total) = device.scan(rows, |row| counts.load(row))?;
        let inverse = Adjacency { starts, targets: device.allocate(total as usize)? };
        counts.copy_from(0, &inverse.starts, 0..rows)?;
        for_positions("invert_fill", &|position, row| {
            inverse.targets.store(counts.atomic(Atomic::Add, row, 1), position);
        })?;
        drop(counts);
        inverse.order_short_rows()?;
        if inverse.longest_row()? > SHORT as usize {
            inverse.order_long_rows(table)?;
        }
        Ok(inverse)
    }

    /// Moves each target to its rank.
    fn order_short_rows(&self) -> Result<()> {
        let job = self.device().job("invert_order", LANES * TEAMS, self.rows().div_ceil(TEAMS as usize), || {
            let (team, lane, rows) = (thread() / LANES, thread() % LANES, uniform_size(self.rows()));
            let row = group() * TEAMS + team;
            let (start, end) = self.range(row.min(rows - 1));
            let len = (row.lt(rows) & (end - start).le(SHORT)).select_int(end - start, 0);
            let (copy, first) = (Memory::<Int>::shared((TEAMS * SHORT) as usize), team * SHORT);
            for_step(lane, len, LANES, |k| copy.store(first + k, self.targets.load(start + k)));
            barrier();
            for_step(lane, len, LANES, |k| {
                let (target, rank) = (copy.load(first + k), Var::<Int>::new(0));
                for_range(0, len, |other| rank.increase(copy.load(first + other).lt(target).to_int()));
                self.targets.store(start + rank.get(), target);
            });
        })?;
        job.run(&[])
    }

    /// Writes the long rows again, from a stable sort of their positions.
    fn order_long_rows(&self, table: &Ints) -> Result<()> {
        let (device, rows) = (self.device(), self.rows());
        let positions = device.filter(table.len(), |position| {
            let (row, rows) = (table.load(position), uniform_size(rows));
            row.lt(rows) & self.row_len(row.min(rows - 1)).gt(SHORT)
        })?;
        let keys = device.map("invert_keys", positions.len(), |k| table.load(positions.load(k)))?;
        let order = device.sort(&keys, bits_below(rows))?;
        let (long_starts, _) = device.scan(rows, |row| {
            let len = self.row_len(row);
            len.gt(SHORT).select_int(len, 0)
        })?;
        device.for_each("invert_long_rows", order.len(), |k| {
            let source = order.load(k);
            let row = keys.load(source);
            self.targets.store(self.starts.load(row) + (k - long_starts.load(row)), positions.load(source));
        })
    }
}
