//! A warp's registers, and loops over their lanes in a form that the compiler vectorises.

use super::real::Storable;
use crate::code::{LANES, Register};

/// The lanes that are read before any is written, since a result may share its register with an operand.
const PACK: usize = 8;

/// The memory of a warp's registers and private arrays.
#[derive(Clone, Copy)]
pub struct Frame(*mut u8);

/// The members of a set of lanes, in order.
pub struct Lanes(pub u32);

impl Iterator for Lanes {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let lane = (self.0 != 0).then(|| self.0.trailing_zeros() as usize);
        self.0 &= self.0.wrapping_sub(1);
        lane
    }
}

/// Sets an element for each lane.
///
/// # Safety
/// `to` is the first of [`LANES`] elements that may be written.
#[inline(always)]
pub unsafe fn fill<T: Storable>(to: *mut T, value: impl Fn(usize) -> T) {
    for pack in 0..LANES / PACK {
        let mut values = [T::default(); PACK];
        for i in 0..PACK {
            values[i] = value(pack * PACK + i);
        }
        for i in 0..PACK {
            // SAFETY: the caller's promise.
            unsafe { to.add(pack * PACK + i).write(values[i]) };
        }
    }
}

impl Frame {
    /// # Safety
    /// `start` is the initialised frame of some code, aligned to 64 bytes, and no other thread uses it. The frame is
    /// given only that code's registers and rows of private arrays, each as its own class, and lanes below [`LANES`].
    pub unsafe fn new(start: *mut u8) -> Frame {
        Frame(start)
    }

    #[inline(always)]
    pub fn pointer<T>(self, register: Register) -> *mut T {
        self.0.wrapping_add(register.index()).cast()
    }

    /// The `index`th `T` in a register.
    #[inline(always)]
    pub fn at<T: Copy>(self, register: Register, index: usize) -> T {
        // SAFETY: the contract of `new`.
        unsafe { self.pointer::<T>(register).add(index).read() }
    }

    #[inline(always)]
    pub fn set_at<T: Copy>(self, register: Register, index: usize, value: T) {
        // SAFETY: the contract of `new`.
        unsafe { self.pointer::<T>(register).add(index).write(value) }
    }

    #[inline(always)]
    pub fn get<T: Copy>(self, register: Register) -> T {
        self.at(register, 0)
    }

    #[inline(always)]
    pub fn word(self, register: Register) -> u32 {
        self.get(register)
    }

    #[inline(always)]
    pub fn set<T: Copy>(self, register: Register, value: T) {
        self.set_at(register, 0, value);
    }

    /// Sets every lane of `to`.
    #[inline(always)]
    pub fn fill<T: Storable>(self, to: Register, value: impl Fn(usize) -> T) {
        // SAFETY: the contract of `new`.
        unsafe { fill(self.pointer(to), value) };
    }

    /// Sets `to` to the lanes where a condition holds.
    #[inline(always)]
    pub fn test(self, to: Register, holds: impl Fn(usize) -> bool) {
        let mut lanes = 0_u32;
        for lane in 0..LANES {
            lanes |= u32::from(holds(lane)) << lane;
        }
        self.set(to, lanes);
    }
}
