//! Stamp on a pull request: its gates, its verdict for one head, and the real approval.

use std::collections::BTreeSet;

use shepherd_forge::markup::code_span;
use shepherd_forge::{Approval, Body, Mergeability, ReviewState, Thread};
use shepherd_ledger::{Finding, Ledger, Severity, Status};
use shepherd_repo::Merged;

use super::command::Verb;
use super::comment::AUTOMATED;
use super::outcome::Stamp;
use super::session::Session;
use super::target::PullRequest;
use super::threads;
use super::user_command::UserCommand;
use crate::approve::{self, Gate, Verdict};
use crate::base::{Event, Result};
use crate::report::markdown::line;
use crate::review;
use crate::runner::Decision;
use crate::state::RunState;

/// On our approval: the tree that the change was measured from.
const BASE_MARK: &str = "base";

/// What stamp keeps track of during one pass.
pub(super) struct StampState {
    /// This pass takes no part of its review from the stored state.
    reads_whole_head: bool,
    /// The findings that the stored state calls dismissed, or that a person has dismissed since.
    pub(super) dismissed_outside: BTreeSet<String>,
    /// Why the model gave no verdict.
    failure: Option<String>,
}

impl StampState {
    pub(super) fn new(stored: &Ledger) -> Self {
        let dismissed = stored.findings.iter().filter(|it| it.status == Status::Dismissed);
        let dismissed_outside = dismissed.map(|finding| finding.id.clone()).collect();
        Self { reads_whole_head: false, dismissed_outside, failure: None }
    }

    /// The next review reads everything, and asks again about what was refuted.
    pub(super) fn distrust_stored_review(&mut self, ledger: &mut Ledger) {
        ledger.forget_coverage();
        ledger.findings.retain(|finding| finding.status != Status::Refuted);
        self.reads_whole_head = true;
    }

    /// By models in this very run, or by a command about this code that is on the pull request now.
    fn is_dismissal_backed(&self, session: &Session, finding: &Finding) -> Result<bool> {
        if !self.dismissed_outside.contains(&finding.id) {
            return Ok(true);
        }
        let is_outdated = |thread: &Thread| {
            threads::closed_for(thread).is_some_and(|it| it != finding.code.as_str())
        };
        let mut its_threads =
            session.snapshot.threads.iter().filter(|it| threads::is_about(it, finding));
        // A command in the conversation does not show which version of the code it meant.
        let has_come_back = its_threads.any(is_outdated);
        let by = finding.resolution.as_ref().map(|resolution| &resolution.by);
        let orders = UserCommand::all(&session.snapshot).filter(|order| {
            order.command.verb == Verb::Dismiss
                && order.is_about(finding)
                && by == Some(&order.comment.author.login)
                && !order.comment.editor_unknown
                && !order.thread.map_or(has_come_back, is_outdated)
        });
        session.any_other_writer(orders.map(|order| &order.comment.author.login))
    }
}

