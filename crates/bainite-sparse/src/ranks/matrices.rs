//! The product of two distributed matrices in CSR.
//!
//! For C = A B, a rank fetches the rows of B that are ghost columns of A. Then C = A_owned B_own + A_off B_fetched,
//! separately for the owned and the ghost columns of C.

use std::sync::Arc;

use bainite_backend::Adjacency;
use bainite_error::{Result, bail, ensure, error};

use super::OffRank;
use super::block_exchange::{BlockExchange, Destination};
use super::off_rank::{OffRankPattern, Recipe, renumber};
use crate::{Layout, Matrix, Pattern};

/// What computing a product again needs. Each pair is for the owned columns and for the product's ghosts.
pub(super) struct Multiplication {
    exchange: BlockExchange,
    fetched: [Matrix; 2],
    /// The off-rank pattern of B, with the ghosts of C.
    renumbered: Pattern,
    /// A_off B_fetched.
    terms: [Matrix; 2],
}

fn off_ranks<'a>(left: &'a Matrix, right: &'a Matrix) -> Result<[&'a OffRank; 2]> {
    match (left.off_rank(), right.off_rank()) {
        (Some(a), Some(b)) if a.distributions()[1] == b.distributions()[0] => Ok([a, b]),
        _ => bail!(Invalid, "{left:?} and {right:?} are distributed differently over the ranks"),
    }
}

impl OffRank {
    /// The product with its values yet to be computed. `reach` stands for the pattern of the left owned block.
    pub(crate) fn product_zeros(left: &Matrix, reach: &Adjacency, right: &Matrix) -> Result<Matrix> {
        let [a, b] = off_ranks(left, right)?.map(|off_rank| &*off_rank.shared);
        let (owned, ghosts) = (b.nodes[1].range(), &b.ghosts);
        let to = Destination { rows: a.ghosts.len(), owned, ghosts, adds_ghosts: true, transposes: false };
        let exchange = BlockExchange::of_rows(right, &a.ghosts, to)?;
        let renumbered = renumber(&b.pattern, ghosts, &exchange.ghosts)?;
        let renumbered = renumbered.ok_or_else(|| error!(Invalid, "a product lacks a column of its right factor"))?;

        let height = a.pattern.blocks()[0];
        let [inside, outside] = exchange.patterns.each_ref().map(|fetched| (a.pattern.adjacency(), fetched));
        let zeros = |pattern: &Pattern| Matrix::zeros(pattern, Layout::Csr);
        let fetched = [zeros(inside.1)?, zeros(outside.1)?];
        let terms =
            [zeros(&Pattern::of_products(height, &[inside])?)?, zeros(&Pattern::of_products(height, &[outside])?)?];
        let inside = Pattern::of_products(height, &[(reach, right.pattern()), inside])?;
        let outside = Pattern::of_products(height, &[(reach, &renumbered), outside])?;

        let distributions = [a.distributions[0].clone(), b.distributions[1].clone()];
        let mut shared = OffRankPattern::new(distributions, &inside, outside, exchange.ghosts.clone())?;
        shared.recipe = Recipe::Product(Box::new(Multiplication { exchange, fetched, renumbered, terms }));
        Arc::new(shared).zeros(&inside, Layout::Csr)
    }

    /// Computes a product from [`OffRank::product_zeros`], for factors with the same patterns. It allocates nothing.
    pub(crate) fn times_into(left: &Matrix, right: &Matrix, product: &Matrix) -> Result<()> {
        let [outer, inner] = off_ranks(left, right)?;
        let Some((Recipe::Product(plan), outside)) = product.off_rank().map(|block| (&block.shared.recipe, block))
        else {
            bail!(Invalid, "{product:?} is not the product of distributed matrices");
        };
        ensure!(
            product.distributions()[0] == left.distributions()[0],
            Invalid,
            "{product:?} has other rows than {left:?}"
        );
        plan.exchange.run([right, inner.block()], plan.fetched.each_ref())?;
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
