//! Which entries of a matrix the constraints clear, read and add to.

use bainite_backend::{Adjacency, Factor, Ints, NONE, Right, uniform_size};
use bainite_error::{Result, ensure};
use bainite_kernel::ir::Atomic;
use bainite_kernel::{Bool, Int, Var, when};
use bainite_sparse::Pattern;
use rustc_hash::FxHashMap;

use super::Constraints;
use super::ghost_columns::GhostColumns;
use super::resolve::Resolved;
use super::sums::{Sums, Term};
use crate::space::LARGEST_BLOCK;
use crate::space::Space;

/// The most terms that ties may add to a matrix. They are planned on the host.
const MOST_TERMS: u64 = 1 << 28;

/// The blocks that one pass of a search looks at, which bounds its scratch memory.
const WINDOW: usize = 1 << 24;

/// A square pattern with some of its unknowns marked.
pub(super) struct Marked<'a> {
    pattern: &'a Pattern,
    block: u32,
    /// For each node, a bit for each of its unknowns.
    marks: Ints,
}

impl<'a> Marked<'a> {
    pub fn new(pattern: &'a Pattern, unknowns: &Ints) -> Result<Marked<'a>> {
        let (device, block) = (pattern.device(), pattern.blocks()[0] as u32);
        let marks: Ints = device.filled(pattern.nodes()[1], 0)?;
        device.for_each("mark_unknowns", unknowns.len(), |i| {
            let unknown = unknowns.load(i);
            marks.atomic(Atomic::Or, unknown / block, Int::from(1) << (unknown % block));
        })?;
        Ok(Marked { pattern, block, marks })
    }

    /// Where the values hold the entries in marked rows or columns.
    pub fn positions(&self) -> Result<Ints> {
        let (device, adjacency, block) = (self.pattern.device(), self.pattern.adjacency(), self.block);
        let blocks = self.blocks()?;
        let rows: Ints = device.map("rows_of_blocks", blocks.len(), |i| adjacency.row_at(blocks.load(i)))?;
        let split = |i: Int| (i / (block * block), i / block % block, i % block);
        let is_marked = |node: Int, component: Int| (self.marks.load(node) >> component & 1).equals(1);
        let entries = device.filter(blocks.len() * (block * block) as usize, |i| {
            let (k, a, b) = split(i);
            is_marked(rows.load(k), a) | is_marked(adjacency.targets.load(blocks.load(k)), b)
        })?;
        device.for_each("place_entries", entries.len(), |i| {
            let (k, a, b) = split(entries.load(i));
            let row = self.pattern.row(rows.load(k));
            entries.store(i, row.entry(blocks.load(k) - row.start, a, b));
        })?;
        Ok(entries)
    }

    /// The stored blocks whose row or column node has a mark. The pattern need not be symmetric.
    fn blocks(&self) -> Result<Ints> {
        let (device, adjacency) = (self.pattern.device(), self.pattern.adjacency());
        let has_mark = |node: Int| self.marks.load(node).differs(0);
        let nodes = device.filter(self.marks.len(), has_mark)?;
        let (starts, count) = device.scan(nodes.len(), |i| adjacency.row_len(nodes.load(i)))?;
        let in_rows = Adjacency { starts, targets: device.allocate(count as usize)? };
        device.for_each("blocks_in_rows", in_rows.len(), |i| {
            let row = in_rows.row_at(i);
            in_rows.targets.store(i, adjacency.starts.load(nodes.load(row)) + i - in_rows.starts.load(row));
        })?;
        let mut parts = vec![in_rows.targets];
        for first in (0..if nodes.is_empty() { 0 } else { adjacency.len() }).step_by(WINDOW) {
            let part = device.filter(WINDOW.min(adjacency.len() - first), |i| {
                let (k, passes) = (i + uniform_size(first), Var::<Bool>::new(false));
                when(has_mark(adjacency.targets.load(k)), || passes.set(!has_mark(adjacency.row_at(k))));
                passes.get()
            })?;
            device.for_each("shift", part.len(), |i| part.store(i, part.load(i) + uniform_size(first)))?;
            parts.push(part);
        }
        let (blocks, mut end) = (device.allocate(parts.iter().map(Ints::len).sum())?, 0);
        for part in parts {
            blocks.copy_from(end, &part, 0..part.len())?;
            end += part.len();
        }
        Ok(blocks)
    }
}

/// Where the values of a square pattern hold an entry, or `NONE`, inside a trace.
pub(super) fn position(pattern: &Pattern, row: Int, column: Int) -> Int {
    let block = pattern.blocks()[0] as u32;
    let (own, k, found) = (pattern.row(row / block), pattern.find(row / block, column / block), Var::<Int>::new(NONE));
    when(k.lt(own.len), || {
        let is_stored = pattern.adjacency().targets.load(own.start + k).equals(column / block);
        found.set(is_stored.select_int(own.entry(k, row % block, column % block), NONE));
    });
    found.get()
}

/// What is added to the entry at a row and a column: a weight times an element of some array.
pub(super) struct Coupling {
    pub entry: [u32; 2],
    pub source: u32,
    pub weight: f64,
}

/// Couplings, and on a distributed mesh the rank whose array each reads.
pub(super) struct Couplings {
    pub list: Vec<Coupling>,
    pub senders: Option<Vec<usize>>,
}

/// Where each coupling's entry is stored, or `NONE`.
fn positions(pattern: &Pattern, couplings: &[Coupling]) -> Result<Vec<u32>> {
    let device = pattern.device();
    let entries: Ints = device.upload(&couplings.iter().flat_map(|coupling| coupling.entry).collect::<Vec<_>>())?;
    let find = |i: Int| position(pattern, entries.load(i * 2), entries.load(i * 2 + 1));
    device.map("find_entries", couplings.len(), find)?.to_host()
}

impl Couplings {
    /// The couplings as sums into the values of a pattern.
    pub fn sums(self, space: &Space, pattern: &Pattern) -> Result<Sums> {
        let targets = positions(pattern, &self.list)?;
        ensure!(!targets.contains(&NONE), Invalid, "the pattern lacks entries that the constraints need");
        let term = |(Coupling { source, weight, .. }, target)| Term { target, source, weight };
        let terms = self.list.into_iter().zip(targets).map(term).collect();
        match self.senders.zip(space.ownership()) {
            Some((senders, ownership)) => Sums::distributed(space.device(), &ownership.ranks, &senders, terms),
            None => Sums::new(space.device(), terms),
        }
    }
}

/// The row, the column and the position in the values of each entry in the rows and columns of some unknowns.
pub(super) fn entries_of(pattern: &Pattern, unknowns: &[u32]) -> Result<Vec<([u32; 2], u32)>> {
    let (device, adjacency, block) = (pattern.device(), pattern.adjacency(), pattern.blocks()[0] as u32);
    let sources = Marked::new(pattern, &device.upload(unknowns)?)?.positions()?;
    let entries: Ints = device.allocate(2 * sources.len())?;
    device.for_each("name_entries", sources.len(), |i| {
        let node = adjacency.row_at(sources.load(i) / (block * block));
        let row = pattern.row(node);
        let (within, width) = (sources.load(i) - row.start * (block * block), row.len * block);
        entries.store(i * 2, node * block + within / width);
        entries.store(i * 2 + 1, adjacency.targets.load(row.start + within % width / block) * block + within % block);
    })?;
    Ok(entries.to_host()?.chunks(2).map(|entry| [entry[0], entry[1]]).zip(sources.to_host()?).collect())
}

pub(super) fn ensure_few(terms: u64) -> Result<()> {
    ensure!(
        terms <= MOST_TERMS,
        TooLarge,
        "the ties add {terms} terms to the matrix, more than {MOST_TERMS}. A tie couples all its masters with each \
         other; for a condition on many unknowns, such as a mean value, use a global unknown."
    );
    Ok(())
}

impl Resolved {
    /// What PᵀAP moves, and what CᵀDC adds. `ghost_columns` gains the columns that they need.
    pub fn couplings(&self, pattern: &Pattern, ghost_columns: &mut GhostColumns) -> Result<[Couplings; 2]> {
        match self.global.as_ref().zip(self.space.ownership()) {
            Some((global, ownership)) => global.couplings(self, ownership, pattern, ghost_columns),
            None => {
                Ok([self.moved_entries(pattern)?, self.tie_entries()?].map(|list| Couplings { list, senders: None }))
            }
        }
    }

