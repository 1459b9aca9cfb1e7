//! Who owns the unknowns of a space. A whole mesh is the case of one rank, which owns them all.
//!
//! Each rank numbers the unknowns of its cells, ghosts included, as if it were alone: these are its *local* unknowns,
//! and all assembly runs on them. A vector holds only those that the rank owns. Their *global* numbers run through
//! the first rank's in local order, then the second's, and so on.

mod local_vector;
mod owners;

use std::ops::Range;

use bainite_error::Result;
use bainite_sparse::{Distribution, Halo};

pub use local_vector::LocalVector;

use crate::geometry::Site;
use crate::space::Space;

/// Who owns the local unknowns of a space.
pub(crate) struct Ownership {
    /// The global numbers of each rank.
    pub distribution: Distribution,
    /// The local unknowns of other ranks, ascending, and their global numbers.
    ghosts: Vec<u32>,
    ghost_numbers: Vec<u64>,
    /// By rank: the owned unknowns that it copies, each with its local index there.
    copies: Vec<Vec<[u32; 2]>>,
    pub halo: Option<Halo>,
}

impl Ownership {
    /// That of a whole mesh.
    pub fn alone(space: &Space) -> Ownership {
        let (distribution, copies) = (Distribution::serial(space.device(), space.local_dofs()), vec![Vec::new()]);
        Ownership { distribution, ghosts: Vec::new(), ghost_numbers: Vec::new(), copies, halo: None }
    }

    /// The halo of `local` unknowns, and after them the `ghost_columns`, which are given by their global numbers.
    fn new_halo(&self, local: usize, ghost_columns: &[u64]) -> Result<Halo> {
        let (mut ghosts, mut owned) = (self.ghosts().peekable(), self.distribution.range());
        let global = |k: u32| ghosts.next_if(|ghost| ghost.1 == k).map(|ghost| ghost.0).or_else(|| owned.next());
        let globals: Vec<u64> = (0..local as u32).filter_map(global).chain(ghost_columns.iter().copied()).collect();
        Halo::from_globals(self.distribution.clone(), &globals)
    }

    pub fn owns(&self, unknown: u32) -> bool {
        self.ghosts.binary_search(&unknown).is_err()
    }

    /// Where a vector holds the owned ones among some local unknowns.
    pub fn owned_among(&self, unknowns: Range<usize>) -> Range<usize> {
        let before = |unknown: usize| unknown - self.ghosts.partition_point(|&ghost| (ghost as usize) < unknown);
        before(unknowns.start)..before(unknowns.end)
    }

    /// The global number of a local unknown.
    pub fn global(&self, unknown: u32) -> u64 {
        match self.ghosts.binary_search(&unknown) {
            Ok(ghost) => self.ghost_numbers[ghost],
            Err(before) => self.distribution.range().start + u64::from(unknown) - before as u64,
        }
    }

    /// The rank that owns a global number.
    pub fn owner(&self, global: u64) -> usize {
        self.distribution.locate(global).0
    }

    /// The local unknown of a global number that this rank owns.
    pub fn owned(&self, global: u64) -> Option<u32> {
        let owned = self.distribution.range();
        let position = owned.contains(&global).then(|| (global - owned.start) as usize)?;
        // The ghost `k` has `ghosts[k] - k` owned unknowns before it.
        let (mut low, mut high) = (0, self.ghosts.len());
        while low < high {
            let middle = (low + high) / 2;
            (low, high) =
                if self.ghosts[middle] as usize - middle <= position { (middle + 1, high) } else { (low, middle) };
        }
        Some((position + low) as u32)
    }

    /// The global number of each ghost, and its local unknown.
    pub fn ghosts(&self) -> impl Iterator<Item = (u64, u32)> {
        self.ghost_numbers.iter().copied().zip(self.ghosts.iter().copied())
    }

    /// Replaces the ghosts among ascending `sites` by their owners' sites: only an owner has all cells at an unknown.
    pub fn sync_ghost_sites(&self, mut sites: Vec<Site>) -> Result<Vec<Site>> {
        sites.retain(|site| self.owns(site.unknown));
        let copy = |&[own, there]: &[u32; 2]| {
            Some(Site { unknown: there, ..sites[sites.binary_search_by_key(&own, |site| site.unknown).ok()?] })
        };
        let messages: Vec<_> = self.copies.iter().map(|copies| copies.iter().filter_map(copy).collect()).collect();
        sites.extend(self.distribution.communicator().all_to_all(&messages)?.concat());
        sites.sort_unstable_by_key(|site| site.unknown);
        Ok(sites)
    }

    /// The owned `sites` of all ranks, each with its global number.
    pub fn gather<'a>(&self, sites: impl Iterator<Item = &'a Site>) -> Result<Vec<(u64, Site)>> {
        let sites: Vec<Site> = sites.filter(|site| self.owns(site.unknown)).copied().collect();
        let numbers: Vec<u64> = sites.iter().map(|site| self.global(site.unknown)).collect();
        Ok(self
            .distribution
            .communicator()
            .gather_all(&numbers)?
            .into_iter()
            .zip(self.distribution.communicator().gather_all(&sites)?)
            .collect())
    }
}

#[doc(hidden)]
impl Space {
    /// The [`halo`](Self::halo) of a matrix's columns: the local unknowns, then the `ghost_columns` that ties reach.
    pub fn halo_with(&self, ghost_columns: &[u64]) -> Result<Option<Halo>> {
        if !self.anywhere(!ghost_columns.is_empty())? {
            return Ok(self.halo().cloned());
        }
        self.ownership().new_halo(self.local_dofs(), ghost_columns).map(Some)
    }
}
