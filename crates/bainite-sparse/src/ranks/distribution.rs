//! Which rank owns which elements.

use std::ops::Range;
use std::sync::Arc;

use bainite_backend::{Device, Reals, Reduction};
use bainite_error::{Result, ensure};
use bainite_ranks::{Alone, Ranks};

use crate::Vector;

/// Elements with 64-bit numbers, of which one rank after another owns a range. Clones are cheap.
///
/// Every vector and matrix has one. Without MPI it is the case of one rank, so solvers need not ask which it is.
#[derive(Clone, derive_more::Debug)]
#[debug("{} elements on {}", self.total(), self.device)]
pub struct Distribution {
    device: Device,
    ranks: Ranks,
    starts: Arc<[u64]>,
}

impl Distribution {
    /// The distribution in which this rank owns `owned` elements, on `device`.
    ///
    /// # Errors
    /// If the ranks differ in backend or precision. They would round differently, and might not stop together.
    pub fn new(device: &Device, ranks: &Ranks, owned: usize) -> Result<Distribution> {
        let all = ranks.gather_one([owned as u64, device.kind() as u64, device.precision() as u64])?;
        let is_alike = all.iter().all(|rank| rank[1..] == all[0][1..]);
        ensure!(is_alike, Unsupported, "all ranks need the same backend and precision, and not all have {device}");
        let mut starts = vec![0];
        all.iter().for_each(|rank| starts.push(starts[starts.len() - 1] + rank[0]));
        Ok(Distribution { device: device.clone(), ranks: ranks.clone(), starts: starts.into() })
    }

    /// The distribution of `len` elements that this process has to itself.
    pub fn serial(device: &Device, len: usize) -> Distribution {
        Distribution { device: device.clone(), ranks: Arc::new(Alone), starts: Arc::new([0, len as u64]) }
    }

    /// Whether there is only one rank.
    pub fn is_serial(&self) -> bool {
        self.ranks.size() == 1
    }

    /// Fails unless `vector`, which is `what`, is on this device and has this distribution.
    pub fn ensure_holds(&self, vector: &Vector, what: &str) -> Result<()> {
        vector.ensure_fits(&self.device, self.total() as usize, what)?;
        ensure!(
            vector.distribution() == self,
            Invalid,
            "{what} is not distributed over the ranks as is needed here; take it from the same space, or from `zeros_like`"
        );
        Ok(())
    }

    /// Another distribution over the same ranks.
    pub fn with_owned(&self, owned: usize) -> Result<Distribution> {
        Distribution::new(&self.device, &self.ranks, owned)
    }

    /// This rank's device.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The ranks.
    pub fn communicator(&self) -> &Ranks {
        &self.ranks
    }

    /// The number of elements on all ranks.
    pub fn total(&self) -> u64 {
        self.starts[self.starts.len() - 1]
    }

    /// The elements of a rank.
    pub fn range_of(&self, rank: usize) -> Range<u64> {
        self.starts[rank]..self.starts[rank + 1]
    }

    /// The elements of this rank.
    pub fn range(&self) -> Range<u64> {
        self.range_of(self.ranks.rank())
    }

    /// The number of elements of this rank.
    pub fn owned(&self) -> usize {
        (self.range().end - self.range().start) as usize
    }

    /// The rank that owns an element, and the element's index there.
    pub fn locate(&self, element: u64) -> (usize, u32) {
        let rank = self.starts.partition_point(|&start| start <= element) - 1;
        (rank, (element - self.starts[rank]) as u32)
    }

    /// The same for nodes of `block` elements each.
    pub(crate) fn of_nodes(&self, block: usize) -> Result<Distribution> {
        let is_whole = self.starts.iter().all(|start| start.is_multiple_of(block as u64));
        ensure!(is_whole, Invalid, "ranks share a node of {block} unknowns, which must have one owner");
        Ok(Distribution { starts: self.starts.iter().map(|start| start / block as u64).collect(), ..self.clone() })
    }

    /// A vector of zeros. It sends nothing.
    pub fn zeros(&self) -> Result<Vector> {
        Vector::distributed(self.device.filled(self.owned(), 0.0)?, self)
    }

    /// Combines each element of `partial` over the ranks, in their order, so that all get the same bits.
    pub fn reduce(&self, partial: &Reals, reduction: Reduction) -> Result<()> {
        if self.is_serial() {
            return Ok(());
        }
        partial.write(0, &self.combine("solver", &partial.to_host()?, reduction)?)
    }

    /// The same for values on the host. The ranks compare `name`, to notice if they are in different operations.
    pub fn combine(&self, name: &str, own: &[f64], reduction: Reduction) -> Result<Vec<f64>> {
        let all = self.ranks.gather_named(name, own)?;
        let combine = match reduction {
            Reduction::Sum => |a, b| a + b,
            Reduction::Min => f64::min,
            Reduction::Max => f64::max,
        };
        Ok((0..own.len()).filter_map(|k| all.iter().copied().skip(k).step_by(own.len()).reduce(combine)).collect())
    }
}

impl PartialEq for Distribution {
    fn eq(&self, other: &Distribution) -> bool {
        self.device == other.device && self.starts == other.starts
    }
}
