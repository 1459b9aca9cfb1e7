//! Ties on a distributed mesh, where a master may lie on any rank.
//!
//! Every rank resolves all ties alike, on a list of the unknowns that they name. Its own rows then treat a tied unknown
//! as a fixed one, and the terms of the masters come from sums that reach across the ranks.

use std::sync::Arc;

use bainite_error::Result;
use rustc_hash::FxHashMap;

use super::resolve::Resolved;
use super::sums::{Sums, Term};
use super::{Fix, Tie};
use crate::geometry::Site;
use crate::ownership::Ownership;
use crate::space::Space;

/// An unknown that a tie names, as its owner knows it.
#[derive(Clone, Copy)]
pub(super) struct TieUnknown {
    pub global: u64,

    pub rank: usize,
    pub unknown: u32,
    /// Its row among the owner's constraints, if it has one.
    pub row: u32,
    /// This rank's unknown, owned or a ghost.
    pub here: Option<u32>,
}

/// All ties of all ranks.
pub(super) struct GlobalTies {
    /// Its unknowns are places in `named`.
    pub resolved: Resolved,
    pub named: Vec<TieUnknown>,
    /// The rows of this rank that ties give, each with its row in `resolved`.
    pub rows: Vec<(u32, u32)>,
}

/// Which entry of an unknown a term reads or adds to.
#[derive(Clone, Copy)]
pub(super) enum End {
    Master,
    Tied,
    /// The tied unknown's row of C.
    Row,
}

/// The ties and the fixes that bear on them, on the unknowns with the global `numbers`.
fn resolve_all(
    space: &Space,
    ownership: &Ownership,
    fixes: &[Arc<Fix>],
    ties: &[Tie<u64>],
    numbers: &[u64],
) -> Result<Resolved> {
    let place = |number: u64| numbers.partition_point(|&other| other < number) as u32;
    let gathered = |fix: &Arc<Fix>| {
        let is_named = |site: &&Site| numbers.binary_search(&ownership.global(site.unknown)).is_ok();
        let sites = ownership.gather(fix.sites.iter().filter(is_named))?;
        let sites = sites.into_iter().map(|(number, site)| Site { unknown: place(number), ..site }).collect();
        Ok(Arc::new(Fix { set: fix.set.clone(), sites, function: fix.function.clone(), ..**fix }))
    };
    let fixes: Vec<_> = fixes.iter().map(gathered).collect::<Result<_>>()?;
    let field = |&number: &u64| Some(space.field_of(ownership.owned(number)?).index());
    let fields = ownership.ranks.gather_all(&numbers.iter().filter_map(field).collect::<Vec<_>>())?;
    let ties: Vec<_> = ties.iter().map(|tie| tie.renamed(place)).collect();
    Resolved::eliminate(space, Some(numbers.iter().copied().zip(fields).collect()), &fixes, &ties)
}

/// This rank's rows, under ties between global numbers. Every rank calls this with the same ties.
pub(super) fn resolve(space: &Space, ownership: &Ownership, fixes: &[Arc<Fix>], ties: &[Tie<u64>]) -> Result<Resolved> {
    let mut numbers: Vec<u64> =
        ties.iter().flat_map(|tie| tie.masters.iter().map(|m| m.0).chain([tie.unknown])).collect();
    numbers.sort_unstable();
    numbers.dedup();
    bainite_error::index_count(numbers.len() as u64, "tied unknowns")?;
    let all = resolve_all(space, ownership, fixes, ties, &numbers)?;

    let ghosts: FxHashMap<u64, u32> = ownership.ghosts().collect();
    let here = |number: u64| ownership.owned(number).or_else(|| ghosts.get(&number).copied());
    let local = |&(row, _): &(u32, _)| Some((here(numbers[all.unknowns[row as usize] as usize])?, row));
    let derived: Vec<(u32, u32)> = all.derived.iter().filter_map(local).collect();
    let held: Vec<_> = derived.iter().map(|&(unknown, _)| Tie { unknown, masters: Vec::new(), offset: 0.0 }).collect();
    let mut own = Resolved::eliminate(space, None, fixes, &held)?;

    let row = |unknown: u32| own.unknowns.partition_point(|&other| other < unknown) as u32;
    let places: Vec<_> = numbers.iter().filter_map(|&number| ownership.owned(number)).map(|k| [k, row(k)]).collect();
    let places = ownership.ranks.gather_all(&places)?;
    let named = |(&global, [unknown, row]): (&u64, [u32; 2])| TieUnknown {
        global,
        rank: ownership.owner(global),
        unknown,
        row,
        here: here(global),
    };
    let named = numbers.iter().zip(places).map(named).collect();
    let rows = derived.into_iter().map(|(unknown, there)| (row(unknown), there)).collect();
    own.global = Some(Box::new(GlobalTies { resolved: all, named, rows }));
    Ok(own)
}

impl GlobalTies {
    /// The unknown of a row of all ties.
    pub fn of_row(&self, row: u32) -> &TieUnknown {
        &self.named[self.resolved.unknowns[row as usize] as usize]
    }

    /// Each tied unknown, with its masters and their weights.
    pub fn tied(&self) -> impl Iterator<Item = (&TieUnknown, impl Iterator<Item = (&TieUnknown, f64)> + Clone)> {
        self.resolved.tied.iter().map(move |(row, masters)| {
            (self.of_row(*row), masters.iter().map(move |&(master, weight)| (&self.named[master as usize], weight)))
        })
    }
}

impl Resolved {
    /// The sums that take each weight of a tie, changed by `map_weight`, from one of its ends to another.
    pub fn sums(&self, [from, to]: [End; 2], map_weight: fn(f64) -> f64) -> Result<Sums> {
        let (device, mut terms) = (self.space.device(), Vec::new());
        let Some((global, ownership)) = self.global.as_ref().zip(self.space.ownership()) else {
            for &(row, ref masters) in &self.tied {
                terms.extend(masters.iter().map(|&(master, weight)| {
                    let ends = [master, self.unknowns[row as usize], row];
                    Term { target: ends[to as usize], source: ends[from as usize], weight: map_weight(weight) }
                }));
            }
            return Sums::new(device, terms);
        };
        let mut senders = Vec::new();
        for (tied, masters) in global.tied() {
            let row = tied.here.map(|unknown| self.unknowns.partition_point(|&other| other < unknown) as u32);
            for (master, weight) in masters {
                let Some(target) = [master.here, tied.here, row][to as usize] else { continue };
                let sources = [(master.rank, master.unknown), (tied.rank, tied.unknown), (tied.rank, tied.row)];
                let (rank, source) = sources[from as usize];
                terms.push(Term { target, source, weight: map_weight(weight) });
                senders.push(rank);
            }
        }
        Sums::distributed(device, &ownership.ranks, &senders, terms)
    }
}
