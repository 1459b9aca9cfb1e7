//! The transpose of a distributed matrix.

use std::sync::Arc;

use bainite_error::{Result, bail, ensure};

use super::OffRank;
use super::block_exchange::{BlockExchange, BlockIndex, ReceivedIndices, blocks_of, pattern_of};
use super::off_rank::{Coupling, Recipe};
use crate::{Layout, Matrix};

impl OffRank {
    /// Sends the index of each block (i, j) to the owner of j, as (j, i).
    fn send_transposed_indices(&self) -> Result<ReceivedIndices> {
        let Coupling { pattern, ghosts, nodes, .. } = &*self.coupling;
        let (wanted, first) = (self.coupling.wanted(), nodes[0].range().start);
        let mut send_lists = vec![Vec::new(); self.coupling.communicator().size()];
        for [row, column] in blocks_of(pattern)? {
            let name = [ghosts[column as usize], first + u64::from(row)];
            send_lists[wanted[column as usize].0].push((BlockIndex { matrix: 0, row, column }, name));
        }
        ReceivedIndices::new(pattern.device(), self.coupling.communicator(), &send_lists, pattern.blocks(), true)
    }

    /// The transpose, given that of the owned block.
    pub(crate) fn transposed(&self, owned: Matrix) -> Result<Matrix> {
        let (indices, [rows, columns]) = (self.send_transposed_indices()?, self.coupling.distributions.clone());
        let mut ghosts: Vec<u64> = indices.arriving.iter().map(|name| name[1]).collect();
        ghosts.sort_unstable();
        ghosts.dedup();
        let first = self.coupling.nodes[1].range().start;
        let place = |&[row, column]: &[u64; 2]| BlockIndex {
            matrix: 0,
            row: (row - first) as u32,
            column: ghosts.partition_point(|&ghost| ghost < column) as u32,
        };
        let (places, inside) = (Vec::from_iter(indices.arriving.iter().map(place)), owned.pattern());
        let pattern = pattern_of(inside.device(), &places, 0, [inside.nodes()[0], ghosts.len()], inside.blocks())?;
        let mut coupling = Coupling::new([columns, rows], inside, pattern, ghosts)?;
        coupling.recipe = Recipe::Transpose(Box::new(indices.place(places.into_iter().map(Some))?));
        let transposed = Arc::new(coupling).beside(owned)?;
        self.transpose_into(&transposed)?;
        Ok(transposed)
    }

    /// Writes this block to the off-rank block of a transpose.
    pub(crate) fn transpose_into(&self, result: &Matrix) -> Result<()> {
        let Some((Recipe::Transpose(exchange), target)) =
            result.off_rank().map(|target| (&target.coupling.recipe, target))
        else {
            bail!(Invalid, "{result:?} is not the transpose of a distributed matrix");
        };
        exchange.run(&[self.block()], &[target.block()])
    }
}

/// For each entry `A[i][j]` of the off-rank block of a square matrix, `A[j][i]` from the owner of j, or zero.
pub struct TransposedEntries {
    exchange: BlockExchange,
    block: Matrix,
}

impl TransposedEntries {
    /// The plan for all matrices with this pattern.
    pub fn new(off_rank: &OffRank) -> Result<TransposedEntries> {
        let Coupling { nodes, ghosts, pattern, .. } = &*off_rank.coupling;
        ensure!(
            nodes[0] == nodes[1] && pattern.blocks()[0] == pattern.blocks()[1],
            Invalid,
            "only a square matrix has entries across its diagonal"
        );
        let indices = off_rank.send_transposed_indices()?;
        let place = |&[row, column]: &[u64; 2]| {
            let column = ghosts.binary_search(&column).ok()? as u32;
            Some(BlockIndex { matrix: 0, row: (row - nodes[0].range().start) as u32, column })
        };
        let places: Vec<_> = indices.arriving.iter().map(place).collect();
        Ok(TransposedEntries {
            exchange: indices.place(places.into_iter())?,
            block: Matrix::zeros(pattern, Layout::Csr)?,
        })
    }

    /// The present values, in the block's own pattern. It allocates nothing.
    pub fn of(&self, off_rank: &OffRank) -> Result<&Matrix> {
        self.exchange.run(&[off_rank.block()], &[&self.block]).map(|()| &self.block)
    }
}
