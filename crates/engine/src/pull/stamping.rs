//! Stamp on a pull request: its gates, its verdict for one head, and the real approval.

use shepherd_forge::markup::code_span;
use shepherd_forge::{Approval, Body, Mergeability, ReviewState, Thread};
use shepherd_ledger::{
    Actor, Event as LedgerEvent, Finding, Id, Record, ReviewInputs, Severity, Status, What,
};
use shepherd_repo::Merged;

use super::command::Verb;
use super::comment::AUTOMATED;
use super::outcome::Stamp;
use super::session::Session;
use super::target::PullRequest;
use super::threads;
use super::user_command::UserCommand;
use crate::approve::{self, Gate, StampVerdict};
use crate::base::{Event, Result};
use crate::report::markdown::line;
use crate::review;
use crate::runner::Decision;
use crate::state::RunState;

/// On our approval: the tree that the change was measured from.
const BASE_MARK: &str = "base";

/// What stamp keeps track of during one pass.
pub(super) struct StampState {
    /// This pass takes no part of its review, and no model's verdict, from the stored state.
    reads_whole_head: bool,
    /// Why the model gave no verdict.
    failure: Option<String>,
}

impl StampState {
    pub(super) fn new(stored: &Record, inputs: &ReviewInputs) -> Self {
        let is_reused = stored.review.as_ref().is_some_and(|review| review.inputs == *inputs);
        Self { reads_whole_head: !is_reused && closed_by_models(stored).is_empty(), failure: None }
    }

    /// The next review reads everything, and asks again about what models set aside.
    fn distrust_stored_review(&mut self, record: &mut Record) {
        record.forget_coverage();
        for id in closed_by_models(record) {
            record.note(
                &id,
                What::Questioned,
                Actor::Shepherd,
                "a real approval rests on no stored verdict",
            );
        }
        self.reads_whole_head = true;
    }
}

/// The findings that would keep stamp from approving, but for verifiers who found them wrong, or
/// found that a person's reason or another finding's dismissal covers them.
fn closed_by_models(record: &Record) -> Vec<Id> {
    let is_by_models = |finding: &Finding| {
        let by_a_person_here = |it: &LedgerEvent| {
            it.what == What::Dismissed && it.by.is_person() && it.scope == finding.scope
        };
        match finding.status {
            Status::Refuted => finding.severity >= Severity::Medium,
            Status::Dismissed => {
                finding.severity.blocks()
                    && !record.ledger.events(&finding.id).iter().any(by_a_person_here)
            }
            Status::Open | Status::Deferred | Status::Fixed => false,
        }
    };
    record.findings().into_iter().filter(is_by_models).map(|finding| finding.id).collect()
}

/// Whether the pull request shows, now, a command by another writer that dismissed the finding, or
/// the one that it is the same as.
fn is_dismissal_backed(session: &Session, record: &Record, finding: &Finding) -> Result<bool> {
    let twin = finding.same_as.as_ref().and_then(|id| record.finding(id));
    let mut logins = Vec::new();
    for finding in twin.iter().chain([finding]).filter(|it| it.status == Status::Dismissed) {
        let Some(judgement) = record.judgement(&finding.id) else { continue };
        let is_upheld = judgement.verdicts.iter().any(|verdict| verdict.what == What::Upheld);
        let as_claimed = record
            .ledger
            .claim(&finding.id)
            .filter(|_| finding.is_as_quoted)
            .map(|it| it.scope.as_str());
        let is_outdated = |thread: &Thread| {
            !is_upheld
                && threads::closed_for(thread)
                    .is_some_and(|it| it != finding.scope.as_str() && Some(it) != as_claimed)
        };
        let mut its_threads = session
            .snapshot
            .threads
            .iter()
            .filter(|it| threads::is_about(it, &finding.id, &finding.origin));
        // A command in the conversation does not show which version of the code it meant.
        let has_come_back = its_threads.any(is_outdated);
        let commands = UserCommand::all(&session.snapshot).filter(|command| {
            command.command.verb == Verb::Dismiss
                && command.is_about(finding)
                && judgement
                    .dismissal
                    .is_some_and(|it| it.by.name() == command.comment.author.login)
                && !command.comment.editor_unknown
                && !command.thread.map_or(has_come_back, is_outdated)
        });
        logins.extend(commands.map(|command| &command.comment.author.login));
    }
    session.any_other_writer(logins.into_iter())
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
            self.stamp.distrust_stored_review(&mut state.record);
            review::review(self.run, &state.subject, &mut state.record)?;
            self.post_findings(state)?;
            if !self.gates(state)?.is_empty() {
                return Ok(());
            }
        }
        match approve::ask(self.run, &state.subject, &state.record, &judges)? {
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
            Some(StampVerdict { decision, model, reason, .. }) => {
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
        let reviews = snapshot.current_reviews();
        let objectors =
            reviews.iter().filter(|review| review.state == ReviewState::ChangesRequested);
        let objectors: Vec<_> = objectors.map(|review| review.author.login.clone()).collect();
        gates.extend((!objectors.is_empty()).then_some(Gate::ChangesRequested(objectors)));
        gates.extend(approve::in_ledger(&state.record, self.unreviewed(state)?.is_empty()));
        gates.extend(self.gates_for_a_person(state)?);
        Ok(gates)
    }

    /// Those that ask for a person, unless one has approved this head.
    fn gates_for_a_person(&self, state: &RunState) -> Result<Vec<Gate>> {
        let (policy, reviews) = (&self.run.team.policy, self.session.snapshot.current_reviews());
        let concerns = approve::for_a_person(policy, &state.subject.change, &state.record)?;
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
        for finding in &state.record.findings() {
            let counts = finding.severity >= Severity::High && !finding.is_personal();
            if counts
                && finding.status == Status::Dismissed
                && !is_dismissal_backed(&self.session, &state.record, finding)?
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
        let body = Body::new(text).mark(BASE_MARK, &verdict.inputs.base_tree);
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
        self.stored.state.verdict = Some(StampVerdict { submitted: true, ..verdict });
        Ok(())
    }

    /// Takes back our approval of another head or base, or of this change once we object to it.
    pub(super) fn withdraw_approvals(&mut self, state: &RunState) -> Result<()> {
        if !self.session.may_post() {
            return Ok(());
        }
        let head = self.session.snapshot.pull.head.clone();
        let (subject, record) = self.pushes.on_head(state);
        let tree = subject.change.head.tree().as_str();
        let base = subject.change.base.tree().to_string();
        let is_current = !self.head_moved() && self.pushes.unpushed.is_none();
        let is_rejected = |it: &StampVerdict| it.head == head && it.decision != Decision::Accept;
        let objects = !self.head_moved()
            && record.review.as_ref().is_some_and(|review| review.tree == tree)
            && (record.findings().iter().any(|finding| finding.is_open_at(Severity::Medium))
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
