//! A stable radix sort.

use bainite_error::{Result, ensure};
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Int, Memory, barrier, for_range, for_step, group, thread, when};

use super::scan::{scan_group, scan_in_place};
use super::{NONE, host, uniform_size};
use crate::{Device, Ints, Slot, Uniform};

const GROUP: u32 = 128;
const ITEMS: u32 = 15;
const TILE: u32 = GROUP * ITEMS;
const DIGIT_BITS: u32 = 4;
const DIGITS: u32 = 1 << DIGIT_BITS;

/// One pass, which orders keys by one digit.
struct RadixPass {
    count: usize,
    tiles: usize,
    /// For each digit and tile: how many keys there are, and after the scan where they go.
    places: Ints,
    keys: [Slot<Int>; 2],
    order: [Slot<Int>; 2],
    shift: Uniform<Int>,
    mask: Uniform<Int>,
}

impl RadixPass {
    fn digit(&self) -> impl Fn(Int) -> Int + use<> {
        let (shift, mask) = (self.shift.get(), self.mask.get());
        move |key| (key >> shift) & mask
    }

    /// The first key of the group's tile, and how many it has.
    fn tile(&self) -> (Int, Int) {
        (group() * TILE, (uniform_size(self.count) - group() * TILE).min(TILE))
    }

    fn place_of_own_digit(&self) -> Int {
        thread() * uniform_size(self.tiles) + group()
    }

    fn count_digits(&self) {
        let ((first, len), digit) = (self.tile(), self.digit());
        let counts = Memory::<Int>::shared(DIGITS as usize);
        when(thread().lt(DIGITS), || counts.store(thread(), 0));
        barrier();
        for_step(thread(), len, GROUP, |k| {
            counts.atomic(Atomic::Add, digit(self.keys[0].load(first + k)), 1);
        });
        barrier();
        when(thread().lt(DIGITS), || self.places.store(self.place_of_own_digit(), counts.load(thread())));
    }

    /// Orders the tile in shared memory first, so that each digit's keys leave in one run.
    fn scatter(&self) {
        let ((first, len), digit) = (self.tile(), self.digit());
        let [keys, sources] = [(); 2].map(|()| Memory::<Int>::shared(TILE as usize));
        // A counter for each digit and thread, padded against bank conflicts.
        let counters = Memory::<Int>::shared((GROUP * DIGITS / 32 * 33) as usize);
        let padded = |k: Int| k + (k >> 5);
        let own_counter = |item: Int| padded(digit(keys.load(item)) * GROUP + thread());
        for_step(thread(), TILE, GROUP, |k| {
            keys.store(k, k.lt(len).select_int(self.keys[0].load(first + k.min(len - 1)), NONE));
        });
        for_range(0, DIGITS, |d| counters.store(padded(d * GROUP + thread()), 0));
        barrier();
        for_range(0, ITEMS, |item| counters.accumulate(own_counter(thread() * ITEMS + item), 1));
        barrier();

        let counts: Vec<Int> = (0..DIGITS).map(|k| counters.load(padded(thread() * DIGITS + k))).collect();
        let mut sum = scan_group(GROUP, counts.iter().fold(Int::from(0), |sum, &count| sum + count)).0;
        for (k, count) in (0..).zip(counts) {
            counters.store(padded(thread() * DIGITS + k), sum);
            sum = sum + count;
        }
        barrier();
        let offsets = Memory::<Int>::shared(DIGITS as usize);
        when(thread().lt(DIGITS), || {
            let in_tile = counters.load(padded(thread() * GROUP));
            offsets.store(thread(), self.places.load(self.place_of_own_digit()) - in_tile);
        });
        barrier();

        for_range(0, ITEMS, |item| {
            let item = thread() * ITEMS + item;
            let counter = own_counter(item);
            let rank = counters.load(counter);
            counters.store(counter, rank + 1);
            sources.store(rank, item);
        });
        barrier();
        for_step(thread(), len, GROUP, |rank| {
            let source = sources.load(rank);
            let key = keys.load(source);
            let place = offsets.load(digit(key)) + rank;
            self.keys[1].store(place, key);
            self.order[1].store(place, self.order[0].load(first + source));
        });
    }
}

#[doc(hidden)]
impl Device {
    /// The positions of `keys` in ascending order of their low `bits`. Equal keys keep their order.
    pub fn sort(&self, keys: &Ints, bits: u32) -> Result<Ints> {
        self.ensure_same(keys.device(), "the array to sort")?;
        ensure!(bits <= 32, Invalid, "a key has 32 bits, not {bits}");
        if let Some(order) = host::sort(keys, bits)? {
            return Ok(order);
        }
        let (count, tiles) = (keys.len(), keys.len().div_ceil(TILE as usize));
        let mut order = [self.count_up(count)?, self.allocate(count)?];
        if count > 1 {
            let pass = RadixPass {
                count,
                tiles,
                places: self.allocate(tiles * DIGITS as usize + 1)?,
                keys: Default::default(),
                order: Default::default(),
                shift: Uniform::new(0),
                mask: Uniform::new(0),
            };
            let count_digits = self.job("sort_count", GROUP, tiles, || pass.count_digits())?;
            let scatter = self.job("sort_scatter", GROUP, tiles, || pass.scatter())?;
            let mut moved = [self.allocate(count)?, self.allocate(count)?];
            for shift in (0..bits).step_by(DIGIT_BITS as usize) {
                let bindings = [
                    pass.keys[0].bind(if shift == 0 { keys } else { &moved[0] }),
                    pass.keys[1].bind(&moved[1]),
                    pass.order[0].bind(&order[0]),
                    pass.order[1].bind(&order[1]),
                    pass.shift.bind(shift),
                    pass.mask.bind((1 << (bits - shift).min(DIGIT_BITS)) - 1),
                ];
                count_digits.run(&bindings)?;
                scan_in_place(&pass.places)?;
                scatter.run(&bindings)?;
                moved.swap(0, 1);
                order.swap(0, 1);
            }
        }
        Ok(order[0].clone())
    }
}
