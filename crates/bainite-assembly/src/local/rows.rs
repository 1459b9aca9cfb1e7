//! One row of an item's contribution at a time, from values that an earlier stage has left.

use bainite_backend::Ints;
use bainite_error::Result;
use bainite_kernel::{Expr, Int, Var, for_range, when};

use super::batch::{Batch, Part};
use super::element::{ElementSource, Layout};
use super::gather::{At, Item};
use super::pullback::ReferenceSlot;
use super::system::{PointSystem, Request, SlotSums};

/// One row of one item, inside a trace.
pub(crate) struct Row<'a> {
    /// The item's index in the batch.
    pub item: Int,
    /// The row among the item's nodes.
    pub node: Int,
    /// The row among that node's unknowns.
    pub component: Int,
    /// Loads a slot that the first stage has stored for the item.
    pub staged: &'a dyn Fn(Int) -> Expr,
    /// Adds to the vector's entry.
    pub add_vector: &'a dyn Fn(Expr),
    /// Adds to entries of the matrix row, each named by its column among the item's unknowns.
    pub add_entries: &'a dyn Fn(&[(Int, Expr)]),
}

/// A contribution in two stages: one for each item, then one for each row of each item.
pub(crate) trait RowSource {
    fn batch(&self) -> &Batch;

    fn request(&self) -> Request;

    /// The values that the first stage stores for each item. With none there is no first stage.
    fn slots(&self) -> usize;

    /// The threads that share an item's first stage.
    fn shares(&self) -> usize {
        1
    }

    /// Traces one share of the first stage.
    fn stage(&self, item: Int, share: Int, store: &dyn Fn(Int, Expr));

    /// Traces the second stage.
    fn row(&self, row: &Row);
}

/// Stores the distinct entries of element matrices, and looks rows up in them.
pub(crate) struct StoredElements<'a> {
    source: &'a dyn ElementSource,
    layout: Layout,
    /// The layout's slots, packed, by word and row.
    table: Ints,
    bits: usize,
}

impl<'a> StoredElements<'a> {
    pub fn new(source: &'a dyn ElementSource) -> Result<StoredElements<'a>> {
        let layout = source.layout()?;
        let bits = (layout.slots.max(2) - 1).ilog2() as usize + 1;
        let words = layout.rows.first().map_or(0, |row| row.len().div_ceil(32 / bits));
        let pack = |slots: &[u32]| slots.iter().rev().fold(0, |word, slot| word << bits | slot);
        let word = |w: usize| layout.rows.iter().flat_map(move |row| row.chunks(32 / bits).nth(w).map(pack));
        let table = source.batch().device().upload(&(0..words).flat_map(word).collect::<Vec<_>>())?;
        Ok(StoredElements { source, layout, table, bits })
    }
}

impl RowSource for StoredElements<'_> {
    fn batch(&self) -> &Batch {
        self.source.batch()
    }

    fn request(&self) -> Request {
        self.source.request()
    }

    fn slots(&self) -> usize {
        self.layout.slots
    }

    fn stage(&self, item: Int, _: Int, store: &dyn Fn(Int, Expr)) {
        let (local, mut next) = (self.source.local(item), 0);
        for (row, slots) in self.layout.rows.iter().enumerate() {
            for (&value, &slot) in local.row(row).zip(slots) {
                if slot == next {
                    store(slot.into(), value);
                    next += 1;
                }
            }
        }
    }

    fn row(&self, row: &Row) {
        let (rows, per_word) = (&self.layout.rows, 32 / self.bits);
        let unknown = row.node * self.request().locals(self.batch()).0.block as u32 + row.component;
        let word = |w: usize| self.table.load(unknown + (w * rows.len()) as u32);
        let words: Vec<Int> = (0..rows[0].len().div_ceil(per_word)).map(word).collect();
        let slot = |k: usize| (words[k / per_word] >> (k % per_word * self.bits) as u32) & ((1 << self.bits) - 1);
        let mut entries: Vec<(Int, Expr)> =
            (0..rows[0].len()).map(|k| ((k as u32).into(), (row.staged)(slot(k)))).collect();
        if self.request().vector {
            entries.pop().into_iter().for_each(|(_, value)| (row.add_vector)(value));
        }
        (row.add_entries)(&entries);
    }
}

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
        PointRows { batch, system, places, uniform: counts[0], varying: counts[1], is_recomputed }
    }

    fn points(&self) -> usize {
        self.batch.rule.len()
    }

    fn unrolls_points(&self) -> bool {
        let functions = self.batch.bases.iter().map(|basis| basis.len).fold(0, usize::max);
        self.batch.is_on_cells() && self.points() * (self.system.program.size() + functions) <= UNROLLED_POINTS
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
        let (batch, system, item) = (self.batch, self.system, self.batch.item(row.item));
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
            (row.add_vector)(
                sign * super::contract::combine(batch.rule.weights().iter().zip(&applied).map(|(&w, a)| (w, a.0))),
            );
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
