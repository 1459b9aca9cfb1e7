//! The Jacobian of a cell's map at fixed reference points.

use bainite_element::vector::{Triple, add_scaled, cross, dot, norm, scale, sub};
use bainite_element::{CellType, Shape};

use crate::cells::MOST_NODES;

/// A cell's nodes relative to its first, in units of its own size. Nothing computed from them depends on the unit of
/// length or on the distance from the origin.
pub(crate) struct LocalNodes {
    nodes: [Triple; MOST_NODES],
    pub size: f64,
}

impl LocalNodes {
    pub fn new() -> LocalNodes {
        LocalNodes { nodes: [[0.0; 3]; MOST_NODES], size: 0.0 }
    }

    #[inline]
    pub fn load(&mut self, positions: &[Triple], cell: &[u32]) {
        let origin = positions[cell[0] as usize];
        let mut size = 0.0;
        for (local, &node) in self.nodes.iter_mut().zip(cell).skip(1) {
            *local = sub(positions[node as usize], origin);
            size += local[0].abs() + local[1].abs() + local[2].abs();
        }
        self.size = size / (cell.len() - 1) as f64;
        let inverse = 1.0 / self.size;
        self.nodes[1..cell.len()].iter_mut().for_each(|local| *local = scale(inverse, *local));
    }
}

/// The nonzero gradients of a cell type's shape functions at some points.
pub(crate) struct GradientTable(Vec<Vec<(usize, Triple)>>);

impl GradientTable {
    pub fn new(cell_type: CellType, points: &[Triple]) -> GradientTable {
        let table = cell_type.geometry().tabulate(points);
        // The first node is the origin of the local coordinates.
        let terms = |point| (1..cell_type.node_count()).map(move |node| (point, node));
        let term = |(point, node)| Some((node, table.gradient(point, node, 0))).filter(|term| norm(term.1) > 1e-13);
        GradientTable((0..points.len()).map(|point| terms(point).filter_map(term).collect()).collect())
    }

    /// The points at which a cell is checked: those that decide for a linear cell, or a lattice twice as fine as the nodes.
    pub fn samples(cell_type: CellType) -> GradientTable {
        GradientTable::lattice(cell_type, 2)
    }

    /// The points at which a distorted cell is checked as well.
    pub fn fine_samples(cell_type: CellType) -> GradientTable {
        GradientTable::lattice(cell_type, if cell_type.shape().dimension() == 3 { 6 } else { 16 })
    }

    fn lattice(cell_type: CellType, refinement: usize) -> GradientTable {
        let shape = cell_type.shape();
        let steps = match cell_type {
            CellType::Line2 | CellType::Tri3 | CellType::Tet4 => {
                return GradientTable::new(cell_type, &[shape.centroid()]);
            }
            CellType::Quad4 | CellType::Pyramid5 => 1,
            _ => refinement * cell_type.order(),
        };
        let side = steps + 1;
        let point = |index: usize| [1, side, side * side].map(|stride| (index / stride % side) as f64 / steps as f64);
        // A pyramid's map has no derivative at the apex.
        let is_smooth = |point: &Triple| shape != Shape::Pyramid || point[2] < 1.0;
        let lattice = (0..side.pow(3)).map(point).filter(|&point| shape.contains(point, 1e-12));
        GradientTable::new(cell_type, &lattice.filter(is_smooth).collect::<Vec<_>>())
    }

    /// At each point: the derivative of the position along each reference axis.
    #[inline]
    pub fn jacobians(&self, cell: &LocalNodes) -> impl Iterator<Item = [Triple; 3]> {
        self.0.iter().map(|terms| {
            terms.iter().fold([[0.0; 3]; 3], |[a, b, c], &(node, gradient)| {
                let x = cell.nodes[node];
                [add_scaled(a, gradient[0], x), add_scaled(b, gradient[1], x), add_scaled(c, gradient[2], x)]
            })
        })
    }
}

/// The tangent of a curve, the normal of a surface, or a solid's determinant along z. Its length is the local ratio of
/// measures.
#[inline]
pub(crate) fn oriented_measure(dimension: usize, [a, b, c]: [Triple; 3]) -> Triple {
    match dimension {
        1 => a,
        2 => cross(a, b),
        _ => [0.0, 0.0, dot(cross(a, b), c)],
    }
}
