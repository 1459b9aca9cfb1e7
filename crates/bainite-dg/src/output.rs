//! Files of results.

use std::path::Path;

use bainite_element::Family;
use bainite_error::Result;
use bainite_output::{Pvd, Vtu};
use bainite_space::Space;

use crate::simulation::Simulation;

/// The name of the vector whose components along the mesh's axes `names` start with, if they do.
fn vector_name(names: &[String], dimension: usize) -> Option<String> {
    let stem = names[0].strip_suffix("_x")?;
    let has = |axis: usize| names.get(axis).is_some_and(|name| *name == format!("{stem}_{}", ["x", "y", "z"][axis]));
    let name = if dimension == 2 && has(2) { format!("{stem}_xy") } else { stem.to_owned() };
    (0..dimension).all(has).then_some(name)
}

impl Simulation {
    fn with_vtu(&self, write: impl FnOnce(&Vtu) -> Result<()>) -> Result<()> {
        self.check()?;
        let (names, space, scalar, reference) =
            (self.components(), self.space(), self.field(), &self.problem.reference);
        let (mut scalars, mut vectors, mut first) = (Vec::new(), Vec::new(), 0);
        while first < names.len() {
            if let Some(name) = vector_name(&names[first..], reference.dimension) {
                let mut builder = Space::builder(&space.mesh());
                let field = builder.vector(&name, Family::Discontinuous(reference.order));
                let space = builder.build(space.device())?;
                vectors.push((self.copy_out(&space, first, reference.dimension)?, space, field));
                first += reference.dimension;
            } else {
                scalars.push((&names[first], self.copy_out(space, first, 1)?));
                first += 1;
            }
        }
        let vtu = scalars.iter().fold(Vtu::new(space), |vtu, (name, values)| vtu.add_named(name, scalar, values));
        write(&vectors.iter().fold(vtu, |vtu, (values, space, field)| vtu.add_from(space, *field, values)))
    }

    /// Writes the state to a VTU file, or on a distributed mesh to the files that [`Vtu::write`] makes.
    ///
    /// The components `v_x`, `v_y` and `v_z` become the vector `v`. Where a plane mesh has all three, they become the
    /// vector `v_xy` and the scalar `v_z`.
    ///
    /// # Errors
    /// If the solution has blown up, or the file cannot be written.
    pub fn write_vtu(&self, path: impl AsRef<Path>) -> Result<()> {
        self.with_vtu(|vtu| vtu.write(path))
    }

    /// Adds the state to a series, at the present time.
    ///
    /// # Errors
    /// As [`write_vtu`](Self::write_vtu).
    pub fn add_to(&self, series: &mut Pvd) -> Result<()> {
        self.with_vtu(|vtu| series.add(self.time(), vtu))
    }
}