    /// What PᵀAP moves from tied rows and columns to their masters. The sources are positions in the values.
    fn moved_entries(&self, pattern: &Pattern) -> Result<Vec<Coupling>> {
        if self.tied.is_empty() {
            return Ok(Vec::new());
        }
        let tied: Vec<u32> = self.tied.iter().map(|(row, _)| self.unknowns[*row as usize]).collect();
        let entries = entries_of(pattern, &tied)?;
        let mut rows: FxHashMap<u32, &[(u32, f64)]> = self.unknowns.iter().map(|&unknown| (unknown, &[][..])).collect();
        rows.extend(tied.into_iter().zip(self.tied.iter().map(|(_, masters)| &masters[..])));

        let count = |unknown: &u32| rows.get(unknown).map_or(1, |masters| masters.len() as u64);
        ensure_few(entries.iter().map(|(entry, _)| count(&entry[0]) * count(&entry[1])).fold(0, u64::saturating_add))?;
        let mut couplings = Vec::new();
        for (entry, source) in entries {
            let own = [[(entry[0], 1.0)], [(entry[1], 1.0)]];
            let [left, right] = [0, 1].map(|side| rows.get(&entry[side]).copied().unwrap_or(&own[side]));
            for &(row, a) in left {
                couplings.extend(right.iter().map(|&(column, b)| Coupling {
                    entry: [row, column],
                    source,
                    weight: a * b,
                }));
            }
        }
        Ok(couplings)
    }

