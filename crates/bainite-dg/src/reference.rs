//! The matrices of the reference cell.

use bainite_element::{Dense, Element, Family, Quadrature, Shape};
use bainite_error::Result;

/// The ways to lay one face on another: corner `i` meets corner `ORIENTATIONS[orientation][i]`. An edge has the first
/// two.
pub(crate) const ORIENTATIONS: [[usize; 3]; 6] = [[0, 1, 2], [1, 0, 2], [0, 2, 1], [2, 0, 1], [1, 2, 0], [2, 1, 0]];

pub(crate) struct Reference {
    pub shape: Shape,
    pub order: usize,
    pub dimension: usize,
    pub element: Element,
    /// The element that interpolates the fluxes. The matrices' columns have its nodes.
    pub flux_element: Element,
    /// The number of nodes on a face.
    pub face_len: usize,
    /// The number of the fluxes' nodes on a face.
    pub flux_face_len: usize,
    /// By face: the reference points of the fluxes' nodes on it.
    pub flux_face_points: Vec<[f64; 3]>,
    /// The shape functions of a face's nodes, with a row for each of the fluxes' nodes on it.
    pub face_shapes: Dense,
    /// By face, orientation and the number of a node on the other side: the cell's node that it meets.
    pub face_nodes: Vec<u32>,
    mass: Dense,
    /// By axis: M⁻¹ ∫ ∂φᵢ ψⱼ, where M is the mass matrix and the ψ interpolate the fluxes.
    pub derivatives: Vec<Dense>,
    /// By face: M⁻¹ ∫ φᵢ ψₖ over it.
    pub lifts: Vec<Dense>,
}

/// The shape functions at some points, a row for each point.
pub(crate) fn values(element: &Element, points: &[[f64; 3]]) -> Dense {
    let table = element.tabulate(points);
    Dense::from_fn(points.len(), element.len(), |q, i| table.value(q, i, 0))
}

/// The corners of a face, in ascending order. As cells' vertices are sorted, neighbours then meet in orientation 0.
pub(crate) fn face_corners(shape: Shape, face: usize) -> Vec<usize> {
    let mut corners: Vec<_> = shape.facets()[face].iter().map(|&corner| usize::from(corner)).collect();
    corners.sort_unstable();
    corners
}

fn face_nodes(shape: Shape, element: &Element) -> Vec<u32> {
    let (points, dimension) = (element.points(), shape.dimension());
    let weight = |node: usize, corner: usize| match corner {
        0 => 1.0 - points[node].iter().sum::<f64>(),
        _ => points[node][corner - 1],
    };
    let (mut nodes, first) = (Vec::new(), face_corners(shape, 0));
    for corners in (0..=dimension).map(|face| face_corners(shape, face)) {
        for orientation in ORIENTATIONS {
            let orientation =
                if orientation[..dimension].iter().all(|&k| k < dimension) { orientation } else { ORIENTATIONS[0] };
            // The nodes of a simplex are symmetric, so face 0 is the pattern of all faces.
            for &pattern in element.facet_dofs(0) {
                let gap = |node: usize| -> f64 {
                    let along = |i: usize| weight(node, corners[orientation[i]]) - weight(pattern, first[i]);
                    (0..dimension).map(|i| along(i).abs()).sum()
                };
                nodes.extend((0..points.len()).min_by(|&a, &b| gap(a).total_cmp(&gap(b))).map(|node| node as u32));
            }
        }
    }
    nodes
}

impl Reference {
    pub fn new(shape: Shape, order: usize, flux_order: usize) -> Result<Reference> {
        let flux_element = Element::new(shape, Family::Discontinuous(flux_order))?;
        let element = Element::new(shape, Family::Discontinuous(order))?;
        let (len, dimension) = (element.len(), shape.dimension());
        let [face_len, flux_face_len] = [&element, &flux_element].map(|element| element.facet_dofs(0).len());
        let rule = Quadrature::gauss(shape, order + flux_order)?;
        let table = element.tabulate(rule.points());
        let weighted = |element: &Element| {
            let values = values(element, rule.points());
            Dense::from_fn(rule.len(), element.len(), |q, j| rule.weights()[q] * values[(q, j)])
        };
        let mass = Dense::from_fn(len, rule.len(), |i, q| table.value(q, i, 0)).times(&weighted(&element));
        let weighted = weighted(&flux_element);
        let derivative =
            |axis| mass.solve(Dense::from_fn(len, rule.len(), |i, q| table.derivative(q, i, 0, axis)).times(&weighted));
        let derivatives = (0..dimension).map(derivative).collect();

        let [face_nodes, flux_nodes] = [&element, &flux_element].map(|element| face_nodes(shape, element));
        let on_face = |face: usize| &flux_nodes[face * ORIENTATIONS.len() * flux_face_len..][..flux_face_len];
        let rule = Quadrature::gauss(shape.facet_shape(0), order + flux_order)?;
        let lift = |face: usize| {
            let points: Vec<_> = rule.points().iter().map(|&point| shape.facet_point(face, point)).collect();
            let all = values(&flux_element, &points);
            let entry = |q: usize, k: usize| rule.weights()[q] * all[(q, on_face(face)[k] as usize)];
            mass.solve(values(&element, &points).transpose().times(&Dense::from_fn(rule.len(), flux_face_len, entry)))
        };
        let lifts = (0..=dimension).map(lift).collect();
        let flux_face_points: Vec<_> =
            (0..=dimension).flat_map(on_face).map(|&node| flux_element.points()[node as usize]).collect();
        let all = values(&element, &flux_face_points[..flux_face_len]);
        let face_shapes = Dense::from_fn(flux_face_len, face_len, |k, j| all[(k, face_nodes[j] as usize)]);
        Ok(Reference {
            shape,
            order,
            dimension,
            element,
            flux_element,
            face_len,
            flux_face_len,
            flux_face_points,
            face_shapes,
            face_nodes,
            mass,
            derivatives,
            lifts,
        })
    }

    /// Whether the fluxes have nodes of their own.
    pub fn is_dealiased(&self) -> bool {
        self.flux_face_len > self.face_len
    }

    /// The number of nodes.
    pub fn len(&self) -> usize {
        self.element.len()
    }

    /// The matrix that multiplies the orthogonal modes of each degree by `damping` of that degree.
    pub fn filter(&self, damping: impl Fn(usize) -> f64) -> Result<Dense> {
        let len = self.len();
        let mut filter = Dense::from_fn(len, len, |i, j| if i == j { damping(self.order) } else { 0.0 });
        for degree in 0..self.order {
            let basis = values(&Element::new(self.shape, Family::Discontinuous(degree))?, self.element.points());
            let moments = basis.transpose().times(&self.mass);
            let projection = basis.times(&moments.times(&basis).solve(moments));
            let share = damping(degree) - damping(degree + 1);
            filter = Dense::from_fn(len, len, |i, j| filter[(i, j)] + share * projection[(i, j)]);
        }
        Ok(filter)
    }
}
