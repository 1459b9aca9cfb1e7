//! Runs code. Everything here is inlined into one function for each precision and instruction set.

mod access;
mod arithmetic;
mod frame;
mod real;

use std::marker::PhantomData;
use std::ops::Range;

use bainite_backend::{Precision, Scalar};
use pulp::{Arch, Simd, WithSimd};

use self::access::{Access, Checked};
pub use self::access::{Fault, View};
use self::arithmetic::*;
use self::frame::Frame;
use self::real::Real;
use crate::code::{ALL, Class, Code, LANES, Opcode, Preset};

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Ready,
    AtBarrier,
    Ended,
}

#[derive(Clone, Copy)]
struct Warp {
    frame: Frame,
    /// The instruction that it runs next.
    position: usize,
    mask: u32,
    state: State,
}

/// One core's share of a launch.
pub struct Machine<'a> {
    arch: Arch,
    code: &'a Code,
    views: &'a [View],
    warps: Vec<Warp>,
}

impl<'a> Machine<'a> {
    /// The frames that a machine needs.
    pub fn frames(code: &Code) -> usize {
        if code.interleaves { (code.group_size as usize).div_ceil(LANES) } else { 1 }
    }

    /// # Safety
    /// `memory` has room for the frames, is initialised and aligned to 64 bytes, and is this machine's alone. `views`
    /// are the code's arrays, and `scalars` are of the types that it takes. All outlive the machine.
    pub unsafe fn new(
        arch: Arch,
        code: &'a Code,
        memory: *mut u8,
        views: &'a [View],
        scalars: &[Scalar],
    ) -> Machine<'a> {
        let frames = Machine::frames(code);
        let warp = |index: usize| Warp {
            // SAFETY: the caller's promise, and the machine runs only this code.
            frame: unsafe { Frame::new(memory.add(index % frames * code.frame_bytes)) },
            position: 0,
            mask: ALL,
            state: State::Ready,
        };
        let warps: Vec<Warp> = (0..(code.group_size as usize).div_ceil(LANES)).map(warp).collect();
        for Warp { frame, .. } in &warps[..frames] {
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
        Machine { arch, code, views, warps }
    }

    /// Runs some groups, one after the other.
    pub fn run(&mut self, groups: Range<u32>) -> Checked {
        match self.code.precision {
            Precision::F32 => self.arch.dispatch(Groups::<f32>(self, groups, PhantomData)),
            _ => self.arch.dispatch(Groups::<f64>(self, groups, PhantomData)),
        }
    }
}

struct Groups<'a, 'b, R>(&'b mut Machine<'a>, Range<u32>, PhantomData<R>);

impl<R: Real> WithSimd for Groups<'_, '_, R> {
    type Output = Checked;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Checked {
        let Groups(Machine { code, views, warps, .. }, groups, _) = self;
        let resume = |warp: &mut Warp| simd.vectorize(Turn::<R>(code, views, warp, PhantomData));
        for warp in warps[..Machine::frames(code)].iter_mut().filter(|warp| warp.position == 0) {
            resume(warp)?;
        }
        for group in groups {
            let (mut ready, mut waiting) = (0, 0);
            for (index, warp) in warps.iter_mut().enumerate() {
                let first = (index * LANES) as u32;
                warp.frame.set(code.group, group);
                warp.frame.set(code.first_thread, first);
                (warp.position, warp.mask) = (code.body, lanes_below(first, code.group_size));
                resume(warp)?;
                ready += usize::from(warp.state == State::Ready);
                waiting += usize::from(warp.state == State::AtBarrier);
            }
            while ready + waiting > 0 {
                // A barrier opens when no warp is still on its way there.
                let turn = if ready > 0 { State::Ready } else { State::AtBarrier };
                (ready, waiting) = (0, 0);
                for warp in warps.iter_mut() {
                    if warp.state == turn {
                        resume(warp)?;
                    }
                    ready += usize::from(warp.state == State::Ready);
                    waiting += usize::from(warp.state == State::AtBarrier);
                }
            }
        }
        Ok(())
    }
}

/// A warp's run until it ends or gives way.
struct Turn<'a, R>(&'a Code, &'a [View], &'a mut Warp, PhantomData<R>);

