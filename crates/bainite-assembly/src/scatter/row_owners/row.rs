//! The second phase of a tile: a thread sums its row over the items that touch it.
//!
//! ```text
//! for each record (item, local row i, offsets) of the row:
//!     sums[row start + offsets[j]] += element matrix[i][j], for each j
//!     vector entry += element vector[i]
//! ```
//!
//! In a team of n threads, member m takes the records m, m + n, m + 2n, …

use std::cell::RefCell;

use bainite_backend::uniform_size;
use bainite_kernel::{Bool, Expr, Int, Memory, Var, barrier, for_range, group, thread, when};
use bainite_sparse::NodeRow;

use super::format::Words;
use super::records::OwnedRow;
use super::tile::{MatrixSums, Tile};
use super::{first_staged, interleaved, node_values};
use crate::local::nodal::NodeArray;
use crate::local::rows::{Entries, Row};
use crate::plan::Staging;

/// The most words of a record that are prefetched into registers. Longer records are read where they are used.
const SHORT_RECORD: u32 = 6;

/// The sums that are loaded together before any is stored, so that the loads overlap.
const SUMS_AT_ONCE: usize = 12;

/// The pairs of components that a team adds between two barriers. Tuned: more take too many registers.
const PAIRS_AT_ONCE: usize = 3;

/// One thread's part in a block row: one scalar row, or in a team all scalar rows for some of the items.
pub(super) struct RowTask {
    /// False for a spare thread, and past the last row.
    is_live: Bool,
    row: OwnedRow,
    /// The first scalar row within the block row.
    component: Int,
    /// The thread's index in its team.
    member: Int,
}

/// What a thread keeps in registers while it loops over the records of its task.
struct RowSum<'a> {
    tile: &'a Tile<'a>,
    task: &'a RowTask,
    /// For each of its scalar rows: the vector's entry, and where the row starts among the matrix's sums.
    vector: Vec<Var<Expr>>,
    row_starts: Vec<Int>,
    /// The words of its next records.
    prefetched: Vec<Vec<Var<Int>>>,
    /// The values at the row's own mesh node, if it keeps them.
    own_node: Vec<Expr>,
    /// Where a scalar's diagonal entry lies, and its sum, if every record has that first.
    diagonal: Option<(Var<Int>, Var<Expr>)>,
}

/// The record of one trip of that loop.
struct Record {
    /// Its index among the row's records, and that index limited to the last one.
    k: Int,
    clamped_k: Int,
    /// False for a member of a team that has run out of records, and only keeps pace with the barriers.
    is_live: Bool,
    prefetched: Vec<Int>,
}

