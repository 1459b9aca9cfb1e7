//! Values and gradients of a field at arbitrary points.

use bainite_error::{Result, bail};
use bainite_mesh::Mesh;
use bainite_mesh::triple::{AXES, Triple, add_scaled, padded, scaled, sub};
use bainite_sparse::Vector;

use super::locate::Place;
use crate::field::{Field, FieldId};
use crate::gather::fetch;
use crate::geometry::{Jacobian, combine};
use crate::internal::*;
use crate::local::LocalCell;
use crate::space::Space;
use crate::value::FieldKind;

/// A value, and the gradient of each of its components.
type Sample = (Triple, [Triple; 3]);

impl Space {
    /// The value of a field at one point. [`values_at`](Self::values_at) is quicker for many.
    ///
    /// # Errors
    /// If the field has no cell at the point, or the field or the vector belongs to another space.
    pub fn value_at<K: FieldKind>(&self, field: Field<K>, vector: &Vector, point: [f64; 3]) -> Result<K::Value> {
        match self.values_at(field, vector, &[point])?.pop().flatten() {
            Some(value) => Ok(value),
            None => bail!(Invalid, "the field {:?} has no cell at {point:?}", self.field(field.id())?.name),
        }
    }

    /// The value of a field at each point; `None` where it has no cell. Only the unknowns needed come to the host.
    ///
    /// A point of a curved boundary that the mesh just misses takes the value at the nearest point of the mesh.
    ///
    /// On a facet between cells, the cell with the lower index gives the value. On a distributed mesh all ranks give
    /// the same points, and each gets all values.
    ///
    /// # Errors
    /// If the field or the vector belongs to another space.
    pub fn values_at<K: FieldKind>(
        &self,
        field: Field<K>,
        vector: &Vector,
        points: &[[f64; 3]],
    ) -> Result<Vec<Option<K::Value>>> {
        let samples = self.samples_at(field.id(), vector, points)?;
        Ok(samples.into_iter().map(|sample| Some(K::value(&sample?.0, Internal))).collect())
    }

    /// The gradient of a field at each point, as [`values_at`](Self::values_at) gives the value.
    ///
    /// # Errors
    /// If the field or the vector belongs to another space.
    pub fn gradients_at<K: FieldKind>(
        &self,
        field: Field<K>,
        vector: &Vector,
        points: &[[f64; 3]],
    ) -> Result<Vec<Option<K::Gradient>>> {
        let samples = self.samples_at(field.id(), vector, points)?;
        Ok(samples.into_iter().map(|sample| Some(K::gradient(sample?.1, Internal))).collect())
    }

    fn samples_at(&self, id: FieldId, vector: &Vector, points: &[Triple]) -> Result<Vec<Option<Sample>>> {
        let (field, locator) = (self.field(id)?, self.locator());
        let values = self.local_values(vector, &format!("the vector of {:?}", field.name))?;
        let own = |place: Place| match place {
            Place::In(cell, at) if self.part_of_mesh().is_none_or(|part| part.is_owned(cell as usize)) => {
                Some((cell, at))
            }
            _ => None,
        };
        let found: Vec<_> = self.locate(id, points)?.into_iter().map(own).collect();
        if field.family.is_none() {
            let constant = ([vector.get(field.offset as usize)?, 0.0, 0.0], [[0.0; 3]; 3]);
            return Ok(found.into_iter().map(|place| place.map(|_| constant)).collect());
        }
        let cells = self.local_cells(&found.iter().flatten().map(|place| place.0).collect::<Vec<_>>(), Some(id))?;
        let components = field.components as usize;
        let functions = cells.iter().flat_map(|cell| cell.functions);
        let wanted: Vec<_> = functions.flat_map(|&k| (0..components).map(move |c| field.unknown(k, c))).collect();
        let unknowns = fetch(&values, &wanted)?;
        let (mut cells, mut rest) = (cells.iter(), &unknowns[..]);
        let sample = |place: Option<(u32, Triple)>| {
            let ((user, reference), cell) = (place?, cells.next()?);
            let own = rest.split_off(..cell.functions.len() * components)?;
            Some(evaluate(
                &locator.mesh,
                &cell,
                own,
                cell.reference_point(locator.mesh.cell(user as usize).1, reference),
            ))
        };
        self.share_samples(found.into_iter().map(sample).collect())
    }

    /// Gives each rank the samples that the others have taken.
    fn share_samples(&self, mut samples: Vec<Option<Sample>>) -> Result<Vec<Option<Sample>>> {
        let Some(part) = self.part_of_mesh() else { return Ok(samples) };
        let packed =
            |(k, sample): (usize, &Option<Sample>)| sample.map(|(value, [a, b, c])| [[k as f64; 3], value, a, b, c]);
        let own: Vec<[Triple; 5]> = samples.iter().enumerate().filter_map(packed).collect();
        for [[k, ..], value, a, b, c] in part.ranks().gather_all(&own)? {
            samples[k as usize] = Some((value, [a, b, c]));
        }
        Ok(samples)
    }
}

/// A field with the given unknowns of a cell, at a reference point.
fn evaluate(mesh: &Mesh, cell: &LocalCell, unknowns: &[f64], point: Triple) -> Sample {
    let element = cell.element.expect("the field is on the cell");
    let (table, mapping, size) = (element.tabulate(&[point]), element.mapping(), element.value_size());
    // The reference value, and its derivative along each reference axis.
    let (mut value, mut slopes) = ([0.0; 3], [[0.0; 3]; 3]);
    for (dof, own) in unknowns.chunks(unknowns.len() / element.len()).enumerate() {
        for component in 0..size {
            let weight = if size == 1 { padded(own) } else { scaled(cell.sign(dof) * own[0], AXES[component]) };
            value = add_scaled(value, table.value(0, dof, component), weight);
            slopes = [0, 1, 2].map(|axis| add_scaled(slopes[axis], table.derivative(0, dof, component, axis), weight));
        }
    }
    let at = |point: Triple| Jacobian::new(mesh, cell.nodes, &cell.cell_type.geometry().tabulate(&[point]), 0);
    let jacobian = at(point);
    for axis in (0..mesh.dimension()).filter(|_| size > 1) {
        // The mapping varies over a cell that is not affine. This difference is good to about ten digits.
        const STEP: f64 = 1e-5;
        let [ahead, behind] = [STEP, -STEP].map(|step| at(add_scaled(point, step, AXES[axis])).push(mapping, value));
        slopes[axis] = add_scaled(jacobian.push(mapping, slopes[axis]), 0.5 / STEP, sub(ahead, behind));
    }
    let gradient = |component: usize| combine(slopes.map(|slope| slope[component]), jacobian.inverse());
    (jacobian.push(mapping, value), [0, 1, 2].map(gradient))
}
