//! The search for the fastest of some plans, and the memory of its outcome.

use std::fmt::Display;
use std::hash::{Hash, Hasher};
use std::path::Path;
use std::str::FromStr;
use std::time::{Duration, Instant};

use bainite_error::{ErrorKind, Result};
use xxhash_rust::xxh3::Xxh3Default;

use crate::cache::Entry;
use crate::device::Device;

/// The most plans that one search prepares.
const MOST_TRIALS: usize = 12;

/// A plan replaces the best so far if it takes at most this share of its time, so that noise changes nothing.
const WORTHWHILE: f64 = 0.98;

/// Work that can follow one of many plans.
pub trait Tunable {
    /// A plan, which is stored as its text.
    type Plan: Clone + PartialEq + Display + FromStr;
    /// What following a plan needs: schedules and compiled routines.
    type Ready;

    /// The plan to beat.
    fn first(&self) -> Self::Plan;

    /// The plans of a round, counted from 0, given the best so far; `None` ends the search.
    fn rivals(&self, round: usize, best: &Self::Plan, ready: &Self::Ready) -> Option<Vec<Self::Plan>>;

    /// Sets a plan up. `TooLarge`, `Unsupported` and `OutOfMemory` say that it does not fit.
    fn prepare(&self, plan: &Self::Plan) -> Result<Self::Ready>;

    /// Starts the work once. The first call may compile.
    fn run(&self, ready: &mut Self::Ready) -> Result<()>;
}

/// A short text that stands for `value` in the description of a problem.
pub fn digest(value: &impl Hash) -> String {
    let mut hasher = Xxh3Default::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// A number that sizes within a factor of about four share.
pub fn rough_size(size: usize) -> u32 {
    size.max(1).ilog2() / 2
}

/// `None` for a plan that does not fit.
fn if_fitting<T>(outcome: Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(cause) if matches!(cause.kind(), ErrorKind::TooLarge | ErrorKind::Unsupported | ErrorKind::OutOfMemory) => {
            Ok(None)
        }
        outcome => outcome.map(Some),
    }
}

fn start<T: Tunable>(work: &T, plan: &T::Plan) -> Result<T::Ready> {
    let mut ready = work.prepare(plan)?;
    work.run(&mut ready).map(|()| ready)
}

/// The shortest of some runs. It gives up on one that is far behind `best`.
fn time<T: Tunable>(device: &Device, work: &T, ready: &mut T::Ready, best: Duration) -> Result<Duration> {
    device.sync()?;
    let (begun, mut least) = (Instant::now(), Duration::MAX);
    for run in 1..=25 {
        let start = Instant::now();
        work.run(ready)?;
        device.sync()?;
        least = least.min(start.elapsed());
        if run >= 2 && (least / 2 > best || begun.elapsed() > Duration::from_millis(30)) {
            break;
        }
    }
    Ok(least)
}

fn search<T: Tunable>(device: &Device, work: &T) -> Result<(T::Plan, T::Ready)> {
    let mut best = work.first();
    let mut ready = start(work, &best)?;
    let (mut least, mut tried) = (time(device, work, &mut ready, Duration::MAX)?, vec![best.clone()]);
    for round in 0.. {
        let Some(rivals) = work.rivals(round, &best, &ready) else { break };
        for plan in rivals {
            if tried.len() == MOST_TRIALS || tried.contains(&plan) {
                continue;
            }
            tried.push(plan.clone());
            let Some(mut rival) = if_fitting(start(work, &plan))? else { continue };
            let taken = time(device, work, &mut rival, least)?;
            if taken < least.mul_f64(WORTHWHILE) {
                (best, ready, least) = (plan, rival, taken);
            }
        }
    }
    Ok((best, ready))
}

/// The fastest plan for some work, ready to run.
///
/// The winner is kept in the cache `folder` for this device, driver, precision and version of the library, under
/// `problem`, which describes all else that the timings depend on. A kept plan that no longer fits is searched anew.
pub fn tune<T: Tunable>(
    device: &Device,
    folder: Option<&Path>,
    problem: &str,
    work: &T,
) -> Result<(T::Plan, T::Ready)> {
    let (info, version) = (device.info(), env!("CARGO_PKG_VERSION"));
    let target = format!("{device}, {} processors, {}, version {version}", info.processors, info.driver);
    let entry = folder.map(|folder| Entry::new(folder, "plans", &target, problem));
    let kept = entry.as_ref().and_then(|entry| String::from_utf8(entry.load()?).ok()?.parse().ok());
    if let Some(plan) = kept
        && let Some(ready) = if_fitting(start(work, &plan))?
    {
        return Ok((plan, ready));
    }
    let (plan, ready) = search(device, work)?;
    if let Some(entry) = entry {
        entry.store(plan.to_string().as_bytes());
    }
    Ok((plan, ready))
}
