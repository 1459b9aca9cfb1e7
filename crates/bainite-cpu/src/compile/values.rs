//! Emits a pure value when it is first needed, which keeps few registers in use.

use bainite_error::{Result, bail};
use bainite_kernel::Type;
use bainite_kernel::ir::{Binary, Id, Op, Unary};

use super::analysis::LanePattern;
use super::chains::{ChainRole, is_chained};
use super::emitter::Emitter;
use crate::code::{ALL, Class, Instruction, Opcode, Preset, Register};

impl Emitter<'_> {
    /// Emits a value and all that it is made from, unless that has been done.
    pub fn demand(&mut self, root: Id) -> Result<()> {
        // Expressions can be too deep for recursion.
        let mut stack = vec![(root, false)];
        while let Some((id, is_ready)) = stack.pop() {
            if is_ready {
                self.emit(id)?;
            } else if !std::mem::replace(&mut self.forms[id.index()].is_visited, true) {
                stack.push((id, true));
                let first = stack.len();
                let word = |field: Id| self.field(field).map_or(field, |(word, ..)| word);
                if self.field(id).is_some() {
                    stack.push((word(id), false));
                } else {
                    let source = |x: Id| if self.is_field_of(x, id) { word(x) } else { x };
                    stack.extend(self.op(id).operands().map(|x| (source(x), false)));
                }
                // The older operand goes first, as it did in the trace.
                stack[first..].sort_unstable_by(|a, b| b.cmp(a));
            }
        }
        Ok(())
    }

    /// An emitted value in lane zero. It has no part that varies freely.
    pub fn scalar(&mut self, id: Id) -> Register {
        let forms = self.forms[id.index()];
        let register = forms.scalar.unwrap_or_else(|| {
            let linear = forms.linear.expect("a value is emitted before it is used");
            self.scalar_of(self.analysis.depth(id), linear)
        });
        *self.forms[id.index()].scalar.insert(register)
    }

    /// An emitted value in every lane.
    pub fn vector(&mut self, id: Id) -> Register {
        let (forms, depth) = (self.forms[id.index()], self.analysis.depth(id));
        let register = forms.vector.unwrap_or_else(|| match (self.kind(id), self.op(id)) {
            (_, Op::Int(x)) => self.constant_vector(Preset::Word(x)),
            (Type::Bool, _) => self.scalar(id),
            (Type::Int, _) => {
                let linear = self.linear(id);
                self.vector_of(depth, linear)
            }
            (Type::Real, _) => {
                let scalar = self.scalar(id);
                self.splat(depth, scalar)
            }
        });
        *self.forms[id.index()].vector.insert(register)
    }

    /// Records the register that holds a value.
    pub fn define(&mut self, id: Id, register: Register) {
        let forms = &mut self.forms[id.index()];
        let is_varying = self.analysis.shapes[id.index()] == LanePattern::Varying;
        *(if is_varying { &mut forms.vector } else { &mut forms.scalar }) = Some(register);
        forms.is_visited = true;
    }

    fn emit(&mut self, id: Id) -> Result<()> {
        if self.roles[id.index()] != ChainRole::Stored {
            return Ok(());
        }
        if self.kind(id) == Type::Int
            && let Some(linear) = self.as_linear(id)
        {
            self.forms[id.index()].linear = Some(linear);
            return Ok(());
        }
        let register = match (self.op(id), self.field(id)) {
            (Op::Real(bits), _) => self.preset(Preset::Real(bits)),
            (Op::Bool(holds), _) => self.word(if holds { ALL } else { 0 }),
            (Op::Input(index), _) => self.preset(Preset::Argument(index)),
            (Op::Group, _) => self.group,
            (_, Some(field)) => self.unpack(self.analysis.depth(id), None, field),
            _ if is_chained(self.routine, &self.analysis, id) => self.chain(id),
            _ => self.operation(id)?,
        };
        self.define(id, register);
        Ok(())
    }

    /// Emits a value that is one instruction.
    fn operation(&mut self, id: Id) -> Result<Register> {
        let (op, kind, is_uniform) = (self.op(id), self.kind(id), self.analysis.is_uniform(id));
        let class = if is_uniform { Class::scalar(kind) } else { Class::vector(kind) };
        let depth = self.analysis.depth(id);
        if let Op::Binary(Binary::Less, a, b) = op
            && self.analysis.shapes[a.index()] == LanePattern::Strided(1)
            && self.analysis.is_uniform(b)
        {
            let below = Instruction::new(Opcode::LanesBelow, &[self.scalar(a), self.scalar(b)], 0);
            return Ok(self.compute(depth, class, below));
        }
        let mut operands: Vec<Register> =
            op.operands().map(|x| if is_uniform { self.scalar(x) } else { self.vector(x) }).collect();
        let opcode = match (op, operands.first().map(|&first| self.class(first))) {
            (Op::Select(..), _) => {
                operands.rotate_left(1);
                Opcode::Select(class)
            }
            (Op::Unary(op, _), Some(Class::Word)) => Opcode::WordUnary(op),
            (Op::Unary(op, _), Some(Class::Real)) => Opcode::RealUnary(op),
            (Op::Unary(op, _), Some(Class::Ints)) => Opcode::IntsUnary(op),
            (Op::Unary(op, _), Some(Class::Reals)) => Opcode::RealsUnary(op),
            (Op::Binary(op, ..), Some(Class::Word)) => Opcode::WordBinary(op),
            (Op::Binary(op, ..), Some(Class::Real)) => Opcode::RealBinary(op),
            (Op::Binary(op, ..), Some(Class::Ints)) => Opcode::IntsBinary(op),
            (Op::Binary(op, ..), Some(Class::Reals)) => Opcode::RealsBinary(op),
            _ => bail!(Unsupported, "{} holds {op:?}, which the CPU cannot run", self.routine.name),
        };
        if !is_defined(opcode) {
            bail!(Unsupported, "{} applies {op:?} to values of the wrong type", self.routine.name);
        }
        Ok(self.compute(depth, class, Instruction::new(opcode, &operands, 0)))
    }
}

/// Whether an operation exists for the class of its operands.
fn is_defined(opcode: Opcode) -> bool {
    match opcode {
        Opcode::WordUnary(op) => matches!(op, Unary::Not | Unary::ToReal | Unary::CountOnes | Unary::FromHighWord),
        Opcode::IntsUnary(op) => matches!(op, Unary::ToReal | Unary::CountOnes | Unary::FromHighWord),
        Opcode::RealUnary(op) | Opcode::RealsUnary(op) => {
            matches!(op, Unary::IsFinite | Unary::ToInt | Unary::HighWord) || op.on_real(0.0).is_some()
        }
        Opcode::WordBinary(op) | Opcode::IntsBinary(op) => op.on_ints(0, 0).is_some(),
        Opcode::RealBinary(op) | Opcode::RealsBinary(op) => op.on_reals(0.0, 0.0).is_some(),
        _ => true,
    }
}
