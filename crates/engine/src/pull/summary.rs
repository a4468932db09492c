//! The summary comment, which also stores the stored, and the commit status.

use std::collections::BTreeMap;

use shepherd_forge::markup::code_span;
use shepherd_forge::{Body, CheckState, Error as ForgeError, MAX_BODY_CHARS, Status, StatusState};
use shepherd_ledger::{Conclusion, Ledger, Outcome, Severity};
use shepherd_policy::{FixMode, Scope};

use super::comment::AUTOMATED;
use super::state::{self, Encoded, Loaded, SUMMARY_MARK, State};
use super::target::PullRequest;
use super::threads;
use crate::approve::Decision;
use crate::base::Result;
use crate::report::markdown::{Context, Page, line, tally};
use crate::state::RunState;

/// The name of our commit status.
pub(super) const STATUS: &str = "shepherd";

/// A note with these words is advice to whoever ran shepherd, and not to the pull request's readers.
const FOR_THE_USER_ALONE: &str = "in your config";

const MAX_PAGE_CHARS: usize = MAX_BODY_CHARS - state::FIRST_PIECE_CHARS - 200;

impl PullRequest<'_> {
    /// Stores what models have done since the last time, in case this run gets no further.
    pub(super) fn save_progress(&mut self, state: &RunState) -> Result<()> {
        let calls = self.run.recorder.calls().len();
        if std::mem::replace(&mut self.calls_saved, calls) == calls {
            return Ok(());
        }
        let missing = vec!["a run is at work on this head, or was stopped".to_owned()];
        self.publish(
            state,
            &Conclusion { outcome: Outcome::Pending, missing },
            StatusState::Pending,
        )
    }

    pub(super) fn publish(
        &mut self,
        state: &RunState,
        conclusion: &Conclusion,
        status: StatusState,
    ) -> Result<()> {
        if !self.may_post() {
            return Ok(());
        }
        // A run on the newer head knows better.
        if let Loaded::Intact(stored) = State::load(&self.snapshot.comments)?
            && self.head_moved()
            && stored.head == self.snapshot.pull.head
        {
            return Ok(());
        }
        let mut stored = self.state_to_store(state);
        let encoded = stored.encode().unwrap_or_else(|| {
            stored
                .notes
                .push("the ledger is too large to store, so the next run starts afresh".to_owned());
            let bare = State { ledger: Ledger::default(), ..stored.clone() };
            bare.encode().unwrap_or(Encoded { summary: String::new(), further: Vec::new() })
        });
        let missing: Vec<_> =
            conclusion.missing.iter().map(|it| self.run.masker.mask(it).into_owned()).collect();
        let page = Page {
            outcome: conclusion.outcome,
            missing: &missing,
            ledger: &stored.ledger,
            spending: &stored.spending,
            notes: &stored.notes,
            context: self.context(state, &stored, conclusion.outcome),
        };
        let summary = Body::new(page.render(MAX_PAGE_CHARS)).mark(SUMMARY_MARK, &encoded.summary);
        let is_ci_current = !self.wrote;
        let url = self.upsert(SUMMARY_MARK, &summary)?;
        self.store_further_pieces(&encoded.further)?;

        let standing =
            tally(stored.ledger.findings.iter().filter(|it| it.is_open_at(Severity::Nit)));
        let detail = missing.first().cloned().unwrap_or(standing);
        let name = match (conclusion.outcome, status) {
            (Outcome::Pending, StatusState::Failure) => "needs a person",
            (outcome, _) => outcome.name(),
        };
        let description =
            if detail.is_empty() { name.to_owned() } else { format!("{name}: {detail}") };
        let status =
            Status { name: STATUS, state: status, description: &description, url: Some(&url) };
        if is_ci_current && status.is_shown_in(&self.snapshot.ci) {
            return Ok(());
        }
        self.set_status(status)
    }

    /// Takes back the green status that an earlier run left on this head, if there is one.
    pub(super) fn withdraw_success(&mut self, description: &str) -> Result<()> {
        let mut checks = self.snapshot.ci.checks.iter();
        let is_green = checks.any(|it| it.name == STATUS && it.state == CheckState::Succeeded);
        if !is_green || !self.may_post() {
            return Ok(());
        }
        self.set_status(Status {
            name: STATUS,
            state: StatusState::Pending,
            description,
            url: None,
        })
    }

    fn set_status(&mut self, status: Status) -> Result<()> {
        if self.head_moved() {
            return Ok(());
        }
        match self.writing().set_status(&self.state.head, status) {
            Err(ForgeError::Forbidden { .. }) => {
                let note = "no commit status was set: the token may not write statuses";
                self.run.recorder.note(note);
                Ok(())
            }
            other => Ok(other?),
        }
    }

    fn state_to_store(&self, state: &RunState) -> State {
        let team = &self.run.team;
        let personal = || team.lenses.iter().filter(|lens| lens.scope == Scope::Personal);
        let mut calls = self.run.recorder.calls().split_off(self.first_call);
        let did_work = !calls.is_empty() || self.is_new_head;
        calls.retain(|call| personal().all(|lens| lens.name != call.role));

        let mut stored = State { ledger: self.public_ledger(state), ..self.state.clone() };
        stored.spending.add(&calls);
        let mut notes = self.remarks.clone();
        if did_work {
            stored.notes.clear();
            notes = self.run.recorder.notes().split_off(self.first_note);
            notes.retain(|note| personal().all(|lens| !note.contains(&lens.name)));
            notes.retain(|note| !note.contains(FOR_THE_USER_ALONE));
        }
        notes.retain(|note| !stored.notes.contains(note));
        stored.notes.extend(notes.iter().map(|note| self.run.masker.mask(note).into_owned()));
        stored
    }

    fn context(&self, state: &RunState, stored: &State, outcome: Outcome) -> Context {
        let (head, tree) = (&stored.head, self.on_head(state).0.change.head.tree().as_str());
        let is_reviewed = shepherd_ledger::missing_from_review(&stored.ledger, tree).is_empty();
        let mut opening = vec![match outcome {
            Outcome::Ready => {
                format!("Reviewed {head}. CI is green and no thread is open.")
            }
            Outcome::FixesUncommitted => {
                format!(
                    "Reviewed {head}. The fixes are in a working tree; this pull request does not have them."
                )
            }
            _ if is_reviewed => format!("Reviewed {head}."),
            _ => format!("The head is {head}."),
        }];
        let verdict = stored
            .verdict
            .as_ref()
            .filter(|it| it.head == *head && it.decision == Decision::Accept);
        let is_objected_to =
            stored.ledger.findings.iter().any(|it| it.is_open_at(Severity::Medium));
        opening.extend(verdict.filter(|_| is_reviewed && !is_objected_to).map(|verdict| {
            format!(
                "**Stamp:** {} accepts this head. {}",
                code_span(&verdict.model),
                line(&verdict.reason)
            )
        }));

        opening.extend(stored.ignored.iter().map(|why| format!("⚠️ {}", line(why))));

        let thread_urls = stored.ledger.findings.iter().filter_map(|finding| {
            let thread = threads::thread_of(finding, &self.snapshot.threads)?;
            Some((finding.id.clone(), thread.first.url.clone()))
        });
        let fix = match self.run.team.policy.fixes.mode.value {
            FixMode::Suggest => "",
            FixMode::Local | FixMode::Push => "`/shepherd fix` or ",
        };
        let commands = is_objected_to.then(|| {
            format!(
                " With write access, answer a finding with {fix}`/shepherd dismiss REASON`; \
                 outside its thread, put its id after the verb."
            )
        });
        let commands = commands.unwrap_or_default();
        Context {
            opening,
            thread_urls: thread_urls.collect(),
            commits: self.commits_by_fix(&stored.ledger),
            footer: format!("<sub>{AUTOMATED}. This comment is updated in place.{commands}</sub>"),
        }
    }

    /// For the fixes that still stand. A forge shows a whole commit id as a short link.
    pub(super) fn commits_by_fix(&self, ledger: &Ledger) -> BTreeMap<String, String> {
        let commits = self.history.commits_by_fix();
        let landed = ledger.fixes.iter().filter(|fix| fix.has_landed());
        landed
            .filter_map(|fix| Some((fix.id.clone(), commits.get(fix.id.as_str())?.to_string())))
            .collect()
    }

    fn store_further_pieces(&mut self, pieces: &[String]) -> Result<()> {
        for index in 0..state::MAX_FURTHER_PIECES {
            let mark = state::piece_mark(index);
            if let Some(piece) = pieces.get(index) {
                let text = format!(
                    "<sub>{AUTOMATED}. This comment holds part of the summary's record.</sub>"
                );
                self.upsert(&mark, &Body::new(text).mark(&mark, piece))?;
            } else if let Some(old) =
                self.snapshot.comments.iter().find(|it| it.text.has_mark(&mark))
            {
                let id = old.id;
                self.writing().delete_comment(id)?;
            }
        }
        Ok(())
    }

    /// The comment's URL.
    fn upsert(&mut self, mark: &str, body: &Body) -> Result<String> {
        let marked = self.snapshot.comments.iter().filter(|comment| comment.text.has_mark(mark));
        match marked.collect::<Vec<_>>()[..] {
            [only] if !self.wrote && only.text.says(body) => Ok(only.url.clone()),
            _ => Ok(self.writing().upsert_comment(self.snapshot.pull.number, mark, body)?.url),
        }
    }
}
