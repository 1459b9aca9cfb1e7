//! A field together with its space and its values.

use bainite_backend::Reals;
use bainite_error::Result;
use bainite_sparse::Vector;

use crate::field::Field;
use crate::revision::Revision;
use crate::space::Space;
use crate::value::{FieldKind, FieldValue};

/// A field with values: what is plotted, written, probed, projected and read by kernels. Clones share the values.
#[derive(Debug)]
pub struct Function<K> {
    space: Space,
    field: Field<K>,
    vector: Vector,
    /// The values at the local unknowns. On a whole mesh this is the vector's own array.
    local: Reals,
    revision: Revision,
}

impl<K> Function<K> {
    /// The field, with a copy of `values`, a vector of its space.
    ///
    /// # Errors
    /// If the field or the vector belongs to another space.
    pub fn new(space: &Space, field: Field<K>, values: &Vector) -> Result<Function<K>> {
        space.field(field.id())?;
        let vector = space.zeros()?;
        let local = space.local_values(&vector, "the function")?;
        let function = Function { space: space.clone(), field, vector, local, revision: Revision::default() };
        function.set(values).map(|()| function)
    }

    /// The function that takes a `value` at the points of its unknowns.
    ///
    /// # Errors
    /// As [`Space::interpolate`].
    pub fn interpolate<M>(space: &Space, field: Field<K>, value: impl FieldValue<K, M>) -> Result<Function<K>> {
        let mut vector = space.zeros()?;
        space.interpolate(field, value, &mut vector)?;
        Function::new(space, field, &vector)
    }

    /// Copies new values, on the device. Forms that read the function see them at their next run.
    ///
    /// # Errors
    /// If the vector belongs to another space.
    pub fn set(&self, values: &Vector) -> Result<()> {
        self.space.ensure_fits(values, "the vector")?;
        if values.values().is(self.vector.values()) {
            return Ok(());
        }
        self.revision.advance();
        if !self.local.is(self.vector.values()) {
            self.vector.share().copy_from(values)?;
        }
        self.space.copy_to_local(values, &self.local)
    }

    /// Its space.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// Its field.
    pub fn field(&self) -> Field<K> {
        self.field
    }

    /// The unknowns of all fields of its space.
    pub fn vector(&self) -> &Vector {
        &self.vector
    }
}

impl<K: FieldKind> Function<K> {
    /// The value at a point.
    ///
    /// # Errors
    /// If the field has no cell there.
    pub fn value_at(&self, point: [f64; 3]) -> Result<K::Value> {
        self.space.value_at(self.field, &self.vector, point)
    }

    /// The value at each point, as by [`Space::values_at`].
    ///
    /// # Errors
    /// If the device has failed.
    pub fn values_at(&self, points: &[[f64; 3]]) -> Result<Vec<Option<K::Value>>> {
        self.space.values_at(self.field, &self.vector, points)
    }

    /// The gradient at each point, as by [`Space::gradients_at`].
    ///
    /// # Errors
    /// If the device has failed.
    pub fn gradients_at(&self, points: &[[f64; 3]]) -> Result<Vec<Option<K::Gradient>>> {
        self.space.gradients_at(self.field, &self.vector, points)
    }

    /// The value at each node of the mesh.
    ///
    /// # Errors
    /// As [`Space::node_values`].
    pub fn node_values(&self) -> Result<Vec<K::Value>> {
        self.space.node_values(self.field, &self.vector)
    }
}

impl<K> Clone for Function<K> {
    fn clone(&self) -> Function<K> {
        let (space, local, revision) = (self.space.clone(), self.local.clone(), self.revision.clone());
        Function { space, field: self.field, vector: self.vector.share(), local, revision }
    }
}

/// The array that kernels read a function from, and the revision that changes with it.
pub fn kernel_input<K>(function: &Function<K>) -> (&Reals, &Revision) {
    (&function.local, &function.revision)
}
