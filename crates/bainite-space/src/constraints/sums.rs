//! Weighted sums of a few elements of an array, in a fixed order.

use bainite_backend::{Adjacency, Ints, Job, Reals, Slot};
use bainite_error::{Result, index_count};
use bainite_kernel::{Expr, sum_range};
use bainite_sparse::Exchange;

use crate::space::Space;

/// The most terms that one thread adds up. Longer sums take several rounds.
const RUN: usize = 128;

/// One term of `output[target] += weight * input[source]`.
#[derive(Clone, Copy, Debug)]
pub(super) struct SumTerm {
    pub target: u32,
    /// A rank, and an index into its input.
    pub source: (usize, u32),
    pub weight: f64,
}

/// Adds a fixed sparse matrix times one array to another array, or to the same one.
pub(super) struct Sums {
    input: Slot<Expr>,
    output: Slot<Expr>,
    jobs: Vec<Job>,
    /// What fetches the input, if some rank reads another's.
    exchange: Option<Exchange>,
}

impl Sums {
    /// Every rank makes and runs its sums together with the others.
    pub fn new(space: &Space, mut terms: Vec<SumTerm>) -> Result<Sums> {
        let (device, ranks, mut exchange) = (space.device(), space.ranks(), None);
        if ranks.any(terms.iter().any(|term| term.source.0 != ranks.rank()))? {
            let mut wanted: Vec<_> = terms.iter().map(|term| term.source).collect();
            wanted.sort_unstable();
            wanted.dedup();
            terms
                .iter_mut()
                .for_each(|term| term.source.1 = wanted.partition_point(|&other| other < term.source) as u32);
            exchange = Some(Exchange::new(device, ranks, &wanted, 1)?);
        }
        let mut sums = Sums { input: Slot::default(), output: Slot::default(), jobs: Vec::new(), exchange };
        if index_count(terms.len() as u64, "terms of ties")? == 0 {
            return Ok(sums);
        }
        terms.sort_by_key(|term| term.target);
        let sources: Ints = device.upload(&terms.iter().map(|term| term.source.1).collect::<Vec<_>>())?;
        let weights: Reals = device.upload(&terms.iter().map(|term| term.weight).collect::<Vec<_>>())?;
        let mut targets: Vec<u32> = terms.into_iter().map(|term| term.target).collect();
        let mut partial: Option<Reals> = None;
        let totals = loop {
            let runs = targets.chunk_by(|a, b| a == b).flat_map(|same| same.chunks(RUN));
            let (mut starts, mut next) = (vec![0], Vec::new());
            for run in runs {
                starts.push(starts[next.len()] + run.len() as u32);
                next.push(run[0]);
            }
            let runs = Adjacency { starts: device.upload(&starts)?, targets: sources.clone() };
            let totals: Reals = device.allocate(next.len())?;
            sums.jobs.push(device.map_job("sum_ties", next.len(), |run| {
                let (start, end) = runs.range(run);
                let first_term = |k| weights.load(k) * sums.input.load(sources.load(k));
                totals.store(
                    run,
                    sum_range(start, end, |k| partial.as_ref().map_or_else(|| first_term(k), |sums| sums.load(k))),
                );
            })?);
            targets = next;
            if targets.is_sorted_by(|a, b| a < b) {
                break totals;
            }
            partial = Some(totals);
        };
        let targets: Ints = device.upload(&targets)?;
        let add =
            device.map_job("add_ties", targets.len(), |i| sums.output.accumulate(targets.load(i), totals.load(i)));
        sums.jobs.push(add?);
        Ok(sums)
    }

    /// All of `input` is read before `output` changes.
    pub fn add(&self, input: &Reals, output: &Reals) -> Result<()> {
        self.exchange.iter().try_for_each(|exchange| exchange.gather(input, || Ok(())))?;
        let input = self.exchange.as_ref().map_or(input, Exchange::ghosts);
        self.jobs.iter().try_for_each(|job| job.run(&[self.input.bind(input), self.output.bind(output)]))
    }
}
