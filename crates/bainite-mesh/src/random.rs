//! Seeded numbers that are the same on every machine and at any thread count.

/// One output of the SplitMix64 generator.
#[inline]
fn mix(value: u64) -> u64 {
    let mut z = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    z = (z ^ z >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    z = (z ^ z >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    z ^ z >> 31
}

/// A sequence whose items are read by position.
#[derive(Clone, Copy)]
pub(crate) struct Sequence(u64);

impl Sequence {
    pub fn new(seed: u64, stream: u64) -> Sequence {
        Sequence(mix(mix(seed) ^ stream))
    }

    /// An integer below `bound`.
    pub fn below(self, position: usize, bound: usize) -> usize {
        ((u128::from(mix(self.0.wrapping_add(position as u64))) * bound as u128) >> 64) as usize
    }

    /// A number between -1 and 1.
    pub fn signed(self, position: usize) -> f64 {
        (mix(self.0.wrapping_add(position as u64)) >> 11) as f64 / (1u64 << 52) as f64 - 1.0
    }

    pub fn permutation(self, count: usize) -> Vec<u32> {
        let mut items: Vec<u32> = (0..count as u32).collect();
        (1..count).for_each(|last| items.swap(last, self.below(last, last + 1)));
        items
    }
}
