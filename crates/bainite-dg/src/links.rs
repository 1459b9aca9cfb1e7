//! What lies behind each face: another face, which may be another rank's, or a boundary.

use bainite_element::Shape;
use bainite_element::vector::{norm, sub};
use bainite_error::{Result, bail, ensure};
use bainite_mesh::{Facet, Mesh, Part, PointIndex};

use crate::reference::{ORIENTATIONS, face_corners};

/// The low bits of a link hold the other side's face and orientation, and the rest its cell.
pub(crate) const SIDE_BITS: u32 = 5;

/// In place of a face and orientation: the rest of the link is the number of a boundary condition.
pub(crate) const BOUNDARY: u32 = (1 << SIDE_BITS) - 1;

const UNSET: u32 = u32::MAX;

/// The links of the mesh's cells. Those to other ranks hold only their orientation.
pub(crate) struct Links<'a> {
    mesh: &'a Mesh,
    /// By cell: its vertices, in the order of the reference cell's corners.
    vertices: &'a [[u32; 4]],
    shape: Shape,
    /// By face.
    corners: Vec<Vec<usize>>,
    /// By cell and face.
    links: Vec<u32>,
    halo_faces: Vec<HaloFace>,
}

/// An owned cell's face, behind which lies a cell of another rank. Both ranks sort their halo faces alike.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct HaloFace {
    pub rank: usize,
    key: u64,
    pub cell: u32,
    pub face: u32,
}

struct MeshFace {
    /// The owner, and the index that the rank which made this record has for the cell.
    rank: usize,
    cell: u32,
    number: u32,
    /// A name that all ranks agree on.
    key: u64,
    corners: [[f64; 3]; 3],
}

impl MeshFace {
    fn packed(&self) -> [[u64; 3]; 4] {
        let [a, b, c] = self.corners.map(|corner| corner.map(f64::to_bits));
        [[self.rank as u64, self.cell.into(), self.key], a, b, c]
    }

    fn unpacked([[rank, cell, key], corners @ ..]: [[u64; 3]; 4]) -> MeshFace {
        let corners = corners.map(|corner| corner.map(f64::from_bits));
        MeshFace { rank: rank as usize, cell: cell as u32, number: (key % 4) as u32, key, corners }
    }

    fn centre(&self, cell: Shape) -> [f64; 3] {
        let corners = &self.corners[..cell.dimension()];
        [0, 1, 2].map(|axis| corners.iter().map(|corner| corner[axis]).sum::<f64>() / corners.len() as f64)
    }

    /// How far apart two corners may lie that count as one.
    fn tolerance(&self) -> f64 {
        1e-6 * norm(sub(self.corners[0], self.corners[1]))
    }
}