impl Tile<'_> {
    /// The scalar rows of one task.
    fn rows_per_task(&self) -> u32 {
        if self.sizes.team > 0 { self.block_sizes[0] } else { 1 }
    }

    fn team_size(&self) -> u32 {
        self.sizes.team.max(1)
    }

    pub fn row_task_count(&self) -> u32 {
        self.sizes.rows * self.block_sizes[0] / self.rows_per_task() * self.team_size()
    }

    /// Loads the header of the thread's row in a round.
    pub fn row_task(&self, round: Int) -> RowTask {
        let (rows, threads) = (self.sizes.rows, self.sizes.threads);
        // Rows are sorted by their number of items. Odd rounds run backwards, so that a long row is paired with a short.
        let index = round * threads + (round % 2).equals(0).select_int(thread(), Int::from(threads - 1) - thread());
        let row = self.class.records.row(group(), index % rows);
        let within_row = if self.row_task_count() == rows { 0.into() } else { index / rows };
        let (component, member) = if self.sizes.team > 0 { (0.into(), within_row) } else { (within_row, 0.into()) };
        let is_live = index.lt(self.row_task_count()) & row.index.lt(uniform_size(self.owners.block_rows));
        RowTask { is_live, row, component, member }
    }

    /// The index of the record that a thread takes on a trip of its loop.
    fn record_index(&self, task: &RowTask, trip: Int) -> Int {
        trip * self.team_size() + task.member
    }

    /// Loads the record of a trip, or past the end the last one. A long record gives no words.
    fn prefetch(&self, task: &RowTask, trip: Int) -> Vec<Int> {
        let (records, k) = (&self.class.records, task.row.clamp(self.record_index(task, trip)));
        let words = if records.format.hot_words <= SHORT_RECORD { records.format.hot_words } else { 0 };
        (0..words).map(|word| records.word(task.row, k, word.into())).collect()
    }

    /// Loads the records of the first trips, for [`sum_row`](Tile::sum_row).
    pub fn first_records(&self, task: &RowTask) -> Vec<Vec<Int>> {
        (0..self.sizes.ahead).map(|trip| self.prefetch(task, trip.into())).collect()
    }

    /// Adds a task's items to the matrix's sums, and writes its entries of the vector.
    pub fn sum_row(&self, task: &RowTask, first_records: &[Vec<Int>]) {
        // Teams meet at barriers, so then every thread loops as long as the tile's longest row needs, which is its first.
        let (team, is_team) = (self.team_size(), self.team_size() > 1);
        let items = if is_team { self.class.records.row(group(), 0.into()).items } else { task.row.items };
        when(task.is_live | is_team, || {
            let sum = RowSum::new(self, task, first_records);
            for_range(0, (items + (team - 1)) / team, |trip| sum.add_item(&sum.next_record(trip)));
            if let Some(((at, value), sums)) = sum.diagonal.zip(self.sums) {
                let has_items = task.is_live & task.member.lt(task.row.items);
                sum.member_by_member(has_items, || sums.memory.accumulate(at.get(), value.get()));
            }
            when(self.source.request().vector.into(), || sum.write_vector());
        });
    }

    /// Where one scalar row of a block row starts among the matrix's sums.
    fn row_start(&self, row: OwnedRow, component: Int) -> Int {
        let (Some(pattern), Some(sums)) = (&self.owners.pattern, self.sums) else { return 0.into() };
        let NodeRow { start, len, .. } = pattern.row(self.block_row(row.index));
        let before = if sums.shared_len.is_some() { row.start } else { start };
        (before * self.block_sizes[0] + component * len) * self.block_sizes[1]
    }

    /// Loads the values at the mesh node that the row belongs to, if its thread keeps them.
    fn load_own_node(&self, row: OwnedRow) -> Vec<Expr> {
        if !self.owners.is_own_node_first {
            return Vec::new();
        }
        // A row without items may belong to another field, and be no mesh node.
        let (batch, node) = (self.source.batch(), row.items.gt(0).select_int(self.block_row(row.index), 0));
        node_values(self.source).into_iter().map(|(array, c)| batch.load_at_node(array, node, c)).collect()
    }
}

