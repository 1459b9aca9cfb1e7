//! The points of a file whose fields need more than the mesh's nodes.

use bainite_element::{CellType, Family, Table};
use bainite_error::{Result, index_count};
use bainite_io::{VtkCell, VtuFile};
use bainite_mesh::{CellBlock, Mesh, shared_point};
use rustc_hash::FxHashMap;

/// By block, the cell whose equally spaced points show all the families; `None` if the mesh's own nodes do.
pub(crate) fn cells(mesh: &Mesh, families: &[Family]) -> Result<Option<Vec<VtkCell>>> {
    let types = || mesh.blocks().iter().map(CellBlock::cell_type);
    let fits = |family: Family, cell_type: CellType| match family {
        Family::Lagrange(2) if cell_type.is_serendipity() => false,
        _ => family.order() <= cell_type.order(),
    };
    if are_continuous(families) && families.iter().all(|&family| types().all(|cell_type| fits(family, cell_type))) {
        return Ok(None);
    }
    let order = families.iter().map(|family| family.order()).chain(types().map(CellType::order)).fold(1, usize::max);
    types().map(|cell_type| VtkCell::new(cell_type.shape(), order).map(Some)).collect()
}

pub(crate) fn are_continuous(families: &[Family]) -> bool {
    families.iter().all(|family| matches!(family, Family::Lagrange(_) | Family::Serendipity(_)))
}

/// The mesh with those `cells`. Neighbours share their points if `is_joined`.
pub(crate) fn file(mesh: &Mesh, cells: &[VtkCell], is_joined: bool) -> Result<VtuFile<'static>> {
    let layout = |(block, cell): (&CellBlock, &VtkCell)| {
        let corners = CellType::linear(block.cell_type().shape()).geometry().tabulate(cell.reference_nodes());
        let shared = (0..corners.point_count()).map(|point| weights(&corners, point).filter(|_| is_joined));
        (cell.code(), block.cell_type().geometry().tabulate(cell.reference_nodes()), shared.collect::<Vec<_>>())
    };
    let layouts: Vec<_> = mesh.blocks().iter().zip(cells).map(layout).collect();
    let (mut file, mut known, mut points) = (VtuFile::default(), FxHashMap::default(), Vec::new());
    for cell in 0..mesh.cell_count() {
        let ((code, geometry, shared), nodes) = (&layouts[mesh.block_of(cell).0], mesh.cell(cell).1);
        for (point, weights) in shared.iter().enumerate() {
            let next = index_count(file.points.len() as u64, "points of a VTU file")?;
            let key = weights.as_ref().map(|weights| shared_point(weights.iter().map(|&(k, w)| (nodes[k], w))));
            let index = key.map_or(next, |key| *known.entry(key).or_insert(next));
            file.points.to_mut().extend((index == next).then(|| geometry.position(point, mesh.positions(nodes))));
            points.push(index);
        }
        file.push(*code, points.drain(..));
    }
    Ok(file)
}

/// The corners of the edge or face that a point lies on, with their weights as whole numbers; `None` inside the cell.
fn weights(corners: &Table, point: usize) -> Option<Vec<(usize, u32)>> {
    // A weight is a multiple of 1 / order², and 2520 is a multiple of every order up to 10.
    let whole = |corner: usize| (corner, (corners.value(point, corner, 0) * 2520.0 * 2520.0).round() as u32);
    let weights: Vec<_> = (0..corners.dof_count()).map(whole).filter(|weight| weight.1 > 0).collect();
    (weights.len() < corners.dof_count().min(5)).then_some(weights)
}
