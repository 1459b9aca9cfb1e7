//! Rotating and mirroring a cell in place.

use bainite_element::{CellType, Shape};

use crate::cells::MOST_NODES;

/// Reorders a cell's nodes so that its new corner `i` is its old corner `corners[i]`.
pub(crate) fn apply(cell_type: CellType, corners: &[u8], nodes: &mut [u32]) {
    let mut old = [0; MOST_NODES];
    old[..nodes.len()].copy_from_slice(nodes);
    for (node, &from) in nodes.iter_mut().zip(cell_type.node_permutation(corners)) {
        *node = old[usize::from(from)];
    }
}

/// The number that a facet has after [`apply`].
pub(crate) fn facet_after(shape: Shape, corners: &[u8], facet: u8) -> u8 {
    let old = shape.facets()[usize::from(facet)];
    let is_same = |new: &&[u8]| new.iter().all(|&corner| old.contains(&corners[usize::from(corner)]));
    shape.facets().iter().position(is_same).expect("a symmetry takes facets to facets") as u8
}

/// The symmetries that keep the sign of the Jacobian.
pub(crate) fn rotations(shape: Shape) -> Vec<&'static [u8]> {
    // Facets wind outwards, so a rotation takes the first directed edge of one to a directed edge of its image.
    let keeps_winding = |corners: &&[u8]| {
        let ring = shape.facets()[0];
        let image = shape.facets()[usize::from(facet_after(shape, corners, 0))];
        let old = |k: usize| corners[usize::from(image[k % image.len()])];
        match ring.len() {
            1 => image == ring,
            2 => old(0) == ring[0],
            _ => (0..ring.len()).any(|k| [old(k), old(k + 1)] == ring[..2]),
        }
    };
    shape.symmetries().iter().map(Vec::as_slice).filter(keeps_winding).collect()
}
