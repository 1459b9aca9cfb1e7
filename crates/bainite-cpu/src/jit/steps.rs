//! A run as steps on single vectors, each of which is one instruction of the processor.

use bainite_kernel::ir::Unary;
use rustc_hash::FxHashMap;

use super::instructions::Operation;
use super::runs::Surroundings;
use crate::code::{Instruction, Opcode, Register, step};

/// The index of the step that gives a value.
pub type StepIndex = usize;

#[derive(Clone, Copy)]
pub enum JitOp {
    /// What a register of reals holds.
    Vector(Register),
    /// What a register of one real holds, in every lane.
    Splat(Register),
    Unary(Operation, StepIndex),
    Binary(Operation, [StepIndex; 2]),
    /// A product and what it is added to.
    Fused(Operation, [StepIndex; 3]),
    /// Writes a value to a register, which holds it for as long as later steps use it.
    Keep(StepIndex, Register),
    /// Writes a value to the run's array, with the first lane at this element.
    Store(StepIndex, u32),
}

impl JitOp {
    pub fn operands(&self) -> &[StepIndex] {
        match self {
            JitOp::Vector(_) | JitOp::Splat(_) => &[],
            JitOp::Unary(_, a) | JitOp::Keep(a, _) | JitOp::Store(a, _) => std::slice::from_ref(a),
            JitOp::Binary(_, operands) => operands,
            JitOp::Fused(_, operands) => operands,
        }
    }
}

/// A chain's running value, and whether it is minus that. The processor's instructions absorb most signs.
type Sum = (StepIndex, bool);

pub struct Lowering<'a> {
    surroundings: &'a Surroundings<'a>,
    steps: Vec<JitOp>,
    values: FxHashMap<Register, StepIndex>,
}

impl<'a> Lowering<'a> {
    /// The steps of some instructions. Only results that are read after them reach their registers.
    pub fn steps(
        code: &[Instruction],
        surroundings: &'a Surroundings,
        escapes: &dyn Fn(Register) -> bool,
    ) -> Vec<JitOp> {
        let mut this = Lowering { surroundings, steps: Vec::new(), values: FxHashMap::default() };
        let (mut running, mut first) = (None, 0);
        for instruction @ &Instruction { to, a, b, c, x, .. } in code {
            let result = match instruction.opcode {
                Opcode::Chain => {
                    first = if running.is_none() { this.steps.len() } else { first };
                    let sum = this.chain(running.take(), instruction);
                    if x & step::STORE == 0 {
                        running = Some(sum);
                        continue;
                    }
                    this.finish(sum, first)
                }
                Opcode::StoreReals(_) => {
                    let value = this.vector(c);
                    this.push(JitOp::Store(value, x));
                    continue;
                }
                Opcode::RealsBinary(_) => JitOp::Binary(Operation::Div, [this.vector(a), this.vector(b)]),
                Opcode::RealsUnary(Unary::Abs) => JitOp::Binary(Operation::AndNot, [this.sign_bit(), this.vector(a)]),
                Opcode::RealsUnary(_) => JitOp::Unary(Operation::Sqrt, this.vector(a)),
                _ => JitOp::Unary(Operation::Load, this.vector(a)),
            };
            let value = this.push(result);
            this.values.insert(to, value);
            if escapes(to) {
                this.push(JitOp::Keep(value, to));
            }
        }
        this.steps
    }

    fn push(&mut self, step: JitOp) -> StepIndex {
        self.steps.push(step);
        self.steps.len() - 1
    }

    fn input(&mut self, register: Register, step: JitOp) -> StepIndex {
        let value = self.values.get(&register).copied().unwrap_or_else(|| self.push(step));
        *self.values.entry(register).or_insert(value)
    }

    fn vector(&mut self, register: Register) -> StepIndex {
        self.input(register, JitOp::Vector(register))
    }

    fn splat(&mut self, register: Register) -> StepIndex {
        self.input(register, JitOp::Splat(register))
    }

    fn sign_bit(&mut self) -> StepIndex {
        self.splat(self.surroundings.real(-0.0))
    }

    /// The step that gives the result of a chain, whose own steps began at `first`. A chain that only names a register
    /// copies it, since that may be written while the result is needed.
    fn finish(&mut self, (value, is_negated): Sum, first: StepIndex) -> JitOp {
        if is_negated {
            return JitOp::Binary(Operation::Xor, [value, self.sign_bit()]);
        }
        let is_own = |last: &mut JitOp| value >= first && !last.operands().is_empty();
        self.steps.pop_if(is_own).unwrap_or(JitOp::Unary(Operation::Load, value))
    }

    /// One step of a chain. A chain starts from minus zero, to which adding changes no number.
    fn chain(&mut self, sum: Option<Sum>, &Instruction { a, b, x: flags, .. }: &Instruction) -> Sum {
        if flags & (step::TIMES | step::SCALE) != 0 {
            let (sum, is_negated) = sum.unwrap_or_else(|| (self.sign_bit(), false));
            let factor = if flags & step::TIMES != 0 { self.vector(a) } else { self.splat(a) };
            return (self.push(JitOp::Binary(Operation::Mul, [sum, factor])), is_negated);
        }
        let (a, is_scaled) = (self.vector(a), flags & step::ADD_SCALED != 0);
        let [is_one, is_minus_one] = [1.0, -1.0].map(|unit| is_scaled && b == self.surroundings.real(unit));
        let step = match sum {
            None if is_one || is_minus_one => return (a, is_minus_one),
            Some((sum, false)) if is_one => JitOp::Binary(Operation::Add, [sum, a]),
            Some((sum, false)) if is_minus_one => JitOp::Binary(Operation::Sub, [sum, a]),
            Some((sum, true)) if is_one => JitOp::Binary(Operation::Sub, [a, sum]),
            _ => {
                let (b, subtracts) =
                    (if is_scaled { self.splat(b) } else { self.vector(b) }, flags & step::SUB_PRODUCT != 0);
                let Some((sum, is_negated)) = sum else {
                    return (self.push(JitOp::Binary(Operation::Mul, [a, b])), subtracts);
                };
                let operation = match (subtracts, is_negated) {
                    (false, false) => Operation::MulAdd,
                    (false, true) => Operation::MulSub,
                    (true, false) => Operation::NegatedMulAdd,
                    (true, true) => Operation::NegatedMulSub,
                };
                JitOp::Fused(operation, [a, b, sum])
            }
        };
        (self.push(step), false)
    }
}
