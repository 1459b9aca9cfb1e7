//! Row owners: a group owns a tile of rows, sums it in shared memory, and writes it once.

use bainite_backend::{Adjacency, Ints, Job, NONE, Reals, uniform, uniform_size};
use bainite_error::{Result, ensure, index_count};
use bainite_kernel::{Bool, Expr, Int, Memory, Var, barrier, for_range, for_step, group, thread, when, while_loop};

use super::classes::{Capacity, Tile, capacities};
use super::records::{self, Format, MOST_ROWS, Owner, Records};
use super::{Launches, Mode, Target};
use crate::local::rows::{Row, RowSource};
use crate::plan::Staging;

/// Items whose staged values are interleaved in device memory.
const LANES: u32 = 32;

/// The longest record that is kept in registers, in words.
const SHORT_RECORD: u32 = 6;

/// The most passes over a tile's entries that are unrolled.
const UNROLLED_PASSES: u32 = 16;

/// The sizes of a plan for row owners.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Sizes {
    pub staging: Staging,
    pub rows: u32,
    pub threads: u32,
    pub resident: u32,
    pub ahead: u32,
    pub scratch_bytes: usize,
}

/// The tiles of one launch.
struct Class {
    capacity: Capacity,
    records: Records,
    /// With shared staging, the items around each tile, padded with `NONE`.
    items: Option<Ints>,
}

/// Tiles whose items are staged in device memory together.
struct Chunk {
    /// Absent where they are all of the batch's.
    items: Option<Ints>,
    classes: Vec<Class>,
}

/// Everything that row owners need to know of the mesh.
pub(crate) struct Schedule {
    sizes: Sizes,
    mode: Mode,
    row_nodes: usize,
    pattern: Option<bainite_sparse::Pattern>,
    chunks: Vec<Chunk>,
    scratch: Reals,
}

/// The index of `value` among the ascending `list[start..end]`, whose elements are divided by `divisor`.
fn search(list: &Ints, (start, end): (Int, Int), divisor: Int, value: Int) -> Int {
    let (low, high) = (Var::<Int>::new(start), Var::<Int>::new(end));
    while_loop(
        || low.get().lt(high.get()),
        || {
            let middle = low.get() + (high.get() - low.get()) / 2;
            let is_below = list.load(middle).lt(value * divisor);
            low.set(is_below.select_int(middle + 1, low.get()));
            high.set(is_below.select_int(high.get(), middle));
        },
    );
    low.get() - start
}

impl Schedule {
    /// The schedule for any source of the batch that stages at most as many slots as `source`.
    pub fn new(source: &dyn RowSource, target: &Target, sizes: Sizes, mode: Mode) -> Result<Schedule> {
        let (batch, device, rows) = (source.batch(), source.batch().device(), sizes.rows);
        ensure!(rows <= MOST_ROWS, Invalid, "a tile has at most {MOST_ROWS} rows, and the plan asks for {rows}");
        let around = (sizes.staging == Staging::Shared).then(|| records::items_around(target, rows)).transpose()?;
        let mut tiles = records::tiles(target, rows, around.as_ref())?;
        tiles.retain(|tile| mode == Mode::Overwrite || tile.uses > 0);

        let real = device.precision().bytes();
        let (block, item_bytes) = (target.pattern().map_or(0, |p| p.blocks().iter().product()), source.slots() * real);
        let shared_item_bytes = if around.is_some() { item_bytes } else { 0 };
        let capacities = capacities(&tiles, [block * real, shared_item_bytes], device.info().shared_bytes)?;
        let staged_bytes = if sizes.staging == Staging::Global { batch.len * item_bytes } else { 0 };
        let runs: Vec<&[Tile]> = split_evenly(&tiles, staged_bytes.div_ceil(sizes.scratch_bytes));
        let lists = runs.iter().map(|run| (runs.len() > 1).then(|| items_of(target, run, rows)).transpose());
        let lists: Vec<Option<Ints>> = lists.collect::<Result<_>>()?;
        let longest = lists.iter().map(|list| list.as_ref().map_or(batch.len, Ints::len)).fold(0, usize::max);

        let mut chunks = Vec::new();
        for (run, items) in runs.into_iter().zip(lists) {
            let mut classes = Vec::new();
            for (index, &capacity) in capacities.iter().enumerate() {
                let is_member = |tile: &Tile| capacities.iter().position(|other| other.holds(tile)) == Some(index);
                let members: Vec<Tile> = run.iter().copied().filter(is_member).collect();
                if members.is_empty() {
                    continue;
                }
                let position = |tile: Int, item: Int| match (&around, &items) {
                    (Some(around), _) => search(&around.targets, around.range(tile), uniform_size(target.width), item),
                    (_, Some(items)) => search(items, (0.into(), uniform_size(items.len())), 1.into(), item),
                    _ => item,
                };
                let format = Format::new(target, if around.is_some() { capacity.items as usize } else { longest })?;
                let records = Records::new(target, (&members, rows), format, &position)?;
                let items =
                    around.as_ref().map(|around| padded_items(target, around, &members, capacity)).transpose()?;
                classes.push(Class { capacity, records, items });
            }
            chunks.push(Chunk { items, classes });
        }
        let staged = if staged_bytes > 0 { longest.next_multiple_of(LANES as usize) * source.slots() } else { 0 };
        let (scratch, pattern) = (device.allocate(staged)?, target.pattern().cloned());
        Ok(Schedule { sizes, mode, row_nodes: target.uses.rows(), pattern, chunks, scratch })
    }

