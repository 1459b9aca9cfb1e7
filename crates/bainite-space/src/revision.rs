//! Noticing that an input has changed since something was computed from it.

use std::hash::{DefaultHasher, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

/// A number that changes whenever an input does. Clones are the same number.
#[derive(Clone, Debug, Default)]
pub struct Revision(pub(crate) Arc<AtomicU64>);

impl Revision {
    /// One that starts at a number that no revision has had.
    pub fn unique() -> Revision {
        let revision = Revision::default();
        revision.advance();
        revision
    }

    /// The present number.
    pub fn get(&self) -> u64 {
        self.0.load(Ordering::Relaxed)
    }

    /// Sets it to a function of the input's contents, so that equal contents count as no change.
    pub fn set(&self, number: u64) {
        self.0.store(number, Ordering::Relaxed);
    }

    /// Sets it to a number that no revision has had.
    pub fn advance(&self) {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        self.set(NEXT.fetch_add(1, Ordering::Relaxed));
    }

    /// Whether both are clones of one revision.
    pub fn is(&self, other: &Revision) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

/// Some revisions, with the numbers that they had at one moment.
#[derive(Clone, Debug, Default)]
pub struct Snapshot(pub(crate) Vec<(Revision, u64)>);

impl Snapshot {
    /// The present numbers.
    pub fn new<'a>(revisions: impl IntoIterator<Item = &'a Revision>) -> Snapshot {
        Snapshot(revisions.into_iter().map(|revision| (revision.clone(), revision.get())).collect())
    }

    /// Adds the present number of a revision, unless it has one of it.
    pub(crate) fn add(&mut self, revision: &Revision) {
        if !self.0.iter().any(|known| known.0.is(revision)) {
            self.0.push((revision.clone(), revision.get()));
        }
    }

    /// The position of the first revision that has changed since.
    pub fn first_change(&self) -> Option<usize> {
        self.0.iter().position(|(revision, then)| revision.get() != *then)
    }

    /// Whether none has changed since.
    pub fn is_current(&self) -> bool {
        self.first_change().is_none()
    }

    /// A hash of the numbers.
    pub fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.0.iter().for_each(|entry| hasher.write_u64(entry.1));
        hasher.finish()
    }
}