impl<'a> RowSum<'a> {
    fn new(tile: &'a Tile, task: &'a RowTask, first_records: &[Vec<Int>]) -> RowSum<'a> {
        RowSum {
            tile,
            task,
            vector: (0..tile.rows_per_task()).map(|_| Var::new(0.0)).collect(),
            row_starts: (0..tile.rows_per_task()).map(|a| tile.row_start(task.row, task.component + a)).collect(),
            prefetched: first_records.iter().map(|words| words.iter().copied().map(Var::new).collect()).collect(),
            own_node: tile.load_own_node(task.row),
            diagonal: (tile.owners.is_own_node_first && tile.block_sizes == [1, 1] && tile.sums.is_some())
                .then(|| (Var::new(0), Var::new(0.0))),
        }
    }

    /// Takes this trip's record from the front of the queue of prefetched ones, and loads another at its back.
    fn next_record(&self, trip: Int) -> Record {
        let RowSum { tile, task, .. } = *self;
        let k = tile.record_index(task, trip);
        let mut queue: Vec<Vec<Int>> =
            self.prefetched.iter().map(|words| words.iter().map(|word| word.get()).collect()).collect();
        queue.push(tile.prefetch(task, trip + self.prefetched.len() as u32));
        let prefetched = queue.remove(0);
        self.prefetched.iter().flatten().zip(queue.iter().flatten()).for_each(|(var, &word)| var.set(word));
        match tile.team_size() {
            1 => Record { k, clamped_k: k, is_live: true.into(), prefetched },
            _ => Record { k, clamped_k: task.row.clamp(k), is_live: task.is_live & k.lt(task.row.items), prefetched },
        }
    }

    /// One word of a record: from registers if it was prefetched, and otherwise from device memory.
    fn word(&self, record: &Record, index: Int) -> Int {
        let records = &self.tile.class.records;
        let prefetched = index.constant().and_then(|index| record.prefetched.get(index as usize)).copied();
        let stored = prefetched.unwrap_or_else(|| records.word(self.task.row, record.clamped_k, index));
        stored >> records.format.locate(record.clamped_k, index).1
    }

    /// Has the source compute the element row that a record names, from what is staged, and adds it.
    fn add_item(&self, record: &Record) {
        let (tile, words) = (self.tile, |index| self.word(record, index));
        let (format, stride) = (tile.class.records.format, tile.class.capacity.stride());
        let position = format.item_position(&words);
        // Staged real r of the item lies at `first + r * step`.
        let (item, first, step) = match tile.sizes.staging {
            Staging::Global => {
                (tile.chunk.item(position), first_staged(tile.source, position), interleaved(tile.source))
            }
            Staging::Shared => (tile.listed(position), position, stride),
            Staging::Recomputed => (position, position, stride),
        };
        let reals = node_values(tile.source);
        let at_node = |array: NodeArray, node: Int, component: usize| {
            let real = reals.iter().position(|&real| real == (array, component))?;
            let listed = |j: Int| tile.staged.load(tile.at_node(format.node_position(&words, j), real as u32));
            Some(match self.own_node.get(real) {
                Some(&own) => node.equals(0).select(own, listed(node.max(1) - 1)),
                None => listed(node),
            })
        };
        let (waiting, together) = (RefCell::new(Vec::new()), self.pairs_at_once());
        tile.source.row(&Row {
            item,
            block: format.local_row(&words),
            component: self.task.component,
            count: tile.rows_per_task() as usize,
            staged: &|real| tile.staged.load(first + real * step),
            nodes: Some(&at_node),
            add_vector: &|a, value| self.vector[a].increase(record.is_live.select(value, 0.0)),
            add_entries: &|a, entries| {
                let mut waiting = waiting.borrow_mut();
                waiting.push((self.row_starts[a], self.keep_diagonal(record, &words, entries)));
                if waiting.len() == together {
                    self.add_pairs(record, &words, &std::mem::take(&mut *waiting));
                }
            },
        });
        self.add_pairs(record, &words, &waiting.take());
    }

    /// Adds the diagonal entry in registers if it can, and gives the other entries.
    fn keep_diagonal(&self, record: &Record, words: Words, entries: &Entries) -> Vec<(Int, Expr)> {
        let mut others = entries.to_vec();
        if let Some((at, sum)) = self.diagonal {
            at.set(self.row_starts[0] + self.tile.class.records.format.offset(words, 0.into()));
            let own = others.extract_if(.., |entry| entry.0.constant() == Some(0));
            own.for_each(|(_, value)| sum.increase(record.is_live.select(value, 0.0)));
        }
        others
    }

    /// The pairs of components that a team adds at once. They share no entry, so as many members can work together.
    fn pairs_at_once(&self) -> usize {
        if self.tile.source.is_unrolled() && self.tile.team_size() > 1 { PAIRS_AT_ONCE } else { 1 }
    }

    /// Adds the entries of some pairs of components, each with the start of its row.
    fn add_pairs(&self, record: &Record, words: Words, pairs: &[(Int, Vec<(Int, Expr)>)]) {
        let (team, member) = (self.tile.team_size(), self.task.member);
        let add =
            |(row_start, entries): &(Int, Vec<(Int, Expr)>)| self.add_entries(*row_start, record.k, words, entries);
        if pairs.len() <= 1 {
            return pairs.iter().for_each(|pair| self.member_by_member(record.is_live, || add(pair)));
        }
        for_range(0, team, |phase| {
            let turn = (member + team - phase) % team;
            for (k, pair) in (0..).zip(pairs) {
                when(record.is_live & turn.equals(k * team / pairs.len() as u32), || add(pair));
            }
            barrier();
        });
    }

    /// Runs `body` for one member of each team after another, since they add to the same sums.
    fn member_by_member(&self, is_live: Bool, body: impl Fn()) {
        if self.tile.team_size() == 1 {
            return when(is_live, body);
        }
        for_range(0, self.tile.team_size(), |member| {
            when(is_live & self.task.member.equals(member), body);
            barrier();
        });
    }

    /// `sums[row_start + offset(column)] += value` for the `entries` of the row's `k`th item.
    fn add_entries(&self, row_start: Int, k: Int, words: Words, entries: &Entries) {
        let tile = self.tile;
        let Some(MatrixSums { memory, shared_len, .. }) = tile.sums else { return };
        let (format, width) = (tile.class.records.format, tile.block_sizes[1]);
        let address = |column: Int| row_start + format.offset(words, column / width) * width + column % width;
        let nonzero: Vec<_> = entries.iter().filter(|entry| !entry.1.is_zero()).collect();
        // The two cells of a facet may share columns, so each addition must finish before the next starts.
        if tile.source.batch().sides.len() > 1 {
            return nonzero.iter().for_each(|(column, value)| memory.accumulate(address(*column), *value));
        }
        // The sums in shared memory are still zero at a row's first item, so it skips the load.
        let must_load = if shared_len.is_some() && tile.team_size() == 1 { k.gt(0) } else { true.into() };
        for some in nonzero.chunks(SUMS_AT_ONCE) {
            let sums: Vec<(Int, Var<Expr>)> =
                some.iter().map(|(column, value)| (address(*column), Var::new(*value))).collect();
            when(must_load, || sums.iter().for_each(|(at, sum)| sum.increase(memory.load(*at))));
            sums.iter().for_each(|(at, sum)| memory.store(*at, sum.get()));
        }
    }

    /// Adds up each of some values over the thread's team, through shared memory.
    fn sum_over_team(&self, values: &[Expr]) -> Vec<Expr> {
        let (rows, threads, team) = (self.tile.sizes.rows, self.tile.sizes.threads, self.tile.team_size());
        let shared = Memory::<Expr>::shared(values.len() * threads as usize);
        (0_u32..).zip(values).for_each(|(a, &value)| shared.store(thread() + a * threads, value));
        barrier();
        let sum = |a: u32| (0..team).map(|member| shared.load(thread() % rows + member * rows + a * threads)).sum();
        (0..values.len() as u32).map(sum).collect()
    }

    /// Writes the task's entries of the vector. In a team the first member does so for all.
    fn write_vector(&self) {
        let RowSum { tile, task, .. } = *self;
        let (own, is_team): (Vec<Expr>, _) = (self.vector.iter().map(|sum| sum.get()).collect(), tile.team_size() > 1);
        let sums = if is_team { self.sum_over_team(&own) } else { own };
        when(if is_team { task.is_live & task.member.equals(0) } else { true.into() }, || {
            for (a, sum) in (0..).zip(sums) {
                let row = tile.block_row(task.row.index) * tile.block_sizes[0] + task.component + Int::from(a);
                tile.write(tile.source.batch().arguments.vector.memory(), row, sum);
            }
        });
    }
}