    pub fn compile(&self, source: &dyn RowSource) -> Result<Launches> {
        let (device, sizes, mut jobs) = (source.batch().device(), self.sizes, Vec::new());
        for chunk in &self.chunks {
            if sizes.staging == Staging::Global && source.slots() > 0 {
                jobs.push(self.stage_job(source, chunk)?);
            }
            for class in &chunk.classes {
                let body = || TileRoutine::new(self, source, chunk, class).trace();
                jobs.push(device.resident_job("own_rows", sizes.threads, sizes.resident, class.records.count, body)?);
            }
        }
        Ok(Launches(jobs))
    }

    fn stage_job(&self, source: &dyn RowSource, chunk: &Chunk) -> Result<Job> {
        let (len, shares) = (chunk.items.as_ref().map_or(source.batch().len, Ints::len), source.shares() as u32);
        let threads =
            index_count(len.next_multiple_of(LANES as usize) as u64 * u64::from(shares), "points of a chunk")?;
        source.batch().device().job("stage_items", 128, threads.div_ceil(128) as usize, || {
            let index = group() * 128 + thread();
            let position = index / (LANES * shares) * LANES + index % LANES;
            when(position.lt(uniform_size(len)), || {
                let (item, first) = (chunk.item(position), first_staged(source, position));
                source.stage(item, index / LANES % shares, &|slot, value| {
                    self.scratch.store(first + slot * LANES, value)
                });
            });
        })
    }
}

impl Chunk {
    fn item(&self, position: Int) -> Int {
        self.items.as_ref().map_or(position, |items| items.load(position))
    }
}

fn first_staged(source: &dyn RowSource, position: Int) -> Int {
    position / LANES * (LANES * source.slots() as u32) + position % LANES
}

/// At most `count` runs of tiles with about equally many uses.
fn split_evenly(tiles: &[Tile], count: usize) -> Vec<&[Tile]> {
    let total: u64 = tiles.iter().map(|tile| u64::from(tile.uses)).sum();
    let (share, mut held) = (total.div_ceil(count.max(1) as u64), 0);
    let is_same_run = |tile: &Tile, next: &Tile| {
        held += u64::from(tile.uses);
        let is_full = held >= share && next.uses > 0;
        held = if is_full { 0 } else { held };
        !is_full
    };
    tiles.chunk_by(is_same_run).collect()
}

/// The items that touch a run of tiles.
fn items_of(target: &Target, run: &[Tile], rows: u32) -> Result<Ints> {
    let (first, count) = (run[0].index * rows, (run[run.len() - 1].index + 1 - run[0].index) * rows);
    target.rows.device().filter(target.rows.len() / target.width, |item| {
        let (touches, width) = (Var::<Bool>::new(false), uniform_size(target.width));
        for_range(item * width, item * width + width, |at| {
            touches.set(touches.get() | (target.rows.load(at) - uniform(first)).lt(uniform(count)));
        });
        touches.get()
    })
}

fn padded_items(target: &Target, around: &Adjacency, tiles: &[Tile], capacity: Capacity) -> Result<Ints> {
    let device = around.device();
    let indices: Ints = device.upload(&tiles.iter().map(|tile| tile.index).collect::<Vec<_>>())?;
    device.map("tile_items", tiles.len() * capacity.items as usize, |index| {
        let ((start, end), item) = (around.range(indices.load(index / uniform(capacity.items))), Var::new(NONE));
        let at = start + index % uniform(capacity.items);
        when(at.lt(end), || item.set(around.targets.load(at) / uniform_size(target.width)));
        item.get()
    })
}

