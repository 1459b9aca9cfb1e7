//! The rows of one interval, and the loop that adds element matrices to them.

use std::hint::{black_box, select_unpredictable};
use std::ops::{Add, Range};

use super::offsets::HostOffsets;

/// How many items before their terms rows are fetched into the cache.
const AHEAD: usize = 4;

/// The bytes of the longest row that is fetched. An item adds to little of a longer one.
const LONG_ROW: usize = 8192;

/// `f32` or `f64`.
pub(super) trait Real: bytemuck::Pod + Add<Output = Self> + Send + Sync + 'static {
    const ZEROS: &[Self; 3];
}

impl Real for f32 {
    const ZEROS: &[f32; 3] = &[0.0; 3];
}

impl Real for f64 {
    const ZEROS: &[f64; 3] = &[0.0; 3];
}

/// What an item contributes.
pub(super) struct Shape {
    /// Its row nodes and its column nodes.
    pub widths: [usize; 2],
    /// The unknowns of a row node and of a column node.
    pub blocks: [usize; 2],
    /// Where the first lane has each entry of its matrix, by rows, and each of its vector. Either may be empty.
    places: [Vec<u32>; 2],
    /// The number that all places are below.
    end: usize,
}

impl Shape {
    pub fn new(widths: [usize; 2], blocks: [usize; 2], places: [Vec<u32>; 2]) -> Shape {
        let (rows, columns) = (widths[0] * blocks[0], widths[1] * blocks[1]);
        let is_whole = |places: &[u32], len: usize| places.is_empty() || places.len() == len;
        assert!(is_whole(&places[0], rows * columns) && is_whole(&places[1], rows), "each entry has a place");
        let end = places.iter().flatten().max().map_or(0, |&last| last as usize + 1);
        Shape { widths, blocks, places, end }
    }

    /// Whether there is a matrix, and whether there is a vector.
    pub fn has_results(&self) -> [bool; 2] {
        self.places.each_ref().map(|places| !places.is_empty())
    }
}

/// The items of a block, their values, and where those go.
#[derive(Clone, Copy)]
pub(super) struct Block<'a, R> {
    /// The range's items from this block's first on, and how many of them are this block's.
    pub items: &'a [u32],
    pub len: usize,
    pub values: &'a [R],
    /// The row nodes of all items.
    pub rows: &'a [u32],
    pub offsets: Option<HostOffsets<'a>>,
}

pub(super) struct Rows<'a, R> {
    shape: &'a Shape,
    nodes: Range<usize>,
    /// The pattern's start for each of the nodes, and their end. It is empty without a matrix.
    starts: &'a [u32],
    matrix: &'a mut [R],
    vector: &'a mut [R],
}

impl<'a, R: Real> Rows<'a, R> {
    /// Takes the rows of some nodes from the start of a matrix and a vector, if those are long enough.
    pub fn split_off(
        [matrix, vector]: &mut [&'a mut [R]; 2],
        nodes: Range<usize>,
        starts: Option<&'a [u32]>,
        shape: &'a Shape,
    ) -> Option<Rows<'a, R>> {
        let starts = starts.map_or(&[][..], |starts| &starts[nodes.start..=nodes.end]);
        let blocks = starts.last().map_or(0, |end| (end - starts[0]) as usize);
        let matrix = matrix.split_off_mut(..blocks * shape.blocks[0] * shape.blocks[1])?;
        let vector = vector.split_off_mut(..if shape.has_results()[1] { nodes.len() * shape.blocks[0] } else { 0 })?;
        Some(Rows { shape, nodes, starts, matrix, vector })
    }

    /// Clears the vector, and the matrix's rows for those of some ascending runs of nodes that are the interval's.
    pub fn clear(&mut self, runs: &[Range<usize>]) {
        self.vector.fill(R::zeroed());
        let (first, end, [height, width]) = (self.nodes.start, self.nodes.end, self.shape.blocks);
        let entry =
            |node: usize| (self.starts[node.clamp(first, end) - first] - self.starts[0]) as usize * height * width;
        for run in runs[runs.partition_point(|run| run.end <= first)..].iter().take_while(|run| run.start < end) {
            self.matrix[entry(run.start)..entry(run.end)].fill(R::zeroed());
        }
    }

