//! A part of a distributed matrix.

use std::ops::Range;
use std::sync::Arc;

use bainite_backend::{NONE, uniform_size};
use bainite_error::{Result, ensure};

use super::off_rank::OffRankPattern;
use super::selection::{ColumnNumbers, Selection};
use crate::Matrix;

/// A copy of those rows and columns of a distributed matrix that each rank names among its own.
///
/// # Errors
/// If the matrix is not distributed, or a range leaves the owned unknowns or cuts a node.
pub fn block_of(matrix: &Matrix, rows: Range<usize>, columns: Range<usize>) -> Result<Matrix> {
    let off_rank = matrix.ensure_off_rank()?;
    let (device, old, [height, width]) = (matrix.device(), &off_rank.shared, matrix.pattern().blocks());
    let [rows, columns] = matrix.layout().orient([rows, columns]);
    for (range, block, owned) in
        [(&rows, height, matrix.pattern().rows()), (&columns, width, matrix.pattern().columns())]
    {
        let fits = range.start <= range.end && range.end <= owned && range.start % block + range.end % block == 0;
        ensure!(fits, Invalid, "{range:?} are not whole nodes among the {owned} unknowns of this rank");
    }
    let distributions = [old.distributions[0].with_owned(rows.len())?, old.distributions[1].with_owned(columns.len())?];
    let (nodes, firsts) = (distributions[1].of_nodes(width)?, old.communicator().gather_one(columns.start / width)?);
    // The new global number of an old column node.
    let renumber = |node: u64| {
        let (rank, index) = old.nodes[1].locate(node);
        let range = nodes.range_of(rank);
        Some(range.start + (index as usize).checked_sub(firsts[rank])? as u64).filter(|node| range.contains(node))
    };
    let lines = device.map("block_rows", rows.len() / height, |node| node + uniform_size(rows.start / height))?;
    let select = |part: &Matrix, numbers: Vec<u32>, count: usize| {
        let columns = ColumnNumbers { numbers: device.upload(&numbers)?, count, keeps_order: true };
        Selection::new(part.pattern(), &lines, &columns)
    };
    let inside =
        old.nodes[1].range().map(|node| renumber(node).map_or(NONE, |node| (node - nodes.range().start) as u32));
    let inside = select(matrix, inside.collect(), nodes.owned())?;
    let outside = (0..).zip(&old.ghosts).map(|(ghost, &node)| renumber(node).map_or(NONE, |_| ghost));
    let mut outside = select(off_rank.block(), outside.collect(), old.ghosts.len())?;
    let ghosts = outside.compact()?.into_iter().filter_map(|ghost| renumber(old.ghosts[ghost as usize])).collect();
    let shared = Arc::new(OffRankPattern::new(distributions, &inside.pattern, outside.pattern.clone(), ghosts)?);
    let block = shared.zeros(&inside.pattern, matrix.layout())?;
    inside.copy(matrix.values(), block.values())?;
    block.off_rank().map_or(Ok(()), |new| outside.copy(off_rank.block().values(), new.block().values()))?;
    Ok(block)
}
