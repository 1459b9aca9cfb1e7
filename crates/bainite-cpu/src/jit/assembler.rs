//! Gives a run's values the processor's registers, and writes its function.
//!
//! The function takes the frame and the run's array, and loops over the vectors that make up a warp.

use bainite_backend::Precision;
use iced_x86::Register::{RAX, RCX, RDI, RSI};
use iced_x86::{Code, Encoder, IcedError, Instruction, MemoryOperand};

use super::instructions::{Operation, Width};
use super::runs::Run;
use super::steps::{JitOp, StepIndex};
use crate::code::{LANES, Register};

/// The arguments, which advance by a vector on each trip of the loop, and the two registers that control that.
const FRAME: iced_x86::Register = RDI;
const ARRAY: iced_x86::Register = RSI;
const SCRATCH: iced_x86::Register = RAX;
const LAST_FRAME: iced_x86::Register = RCX;

/// The most bytes of a frame that a displacement of 32 bits reaches with room to spare.
const LARGEST_FRAME: usize = 1 << 30;

/// Where a value is in memory.
#[derive(Clone, Copy)]
enum Home {
    Frame(Register),
    /// The scratch vector of this number, for the whole loop.
    Splat(usize),
    /// The same, until the value's last use.
    Spill(usize),
}

#[derive(Clone, Default)]
struct ValueLocation {
    register: Option<usize>,
    home: Option<Home>,
    /// The steps that have yet to read it, the last first.
    uses: Vec<usize>,
}

struct CodeGenerator<'a> {
    encoder: &'a mut Encoder,
    /// The bytes that the encoder holds.
    len: &'a mut u64,
    width: Width,
    precision: Precision,
    offsets: &'a [Register],
    values: Vec<ValueLocation>,
    /// The value in each of the processor's registers.
    occupants: Vec<Option<StepIndex>>,
    scratch_vectors: usize,
    free_scratch: Vec<usize>,
}

type Written<T = ()> = Result<T, IcedError>;

/// The code of all runs, where each starts, and the end of the scratch that they need from `scratch` on in a frame.
pub fn assemble(
    runs: &[Run],
    offsets: &[Register],
    scratch: usize,
    width: Width,
    precision: Precision,
) -> Option<(Vec<u8>, Vec<usize>, usize)> {
    let (mut encoder, mut len, mut starts, mut end) = (Encoder::new(64), 0, Vec::new(), scratch);
    for run in runs {
        starts.push(len as usize);
        let mut assembler = CodeGenerator {
            encoder: &mut encoder,
            len: &mut len,
            width,
            precision,
            offsets,
            values: vec![ValueLocation::default(); run.steps.len()],
            occupants: vec![None; width.registers()],
            scratch_vectors: 0,
            free_scratch: Vec::new(),
        };
        let written = assembler.function(&run.steps, scratch);
        debug_assert!(written.is_ok() || scratch > LARGEST_FRAME, "{written:?}");
        written.ok()?;
        end = end.max(scratch + (assembler.scratch_vectors * width.bytes()).next_multiple_of(64));
    }
    (end <= LARGEST_FRAME).then(|| (encoder.take_buffer(), starts, end))
}

fn at(base: iced_x86::Register, bytes: usize) -> MemoryOperand {
    MemoryOperand::with_base_displ(base, bytes as i64)
}

