//! Sums, minima and maxima in an order that the count alone fixes.

use bainite_error::{Result, ensure, error, index_count};
use bainite_kernel::{Expr, Int, Memory, Var, barrier, fail, for_range, for_step, group, thread, when};

use super::uniform_size;
use crate::{Array, Binding, Device, Element, Job, Precision, Slot};

const GROUP: u32 = 256;
/// Enough groups to fill a large GPU, and few enough for one group to finish.
const MOST_GROUPS: usize = 1024;

/// How values are combined. Integer sums wrap, and `Min` and `Max` may pass over a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Reduction {
    Sum,
    Min,
    Max,
}

/// What can be reduced.
pub trait Reducible: Element {
    /// The result for no values: zero, or the greatest or least finite number.
    fn identity(reduction: Reduction, precision: Precision) -> Self;

    /// The result for two values.
    fn combine(self, reduction: Reduction, other: Self) -> Self;
}

#[doc(hidden)]
impl Reducible for Expr {
    fn identity(reduction: Reduction, precision: Precision) -> Expr {
        let greatest = if precision == Precision::F32 { f32::MAX.into() } else { f64::MAX };
        Expr::from(match reduction {
            Reduction::Sum => 0.0,
            Reduction::Min => greatest,
            Reduction::Max => -greatest,
        })
    }

    fn combine(self, reduction: Reduction, other: Expr) -> Expr {
        match reduction {
            Reduction::Sum => self + other,
            Reduction::Min => self.min(other),
            Reduction::Max => self.max(other),
        }
    }
}

#[doc(hidden)]
impl Reducible for Int {
    fn identity(reduction: Reduction, _: Precision) -> Int {
        Int::from(if reduction == Reduction::Min { u32::MAX } else { 0 })
    }

    fn combine(self, reduction: Reduction, other: Int) -> Int {
        match reduction {
            Reduction::Sum => self + other,
            Reduction::Min => self.min(other),
            Reduction::Max => self.max(other),
        }
    }
}

/// Combines `value` over each team of `lanes` consecutive threads, a power of two, and gives the result to the team's
/// first thread. Every thread of the group calls it; `scratch` is shared and has an element for each.
pub fn reduce_teams<T: Element>(scratch: Memory<T>, lanes: u32, value: T, combine: impl Fn(T, T) -> T) -> T {
    if lanes == 1 {
        return value;
    }
    scratch.store(thread(), value);
    barrier();
    // Folding four values at a time halves the barriers.
    let mut width = lanes;
    while width > 1 {
        let fan = width.min(4);
        width /= fan;
        when((thread() % lanes).lt(width), || {
            let term = |k: u32| scratch.load(thread() + k * width);
            scratch.store(thread(), (1..fan).fold(term(0), |sum, k| combine(sum, term(k))));
        });
        if width > 1 {
            barrier();
        }
    }
    scratch.load(thread())
}

/// A compiled reduction of several values in one pass. Running it allocates nothing and moves nothing.
pub struct Reducer<T> {
    first: Job,
    output: Slot<T>,
    /// The partial results and the job that combines them, unless one group does everything.
    second: Option<(Array<T>, Job)>,
    results: Array<T>,
}

impl<T: Reducible> Reducer<T> {
    /// Starts the reduction.
    pub fn run<'a>(&'a self, bindings: &[Binding<'a>]) -> Result<()> {
        let output = self.second.as_ref().map_or(&self.results, |(partials, _)| partials);
        self.first.run(&[bindings, &[self.output.bind(output)]].concat())?;
        self.second.as_ref().map_or(Ok(()), |(_, job)| job.run(&[]))
    }

    /// The results of the last run, one for each reduction.
    pub fn results(&self) -> &Array<T> {
        &self.results
    }
}

