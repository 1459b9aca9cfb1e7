//! The unknowns of a space on a distributed mesh.
//!
//! Each rank numbers the unknowns of its cells, ghosts included, as if it were alone: these are its *local* unknowns,
//! and all assembly runs on them. A vector holds only those that the rank owns. Their *global* numbers run through
//! the first rank's in local order, then the second's, and so on.

mod local_vector;
mod owners;

use std::ops::Range;

use bainite_element::vector::Triple;
use bainite_error::Result;
use bainite_ranks::Ranks;
use bainite_sparse::{Distribution, Halo};

pub use local_vector::LocalVector;

use crate::geometry::Site;
use crate::space::Space;

/// Who owns the local unknowns of a space.
pub struct Ownership {
    pub(crate) ranks: Ranks,
    numbers: Numbers,
    /// By rank: the owned unknowns that it copies, each with its local index there.
    copies: Vec<Vec<[u32; 2]>>,
    halo: Halo,
}

struct Numbers {
    rank: usize,
    /// The first global number of each rank, and the end of the last.
    starts: Vec<u64>,
    /// The local unknowns of other ranks, ascending, and their global numbers.
    ghosts: Vec<u32>,
    ghost_numbers: Vec<u64>,
}

impl Numbers {
    fn global(&self, unknown: u32) -> u64 {
        match self.ghosts.binary_search(&unknown) {
            Ok(ghost) => self.ghost_numbers[ghost],
            Err(before) => self.starts[self.rank] + u64::from(unknown) - before as u64,
        }
    }

    fn owner(&self, global: u64) -> usize {
        self.starts.partition_point(|&start| start <= global) - 1
    }

    fn owned(&self, global: u64) -> Option<u32> {
        let position = (self.owner(global) == self.rank).then(|| (global - self.starts[self.rank]) as usize)?;
        // The ghost `k` has `ghosts[k] - k` owned unknowns before it.
        let (mut low, mut high) = (0, self.ghosts.len());
        while low < high {
            let middle = (low + high) / 2;
            (low, high) =
                if self.ghosts[middle] as usize - middle <= position { (middle + 1, high) } else { (low, middle) };
        }
        Some((position + low) as u32)
    }

    /// The halo of `local` unknowns, and after them the `ghost_columns`, which are given by their global numbers.
    fn halo(&self, distribution: Distribution, local: usize, ghost_columns: &[u64]) -> Result<Halo> {
        let (mut ghosts, mut owned) = (self.ghosts.iter().zip(&self.ghost_numbers).peekable(), distribution.range());
        let global = |k: u32| ghosts.next_if(|ghost| *ghost.0 == k).map(|ghost| *ghost.1).or_else(|| owned.next());
        let globals: Vec<u64> = (0..local as u32).filter_map(global).chain(ghost_columns.iter().copied()).collect();
        Halo::from_globals(distribution, &globals)
    }
}

impl Ownership {
    /// The exchange between the local unknowns and a distributed vector.
    pub fn halo(&self) -> &Halo {
        &self.halo
    }

    /// The halo of a matrix's columns: the local unknowns of `space`, then the `ghost_columns` that ties reach.
    pub fn halo_with(&self, space: &Space, ghost_columns: &[u64]) -> Result<Halo> {
        match self.ranks.any(!ghost_columns.is_empty())? {
            true => self.numbers.halo(self.halo.distribution().clone(), space.local_dofs(), ghost_columns),
            false => Ok(self.halo.clone()),
        }
    }

    /// The unknowns of all ranks.
    pub(crate) fn total(&self) -> u64 {
        self.numbers.starts[self.ranks.size()]
    }

    pub(crate) fn owns(&self, unknown: u32) -> bool {
        self.numbers.ghosts.binary_search(&unknown).is_err()
    }

    /// Where a vector holds the owned ones among some local unknowns.
    pub(crate) fn owned_among(&self, unknowns: Range<usize>) -> Range<usize> {
        let before =
            |unknown: usize| unknown - self.numbers.ghosts.partition_point(|&ghost| (ghost as usize) < unknown);
        before(unknowns.start)..before(unknowns.end)
    }

    /// The global number of a local unknown.
    pub(crate) fn global(&self, unknown: u32) -> u64 {
        self.numbers.global(unknown)
    }

    /// The rank that owns a global number.
    pub(crate) fn owner(&self, global: u64) -> usize {
        self.numbers.owner(global)
    }

    /// The local unknown of a global number that this rank owns.
    pub(crate) fn owned(&self, global: u64) -> Option<u32> {
        self.numbers.owned(global)
    }

    /// The global number of each ghost, and its local unknown.
    pub(crate) fn ghosts(&self) -> impl Iterator<Item = (u64, u32)> {
        self.numbers.ghost_numbers.iter().copied().zip(self.numbers.ghosts.iter().copied())
    }

    /// Replaces the ghosts among ascending `sites` by their owners' sites: only an owner has all cells at an unknown.
    pub(crate) fn sync_ghost_sites(&self, mut sites: Vec<Site>) -> Result<Vec<Site>> {
        sites.retain(|site| self.owns(site.unknown));
        let message = |copies: &Vec<[u32; 2]>| {
            let copy = |&[own, there]: &[u32; 2]| {
                let site = &sites[sites.binary_search_by_key(&own, |site| site.unknown).ok()?];
                Some(site.packed(there.into()))
            };
            copies.iter().filter_map(copy).collect()
        };
        let messages: Vec<Vec<[Triple; 3]>> = self.copies.iter().map(message).collect();
        let received = self.ranks.all_to_all(&messages)?.concat();
        sites.extend(received.into_iter().map(|message| Site::unpacked(message).1));
        sites.sort_unstable_by_key(|site| site.unknown);
        Ok(sites)
    }

    /// The owned `sites` of all ranks, each with its global number.
    pub(crate) fn gather<'a>(&self, sites: impl Iterator<Item = &'a Site>) -> Result<Vec<(u64, Site)>> {
        let packed = |site: &Site| site.packed(self.global(site.unknown));
        let own: Vec<[Triple; 3]> = sites.filter(|site| self.owns(site.unknown)).map(packed).collect();
        Ok(self.ranks.gather_all(&own)?.into_iter().map(Site::unpacked).collect())
    }
}
