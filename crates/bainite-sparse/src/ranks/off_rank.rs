//! The entries of a rank's rows in the columns of other ranks.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use bainite_backend::{Adjacency, Ints, Transfer};
use bainite_error::{Result, ensure, error};
use bainite_ranks::Ranks;

use super::Distribution;
use super::block_exchange::BlockExchange;
use super::matrices::Multiplication;
use super::product::HaloProduct;
use crate::{Layout, Matrix, Pattern};

/// What the distributed matrices with one pattern share. Its rows and columns are the pattern's.
pub(crate) struct OffRankPattern {
    /// The owners of the rows and of the columns, and the same by nodes.
    pub(super) distributions: [Distribution; 2],
    pub(super) nodes: [Distribution; 2],
    /// The pattern of the off-rank block.
    pub(super) pattern: Pattern,
    /// The global number of each of its column nodes, ascending.
    pub(super) ghosts: Vec<u64>,
    /// The entries of both blocks on all ranks.
    entries: u64,
    pub(super) recipe: Recipe,
    pub(super) transfer: Transfer,
    pub(super) plan: OnceLock<HaloProduct>,
    /// This pattern with the ghost columns of others, or `None` for one that lacks one of its ghosts.
    renumbered: Mutex<Vec<(Weak<OffRankPattern>, Option<Pattern>)>>,
}

/// How to compute a matrix's values again.
pub(super) enum Recipe {
    Given,
    Product(Box<Multiplication>),
    Transpose(Box<BlockExchange>),
}

/// The block of a distributed matrix whose columns other ranks own. It has only the columns that it needs.
pub struct OffRank {
    pub(super) shared: Arc<OffRankPattern>,
    block: Box<Matrix>,
}

/// Renumbers each column c to the position of `old[c]` in `new`. `None` if one is missing there.
pub(super) fn renumber(pattern: &Pattern, old: &[u64], new: &[u64]) -> Result<Option<Pattern>> {
    let numbers = old.iter().map(|node| new.binary_search(node).ok().map(|place| place as u32));
    let Some(numbers) = numbers.collect::<Option<Vec<u32>>>() else { return Ok(None) };
    let (device, Adjacency { starts, targets }) = (pattern.device(), pattern.adjacency());
    let numbers: Ints = device.upload(&numbers)?;
    let targets = device.map("renumber_columns", targets.len(), |k| numbers.load(targets.load(k)))?;
    Pattern::new(Adjacency { starts: starts.clone(), targets }, new.len(), pattern.blocks()).map(Some)
}

impl OffRankPattern {
    pub(super) fn new(
        distributions: [Distribution; 2],
        owned: &Pattern,
        pattern: Pattern,
        ghosts: Vec<u64>,
    ) -> Result<OffRankPattern> {
        let fits = [owned.rows(), owned.columns()] == distributions.each_ref().map(Distribution::owned);
        ensure!(fits && owned.blocks() == pattern.blocks(), Invalid, "{owned:?} is not this rank's block");
        let [height, width] = owned.blocks();
        let all = distributions[0].communicator().gather_one([owned.entries() + pattern.entries(), height, width])?;
        ensure!(all.iter().all(|rank| rank[1..] == [height, width]), Invalid, "the ranks' nodes differ in size");
        Ok(OffRankPattern {
            nodes: [distributions[0].of_nodes(height)?, distributions[1].of_nodes(width)?],
            entries: all.iter().map(|rank| rank[0] as u64).sum(),
            distributions,
            pattern,
            ghosts,
            recipe: Recipe::Given,
            transfer: Transfer::default(),
            plan: OnceLock::new(),
            renumbered: Mutex::default(),
        })
    }

    pub(super) fn communicator(&self) -> &Ranks {
        self.distributions[0].communicator()
    }

    /// The distributed matrix with the given owned block, and zeros in the other.
    pub(super) fn beside(self: &Arc<Self>, owned: Matrix) -> Result<Matrix> {
        let block = Box::new(Matrix::zeros(&self.pattern, Layout::Csr)?);
        Ok(owned.with_off_rank(Some(OffRank { shared: self.clone(), block })))
    }