/// Traces one pass: each group combines `rounds` tiles of values and stores at `which * groups + group`.
fn trace_pass<T: Reducible>(
    device: &Device,
    [count, rounds, groups]: [usize; 3],
    reductions: &[Reduction],
    output: Memory<T>,
    values: impl FnOnce(Int) -> Vec<T>,
) {
    let totals: Vec<Var<T>> = reductions.iter().map(|&how| Var::new(T::identity(how, device.precision()))).collect();
    let (tiles, rounds) = (uniform_size(count.div_ceil(GROUP as usize)), uniform_size(rounds));
    for_range(group() * rounds, (group() * rounds + rounds).min(tiles), |tile| {
        let index = tile * GROUP + thread();
        when(index.lt(uniform_size(count)), || {
            let values = values(index);
            if values.len() != totals.len() {
                fail(error!(Kernel, "{} values are given to {} reductions", values.len(), totals.len()));
            }
            for ((total, &how), value) in totals.iter().zip(reductions).zip(values) {
                total.set(total.get().combine(how, value));
            }
        });
    });
    let (scratch, groups) = (Memory::shared(GROUP as usize), uniform_size(groups));
    for (which, (total, &how)) in totals.iter().zip(reductions).enumerate() {
        if which > 0 {
            barrier();
        }
        let result = reduce_teams(scratch, GROUP, total.get(), |a, b| a.combine(how, b));
        when(thread().equals(0), || output.store(groups * which as u32 + group(), result));
    }
}

impl Device {
    fn finishing_job<T: Reducible>(&self, partials: &Array<T>, all: &[Reduction], results: &Array<T>) -> Result<Job> {
        // One group for each result. Reductions of one kind share their routine, however many there are.
        let alike = all.iter().all(|&how| how == all[0]);
        let finish = |how: Reduction| {
            let (total, count) = (Var::<T>::new(T::identity(how, self.precision())), partials.len() / all.len());
            let first = group() * uniform_size(count);
            for_step(thread(), uniform_size(count), GROUP, |k| {
                total.set(total.get().combine(how, partials.load(first + k)));
            });
            total.get()
        };
        self.job("finish_reduction", GROUP, all.len(), || {
            let scratch = Memory::shared(GROUP as usize);
            for (which, &how) in all.iter().enumerate().take(if alike { 1 } else { all.len() }) {
                when(group().equals(which as u32) | alike, || {
                    let result = reduce_teams(scratch, GROUP, finish(how), |a, b| a.combine(how, b));
                    when(thread().equals(0), || results.store(group(), result));
                });
            }
        })
    }
}

#[doc(hidden)]
impl Device {
    /// Prepares one reduction for each of the values that `values` gives at each integer below `count`. It may also
    /// store, which fuses an update with its reduction.
    pub fn reducer<T: Reducible>(
        &self,
        name: &str,
        count: usize,
        reductions: &[Reduction],
        values: impl FnOnce(Int) -> Vec<T>,
    ) -> Result<Reducer<T>> {
        index_count(count as u64, "values to reduce")?;
        ensure!(!reductions.is_empty(), Invalid, "{name} reduces nothing");
        let tiles = count.div_ceil(GROUP as usize);
        let rounds = tiles.div_ceil(MOST_GROUPS).max(if self.info().runs_on_host { 32 } else { 4 });
        let groups = tiles.div_ceil(rounds).max(1);
        let (output, results) = (Slot::default(), self.allocate::<T>(reductions.len())?);
        let first = self.job(name, GROUP, groups, || {
            trace_pass(self, [count, rounds, groups], reductions, output.memory(), values);
        })?;
        let mut second = None;
        if groups > 1 {
            let partials = self.allocate::<T>(groups * reductions.len())?;
            let job = self.finishing_job(&partials, reductions, &results)?;
            second = Some((partials, job));
        }
        Ok(Reducer { first, output, second, results })
    }

    /// Combines `value` over the integers below `count`.
    pub fn reduce<T: Reducible>(
        &self,
        name: &str,
        count: usize,
        reduction: Reduction,
        value: impl FnOnce(Int) -> T,
    ) -> Result<T::Host> {
        let reducer = self.reducer(name, count, &[reduction], |i| vec![value(i)])?;
        reducer.run(&[])?;
        reducer.results.get(0)
    }
}
