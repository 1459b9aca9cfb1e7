//! Sums of matrices.

use bainite_backend::{Adjacency, Factor, Ints, Reduction, Right, uniform_real};
use bainite_error::{Result, ensure};
use bainite_kernel::{Int, Var};

use crate::{Matrix, Pattern, Vector};

impl Pattern {
    /// This pattern with more blocks in each row, among a number of column nodes.
    pub fn union(&self, added: &Adjacency, columns: usize) -> Result<Pattern> {
        let (device, nodes) = (self.device(), self.nodes()[0]);
        let identity: Ints = device.count_up(columns)?;
        let factors =
            [self.adjacency(), added].map(|left| Factor { left, divisor: 1, right: Right::Table(&identity, 1) });
        Pattern::new(Adjacency::product(device, nodes, columns, &factors)?, columns, self.blocks())
    }

    /// Whether `other` has the same shape and blocks, and no block that this pattern lacks.
    pub fn contains(&self, other: &Pattern) -> Result<bool> {
        if (self.nodes(), self.blocks(), self.device()) != (other.nodes(), other.blocks(), other.device()) {
            return Ok(false);
        }
        let adjacency = other.adjacency();
        let is_missing = |block: Int| {
            let is_missing = Var::<Int>::new(1);
            self.with_block(adjacency.row_at(block), adjacency.targets.load(block), |_, _| is_missing.set(0));
            is_missing.get()
        };
        Ok(self.is(other) || self.device().reduce("missing_blocks", adjacency.len(), Reduction::Max, is_missing)? == 0)
    }
}

impl Matrix {
    /// Multiplies every entry by `factor`.
    ///
    /// # Errors
    /// If the device has failed.
    pub fn scale(&mut self, factor: f64) -> Result<()> {
        self.set_unrounded(None);
        self.parts().try_for_each(|part| Vector::from_values(part.values().clone()).scale(factor))
    }

    /// Adds `factor` times `other`.
    ///
    /// # Errors
    /// If `other` has another shape, layout or block size, or stores an entry that this matrix does not.
    pub fn add_scaled(&mut self, factor: f64, other: &Matrix) -> Result<()> {
        ensure!(
            self.contains(other)?,
            Invalid,
            "{other:?} cannot be added to {self:?}: it needs the same shape, layout and blocks, and no further entries"
        );
        self.add_contained(factor, other)
    }
}

#[doc(hidden)]
impl Matrix {
    /// Whether `other` has the same shape, layout and blocks, and no block that this matrix lacks.
    pub fn contains(&self, other: &Matrix) -> Result<bool> {
        let holds = self.layout() == other.layout() && self.pattern().contains(other.pattern())?;
        match (self.off_rank(), other.off_rank()) {
            (Some(own), Some(other)) => own.contains(other, holds),
            (own, other) => Ok(holds && own.or(other).is_none()),
        }
    }

    /// Adds `factor` times a matrix that this one is known to contain.
    pub fn add_contained(&mut self, factor: f64, other: &Matrix) -> Result<()> {
        self.set_unrounded(None);
        self.off_rank().map_or(Ok(()), |off_rank| off_rank.add(factor, other.off_rank()))?;
        let add = |to: Int, from: Int| self.values().accumulate(to, uniform_real(factor) * other.values().load(from));
        if other.values().len() == self.values().len() {
            return self.device().for_each("add_matrix", self.values().len(), |k| add(k, k));
        }
        let (adjacency, [height, width]) =
            (other.pattern().adjacency(), self.pattern().blocks().map(|size| size as u32));
        adjacency.for_positions("add_submatrix", height, |node, block, a| {
            let from = other.pattern().row(node);
            self.pattern().with_block(node, adjacency.targets.load(block), |to, k| {
                (0..width).for_each(|b| add(to.entry(k, a, b), from.entry(block - from.start, a, b)));
            });
        })
    }
}
