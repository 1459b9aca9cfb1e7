//! What lies behind each face: another face, which may be another rank's, or a boundary.

use bainite_element::vector::{Triple, add_scaled, bounds, norm, sub};
use bainite_error::{Result, bail, ensure};
use bainite_mesh::{Facet, Mesh, Motion};
use bainite_space::LocalCells;
use serde::{Deserialize, Serialize};

use crate::reference::{ORIENTATIONS, face_corners};

/// The low bits of a link hold the other side's face and orientation, and the rest its cell.
pub(crate) const SIDE_BITS: u32 = 5;

/// In place of a face and orientation: the rest of the link is the number of a boundary condition.
pub(crate) const BOUNDARY: u32 = (1 << SIDE_BITS) - 1;

const UNSET: u32 = u32::MAX;

/// The corners of periodic faces may differ by this share of an edge. More would spoil the accuracy of high orders.
const TOLERANCE: f64 = 1e-6;

pub(crate) struct Links<'a> {
    pub mesh: &'a Mesh,
    /// All cells of the mesh, with their vertices in the space's order.
    pub cells: &'a LocalCells,
    /// By cell and face. A link to another rank holds only its orientation.
    links: Vec<u32>,
    pub halo_faces: Vec<HaloFace>,
}

/// An owned cell's face, behind which lies a cell of another rank. Both ranks sort their halo faces alike.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HaloFace {
    pub rank: usize,
    key: u64,
    pub cell: u32,
    pub face: u32,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct CellFace {
    /// The owner, and the index that the rank which made this record has for the cell.
    rank: usize,
    cell: u32,
    number: u32,
    /// A name that all ranks agree on.
    key: u64,
}

/// The orientation that lays the corners `own`, once shifted, on `other`, if they cover each other.
fn orientation(own: &[Triple], shift: Triple, other: &[Triple]) -> Option<usize> {
    let reach = TOLERANCE * norm(sub(own[0], own[1]));
    let meets = |i: usize, k: usize| other.get(k).is_some_and(|&x| norm(sub(sub(x, shift), own[i])) <= reach);
    ORIENTATIONS.iter().position(|orientation| (0..own.len()).all(|i| meets(i, orientation[i])))
}

