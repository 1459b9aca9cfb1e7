//! The transpose of a distributed matrix.

use std::sync::Arc;

use bainite_error::{Result, bail, ensure};

use super::OffRank;
use super::off_rank::{Coupling, Origin};
use super::shipment::{Announced, Place, Shipment, blocks_of, pattern_of};
use crate::internal::*;
use crate::{Layout, Matrix};

impl OffRank {
    /// Announces each block to the owner of its column, which takes that as its row.
    fn turn_over(&self) -> Result<Announced> {
        let Coupling { pattern, ghosts, nodes, .. } = &*self.coupling;
        let (wanted, first) = (self.coupling.wanted(), nodes[0].range().start);
        let mut orders = vec![Vec::new(); self.coupling.communicator().size()];
        for [row, column] in blocks_of(pattern)? {
            let name = [ghosts[column as usize], first + u64::from(row)];
            orders[wanted[column as usize].0].push((Place { matrix: 0, row, column }, name));
        }
        Announced::new(pattern.device(), self.coupling.communicator(), &orders, pattern.blocks(), true)
    }

    /// The transpose, given that of the owned block.
    pub(crate) fn transposed(&self, owned: Matrix) -> Result<Matrix> {
        let (announced, [rows, columns]) = (self.turn_over()?, self.coupling.spread.clone());
        let mut ghosts: Vec<u64> = announced.arriving.iter().map(|name| name[1]).collect();
        ghosts.sort_unstable();
        ghosts.dedup();
        let first = self.coupling.nodes[1].range().start;
        let place = |&[row, column]: &[u64; 2]| Place {
            matrix: 0,
            row: (row - first) as u32,
            column: ghosts.partition_point(|&ghost| ghost < column) as u32,
        };
        let (places, inside) = (Vec::from_iter(announced.arriving.iter().map(place)), owned.pattern());
        let pattern = pattern_of(inside.device(), &places, 0, [inside.nodes()[0], ghosts.len()], inside.blocks())?;
        let mut coupling = Coupling::new([columns, rows], inside, pattern, ghosts)?;
        coupling.origin = Origin::Transpose(Box::new(announced.place(places.into_iter().map(Some))?));
        let transposed = Arc::new(coupling).beside(owned)?;
        self.transpose_into(&transposed)?;
        Ok(transposed)
    }

    /// Writes this block to the off-rank block of a transpose.
    pub(crate) fn transpose_into(&self, result: &Matrix) -> Result<()> {
        let Some((Origin::Transpose(shipment), target)) =
            result.off_rank().map(|target| (&target.coupling.origin, target))
        else {
            bail!(Invalid, "{result:?} is not the transpose of a distributed matrix");
        };
        shipment.run(&[self.block()], &[target.block()])
    }
}

/// For each entry of the off-rank block of a square matrix, the entry across the diagonal, or zero.
pub struct TransposedEntries {
    shipment: Shipment,
    block: Matrix,
}

impl TransposedEntries {
    /// The mirror of the matrices with one pattern.
    pub fn new(off_rank: &OffRank) -> Result<TransposedEntries> {
        let Coupling { nodes, ghosts, pattern, .. } = &*off_rank.coupling;
        ensure!(
            nodes[0] == nodes[1] && pattern.blocks()[0] == pattern.blocks()[1],
            Invalid,
            "only a square matrix has a mirror"
        );
        let announced = off_rank.turn_over()?;
        let place = |&[row, column]: &[u64; 2]| {
            let column = ghosts.binary_search(&column).ok()? as u32;
            Some(Place { matrix: 0, row: (row - nodes[0].range().start) as u32, column })
        };
        let places: Vec<_> = announced.arriving.iter().map(place).collect();
        Ok(TransposedEntries {
            shipment: announced.place(places.into_iter())?,
            block: Matrix::zeros(pattern, Layout::Csr)?,
        })
    }

    /// The present values, in the block's own pattern. It allocates nothing.
    pub fn of(&self, off_rank: &OffRank) -> Result<&Matrix> {
        self.shipment.run(&[off_rank.block()], &[&self.block]).map(|()| &self.block)
    }
}
