//! Between the caller's vectors and matrices and the arrays that the scatter routines assemble.
//!
//! On a whole mesh they are the same. On a distributed one each rank assembles a vector of all its unknowns, ghosts
//! included, and keeps the entries that it owns, which are complete. A matrix has its `interface` rows assembled apart.

use bainite_backend::Reals;
use bainite_error::{Result, ensure};
use bainite_sparse::{Matrix, Vector};

use super::Assembler;
use super::interface::Interface;
use super::passes::MatrixAssembly;

impl Assembler {
    /// The local values of the unknowns.
    pub(super) fn state(&self, u: &Vector) -> Result<Reals> {
        self.state.read(u, "the solution")
    }

    fn interface(&self) -> Option<&Interface> {
        self.cache.matrix.as_ref()?.interface.as_ref()
    }

    /// Runs `work` on the arrays of a matrix and a local vector, and gives the caller's what it has written.
    pub(super) fn write_to(
        &mut self,
        a: Option<&Matrix>,
        r: Option<&Vector>,
        work: impl FnOnce(&mut Assembler, Option<&Reals>, Option<&Reals>) -> Result<()>,
    ) -> Result<()> {
        let vector = r.map(|r| self.result.target(r, "the vector to assemble into")).transpose()?;
        a.map_or(Ok(()), |a| self.ensure_own_pattern(a))?;
        work(self, a.map(Matrix::values), vector.as_ref())?;
        if let Some((a, interface)) = a.zip(self.interface()) {
            interface.split.copy(&interface.matrix, &mut a.share())?;
        }
        r.map_or(Ok(()), |r| self.result.finish(r))
    }

    /// Applies the constraints to what has just been assembled.
    pub(super) fn condense(&self, matrix: Option<&Reals>, vector: Option<&Reals>) -> Result<()> {
        let (condensation, diagonal) = (&self.condensation, self.options.diagonal);
        let Some((owned_block, interface)) = matrix.zip(self.interface()) else {
            return condensation.condense(matrix, vector, diagonal);
        };
        condensation.condense_owned_block(owned_block, diagonal)?;
        condensation.condense(Some(interface.matrix.values()), vector, diagonal)
    }

    fn ensure_own_pattern(&mut self, a: &Matrix) -> Result<()> {
        let (layout, MatrixAssembly { pattern, interface, .. }) = (self.options.layout, self.matrix_assembly()?);
        let fits = match interface {
            Some(interface) => interface.split.fits(a),
            None => a.pattern().is(pattern) && a.layout() == layout,
        };
        ensure!(fits, Invalid, "the matrix has another pattern than this assembler's; take one from its `matrix()`");
        Ok(())
    }
}
