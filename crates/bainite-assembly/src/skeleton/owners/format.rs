//! The bits of the record that a row has for each of its uses.

use bainite_error::Result;
use bainite_kernel::Int;

use crate::skeleton::{Target, bits};

/// A record holds the row's node in the item, the offset of each column in the row, the position of each of the
/// item's staged nodes, if there are any, and the item's position, if that is needed.
#[derive(Clone, Copy, Debug)]
pub(super) struct Format {
    pub node_bits: u32,
    pub offset_bits: u32,
    /// The first bit of the staged nodes, the bits of each, and their number.
    pub staged_nodes: [u32; 3],
    pub position_start: u32,
    /// The words that every use reads. With staged nodes the position lies behind them, since few kernels need it.
    pub hot_words: u32,
    pub words: u32,
    /// Whether the last word is half empty, so that two records share it.
    pub has_half: bool,
}

impl Format {
    /// For `positions` of items, if those are needed, and `nodes[0]` nodes of a cell that are staged among `nodes[1]`.
    pub fn new(target: &Target, positions: Option<usize>, nodes: Option<[u32; 2]>) -> Result<Format> {
        let (node_bits, offset_bits) = (bits::needed(target.width), target.offset_bits()?);
        let [count, among] = nodes.unwrap_or([0, 0]);
        let staged_nodes = [node_bits + offset_bits * target.column_width as u32, bits::needed(among as usize), count];
        let end = staged_nodes[0] + staged_nodes[1] * count;
        let position_start = if nodes.is_some() { end.next_multiple_of(32) } else { end };
        let words = (position_start + positions.map_or(0, |count| bits::needed(count).max(1))).div_ceil(32);
        let hot_words = words - u32::from(nodes.is_some() && positions.is_some());
        let has_half = positions.is_none() && (1..=16).contains(&(end % 32));
        Ok(Format { node_bits, offset_bits, staged_nodes, position_start, hot_words, words, has_half })
    }

    /// The rows of a slice. Narrow slices need less padding, and wide ones fewer memory transactions.
    pub fn slice(self) -> u32 {
        if self.words > 3 { 8 } else { 32 }
    }

    /// The position takes all spare bits, so that the kernel seldom depends on the mesh's size.
    pub fn position_bits(self) -> u32 {
        (32 * self.words - self.position_start).min(32)
    }

    pub fn position(self, word: &dyn Fn(Int) -> Int) -> Int {
        bits::extract(word, self.position_start.into(), self.position_bits())
    }

    pub fn node(self, word: &dyn Fn(Int) -> Int) -> Int {
        bits::extract(word, 0.into(), self.node_bits)
    }

    pub fn offset(self, word: &dyn Fn(Int) -> Int, column: Int) -> Int {
        bits::extract(word, column * self.offset_bits + self.node_bits, self.offset_bits)
    }

    pub fn staged_node(self, word: &dyn Fn(Int) -> Int, node: Int) -> Int {
        bits::extract(word, node * self.staged_nodes[1] + self.staged_nodes[0], self.staged_nodes[1])
    }

    /// The words of two records.
    pub fn pair_words(self) -> u32 {
        2 * self.words - u32::from(self.has_half)
    }

    /// Where a word of a row's `k`th record lies among the row's words, and the bit where it begins there.
    pub fn place(self, k: Int, word: Int) -> (Int, Int) {
        if !self.has_half {
            return (k * self.words + word, 0.into());
        }
        let (is_half, whole) = (word.equals(self.words - 1), self.words - 1);
        let within = is_half.select_int(2 * whole, k % 2 * whole + word);
        (k / 2 * self.pair_words() + within, is_half.select_int(k % 2 * 16, 0))
    }
}
