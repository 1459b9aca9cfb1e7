//! A part of a matrix.

use std::ops::Range;
use std::sync::Arc;

use bainite_backend::{NONE, uniform_size};
use bainite_error::{Result, ensure};

use super::off_rank::OffRankPattern;
use super::selection::{ColumnNumbers, Selection, compact};
use crate::Matrix;

/// A copy of those rows and columns of a matrix that each rank names among its own.
///
/// # Errors
/// If a range leaves the owned unknowns or cuts a node.
pub fn block_of(matrix: &Matrix, rows: Range<usize>, columns: Range<usize>) -> Result<Matrix> {
    let (device, [height, width]) = (matrix.device(), matrix.pattern().blocks());
    let old = matrix.layout().orient(matrix.distributions());
    let [rows, columns] = matrix.layout().orient([rows, columns]);
    for (range, block, owned) in
        [(&rows, height, matrix.pattern().rows()), (&columns, width, matrix.pattern().columns())]
    {
        let fits = range.start <= range.end && range.end <= owned && range.start % block + range.end % block == 0;
        ensure!(fits, Invalid, "{range:?} are not whole nodes among the {owned} unknowns of this rank");
    }
    let distributions = [old[0].with_owned(rows.len())?, old[1].with_owned(columns.len())?];
    let (nodes, firsts) = (distributions[1].of_nodes(width)?, old[1].communicator().gather_one(columns.start / width)?);
    let old_nodes = old[1].of_nodes(width)?;
    // The new global number of an old column node.
    let renumber = |node: u64| {
        let (rank, index) = old_nodes.locate(node);
        let range = nodes.range_of(rank);
        Some(range.start + (index as usize).checked_sub(firsts[rank])? as u64).filter(|node| range.contains(node))
    };
    let lines = device.map("block_rows", rows.len() / height, |node| node + uniform_size(rows.start / height))?;
    let select = |part: &Matrix, numbers: Vec<u32>, count: usize| {
        let columns = ColumnNumbers { numbers: device.upload(&numbers)?, count, keeps_order: true };
        Selection::new(part.pattern(), &lines, &columns)
    };
    let inside = old_nodes.range().map(|node| renumber(node).map_or(NONE, |node| (node - nodes.range().start) as u32));
    let inside = select(matrix, inside.collect(), nodes.owned())?;
    let Some(off_rank) = matrix.off_rank() else {
        let block = Matrix::zeros(&inside.pattern, matrix.layout())?;
        return inside.copy(matrix.values(), block.values()).map(|()| block);
    };
    let old = &off_rank.shared;
    let outside = (0..).zip(&old.ghosts).map(|(ghost, &node)| renumber(node).map_or(NONE, |_| ghost));
    let mut outside = select(off_rank.block(), outside.collect(), old.ghosts.len())?;
    let ghosts =
        compact(&mut outside.pattern)?.into_iter().filter_map(|ghost| renumber(old.ghosts[ghost as usize])).collect();
    let shared = Arc::new(OffRankPattern::new(distributions, &inside.pattern, outside.pattern.clone(), ghosts)?);
    let block = shared.zeros(&inside.pattern, matrix.layout())?;
    inside.copy(matrix.values(), block.values())?;
    block.off_rank().map_or(Ok(()), |new| outside.copy(off_rank.block().values(), new.block().values()))?;
    Ok(block)
}
