//! Large copies in host memory. One core moves a fraction of what the bus to a card takes.

use std::sync::OnceLock;

/// The threads that share a large transfer.
pub fn copy_threads() -> usize {
    static THREADS: OnceLock<usize> = OnceLock::new();
    *THREADS.get_or_init(|| std::thread::available_parallelism().map_or(1, usize::from).min(8))
}

/// Runs `work` on every item at once, the first on this thread.
///
/// The threads are not rayon's: the caller holds a lock, and a waiting rayon worker may take up a job that wants it.
pub fn on_threads<T: Send, R: Send>(items: impl IntoIterator<Item = T>, work: impl Fn(T) -> R + Sync) -> Vec<R> {
    std::thread::scope(|scope| {
        let (mut items, work) = (items.into_iter(), &work);
        let first = items.next();
        let others: Vec<_> = items.map(|item| scope.spawn(move || work(item))).collect();
        let others = others.into_iter().map(|thread| thread.join().unwrap_or_else(|e| std::panic::resume_unwind(e)));
        first.map(work).into_iter().chain(others).collect()
    })
}

/// The bytes that each thread takes of a copy of `len`.
pub fn share(len: usize) -> usize {
    len.div_ceil(copy_threads()).max(1 << 20)
}
