//! Which parts of a program depend on which inputs.

use crate::expr::Expr;
use crate::intrinsic::Intrinsic;
use crate::ir::{Id, Op, Unary};
use crate::program::Program;
use crate::replay::Traced;

/// Traces a `body` that only replays programs on its inputs, and so cannot fail.
fn rebuild(inputs: usize, body: impl FnOnce(&[Expr]) -> Vec<Expr>) -> Program {
    Program::trace_on(inputs, body).expect("a traced program replays without fault")
}

impl Program {
    /// For each output, the inputs that it is computed from, also through a condition.
    pub fn dependencies(&self) -> Vec<Vec<bool>> {
        let words = self.inputs.div_ceil(64);
        let mut sets = vec![0u64; self.graph.values.len() * words];
        for id in self.graph.ids() {
            if let Op::Input(i) = self.graph.op(id) {
                sets[id.index() * words + i as usize / 64] |= 1 << (i % 64);
            }
            for operand in self.graph.operands(id) {
                for word in 0..words {
                    sets[id.index() * words + word] |= sets[operand.index() * words + word];
                }
            }
        }
        let row = |id: &Id| (0..self.inputs).map(|i| sets[id.index() * words + i / 64] >> (i % 64) & 1 == 1).collect();
        self.outputs.iter().map(row).collect()
    }

    /// Whether any output is computed from each input.
    pub fn used_inputs(&self) -> Vec<bool> {
        let mut used = vec![false; self.inputs];
        for &(op, _) in &self.graph.values {
            if let Op::Input(i) = op {
                used[i as usize] = true;
            }
        }
        used
    }

    /// Splits off the work that needs only the inputs marked `known`; those past the end of `known` are not.
    ///
    /// The first program takes all the inputs, uses only known ones, and gives the frontier: the values of that work
    /// that the rest needs. The second takes all the inputs followed by the frontier, uses no known input, and gives
    /// the outputs. Conditions and integers cross as reals. Take derivatives by known inputs before splitting.
    pub fn split(&self, known: &[bool]) -> (Program, Program) {
        let program = self.without_taylor_terms(known);
        let (graph, frontier) = (&program.graph, program.frontier(known));
        let first = rebuild(self.inputs, |inputs| {
            let values = graph.replay(inputs, &[]);
            frontier.iter().map(|id| values[id.index()].to_real()).collect()
        });
        let second = rebuild(self.inputs + frontier.len(), |inputs| {
            let (inputs, crossed) = inputs.split_at(self.inputs);
            let given = frontier.iter().zip(crossed);
            let given: Vec<_> = given.map(|(&id, &x)| (id, Traced::from_real(x, graph.values[id.index()].1))).collect();
            let values = graph.replay(inputs, &given);
            program.outputs.iter().map(|id| values[id.index()].to_real()).collect()
        });
        (first, second)
    }

    fn known_values(&self, known: &[bool]) -> Vec<bool> {
        let mut is_known: Vec<bool> = Vec::with_capacity(self.graph.values.len());
        for id in self.graph.ids() {
            is_known.push(match self.graph.op(id) {
                Op::Input(i) => known.get(i as usize) == Some(&true),
                _ => self.graph.operands(id).all(|operand| is_known[operand.index()]),
            });
        }
        is_known
    }

    /// Folds constants, and among known values `Frozen(x)` to `x` and a Taylor remainder to 0. Those serve only
    /// derivatives, and would lengthen the frontier.
    fn without_taylor_terms(&self, known: &[bool]) -> Program {
        let (mut program, is_known) = (self.clone(), self.known_values(known));
        for id in self.graph.ids().filter(|id| is_known[id.index()]) {
            program.graph.values[id.index()].0 = match self.graph.call(id).map(|call| (&call.intrinsic, call)) {
                Some((Intrinsic::Frozen, call)) => Op::Identity(call.arguments[0]),
                Some((Intrinsic::Remainder { .. }, _)) => Op::Real(0),
                _ => self.graph.op(id),
            };
        }
        rebuild(self.inputs, |inputs| {
            let values = program.graph.replay(inputs, &[]);
            program.outputs.iter().map(|id| values[id.index()].to_real()).collect()
        })
    }

    fn frontier(&self, known: &[bool]) -> Vec<Id> {
        let is_known = self.known_values(known);
        let (mut is_wanted, mut frontier) = (vec![false; is_known.len()], Vec::new());
        self.outputs.iter().for_each(|id| is_wanted[id.index()] = true);
        for id in self.graph.ids().rev() {
            // Negating again is cheaper than storing a value under both signs.
            let op = self.graph.op(id);
            let is_free = op.is_constant() || matches!(op, Op::Unary(Unary::Neg | Unary::Not, _));
            if is_wanted[id.index()] && is_known[id.index()] && !is_free {
                frontier.push(id);
            } else if is_wanted[id.index()] {
                self.graph.operands(id).for_each(|operand| is_wanted[operand.index()] = true);
            }
        }
        frontier.reverse();
        frontier
    }
}
