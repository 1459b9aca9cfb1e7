//! The routine of one tile of rows.

use bainite_backend::{NONE, uniform_size};
use bainite_kernel::{Bool, Expr, Int, Memory, Var, barrier, for_range, for_step, group, thread, when};

use super::records::Owner;
use super::{Chunk, Class, Schedule, first_staged, interleaved, node_slots};
use crate::local::nodal::NodeArray;
use crate::local::rows::{Row, RowSource};
use crate::plan::Staging;
use crate::skeleton::Mode;

/// The longest record that is kept in registers, in words.
const SHORT_RECORD: u32 = 6;

/// The entries that a thread moves at a time, so that its accesses overlap.
const BURST: u32 = 8;

/// The most rounds whose first loads are issued before anything waits.
const EARLY_ROUNDS: u32 = 4;

struct Tile<'a> {
    schedule: &'a Schedule,
    source: &'a dyn RowSource,
    chunk: &'a Chunk,
    class: &'a Class,
    /// The unknowns of a row node and of a column node.
    blocks: [u32; 2],
    staged: Memory<Expr>,
    sums: Option<Sums>,
}

/// Where the matrix's rows are summed.
#[derive(Clone, Copy)]
struct Sums {
    memory: Memory<Expr>,
    /// Its length if it is shared memory; otherwise it is the matrix.
    shared_len: Option<u32>,
    /// The tile's first entry in the matrix, and the number of its entries.
    first: Int,
    len: Int,
}

/// A row that a thread has begun to load.
#[derive(Clone, Copy)]
struct Work {
    is_live: Bool,
    owner: Owner,
    component: Int,
}

pub(super) fn trace(schedule: &Schedule, source: &dyn RowSource, chunk: &Chunk, class: &Class) {
    let tile = Tile::new(schedule, source, chunk, class);
    let rounds = (schedule.sizes.rows * tile.blocks[0]).div_ceil(schedule.sizes.threads);
    // Loads come in the order of their dependence, each level at once: a chain of them would set the pace.
    let listed = tile.load_list();
    let early: Vec<Work> = (0..if rounds <= 2 { rounds } else { 0 }).map(|round| tile.begin(round.into())).collect();
    tile.clear_sums();
    let records: Vec<_> = early.iter().map(|work| tile.first_records(work)).collect();
    tile.stage(&listed);
    barrier();
    early.iter().zip(records).for_each(|(work, records)| tile.sum_row(work, &records));
    for_range(early.len() as u32, rounds, |round| {
        let work = tile.begin(round);
        tile.sum_row(&work, &tile.first_records(&work));
    });
    tile.write_sums();
}

