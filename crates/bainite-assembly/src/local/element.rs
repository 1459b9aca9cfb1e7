//! The element matrix and vector of a small cell, unrolled.

use bainite_error::Result;
use bainite_kernel::{Expr, Int};

use super::batch::{Batch, OperandDofs};
use super::gather::At;
use super::pullback::ReferenceSlot;
use super::system::PointSystem;

/// One item's contribution, inside a trace. What was not requested is empty.
pub(crate) struct LocalSystem {
    /// By row and column of the item's unknowns.
    pub matrix: Vec<Vec<Expr>>,
    pub vector: Vec<Expr>,
}

/// The distinct values of a [`LocalSystem`].
#[derive(Default)]
pub(crate) struct DistinctEntries {
    /// For each row, the slot of each matrix entry and then of the vector's entry.
    pub rows: Vec<Vec<u32>>,
    pub slots: usize,
}

impl DistinctEntries {
    fn new(local: &LocalSystem) -> DistinctEntries {
        let mut slots = rustc_hash::FxHashMap::default();
        let mut slot = |value: &Expr| {
            let next = slots.len() as u32;
            *slots.entry(value.key()).or_insert(next)
        };
        let rows = (0..local.len()).map(|row| local.row(row).map(&mut slot).collect()).collect();
        DistinctEntries { rows, slots: slots.len() }
    }
}

impl LocalSystem {
    pub fn len(&self) -> usize {
        self.matrix.len().max(self.vector.len())
    }

    /// A row of the matrix, and then the vector's entry.
    pub fn row(&self, row: usize) -> impl Iterator<Item = &Expr> {
        self.matrix.get(row).into_iter().flatten().chain(self.vector.get(row))
    }
}

/// Whole element matrices in one thread: a pointwise kernel contracted with constant tables.
/// The system is between reference slots. A batch with an
/// element routine runs that.
pub(crate) struct UnrolledElement<'a> {
    pub batch: &'a Batch,
    pub system: &'a PointSystem,
}

/// Each component of each part.
fn components(parts: &[OperandDofs]) -> impl Iterator<Item = (OperandDofs, usize)> {
    parts.iter().flat_map(|&part| (0..part.components).map(move |component| (part, component)))
}

impl UnrolledElement<'_> {
    /// The entries between one component's row functions and another's column functions.
    fn block(
        &self,
        points: &[Vec<Expr>],
        (row, c): (OperandDofs, usize),
        (column, d): (OperandDofs, usize),
    ) -> Vec<Vec<Expr>> {
        let (left, right) = (&self.batch.bases[row.operand], &self.batch.bases[column.operand]);
        let wanted = [(row.operand, c), (column.operand, d)];
        let terms: Vec<([usize; 2], Vec<Expr>)> = (self.system.reference_entries())
            .filter(|(r, s, _)| [(r.operand, r.component), (s.operand, s.component)] == wanted)
            .map(|(r, s, entry)| ([r.slot, s.slot], points.iter().map(|point| point[entry]).collect()))
            .collect();
        let is_uniform = terms.iter().all(|(_, values)| values.iter().all(|value| value.key() == values[0].key()));
        if is_uniform || (left.is_tensor() && right.is_tensor()) {
            return left.integrate_pairs(right, terms);
        }
        let entries = |i: u32| {
            let mut applied = vec![vec![Expr::ZERO; points.len()]; right.slots];
            for ([r, s], values) in &terms {
                (0..points.len())
                    .for_each(|q| applied[*s][q] += left.entry((q as u32).into(), *r, i.into()) * values[q]);
            }
            right.integrate(applied)
        };
        (0..left.len as u32).map(entries).collect()
    }

    fn is_symmetric(&self, points: &[Vec<Expr>]) -> bool {
        let batch = self.batch;
        let (tests, unknowns) = (&batch.tests.parts, &batch.unknowns.parts);
        let same =
            |(a, b): (&OperandDofs, &OperandDofs)| batch.operand(a.operand).field == batch.operand(b.operand).field;
        let key = |slot: ReferenceSlot| (batch.operand(slot.operand).field, slot.component, slot.slot);
        let entries: Vec<_> = self.system.reference_entries().map(|(r, s, entry)| (key(r), key(s), entry)).collect();
        let equal = |a: usize, b: usize| points.iter().all(|point| point[a].key() == point[b].key());
        tests.len() == unknowns.len()
            && tests.iter().zip(unknowns).all(same)
            && entries.iter().all(|a| entries.iter().any(|b| (a.0, a.1) == (b.1, b.0) && equal(a.2, b.2)))
    }

    /// Which values of a contribution are the same, found by a trace that is never run.
    pub fn distinct_entries(&self) -> Result<DistinctEntries> {
        let mut distinct = DistinctEntries::default();
        self.batch.device().dry_run(|| distinct = DistinctEntries::new(&self.local(bainite_kernel::thread())))?;
        Ok(distinct)
    }

    /// The contribution of the batch's item at `index`, inside a trace.
    pub fn local(&self, index: Int) -> LocalSystem {
        let (batch, system) = (self.batch, self.system);
        if let Some(routine) = batch.routine() {
            return routine.local(&batch.item(index), system.request);
        }
        let (item, (rows, columns)) = (batch.item(index), system.request.dofs(batch));
        let computed = item.evaluate(&system.program, At::All);
        let points: Vec<Vec<Expr>> = computed.iter().map(|point| system.program.outputs.expand(point)).collect();
        let sign =
            |part: OperandDofs, i: usize| batch.signed(part.operand, item.cells[0], (i as u32).into(), Expr::ONE);
        let signs = |parts: &[OperandDofs]| -> Vec<Expr> {
            let of_part =
                |&part: &OperandDofs| (0..part.functions).flat_map(move |i| vec![sign(part, i); part.components]);
            parts.iter().flat_map(of_part).collect()
        };
        let (row_signs, mut local) = (signs(&rows.parts), LocalSystem { matrix: Vec::new(), vector: Vec::new() });
        let unknown = |(part, component): (OperandDofs, usize), i: usize| part.first + i * part.components + component;

        if system.request.vector {
            local.vector = vec![Expr::ZERO; rows.len()];
            for row @ (OperandDofs { operand, .. }, component) in components(&rows.parts) {
                let flux =
                    |slot| points.iter().map(|p| system.flux(p, ReferenceSlot { operand, component, slot })).collect();
                let values = batch.bases[operand].integrate((0..batch.bases[operand].slots).map(flux).collect());
                for (i, value) in values.into_iter().enumerate() {
                    local.vector[unknown(row, i)] = row_signs[unknown(row, i)] * value;
                }
            }
        }
        if system.request.matrix {
            let (column_signs, is_symmetric) = (signs(&columns.parts), self.is_symmetric(&points));
            local.matrix = vec![vec![Expr::ZERO; columns.len()]; rows.len()];
            for (a, row) in components(&rows.parts).enumerate() {
                for column in components(&columns.parts).skip(if is_symmetric { a } else { 0 }) {
                    for (i, values) in self.block(&points, row, column).into_iter().enumerate() {
                        for (j, value) in values.into_iter().enumerate() {
                            let (i, j) = (unknown(row, i), unknown(column, j));
                            local.matrix[i][j] = row_signs[i] * column_signs[j] * value;
                            if is_symmetric {
                                local.matrix[j][i] = local.matrix[i][j];
                            }
                        }
                    }
                }
            }
        }
        local
    }
}
