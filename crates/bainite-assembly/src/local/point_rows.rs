//! Rows that are contracted from the flux and the tangent at the points.

use bainite_kernel::{Expr, Int, Var, for_range, when};

use super::batch::{Batch, Part};
use super::contract::combine;
use super::gather::{At, Item};
use super::nodal::NodeArray;
use super::pullback::ReferenceSlot;
use super::rows::{Row, RowSource};
use super::system::{PointSystem, Request, SlotSums};

/// The most multiplications with table entries that a row unrolls, and the most where the tables are factorised.
const UNROLLED_ROW: [usize; 2] = [3_000, 20_000];

/// The most operations that one thread unrolls to compute all points of a cell.
const UNROLLED_POINTS: usize = 2_500;

/// The entries of a row that a thread sums at once where it loops over the points.
const ENTRIES_AT_ONCE: usize = 24;

/// Contracts each row from the flux and the tangent at the points.
pub(crate) struct PointRows<'a> {
    batch: &'a Batch,
    system: &'a PointSystem,
    /// For each computed coefficient, whether it varies over an item, and its index among its like.
    places: Vec<(bool, u32)>,
    uniform: usize,
    varying: usize,
    is_recomputed: bool,
    /// Whether each point has a thread of its own in the first stage, however little it has to do.
    is_spread: bool,
}

impl<'a> PointRows<'a> {
    /// Rows from stored coefficients, or from coefficients that each row computes again.
    pub fn new(batch: &'a Batch, system: &'a PointSystem, is_recomputed: bool) -> PointRows<'a> {
        let mut counts = [0, 0];
        let mut place = |varies: bool| {
            counts[usize::from(varies)] += 1;
            (varies, counts[usize::from(varies)] as u32 - 1)
        };
        let places = batch.varying_outputs(&system.program).into_iter().map(&mut place).collect();
        PointRows { batch, system, places, uniform: counts[0], varying: counts[1], is_recomputed, is_spread: false }
    }

    /// The same, with a thread for each point in the first stage.
    pub fn spread(self) -> PointRows<'a> {
        PointRows { is_spread: true, ..self }
    }

    fn points(&self) -> usize {
        self.batch.rule.len()
    }

    fn unrolls_points(&self) -> bool {
        let functions = self.batch.bases.iter().map(|basis| basis.len).fold(0, usize::max);
        !self.is_spread
            && self.batch.is_on_cells()
            && self.points() * (self.system.program.size() + functions) <= UNROLLED_POINTS
    }

    fn column_parts(&self) -> &[Part] {
        if self.system.request.matrix { &self.system.request.locals(self.batch).1.parts } else { &[] }
    }

    fn unrolls_rows(&self) -> bool {
        let (bases, parts) = (&self.batch.bases, self.column_parts());
        let width: usize = parts.iter().map(|part| part.functions * part.components * bases[part.operand].slots).sum();
        let is_factorised = !parts.is_empty() && parts.iter().all(|part| bases[part.operand].is_tensor());
        let size = self.points() * (width + 3 * self.places.len());
        self.batch.is_on_cells() && size <= UNROLLED_ROW[usize::from(is_factorised)]
    }

    fn slot(&self, (varies, index): (bool, u32), point: Int) -> Int {
        if varies { point * self.varying as u32 + (self.uniform as u32 + index) } else { index.into() }
    }

    /// A function from a point to all its coefficients.
    fn coefficients<'b>(&'b self, item: &'b Item, row: &'b Row) -> impl Fn(Int) -> Vec<Expr> + 'b {
        let program = &self.system.program;
        let unrolled = (self.is_recomputed && self.unrolls_rows()).then(|| item.evaluate(program, At::All));
        let load = |place: (bool, u32), point: Int| (row.staged)(self.slot(place, point));
        let is_loaded_once = |place: &(bool, u32)| !place.0 && !self.is_recomputed;
        let once: Vec<_> =
            self.places.iter().map(|place| is_loaded_once(place).then(|| load(*place, 0.into()))).collect();
        move |point: Int| {
            program.outputs.expand(&match (&unrolled, point.constant()) {
                (Some(points), Some(point)) => points[point as usize].clone(),
                _ if self.is_recomputed => item.evaluate(program, At::Point(point)).remove(0),
                _ => self
                    .places
                    .iter()
                    .zip(&once)
                    .map(|(&place, once)| once.unwrap_or_else(|| load(place, point)))
                    .collect(),
            })
        }
    }

    /// Traces the row of one component of function `i` of an operand.
    fn function_row(&self, row: &Row, operand: usize, component: usize, i: Int) {
        let (batch, system, mut item) = (self.batch, self.system, self.batch.item(row.item));
        item.staged = row.nodes;
        let (basis, side) = (&batch.bases[operand], batch.operand(operand).side);
        let (coefficients, sign) =
            (self.coefficients(&item, row), batch.signed(operand, item.cells[side], i, Expr::ONE));
        // The flux and the tangent at a point, applied to the row's function.
        let apply = |point: Int| -> (Expr, SlotSums) {
            let (coefficients, at) = (coefficients(point), item.table_point(side, point));
            let slots: Vec<Expr> = (0..basis.slots).map(|slot| basis.entry(at, slot, i)).collect();
            let flux =
                |slot: usize| slots[slot] * system.flux(&coefficients, ReferenceSlot { operand, component, slot });
            let own = |r: ReferenceSlot| {
                if (r.operand, r.component) == (operand, component) { slots[r.slot] } else { Expr::ZERO }
            };
            ((0..basis.slots).map(flux).sum(), system.apply(&coefficients, own))
        };
        let entry = |part: &Part, j: Int, d: usize, value: Expr| {
            let cell = item.cells[batch.operand(part.operand).side];
            (j * part.components as u32 + (part.first + d) as u32, batch.signed(part.operand, cell, j, sign * value))
        };
        let slot_of =
            |part: &Part, component: usize, slot: usize| ReferenceSlot { operand: part.operand, component, slot };

        if self.unrolls_rows() {
            let applied: Vec<_> = (0..self.points() as u32).map(|point| apply(point.into())).collect();
            (row.add_vector)(sign * combine(batch.rule.weights().iter().zip(&applied).map(|(&w, a)| (w, a.0))));
            for part in self.column_parts() {
                let (basis, mut entries) = (&batch.bases[part.operand], Vec::new());
                for d in 0..part.components {
                    let weights = |slot| applied.iter().map(|point| point.1.get(slot_of(part, d, slot))).collect();
                    let values = basis.integrate((0..basis.slots).map(weights).collect());
                    entries.extend((0..).zip(values).map(|(j, value): (u32, _)| entry(part, j.into(), d, value)));
                }
                (row.add_entries)(&entries);
            }
            return;
        }
        if system.request.vector {
            for_range(0, self.points() as u32, |point| (row.add_vector)(sign * batch.weight(point) * apply(point).0));
        }
        for part in self.column_parts() {
            let (basis, len) = (&batch.bases[part.operand], part.functions);
            let rounds = len.div_ceil((ENTRIES_AT_ONCE / part.components).max(1));
            let width = len.div_ceil(rounds);
            for_range(0, rounds as u32, |round| {
                // The last round overlaps the one before, and skips what that has added.
                let first = (round * width as u32).min((len - width) as u32);
                let sums: Vec<Var<Expr>> = (0..width * part.components).map(|_| Var::new(0.0)).collect();
                for_range(0, self.points() as u32, |point| {
                    let (applied, weight) = (apply(point).1, batch.weight(point));
                    let at = item.table_point(batch.operand(part.operand).side, point);
                    for (k, sums) in sums.chunks(part.components).enumerate() {
                        let slots: Vec<Expr> =
                            (0..basis.slots).map(|slot| basis.entry(at, slot, first + k as u32)).collect();
                        for (d, sum) in sums.iter().enumerate() {
                            let term = |slot: usize| weight * applied.get(slot_of(part, d, slot)) * slots[slot];
                            sum.set((0..basis.slots).map(term).fold(sum.get(), |sum, term| sum + term));
                        }
                    }
                });
                for (k, sums) in sums.chunks(part.components).enumerate() {
                    let j = first + k as u32;
                    let is_new = if k >= rounds * width - len { true.into() } else { j.ge(round * width as u32) };
                    let entries =
                        || sums.iter().enumerate().map(|(d, sum)| entry(part, j, d, sum.get())).collect::<Vec<_>>();
                    when(is_new, || (row.add_entries)(&entries()));
                }
            });
        }
    }
}

