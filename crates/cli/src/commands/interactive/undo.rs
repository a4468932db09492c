//! Records what each turn does to the working tree, and takes it back.
//!
//! The tree is captured just before and just after each call that can write. So a command's
//! changes count, and what the user saves while the model thinks or a prompt waits does not.
//!
//! In a very large repository a capture takes seconds, so a turn that is stopped does not wait for it.

mod step;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use parking_lot::Mutex;
use shepherd_agent::{
    Approval, ApprovalRequest, Event, Events, Question, Tool, ToolEnd, ToolStatus, User,
    unless_cancelled,
};
use shepherd_engine::scratch;
use shepherd_model::Cancel;
use shepherd_repo::{Applied, Change, RepoPath, Repository};
use shepherd_tui::Undone;

use self::step::{Before, EDITED_SINCE, Ended, Step};
use crate::failure::Failure;
use crate::invocation::Invocation;

/// What one call changed, once its capture has ended: a step, nothing, or why that is unknown.
type Captured = Arc<OnceLock<Result<Option<Step>, Failure>>>;

pub(super) struct UndoLog {
    invocation: Invocation,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Found at the first write, so that starting needs no git.
    repository: Option<Repository>,
    /// Oldest first, each with an entry for every call that could write.
    turns: Vec<Vec<Captured>>,
    /// The running turn's.
    cancel: Cancel,
    /// Of the call that is running. Calls that write never run together.
    before: Option<Result<Before, Failure>>,
}

impl State {
    /// The steps of the latest turn that changed something.
    fn pop_last_change(&mut self) -> Result<Option<Vec<Step>>, Failure> {
        while let Some(calls) = self.turns.pop() {
            let mut steps = Vec::new();
            for call in &calls {
                let step = call.wait().as_ref().map_err(|Failure { message, hint, .. }| {
                    Failure::new(format!("the last turn cannot be undone: {message}"), hint.clone())
                })?;
                steps.extend(step.clone());
            }
            if !steps.is_empty() {
                return Ok(Some(steps));
            }
        }
        Ok(None)
    }
}

impl UndoLog {
    pub(super) fn new(invocation: Invocation) -> Self {
        Self { invocation, state: Mutex::default() }
    }

    /// The agent reports an event before it goes on, so the capture is in time.
    pub(super) fn watch_events(self: &Arc<Self>, screen: Events) -> Events {
        let log = Arc::clone(self);
        Arc::new(move |event| {
            screen(event.clone());
            log.observe(&event);
        })
    }

    pub(super) fn watch_user(self: &Arc<Self>, user: Arc<dyn User>) -> Arc<dyn User> {
        Arc::new(WatchedUser { user, log: Arc::clone(self) })
    }

    pub(super) fn begin_turn(&self, cancel: &Cancel) {
        let mut state = self.state.lock();
        state.turns.push(Vec::new());
        state.cancel = cancel.clone();
    }

    pub(super) fn forget(&self) {
        self.state.lock().turns.clear();
    }

    pub(super) fn undo(&self) -> Result<Option<Undone>, Failure> {
        let mut state = self.state.lock();
        let Some(steps) = state.pop_last_change()? else { return Ok(None) };
        let repository = self.repository(&mut state)?;
        let (mut restored, mut kept) = (BTreeSet::new(), BTreeMap::new());
        for (index, step) in steps.iter().enumerate().rev() {
            kept.extend(step.beyond_reach.iter().cloned());
            match self.take_back(&repository, step, &mut kept) {
                Ok(paths) => restored.extend(paths.iter().map(RepoPath::to_string)),
                Err(failure) => {
                    // What is left can be tried again.
                    let captured = |step: &Step| Arc::new(Ok(Some(step.clone())).into());
                    state.turns.push(steps[..=index].iter().map(captured).collect());
                    return Err(failure);
                }
            }
        }
        restored.retain(|path| !kept.contains_key(path));
        Ok(Some(Undone {
            restored: restored.into_iter().collect(),
            kept: kept.into_iter().collect(),
        }))
    }

    /// Restores the files that are still as `step` left them, and adds the others to `kept`.
    fn take_back(
        &self,
        repository: &Repository,
        step: &Step,
        kept: &mut BTreeMap<String, &'static str>,
    ) -> Result<Vec<RepoPath>, Failure> {
        let folders = self.invocation.environment.folders();
        let mut paths = step.paths.clone();
        loop {
            paths.retain(|path| !kept.contains_key(&path.to_string()));
            let reverse =
                Change::between(&step.after, &step.after.with_paths_from(&step.before, &paths)?)?;
            let (refused, why) = match scratch::apply(repository, &folders, &reverse)? {
                Applied::Done => return Ok(paths),
                Applied::Stale(refused) => (refused, EDITED_SINCE),
                Applied::Filtered(refused) => (refused, "a git filter manages it"),
            };
            // A refusal that names none of the paths would only be repeated.
            let is_named = refused.iter().any(|path| paths.contains(path));
            kept.extend(
                if is_named { &refused } else { &paths }.iter().map(|path| (path.to_string(), why)),
            );
        }
    }

    fn observe(&self, event: &Event) {
        let writes = |name: &str| name.parse().is_ok_and(Tool::can_write);
        match event {
            Event::Subagent { event, .. } => self.observe(event),
            Event::ToolStart { tool, .. } if writes(tool) => self.capture_before(),
            Event::ToolEnd(end) if writes(&end.tool) => self.capture_after(end),
            _ => {}
        }
    }

    /// If the turn is stopped meanwhile, the call does not run and needs no capture.
    fn capture_before(&self) {
        let mut state = self.state.lock();
        let repository = self.repository(&mut state);
        let unfinished = state.turns.iter().flatten().next_back().cloned();
        state.before = unless_cancelled(&state.cancel, move || {
            // The capture that a stopped turn left running must not see this call's changes.
            if let Some(earlier) = unfinished {
                earlier.wait();
            }
            Before::capture(&repository?)
        });
    }

    fn capture_after(&self, end: &ToolEnd) {
        let mut state = self.state.lock();
        let Some(before) = state.before.take().filter(|_| end.status != ToolStatus::Denied) else {
            return;
        };
        let captured = Captured::default();
        if let Some(calls) = state.turns.last_mut() {
            calls.push(Arc::clone(&captured));
        }
        let ended = Ended {
            time: SystemTime::now(),
            edits: end.diffs.clone(),
            cancel: state.cancel.clone(),
        };
        unless_cancelled(&state.cancel, move || {
            captured.get_or_init(|| before?.finish(&ended));
        });
    }

    fn repository(&self, state: &mut State) -> Result<Repository, Failure> {
        let repository =
            state.repository.take().map_or_else(|| self.invocation.repository(), Ok)?;
        Ok(state.repository.insert(repository).clone())
    }
}

struct WatchedUser {
    user: Arc<dyn User>,
    log: Arc<UndoLog>,
}

impl User for WatchedUser {
    /// The user may have been editing while the prompt waited.
    fn approve(&self, request: &ApprovalRequest, cancel: &Cancel) -> Approval {
        self.log.state.lock().before = None;
        let approval = self.user.approve(request, cancel);
        if approval != Approval::Deny && request.tool.can_write() {
            self.log.capture_before();
        }
        approval
    }

    fn ask(&self, question: &Question, cancel: &Cancel) -> Option<String> {
        self.user.ask(question, cancel)
    }
}
