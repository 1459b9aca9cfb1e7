//! Partitions that cut few facets.

use bainite_error::{Result, error};
use bainite_mesh::{CellGraph, Mesh, partition_along_curve};
use metis::{Graph, Idx};

/// With fewer cells a rank than this, METIS may leave ranks empty and overload others.
const FEWEST_CELLS: usize = 8;

/// The rank of each cell, among `count`. The same mesh gives the same ranks at every run.
///
/// # Errors
/// If the mesh has more facets than METIS can index, or METIS runs out of memory.
pub fn partition_by_metis(mesh: &Mesh, count: usize) -> Result<Vec<u32>> {
    if count == 1 || mesh.cell_count() < FEWEST_CELLS * count || mesh.interior_facets().is_empty() {
        return Ok(partition_along_curve(mesh, count));
    }
    let CellGraph { starts, cells } = CellGraph::across_facets(mesh);
    Idx::try_from(cells.len().max(starts.len()))
        .map_err(|_| error!(TooLarge, "the mesh has too many facets for METIS; use `Partition::Curve`"))?;
    let starts: Vec<Idx> = starts.into_iter().map(|start| start as Idx).collect();
    let cells: Vec<Idx> = cells.into_iter().map(|cell| cell as Idx).collect();
    let mut owners = vec![0; mesh.cell_count()];
    let graph =
        Graph::new(1, count as Idx, &starts, &cells).map_err(|cause| error!(Mesh, "METIS refuses").caused_by(cause))?;
    graph.part_kway(&mut owners).map_err(|cause| error!(Mesh, "METIS cannot partition the mesh").caused_by(cause))?;
    Ok(owners.into_iter().map(|owner| owner as u32).collect())
}
