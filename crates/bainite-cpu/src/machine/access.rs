//! The instructions that use arrays. Each checks the indices of its active lanes before it touches an element.

use std::mem::MaybeUninit;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use bainite_kernel::ir::Atomic;
use pulp::Simd;

use super::frame::{Frame, Lanes, fill};
use super::masks::{outside, part, select, width};
use super::real::Storable;
use crate::code::{ALL, Address, Instruction, LANES, Register};

/// With fewer active lanes than this, a loop over them beats a gather of all.
const SPARSE: u32 = 12;

/// An array during a launch.
#[derive(Clone, Copy)]
pub struct ArrayView {
    /// The first of `len` aligned elements. For a private array, its address is an offset in the frame.
    pub start: *mut u8,
    pub len: u32,
    /// Whether no other core writes to it, so that an inactive lane may load from it.
    pub is_stable: bool,
}

/// An index that is out of range.
#[derive(Clone, Copy)]
pub struct IndexFault {
    pub array: u16,
    pub index: u32,
}

pub type Checked<T = ()> = Result<T, IndexFault>;

/// Room for an index for each lane.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Indices(MaybeUninit<[u32; LANES]>);

impl Indices {
    const UNSET: Indices = Indices(MaybeUninit::uninit());

    /// # Safety
    /// [`MemoryAccess::find`] has set them, and the lane exists.
    #[inline(always)]
    unsafe fn get(&self, lane: usize) -> usize {
        // SAFETY: the caller's promise. A volatile read is a load, which is faster than picking a lane from a vector.
        unsafe { self.0.as_ptr().cast::<u32>().add(lane).read_volatile() as usize }
    }
}

static LANE_NUMBERS: [u32; LANES] = {
    let (mut numbers, mut lane) = ([0; LANES], 0);
    while lane < LANES {
        numbers[lane] = lane as u32;
        lane += 1;
    }
    numbers
};

/// An instruction with what it needs to find its elements.
#[derive(Clone, Copy)]
pub struct MemoryAccess<'a, S> {
    pub simd: S,
    pub frame: Frame,
    pub mask: u32,
    pub view: ArrayView,
    pub instruction: &'a Instruction,
}

