//! Decides when a runner may start.

use std::collections::HashMap;

use parking_lot::{Condvar, Mutex};
use shepherd_text::Digest;

/// More would meet providers' rate limits, and lose time to retries.
const MAX_RUNNING: usize = 8;

/// Holds back runners whose prompts start alike until the first one's response has begun. Sent
/// together, each would miss the provider's cache and pay for the whole prefix.
#[derive(Default)]
pub(super) struct Stagger {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
struct State {
    running: usize,
    prefixes: HashMap<Digest, Prefix>,
}

#[derive(Clone, Copy, PartialEq)]
enum Prefix {
    Sent,
    Cached,
}

/// A runner's place among those running.
pub(super) struct Slot<'a> {
    stagger: &'a Stagger,
    prefix: Digest,
}

impl Stagger {
    pub(super) fn wait_for_slot(&self, prefix: Digest) -> Slot<'_> {
        let must_wait = |state: &mut State| {
            state.running >= MAX_RUNNING || state.prefixes.get(&prefix) == Some(&Prefix::Sent)
        };
        let mut state = self.state.lock();
        self.changed.wait_while(&mut state, must_wait);
        state.running += 1;
        state.prefixes.entry(prefix.clone()).or_insert(Prefix::Sent);
        Slot { stagger: self, prefix }
    }

    pub(super) fn response_began(&self, prefix: &Digest) {
        self.state.lock().prefixes.insert(prefix.clone(), Prefix::Cached);
        self.changed.notify_all();
    }
}

impl Drop for Slot<'_> {
    fn drop(&mut self) {
        let mut state = self.stagger.state.lock();
        state.running -= 1;
        // No response came, so the next runner in line goes first.
        if state.prefixes.get(&self.prefix) == Some(&Prefix::Sent) {
            state.prefixes.remove(&self.prefix);
        }
        self.stagger.changed.notify_all();
    }
}
