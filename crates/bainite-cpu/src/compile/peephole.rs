//! Joins neighbouring instructions, since choosing the next one costs about as much as running it.

use bainite_kernel::ir::Binary;

use super::emitter::Declared;
use crate::code::{Address, Instruction, MAX_GATHER, Opcode, Register, step};

/// Merges each instruction into the next if that alone uses its result. `zero` is the word that holds zero.
pub fn fuse(code: &mut Vec<Instruction>, registers: &[Declared], zero: Register) {
    let mut mentions = vec![0; registers.len()];
    code.iter().flat_map(Instruction::registers).for_each(|register| mentions[register.index()] += 1);
    code.dedup_by(|second, first| {
        let is_passed = mentions[first.to.index()] == 2 && !registers[first.to.index()].is_variable;
        let fused = match (first.opcode, second.opcode) {
            _ if first.to == Register::NONE || !is_passed => None,
            (Opcode::WordMulAdd, Opcode::WordMulAdd) if first.b == zero && second.x == 1 => {
                let other = [(second.a, second.b), (second.b, second.a)].into_iter().find(|pair| pair.0 == first.to);
                other.map(|(_, b)| Instruction { to: second.to, b, ..*first })
            }
            _ if second.a != first.to => None,
            (_, Opcode::Copy(_)) if registers[second.to.index()].is_variable => {
                Some(Instruction { to: second.to, ..*first })
            }
            (Opcode::WordBinary(Binary::Less), Opcode::JumpUnless) => {
                Some(Instruction { opcode: Opcode::JumpUnlessLess, a: first.a, b: first.b, ..*second })
            }
            (Opcode::LanesBelow, Opcode::Narrow) => {
                Some(Instruction { opcode: Opcode::NarrowBelow, a: first.a, b: first.b, ..*second })
            }
            _ => None,
        };
        fused.map(|fused| *first = fused).is_some()
    });
}

/// Whether two instructions load neighbouring elements, such as a node's coordinates or a cell's nodes.
fn follows(first: &Instruction, next: &Instruction) -> bool {
    matches!(first.opcode, Opcode::LoadInts(Address::Indexed) | Opcode::LoadReals(Address::Indexed))
        && (first.opcode, first.array, first.a, first.b) == (next.opcode, next.array, next.a, next.b)
        && first.x.wrapping_add(1) == next.x
}

/// Moves each load of integers up to that of the element before it, past a few instructions that change no memory.
pub fn join_loads(code: &mut [Instruction], registers: &[Declared]) {
    const REACH: usize = 16;
    let can_pass = |other: &&Instruction| {
        use Opcode::{IntsBinary, LoadInts, LoadReals, Offset};
        matches!(other.opcode, LoadInts(_) | LoadReals(_) | IntsBinary(_) | Offset)
            && !registers[other.to.index()].is_variable
    };
    for position in 0..code.len() {
        let (load, later) = (code[position], &mut code[position + 1..]);
        if load.opcode == Opcode::LoadInts(Address::Indexed)
            && let Some(distance) = later.iter().take(REACH).take_while(can_pass).position(|next| follows(&load, next))
        {
            later[..=distance].rotate_right(1);
        }
    }
}

/// Marks the first of some loads of neighbouring elements.
pub fn mark_gathers(code: &mut [Instruction]) {
    // A load that replaces its own index, as in a linked list, must end before the next starts.
    let joins = |first: &Instruction, next: &Instruction| follows(first, next) && first.to != first.a;
    for loads in code.chunk_by_mut(joins).flat_map(|run| run.chunks_mut(MAX_GATHER)).filter(|loads| loads.len() > 1) {
        let gather = if matches!(loads[0].opcode, Opcode::LoadInts(_)) { Opcode::GatherInts } else { Opcode::Gather };
        loads[0].opcode = gather(loads.len() as u8);
    }
}

/// Replaces labels by positions, shortens jumps, and marks where each run of chains ends.
pub fn link(code: &mut Vec<Instruction>) {
    let mut targets = vec![0; code.iter().filter(|instruction| instruction.opcode == Opcode::Label).count()];
    let mut position = 0;
    code.retain(|instruction| {
        let is_label = instruction.opcode == Opcode::Label;
        if is_label {
            targets[instruction.x as usize] = position;
        }
        position += u32::from(!is_label);
        !is_label
    });
    code.iter_mut().filter(|jump| jump.jumps()).for_each(|jump| jump.x = targets[jump.x as usize]);
    for position in (1..code.len()).rev() {
        let (first, second) = (code[position - 1], code[position]);
        code[position - 1] = match (first.opcode, second.opcode) {
            (Opcode::Restore, Opcode::End) => second,
            (Opcode::WordMulAdd, Opcode::Jump) => count(first, second.x, code, position).unwrap_or(first),
            (Opcode::Chain, next) if next != Opcode::Chain => Instruction { x: first.x | step::LAST, ..first },
            _ => first,
        };
    }
}

/// The one instruction for a counter's `step`, the `jump` to the loop's `head`, and the test there.
fn count(step: Instruction, head: u32, code: &[Instruction], jump: usize) -> Option<Instruction> {
    let test = code[head as usize];
    let opcode = match test.opcode {
        Opcode::JumpUnlessLess => Opcode::Count,
        Opcode::NarrowBelow if test.to == Register::NONE => Opcode::CountBelow,
        _ => return None,
    };
    let (_, amount) = [(step.a, step.b), (step.b, step.a)].into_iter().find(|pair| pair.0 == step.to)?;
    let fits = step.x == 1 && step.to == test.a && (head as usize) < jump && test.x as usize == jump + 1;
    fits.then_some(Instruction { opcode, c: amount, x: head + 1, ..test })
}
