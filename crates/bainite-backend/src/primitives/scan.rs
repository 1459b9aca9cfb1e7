//! Prefix sums, and selection by them.

use bainite_error::{Result, ensure, index_count};
use bainite_kernel::{Bool, Int, Memory, Var, barrier, for_range, for_step, group, thread, when};

use super::{NONE, host, reduce_teams};
use crate::{Device, Ints, Slot, Uniform};

const GROUP: u32 = 256;
/// The elements of a tile that one thread adds up. An odd number spreads them over the banks of shared memory.
const ITEMS: u32 = 7;
const TILE: u32 = GROUP * ITEMS;
const MOST_GROUPS: u32 = 1024;

fn saturating_add(a: Int, b: Int) -> Int {
    (a + b).lt(a).select_int(NONE, a + b)
}

/// The sum of `value` over the earlier threads of a group of `size`, and over all. Every thread calls it, and passes a
/// barrier before it calls it again.
pub(super) fn scan_group(size: u32, value: Int) -> (Int, Int) {
    let scratch = Memory::<Int>::shared(2 * size as usize);
    let (mut sum, mut half) = (value, 0);
    for step in (0..size.ilog2()).map(|power| 1 << power) {
        scratch.store(thread() + half, sum);
        barrier();
        sum = sum + thread().ge(step).select_int(scratch.load(thread().max(step) - step + half), 0);
        half = size - half;
    }
    scratch.store(thread() + half, sum);
    barrier();
    (sum - value, scratch.load(half + size - 1))
}

/// The arguments of a scan's two routines. A multigrid's set-up scans some fifty times, so those are traced only once.
struct ScanArguments {
    data: Slot<Int>,
    /// The sum of each group's tiles.
    sums: Slot<Int>,
    count: Uniform<Int>,
    tiles: Uniform<Int>,
    /// The tiles of a group.
    rounds: Uniform<Int>,
    last_group: Uniform<Int>,
}

impl ScanArguments {
    fn new() -> ScanArguments {
        let ([data, sums], [count, tiles, rounds, last_group]) =
            ([0, 1].map(Slot::kept), [2, 3, 4, 5].map(Uniform::kept));
        ScanArguments { data, sums, count, tiles, rounds, last_group }
    }

    /// Runs `body` with the start and the length of each of the group's tiles.
    fn for_tiles(&self, body: impl FnOnce(Int, Int)) {
        let rounds = self.rounds.get();
        for_range(group() * rounds, (group() * rounds + rounds).min(self.tiles.get()), |tile| {
            body(tile * TILE, (self.count.get() - tile * TILE).min(TILE));
        });
    }

    fn sum_tiles(&self) {
        let sum = Var::<Int>::new(0);
        self.for_tiles(|first, len| {
            for_step(thread(), len, GROUP, |k| sum.set(saturating_add(sum.get(), self.data.load(first + k))));
        });
        let sum = reduce_teams(Memory::shared(GROUP as usize), GROUP, sum.get(), saturating_add);
        when(thread().equals(0), || self.sums.store(group(), sum));
    }

    fn scan_tiles(&self) {
        let ScanArguments { data, sums, .. } = self;
        let (carry, scratch) = (Var::<Int>::new(0), Memory::shared(GROUP as usize));
        for_step(thread(), group(), GROUP, |k| carry.set(saturating_add(carry.get(), sums.load(k))));
        reduce_teams(scratch, GROUP, carry.get(), saturating_add);
        barrier();
        carry.set(scratch.load(0));
        when(thread().equals(0) & group().equals(self.last_group.get()), || {
            data.store(self.count.get(), saturating_add(carry.get(), sums.load(group())));
        });
        let tile = Memory::<Int>::shared(TILE as usize);
        self.for_tiles(|first, len| {
            for k in (0..ITEMS).map(|item| thread() + item * GROUP) {
                tile.store(k, k.lt(len).select_int(data.load(first + k.min(len - 1)), 0));
            }
            barrier();
            let own: Vec<Int> = (0..ITEMS).map(|item| tile.load(thread() * ITEMS + item)).collect();
            let (before, total) = scan_group(GROUP, own.iter().fold(Int::from(0), |sum, &value| sum + value));
            let mut sum = carry.get() + before;
            for (item, value) in (0..).zip(own) {
                tile.store(thread() * ITEMS + item, sum);
                sum = sum + value;
            }
            carry.increase(total);
            barrier();
            for_step(thread(), len, GROUP, |k| data.store(first + k, tile.load(k)));
        });
    }
}

/// Replaces all but the last element with the sum of those before it, and the last with the total, or with `NONE` if
/// that overflows.
pub(super) fn scan_in_place(data: &Ints) -> Result<()> {
    if host::scan(data)? {
        return Ok(());
    }
    let (device, count, scan) = (data.device(), (data.len() - 1) as u32, ScanArguments::new());
    let tiles = count.div_ceil(TILE);
    let rounds = tiles.div_ceil(MOST_GROUPS).max(1);
    let groups = tiles.div_ceil(rounds).max(1);
    let sums = device.allocate::<Int>(groups as usize)?;
    let bindings = [
        scan.data.bind(data),
        scan.sums.bind(&sums),
        scan.count.bind(count),
        scan.tiles.bind(tiles),
        scan.rounds.bind(rounds),
        scan.last_group.bind(groups - 1),
    ];
    let sum_tiles = device.kept_job("scan_sums", GROUP, || ScanArguments::new().sum_tiles())?;
    let scan_tiles = device.kept_job("scan_tiles", GROUP, || ScanArguments::new().scan_tiles())?;
    sum_tiles.run_groups(groups, &bindings)?;
    scan_tiles.run_groups(groups, &bindings)
}

/// Scans in place and gives the total.
pub(super) fn scan_total(data: &Ints) -> Result<u32> {
    scan_in_place(data)?;
    let total = data.get(data.len() - 1)?;
    ensure!(total != NONE, TooLarge, "the problem has more entries than 32-bit indices can address");
    Ok(total)
}

#[doc(hidden)]
impl Device {
    /// For each integer up to and including `count`, the sum of `value` over those below it; and the last such sum.
    pub fn scan(&self, count: usize, value: impl FnOnce(Int) -> Int) -> Result<(Ints, u32)> {
        index_count(count as u64, "values to add up")?;
        let sums = self.allocate(count + 1)?;
        self.for_each("scan_values", count, |i| sums.store(i, value(i)))?;
        let total = scan_total(&sums)?;
        Ok((sums, total))
    }

    /// The integers below `count`, in ascending order.
    pub fn count_up(&self, count: usize) -> Result<Ints> {
        self.map("count_up", count, |i| i)
    }

    /// The integers below `count` that pass, in ascending order.
    pub fn filter(&self, count: usize, passes: impl FnOnce(Int) -> Bool) -> Result<Ints> {
        let (places, total) = self.scan(count, |i| passes(i).to_int())?;
        let passed = self.allocate(total as usize)?;
        self.for_each("filter", if total == 0 { 0 } else { count }, |i| {
            let place = places.load(i);
            when(places.load(i + 1).differs(place), || passed.store(place, i));
        })?;
        Ok(passed)
    }
}
