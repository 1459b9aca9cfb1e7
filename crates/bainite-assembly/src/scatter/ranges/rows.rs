//! The rows of one interval, and the loop that adds element matrices to them.

use std::hint::{black_box, select_unpredictable};
use std::ops::{Add, Range};

use super::offsets::HostOffsets;

/// The prefetch distance: item i prefetches the rows of item i + `AHEAD`.
const AHEAD: usize = 4;

/// The bytes of the longest row that is prefetched. An item touches only a small part of a longer one.
const LONG_ROW: usize = 8192;

/// `f32` or `f64`.
pub(super) trait HostReal: bytemuck::Pod + Add<Output = Self> + Send + Sync + 'static {
    const ZEROS: &[Self; 3];
}

impl HostReal for f32 {
    const ZEROS: &[f32; 3] = &[0.0; 3];
}

impl HostReal for f64 {
    const ZEROS: &[f64; 3] = &[0.0; 3];
}

/// What an item contributes.
pub(super) struct ElementShape {
    /// Its block rows and its block columns.
    pub widths: [usize; 2],
    /// The unknowns of a block row and of a block column.
    pub block_sizes: [usize; 2],
    /// Where the first lane has each entry of its matrix, by rows, and each of its vector. Either may be empty.
    positions: [Vec<u32>; 2],
    /// The greatest position, plus one.
    end: usize,
}

impl ElementShape {
    pub fn new(widths: [usize; 2], block_sizes: [usize; 2], positions: [Vec<u32>; 2]) -> ElementShape {
        let (rows, columns) = (widths[0] * block_sizes[0], widths[1] * block_sizes[1]);
        let is_whole = |positions: &[u32], len: usize| positions.is_empty() || positions.len() == len;
        assert!(is_whole(&positions[0], rows * columns) && is_whole(&positions[1], rows), "each entry has a position");
        let end = positions.iter().flatten().max().map_or(0, |&last| last as usize + 1);
        ElementShape { widths, block_sizes, positions, end }
    }

    /// Whether there is a matrix, and whether there is a vector.
    pub fn has_results(&self) -> [bool; 2] {
        self.positions.each_ref().map(|positions| !positions.is_empty())
    }
}

/// The items of a group, their values, and where those go.
#[derive(Clone, Copy)]
pub(super) struct ItemGroup<'a, R> {
    /// The range's items from this group's first on, and how many of them are this group's.
    pub items: &'a [u32],
    pub len: usize,
    pub values: &'a [R],
    /// The block rows of all items.
    pub rows: &'a [u32],
    pub offsets: Option<HostOffsets<'a>>,
}

pub(super) struct IntervalRows<'a, R> {
    shape: &'a ElementShape,
    interval: Range<usize>,
    /// The pattern's start for each of the block rows, and their end. It is empty without a matrix.
    starts: &'a [u32],
    matrix: &'a mut [R],
    vector: &'a mut [R],
}

impl<'a, R: HostReal> IntervalRows<'a, R> {
    /// Takes the rows of an interval from the start of a matrix and a vector, if those are long enough.
    pub fn split_off(
        [matrix, vector]: &mut [&'a mut [R]; 2],
        interval: Range<usize>,
        starts: Option<&'a [u32]>,
        shape: &'a ElementShape,
    ) -> Option<IntervalRows<'a, R>> {
        let starts = starts.map_or(&[][..], |starts| &starts[interval.start..=interval.end]);
        let blocks = starts.last().map_or(0, |end| (end - starts[0]) as usize);
        let matrix = matrix.split_off_mut(..blocks * shape.block_sizes[0] * shape.block_sizes[1])?;
        let vector =
            vector.split_off_mut(..if shape.has_results()[1] { interval.len() * shape.block_sizes[0] } else { 0 })?;
        Some(IntervalRows { shape, interval, starts, matrix, vector })
    }

    /// Clears the vector, and the matrix in the interval's part of some ascending `runs` of block rows.
    pub fn clear(&mut self, runs: &[Range<usize>]) {
        self.vector.fill(R::zeroed());
        let (first, end, [height, width]) = (self.interval.start, self.interval.end, self.shape.block_sizes);
        let entry =
            |row: usize| (self.starts[row.clamp(first, end) - first] - self.starts[0]) as usize * height * width;
        for run in runs[runs.partition_point(|run| run.end <= first)..].iter().take_while(|run| run.start < end) {
            self.matrix[entry(run.start)..entry(run.end)].fill(R::zeroed());
        }
    }

    /// Adds the contributions of a group's items, one item after the other.
    ///
    /// # Safety
    /// The group's tables are those of the target that the shape describes, and of the pattern that the rows have.
    pub unsafe fn add(&mut self, group: ItemGroup<R>) {
        assert!(group.len + self.shape.end <= group.values.len() + 1, "every lane has all its values");
        let ElementShape { widths: [local_rows, columns], block_sizes, .. } = *self.shape;
        // SAFETY: the caller's promise, and each size is the shape's or is left open.
        unsafe {
            match group.offsets {
                None => self.add_sized::<u16, 0, 0>(group, &[]),
                Some(HostOffsets::Wide(offsets)) => self.add_sized::<_, 0, 0>(group, offsets),
                // The loops are short, so the usual sizes get a copy in which they are unrolled.
                Some(HostOffsets::Narrow(offsets)) => {
                    match (block_sizes, if local_rows == columns { local_rows } else { 0 }) {
                        ([1, 1], 3) => self.add_sized::<_, 1, 3>(group, offsets),
                        ([1, 1], 4) => self.add_sized::<_, 1, 4>(group, offsets),
                        ([1, 1], 6) => self.add_sized::<_, 1, 6>(group, offsets),
                        ([1, 1], 8) => self.add_sized::<_, 1, 8>(group, offsets),
                        ([1, 1], 9) => self.add_sized::<_, 1, 9>(group, offsets),
                        ([1, 1], 10) => self.add_sized::<_, 1, 10>(group, offsets),
                        ([1, 1], _) => self.add_sized::<_, 1, 0>(group, offsets),
                        ([2, 2], _) => self.add_sized::<_, 2, 0>(group, offsets),
                        ([3, 3], _) => self.add_sized::<_, 3, 0>(group, offsets),
                        _ => self.add_sized::<_, 0, 0>(group, offsets),
                    }
                }
            }
        }
    }

