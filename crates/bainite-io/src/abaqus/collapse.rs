//! Bricks and quadrilaterals that repeat nodes to stand for another shape.

use bainite_element::CellType::{self, *};

/// A type, what it can collapse to, and the corner that each of its corners becomes.
const PATTERNS: [(CellType, CellType, &[u8]); 9] = [
    (Quad4, Tri3, &[0, 1, 2, 2]),
    (Quad8, Tri6, &[0, 1, 2, 2]),
    (Hex8, Wedge6, &[0, 1, 2, 2, 3, 4, 5, 5]),
    (Hex20, Wedge15, &[0, 1, 2, 2, 3, 4, 5, 5]),
    (Hex8, Pyramid5, &[0, 1, 2, 3, 4, 4, 4, 4]),
    (Hex20, Pyramid13, &[0, 1, 2, 3, 4, 4, 4, 4]),
    (Hex8, Tet4, &[0, 1, 2, 2, 3, 3, 3, 3]),
    (Hex20, Tet10, &[0, 1, 2, 2, 3, 3, 3, 3]),
    (Wedge6, Tet4, &[0, 1, 2, 3, 3, 3]),
];

/// Whether a cell has the shape of its type.
pub(super) fn is_whole(cell_type: CellType, nodes: &[u32]) -> bool {
    cell_type.shape().is_simplex() || is_distinct(&nodes[..cell_type.shape().corners().len()])
}

/// Rewrites a collapsed cell as the shape that it has, and returns its type. Any other cell stays as it is.
pub(super) fn simplify(cell_type: CellType, nodes: &mut Vec<u32>) -> CellType {
    if is_whole(cell_type, nodes) {
        return cell_type;
    }
    for (_, simpler, corners) in PATTERNS.into_iter().filter(|pattern| pattern.0 == cell_type) {
        let Some(images) = images(cell_type, simpler, corners) else { continue };
        for symmetry in cell_type.shape().symmetries() {
            let turned: Vec<_> = cell_type.node_permutation(symmetry).iter().map(|&i| nodes[usize::from(i)]).collect();
            let mut fewer = vec![0; simpler.node_count()];
            images.iter().zip(&turned).for_each(|(&image, &node)| fewer[image] = node);
            if images.iter().zip(&turned).all(|(&image, &node)| fewer[image] == node) && is_distinct(&fewer) {
                *nodes = fewer;
                return simpler;
            }
        }
    }
    cell_type
}

fn is_distinct(nodes: &[u32]) -> bool {
    (1..nodes.len()).all(|i| !nodes[..i].contains(&nodes[i]))
}

/// The node of `simpler` that each corner and mid-edge node becomes.
fn images(cell_type: CellType, simpler: CellType, corners: &[u8]) -> Option<Vec<usize>> {
    let of_edge = |edge: &&[u8]| match [0, 1].map(|end| corners[usize::from(edge[end])]) {
        [a, b] if a == b => Some(a.into()),
        [a, b] => {
            let position = simpler.shape().entities(1).iter().position(|edge| edge.contains(&a) && edge.contains(&b));
            Some(simpler.shape().corners().len() + position?)
        }
    };
    let of_corners = corners.iter().map(|&corner| Some(corner.into()));
    of_corners.chain(cell_type.shape().entities(1).iter().map(of_edge)).take(cell_type.node_count()).collect()
}