/// The routine of one tile, during its trace.
struct TileRoutine<'a> {
    schedule: &'a Schedule,
    source: &'a dyn RowSource,
    chunk: &'a Chunk,
    class: &'a Class,
    /// The unknowns of a row node and of a column node.
    blocks: [u32; 2],
    staged: Memory<Expr>,
    /// Where the rows are summed, and where the matrix has this tile's entries and how many, if it is wanted.
    sums: Option<(Memory<Expr>, Int, Int)>,
}

/// A row of the matrix that a thread has begun to load.
struct Work {
    is_live: Bool,
    owner: Owner,
    component: Int,
    /// Where the row begins among the sums.
    first_sum: Int,
    /// The first records.
    ahead: Vec<Vec<Int>>,
}

impl<'a> TileRoutine<'a> {
    fn new(schedule: &'a Schedule, source: &'a dyn RowSource, chunk: &'a Chunk, class: &'a Class) -> TileRoutine<'a> {
        let (rows, columns) = source.request().locals(source.batch());
        let (blocks, capacity) = ([rows.block as u32, columns.block as u32], class.capacity);
        let staged = match class.items {
            Some(_) => Memory::shared(source.slots() * capacity.stride() as usize),
            None => schedule.scratch.memory(),
        };
        let sums = schedule.pattern.as_ref().filter(|_| source.request().matrix).map(|_| {
            let ((first, len), block) = (class.records.entries(group()), blocks[0] * blocks[1]);
            let in_shared = capacity.entries.map(|entries| Memory::shared((entries * block) as usize));
            (in_shared.unwrap_or_else(|| source.batch().arguments.matrix.memory()), first * block, len * block)
        });
        TileRoutine { schedule, source, chunk, class, blocks, staged, sums }
    }

    fn trace(&self) {
        let Sizes { rows, threads, .. } = self.schedule.sizes;
        let rounds = (rows * self.blocks[0]).div_ceil(threads);
        // The schedule is asked for first, so that it arrives while the items are computed.
        let early: Vec<Work> =
            (0..if rounds <= 2 { rounds } else { 0 }).map(|round| self.begin(round.into())).collect();
        self.clear_sums();
        self.stage_items();
        barrier();
        early.iter().for_each(|work| self.sum_row(work));
        for_range(early.len() as u32, rounds, |round| self.sum_row(&self.begin(round)));
        if self.sums.is_some() && self.class.capacity.entries.is_some() {
            barrier();
            self.write_sums();
        }
    }

    /// Runs `body` for each of the tile's entries, a few to a thread at a time so that their accesses overlap.
    fn for_entries(&self, len: Int, body: impl Fn(Int)) {
        let (threads, block) = (self.schedule.sizes.threads, self.blocks[0] * self.blocks[1]);
        let passes = self.class.capacity.entries.map_or(u32::MAX, |entries| (entries * block).div_ceil(threads));
        let some = |first: Int, count: u32| {
            (0..count).map(|k| first + k * threads).for_each(|entry| when(entry.lt(len), || body(entry)));
        };
        match passes {
            ..=UNROLLED_PASSES => some(thread(), passes),
            _ => for_step(thread(), len, 4 * threads, |first| some(first, 4)),
        }
    }

    fn clear_sums(&self) {
        match self.sums {
            Some((sums, _, len)) if self.class.capacity.entries.is_some() => {
                self.for_entries(len, |e| sums.store(e, 0.0))
            }
            Some((matrix, first, len)) if self.schedule.mode == Mode::Overwrite => {
                self.for_entries(len, |e| matrix.store(first + e, 0.0));
            }
            _ => {}
        }
    }

    fn write_sums(&self) {
        if let Some((sums, first, len)) = self.sums {
            self.for_entries(len, |entry| {
                self.put(self.source.batch().arguments.matrix.memory(), first + entry, sums.load(entry))
            });
        }
    }

    fn put(&self, array: Memory<Expr>, index: Int, value: Expr) {
        match self.schedule.mode {
            Mode::Overwrite => array.store(index, value),
            Mode::Add => array.accumulate(index, value),
        }
    }

    fn tile_item(&self, items: &Ints, position: Int) -> Int {
        items.load(group() * self.class.capacity.items + position)
    }

    fn stage_items(&self) {
        let Some(items) = &self.class.items else { return };
        let (capacity, threads) = (self.class.capacity, self.schedule.sizes.threads);
        let (shares, stride) = (self.source.shares() as u32, capacity.stride());
        for_range(0, (capacity.items * shares).div_ceil(threads), |round| {
            let index = round * threads + thread();
            when(index.lt(capacity.items * shares), || {
                let (position, share) =
                    if shares == 1 { (index, 0.into()) } else { (index % capacity.items, index / capacity.items) };
                let item = self.tile_item(items, position);
                let store = |slot: Int, value: Expr| self.staged.store(slot * stride + position, value);
                when(item.differs(NONE), || self.source.stage(item, share, &store));
            });
        });
    }

    fn record(&self, owner: Owner, k: Int) -> Vec<Int> {
        let (records, k) = (&self.class.records, k.min(owner.uses.max(1) - 1));
        let words = if records.format.words <= SHORT_RECORD { records.format.words } else { 0 };
        (0..words).map(|word| records.word(owner, k, word.into())).collect()
    }

    fn begin(&self, round: Int) -> Work {
        let Sizes { rows, threads, ahead, .. } = self.schedule.sizes;
        // Odd rounds run backwards, which pairs rows of many uses with rows of few.
        let index = round * threads + (round % 2).equals(0).select_int(thread(), Int::from(threads - 1) - thread());
        let owner = self.class.records.owner(group(), index % rows);
        let component = if self.blocks[0] == 1 { 0.into() } else { index / rows };
        let row_nodes = uniform_size(self.schedule.row_nodes);
        let first_sum = self.schedule.pattern.as_ref().zip(self.sums).map_or(0.into(), |(pattern, (_, first, _))| {
            let start = pattern.row(owner.row.min(row_nodes - 1)).entry(0.into(), component, 0);
            if self.class.capacity.entries.is_some() { start - first } else { start }
        });
        let is_live = index.lt(rows * self.blocks[0]) & owner.row.lt(row_nodes);
        Work { is_live, owner, component, first_sum, ahead: (0..ahead).map(|k| self.record(owner, k.into())).collect() }
    }

    fn sum_row(&self, work: &Work) {
        when(work.is_live, || {
            let total = Var::<Expr>::new(0.0);
            let as_vars = |record: &Vec<Int>| record.iter().map(|&word| Var::new(word)).collect();
            let window: Vec<Vec<Var<Int>>> = work.ahead.iter().map(as_vars).collect();
            for_range(0, work.owner.uses, |k| {
                let mut records: Vec<Vec<Int>> =
                    window.iter().map(|vars| vars.iter().map(|var| var.get()).collect()).collect();
                records.push(self.record(work.owner, k + window.len() as u32));
                window.iter().flatten().zip(records[1..].iter().flatten()).for_each(|(var, &word)| var.set(word));
                let word = |index: Int| match index.constant().and_then(|index| records[0].get(index as usize)) {
                    Some(&word) => word,
                    None => self.class.records.word(work.owner, k, index),
                };
                self.add_use(work, &word, total);
            });
            if self.source.request().vector {
                let row = work.owner.row * self.blocks[0] + work.component;
                self.put(self.source.batch().arguments.vector.memory(), row, total.get());
            }
        });
    }

    fn add_use(&self, work: &Work, word: &dyn Fn(Int) -> Int, total: Var<Expr>) {
        let format = self.class.records.format;
        let position = format.position(word);
        let (item, first, stride) = match &self.class.items {
            Some(items) => (self.tile_item(items, position), position, self.class.capacity.stride()),
            None => (self.chunk.item(position), first_staged(self.source, position), LANES),
        };
        let add_entries = |entries: &[(Int, Expr)]| {
            let Some((sums, ..)) = self.sums else { return };
            let block = self.blocks[1];
            let place = |column: Int| work.first_sum + format.offset(word, column / block) * block + column % block;
            // One cell's columns differ, so several can be loaded before any is stored. Two cells may share some.
            for some in entries.chunks(if self.source.batch().sides.len() == 1 { 12 } else { 1 }) {
                let live =
                    some.iter().filter(|entry| !entry.1.is_zero()).map(|&(column, value)| (place(column), value));
                let added: Vec<(Int, Expr)> = live.map(|(at, value)| (at, sums.load(at) + value)).collect();
                added.into_iter().for_each(|(at, sum)| sums.store(at, sum));
            }
        };
        self.source.row(&Row {
            item,
            node: format.node(word),
            component: work.component,
            staged: &|slot| self.staged.load(first + slot * stride),
            add_vector: &|value| total.increase(value),
            add_entries: &add_entries,
        });
    }
}
