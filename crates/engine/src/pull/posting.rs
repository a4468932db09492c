//! Makes the pull request's reviews and threads say what the ledger says. It writes only what
//! differs, so a run that found nothing new posts nothing.

use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use shepherd_forge::{Asked, Body, Comment, Error as ForgeError, Thread, Turn};
use shepherd_ledger::{Finding, Ledger, Origin, Severity, Status};
use shepherd_policy::FixMode;
use shepherd_secrets::Masker;

use super::feedback::DISCUSSION;
use super::offer::{self, Taking};
use super::target::PullRequest;
use super::{comment, threads};
use crate::base::Result;
use crate::ci::ONLY_SUGGESTED;
use crate::state::RunState;

const MAX_INLINE_COMMENTS: usize = 10;

/// The pauses, in milliseconds, after which a run that holds the turn to post counts as killed.
const PATIENCE: [u64; 8] = [200, 400, 800, 1_600, 3_000, 4_000, 5_000, 5_000];

impl<'a> PullRequest<'a> {
    /// Waits until no racing run is posting. What is read after that shows all that one has posted.
    pub(super) fn take_turn(&self) -> Result<Turn<'a>> {
        let mut pauses = PATIENCE.into_iter();
        loop {
            match (self.setup.forge.ask_turn(self.snapshot.pull.number)?, pauses.next()) {
                (Asked::Granted(turn), _) => return Ok(turn),
                (Asked::Taken(taken), None) => return Ok(taken.seize()),
                (Asked::Taken(_), Some(pause))
                    if self.run.cancel.sleep(Duration::from_millis(pause)) => {}
                (Asked::Taken(_), Some(_)) => return Err(ForgeError::Cancelled.into()),
            }
        }
    }

    /// Posts in the thread, or else in the conversation, unless a racing run has just `said` it there.
    fn post_once(
        &mut self,
        thread: Option<&Thread>,
        body: &Body,
        said: impl Fn(&Comment) -> bool,
    ) -> Result<()> {
        let _turn = self.take_turn()?;
        self.refresh()?;
        let number = self.snapshot.pull.number;
        let now =
            thread.and_then(|thread| self.snapshot.threads.iter().find(|it| it.id == thread.id));
        if now.map_or(&self.snapshot.comments, |thread| &thread.replies).iter().any(said) {
            return Ok(());
        }
        match thread {
            Some(thread) => self.writing().reply(number, thread, body)?,
            None => drop(self.writing().create_comment(number, body)?),
        }
        Ok(())
    }

    /// The ledger of the pull request's head, less all that must stay on this machine.
    pub(super) fn public_ledger(&self, state: &RunState) -> Ledger {
        let (masker, mut ledger) = (&self.run.masker, self.on_head(state).1.clone());
        ledger.findings.retain(|finding| !finding.is_personal());
        mask_each(&mut ledger.findings, masker);
        mask_each(&mut ledger.fixes, masker);
        ledger.review.iter_mut().for_each(|review| mask_each(&mut review.checks, masker));
        ledger
    }

    /// One review with the worst of the findings that have had none.
    pub(super) fn post_review(&mut self, state: &RunState) -> Result<()> {
        if !self.may_post() || self.head_moved() {
            return Ok(());
        }
        let ledger = self.public_ledger(state);
        let standing = || ledger.findings.iter().filter(|it| it.is_open_at(Severity::Medium));
        self.state.posted.retain(|id| standing().any(|finding| finding.id == *id));
        let mut new: Vec<&Finding> = standing()
            .filter(|finding| !finding.awaits_verifier())
            .filter(|finding| !matches!(finding.origin, Origin::Thread { .. }))
            .filter(|finding| threads::thread_of(finding, &self.snapshot.threads).is_none())
            .filter(|it| {
                !self.state.posted.contains(&it.id) && !self.state.waiting.contains(&it.id)
            })
            .collect();
        let number = new.len();
        new.retain(|finding| comment::can_go_inline(finding, &state.subject.change));
        new.sort_by_cached_key(|finding| finding.rank());
        let waiting = new.split_off(new.len().min(MAX_INLINE_COMMENTS));
        if new.is_empty() {
            return Ok(());
        }
        let _turn = self.take_turn()?;
        self.refresh()?;
        let found = new.len();
        new.retain(|finding| threads::thread_of(finding, &self.snapshot.threads).is_none());
        if new.is_empty() || self.head_moved() {
            return Ok(());
        }
        let review =
            comment::review(&self.state.head, &state.subject.change.head, &new, number - found);
        // First, in case this run gets no further than its review.
        self.withdraw_success("a run has new findings on this head")?;
        self.writing().post_review(self.snapshot.pull.number, &review)?;
        self.state.posted.extend(new.iter().map(|finding| finding.id.clone()));
        self.state.waiting.extend(waiting.iter().map(|finding| finding.id.clone()));
        Ok(())
    }

    /// Says in each thread what became of its finding, and shows held patches. Nothing is closed
    /// unless the forge shows the head that the ledger is about.
    pub(super) fn answer_threads(&mut self, state: &RunState) -> Result<()> {
        self.refresh_if_stale()?;
        if !self.may_post() || self.head_moved() {
            return Ok(());
        }
        let (ledger, all) = (self.public_ledger(state), self.snapshot.threads.clone());
        let commits = self.commits_by_fix(&ledger);
        for finding in ledger.findings.iter().filter(|finding| finding.status != Status::Open) {
            let is_held = ledger.fixes.iter().any(|it| it.id == finding.id && !it.has_landed());
            let is_discussed = finding.resolution.as_ref().is_some_and(|it| it.by == DISCUSSION);
            let says_nothing_new = finding.is_unresolved() && (is_held || is_discussed);
            if let Some(thread) = threads::thread_of(finding, &all).filter(|_| !says_nothing_new) {
                self.answer(thread, finding, commits.get(&finding.id))?;
            }
        }

        self.offer_held_patches(state, &ledger, &all)
    }

    fn offer_held_patches(
        &mut self,
        state: &RunState,
        ledger: &Ledger,
        all: &[Thread],
    ) -> Result<()> {
        let head = self.on_head(state).0.change.head.clone();
        for finding in ledger.findings.iter().filter(|finding| finding.status == Status::Deferred) {
            let held = ledger.fixes.iter().find(|fix| fix.id == finding.id && !fix.has_landed());
            let thread = threads::thread_of(finding, all);
            let beside = thread.map_or(&self.snapshot.comments, |thread| &thread.replies);
            let unshown =
                held.filter(|fix| !beside.iter().any(|comment| offer::shows(comment, fix)));
            let Some(fix) = unshown else { continue };
            let taking = match (self.run.team.policy.fixes.mode.value, thread) {
                (FixMode::Suggest, _) => Taking::GitApply,
                _ if fix.reasons() == [ONLY_SUGGESTED] => Taking::GitApply,
                (_, Some(_)) => Taking::Reply,
                (_, None) => Taking::Comment,
            };
            if let Some(body) = offer::body(self.run, fix, &head, taking) {
                self.post_once(thread, &body, |comment| offer::shows(comment, fix))?;
            }
        }
        Ok(())
    }

    fn answer(
        &mut self,
        thread: &Thread,
        finding: &Finding,
        commit: Option<&String>,
    ) -> Result<()> {
        let is_closed = !finding.is_unresolved();
        if is_closed && thread.first.text.mark(threads::FINDING_MARK).is_some() {
            if threads::closed_for(thread).is_none() {
                self.writing().edit_thread(thread, &comment::closed(thread, finding, commit))?;
            }
        } else if let Some(reply) = comment::reply(thread, finding, commit)
            && thread.resolved_by.is_none()
        {
            let is_new =
                |comment: &Comment| thread.replies.iter().all(|known| known.id != comment.id);
            self.post_once(Some(thread), &reply, |comment| comment.text.ours && is_new(comment))?;
        }

        let is_ours_to_resolve =
            self.recipe.mode() == FixMode::Push && !threads::is_persons(thread);
        if is_closed && is_ours_to_resolve && thread.resolved_by.is_none() && self.can_resolve()? {
            match self.writing().resolve(thread) {
                Err(ForgeError::Forbidden { .. }) => {
                    self.remark("the token may not resolve threads: it needs to write contents");
                }
                other => other?,
            }
        }
        Ok(())
    }

    pub(super) fn can_resolve(&self) -> Result<bool> {
        Ok(self.setup.forge.capabilities()?.resolves_threads)
    }
}

/// Masks every text in them, in case one came by a way that does not mask.
fn mask_each<T: Serialize + DeserializeOwned>(items: &mut Vec<T>, masker: &Masker) {
    fn mask(value: &mut Value, masker: &Masker) {
        match value {
            Value::String(text) => *text = masker.mask(text).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| mask(item, masker)),
            Value::Object(fields) => fields.values_mut().for_each(|field| mask(field, masker)),
            _ => {}
        }
    }
    let masked = |item: &T| {
        let mut value = serde_json::to_value(item).ok()?;
        mask(&mut value, masker);
        serde_json::from_value(value).ok()
    };
    *items = items.iter().filter_map(masked).collect();
}
