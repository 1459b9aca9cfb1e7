//! The rows of one interval, which are cleared or prefetched just before terms are added to them.

use std::ops::{Add, Range};

use bainite_backend::NONE;

use super::clearing::{PIECE, Piece, clear_for, prefetch};
use super::indices::{Indices, in_order};
use super::terms::{Rows, Terms};

/// Where rows have values already, item i prefetches those of item i + `ITEMS_AHEAD`.
const ITEMS_AHEAD: usize = 4;

/// The bytes of the longest row that is prefetched. An item touches only a small part of a longer one.
const LONG_ROW: usize = 8192;

/// `f32` or `f64`.
pub(super) trait HostReal: bytemuck::Pod + Add<Output = Self> + Into<f64> + Send + Sync {
    /// The values in this precision, in `room` if they must be rounded.
    fn rounded<'a>(values: &'a [f64], room: &'a mut Vec<Self>) -> &'a [Self];
}

impl HostReal for f32 {
    fn rounded<'a>(values: &'a [f64], room: &'a mut Vec<f32>) -> &'a [f32] {
        room.clear();
        room.extend(values.iter().map(|&value| value as f32));
        room
    }
}

impl HostReal for f64 {
    fn rounded<'a>(values: &'a [f64], _: &'a mut Vec<f64>) -> &'a [f64] {
        values
    }
}

/// What an item contributes.
pub(super) struct ElementShape {
    /// Its block rows and its block columns.
    pub widths: [usize; 2],
    /// The unknowns of a block row and of a block column.
    pub block_sizes: [usize; 2],
    /// Where the first lane has each entry of its matrix, by rows, and each of its vector. Either may be empty.
    pub positions: [Vec<u32>; 2],
    /// Those of the matrix in 16 bits, if they fit.
    pub narrow_positions: Option<Vec<u16>>,
    /// Whether the positions are those of a warp's values, one after another.
    pub is_in_order: bool,
    /// The greatest position of each, plus one.
    ends: [usize; 2],
}

impl ElementShape {
    pub fn new(widths: [usize; 2], block_sizes: [usize; 2], positions: [Vec<u32>; 2]) -> ElementShape {
        let (rows, columns) = (widths[0] * block_sizes[0], widths[1] * block_sizes[1]);
        let is_whole = |positions: &[u32], len: usize| positions.is_empty() || positions.len() == len;
        assert!(is_whole(&positions[0], rows * columns) && is_whole(&positions[1], rows), "each entry has a position");
        let ends = positions.each_ref().map(|positions| positions.iter().max().map_or(0, |&last| last as usize + 1));
        let narrow_positions = positions[0].iter().map(|&position| position.try_into().ok()).collect();
        let is_in_order = positions.iter().flatten().enumerate().all(|(k, &position)| position as usize == in_order(k));
        ElementShape { widths, block_sizes, positions, narrow_positions, is_in_order, ends }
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
    /// What holds the element matrices, and what holds the vectors.
    pub values: [&'a [R]; 2],
    /// The block rows of all items.
    pub rows: &'a [u32],
    pub offsets: Option<Indices<'a>>,
    /// Whether the items prefetch their rows, since no clearing brings those into the cache.
    pub prefetches: bool,
}

pub(super) struct IntervalRows<'a, R> {
    shape: &'a ElementShape,
    interval: Range<usize>,
    /// The pattern's start for each of the block rows, and their end. It is empty without a matrix.
    starts: &'a [u32],
    /// The pieces of the matrix that are still to be cleared.
    pieces: &'a [Piece],
    matrix: &'a mut [R],
    vector: &'a mut [R],
}

impl<'a, R: HostReal> IntervalRows<'a, R> {
    /// Takes the rows of an interval from the start of a matrix and a vector, if those are long enough.
    pub fn split_off(
        [matrix, vector]: &mut [&'a mut [R]; 2],
        interval: Range<usize>,
        (starts, pieces): (Option<&'a [u32]>, &'a [Piece]),
        shape: &'a ElementShape,
    ) -> Option<IntervalRows<'a, R>> {
        let starts = starts.map_or(&[][..], |starts| &starts[interval.start..=interval.end]);
        let blocks = starts.last().map_or(0, |end| (end - starts[0]) as usize);
        let matrix = matrix.split_off_mut(..blocks * shape.block_sizes[0] * shape.block_sizes[1])?;
        let vector =
            vector.split_off_mut(..if shape.has_results()[1] { interval.len() * shape.block_sizes[0] } else { 0 })?;
        Some(IntervalRows { shape, interval, starts, pieces, matrix, vector })
    }

    /// Clears what is in no piece: the vector, and the matrix's last entries.
    pub fn start_overwriting(&mut self) {
        let in_pieces = self.matrix.len() / PIECE * PIECE;
        self.vector.fill(R::zeroed());
        self.matrix[in_pieces..].fill(R::zeroed());
    }

    /// Clears the pieces that no item adds to.
    pub fn finish(&mut self) {
        clear_for(NONE, &mut self.pieces, self.matrix);
    }

    /// Prefetches the interval's part of some block rows.
    fn prefetch_rows(&self, rows: &[u32]) {
        let block = self.shape.block_sizes[0] * self.shape.block_sizes[1];
        for row in rows.iter().map(|&row| row as usize).filter(|row| self.interval.contains(row)) {
            let [start, end] = [0, 1].map(|k| (self.starts[row + k - self.interval.start] - self.starts[0]) as usize);
            let bytes = (end - start) * block * size_of::<R>();
            prefetch(
                self.matrix.as_ptr().wrapping_add(start * block).cast(),
                if bytes <= LONG_ROW { bytes } else { 0 },
            );
        }
    }

    /// Adds the contributions of a group's items, one item after the other.
    ///
    /// # Safety
    /// The group's tables are those of the target that the shape describes, and of the pattern that the rows have.
    pub unsafe fn add(&mut self, group: ItemGroup<R>) {
        let (shape, interval) = (self.shape, self.interval.clone());
        assert!((0..2).all(|k| group.len + shape.ends[k] <= group.values[k].len() + 1), "each lane has all its values");
        let terms = |result: usize, lanes: Range<usize>| Terms {
            items: &group.items[lanes.clone()],
            values: &group.values[result][lanes.start..],
            rows: group.rows,
            interval: interval.clone(),
            shape,
        };
        // Successive items add to the same entries of the vector, and the matrix's terms hide the wait for those.
        let is_fused = group.offsets.is_some() && std::ptr::eq(group.values[0], group.values[1]);
        if shape.has_results()[1] && !is_fused {
            // SAFETY: the caller's promise, the check above, and the vector has all the interval's rows.
            unsafe { terms(1, 0..group.len).add_to_vector(self.vector) };
        }
        let Some(offsets) = group.offsets else { return };
        let run = if group.prefetches { ITEMS_AHEAD } else { group.len };
        for lanes in (0..group.len).step_by(run).map(|lane| lane..group.len.min(lane + run)) {
            let ahead = if group.prefetches { lanes.len() } else { 0 };
            for &item in group.items.iter().skip(lanes.start + ITEMS_AHEAD).take(ahead) {
                self.prefetch_rows(&group.rows[item as usize * shape.widths[0]..][..shape.widths[0]]);
            }
            let rows = Rows {
                matrix: self.matrix,
                starts: self.starts,
                pieces: &mut self.pieces,
                vector: if is_fused { self.vector } else { &mut [] },
            };
            // SAFETY: as above, for the matrix too.
            unsafe { terms(0, lanes).add_to_matrix(rows, offsets) };
        }
    }
}
