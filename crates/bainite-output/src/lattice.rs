//! The points of a file whose fields need more than the mesh's nodes.

use std::ops::Range;
use std::sync::Arc;

use bainite_element::vector::{Triple, add_scaled};
use bainite_element::{CellType, Family, Table};
use bainite_error::{Result, index_count};
use bainite_io::{Values, VtkCell, VtuCells, VtuFile};
use bainite_mesh::{CellBlock, Mesh, shared_point};
use bainite_space::CellPoint;
use rustc_hash::FxHashMap;

/// Equally spaced points in each cell of a mesh. They do not depend on where its nodes are.
#[derive(derive_more::Debug)]
#[debug("Lattice {{ .. }}")]
pub(crate) struct Lattice {
    mesh: Mesh,
    /// By block.
    pub types: Vec<VtkCell>,
    pub cells: Arc<VtuCells>,
    /// Absent if each cell has points of its own.
    pub shared: Option<SharedPoints>,
}

pub(crate) struct SharedPoints {
    pub connectivity: Vec<u32>,
    /// The first cell at each point.
    pub places: Vec<CellPoint>,
}

impl Lattice {
    /// The lattice that shows all the families, which may be the `last` one; `None` if the mesh's own nodes do.
    pub fn of(mesh: &Mesh, families: &[Family], last: Option<Arc<Lattice>>) -> Result<Option<Arc<Lattice>>> {
        let cell_types = || mesh.blocks().iter().map(CellBlock::cell_type);
        let fits = |family: Family, cell_type: CellType| match family {
            Family::Lagrange(2) if cell_type.is_serendipity() => false,
            _ => family.order() <= cell_type.order(),
        };
        let is_joined = families.iter().all(|family| matches!(family, Family::Lagrange(_) | Family::Serendipity(_)));
        if is_joined && families.iter().all(|&family| cell_types().all(|cell_type| fits(family, cell_type))) {
            return Ok(None);
        }
        let orders = families.iter().map(|family| family.order()).chain(cell_types().map(CellType::order));
        let order = orders.fold(1, usize::max);
        let types: Vec<_> = cell_types().map(|own| VtkCell::new(own.shape(), order)).collect::<Result<_>>()?;
        let is_same = |last: &Arc<Lattice>| {
            last.mesh.has_same_cells(mesh) && last.types == types && last.shared.is_some() == is_joined
        };
        if let Some(last) = last.filter(is_same) {
            return Ok(Some(last));
        }
        let cells = VtuCells::of_mesh(mesh, &types);
        let shared = is_joined.then(|| SharedPoints::new(mesh, &types, cells.point_count())).transpose()?;
        index_count(if is_joined { 0 } else { cells.point_count() as u64 }, POINTS)?;
        Ok(Some(Arc::new(Lattice { mesh: mesh.clone(), types, cells, shared })))
    }

    /// The file without data, where the nodes are those of `mesh`.
    pub fn file<'a>(&'a self, mesh: &'a Mesh) -> VtuFile<'a> {
        // By block and point: the nodes that have a weight there.
        let weights = |(block, cell): (&CellBlock, &VtkCell)| {
            let table = block.cell_type().geometry().tabulate(cell.reference_nodes());
            let at = |point| (0..table.dof_count()).map(|node| (node, table.value(point, node, 0))).collect::<Vec<_>>();
            (0..table.point_count()).map(|point| at(point).into_iter().filter(|term| term.1 != 0.0).collect()).collect()
        };
        let weights: Vec<Vec<Vec<(usize, f64)>>> = mesh.blocks().iter().zip(&self.types).map(weights).collect();
        let position = |nodes: &[u32], weights: &[(usize, f64)]| -> Triple {
            weights.iter().fold([0.0; 3], |sum, &(k, weight)| add_scaled(sum, weight, mesh.nodes()[nodes[k] as usize]))
        };
        let (points, connectivity) = match &self.shared {
            Some(SharedPoints { connectivity, places }) => {
                let append = move |some: Range<usize>, out: &mut Vec<f64>| {
                    for [cell, at] in places[some].iter().map(|place| place.map(|index| index as usize)) {
                        out.extend(position(mesh.cell(cell).1, &weights[mesh.block_of(cell).0][at]));
                    }
                };
                (Values::by_row(places.len(), 3, append), connectivity[..].into())
            }
            None => {
                let append = move |some: Range<usize>, out: &mut Vec<f64>| {
                    for (nodes, block) in some.map(|cell| (mesh.cell(cell).1, mesh.block_of(cell).0)) {
                        weights[block].iter().for_each(|weights| out.extend(position(nodes, weights)));
                    }
                };
                let count_up = |some: Range<usize>, out: &mut Vec<u32>| out.extend(some.map(|point| point as u32));
                (Values::by_cell(&self.cells, 3, append), Values::by_row(self.cells.point_count(), 1, count_up))
            }
        };
        VtuFile::new(points, self.cells.clone(), connectivity)
    }
}

const POINTS: &str = "points of a VTU file";

impl SharedPoints {
    /// Numbers the points as the cells first meet them. The cells list `listed` points in all.
    fn new(mesh: &Mesh, types: &[VtkCell], listed: usize) -> Result<SharedPoints> {
        let layout = |(block, cell): (&CellBlock, &VtkCell)| {
            let corners = CellType::linear(block.cell_type().shape()).geometry().tabulate(cell.reference_nodes());
            (0..corners.point_count()).map(|point| weights(&corners, point)).collect::<Vec<_>>()
        };
        let layouts: Vec<_> = mesh.blocks().iter().zip(types).map(layout).collect();
        let (mut connectivity, mut places) = (Vec::with_capacity(listed), Vec::new());
        // Most points are vertices or lie on edges, and have short keys.
        let mut at_vertices = vec![None; mesh.nodes().len()];
        let (mut on_edges, mut on_faces) = (FxHashMap::default(), FxHashMap::default());
        for cell in 0..mesh.cell_count() {
            let nodes = mesh.cell(cell).1;
            for (weights, at) in layouts[mesh.block_of(cell).0].iter().zip(0..) {
                let next = index_count(places.len() as u64, POINTS)?;
                let point = match weights.as_deref() {
                    None => next,
                    Some(&[(k, _)]) => *at_vertices[nodes[k] as usize].get_or_insert(next),
                    Some(&[(a, of_a), (b, of_b)]) => {
                        let key = (nodes[a], nodes[b], of_a).min((nodes[b], nodes[a], of_b));
                        *on_edges.entry(key).or_insert(next)
                    }
                    Some(all) => *on_faces.entry(shared_point(all.iter().map(|&(k, w)| (nodes[k], w)))).or_insert(next),
                };
                places.extend((point == next).then_some([cell as u32, at]));
                connectivity.push(point);
            }
        }
        Ok(SharedPoints { connectivity, places })
    }
}

/// The corners of the edge or face that a point lies on, with their weights as whole numbers; `None` inside the cell.
fn weights(corners: &Table, point: usize) -> Option<Vec<(usize, u32)>> {
    // A weight is a multiple of 1 / order², and 2520 is a multiple of every order up to 10.
    let whole = |corner: usize| (corner, (corners.value(point, corner, 0) * 2520.0 * 2520.0).round() as u32);
    let weights: Vec<_> = (0..corners.dof_count()).map(whole).filter(|weight| weight.1 > 0).collect();
    (weights.len() < corners.dof_count().min(5)).then_some(weights)
}
