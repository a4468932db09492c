//! Remembers how the checks did on each tree, since one fix's "after" is the next one's "before".

use std::collections::HashMap;

use parking_lot::Mutex;
use shepherd_repo::{ObjectId, Snapshot};
use shepherd_toolchain::Measured;
use shepherd_toolchain::plan::Planned;

use crate::checks;
use crate::run::{Run, Subject};
use crate::runner::Failure;
use crate::scratch::Author;

type Key = (ObjectId, String);

#[derive(Default)]
pub(crate) struct CheckCache(Mutex<HashMap<Key, Measured>>);

impl CheckCache {
    /// How each of the checks that apply does on exactly `files`, in their order.
    pub(crate) fn measure(
        &self,
        run: &Run,
        subject: &Subject,
        planned: &[Planned],
        files: &Snapshot,
        author: Author,
    ) -> Result<Vec<Measured>, Failure> {
        let key =
            |check: &Planned| (files.tree().clone(), check.command.clone() + "\n" + &check.name);
        let applying = || planned.iter().filter(|check| check.applies);
        let due: Vec<_> =
            applying().filter(|check| !self.0.lock().contains_key(&key(check))).cloned().collect();
        let measured = checks::measure(run, subject, &due, files, author)?;
        self.0.lock().extend(due.iter().map(key).zip(measured));
        Ok(applying().filter_map(|check| self.0.lock().get(&key(check)).cloned()).collect())
    }

    /// Whether the named check has been seen to pass on `files`.
    pub(crate) fn saw_pass(&self, name: &str, files: &Snapshot) -> bool {
        let passed =
            |check: &Measured| check.name == name && check.execution.state == checks::State::Passed;
        self.0.lock().iter().any(|((tree, _), check)| tree == files.tree() && passed(check))
    }
}
