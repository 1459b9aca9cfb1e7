//! What multigrid does besides when its matrices are spread over ranks.
//!
//! An aggregate stays within a rank. Smoothing its interpolation and the Galerkin product cross the ranks, so every
//! level couples them as the fine one does. A level that is too small to share moves to the first rank.

use bainite_backend::{NONE, uniform_size};
use bainite_error::Result;
use bainite_kernel::{Expr, Var, for_range};
use bainite_sparse::{Gathered, Matrix, OffRank, Vector};

use super::Settings;
use super::aggregate::Aggregates;
use super::hierarchy::Level;
use super::prolong::NearNullSpace;
use crate::solver::zeros_for;

/// A level with at most this many unknowns costs less on one rank than its messages would.
const FEW_UNKNOWNS: usize = 2000;
/// With fewer nodes than this on each rank, the borders between the ranks would shape the aggregates.
const FEW_NODES_EACH: usize = 64;

/// Whether a matrix is spread over ranks, and too small for that.
pub fn is_worth_gathering(matrix: &Matrix) -> bool {
    let nodes = FEW_NODES_EACH * matrix.distributions()[0].communicator().size();
    matrix.off_rank().is_some() && matrix.rows() <= FEW_UNKNOWNS.max(nodes * matrix.pattern().blocks()[0])
}

/// A level whose matrix, and all coarser ones, are on the first rank.
pub struct OnOneRank {
    copy: Gathered,
    /// The other ranks have none.
    pub level: Option<Level>,
    solution: Vector,
    /// The unknowns and the entries of the coarser levels.
    pub coarse_sizes: Vec<[usize; 2]>,
}

impl OnOneRank {
    pub fn new(matrix: &Matrix, modes: &NearNullSpace, settings: Settings) -> Result<OnOneRank> {
        let copy = Gathered::new(matrix)?;
        let modes = NearNullSpace { values: copy.collect_rows(&modes.values, modes.count)?, count: modes.count };
        let (ranks, solution) = (matrix.distributions()[0].communicator(), zeros_for(&copy.matrix)?);
        let build = || Level::new(&copy.matrix, &solution, Some(modes), settings);
        let level = ranks.agree((ranks.rank() == 0).then(build).transpose())?;
        let coarse_sizes = ranks.gather_all(&level.as_ref().map_or(Vec::new(), Level::coarse_sizes))?;
        Ok(OnOneRank { copy, level, solution, coarse_sizes })
    }

    pub fn update(&mut self, matrix: &Matrix) -> Result<()> {
        self.copy.update(matrix)?;
        let updated = self.level.as_mut().map_or(Ok(()), |level| level.update(&self.copy.matrix));
        matrix.distributions()[0].communicator().agree(updated)
    }

    pub fn cycle(&mut self, rhs: &Vector, x: &mut Vector) -> Result<()> {
        let rhs = self.copy.collect(rhs)?;
        if let Some(level) = &mut self.level {
            level.cycle(&self.copy.matrix, &rhs, &mut self.solution)?;
        }
        self.copy.hand_out(&self.solution, x)
    }
}

/// Makes an aggregate of each node that is connected to other ranks alone, so that it gets a coarse correction too.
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
