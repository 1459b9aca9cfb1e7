//! The Jacobian of a cell's map at fixed reference points.

use bainite_element::CellType;

use crate::cells::MOST_NODES;
use crate::vector::{Vector, add_scaled, scale, sub};

/// The derivative of the position along each reference axis.
pub(crate) type Jacobian = [Vector; 3];

/// A cell's nodes relative to its first, in units of its own size. Nothing computed from them depends on the unit of
/// length or on the distance from the origin.
pub(crate) struct LocalNodes {
    nodes: [Vector; MOST_NODES],
    pub size: f64,
}

impl LocalNodes {
    pub fn new() -> LocalNodes {
        LocalNodes { nodes: [[0.0; 3]; MOST_NODES], size: 0.0 }
    }

    #[inline]
    pub fn load(&mut self, positions: &[Vector], cell: &[u32]) {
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
pub(crate) struct GradientTable(Vec<Vec<(usize, Vector)>>);

impl GradientTable {
    /// The points at which a cell is checked.
    pub fn samples(cell_type: CellType) -> GradientTable {
        use crate::vector::{cross, dot};
        let shape = cell_type.shape();
        let at = |corner: usize| {
            let ends = shape.entities(1).iter().filter(|edge| edge.contains(&(corner as u8)));
            let mut ends: Vec<usize> = ends.map(|edge| usize::from(edge[0] + edge[1]) - corner).collect();
            let mut axes = [[1., 0., 0.], [0., 1., 0.], [0., 0., 1.]];
            ends.truncate(3);
            ends.iter()
                .zip(&mut axes)
                .for_each(|(&end, axis)| *axis = sub(shape.corners()[end], shape.corners()[corner]));
            let sign = dot(axes[0], cross(axes[1], axes[2])).signum();
            let mut terms = Vec::new();
            for (axis, end) in ends.into_iter().enumerate() {
                let mut gradient = [0.0; 3];
                gradient[axis] = if axis == 0 { sign } else { 1.0 };
                terms.extend([(end, gradient), (corner, scale(-1.0, gradient))]);
            }
            terms
        };
        GradientTable((0..if shape.is_simplex() { 1 } else { shape.corners().len() }).map(at).collect())
    }

    #[inline]
    pub fn jacobians(&self, cell: &LocalNodes) -> impl Iterator<Item = Jacobian> {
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
pub(crate) fn oriented_measure(dimension: usize, [a, b, c]: Jacobian) -> Vector {
    use crate::vector::{cross, dot};
    match dimension {
        1 => a,
        2 => cross(a, b),
        _ => [0.0, 0.0, dot(cross(a, b), c)],
    }
}
