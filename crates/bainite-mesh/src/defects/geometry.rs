//! The mesh in units of its own size, and the maps of its cells and facets.

use bainite_element::CellType;
use bainite_element::vector::{add_scaled, cross, dot, norm, scale, sub};

use crate::facets::Facet;
use crate::mesh::Mesh;
use crate::triple::Triple;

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

    #[inline]
    pub fn vertices(&self, cell: u32) -> &'a [u32] {
        let (cell_type, nodes) = self.mesh.cell(cell as usize);
        &nodes[..cell_type.shape().corners().len()]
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

/// The vertices of a cell or a polygon, on the stack.
#[derive(Clone, Copy, Default)]
pub(super) struct Points {
    all: [Triple; 8],
    count: usize,
}

impl Points {
    /// Rounding can give a clipped polygon more than eight vertices. Those coincide with others, and are dropped.
    #[inline]
    pub fn push(&mut self, point: Triple) {
        if let Some(slot) = self.all.get_mut(self.count) {
            (*slot, self.count) = (point, self.count + 1);
        }
    }

    #[inline]
    pub fn centre(&self) -> Triple {
        let offsets = self.iter().fold([0.0; 3], |sum, &x| add_scaled(sum, 1.0, sub(x, self[0])));
        add_scaled(self[0], (self.count as f64).recip(), offsets)
    }

    /// The least and the greatest height along `axis`, above `origin`.
    #[inline]
    pub fn range(&self, origin: Triple, axis: Triple) -> [f64; 2] {
        let heights = self.iter().map(|&x| dot(sub(x, origin), axis));
        heights.fold([f64::INFINITY, f64::NEG_INFINITY], |[low, high], x| [low.min(x), high.max(x)])
    }

    /// The normal of a polygon, as long as its area is large.
    #[inline]
    pub fn area(&self) -> Triple {
        let triangle = |k: usize| cross(sub(self[k - 1], self[0]), sub(self[k], self[0]));
        (2..self.count).fold([0.0; 3], |sum, k| add_scaled(sum, 0.5, triangle(k)))
    }

    /// The start and the end of each side of a polygon.
    pub fn sides(&self) -> impl Iterator<Item = [Triple; 2]> + '_ {
        (0..self.count).map(|k| [self[k], self[if k + 1 == self.count { 0 } else { k + 1 }]])
    }

    /// The longest side of a polygon, as a vector.
    #[inline]
    pub fn longest_side(&self) -> Triple {
        let longer = |a: Triple, b: Triple| if dot(b, b) > dot(a, a) { b } else { a };
        self.sides().map(|[from, to]| sub(to, from)).fold([0.0; 3], longer)
    }

    /// The length of a segment, or the area of a polygon.
    pub fn measure(&self) -> f64 {
        norm(if self.count == 2 { self.longest_side() } else { self.area() })
    }

    /// The length of a segment, or the mean width of a polygon across its longest side.
    pub fn width(&self) -> f64 {
        self.measure() / if self.count > 2 { norm(self.longest_side()) } else { 1.0 }
    }
}

impl std::ops::Deref for Points {
    type Target = [Triple];

    #[inline]
    fn deref(&self) -> &[Triple] {
        &self.all[..self.count]
    }
}

impl FromIterator<Triple> for Points {
    #[inline]
    fn from_iter<I: IntoIterator<Item = Triple>>(points: I) -> Points {
        let mut list = Points::default();
        points.into_iter().for_each(|point| list.push(point));
        list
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
        let (mut offset, mut jacobian) = ([0.0; 3], [[0.0; 3]; 3]);
        for (node, &x) in self.nodes.iter().enumerate().skip(1) {
            let (x, gradient) = (sub(x, self.nodes[0]), table.gradient(0, node, 0));
            offset = add_scaled(offset, table.value(0, node, 0), x);
            jacobian = [0, 1, 2].map(|axis| add_scaled(jacobian[axis], gradient[axis], x));
        }
        (add_scaled(self.nodes[0], 1.0, offset), jacobian)
    }

    /// The reference point and the position that agree with `target` along the first `axes`, one for each dimension.
    pub fn invert(&self, target: Triple, axes: &[Triple; 3]) -> Option<(Triple, Triple)> {
        let shape = self.cell_type.shape();
        let (mut point, dimension) = (shape.centroid(), shape.dimension());
        let project = |x: Triple| [0, 1, 2].map(|k| if k < dimension { dot(x, axes[k]) } else { 0.0 });
        for _ in 0..16 {
            let (x, jacobian) = self.at(point);
            let column = |k: usize| if k < dimension { project(jacobian[k]) } else { super::boxes::AXES[k] };
            let ([a, b, c], residual) = ([0, 1, 2].map(column), project(sub(target, x)));
            let step = [cross(b, c), cross(c, a), cross(a, b)].map(|dual| dot(dual, residual) / dot(a, cross(b, c)));
            point = add_scaled(point, 1.0, step);
            match norm(step) {
                ..1e-6 => return Some((point, (0..3).fold(x, |x, k| add_scaled(x, step[k], jacobian[k])))),
                length if length.is_finite() => {}
                _ => break,
            }
        }
        None
    }
}
