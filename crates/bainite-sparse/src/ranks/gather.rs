//! The whole of a distributed matrix in one place.

use bainite_backend::Reals;
use bainite_error::{Result, ensure, error, index_count};

use super::block_exchange::{BlockExchange, Destination};
use super::{Distribution, Exchange, OffRank};
use crate::{HostMatrix, Layout, Matrix, Vector};

impl OffRank {
    /// The whole matrix on the host of every rank.
    pub(crate) fn to_host(&self, matrix: &Matrix) -> Result<HostMatrix> {
        let ([rows, columns], ranks) = (self.distributions(), self.shared.communicator());
        index_count(rows.total().max(columns.total()).max(self.total_entries() as u64), "rows or entries on one rank")?;
        let (owned, width) = (
            Matrix::from_values(matrix.pattern(), Layout::Csr, matrix.values().clone())?,
            matrix.pattern().blocks()[1],
        );
        let mut own = Vec::new();
        for (part, block) in [&owned, self.block()].into_iter().enumerate() {
            for (row, column, value) in block.to_host()?.triplets() {
                let node = self.shared.global_column(part, (column / width) as u32);
                own.push([
                    rows.range().start + row as u64,
                    node * width as u64 + (column % width) as u64,
                    value.to_bits(),
                ]);
            }
        }
        let all = ranks.gather_all(&own)?;
        let triplets = all.into_iter().map(|[row, column, bits]| (row as usize, column as usize, f64::from_bits(bits)));
        let stored = HostMatrix::from_triplets(rows.total() as usize, columns.total() as usize, triplets)?;
        Ok(if matrix.layout() == Layout::Csr { stored } else { stored.transpose() })
    }
}

/// A copy of a small square distributed matrix in CSR on the first rank. The other ranks have an empty one.
pub struct Gathered {
    matrix: Matrix,
    rows: Distribution,
    blocks: BlockExchange,
    exchange: Exchange,
}

fn off_rank_of(matrix: &Matrix) -> Result<&OffRank> {
    matrix.off_rank().ok_or_else(|| error!(Invalid, "{matrix:?} is not distributed over ranks"))
}

/// The plan whose ghosts on the first rank are all elements, each of `width` reals.
fn to_first_rank(rows: &Distribution, width: usize) -> Result<Exchange> {
    let sends = Vec::from_iter((0..rows.owned() as u32).map(|index| (0, index)));
    Exchange::sending(rows.device(), rows.communicator(), &sends, width)
}

impl Gathered {
    /// The copy of a matrix.
    pub fn new(matrix: &Matrix) -> Result<Gathered> {
        let (shared, blocks) = (&off_rank_of(matrix)?.shared, matrix.pattern().blocks());
        let (ranks, nodes, rows) = (shared.communicator(), &shared.nodes[0], shared.distributions[0].clone());
        let is_square = shared.distributions[1] == rows && blocks[0] == blocks[1];
        ensure!(is_square && matrix.layout() == Layout::Csr, Invalid, "{matrix:?} is not square and stored by rows");
        index_count(matrix.rows().max(matrix.entries()) as u64, "rows or entries on one rank")?;
        let size = if ranks.rank() == 0 { nodes.total() } else { 0 };
        let wanted = Vec::from_iter((0..size).map(|node| nodes.locate(node)));
        let to = Destination { rows: wanted.len(), owned: 0..size, ghosts: &[], adds_ghosts: false, transposes: false };
        let blocks = BlockExchange::of_rows(matrix.pattern(), shared, &wanted, to)?;
        let (copy, exchange) = (Matrix::zeros(&blocks.patterns[0], Layout::Csr)?, to_first_rank(&rows, 1)?);
        let gathered = Gathered { matrix: copy, rows, blocks, exchange };
        gathered.update(matrix).map(|()| gathered)
    }

    /// The copy.
    pub fn matrix(&self) -> &Matrix {
        &self.matrix
    }

    /// Takes the original's present values. It allocates nothing.
    pub fn update(&self, matrix: &Matrix) -> Result<()> {
        self.blocks.run([matrix, off_rank_of(matrix)?.block()], [&self.matrix; 2])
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