impl<R: Real> WithSimd for Turn<'_, R> {
    type Output = Checked;

    #[inline(always)]
    fn with_simd<S: Simd>(self, simd: S) -> Checked {
        let Turn(code, views, warp, _) = self;
        let (code, Warp { frame, mut position, mut mask, .. }) = (code.instructions.as_slice(), *warp);
        let state = loop {
            let instruction = &code[position];
            position += 1;
            let i = instruction;
            let access = || Access { frame, mask, view: views[usize::from(i.array)], instruction };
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
                Opcode::Invert => {
                    mask = frame.word(i.b) & !frame.word(i.a);
                    position = unless_empty(mask, position, i.x);
                }
                Opcode::Restore => mask = frame.word(i.a),
                Opcode::Barrier => break State::AtBarrier,
                Opcode::Yield => break State::Ready,
                Opcode::End => break State::Ended,
                Opcode::Copy(Class::Word) => frame.set(i.to, frame.word(i.a)),
                Opcode::Copy(Class::Real) => frame.set(i.to, frame.get::<R>(i.a)),
                Opcode::Copy(Class::Ints) => merge::<u32>(frame, ALL, i),
                Opcode::Copy(Class::Reals) => merge::<R>(frame, ALL, i),
                Opcode::Merge(Class::Ints) => merge::<u32>(frame, mask, i),
                Opcode::Merge(Class::Reals) => merge::<R>(frame, mask, i),
                Opcode::Merge(_) => frame.set(i.to, blend(mask, frame.word(i.a), frame.word(i.to))),
                Opcode::Select(Class::Word) => {
                    frame.set(i.to, blend(frame.word(i.c), frame.word(i.a), frame.word(i.b)))
                }
                Opcode::Select(Class::Real) => {
                    frame.set(i.to, frame.get::<R>(if frame.word(i.c) != 0 { i.a } else { i.b }));
                }
                Opcode::Select(Class::Ints) => select::<u32>(frame, i),
                Opcode::Select(Class::Reals) => select::<R>(frame, i),
                Opcode::WordMulAdd => frame.set(i.to, frame.word(i.a).wrapping_mul(i.x).wrapping_add(frame.word(i.b))),
                Opcode::LanesBelow => frame.set(i.to, lanes_below(frame.word(i.a), frame.word(i.b))),
                Opcode::WordUnary(op) => word_unary::<R>(op, frame, i),
                Opcode::WordBinary(op) => frame.set(i.to, word_binary(op, frame.word(i.a), frame.word(i.b))),
                Opcode::RealUnary(op) => real_unary::<R>(op, frame, i),
                Opcode::RealBinary(op) => real_binary::<R>(op, frame, i),
                Opcode::Splat => frame.set(i.to, [frame.get::<R>(i.a); LANES]),
                Opcode::Ramp => ramp(frame, i),
                Opcode::Offset => offset(frame, i),
                Opcode::Field => field(frame, i),
                Opcode::IntsUnary(op) => ints_unary::<R>(op, frame, i),
                Opcode::IntsBinary(op) => ints_binary(op, frame, i),
                Opcode::RealsUnary(op) => reals_unary::<R>(op, frame, mask, i),
                Opcode::RealsBinary(op) => reals_binary::<R>(op, frame, mask, i),
                Opcode::Chain => position += chains::<R, S>(simd, frame, &code[position - 1..]) - 1,
                Opcode::LoadWord => access().load_one::<u32>()?,
                Opcode::LoadReal => access().load_one::<R>()?,
                Opcode::LoadInts(address) => access().load::<u32>(address)?,
                Opcode::LoadReals(address) => access().load::<R>(address)?,
                Opcode::StoreInts(address) => access().write::<u32, false>(address)?,
                Opcode::StoreReals(address) => access().write::<R, false>(address)?,
                Opcode::AddInts(address) => access().write::<u32, true>(address)?,
                Opcode::AddReals(address) => access().write::<R, true>(address)?,
                Opcode::Scatter(count) => {
                    let additions = &code[position - 1..];
                    match count {
                        2 => access().scatter::<R, 2>(additions)?,
                        3 => access().scatter::<R, 3>(additions)?,
                        _ => access().scatter::<R, 4>(additions)?,
                    }
                    position += usize::from(count) - 1;
                }
                Opcode::Atomic(op) => access().atomic(op)?,
            }
        };
        *warp = Warp { frame, position, mask, state };
        Ok(())
    }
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
