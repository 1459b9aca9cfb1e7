//! The product of a distributed matrix and a vector.

use bainite_backend::{Adjacency, Job, Reals, Slot, uniform};
use bainite_error::Result;
use bainite_kernel::Expr;

use super::off_rank::Coupling;
use super::{Exchange, OffRank};
use crate::pattern::cached;
use crate::{Layout, Matrix, Pattern, Vector};

/// What the products with one pattern need. The first of them makes it.
pub(super) struct HaloProduct {
    exchange: Exchange,
    /// The off-rank pattern without its empty rows, which are nearly all, and a sum for each of the others.
    boundary: Pattern,
    sums: Vector,
    result: Slot<Expr>,
    add: Job,
}

impl HaloProduct {
    fn new(coupling: &Coupling) -> Result<HaloProduct> {
        let (device, all, [height, width]) =
            (coupling.pattern.device(), coupling.pattern.adjacency(), coupling.pattern.blocks());
        let exchange = Exchange::by(coupling.transfer, device, coupling.communicator(), &coupling.wanted(), width)?;
        let rows = device.filter(all.rows(), |row| all.row_len(row).gt(0))?;
        let starts = device.filled(rows.len() + 1, all.len() as u32)?;
        device.for_each("boundary_starts", rows.len(), |k| starts.store(k, all.starts.load(rows.load(k))))?;
        let boundary =
            Pattern::new(Adjacency { starts, targets: all.targets.clone() }, coupling.ghosts.len(), [height, width])?;
        let (sums, result) = (Vector::zeros(device, boundary.rows())?, Slot::<Expr>::default());
        let add = device.map_job("add_off_rank", boundary.rows(), |k| {
            let height = uniform(height as u32);
            result.accumulate(rows.load(k / height) * height + k % height, sums.load(k));
        })?;
        Ok(HaloProduct { exchange, boundary, sums, result, add })
    }
}

impl OffRank {
    fn plan(&self) -> Result<&HaloProduct> {
        cached(&self.coupling.plan, || HaloProduct::new(&self.coupling))
    }

    /// The elements of `x` at this block's columns, until the next product.
    pub fn ghosts_of(&self, x: &Vector) -> Result<Vector> {
        x.ensure_distribution(Some(self.distributions()[1]), "the vector")?;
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
        let mut ghosts = Vector::from_values(plan.exchange.ghosts().clone());
        if by_columns {
            self.block().multiply_transposed_add(alpha, &Vector::from_values(x.clone()), 0.0, &mut ghosts)?;
            return plan.exchange.add_back(y, owned);
        }
        plan.exchange.gather(x, owned)?;
        let boundary = Matrix::from_values(&plan.boundary, Layout::Csr, self.block().values().clone())?;
        boundary.multiply_add(alpha, &ghosts, 0.0, &mut plan.sums.share())?;
        plan.add.run(&[plan.result.bind(y)])
    }
}
