//! The product of two distributed matrices in CSR.
//!
//! For C = A B, a rank fetches the rows of B that are ghost columns of A. Then C = A_owned B_own + A_off B_fetched,
//! separately for the owned and the ghost columns of C.

use std::sync::Arc;

use bainite_backend::{Adjacency, Factor, Right};
use bainite_error::{Result, bail, ensure, error};

use super::OffRank;
use super::block_exchange::{BlockExchange, BlockIndex, ReceivedIndices, columns_of, pattern_of};
use super::exchange::by_rank;
use super::off_rank::{Coupling, Recipe, renumber};
use crate::{Layout, Matrix, Pattern};

/// What computing a product again needs. Each pair is for the owned columns and for the product's ghosts.
pub(super) struct Multiplication {
    exchange: BlockExchange,
    fetched: [Matrix; 2],
    /// The right factor's off-rank pattern, with the product's ghosts.
    renumbered: Pattern,
    /// The left off-rank block times the fetched rows.
    terms: [Matrix; 2],
}

/// Sends the indices of the rows of `right` that are ghost columns of `left` on other ranks.
fn announce_rows(left: &Coupling, owned: &Pattern, right: &Coupling) -> Result<ReceivedIndices> {
    let ranks = left.communicator();
    let asked = ranks.all_to_all(&by_rank(ranks.size(), &left.wanted())?)?;
    let rows = asked.concat();
    let mut columns = columns_of(owned, &rows)?.into_iter().zip(columns_of(&right.pattern, &rows)?);
    let [first_row, first_column] = right.nodes.each_ref().map(|nodes| nodes.range().start);
    let mut send_lists = vec![Vec::new(); ranks.size()];
    for (send_lists, rows) in send_lists.iter_mut().zip(&asked) {
        for (&row, (inside, outside)) in rows.iter().zip(columns.by_ref()) {
            let inside = inside.into_iter().map(|column| (0, column, first_column + u64::from(column)));
            let outside = outside.into_iter().map(|column| (1, column, right.ghosts[column as usize]));
            let order =
                |(matrix, column, global)| (BlockIndex { matrix, row, column }, [first_row + u64::from(row), global]);
            send_lists.extend(inside.chain(outside).map(order));
        }
    }
    ReceivedIndices::new(owned.device(), ranks, &send_lists, owned.blocks(), false)
}

impl Multiplication {
    /// The plan, and the product's ghosts.
    fn new(left: &OffRank, owned: &Pattern, right: &Coupling) -> Result<(Multiplication, Vec<u64>)> {
        let (indices, range) = (announce_rows(&left.coupling, owned, right)?, right.nodes[1].range());
        let columns = indices.arriving.iter().map(|name| name[1]).filter(|column| !range.contains(column));
        let mut ghosts: Vec<u64> = columns.chain(right.ghosts.iter().copied()).collect();
        ghosts.sort_unstable();
        ghosts.dedup();
        let find = |list: &[u64], node: u64| list.partition_point(|&other| other < node) as u32;
        let place = |&[row, column]: &[u64; 2]| match (find(&left.coupling.ghosts, row), range.contains(&column)) {
            (row, true) => BlockIndex { matrix: 0, row, column: (column - range.start) as u32 },
            (row, false) => BlockIndex { matrix: 1, row, column: find(&ghosts, column) },
        };
        let places: Vec<BlockIndex> = indices.arriving.iter().map(place).collect();
        let fetch = |matrix: usize, columns: usize| {
            let nodes = [left.coupling.ghosts.len(), columns];
            Matrix::zeros(&pattern_of(owned.device(), &places, matrix, nodes, owned.blocks())?, Layout::Csr)
        };
        let fetched = [fetch(0, owned.nodes()[1])?, fetch(1, ghosts.len())?];
        let term = |fetched: &Matrix| zeros_for(&[[left.block().pattern(), fetched.pattern()]]);
        let terms = [term(&fetched[0])?, term(&fetched[1])?];
        let renumbered = renumber(&right.pattern, &right.ghosts, &ghosts)?;
        let renumbered = renumbered.ok_or_else(|| error!(Invalid, "a product lacks a column of its right factor"))?;
        let exchange = indices.place(places.into_iter().map(Some))?;
        Ok((Multiplication { exchange, fetched, renumbered, terms }, ghosts))
    }
}

