//! What multigrid does besides when its matrices are spread over ranks.
//!
//! An aggregate stays within a rank. Smoothing its interpolation and the Galerkin product cross the ranks, so every
//! level couples them as the fine one does. A level that is too small to share moves to the first rank.

use bainite_backend::{NONE, uniform, uniform_real, uniform_size};
use bainite_error::Result;
use bainite_kernel::{Expr, Int, Var, for_range};
use bainite_sparse::{Gathered, Matrix, OffRank, Vector};

use super::Settings;
use super::aggregate::Aggregates;
use super::hierarchy::{Level, Smooth};
use super::prolong::NearNullSpace;
use crate::jacobi::InverseDiagonal;

/// A level with at most this many unknowns costs less on one rank than its messages would.
const FEW_UNKNOWNS: usize = 2000;
/// With fewer nodes than this on each rank, the borders between the ranks would shape the aggregates.
const FEW_NODES_EACH: usize = 64;

/// Whether a matrix is spread over ranks, and too small for that.
pub fn is_worth_gathering(matrix: &Matrix) -> bool {
    matrix.distributions()[0].is_some_and(|rows| {
        let nodes = FEW_NODES_EACH * rows.communicator().size();
        matrix.rows() <= FEW_UNKNOWNS.max(nodes * matrix.pattern().blocks()[0])
    })
}

/// A level whose matrix, and all coarser ones, are on the first rank.
pub struct OnOneRank {
    copy: Gathered,
    /// The other ranks have none.
    level: Option<Level>,
    solution: Vector,
    /// The unknowns and the entries of the coarser levels.
    pub coarse_sizes: Vec<(usize, usize)>,
}

impl OnOneRank {
    pub fn new(matrix: &Matrix, modes: &NearNullSpace, settings: Settings, depth: usize) -> Result<OnOneRank> {
        let copy = Gathered::new(matrix)?;
        let modes = NearNullSpace { values: copy.collect_rows(&modes.values, modes.count)?, count: modes.count };
        let (ranks, solution) =
            (copy.distribution().communicator(), Vector::zeros(matrix.device(), copy.matrix().rows())?);
        let build = || Level::new(copy.matrix(), &solution, Smooth::Inherited(modes), settings, depth);
        let level = ranks.agree((ranks.rank() == 0).then(build).transpose())?;
        let sizes: Vec<[usize; 2]> = level.iter().flat_map(Level::coarse_sizes).map(Into::into).collect();
        let coarse_sizes = ranks.gather_all(&sizes)?.into_iter().map(Into::into).collect();
        Ok(OnOneRank { copy, level, solution, coarse_sizes })
    }

    pub fn update(&mut self, matrix: &Matrix) -> Result<()> {
        self.copy.update(matrix)?;
        let updated = self.level.as_mut().map_or(Ok(()), |level| level.update(self.copy.matrix()));
        self.copy.distribution().communicator().agree(updated)
    }

    pub fn cycle(&mut self, rhs: &Vector, x: &mut Vector) -> Result<()> {
        let rhs = self.copy.collect(rhs)?;
        if let Some(level) = &mut self.level {
            level.cycle(self.copy.matrix(), &rhs, &mut self.solution)?;
        }
        self.copy.hand_out(&self.solution, x)
    }

    pub fn smallest_pivot(&self) -> Result<f64> {
        let own = self.level.as_ref().map_or(Ok(1.0), Level::smallest_pivot)?;
        Ok(self.copy.distribution().communicator().gather_one(own)?[0])
    }
}

/// Makes an aggregate of each node that is connected to other ranks alone, which would else miss the smooth vectors.
pub fn with_stragglers(aggregates: &Aggregates, off_rank: &OffRank) -> Result<Aggregates> {
    let (block, of_node) = (off_rank.block(), &aggregates.of_node);
    let (numbers, count) = block.device().scan(of_node.len(), |node| {
        let ((start, end), largest) = (block.pattern().adjacency().range(node), Var::<Expr>::new(0.0));
        let size = uniform_size(block.pattern().blocks().iter().product());
        for_range(start * size, end * size, |k| largest.set(largest.get().max(block.values().load(k).abs())));
        (of_node.load(node).equals(NONE) & largest.get().gt(0.0)).to_int()
    })?;
    let of_node = block.device().map("number_stragglers", of_node.len(), |node| {
        let number = numbers.load(node);
        numbers.load(node + 1).differs(number).select_int(number + uniform_size(aggregates.count), of_node.load(node))
    })?;
    Ok(Aggregates { of_node, count: aggregates.count + count as usize })
}

/// The whole smoothed interpolation, given its owned block and the tentative one. A step of `weight` times the inverse
/// `diagonal` spreads the other ranks' aggregates over this rank's nodes.
pub fn across_ranks(
    matrix: &Matrix,
    [tentative, smoothed]: [Matrix; 2],
    weight: f64,
    diagonal: &InverseDiagonal,
) -> Result<Matrix> {
    let Some((off_rank, rows)) = matrix.off_rank().zip(matrix.distributions()[0]) else { return Ok(smoothed) };
    let spread = [rows.clone(), rows.with_owned(tentative.columns())?];
    let image = off_rank.alone()?.times(&OffRank::block_diagonal(tentative, spread)?)?;
    let Some(image) = image.off_rank() else { return Ok(smoothed) };
    let (old, pattern) = (image.block().values().duplicate()?, image.block().pattern());
    let [height, width] = pattern.blocks().map(|size| size as u32);
    matrix.device().for_each("smooth_off_rank", pattern.rows(), |i| {
        let (node, row) = (i / height, pattern.row(i / height));
        for_range(0, row.len * uniform(width), |j| {
            let at = |i: Int| row.entry(j / width, i - node * height, j % width);
            image.block().values().store(at(i), uniform_real(-weight) * diagonal.times(i, |i| old.load(at(i))));
        });
    })?;
    image.with_owned(smoothed)
}
