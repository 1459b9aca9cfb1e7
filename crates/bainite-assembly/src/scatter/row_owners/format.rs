//! The bit fields of a record, which tells a row what to do with one of the items that touch it.

use bainite_backend::bits_below;
use bainite_kernel::Int;

use crate::scatter::bits;

/// The words of one record, by index, inside a trace.
pub(super) type Words<'a> = &'a dyn Fn(Int) -> Int;

/// From its lowest bit on, a record holds:
///
/// 1. which of the item's block rows the row is;
/// 2. for each of the item's block columns, its offset in the row;
/// 3. if mesh nodes are staged, the position of each of the item's among the tile's;
/// 4. if that is needed, the item's position in its tile or chunk. After mesh nodes it starts a new word.
#[derive(Clone, Copy, Debug)]
pub(super) struct RecordFormat {
    pub local_row_bits: u32,
    pub offset_bits: u32,
    pub nodes_start: u32,
    pub node_bits: u32,
    pub node_count: u32,
    pub position_start: u32,
    /// The words that are prefetched: all but a position in a word of its own, which few kernels read.
    pub hot_words: u32,
    pub words: u32,
    /// Whether the last word is at most half full, so that records 2k and 2k + 1 share one.
    pub has_half: bool,
}

impl RecordFormat {
    /// For items with `rows` block rows and `columns` block columns. `nodes` counts the mesh nodes of a record
    /// and of a tile, and `positions` the items among which a record names its own.
    pub fn new(
        [rows, columns]: [usize; 2],
        offset_bits: u32,
        nodes: Option<[u32; 2]>,
        positions: Option<usize>,
    ) -> RecordFormat {
        let ([node_count, tile_nodes], local_row_bits) = (nodes.unwrap_or([0, 0]), bits_below(rows));
        let (nodes_start, node_bits) = (local_row_bits + offset_bits * columns as u32, bits_below(tile_nodes as usize));
        let end = nodes_start + node_bits * node_count;
        let position_start = if nodes.is_some() { end.next_multiple_of(32) } else { end };
        let words = (position_start + positions.map_or(0, |count| bits_below(count).max(1))).div_ceil(32);
        let hot_words = words - u32::from(nodes.is_some() && positions.is_some());
        let has_half = positions.is_none() && (1..=16).contains(&(end % 32));
        RecordFormat {
            local_row_bits,
            offset_bits,
            nodes_start,
            node_bits,
            node_count,
            position_start,
            hot_words,
            words,
            has_half,
        }
    }

    /// The rows of a slice. Narrow slices need less padding, and wide ones fewer memory transactions.
    pub fn slice_rows(self) -> u32 {
        if self.words > 3 { 8 } else { 32 }
    }

    /// The position takes all spare bits, so that the kernel seldom depends on the mesh's size.
    pub fn position_bits(self) -> u32 {
        (32 * self.words - self.position_start).min(32)
    }

    pub fn local_row(self, record: Words) -> Int {
        bits::extract(record, 0.into(), self.local_row_bits)
    }

    pub fn offset(self, record: Words, column: Int) -> Int {
        bits::extract(record, column * self.offset_bits + self.local_row_bits, self.offset_bits)
    }

    pub fn node_position(self, record: Words, node: Int) -> Int {
        bits::extract(record, node * self.node_bits + self.nodes_start, self.node_bits)
    }

    pub fn item_position(self, record: Words) -> Int {
        bits::extract(record, self.position_start.into(), self.position_bits())
    }

    /// The words of two records.
    pub fn pair_words(self) -> u32 {
        2 * self.words - u32::from(self.has_half)
    }

    /// The index among a row's words of one `word` of its `k`th record, and the bit at which it starts there.
    pub fn locate(self, k: Int, word: Int) -> (Int, Int) {
        if !self.has_half {
            return (k * self.words + word, 0.into());
        }
        // A pair is stored as the whole words of its first record, those of its second, and then both halves.
        let (is_half, whole) = (word.equals(self.words - 1), self.words - 1);
        let within = is_half.select_int(2 * whole, k % 2 * whole + word);
        (k / 2 * self.pair_words() + within, is_half.select_int(k % 2 * 16, 0))
    }
}
