//! The boundary facets with their normals, and how they meet at each vertex.

use bainite_element::vector::{OBLIQUE, Triple, add_scaled, cross, dot, sub, unit};
use disjoint::DisjointSet;
use rayon::prelude::*;

use super::geometry::Geometry;
use crate::facets::{self, Corners, Facet};
use crate::part::CellGraph;
use crate::polygon::Points;

pub(super) struct Boundary<'a> {
    pub geometry: &'a Geometry<'a>,
    /// Sorted by cell. An index into this list stands for a facet.
    pub facets: &'a [Facet],
    /// Outward, and of unit length. On a curve or a surface in 3D they lie along the cell.
    pub normals: Vec<Triple>,
    corners: Vec<Corners>,
    at_vertex: CellGraph,
    is_regular: Vec<bool>,
}

impl<'a> Boundary<'a> {
    pub fn new(geometry: &'a Geometry) -> Boundary<'a> {
        let (mesh, facets) = (geometry.mesh, geometry.mesh.boundary_facets());
        let describe = |&facet: &Facet| (Corners::of(&mesh.cells, facet), geometry.normal(facet));
        let (corners, normals): (Vec<_>, Vec<_>) = facets.par_iter().with_min_len(1024).map(describe).unzip();
        let uses = || (0..).zip(&corners).flat_map(|(facet, own)| own.vertices().iter().map(move |&v| (v, facet)));
        let at_vertex = CellGraph::new(mesh.nodes().len(), uses);
        let mut boundary = Boundary { geometry, facets, normals, corners, at_vertex, is_regular: Vec::new() };
        let nodes = (0..mesh.nodes().len() as u32).into_par_iter().with_min_len(1024);
        boundary.is_regular = nodes.map(|node| geometry.dimension == 3 && boundary.is_graph_at(node)).collect();
        boundary
    }

    pub fn vertices(&self, facet: u32) -> &[u32] {
        self.corners[facet as usize].vertices()
    }

    pub fn points(&self, facet: u32) -> Points {
        self.geometry.points(self.vertices(facet))
    }

    pub fn facets_at(&self, vertex: u32) -> &[u32] {
        self.at_vertex.list(vertex)
    }

    /// Whether the boundary at a vertex is a single sheet, so that the cells there can neither overlap nor touch.
    #[inline]
    pub fn is_regular(&self, vertex: u32) -> bool {
        self.is_regular[vertex as usize]
    }

    /// Whether the facets at a vertex all face one way, and wind around it once.
    fn is_graph_at(&self, vertex: u32) -> bool {
        let facets = self.facets_at(vertex);
        if facets.is_empty() {
            return true;
        }
        let normals = || facets.iter().map(|&facet| self.normals[facet as usize]);
        let (up, centre) =
            (unit(normals().fold([0.0; 3], |sum, n| add_scaled(sum, 1.0, n))), self.geometry.point(vertex));
        // Count the facets that a plane through `up` enters from one side.
        let side = cross(up, OBLIQUE);
        let is_left = |other: u32| dot(sub(self.geometry.point(other), centre), side) > 0.0;
        let crosses = |&&facet: &&u32| {
            let ring = self.vertices(facet);
            let at = ring.iter().position(|&other| other == vertex).unwrap_or(0);
            is_left(ring[(at + 1) % ring.len()]) && !is_left(ring[(at + ring.len() - 1) % ring.len()])
        };
        normals().all(|normal| dot(normal, up) > 0.05) && facets.iter().filter(crosses).count() == 1
    }

    /// Whether regular vertices connect the whole boundary, which proves the mesh to be one body.
    fn is_one_shell(&self) -> bool {
        let mut shells = DisjointSet::with_len(self.facets.len());
        for vertex in (0..self.is_regular.len() as u32).filter(|&vertex| self.is_regular(vertex)) {
            self.facets_at(vertex).windows(2).for_each(|pair| _ = shells.join(pair[0] as usize, pair[1] as usize));
        }
        self.geometry.dimension == 3 && (0..self.facets.len()).all(|facet| shells.is_joined(0, facet))
    }
}

/// The sets of cells that shared facets connect. By cell: the lowest cell of its body; empty if the mesh is one shell.
pub(super) struct Bodies(Vec<u32>);

impl Bodies {
    pub fn new(boundary: &Boundary) -> Bodies {
        if boundary.is_one_shell() {
            return Bodies(Vec::new());
        }
        let mesh = boundary.geometry.mesh;
        let (mut bodies, mut lowest) = (DisjointSet::with_len(mesh.cell_count()), vec![None; mesh.cell_count()]);
        for (a, b) in facets::select_interior(&mesh.cells, mesh.nodes().len(), |[a, b]| Some((a.cell, b.cell))) {
            bodies.join(a as usize, b as usize);
        }
        Bodies((0..mesh.cell_count()).map(|cell| *lowest[bodies.root_of(cell)].get_or_insert(cell as u32)).collect())
    }

    pub fn of(&self, cell: u32) -> u32 {
        self.0.get(cell as usize).copied().unwrap_or(0)
    }
}
