//! Between the caller's vectors and matrices and the local ones that the scatter routines assemble.
//!
//! On a whole mesh they are the same. On a distributed one each rank assembles all its cells, ghosts included, and
//! keeps the rows that it owns, which are complete.

use bainite_backend::Reals;
use bainite_error::{Result, ensure};
use bainite_sparse::{Matrix, Pattern, Split, Vector};

use super::Assembler;
use super::passes::MatrixAssembly;

/// The local matrix of a distributed mesh, and how its owned rows become the caller's.
pub(super) struct LocalMatrix {
    matrix: Matrix,
    pub split: Split,
}

impl Assembler {
    /// `None` on a whole mesh.
    pub(super) fn new_local_matrix(&self, pattern: &Pattern, ghost_columns: &[u64]) -> Result<Option<LocalMatrix>> {
        let columns = self.form.trial_space.halo_with(ghost_columns)?;
        let Some((rows, columns)) = self.form.test_space.halo().zip(columns) else { return Ok(None) };
        let split = Split::new(pattern, self.options.layout, rows, &columns)?;
        Ok(Some(LocalMatrix { matrix: Matrix::zeros(pattern, self.options.layout)?, split }))
    }

    /// The local values of the unknowns.
    pub(super) fn state(&self, u: &Vector) -> Result<Reals> {
        self.state.read(u, "the solution")
    }

    /// Runs `work` on the local arrays of a matrix and a vector, and gives those what it has written.
    pub(super) fn write_to(
        &mut self,
        a: Option<&Matrix>,
        r: Option<&Vector>,
        work: impl FnOnce(&mut Assembler, Option<&Reals>, Option<&Reals>) -> Result<()>,
    ) -> Result<()> {
        let vector = r.map(|r| self.result.target(r, "the vector to assemble into")).transpose()?;
        let matrix = a.map(|a| self.local_entries(a)).transpose()?;
        work(self, matrix.as_ref(), vector.as_ref())?;
        if let Some((a, local)) = a.zip(self.cache.matrix.as_ref().and_then(|matrix| matrix.local.as_ref())) {
            local.split.copy(&local.matrix, &mut a.share())?;
        }
        r.map_or(Ok(()), |r| self.result.finish(r))
    }

    fn local_entries(&mut self, a: &Matrix) -> Result<Reals> {
        let (layout, MatrixAssembly { pattern, local, .. }) = (self.options.layout, self.matrix_assembly()?);
        let (fits, values) = match local {
            Some(local) => (local.split.fits(a), local.matrix.values()),
            None => (a.pattern().is(pattern) && a.layout() == layout, a.values()),
        };
        ensure!(fits, Invalid, "the matrix has another pattern than this assembler's; take one from its `matrix()`");
        Ok(values.clone())
    }
}
