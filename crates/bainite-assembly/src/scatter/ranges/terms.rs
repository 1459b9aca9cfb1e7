//! The loops that add element matrices and vectors to the global ones.
//!
//! Loads and stores bound them, so they keep few values alive and check no index, which would take half as long again.
//! A build with debug assertions does check them.

use std::hint::black_box;
use std::ops::Range;

use super::clearing::{Piece, clear_for};
use super::indices::{InOrder, Indices, List};
use super::rows::{ElementShape, HostReal};

/// The terms of some items, in consecutive lanes, for an interval of block rows.
pub(super) struct Terms<'a, R> {
    pub shape: &'a ElementShape,
    pub items: &'a [u32],
    /// An item has its value for a position at that position plus its lane.
    pub values: &'a [R],
    /// The block rows of all items.
    pub rows: &'a [u32],
    pub interval: Range<usize>,
}

/// An interval's rows of a matrix, and of a vector unless that is empty.
pub(super) struct Rows<'a, 'b, R> {
    pub matrix: &'a mut [R],
    /// The pattern's start for each of the block rows, and their end.
    pub starts: &'a [u32],
    /// The pieces of the matrix that are still to be cleared.
    pub pieces: &'a mut &'b [Piece],
    pub vector: &'a mut [R],
}

impl<R: HostReal> Terms<'_, R> {
    /// # Safety
    /// The table has the items' rows, the vector those of the interval, and each position a value in each lane.
    pub unsafe fn add_to_vector(&self, vector: &mut [R]) {
        // SAFETY: the caller's promise, and each size is the shape's or is left open.
        unsafe {
            match self.shape.block_sizes[0] {
                1 => self.add_vector::<1>(vector),
                3 => self.add_vector::<3>(vector),
                _ => self.add_vector::<0>(vector),
            }
        }
    }

    #[inline(never)]
    unsafe fn add_vector<const BLOCK: usize>(&self, vector: &mut [R]) {
        let (width, positions) = (self.shape.widths[0], &self.shape.positions[1][..]);
        let height = if BLOCK > 0 { BLOCK } else { self.shape.block_sizes[0] };
        for (lane, &item) in self.items.iter().enumerate() {
            for local_row in 0..width {
                // SAFETY: as above.
                unsafe {
                    let row = self.rows.one(item as usize * width + local_row).wrapping_sub(self.interval.start);
                    if row < self.interval.len() {
                        let values = self.values.get_unchecked(lane..);
                        add_block(vector, [row, local_row], height, values, positions);
                    }
                }
            }
        }
    }

    /// # Safety
    /// As for the vector, and each block of each item has an offset within its row.
    pub unsafe fn add_to_matrix(&self, rows: Rows<R>, offsets: Indices) {
        use Indices::{U8, U16, U32};
        let ElementShape { widths, block_sizes, positions: [wide, of_vector], narrow_positions, .. } = self.shape;
        let (wide, of_vector) = (&wide[..], &of_vector[..]);
        // The loops are short, so the usual sizes of scalar elements get a copy in which they are unrolled.
        let unrolled = if *block_sizes == [1, 1] && widths[0] == widths[1] { widths[0] } else { 0 };
        // SAFETY: the caller's promise, and each size and list of positions is the shape's or is left open.
        unsafe {
            match (offsets, narrow_positions.as_deref()) {
                (U8(offsets), Some(narrow)) => match (unrolled, self.shape.is_in_order) {
                    (3, true) => self.add_matrix::<1, 3>(rows, offsets, InOrder::<0>, InOrder::<9>),
                    (4, true) => self.add_matrix::<1, 4>(rows, offsets, InOrder::<0>, InOrder::<16>),
                    (6, _) => self.add_matrix::<1, 6>(rows, offsets, narrow, of_vector),
                    (8, _) => self.add_matrix::<1, 8>(rows, offsets, narrow, of_vector),
                    (9, _) => self.add_matrix::<1, 9>(rows, offsets, narrow, of_vector),
                    (10, _) => self.add_matrix::<1, 10>(rows, offsets, narrow, of_vector),
                    _ => self.add_blocks(rows, offsets, narrow),
                },
                (U8(offsets), None) => self.add_blocks(rows, offsets, wide),
                (U16(offsets), Some(narrow)) => self.add_blocks(rows, offsets, narrow),
                (U16(offsets), None) => self.add_blocks(rows, offsets, wide),
                (U32(offsets), _) => self.add_matrix::<0, 0>(rows, offsets, wide, of_vector),
            }
        }
    }

    unsafe fn add_blocks(&self, rows: Rows<R>, offsets: impl List, positions: impl List) {
        let of_vector = &self.shape.positions[1][..];
        // SAFETY: as above.
        unsafe {
            match self.shape.block_sizes {
                [1, 1] => self.add_matrix::<1, 0>(rows, offsets, positions, of_vector),
                [2, 2] => self.add_matrix::<2, 0>(rows, offsets, positions, of_vector),
                [3, 3] => self.add_matrix::<3, 0>(rows, offsets, positions, of_vector),
                _ => self.add_matrix::<0, 0>(rows, offsets, positions, of_vector),
            }
        }
    }

    /// For square blocks of `BLOCK` and for `WIDTH` block rows and columns, where zero stands for any size.
    #[inline(never)]
    unsafe fn add_matrix<const BLOCK: usize, const WIDTH: usize>(
        &self,
        Rows { matrix, starts, pieces, vector }: Rows<R>,
        offsets: impl List,
        positions: impl List,
        vector_positions: impl List,
    ) {
        let [height, width] = if BLOCK > 0 { [BLOCK; 2] } else { self.shape.block_sizes };
        let [local_rows, columns] = if WIDTH > 0 { [WIDTH; 2] } else { self.shape.widths };
        let (rows, first, len, origin) = (self.rows, self.interval.start, self.interval.len(), starts[0] as usize);
        let mut next_to_clear = 0;
        for (lane, &item) in self.items.iter().enumerate() {
            if item >= next_to_clear {
                next_to_clear = clear_for(item, pieces, matrix);
            }
            // SAFETY: as above.
            unsafe {
                let values = lane_values(self.values, lane, positions);
                for local_row in 0..local_rows {
                    let at = item as usize * local_rows + local_row;
                    let row = rows.one(at).wrapping_sub(first);
                    if row >= len {
                        continue;
                    }
                    let [start, end] = [starts.one(row) - origin, starts.one(row + 1) - origin];
                    if !vector.is_empty() {
                        add_block(vector, [row, local_row], height, values, vector_positions);
                    }
                    for a in 0..height {
                        let entries = matrix.get_unchecked_mut((start * height + a * (end - start)) * width..);
                        let firsts = [at * columns, (local_row * height + a) * columns];
                        add_row::<R, BLOCK>(entries, [columns, width], firsts, offsets, values, positions);
                    }
                }
            }
        }
    }
}