    /// The same for square blocks of `BLOCK` and for `WIDTH` block rows and columns, where zero stands for any size.
    ///
    /// Checking the indices would take half as long again. A build with debug assertions does check them.
    #[inline(never)]
    unsafe fn add_sized<O: Copy + Into<u32>, const BLOCK: usize, const WIDTH: usize>(
        &mut self,
        group: ItemGroup<R>,
        offsets: &[O],
    ) {
        let [local_rows, columns] = if WIDTH > 0 { [WIDTH; 2] } else { self.shape.widths };
        let [height, width] = if BLOCK > 0 { [BLOCK; 2] } else { self.shape.block_sizes };
        let [positions, vector_positions] = self.shape.positions.each_ref().map(Vec::as_slice);
        let (first, len, starts) = (self.interval.start, self.interval.len(), self.starts);
        let (matrix, vector, has_matrix) = (&mut *self.matrix, &mut *self.vector, BLOCK > 0 || !starts.is_empty());
        // Hide that these are zeros, or the compiler turns the select in `add_or_replace` into an unpredictable branch.
        let zeros = black_box(R::ZEROS);
        // SAFETY: the table has `local_rows` rows for each item, and `starts` has `len + 1` entries.
        let (own_row, blocks_of) = unsafe {
            (
                |at: usize| Some((*group.rows.get_unchecked(at) as usize).wrapping_sub(first)).filter(|&row| row < len),
                |row: usize| [row, row + 1].map(|row| (*starts.get_unchecked(row) - *starts.get_unchecked(0)) as usize),
            )
        };
        for (lane, &item) in group.items[..group.len].iter().enumerate() {
            let later = *group.items.get(lane + AHEAD).unwrap_or(&item) as usize;
            for row in
                (0..local_rows).filter_map(|local_row| own_row(later * local_rows + local_row)).filter(|_| has_matrix)
            {
                let [start, end] = blocks_of(row).map(|blocks| blocks * height * width);
                // A fixed length saves a loop, and is about that of a scalar row.
                let entries = match WIDTH {
                    0 => end - start,
                    1..=4 => 16,
                    _ => 32,
                };
                let bytes = entries * size_of::<R>();
                prefetch(matrix.as_ptr().wrapping_add(start).cast(), if bytes <= LONG_ROW { bytes } else { 0 });
                prefetch(vector.as_ptr().wrapping_add(row * height).cast(), 1);
            }
            // Hide `values + lane`, so that it stays in one register and is not recomputed for each entry.
            let values = black_box(&group.values[lane..]);
            // SAFETY: the shape has a position for each entry, and `add` has checked that each lane has a value there.
            let value =
                |positions: &[u32], at: usize| unsafe { *values.get_unchecked(*positions.get_unchecked(at) as usize) };
            for (local_row, at) in (item as usize * local_rows..).take(local_rows).enumerate() {
                let Some(row) = own_row(at) else { continue };
                for a in (0..height).filter(|_| !vector_positions.is_empty()) {
                    // SAFETY: the vector has `height` entries for each of the interval's rows.
                    let entry = unsafe { vector.get_unchecked_mut(row * height + a) };
                    *entry = *entry + value(vector_positions, local_row * height + a);
                }
                if !has_matrix {
                    continue;
                }
                let [start, end] = blocks_of(row);
                for column in 0..columns {
                    // SAFETY: there is an offset for each block row and block column of each item.
                    let offset = unsafe { *offsets.get_unchecked(at * columns + column) }.into() as usize;
                    for a in 0..height {
                        let entry = (start * height + a * (end - start) + offset / 2) * width;
                        // SAFETY: an offset lies within its row, and the matrix has all the interval's rows.
                        let entries = unsafe { matrix.get_unchecked_mut(entry..entry + width) };
                        let term =
                            |b: usize| value(positions, ((local_row * height + a) * columns + column) * width + b);
                        add_or_replace::<R, BLOCK>(entries, offset % 2 == 1, zeros, term);
                    }
                }
            }
        }
    }
}

/// Adds terms to `LEN` entries, or to any number if that is zero. Entries that are replaced are not even read.
#[inline(always)]
fn add_or_replace<R: HostReal, const LEN: usize>(
    entries: &mut [R],
    replaces: bool,
    zeros: &[R; 3],
    term: impl Fn(usize) -> R,
) {
    match entries.first_chunk_mut::<LEN>().zip(zeros.first_chunk::<LEN>()) {
        Some((entries, zeros)) if LEN > 0 => {
            let old = select_unpredictable(replaces, zeros, &*entries);
            *entries = std::array::from_fn(|b| old[b] + term(b));
        }
        _ => {
            for (b, entry) in entries.iter_mut().enumerate() {
                *entry = *select_unpredictable(replaces, &zeros[0], &*entry) + term(b);
            }
        }
    }
}

/// Asks for some bytes to be brought into the cache, on processors for which stable Rust can.
#[inline(always)]
fn prefetch(_start: *const u8, _bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    for offset in (0.._bytes).step_by(64) {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        // SAFETY: every x86-64 processor has the instruction, which faults at no address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(_start.wrapping_add(offset).cast()) };
    }
}
