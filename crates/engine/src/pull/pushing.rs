//! Lands fixes: as commits on the branch, or under `local` in the working tree.

use std::collections::BTreeMap;
use std::sync::Arc;

use shepherd_ledger::{Actor, Deferral, Fix, FixFingerprint, Id, Record, Status, What};
use shepherd_policy::{FixMode, Recipe};
use shepherd_repo::{Change, Pushed, Snapshot};
use shepherd_text::{count, some_of};

use super::history::{self, History};
use super::session::Session;
use super::stored::Stored;
use super::subject::network;
use super::{Consent, Proposal};
use crate::base::{Error, Result};
use crate::local::land_in_working_tree;
use crate::run::{Run, Subject};
use crate::state::{Flow, Landing, RunState};
use crate::{approve, scratch};

/// Our commits on the branch, and the fixes that have yet to reach it.
pub(super) struct PushState<'a> {
    run: &'a Run,
    recipe: &'a Recipe,
    pub(super) history: History,
    /// Rounds of fixing that earlier runs made since a person last pushed.
    rounds_before: u32,
    /// How things stood before the first fix that the forge does not have.
    pub(super) unpushed: Option<Checkpoint>,
    /// Under `local`, the change's files that are not on disk as they are on the head.
    edited_files: Vec<String>,
    /// Why fixing ended, if only a person can take it up again.
    pub(super) barred: Option<String>,
    /// Someone pushed before we could.
    pub(super) overtaken: bool,
}

pub(super) struct Checkpoint {
    pub(super) subject: Subject,
    pub(super) record: Record,
    pub(super) landed: usize,
    history: History,
}

impl<'a> PushState<'a> {
    pub(super) fn new(run: &'a Run, recipe: &'a Recipe, history: History) -> Self {
        Self {
            run,
            recipe,
            rounds_before: history.rounds(),
            history,
            unpushed: None,
            edited_files: Vec::new(),
            barred: None,
            overtaken: false,
        }
    }

    /// Under `local`, fails unless the working tree is on the head.
    pub(super) fn check_working_tree(&mut self, session: &Session, change: &Change) -> Result<()> {
        if self.recipe.mode() != FixMode::Local
            || !self.recipe.fixes()
            || session.setup.read_only.is_some()
        {
            return Ok(());
        }
        let (repository, pull) = (&self.run.repository, &session.snapshot.pull);
        if repository.head()? != change.head_commit {
            return Err(Error::Refused {
                problem: "fix mode `local` needs the working tree on the pull request's head"
                    .to_owned(),
                hint: format!(
                    "git fetch REMOTE {} && git switch --detach FETCH_HEAD",
                    pull.head_ref()
                ),
            });
        }
        if let Some(recovery) = scratch::recover(repository, &self.run.folders)? {
            self.run.recorder.note(recovery.to_string());
        }
        let edits = Change::between(&change.head, &repository.working_snapshot()?.0)?;
        let edited = edits.files.iter().filter(|file| change.file(&file.path).is_some());
        self.edited_files = edited.map(|file| file.path.to_string()).collect();
        Ok(())
    }

