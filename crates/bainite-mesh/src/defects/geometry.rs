//! The mesh in units of its own size, and the maps of its cells and facets.

use bainite_element::CellType;
use bainite_element::vector::{Triple, add_scaled, combine, dot, duals, norm, scale, sub};

use crate::facets::{Corners, Facet};
use crate::mesh::Mesh;
use crate::polygon::{Points, centre_of, outward_normal};

/// Bodies touch across a gap below this share of the mesh's size, which is what single precision resolves...
const GAP_OF_MESH: f64 = 3e-7;
/// ...and below this share of the cells' thickness.
const GAP_OF_CELL: f64 = 1e-3;

/// Coordinates in which the mesh fits the unit cube, so that no test depends on its unit or its place.
pub(super) struct Geometry<'a> {
    pub mesh: &'a Mesh,
    pub dimension: usize,
    /// Whether the cells have the dimension of their space.
    pub fills_space: bool,
    /// The highest corner of the box around the mesh. The lowest is the origin.
    pub extent: Triple,
    /// The error of a coordinate.
    pub rounding: f64,
    origin: Triple,
    size: f64,
}

impl<'a> Geometry<'a> {
    pub fn new(mesh: &'a Mesh) -> Geometry<'a> {
        let ([origin, top], dimension) = (mesh.bounds(), mesh.dimension());
        let size = sub(top, origin).into_iter().fold(0.0, f64::max);
        let largest = origin.into_iter().chain(top).fold(size, |most, x| most.max(x.abs()));
        let (extent, rounding) = (scale(size.recip(), sub(top, origin)), 8.0 * f64::EPSILON * largest / size);
        Geometry { mesh, dimension, fills_space: dimension == mesh.space_dimension(), extent, rounding, origin, size }
    }

    #[inline]
    pub fn point(&self, node: u32) -> Triple {
        scale(self.size.recip(), sub(self.mesh.nodes()[node as usize], self.origin))
    }

    /// A position for the user, without the digits that only this search has put there.
    pub fn in_mesh_units(&self, point: Triple) -> Triple {
        let decimals = (12.0 - self.size.log10().ceil()).max(0.0) as usize;
        add_scaled(self.origin, self.size, point).map(|x| format!("{x:.decimals$}").parse().unwrap_or(x) + 0.0)
    }

    /// The widest gap that counts as none beside a cell of this thickness.
    pub fn gap_tolerance(&self, thickness: f64) -> f64 {
        GAP_OF_MESH.min(GAP_OF_CELL * thickness) + self.rounding
    }

    /// The vertices of a cell.
    #[inline]
    pub fn corners(&self, cell: u32) -> Points {
        self.points(self.mesh.cells.vertices(cell as usize))
    }

    pub fn normal(&self, facet: Facet) -> Triple {
        let vertices = self.points(Corners::of(&self.mesh.cells, facet).vertices());
        outward_normal(&vertices, || centre_of(&self.corners(facet.cell)))
    }

    #[inline]
    pub fn points(&self, vertices: &[u32]) -> Points {
        vertices.iter().map(|&vertex| self.point(vertex)).collect()
    }

    pub fn cell_map(&self, cell: u32) -> Map {
        let (cell_type, nodes) = self.mesh.cell(cell as usize);
        Map { cell_type, nodes: nodes.iter().map(|&node| self.point(node)).collect() }
    }

    /// `None` for the end of a line.
    pub fn facet_map(&self, facet: Facet) -> Option<Map> {
        let cell_type = self.mesh.cell(facet.cell as usize).0.facet_type(facet.local.into())?;
        Some(Map { cell_type, nodes: self.mesh.facet_nodes(facet).map(|node| self.point(node)).collect() })
    }
}

/// The map of a cell or a facet from its reference shape.
pub(super) struct Map {
    pub cell_type: CellType,
    pub nodes: Vec<Triple>,
}

impl Map {
    /// The position at a reference point, and its derivatives.
    pub fn at(&self, point: Triple) -> (Triple, [Triple; 3]) {
        let table = self.cell_type.geometry().tabulate(&[point]);
        let offset = table.position(0, self.nodes.iter().map(|&x| sub(x, self.nodes[0])));
        (add_scaled(self.nodes[0], 1.0, offset), table.jacobian(0, self.nodes.iter().copied()))
    }

    /// The reference point and the position that agree with `target` along the first `axes`, one for each dimension.
    pub fn invert(&self, target: Triple, axes: &[Triple; 3]) -> Option<(Triple, Triple)> {
        let shape = self.cell_type.shape();
        let (mut point, dimension) = (shape.centroid(), shape.dimension());
        let project = |x: Triple| [0, 1, 2].map(|k| if k < dimension { dot(x, axes[k]) } else { 0.0 });
        for _ in 0..16 {
            let (x, jacobian) = self.at(point);
            let step = duals(jacobian.map(project), dimension).map(|dual| dot(dual, project(sub(target, x))));
            point = add_scaled(point, 1.0, step);
            match norm(step) {
                ..1e-6 => return Some((point, add_scaled(x, 1.0, combine(step, jacobian)))),
                length if length.is_finite() => {}
                _ => break,
            }
        }
        None
    }
}
