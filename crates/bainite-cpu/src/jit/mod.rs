//! Machine code for *runs*: long stretches of arithmetic on reals, on x86-64 processors with AVX2 or AVX-512.
//!
//! The vector machine keeps every value of all 32 lanes in memory, which outgrows the cache for an element matrix. A
//! run's code takes one of the processor's vectors at a time through the whole stretch, and keeps values in its
//! registers. It makes the same operations in the same order, so it gives the same bits, but for those that tell
//! one NaN from another. The stretch stays in the routine, and is interpreted where the code cannot serve.

// Other processors have no `Width`, so they find no runs.
#![cfg_attr(not(target_arch = "x86_64"), allow(dead_code))]

#[cfg(target_arch = "x86_64")]
mod assembler;
mod instructions;
mod runs;
mod steps;

use bainite_backend::Precision;
use memmap2::{Mmap, MmapMut};
use pulp::Arch;

#[cfg(target_arch = "x86_64")]
use self::assembler::assemble;
use self::instructions::Width;
pub use self::runs::{Run, Surroundings};
use crate::code::{ALL, Instruction, Register};

/// A run's code, which takes the frame and the array. The convention is named, so it holds on Windows too.
#[cfg(target_arch = "x86_64")]
type EntryFunction = unsafe extern "sysv64" fn(*mut u8, *mut u8);
/// Other processors have no runs.
#[cfg(not(target_arch = "x86_64"))]
type EntryFunction = unsafe fn(*mut u8, *mut u8);

#[cfg(not(target_arch = "x86_64"))]
fn assemble(_: &[Run], _: &[Register], _: usize, width: Width, _: Precision) -> Option<(Vec<u8>, Vec<usize>, usize)> {
    match width {}
}

/// The machine code of a routine's runs.
#[derive(Default)]
pub struct MachineCode {
    /// Absent if there is no run, or if the operating system lets no program make code.
    memory: Option<Mmap>,
    entries: Vec<EntryPoint>,
}

struct EntryPoint {
    start: usize,
    /// The shared array that the run stores to.
    array: Option<u16>,
}

/// Finds the runs that this processor has code for, and puts an instruction before each that calls it.
pub fn mark_runs(code: &mut Vec<Instruction>, surroundings: &Surroundings, arch: Arch) -> Vec<Run> {
    Width::of(arch).map_or(Vec::new(), |_| runs::mark(code, surroundings))
}

impl MachineCode {
    /// Assembles runs whose registers are at `offsets`. The frame grows by the room that they need.
    pub fn new(
        runs: &[Run],
        offsets: &[Register],
        frame_bytes: &mut usize,
        arch: Arch,
        precision: Precision,
    ) -> MachineCode {
        let make = || {
            let (width, scratch) = (Width::of(arch).filter(|_| !runs.is_empty())?, *frame_bytes);
            let (bytes, starts, end) = assemble(runs, offsets, scratch, width, precision)?;
            let mut memory = MmapMut::map_anon(bytes.len()).ok()?;
            memory.copy_from_slice(&bytes);
            let entries = runs.iter().zip(starts).map(|(run, start)| EntryPoint { start, array: run.array }).collect();
            Some((MachineCode { memory: Some(memory.make_exec().ok()?), entries }, end))
        };
        let (machine_code, end) = make().unwrap_or((MachineCode::default(), *frame_bytes));
        *frame_bytes = end;
        machine_code
    }

    pub fn bytes(&self) -> usize {
        self.memory.as_ref().map_or(0, |memory| memory.len())
    }

    /// Does a run, if it has code that serves these lanes. `start_of` gives the start of an array.
    ///
    /// # Safety
    /// The frame and the arrays are those of the routine that has these runs, on the processor that it was compiled for.
    #[inline(always)]
    pub unsafe fn run(&self, run: usize, frame: *mut u8, mask: u32, start_of: impl Fn(u16) -> *mut u8) -> bool {
        let Some((memory, entry)) = self.memory.as_ref().zip(self.entries.get(run)) else { return false };
        // Arithmetic ignores the mask, but a store does not.
        if entry.array.is_some() && mask != ALL {
            return false;
        }
        // SAFETY: an entry starts a function of this type. It touches only the frame, which has grown to hold its
        // scratch, and elements of the array that `runs` has checked.
        unsafe {
            let function = std::mem::transmute::<*const u8, EntryFunction>(memory[entry.start..].as_ptr());
            function(frame, entry.array.map_or(frame, start_of));
        }
        true
    }
}
