//! Points of one cell that lie in another, on the true geometry of both.

use bainite_element::vector::{AXES, Triple, add_scaled, norm, sub};
use rayon::prelude::*;

use super::boundary::{Bodies, Boundary};
use super::boxes::{OrientedBox, Tree};
use super::geometry::Geometry;
use super::hull::{self, Measured};
use super::overlap::Suspect;

fn point_box(x: Triple) -> OrientedBox {
    OrientedBox { centre: x, axes: AXES, half: [0.0; 3] }
}

fn holds(geometry: &Geometry, host: &Measured, x: Triple) -> bool {
    host.bounds.meets(&point_box(x)) && {
        let (map, reach) = (geometry.cell_map(host.cell), geometry.gap_tolerance(host.thickness));
        let is_on = |found: Triple| geometry.fills_space || norm(sub(found, x)) <= reach;
        let found = map.invert(x, &host.bounds.axes);
        found.is_some_and(|(at, found)| map.cell_type.shape().contains(at, 1e-9) && is_on(found))
    }
}

/// Probes two cells with each other's centre, and with a point near each corner.
pub(super) fn between(geometry: &Geometry, [a, b]: [&Measured; 2]) -> Option<Suspect> {
    let probe = |guest: &Measured, host: &Measured| {
        let map = geometry.cell_map(guest.cell);
        let shape = map.cell_type.shape();
        let inside = shape.corners().iter().map(|&corner| add_scaled(corner, 0.25, sub(shape.centroid(), corner)));
        let mut points = [shape.centroid()].into_iter().chain(inside).map(|point| map.at(point).0);
        points.find(|&x| holds(geometry, host, x))
    };
    probe(a, b).or_else(|| probe(b, a)).map(|position| Suspect { cells: [a.cell, b.cell], depth: None, position })
}

/// A cell of each body that may lie wholly in another, since it does not reach the box around the mesh.
pub(super) fn inner_bodies(boundary: &Boundary, bodies: &Bodies) -> Vec<u32> {
    let geometry = boundary.geometry;
    let is_outermost = |x: &Triple| {
        let is_at_end = |k: usize| x[k].min(geometry.extent[k] - x[k]) <= geometry.rounding;
        (0..3).any(|k| geometry.extent[k] > geometry.rounding && is_at_end(k))
    };
    let mut is_inner = rustc_hash::FxHashMap::default();
    for (index, facet) in (0..).zip(boundary.facets) {
        let so_far = is_inner.entry(bodies.of(facet.cell)).or_insert(true);
        *so_far = *so_far && !boundary.points(index).iter().any(is_outermost);
    }
    is_inner.into_iter().filter(|body| body.1).map(|body| body.0).collect()
}

/// Looks for the centre of each of the `guests` in all other cells.
pub(super) fn locate(geometry: &Geometry, mut guests: Vec<u32>) -> Vec<Suspect> {
    guests.par_sort_unstable();
    guests.dedup();
    let centre = |&cell: &u32| {
        let map = geometry.cell_map(cell);
        point_box(map.at(map.cell_type.shape().centroid()).0).widened(geometry.rounding)
    };
    let tree = Tree::new(guests.par_iter().map(centre).collect());
    let Some(all) = tree.bounds() else { return Vec::new() };
    let hosted = |cell: u32| {
        let (corners, mut found) = (geometry.corners(cell), Vec::new());
        let bend = hull::offsets(geometry, cell, &corners).map(norm).fold(0.0, f64::max);
        if all.meets(&OrientedBox::around(&corners, AXES).widened(hull::BULGE * bend)) {
            let host = Measured::new(geometry, cell);
            tree.near(&host.bounds, &mut |index| {
                let (guest, position) = (guests[index], tree.boxes[index].centre);
                if guest != cell && holds(geometry, &host, position) {
                    found.push(Suspect { cells: [cell, guest], depth: None, position });
                }
            });
        }
        found
    };
    (0..geometry.mesh.cell_count() as u32).into_par_iter().with_min_len(4096).flat_map_iter(hosted).collect()
}
