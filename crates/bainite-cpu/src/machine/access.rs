//! The instructions that use arrays. Each checks the indices of its active lanes before it touches an element.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use bainite_kernel::ir::Atomic;

use super::frame::{Frame, Lanes, contains};
use super::real::Element;
use crate::code::{ALL, Address, Instruction, LANES, Register};

/// With fewer active lanes than this, a loop over them beats a gather of all.
const SPARSE: u32 = 12;

/// An array during a launch.
#[derive(Clone, Copy)]
pub struct View {
    /// The first of `len` aligned elements. For a private array, its address is an offset in the frame.
    pub start: *mut u8,
    pub len: u32,
    /// Whether no other core writes to it, so that an inactive lane may load from it.
    pub is_stable: bool,
}

/// An index that is out of range.
#[derive(Clone, Copy)]
pub struct Fault {
    pub array: u16,
    pub index: u32,
}

pub type Checked<T = ()> = Result<T, Fault>;

/// Indices into an array, all in range.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Indices([u32; LANES]);

/// An instruction with what it needs to find its elements.
#[derive(Clone, Copy)]
pub struct Access<'a> {
    pub frame: Frame,
    pub mask: u32,
    pub view: View,
    pub instruction: &'a Instruction,
}

impl Access<'_> {
    #[inline(always)]
    fn base(self) -> u32 {
        self.frame.word(self.instruction.b).wrapping_add(self.instruction.x)
    }

    #[inline(always)]
    fn check(self, index: u32) -> Checked<usize> {
        if index >= self.view.len {
            std::hint::cold_path();
            return Err(Fault { array: self.instruction.array, index });
        }
        Ok(index as usize)
    }

    /// Writes every lane's index, with zero for the inactive ones, and gives the greatest.
    #[inline(always)]
    fn find(self, address: Address, indices: &mut Indices) -> u32 {
        let (frame, a, base) = (self.frame, self.instruction.a, self.base());
        if address == Address::Strided {
            let stride = frame.word(a);
            (0..LANES).for_each(|lane| indices.0[lane] = base.wrapping_add(stride.wrapping_mul(lane as u32)));
        } else {
            (0..LANES).for_each(|lane| indices.0[lane] = base.wrapping_add(frame.at(a, lane)));
        }
        if self.mask != ALL {
            (0..LANES).for_each(|lane| indices.0[lane] &= if contains(self.mask, lane) { u32::MAX } else { 0 });
        }
        indices.0.iter().fold(0, |greatest, &index| greatest.max(index))
    }

    /// The first element and the stride, if the elements of all lanes, active or not, are in range.
    #[inline(always)]
    fn run<T>(self, address: Address) -> Option<(*mut T, usize)> {
        if address != Address::Strided {
            return None;
        }
        let (base, stride) = (self.base(), self.frame.word(self.instruction.a));
        let last = u64::from(base) + u64::from(stride) * (LANES as u64 - 1);
        (last < self.view.len.into())
            .then(|| (self.view.start.cast::<T>().wrapping_add(base as usize), stride as usize))
    }

    /// One element of every lane's private array, as register zero of a frame.
    #[inline(always)]
    fn private_row<T>(self, index: u32) -> Checked<Frame> {
        Ok(self.frame.shifted(self.view.start.addr() + self.check(index)? * LANES * size_of::<T>()))
    }

    #[inline(always)]
    fn private_element<T>(self, lane: usize) -> Checked<Frame> {
        self.private_row::<T>(self.base().wrapping_add(self.frame.at(self.instruction.a, lane)))
    }

    #[inline(always)]
    pub fn load_one<T: Element>(self) -> Checked {
        let index = self.check(self.base())?;
        // SAFETY: the index is in range.
        self.frame.set(self.instruction.to, unsafe { self.view.start.cast::<T>().add(index).read() });
        Ok(())
    }

    #[inline(always)]
    pub fn load<T: Element>(self, address: Address) -> Checked {
        let (frame, to) = (self.frame, self.instruction.to);
        let loads_all = self.mask == ALL || (self.view.is_stable && self.mask.count_ones() >= SPARSE);
        if let Some((first, stride)) = self.run::<T>(address).filter(|_| loads_all) {
            // SAFETY: `run` has checked every lane's element.
            let element = |offset: usize| unsafe { first.add(offset).read() };
            if stride == 1 {
                frame.fill(to, element);
            } else {
                frame.fill(to, |lane| element(lane * stride));
            }
        } else if address == Address::PrivateRow {
            let row = self.private_row::<T>(self.base())?;
            frame.fill::<T>(to, |lane| row.at(Register(0), lane));
        } else if address == Address::PrivateIndexed {
            for lane in Lanes(self.mask) {
                frame.set_at::<T>(to, lane, self.private_element::<T>(lane)?.at(Register(0), lane));
            }
        } else {
            let mut indices = Indices([0; LANES]);
            self.check(self.find(address, &mut indices))?;
            // Loading an index from memory is faster than picking it out of a vector.
            let indices = std::hint::black_box(&indices);
            // SAFETY: the greatest index is in range.
            let element = |lane: usize| unsafe { self.view.start.cast::<T>().add(indices.0[lane] as usize).read() };
            if loads_all {
                (0..LANES).for_each(|lane| frame.set_at(to, lane, element(lane)));
            } else {
                Lanes(self.mask).for_each(|lane| frame.set_at(to, lane, element(lane)));
            }
        }
        Ok(())
    }

    /// Stores the vector `c`, or adds it.
    #[inline(always)]
    pub fn write<T: Element, const ADDS: bool>(self, address: Address) -> Checked {
        let update = |target: Frame, index: usize, lane: usize| {
            let value = self.frame.at::<T>(self.instruction.c, lane);
            if ADDS { target.at::<T>(Register(0), index).plus(value) } else { value }
        };
        if let Some((first, 1)) = self.run::<T>(address).filter(|_| self.mask == ALL) {
            // SAFETY: `run` has checked that a vector fits, and `fill` needs no more than its elements' alignment.
            let row = unsafe { Frame::new(first.cast()) };
            row.fill(Register(0), |lane| update(row, lane, lane));
        } else if address == Address::PrivateRow {
            let row = self.private_row::<T>(self.base())?;
            row.merge(Register(0), self.mask, |lane| update(row, lane, lane));
        } else if address == Address::PrivateIndexed {
            for lane in Lanes(self.mask) {
                let row = self.private_element::<T>(lane)?;
                row.set_at(Register(0), lane, update(row, lane, lane));
            }
        } else {
            let mut indices = Indices([0; LANES]);
            self.check(self.find(address, &mut indices))?;
            for lane in Lanes(self.mask) {
                // SAFETY: the greatest index is in range, and only this one element is used.
                let element = unsafe { Frame::new(self.view.start.cast::<T>().add(indices.0[lane] as usize).cast()) };
                element.set(Register(0), update(element, 0, lane));
            }
        }
        Ok(())
    }

    /// Makes the additions of `N` instructions, lane by lane.
    #[inline(always)]
    pub fn scatter<T: Element, const N: usize>(self, instructions: &[Instruction]) -> Checked {
        let instructions = &instructions[..N];
        let (mut indices, mut values, mut greatest) = ([Indices([0; LANES]); N], [std::ptr::null::<T>(); N], 0);
        for i in 0..N {
            let access = Access { instruction: &instructions[i], ..self };
            greatest = greatest.max(access.find(Address::Indexed, &mut indices[i]));
            values[i] = self.frame.pointer(instructions[i].c);
        }
        self.check(greatest)?;
        for lane in Lanes(self.mask) {
            for i in 0..N {
                // SAFETY: the greatest index is in range, and the values are registers.
                unsafe {
                    let element = self.view.start.cast::<T>().add(indices[i].0[lane] as usize);
                    element.write(element.read().plus(values[i].add(lane).read()));
                }
            }
        }
        Ok(())
    }

    /// Updates integers, indivisibly if other cores can reach them.
    #[inline(never)]
    pub fn atomic(self, op: Atomic) -> Checked {
        let mut indices = Indices([0; LANES]);
        self.check(self.find(Address::Indexed, &mut indices))?;
        for lane in Lanes(self.mask) {
            // SAFETY: the greatest index is in range.
            let element = unsafe { AtomicU32::from_ptr(self.view.start.cast::<u32>().add(indices.0[lane] as usize)) };
            let value = self.frame.at::<u32>(self.instruction.c, lane);
            let old = if self.view.is_stable {
                let old = element.load(Relaxed);
                let new = match op {
                    Atomic::Add => old.wrapping_add(value),
                    Atomic::Min => old.min(value),
                    Atomic::Max => old.max(value),
                    Atomic::Or => old | value,
                };
                element.store(new, Relaxed);
                old
            } else {
                match op {
                    Atomic::Add => element.fetch_add(value, Relaxed),
                    Atomic::Min => element.fetch_min(value, Relaxed),
                    Atomic::Max => element.fetch_max(value, Relaxed),
                    Atomic::Or => element.fetch_or(value, Relaxed),
                }
            };
            self.frame.set_at(self.instruction.to, lane, old);
        }
        Ok(())
    }
}
