//! The element matrix and vector of a cell or a facet, unrolled.

use bainite_error::Result;
use bainite_kernel::{Expr, Int};
use rustc_hash::FxHashMap;

use super::batch::{Batch, OperandDofs};
use super::gather::{At, Item};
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
        let mut slots = FxHashMap::default();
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

/// One component of one operand.
pub(crate) type Component = (OperandDofs, usize);

/// The item's unknown for function `i` of a component.
pub(crate) fn unknown((part, component): Component, i: usize) -> usize {
    part.first + i * part.components + component
}

/// The tangent between one component's row functions and another's column functions.
pub(crate) struct TangentBlock {
    pub row: Component,
    pub column: Component,
    /// For pairs of a row slot and a column slot, the coefficient at each point.
    pub terms: Vec<([usize; 2], Vec<Expr>)>,
}

impl TangentBlock {
    /// Whether the coefficients are the same at all points.
    pub fn is_uniform(&self) -> bool {
        self.terms.iter().all(|(_, values)| values.iter().all(|value| value.key() == values[0].key()))
    }
}

/// An element matrix before its contraction with the tables, inside a trace. It has no blocks if none is requested.
#[derive(Default)]
pub(crate) struct ItemTangent {
    /// If the matrix is symmetric, only those on and above the diagonal.
    pub blocks: Vec<TangentBlock>,
    pub is_symmetric: bool,
    /// The sign of each row's function, and of each column's.
    pub signs: [Vec<Expr>; 2],
}

/// Whole element matrices in one thread: a pointwise kernel contracted with the tables.
/// The system is between reference slots. A batch with an element routine runs that.
pub(crate) struct UnrolledElement<'a> {
    pub batch: &'a Batch,
    pub system: &'a PointSystem,
}

/// Each component of each part.
fn components(parts: &[OperandDofs]) -> impl Iterator<Item = Component> {
    parts.iter().flat_map(|&part| (0..part.components).map(move |component| (part, component)))
}

/// The functions of one operand on a facet, by point, slot and function.
type FacetTable = Vec<Vec<Vec<Expr>>>;

fn facet_table(item: &Item, operand: usize) -> FacetTable {
    let (basis, side) = (&item.batch.bases[operand], item.batch.operand(operand).side);
    (0..basis.points as u32).map(|point| basis.entries(item.table_point(side, point.into()))).collect()
}

/// For each function of a table, the sum of its slots times `values`, which are by slot and point.
fn sum_over_points(table: &FacetTable, values: &[Vec<Expr>]) -> Vec<Expr> {
    let mut sums = vec![Expr::ZERO; table[0][0].len()];
    for (i, sum) in sums.iter_mut().enumerate() {
        for (q, slots) in table.iter().enumerate() {
            slots.iter().zip(values).for_each(|(slot, values)| *sum += slot[i] * values[q]);
        }
    }
    sums
}

/// The coefficients of the column slots that a row function gives, by slot and point. `function(q, slot)` is its value.
fn applied(
    block: &TangentBlock,
    [slots, points]: [usize; 2],
    function: impl Fn(usize, usize) -> Expr,
) -> Vec<Vec<Expr>> {
    let mut applied = vec![vec![Expr::ZERO; points]; slots];
    for ([r, s], values) in &block.terms {
        (0..points).for_each(|q| applied[*s][q] += function(q, *r) * values[q]);
    }
    applied
}

