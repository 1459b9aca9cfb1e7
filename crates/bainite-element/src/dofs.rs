//! Where the unknowns lie inside each kind of entity.
//!
//! The layout depends on the entity's own shape and not on the cell around it, so neighbours of any shape agree.

use crate::family::Family;
use crate::jacobi::LineRule;
use crate::shape::Shape;
use crate::vector::{AffineMap, cross};

/// An unknown: the value at a point, dotted with a direction for the vector families.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dof {
    pub point: [f64; 3],
    pub direction: DofDirection,
}

/// What a value is dotted with, in terms of the axes of the entity that holds the unknown.
#[derive(Clone, Copy, Debug)]
pub(crate) enum DofDirection {
    /// The value is a scalar.
    None,
    Axis(usize),
    /// The normal of an edge in the plane.
    EdgeNormal,
    FaceNormal,
}

impl Dof {
    pub fn scalar(point: [f64; 3]) -> Dof {
        Dof { point, direction: DofDirection::None }
    }

    /// The point and direction in the cell into which `frame` puts the entity.
    pub fn place(self, frame: &AffineMap) -> ([f64; 3], [f64; 3]) {
        let [a, b, _] = frame.axes;
        let direction = match self.direction {
            DofDirection::None => [1.0, 0.0, 0.0],
            DofDirection::Axis(axis) => frame.axes[axis],
            DofDirection::EdgeNormal => [a[1], -a[0], 0.0],
            DofDirection::FaceNormal => cross(a, b),
        };
        // Rounding can leave a coordinate just outside the cell. Adding zero turns −0 into 0.
        (frame.point(self.point).map(|x| x.clamp(0.0, 1.0) + 0.0), direction.map(|x| x + 0.0))
    }
}

/// The unknowns strictly inside `part`, an entity of a cell of `dimension`, in the coordinates of `part`.
pub(crate) fn dofs_inside(part: Shape, dimension: usize, family: Family) -> Vec<Dof> {
    let (order, own) = (family.order(), part.dimension());
    let with = |direction, points: Vec<[f64; 3]>| points.into_iter().map(move |point| Dof { point, direction });
    match family {
        Family::Serendipity(_) if own > 1 => Vec::new(),
        Family::Lagrange(_) | Family::Serendipity(_) | Family::Discontinuous(_) => {
            with(DofDirection::None, nodes_inside(part, order)).collect()
        }
        Family::RaviartThomas(_) if own + 1 < dimension => Vec::new(),
        Family::RaviartThomas(_) if own + 1 == dimension => {
            let normal = if own == 1 { DofDirection::EdgeNormal } else { DofDirection::FaceNormal };
            let open = LineRule::gauss(order).points;
            let points = if part.is_tensor() { grid(own, [&open; 3]) } else { nodes_inside(part, order + 2) };
            with(normal, points).collect()
        }
        Family::Nedelec(_) | Family::RaviartThomas(_) => {
            let is_nedelec = matches!(family, Family::Nedelec(_));
            let (open, closed) = (LineRule::gauss(order).points, inner_lobatto(order));
            let points = |axis| match part.is_tensor() {
                true => grid(own, std::array::from_fn(|i| if (i == axis) == is_nedelec { &open[..] } else { &closed })),
                false if is_nedelec => nodes_inside(part, order + 1),
                false => nodes_inside(part, order + own - 1),
            };
            (0..own).flat_map(|axis| with(DofDirection::Axis(axis), points(axis))).collect()
        }
    }
}

fn inner_lobatto(order: usize) -> Vec<f64> {
    LineRule::lobatto(order + 1).points[1..order].to_vec()
}

/// The product of the first `dimension` axes, the first running fastest.
fn grid(dimension: usize, axes: [&[f64]; 3]) -> Vec<[f64; 3]> {
    let [xs, ys, zs] = std::array::from_fn(|i| if i < dimension { axes[i] } else { &[0.0] });
    zs.iter().flat_map(|&z| ys.iter().flat_map(move |&y| xs.iter().map(move |&x| [x, y, z]))).collect()
}

/// The Lagrange nodes of an order above 0 that are strictly inside a shape.
fn nodes_inside(shape: Shape, order: usize) -> Vec<[f64; 3]> {
    let line = inner_lobatto(order);
    let mut nodes = Vec::new();
    match shape {
        Shape::Triangle | Shape::Tetrahedron => {
            let lobatto: Vec<_> = (1..=order).map(|order| LineRule::lobatto(order + 1).points).collect();
            let steps: Vec<_> = (1..order).map(|step| step as f64).collect();
            for lattice in grid(shape.dimension(), [&steps; 3]) {
                let mut index: Vec<_> = lattice[..shape.dimension()].iter().map(|&step| step as usize).collect();
                if let Some(rest @ 1..) = order.checked_sub(index.iter().sum()) {
                    index.push(rest);
                    let barycentric = recursive_node(&index, &lobatto);
                    nodes.push(std::array::from_fn(|i| if i < shape.dimension() { barycentric[i] } else { 0.0 }));
                }
            }
        }
        Shape::Wedge => {
            let base = nodes_inside(Shape::Triangle, order);
            nodes.extend(line.iter().flat_map(|&z| base.iter().map(move |&[x, y, _]| [x, y, z])));
        }
        Shape::Pyramid => {
            for (layer, &z) in line.iter().enumerate() {
                let square = nodes_inside(Shape::Quadrilateral, order - 1 - layer);
                nodes.extend(square.iter().map(|&[x, y, _]| [x + (0.5 - x) * z, y + (0.5 - y) * z, z]));
            }
        }
        _ => nodes = grid(shape.dimension(), [&line; 3]),
    }
    nodes
}

/// The barycentric coordinates of a simplex node, by Isaac's recursion (SIAM J. Sci. Comput. 42, 2020): a weighted
/// mean of the nodes that it corresponds to on each facet. `lobatto[k]` has the points of order k + 1.
fn recursive_node(index: &[usize], lobatto: &[Vec<f64>]) -> Vec<f64> {
    if index.len() == 1 {
        return vec![1.0];
    }
    let order: usize = index.iter().sum();
    let (mut mean, mut total) = (vec![0.0; index.len()], 0.0);
    for dropped in 0..index.len() {
        let weight = lobatto[order - 1][order - index[dropped]];
        let mut on_facet = recursive_node(&[&index[..dropped], &index[dropped + 1..]].concat(), lobatto);
        on_facet.insert(dropped, 0.0);
        mean.iter_mut().zip(on_facet).for_each(|(sum, coordinate)| *sum += weight * coordinate);
        total += weight;
    }
    mean.iter().map(|sum| sum / total).collect()
}
