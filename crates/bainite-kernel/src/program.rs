//! A pure function from reals to reals, traced once and replayed many times.

use bainite_error::{Result, ensure, error};

use crate::expr::Expr;
use crate::graph::Graph;
use crate::intrinsic::Intrinsic;
use crate::ir::{Id, Op, Type};
use crate::tape::{ESCAPED, Value, fail, record, with};

/// A pure function from reals to reals.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    pub(crate) inputs: usize,
    pub(crate) graph: Graph,
    pub(crate) outputs: Vec<Id>,
}

fn has_placeholders(graph: &Graph) -> bool {
    graph.calls.iter().any(|call| matches!(call.intrinsic, Intrinsic::Placeholders(_)))
}

impl Program {
    /// Traces `body`, which takes its inputs from [`Program::input`] and returns the outputs.
    pub fn trace(body: impl FnOnce() -> Vec<Expr>) -> Result<Program> {
        let (tape, outputs) = record(false, || {
            let entries: Vec<_> = body().into_iter().map(Value::entry).collect();
            with(|tape| entries.into_iter().map(|entry| tape.id(entry)).collect::<Vec<_>>())
        })?;
        let (graph, renamed) = tape.graph.needed(&outputs, &|_| false);
        ensure!(tape.inputs.iter().all(|&kind| kind == Type::Real), Kernel, "a program's inputs must be reals");
        let has_threads = graph.values.iter().any(|(op, _)| matches!(op, Op::Thread | Op::Group));
        ensure!(!has_threads, Kernel, "a pointwise kernel has no thread and no group");
        ensure!(!has_placeholders(&graph), Kernel, "{ESCAPED}");
        let outputs = outputs.iter().filter_map(|id| renamed[id.index()]).collect();
        Ok(Program { inputs: tape.inputs.len(), graph, outputs })
    }

    /// A `value` of the running trace as a program of those of the `inputs` that it uses, and their positions in that
    /// list. `None` if it depends on anything else.
    pub fn of_value(value: Expr, inputs: &[Expr]) -> Option<(Program, Vec<usize>)> {
        let (value, inputs) = (value.entry(), inputs.iter().map(|input| input.entry()).collect::<Vec<_>>());
        with(|tape| {
            let value = tape.id(value);
            let ((mut graph, renamed), mut used) = (tape.graph.needed(&[value], &|_| false), Vec::new());
            for (op, _) in graph.values.iter_mut().filter(|(op, _)| matches!(op, Op::Input(_))) {
                used.push(inputs.iter().position(|&input| tape.op(input) == Some(*op))?);
                *op = Op::Input(used.len() as u32 - 1);
            }
            let program = Program { inputs: used.len(), graph, outputs: vec![renamed[value.index()]?] };
            (!has_placeholders(&program.graph)).then_some((program, used))
        })
    }

    /// Declares the next input of the program that is being traced.
    pub fn input() -> Expr {
        crate::control::scalar()
    }

    /// The number of inputs.
    pub fn input_count(&self) -> usize {
        self.inputs
    }

    /// The number of outputs.
    pub fn output_count(&self) -> usize {
        self.outputs.len()
    }

    /// The number of operations, where an iteration counts once for each unknown.
    pub fn size(&self) -> usize {
        self.graph.values.iter().filter(|(op, _)| !op.is_leaf()).count()
    }

    /// Replays the program in the running trace. On constant inputs it needs none, and gives constants.
    pub fn call(&self, inputs: &[Expr]) -> Vec<Expr> {
        if inputs.len() != self.inputs {
            fail(error!(Kernel, "a program of {} inputs is called with {}", self.inputs, inputs.len()));
            return vec![f64::NAN.into(); self.outputs.len()];
        }
        let results = self.graph.replay_for(&self.outputs, inputs);
        self.outputs.iter().map(|id| results[id.index()].to_real()).collect()
    }

    /// Traces `body` on this many inputs.
    pub(crate) fn trace_on(inputs: usize, body: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Result<Program> {
        Program::trace(|| body(&(0..inputs).map(|_| Program::input()).collect::<Vec<_>>()))
    }

    /// The outputs for plain numbers.
    pub fn evaluate(&self, inputs: &[f64]) -> Vec<f64> {
        let inputs: Vec<Expr> = inputs.iter().map(|&x| x.into()).collect();
        self.call(&inputs).iter().map(|x| x.constant().unwrap_or(f64::NAN)).collect()
    }
}
