//! The primitives in plain Rust, for a device whose memory is the host's. Each declines on any other device.

use bainite_error::{Result, index_count};
use bainite_kernel::{Int, Value};
use rayon::prelude::*;

use super::{Adjacency, Factor, NONE, Right};
use crate::{Array, Device, Element, Ints};

impl<T: Element> Array<T> {
    fn host_slice<E: bytemuck::Pod>(&self) -> Option<*mut [E]> {
        let size = if T::TYPE == Int::TYPE { 4 } else { self.device().precision().bytes() };
        let pointer = self.device().unordered().host_pointer(self.buffer()).filter(|_| size == size_of::<E>())?;
        Some(std::ptr::slice_from_raw_parts_mut(pointer.cast(), self.len()))
    }

    /// The elements, if they are in host memory and have the size of `E`.
    ///
    /// # Safety
    /// Nothing writes to the array while the slice lives.
    pub unsafe fn on_host<E: bytemuck::Pod>(&self) -> Option<&[E]> {
        // SAFETY: the backend's memory is aligned, initialised and this long; the caller excludes writers.
        self.host_slice().map(|slice| unsafe { &*slice })
    }

    /// The same, to write to.
    ///
    /// # Safety
    /// Nothing else uses the array while the slice lives.
    #[allow(clippy::mut_from_ref)]
    pub unsafe fn on_host_mut<E: bytemuck::Pod>(&self) -> Option<&mut [E]> {
        // SAFETY: as above, and the caller excludes readers too.
        self.host_slice().map(|slice| unsafe { &mut *slice })
    }
}

#[doc(hidden)]
impl Device {
    /// Runs `work` where rayon uses the device's threads.
    pub fn on_threads<R: Send>(&self, work: impl FnOnce() -> R + Send) -> R {
        let (mut work, mut result) = (Some(work), None);
        self.unordered().install(&mut || result = work.take().map(|work| work()));
        result.expect("a backend runs what it is given to install")
    }
}

fn input(array: &Ints) -> Option<&[u32]> {
    // SAFETY: launches on host memory have ended when they return, and a primitive's inputs are only read meanwhile.
    unsafe { array.on_host() }
}

/// A new array that `fill` writes.
fn output(device: &Device, len: usize, fill: impl FnOnce(&mut [u32]) + Send) -> Result<Ints> {
    let array = device.allocate::<Int>(len)?;
    // SAFETY: nothing else has a handle to the new array.
    let slice = unsafe { array.on_host_mut() }.unwrap_or_default();
    device.on_threads(|| fill(slice));
    Ok(array)
}

/// Cuts `slice` into consecutive parts.
fn cut(mut slice: &mut [u32], lengths: impl Iterator<Item = usize>) -> Vec<&mut [u32]> {
    lengths.map(|len| slice.split_off_mut(..len).unwrap_or_default()).collect()
}

/// Exclusive sums in place, which saturate. The last element's value does not count.
fn prefix_sums(data: &mut [u32]) {
    let mut sum = 0_u64;
    for element in data {
        let value = std::mem::replace(element, sum.min(NONE.into()) as u32);
        sum += u64::from(value);
    }
}

pub(super) fn scan(data: &Ints) -> Result<bool> {
    // SAFETY: the primitive that scans an array has made it and has not yet shared it.
    Ok(unsafe { data.on_host_mut() }.map(prefix_sums).is_some())
}

/// Writes the positions of `keys` in the order of their bits in `mask`, in linear time.
fn counting_sort(keys: &[u32], mask: u32, order: &mut [u32]) {
    let mut places = crate::pages::zeroed::<u32>(mask as usize + 1);
    keys.iter().for_each(|key| places[(key & mask) as usize] += 1);
    prefix_sums(&mut places);
    for (position, key) in keys.iter().enumerate() {
        let place = &mut places[(key & mask) as usize];
        order[*place as usize] = position as u32;
        *place += 1;
    }
}

pub(super) fn sort(keys: &Ints, bits: u32) -> Result<Option<Ints>> {
    let Some(values) = input(keys) else { return Ok(None) };
    let mask = (1_u64 << bits) - 1;
    let order = output(keys.device(), keys.len(), |order| {
        if mask < 4 * values.len() as u64 {
            return counting_sort(values, mask as u32, order);
        }
        let pair = |(position, &key): (usize, &u32)| (u64::from(key) & mask) << 32 | position as u64;
        let mut pairs: Vec<u64> = values.par_iter().enumerate().map(pair).collect();
        if rayon::current_num_threads() > 2 {
            pairs.par_sort_unstable();
        } else {
            pairs.sort_unstable();
        }
        order.par_iter_mut().zip(pairs).for_each(|(position, pair)| *position = pair as u32);
    });
    order.map(Some)
}

pub(super) fn invert(table: &Ints, rows: usize) -> Result<Option<Adjacency>> {
    let Some(values) = input(table) else { return Ok(None) };
    // Each thread owns a range of rows and reads the whole table, which needs neither atomics nor a sort.
    let share = rows.div_ceil((table.device().info().processors as usize).clamp(1, 16)).max(1 << 14);
    let starts = output(table.device(), rows + 1, |starts| {
        starts[..rows].par_chunks_mut(share).enumerate().for_each(|(part, counts)| {
            counts.fill(0);
            for &row in values {
                if let Some(count) = counts.get_mut((row as usize).wrapping_sub(part * share)) {
                    *count += 1;
                }
            }
        });
        prefix_sums(starts);
    })?;
    let bounds = input(&starts).unwrap_or_default();
    let targets = output(table.device(), bounds[rows] as usize, |targets| {
        let lengths = (0..rows).step_by(share).map(|row| (bounds[rows.min(row + share)] - bounds[row]) as usize);
        cut(targets, lengths).into_par_iter().enumerate().for_each(|(part, targets)| {
            let own = &bounds[part * share..rows.min((part + 1) * share)];
            let mut places: Vec<u32> = own.iter().map(|start| start - own[0]).collect();
            for (position, &row) in values.iter().enumerate() {
                if let Some(place) = places.get_mut((row as usize).wrapping_sub(part * share)) {
                    targets[*place as usize] = position as u32;
                    *place += 1;
                }
            }
        });
    })?;
    Ok(Some(Adjacency { starts, targets }))
}

