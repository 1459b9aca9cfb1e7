//! How cells that share an edge or a face agree on the order of its unknowns.

use crate::dofs::Dof;
use crate::shape::{Shape, coincide};

/// For each unknown of an entity: its index in the canonical order, and whether its sign flips.
pub(crate) type Transform = Vec<(usize, bool)>;

#[doc(hidden)]
impl Shape {
    /// The positions of an edge's or face's corners in the order that all cells agree on, given their distinct ranks.
    ///
    /// A simplex is sorted. A quadrilateral starts at its lowest corner and goes on to the lower of its neighbours.
    ///
    /// # Panics
    /// If there is not one rank a corner, or for a solid other than the tetrahedron.
    pub fn canonical_corners(self, ranks: &[u32]) -> Vec<u8> {
        assert_eq!(ranks.len(), self.corners().len(), "there is one rank a corner");
        assert!(self.is_simplex() || self == Shape::Quadrilateral, "a {self} is not shared by cells");
        let rank = |corner: u8| ranks[usize::from(corner)];
        let mut corners: Vec<_> = (0..ranks.len() as u8).collect();
        corners.sort_by_key(|&corner| rank(corner));
        if self == Shape::Quadrilateral {
            let first = corners[0];
            let step = if rank((first + 1) % 4) < rank((first + 3) % 4) { 1 } else { 3 };
            corners = (0..4).map(|k| (first + k * step) % 4).collect();
        }
        corners
    }
}

/// The transform of an entity for each of its symmetries, where that is a signed permutation.
///
/// `corners` are the entity's in the cell, `layout` its unknowns in its own coordinates, and `local` those
/// unknowns as the cell places them.
pub(crate) fn transforms(
    (shape, part): (Shape, Shape),
    corners: &[u8],
    layout: &[Dof],
    local: &[([f64; 3], [f64; 3])],
) -> Vec<Option<Transform>> {
    let transform = |symmetry: &Vec<u8>| {
        let permuted: Vec<_> = symmetry.iter().map(|&k| corners[usize::from(k)]).collect();
        let frame = shape.frame(part, &permuted);
        let canonical: Vec<_> = layout.iter().map(|dof| dof.place(&frame)).collect();
        let find = |&(point, direction): &([f64; 3], [f64; 3])| {
            let parallel = |other: [f64; 3]| other == direction || other == direction.map(|x| -x);
            let index = canonical.iter().position(|&(p, d)| coincide(p, point) && parallel(d))?;
            Some((index, canonical[index].1 != direction))
        };
        local.iter().map(find).collect()
    };
    part.symmetries().iter().map(transform).collect()
}
