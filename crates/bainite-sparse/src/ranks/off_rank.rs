//! The entries of a rank's rows in the columns of other ranks.

use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use bainite_backend::{Adjacency, Ints, Transfer};
use bainite_error::{Result, ensure, error};
use bainite_ranks::Communicator;

use super::Distribution;
use super::block_exchange::BlockExchange;
use super::matrices::Multiplication;
use super::product::HaloProduct;
use crate::{Layout, Matrix, Pattern};

/// What the distributed matrices with one pattern share. Its rows and columns are the pattern's.
pub(crate) struct Coupling {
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
    /// For other couplings, this pattern in their numbering of the ghosts, or `None` if they lack one of its ghosts.
    renumbered: Mutex<Vec<(Weak<Coupling>, Option<Pattern>)>>,
}

/// How to compute a matrix's values again.
pub(super) enum Recipe {
    Given,
    Product(Box<Multiplication>),
    Transpose(Box<BlockExchange>),
}

/// The block of a distributed matrix whose columns other ranks own. It has only the columns that it needs.
pub struct OffRank {
    pub(super) coupling: Arc<Coupling>,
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

/// A pattern with the rows and blocks of `like`, and no entry.
fn empty_rows(like: &Pattern, columns: usize) -> Result<Pattern> {
    let (starts, targets) = (like.device().filled(like.nodes()[0] + 1, 0)?, like.device().allocate(0)?);
    Pattern::new(Adjacency { starts, targets }, columns, like.blocks())
}

impl Coupling {
    pub(super) fn new(
        distributions: [Distribution; 2],
        owned: &Pattern,
        pattern: Pattern,
        ghosts: Vec<u64>,
    ) -> Result<Coupling> {
        let [height, width] = owned.blocks();
        let all = distributions[0].communicator().gather_one([owned.entries() + pattern.entries(), height, width])?;
        ensure!(all.iter().all(|rank| rank[1..] == [height, width]), Invalid, "the ranks' nodes differ in size");
        Ok(Coupling {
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

    pub(super) fn communicator(&self) -> &Arc<dyn Communicator> {
        self.distributions[0].communicator()
    }

    /// The owner of each ghost, and its index there.
    pub(super) fn wanted(&self) -> Vec<(usize, u32)> {
        self.ghosts.iter().map(|&ghost| self.nodes[1].locate(ghost)).collect()
    }

    /// The distributed matrix with the given owned block, and zeros in the other.
    pub(super) fn beside(self: &Arc<Self>, owned: Matrix) -> Result<Matrix> {
        let block = Box::new(Matrix::zeros(&self.pattern, Layout::Csr)?);
        Ok(owned.with_off_rank(Some(OffRank { coupling: self.clone(), block })))
    }

    pub(super) fn zeros(self: &Arc<Self>, owned: &Pattern, layout: Layout) -> Result<Matrix> {
        self.beside(Matrix::zeros(owned, layout)?)
    }
}

impl OffRank {
    /// The distributed matrix that has a CSR block on each rank, and nothing between the ranks.
    pub fn block_diagonal(owned: Matrix, distributions: [Distribution; 2]) -> Result<Matrix> {
        let pattern = owned.pattern();
        let fits = [pattern.rows(), pattern.columns()] == distributions.each_ref().map(Distribution::owned);
        ensure!(fits && owned.layout() == Layout::Csr, Invalid, "{owned:?} is not this rank's block by rows");
        let coupling = Coupling::new(distributions, pattern, empty_rows(pattern, 0)?, Vec::new())?;
        Arc::new(coupling).beside(owned)
    }

    /// The distributed matrix in CSR that has only this block's entries.
    pub fn alone(&self) -> Result<Matrix> {
        self.with_owned(Matrix::zeros(
            &empty_rows(&self.coupling.pattern, self.coupling.nodes[1].owned())?,
            Layout::Csr,
        )?)
    }

    /// The distributed matrix with this block's entries, and the given ones in place of the owned block.
    pub fn with_owned(&self, owned: Matrix) -> Result<Matrix> {
        self.rebuilt(owned, self.coupling.transfer)
    }

    /// The same, with its own buffers and a given way to the host.
    pub fn rebuilt(&self, owned: Matrix, transfer: Transfer) -> Result<Matrix> {
        let Coupling { distributions, pattern, ghosts, .. } = &*self.coupling;
        let fits =
            [owned.pattern().rows(), owned.pattern().columns()] == distributions.each_ref().map(Distribution::owned);
        ensure!(fits && owned.pattern().blocks() == pattern.blocks(), Invalid, "{owned:?} is not this rank's block");
        let coupling = Coupling {
            transfer,
            ..Coupling::new(distributions.clone(), owned.pattern(), pattern.clone(), ghosts.clone())?
        };
        Ok(owned.with_off_rank(Some(OffRank { coupling: Arc::new(coupling), ..self.share() })))
    }

    /// Its entries, with the owned block's lines as rows and the ghosts as columns.
    pub fn block(&self) -> &Matrix {
        &self.block
    }

    /// The owners of the pattern's rows and of its columns.
    pub(crate) fn distributions(&self) -> [&Distribution; 2] {
        self.coupling.distributions.each_ref()
    }

    /// The entries of the whole matrix.
    pub(crate) fn total_entries(&self) -> usize {
        self.coupling.entries as usize
    }

    pub(crate) fn share(&self) -> OffRank {
        OffRank { coupling: self.coupling.clone(), block: Box::new(self.block.share()) }
    }

    pub(crate) fn duplicate(&self) -> Result<OffRank> {
        Ok(OffRank { coupling: self.coupling.clone(), block: Box::new(self.block.duplicate()?) })
    }

    /// This block with the columns of `other`, if that has them all. Only the first call for a pair allocates.
    fn with_columns_of(&self, other: &OffRank) -> Result<Option<Matrix>> {
        let (own, key) = (&self.coupling, Arc::downgrade(&other.coupling));
        if own.distributions != other.coupling.distributions {
            return Ok(None);
        } else if Arc::ptr_eq(own, &other.coupling) {
            return Ok(Some(self.block.share()));
        }
        let mut known = own.renumbered.lock().unwrap_or_else(PoisonError::into_inner);
        known.retain(|(coupling, _)| coupling.strong_count() > 0);
        let place = known.iter().position(|(coupling, _)| coupling.ptr_eq(&key)).unwrap_or(known.len());
        if place == known.len() {
            known.push((key, renumber(&own.pattern, &own.ghosts, &other.coupling.ghosts)?));
        }
        known[place]
            .1
            .as_ref()
            .map(|pattern| Matrix::from_values(pattern, Layout::Csr, self.block.values().clone()))
            .transpose()
    }

    /// Whether on every rank this block has all entries of `other` and `holds`, which tests the owned blocks.
    pub(crate) fn contains(&self, other: &OffRank, holds: bool) -> Result<bool> {
        let fits =
            other.with_columns_of(self)?.map_or(Ok(false), |other| self.block.pattern().contains(other.pattern()))?;
        Ok(!self.coupling.communicator().any(!(fits && holds))?)
    }

    /// Adds a block that this one contains. It sends nothing.
    pub(crate) fn add(&self, factor: f64, other: Option<&OffRank>) -> Result<()> {
        let other = other.map(|other| other.with_columns_of(self)).transpose()?.flatten();
        let other =
            other.ok_or_else(|| error!(Invalid, "two matrices of a sum are distributed differently over the ranks"))?;
        self.block.share().add_contained(factor, &other)
    }
}
