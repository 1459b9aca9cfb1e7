//! The side from which the facets of a flat section are seen.

use bainite_element::vector::{Triple, dot, norm, perpendicular, sub, unit};
use bainite_error::Result;

use crate::facets::Facet;
use crate::mesh::Mesh;

/// Angles below this come from the rounding of a file's coordinates.
const TOLERANCE: f64 = 1e-4;

/// The outward unit normal of the line or plane through a facet's first vertices.
pub(crate) fn normal(mesh: &Mesh, facet: Facet) -> Triple {
    let (cell_type, nodes) = mesh.cell(facet.cell as usize);
    let vertices = cell_type.shape().facets()[usize::from(facet.local)];
    let vertex = |k: usize| mesh.nodes()[nodes[usize::from(vertices[k])] as usize];
    let (mut outward, mut tangent) = (sub(vertex(0), mesh.cell_centre(facet.cell as usize)), [0.0; 3]);
    for k in 1..mesh.dimension() {
        tangent = unit(perpendicular(sub(vertex(k), vertex(0)), tangent));
        outward = perpendicular(outward, tangent);
    }
    unit(outward)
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
