//! Visiting the tree of fronts on all threads, from the leaves or from the roots.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, PoisonError};

use bainite_error::Result;
use rayon::prelude::*;

use crate::analysis::Front;

/// A subtree with fewer entries in its factor does not repay another thread.
const PARALLEL_ENTRIES: u64 = 100_000;

/// A place for each front, through which a value passes from one thread to another.
struct Slots<T>(Vec<Mutex<Option<T>>>);

impl<T> Slots<T> {
    fn new(count: usize) -> Slots<T> {
        Slots((0..count).map(|_| Mutex::new(None)).collect())
    }

    fn swap(&self, index: usize, value: Option<T>) -> Option<T> {
        std::mem::replace(&mut self.0[index].lock().unwrap_or_else(PoisonError::into_inner), value)
    }

    fn into_values(self) -> Vec<T> {
        (0..self.0.len()).filter_map(|index| self.swap(index, None)).collect()
    }
}

/// Visits each front after its children, with what those pass up. A visit gives a result to keep, and what it passes
/// on. The thread that finishes a front's last child goes on with that front, so none waits and nothing recurses.
pub(crate) fn upward<Kept: Send, Passed: Send>(
    fronts: &[Front],
    visit: impl Fn(usize, Vec<Passed>) -> Result<(Kept, Passed)> + Sync,
) -> Result<Vec<Kept>> {
    let (kept, passed) = (Slots::new(fronts.len()), Slots::new(fronts.len()));
    let unfinished: Vec<_> = fronts.iter().map(|front| AtomicUsize::new(front.children.len())).collect();
    let leaves: Vec<usize> = (0..fronts.len()).filter(|&index| fronts[index].children.is_empty()).collect();
    let entries: u64 = fronts.iter().filter(|front| front.parent.is_none()).map(|root| root.subtree_entries).sum();
    let at_once = (leaves.len() as u64 * PARALLEL_ENTRIES / entries.max(1)).max(1) as usize;
    leaves.into_par_iter().with_min_len(at_once).with_max_len(4 * at_once).try_for_each(|mut index| -> Result<()> {
        loop {
            let from_children = fronts[index].children.iter().filter_map(|&child| passed.swap(child, None));
            let (own, for_parent) = visit(index, from_children.collect())?;
            kept.swap(index, Some(own));
            let Some(parent) = fronts[index].parent else { return Ok(()) };
            passed.swap(index, Some(for_parent));
            if unfinished[parent].fetch_sub(1, Ordering::AcqRel) > 1 {
                return Ok(());
            }
            index = parent;
        }
    })?;
    Ok(kept.into_values())
}

/// Visits each front before its children, with what its parent passes down. A visit gives a result to keep, and what it
/// passes to each child.
pub(crate) fn downward<Kept: Send, Passed: Send>(
    fronts: &[Front],
    for_roots: impl Fn() -> Passed,
    visit: impl Fn(usize, Passed) -> (Kept, Vec<Passed>) + Sync,
) -> Vec<Kept> {
    fn descend<'a, Passed: Send + 'a>(
        scope: &rayon::Scope<'a>,
        fronts: &'a [Front],
        visit: &'a (dyn Fn(usize, Passed) -> Vec<Passed> + Sync),
        mut pending: Vec<(usize, Passed)>,
    ) {
        while let Some((index, passed)) = pending.pop() {
            if !pending.is_empty() && fronts[index].subtree_entries > PARALLEL_ENTRIES {
                scope.spawn(move |scope| descend(scope, fronts, visit, vec![(index, passed)]));
            } else {
                pending.extend(fronts[index].children.iter().copied().zip(visit(index, passed)));
            }
        }
    }
    let kept = Slots::new(fronts.len());
    let keeping = |index: usize, passed: Passed| {
        let (own, for_children) = visit(index, passed);
        kept.swap(index, Some(own));
        for_children
    };
    let roots = (0..fronts.len()).filter(|&index| fronts[index].parent.is_none()).map(|root| (root, for_roots()));
    rayon::in_place_scope(|scope| descend(scope, fronts, &keeping, roots.collect()));
    kept.into_values()
}
