//! Runs a routine with the threads of a group as lanes.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use bainite_backend::{Compiled, Scalar};
use bainite_error::{Result, bail, ensure};
use bainite_kernel::ir::{Atomic, Binary, Declaration, Id, Op, Place, Statement, Unary};
use bainite_kernel::{Routine, Type};

use crate::memory::Block;

pub struct Code(pub Routine);

impl Compiled for Code {}

pub trait Real: Copy {
    fn round(x: f64) -> Self;
    fn widen(self) -> f64;
}

impl Real for f32 {
    fn round(x: f64) -> f32 {
        x as f32
    }
    fn widen(self) -> f64 {
        self.into()
    }
}

impl Real for f64 {
    fn round(x: f64) -> f64 {
        x
    }
    fn widen(self) -> f64 {
        self
    }
}

/// Every lane is 64 bits: the bits of an `f64`, or an integer.
struct Machine<'a, R> {
    routine: &'a Routine,
    lanes: usize,
    values: Vec<u64>,
    vars: Vec<u64>,
    buffers: &'a [&'a Block],
    shared: Vec<Block>,
    private: Vec<Block>,
    real: PhantomData<R>,
}

pub fn run<R: Real>(routine: &Routine, groups: Range<u32>, buffers: &[&Block], scalars: &[Scalar]) -> Result<()> {
    let lanes = routine.group_size as usize;
    let blocks = |list: &[Declaration], copies: usize| -> Result<Vec<Block>> {
        list.iter().map(|d| Block::new(d.len as usize * 8 * copies)).collect()
    };
    let mut machine = Machine::<R> {
        routine,
        lanes,
        values: vec![0; routine.values.len() * lanes],
        vars: vec![0; routine.vars.len() * lanes],
        buffers,
        shared: blocks(&routine.shared, 1)?,
        private: blocks(&routine.private, lanes)?,
        real: PhantomData,
    };
    for (row, (op, _)) in machine.values.chunks_mut(lanes).zip(&routine.values) {
        match *op {
            Op::Real(x) => row.fill(bits::<R>(f64::from_bits(x))),
            Op::Int(x) => row.fill(x.into()),
            Op::Bool(x) => row.fill(x.into()),
            Op::Thread => row.iter_mut().zip(0..).for_each(|(x, lane)| *x = lane),
            Op::Input(i) => row.fill(match scalars[i as usize] {
                Scalar::Real(x) => bits::<R>(x),
                Scalar::Int(x) => x.into(),
            }),
            _ => {}
        }
    }
    let all: Vec<usize> = (0..lanes).collect();
    let slot = routine.values.iter().position(|value| value.0 == Op::Group);
    for group in groups {
        if let Some(slot) = slot {
            machine.values[slot * lanes..][..lanes].fill(group.into());
        }
        machine.block(&routine.body, &all)?;
    }
    Ok(())
}

fn bits<R: Real>(x: f64) -> u64 {
    R::round(x).widen().to_bits()
}

