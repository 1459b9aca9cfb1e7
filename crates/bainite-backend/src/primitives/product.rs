//! The pattern of a sum of sparse products.
//!
//! Rows are counted, then filled. A short row is collected in a hash table in shared memory and ranked there; a row
//! too long for the largest table is collected in a bitmap, one window of columns at a time.

use bainite_error::{Result, ensure, index_count};
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Bool, Int, Memory, Var, barrier, for_range, for_step, group, thread, when, while_loop};

use super::scan::{scan_group, scan_total};
use super::{Adjacency, NONE, host, uniform_size};
use crate::{Device, Ints, uniform};

const GROUP: u32 = 256;
/// The sizes of the hash tables, and the slots for each thread that works on one.
const TABLES: [u32; 3] = [64, 256, 1024];
const SLOTS_PER_LANE: u32 = 8;
/// The most targets of a left row for each slot of its table.
const TERMS_PER_SLOT: u32 = 4;
/// The probes after which counting gives a table up as too full.
const PATIENCE: u32 = 48;
/// The bitmap's words for each thread. An odd number spreads them over the banks of shared memory.
const WORDS: u32 = 15;

/// One product: for each target `t` of a row of `left`, the row `t / divisor` of `right`.
#[derive(Clone, Copy)]
#[allow(missing_docs)]
pub struct Factor<'a> {
    pub left: &'a Adjacency,
    pub divisor: u32,
    pub right: Right<'a>,
}

/// Rows of columns.
#[derive(Clone, Copy)]
pub enum Right<'a> {
    /// Rows of one width.
    Table(&'a Ints, u32),
    /// Rows of any length.
    Lists(&'a Adjacency),
}

/// What a pass does with the rows that it collects.
#[derive(Clone, Copy)]
enum ProductPhase<'a> {
    /// Stores their lengths, or `NONE` for one that does not fit.
    Lengths(&'a Ints),
    Columns(&'a Adjacency),
}

struct SymbolicProduct<'a> {
    device: &'a Device,
    columns: usize,
    factors: &'a [Factor<'a>],
}

impl Adjacency {
    /// For each row, the distinct columns of all factors, ascending. Those not below `columns`, such as
    /// [`NONE`], are skipped.
    pub fn product(device: &Device, rows: usize, columns: usize, factors: &[Factor]) -> Result<Adjacency> {
        index_count(rows as u64 + 1, "rows")?;
        index_count(columns as u64, "columns")?;
        for Factor { left, divisor, right } in factors {
            ensure!(left.rows() == rows, Invalid, "a factor has {} rows in a product of {rows}", left.rows());
            ensure!(*divisor > 0, Invalid, "a factor's divisor is zero");
            device.ensure_same(left.device(), "a factor")?;
            let (Right::Table(targets, _) | Right::Lists(Adjacency { targets, .. })) = *right;
            device.ensure_same(targets.device(), "a factor")?;
        }
        if let Some(product) = host::product(device, rows, columns, factors)? {
            return Ok(product);
        }
        let product = SymbolicProduct { device, columns, factors };
        let starts = device.filled::<Int>(rows + 1, NONE)?;
        let mut pending = device.count_up(rows)?;
        for slots in TABLES {
            if pending.is_empty() {
                break;
            }
            product.collect(Some(slots), &pending, ProductPhase::Lengths(&starts))?;
            pending = device.filter(rows, |row| starts.load(row).equals(NONE))?;
        }
        product.collect(None, &pending, ProductPhase::Lengths(&starts))?;
        let result = Adjacency { targets: device.allocate(scan_total(&starts)? as usize)?, starts };
        let (mut smaller, mut done) = (Some(0), 0);
        for table in TABLES.map(Some).into_iter().chain([None]) {
            let fits = |row: Int, table: Option<u32>| {
                result.row_len(row).le(uniform(table.map_or(NONE, |slots| slots / 4 * 3)))
                    & product.is_light(row, table)
            };
            if done < rows {
                let pending = device.filter(rows, |row| fits(row, table) & !fits(row, smaller))?;
                product.collect(table, &pending, ProductPhase::Columns(&result))?;
                (smaller, done) = (table, done + pending.len());
            }
        }
        Ok(result)
    }
}

