//! A vector's values at all local unknowns.

use std::sync::OnceLock;

use bainite_backend::Reals;
use bainite_error::Result;
use bainite_sparse::Vector;

use crate::space::Space;

/// A vector's values at the local unknowns: its own array on a whole mesh, and on a distributed one a ghosted copy,
/// which is allocated at the first use.
pub struct LocalVector {
    space: Space,
    array: OnceLock<Reals>,
}

impl LocalVector {
    /// For vectors of `space`.
    pub fn new(space: &Space) -> LocalVector {
        LocalVector { space: space.clone(), array: OnceLock::new() }
    }

    /// The array to write the values of `vector` to, before [`finish`](Self::finish). The vector is `what`.
    pub fn target(&self, vector: &Vector, what: &str) -> Result<Reals> {
        self.space.ensure_fits(vector, what)?;
        if self.space.halo().is_none() {
            return Ok(vector.values().clone());
        }
        let array = self.array.get().cloned().map_or_else(|| self.space.local_zeros(), Ok)?;
        Ok(self.array.get_or_init(|| array).clone())
    }

    /// The values of `vector`, with those of the ghosts from their owners.
    pub fn read(&self, vector: &Vector, what: &str) -> Result<Reals> {
        let array = self.target(vector, what)?;
        self.space.halo().map_or(Ok(()), |halo| halo.expand(vector, &array))?;
        Ok(array)
    }

    /// Gives `vector` the owned values.
    pub fn finish(&self, vector: &Vector) -> Result<()> {
        let distributed = self.space.halo().zip(self.array.get());
        distributed.map_or(Ok(()), |(halo, array)| halo.restrict(array, &mut vector.share()))
    }
}
