//! What an operator without a matrix needs of its constraints.

use bainite_backend::{Ints, NONE, Reals};
use bainite_error::Result;
use bainite_kernel::Int;
use bainite_sparse::Matrix;
use rustc_hash::{FxHashMap, FxHashSet};

use super::global_ties::End;
use super::sums::Sums;
use super::{Constraints, Tie};

/// The squares of the ties' weights, with which a tied unknown's diagonal entry reaches its masters'.
pub struct SquaredWeights(Sums);

impl SquaredWeights {
    /// The squared weights of the ties in `constraints`.
    pub fn new(constraints: &Constraints) -> Result<SquaredWeights> {
        constraints.resolved()?.sums([End::Tied, End::Master], |weight| weight * weight).map(SquaredWeights)
    }

    /// Adds each tied unknown's entry to its masters'.
    pub fn add_to_masters(&self, diagonal: &Reals) -> Result<()> {
        self.0.add(diagonal, diagonal)
    }
}

impl Constraints {
    /// The constrained unknowns that follow no free one.
    pub(crate) fn fixed_unknowns(&self) -> Result<Vec<u32>> {
        let resolved = self.resolved()?;
        let tied: FxHashSet<u32> = match &resolved.global {
            Some(global) => global.tied().filter_map(|(tied, _)| tied.here).collect(),
            None => resolved.tied.iter().map(|tie| resolved.unknowns[tie.0 as usize]).collect(),
        };
        Ok(resolved.unknowns.iter().copied().filter(|unknown| !tied.contains(unknown)).collect())
    }
}

#[doc(hidden)]
impl Constraints {
    /// The same constraints, with zero values, on the space's fields at order 1, and the interpolation from there.
    /// `None` if the space has no such lower order.
    ///
    /// A vertex whose masters are not all on vertices is fixed, and so is each tied one on a distributed mesh.
    pub fn on_lower_order(&self) -> Result<Option<(Constraints, Matrix)>> {
        let Some((coarse, interpolation)) = self.space.lower_order()? else { return Ok(None) };
        let (resolved, device, block) = (self.resolved()?, coarse.device(), coarse.block_size());
        let masters = resolved.tied.iter().flat_map(|(_, masters)| masters).map(|master| master.0);
        let named: Vec<u32> = resolved.unknowns.iter().copied().chain(masters).collect();
        let (on_device, rows): (Ints, _) = (device.upload(&named)?, interpolation.pattern().adjacency());
        // Only the interpolation rows of vertices have a single entry.
        let twins = device.map("unknowns_of_lower_order", named.len(), |k| -> Int {
            let unknown = on_device.load(k);
            let (start, end) = rows.range(unknown / block);
            (end - start).equals(1).select_int(rows.targets.load(start) * block + unknown % block, NONE)
        })?;
        let twins: FxHashMap<u32, u32> =
            named.into_iter().zip(twins.to_host()?).filter(|pair| pair.1 != NONE).collect();
        let tied: FxHashMap<usize, _> = resolved.tied.iter().map(|(row, masters)| (*row as usize, masters)).collect();
        let tie = |(row, unknown): (usize, &u32)| {
            let moved = |&(master, weight): &(u32, f64)| Some((*twins.get(&master)?, weight));
            let masters = tied.get(&row).and_then(|masters| masters.iter().map(moved).collect());
            Some(Tie { unknown: *twins.get(unknown)?, masters: masters.unwrap_or_default(), offset: 0.0 })
        };
        let constraints = Constraints::new(&coarse).with_ties(resolved.unknowns.iter().enumerate().filter_map(tie));
        Ok(Some((constraints, self.space.interpolation_from(&coarse, interpolation)?)))
    }
}
