//! Cells that fill the same region.

use rayon::prelude::*;

use super::bodies::Bodies;
use super::boundary::{self, Boundary};
use super::boxes::{AXES, OrientedBox, Tree};
use super::geometry::Geometry;
use super::hull::{self, Hull, Size, frame};
use super::{DefectKind, Finding};
use crate::facets::{self, Corners, Facet};
use crate::vector::{Vector, add_scaled, dot, norm, sub};

/// Cells that overlap by less than this share of their thickness only touch. Files round their coordinates.
const SHALLOW: f64 = 0.01;

/// Facets that differ by more than about 60° meet at an edge of the body, and not on a smooth surface.
const SMOOTH: f64 = 0.49;

/// A curved facet misses a smooth surface by less than this share of what a straight one does.
const CURVED: f64 = 0.05;

/// An overlap that may yet be no more than the faceting of a curved interface.
#[derive(Clone, Copy)]
pub(super) struct Suspect {
    cells: [u32; 2],
    /// How far the cells overlap beyond what their own shapes explain.
    depth: f64,
    position: Vector,
}

/// A cell with its measures.
#[derive(Clone, Copy)]
pub(super) struct Measured<'a> {
    pub cell: u32,
    pub bounds: &'a OrientedBox,
    pub size: Size,
}

/// Compares the hulls of two cells. With `is_thorough`, curved cells whose hulls tell nothing are probed at points.
pub(super) fn between(geometry: &Geometry, [a, b]: [Measured; 2], is_thorough: bool) -> Option<Suspect> {
    let (cells, hulls) = ([a.cell, b.cell], [a, b].map(|own| Hull::new(geometry, own.cell)));
    let (thickness, slack) = (a.size.thickness.min(b.size.thickness), a.size.slack + b.size.slack);
    let shallow = SHALLOW * thickness + geometry.rounding;
    if !geometry.fills_space && !hulls[0].is_flush_with(&hulls[1], geometry.gap_tolerance(thickness)) {
        return None;
    }
    let depth = hulls[0].penetration(&hulls[1], shallow + slack) - shallow - slack;
    if depth > 0.0 {
        let (small, large) = if norm(a.bounds.half) < norm(b.bounds.half) { (a, b) } else { (b, a) };
        return Some(Suspect { cells, depth, position: large.bounds.nearest(small.bounds.centre) });
    }
    if !is_thorough || slack <= shallow || hulls[0].penetration(&hulls[1], -slack) <= -slack {
        return None;
    }
    let probe = |[guest, host]: [Measured; 2]| {
        let map = geometry.cell_map(guest.cell);
        let shape = map.cell_type.shape();
        let inside = shape.corners().iter().map(|&corner| add_scaled(corner, 0.25, sub(shape.centroid(), corner)));
        let mut points = [shape.centroid()].into_iter().chain(inside).map(|point| map.at(point).0);
        points.find(|&x| holds(geometry, host.cell, host.bounds, x))
    };
    probe([a, b]).or_else(|| probe([b, a])).map(|position| Suspect { cells, depth: 0.0, position })
}

fn point_box(x: Vector) -> OrientedBox {
    OrientedBox { centre: x, axes: AXES, half: [0.0; 3] }
}

/// Whether a point lies in a cell, on its true geometry.
fn holds(geometry: &Geometry, cell: u32, bounds: &OrientedBox, x: Vector) -> bool {
    bounds.meets(&point_box(x)) && {
        let map = geometry.cell_map(cell);
        let is_on =
            |found: Vector| geometry.fills_space || norm(sub(found, x)) <= geometry.gap_tolerance(norm(bounds.half));
        map.invert(x, &bounds.axes).is_some_and(|(at, found)| map.cell_type.shape().contains(at, 1e-6) && is_on(found))
    }
}

/// The bodies that lie so deep in another that their boundaries are nowhere close. One point of each tells.
pub(super) fn buried_bodies(boundary: &Boundary, bodies: &Bodies) -> Vec<Suspect> {
    let geometry = boundary.geometry;
    let is_outermost = |x: &Vector| {
        let is_at_end = |k: usize| x[k].min(geometry.extent[k] - x[k]) <= geometry.rounding;
        (0..3).any(|k| geometry.extent[k] > geometry.rounding && is_at_end(k))
    };
    let mut candidates: Vec<(u32, bool)> = (0..)
        .zip(boundary.facets)
        .map(|(index, facet)| (bodies.of(facet.cell), !boundary.points(index).iter().any(is_outermost)))
        .collect();
    candidates.par_sort_unstable();
    candidates.dedup_by_key(|candidate| candidate.0);
    let guests: Vec<u32> = candidates.into_iter().filter(|candidate| candidate.1).map(|inner| inner.0).collect();
    if guests.is_empty() {
        return Vec::new();
    }
    let centre = |&cell: &u32| {
        let map = geometry.cell_map(cell);
        point_box(map.at(map.cell_type.shape().centroid()).0).widened(geometry.rounding)
    };
    let tree = Tree::new(guests.par_iter().map(centre).collect());
    let hosted = |cell: u32| {
        let (hull, mut found, mut bounds) = (Hull::new(geometry, cell), Vec::new(), None);
        let bend = hull::offsets(geometry, cell, &hull.points).map(norm).fold(0.0, f64::max);
        tree.near(&OrientedBox::around(&hull.points, AXES).widened(hull::BULGE * bend), &mut |guest| {
            let (position, bounds) =
                (tree.boxes[guest].centre, bounds.get_or_insert_with(|| hull.measure(geometry, cell).0));
            if guests[guest] != bodies.of(cell) && holds(geometry, cell, bounds, position) {
                found.push(Suspect { cells: [cell, guests[guest]], depth: 0.0, position });
            }
        });
        found
    };
    (0..geometry.mesh.cell_count() as u32).into_par_iter().with_min_len(4096).flat_map_iter(hosted).collect()
}

