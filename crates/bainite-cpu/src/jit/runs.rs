//! Finds the stretches of a routine that are worth machine code.

use bainite_kernel::ir::{Binary, Unary};
use rustc_hash::FxHashMap;

use super::steps::{JitOp, Lowering};
use crate::code::{Address, Class, Instruction, LANES, Opcode, Preset, Register};
use crate::compile::Declared;

/// With fewer instructions than this, a call costs more than it saves.
const SHORTEST: usize = 24;

/// A stretch of instructions that load nothing, and in which each lane keeps to itself.
pub struct Run {
    pub(super) steps: Vec<JitOp>,
    /// The shared array that it stores to.
    pub(super) array: Option<u16>,
}

/// What a routine's instructions refer to, before its registers are offsets.
pub struct Surroundings<'a> {
    pub registers: &'a [Declared],
    /// It holds the words 0 and 1, and the reals 1, -1 and -0.
    pub presets: &'a FxHashMap<Preset, Register>,
    /// The length of an array, if it is shared.
    pub shared_len: &'a dyn Fn(u16) -> Option<u32>,
}

impl Surroundings<'_> {
    /// What the presets must hold.
    pub const PRESETS: [Preset; 5] = [
        Preset::Word(0),
        Preset::Word(1),
        Preset::Real(1.0_f64.to_bits()),
        Preset::Real((-1.0_f64).to_bits()),
        Preset::Real((-0.0_f64).to_bits()),
    ];

    pub(super) fn real(&self, value: f64) -> Register {
        self.presets[&Preset::Real(value.to_bits())]
    }

    /// Whether an instruction stores to consecutive elements of a shared array, at a fixed place that is in range.
    fn stores_row(&self, store: &Instruction) -> bool {
        let has_room = |len: u32| u64::from(store.x) + LANES as u64 <= len.into();
        store.opcode == Opcode::StoreReals(Address::Strided)
            && [store.a, store.b] == [1, 0].map(|word| self.presets[&Preset::Word(word)])
            && (self.shared_len)(store.array).is_some_and(has_room)
    }

    /// How many instructions at the start of `code` can be one run, and the array that they store to.
    fn stretch(&self, code: &[Instruction]) -> (usize, Option<u16>) {
        let mut last_store: Option<&Instruction> = None;
        let joins = |instruction: &&'_ Instruction| match instruction.opcode {
            Opcode::Chain | Opcode::Copy(Class::Reals) => true,
            Opcode::RealsUnary(Unary::Abs | Unary::Sqrt) | Opcode::RealsBinary(Binary::Div) => true,
            _ => self.stores_row(instruction),
        };
        let mut len = 0;
        for instruction in code.iter().take_while(joins) {
            if let Opcode::StoreReals(_) = instruction.opcode {
                // The lanes go through a run at different times, so no two of its rows may overlap.
                if last_store
                    .is_some_and(|last| last.array != instruction.array || instruction.x < last.x + LANES as u32)
                {
                    break;
                }
                last_store = Some(instruction);
            }
            len += 1;
        }
        (len, last_store.map(|store| store.array))
    }
}

/// Puts [`Opcode::MachineCode`] before each run and a label after it.
pub(super) fn mark(code: &mut Vec<Instruction>, surroundings: &Surroundings) -> Vec<Run> {
    let mut last_mention = vec![0; surroundings.registers.len()];
    for (position, instruction) in code.iter().enumerate() {
        instruction.registers().into_iter().for_each(|register| last_mention[register.index()] = position);
    }
    let labels = code.iter().filter(|instruction| instruction.opcode == Opcode::Label).count();
    let (mut marked, mut runs, mut start) = (Vec::with_capacity(code.len()), Vec::new(), 0);
    while start < code.len() {
        let (len, array) = surroundings.stretch(&code[start..]);
        let end = start + len.max(1);
        let stretch = &code[start..end];
        start = end;
        let Some(index) = u16::try_from(runs.len()).ok().filter(|_| len >= SHORTEST) else {
            marked.extend(stretch);
            continue;
        };
        // Any other register is written once, before all its uses.
        let escapes = |register: Register| {
            let Declared { is_pinned, is_variable, .. } = surroundings.registers[register.index()];
            is_pinned || is_variable || last_mention[register.index()] >= end
        };
        let label = (labels + runs.len()) as u32;
        runs.push(Run { steps: Lowering::steps(stretch, surroundings, &escapes), array });
        marked.push(Instruction { array: index, ..Instruction::new(Opcode::MachineCode, &[], label) });
        marked.extend(stretch);
        marked.push(Instruction::new(Opcode::Label, &[], label));
    }
    *code = marked;
    runs
}
