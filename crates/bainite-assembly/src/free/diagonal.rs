//! The diagonal of a linear form's matrix, without the matrix.

use bainite_backend::Reals;
use bainite_error::Result;
use bainite_kernel::{Expr, Int, Var, for_range, when};

use super::team::Teams;
use crate::local::batch::{Arguments, Batch};
use crate::local::gather::Item;
use crate::local::point_rows::PointRows;
use crate::local::pullback::State;
use crate::local::rows::{Row, RowSource};
use crate::local::system::{Frames, PointSystem, Request};
use crate::pass::Piece;
use crate::plan::{Plan, Staging, Strategy};
use crate::rule;
use crate::skeleton::{Launches, Mode, Target, owners};

/// The device memory that the tangents at the points of a chunk of items aim at.
const SCRATCH_KIB: u32 = 128 << 10;

/// The most points of a cell at which sum factorisation gains little.
const FEW_POINTS: usize = 16;

pub(super) struct DiagonalPass(Vec<Launches>);

impl DiagonalPass {
    pub fn new(pieces: &[Piece]) -> Result<DiagonalPass> {
        let request =
            Request { matrix: true, vector: false, is_transposed: false, is_negated: false, state: State::Zero };
        let plan = Plan::new(Strategy::RowOwners).staging(Staging::Global).rows(128).threads(128);
        let launches = |Piece { batch, weak }: &Piece| {
            let system = PointSystem::new(batch, weak, request, Frames::Reference)?;
            let is_large = batch.is_on_cells() && batch.rule.len() > FEW_POINTS;
            if let Some(teams) = is_large.then(|| Teams::new(batch, &system)).flatten() {
                return Ok(Launches(teams.compile()?.jobs(batch, Mode::Add)?.to_vec()));
            }
            let source = DiagonalRows { batch, system: &system, points: PointRows::new(batch, &system, false) };
            let (target, sizes) = (Target::new(batch, &batch.tests)?, rule::sizes(plan.scratch_kib(SCRATCH_KIB)));
            owners::Schedule::new(&source, &target, sizes, Mode::Add)?.compile(&source)
        };
        pieces.iter().map(launches).collect::<Result<_>>().map(DiagonalPass)
    }

    pub fn run(&self, arguments: &Arguments, diagonal: &Reals) -> Result<()> {
        diagonal.fill(0.0)?;
        self.0.iter().try_for_each(|launches| launches.run(&arguments.bind([None, None, Some(diagonal)])?))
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
        let (batch, item, sum) = (self.batch, self.batch.item(row.item), Var::<Expr>::new(0.0));
        let is_own = |operand: &usize| batch.operand(*operand).field == batch.operand(test).field;
        let unknowns = batch.unknowns.parts.iter().map(|part| part.operand).filter(is_own);
        let unknowns: Vec<_> = unknowns.map(|operand| (operand, self.same_function(&item, test, i, operand))).collect();
        let coefficients = self.points.coefficients(&item, row);
        for_range(0, batch.rule.len() as u32, |point| {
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
            sum.increase(batch.weight(point) * total);
        });
        sum.get()
    }
}

impl RowSource for DiagonalRows<'_> {
    fn batch(&self) -> &Batch {
        self.batch
    }

    fn request(&self) -> Request {
        Request { matrix: false, vector: true, ..self.system.request }
    }

    fn slots(&self) -> usize {
        self.points.slots()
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
            let unknown = row.node * tests.block as u32 + row.component - part.first as u32;
            for c in 0..components {
                when(unknown.lt(len) & (unknown % components).equals(c), || {
                    (row.add_vector)(0, self.entry(row, part.operand, c as usize, unknown / components));
                });
            }
        }
    }
}
