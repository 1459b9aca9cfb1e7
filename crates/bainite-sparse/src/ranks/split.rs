//! From a matrix on a rank's local unknowns to the distributed one.

use std::sync::Arc;

use bainite_backend::{NONE, Reduction, uniform, uniform_size};
use bainite_error::{Result, ensure};
use bainite_kernel::Int;

use super::Halo;
use super::off_rank::OffRankPattern;
use super::selection::{ColumnNumbers, Selection};
use crate::{Layout, Matrix, Pattern};

/// How the owned rows of local matrices with one pattern become the two blocks of a distributed matrix.
pub struct Split {
    local: Pattern,
    layout: Layout,
    owned: Selection,
    off_rank: Selection,
    shared: Arc<OffRankPattern>,
}

impl Halo {
    /// Fails unless the local unknowns are `nodes` whole nodes of `block` consecutive global ones.
    fn ensure_nodes(&self, nodes: usize, block: usize) -> Result<()> {
        let (places, needed) = (self.places(), nodes * block);
        ensure!(places.len() == needed, Invalid, "a halo of {} unknowns meets a matrix of {needed}", places.len());
        let is_torn = |i: Int| {
            let component = i % uniform_size(block);
            let (first, place) = (places.load(i - component), places.load(i));
            let is_aligned = (first % uniform_size(block)).equals(0) & place.equals(first + component);
            (!(is_aligned | (first.equals(NONE) & place.equals(NONE)))).to_int()
        };
        let is_whole = block == 1 || places.device().reduce("torn_nodes", needed, Reduction::Max, is_torn)? == 0;
        ensure!(is_whole, Invalid, "the {block} unknowns of a node do not have one owner and consecutive numbers");
        Ok(())
    }

    /// Numbers the local nodes whose places are `count` from `first`.
    fn renumbering(&self, block: usize, first: usize, count: usize) -> Result<ColumnNumbers> {
        let numbers = self.places().device().map("number_nodes", self.places().len() / block, |node| {
            let (block, first) = (uniform_size(block), uniform_size(first));
            let place = self.places().load(node * block);
            (place.ge(first) & (place - first).lt(uniform_size(count))).select_int((place - first) / block, NONE)
        })?;
        Ok(ColumnNumbers { numbers, count: count / block, keeps_order: first == 0 && count == self.owned().len() })
    }
}

impl Split {
    /// The split of a pattern whose owned lines are complete. `rows` and `columns` are those of the matrix, whatever
    /// its layout.
    ///
    /// # Errors
    /// If a halo does not fit the pattern, or an owned line reaches an unused unknown.
    pub fn new(local: &Pattern, layout: Layout, rows: &Halo, columns: &Halo) -> Result<Split> {
        let ([rows, columns], [height, width]) = (layout.orient([rows, columns]), local.blocks());
        let (device, owned, ghosts) = (local.device(), columns.owned().len(), columns.ghosts());
        rows.ensure_nodes(local.nodes()[0], height)?;
        columns.ensure_nodes(local.nodes()[1], width)?;
        let lines = device.map("owned_nodes", rows.owned().len() / height, |node| {
            rows.owned().load(node * uniform(height as u32)) / uniform(height as u32)
        })?;
        let inside = Selection::new(local, &lines, &columns.renumbering(width, 0, owned)?)?;
        let mut outside = Selection::new(local, &lines, &columns.renumbering(width, owned, ghosts.len())?)?;
        let blocks =
            device.reduce("owned_blocks", lines.len(), Reduction::Sum, |k| local.adjacency().row_len(lines.load(k)))?;
        let is_complete = blocks as usize == inside.pattern.adjacency().len() + outside.pattern.adjacency().len();
        ensure!(is_complete, Invalid, "an owned row reaches an unknown that has no owner");
        let ghosts = outside.compact()?.into_iter().map(|node| ghosts[node as usize * width] / width as u64).collect();
        let distributions = [rows, columns].map(|halo| halo.distribution().clone());
        let shared = OffRankPattern::new(distributions, &inside.pattern, outside.pattern.clone(), ghosts)?;
        Ok(Split { local: local.clone(), layout, owned: inside, off_rank: outside, shared: Arc::new(shared) })
    }

    /// A distributed matrix of zeros. It sends nothing.
    pub fn zeros(&self) -> Result<Matrix> {
        self.shared.zeros(&self.owned.pattern, self.layout)
    }

    /// Whether a matrix comes from [`Split::zeros`].
    pub fn fits(&self, matrix: &Matrix) -> bool {
        matrix.pattern().is(&self.owned.pattern) && matrix.layout() == self.layout && matrix.off_rank().is_some()
    }

    /// Takes the owned lines of `local`. It allocates, transfers and sends nothing.
    pub fn copy(&self, local: &Matrix, matrix: &mut Matrix) -> Result<()> {
        ensure!(local.pattern().is(&self.local), Invalid, "{local:?} has another pattern than the one that was split");
        ensure!(self.fits(matrix), Invalid, "{matrix:?} has another pattern than this assembly's");
        self.owned.copy(local.values(), matrix.values())?;
        matrix.off_rank().map_or(Ok(()), |off_rank| self.off_rank.copy(local.values(), off_rank.block().values()))
    }
}
