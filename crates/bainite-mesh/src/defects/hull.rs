//! The convex hull of a cell's vertices, and how far the cell departs from it.

use bainite_element::Shape;
use bainite_element::vector::{AXES, Triple, cross, dot, norm, perpendicular, sub, unit};

use super::boxes::OrientedBox;
use super::geometry::Geometry;
use crate::polygon::{Points, heights, longest_side, vector_area};

/// The middle of a face bulges up to twice as far as the nodes on its edges.
pub(super) const BULGE: f64 = 2.0;

pub(super) struct Hull {
    shape: Shape,
    pub points: Points,
}

/// What is measured once for a cell.
#[derive(Clone, Copy)]
pub(super) struct Measured {
    pub cell: u32,
    /// A tight box around the true cell.
    pub bounds: OrientedBox,
    /// The least width of its vertices.
    pub thickness: f64,
    /// How far warped faces and curved edges may lie from the hull.
    pub slack: f64,
}

/// Orthonormal axes, of which the first lie along a segment or a polygon.
pub(super) fn frame(points: &Points) -> [Triple; 3] {
    if points.len() == 1 {
        return AXES;
    }
    let along = unit(longest_side(points));
    let any = || AXES[if along[2].abs() < 0.9 { 2 } else { 0 }];
    let normal = unit(perpendicular(if points.len() > 2 { vector_area(points) } else { any() }, along));
    [along, cross(normal, along), normal]
}

/// How far each node that is no vertex lies from its place on the straight cell.
pub(super) fn offsets<'a>(geometry: &'a Geometry, cell: u32, points: &'a Points) -> impl Iterator<Item = Triple> + 'a {
    let (cell_type, nodes) = geometry.mesh.cell(cell as usize);
    (points.len()..nodes.len()).map(move |local| {
        let x = geometry.point(nodes[local]);
        cell_type.corner_weights().position(local, points.iter().map(|&vertex| sub(x, vertex)))
    })
}

impl Measured {
    pub fn new(geometry: &Geometry, cell: u32) -> Measured {
        let hull = Hull::new(geometry, cell);
        let (mut largest, mut most, mut warp) = (hull.points.clone(), 0.0, 0.0_f64);
        for face in hull.facets().filter(|face| face.len() > 2) {
            let area = vector_area(&face);
            let measure = norm(area);
            if face.len() == 4 {
                warp = warp.max(dot(sub(face[1], face[0]), area).abs() / measure);
            }
            if measure > most {
                (largest, most) = (face, measure);
            }
        }
        let axes = frame(&largest);
        let mut ranges = axes.map(|axis| heights(&hull.points, hull.points[0], axis));
        let thickness = ranges[..geometry.dimension].iter().map(|[low, high]| high - low).fold(f64::INFINITY, f64::min);
        let (straight, mut bend) = (ranges, 0.0_f64);
        for offset in offsets(geometry, cell, &hull.points) {
            bend = bend.max(BULGE * norm(offset));
            for k in 0..3 {
                let [low, high] = straight[k].map(|end| end + BULGE * dot(offset, axes[k]));
                ranges[k] = [ranges[k][0].min(low), ranges[k][1].max(high)];
            }
        }
        let bounds = OrientedBox::spanning(hull.points[0], axes, ranges).widened(geometry.gap_tolerance(thickness));
        Measured { cell, bounds, thickness, slack: 1.5 * warp + bend }
    }
}

impl Hull {
    #[inline]
    pub fn new(geometry: &Geometry, cell: u32) -> Hull {
        Hull { shape: geometry.mesh.cell(cell as usize).0.shape(), points: geometry.corners(cell) }
    }

    /// The faces of a solid, the sides of a polygon, or the ends of a line.
    fn facets(&self) -> impl Iterator<Item = Points> {
        self.shape.facets().iter().map(|locals| locals.iter().map(|&local| self.points[usize::from(local)]).collect())
    }

    fn edges(&self) -> impl Iterator<Item = Triple> {
        let edges = self.shape.entities(1).iter();
        edges.map(|ends| sub(self.points[usize::from(ends[1])], self.points[usize::from(ends[0])]))
    }

    /// Whether two curves or surfaces in 3D lie in one line or plane.
    pub fn is_flush_with(&self, other: &Hull, tolerance: f64) -> bool {
        let is_flat =
            |&axis: &Triple| heights(&other.points, self.points[0], axis).iter().all(|x| x.abs() <= tolerance);
        frame(&self.points)[self.shape.dimension()..].iter().all(is_flat)
    }

    /// The facets' normals: the separating axes that depend on this hull alone.
    fn normals(&self) -> impl Iterator<Item = Triple> {
        self.facets().map(|facet| match facet.len() {
            1 => longest_side(&self.points),
            2 => cross(longest_side(&facet), vector_area(&self.points)),
            _ => vector_area(&facet),
        })
    }

    /// How far one hull must move to leave the other; negative if they are apart. It may stop early at a value
    /// that is no more than `enough`.
    pub fn penetration(&self, other: &Hull, enough: f64) -> f64 {
        let of_edges = self.edges().filter(|_| self.shape.dimension() == 3);
        let of_edges = of_edges.flat_map(|edge| other.edges().map(move |second| cross(edge, second)));
        let mut least = f64::INFINITY;
        for axis in self.normals().chain(other.normals()).chain(of_edges).filter(|&axis| dot(axis, axis).is_normal()) {
            let [a, b] = [self, other].map(|hull| heights(&hull.points, self.points[0], axis));
            least = least.min((a[1] - b[0]).min(b[1] - a[0]) / norm(axis));
            if least <= enough {
                break;
            }
        }
        least
    }
}
