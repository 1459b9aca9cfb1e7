//! The end of a trace as a routine.

use bainite_error::{Result, ensure};

use crate::graph::Graph;
use crate::ir::{Access, Id, Op, Place, Routine, Statement, Type};
use crate::tape::{ESCAPED, Tape, record};

impl Routine {
    /// Traces what each thread of a group of `group_size` does.
    pub fn trace(name: &str, group_size: u32, body: impl FnOnce()) -> Result<Routine> {
        ensure!(group_size > 0, Kernel, "the routine {name:?} has groups of no threads");
        let (mut tape, ()) = record(true, body)?;
        let mut body = tape.close_block();
        let (mut roots, mut uses) = (Vec::new(), Vec::new());
        effects(&body, &tape.graph.values, &mut roots, &mut uses);
        let (Graph { values, calls }, renamed) = tape.graph.needed(&roots, &|_| false);
        ensure!(calls.is_empty(), Kernel, "{ESCAPED}");
        rename(&mut body, &renamed);
        uses.extend(values.iter().filter_map(|(op, _)| match op {
            Op::Load(place, _) => Some((*place, Access::Read)),
            _ => None,
        }));
        for (place, access) in uses {
            let declaration = match place {
                Place::Buffer(i) => &mut tape.buffers[i as usize],
                Place::Shared(i) => &mut tape.shared[i as usize],
                Place::Private(i) => &mut tape.private[i as usize],
            };
            declaration.access = declaration.access.max(access);
        }
        let Tape { buffers, inputs: scalars, shared, private, vars, .. } = tape;
        let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        Ok(Routine { name, group_size, resident_groups: 0, buffers, scalars, shared, private, vars, values, body })
    }
}

/// Lists the values that statements with an effect use, and the arrays that they change.
fn effects(block: &[Statement], values: &[(Op, Type)], roots: &mut Vec<Id>, uses: &mut Vec<(Place, Access)>) {
    for statement in block {
        match statement {
            Statement::Let(id) => {
                if let Op::Atomic(_, place, ..) = values[id.index()].0 {
                    roots.push(*id);
                    uses.push((place, Access::Atomic));
                }
            }
            Statement::Assign { value, .. } => roots.push(*value),
            Statement::Store { place, index, value } | Statement::Accumulate { place, index, value } => {
                roots.extend([*index, *value]);
                uses.push((*place, Access::Write));
            }
            Statement::If { condition, then: first, otherwise: second }
            | Statement::Loop { head: first, condition, body: second } => {
                roots.push(*condition);
                effects(first, values, roots, uses);
                effects(second, values, roots, uses);
            }
            Statement::Barrier => {}
        }
    }
}

/// Gives values their new indices, and drops those that have none.
fn rename(block: &mut Vec<Statement>, renamed: &[Option<Id>]) {
    block.retain(|statement| !matches!(statement, Statement::Let(id) if renamed[id.index()].is_none()));
    let update = |id: &mut Id| *id = renamed[id.index()].unwrap_or(*id);
    for statement in block {
        match statement {
            Statement::Let(value) | Statement::Assign { value, .. } => update(value),
            Statement::Store { index, value, .. } | Statement::Accumulate { index, value, .. } => {
                update(index);
                update(value);
            }
            Statement::If { condition, then: first, otherwise: second }
            | Statement::Loop { head: first, condition, body: second } => {
                update(condition);
                rename(first, renamed);
                rename(second, renamed);
            }
            Statement::Barrier => {}
        }
    }
}
