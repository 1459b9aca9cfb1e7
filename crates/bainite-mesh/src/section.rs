//! The side from which the facets of a flat section are seen.

use bainite_element::vector::{Triple, dot, norm, perpendicular};
use bainite_error::Result;

use crate::facets::{Corners, Facet};
use crate::mesh::Mesh;
use crate::polygon::{Points, outward_normal};

/// Angles below this come from the rounding of a file's coordinates.
const TOLERANCE: f64 = 1e-4;

pub(crate) fn normal(mesh: &Mesh, facet: Facet) -> Triple {
    let vertices: Points = mesh.positions(Corners::of(&mesh.cells, facet).vertices()).collect();
    outward_normal(&vertices, || mesh.cell_centre(facet.cell as usize))
}

/// If all `facets` are parallel, puts first those whose normal has a positive first component that is not zero.
///
/// The cells' numbers would otherwise pick each facet's side, and a flux through the section would cancel at random.
pub(crate) fn put_one_side_first(mesh: &Mesh, facets: &mut [Facet]) -> Result<()> {
    let own = facets.first().map_or([0.0; 3], |&facet| normal(mesh, facet));
    let Some(first) = mesh.ranks().gather_one(own)?.into_iter().find(|&first| norm(first) > 0.5) else { return Ok(()) };
    let is_bent = facets.iter().any(|&facet| norm(perpendicular(normal(mesh, facet), first)) > TOLERANCE);
    if !mesh.ranks().any(is_bent)? {
        let sign = first.into_iter().find(|x| x.abs() > 10.0 * TOLERANCE).unwrap_or(1.0);
        facets.sort_by_key(|&facet| sign * dot(normal(mesh, facet), first) < 0.0);
    }
    Ok(())
}
