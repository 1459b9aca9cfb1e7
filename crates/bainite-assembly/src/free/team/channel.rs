//! What a pass does to the lines of one component of a field.

use bainite_kernel::Expr;

use crate::form::combination::combine;
use crate::internal::*;
use crate::local::basis::Tensor;
use crate::local::batch::Batch;
use crate::local::contract::Factor;
use crate::local::pullback::ReferenceSlot;
use crate::local::system::PointSystem;

/// Values along one axis.
pub(super) type Line = Vec<Expr>;

/// How many derivatives a term has along each axis.
pub(super) type Orders = [usize; 3];

/// One component of an operand.
#[derive(Clone, Copy)]
pub(super) struct Channel<'a> {
    pub operand: usize,
    pub component: usize,
    pub tensor: &'a Tensor,
}

/// A channel that is taken to the points.
pub(super) struct Input<'a> {
    pub channel: Channel<'a>,
    /// Whether the points read the value, and the derivative along each axis.
    pub slots: Vec<bool>,
}

/// A channel of test functions, with the terms that are integrated against them.
pub(super) struct Output<'a> {
    pub channel: Channel<'a>,
    /// By the order of the derivative: what a term is multiplied with along an axis, weights included.
    factors: Vec<Factor>,
    terms: Vec<(Orders, Coefficient)>,
}

/// What a term is at a point.
enum Coefficient {
    Flux(ReferenceSlot),
    Tangent(usize),
}

impl Channel<'_> {
    /// The functions along an axis.
    pub fn functions(&self) -> usize {
        self.tensor.factors[0].rows
    }

    pub fn slot(&self, slot: usize) -> ReferenceSlot {
        ReferenceSlot { operand: self.operand, component: self.component, slot }
    }
}

impl Input<'_> {
    /// Whether a slot is needed once `axes` axes are at the points. The later derivatives all come from the value.
    pub fn needs(&self, slot: usize, axes: usize) -> bool {
        self.slots[slot] || (slot == 0 && self.slots[axes + 1..].contains(&true))
    }
}

/// Takes a line of each slot to the points, which gives one slot more.
pub(super) fn to_points(tensor: &Tensor, lines: &[Line]) -> Vec<Line> {
    let interpolate = |factor: &Factor, line: &Line| -> Line {
        (0..factor.columns).map(|q| combine((0..factor.rows).map(|i| (factor.get(i, q), line[i])))).collect()
    };
    let [values, slopes] = &tensor.factors;
    lines.iter().map(|line| interpolate(values, line)).chain([interpolate(slopes, &lines[0])]).collect()
}

fn orders(slots: &[usize]) -> Orders {
    [1, 2, 3].map(|derivative| slots.iter().filter(|&&slot| slot == derivative).count())
}

/// The orders along the axes before `axis`.
fn before(axis: usize, orders: Orders) -> Orders {
    [0, 1, 2].map(|other| if other < axis { orders[other] } else { 0 })
}

impl<'a> Output<'a> {
    /// A channel's part of the system's vector, or if that is not requested, of its matrix's diagonal.
    pub fn new(batch: &Batch, system: &PointSystem, channel: Channel<'a>) -> Option<Output<'a>> {
        let Tensor { factors: [values, slopes], weights, .. } = channel.tensor;
        let weighted = |factors: &[&Factor]| {
            let entry = |i, q: usize| factors.iter().fold(weights[q], |product, factor| product * factor.get(i, q));
            Factor::new(values.rows, values.columns, entry)
        };
        let (factors, terms): (_, Vec<_>) = if system.request.vector {
            let outputs = &system.program.outputs;
            let ones = outputs.expand(&vec![Expr::ONE; outputs.program.output_count()]);
            let slots = (0..=batch.dimension()).map(|slot| channel.slot(slot));
            let slots = slots.filter(|&slot| !system.flux(&ones, slot).is_zero());
            let terms = slots.map(|slot| (orders(&[slot.slot]), Coefficient::Flux(slot)));
            (vec![weighted(&[values]), weighted(&[slopes])], terms.collect())
        } else {
            let function = |slot: ReferenceSlot| (batch.operand(slot.operand).field, slot.component);
            let own =
                system.reference_entries().filter(|&(r, s, _)| r == channel.slot(r.slot) && function(r) == function(s));
            let terms = own.map(|(r, s, entry)| (orders(&[r.slot, s.slot]), Coefficient::Tangent(entry)));
            (
                [[values, values], [values, slopes], [slopes, slopes]].map(|pair| weighted(&pair)).to_vec(),
                terms.collect(),
            )
        };
        (!terms.is_empty()).then_some(Output { channel, factors, terms })
    }

    /// The kinds of term that remain apart while the first `axes` axes are at the points.
    pub fn kinds(&self, axes: usize) -> Vec<Orders> {
        let mut kinds: Vec<Orders> = self.terms.iter().map(|term| before(axes, term.0)).collect();
        kinds.sort_unstable();
        kinds.dedup();
        kinds
    }

    /// A line for each kind of term, from the system's coefficients at each point of the line.
    pub fn at_points(&self, system: &PointSystem, points: &[Vec<Expr>]) -> Vec<Line> {
        let sum = |kind: Orders, point: &[Expr]| -> Expr {
            let value = |term: &(Orders, Coefficient)| match term.1 {
                Coefficient::Flux(slot) => system.flux(point, slot),
                Coefficient::Tangent(entry) => point[entry],
            };
            self.terms.iter().filter(|term| term.0 == kind).map(value).sum()
        };
        self.kinds(3).into_iter().map(|kind| points.iter().map(|point| sum(kind, point)).collect()).collect()
    }

    /// Integrates a line of each kind along `axis`, the last that is at the points, which merges some kinds.
    pub fn integrate(&self, axis: usize, lines: &[Line]) -> Vec<Line> {
        let given = self.kinds(axis + 1);
        let entry = |kind: Orders, i: usize| {
            let merged = given.iter().zip(lines).filter(|(orders, _)| before(axis, **orders) == kind);
            combine(merged.flat_map(|(orders, line)| {
                line.iter().enumerate().map(move |(q, &value)| (self.factors[orders[axis]].get(i, q), value))
            }))
        };
        let line = |kind| (0..self.channel.functions()).map(|i| entry(kind, i)).collect();
        self.kinds(axis).into_iter().map(line).collect()
    }
}
