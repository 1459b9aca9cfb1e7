//! The points of a file whose fields need more than the mesh's nodes.

use bainite_element::vector::Triple;
use bainite_element::{CellType, Family, Table};
use bainite_error::{Result, index_count};
use bainite_io::{VtkCell, VtuFile};
use bainite_mesh::{CellBlock, Mesh};
use bainite_space::{FieldId, Space, sample_cells};
use bainite_sparse::Vector;
use rustc_hash::FxHashMap;

/// Equally spaced points in every cell.
pub(crate) struct Lattice {
    /// By block.
    cells: Vec<VtkCell>,
    points: Vec<Triple>,
    /// The points of each cell, in the mesh's order, and where each cell starts.
    connectivity: Vec<u32>,
    starts: Vec<usize>,
}

/// A point on the rim of a cell, as whole weights of the cell's corners. Neighbours agree on them.
type Weights = Vec<(usize, u64)>;

impl Lattice {
    /// `None` if the mesh's own nodes can show all the families.
    pub fn new(mesh: &Mesh, families: &[Family]) -> Result<Option<Lattice>> {
        let types = || mesh.blocks().iter().map(CellBlock::cell_type);
        let fits = |family: Family, cell_type: CellType| match family {
            Family::Lagrange(2) if cell_type.is_serendipity() => false,
            _ => family.order() <= cell_type.order(),
        };
        let is_joined = families.iter().all(|family| matches!(family, Family::Lagrange(_) | Family::Serendipity(_)));
        if is_joined && families.iter().all(|&family| types().all(|cell_type| fits(family, cell_type))) {
            return Ok(None);
        }
        let order =
            families.iter().map(|family| family.order()).chain(types().map(CellType::order)).fold(1, usize::max);
        let cells: Vec<_> = types().map(|cell_type| VtkCell::new(cell_type.shape(), order)).collect::<Result<_>>()?;
        let layout = |(cell_type, cell): (CellType, &VtkCell)| {
            let corners = CellType::linear(cell_type.shape()).geometry().tabulate(cell.reference_nodes());
            let shared = (0..corners.point_count()).map(|point| weights(&corners, point, order).filter(|_| is_joined));
            (cell_type.geometry().tabulate(cell.reference_nodes()), shared.collect::<Vec<_>>())
        };
        let layouts: Vec<_> = types().zip(&cells).map(layout).collect();
        let (mut points, mut connectivity, mut starts) = (Vec::new(), Vec::new(), vec![0]);
        let mut known: FxHashMap<[u64; 4], u32> = FxHashMap::default();
        for cell in 0..mesh.cell_count() {
            let ((geometry, shared), nodes) = (&layouts[mesh.block_of(cell).0], mesh.cell(cell).1);
            for (point, weights) in shared.iter().enumerate() {
                let next = index_count(points.len() as u64, "points of a VTU file")?;
                let index = weights.as_ref().map_or(next, |weights| *known.entry(key(nodes, weights)).or_insert(next));
                points.extend((index == next).then(|| geometry.position(point, mesh.positions(nodes))));
                connectivity.push(index);
            }
            starts.push(connectivity.len());
        }
        Ok(Some(Lattice { cells, points, connectivity, starts }))
    }

    fn points_of(&self, cell: usize) -> &[u32] {
        &self.connectivity[self.starts[cell]..self.starts[cell + 1]]
    }

    pub fn file(&self, mesh: &Mesh) -> Result<VtuFile<'static>> {
        let mut file = VtuFile::new(self.points.clone());
        for cell in 0..mesh.cell_count() {
            file.add_cells(&self.cells[mesh.block_of(cell).0], self.points_of(cell))?;
        }
        Ok(file)
    }

    /// The components of a field at each point.
    pub fn values(&self, space: &Space, id: FieldId, vector: &Vector) -> Result<Vec<f64>> {
        let (width, mut cells) = (space.field(id)?.width, 0..self.starts.len() as u32 - 1);
        let mut values = vec![f64::NAN; self.points.len() * width];
        let points: Vec<_> = self.cells.iter().map(VtkCell::reference_nodes).collect();
        sample_cells(space, id, vector, &mut cells, &points, &mut |cell, samples| {
            for (&point, sample) in self.points_of(cell as usize).iter().zip(samples.chunks(width)) {
                values[point as usize * width..][..width].copy_from_slice(sample);
            }
        })?;
        Ok(values)
    }
}

/// `None` for a point inside the cell.
fn weights(corners: &Table, point: usize, order: usize) -> Option<Weights> {
    let whole = |corner: usize| (corner, (corners.value(point, corner, 0) * (4 * order * order) as f64).round() as u64);
    let weights: Weights = (0..corners.dof_count()).map(whole).filter(|weight| weight.1 > 0).collect();
    (weights.len() < corners.dof_count().min(5)).then_some(weights)
}

fn key(nodes: &[u32], weights: &Weights) -> [u64; 4] {
    let mut key = [0; 4];
    key.iter_mut().zip(weights).for_each(|(word, &(corner, weight))| *word = weight << 32 | u64::from(nodes[corner]));
    key.sort_unstable();
    key
}
