//! Fuses sums and products into chains, whose running value never leaves the processor's registers.
//!
//! A chain follows one path through an expression, so terms are added in the order that the routine gives.

use bainite_kernel::ir::{Binary, Id, Op, Unary};
use bainite_kernel::{Routine, Type};

use super::analysis::Analysis;
use super::emitter::Emitter;
use crate::code::{Class, Instruction, Opcode, Preset, Register, step};

/// What becomes of a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChainRole {
    /// It gets a register.
    Stored,
    /// It is the running value of the chain that uses it.
    Link,
    /// It is a product that the chains which use it add in one step.
    Term,
}

/// Whether a value is the end or a part of a chain.
pub fn is_chained(routine: &Routine, analysis: &Analysis, id: Id) -> bool {
    let (op, kind) = routine.values[id.index()];
    let fits = matches!(op, Op::Unary(Unary::Neg, _) | Op::Binary(Binary::Add | Binary::Sub | Binary::Mul, ..));
    fits && kind == Type::Real && !analysis.is_uniform(id)
}

pub fn roles(routine: &Routine, analysis: &Analysis) -> Vec<ChainRole> {
    let op = |id: Id| routine.values[id.index()].0;
    let is_product = |id: Id| matches!(op(id), Op::Binary(Binary::Mul, ..));
    let is_sum = |id: Id| matches!(op(id), Op::Binary(Binary::Add | Binary::Sub, ..));
    let is_near = |id: Id, user: Id| {
        is_chained(routine, analysis, id) && analysis.homes[id.index()] == analysis.homes[user.index()]
    };
    let is_owned = |id: Id, user: Id| is_near(id, user) && analysis.uses[id.index()] == 1;
    let chained = (0..routine.values.len() as u32).map(Id).filter(|&id| is_chained(routine, analysis, id));

    let (mut lengths, mut uses_in_sums) = (vec![0_u32; routine.values.len()], vec![0; routine.values.len()]);
    for id in chained.clone() {
        let longest = op(id).operands().filter(|&x| is_owned(x, id)).map(|x| lengths[x.index()]).max();
        lengths[id.index()] = 1 + longest.unwrap_or(0);
        op(id).operands().filter(|&x| is_sum(id) && is_near(x, id)).for_each(|x| uses_in_sums[x.index()] += 1);
    }

    let mut roles = vec![ChainRole::Stored; routine.values.len()];
    for id in chained.rev() {
        if roles[id.index()] == ChainRole::Term {
            continue;
        }
        // A product can join a sum as a term, so the link goes to the other operand.
        let rank = |x: &Id| (!(is_sum(id) && is_product(*x)), lengths[x.index()]);
        let link = op(id).operands().filter(|&x| is_owned(x, id)).max_by_key(rank);
        for x in op(id).operands() {
            // Adding a multiple of a vector costs no more than adding the vector, so it is worth repeating.
            let is_cheap = analysis.uses[x.index()] == 1 || op(x).operands().any(|factor| analysis.is_uniform(factor));
            if Some(x) == link {
                roles[x.index()] = ChainRole::Link;
            } else if is_product(x) && is_cheap && uses_in_sums[x.index()] == analysis.uses[x.index()] {
                roles[x.index()] = ChainRole::Term;
            }
        }
    }
    roles
}

fn step(flags: u32, operands: &[Register]) -> Instruction {
    Instruction::new(Opcode::Chain, operands, flags)
}

impl Emitter<'_> {
    /// Emits the chain that ends in `end`.
    pub fn chain(&mut self, end: Id) -> Register {
        let (mut steps, mut link) = (Vec::new(), Some((end, false)));
        // The steps are found from the last to the first.
        while let Some((id, minus)) = link.take() {
            let is_link = |x: Id| self.roles[x.index()] == ChainRole::Link;
            let mut terms = match self.op(id) {
                Op::Binary(Binary::Mul, a, b) if is_link(a) || is_link(b) => {
                    let (inner, factor) = if is_link(a) { (a, b) } else { (b, a) };
                    link = Some((inner, minus));
                    steps.push(if self.analysis.is_uniform(factor) {
                        step(step::SCALE, &[self.scalar(factor)])
                    } else {
                        step(step::TIMES, &[self.vector(factor)])
                    });
                    continue;
                }
                Op::Binary(Binary::Mul, a, b) => {
                    steps.push(self.product(a, b, minus));
                    continue;
                }
                Op::Binary(op, a, b) => vec![(b, minus != (op == Binary::Sub)), (a, minus)],
                negation => negation.operands().map(|a| (a, !minus)).collect(),
            };
            link = terms.iter().position(|term| is_link(term.0)).map(|at| terms.remove(at));
            steps.extend(terms.into_iter().map(|(term, minus)| self.term(term, minus)));
        }
        let depth = self.analysis.depth(end);
        self.blocks[depth].extend(steps[1..].iter().rev());
        self.compute(depth, Class::Reals, Instruction { x: steps[0].x | step::STORE, ..steps[0] })
    }

    fn term(&mut self, id: Id, minus: bool) -> Instruction {
        let (vector, factor) = match self.op(id) {
            Op::Binary(_, a, b) if self.roles[id.index()] == ChainRole::Term => return self.product(a, b, minus),
            _ if self.analysis.is_uniform(id) => {
                (self.constant_vector(Preset::Real(1.0_f64.to_bits())), self.signed(id, minus))
            }
            _ => (self.vector(id), self.real(if minus { -1.0 } else { 1.0 })),
        };
        step(step::ADD_SCALED, &[vector, factor])
    }

    fn product(&mut self, a: Id, b: Id, minus: bool) -> Instruction {
        let (a, b) = if self.analysis.is_uniform(a) { (b, a) } else { (a, b) };
        if self.analysis.is_uniform(b) {
            return step(step::ADD_SCALED, &[self.vector(a), self.signed(b, minus)]);
        }
        step(if minus { step::SUB_PRODUCT } else { step::ADD_PRODUCT }, &[self.vector(a), self.vector(b)])
    }

    /// A uniform real, or minus it.
    fn signed(&mut self, id: Id, minus: bool) -> Register {
        match (self.op(id), self.forms[id.index()].negated) {
            _ if !minus => self.scalar(id),
            (Op::Real(bits), _) => self.real(-f64::from_bits(bits)),
            (_, Some(register)) => register,
            _ => {
                let negation = Instruction::new(Opcode::RealUnary(Unary::Neg), &[self.scalar(id)], 0);
                let register = self.compute(self.analysis.depth(id), Class::Real, negation);
                *self.forms[id.index()].negated.insert(register)
            }
        }
    }
}
