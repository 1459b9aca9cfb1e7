//! Emits control flow, and everything that reads or changes memory and variables, in the routine's order.

use bainite_error::{Result, ensure};
use bainite_kernel::Type;
use bainite_kernel::ir::{Id, Op, Place, Statement};

use super::analysis::{LanePattern, is_pure};
use super::emitter::Emitter;
use crate::code::{ALL, Address, Class, Instruction, LANES, MAX_SCATTER, Opcode, Register};

/// The longest loop whose speed is taken to be that of the memory that it streams through.
const STREAMING_LOOP: usize = 48;

/// A store or an addition to memory.
#[derive(Clone, Copy)]
pub struct Write {
    place: Place,
    index: Id,
    value: Id,
    adds: bool,
}

impl Emitter<'_> {
    pub fn statements(&mut self, statements: &[Statement]) -> Result<()> {
        for statement in statements {
            if !matches!(statement, Statement::Let(_) | Statement::Accumulate { .. }) {
                self.flush_scatter()?;
            }
            match *statement {
                Statement::Let(id) if is_pure(self.op(id)) => {}
                Statement::Let(id) => self.fetch(id)?,
                Statement::Assign { var, value } => self.assign(var, value)?,
                Statement::Store { place, index, value } => self.write(Write { place, index, value, adds: false })?,
                Statement::Accumulate { place, index, value } => {
                    self.write(Write { place, index, value, adds: true })?
                }
                Statement::If { condition, ref then, ref otherwise } => self.branch(condition, then, otherwise)?,
                Statement::Loop { ref head, condition, ref body } => self.repeat(head, condition, body)?,
                Statement::Barrier if self.has_warps() => self.push(Opcode::Barrier, &[], 0),
                Statement::Barrier => {}
            }
        }
        self.flush_scatter()?;
        Ok(())
    }

    fn has_warps(&self) -> bool {
        self.routine.group_size as usize > LANES
    }

    fn depth(&self) -> usize {
        self.blocks.len() - 1
    }

    fn append(&mut self, instructions: impl IntoIterator<Item = Instruction>) {
        let depth = self.depth();
        self.blocks[depth].extend(instructions);
    }

    fn push(&mut self, opcode: Opcode, operands: &[Register], x: u32) {
        self.append([Instruction::new(opcode, operands, x)]);
    }

    /// The code that `emit` gives for an inner block.
    fn nested(&mut self, emit: impl FnOnce(&mut Self) -> Result<()>) -> Result<Vec<Instruction>> {
        self.blocks.push(Vec::new());
        emit(self)?;
        Ok(self.blocks.pop().unwrap_or_default())
    }

    fn branch(&mut self, condition: Id, then: &[Statement], otherwise: &[Statement]) -> Result<()> {
        self.demand(condition)?;
        let then = self.nested(|this| this.statements(then))?;
        let otherwise = self.nested(|this| this.statements(otherwise))?;
        let (holds, middle, end) = (self.vector(condition), self.label(), self.label());
        let saved = if self.analysis.is_uniform(condition) {
            self.push(Opcode::JumpUnless, &[holds], middle);
            None
        } else {
            Some(self.compute(self.depth(), Class::Word, Instruction::new(Opcode::Narrow, &[holds], middle)))
        };
        self.append(then);
        if saved.is_none() && !otherwise.is_empty() {
            self.push(Opcode::Jump, &[], end);
        }
        self.push(Opcode::Label, &[], middle);
        if let Some(saved) = saved.filter(|_| !otherwise.is_empty()) {
            self.push(Opcode::Invert, &[holds, saved], end);
        }
        self.append(otherwise);
        self.leave(end, saved);
        Ok(())
    }

    fn repeat(&mut self, head: &[Statement], condition: Id, body: &[Statement]) -> Result<()> {
        let (start, end, is_uniform) = (self.label(), self.label(), self.analysis.is_uniform(condition));
        self.loops += 1;
        let mut first_of_body = 0;
        let mut code = self.nested(|this| {
            this.statements(head)?;
            this.demand(condition)?;
            let holds = this.vector(condition);
            this.push(if is_uniform { Opcode::JumpUnless } else { Opcode::Narrow }, &[holds], end);
            first_of_body = this.blocks[this.depth()].len();
            this.statements(body)
        })?;
        self.loops -= 1;
        let save = Instruction::new(Opcode::Narrow, &[self.word(ALL)], end);
        let saved = (!is_uniform).then(|| self.compute(self.depth(), Class::Word, save));
        // Warps that take turns read a buffer front to back between them, which the processor can foresee.
        let streams = code.len() <= STREAMING_LOOP && code.iter().any(|instruction| self.is_stream(instruction));
        if streams && self.loops == 0 && self.has_warps() {
            code.insert(first_of_body, Instruction::new(Opcode::Yield, &[], 0));
        }
        self.push(Opcode::Label, &[], start);
        self.append(code);
        self.push(Opcode::Jump, &[], start);
        self.leave(end, saved);
        Ok(())
    }

    fn is_stream(&self, instruction: &Instruction) -> bool {
        use Opcode::{LoadInts, LoadReals, StoreInts, StoreReals};
        let is_strided = [LoadInts, LoadReals, StoreInts, StoreReals].map(|opcode| opcode(Address::Strided));
        is_strided.contains(&instruction.opcode) && usize::from(instruction.array) < self.routine.buffers.len()
    }

    fn leave(&mut self, label: u32, saved_mask: Option<Register>) {
        self.push(Opcode::Label, &[], label);
        if let Some(saved) = saved_mask {
            self.push(Opcode::Restore, &[saved], 0);
        }
    }

    fn assign(&mut self, var: u32, value: Id) -> Result<()> {
        self.demand(value)?;
        let to = self.variables[var as usize];
        let class = self.class(to);
        let is_vector = class == Class::vector(self.kind(value));
        let from = if is_vector { self.vector(value) } else { self.scalar(value) };
        let instruction = if self.analysis.masked[self.assignments] {
            Instruction::new(Opcode::Merge(class), &[from, to], 0)
        } else {
            Instruction::new(Opcode::Copy(class), &[from], 0)
        };
        self.assignments += 1;
        self.append([Instruction { to, ..instruction }]);
        Ok(())
    }

    /// Emits a value that is read from a variable or from memory.
    fn fetch(&mut self, id: Id) -> Result<()> {
        let (kind, is_uniform) = (self.kind(id), self.analysis.is_uniform(id));
        let mut class = if is_uniform { Class::scalar(kind) } else { Class::vector(kind) };
        let instruction = match self.op(id) {
            Op::Load(place, index) => {
                if self.scatter.first().is_some_and(|waiting| waiting.place == place) {
                    self.flush_scatter()?;
                }
                let (address, access) = self.address(place, index, kind, false)?;
                let opcode = match class {
                    Class::Word => Opcode::LoadWord,
                    Class::Real => Opcode::LoadReal,
                    Class::Ints => Opcode::LoadInts(address),
                    Class::Reals => Opcode::LoadReals(address),
                };
                Instruction { opcode, ..access }
            }
            Op::Atomic(op, place, index, value) => {
                let name = &self.routine.name;
                ensure!(!matches!(place, Place::Private(_)), Unsupported, "{name} updates a private array atomically");
                self.flush_scatter()?;
                self.demand(value)?;
                let (_, access) = self.address(place, index, Type::Int, true)?;
                Instruction { opcode: Opcode::Atomic(op), c: self.vector(value), ..access }
            }
            Op::Read(var) => {
                let variable = self.variables[var as usize];
                class = self.class(variable);
                Instruction::new(Opcode::Copy(class), &[variable], 0)
            }
            _ => return self.demand(id),
        };
        let register = self.compute(self.depth(), class, instruction);
        self.define(id, register);
        Ok(())
    }

    fn write(&mut self, write: Write) -> Result<()> {
        let is_scattered = self.analysis.shapes[write.index.index()] == LanePattern::Varying;
        let waits = write.adds && is_scattered && self.kind(write.value) == Type::Real;
        let joins = self.scatter.first().is_some_and(|waiting| waiting.place == write.place);
        if !(waits && joins) || self.scatter.len() == MAX_SCATTER {
            self.flush_scatter()?;
        }
        self.demand(write.value)?;
        self.scatter.push(write);
        if waits { Ok(()) } else { self.flush_scatter() }
    }

    /// Emits the writes that wait: all their indices, and then all of them.
    fn flush_scatter(&mut self) -> Result<()> {
        let mut instructions = Vec::new();
        for Write { place, index, value, adds } in std::mem::take(&mut self.scatter) {
            let (address, access) = self.address(place, index, self.kind(value), false)?;
            let opcode = match (self.kind(value) == Type::Real, adds) {
                (true, true) => Opcode::AddReals(address),
                (true, false) => Opcode::StoreReals(address),
                (false, true) => Opcode::AddInts(address),
                (false, false) => Opcode::StoreInts(address),
            };
            instructions.push(Instruction { opcode, c: self.vector(value), ..access });
        }
        if !instructions.is_empty() && instructions.iter().all(|add| add.opcode == Opcode::AddReals(Address::Indexed)) {
            instructions[0].opcode = Opcode::Scatter(instructions.len() as u8);
        }
        self.append(instructions);
        Ok(())
    }

    /// An instruction that addresses an element and lacks only its opcode and its value.
    fn address(&mut self, place: Place, index: Id, kind: Type, needs_vector: bool) -> Result<(Address, Instruction)> {
        let routine = self.routine;
        let element = routine.declaration(place).element;
        ensure!(element == kind, Invalid, "{} uses an array of {element:?} for a value of {kind:?}", routine.name);
        let array = match place {
            Place::Buffer(i) => i as usize,
            Place::Shared(i) => routine.buffers.len() + i as usize,
            Place::Private(i) => routine.buffers.len() + routine.shared.len() + i as usize,
        };
        self.demand(index)?;
        let (linear, zero) = (self.linear(index), self.word(0));
        let (base, is_private) = (linear.scalar.unwrap_or(zero), matches!(place, Place::Private(_)));
        let indexed = if is_private { Address::PrivateIndexed } else { Address::Indexed };
        let (address, operands, offset) = match (linear.vector, linear.stride) {
            (Some(vector), 0) => (indexed, [vector, base], linear.constant),
            (None, 0) if is_private => (Address::PrivateRow, [zero, base], linear.constant),
            (None, stride) if !is_private && !needs_vector => {
                (Address::Strided, [self.word(stride), base], linear.constant)
            }
            _ => (indexed, [self.vector(index), zero], 0),
        };
        Ok((address, Instruction { array: array as u16, ..Instruction::new(Opcode::End, &operands, offset) }))
    }
}
