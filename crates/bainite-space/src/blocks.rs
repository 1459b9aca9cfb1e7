//! The parts of matrices and vectors that belong to single fields.

use bainite_error::{Result, ensure};
use bainite_sparse::{Matrix, Time, Vector, block_of, ensure_same_numbering};

use crate::field::Field;
use crate::space::Space;

impl Space {
    /// A copy of the rows of one field and the columns of another, made on the device in the matrix's layout.
    ///
    /// # Errors
    /// If a field or the matrix belongs to another space.
    pub fn block<K, L>(&self, matrix: &Matrix, rows: Field<K>, columns: Field<L>) -> Result<Matrix> {
        let numbering = matrix.hints().and_then(|hints| hints.numbering());
        self.device().ensure_same(matrix.device(), "the matrix")?;
        ensure_same_numbering(numbering, Some(self.numbering()), "the matrix")?;
        let (dofs, fits) = (self.dofs(), matrix.distributions() == [self.distribution(); 2]);
        ensure!(fits, Invalid, "{matrix:?} is not a matrix of a space with {dofs} unknowns");
        block_of(matrix, self.owned_range(rows.id())?, self.owned_range(columns.id())?)
    }

    /// A copy of one field's entries of a vector, made on the device.
    ///
    /// # Errors
    /// If the field or the vector belongs to another space.
    pub fn part<K>(&self, field: Field<K>, vector: &Vector) -> Result<Vector> {
        self.ensure_fits(vector, "the vector")?;
        let range = self.owned_range(field.id())?;
        let part = self.device().allocate(range.len())?;
        part.copy_from(0, vector.values(), range)?;
        let distribution = self.distribution().with_owned(part.len())?;
        let mut part = Vector::distributed(part, &distribution)?;
        part.set_origin(vector.origin().time.into());
        Ok(part)
    }

    /// Replaces one field's entries of a vector, on the device.
    ///
    /// # Errors
    /// If the field or the vector belongs to another space, or `part` has another length than the field.
    pub fn set_part<K>(&self, field: Field<K>, part: &Vector, vector: &mut Vector) -> Result<()> {
        self.ensure_fits(vector, "the vector")?;
        let range = self.owned_range(field.id())?;
        self.distribution().with_owned(range.len())?.ensure_holds(part, "the field's part")?;
        let kept = if self.fields().len() > 1 { vector.origin().time } else { Time::Unset };
        vector.set_origin(kept.combined(part.origin().time).into());
        vector.values().copy_from(range.start, part.values(), 0..range.len())
    }
}