/// The pattern of a sum of products, of which there is at least one.
fn pattern_for(products: &[[&Pattern; 2]]) -> Result<Pattern> {
    let factors = products.iter().map(|[left, right]| Factor {
        left: left.adjacency(),
        divisor: 1,
        right: Right::Lists(right.adjacency()),
    });
    let [left, right] = products[0];
    let adjacency = Adjacency::product(left.device(), left.nodes()[0], right.nodes()[1], &Vec::from_iter(factors))?;
    Pattern::new(adjacency, right.nodes()[1], [left.blocks()[0], right.blocks()[1]])
}

fn zeros_for(products: &[[&Pattern; 2]]) -> Result<Matrix> {
    Matrix::zeros(&pattern_for(products)?, Layout::Csr)
}

fn off_ranks<'a>(left: &'a Matrix, right: &'a Matrix) -> Result<[&'a OffRank; 2]> {
    let both = left
        .off_rank()
        .zip(right.off_rank())
        .filter(|(left, right)| left.distributions()[1] == right.distributions()[0]);
    both.map(Into::into)
        .ok_or_else(|| error!(Invalid, "{left:?} and {right:?} are distributed differently over the ranks"))
}

impl OffRank {
    /// The product of two matrices whose owned blocks chain.
    pub(crate) fn times(left: &Matrix, right: &Matrix) -> Result<Matrix> {
        let [outer, inner] = off_ranks(left, right)?;
        let (plan, ghosts) = Multiplication::new(outer, right.pattern(), &inner.coupling)?;
        let sum = |own: &Pattern, fetched: &Matrix| {
            pattern_for(&[[left.pattern(), own], [outer.block().pattern(), fetched.pattern()]])
        };
        let (inside, outside) = (sum(right.pattern(), &plan.fetched[0])?, sum(&plan.renumbered, &plan.fetched[1])?);
        let mut coupling = Coupling::new(
            [outer.distributions()[0].clone(), inner.distributions()[1].clone()],
            &inside,
            outside,
            ghosts,
        )?;
        coupling.recipe = Recipe::Product(Box::new(plan));
        let product = Arc::new(coupling).zeros(&inside, Layout::Csr)?;
        OffRank::times_into(left, right, &product)?;
        Ok(product)
    }

    /// Computes a product from [`OffRank::times`] again, for factors with the same patterns. It allocates nothing.
    pub(crate) fn times_into(left: &Matrix, right: &Matrix, product: &Matrix) -> Result<()> {
        let [outer, inner] = off_ranks(left, right)?;
        let Some((Recipe::Product(plan), outside)) = product.off_rank().map(|block| (&block.coupling.recipe, block))
        else {
            bail!(Invalid, "{product:?} is not the product of distributed matrices");
        };
        ensure!(
            outside.distributions()[0] == outer.distributions()[0],
            Invalid,
            "{product:?} has other rows than {left:?}"
        );
        plan.exchange.run(&[right, inner.block()], &plan.fetched.each_ref())?;
        let renumbered = Matrix::from_values(&plan.renumbered, Layout::Csr, inner.block().values().clone())?;
        let parts = [(right.owned_block(), product.owned_block()), (renumbered, outside.block().share())];
        for (((own, mut sum), fetched), term) in parts.into_iter().zip(&plan.fetched).zip(&plan.terms) {
            left.owned_block().times_into(&own, &mut sum)?;
            outer.block().times_into(fetched, &mut term.share())?;
            sum.add_contained(1.0, term)?;
        }
        Ok(())
    }
}
