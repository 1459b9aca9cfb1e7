//! A pure function from reals to reals, traced once and replayed many times.

use bainite_error::{Result, error};

use crate::expr::Expr;
use crate::int::{Bool, Int};
use crate::ir::{Id, Op, Type, Unary};
use crate::tape::{Value, fail, needed, record, with};

/// A pure function from reals to reals.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Program {
    pub(crate) inputs: usize,
    pub(crate) values: Vec<(Op, Type)>,
    pub(crate) outputs: Vec<Id>,
}

/// A value of any type, during a replay.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Traced {
    Real(Expr),
    Int(Int),
    Bool(Bool),
}

impl Traced {
    pub fn to_real(self) -> Expr {
        match self {
            Traced::Real(x) => x,
            Traced::Int(x) => x.to_real(),
            Traced::Bool(holds) => holds.select(1.0, 0.0),
        }
    }

    /// Undoes [`Traced::to_real`].
    pub fn from_real(x: Expr, kind: Type) -> Traced {
        match kind {
            Type::Real => Traced::Real(x),
            Type::Int => Traced::Int(x.to_int()),
            Type::Bool => Traced::Bool(x.equals(1.0)),
        }
    }

    /// Records `op` on the operands that `get` gives, folding what is constant.
    pub fn apply(op: Op, get: impl Fn(Id) -> Traced) -> Traced {
        use Traced::{Bool, Int, Real};
        let unknown = Real(f64::NAN.into());
        match op {
            Op::Real(bits) => Real(f64::from_bits(bits).into()),
            Op::Int(x) => Int(x.into()),
            Op::Bool(x) => Bool(x.into()),
            Op::Unary(op, a) => match (op, get(a)) {
                (Unary::IsFinite, Real(a)) => Bool(a.is_finite()),
                (Unary::ToInt, Real(a)) => Int(a.to_int()),
                (Unary::ToReal, Int(a)) => Real(a.to_real()),
                (_, Real(a)) => Real(a.unary(op)),
                (_, Int(a)) => Int(a.count_ones()),
                (_, Bool(a)) => Bool(!a),
            },
            Op::Binary(op, a, b) => match (get(a), get(b)) {
                (Real(a), Real(b)) if op.compares() => Bool(a.compare(op, b)),
                (Int(a), Int(b)) if op.compares() => Bool(a.compare(op, b)),
                (Real(a), Real(b)) => Real(a.binary(op, b)),
                (Int(a), Int(b)) => Int(a.binary(op, b)),
                (Bool(a), Bool(b)) => Bool(a.binary(op, b)),
                _ => unknown,
            },
            Op::Select(condition, a, b) => match (get(condition), get(a), get(b)) {
                (Bool(c), Real(a), Real(b)) => Real(c.select(a, b)),
                (Bool(c), Int(a), Int(b)) => Int(c.select_int(a, b)),
                (Bool(c), Bool(a), Bool(b)) => Bool(c.choose(a, b)),
                _ => unknown,
            },
            _ => unknown,
        }
    }
}

impl Program {
    /// Traces `body`, which takes its inputs from [`Program::input`] and returns the outputs.
    pub fn trace(body: impl FnOnce() -> Vec<Expr>) -> Result<Program> {
        let (tape, outputs) = record(false, || {
            let nodes: Vec<_> = body().into_iter().map(Value::node).collect();
            with(|tape| nodes.into_iter().map(|node| tape.id(node)).collect::<Vec<_>>())
        })?;
        let (values, renamed) = needed(&tape.values, outputs.iter().copied());
        let outputs = outputs.iter().filter_map(|id| renamed[id.index()]).collect();
        Ok(Program { inputs: tape.inputs.len(), values, outputs })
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

    /// The number of operations.
    pub fn size(&self) -> usize {
        self.values.iter().filter(|(op, _)| !op.is_leaf()).count()
    }

    /// Replays the program in the running trace. On constant inputs it needs none, and gives constants.
    pub fn call(&self, inputs: &[Expr]) -> Vec<Expr> {
        if inputs.len() != self.inputs {
            fail(error!(Kernel, "a program of {} inputs is called with {}", self.inputs, inputs.len()));
            return vec![f64::NAN.into(); self.outputs.len()];
        }
        let results = self.replay(inputs, &[]);
        self.outputs.iter().map(|id| results[id.index()].to_real()).collect()
    }

    /// Every value, with those that are `given`, in order, in place of their own computation.
    pub(crate) fn replay(&self, inputs: &[Expr], given: &[(Id, Traced)]) -> Vec<Traced> {
        let mut results: Vec<Traced> = Vec::with_capacity(self.values.len());
        let mut given = given.iter().peekable();
        for (index, &(op, _)) in self.values.iter().enumerate() {
            results.push(match (given.next_if(|given| given.0.index() == index), op) {
                (Some(given), _) => given.1,
                (None, Op::Input(i)) => Traced::Real(inputs[i as usize]),
                (None, _) => Traced::apply(op, |id| results[id.index()]),
            });
        }
        results
    }

    /// Traces a `body` that only replays programs on its inputs, and so cannot fail.
    pub(crate) fn rebuild(inputs: usize, body: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Program {
        let traced = Program::trace(|| body(&(0..inputs).map(|_| Program::input()).collect::<Vec<_>>()));
        traced.expect("a traced program replays without fault")
    }

    /// The outputs for plain numbers.
    pub fn evaluate(&self, inputs: &[f64]) -> Vec<f64> {
        let inputs: Vec<Expr> = inputs.iter().map(|&x| x.into()).collect();
        self.call(&inputs).iter().map(|x| x.constant().unwrap_or(f64::NAN)).collect()
    }
}