    /// CᵀDC without the diagonals of the constrained unknowns. The sources are rows of C.
    fn tie_entries(&self) -> Result<Vec<Coupling>> {
        ensure_few(
            self.tied.iter().map(|(_, masters)| (masters.len() as u64 + 1).pow(2)).fold(0, u64::saturating_add),
        )?;
        let mut couplings = Vec::new();
        for &(source, ref masters) in &self.tied {
            let mut add = |entry, weight| couplings.push(Coupling { entry, source, weight });
            let own = self.unknowns[source as usize];
            for &(master, a) in masters {
                add([own, master], -a);
                add([master, own], -a);
                masters.iter().for_each(|&(other, b)| add([master, other], a * b));
            }
        }
        Ok(couplings)
    }
}

impl Constraints {
    /// Fails unless a pattern has this space's local unknowns as its rows and columns, and then the `ghost_columns`.
    pub(super) fn ensure_square(&self, pattern: &Pattern, ghost_columns: &GhostColumns) -> Result<()> {
        let ([height, width], dofs) = (pattern.blocks(), self.space.local_dofs());
        ensure!(
            pattern.rows() == dofs
                && pattern.columns() == dofs + ghost_columns.numbers().len()
                && height == width
                && height <= LARGEST_BLOCK as usize,
            Invalid,
            "constraints on {dofs} unknowns do not fit {pattern:?} with blocks of {height} by {width}"
        );
        self.space.device().ensure_same(pattern.device(), "the pattern")
    }
}

#[doc(hidden)]
impl Constraints {
    /// The pattern with the entries that ties need, and with the diagonal of each constrained unknown.
    pub fn extend(&self, pattern: Pattern) -> Result<Pattern> {
        Ok(self.extend_with_ghost_columns(pattern)?.0)
    }

    /// The [`extend`](Self::extend)ed pattern, and the ghost columns that it gains on a distributed mesh.
    pub fn extend_with_ghost_columns(&self, mut pattern: Pattern) -> Result<(Pattern, GhostColumns)> {
        let mut ghost_columns = GhostColumns::default();
        self.ensure_square(&pattern, &ghost_columns)?;
        let (resolved, block) = (self.resolved()?, pattern.blocks()[0] as u32);
        let mut needed: Vec<_> =
            resolved.unknowns.iter().map(|&own| Coupling { entry: [own; 2], source: 0, weight: 0.0 }).collect();
        // A new block may reach the row of a tied neighbour in its node, whose entries then need a place too.
        loop {
            needed.extend(
                resolved.couplings(&pattern, &mut ghost_columns)?.into_iter().flat_map(|couplings| couplings.list),
            );
            let absent =
                positions(&pattern, &needed)?.into_iter().zip(needed.drain(..)).filter(|found| found.0 == NONE);
            let mut missing: Vec<_> =
                absent.map(|(_, coupling)| coupling.entry.map(|unknown| unknown / block)).collect();
            if !self.space.anywhere(!missing.is_empty())? {
                return Ok((pattern, ghost_columns));
            }
            missing.sort_unstable();
            missing.dedup();
            pattern =
                with_blocks(&pattern, &missing, (pattern.rows() + ghost_columns.numbers().len()) / block as usize)?;
        }
    }
}

/// The pattern with more blocks, which are sorted, among a number of column nodes.
fn with_blocks(pattern: &Pattern, blocks: &[[u32; 2]], columns: usize) -> Result<Pattern> {
    let (device, nodes) = (pattern.device(), pattern.nodes()[0]);
    let mut starts = vec![0; nodes + 1];
    blocks.iter().for_each(|&[row, _]| starts[row as usize + 1] += 1);
    (0..nodes).for_each(|row| starts[row + 1] += starts[row]);
    let added = Adjacency::upload(device, &starts, &blocks.iter().map(|block| block[1]).collect::<Vec<_>>())?;
    let identity: Ints = device.map("count_up", columns, |i| i)?;
    let factors =
        [pattern.adjacency(), &added].map(|left| Factor { left, divisor: 1, right: Right::Table(&identity, 1) });
    Pattern::new(Adjacency::product(device, nodes, columns, &factors)?, columns, pattern.blocks())
}
