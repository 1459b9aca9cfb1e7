//! The parts of matrices and vectors that belong to single fields.

use bainite_backend::{Adjacency, Reals, uniform_size};
use bainite_error::{Result, ensure};
use bainite_kernel::Int;
use bainite_sparse::{Layout, Matrix, Pattern, Time, Vector};

use crate::field::{Field, FieldId};
use crate::space::Space;

impl Space {
    /// A copy of the rows of one field and the columns of another, made on the device in the matrix's layout.
    ///
    /// # Errors
    /// If a field or the matrix belongs to another space.
    pub fn block<K, L>(&self, matrix: &Matrix, rows: Field<K>, columns: Field<L>) -> Result<Matrix> {
        self.block_of(matrix, [rows.id(), columns.id()])
    }

    fn block_of(&self, matrix: &Matrix, mut fields: [FieldId; 2]) -> Result<Matrix> {
        let (device, dofs, pattern) = (self.device(), self.dofs(), matrix.pattern());
        device.ensure_same(matrix.device(), "the matrix")?;
        let numbering = matrix.hints().and_then(|hints| hints.numbering());
        bainite_sparse::ensure_same_numbering(numbering, Some(self.numbering()), "the matrix")?;
        if let Some(halo) = self.halo() {
            let fits = matrix.distributions() == [halo.distribution(); 2];
            ensure!(fits, Invalid, "{matrix:?} is not a matrix of this space");
            return bainite_sparse::block_of(matrix, self.owned_range(fields[0])?, self.owned_range(fields[1])?);
        }
        fields.rotate_left(usize::from(matrix.layout() == Layout::Csc));
        let ([rows, columns], [height, width]) = ([self.field(fields[0])?, self.field(fields[1])?], pattern.blocks());
        let is_aligned = |block: usize| (self.block_size() as usize).is_multiple_of(block);
        let fits = [matrix.rows(), matrix.columns()] == [dofs; 2] && is_aligned(height) && is_aligned(width);
        ensure!(fits, Invalid, "{matrix:?} is not a matrix of a space with {dofs} unknowns");
        let (rows, columns, old) = (rows.range(), columns.range(), pattern.adjacency());
        let old_row = |row: Int| row + uniform_size(rows.start / height);
        let before = |row: Int, column: usize| old.rank(old_row(row), uniform_size(column / width));
        let (starts, len) =
            device.scan(rows.len() / height, |row| before(row, columns.end) - before(row, columns.start))?;
        let new = Adjacency { starts, targets: device.allocate(len as usize)? };
        let block = Pattern::new(new.clone(), columns.len() / width, [height, width])?;
        let values: Reals = device.allocate(block.entries())?;
        device.for_each("copy_block", new.len(), |at| {
            let row = new.row_at(at);
            let (from, to) = (pattern.row(old_row(row)), block.row(row));
            let k = at - to.start + before(row, columns.start);
            new.targets.store(at, old.targets.load(from.start + k) - uniform_size(columns.start / width));
            for (a, b) in (0..height as u32).flat_map(|a| (0..width as u32).map(move |b| (a, b))) {
                values.store(to.entry(at - to.start, a, b), matrix.values().load(from.entry(k, a, b)));
            }
        })?;
        Matrix::from_values(&block, matrix.layout(), values)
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
