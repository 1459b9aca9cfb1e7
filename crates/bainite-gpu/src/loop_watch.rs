//! Noticing loops that a driver ends early.
//!
//! Mesa's software rasteriser gives a thread 65,535 iterations for all its loops together, and once they are spent runs
//! each loop once. A last short loop shows that.

use std::sync::Mutex;

use bainite_error::{Result, bail};
use bainite_kernel::Routine;
use bainite_kernel::ir::{Access, Binary, Declaration, Op, Place, Statement, Type, Unary};

use crate::lock;
use crate::source::has_loop;
use crate::split::{define, with_constant};

/// The iterations of the last loop.
const LAPS: u32 = 8;

/// The names of the watched routines. A routine reports its position plus one.
static NAMES: Mutex<Vec<String>> = Mutex::new(Vec::new());

fn number(name: &str) -> u32 {
    let mut names = lock(&NAMES);
    let position = names.iter().position(|known| known == name).unwrap_or_else(|| {
        names.push(name.into());
        names.len() - 1
    });
    position as u32 + 1
}

/// The routine with one more buffer, whose first word it sets if a loop is cut short. `None` if it has no loop.
pub fn watched(routine: &Routine) -> Option<Routine> {
    let mut watched = has_loop(&routine.body).then(|| routine.clone())?;
    let (routine, mut tail) = (&mut watched, Vec::new());
    let (place, var) = (Place::Buffer(routine.buffers.len() as u32), routine.vars.len() as u32);
    routine.buffers.push(Declaration { element: Type::Int, len: 0, access: Access::Write });
    routine.vars.push(Type::Int);

    // The driver would unroll a loop whose length it knew.
    let zero = define(routine, Op::Real(0), Type::Real, &mut tail);
    let zero = define(routine, Op::Unary(Unary::Opaque, zero), Type::Real, &mut tail);
    let zero = define(routine, Op::Unary(Unary::HighWord, zero), Type::Int, &mut tail);
    let end = with_constant(routine, Binary::Add, zero, LAPS, &mut tail);
    let index = define(routine, Op::Int(0), Type::Int, &mut tail);
    tail.push(Statement::Assign { var, value: index });

    let mut head = Vec::new();
    let laps = define(routine, Op::Read(var), Type::Int, &mut head);
    let laps = with_constant(routine, Binary::Add, laps, 1, &mut head);
    head.push(Statement::Assign { var, value: laps });
    let condition = define(routine, Op::Binary(Binary::Less, laps, end), Type::Bool, &mut head);
    tail.push(Statement::Loop { head, condition, body: Vec::new() });

    let laps = define(routine, Op::Read(var), Type::Int, &mut tail);
    let condition = with_constant(routine, Binary::Less, laps, LAPS, &mut tail);
    let value = define(routine, Op::Int(number(&routine.name)), Type::Int, &mut tail);
    tail.push(Statement::If { condition, then: vec![Statement::Store { place, index, value }], otherwise: Vec::new() });
    watched.body.extend(tail);
    Some(watched)
}

/// Fails if the `word` of the watched routines on `adapter`, which starts as zero, has been set.
pub fn check(word: [u8; 4], adapter: &str) -> Result<()> {
    let Some(position) = u32::from_le_bytes(word).checked_sub(1) else { return Ok(()) };
    let name = lock(&NAMES).get(position as usize).cloned().unwrap_or_default();
    bail!(
        Unsupported,
        "a thread of {name} loops more than 65,535 times, where the software adapter {adapter} ends its loops; \
         use the CPU backend or a real card"
    )
}