impl<R: Real> Machine<'_, R> {
    fn get(&self, id: Id, lane: usize) -> u64 {
        self.values[id.index() * self.lanes + lane]
    }

    #[inline(always)]
    fn element(&self, place: Place, index: Id, lane: usize) -> Result<(*mut u8, bool)> {
        let declaration = self.routine.declaration(place);
        let is_real = declaration.element == Type::Real;
        let size = if is_real { size_of::<R>() } else { 4 };
        let (index, len) = (self.get(index, lane) as usize, declaration.len as usize);
        let (block, len, first) = match place {
            Place::Buffer(i) => (self.buffers[i as usize], self.buffers[i as usize].bytes() / size, 0),
            Place::Shared(i) => (&self.shared[i as usize], len, 0),
            Place::Private(i) => (&self.private[i as usize], len, len * lane),
        };
        ensure!(index < len, Kernel, "{} uses index {index} of {place:?}, which has {len} elements", self.routine.name);
        Ok((block.start().wrapping_add((first + index) * size), is_real))
    }

    fn block(&mut self, block: &[Statement], active: &[usize]) -> Result<()> {
        if active.is_empty() {
            return Ok(());
        }
        for statement in block {
            match statement {
                Statement::Let(id) => self.compute(*id, active)?,
                Statement::Assign { var, value } => {
                    active.iter().for_each(|&l| self.vars[*var as usize * self.lanes + l] = self.get(*value, l));
                }
                Statement::Store { place, index, value } | Statement::Accumulate { place, index, value } => {
                    let adds = matches!(statement, Statement::Accumulate { .. });
                    for &lane in active {
                        let ((at, is_real), x) = (self.element(*place, *index, lane)?, self.get(*value, lane));
                        let (real, int) = (at.cast::<R>(), at.cast::<u32>());
                        // SAFETY: `element` has checked the index.
                        unsafe {
                            match (is_real, adds) {
                                (true, true) => *real = R::round((*real).widen() + f64::from_bits(x)),
                                (true, false) => *real = R::round(f64::from_bits(x)),
                                (false, true) => *int = (*int).wrapping_add(x as u32),
                                (false, false) => *int = x as u32,
                            }
                        }
                    }
                }
                Statement::If { condition, then, otherwise } => {
                    let (yes, no): (Vec<_>, Vec<_>) = active.iter().partition(|&&l| self.get(*condition, l) != 0);
                    self.block(then, &yes)?;
                    self.block(otherwise, &no)?;
                }
                Statement::Loop { head, condition, body } => {
                    let mut active = active.to_vec();
                    while !active.is_empty() {
                        self.block(head, &active)?;
                        active.retain(|&lane| self.get(*condition, lane) != 0);
                        self.block(body, &active)?;
                    }
                }
                Statement::Barrier => {}
            }
        }
        Ok(())
    }

    fn compute(&mut self, id: Id, active: &[usize]) -> Result<()> {
        let (real, first) = (f64::from_bits, id.index() * self.lanes);
        macro_rules! each {
            (|$lane:ident| $value:expr) => {
                for &$lane in active {
                    self.values[first + $lane] = $value;
                }
            };
        }
        match self.routine.values[id.index()].0 {
            Op::Unary(op, a) => each!(|l| {
                let x = self.get(a, l);
                match op {
                    Unary::IsFinite => real(x).is_finite().into(),
                    Unary::Not => x ^ 1,
                    Unary::ToReal => bits::<R>(x as f64),
                    Unary::ToInt => (real(x) as u32).into(),
                    Unary::CountOnes => x.count_ones().into(),
                    _ => bits::<R>(op.on_real(real(x)).unwrap_or(f64::NAN)),
                }
            }),
            Op::Binary(op, a, b) if self.routine.values[a.index()].1 == Type::Real => match op {
                Binary::Add => each!(|l| bits::<R>(real(self.get(a, l)) + real(self.get(b, l)))),
                Binary::Mul => each!(|l| bits::<R>(real(self.get(a, l)) * real(self.get(b, l)))),
                _ => each!(|l| {
                    let x = op.on_reals(real(self.get(a, l)), real(self.get(b, l))).unwrap_or(f64::NAN);
                    if op.compares() { x as u64 } else { bits::<R>(x) }
                }),
            },
            Op::Binary(op, a, b) => {
                each!(|l| op.on_ints(self.get(a, l) as u32, self.get(b, l) as u32).unwrap_or(0).into());
            }
            Op::Select(c, a, b) => each!(|l| self.get(if self.get(c, l) != 0 { a } else { b }, l)),
            Op::Read(var) => each!(|l| self.vars[var as usize * self.lanes + l]),
            Op::Load(place, index) => each!(|l| {
                let (at, is_real) = self.element(place, index, l)?;
                // SAFETY: `element` has checked the index.
                unsafe { if is_real { (*at.cast::<R>()).widen().to_bits() } else { (*at.cast::<u32>()).into() } }
            }),
            Op::Atomic(op, place, index, value) => each!(|l| {
                // SAFETY: `element` has checked the index.
                let cell = unsafe { AtomicU32::from_ptr(self.element(place, index, l)?.0.cast()) };
                let x = self.get(value, l) as u32;
                u64::from(match op {
                    Atomic::Add => cell.fetch_add(x, Relaxed),
                    Atomic::Min => cell.fetch_min(x, Relaxed),
                    Atomic::Max => cell.fetch_max(x, Relaxed),
                    Atomic::Or => cell.fetch_or(x, Relaxed),
                })
            }),
            other => bail!(Unsupported, "{} holds {other:?}, which the CPU cannot run", self.routine.name),
        }
        Ok(())
    }
}
