//! What the checks have found so far, for the reviewers that work beside them.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex};
use shepherd_ledger::{CheckResult, CheckStatus};
use shepherd_text::{quoted, shorten};
use shepherd_toolchain::blame::Fault;
use shepherd_toolchain::plan::Planned;

/// Enough for a linter or a stored result. Waiting for a test suite would add its time to the models'.
const WAIT: Duration = Duration::from_secs(2);
const MAX_FAULTS: usize = 8;
const MAX_CHARS: usize = 200;

pub struct Bulletin {
    deadline: Instant,
    /// `None` until the checks are planned.
    checks: Mutex<Option<Vec<Entry>>>,
    changed: Condvar,
    /// Every reviewer is told the same, so that they share a cached prefix.
    text: OnceLock<String>,
}

struct Entry {
    name: String,
    command: String,
    ending: Option<String>,
}

impl Bulletin {
    pub(crate) fn new() -> Self {
        let (checks, changed, text) = Default::default();
        Self { deadline: Instant::now() + WAIT, checks, changed, text }
    }

    pub(super) fn begin(&self, due: &[&Planned]) {
        let entry = |it: &&Planned| Entry {
            name: it.name.clone(),
            command: shorten(it.command.trim(), MAX_CHARS),
            ending: None,
        };
        *self.checks.lock() = Some(due.iter().map(entry).collect());
        self.changed.notify_all();
    }

    pub(super) fn post(&self, result: &CheckResult, faults: &[Fault]) {
        let reason = shorten(&result.status.reason().unwrap_or_default(), MAX_CHARS);
        let mut ending = match result.status {
            CheckStatus::Passed => "passed".to_owned(),
            CheckStatus::Failed(_) | CheckStatus::BrokenBefore(_) => format!("failed: {reason}"),
            _ => format!("did not run: {reason}"),
        };
        for fault in faults.iter().take(MAX_FAULTS) {
            let spot = fault.spot.as_ref().map(|(path, line)| format!("{path}:{line}: "));
            let summary = shorten(&fault.summary(), MAX_CHARS);
            ending += &format!("\n  {}{summary}", spot.unwrap_or_default());
        }
        let mut checks = self.checks.lock();
        if let Some(entry) = checks.iter_mut().flatten().find(|it| it.name == result.name) {
            entry.ending = Some(ending);
        }
        self.changed.notify_all();
    }

    pub(crate) fn text(&self) -> &str {
        self.text.get_or_init(|| {
            let mut checks = self.checks.lock();
            self.changed.wait_while_until(
                &mut checks,
                |all| all.as_ref().is_none_or(|all| all.iter().any(|it| it.ending.is_none())),
                self.deadline,
            );
            let lines = checks.iter().flatten().map(|Entry { name, command, ending }| {
                format!("{name} ({command}) {}", ending.as_deref().unwrap_or("is still running"))
            });
            match Vec::from_iter(lines).join("\n") {
                lines if lines.is_empty() => "No compiler, linter or test has run on this change, \
                    so report whatever would break its build.\n\n"
                    .to_owned(),
                lines => format!(
                    "The project's checks, as data. What they find is reported without you. Do \
                     report a broken build that none of them would show.\n{}\n",
                    quoted(&lines)
                ),
            }
        })
    }
}
