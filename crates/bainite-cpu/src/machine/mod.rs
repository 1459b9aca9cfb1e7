//! Runs code. Everything here is inlined into one function for each precision and instruction set.

mod access;
mod arithmetic;
mod elementary;
mod frame;
mod masks;
mod real;
mod schedule;

use std::marker::PhantomData;
use std::ops::Range;

use bainite_backend::{Precision, Scalar};
use pulp::{Simd, WithSimd};

pub use self::access::{ArrayView, IndexFault};
use self::access::{Checked, MemoryAccess};
use self::arithmetic::*;
use self::frame::Frame;
use self::masks::select;
use self::real::Real;
use self::schedule::{Warp, WarpScheduler, WarpState};
use crate::code::{ALL, Address, Class, Code, Instruction, LANES, Opcode, Preset, Register};

/// One core's share of a launch.
pub struct Machine<'a> {
    code: &'a Code,
    views: &'a [ArrayView],
    schedule: WarpScheduler<'a>,
}

impl<'a> Machine<'a> {
    /// The frames that a machine needs.
    pub fn frames(code: &Code) -> usize {
        if code.interleaves { (code.group_size as usize).div_ceil(LANES) } else { 1 }
    }

    /// # Safety
    /// `memory` has room for the frames, is initialised and aligned to 64 bytes, and is this machine's alone. `views`
    /// are the code's arrays, and `scalars` are of the types that it takes. All outlive the machine.
    pub unsafe fn new(code: &'a Code, memory: *mut u8, views: &'a [ArrayView], scalars: &[Scalar]) -> Machine<'a> {
        // SAFETY: the caller's promise, and the machine runs only this code.
        let frame = |index: usize| unsafe { Frame::new(memory.add(index * code.frame_bytes)) };
        let frames: Vec<Frame> = (0..Machine::frames(code)).map(frame).collect();
        for frame in &frames {
            for &(register, preset) in &code.presets {
                let value = match preset {
                    Preset::Word(x) => Scalar::Int(x),
                    Preset::Real(bits) => Scalar::Real(f64::from_bits(bits)),
                    Preset::Argument(index) => scalars[index as usize],
                };
                match value {
                    Scalar::Int(x) => frame.set(register, x),
                    Scalar::Real(x) if code.precision == Precision::F32 => frame.set(register, x as f32),
                    Scalar::Real(x) => frame.set(register, x),
                }
            }
        }
        Machine { code, views, schedule: WarpScheduler::new(code, &frames) }
    }

    /// Runs some groups, one after the other.
    pub fn run(&mut self, groups: Range<u32>) -> Checked {
        self.schedule.groups = groups;
        match self.code.precision {
            Precision::F32 => self.code.arch.dispatch(SimdEntry::<f32>(self, PhantomData)),
            _ => self.code.arch.dispatch(SimdEntry::<f64>(self, PhantomData)),
        }
    }
}

struct SimdEntry<'a, 'b, R>(&'b mut Machine<'a>, PhantomData<R>);

impl<R: Real> WithSimd for SimdEntry<'_, '_, R> {
    type Output = Checked;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Checked {
        let Machine { code, views, schedule, .. } = self.0;
        while let Some(warp) = schedule.resume() {
            let Warp { position, mask, state, .. } = run_warp::<R, S>(simd, code, views, warp)?;
            schedule.suspend(position, mask, state);
        }
        Ok(())
    }
}

