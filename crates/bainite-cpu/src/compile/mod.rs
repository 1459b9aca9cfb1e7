//! Turns a routine into the code of the vector machine.

mod allocate;
mod analysis;
mod chains;
mod emitter;
mod integers;
mod peephole;
mod statements;
mod values;

use std::sync::atomic::AtomicU64;

use bainite_backend::Precision;
use bainite_error::{Result, ensure};
use bainite_kernel::ir::Place;
use bainite_kernel::{Routine, Type};
use pulp::Arch;

pub use self::emitter::Declared;
use self::emitter::Emitter;
use crate::code::{ArrayDeclaration, Class, Code, LANES, Opcode};
use crate::jit::{MachineCode, Surroundings, mark_runs};

/// A guess at the nanoseconds that an instruction takes, with the trips of loops spread over all.
const INSTRUCTION_TIME: usize = 10;

/// With `is_interpreted`, no part of the routine gets machine code.
pub fn compile(routine: &Routine, precision: Precision, arch: Arch, is_interpreted: bool) -> Result<Code> {
    let name = &routine.name;
    ensure!(routine.group_size > 0, Invalid, "{name} has groups of no threads");
    let mut emitter = Emitter::new(routine);
    emitter.statements(&routine.body)?;
    let (group, first_thread, zero) = (emitter.group, emitter.first_thread, emitter.word(0));
    Surroundings::PRESETS.into_iter().for_each(|preset| _ = emitter.preset(preset));
    let (mut instructions, registers, presets) = emitter.finish();
    peephole::join_loads(&mut instructions, &registers);
    peephole::fuse(&mut instructions, &registers, zero);
    allocate::read_variables_directly(&mut instructions, &registers);
    peephole::mark_gathers(&mut instructions);
    let shared_len = |array: u16| Some(routine.shared.get(usize::from(array).checked_sub(routine.buffers.len())?)?.len);
    let surroundings = Surroundings { registers: &registers, presets: &presets, shared_len: &shared_len };
    let runs = if is_interpreted { Vec::new() } else { mark_runs(&mut instructions, &surroundings, arch) };
    let (offsets, mut frame_bytes) = allocate::allocate(&mut instructions, &registers, precision);
    peephole::link(&mut instructions);
    let machine_code = MachineCode::new(&runs, &offsets, &mut frame_bytes, arch, precision);

    let (mut arrays, mut shared_bytes) = (Vec::new(), 0);
    let places = (0..routine.buffers.len() as u32).map(Place::Buffer);
    let places = places.chain((0..routine.shared.len() as u32).map(Place::Shared));
    for place in places.chain((0..routine.private.len() as u32).map(Place::Private)) {
        let declaration = *routine.declaration(place);
        ensure!(declaration.element != Type::Bool, Invalid, "{name} declares an array of conditions");
        let bytes = declaration.len as usize * Class::vector(declaration.element).bytes(precision);
        let (end, bytes) = match place {
            Place::Private(_) => (&mut frame_bytes, bytes),
            _ => (&mut shared_bytes, bytes / LANES),
        };
        arrays.push(ArrayDeclaration { place, declaration, offset: *end });
        *end += bytes.next_multiple_of(64);
    }
    ensure!(
        frame_bytes <= u32::MAX as usize,
        TooLarge,
        "{name} needs {frame_bytes} bytes for each 32 threads, too many for the CPU"
    );
    ensure!(arrays.len() <= usize::from(u16::MAX), TooLarge, "{name} has more than {} arrays", u16::MAX);

    let warps = (routine.group_size as usize).div_ceil(LANES);
    Ok(Code {
        name: name.clone(),
        precision,
        arch,
        group_size: routine.group_size,
        scalars: routine.scalars.clone(),
        arrays,
        presets: presets.into_iter().map(|(preset, register)| (offsets[register.index()], preset)).collect(),
        body: instructions.iter().take_while(|instruction| instruction.opcode != Opcode::End).count() + 1,
        group: offsets[group.index()],
        first_thread: offsets[first_thread.index()],
        interleaves: instructions
            .iter()
            .any(|instruction| matches!(instruction.opcode, Opcode::Barrier | Opcode::Yield)),
        frame_bytes,
        shared_bytes,
        group_time: AtomicU64::new((instructions.len() * warps * INSTRUCTION_TIME) as u64),
        instructions,
        machine_code,
    })
}
