//! Lands fixes: as commits on the branch, or under `local` in the working tree.

use std::sync::Arc;

use shepherd_ledger::Fix;
use shepherd_policy::FixMode;
use shepherd_repo::{Change, Pushed, Snapshot};
use shepherd_text::{count, some_of};

use super::history::{self, History};
use super::subject::{network, settled};
use super::target::{Checkpoint, PullRequest};
use super::{Consent, Proposal};
use crate::base::{Error, Result};
use crate::local::land_in_working_tree;
use crate::run::Subject;
use crate::scratch;
use crate::state::{Flow, Landing, RunState};

impl PullRequest<'_> {
    /// Under `local`, fails unless the working tree is on the head.
    pub(super) fn check_working_tree(&mut self, change: &Change) -> Result<()> {
        if self.recipe.mode() != FixMode::Local
            || !self.recipe.fixes()
            || self.setup.read_only.is_some()
        {
            return Ok(());
        }
        let (repository, pull) = (&self.run.repository, &self.snapshot.pull);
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

    /// Why no fix may land.
    pub(super) fn bar(&self, state: &RunState) -> Option<String> {
        let pull = &self.snapshot.pull;
        if let Some(flag) = self.setup.read_only {
            Some(format!("{flag} changes nothing"))
        } else if self.recipe.mode() != FixMode::Push {
            let files = Some(&self.edited_files).filter(|files| !files.is_empty())?;
            Some(format!(
                "the working tree has edits to {}; commit and push them first",
                some_of(files)
            ))
        } else if !pull.can_push || self.setup.head.is_none() {
            Some("the branch cannot be pushed to, so fixes are only suggested".to_owned())
        } else if !pull.from_fork && pull.head_branch == pull.repository.default_branch {
            Some("its branch is the default branch, to which shepherd never pushes".to_owned())
        } else if let (Some(reason), Consent::NobodyToAsk) = (self.why_ask(), self.setup.consent) {
            Some(format!("{reason}, so a push needs a yes: run in a terminal, or pass --yes"))
        } else {
            self.history.cap_reached(self.rounds_before + state.rounds)
        }
    }

    fn why_ask(&self) -> Option<String> {
        let author = &self.snapshot.pull.author.login;
        if *author != self.snapshot.me {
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
            _ => match land_in_working_tree(self.run, &state.subject, fixed)? {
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
            ledger: state.ledger.clone(),
            landed: state.landed,
            history,
        });
        Ok(())
    }

    /// Pushes the commits made since the last push, as a fast-forward of the head that we read.
    pub(super) fn push(&mut self, state: &mut RunState) -> Result<Flow> {
        let (Some(before), Some(endpoint), Some(commit), FixMode::Push) = (
            &self.unpushed,
            &self.setup.head,
            state.subject.change.head_commit.clone(),
            self.recipe.mode(),
        ) else {
            return Ok(Flow::Continue);
        };
        let (run, expected) = (self.run, before.subject.change.head_commit.clone());
        let (branch, number) = (self.snapshot.pull.head_branch.clone(), self.snapshot.pull.number);
        let commits = count(self.history.after(&self.state.head).len(), "commit");
        let stop = || run.cancel.is_cancelled();
        let pushed = if !self.is_agreed()? {
            Pushed::Refused("the answer was no".to_owned())
        } else if self.setup.forge.pull(number)?.state != shepherd_forge::PullState::Open {
            Pushed::Refused("the pull request is no longer open".to_owned())
        } else {
            run.repository.push(endpoint, &branch, &commit, expected.as_ref(), &network(&stop))?
        };

        let old_head = self.state.head.clone();
        let reason = match pushed {
            Pushed::Done => {
                (self.unpushed, self.is_new_head) = (None, true);
                self.state.head = commit.to_string();
                self.state.waiting.clear();
                run.recorder
                    .note(format!("pushed {commits} to {branch}; pull before you work on it"));
                self.await_head_other_than(&old_head)?;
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
            self.await_head_other_than(&old_head)?;
        } else {
            self.barred = Some(reason);
        }
        Ok(Flow::Stop)
    }

    fn is_agreed(&self) -> Result<bool> {
        let Some(reason) = self.why_ask() else { return Ok(true) };
        self.setup.consent.is_given(|| {
            let commits = self.history.after(&self.state.head).into_iter();
            let commits = commits.map(|commit| self.run.repository.show(&commit.id));
            Ok(Proposal {
                reason: &reason,
                branch: &self.snapshot.pull.head_branch,
                commits: commits.collect::<Result<_, _>>()?,
            })
        })
    }

    fn await_head_other_than(&mut self, old: &str) -> Result<()> {
        let (forge, number) = (self.setup.forge, self.snapshot.pull.number);
        settled(self.run, || Ok((forge.pull(number)?.head != old).then_some(())))?;
        self.refresh()
    }

    /// Forgets commits that never reached the forge: their findings stand as they did.
    pub(super) fn drop_unpushed(&mut self, state: &mut RunState) {
        if let Some(before) = self.unpushed.take_if(|_| self.recipe.mode() == FixMode::Push) {
            (state.subject, state.ledger, state.landed) =
                (before.subject, before.ledger, before.landed);
            self.history = before.history;
        }
    }
}