    pub(super) fn zeros(self: &Arc<Self>, owned: &Pattern, layout: Layout) -> Result<Matrix> {
        self.beside(Matrix::zeros(owned, layout)?)
    }
}

impl OffRank {
    /// A handle to a block in CSR whose rows are distributed as those of `like`, with nothing between the ranks.
    pub fn block_diagonal(owned: &Matrix, like: &Matrix) -> Result<Matrix> {
        let (device, pattern, rows) = (owned.device(), owned.pattern(), like.distributions()[0]);
        if like.off_rank().is_none() {
            return Ok(owned.share());
        }
        let empty = Adjacency { starts: device.filled(pattern.nodes()[0] + 1, 0)?, targets: device.allocate(0)? };
        let distributions = [rows.clone(), rows.with_owned(pattern.columns())?];
        let shared =
            OffRankPattern::new(distributions, pattern, Pattern::new(empty, 0, pattern.blocks())?, Vec::new())?;
        Arc::new(shared).beside(owned.share())
    }

    /// The distributed matrix of this block and the `owned` one, with its own buffers and a given way to the host.
    pub fn rebuilt(&self, owned: Matrix, transfer: Transfer) -> Result<Matrix> {
        let OffRankPattern { distributions, pattern, ghosts, .. } = &*self.shared;
        let mut shared = OffRankPattern::new(distributions.clone(), owned.pattern(), pattern.clone(), ghosts.clone())?;
        shared.transfer = transfer;
        Ok(owned.with_off_rank(Some(OffRank { shared: Arc::new(shared), ..self.share() })))
    }

    /// Its entries, with the owned block's lines as rows and the ghosts as columns.
    pub fn block(&self) -> &Matrix {
        &self.block
    }

    /// The owners of the pattern's rows and of its columns.
    pub(crate) fn distributions(&self) -> [&Distribution; 2] {
        self.shared.distributions.each_ref()
    }

    /// The entries of the whole matrix.
    pub(crate) fn total_entries(&self) -> usize {
        self.shared.entries as usize
    }

    pub(crate) fn share(&self) -> OffRank {
        OffRank { shared: self.shared.clone(), block: Box::new(self.block.share()) }
    }

    pub(crate) fn duplicate(&self) -> Result<OffRank> {
        Ok(OffRank { shared: self.shared.clone(), block: Box::new(self.block.duplicate()?) })
    }

    /// This block with the columns of `other`, if that has them all. Only the first call for a pair allocates.
    fn with_columns_of(&self, other: &OffRank) -> Result<Option<Matrix>> {
        let (own, key) = (&self.shared, Arc::downgrade(&other.shared));
        if own.distributions != other.shared.distributions {
            return Ok(None);
        } else if Arc::ptr_eq(own, &other.shared) {
            return Ok(Some(self.block.share()));
        }
        let mut known = own.renumbered.lock().unwrap_or_else(PoisonError::into_inner);
        known.retain(|(shared, _)| shared.strong_count() > 0);
        let place = known.iter().position(|(shared, _)| shared.ptr_eq(&key)).unwrap_or(known.len());
        if place == known.len() {
            known.push((key, renumber(&own.pattern, &own.ghosts, &other.shared.ghosts)?));
        }
        let Some(pattern) = &known[place].1 else { return Ok(None) };
        Matrix::from_values(pattern, Layout::Csr, self.block.values().clone()).map(Some)
    }

    /// Whether on every rank this block has all entries of `other` and `holds`, which tests the owned blocks.
    pub(crate) fn contains(&self, other: &OffRank, holds: bool) -> Result<bool> {
        let fits =
            other.with_columns_of(self)?.map_or(Ok(false), |other| self.block.pattern().contains(other.pattern()))?;
        Ok(!self.shared.communicator().any(!(fits && holds))?)
    }

    /// Adds a block that this one contains. It sends nothing.
    pub(crate) fn add(&self, factor: f64, other: Option<&OffRank>) -> Result<()> {
        let other = other.map(|other| other.with_columns_of(self)).transpose()?.flatten();
        let other =
            other.ok_or_else(|| error!(Invalid, "two matrices of a sum are distributed differently over the ranks"))?;
        self.block.share().add_contained(factor, &other)
    }
}
