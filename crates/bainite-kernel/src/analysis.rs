//! Which parts of a program depend on which inputs.

use crate::ir::{Id, Op, Unary};
use crate::program::{Program, Traced};

impl Program {
    /// For each output, the inputs that it is computed from, also through a condition.
    pub fn dependencies(&self) -> Vec<Vec<bool>> {
        let words = self.inputs.div_ceil(64);
        let mut sets = vec![0u64; self.values.len() * words];
        for (index, &(op, _)) in self.values.iter().enumerate() {
            if let Op::Input(i) = op {
                sets[index * words + i as usize / 64] |= 1 << (i % 64);
            }
            for operand in op.operands() {
                for word in 0..words {
                    sets[index * words + word] |= sets[operand.index() * words + word];
                }
            }
        }
        let row = |id: &Id| (0..self.inputs).map(|i| sets[id.index() * words + i / 64] >> (i % 64) & 1 == 1).collect();
        self.outputs.iter().map(row).collect()
    }

    /// Whether any output is computed from each input.
    pub fn used_inputs(&self) -> Vec<bool> {
        let mut used = vec![false; self.inputs];
        for &(op, _) in &self.values {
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
    /// the outputs. Conditions and integers cross as reals.
    pub fn split(&self, known: &[bool]) -> (Program, Program) {
        let mut is_known: Vec<bool> = Vec::with_capacity(self.values.len());
        for &(op, _) in &self.values {
            is_known.push(match op {
                Op::Input(i) => known.get(i as usize) == Some(&true),
                _ => op.operands().all(|id| is_known[id.index()]),
            });
        }
        let (mut is_wanted, mut frontier) = (vec![false; self.values.len()], Vec::new());
        self.outputs.iter().for_each(|id| is_wanted[id.index()] = true);
        for (index, &(op, _)) in self.values.iter().enumerate().rev() {
            // Negating again is cheaper than storing a value under both signs.
            let is_free = matches!(op, Op::Real(_) | Op::Int(_) | Op::Bool(_) | Op::Unary(Unary::Neg | Unary::Not, _));
            if is_wanted[index] && is_known[index] && !is_free {
                frontier.push(Id(index as u32));
            } else if is_wanted[index] {
                op.operands().for_each(|id| is_wanted[id.index()] = true);
            }
        }
        frontier.reverse();
        let first = Program::rebuild(self.inputs, |inputs| {
            let values = self.replay(inputs, &[]);
            frontier.iter().map(|id| values[id.index()].to_real()).collect()
        });
        let second = Program::rebuild(self.inputs + frontier.len(), |inputs| {
            let (inputs, crossed) = inputs.split_at(self.inputs);
            let given = frontier.iter().zip(crossed);
            let given: Vec<_> = given.map(|(&id, &x)| (id, Traced::from_real(x, self.values[id.index()].1))).collect();
            let values = self.replay(inputs, &given);
            self.outputs.iter().map(|id| values[id.index()].to_real()).collect()
        });
        (first, second)
    }
}
