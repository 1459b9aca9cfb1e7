//! The values of a field at the same reference points of every cell.

use bainite_element::{Family, Table};
use bainite_error::Result;
use bainite_mesh::triple::{Triple, add_scaled, scaled};
use bainite_sparse::Vector;
use rustc_hash::FxHashMap;

use crate::field::{Field, FieldId};
use crate::geometry::Jacobian;
use crate::internal::*;
use crate::local::LocalCell;
use crate::space::Space;
use crate::value::FieldKind;

/// An element at some points, for cells whose vertices are relabelled in one way.
struct Sampler {
    /// By point: the shape functions that are not zero there, with their values.
    values: Vec<Vec<(usize, Triple)>>,
    geometry: Table,
}

impl Sampler {
    fn new(cell: &LocalCell, user_nodes: &[u32], points: &[Triple]) -> Sampler {
        let points: Vec<_> = points.iter().map(|&point| cell.reference_point(user_nodes, point)).collect();
        let table = cell.element.expect("the field is on the cell").tabulate(&points);
        let at = |point: usize| {
            let value = |dof| [0, 1, 2].map(|c| if c < table.value_size() { table.value(point, dof, c) } else { 0.0 });
            (0..table.dof_count()).map(|dof| (dof, value(dof))).filter(|(_, value)| *value != [0.0; 3]).collect()
        };
        Sampler { values: (0..points.len()).map(at).collect(), geometry: cell.cell_type.geometry().tabulate(&points) }
    }
}

impl Space {
    /// The value of a field at each node of the mesh, in the mesh's order.
    ///
    /// Where the field jumps, this is the mean over the cells at the node. It is NaN at nodes that the field does not
    /// reach. Of a distributed mesh, the nodes are those that this rank holds, so a peak needs `World::max`.
    ///
    /// # Errors
    /// If the field or the vector belongs to another space, or the mesh is distributed and the field may jump or is
    /// restricted.
    pub fn node_values<K: FieldKind>(&self, field: Field<K>, vector: &Vector) -> Result<Vec<K::Value>> {
        let is_nodal = matches!(self.field(field.id())?.family, Some(Family::Lagrange(_) | Family::Serendipity(_)));
        if !is_nodal || self.is_restricted(field.id()) {
            self.refuse_distributed("`node_values` of a field that may jump or is restricted", "Use `values_at`.")?;
        }
        Ok(self.values_at_nodes(field.id(), vector)?.into_iter().map(|value| K::value(value, Internal)).collect())
    }

    pub(crate) fn values_at_nodes(&self, id: FieldId, vector: &Vector) -> Result<Vec<Triple>> {
        let is_continuous = matches!(self.field(id)?.family, None | Some(Family::Lagrange(_) | Family::Serendipity(_)));
        let mesh = &self.layout().mesh;
        let points: Vec<_> = self.groups().iter().map(|group| group.cell_type.reference_nodes()).collect();
        let (mut values, mut counts) = (vec![[f64::NAN; 3]; mesh.nodes().len()], vec![0_u32; mesh.nodes().len()]);
        self.sample(id, vector, &points, &mut |cell, samples| {
            for (&node, &sample) in mesh.cell(cell as usize).1.iter().zip(samples) {
                let (value, count) = (&mut values[node as usize], &mut counts[node as usize]);
                if *count == 0 {
                    (*value, *count) = (sample, 1);
                } else if !is_continuous {
                    (*value, *count) = (add_scaled(*value, 1.0, sample), *count + 1);
                }
            }
        })?;
        values.iter_mut().zip(counts).for_each(|(value, count)| *value = value.map(|x| x / f64::from(count)));
        Ok(values)
    }

    /// Visits each cell that has a field with its values at the `points` of the cell's group, which are in the
    /// reference cell as the mesh lists it.
    pub(crate) fn sample(
        &self,
        id: FieldId,
        vector: &Vector,
        points: &[&[Triple]],
        visit: &mut dyn FnMut(u32, &[Triple]),
    ) -> Result<()> {
        self.sample_cells(id, vector, &mut (0..self.layout().mesh.cell_count() as u32), points, visit)
    }

    /// The same among some cells, in their order.
    pub(crate) fn sample_cells(
        &self,
        id: FieldId,
        vector: &Vector,
        cells: &mut dyn Iterator<Item = u32>,
        points: &[&[Triple]],
        visit: &mut dyn FnMut(u32, &[Triple]),
    ) -> Result<()> {
        let (field, mesh) = (self.field(id)?, self.mesh());
        let values = self.local_values(vector, &format!("the vector of {:?}", field.name))?;
        let (unknowns, components) = (values.read(field.range())?, field.components as usize);
        let (mut samplers, mut samples) = (FxHashMap::default(), Vec::new());
        self.visit_among(id, cells, &mut |user, cell| {
            let Some(element) = cell.element else {
                return visit(user, &vec![[unknowns[0], 0.0, 0.0]; points[cell.group].len()]);
            };
            let nodes = mesh.cell(user as usize).1;
            let order =
                nodes.iter().take(element.shape().dimension()).fold(0, |key, &v| key << 3 | u32::from(cell.corner(v)));
            let sampler =
                samplers.entry((cell.group, order)).or_insert_with(|| Sampler::new(cell, nodes, points[cell.group]));
            samples.clear();
            samples.extend(sampler.values.iter().enumerate().map(|(point, functions)| {
                let mut value = [0.0; 3];
                for &(dof, shape) in functions {
                    let own = &unknowns[cell.functions[dof] as usize * components..][..components];
                    value = match field.has_vector_functions() {
                        true => add_scaled(value, cell.sign(dof), scaled(own[0], shape)),
                        false => add_scaled(value, shape[0], crate::value::padded(own)),
                    };
                }
                match field.has_vector_functions() {
                    true => Jacobian::new(&mesh, cell.nodes, &sampler.geometry, point).push(element.mapping(), value),
                    false => value,
                }
            }));
            visit(user, &samples);
        })
    }
}
