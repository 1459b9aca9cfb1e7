//! The whole of a distributed matrix in one place.

use bainite_backend::Reals;
use bainite_error::{Result, index_count};

use super::block_exchange::{BlockExchange, Destination};
use super::{Distribution, Exchange};
use crate::{Matrix, Vector};

impl Matrix {
    /// A serial copy of a distributed matrix, which is empty unless this rank `wants` it, and the plan that updates it.
    pub(crate) fn whole_copy(&self, wants: bool) -> Result<(Matrix, BlockExchange)> {
        let off_rank = self.ensure_off_rank()?;
        index_count(self.rows().max(self.columns()).max(self.entries()) as u64, "rows or entries on one rank")?;
        let [rows, columns] = off_rank.shared.nodes.each_ref().map(|nodes| if wants { nodes.total() } else { 0 });
        let to =
            Destination { rows: rows as usize, owned: 0..columns, ghosts: &[], adds_ghosts: false, transposes: false };
        let exchange = BlockExchange::of_rows(self, &Vec::from_iter(0..rows), to)?;
        let copy = Matrix::zeros(&exchange.patterns[0], self.layout())?;
        exchange.run([self, off_rank.block()], [&copy; 2])?;
        Ok((copy, exchange))
    }
}

/// A copy of a small distributed matrix on the first rank. The other ranks have an empty one.
pub struct Gathered {
    /// The copy.
    pub matrix: Matrix,
    rows: Distribution,
    blocks: BlockExchange,
    exchange: Exchange,
}

/// The plan whose ghosts on the first rank are all elements, each of `width` reals.
fn to_first_rank(rows: &Distribution, width: usize) -> Result<Exchange> {
    let sends = Vec::from_iter((0..rows.owned() as u32).map(|index| (0, index)));
    Exchange::sending(rows.device(), rows.communicator(), &sends, width)
}

impl Gathered {
    /// The copy of a matrix.
    pub fn new(matrix: &Matrix) -> Result<Gathered> {
        let rows = matrix.distributions()[0].clone();
        let (matrix, blocks) = matrix.whole_copy(rows.communicator().rank() == 0)?;
        Ok(Gathered { matrix, blocks, exchange: to_first_rank(&rows, 1)?, rows })
    }

    /// Takes the original's present values. It allocates nothing.
    pub fn update(&self, matrix: &Matrix) -> Result<()> {
        self.blocks.run([matrix, matrix.ensure_off_rank()?.block()], [&self.matrix; 2])
    }

    /// The copy of an array that has `width` values for each row.
    pub fn collect_rows(&self, values: &Reals, width: usize) -> Result<Reals> {
        let exchange = to_first_rank(&self.rows, width)?;
        exchange.gather(values, || Ok(())).map(|()| exchange.ghosts().clone())
    }

    /// The copy of a vector, until the next call. It allocates nothing.
    pub fn collect(&self, vector: &Vector) -> Result<Vector> {
        self.rows.ensure_holds(vector, "the vector")?;
        self.exchange.gather(vector.values(), || Ok(()))?;
        Ok(Vector::from_values(self.exchange.ghosts().clone()))
    }

    /// Gives each rank its part of a vector of the copy. Only the first call allocates.
    pub fn hand_out(&self, whole: &Vector, vector: &mut Vector) -> Result<()> {
        self.rows.ensure_holds(vector, "the vector")?;
        Vector::from_values(self.exchange.ghosts().clone()).copy_from(whole)?;
        self.exchange.add_back(vector.values(), || vector.values().fill(0.0))
    }
}