impl UnrolledElement<'_> {
    /// The entries of a block on a cell.
    fn on_cell(&self, block: TangentBlock) -> Vec<Vec<Expr>> {
        let [left, right] = [block.row, block.column].map(|(part, _)| &self.batch.bases[part.operand]);
        if block.is_uniform() || (left.is_tensor() && right.is_tensor()) {
            return left.integrate_pairs(right, block.terms);
        }
        let entries = |i: u32| {
            let function = |q: usize, slot| left.entry((q as u32).into(), slot, i.into());
            right.integrate(applied(&block, [right.slots, right.points], function))
        };
        (0..left.len as u32).map(entries).collect()
    }

    /// The entries of a block on a facet, from the tables of its rows and of its columns.
    fn on_facet(&self, mut block: TangentBlock, [left, right]: [&FacetTable; 2]) -> Vec<Vec<Expr>> {
        block.terms.iter_mut().for_each(|(_, values)| self.apply_weights(values));
        let sizes = [right[0].len(), right.len()];
        let entries = |i: usize| sum_over_points(right, &applied(&block, sizes, |q, slot| left[q][slot][i]));
        (0..left[0][0].len()).map(entries).collect()
    }

    fn apply_weights(&self, values: &mut [Expr]) {
        values.iter_mut().zip(self.batch.rule.weights()).for_each(|(value, &weight)| *value = weight * *value);
    }

    /// Which values of a contribution are the same, found by a trace that is never run.
    pub fn distinct_entries(&self) -> Result<DistinctEntries> {
        let mut distinct = DistinctEntries::default();
        self.batch.device().dry_run(|| distinct = DistinctEntries::new(&self.local(bainite_kernel::thread())))?;
        Ok(distinct)
    }

    fn signs(&self, item: &Item, parts: &[OperandDofs]) -> Vec<Expr> {
        let sign = |part: OperandDofs, i: usize| {
            let cell = item.cells[self.batch.operand(part.operand).side];
            self.batch.signed(part.operand, cell, (i as u32).into(), Expr::ONE)
        };
        let of_part = |&part: &OperandDofs| (0..part.functions).flat_map(move |i| vec![sign(part, i); part.components]);
        parts.iter().flat_map(of_part).collect()
    }

    fn vector(&self, item: &Item, points: &[Vec<Expr>], signs: &[Expr]) -> Vec<Expr> {
        let (batch, mut vector) = (self.batch, vec![Expr::ZERO; signs.len()]);
        for &part @ OperandDofs { operand, .. } in &self.system.request.dofs(batch).0.parts {
            let (basis, table) = (&batch.bases[operand], (!batch.is_on_cells()).then(|| facet_table(item, operand)));
            for component in 0..part.components {
                let flux =
                    |slot| points.iter().map(move |p| self.system.flux(p, ReferenceSlot { operand, component, slot }));
                let mut fluxes: Vec<Vec<Expr>> = (0..basis.slots).map(|slot| flux(slot).collect()).collect();
                let values = match &table {
                    None => basis.integrate(fluxes),
                    Some(table) => {
                        fluxes.iter_mut().for_each(|values| self.apply_weights(values));
                        sum_over_points(table, &fluxes)
                    }
                };
                for (i, value) in values.into_iter().enumerate() {
                    let row = unknown((part, component), i);
                    vector[row] = signs[row] * value;
                }
            }
        }
        vector
    }

    /// The tangent at an item's points, and its element vector, inside a trace. The batch has no element routine.
    pub fn tangent_and_vector(&self, item: &Item) -> (ItemTangent, Vec<Expr>) {
        let (system, (rows, columns)) = (self.system, self.system.request.dofs(self.batch));
        let computed = item.evaluate(&system.program, At::All);
        let points: Vec<Vec<Expr>> = computed.iter().map(|point| system.program.outputs.expand(point)).collect();
        let row_signs = self.signs(item, &rows.parts);
        let vector = if system.request.vector { self.vector(item, &points, &row_signs) } else { Vec::new() };
        if !system.request.matrix {
            return (ItemTangent::default(), vector);
        }
        let (is_symmetric, mut blocks) = (system.is_symmetric(self.batch), Vec::new());
        for (a, row) in components(&rows.parts).enumerate() {
            for column in components(&columns.parts).skip(if is_symmetric { a } else { 0 }) {
                let wanted = [row, column].map(|(part, component)| (part.operand, component));
                let terms = (system.reference_entries())
                    .filter(|(r, s, _)| [(r.operand, r.component), (s.operand, s.component)] == wanted)
                    .map(|(r, s, entry)| ([r.slot, s.slot], points.iter().map(|point| point[entry]).collect()));
                blocks.push(TangentBlock { row, column, terms: terms.collect() });
            }
        }
        (ItemTangent { blocks, is_symmetric, signs: [row_signs, self.signs(item, &columns.parts)] }, vector)
    }

    /// The contribution of the batch's item at `index`, inside a trace.
    pub fn local(&self, index: Int) -> LocalSystem {
        let (batch, item) = (self.batch, self.batch.item(index));
        if let Some(routine) = batch.routine() {
            return routine.local(&item, self.system.request);
        }
        let (ItemTangent { blocks, is_symmetric, signs }, vector) = self.tangent_and_vector(&item);
        let (mut matrix, mut tables) = (vec![vec![Expr::ZERO; signs[1].len()]; signs[0].len()], FxHashMap::default());
        for block @ TangentBlock { row, column, .. } in blocks {
            let entries = if batch.is_on_cells() {
                self.on_cell(block)
            } else {
                let operands = [row.0.operand, column.0.operand];
                for operand in operands {
                    tables.entry(batch.functions(operand)).or_insert_with(|| facet_table(&item, operand));
                }
                self.on_facet(block, operands.map(|operand| &tables[&batch.functions(operand)]))
            };
            for (i, values) in entries.into_iter().enumerate() {
                for (j, value) in values.into_iter().enumerate() {
                    let (i, j) = (unknown(row, i), unknown(column, j));
                    matrix[i][j] = signs[0][i] * signs[1][j] * value;
                    if is_symmetric {
                        matrix[j][i] = matrix[i][j];
                    }
                }
            }
        }
        LocalSystem { matrix, vector }
    }
}