    /// The change and its ledger without the fixes that the forge does not have.
    pub(super) fn on_head<'b>(&'b self, state: &'b RunState) -> (&'b Subject, &'b Record) {
        let before = self.unpushed.as_ref();
        before.map_or((&state.subject, &state.record), |it| (&it.subject, &it.record))
    }

    /// For the fixes that still stand. A forge shows a whole commit id as a short link.
    pub(super) fn commits_by_fix(&self, record: &Record) -> BTreeMap<Id, String> {
        let commits = self.history.commits_by_fix();
        let landed = record.fixes.iter().filter(|fix| fix.has_landed());
        landed
            .filter_map(|fix| {
                Some((fix.id.clone(), commits.get(fix.id.to_string().as_str())?.to_string()))
            })
            .collect()
    }

    /// Defers the findings that stand again without our fix: to push it once more would overrule the
    /// person who took it out. The commits say so even when the stored state is lost.
    pub(super) fn leave_undone_fixes_to_a_person(&self, state: &mut RunState) -> Result<()> {
        let (RunState { record, subject, .. }, commits) = (state, self.history.commits_by_fix());
        for finding in record.findings().iter().filter(|it| it.status == Status::Open) {
            let (id, name) = (&finding.id, finding.id.to_string());
            let is_in_doubt = finding.awaits_verifier() && !finding.is_as_quoted;
            if is_in_doubt || self.history.commits_of(&name) > 0 {
                continue;
            }
            let stored = record.fixes.iter().rfind(|fix| fix.id == *id && fix.has_landed());
            let fix = match (stored, commits.get(name.as_str())) {
                (Some(fix), _) => fix.fingerprint.clone(),
                (None, Some(commit)) => FixFingerprint::of(&self.run.repository.show(commit)?.1),
                (None, None) => continue,
            };
            if !fix.is_blank() && fix.stands_in(&subject.change.head)? {
                continue;
            }
            record.fixes.retain(|fix| fix.id != *id);
            let events = record.ledger.events(id).iter().rev();
            let mut since = events.take_while(|it| !matches!(it.what, What::FixValidated { .. }));
            if !since.any(|it| it.what == What::FixRequested) {
                let deferred = What::Deferred(Deferral::Decision);
                record.note(id, deferred, Actor::Shepherd, "its fix was taken back");
            }
        }
        Ok(())
    }

    /// The models that may judge the change, given which ones wrote its fixes.
    pub(super) fn judges(&self, state: &RunState) -> Vec<String> {
        let landed = state.record.fixes.iter().filter(|fix| fix.has_landed());
        let writers = landed.map(|fix| fix.written_by.as_str()).chain(self.history.writers());
        approve::judges(self.run, &writers.collect::<Vec<_>>())
    }

    /// Why no fix may land.
    pub(super) fn bar(&self, session: &Session, state: &RunState) -> Option<String> {
        let pull = &session.snapshot.pull;
        if let Some(flag) = session.setup.read_only {
            Some(format!("{flag} changes nothing"))
        } else if self.recipe.mode() != FixMode::Push {
            let files = Some(&self.edited_files).filter(|files| !files.is_empty())?;
            Some(format!(
                "the working tree has edits to {}; commit and push them first",
                some_of(files)
            ))
        } else if !pull.can_push || session.setup.head.is_none() {
            Some("the branch cannot be pushed to, so fixes are only suggested".to_owned())
        } else if !pull.from_fork && pull.head_branch == pull.repository.default_branch {
            Some("its branch is the default branch, to which shepherd never pushes".to_owned())
        } else if let (Some(reason), Consent::NobodyToAsk) =
            (self.why_ask(session), session.setup.consent)
        {
            Some(format!("{reason}, so a push needs a yes: run in a terminal, or pass --yes"))
        } else {
            self.history.cap_reached(self.rounds_before + state.rounds)
        }
    }

    /// Why no fixer may start.
    pub(super) fn obstacle(&self, session: &Session, state: &RunState) -> Option<String> {
        match self.recipe.mode() {
            FixMode::Suggest => {
                session.setup.read_only.map(|flag| format!("{flag} changes nothing"))
            }
            FixMode::Local | FixMode::Push => self.bar(session, state),
        }
    }

    fn why_ask(&self, session: &Session) -> Option<String> {
        let author = &session.snapshot.pull.author.login;
        if *author != session.snapshot.me {
            Some(format!("the branch belongs to {author}"))
        } else {
            self.run
                .team
                .policy
                .file
                .is_none()
                .then(|| "the repository has no policy file".to_owned())
        }
    }

    /// Commits the fix, or writes it to the working tree. Nothing reaches the forge yet.
    pub(super) fn land_here(
        &mut self,
        state: &RunState,
        fix: &Fix,
        fixed: &Snapshot,
    ) -> Result<Landing> {
        let (repository, change) = (&self.run.repository, &state.subject.change);
        let subject = match (self.recipe.mode(), &change.head_commit) {
            (FixMode::Push, Some(parent)) => {
                let message = history::message(fix, self.rounds_before + state.rounds, parent);
                let (message, parents) = (self.run.masker.mask(&message), [parent.clone()]);
                let commit = repository.commit_snapshot(fixed, &parents, &message, &fix.step)?;
                let change = Change {
                    merge_base: change.merge_base.clone(),
                    head_commit: Some(commit),
                    ..Change::between(&change.base, fixed)?
                };
                Subject { change: Arc::new(change), ..state.subject.clone() }
            }
            _ => match land_in_working_tree(self.run, &state.subject, fix, fixed)? {
                Landing::Landed(subject) => subject,
                refused => return Ok(refused),
            },
        };
        self.advance(state, &subject)?;
        Ok(Landing::Landed(subject))
    }

    /// Notes that the change is about to become `subject`, which the forge does not have.
    pub(super) fn advance(&mut self, state: &RunState, subject: &Subject) -> Result<()> {
        let history = History::read(&self.run.repository, &subject.change)?;
        let history = std::mem::replace(&mut self.history, history);
        self.unpushed.get_or_insert_with(|| Checkpoint {
            subject: state.subject.clone(),
            record: state.record.clone(),
            landed: state.landed,
            history,
        });
        Ok(())
    }

    /// Pushes the commits made since the last push, as a fast-forward of the head that we read.
    pub(super) fn push(
        &mut self,
        session: &mut Session,
        stored: &mut Stored,
        state: &mut RunState,
    ) -> Result<Flow> {
        let (Some(before), Some(endpoint), Some(commit), FixMode::Push) = (
            &self.unpushed,
            &session.setup.head,
            state.subject.change.head_commit.clone(),
            self.recipe.mode(),
        ) else {
            return Ok(Flow::Continue);
        };
        let (run, expected) = (self.run, before.subject.change.head_commit.clone());
        let (branch, number) =
            (session.snapshot.pull.head_branch.clone(), session.snapshot.pull.number);
        let commits = count(self.history.after(&stored.state.head).len(), "commit");
        let stop = || run.cancel.is_cancelled();
        let pushed = if !self.is_agreed(session, &stored.state.head)? {
            Pushed::Refused("the answer was no".to_owned())
        } else if session.setup.forge.pull(number)?.state != shepherd_forge::PullState::Open {
            Pushed::Refused("the pull request is no longer open".to_owned())
        } else {
            run.repository.push(endpoint, &branch, &commit, expected.as_ref(), &network(&stop))?
        };

        let old_head = stored.state.head.clone();
        let reason = match pushed {
            Pushed::Done => {
                self.unpushed = None;
                stored.pushed(commit.to_string());
                run.recorder
                    .note(format!("pushed {commits} to {branch}; pull before you work on it"));
                session.await_head_other_than(&old_head)?;
                return Ok(Flow::Continue);
            }
            Pushed::Moved { now: Some(_) } => {
                self.overtaken = true;
                "someone pushed first".to_owned()
            }
            Pushed::Moved { now: None } => "the branch was deleted".to_owned(),
            Pushed::Refused(reason) => reason,
        };
        self.drop_unpushed(state);
        state.unfinished.push(format!("{commits} not pushed: {reason}"));
        if self.overtaken {
            session.await_head_other_than(&old_head)?;
        } else {
            self.barred = Some(reason);
        }
        Ok(Flow::Stop)
    }

    fn is_agreed(&self, session: &Session, head: &str) -> Result<bool> {
        let Some(reason) = self.why_ask(session) else { return Ok(true) };
        session.setup.consent.is_given(|| {
            let commits = self.history.after(head).into_iter();
            let commits = commits.map(|commit| self.run.repository.show(&commit.id));
            Ok(Proposal {
                reason: &reason,
                branch: &session.snapshot.pull.head_branch,
                commits: commits.collect::<Result<_, _>>()?,
            })
        })
    }

    /// Forgets commits that never reached the forge: their findings stand as they did.
    pub(super) fn drop_unpushed(&mut self, state: &mut RunState) {
        if let Some(before) = self.unpushed.take_if(|_| self.recipe.mode() == FixMode::Push) {
            (state.subject, state.record, state.landed) =
                (before.subject, before.record, before.landed);
            self.history = before.history;
        }
    }
}
