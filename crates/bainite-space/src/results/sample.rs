//! The values of a field at the same reference points of every cell.

use bainite_element::vector::{Triple, add_scaled};
use bainite_element::{Family, Table};
use bainite_error::Result;
use bainite_sparse::Vector;
use rustc_hash::FxHashMap;

use crate::field::{Field, FieldId};
use crate::geometry::Jacobian;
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
            (0..table.dof_count())
                .map(|dof| (dof, table.vector(point, dof)))
                .filter(|term| term.1 != [0.0; 3])
                .collect()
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
        let values = values_at_nodes(self, field.id(), vector)?;
        Ok(values.chunks(self.field(field.id())?.width).map(|value| K::value(value)).collect())
    }
}

/// [`Space::node_values`], with the components of a node one after another.
pub fn values_at_nodes(space: &Space, id: FieldId, vector: &Vector) -> Result<Vec<f64>> {
    let (field, mesh) = (space.field(id)?, &space.device_mesh().mesh);
    let is_continuous = matches!(field.family, None | Some(Family::Lagrange(_) | Family::Serendipity(_)));
    let points: Vec<_> = space.groups().iter().map(|group| group.cell_type.reference_nodes()).collect();
    let (mut sums, mut counts) = (vec![0.0; mesh.nodes().len() * field.width], vec![0_u32; mesh.nodes().len()]);
    sample_cells(space, id, vector, &mut (0..mesh.cell_count() as u32), &points, &mut |cell, samples| {
        for (&node, sample) in mesh.cell(cell as usize).1.iter().zip(samples.chunks(field.width)) {
            let node = node as usize;
            if counts[node] == 0 || !is_continuous {
                sums[node * field.width..].iter_mut().zip(sample).for_each(|(sum, x)| *sum += x);
                counts[node] += 1;
            }
        }
    })?;
    // A node in no cell gets 0 / 0 = NaN.
    sums.iter_mut().enumerate().for_each(|(k, sum)| *sum /= f64::from(counts[k / field.width]));
    Ok(sums)
}

/// Visits those of `cells` that have a field, in their order, with its components at each of the `points` of the cell's
/// block. The points are in the reference cell as the mesh lists it.
pub fn sample_cells(
    space: &Space,
    id: FieldId,
    vector: &Vector,
    cells: &mut dyn Iterator<Item = u32>,
    points: &[&[Triple]],
    visit: &mut dyn FnMut(u32, &[f64]),
) -> Result<()> {
    let (field, mesh) = (space.field(id)?, space.mesh());
    let values = space.local_values(vector, &format!("the vector of {:?}", field.name))?;
    let (unknowns, components) = (values.read(field.range())?, field.components as usize);
    let (mut samplers, mut samples) = (FxHashMap::default(), Vec::new());
    space.visit_among(id, cells, &mut |user, cell| {
        let Some(element) = cell.element else { return visit(user, &vec![unknowns[0]; points[cell.group].len()]) };
        let nodes = mesh.cell(user as usize).1;
        let order =
            nodes.iter().take(element.shape().dimension()).fold(0, |key, &v| key << 3 | u32::from(cell.corner(v)));
        let sampler =
            samplers.entry((cell.group, order)).or_insert_with(|| Sampler::new(cell, nodes, points[cell.group]));
        let unknown = |dof: usize, component: usize| unknowns[cell.functions[dof] as usize * components + component];
        samples.clear();
        for (point, functions) in sampler.values.iter().enumerate() {
            if field.has_vector_functions() {
                let add =
                    |sum, &(dof, shape): &(usize, Triple)| add_scaled(sum, cell.sign(dof) * unknown(dof, 0), shape);
                let jacobian = Jacobian::new(&mesh, cell.nodes, &sampler.geometry, point);
                samples.extend(&jacobian.push(element.mapping(), functions.iter().fold([0.0; 3], add))[..field.width]);
            } else {
                let value = |c| functions.iter().fold(0.0, |sum, &(dof, shape)| sum + shape[0] * unknown(dof, c));
                samples.extend((0..components).map(value));
            }
        }
        visit(user, &samples);
    })
}
