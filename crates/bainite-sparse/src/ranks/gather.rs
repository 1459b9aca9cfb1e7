//! The whole of a distributed matrix in one place.

use bainite_backend::Reals;
use bainite_error::{Result, ensure, error, index_count};

use super::block_exchange::{BlockExchange, BlockIndex, ReceivedIndices, blocks_of, pattern_of};
use super::{Distribution, Exchange, OffRank};
use crate::{HostMatrix, Layout, Matrix, Vector};

impl OffRank {
    /// The whole matrix on the host of every rank.
    pub(crate) fn to_host(&self, matrix: &Matrix) -> Result<HostMatrix> {
        let ([rows, columns], ranks) = (self.distributions(), self.coupling.communicator());
        index_count(rows.total().max(columns.total()).max(self.total_entries() as u64), "rows or entries on one rank")?;
        let inside = Matrix::from_values(matrix.pattern(), Layout::Csr, matrix.values().clone())?.to_host()?;
        let (outside, width) = (self.block().to_host()?, matrix.pattern().blocks()[1]);
        let ghost = |column: usize| self.coupling.ghosts[column / width] * width as u64 + (column % width) as u64;
        let inside = inside.triplets().map(|(row, column, value)| (row, columns.range().start + column as u64, value));
        let own = inside.chain(outside.triplets().map(|(row, column, value)| (row, ghost(column), value)));
        let own = own.map(|(row, column, value)| [rows.range().start + row as u64, column, value.to_bits()]);
        let all = ranks.gather_all(&Vec::from_iter(own))?;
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
        let (coupling, blocks) = (&off_rank_of(matrix)?.coupling, matrix.pattern().blocks());
        let (ranks, nodes, rows) = (coupling.communicator(), &coupling.nodes[0], coupling.distributions[0].clone());
        let is_square = coupling.distributions[1] == rows && blocks[0] == blocks[1];
        ensure!(is_square && matrix.layout() == Layout::Csr, Invalid, "{matrix:?} is not square and stored by rows");
        index_count(matrix.rows().max(matrix.entries()) as u64, "rows or entries on one rank")?;
        let (mut send_lists, first) = (vec![Vec::new(); ranks.size()], nodes.range().start);
        for (which, pattern) in [matrix.pattern(), &coupling.pattern].into_iter().enumerate() {
            for [row, column] in blocks_of(pattern)? {
                let global = if which == 0 { first + u64::from(column) } else { coupling.ghosts[column as usize] };
                send_lists[0].push((BlockIndex { matrix: which, row, column }, [first + u64::from(row), global]));
            }
        }
        let indices = ReceivedIndices::new(matrix.device(), ranks, &send_lists, blocks, false)?;
        let place = |&[row, column]: &[u64; 2]| BlockIndex { matrix: 0, row: row as u32, column: column as u32 };
        let places: Vec<BlockIndex> = indices.arriving.iter().map(place).collect();
        let size = if ranks.rank() == 0 { nodes.total() as usize } else { 0 };
        let gathered = Gathered {
            matrix: Matrix::zeros(&pattern_of(matrix.device(), &places, 0, [size; 2], blocks)?, Layout::Csr)?,
            blocks: indices.place(places.into_iter().map(Some))?,
            exchange: to_first_rank(&rows, 1)?,
            rows,
        };
        gathered.update(matrix).map(|()| gathered)
    }

    /// The copy.
    pub fn matrix(&self) -> &Matrix {
        &self.matrix
    }

    /// Who owns the original's rows.
    pub fn distribution(&self) -> &Distribution {
        &self.rows
    }

    /// Takes the original's present values. It allocates nothing.
    pub fn update(&self, matrix: &Matrix) -> Result<()> {
        self.blocks.run(&[matrix, off_rank_of(matrix)?.block()], &[&self.matrix])
    }

    /// The copy of an array that has `width` values for each row.
    pub fn collect_rows(&self, values: &Reals, width: usize) -> Result<Reals> {
        let exchange = to_first_rank(&self.rows, width)?;
        exchange.gather(values, || Ok(())).map(|()| exchange.ghosts().clone())
    }

    /// The copy of a vector, until the next call. It allocates nothing.
    pub fn collect(&self, vector: &Vector) -> Result<Vector> {
        vector.ensure_distribution(Some(&self.rows), "the vector")?;
        self.exchange.gather(vector.values(), || Ok(()))?;
        Ok(Vector::from_values(self.exchange.ghosts().clone()))
    }

    /// Gives each rank its part of a vector of the copy. Only the first call allocates.
    pub fn hand_out(&self, whole: &Vector, vector: &mut Vector) -> Result<()> {
        vector.ensure_distribution(Some(&self.rows), "the vector")?;
        Vector::from_values(self.exchange.ghosts().clone()).copy_from(whole)?;
        self.exchange.add_back(vector.values(), || vector.values().fill(0.0))
    }
}