/// The values from a lane's first on.
///
/// # Safety
/// There are values for the lane.
#[inline(always)]
unsafe fn lane_values<R, P: List>(values: &[R], lane: usize, _: P) -> &[R] {
    // SAFETY: the caller's promise.
    unsafe {
        let start = values.as_ptr().add(lane);
        // Hiding the start keeps it in one register, or else the lane is added to each position that is loaded.
        std::slice::from_raw_parts(if P::IS_STORED { black_box(start) } else { start }, values.len() - lane)
    }
}

/// `entries[blocks[0] * len + b] += values[positions[blocks[1] * len + b]]`, for each b below `len`.
///
/// # Safety
/// All these indices are in range.
#[inline(always)]
unsafe fn add_block<R: HostReal>(
    entries: &mut [R],
    blocks: [usize; 2],
    len: usize,
    values: &[R],
    positions: impl List,
) {
    for b in 0..len {
        // SAFETY: the caller's promise.
        unsafe {
            let entry = entries.get_unchecked_mut(blocks[0] * len + b);
            *entry = *entry + *values.get_unchecked(positions.one(blocks[1] * len + b));
        }
    }
}

/// [`add_block`] for `[offsets[firsts[0] + j], firsts[1] + j]`, for each j below `columns`. `WIDTH` is the `width` of a
/// block, or zero for any.
///
/// # Safety
/// All these indices are in range.
#[inline(always)]
unsafe fn add_row<R: HostReal, const WIDTH: usize>(
    entries: &mut [R],
    [columns, width]: [usize; 2],
    firsts: [usize; 2],
    offsets: impl List,
    values: &[R],
    positions: impl List,
) {
    let fours = if WIDTH > 0 { columns / 4 } else { 0 };
    // SAFETY: the caller's promise.
    unsafe {
        for four in 0..fours {
            let (offsets, first) = (offsets.four(firsts[0] + 4 * four), (firsts[1] + 4 * four) * WIDTH);
            let positions: [_; WIDTH] = std::array::from_fn(|k| positions.four(first + 4 * k));
            for j in 0..4 {
                let block = entries.get_unchecked_mut(offsets[j] * WIDTH..(offsets[j] + 1) * WIDTH);
                let term = |b: usize| *values.get_unchecked(positions.as_flattened()[j * WIDTH + b]);
                let sums: [R; WIDTH] = std::array::from_fn(|b| block[b] + term(b));
                block.copy_from_slice(&sums);
            }
        }
        for j in 4 * fours..columns {
            add_block(entries, [offsets.one(firsts[0] + j), firsts[1] + j], width, values, positions);
        }
    }
}
