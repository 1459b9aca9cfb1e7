//! The search over pairs of boundary cells.

use std::ops::Range;

use rayon::prelude::*;

use super::boundary::{Bodies, Boundary};
use super::boxes::{OrientedBox, Tree};
use super::contact::Contact;
use super::geometry::Geometry;
use super::hull::Measured;
use super::overlap::{self, Hulls, Suspect};
use super::{CellDefect, DefectKind, nonconforming, probes};
use crate::polygon::width;

/// Facets that share a vertex touch only if they stay within this share of their width. More is a notch.
const NOTCH: f64 = 0.01;

enum Encounter {
    Overlap(Suspect),
    /// Cells that touch without a common vertex. If two boundaries cross exactly along cell edges, no two boundary
    /// cells overlap, so these are also tested against the inner cells.
    Graze([u32; 2]),
    Touch(CellDefect),
    /// Facets that face each other and share a vertex.
    Joint(Contact),
}

struct PairSearch<'a> {
    boundary: &'a Boundary<'a>,
    bodies: &'a Bodies,
    /// The cells that have boundary facets, those facets of each, and the tree of their boxes.
    cells: Vec<Measured>,
    facets: Vec<Range<u32>>,
    tree: Tree,
}

pub(super) fn search(geometry: &Geometry) -> (Vec<CellDefect>, Bodies) {
    let boundary = Boundary::new(geometry);
    let bodies = Bodies::new(&boundary);
    let search = PairSearch::new(&boundary, &bodies);
    let (mut findings, mut joints) = (nonconforming::split_quadrilaterals(&boundary), Vec::new());
    let (mut suspects, mut guests) = (Vec::new(), probes::inner_bodies(&boundary, &bodies));
    for event in search.tree.pairs(&|a, b, events| search.compare([a, b], events)) {
        match event {
            Encounter::Overlap(suspect) => suspects.push(suspect),
            Encounter::Graze(cells) => guests.extend(cells),
            Encounter::Touch(finding) => findings.push(finding),
            Encounter::Joint(contact) => joints.push(contact),
        }
    }
    suspects.extend(probes::locate(geometry, guests));
    if !geometry.fills_space {
        suspects.extend(overlap::folded_sheets(geometry));
    }
    findings.extend(overlap::judge(&boundary, &bodies, &|body, near| search.borders(body, near), &suspects));
    findings.extend(nonconforming::hanging_nodes(&boundary, &joints));
    findings.extend(nonconforming::curvature_gaps(geometry));
    (findings, bodies)
}

impl<'a> PairSearch<'a> {
    fn new(boundary: &'a Boundary, bodies: &'a Bodies) -> PairSearch<'a> {
        let mut facets: Vec<Range<u32>> = Vec::new();
        for of_cell in boundary.facets.chunk_by(|a, b| a.cell == b.cell) {
            let first = facets.last().map_or(0, |last| last.end);
            facets.push(first..first + of_cell.len() as u32);
        }
        let measure = |own: &Range<u32>| Measured::new(boundary.geometry, boundary.facets[own.start as usize].cell);
        let cells: Vec<_> = facets.par_iter().with_min_len(256).map(measure).collect();
        let tree = Tree::new(cells.par_iter().with_min_len(1024).map(|cell| cell.bounds).collect());
        PairSearch { boundary, bodies, facets, tree, cells }
    }

    /// Whether a boundary cell of a body meets a box.
    fn borders(&self, body: u32, bounds: &OrientedBox) -> bool {
        let mut is_found = false;
        self.tree.near(bounds, &mut |index| is_found |= self.bodies.of(self.cells[index].cell) == body);
        is_found
    }

    fn compare(&self, pair: [usize; 2], events: &mut Vec<Encounter>) {
        let (boundary, geometry) = (self.boundary, self.boundary.geometry);
        let measured = pair.map(|index| &self.cells[index]);
        let cells = measured.map(|own| own.cell);
        let ([own, theirs], mut are_adjacent) = (cells.map(|cell| geometry.mesh.cells.vertices(cell as usize)), false);
        for &vertex in own.iter().filter(|vertex| theirs.contains(vertex)) {
            if boundary.is_regular(vertex) {
                return;
            }
            are_adjacent = true;
        }
        let are_separate = self.bodies.of(cells[0]) != self.bodies.of(cells[1]);
        let hulls = Hulls::compare(geometry, measured, are_adjacent);
        let is_bent = measured.iter().any(|own| own.slack > overlap::SHALLOW * own.thickness);
        match hulls {
            Hulls::Apart if !are_adjacent => return,
            Hulls::Overlapping(suspect) => events.push(Encounter::Overlap(suspect)),
            _ if are_separate && is_bent => events.extend(probes::between(geometry, measured).map(Encounter::Overlap)),
            _ => {}
        }
        if matches!(hulls, Hulls::Grazing) && !are_adjacent {
            events.push(Encounter::Graze(cells));
        }
        if !are_separate && !are_adjacent {
            return;
        }
        for facets in self.facets[pair[0]].clone().flat_map(|a| self.facets[pair[1]].clone().map(move |b| [a, b])) {
            let is_joint = Contact::shares_a_vertex(boundary, facets);
            let Some(contact) = (is_joint || are_separate).then(|| Contact::between(boundary, facets)).flatten() else {
                continue;
            };
            events.extend(is_joint.then_some(Encounter::Joint(contact)));
            if are_separate && self.touches(&contact, measured, is_joint) {
                let (kind, position) = (DefectKind::TouchingBodies, contact.position);
                events.push(Encounter::Touch(CellDefect { kind, cells, position }));
            }
        }
    }

    fn touches(&self, contact: &Contact, [a, b]: [&Measured; 2], is_joint: bool) -> bool {
        let geometry = self.boundary.geometry;
        let (tolerance, [least, most]) = (geometry.gap_tolerance(a.thickness.min(b.thickness)), contact.gap);
        if is_joint {
            return most.max(-least) <= NOTCH * width(&self.boundary.points(contact.facets[0])) + tolerance;
        }
        least <= tolerance && most >= -contact.depth
    }
}
