//! Meshes that are spread over ranks.
//!
//! Each rank holds an ordinary mesh: the cells that it owns, and ghosts of the cells that share a vertex with those and
//! of their neighbours across facets. So it has every cell and facet that adds to an unknown of an owned cell. Cells
//! and nodes keep the order that they have in the whole mesh.

mod boxes;
mod cut;
mod encoding;
mod partition;
mod whole;
mod wire;

use std::sync::Arc;

use bainite_error::{Result, ensure};
use bainite_ranks::Ranks;

pub use boxes::part_of_grid;
pub use cut::distribute;
pub use partition::{CellGraph, partition_along_curve};
pub(crate) use whole::GlobalSummary;

use crate::facets::{self, Facet};
use crate::mesh::Mesh;
use crate::sets::{Members, NamedSet};

/// What makes a mesh one rank's part of a larger one.
///
/// A rank that owns nothing has one ghost cell, so that no mesh is empty.
pub struct Part {
    ranks: Ranks,
    /// By cell: its index in the whole mesh, ascending, and its owner.
    ids: Vec<u64>,
    owners: Vec<u32>,
    /// By node: the lowest rank among its cells, if this rank owns one of those.
    node_owners: Vec<Option<u32>>,
    neighbours: Vec<Neighbour>,
}

/// The cells that this rank has in common with another. Each list pairs up with the other list of that rank.
#[derive(Clone, Debug)]
pub struct Neighbour {
    /// The other rank.
    pub rank: usize,
    /// The cells that this rank owns and the other copies, ascending.
    pub shared: Vec<u32>,
    /// The cells that the other owns and this rank copies, ascending.
    pub ghosts: Vec<u32>,
}

impl Part {
    /// `None` for a mesh that is whole.
    pub fn of(mesh: &Mesh) -> Option<&Part> {
        mesh.part.as_deref()
    }

    /// Fails if `mesh` is distributed. `advice` says what to do in place of `what`.
    pub fn refuse(mesh: &Mesh, what: &str, advice: &str) -> Result<()> {
        ensure!(mesh.part.is_none(), Unsupported, "{what} does not work on a distributed mesh. {advice}");
        Ok(())
    }

    /// Whether something holds on any rank that shares `mesh`. All of them must ask.
    pub fn anywhere(mesh: &Mesh, holds: bool) -> Result<bool> {
        Part::of(mesh).map_or(Ok(holds), |part| part.ranks.any(holds))
    }

    /// Gives all ranks that share `mesh` the first error that one of them has.
    pub fn agree<T>(mesh: &Mesh, outcome: Result<T>) -> Result<T> {
        match Part::of(mesh) {
            Some(part) => part.ranks.agree(outcome),
            None => outcome,
        }
    }

    /// The ranks that share the mesh.
    pub fn ranks(&self) -> &Ranks {
        &self.ranks
    }

    /// The rank that owns a cell.
    pub fn owner(&self, cell: usize) -> usize {
        self.owners[cell] as usize
    }

    /// Whether this rank owns a cell.
    pub fn is_owned(&self, cell: usize) -> bool {
        self.owner(cell) == self.ranks.rank()
    }

    /// A cell's index in the whole mesh.
    pub fn cell_id(&self, cell: usize) -> u64 {
        self.ids[cell]
    }

    /// This rank's index of a cell of the whole mesh, if it has that cell.
    pub fn find_cell(&self, id: u64) -> Option<usize> {
        self.ids.binary_search(&id).ok()
    }

    /// Whether a node is one of an owned cell, so that this rank has all cells around it. The first rank also answers
    /// for the nodes that no cell uses.
    pub fn surrounds(&self, node: usize) -> bool {
        self.node_owners[node].is_some()
    }

    fn owns_node(&self, node: usize) -> bool {
        self.node_owners[node] == Some(self.ranks.rank() as u32)
    }

    /// The ranks that have cells in common with this one, ascending.
    pub fn neighbours(&self) -> &[Neighbour] {
        &self.neighbours
    }

    /// For each neighbour, what `values` gives there for the ghosts that it owns, cell after cell.
    fn of_owners<I: Iterator<Item = f64>>(&self, values: impl Fn(usize) -> I) -> Result<Vec<(&[u32], Vec<f64>)>> {
        let mut messages = vec![Vec::new(); self.ranks.size()];
        for Neighbour { rank, shared, .. } in &self.neighbours {
            messages[*rank] = shared.iter().flat_map(|&cell| values(cell as usize)).collect();
        }
        let mut received = self.ranks.all_to_all(&messages)?;
        Ok(self.neighbours.iter().map(|other| (&other.ghosts[..], std::mem::take(&mut received[other.rank]))).collect())
    }

    /// Gives the ghosts their owners' values, of which each cell has equally many.
    pub fn copy_to_ghosts(&self, values: &mut [f64]) -> Result<()> {
        let width = values.len() / self.ids.len();
        for (ghosts, copies) in self.of_owners(|cell| values[cell * width..][..width].iter().copied())? {
            ensure!(copies.len() == ghosts.len() * width, Invalid, "the ranks differ in the numbers for each cell");
            for (k, &cell) in ghosts.iter().enumerate() {
                values[cell as usize * width..][..width].copy_from_slice(&copies[k * width..][..width]);
            }
        }
        Ok(())
    }

