//! The transpose of a distributed matrix.

use std::sync::Arc;

use bainite_error::{Result, bail, ensure};

use super::OffRank;
use super::block_exchange::{BlockExchange, BlockIndex, Destination, blocks_in};
use super::off_rank::{OffRankPattern, Recipe};
use crate::{Layout, Matrix};

impl OffRank {
    /// The plan that sends each block (i, j) to the owner of j, as (j, i).
    fn transposition(&self, ghosts: &[u64], adds_ghosts: bool) -> Result<BlockExchange> {
        let (source, [rows, columns]) = (&*self.shared, &self.shared.nodes);
        let mut send_lists = vec![Vec::new(); source.communicator().size()];
        for (row, column) in blocks_in(&source.pattern, &Vec::from_iter(0..rows.owned() as u32))? {
            let (rank, target) = columns.locate(source.ghosts[column as usize]);
            let block = BlockIndex { part: 1, row: row as u32, column };
            send_lists[rank].push((block, [target.into(), rows.range().start + row as u64]));
        }
        let to = Destination { rows: columns.owned(), owned: 0..0, ghosts, adds_ghosts, transposes: true };
        BlockExchange::new(source, &send_lists, to)
    }

    /// The transpose, with its values yet to be written, given that of the owned block.
    pub(crate) fn transposed_zeros(&self, owned: Matrix) -> Result<Matrix> {
        let (exchange, [rows, columns]) = (self.transposition(&[], true)?, self.shared.distributions.clone());
        let mut shared = OffRankPattern::new(
            [columns, rows],
            owned.pattern(),
            exchange.patterns[1].clone(),
            exchange.ghosts.clone(),
        )?;
        shared.recipe = Recipe::Transpose(Box::new(exchange));
        Arc::new(shared).beside(owned)
    }

    /// Writes this block to the off-rank block of a transpose.
    pub(crate) fn transpose_into(&self, result: &Matrix) -> Result<()> {
        match result.off_rank().map(|target| (&target.shared.recipe, target.block())) {
            Some((Recipe::Transpose(exchange), target)) => exchange.run([self.block(); 2], [target; 2]),
            _ => bail!(Invalid, "{result:?} is not the transpose of a distributed matrix"),
        }
    }
}

/// For each entry `A[i][j]` of the off-rank block of a square matrix, `A[j][i]` from the owner of j.
pub struct TransposedEntries {
    exchange: BlockExchange,
    block: Matrix,
}

impl TransposedEntries {
    /// The plan for all matrices with this pattern.
    pub fn new(off_rank: &OffRank) -> Result<TransposedEntries> {
        let [rows, columns] = &off_rank.shared.nodes;
        ensure!(rows == columns, Invalid, "only a square matrix has entries across its diagonal");
        let exchange = off_rank.transposition(&off_rank.shared.ghosts, false)?;
        Ok(TransposedEntries { block: Matrix::zeros(&exchange.patterns[1], Layout::Csr)?, exchange })
    }

    /// The present values, as a matrix with the rows and columns of the block. It allocates nothing.
    pub fn of(&self, off_rank: &OffRank) -> Result<&Matrix> {
        self.exchange.run([off_rank.block(); 2], [&self.block; 2]).map(|()| &self.block)
    }
}