impl<'a> Links<'a> {
    /// With the interior faces joined. Their sides meet in orientation 0, because the vertices of a cell are sorted.
    pub fn new(mesh: &'a Mesh, cells: &'a LocalCells) -> Result<Links<'a>> {
        let links = vec![UNSET; mesh.cell_count() * (mesh.dimension() + 1)];
        let mut links = Links { mesh, cells, links, halo_faces: Vec::new() };
        let outcome = mesh.interior_facets().iter().try_for_each(|facets| {
            let [a, b] = facets.map(|facet| links.face(facet));
            let is_joined = links.join(a, b, 0) && links.join(b, a, 0);
            ensure!(is_joined, Mesh, "more than two cells share a face of cell {}", mesh.cell_label(a.cell as usize));
            Ok(())
        });
        mesh.ranks().agree(outcome).map(|()| links)
    }

    /// The links of a cell's faces.
    pub fn of(&self, cell: u32) -> &[u32] {
        let faces = self.mesh.dimension() + 1;
        &self.links[cell as usize * faces..][..faces]
    }

    fn owns(&self, face: CellFace) -> bool {
        face.rank == self.mesh.ranks().rank()
    }

    fn is_free(&self, face: CellFace) -> bool {
        self.of(face.cell)[face.number as usize] == UNSET
    }

    fn set(&mut self, face: CellFace, link: u32) {
        self.links[face.cell as usize * (self.mesh.dimension() + 1) + face.number as usize] = link;
    }

    fn face(&self, facet: Facet) -> CellFace {
        let (cell, part) = (facet.cell as usize, self.mesh.part());
        let number = self.cells.get(cell).facet(self.mesh.cell(cell).1, facet.local) as u32;
        CellFace { rank: part.owner(cell), cell: facet.cell, number, key: 4 * part.cell_id(cell) + u64::from(number) }
    }

    fn corners(&self, face: CellFace) -> Vec<Triple> {
        let cell = self.cells.get(face.cell as usize);
        let corners = face_corners(cell.cell_type.shape(), face.number as usize);
        corners.into_iter().map(|corner| self.mesh.nodes()[cell.nodes[corner] as usize]).collect()
    }

    /// Links `own` to `other`, if this rank owns it. False if it has a link already.
    fn join(&mut self, own: CellFace, other: CellFace, orientation: usize) -> bool {
        if !self.owns(own) {
            return true;
        }
        let (is_free, mut link) = (self.is_free(own), orientation as u32);
        if self.owns(other) {
            link += (other.cell << SIDE_BITS) + other.number * ORIENTATIONS.len() as u32;
        } else {
            let key = own.key.min(other.key);
            self.halo_faces.push(HaloFace { rank: other.rank, key, cell: own.cell, face: own.number });
        }
        self.set(own, link);
        is_free
    }

    /// The owned faces of a set, which must have no link yet.
    fn free_faces(&self, name: &str) -> Result<Vec<CellFace>> {
        let faces = self.mesh.facet_set(name)?.iter().map(|&facet| self.face(facet));
        let faces: Vec<_> = faces.filter(|&face| self.owns(face)).collect();
        let is_taken = self.mesh.ranks().any(faces.iter().any(|&face| !self.is_free(face)))?;
        ensure!(!is_taken, Invalid, "the set {name:?} has facets that lie inside the mesh or have a condition already");
        Ok(faces)
    }

    pub fn add_boundary(&mut self, name: &str, condition: usize) -> Result<()> {
        for face in self.free_faces(name)? {
            self.set(face, (condition as u32) << SIDE_BITS | BOUNDARY);
        }
        Ok(())
    }

    /// Joins two sets, of which one is a translation of the other.
    pub fn add_periodic(&mut self, first: &str, second: &str) -> Result<()> {
        let on_all_ranks = |name: &str| {
            let own = self.free_faces(name)?.into_iter().map(|face| (face, self.corners(face)));
            self.mesh.ranks().gather_values(&own.collect::<Vec<_>>())
        };
        let sets @ [sources, targets] = &[on_all_ranks(first)?, on_all_ranks(second)?];
        let (a, b) = (sources.len(), targets.len());
        ensure!(a == b, Invalid, "{first:?} and {second:?} are not periodic: they have {a} and {b} facets");
        let centre =
            |x: &[Triple]| x.iter().fold([0.0; 3], |sum, &corner| add_scaled(sum, 1.0 / x.len() as f64, corner));
        let centres = sets.each_ref().map(|set| Vec::from_iter(set.iter().map(|(_, corners)| centre(corners))));
        let [from, to] = sets.each_ref().map(|set| bounds(set.iter().flat_map(|(_, corners)| corners.clone()))[0]);
        let partners = Motion::Translation(sub(to, from)).partners(&centres[0], &centres[1]);
        let is_periodic = sources.iter().zip(partners).all(|((a, at_a), partner)| {
            let Some((b, at_b)) = partner.map(|partner| &targets[partner]) else { return false };
            orientation(at_a, sub(to, from), at_b).is_some_and(|orientation| self.join(*a, *b, orientation))
                && orientation(at_b, sub(from, to), at_a).is_some_and(|orientation| self.join(*b, *a, orientation))
        });
        ensure!(
            !self.mesh.ranks().any(!is_periodic)?,
            Invalid,
            "{first:?} and {second:?} are not periodic: no translation takes each facet of one to one of the other"
        );
        Ok(())
    }

    fn ensure_closed(&self) -> Result<()> {
        let is_open = |&&facet: &&Facet| self.owns(self.face(facet)) && self.is_free(self.face(facet));
        let Some(facet) = self.mesh.boundary_facets().iter().find(is_open) else { return Ok(()) };
        let holds = |name: &&str| self.mesh.facet_set(name).is_ok_and(|set| set.contains(facet));
        let cell = self.mesh.cell_label(facet.cell as usize);
        match self.mesh.sets().map(|set| set.name()).find(holds) {
            Some(name) => bail!(Invalid, "the boundary {name:?} has no condition"),
            None => bail!(Invalid, "a boundary facet of cell {cell} has no condition, and is in no set"),
        }
    }

    /// Checks that every face has a link, and sorts the halo faces.
    pub fn finish(&mut self) -> Result<()> {
        self.halo_faces.sort_unstable();
        self.mesh.ranks().agree(self.ensure_closed())
    }
}