    /// Fails if the ranks have put a node in different places.
    pub(crate) fn ensure_untorn(&self, mesh: &Mesh) -> Result<()> {
        let places = |cell: usize| mesh.cell(cell).1.iter().flat_map(|&node| mesh.nodes()[node as usize]);
        let reach = 1e-12 * mesh.bounds().as_flattened().iter().fold(0.0, |size, x| x.abs().max(size));
        let is_torn = self.of_owners(places)?.into_iter().any(|(ghosts, theirs)| {
            ghosts.iter().flat_map(|&cell| places(cell as usize)).zip(theirs).any(|(a, b)| (a - b).abs() > reach)
        });
        ensure!(
            !self.ranks.any(is_torn)?,
            Invalid,
            "the ranks move a node to different places; move it by its position"
        );
        Ok(())
    }

    /// Makes a part of a mesh whose `boundary` is that of the whole. Every rank calls this.
    fn attach(mut mesh: Mesh, ranks: &Ranks, ids: Vec<u64>, owners: Vec<u32>, boundary: Vec<Facet>) -> Result<Mesh> {
        let (neighbours, node_owners) = (neighbours(ranks, &ids, &owners)?, node_owners(&mesh, ranks, &owners));
        mesh.set_boundary(boundary);
        mesh.part = Some(Arc::new(Part { ranks: ranks.clone(), ids, owners, node_owners, neighbours }));
        mesh.with_global_summary()
    }

    /// Leaves out the facets whose other side this rank lacks. They add to none of its unknowns.
    fn trim<'a>(mesh: &Mesh, sets: impl Iterator<Item = &'a mut NamedSet>) {
        let rim = std::cell::LazyCell::new(|| facets::boundary(&mesh.cells, mesh.nodes().len()));
        let is_kept =
            |facet: &Facet| mesh.boundary_facets().binary_search(facet).is_ok() || rim.binary_search(facet).is_err();
        for set in sets {
            if let Members::Facets { facets, .. } = &mut set.members {
                facets.retain(is_kept);
            }
        }
    }

    /// Completes a set that each rank has made of its own part.
    pub(crate) fn complete(&self, mesh: &Mesh, set: &mut NamedSet) -> Result<()> {
        Part::trim(mesh, std::iter::once(&mut *set));
        let owned = match &set.members {
            Members::Cells(cells) => cells.iter().filter(|&&cell| self.is_owned(cell as usize)).count(),
            Members::Facets { facets, .. } => facets.iter().filter(|facet| self.is_owned(facet.cell as usize)).count(),
            Members::Nodes { nodes, .. } | Members::Edges { nodes, .. } => {
                nodes.iter().filter(|&&node| self.owns_node(node as usize)).count()
            }
        };
        set.listed = Some(self.ranks.gather_one(owned as u64)?.into_iter().sum::<u64>() as usize);
        Ok(())
    }
}

/// Tells each owner which of its cells this rank copies.
fn neighbours(ranks: &Ranks, ids: &[u64], owners: &[u32]) -> Result<Vec<Neighbour>> {
    let mut ghosts = vec![Vec::new(); ranks.size()];
    for (cell, &owner) in (0..).zip(owners).filter(|&(_, &owner)| owner as usize != ranks.rank()) {
        ghosts[owner as usize].push(cell);
    }
    let ids_of = |cells: &Vec<u32>| cells.iter().map(|&cell| ids[cell as usize]).collect();
    let wanted = ranks.all_to_all(&ghosts.iter().map(ids_of).collect::<Vec<Vec<u64>>>())?;
    let neighbour = |(rank, (ghosts, wanted)): (usize, (Vec<u32>, Vec<u64>))| {
        let shared = wanted.iter().map(|id| ids.partition_point(|other| other < id) as u32).collect();
        (!ghosts.is_empty() || !wanted.is_empty()).then_some(Neighbour { rank, shared, ghosts })
    };
    Ok(ghosts.into_iter().zip(wanted).enumerate().filter_map(neighbour).collect())
}

fn node_owners(mesh: &Mesh, ranks: &Ranks, owners: &[u32]) -> Vec<Option<u32>> {
    let (own, count) = (ranks.rank() as u32, mesh.nodes().len());
    let (mut lowest, mut is_near) = (vec![u32::MAX; count], vec![false; count]);
    for (cell, &owner) in owners.iter().enumerate() {
        for &node in mesh.cell(cell).1 {
            lowest[node as usize] = lowest[node as usize].min(owner);
            is_near[node as usize] |= owner == own;
        }
    }
    let owner = |(lowest, is_near): (u32, bool)| if lowest == u32::MAX { Some(own) } else { is_near.then_some(lowest) };
    lowest.into_iter().zip(is_near).map(owner).collect()
}
