//! Small integers packed into words, since plans are read at every assembly.

use bainite_kernel::{Int, Var, when};

/// The field of `bits` bits that begins at bit `start` of the words that `word` gives.
pub(crate) fn extract(word: impl Fn(Int) -> Int, start: Int, bits: u32) -> Int {
    let (index, shift, mask) = (start / 32, start % 32, u32::MAX.checked_shr(32 - bits).unwrap_or(0));
    match shift.constant() {
        _ if bits == 0 => 0.into(),
        Some(shift) if shift + bits == 32 => word(index) >> shift,
        Some(shift) if shift + bits < 32 => (word(index) >> shift) & mask,
        Some(shift) => (word(index) >> shift | word(index + 1) << (32 - shift)) & mask,
        // Shifting in two steps avoids a shift by 32, which is undefined on some devices.
        None => (word(index) >> shift | (word((start + (bits - 1)) / 32) << 1) << (Int::from(31) - shift)) & mask,
    }
}

/// Writes fields one after another, inside a trace.
pub(crate) struct Writer<'a> {
    pending: Var<Int>,
    used: Var<Int>,
    words: Var<Int>,
    store: &'a dyn Fn(Int, Int),
}

impl<'a> Writer<'a> {
    /// A writer that hands each word, with its index, to `store`.
    pub fn new(store: &'a dyn Fn(Int, Int)) -> Writer<'a> {
        Writer { pending: Var::new(0), used: Var::new(0), words: Var::new(0), store }
    }

    /// Appends the lowest `bits` bits of `value`, which has no others.
    pub fn push(&self, value: Int, bits: Int) {
        let used = self.used.get();
        self.pending.set(self.pending.get() | value << used);
        self.used.set((used + bits) % 32);
        when((used + bits).ge(32), || {
            (self.store)(self.words.get(), self.pending.get());
            self.words.increase(1);
            self.pending.set((value >> 1) >> (Int::from(31) - used));
        });
    }

    /// Stores the last word, if that is partly filled.
    pub fn finish(self) {
        when(self.used.get().gt(0), || (self.store)(self.words.get(), self.pending.get()));
    }
}
