//! From the labels in a file to positions.

use rustc_hash::FxHashMap;

const NONE: u32 = u32::MAX;

/// Numbers labels from 0 in the order in which they come. Its memory grows with their count, not with their size.
#[derive(Clone, Debug, Default)]
pub(crate) struct LabelIndex {
    small: Vec<u32>,
    large: FxHashMap<u64, u32>,
    count: u32,
    expected: usize,
}

impl LabelIndex {
    /// Announces more labels, which lets more of them into the fast table.
    pub fn expect(&mut self, more: usize) {
        self.expected = self.count as usize + more;
    }

    /// Gives `label` the next position, or returns the one that it has.
    #[inline]
    pub fn insert(&mut self, label: u64) -> Result<u32, u32> {
        if let Some(position) = self.get(label) {
            return Err(position);
        }
        if label < 4 * self.expected.max(self.count as usize) as u64 + 64 {
            let label = label as usize;
            if label >= self.small.len() {
                self.small.resize((label + 1).max(self.expected + 1), NONE);
            }
            self.small[label] = self.count;
        } else {
            self.large.insert(label, self.count);
        }
        // A mesh with more labels than this is refused by its count.
        self.count = self.count.saturating_add(1);
        Ok(self.count - 1)
    }

    #[inline]
    pub fn get(&self, label: u64) -> Option<u32> {
        match self.small.get(usize::try_from(label).unwrap_or(usize::MAX)) {
            Some(&position) if position != NONE => Some(position),
            _ if self.large.is_empty() => None,
            _ => self.get_large(label),
        }
    }

    /// Out of line, which keeps the loops over small labels short.
    #[inline(never)]
    fn get_large(&self, label: u64) -> Option<u32> {
        self.large.get(&label).copied()
    }
}
