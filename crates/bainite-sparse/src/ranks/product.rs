//! The product of a distributed matrix and a vector.

use bainite_backend::{Adjacency, Job, Reals, Slot, uniform};
use bainite_error::Result;
use bainite_kernel::Expr;

use super::off_rank::OffRankPattern;
use super::{Exchange, OffRank};
use crate::pattern::cached;
use crate::{Pattern, Vector};

/// What the products with one pattern need. The first of them makes it.
pub(super) struct HaloProduct {
    exchange: Exchange,
    /// The off-rank pattern without its empty rows, which are nearly all, and a sum for each of the others.
    boundary: Pattern,
    sums: Reals,
    result: Slot<Expr>,
    add: Job,
}

impl HaloProduct {
    fn new(shared: &OffRankPattern) -> Result<HaloProduct> {
        let (device, all, [height, width]) =
            (shared.pattern.device(), shared.pattern.adjacency(), shared.pattern.blocks());
        let exchange = Exchange::of_ghosts(&shared.nodes[1], &shared.ghosts, width, shared.transfer)?;
        let rows = device.filter(all.rows(), |row| all.row_len(row).gt(0))?;
        let starts = device.filled(rows.len() + 1, all.len() as u32)?;
        device.for_each("boundary_starts", rows.len(), |k| starts.store(k, all.starts.load(rows.load(k))))?;
        let boundary =
            Pattern::new(Adjacency { starts, targets: all.targets.clone() }, shared.ghosts.len(), [height, width])?;
        let (sums, result) = (device.allocate::<Expr>(boundary.rows())?, Slot::<Expr>::default());
        let add = device.map_job("add_off_rank", boundary.rows(), |k| {
            let height = uniform(height as u32);
            result.accumulate(rows.load(k / height) * height + k % height, sums.load(k));
        })?;
        Ok(HaloProduct { exchange, boundary, sums, result, add })
    }
}

impl OffRank {
    fn plan(&self) -> Result<&HaloProduct> {
        cached(&self.shared.plan, || HaloProduct::new(&self.shared))
    }

    /// The elements of `x` at this block's columns, until the next product.
    pub fn ghosts_of(&self, x: &Vector) -> Result<Vector> {
        self.distributions()[1].ensure_holds(x, "the vector")?;
        let exchange = &self.plan()?.exchange;
        exchange.gather(x.values(), || Ok(()))?;
        Ok(Vector::from_values(exchange.ghosts().clone()))
    }

    /// Adds the off-rank block's part of a product along the pattern's rows or columns. `owned` writes the owned
    /// block's part to `y`, and runs while the ghosts travel.
    pub(crate) fn multiply(
        &self,
        by_columns: bool,
        alpha: f64,
        [x, y]: [&Reals; 2],
        owned: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let plan = self.plan()?;
        let (ghosts, values) = (plan.exchange.ghosts(), self.block().values());
        if by_columns {
            self.block().pattern().multiply(values, true, [alpha, 0.0], [x, ghosts])?;
            return plan.exchange.add_back(y, owned);
        }
        plan.exchange.gather(x, owned)?;
        plan.boundary.multiply(values, false, [alpha, 0.0], [ghosts, &plan.sums])?;
        plan.add.run(&[plan.result.bind(y)])
    }
}
