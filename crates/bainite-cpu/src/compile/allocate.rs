//! Removes needless copies, and gives each register a place in the frame that others use before and after it.

use bainite_backend::Precision;

use super::emitter::Declared;
use crate::code::{Class, Instruction, Opcode, Register};

/// The first and the last position at which a register's value matters.
type Life = Option<(usize, usize)>;

/// Turns the registers into offsets. Gives each one's offset, and the bytes that they need.
pub fn allocate(code: &mut [Instruction], registers: &[Declared], precision: Precision) -> (Vec<Register>, usize) {
    let lives = lives(code, registers.len());
    let mut slots: Vec<Option<usize>> = vec![None; registers.len()];
    let (mut counts, mut free) = ([0; 4], [const { Vec::new() }; 4]);
    let mut new_slot = |class: Class| {
        counts[class as usize] += 1;
        counts[class as usize] - 1
    };
    let mut ending = vec![Vec::new(); code.len()];
    for (register, declared) in registers.iter().enumerate() {
        match lives[register] {
            _ if declared.is_pinned => slots[register] = Some(new_slot(declared.class)),
            Some((_, last)) => ending[last].push(register),
            None => {}
        }
    }
    for (instruction, ending) in code.iter().zip(&ending) {
        // A result never takes the place of its own operand. The place freed last is the likeliest to be cached.
        for register in instruction.registers() {
            let class = registers[register.index()].class;
            slots[register.index()]
                .get_or_insert_with(|| free[class as usize].pop().unwrap_or_else(|| new_slot(class)));
        }
        ending.iter().for_each(|&register| free[registers[register].class as usize].extend(slots[register]));
    }

    let (mut starts, mut bytes) = ([0; 4], 0);
    for class in [Class::Word, Class::Real, Class::Ints, Class::Reals] {
        starts[class as usize] = bytes;
        bytes += (counts[class as usize] * class.bytes(precision)).next_multiple_of(64);
    }
    let offset = |(declared, slot): (&Declared, Option<usize>)| {
        Register(slot.map_or(0, |slot| starts[declared.class as usize] + slot * declared.class.bytes(precision)) as u32)
    };
    let offsets: Vec<Register> = registers.iter().zip(slots).map(offset).collect();
    code.iter_mut().for_each(|instruction| instruction.rename(|register| offsets[register.index()]));
    (offsets, bytes)
}

fn lives(code: &[Instruction], registers: usize) -> Vec<Life> {
    // The loops are ordered by their ends, so an inner one comes before an outer one.
    let (mut labels, mut loops) = (vec![None; code.len()], Vec::new());
    let mut lives: Vec<Life> = vec![None; registers];
    for (position, instruction) in code.iter().enumerate() {
        match instruction.opcode {
            Opcode::Label => labels[instruction.x as usize] = Some(position),
            Opcode::Jump => loops.extend(labels[instruction.x as usize].map(|start| (start, position))),
            _ => {}
        }
        for register in instruction.registers() {
            lives[register.index()].get_or_insert((position, position)).1 = position;
        }
    }
    // A value from before a loop is needed again on the next trip.
    for (first, last) in lives.iter_mut().flatten() {
        let later = &loops[loops.partition_point(|&(_, end)| end < *last)..];
        let outermost = later.iter().rfind(|&&(start, _)| *first < start && start < *last);
        *last = outermost.map_or(*last, |&(_, end)| end);
    }
    lives
}

/// Uses a variable in place of a copy of it, where it does not change while the copy is needed.
pub fn read_variables_directly(code: &mut Vec<Instruction>, registers: &[Declared]) {
    let lives = lives(code, registers.len());
    let is_variable = |register: Register| registers[register.index()].is_variable;
    let mut writes = vec![Vec::new(); registers.len()];
    for (position, instruction) in code.iter().enumerate().filter(|(_, instruction)| is_variable(instruction.to)) {
        writes[instruction.to.index()].push(position);
    }
    let mut names: Vec<Register> = (0..registers.len() as u32).map(Register).collect();
    code.retain(|copy| {
        let reads = matches!(copy.opcode, Opcode::Copy(_)) && is_variable(copy.a) && !is_variable(copy.to);
        let Some((first, last)) = lives[copy.to.index()].filter(|_| reads) else { return true };
        // The last use may write the variable, as every instruction reads a lane before it writes it.
        let writes = &writes[copy.a.index()];
        let changes = writes.get(writes.partition_point(|&write| write < first)).is_some_and(|&write| write < last);
        if !changes {
            names[copy.to.index()] = copy.a;
        }
        changes
    });
    code.iter_mut().for_each(|instruction| instruction.rename(|register| names[register.index()]));
}