/// Runs a warp until it ends or gives way.
#[inline(always)]
fn run_warp<R: Real, S: Simd>(simd: S, code: &Code, views: &[ArrayView], warp: Warp) -> Checked<Warp> {
    let (machine_code, code) = (&code.machine_code, &code.instructions[..]);
    let Warp { frame, mut position, mut mask, .. } = warp;
    // SAFETY: jumps stay in the code, which ends in `End`.
    let fetch = |position: usize| unsafe { code.get_unchecked(position) };
    let state = loop {
        let mut i = fetch(position);
        position += 1;
        // SAFETY: an instruction names one of the code's arrays.
        let access = |i: &Instruction| unsafe { *views.get_unchecked(usize::from(i.array)) };
        let access = |instruction| MemoryAccess { simd, frame, mask, view: access(instruction), instruction };
        // Runs a statement for this instruction and for the like ones after it, which saves choosing each.
        macro_rules! all {
            ($like:pat => $statement:expr) => {
                loop {
                    $statement;
                    i = fetch(position);
                    if !matches!(i.opcode, $like) {
                        break;
                    }
                    position += 1;
                }
            };
        }
        match i.opcode {
            Opcode::Label => {}
            Opcode::Jump => position = i.x as usize,
            Opcode::JumpUnless => position = unless_empty(frame.word(i.a), position, i.x),
            Opcode::Narrow => {
                let holds = frame.word(i.a);
                frame.set(i.to, mask);
                mask &= holds;
                position = unless_empty(mask, position, i.x);
            }
            Opcode::JumpUnlessLess => {
                position = unless_empty(u32::from(frame.word(i.a) < frame.word(i.b)), position, i.x)
            }
            Opcode::NarrowBelow => {
                let holds = lanes_below(frame.word(i.a), frame.word(i.b));
                frame.set(i.to, mask);
                mask &= holds;
                position = unless_empty(mask, position, i.x);
            }
            Opcode::Count => {
                let goes_on = count(frame, i) < frame.word(i.b);
                position = unless_empty(goes_on.into(), i.x as usize, position as u32 + 1);
            }
            Opcode::CountBelow => {
                mask &= lanes_below(count(frame, i), frame.word(i.b));
                position = unless_empty(mask, i.x as usize, position as u32 + 1);
            }
            Opcode::Invert => {
                mask = frame.word(i.b) & !frame.word(i.a);
                position = unless_empty(mask, position, i.x);
            }
            Opcode::Restore => mask = frame.word(i.a),
            Opcode::Barrier => break WarpState::AtBarrier,
            Opcode::Yield => break WarpState::Ready,
            Opcode::End => break WarpState::Ended,
            Opcode::Copy(Class::Word) => frame.set(i.to, frame.word(i.a)),
            Opcode::Copy(Class::Real) => frame.set(i.to, frame.get::<R>(i.a)),
            Opcode::Copy(Class::Ints) => select::<u32, S>(simd, frame, ALL, [i.to, i.a, i.a]),
            Opcode::Copy(Class::Reals) => select::<R, S>(simd, frame, ALL, [i.to, i.a, i.a]),
            Opcode::Merge(Class::Ints) => select::<u32, S>(simd, frame, mask, [i.to, i.a, i.b]),
            Opcode::Merge(Class::Reals) => select::<R, S>(simd, frame, mask, [i.to, i.a, i.b]),
            Opcode::Merge(_) => frame.set(i.to, blend(mask, frame.word(i.a), frame.word(i.b))),
            Opcode::Select(Class::Word) => frame.set(i.to, blend(frame.word(i.c), frame.word(i.a), frame.word(i.b))),
            Opcode::Select(Class::Real) => {
                frame.set(i.to, frame.get::<R>(if frame.word(i.c) != 0 { i.a } else { i.b }));
            }
            Opcode::Select(Class::Ints) => select::<u32, S>(simd, frame, frame.word(i.c), [i.to, i.a, i.b]),
            Opcode::Select(Class::Reals) => select::<R, S>(simd, frame, frame.word(i.c), [i.to, i.a, i.b]),
            Opcode::WordMulAdd => frame.set(i.to, frame.word(i.a).wrapping_mul(i.x).wrapping_add(frame.word(i.b))),
            Opcode::LanesBelow => frame.set(i.to, lanes_below(frame.word(i.a), frame.word(i.b))),
            Opcode::WordUnary(op) => word_unary::<R>(op, frame, i),
            Opcode::WordBinary(op) => frame.set(i.to, word_binary(op, frame.word(i.a), frame.word(i.b))),
            Opcode::RealUnary(op) => real_unary::<R>(op, frame, i),
            Opcode::RealBinary(op) => real_binary::<R>(op, frame, i),
            Opcode::Splat => frame.set(i.to, [frame.get::<R>(i.a); LANES]),
            Opcode::Ramp => ramp(frame, i),
            Opcode::Offset => offset(frame, i),
            Opcode::Field => all!(Opcode::Field => field(frame, i)),
            Opcode::IntsUnary(op) => ints_unary::<R>(op, frame, i),
            Opcode::IntsBinary(op) => ints_binary(simd, op, frame, i),
            Opcode::RealsUnary(op) => reals_unary::<R>(op, frame, mask, i),
            Opcode::RealsBinary(op) => reals_binary::<R>(op, frame, mask, i),
            Opcode::Chain => position += chains::<R, S>(simd, frame, &code[position - 1..]) - 1,
            Opcode::MachineCode => {
                let start_of = |array: u16| views[usize::from(array)].start;
                // SAFETY: the frame and the views are this code's.
                if unsafe { machine_code.run(i.array.into(), frame.pointer(Register::NONE), mask, start_of) } {
                    position = i.x as usize;
                }
            }
            Opcode::LoadWord => access(i).load_one::<u32>()?,
            Opcode::LoadReal => all!(Opcode::LoadReal => access(i).load_one::<R>()?),
            Opcode::LoadInts(Address::Strided) => {
                all!(Opcode::LoadInts(Address::Strided) => access(i).load::<u32>(Address::Strided)?)
            }
            Opcode::LoadReals(Address::Strided) => {
                all!(Opcode::LoadReals(Address::Strided) => access(i).load::<R>(Address::Strided)?)
            }
            Opcode::LoadReals(Address::Indexed) => {
                all!(Opcode::LoadReals(Address::Indexed) => access(i).load::<R>(Address::Indexed)?)
            }
            Opcode::LoadInts(address) => access(i).load::<u32>(address)?,
            Opcode::LoadReals(address) => access(i).load::<R>(address)?,
            Opcode::Gather(count) => position += access(i).load_run::<R>(&code[position - 1..], count)? - 1,
            Opcode::GatherInts(count) => position += access(i).load_run::<u32>(&code[position - 1..], count)? - 1,
            Opcode::StoreInts(address) => access(i).write::<u32, false>(address)?,
            Opcode::StoreReals(address) => access(i).write::<R, false>(address)?,
            Opcode::AddInts(address) => access(i).write::<u32, true>(address)?,
            Opcode::AddReals(address) => access(i).write::<R, true>(address)?,
            Opcode::Scatter(count) => {
                let additions = &code[position - 1..];
                match count {
                    1 => access(i).scatter::<R, 1>(additions)?,
                    2 => access(i).scatter::<R, 2>(additions)?,
                    3 => access(i).scatter::<R, 3>(additions)?,
                    _ => access(i).scatter::<R, 4>(additions)?,
                }
                position += usize::from(count) - 1;
            }
            Opcode::Atomic(op) => access(i).atomic(op)?,
        }
    };
    Ok(Warp { frame, position, mask, state })
}

/// Advances a loop's counter, and gives it.
#[inline(always)]
fn count(frame: Frame, &Instruction { a, c, .. }: &Instruction) -> u32 {
    let counter = frame.word(a).wrapping_add(frame.word(c));
    frame.set(a, counter);
    counter
}

/// The next position, or the target of a jump if there is no lane.
#[inline(always)]
fn unless_empty(lanes: u32, next: usize, target: u32) -> usize {
    if lanes == 0 {
        // A branch lets the processor run ahead, where a conditional move would make it wait for the lanes.
        std::hint::cold_path();
        return target as usize;
    }
    next
}