impl SymbolicProduct<'_> {
    /// Whether the threads of a table can visit a row's terms in a short time. Any row suits the bitmap.
    fn is_light(&self, row: Int, table: Option<u32>) -> Bool {
        let most = uniform(table.map_or(NONE, |slots| slots * TERMS_PER_SLOT));
        self.factors.iter().fold(Bool::from(true), |all, factor| all & factor.left.row_len(row).le(most))
    }

    fn collect(&self, table: Option<u32>, rows: &Ints, output: ProductPhase) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let job = match table {
            Some(slots) => {
                let groups = rows.len().div_ceil((GROUP * SLOTS_PER_LANE / slots) as usize);
                self.device.job("product_hashed", GROUP, groups, || self.hash_rows(slots, rows, output))
            }
            None => self.device.job("product_long", GROUP, rows.len(), || self.mark_row(rows.load(group()), output)),
        };
        job?.run(&[])
    }

    /// Shares a row's columns, repeats included, among `lanes` threads.
    fn for_columns(&self, row: Int, lanes: u32, body: &dyn Fn(Int)) {
        let (lane, columns) = (thread() % lanes, uniform_size(self.columns));
        let visit = |column: Int| when(column.lt(columns), || body(column));
        for Factor { left, divisor, right } in self.factors {
            let ((start, end), divisor) = (left.range(row), uniform(*divisor));
            match *right {
                Right::Table(table, width) => {
                    let width = uniform(width);
                    for_step(lane, (end - start) * width, lanes, |k| {
                        let target = left.targets.load(start + k / width);
                        when(target.differs(NONE), || visit(table.load(target / divisor * width + k % width)));
                    });
                }
                Right::Lists(lists) => {
                    // Each list starts with a long wait, so as many as possible are read at once, with two columns to a thread.
                    let mean = lists.len().div_ceil(lists.rows().max(1));
                    let inner =
                        uniform(((mean / 2).min(GROUP as usize).next_power_of_two() as u32).clamp(lanes / 8, lanes));
                    for_step(lane / inner, end - start, Int::from(lanes) / inner, |k| {
                        let target = left.targets.load(start + k);
                        when(target.differs(NONE), || {
                            let (first, end) = lists.range(target / divisor);
                            for_step(lane % inner, end - first, inner, |k| visit(lists.targets.load(first + k)));
                        });
                    });
                }
            }
        }
    }

    fn hash_rows(&self, slots: u32, rows: &Ints, output: ProductPhase) {
        let lanes = slots / SLOTS_PER_LANE;
        let (team, lane, teams) = (thread() / lanes, thread() % lanes, GROUP / lanes);
        let (tables, first) = (Memory::<Int>::shared((teams * slots) as usize), team * slots);
        let (index, count) = (group() * teams + team, uniform_size(rows.len()));
        let row = rows.load(index.min(count - 1));
        let is_light = self.is_light(row, Some(slots));
        let (found, failed) = (Var::<Int>::new(0), Var::<Int>::new((!is_light).to_int()));
        let patience = if let ProductPhase::Lengths(_) = output { PATIENCE } else { slots };
        for_step(thread(), teams * slots, GROUP, |slot| tables.store(slot, NONE));
        barrier();
        // Ordered linear probing: slot = min(slot, column), and the greater probes on. Duplicates are dropped.
        let insert = |column: Int| {
            let home = (column * 0x9E37_79B1) >> (32 - slots.ilog2());
            let (carried, probes) = (Var::<Int>::new(column), Var::<Int>::new(0));
            while_loop(
                || carried.get().differs(NONE) & failed.get().equals(0),
                || {
                    let (column, probe) = (carried.get(), probes.get());
                    let held = tables.atomic(Atomic::Min, first + (home + probe) % slots, column);
                    found.increase(held.equals(NONE).to_int());
                    carried.set(held.equals(column).select_int(NONE, held.max(column)));
                    failed.set(probe.ge(patience).to_int());
                    probes.set(probe + 1);
                },
            );
        };
        when(index.lt(count) & is_light, || self.for_columns(row, lanes, &insert));
        match output {
            ProductPhase::Lengths(lengths) => {
                let scratch = Memory::shared(GROUP as usize);
                let len = super::reduce_teams(scratch, lanes, found.get() + (failed.get() << 16), |a, b| a + b);
                when(index.lt(count) & lane.equals(0), || lengths.store(row, len.gt(slots).select_int(NONE, len)));
            }
            ProductPhase::Columns(result) => {
                compact_tables(tables, slots);
                when(index.lt(count), || {
                    let (start, end) = result.range(row);
                    for_step(lane, end - start, lanes, |k| {
                        let (column, rank) = (tables.load(first + k), Var::<Int>::new(0));
                        for_range(first, first + (end - start), |other| {
                            rank.increase(tables.load(other).lt(column).to_int());
                        });
                        result.targets.store(start + rank.get(), column);
                    });
                });
            }
        }
    }

    fn mark_row(&self, row: Int, output: ProductPhase) {
        let (bitmap, next) = (Memory::<Int>::shared((GROUP * WORDS) as usize), Memory::<Int>::shared(1));
        let (window, done) = (Var::<Int>::new(0), Var::<Int>::new(0));
        let for_own_words = |body: &dyn Fn(Int)| for_range(0, WORDS, |word| body(thread() * WORDS + word));
        let mark_window = || {
            let (low, beyond) = (window.get(), Var::<Int>::new(NONE));
            for_own_words(&|word| bitmap.store(word, 0));
            when(thread().equals(0), || next.store(0, NONE));
            barrier();
            self.for_columns(row, GROUP, &|column| {
                let (bit, is_ahead) = (column - low, column.ge(low));
                let is_inside = bit.lt(32 * GROUP * WORDS);
                when(is_ahead & is_inside, || _ = bitmap.atomic(Atomic::Or, bit / 32, Int::from(1) << (bit % 32)));
                beyond.set(beyond.get().min((is_ahead & !is_inside).select_int(column, NONE)));
            });
            next.atomic(Atomic::Min, 0, beyond.get());
            barrier();
            window.set(next.load(0));
            let found = Var::<Int>::new(0);
            for_own_words(&|word| found.increase(bitmap.load(word).count_ones()));
            let (before, total) = scan_group(GROUP, found.get());
            if let ProductPhase::Columns(result) = output {
                let place = Var::<Int>::new(result.starts.load(row) + done.get() + before);
                for_own_words(&|word| {
                    for_set_bits(bitmap.load(word), |bit| {
                        result.targets.store(place.get(), low + word * 32 + bit);
                        place.increase(1);
                    });
                });
            }
            done.increase(total);
        };
        while_loop(|| window.get().differs(NONE), mark_window);
        if let ProductPhase::Lengths(lengths) = output {
            when(thread().equals(0), || lengths.store(row, done.get()));
        }
    }
}

fn for_set_bits(word: Int, body: impl FnOnce(Int)) {
    let rest = Var::<Int>::new(word);
    while_loop(
        || rest.get().differs(0),
        || {
            let bits = rest.get();
            body((bits ^ (bits - 1)).count_ones() - 1);
            rest.set(bits & (bits - 1));
        },
    );
}

/// Moves the columns in each table of `slots` to its front, in any order.
fn compact_tables(tables: Memory<Int>, slots: u32) {
    let lanes = slots / SLOTS_PER_LANE;
    let (team, counts) = (thread() / lanes, Memory::<Int>::shared((GROUP / lanes) as usize));
    when((thread() % lanes).equals(0), || counts.store(team, 0));
    barrier();
    let held = Vec::from_iter((0..SLOTS_PER_LANE).map(|k| tables.load(team * slots + thread() % lanes + k * lanes)));
    let own = held.iter().fold(Int::from(0), |count, column| count + column.differs(NONE).to_int());
    let mut place = team * slots + counts.atomic(Atomic::Add, team, own);
    barrier();
    for column in held {
        when(column.differs(NONE), || tables.store(place, column));
        place = place + column.differs(NONE).to_int();
    }
    barrier();
}
