//! Blocking work on a few threads.

use std::thread::{self, ScopedJoinHandle};

use parking_lot::Mutex;

/// Starts the items in order, at most `width` at a time, and gives the results in that order.
pub(crate) fn map<T: Send, R: Send>(
    items: Vec<T>,
    width: usize,
    work: impl Fn(T) -> R + Sync,
) -> Vec<R> {
    let helpers = width.min(items.len()).saturating_sub(1);
    let queue = Mutex::new(items.into_iter().enumerate());
    let next = || queue.lock().next();
    let drain =
        || std::iter::from_fn(next).map(|(index, item)| (index, work(item))).collect::<Vec<_>>();
    let mut results = thread::scope(|scope| {
        let threads: Vec<_> = (0..helpers).map(|_| scope.spawn(drain)).collect();
        let mut results = drain();
        results.extend(threads.into_iter().flat_map(joined));
        results
    });
    results.sort_by_key(|(index, _)| *index);
    results.into_iter().map(|(_, result)| result).collect()
}

/// Runs both at once.
pub(crate) fn both<A: Send, B>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B,
) -> (A, B) {
    thread::scope(|scope| {
        let first = scope.spawn(first);
        let second = second();
        (joined(first), second)
    })
}

fn joined<T>(thread: ScopedJoinHandle<'_, T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
