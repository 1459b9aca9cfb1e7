//! Records a graph's values again, in the running trace.

use crate::expr::Expr;
use crate::graph::Graph;
use crate::int::{Bool, Int};
use crate::intrinsic::Intrinsic;
use crate::ir::{Binary, Id, Op, Type, Unary};
use crate::tape::{TapeEntry, Value, is_tracing, with};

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

    pub fn from_entry(entry: TapeEntry, kind: Type) -> Traced {
        match kind {
            Type::Real => Traced::Real(Expr::from_entry(entry)),
            Type::Int => Traced::Int(Int::from_entry(entry)),
            Type::Bool => Traced::Bool(Bool::from_entry(entry)),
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
    fn apply(op: Op, get: impl Fn(Id) -> Traced) -> Traced {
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
            Op::Identity(a) => get(a),
            Op::NanGuard(a) => match get(a) {
                Bool(a) => Bool(a.nan_guard()),
                _ => unknown,
            },
            Op::Binary(op, a, b) | Op::Unfolded(op, a, b) => match (get(a), get(b)) {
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

/// Conditions, and whether each holds wherever a value matters.
type Demands = Vec<(Id, bool)>;

impl Graph {
    /// Every value, with those that are `given` in place of their own computation.
    pub fn replay(&self, inputs: &[Expr], given: &[(Id, Traced)]) -> Vec<Traced> {
        self.replay_in(&self.ids().collect::<Vec<_>>(), inputs, given, &[], false)
    }

    /// Replays for `outputs`. In a routine, a root is iterated only under the conditions on which a `select` takes it.
    pub fn replay_for(&self, outputs: &[Id], inputs: &[Expr]) -> Vec<Traced> {
        let iterates = |intrinsic: &Intrinsic| matches!(intrinsic, Intrinsic::Root(_));
        if !self.calls.iter().any(|call| iterates(&call.intrinsic)) || !with(|tape| tape.expands_calls()) {
            let stays_exact = is_tracing() && inputs.iter().any(|x| x.constant().is_none());
            return self.replay_in(&self.ids().collect::<Vec<_>>(), inputs, &[], &[], stays_exact);
        }
        // Values are ordered by the number of roots before them, so a condition precedes every root that it does not need.
        let mut depths: Vec<usize> = Vec::with_capacity(self.values.len());
        for id in self.ids() {
            let own = self.call(id).is_some_and(|call| iterates(&call.intrinsic));
            depths.push(self.operands(id).map(|operand| depths[operand.index()]).max().unwrap_or(0) + usize::from(own));
        }
        let mut order: Vec<Id> = self.ids().collect();
        order.sort_by_key(|id| depths[id.index()]);
        self.replay_in(&order, inputs, &[], &self.demands_of_calls(outputs), false)
    }

    /// Replays the values in `order`. An [`Op::Unfolded`] is folded, unless the replay `stays_exact`.
    fn replay_in(
        &self,
        order: &[Id],
        inputs: &[Expr],
        given: &[(Id, Traced)],
        demands: &[Demands],
        stays_exact: bool,
    ) -> Vec<Traced> {
        let (mut values, mut results) = (vec![None; self.values.len()], vec![None; self.calls.len()]);
        given.iter().for_each(|&(id, value)| values[id.index()] = Some(value));
        let missing = Traced::Real(f64::NAN.into());
        for &id in order {
            let get = |id: Id| values[id.index()].unwrap_or(missing);
            let call = |index: usize| {
                let known = demands.get(index).into_iter().flatten().filter_map(|&(id, holds)| match get(id) {
                    Traced::Bool(condition) => Some(condition ^ !holds),
                    _ => None,
                });
                let arguments: Vec<Expr> = self.calls[index].arguments.iter().map(|&id| get(id).to_real()).collect();
                self.calls[index].intrinsic.apply_where(known.fold(true.into(), |a, b| a & b), &arguments)
            };
            values[id.index()] = Some(match (values[id.index()], self.result_of(id), self.op(id)) {
                (Some(given), ..) => given,
                (_, Some((index, result)), _) => {
                    Traced::Real(results[index].get_or_insert_with(|| call(index))[result])
                }
                (.., Op::Input(i)) => Traced::Real(inputs[i as usize]),
                (.., Op::Unfolded(op, a, b)) if stays_exact => {
                    Traced::Real(get(a).to_real().unfolded(op, get(b).to_real()))
                }
                (.., op) => Traced::apply(op, get),
            });
        }
        values.into_iter().map(|value| value.unwrap_or(missing)).collect()
    }

    /// For each call, the conditions of the `select`s that lie on every path from it to an output.
    fn demands_of_calls(&self, outputs: &[Id]) -> Vec<Demands> {
        fn meet(common: &mut Option<Demands>, path: &Demands) {
            common.get_or_insert_with(|| path.clone()).retain(|demand| path.contains(demand));
        }
        let (mut values, mut calls) = (vec![None; self.values.len()], vec![None; self.calls.len()]);
        outputs.iter().for_each(|id| values[id.index()] = Some(Demands::new()));
        for id in self.ids().rev() {
            let Some(own) = values[id.index()].take() else { continue };
            if let Op::Select(condition, yes, no) = self.op(id) {
                meet(&mut values[condition.index()], &own);
                for (branch, holds) in [(yes, true), (no, false)] {
                    meet(&mut values[branch.index()], &self.with_demand(own.clone(), condition, holds));
                }
            } else {
                self.operands(id).for_each(|operand| meet(&mut values[operand.index()], &own));
                self.result_of(id).into_iter().for_each(|(call, _)| meet(&mut calls[call], &own));
            }
        }
        calls.into_iter().map(Option::unwrap_or_default).collect()
    }

    fn with_demand(&self, mut demands: Demands, condition: Id, holds: bool) -> Demands {
        let mut pending = vec![(condition, holds)];
        while let Some(demand) = pending.pop() {
            if demands.contains(&demand) {
                continue;
            }
            demands.push(demand);
            match (self.op(demand.0), demand.1) {
                (Op::Unary(Unary::Not, a), holds) => pending.push((a, !holds)),
                (Op::NanGuard(a), false) => pending.push((a, false)),
                (Op::Binary(Binary::And, a, b), holds @ true) | (Op::Binary(Binary::Or, a, b), holds @ false) => {
                    pending.extend([(a, holds), (b, holds)]);
                }
                _ => {}
            }
        }
        demands
    }
}
