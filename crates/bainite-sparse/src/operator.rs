//! Linear maps between vectors.

use std::sync::Arc;

use bainite_backend::Device;
use bainite_error::{Result, ensure};

use crate::{Distribution, Hints, Matrix, Vector};

/// A linear map between vectors on a device. The iterative solvers need nothing more of a matrix.
pub trait Operator {
    /// The device of its arguments and results.
    fn device(&self) -> &Device;

    /// The length of the result.
    fn rows(&self) -> usize;

    /// The length of the argument.
    fn columns(&self) -> usize {
        self.rows()
    }

    /// Sets `y` to the image of `x`.
    ///
    /// # Errors
    /// If a vector has the wrong length or device.
    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()>;

    /// Writes the diagonal, if the operator knows it, and says whether it does. Most preconditioners need it.
    ///
    /// # Errors
    /// If the vector has the wrong length or device.
    fn diagonal_into(&self, diagonal: &mut Vector) -> Result<bool> {
        self.approximation().map_or(Ok(false), |other| other.diagonal_into(diagonal))
    }

    /// The operator's entries, if it stores them. Multigrid and the direct solvers need them.
    fn matrix(&self) -> Option<&Matrix> {
        None
    }

    /// An operator on the same unknowns that is close to this one, such as the matrix that it wraps or adds to.
    /// Preconditioners are built for that one, and it tells the solvers the fields, the constraints and the ranks.
    fn approximation(&self) -> Option<&dyn Operator> {
        None
    }

    /// For an operator without entries: the interpolation from a space of lower order, and the same form's present
    /// matrix on that space, with its hints. Each call gives handles to the same two patterns.
    #[doc(hidden)]
    fn lower_order(&self) -> Result<Option<[Matrix; 2]>> {
        Ok(None)
    }

    /// What its maker knows about the unknowns.
    #[doc(hidden)]
    fn known_hints(&self) -> Option<&Arc<dyn Hints>> {
        self.matrix().map_or_else(|| self.approximation()?.known_hints(), |matrix| matrix.hints())
    }

    /// Fails if `rhs` is known to be the right-hand side of another space or matrix.
    #[doc(hidden)]
    fn ensure_right_hand_side(&self, rhs: &Vector) -> Result<()> {
        rhs.ensure_numbered(self.known_hints().and_then(|hints| hints.numbering()), "the right-hand side")
    }

    /// Who owns the rows, if the operator knows.
    #[doc(hidden)]
    fn distribution(&self) -> Option<&Distribution> {
        self.matrix().map_or_else(|| self.approximation()?.distribution(), |matrix| Some(matrix.distributions()[0]))
    }
}

impl Operator for Matrix {
    fn device(&self) -> &Device {
        self.device()
    }

    fn rows(&self) -> usize {
        self.rows()
    }

    fn columns(&self) -> usize {
        self.columns()
    }

    fn apply(&self, x: &Vector, y: &mut Vector) -> Result<()> {
        self.multiply(x, y)
    }

    fn diagonal_into(&self, diagonal: &mut Vector) -> Result<bool> {
        self.diagonal_distribution()?.ensure_holds(diagonal, "the diagonal's vector")?;
        diagonal.assign("diagonal", |i| self.entry(i, i)).map(|()| true)
    }

    fn matrix(&self) -> Option<&Matrix> {
        Some(self)
    }

    fn ensure_right_hand_side(&self, rhs: &Vector) -> Result<()> {
        rhs.ensure_numbered(self.hints().and_then(|hints| hints.numbering()), "the right-hand side")?;
        let pair = self.unrounded().zip(rhs.origin().lifting);
        ensure!(
            pair.is_none_or(|(form, lifting)| form.inputs() == lifting.inputs),
            Invalid,
            "this right-hand side carries its prescribed values through another matrix. Assemble both together, with \
             `system_into`"
        );
        Ok(())
    }
}
