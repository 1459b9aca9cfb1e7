//! Lists of small integers that take few loads, because loads bound the loop that adds entries.

use super::PADDING;
use crate::plan::limits::WARP;

/// A list in the narrowest type that holds it.
#[derive(Clone, Copy)]
pub(super) enum Indices<'a> {
    U8(&'a [u8]),
    U16(&'a [u16]),
    U32(&'a [u32]),
}

pub(super) trait List: Copy {
    /// Whether the elements are loaded, and no constants.
    const IS_STORED: bool;

    /// # Safety
    /// `at` is in the list.
    unsafe fn one(self, at: usize) -> usize;

    /// # Safety
    /// The list has four elements from `at`.
    unsafe fn four(self, at: usize) -> [usize; 4];
}

impl<T: bytemuck::Pod + Into<u32>> List for &[T] {
    const IS_STORED: bool = true;

    #[inline(always)]
    unsafe fn one(self, at: usize) -> usize {
        // SAFETY: the caller's promise.
        unsafe { *self.get_unchecked(at) }.into() as usize
    }

    #[inline(always)]
    unsafe fn four(self, at: usize) -> [usize; 4] {
        // SAFETY: the caller's promise.
        let four = unsafe { self.get_unchecked(at..at + 4) };
        let (bytes, bits) = (bytemuck::cast_slice(four), 8 * size_of::<T>());
        let word: u64 = match bits {
            8 if cfg!(target_endian = "little") => bytemuck::pod_read_unaligned::<u32>(bytes).into(),
            16 if cfg!(target_endian = "little") => bytemuck::pod_read_unaligned(bytes),
            _ => return std::array::from_fn(|k| four[k].into() as usize),
        };
        std::array::from_fn(|k| (word >> (k * bits) & ((1 << bits) - 1)) as usize)
    }
}

/// The positions of the values that a warp has stored one after another, from the `FIRST` on.
#[derive(Clone, Copy)]
pub(super) struct InOrder<const FIRST: usize>;

impl<const FIRST: usize> List for InOrder<FIRST> {
    const IS_STORED: bool = false;

    #[inline(always)]
    unsafe fn one(self, at: usize) -> usize {
        in_order(FIRST + at)
    }

    #[inline(always)]
    unsafe fn four(self, at: usize) -> [usize; 4] {
        std::array::from_fn(|k| in_order(FIRST + at + k))
    }
}

/// The position of a warp's `k`th value.
pub(super) const fn in_order(k: usize) -> usize {
    k * (WARP + PADDING) as usize
}
