//! What ties add to a matrix on a distributed mesh.
//!
//! The owner of a row takes the terms that ties move there, from any rank. Such a term may lie in a *ghost column*:
//! that of an unknown on none of this rank's cells. The pattern has these columns after the local unknowns.

use bainite_error::Result;
use bainite_sparse::Pattern;
use rustc_hash::FxHashMap;

use super::couplings::{Coupling, Couplings, ensure_few, entries_of};
use super::global_ties::GlobalTies;
use super::resolve::Resolved;
use crate::ownership::Ownership;

/// The global numbers of a pattern's ghost columns, a whole node at a time.
#[derive(Clone, Debug, Default)]
pub struct GhostColumns(Vec<u64>);

impl GhostColumns {
    /// The numbers, in the order of the columns.
    pub fn numbers(&self) -> &[u64] {
        &self.0
    }
}

/// A term for an entry by its global numbers: the row, the column, the sender's source and the weight's bits.
type Sent = [u64; 4];

impl GlobalTies {
    /// The terms of PᵀAP that come from this rank's rows, for each rank.
    fn moved_from(&self, own: &Resolved, ownership: &Ownership, pattern: &Pattern) -> Result<Vec<Vec<Sent>>> {
        let mut rows: FxHashMap<u32, Vec<(u64, f64)>> = own.unknowns.iter().map(|&k| (k, Vec::new())).collect();
        let mut tied = Vec::new();
        for (unknown, masters) in self.tied().filter_map(|(tied, masters)| Some((tied.here?, masters))) {
            rows.insert(unknown, masters.map(|(master, weight)| (master.global, weight)).collect());
            tied.push(unknown);
        }
        let mut entries = entries_of(pattern, &tied)?;
        // No cell adds to a ghost column.
        entries.retain(|&([row, column], _)| ownership.owns(row) && (column as usize) < pattern.rows());
        let count = |unknown: &u32| rows.get(unknown).map_or(1, |masters| masters.len() as u64);
        ensure_few(entries.iter().map(|([row, column], _)| count(row) * count(column)).fold(0, u64::saturating_add))?;
        let mut messages = vec![Vec::new(); ownership.ranks.size()];
        for (entry, source) in entries {
            let itself = entry.map(|unknown| [(ownership.global(unknown), 1.0)]);
            let [left, right] = [0, 1].map(|side| rows.get(&entry[side]).map_or(&itself[side][..], Vec::as_slice));
            for &(row, a) in left {
                let term = |&(column, b): &(u64, f64)| [row, column, source.into(), (a * b).to_bits()];
                messages[ownership.owner(row)].extend(right.iter().map(term));
            }
        }
        Ok(messages)
    }

    /// The terms of CᵀDC in this rank's rows, by the rank that has D.
    fn tie_terms(&self, ownership: &Ownership) -> Result<Vec<Vec<Sent>>> {
        ensure_few(self.tied().map(|(_, masters)| (masters.count() as u64 + 1).pow(2)).fold(0, u64::saturating_add))?;
        let mut terms = vec![Vec::new(); ownership.ranks.size()];
        for (tied, masters) in self.tied() {
            let mut add = |row: u64, column: u64, weight: f64| {
                if ownership.owner(row) == ownership.ranks.rank() {
                    terms[tied.rank].push([row, column, tied.row.into(), weight.to_bits()]);
                }
            };
            for (master, a) in masters.clone() {
                add(tied.global, master.global, -a);
                add(master.global, tied.global, -a);
                masters.clone().for_each(|(other, b)| add(master.global, other.global, a * b));
            }
        }
        Ok(terms)
    }

    /// What PᵀAP moves to this rank's rows, and CᵀDC there. `ghost_columns` gains the columns that it lacks.
    pub(super) fn couplings(
        &self,
        own: &Resolved,
        ownership: &Ownership,
        pattern: &Pattern,
        GhostColumns(ghost_columns): &mut GhostColumns,
    ) -> Result<[Couplings; 2]> {
        let moved = ownership.ranks.all_to_all(&ownership.ranks.agree(self.moved_from(own, ownership, pattern))?)?;
        let (local, block) = (pattern.rows() as u32, pattern.blocks()[0] as u64);
        let mut known: FxHashMap<u64, u32> =
            ownership.ghosts().chain(ghost_columns.iter().copied().zip(local..)).collect();
        let mut unknown = |number: u64| {
            ownership.owned(number).or_else(|| known.get(&number).copied()).unwrap_or_else(|| {
                for component in number - number % block..number - number % block + block {
                    known.insert(component, local + ghost_columns.len() as u32);
                    ghost_columns.push(component);
                }
                known[&number]
            })
        };
        Ok([moved, self.tie_terms(ownership)?].map(|by_rank| {
            let senders =
                by_rank.iter().enumerate().flat_map(|(rank, terms)| terms.iter().map(move |_| rank)).collect();
            let coupling = |[row, column, source, weight]: Sent| Coupling {
                entry: [row, column].map(&mut unknown),
                source: source as u32,
                weight: f64::from_bits(weight),
            };
            Couplings { list: by_rank.into_iter().flatten().map(coupling).collect(), senders: Some(senders) }
        }))
    }
}