impl<'a> Tile<'a> {
    fn new(schedule: &'a Schedule, source: &'a dyn RowSource, chunk: &'a Chunk, class: &'a Class) -> Tile<'a> {
        let (rows, columns) = source.request().locals(source.batch());
        let (blocks, capacity) = ([rows.block as u32, columns.block as u32], class.capacity);
        let staged = match schedule.sizes.staging {
            Staging::Global => schedule.scratch.memory(),
            Staging::Shared => Memory::shared(source.slots() * capacity.stride() as usize),
            Staging::Recomputed => Memory::shared(node_slots(source) * capacity.stride() as usize),
        };
        let sums = schedule.pattern.as_ref().filter(|_| source.request().matrix).map(|_| {
            let ((first, len), block) = (class.records.entries(group()), blocks[0] * blocks[1]);
            let shared_len = capacity.entries.map(|entries| (entries * block).max(1));
            let matrix = || source.batch().arguments.matrix.memory();
            let memory = shared_len.map_or_else(matrix, |len| Memory::shared(len as usize));
            Sums { memory, shared_len, first: first * block, len: len * block }
        });
        Tile { schedule, source, chunk, class, blocks, staged, sums }
    }

    fn threads(&self) -> u32 {
        self.schedule.sizes.threads
    }

    /// Runs `body` on bursts of the thread's share of `0..len`. A burst may reach past the end only where it says so.
    fn bursts(&self, len: u32, body: impl Fn(&[(Int, Bool)])) {
        let (threads, whole) = (self.threads(), len / (BURST * self.threads()));
        let burst = |first: Int| (0..BURST).map(move |k| first + k * threads + thread());
        for_range(0, whole, |round| {
            body(&burst(round * (BURST * threads)).map(|e| (e, true.into())).collect::<Vec<_>>())
        });
        let done = whole * BURST * threads;
        let inside =
            |(k, entry): (u32, Int)| (entry, if done + (k + 1) * threads <= len { true.into() } else { entry.lt(len) });
        body(&(0..(len - done).div_ceil(threads)).zip(burst(done.into())).map(inside).collect::<Vec<_>>());
    }

    fn clear_sums(&self) {
        match self.sums {
            Some(Sums { memory, shared_len: Some(len), .. }) => self.bursts(len, |entries| {
                entries.iter().for_each(|&(entry, is_inside)| when(is_inside, || memory.store(entry, 0.0)));
            }),
            Some(Sums { memory, first, len, .. }) if self.schedule.mode == Mode::Overwrite => {
                for_step(thread(), len, self.threads(), |entry| memory.store(first + entry, 0.0));
            }
            _ => {}
        }
    }

    fn write_sums(&self) {
        let Some(Sums { memory, shared_len: Some(capacity), first, len }) = self.sums else { return };
        barrier();
        self.bursts(capacity, |entries| {
            let load = |&(entry, is_inside): &(Int, Bool)| memory.load(is_inside.select_int(entry, 0));
            for (&(entry, _), value) in entries.iter().zip(entries.iter().map(load).collect::<Vec<_>>()) {
                when(entry.lt(len), || self.put(self.source.batch().arguments.matrix.memory(), first + entry, value));
            }
        });
    }

    fn put(&self, array: Memory<Expr>, index: Int, value: Expr) {
        match self.schedule.mode {
            Mode::Overwrite => array.store(index, value),
            Mode::Add => array.accumulate(index, value),
        }
    }

    /// The item or the node at a position of the tile's list.
    fn listed(&self, position: Int) -> Int {
        self.class.staged.as_ref().map_or(position, |list| list.load(group() * self.class.capacity.staged + position))
    }

    /// The pieces of work that staging has, and the rounds in which the threads do them.
    fn staging_tasks(&self) -> (u32, u32) {
        let shares = if self.schedule.sizes.staging == Staging::Shared { self.source.shares() as u32 } else { 1 };
        let tasks = self.class.capacity.staged * shares;
        (tasks, tasks.div_ceil(self.threads()))
    }

    /// What the thread stages in a round: its position, its share, and the item or node, which may be `NONE`.
    fn staging_task(&self, round: Int) -> [Int; 3] {
        let (task, tasks, capacity) =
            (round * self.threads() + thread(), self.staging_tasks().0, self.class.capacity.staged);
        let own = task.min(tasks - 1);
        let (position, share) = if tasks == capacity { (own, 0.into()) } else { (own % capacity, own / capacity) };
        [position, share, task.lt(tasks).select_int(self.listed(position), NONE)]
    }

    /// The first rounds' staging tasks.
    fn load_list(&self) -> Vec<[Int; 3]> {
        let most = if self.schedule.sizes.staging == Staging::Shared { 1 } else { EARLY_ROUNDS };
        (0..self.staging_tasks().1.min(most)).map(|round| self.staging_task(round.into())).collect()
    }

    fn stage(&self, early: &[[Int; 3]]) {
        let (rounds, stride) = (self.staging_tasks().1, self.class.capacity.stride());
        if self.schedule.sizes.staging == Staging::Recomputed {
            self.stage_nodes(early);
            for_range(early.len() as u32, rounds, |round| self.stage_nodes(&[self.staging_task(round)]));
        } else if let [first] = early {
            // One copy of the kernel serves all rounds, each of which asks for the next one's item.
            let task = first.map(Var::<Int>::new);
            for_range(0, rounds, |round| {
                let [position, share, item] = task.map(Var::get);
                when((rounds > 1).into(), || {
                    task.iter().zip(self.staging_task(round + 1)).for_each(|(var, next)| var.set(next))
                });
                let share = if self.source.shares() == 1 { 0.into() } else { share };
                let store = |slot: Int, value: Expr| self.staged.store(slot * stride + position, value);
                when(item.differs(NONE), || self.source.stage(item, share, &store));
            });
        }
    }

    /// Each staged component at a node, in the order of the slots.
    fn node_slots(&self) -> Vec<(NodeArray, usize)> {
        let components = |array| (0..self.source.batch().components_at_node(array)).map(move |c| (array, c));
        self.source.node_arrays().into_iter().flat_map(components).collect()
    }

    fn stage_nodes(&self, tasks: &[[Int; 3]]) {
        let (slots, stride) = (self.node_slots(), self.class.capacity.stride());
        let load = |&[.., node]: &[Int; 3]| -> Vec<Expr> {
            let node = node.equals(NONE).select_int(0, node);
            slots.iter().map(|&(array, component)| self.source.batch().load_at_node(array, node, component)).collect()
        };
        for (&[position, _, node], values) in tasks.iter().zip(tasks.iter().map(load).collect::<Vec<_>>()) {
            let store = |(slot, value): (u32, Expr)| self.staged.store(position + slot * stride, value);
            when(node.differs(NONE), || (0..).zip(values).for_each(store));
        }
    }

    fn begin(&self, round: Int) -> Work {
        let (rows, threads) = (self.schedule.sizes.rows, self.threads());
        // Odd rounds run backwards, which pairs rows of many uses with rows of few.
        let index = round * threads + (round % 2).equals(0).select_int(thread(), Int::from(threads - 1) - thread());
        let owner = self.class.records.owner(group(), index % rows);
        let component = if self.blocks[0] == 1 { 0.into() } else { index / rows };
        let is_live = index.lt(rows * self.blocks[0]) & owner.row.lt(uniform_size(self.schedule.row_nodes));
        Work { is_live, owner, component }
    }

    /// The words of a row's `k`th record that are kept in registers, or those of its last.
    fn record(&self, owner: Owner, k: Int) -> Vec<Int> {
        let (records, k) = (&self.class.records, k.min(owner.uses.max(1) - 1));
        let words = if records.format.hot_words <= SHORT_RECORD { records.format.hot_words } else { 0 };
        (0..words).map(|word| records.word(owner, k, word.into())).collect()
    }

    fn first_records(&self, work: &Work) -> Vec<Vec<Int>> {
        (0..self.schedule.sizes.ahead).map(|k| self.record(work.owner, k.into())).collect()
    }

    /// Where a row begins among the sums.
    fn first_sum(&self, Work { owner, component, .. }: &Work) -> Int {
        let (Some(pattern), Some(sums)) = (&self.schedule.pattern, self.sums) else { return 0.into() };
        let in_tile = (owner.start * self.blocks[0] + *component * pattern.row(owner.row).len) * self.blocks[1];
        if sums.shared_len.is_some() { in_tile } else { sums.first + in_tile }
    }

    fn sum_row(&self, work: &Work, first_records: &[Vec<Int>]) {
        when(work.is_live, || {
            let (total, first_sum) = (Var::<Expr>::new(0.0), self.first_sum(work));
            let as_vars = |record: &Vec<Int>| record.iter().map(|&word| Var::new(word)).collect();
            let window: Vec<Vec<Var<Int>>> = first_records.iter().map(as_vars).collect();
            for_range(0, work.owner.uses, |k| {
                let mut records: Vec<Vec<Int>> =
                    window.iter().map(|vars| vars.iter().map(|var| var.get()).collect()).collect();
                records.push(self.record(work.owner, k + window.len() as u32));
                window.iter().flatten().zip(records[1..].iter().flatten()).for_each(|(var, &word)| var.set(word));
                let word = |index: Int| match index.constant().and_then(|index| records[0].get(index as usize)) {
                    Some(&word) => word,
                    None => self.class.records.word(work.owner, k, index),
                };
                self.add_use(work, &word, &|value| total.increase(value), &|entries| {
                    self.add_entries(first_sum, k, &word, entries)
                });
            });
            if self.source.request().vector {
                let row = work.owner.row * self.blocks[0] + work.component;
                self.put(self.source.batch().arguments.vector.memory(), row, total.get());
            }
        });
    }

    /// Adds the entries of a row's `k`th use.
    fn add_entries(&self, first_sum: Int, k: Int, word: &dyn Fn(Int) -> Int, entries: &[(Int, Expr)]) {
        let Some(Sums { memory, shared_len, .. }) = self.sums else { return };
        let (format, block) = (self.class.records.format, self.blocks[1]);
        let place = |column: Int| first_sum + format.offset(word, column / block) * block + column % block;
        let live: Vec<_> = entries.iter().filter(|entry| !entry.1.is_zero()).collect();
        // One cell's columns differ, so several can be loaded before any is stored. Two cells may share some.
        if self.source.batch().sides.len() > 1 {
            return live.iter().for_each(|(column, value)| memory.accumulate(place(*column), *value));
        }
        for some in live.chunks(12) {
            let sums: Vec<(Int, Var<Expr>)> =
                some.iter().map(|(column, value)| (place(*column), Var::new(*value))).collect();
            when(shared_len.map_or(true.into(), |_| k.gt(0)), || {
                sums.iter().for_each(|(at, sum)| sum.increase(memory.load(*at)))
            });
            sums.iter().for_each(|(at, sum)| memory.store(*at, sum.get()));
        }
    }

    fn add_use(
        &self,
        work: &Work,
        word: &dyn Fn(Int) -> Int,
        add_vector: &dyn Fn(Expr),
        add_entries: &dyn Fn(&[(Int, Expr)]),
    ) {
        let (format, staging) = (self.class.records.format, self.schedule.sizes.staging);
        let (position, slots) = (format.position(word), self.node_slots());
        let (item, first, stride) = match staging {
            Staging::Global => {
                (self.chunk.item(position), first_staged(self.source, position), interleaved(self.source))
            }
            Staging::Shared => (self.listed(position), position, self.class.capacity.stride()),
            Staging::Recomputed => (position, position, self.class.capacity.stride()),
        };
        let at_node = |array: NodeArray, node: Int, component: usize| {
            let slot = slots.iter().position(|&slot| slot == (array, component))?;
            Some(self.staged.load(format.staged_node(word, node) + slot as u32 * stride))
        };
        self.source.row(&Row {
            item,
            node: format.node(word),
            component: work.component,
            staged: &|slot| self.staged.load(first + slot * stride),
            nodes: Some(&at_node),
            add_vector,
            add_entries,
        });
    }
}
