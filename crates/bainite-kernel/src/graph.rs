//! Values in single assignment, and the calls among them.

use crate::intrinsic::Intrinsic;
use crate::ir::{Id, Op, Type};

/// A use of an intrinsic.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub intrinsic: Intrinsic,
    pub arguments: Vec<Id>,
}

/// Values, each after its operands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Graph {
    pub values: Vec<(Op, Type)>,
    pub calls: Vec<Call>,
}

impl Graph {
    pub fn op(&self, id: Id) -> Op {
        self.values[id.index()].0
    }

    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + use<> {
        (0..self.values.len() as u32).map(Id)
    }

    /// Adds a call, unless the same was made before, and gives the operations that read its results.
    pub fn add_call(&mut self, intrinsic: Intrinsic, arguments: Vec<Id>) -> impl Iterator<Item = Op> + use<> {
        let results = intrinsic.results() as u32;
        let is_same = |call: &Call| call.arguments == arguments && call.intrinsic == intrinsic;
        let earlier = self.calls.iter().position(is_same).filter(|_| !matches!(intrinsic, Intrinsic::Placeholders(_)));
        let call = earlier.unwrap_or_else(|| {
            self.calls.push(Call { intrinsic, arguments });
            self.calls.len() - 1
        }) as u32;
        (0..results).map(move |result| Op::Call { call, result })
    }

    /// The index of the call that gives a value, and which of its results that is.
    pub fn result_of(&self, id: Id) -> Option<(usize, usize)> {
        let Op::Call { call, result } = self.op(id) else { return None };
        Some((call as usize, result as usize))
    }

    /// The call that gives a value.
    pub fn call(&self, id: Id) -> Option<&Call> {
        self.result_of(id).map(|(call, _)| &self.calls[call])
    }

    /// The values that one is made from.
    pub fn operands(&self, id: Id) -> impl Iterator<Item = Id> {
        self.op(id).operands().chain(self.call(id).map_or(&[][..], |call| &call.arguments).iter().copied())
    }

    /// Removes dead code: the graph that `roots` need, and each value's new index. A value that `is_cut` becomes 0.
    pub fn needed(&self, roots: &[Id], is_cut: &dyn Fn(Id) -> bool) -> (Graph, Vec<Option<Id>>) {
        let (mut live, mut live_calls) = (vec![false; self.values.len()], vec![false; self.calls.len()]);
        roots.iter().for_each(|id| live[id.index()] = true);
        for id in self.ids().rev() {
            if live[id.index()] && !is_cut(id) {
                self.operands(id).for_each(|operand| live[operand.index()] = true);
                self.result_of(id).into_iter().for_each(|(call, _)| live_calls[call] = true);
            }
        }
        let kept_calls: Vec<u32> = (0..).zip(live_calls).filter_map(|(call, live)| live.then_some(call)).collect();
        let (mut values, mut renamed) = (Vec::new(), vec![None; self.values.len()]);
        for id in self.ids().filter(|id| live[id.index()]) {
            let (op, kind) = self.values[id.index()];
            let op = match op {
                _ if is_cut(id) => Op::Real(0),
                Op::Call { call, result } => {
                    Op::Call { call: kept_calls.partition_point(|&c| c < call) as u32, result }
                }
                _ => op.map(|id| renamed[id.index()].unwrap_or(id)),
            };
            renamed[id.index()] = Some(Id(values.len() as u32));
            values.push((op, kind));
        }
        let rename = |call: &Call| Call {
            arguments: call.arguments.iter().filter_map(|id| renamed[id.index()]).collect(),
            ..call.clone()
        };
        let calls = kept_calls.iter().map(|&call| rename(&self.calls[call as usize])).collect();
        (Graph { values, calls }, renamed)
    }
}
