//! Neighbours that share vertices, and do not share whole facets.

use bainite_element::vector::{add_scaled, norm, sub};
use disjoint::DisjointSet;
use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};

use super::boundary::Boundary;
use super::contact::Contact;
use super::geometry::{Geometry, Map};
use super::{CellDefect, DefectKind};
use crate::cells::unordered_hash;
use crate::facets::{self, Corners, Facet};
use crate::polygon::{centre_of, longest_side, width};

/// A hanging node lies within this share of a facet's length from it, even on a curved interface. More is a hole.
const HANGING: f64 = 0.1;

/// Neighbours' sides may differ by this share of their width. Files round their coordinates.
const CURVATURE: f64 = 1e-3;

/// The defects among `contacts` whose facets share a vertex.
///
/// Facets in contact form patches with two flanks. If each flank has a vertex that the other lacks, the patch is a
/// crack. If only one has, that vertex is a hanging node. If neither has, the faces do not match.
pub(super) fn hanging_nodes(boundary: &Boundary, contacts: &[Contact]) -> Vec<CellDefect> {
    if contacts.is_empty() {
        return Vec::new();
    }
    // Item 2f is the flank of facet f, and 2f + 1 is the opposite one.
    let mut flanks = DisjointSet::with_len(2 * boundary.facets.len());
    for [a, b] in contacts.iter().map(|contact| contact.facets.map(|facet| 2 * facet as usize)) {
        flanks.join(a, b + 1);
        flanks.join(a + 1, b);
    }
    let flank = |facet: u32| flanks.root_of(2 * facet as usize);
    let opposite = |facet: u32| flanks.root_of(2 * facet as usize + 1);
    let uses =
        || contacts.iter().flat_map(|c| c.facets).flat_map(|f| boundary.vertices(f).iter().map(move |&v| (f, v)));
    let members: FxHashSet<_> = uses().map(|(facet, vertex)| (flank(facet), vertex)).collect();
    let mut own_vertex = FxHashMap::default();
    for (facet, vertex) in uses().filter(|&(facet, vertex)| !members.contains(&(opposite(facet), vertex))) {
        own_vertex.entry(flank(facet)).or_insert(vertex);
    }
    let is_open = |contact: &&Contact| {
        let [a, b] = contact.facets.map(|facet| norm(longest_side(&boundary.points(facet))));
        let reach = HANGING * a.max(b);
        contact.gap[1] > reach || contact.gap[0] < -reach.min(contact.depth)
    };
    let open: FxHashSet<_> = contacts.iter().filter(is_open).flat_map(|c| c.facets).map(flank).collect();
    let finding = |contact: &Contact| {
        let sides = contact.facets.map(flank);
        let (kind, position) = match sides.map(|flank| own_vertex.get(&flank)) {
            _ if open.contains(&sides[0]) => return None,
            [Some(_), Some(_)] => return None,
            [Some(&vertex), _] | [_, Some(&vertex)] => (DefectKind::HangingNode, boundary.geometry.point(vertex)),
            [None, None] => (DefectKind::MismatchedFaces, contact.position),
        };
        Some(CellDefect { kind, cells: contact.cells(boundary), position })
    };
    contacts.iter().filter_map(finding).collect()
}

/// Triangles on three vertices of a quadrilateral, however warped that is.
pub(super) fn split_quadrilaterals(boundary: &Boundary) -> Vec<CellDefect> {
    let finding = |triangle: u32| {
        let vertices @ [_, _, _] = boundary.vertices(triangle) else { return None };
        let around = vertices.iter().map(|&vertex| boundary.facets_at(vertex)).min_by_key(|facets| facets.len())?;
        let holds = |corners: &[u32]| corners.len() == 4 && vertices.iter().all(|vertex| corners.contains(vertex));
        let &quadrilateral = around.iter().find(|&&facet| holds(boundary.vertices(facet)))?;
        let cells = [triangle, quadrilateral].map(|facet| boundary.facets[facet as usize].cell);
        Some(CellDefect {
            kind: DefectKind::MismatchedFaces,
            cells,
            position: centre_of(&boundary.points(quadrilateral)),
        })
    };
    (0..boundary.facets.len() as u32).into_par_iter().with_min_len(1024).filter_map(finding).collect()
}

/// Neighbours whose maps of their common facet differ, as when only one of them is curved.
pub(super) fn curvature_gaps(geometry: &Geometry) -> Vec<CellDefect> {
    let mesh = geometry.mesh;
    if mesh.blocks().iter().all(|block| block.cell_type().order() == 1) {
        return Vec::new();
    }
    let hash = |facet: Facet| unordered_hash(mesh.facet_nodes(facet));
    facets::select_interior(&mesh.cells, mesh.nodes().len(), |[a, b]| {
        (hash(a) != hash(b)).then(|| stray_node(geometry, a, b).or_else(|| stray_node(geometry, b, a)))?
    })
}

/// A node of one side of a facet that the other side's map does not pass through.
fn stray_node(geometry: &Geometry, side: Facet, other: Facet) -> Option<CellDefect> {
    let (Map { cell_type, nodes }, map) = (geometry.facet_map(side)?, geometry.facet_map(other)?);
    let [own, theirs] = [side, other].map(|facet| Corners::of(&geometry.mesh.cells, facet));
    let corner = |k: usize| {
        let local = theirs.vertices().iter().position(|&vertex| vertex == own.vertices()[k]);
        cell_type.shape().corners()[local.unwrap_or(0)]
    };
    // The reference shapes differ by an affine map, which the first, second and last corners fix.
    let [origin, first, last] = [0, 1, own.vertices().len() - 1].map(corner);
    let reach = CURVATURE * width(&geometry.points(own.vertices())) + geometry.rounding;
    let (&position, _) =
        nodes.iter().zip(cell_type.reference_nodes()).skip(own.vertices().len()).find(|&(&x, at)| {
            let point = add_scaled(add_scaled(origin, at[0], sub(first, origin)), at[1], sub(last, origin));
            norm(sub(map.at(point).0, x)) > reach
        })?;
    Some(CellDefect { kind: DefectKind::MismatchedCurvature, cells: [side.cell, other.cell], position })
}
