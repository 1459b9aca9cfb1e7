//! Values in single assignment, and the calls among them.

use crate::intrinsic::Intrinsic;
use crate::ir::{Id, Op, Type};

/// A call's results are reads of variables numbered from here on, which no routine declares.
const FIRST_SLOT: u32 = 1 << 31;

/// A use of an intrinsic.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub intrinsic: Intrinsic,
    pub arguments: Vec<Id>,
    /// The variable that its first result reads.
    slot: u32,
}

/// Values, each after its operands.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Graph {
    pub values: Vec<(Op, Type)>,
    pub calls: Vec<Call>,
}

/// Whether `op` gives a result of a call.
pub(crate) fn is_result(op: Op) -> bool {
    matches!(op, Op::Read(FIRST_SLOT..))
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
        let is_same = |call: &&Call| call.arguments == arguments && call.intrinsic == intrinsic;
        let earlier = self.calls.iter().find(is_same).filter(|_| !matches!(intrinsic, Intrinsic::Placeholders(_)));
        let slot = earlier.map(|call| call.slot).unwrap_or_else(|| {
            let slot = self.calls.last().map_or(FIRST_SLOT, |last| last.slot + last.intrinsic.results() as u32);
            self.calls.push(Call { intrinsic, arguments, slot });
            slot
        });
        (slot..slot + results).map(Op::Read)
    }

    /// The index of the call that gives a value, and which of its results that is.
    pub fn result_of(&self, id: Id) -> Option<(usize, usize)> {
        let Op::Read(slot @ FIRST_SLOT..) = self.op(id) else { return None };
        let call = self.calls.partition_point(|call| call.slot <= slot) - 1;
        Some((call, (slot - self.calls[call].slot) as usize))
    }

    /// The call that gives a value.
    pub fn call(&self, id: Id) -> Option<&Call> {
        self.result_of(id).map(|(call, _)| &self.calls[call])
    }

    /// The values that one is made from.
    pub fn operands(&self, id: Id) -> impl Iterator<Item = Id> {
        self.op(id).operands().chain(self.call(id).map_or(&[][..], |call| &call.arguments).iter().copied())
    }

    /// The values that `roots` need, and each value's new index. One that `is_cut` becomes a zero without operands.
    pub fn needed(&self, roots: &[Id], is_cut: &dyn Fn(Id) -> bool) -> (Graph, Vec<Option<Id>>) {
        let (mut live, mut live_calls) = (vec![false; self.values.len()], vec![false; self.calls.len()]);
        roots.iter().for_each(|id| live[id.index()] = true);
        for id in self.ids().rev() {
            if live[id.index()] && !is_cut(id) {
                self.operands(id).for_each(|operand| live[operand.index()] = true);
                self.result_of(id).into_iter().for_each(|(call, _)| live_calls[call] = true);
            }
        }
        let (mut values, mut renamed) = (Vec::new(), vec![None; self.values.len()]);
        for id in self.ids().filter(|id| live[id.index()]) {
            let (op, kind) = self.values[id.index()];
            renamed[id.index()] = Some(Id(values.len() as u32));
            values.push((if is_cut(id) { Op::Real(0) } else { op.map(|id| renamed[id.index()].unwrap_or(id)) }, kind));
        }
        let rename = |call: &Call| Call {
            arguments: call.arguments.iter().filter_map(|id| renamed[id.index()]).collect(),
            ..call.clone()
        };
        let calls = self.calls.iter().zip(live_calls).filter(|(_, live)| *live).map(|(call, _)| rename(call)).collect();
        (Graph { values, calls }, renamed)
    }
}
