//! Which branch of `min`, `max` and `abs` is differentiated at a tie.
//!
//! max(x, 0)² + min(x, 0)² is smooth, but has its true derivatives at zero only if both terms agree on the side from
//! which x comes. So all ties of a trace are broken by one infinitesimal perturbation of its inputs.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::expr::Expr;
use crate::fingerprint::random;
use crate::graph::Graph;
use crate::intrinsic::Intrinsic;
use crate::ir::{Binary, Id, Op, Type, Unary};
use crate::tape::{Value, with};

/// The inputs are unknown while tracing, so the sign of a slope is sampled with all of them at this value.
const BASE: f64 = 0.5;
const STEP: f64 = 1e-3;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Variable {
    Value(Id),
    /// An argument of a closure. It is the same in all closures, so that two functions of eigenvalues agree.
    Argument(usize),
}

/// The level and the step of each variable. The perturbation is lexicographic: a level decides only the ties that
/// the earlier levels leave.
#[derive(Default)]
pub(crate) struct Perturbation(FxHashMap<Variable, (usize, f64)>);

/// Whether `a` counts as greater than `b` where they are equal. It does, unless an earlier tie has decided otherwise.
pub(crate) fn is_greater_at_tie(a: Expr, b: Expr) -> bool {
    if with(|tape| tape.is_routine) {
        return true;
    }
    let (is_negated, gap) = a.binary(Binary::Sub, b).split_sign();
    if gap.constant().is_some() {
        return true;
    }
    let (entry, wanted) = (gap.entry(), if is_negated { -1.0 } else { 1.0 });
    with(|tape| {
        let gap = tape.id(entry);
        tape.perturbation.slope(&tape.graph, gap, wanted) * wanted > 0.0
    })
}

fn variable(graph: &Graph, id: Id) -> Option<Variable> {
    match graph.result_of(id) {
        Some((call, k)) if matches!(graph.calls[call].intrinsic, Intrinsic::Placeholders(_)) => {
            Some(Variable::Argument(k))
        }
        Some(_) => Some(Variable::Value(id)),
        None => matches!(graph.op(id), Op::Input(_)).then_some(Variable::Value(id)),
    }
}

/// The reals that `root` is computed from, down to the variables, and `root` itself.
fn ancestors(graph: &Graph, root: Id) -> BTreeSet<Id> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![root]);
    while let Some(id) = pending.pop() {
        if graph.values[id.index()].1 == Type::Real && found.insert(id) {
            pending.extend(graph.op(id).operands());
        }
    }
    found
}

/// How the last of `ids` changes if each variable moves by its `step`. A `select` counts as the sum of its branches.
fn change(graph: &Graph, ids: &BTreeSet<Id>, step: impl Fn(Variable) -> f64) -> f64 {
    let mut values: BTreeMap<Id, [f64; 2]> = BTreeMap::new();
    for &id in ids {
        let [before, after] = [0, 1].map(|k| {
            let get = |id: Id| values.get(&id).map(|both| both[k]);
            let value = match (variable(graph, id), graph.op(id)) {
                (Some(variable), _) => Some(BASE + k as f64 * step(variable)),
                (_, Op::Real(bits)) => Some(f64::from_bits(bits)),
                (_, Op::Unary(op, a)) => get(a).and_then(|a| op.on_real(a)),
                (_, Op::Binary(op, a, b) | Op::Unfolded(op, a, b)) => {
                    get(a).zip(get(b)).and_then(|(a, b)| op.on_reals(a, b))
                }
                (_, Op::Select(_, a, b)) => get(a).zip(get(b)).map(|(a, b)| a + b),
                _ => None,
            };
            value.filter(|value| value.is_finite()).unwrap_or(BASE)
        });
        // Ties matter most at zero, where a square or an absolute value grows in either direction.
        let only_grows = match graph.op(id) {
            Op::Binary(Binary::Mul, a, b) => a == b,
            op => matches!(op, Op::Unary(Unary::Abs, _)),
        };
        values.insert(id, [before, if only_grows { before + (after - before).abs() } else { after }]);
    }
    values.pop_last().map_or(0.0, |(_, [before, after])| after - before)
}

impl Perturbation {
    /// A number with the sign of the change of `gap`. Where that is still open, it becomes the sign of `wanted`.
    fn slope(&mut self, graph: &Graph, gap: Id, wanted: f64) -> f64 {
        let ids = ancestors(graph, gap);
        let variables: Vec<_> = ids.iter().filter_map(|&id| variable(graph, id)).collect();
        let new_level = self.0.len();
        for &variable in &variables {
            let generic = 1.0 + random(self.0.len() as u64) as f64 / u64::MAX as f64;
            self.0.entry(variable).or_insert((new_level, STEP * generic));
        }
        let levels: BTreeSet<usize> = variables.iter().map(|variable| self.0[variable].0).collect();
        for level in levels {
            let step = |variable| Some(self.0[&variable]).filter(|own| own.0 == level).map_or(0.0, |own| own.1);
            let mut slope = change(graph, &ids, step);
            if level == new_level && slope * wanted < 0.0 {
                slope = change(graph, &ids, |variable| -step(variable));
                self.0.values_mut().filter(|own| own.0 == level).for_each(|own| own.1 = -own.1);
            }
            if slope != 0.0 {
                return slope;
            }
        }
        // The sample shows no change, so the gap becomes a variable of its own.
        let level = self.0.len();
        self.0.entry(Variable::Value(gap)).or_insert((level, STEP * wanted)).1
    }
}
