//! A closure as a program of its arguments and of the values that it captures.

use bainite_error::error;

use crate::expr::Expr;
use crate::intrinsic::Intrinsic;
use crate::ir::{Id, Op};
use crate::program::Program;
use crate::replay::Traced;
use crate::tape::{Value, fail, handle, is_tracing, record, with};

/// A function from reals to reals.
pub(crate) type Closure<'a> = Box<dyn FnOnce(&[Expr]) -> Vec<Expr> + 'a>;

/// Traces `body` on `arity` arguments. The program takes those, followed by the values that come with it: all that
/// `body` uses and that does not depend on its arguments. It gives nothing once the running trace has failed.
pub(crate) fn capture(arity: usize, body: Closure) -> Option<(Program, Vec<Expr>)> {
    if !is_tracing() {
        return record(false, || capture(arity, body)).ok()?.1;
    }
    // The closure runs on the caller's tape, so inputs that it declares and values that it caches stay valid.
    let arguments = Intrinsic::Placeholders(arity).record(&[]);
    with(|tape| tape.closures += 1);
    let outputs = body(&arguments);
    with(|tape| tape.closures -= 1);
    let ids = |list: &[Expr]| -> Vec<Id> {
        list.iter().map(|x| x.entry()).map(|entry| with(|tape| tape.id(entry))).collect()
    };
    let (arguments, outputs) = (ids(&arguments), ids(&outputs));
    if with(|tape| tape.has_failed()) {
        return None;
    }

    let (graph, renamed, captured) = with(|tape| {
        // A routine cannot hold an `Op::Call`, so inside a routine every call moves into the closure's program.
        let (graph, takes_calls) = (&tape.graph, tape.expands_calls());
        let mut inside = vec![false; graph.values.len()];
        for id in graph.ids() {
            inside[id.index()] = arguments.contains(&id)
                || takes_calls && graph.call(id).is_some()
                || graph.operands(id).any(|operand| inside[operand.index()]);
        }
        let is_captured = |id: Id| !inside[id.index()] && !graph.op(id).is_constant();
        let (kept, renamed) = graph.needed(&outputs, &|id| arguments.contains(&id) || is_captured(id));
        let captured: Vec<_> = graph.ids().filter(|&id| renamed[id.index()].is_some() && is_captured(id)).collect();
        (kept, renamed, captured)
    });
    if graph.values.iter().any(|(op, _)| matches!(op, Op::Load(..) | Op::Atomic(..))) {
        fail(error!(Kernel, "the closure of `find_root` or `map_eigenvalues` indexes memory by its argument"));
        return None;
    }

    let kind = |id: Id| with(|tape| tape.graph.values[id.index()].1);
    let taken: Vec<_> = arguments.iter().chain(&captured).map(|&id| (renamed[id.index()], kind(id))).collect();
    let program = Program::trace_on(taken.len(), |inputs| {
        let given = taken.iter().zip(inputs).filter_map(|(&(id, kind), &x)| Some((id?, Traced::from_real(x, kind))));
        let values = graph.replay(&[], &given.collect::<Vec<_>>());
        outputs.iter().filter_map(|id| renamed[id.index()]).map(|id| values[id.index()].to_real()).collect()
    });
    let captured = captured.into_iter().map(|id| Traced::from_entry(handle(id), kind(id)).to_real());
    Some((program.map_err(fail).ok()?, captured.collect()))
}
