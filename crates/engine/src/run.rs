//! What every step of a run works with, and what it works on.

mod limit;
mod thresholds;

use std::ffi::OsString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use shepherd_agent::Unread;
use shepherd_code::sources::Sources;
use shepherd_exec::{Sandbox, Tier};
use shepherd_ledger::Ledger;
use shepherd_model::{Budget, Cancel};
use shepherd_policy::{Depth, Ladder, Role};
use shepherd_repo::{Change, ObjectId, Position, RepoPath, Repository, Snapshot};
use shepherd_secrets::Masker;
use shepherd_team::TeamPolicy;
use shepherd_toolchain::in_use::CheckoutUse;
use shepherd_toolchain::kept::Seen;
use shepherd_toolchain::{Execution, State};

pub(crate) use self::limit::{size_limit, unscanned_note};
pub use self::thresholds::Thresholds;
use crate::base::entry::{Entry, millis};
use crate::base::{Folders, Recorder, Trust};
use crate::runner::Dispatcher;

const LOGGED_OUTPUT_CHARS: usize = 16_000;

/// One run's policy, models, limits and means.
pub struct Run {
    /// Random, to keep what one run leaves behind from serving another.
    pub id: u64,
    pub repository: Repository,
    /// What was checked out when the run began. No fix is written on anything else.
    pub began_on: Position,
    pub team: TeamPolicy,
    /// Where instruction files and manifests are read, so that a change cannot choose how it is
    /// reviewed. `None` before the first commit.
    pub default_branch: Option<Snapshot>,
    /// Such as `main`.
    pub default_branch_name: String,
    /// `None` when no model is set up.
    pub ladder: Option<Ladder>,
    /// The user's own model, against which the ladder's savings are judged.
    pub chosen_model: Option<String>,
    pub dispatcher: Dispatcher,
    pub recorder: Arc<Recorder>,
    pub masker: Arc<Masker>,
    pub unread: Unread,
    pub sandbox: Arc<Sandbox>,
    pub budget: Budget,
    pub cancel: Cancel,
    pub folders: Folders,
    /// The user's environment less every credential, for their own checks where there is no sandbox.
    pub plain_environment: Vec<(OsString, OsString)>,
    /// The policy's, unless the user asks for another.
    pub depth: Depth,
    pub skip_checks: bool,
    /// No check's result is taken from an earlier run.
    pub rerun_checks: bool,
    pub checks_seen: Seen,
    pub checkout_use: CheckoutUse,
}

impl Run {
    pub(crate) fn has_sandbox(&self) -> bool {
        self.sandbox.support().tier != Tier::None
    }

    /// Whether code of a file that is not the subject of a prompt may be added to it.
    pub(crate) fn may_show(&self, path: &RepoPath) -> bool {
        !self.unread.has(path.as_path())
    }

    pub(crate) fn log_command(&self, name: &str, command: &str, execution: &Execution) {
        self.recorder.log(Entry::Command {
            name: name.to_owned(),
            command: command.to_owned(),
            result: match &execution.state {
                State::Passed => "passed".to_owned(),
                State::Failed(how) | State::CouldNotRun(how) => how.clone(),
            },
            took_ms: millis(execution.elapsed),
            // It is masked already, so the cut cannot hide a credential from the masker.
            output: shepherd_text::ending(&execution.output, LOGGED_OUTPUT_CHARS),
        });
    }

    pub(crate) fn thresholds(&self) -> Thresholds {
        Thresholds::from(&self.team.policy.findings)
    }

    /// `None` if the run has no time limit.
    pub(crate) fn time_left(&self) -> Option<Duration> {
        self.budget.limits().deadline.map(|end| end.saturating_duration_since(Instant::now()))
    }

    /// Whether a patch, with the lines around it, shows a credential and so must not be stored.
    pub(crate) fn holds_secret(&self, patch: &Change) -> bool {
        let text = patch.unified();
        self.masker.mask(&text) != text
    }

    /// What `head` adds to `base`. If that is too large to review, its `excess` says so.
    pub(crate) fn pull_change(
        &self,
        base: &ObjectId,
        head: &ObjectId,
    ) -> shepherd_repo::Result<Change> {
        self.repository.change_within(base, head, &size_limit(&self.team))
    }

    /// Whether any rung is set up, even if it is not answering now.
    pub fn has_model(&self) -> bool {
        self.ladder.iter().flat_map(Ladder::rungs).any(|rung| self.dispatcher.is_set_up(rung))
    }

    /// The role's model, then those that it falls back to.
    pub fn models_for(&self, role: &Role) -> Vec<String> {
        self.ladder.iter().flat_map(|ladder| ladder.chain(role)).map(|seat| seat.model).collect()
    }
}

/// One state of the change that a run is about.
#[derive(Clone)]
pub struct Subject {
    pub change: Arc<Change>,
    pub trust: Trust,
    /// The branch that a pull request is to be merged into.
    pub base_branch: Option<String>,
    /// A pull request's title, body and comments.
    pub description: Option<String>,
    /// The issues that a pull request closes, masked.
    pub issues: Option<String>,
    /// The claims that the user has dismissed on this machine, on any branch.
    pub dismissals: Arc<Ledger>,
    /// For each fix that this run has landed, the files before it and the model that wrote it.
    pub fixes_landed: Vec<(Snapshot, String)>,
}

impl Subject {
    pub fn new(change: Arc<Change>, trust: Trust) -> Self {
        Self {
            change,
            trust,
            base_branch: None,
            description: None,
            issues: None,
            dismissals: Arc::default(),
            fixes_landed: Vec::new(),
        }
    }

    /// Its files as models may see them.
    pub(crate) fn sources(&self, run: &Run) -> Sources {
        Sources::new(self.change.clone(), run.masker.clone())
    }
}