/// A factor's arrays. A table has no starts.
struct HostFactor<'a> {
    left: [&'a [u32]; 2],
    divisor: u32,
    right_starts: Option<&'a [u32]>,
    right: &'a [u32],
    width: usize,
}

impl<'a> HostFactor<'a> {
    fn new(factor: &Factor<'a>) -> Option<HostFactor<'a>> {
        let (right_starts, right, width) = match factor.right {
            Right::Table(table, width) => (None, input(table)?, width as usize),
            Right::Lists(lists) => (input(&lists.starts), input(&lists.targets)?, 0),
        };
        let left = [input(&factor.left.starts)?, input(&factor.left.targets)?];
        Some(HostFactor { left, divisor: factor.divisor, right_starts, right, width })
    }

    /// Whether a row has the same lists as the one before it, as the unknowns of one edge, face or cell have.
    fn repeats(&self, row: usize) -> bool {
        let [starts, targets] = self.left;
        let [last, own] = [row - 1, row].map(|row| &targets[starts[row] as usize..starts[row + 1] as usize]);
        let same = |(&a, &b): (&u32, &u32)| (a == NONE) == (b == NONE) && a / self.divisor == b / self.divisor;
        last.len() == own.len() && last.iter().zip(own).all(same)
    }

    fn lists(&self, row: usize) -> impl Iterator<Item = &'a [u32]> {
        let [starts, targets] = self.left;
        targets[starts[row] as usize..starts[row + 1] as usize].iter().filter(|&&target| target != NONE).map(|target| {
            let row = (target / self.divisor) as usize;
            match self.right_starts {
                Some(starts) => &self.right[starts[row] as usize..starts[row + 1] as usize],
                None => &self.right[row * self.width..][..self.width],
            }
        })
    }
}

/// Appends a row's columns. They are marked in a bitmap, so that only its few words in use need sorting.
fn collect_row(factors: &[HostFactor], row: usize, columns: u32, marks: &mut Marks, result: &mut Vec<u32>) {
    let (bitmap, words, mut used) = (&mut marks.bitmap[..], &mut marks.words[..], 0);
    for factor in factors {
        for list in factor.lists(row) {
            for &column in list.iter().filter(|&&column| column < columns) {
                let word = &mut bitmap[column as usize / 64];
                words[used] = column / 64;
                used += usize::from(*word == 0);
                *word |= 1 << (column % 64);
            }
        }
    }
    words[..used].sort_unstable();
    for &word in &words[..used] {
        let mut bits = std::mem::take(&mut bitmap[word as usize]);
        while bits != 0 {
            result.push(word * 64 + bits.trailing_zeros());
            bits &= bits - 1;
        }
    }
}

struct Marks {
    bitmap: Vec<u64>,
    words: Vec<u32>,
}

/// The rows of a part that show how much room it needs.
const SAMPLED_ROWS: usize = 1024;

pub(super) fn product(device: &Device, rows: usize, columns: usize, factors: &[Factor]) -> Result<Option<Adjacency>> {
    let factors: Option<Vec<HostFactor>> = factors.iter().map(HostFactor::new).collect();
    let Some(factors) = factors.filter(|factors| !factors.is_empty()) else { return Ok(None) };
    let share = rows.div_ceil(8 * device.info().processors.max(1) as usize).max(1 << 10);
    let mut parts: Vec<Vec<u32>> = Vec::new();
    let starts = output(device, rows + 1, |starts| {
        let collect_part = |(part, lengths): (usize, &mut [u32])| {
            let mut marks = Marks { bitmap: vec![0; columns.div_ceil(64)], words: vec![0; columns.div_ceil(64) + 1] };
            let mut result = Vec::new();
            for (k, row) in (part * share..).take(lengths.len()).enumerate() {
                let before = result.len();
                if k == SAMPLED_ROWS {
                    crate::pages::expect(&mut result, before.div_ceil(k) * lengths.len() / 4 * 5);
                }
                if k > 0 && factors.iter().all(|factor| factor.repeats(row)) {
                    result.extend_from_within(before - lengths[k - 1] as usize..);
                } else {
                    collect_row(&factors, row, columns as u32, &mut marks, &mut result);
                }
                lengths[k] = (result.len() - before) as u32;
            }
            result
        };
        parts = starts[..rows].par_chunks_mut(share).enumerate().map(collect_part).collect();
        prefix_sums(starts);
    })?;
    let total = index_count(parts.iter().map(|part| part.len() as u64).sum(), "entries")?;
    let targets = output(device, total as usize, |targets| {
        let places = cut(targets, parts.iter().map(Vec::len));
        places.into_par_iter().zip(parts).for_each(|(place, part)| place.copy_from_slice(&part));
    })?;
    Ok(Some(Adjacency { starts, targets }))
}
