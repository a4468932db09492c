//! The summary comment, which also stores the state, and the commit status.

use shepherd_forge::markup::code_span;
use shepherd_forge::{Body, MAX_BODY_CHARS, Status, StatusState};
use shepherd_ledger::{Conclusion, Ledger, Outcome, Severity};
use shepherd_policy::FixMode;

use super::comment::AUTOMATED;
use super::session::{STATUS, Session};
use super::state::{self, Encoded, Loaded, SUMMARY_MARK, State};
use super::target::PullRequest;
use super::threads;
use crate::base::Result;
use crate::report::markdown::{Context, Page, line, tally};
use crate::runner::Decision;
use crate::state::RunState;

const MAX_PAGE_CHARS: usize = MAX_BODY_CHARS - state::FIRST_PIECE_CHARS - 200;

impl PullRequest<'_> {
    /// Stores what models have done since the last time, in case this run gets no further.
    pub(super) fn save_progress(&mut self, state: &RunState) -> Result<()> {
        if !self.stored.mark_calls_saved() {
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
        if !self.session.may_post() {
            return Ok(());
        }
        // A run on the newer head knows better.
        if let Loaded::Intact(stored) = State::load(&self.session.snapshot.comments)?
            && self.head_moved()
            && stored.head == self.session.snapshot.pull.head
        {
            return Ok(());
        }
        let mut stored = self.stored.state_to_store(self.public_ledger(state));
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
        let is_ci_current = !self.session.has_written();
        let url = self.session.upsert(SUMMARY_MARK, &summary)?;
        store_further_pieces(&mut self.session, &encoded.further)?;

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
        if is_ci_current && status.is_shown_in(&self.session.snapshot.ci) {
            return Ok(());
        }
        self.session.set_status(&self.stored.state.head, status)
    }

    fn context(&self, state: &RunState, stored: &State, outcome: Outcome) -> Context {
        let (head, tree) = (&stored.head, self.pushes.on_head(state).0.change.head.tree().as_str());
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
            let thread = threads::thread_of(finding, &self.session.snapshot.threads)?;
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
            commits: self.pushes.commits_by_fix(&stored.ledger),
            footer: format!("<sub>{AUTOMATED}. This comment is updated in place.{commands}</sub>"),
        }
    }
}

fn store_further_pieces(session: &mut Session, pieces: &[String]) -> Result<()> {
    for index in 0..state::MAX_FURTHER_PIECES {
        let mark = state::piece_mark(index);
        if let Some(piece) = pieces.get(index) {
            let text =
                format!("<sub>{AUTOMATED}. This comment holds part of the summary's record.</sub>");
            session.upsert(&mark, &Body::new(text).mark(&mark, piece))?;
        } else if let Some(old) =
            session.snapshot.comments.iter().find(|it| it.text.has_mark(&mark))
        {
            let id = old.id;
            session.writing().delete_comment(id)?;
        }
    }
    Ok(())
}
