//! The state of a compilation: its registers and its open blocks.

use bainite_kernel::ir::{Id, Op};
use bainite_kernel::{Routine, Type};
use rustc_hash::FxHashMap;

use super::analysis::{Analysis, LanePattern};
use super::chains::{ChainRole, roles};
use super::integers::Linear;
use super::statements::Write;
use crate::code::{Class, Instruction, Opcode, Preset, Register};

#[derive(Clone, Copy)]
pub struct Declared {
    pub class: Class,
    /// Whether it keeps its place throughout.
    pub is_pinned: bool,
    /// Whether more than one instruction may write it.
    pub is_variable: bool,
}

/// The forms in which a value has been emitted.
#[derive(Clone, Copy, Default)]
pub struct Forms {
    pub is_visited: bool,
    /// The value of all lanes, or of lane zero if it has a stride.
    pub scalar: Option<Register>,
    /// Minus the scalar.
    pub negated: Option<Register>,
    pub vector: Option<Register>,
    pub linear: Option<Linear>,
}

pub struct Emitter<'a> {
    pub routine: &'a Routine,
    pub analysis: Analysis<'a>,
    pub roles: Vec<ChainRole>,
    pub forms: Vec<Forms>,
    /// The code of each open block, by depth. What is added to an outer one runs before the inner ones.
    pub blocks: Vec<Vec<Instruction>>,
    /// Additions to memory that wait to be made together.
    pub scatter: Vec<Write>,
    pub variables: Vec<Register>,
    pub group: Register,
    pub first_thread: Register,
    /// The assignments emitted so far.
    pub assignments: usize,
    /// The loops that are open.
    pub loops: usize,
    labels: u32,
    registers: Vec<Declared>,
    presets: FxHashMap<Preset, Register>,
    splats: FxHashMap<Preset, Register>,
}

impl<'a> Emitter<'a> {
    pub fn new(routine: &'a Routine) -> Emitter<'a> {
        let analysis = Analysis::new(routine);
        let mut emitter = Emitter {
            routine,
            roles: roles(routine, &analysis),
            analysis,
            forms: vec![Forms::default(); routine.values.len()],
            blocks: vec![Vec::new(), Vec::new()],
            scatter: Vec::new(),
            variables: Vec::new(),
            group: Register::NONE,
            first_thread: Register::NONE,
            assignments: 0,
            loops: 0,
            labels: 0,
            registers: Vec::new(),
            presets: FxHashMap::default(),
            splats: FxHashMap::default(),
        };
        // The first register is `Register::NONE`.
        [_, emitter.group, emitter.first_thread] = [(); 3].map(|()| emitter.declare(Class::Word, true, false));
        for (var, &kind) in routine.vars.iter().enumerate() {
            let variable = &emitter.analysis.variables[var];
            let is_scalar = matches!(variable.shape, Some(LanePattern::Strided(_)));
            let class = if is_scalar { Class::scalar(kind) } else { Class::vector(kind) };
            let register = emitter.declare(class, variable.escapes, true);
            emitter.variables.push(register);
        }
        emitter
    }

    /// The prologue and the body, the registers, and what they start as.
    pub fn finish(mut self) -> (Vec<Instruction>, Vec<Declared>, FxHashMap<Preset, Register>) {
        self.blocks.iter_mut().for_each(|block| block.push(Instruction::new(Opcode::End, &[], 0)));
        (self.blocks.concat(), self.registers, self.presets)
    }

    pub fn op(&self, id: Id) -> Op {
        self.routine.values[id.index()].0
    }

    pub fn kind(&self, id: Id) -> Type {
        self.routine.values[id.index()].1
    }

    pub fn class(&self, register: Register) -> Class {
        self.registers[register.index()].class
    }

    pub fn declare(&mut self, class: Class, is_pinned: bool, is_variable: bool) -> Register {
        self.registers.push(Declared { class, is_pinned, is_variable });
        Register(self.registers.len() as u32 - 1)
    }

    pub fn label(&mut self) -> u32 {
        self.labels += 1;
        self.labels - 1
    }

    /// Adds an instruction to the block at `depth`, and gives the register of its result.
    pub fn compute(&mut self, depth: usize, class: Class, instruction: Instruction) -> Register {
        let to = self.declare(class, depth == 0, false);
        self.blocks[depth].push(Instruction { to, ..instruction });
        to
    }

    pub fn preset(&mut self, preset: Preset) -> Register {
        if let Some(&register) = self.presets.get(&preset) {
            return register;
        }
        let class = match preset {
            Preset::Word(_) => Class::Word,
            Preset::Real(_) => Class::Real,
            Preset::Argument(index) => Class::scalar(self.routine.scalars[index as usize]),
        };
        let register = self.declare(class, true, false);
        self.presets.insert(preset, register);
        register
    }

    pub fn word(&mut self, value: u32) -> Register {
        self.preset(Preset::Word(value))
    }

    pub fn real(&mut self, value: f64) -> Register {
        self.preset(Preset::Real(value.to_bits()))
    }

    /// A vector with a scalar in every lane.
    pub fn splat(&mut self, depth: usize, scalar: Register) -> Register {
        if self.class(scalar) == Class::Real {
            return self.compute(depth, Class::Reals, Instruction::new(Opcode::Splat, &[scalar], 0));
        }
        let zero = self.word(0);
        self.compute(depth, Class::Ints, Instruction::new(Opcode::Ramp, &[zero, scalar], 0))
    }

    /// A vector with a constant in every lane.
    pub fn constant_vector(&mut self, preset: Preset) -> Register {
        if let Some(&register) = self.splats.get(&preset) {
            return register;
        }
        let scalar = self.preset(preset);
        let register = self.splat(0, scalar);
        self.splats.insert(preset, register);
        register
    }
}
