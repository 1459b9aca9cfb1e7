//! Keeps integers as sums of parts, so that most index arithmetic ends up inside the loads and stores.

use bainite_kernel::ir::{Binary, Id, Op};

use super::analysis::{LanePattern, factor};
use super::emitter::Emitter;
use crate::code::{Class, Instruction, LANES, Opcode, Preset, Register};

/// The integer `vector + scalar + constant + stride * lane`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Linear {
    pub vector: Option<Register>,
    pub scalar: Option<Register>,
    pub constant: u32,
    pub stride: u32,
}

impl Emitter<'_> {
    /// An integer that has been emitted, as a sum.
    pub fn linear(&mut self, id: Id) -> Linear {
        match (self.forms[id.index()].linear, self.analysis.shapes[id.index()]) {
            (Some(linear), _) => linear,
            (_, LanePattern::Strided(stride)) => Linear { scalar: Some(self.scalar(id)), stride, ..Linear::default() },
            (_, LanePattern::Varying) => Linear { vector: Some(self.vector(id)), ..Linear::default() },
        }
    }

    /// Emits an integer as a sum, if it is one.
    pub fn as_linear(&mut self, id: Id) -> Option<Linear> {
        let depth = self.analysis.depth(id);
        Some(match self.op(id) {
            Op::Int(constant) => Linear { constant, ..Linear::default() },
            Op::Thread => {
                let size = self.routine.group_size;
                let scalar = (size as usize > LANES).then_some(self.first_thread);
                Linear { scalar, stride: u32::from(size > 1), ..Linear::default() }
            }
            Op::Binary(Binary::Add, a, b) if self.is_field_of(a, id) => self.add_field(depth, b, a),
            Op::Binary(Binary::Add, a, b) if self.is_field_of(b, id) => self.add_field(depth, a, b),
            Op::Binary(op @ (Binary::Add | Binary::Sub), a, b) => {
                let (a, b) = (self.linear(a), self.linear(b));
                self.combine(depth, op, a, b)
            }
            Op::Binary(op, a, b) => {
                let (k, a) = (factor(self.routine, op, b)?, self.linear(a));
                let zero = self.word(0);
                Linear {
                    vector: a.vector.map(|vector| {
                        let k = self.constant_vector(Preset::Word(k));
                        self.vector_op(depth, Binary::Mul, vector, k)
                    }),
                    scalar: a.scalar.map(|scalar| self.mul_add(depth, scalar, k, zero)),
                    constant: a.constant.wrapping_mul(k),
                    stride: a.stride.wrapping_mul(k),
                }
            }
            _ => return None,
        })
    }

    fn mul_add(&mut self, depth: usize, a: Register, k: u32, b: Register) -> Register {
        self.compute(depth, Class::Word, Instruction::new(Opcode::WordMulAdd, &[a, b], k))
    }

    fn vector_op(&mut self, depth: usize, op: Binary, a: Register, b: Register) -> Register {
        self.compute(depth, Class::Ints, Instruction::new(Opcode::IntsBinary(op), &[a, b], 0))
    }

    /// The sum or the difference.
    fn combine(&mut self, depth: usize, op: Binary, a: Linear, b: Linear) -> Linear {
        let sign = if op == Binary::Sub { u32::MAX } else { 1 };
        let vector = match (a.vector, b.vector) {
            (only, None) => only,
            (None, only) if sign == 1 => only,
            (first, Some(second)) => {
                let first = first.unwrap_or_else(|| self.constant_vector(Preset::Word(0)));
                Some(self.vector_op(depth, op, first, second))
            }
        };
        let scalar = match (a.scalar, b.scalar) {
            (only, None) => only,
            (None, only) if sign == 1 => only,
            (first, Some(second)) => {
                let first = first.unwrap_or_else(|| self.word(0));
                Some(self.mul_add(depth, second, sign, first))
            }
        };
        let join = |a: u32, b: u32| a.wrapping_add(b.wrapping_mul(sign));
        Linear { vector, scalar, constant: join(a.constant, b.constant), stride: join(a.stride, b.stride) }
    }

    /// The word, the shift and the mask of a value that is `(word >> shift) & mask` and differs between lanes.
    pub fn field(&self, id: Id) -> Option<(Id, u32, u32)> {
        let split = |id: Id, wanted: Binary| match self.op(id) {
            Op::Binary(op, a, b) if op == wanted && !self.analysis.is_uniform(id) => match self.op(b) {
                Op::Int(constant) => Some((a, constant)),
                _ => None,
            },
            _ => None,
        };
        match split(id, Binary::And) {
            Some((inner, mask)) => {
                Some(split(inner, Binary::Shr).map_or((inner, 0, mask), |(word, shift)| (word, shift, mask)))
            }
            None => split(id, Binary::Shr).map(|(word, shift)| (word, shift, u32::MAX)),
        }
    }

    /// Whether `id` is a field that the sum `user` unpacks by itself.
    pub fn is_field_of(&self, id: Id, user: Id) -> bool {
        match self.op(user) {
            Op::Binary(Binary::Add, a, b) => self.field(id).is_some() && (id == a || self.field(a).is_none()) && a != b,
            _ => false,
        }
    }

    /// Emits `base + field`, where a missing base is zero.
    pub fn unpack(&mut self, depth: usize, base: Option<Register>, (word, shift, mask): (Id, u32, u32)) -> Register {
        let base = base.unwrap_or_else(|| self.constant_vector(Preset::Word(0)));
        let operands = [base, self.vector(word), self.word(mask)];
        self.compute(depth, Class::Ints, Instruction::new(Opcode::Field, &operands, shift))
    }

    fn add_field(&mut self, depth: usize, base: Id, field: Id) -> Linear {
        let base = self.linear(base);
        Linear { vector: self.field(field).map(|field| self.unpack(depth, base.vector, field)), ..base }
    }

    /// Emits the value of a sum without a vector in lane zero.
    pub fn scalar_of(&mut self, depth: usize, linear: Linear) -> Register {
        let constant = self.word(linear.constant);
        match linear.scalar {
            None => constant,
            Some(scalar) if linear.constant == 0 => scalar,
            Some(scalar) => self.mul_add(depth, scalar, 1, constant),
        }
    }

    /// Emits a sum's value in every lane.
    pub fn vector_of(&mut self, depth: usize, linear: Linear) -> Register {
        let (stride, scalar) = (self.word(linear.stride), linear.scalar.unwrap_or_else(|| self.word(0)));
        let ramp = Instruction::new(Opcode::Ramp, &[stride, scalar], linear.constant);
        match linear.vector {
            None => self.compute(if linear.scalar.is_some() { depth } else { 0 }, Class::Ints, ramp),
            Some(vector) if linear.stride != 0 => {
                let ramp = self.compute(depth, Class::Ints, ramp);
                self.vector_op(depth, Binary::Add, vector, ramp)
            }
            Some(vector) if linear.scalar.is_none() && linear.constant == 0 => vector,
            Some(vector) => {
                self.compute(depth, Class::Ints, Instruction::new(Opcode::Offset, &[vector, scalar], linear.constant))
            }
        }
    }
}
