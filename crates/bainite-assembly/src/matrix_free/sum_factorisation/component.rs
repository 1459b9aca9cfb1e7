//! What a contraction does to the lines of one component of a field.

use bainite_kernel::Expr;

use crate::form::combination::combine;
use crate::local::basis::AxisTables;
use crate::local::batch::Batch;
use crate::local::contract::AxisMatrix;
use crate::local::pullback::ReferenceSlot;
use crate::local::system::PointSystem;

/// Values along one axis.
pub(super) type Line = Vec<Expr>;

/// How many derivatives a term has along each axis.
pub(super) type Orders = [usize; 3];

/// One component of an operand.
#[derive(Clone, Copy)]
pub(super) struct FieldComponent<'a> {
    pub operand: usize,
    pub index: usize,
    pub tensor: &'a AxisTables,
}

/// A component that is interpolated to the points.
pub(super) struct InputComponent<'a> {
    pub component: FieldComponent<'a>,
    /// Whether the points read the value, and the derivative along each axis.
    pub slots: Vec<bool>,
}

/// A component of test functions, with the terms that are integrated against them.
pub(super) struct OutputComponent<'a> {
    pub component: FieldComponent<'a>,
    /// The 1D basis matrix times the quadrature weights, for each order of derivative.
    factors: Vec<AxisMatrix>,
    terms: Vec<(Orders, TermValue)>,
}

/// What a term is at a point.
enum TermValue {
    Flux(ReferenceSlot),
    Tangent(usize),
}

impl FieldComponent<'_> {
    /// The functions along an axis.
    pub fn functions(&self) -> usize {
        self.tensor.factors[0].rows
    }

    pub fn slot(&self, slot: usize) -> ReferenceSlot {
        ReferenceSlot { operand: self.operand, component: self.index, slot }
    }
}

impl InputComponent<'_> {
    /// Whether a slot is needed after `axes` contractions. Derivatives along the remaining axes are taken of the value.
    pub fn needs(&self, slot: usize, axes: usize) -> bool {
        self.slots[slot] || (slot == 0 && self.slots[axes + 1..].contains(&true))
    }
}

/// Interpolates each line to the points of its axis, and appends the derivative of the first line along that axis.
pub(super) fn to_points(tensor: &AxisTables, lines: &[Line]) -> Vec<Line> {
    let interpolate = |factor: &AxisMatrix, line: &Line| -> Line {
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

impl<'a> OutputComponent<'a> {
    /// A component's part of the system's vector, or if that is not requested, of its matrix's diagonal.
    pub fn new(batch: &Batch, system: &PointSystem, component: FieldComponent<'a>) -> Option<OutputComponent<'a>> {
        let AxisTables { factors: [values, slopes], weights, .. } = component.tensor;
        let weighted = |factors: &[&AxisMatrix]| {
            let entry = |i, q: usize| factors.iter().fold(weights[q], |product, factor| product * factor.get(i, q));
            AxisMatrix::new(values.rows, values.columns, entry)
        };
        let (factors, terms): (_, Vec<_>) = if system.request.vector {
            let outputs = &system.program.outputs;
            let ones = outputs.expand(&vec![Expr::ONE; outputs.program.output_count()]);
            let slots = (0..=batch.dimension()).map(|slot| component.slot(slot));
            let slots = slots.filter(|&slot| !system.flux(&ones, slot).is_zero());
            let terms = slots.map(|slot| (orders(&[slot.slot]), TermValue::Flux(slot)));
            (vec![weighted(&[values]), weighted(&[slopes])], terms.collect())
        } else {
            let function = |slot: ReferenceSlot| (batch.operand(slot.operand).field, slot.component);
            let own = system
                .reference_entries()
                .filter(|&(r, s, _)| r == component.slot(r.slot) && function(r) == function(s));
            let terms = own.map(|(r, s, entry)| (orders(&[r.slot, s.slot]), TermValue::Tangent(entry)));
            (
                [[values, values], [values, slopes], [slopes, slopes]].map(|pair| weighted(&pair)).to_vec(),
                terms.collect(),
            )
        };
        (!terms.is_empty()).then_some(OutputComponent { component, factors, terms })
    }

    /// The *order sets*: the terms' distinct derivative orders along the first `axes` axes, which are not yet contracted.
    pub fn order_sets(&self, axes: usize) -> Vec<Orders> {
        let mut order_sets: Vec<Orders> = self.terms.iter().map(|term| before(axes, term.0)).collect();
        order_sets.sort_unstable();
        order_sets.dedup();
        order_sets
    }

    /// A line for each order set, from the system's coefficients at each point of the line.
    pub fn at_points(&self, system: &PointSystem, points: &[Vec<Expr>]) -> Vec<Line> {
        let sum = |order_set: Orders, point: &[Expr]| -> Expr {
            let value = |term: &(Orders, TermValue)| match term.1 {
                TermValue::Flux(slot) => system.flux(point, slot),
                TermValue::Tangent(entry) => point[entry],
            };
            self.terms.iter().filter(|term| term.0 == order_set).map(value).sum()
        };
        self.order_sets(3)
            .into_iter()
            .map(|order_set| points.iter().map(|point| sum(order_set, point)).collect())
            .collect()
    }

    /// Contracts one line for each order set with the test functions along `axis`. Terms that differ only in their order
    /// along that axis are then summed.
    pub fn integrate(&self, axis: usize, lines: &[Line]) -> Vec<Line> {
        let given = self.order_sets(axis + 1);
        let entry = |order_set: Orders, i: usize| {
            let merged = given.iter().zip(lines).filter(|(orders, _)| before(axis, **orders) == order_set);
            combine(merged.flat_map(|(orders, line)| {
                line.iter().enumerate().map(move |(q, &value)| (self.factors[orders[axis]].get(i, q), value))
            }))
        };
        let line = |order_set| (0..self.component.functions()).map(|i| entry(order_set, i)).collect();
        self.order_sets(axis).into_iter().map(line).collect()
    }
}