impl RowSource for PointRows<'_> {
    fn batch(&self) -> &Batch {
        self.batch
    }

    fn request(&self) -> Request {
        self.system.request
    }

    fn slots(&self) -> usize {
        if self.is_recomputed { 0 } else { self.uniform + self.varying * self.points() }
    }

    fn shares(&self) -> usize {
        if self.varying == 0 || self.unrolls_points() { 1 } else { self.points() }
    }

    fn node_arrays(&self) -> Vec<NodeArray> {
        if self.is_recomputed { self.batch.node_arrays(&self.system.program) } else { Vec::new() }
    }

    fn stage(&self, item: Int, share: Int, store: &dyn Fn(Int, Expr)) {
        let at = if self.varying > 0 && self.unrolls_points() { At::All } else { At::Point(share) };
        for (k, values) in self.batch.item(item).evaluate(&self.system.program, at).into_iter().enumerate() {
            let point = share + k as u32;
            let store_all = |varies: bool| {
                let like = self.places.iter().zip(&values).filter(|(place, _)| place.0 == varies);
                like.for_each(|(&place, &value)| store(self.slot(place, point), value));
            };
            store_all(true);
            when(point.equals(0), || store_all(false));
        }
    }

    fn row(&self, row: &Row) {
        let rows = self.system.request.locals(self.batch).0;
        for part in &rows.parts {
            let (components, len) = (part.components as u32, (part.functions * part.components / rows.block) as u32);
            let node = row.node - (part.first / rows.block) as u32;
            let (function, component) =
                if rows.block > 1 { (node, row.component) } else { (node / components, node % components) };
            when(if rows.parts.len() == 1 { true.into() } else { node.lt(len) }, || {
                for c in 0..components {
                    when(component.equals(c), || self.function_row(row, part.operand, c as usize, function));
                }
            });
        }
    }
}
