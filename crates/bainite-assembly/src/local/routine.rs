//! An element routine on one cell of a batch.

use bainite_kernel::{Expr, Int, fail};

use super::batch::{Batch, LocalDofs};
use super::element::LocalSystem;
use super::gather::{At, Item};
use super::pullback::{PointProgram, UnknownValues};
use super::system::Request;
use crate::form::routine::traced::CellProgram;

/// One of an item's unknowns, inside a trace.
struct LocalDof {
    /// Its index among the routine's.
    index: usize,
    unknown: Int,
    sign: Expr,
}

impl Batch {
    /// The batch's element routine, if it has one.
    pub fn routine(&self) -> Option<&CellProgram> {
        self.term.integrand.routine.as_ref()?.by_group[self.sides[0].group].as_ref().ok()
    }
}

impl CellProgram {
    fn locals(&self, item: &Item, locals: &LocalDofs) -> Vec<LocalDof> {
        let (batch, cell, mut all) = (item.batch, item.cells[0], Vec::new());
        for part in &locals.parts {
            let range = self.ranges[batch.operand(part.operand).field.index()].clone();
            for (k, index) in range.enumerate() {
                let (function, component) = (Int::from((k / part.components) as u32), (k % part.components) as u32);
                let unknown = batch.first_unknown(part.operand, cell, function) + component;
                all.push(LocalDof { index, unknown, sign: batch.signed(part.operand, cell, function, Expr::ONE) });
            }
        }
        all
    }

    /// All outputs on an item, inside a trace.
    pub fn call(&self, item: &Item, state: UnknownValues) -> Vec<Expr> {
        let (batch, mut inputs) = (item.batch, nodes(item));
        let first = inputs.len();
        inputs.resize(first + self.ranges.last().map_or(0, |range| range.end), Expr::ZERO);
        for local in self.locals(item, &batch.unknowns).into_iter().filter(|_| state == UnknownValues::Given) {
            inputs[first + local.index] = local.sign * batch.arguments.state.load(local.unknown);
        }
        if let Ok(program) = PointProgram::trace(batch, state, |point| point.inputs.clone()).map_err(fail) {
            let points: Vec<_> = item.evaluate(&program, At::All).iter().map(|at| program.outputs.expand(at)).collect();
            inputs.extend(self.sources.iter().map(|&(source, q)| points[q][source]));
        }
        self.outputs.call(&inputs)
    }

    /// An item's element matrix and vector, inside a trace.
    pub fn local(&self, item: &Item, request: Request) -> LocalSystem {
        let (outputs, batch) = (self.call(item, request.state), item.batch);
        let (tests, unknowns) = (self.locals(item, &batch.tests), self.locals(item, &batch.unknowns));
        let row = |test: &LocalDof| self.rows.binary_search(&test.index).ok();
        let entry = |test: &LocalDof, unknown: &LocalDof| match (row(test), self.columns.binary_search(&unknown.index))
        {
            (Some(i), Ok(j)) => test.sign * unknown.sign * outputs[self.rows.len() + i * self.columns.len() + j],
            _ => Expr::ZERO,
        };
        let sign = if request.is_negated { -1.0 } else { 1.0 };
        let residual = |test: &LocalDof| row(test).map_or(Expr::ZERO, |i| sign * test.sign * outputs[i]);
        let matrix = match (request.matrix, request.is_transposed) {
            (false, _) => Vec::new(),
            (true, false) => tests.iter().map(|v| unknowns.iter().map(|u| entry(v, u)).collect()).collect(),
            (true, true) => unknowns.iter().map(|u| tests.iter().map(|v| entry(v, u)).collect()).collect(),
        };
        LocalSystem { matrix, vector: tests.iter().filter(|_| request.vector).map(residual).collect() }
    }

    /// Writes what the routine stores at the points of an item, inside a trace.
    pub fn store(&self, item: &Item) {
        let values = self.call(item, UnknownValues::Given).split_off(self.rows.len() * (1 + self.columns.len()));
        self.stores.iter().zip(values).for_each(|(store, value)| item.store(store, (store.point as u32).into(), value));
    }
}

/// The coordinates of the first node, and of the others relative to it.
fn nodes(item: &Item) -> Vec<Expr> {
    let (first, count) = (item.node(0, 0.into()), item.batch.group(0).cell_type.node_count() as u32);
    let others = (1..count).flat_map(|i| item.offset(0, i.into(), &first));
    first.iter().map(|&[high, low]| high + low).chain(others).collect()
}