impl<S: Simd> MemoryAccess<'_, S> {
    #[inline(always)]
    fn base(self) -> u32 {
        self.frame.word(self.instruction.b).wrapping_add(self.instruction.x)
    }

    #[inline(always)]
    fn check(self, index: u32) -> Checked<usize> {
        if index >= self.view.len {
            std::hint::cold_path();
            return Err(IndexFault { array: self.instruction.array, index });
        }
        Ok(index as usize)
    }

    /// Sets every lane's index, with zero for the inactive ones, and gives some that include the greatest.
    #[inline(always)]
    fn find(self, address: Address, indices: &mut Indices) -> S::u32s {
        let (simd, frame, a) = (self.simd, self.frame, self.instruction.a);
        let (zero, base) = (simd.splat_u32s(0), simd.splat_u32s(self.base()));
        let (mut parts, mut greatest) = ([zero; LANES], zero);
        let parts = &mut parts[..LANES / width::<S>()];
        for i in 0..parts.len() {
            let own = match address {
                Address::Strided => simd.mul_u32s(simd.splat_u32s(frame.word(a)), part::<S>(&LANE_NUMBERS, i)),
                _ => frame.at(a, i),
            };
            parts[i] = simd.add_u32s(own, base);
        }
        if self.mask != ALL {
            for i in 0..parts.len() {
                parts[i] = simd.select_u32s(outside::<u32, S>(simd, self.mask, i), zero, parts[i]);
            }
        }
        for i in 0..parts.len() {
            // SAFETY: the parts fill the indices exactly, which are aligned for any vector.
            unsafe { indices.0.as_mut_ptr().cast::<S::u32s>().add(i).write(parts[i]) };
            greatest = simd.max_u32s(greatest, parts[i]);
        }
        greatest
    }

    /// Checks the lanes of a vector of indices.
    #[inline(always)]
    fn check_all(self, indices: S::u32s) -> Checked {
        let simd = self.simd;
        if simd.first_true_m32s(simd.greater_than_or_equal_u32s(indices, simd.splat_u32s(self.view.len))) < width::<S>()
        {
            std::hint::cold_path();
            let index = bytemuck::cast_slice::<_, u32>(&[indices]).iter().copied().max().unwrap_or(u32::MAX);
            return Err(IndexFault { array: self.instruction.array, index });
        }
        Ok(())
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

    /// One element of every lane's private array.
    #[inline(always)]
    fn private_row<T>(self, index: u32) -> Checked<Register> {
        Ok(Register((self.view.start.addr() + self.check(index)? * LANES * size_of::<T>()) as u32))
    }

    /// The row that holds a lane's private element.
    #[inline(always)]
    fn private_element<T>(self, address: Address, lane: usize) -> Checked<Register> {
        let own = if address == Address::PrivateRow { 0 } else { self.frame.at(self.instruction.a, lane) };
        self.private_row::<T>(self.base().wrapping_add(own))
    }

    #[inline(always)]
    pub fn load_one<T: Storable>(self) -> Checked {
        let index = self.check(self.base())?;
        // SAFETY: the index is in range.
        self.frame.set(self.instruction.to, unsafe { self.view.start.cast::<T>().add(index).read() });
        Ok(())
    }

    #[inline(always)]
    pub fn load<T: Storable>(self, address: Address) -> Checked {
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
            select::<T, S>(self.simd, frame, ALL, [to, row, row]);
        } else if address == Address::PrivateIndexed {
            for lane in Lanes(self.mask) {
                frame.set_at::<T>(to, lane, frame.at(self.private_element::<T>(address, lane)?, lane));
            }
        } else {
            let mut indices = Indices::UNSET;
            self.check_all(self.find(address, &mut indices))?;
            // SAFETY: the greatest index is in range.
            let element = |lane: usize| unsafe { self.view.start.cast::<T>().add(indices.get(lane)).read() };
            if loads_all {
                for lane in 0..LANES {
                    frame.set_at(to, lane, element(lane));
                }
            } else {
                for lane in Lanes(self.mask) {
                    frame.set_at(to, lane, element(lane));
                }
            }
        }
        Ok(())
    }

    /// Makes the first of `count` loads whose elements follow each other, or if it can all. Gives their number.
    #[inline(always)]
    pub fn load_run<T: Storable>(self, loads: &[Instruction], count: u8) -> Checked<usize> {
        let is_done = match count {
            2 => self.gather::<T, 2>(loads),
            3 => self.gather::<T, 3>(loads),
            _ => self.gather::<T, 4>(loads),
        };
        if is_done { Ok(count.into()) } else { self.load::<T>(Address::Indexed).map(|()| 1) }
    }

    /// Makes the loads of `N` instructions whose elements follow each other, unless a lane is inactive or out of range.
    #[inline(always)]
    fn gather<T: Storable, const N: usize>(self, instructions: &[Instruction]) -> bool {
        if self.mask != ALL {
            return false;
        }
        let (simd, mut indices) = (self.simd, Indices::UNSET);
        let end = simd.splat_u32s(self.view.len.saturating_sub(N as u32 - 1));
        let beyond = simd.greater_than_or_equal_u32s(self.find(Address::Indexed, &mut indices), end);
        if simd.first_true_m32s(beyond) < width::<S>() {
            return false;
        }
        let results: [Register; N] = std::array::from_fn(|i| instructions[i].to);
        // Stores bound this loop. An operation on a whole vector, of at most 16 lanes, keeps the compiler from splitting them.
        let (lanes, no_bits) = (size_of::<S::f64s>() / size_of::<T>(), simd.splat_f64s(std::hint::black_box(0.0)));
        for part in 0..LANES / lanes {
            let mut values = [[T::default(); 16]; N];
            for k in 0..lanes {
                // SAFETY: the greatest index is in range, with the elements after it.
                let run =
                    unsafe { self.view.start.cast::<T>().add(indices.get(part * lanes + k)).cast::<[T; N]>().read() };
                for i in 0..N {
                    values[i][k] = run[i];
                }
            }
            for i in 0..N {
                // SAFETY: the values fill a vector, and any bits are one.
                let vector = unsafe { values[i].as_ptr().cast::<S::f64s>().read_unaligned() };
                self.frame.set_at(results[i], part, simd.or_f64s(vector, no_bits));
            }
        }
        true
    }

    /// Stores the vector `c`, or adds it.
    #[inline(always)]
    pub fn write<T: Storable, const ADDS: bool>(self, address: Address) -> Checked {
        let (frame, c) = (self.frame, self.instruction.c);
        let update = |old: *mut T, lane| {
            // SAFETY: every call below passes an element that it has checked.
            if ADDS { unsafe { old.read() }.plus(frame.at(c, lane)) } else { frame.at(c, lane) }
        };
        if let Some((first, 1)) = self.run::<T>(address).filter(|_| self.mask == ALL) {
            // SAFETY: `run` has checked every lane's element.
            unsafe { fill(first, |lane| update(first.wrapping_add(lane), lane)) };
        } else if address == Address::PrivateRow && !ADDS {
            let row = self.private_row::<T>(self.base())?;
            // A compiler that sees the same row twice makes masked stores, which are slow on some processors.
            select::<T, S>(self.simd, frame, self.mask, [row, c, std::hint::black_box(row)]);
        } else if address == Address::PrivateRow && self.mask == ALL {
            let row = self.private_row::<T>(self.base())?;
            frame.fill(row, |lane| update(frame.pointer::<T>(row).wrapping_add(lane), lane));
        } else if matches!(address, Address::PrivateRow | Address::PrivateIndexed) {
            for lane in Lanes(self.mask) {
                let row = self.private_element::<T>(address, lane)?;
                frame.set_at(row, lane, update(frame.pointer::<T>(row).wrapping_add(lane), lane));
            }
        } else {
            let mut indices = Indices::UNSET;
            self.check_all(self.find(address, &mut indices))?;
            for lane in Lanes(self.mask) {
                // SAFETY: the greatest index is in range.
                unsafe {
                    let element = self.view.start.cast::<T>().add(indices.get(lane));
                    element.write(update(element, lane));
                }
            }
        }
        Ok(())
    }

    /// Makes the additions of `N` instructions, lane by lane.
    #[inline(always)]
    pub fn scatter<T: Storable, const N: usize>(self, instructions: &[Instruction]) -> Checked {
        let instructions = &instructions[..N];
        let (mut indices, mut values) = ([Indices::UNSET; N], [std::ptr::null::<T>(); N]);
        let mut greatest = self.simd.splat_u32s(0);
        for i in 0..N {
            let access = MemoryAccess { instruction: &instructions[i], ..self };
            greatest = self.simd.max_u32s(greatest, access.find(Address::Indexed, &mut indices[i]));
            values[i] = self.frame.pointer(instructions[i].c);
        }
        self.check_all(greatest)?;
        let add = |lane: usize| {
            for i in 0..N {
                // SAFETY: the greatest index is in range, and the values are registers.
                unsafe {
                    let element = self.view.start.cast::<T>().add(indices[i].get(lane));
                    element.write(element.read().plus(values[i].add(lane).read()));
                }
            }
        };
        if self.mask == ALL {
            for lane in 0..LANES {
                add(lane);
            }
        } else {
            for lane in Lanes(self.mask) {
                add(lane);
            }
        }
        Ok(())
    }

    /// Updates integers, indivisibly if other cores can reach them.
    #[inline(always)]
    pub fn atomic(self, op: Atomic) -> Checked {
        let mut indices = Indices::UNSET;
        self.check_all(self.find(Address::Indexed, &mut indices))?;
        for lane in Lanes(self.mask) {
            // SAFETY: the greatest index is in range.
            let element = unsafe { AtomicU32::from_ptr(self.view.start.cast::<u32>().add(indices.get(lane))) };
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
