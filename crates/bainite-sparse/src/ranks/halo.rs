//! The map between a distributed vector and a rank's local unknowns: the owned ones and the ghosts.

use std::sync::Arc;

use bainite_backend::{Ints, NONE, Reals, Transfer, uniform_size};
use bainite_error::{Result, ensure, index_count};
use bainite_kernel::{Expr, Var, when};

use super::{Distribution, Exchange};
use crate::Vector;

/// A rank's *local* unknowns: those that it owns and its ghosts, in any mixture. Clones are cheap.
///
/// A distributed vector holds the owned ones alone, in their local order.
#[derive(Clone)]
pub struct Halo(Arc<HaloData>);

struct HaloData {
    distribution: Distribution,
    owned: Ints,
    places: Ints,
    ghosts: Vec<u64>,
    exchange: Exchange,
}

impl Halo {
    /// The global number of a local unknown that stands for nothing, and reads as zero.
    pub const UNUSED: u64 = u64::MAX;

    /// The halo whose local unknowns have the given global numbers, or [`Halo::UNUSED`].
    ///
    /// # Errors
    /// Unless the rank's own numbers are all there, once each and ascending.
    pub fn from_globals(distribution: Distribution, globals: &[u64]) -> Result<Halo> {
        index_count(globals.len() as u64, "unknowns on one rank")?;
        let (device, range) = (distribution.device(), distribution.range());
        let owned: Vec<u32> =
            (0..).zip(globals).filter(|(_, global)| range.contains(global)).map(|(local, _)| local).collect();
        let is_complete = owned.iter().map(|&local| globals[local as usize]).eq(range.clone());
        ensure!(is_complete, Invalid, "a rank's own unknowns {range:?} do not ascend among its local ones");
        let is_ghost = |global: &u64| !range.contains(global) && *global != Halo::UNUSED;
        let mut ghosts: Vec<u64> = globals.iter().copied().filter(is_ghost).collect();
        ghosts.sort_unstable();
        ghosts.dedup();
        let total = distribution.total();
        ensure!(ghosts.last().is_none_or(|&last| last < total), Invalid, "a ghost is none of the {total} unknowns");
        let place = |global: &u64| match range.contains(global) {
            true => (global - range.start) as u32,
            false => ghosts.binary_search(global).map_or(NONE, |ghost| (owned.len() + ghost) as u32),
        };
        let places = device.upload(&Vec::from_iter(globals.iter().map(place)))?;
        let exchange = Exchange::of_ghosts(&distribution, &ghosts, 1, Transfer::default())?;
        Ok(Halo(Arc::new(HaloData { owned: device.upload(&owned)?, places, ghosts, exchange, distribution })))
    }

    /// Who owns what.
    pub fn distribution(&self) -> &Distribution {
        &self.0.distribution
    }

    /// The local index of each owned unknown, ascending.
    pub fn owned(&self) -> &Ints {
        &self.0.owned
    }

    /// Where each local unknown is among the owned ones followed by the ghosts, or `NONE`.
    pub fn places(&self) -> &Ints {
        &self.0.places
    }

    /// The global numbers of the ghosts, ascending.
    pub(super) fn ghosts(&self) -> &[u64] {
        &self.0.ghosts
    }

    /// A distributed vector of zeros. It sends nothing.
    pub fn zeros(&self) -> Result<Vector> {
        self.distribution().zeros()
    }

    fn ensure_fit(&self, vector: &Vector, local: &Reals) -> Result<()> {
        self.distribution().ensure_holds(vector, "the vector")?;
        let (len, needed) = (local.len(), self.places().len());
        ensure!(len == needed, Invalid, "{len} values are given for {needed} local unknowns");
        Ok(())
    }

    /// Writes all local unknowns of `vector`, ghosts included, to `local`.
    pub fn expand(&self, vector: &Vector, local: &Reals) -> Result<()> {
        self.ensure_fit(vector, local)?;
        self.0.exchange.gather(vector.values(), || Ok(()))?;
        local.device().for_each("expand", local.len(), |i| {
            let (place, owned, value) =
                (self.places().load(i), uniform_size(self.owned().len()), Var::<Expr>::new(0.0));
            when(place.lt(owned), || value.set(vector.load(place)));
            when(place.ge(owned) & place.differs(NONE), || value.set(self.0.exchange.ghosts().load(place - owned)));
            local.store(i, value.get());
        })
    }

    /// Takes the owned unknowns of `local` into `vector`. It sends nothing.
    pub fn restrict(&self, local: &Reals, vector: &mut Vector) -> Result<()> {
        self.ensure_fit(vector, local)?;
        vector.assign("restrict_to_owned", |i| local.load(self.owned().load(i)))
    }
}
