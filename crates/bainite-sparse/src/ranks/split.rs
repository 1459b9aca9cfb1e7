//! From a matrix on a rank's local unknowns to the distributed one.

use std::sync::Arc;

use bainite_backend::{Ints, NONE, Reduction, uniform, uniform_size};
use bainite_error::{Result, ensure};
use bainite_kernel::{Int, for_range, when};

use super::Halo;
use super::off_rank::OffRankPattern;
use super::selection::{ColumnNumbers, compact, select};
use crate::{Layout, Matrix, Pattern};

/// How the owned rows of local matrices with one pattern become the two blocks of a distributed matrix.
pub struct Split {
    /// The pattern of the lines that are copied.
    source: Pattern,
    layout: Layout,
    owned: Pattern,
    shared: Arc<OffRankPattern>,
    /// Where each entry of the source is among the owned block's values followed by the off-rank block's, or `NONE`.
    places: Ints,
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

    /// For each local node of `block` unknowns, its number among the owned ones, or `NONE`.
    pub fn owned_numbers(&self, block: usize) -> Result<Ints> {
        Ok(self.renumbering(block, 0, self.owned().len())?.numbers)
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

/// The places of the entries of some `lines` of a pattern in two blocks, each with the numbers of its columns.
fn places(source: &Pattern, lines: &Ints, blocks: [(&Pattern, &Ints); 2]) -> Result<Ints> {
    let (device, [height, width]) = (source.device(), source.blocks().map(|size| size as u32));
    let places: Ints = device.filled(source.entries(), NONE)?;
    device.for_each("place_lines", if places.is_empty() { 0 } else { lines.len() }, |line| {
        let from = source.row(lines.load(line));
        for_range(0, from.len, |k| {
            for ((pattern, numbers), first) in blocks.into_iter().zip([0, blocks[0].0.entries()]) {
                let column = numbers.load(source.adjacency().targets.load(from.start + k));
                when(column.differs(NONE), || {
                    let (to, block, first) = (pattern.row(line), pattern.find(line, column), uniform_size(first));
                    for_range(0, height * width, |entry| {
                        let (a, b) = (entry / width, entry % width);
                        places.store(from.entry(k, a, b), first + to.entry(block, a, b));
                    });
                });
            }
        });
    })?;
    Ok(places)
}

impl Split {
    /// The split of a pattern whose owned lines are complete. `rows` and `columns` are those of the matrix, whatever
    /// its layout.
    ///
    /// # Errors
    /// If a halo does not fit the pattern, or an owned line reaches an unused unknown.
    pub fn new(local: &Pattern, layout: Layout, rows: &Halo, columns: &Halo) -> Result<Split> {
        Split::copying([local; 2], layout, rows, columns)
    }

    /// The same, but [`copy`](Split::copy) takes a matrix with the pattern `source`. That has each line of `local` whole
    /// or empty, and has all owned lines that reach other ranks.
    ///
    /// # Errors
    /// As [`new`](Split::new).
    pub fn copying([local, source]: [&Pattern; 2], layout: Layout, rows: &Halo, columns: &Halo) -> Result<Split> {
        let ([rows, columns], [height, width]) = (layout.orient([rows, columns]), local.blocks());
        let (device, owned, ghosts) = (local.device(), columns.owned().len(), columns.ghosts());
        rows.ensure_nodes(local.nodes()[0], height)?;
        columns.ensure_nodes(local.nodes()[1], width)?;
        let lines = device.map("owned_nodes", rows.owned().len() / height, |node| {
            rows.owned().load(node * uniform(height as u32)) / uniform(height as u32)
        })?;
        let numbers = [columns.renumbering(width, 0, owned)?, columns.renumbering(width, owned, ghosts.len())?];
        let (inside, mut outside) =
            (select(local, &lines, &numbers[0], false)?.0, select(source, &lines, &numbers[1], false)?.0);
        let blocks =
            device.reduce("owned_blocks", lines.len(), Reduction::Sum, |k| local.adjacency().row_len(lines.load(k)))?;
        let is_complete = blocks as usize == inside.adjacency().len() + outside.adjacency().len();
        ensure!(is_complete, Invalid, "an owned row reaches an unknown that has no owner");
        let places = places(source, &lines, [(&inside, &numbers[0].numbers), (&outside, &numbers[1].numbers)])?;
        let ghosts = compact(&mut outside)?.into_iter().map(|node| ghosts[node as usize * width] / width as u64);
        let distributions = [rows, columns].map(|halo| halo.distribution().clone());
        let shared = OffRankPattern::new(distributions, &inside, outside, ghosts.collect())?;
        Ok(Split { source: source.clone(), layout, owned: inside, shared: Arc::new(shared), places })
    }

    /// The pattern of the owned block.
    pub fn owned_pattern(&self) -> &Pattern {
        &self.owned
    }

    /// A distributed matrix of zeros. It sends nothing.
    pub fn zeros(&self) -> Result<Matrix> {
        self.shared.zeros(&self.owned, self.layout)
    }

    /// Whether a matrix comes from [`Split::zeros`].
    pub fn fits(&self, matrix: &Matrix) -> bool {
        matrix.pattern().is(&self.owned) && matrix.layout() == self.layout && matrix.off_rank().is_some()
    }

    /// Takes the owned lines that `local` has, and leaves the others. It allocates, transfers and sends nothing.
    pub fn copy(&self, local: &Matrix, matrix: &mut Matrix) -> Result<()> {
        ensure!(local.pattern().is(&self.source), Invalid, "{local:?} has another pattern than the one that was split");
        ensure!(self.fits(matrix), Invalid, "{matrix:?} has another pattern than this assembly's");
        let (inside, outside) = (matrix.values(), matrix.ensure_off_rank()?.block().values());
        local.device().for_each("split_lines", self.places.len(), |entry| {
            let (place, value, owned) =
                (self.places.load(entry), local.values().load(entry), uniform_size(inside.len()));
            when(place.lt(owned), || inside.store(place, value));
            when(place.ge(owned) & place.differs(NONE), || outside.store(place - owned, value));
        })
    }
}
