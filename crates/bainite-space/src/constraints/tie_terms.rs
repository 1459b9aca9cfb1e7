//! What ties add to a matrix.
//!
//! The owner of a row takes the terms that ties move there, from any rank. Such a term may lie in a *ghost column*:
//! that of an unknown on none of this rank's cells. The pattern has these columns after the local unknowns.

use bainite_error::{Result, ensure};
use bainite_sparse::Pattern;
use rustc_hash::FxHashMap;

use super::couplings::{EntryTerm, entries_of};
use super::resolve::Resolved;

/// The most terms that ties may add to a matrix. They are planned on the host.
const MOST_TERMS: u64 = 1 << 28;

/// A term for an entry by its global numbers: the row, the column, the sender's source and the weight's bits.
type Sent = [u64; 4];

fn ensure_few(counts: impl Iterator<Item = u64>) -> Result<()> {
    let terms = counts.fold(0, u64::saturating_add);
    ensure!(
        terms <= MOST_TERMS,
        TooLarge,
        "the ties add {terms} terms to the matrix, more than {MOST_TERMS}. A tie couples all its masters with each \
         other; for a condition on many unknowns, such as a mean value, use a global unknown."
    );
    Ok(())
}

impl Resolved {
    /// What PᵀAP moves from this rank's tied rows and columns, for each rank. The sources are positions in the values.
    fn moved_terms(&self, pattern: &Pattern) -> Result<Vec<Vec<Sent>>> {
        let (ownership, mut tied) = (self.space.ownership(), Vec::new());
        let mut rows: FxHashMap<u32, Vec<(u64, f64)>> = self.unknowns.iter().map(|&k| (k, Vec::new())).collect();
        for (unknown, masters) in self.tied().filter_map(|(tied, masters)| Some((tied.here?, masters))) {
            rows.insert(unknown, masters.map(|(master, weight)| (master.global, weight)).collect());
            tied.push(unknown);
        }
        let mut entries = entries_of(pattern, &tied)?;
        // No cell adds to a ghost column.
        entries.retain(|&([row, column], _)| ownership.owns(row) && (column as usize) < pattern.rows());
        let count = |unknown: &u32| rows.get(unknown).map_or(1, |masters| masters.len() as u64);
        ensure_few(entries.iter().map(|([row, column], _)| count(row) * count(column)))?;
        let mut messages = vec![Vec::new(); self.space.ranks().size()];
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

    /// CᵀDC in this rank's rows, by the rank that has D, without the diagonals of the constrained unknowns. The sources
    /// are rows of C.
    fn tie_terms(&self) -> Result<Vec<Vec<Sent>>> {
        ensure_few(self.tied().map(|(_, masters)| (masters.count() as u64 + 1).pow(2)))?;
        let mut terms = vec![Vec::new(); self.space.ranks().size()];
        for (tied, masters) in self.tied() {
            let mut add = |row: u64, column: u64, weight: f64| {
                if self.space.ownership().owned(row).is_some() {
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

    /// What PᵀAP moves to this rank's rows, and what CᵀDC adds there. `ghost_columns` gains the global numbers of the
    /// columns that it lacks, a whole node at a time.
    pub fn couplings(&self, pattern: &Pattern, ghost_columns: &mut Vec<u64>) -> Result<[Vec<EntryTerm>; 2]> {
        if !self.has_ties() {
            return Ok(Default::default());
        }
        let (ownership, ranks) = (self.space.ownership(), self.space.ranks());
        // Most terms stay on their rank, and are not copied.
        let mut sent = ranks.agree(self.moved_terms(pattern))?;
        let kept = std::mem::take(&mut sent[ranks.rank()]);
        let mut moved = ranks.all_to_all(&sent)?;
        moved[ranks.rank()] = kept;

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
        Ok([moved, self.tie_terms()?].map(|by_rank| {
            let terms = by_rank
                .into_iter()
                .enumerate()
                .flat_map(|(rank, terms)| terms.into_iter().map(move |term| (rank, term)));
            let coupling = |(rank, [row, column, source, weight]): (usize, Sent)| EntryTerm {
                entry: [row, column].map(&mut unknown),
                source: (rank, source as u32),
                weight: f64::from_bits(weight),
            };
            terms.map(coupling).collect()
        }))
    }
}