impl PullRequest<'_> {
    pub(super) fn stamp(&mut self, state: &mut RunState) -> Result<()> {
        let detail = "checking whether it can be approved".to_owned();
        self.run.recorder.emit(Event::StepStarted { step: "stamp", detail });
        self.session.refresh_if_stale()?;
        if self.head_moved() || !self.gates(state)?.is_empty() {
            return Ok(());
        }
        let stored = self.stored.verdict(state)?.cloned();
        let is_final =
            stored.as_ref().is_some_and(|it| it.submitted || it.decision != Decision::Accept);
        let judges = self.pushes.judges(state);
        if is_final || judges.is_empty() {
            return Ok(());
        }
        let approves = self.may_approve(state)?;
        if stored.is_some() && !approves {
            return Ok(());
        }
        if approves && !self.stamp.reads_whole_head {
            // Whoever can write to our comments could have written the earlier review.
            self.run
                .recorder
                .note("a real approval rests on no stored review, so the whole head is read again");
            self.stamp.distrust_stored_review(&mut state.ledger);
            review::review(self.run, &state.subject, &mut state.ledger)?;
            self.post_findings(state)?;
            if !self.gates(state)?.is_empty() {
                return Ok(());
            }
        }
        match approve::ask(self.run, &state.subject, &state.ledger, &judges)? {
            Ok(verdict) => self.stored.state.verdict = Some(verdict),
            Err(failure) => {
                self.stamp.failure = Some(failure.to_string());
                return Ok(());
            }
        }
        if approves { self.approve(state) } else { Ok(()) }
    }

    /// Where stamp stands, by the pull request as it was last read.
    pub(super) fn stamp_now(&self, state: &RunState) -> Result<Stamp> {
        let gates = self.gates(state)?;
        Ok(match self.stored.verdict(state)?.cloned() {
            _ if !gates.is_empty() => Stamp::Held(gates),
            Some(Verdict { decision, model, reason, .. }) => {
                Stamp::Judged { decision, model, reason }
            }
            None if self.pushes.judges(state).is_empty() => Stamp::NoModel,
            None => {
                Stamp::Undecided(self.stamp.failure.clone().unwrap_or("it did not run".to_owned()))
            }
        })
    }

    fn gates(&self, state: &RunState) -> Result<Vec<Gate>> {
        let snapshot = &self.session.snapshot;
        let mut gates = Vec::from_iter(snapshot.pull.draft.then_some(Gate::Draft));
        gates.extend(self.conflict(state)?);
        let reviews = snapshot.standing_reviews();
        let objectors =
            reviews.iter().filter(|review| review.state == ReviewState::ChangesRequested);
        let objectors: Vec<_> = objectors.map(|review| review.author.login.clone()).collect();
        gates.extend((!objectors.is_empty()).then_some(Gate::ChangesRequested(objectors)));
        gates.extend(approve::in_ledger(&state.ledger, self.unreviewed(state)?.is_empty()));
        gates.extend(self.gates_for_a_person(state)?);
        Ok(gates)
    }

    /// Those that ask for a person, unless one has approved this head.
    fn gates_for_a_person(&self, state: &RunState) -> Result<Vec<Gate>> {
        let (policy, reviews) = (&self.run.team.policy, self.session.snapshot.standing_reviews());
        let concerns = approve::for_a_person(policy, &state.subject.change, &state.ledger)?;
        let approvers = reviews.iter().filter(|review| {
            review.state == ReviewState::Approved
                && review.commit.as_ref() == Some(&self.stored.state.head)
                && !(review.text.ours || review.author.is_bot)
        });
        let is_lifted = concerns.is_empty()
            || self.session.any_other_writer(approvers.map(|it| &it.author.login))?;
        Ok(if is_lifted { Vec::new() } else { concerns })
    }

    /// Git is asked unless a forge that reports conflicts says that it merges.
    fn conflict(&self, state: &RunState) -> Result<Option<Gate>> {
        let mergeability = self.session.snapshot.mergeability;
        let merges = matches!(mergeability, Mergeability::Clean | Mergeability::Behind)
            && self.session.setup.forge.reports_conflicts();
        let Some(head) = state.subject.change.head_commit.as_ref().filter(|_| !merges) else {
            return Ok(None);
        };
        Ok(match self.run.repository.merge(head, &self.base)? {
            Merged::Conflicts(paths) => {
                Some(Gate::Conflict(paths.iter().map(ToString::to_string).collect()))
            }
            Merged::Clean(_) => {
                (mergeability == Mergeability::Conflict).then(|| Gate::Conflict(Vec::new()))
            }
        })
    }

    /// Whether an accepting verdict would be a real approval. If the policy wants one in vain, says why.
    fn may_approve(&mut self, state: &RunState) -> Result<bool> {
        if !self.run.team.policy.stamp.approve.value || !self.session.may_post() {
            return Ok(false);
        }
        if self.session.snapshot.pull.author.login == self.session.snapshot.me {
            self.stored.remark("no real approval: the token is the author's own");
            return Ok(false);
        }
        for finding in &state.ledger.findings {
            let counts = finding.severity >= Severity::High && !finding.is_personal();
            if counts
                && finding.status == Status::Dismissed
                && !self.stamp.is_dismissal_backed(&self.session, finding)?
            {
                self.stored.remark(format!(
                    "no real approval: the {} finding {} needs a `/shepherd dismiss`, \
                     unedited, from someone with write access other than the author",
                    finding.severity, finding.id
                ));
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn approve(&mut self, state: &RunState) -> Result<()> {
        // The model took its time, and people may have spoken meanwhile.
        self.session.refresh()?;
        let accepted =
            self.stored.state.verdict.clone().filter(|it| it.decision == Decision::Accept);
        let Some(verdict) = accepted else { return Ok(()) };
        if !self.gates(state)?.is_empty() || !self.may_approve(state)? {
            return Ok(());
        }
        let text = format!(
            "{AUTOMATED}: every gate is passed, and {} accepts {}. {}",
            code_span(&verdict.model),
            verdict.head,
            line(&verdict.reason)
        );
        let _lock = self.session.lock_posting()?;
        let body = Body::new(text).mark(BASE_MARK, &verdict.terms.base_tree);
        match self.session.writing().approve(
            self.session.snapshot.pull.number,
            &verdict.head,
            &body,
        )? {
            Approval::HeadMoved => return Ok(()),
            Approval::Given(_) => {}
            Approval::Refused(reason) => {
                self.stored.remark(format!("the forge refused a real approval: {reason}"))
            }
        }
        self.stored.state.verdict = Some(Verdict { submitted: true, ..verdict });
        Ok(())
    }

    /// Takes back our approval of another head or base, or of this change once we object to it.
    pub(super) fn withdraw_approvals(&mut self, state: &RunState) -> Result<()> {
        if !self.session.may_post() {
            return Ok(());
        }
        let head = self.session.snapshot.pull.head.clone();
        let (subject, ledger) = self.pushes.on_head(state);
        let tree = subject.change.head.tree().as_str();
        let base = subject.change.base.tree().to_string();
        let is_current = !self.head_moved() && self.pushes.unpushed.is_none();
        let is_rejected = |it: &Verdict| it.head == head && it.decision != Decision::Accept;
        let objects = !self.head_moved()
            && ledger.review.as_ref().is_some_and(|review| review.tree == tree)
            && (ledger.findings.iter().any(|finding| finding.is_open_at(Severity::Medium))
                || self.stored.state.verdict.as_ref().is_some_and(is_rejected));
        for review in self.session.snapshot.reviews.clone() {
            let reason = match review.commit {
                _ if review.state != ReviewState::Approved || !review.text.ours => continue,
                commit if commit.as_ref() != Some(&head) => {
                    "The head has moved since this approval."
                }
                _ if objects => "shepherd no longer accepts this head.",
                _ if !is_current => continue,
                _ if review.text.mark(BASE_MARK) != Some(base.as_str()) => {
                    "The base has changed since this approval."
                }
                _ if !self.gates_for_a_person(state)?.is_empty() => {
                    "This change needs a person's approval, and no longer has one."
                }
                _ => continue,
            };
            self.session.writing().withdraw_approval(
                self.session.snapshot.pull.number,
                review.id,
                reason,
            )?;
            self.stored.state.verdict.take_if(|it| it.head == head && it.submitted);
        }
        Ok(())
    }
}