impl CodeGenerator<'_> {
    fn emit(&mut self, instruction: Written<Instruction>) -> Written {
        *self.len += self.encoder.encode(&instruction?, *self.len)? as u64;
        Ok(())
    }

    fn function(&mut self, steps: &[JitOp], scratch: usize) -> Written {
        self.emit(Instruction::with2(Code::Lea_r64_m, SCRATCH, at(FRAME, scratch)))?;
        self.emit(Instruction::with2(Code::Lea_r64_m, LAST_FRAME, at(FRAME, LANES * self.precision.bytes())))?;
        for (index, step) in steps.iter().enumerate().rev() {
            step.operands().iter().for_each(|&operand| self.values[operand].uses.push(index));
            if let JitOp::Splat(scalar) = *step {
                let (code, home) =
                    (Operation::Broadcast.code(self.width, self.precision), Home::Splat(self.new_scratch()));
                self.emit(Instruction::with2(code, self.width.register(0), self.address(Home::Frame(scalar))))?;
                self.store(self.address(home), 0)?;
                self.values[index].home = Some(home);
            }
        }
        let head = *self.len;
        steps.iter().enumerate().try_for_each(|(index, step)| self.step(index, step))?;
        for pointer in [FRAME, ARRAY] {
            self.emit(Instruction::with2(Code::Add_rm64_imm8, pointer, self.width.bytes() as i32))?;
        }
        self.emit(Instruction::with2(Code::Cmp_r64_rm64, FRAME, LAST_FRAME))?;
        self.emit(Instruction::with_branch(Code::Jne_rel32_64, head))?;
        self.emit(Ok(Instruction::with(Code::VEX_Vzeroupper)))?;
        self.emit(Ok(Instruction::with(Code::Retnq)))
    }

    fn step(&mut self, index: StepIndex, step: &JitOp) -> Written {
        // Until the step ends, its operands are the values that are needed soonest, so none of them is evicted.
        let result = match *step {
            JitOp::Splat(_) => None,
            JitOp::Vector(register) => {
                self.values[index].home = Some(Home::Frame(register));
                None
            }
            JitOp::Keep(value, register) => {
                let from = self.load(value)?;
                self.store(self.address(Home::Frame(register)), from)?;
                self.values[value].home = Some(Home::Frame(register));
                None
            }
            JitOp::Store(value, element) => {
                let from = self.load(value)?;
                self.store(at(ARRAY, element as usize * self.precision.bytes()), from)?;
                None
            }
            JitOp::Unary(operation, a) => {
                let to = self.register_after(index, &[a])?;
                self.compute(operation, to, None, a)?;
                Some(to)
            }
            JitOp::Binary(operation, [a, b]) => {
                let [a, b] = if operation.commutes() { self.loaded_first([a, b]) } else { [a, b] };
                let first = self.load(a)?;
                let to = self.register_after(index, &[a, b])?;
                self.compute(operation, to, Some(first), b)?;
                Some(to)
            }
            JitOp::Fused(operation, [a, b, c]) => {
                let [a, b] = self.loaded_first([a, b]);
                let first = self.load(a)?;
                let to = self.register_after(index, &[c])?;
                if self.values[c].register != Some(to) {
                    self.compute(Operation::Load, to, None, c)?;
                }
                self.compute(operation, to, Some(first), b)?;
                Some(to)
            }
        };
        for &operand in step.operands() {
            self.values[operand].uses.pop();
            self.release_if_dead(operand);
        }
        if let Some(register) = result {
            (self.occupants[register], self.values[index].register) = (Some(index), Some(register));
            self.release_if_dead(index);
        }
        Ok(())
    }

    /// Only an instruction's last operand may be in memory. Of two that both are, the one needed again sooner is loaded.
    fn loaded_first(&self, mut pair: [StepIndex; 2]) -> [StepIndex; 2] {
        let next_use = |state: &ValueLocation| state.uses.iter().rev().nth(1).copied().unwrap_or(usize::MAX);
        pair.sort_by_key(|&value| (self.values[value].register.is_none(), next_use(&self.values[value])));
        pair
    }

    /// A register for the result of a step: that of one of `operands` which the step is the last to read, or another.
    fn register_after(&mut self, step: usize, operands: &[StepIndex]) -> Written<usize> {
        let mut dying = operands.iter().map(|&value| &self.values[value]).filter(|state| state.uses[0] == step);
        dying.find_map(|state| state.register).map_or_else(|| self.vacate(), Ok)
    }

    /// An empty register. If there is none, the value whose next use is furthest away leaves its own.
    fn vacate(&mut self) -> Written<usize> {
        let next_use = |&register: &usize| {
            self.occupants[register].map_or(usize::MAX, |value| self.values[value].uses.last().map_or(0, |&step| step))
        };
        let register = (0..self.occupants.len()).max_by_key(next_use).unwrap_or(0);
        if let Some(value) = self.occupants[register].take() {
            self.values[value].register = None;
            if self.values[value].home.is_none() {
                let home = Home::Spill(self.free_scratch.pop().unwrap_or_else(|| self.new_scratch()));
                self.store(self.address(home), register)?;
                self.values[value].home = Some(home);
            }
        }
        Ok(register)
    }

    fn new_scratch(&mut self) -> usize {
        self.scratch_vectors += 1;
        self.scratch_vectors - 1
    }

    fn release_if_dead(&mut self, value: StepIndex) {
        let state = &mut self.values[value];
        if state.uses.is_empty() {
            state.register.take().into_iter().for_each(|register| self.occupants[register] = None);
            if let Some(Home::Spill(vector)) = state.home.take() {
                self.free_scratch.push(vector);
            }
        }
    }

    /// The register of a value, which gets one if it has none.
    fn load(&mut self, value: StepIndex) -> Written<usize> {
        if let Some(register) = self.values[value].register {
            return Ok(register);
        }
        let register = self.vacate()?;
        self.compute(Operation::Load, register, None, value)?;
        (self.occupants[register], self.values[value].register) = (Some(value), Some(register));
        Ok(register)
    }

    fn address(&self, home: Home) -> MemoryOperand {
        match home {
            Home::Frame(register) => at(FRAME, self.offsets[register.index()].index()),
            Home::Splat(vector) | Home::Spill(vector) => at(SCRATCH, vector * self.width.bytes()),
        }
    }

    fn store(&mut self, address: MemoryOperand, from: usize) -> Written {
        self.emit(Instruction::with2(
            Operation::Store.code(self.width, self.precision),
            address,
            self.width.register(from),
        ))
    }

    /// Emits an operation whose last operand is in a register or at its home.
    fn compute(&mut self, operation: Operation, to: usize, first: Option<usize>, last: StepIndex) -> Written {
        let (code, register) = (operation.code(self.width, self.precision), |index| self.width.register(index));
        let (to, first, ValueLocation { register: last, home, .. }) =
            (register(to), first.map(register), &self.values[last]);
        let address = || self.address(home.expect("a live value is in a register or has a home"));
        self.emit(match (first, last.map(register)) {
            (None, Some(last)) => Instruction::with2(code, to, last),
            (None, None) => Instruction::with2(code, to, address()),
            (Some(first), Some(last)) => Instruction::with3(code, to, first, last),
            (Some(first), None) => Instruction::with3(code, to, first, address()),
        })
    }
}