    /// Adds the contributions of a block's items, one item after the other.
    ///
    /// # Safety
    /// The block's tables are those of the target that the shape describes, and of the pattern that the rows have.
    pub unsafe fn add(&mut self, block: Block<R>) {
        assert!(block.len + self.shape.end <= block.values.len() + 1, "every lane has all its values");
        let Shape { widths: [nodes, columns], blocks, .. } = *self.shape;
        // SAFETY: the caller's promise, and each size is the shape's or is left open.
        unsafe {
            match block.offsets {
                None => self.add_sized::<u16, 0, 0>(block, &[]),
                Some(HostOffsets::Wide(offsets)) => self.add_sized::<_, 0, 0>(block, offsets),
                // The loops are short, so the usual sizes get a copy in which they are unrolled.
                Some(HostOffsets::Narrow(offsets)) => match (blocks, if nodes == columns { nodes } else { 0 }) {
                    ([1, 1], 3) => self.add_sized::<_, 1, 3>(block, offsets),
                    ([1, 1], 4) => self.add_sized::<_, 1, 4>(block, offsets),
                    ([1, 1], 6) => self.add_sized::<_, 1, 6>(block, offsets),
                    ([1, 1], 8) => self.add_sized::<_, 1, 8>(block, offsets),
                    ([1, 1], 9) => self.add_sized::<_, 1, 9>(block, offsets),
                    ([1, 1], 10) => self.add_sized::<_, 1, 10>(block, offsets),
                    ([1, 1], _) => self.add_sized::<_, 1, 0>(block, offsets),
                    ([2, 2], _) => self.add_sized::<_, 2, 0>(block, offsets),
                    ([3, 3], _) => self.add_sized::<_, 3, 0>(block, offsets),
                    _ => self.add_sized::<_, 0, 0>(block, offsets),
                },
            }
        }
    }

    /// The same for square blocks of `BLOCK` and for `NODES` row and column nodes, where zero stands for any size.
    ///
    /// Checking the indices would take half as long again. A build with debug assertions does check them.
    #[inline(never)]
    unsafe fn add_sized<O: Copy + Into<u32>, const BLOCK: usize, const NODES: usize>(
        &mut self,
        block: Block<R>,
        offsets: &[O],
    ) {
        let [nodes, columns] = if NODES > 0 { [NODES; 2] } else { self.shape.widths };
        let [height, width] = if BLOCK > 0 { [BLOCK; 2] } else { self.shape.blocks };
        let [places, vector_places] = self.shape.places.each_ref().map(Vec::as_slice);
        let (first, len, starts) = (self.nodes.start, self.nodes.len(), self.starts);
        let (matrix, vector, has_matrix) = (&mut *self.matrix, &mut *self.vector, BLOCK > 0 || !starts.is_empty());
        // A compiler that knows these to be zeros makes a branch of the choice below, which no processor can predict.
        let zeros = black_box(R::ZEROS);
        // SAFETY: the table has `nodes` rows for each item, and the pattern a start for each of the interval's and an end.
        let (own_row, blocks_of) = unsafe {
            (
                |at: usize| Some((*block.rows.get_unchecked(at) as usize).wrapping_sub(first)).filter(|&row| row < len),
                |row: usize| [row, row + 1].map(|row| (*starts.get_unchecked(row) - *starts.get_unchecked(0)) as usize),
            )
        };
        for (lane, &item) in block.items[..block.len].iter().enumerate() {
            let later = *block.items.get(lane + AHEAD).unwrap_or(&item) as usize;
            for row in (0..nodes).filter_map(|node| own_row(later * nodes + node)).filter(|_| has_matrix) {
                let [start, end] = blocks_of(row).map(|blocks| blocks * height * width);
                // A fixed length saves a loop, and is about that of a scalar row.
                let entries = match NODES {
                    0 => end - start,
                    1..=4 => 16,
                    _ => 32,
                };
                let bytes = entries * size_of::<R>();
                prefetch(matrix.as_ptr().wrapping_add(start).cast(), if bytes <= LONG_ROW { bytes } else { 0 });
                prefetch(vector.as_ptr().wrapping_add(row * height).cast(), 1);
            }
            // Hiding the sum keeps it in one register, where the compiler would add the lane to each place.
            let values = black_box(&block.values[lane..]);
            // SAFETY: the shape has a place for each entry, and `add` has checked that each lane has a value there.
            let value =
                |places: &[u32], at: usize| unsafe { *values.get_unchecked(*places.get_unchecked(at) as usize) };
            for (node, at) in (item as usize * nodes..).take(nodes).enumerate() {
                let Some(row) = own_row(at) else { continue };
                for a in (0..height).filter(|_| !vector_places.is_empty()) {
                    // SAFETY: the vector has `height` entries for each of the interval's rows.
                    let entry = unsafe { vector.get_unchecked_mut(row * height + a) };
                    *entry = *entry + value(vector_places, node * height + a);
                }
                if !has_matrix {
                    continue;
                }
                let [start, end] = blocks_of(row);
                for column in 0..columns {
                    // SAFETY: there is an offset for each row node and column node of each item.
                    let offset = unsafe { *offsets.get_unchecked(at * columns + column) }.into() as usize;
                    for a in 0..height {
                        let entry = (start * height + a * (end - start) + offset / 2) * width;
                        // SAFETY: an offset lies within its row, and the matrix has all the interval's rows.
                        let entries = unsafe { matrix.get_unchecked_mut(entry..entry + width) };
                        let term = |b: usize| value(places, ((node * height + a) * columns + column) * width + b);
                        add_or_replace::<R, BLOCK>(entries, offset % 2 == 1, zeros, term);
                    }
                }
            }
        }
    }
}

/// Adds terms to `LEN` entries, or to any number if that is zero. Entries that are replaced are not even read.
#[inline(always)]
fn add_or_replace<R: Real, const LEN: usize>(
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
