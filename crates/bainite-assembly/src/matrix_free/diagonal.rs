//! The diagonal of a linear form's matrix, without the matrix.

use bainite_backend::Reals;
use bainite_error::Result;
use bainite_kernel::{Expr, Int, Var, for_range, sum_range, when};

use super::sum_factorisation::CellTeams;
use crate::local::batch::{Arguments, Arrays, Batch};
use crate::local::gather::Item;
use crate::local::point_rows::PointRows;
use crate::local::pullback::UnknownValues;
use crate::local::rows::{Row, RowSource};
use crate::local::system::{PointSystem, Request, TangentBasis};
use crate::pass::WeakBatch;
use crate::plan::Staging;
use crate::scatter::row_owners::{RowOwners, Sizes};
use crate::scatter::{Launches, ScatterTarget, WriteMode};

/// A thread for each block row, with the tangents at the points staged in chunks of 128 MiB.
const SIZES: Sizes = Sizes {
    staging: Staging::Global,
    rows: 128,
    threads: 128,
    resident: 0,
    ahead: 1,
    scratch_bytes: 128 << 20,
    team: 0,
};

/// The most points of a cell at which sum factorisation gains little.
const FEW_POINTS: usize = 16;

pub(super) struct DiagonalPass(Vec<Launches>);

impl DiagonalPass {
    pub fn new(pieces: &[WeakBatch]) -> Result<DiagonalPass> {
        let request = Request {
            matrix: true,
            vector: false,
            is_transposed: false,
            is_negated: false,
            state: UnknownValues::Zero,
        };
        let launches = |WeakBatch { batch, weak }: &WeakBatch| {
            let system = PointSystem::new(batch, weak, request, TangentBasis::Reference)?;
            let is_large = batch.is_on_cells() && batch.rule.len() > FEW_POINTS;
            if let Some(teams) = is_large.then(|| CellTeams::new(batch, &system)).flatten() {
                return Ok(Launches(teams.compile()?.jobs(batch, WriteMode::Add)?.to_vec()));
            }
            let source = DiagonalRows { batch, system: &system, points: PointRows::new(batch, &system, false) };
            RowOwners::new(&source, &ScatterTarget::new(batch, &batch.tests)?, SIZES, WriteMode::Add)?.compile(&source)
        };
        pieces.iter().map(launches).collect::<Result<_>>().map(DiagonalPass)
    }

    pub fn run(&self, arguments: &Arguments, diagonal: &Reals) -> Result<()> {
        diagonal.fill(0.0)?;
        let arrays = Arrays { vector: Some(diagonal), ..Arrays::default() };
        self.0.iter().try_for_each(|launches| launches.run(&arguments.bind(arrays)?))
    }
}

/// Rows whose one entry is the diagonal's, from the tangent that `points` stages.
struct DiagonalRows<'a> {
    batch: &'a Batch,
    system: &'a PointSystem,
    points: PointRows<'a>,
}

impl DiagonalRows<'_> {
    /// The function of the operand `unknown` that is function `i` of `test`, and the product of their signs. That is
    /// zero where the cell on the other side of a facet lacks the function.
    fn same_function(&self, item: &Item, test: usize, i: Int, unknown: usize) -> (Int, Expr) {
        let (batch, [side, other]) = (self.batch, [test, unknown].map(|operand| self.batch.operand(operand).side));
        if side == other {
            return (i, Expr::ONE);
        }
        let (wanted, cell) = (batch.first_unknown(test, item.cells[side], i), item.cells[other]);
        let (found, sign) = (Var::<Int>::new(0), Var::<Expr>::new(0.0));
        for_range(0, batch.bases[unknown].len as u32, |j| {
            when(batch.first_unknown(unknown, cell, j).equals(wanted), || {
                found.set(j);
                sign.set(batch.signed(unknown, cell, j, batch.signed(test, item.cells[side], i, Expr::ONE)));
            });
        });
        (found.get(), sign.get())
    }

    /// The diagonal entry of one component of function `i` of the operand `test`.
    fn entry(&self, row: &Row, test: usize, component: usize, i: Int) -> Expr {
        let (batch, item) = (self.batch, self.batch.item(row.item));
        let is_own = |operand: &usize| batch.operand(*operand).field == batch.operand(test).field;
        let unknowns = batch.unknowns.parts.iter().map(|part| part.operand).filter(is_own);
        let unknowns: Vec<_> = unknowns.map(|operand| (operand, self.same_function(&item, test, i, operand))).collect();
        let coefficients = self.points.coefficients(&item, row);
        sum_range(0, batch.rule.len() as u32, |point| {
            let slots = |operand: usize, function: Int| -> Vec<Expr> {
                let (basis, at) = (&batch.bases[operand], item.table_point(batch.operand(operand).side, point));
                (0..basis.slots).map(|slot| basis.entry(at, slot, function)).collect()
            };
            let (coefficients, left, mut total) = (coefficients(point), slots(test, i), Expr::ZERO);
            for &(unknown, (j, sign)) in &unknowns {
                let is_same_side = batch.operand(unknown).side == batch.operand(test).side;
                let right = if is_same_side { left.clone() } else { slots(unknown, j) };
                for (r, s, entry) in self.system.reference_entries() {
                    if (r.operand, r.component, s.operand, s.component) == (test, component, unknown, component) {
                        total += sign * (left[r.slot] * right[s.slot]) * coefficients[entry];
                    }
                }
            }
            batch.weight(point) * total
        })
    }
}

impl RowSource for DiagonalRows<'_> {
    fn batch(&self) -> &Batch {
        self.batch
    }

    fn request(&self) -> Request {
        Request { matrix: false, vector: true, ..self.system.request }
    }

    fn staged_len(&self) -> usize {
        self.points.staged_len()
    }

    fn shares(&self) -> usize {
        self.points.shares()
    }

    fn stage(&self, item: Int, share: Int, store: &dyn Fn(Int, Expr)) {
        self.points.stage(item, share, store);
    }

    fn row(&self, row: &Row) {
        let tests = &self.batch.tests;
        for part in &tests.parts {
            let (components, len) = (part.components as u32, (part.functions * part.components) as u32);
            let unknown = row.block * tests.block_size as u32 + row.component - part.first as u32;
            for c in 0..components {
                when(unknown.lt(len) & (unknown % components).equals(c), || {
                    (row.add_vector)(0, self.entry(row, part.operand, c as usize, unknown / components));
                });
            }
        }
    }
}