impl<'a> Links<'a> {
    /// With the interior faces joined.
    pub fn new(mesh: &'a Mesh, vertices: &'a [[u32; 4]], shape: Shape) -> Result<Links<'a>> {
        let corners = (0..shape.facets().len()).map(|face| face_corners(shape, face)).collect();
        let links = vec![UNSET; mesh.cell_count() * shape.facets().len()];
        let mut links = Links { mesh, vertices, shape, corners, links, halo_faces: Vec::new() };
        let outcome = mesh.interior_facets().iter().try_for_each(|&[a, b]| {
            let is_joined = links.join(&links.face(a), &links.face(b));
            ensure!(is_joined, Mesh, "more than two cells share a face of cell {}", mesh.cell_label(a.cell as usize));
            Ok(())
        });
        Part::agree(mesh, outcome).map(|()| links)
    }

    fn owns(&self, face: &MeshFace) -> bool {
        Part::of(self.mesh).is_none_or(|part| part.ranks().rank() == face.rank)
    }

    fn face(&self, facet: Facet) -> MeshFace {
        let cell = facet.cell as usize;
        let vertices = self.vertices[cell];
        let holds = |&k: &usize| self.mesh.facet_nodes(facet).any(|node| node == vertices[k]);
        let number = self.corners.iter().position(|corners| corners.iter().all(holds));
        let number = number.expect("a cell keeps its faces when its vertices are sorted");
        let mut corners = [[0.0; 3]; 3];
        for (corner, &k) in corners.iter_mut().zip(&self.corners[number]) {
            *corner = self.mesh.nodes()[vertices[k] as usize];
        }
        let (rank, id) = Part::of(self.mesh).map_or((0, cell as u64), |part| (part.owner(cell), part.cell_id(cell)));
        MeshFace { rank, cell: facet.cell, number: number as u32, key: 4 * id + number as u64, corners }
    }

    fn link(&mut self, face: &MeshFace) -> &mut u32 {
        &mut self.links[face.cell as usize * self.corners.len() + face.number as usize]
    }

    /// The orientation that lays `own` on `other`, if they cover each other.
    fn orientation(&self, own: &MeshFace, other: &MeshFace) -> Option<u32> {
        let (corners, tolerance) = (self.shape.dimension(), own.tolerance());
        let meets = |i: usize, k: usize| k < corners && norm(sub(own.corners[i], other.corners[k])) <= tolerance;
        ORIENTATIONS
            .iter()
            .position(|orientation| (0..corners).all(|i| meets(i, orientation[i])))
            .map(|orientation| orientation as u32)
    }

    /// Links those of two faces that this rank owns. Whether they cover each other and were free.
    fn join(&mut self, a: &MeshFace, b: &MeshFace) -> bool {
        [(a, b), (b, a)].into_iter().all(|(own, other)| {
            if !self.owns(own) {
                return true;
            }
            let Some(mut link) = self.orientation(own, other) else { return false };
            if self.owns(other) {
                link += (other.cell << SIDE_BITS) + other.number * ORIENTATIONS.len() as u32;
            } else {
                let key = own.key.min(other.key);
                self.halo_faces.push(HaloFace { rank: other.rank, key, cell: own.cell, face: own.number });
            }
            std::mem::replace(self.link(own), link) == UNSET
        })
    }

    /// The owned faces of a set.
    fn free_faces(&mut self, name: &str) -> Result<Vec<MeshFace>> {
        let faces = self.mesh.facet_set(name)?.iter().map(|&facet| self.face(facet));
        let faces: Vec<_> = faces.filter(|face| self.owns(face)).collect();
        let is_taken = Part::anywhere(self.mesh, faces.iter().any(|face| *self.link(face) != UNSET))?;
        ensure!(!is_taken, Invalid, "the set {name:?} has facets that lie inside the mesh or have a condition already");
        Ok(faces)
    }

    pub fn add_boundary(&mut self, name: &str, condition: usize) -> Result<()> {
        for face in self.free_faces(name)? {
            *self.link(&face) = (condition as u32) << SIDE_BITS | BOUNDARY;
        }
        Ok(())
    }

    /// A set's faces on all ranks, moved so that their least coordinate along each axis is zero.
    fn at_origin(&mut self, name: &str) -> Result<Vec<MeshFace>> {
        let mut faces = self.free_faces(name)?;
        if let Some(part) = Part::of(self.mesh) {
            let all = part.ranks().gather_all(&faces.iter().map(MeshFace::packed).collect::<Vec<_>>())?;
            faces = all.into_iter().map(MeshFace::unpacked).collect();
        }
        let dimension = self.shape.dimension();
        for axis in 0..3 {
            let corners = faces.iter().flat_map(|face| &face.corners[..dimension]);
            let lowest = corners.fold(f64::INFINITY, |lowest, corner| lowest.min(corner[axis]));
            faces.iter_mut().flat_map(|face| &mut face.corners[..dimension]).for_each(|corner| corner[axis] -= lowest);
        }
        Ok(faces)
    }

    /// Joins two sets, of which one is a translation of the other.
    pub fn add_periodic(&mut self, first: &str, second: &str) -> Result<()> {
        let (own, others) = (self.at_origin(first)?, self.at_origin(second)?);
        let (a, b) = (own.len(), others.len());
        ensure!(a == b, Invalid, "{first:?} and {second:?} are not periodic: they have {a} and {b} facets");
        let reach = own.iter().map(MeshFace::tolerance).fold(0.0, f64::max);
        let others = PointIndex::new(others.iter().map(|face| (face.centre(self.shape), face)).collect(), reach);
        let outcome = own.iter().try_for_each(|face| {
            let partner = others.nearest(face.centre(self.shape));
            ensure!(
                partner.is_some_and(|other| self.orientation(face, other).is_some() && self.join(face, other)),
                Invalid,
                "{first:?} and {second:?} are not periodic: no translation takes each facet of one to one of the other"
            );
            Ok(())
        });
        Part::agree(self.mesh, outcome)
    }

    fn ensure_closed(&mut self) -> Result<()> {
        let mesh = self.mesh;
        for &facet in mesh.boundary_facets() {
            let face = self.face(facet);
            if self.owns(&face) && *self.link(&face) == UNSET {
                let holds = |name: &&str| mesh.facet_set(name).is_ok_and(|set| set.contains(&facet));
                match mesh.sets().map(|set| set.name()).find(holds) {
                    Some(name) => bail!(Invalid, "the boundary {name:?} has no condition"),
                    None => bail!(
                        Invalid,
                        "a boundary facet of cell {} has no condition, and is in no set",
                        mesh.cell_label(facet.cell as usize)
                    ),
                }
            }
        }
        Ok(())
    }

    /// The links by the mesh's cell and face, and the sorted halo faces.
    pub fn finish(mut self) -> Result<(Vec<u32>, Vec<HaloFace>)> {
        Part::agree(self.mesh, self.ensure_closed())?;
        self.halo_faces.sort_unstable();
        Ok((self.links, self.halo_faces))
    }
}