/// The cells of a curve or a surface in 3D that lie on a neighbour. Having no orientation, they pass as a mesh.
pub(super) fn folded_sheets(geometry: &Geometry) -> Vec<Suspect> {
    let mesh = geometry.mesh;
    let normal =
        |facet: Facet| boundary::normal(geometry, facet, &geometry.points(Corners::of(&mesh.cells, facet).vertices()));
    facets::select_interior(&mesh.cells, mesh.nodes().len(), |[a, b]| {
        (dot(normal(a), normal(b)) > 0.9).then(|| {
            let measures =
                [a, b].map(|facet| (facet.cell, Hull::new(geometry, facet.cell).measure(geometry, facet.cell)));
            between(
                geometry,
                measures.each_ref().map(|(cell, (bounds, size))| Measured { cell: *cell, bounds, size: *size }),
                false,
            )
        })?
    })
}

/// How far a facet may stand proud of the smooth, concave surface on which its vertices lie.
fn sagitta(boundary: &Boundary, facet: u32) -> f64 {
    let (own, points) = (boundary.normals[facet as usize], boundary.points(facet));
    let mut rise = 0.0_f64;
    for (&vertex, &x) in boundary.vertices(facet).iter().zip(points.iter()) {
        let normals = boundary.facets_at(vertex).iter().map(|&other| boundary.normals[other as usize]);
        rise = normals.filter(|&n| dot(n, own) > SMOOTH).map(|n| points.range(x, n)[1]).fold(rise, f64::max);
    }
    // A chord L that turns by θ to the next rises L sin θ above it, and has a sagitta of L θ / 8. This allows twice that.
    let is_curved = boundary.geometry.mesh.cell(boundary.facets[facet as usize].cell as usize).0.order() > 1;
    0.25 * rise * if is_curved { curved_share(boundary, facet, rise) } else { 1.0 }
}

/// The share of a chord's sagitta that is left to a facet of higher order. Meshers also leave such facets straight.
fn curved_share(boundary: &Boundary, facet: u32, rise: f64) -> f64 {
    let (own, origin) = (boundary.normals[facet as usize], boundary.points(facet)[0]);
    let nodes = boundary.geometry.mesh.facet_nodes(boundary.facets[facet as usize]);
    let bend =
        nodes.skip(boundary.vertices(facet).len()).map(|node| dot(sub(boundary.geometry.point(node), origin), own));
    if bend.fold(0.0, f64::min) < -0.02 * rise { CURVED } else { 1.0 }
}

/// Tells overlaps from the lenses in which two different facetings of one curved interface cross. Between separate
/// bodies those are contact, and within one they are a crack.
pub(super) fn judge(boundary: &Boundary, bodies: &Bodies, suspects: &[Suspect]) -> Vec<Finding> {
    if suspects.is_empty() {
        return Vec::new();
    }
    let geometry = boundary.geometry;
    let lens = |facet: u32| {
        let (sagitta, points) = (sagitta(boundary, facet), boundary.points(facet));
        (sagitta > geometry.rounding).then(|| {
            let cell = boundary.facets[facet as usize].cell;
            let bend = Hull::new(geometry, cell).measure(geometry, cell).1.slack;
            (OrientedBox::around(&points, frame(&points)).widened(sagitta + bend), sagitta)
        })
    };
    let (boxes, sagittas): (Vec<_>, Vec<_>) =
        (0..boundary.facets.len() as u32).into_par_iter().filter_map(lens).unzip();
    let lenses = Tree::new(boxes);
    let finding = |&Suspect { cells, depth, position }: &Suspect| {
        let [a, b] = cells.map(|cell| Hull::new(geometry, cell).measure(geometry, cell));
        // A probe lies at least so deep in its own cell.
        let depth = if depth > 0.0 { depth } else { 0.05 * a.1.thickness.min(b.1.thickness) };
        let mut is_faceting = false;
        lenses.near(&a.0, &mut |lens| is_faceting |= depth <= sagittas[lens] && lenses.boxes[lens].meets(&b.0));
        let kind = if is_faceting { DefectKind::TouchingBodies } else { DefectKind::Overlap };
        (!is_faceting || bodies.of(cells[0]) != bodies.of(cells[1])).then_some(Finding { kind, cells, position })
    };
    suspects.par_iter().filter_map(finding).collect()
}
