//! Opens threads for new findings. A finding that gets none is still in the summary and the status.

use shepherd_ledger::{Finding, Origin, Record, Severity};
use shepherd_repo::Change;

use super::target::PullRequest;
use super::{comment, threads};
use crate::base::Result;
use crate::state::RunState;

const MAX_INLINE_COMMENTS: usize = 10;
/// On a review: how many threads its findings have had before.
const EARLIER_MARK: &str = "earlier";

/// Where the findings go that have been in no review.
#[derive(Default)]
struct Placement {
    inline: Vec<Finding>,
    /// A racing run's finding has the comment on their lines.
    withheld: Vec<Finding>,
    /// The review has no room for them.
    waiting: Vec<Finding>,
    outside_the_diff: usize,
}

impl PullRequest<'_> {
    /// One review with the worst of the findings that have had none.
    pub(super) fn post_review(&mut self, state: &mut RunState) -> Result<()> {
        if !self.session.may_post() || self.head_moved() {
            return Ok(());
        }
        let (mut record, change) = (self.public_record(state)?, state.subject.change.clone());
        let unresolved = unresolved(&record);
        let is_unresolved = |id: &String| unresolved.iter().any(|it| it.id.to_string() == *id);
        self.stored.state.posted.retain(is_unresolved);

        let (mut placement, mut _lock) = (self.place(&record, &change), None);
        if !placement.inline.is_empty() {
            _lock = Some(self.session.lock_posting()?);
            self.session.refresh()?;
            if self.head_moved() {
                return Ok(());
            }
            self.catch_up(state)?;
            record = self.public_record(state)?;
            placement = self.place(&record, &change);
        }
        let Placement { inline, withheld, waiting, outside_the_diff } = placement;
        if !inline.is_empty() {
            let (head, number) = (&self.stored.state.head, self.session.snapshot.pull.number);
            let elsewhere = withheld.len() + waiting.len() + outside_the_diff;
            let mut review =
                comment::review(head, &change.head, &record.ledger, &inline, elsewhere);
            // The same review is posted only once, and a finding can come back on the same head.
            let earlier = self.session.snapshot.threads.iter().filter(|thread| {
                inline.iter().any(|it| threads::is_about(thread, &it.id, &it.origin))
            });
            review.body = review.body.mark(EARLIER_MARK, earlier.count().to_string());
            // First, in case this run gets no further than its review.
            self.session.withdraw_success(head, "a run has new findings on this head")?;
            self.session.writing().post_review(number, &review)?;
        }
        let id = |finding: &Finding| finding.id.to_string();
        self.stored.state.posted.extend(inline.iter().chain(&withheld).map(id));
        self.stored.state.waiting.extend(waiting.iter().map(id));
        Ok(())
    }

    fn place(&self, record: &Record, change: &Change) -> Placement {
        let (unresolved, stored) = (unresolved(record), &self.stored);
        let thread_of = |finding| threads::thread_of(finding, &self.session.snapshot.threads);
        // A duplicate is shown with its bug, unless that was posted as something less.
        let is_shown_with_its_lead = |finding: &Finding| {
            let lead =
                unresolved.iter().find(|lead| lead.duplicates.iter().any(|it| it.id == finding.id));
            let own = record.judgement(&finding.id).map(|it| it.severity);
            lead.is_some_and(|lead| {
                thread_of(lead).is_none_or(|it| Some(threads::severity_of(it)) >= own)
            })
        };
        let (with_thread, mut new): (Vec<_>, Vec<_>) =
            unresolved.iter().partition(|finding| thread_of(finding).is_some());
        new.retain(|finding| {
            let id = finding.id.to_string();
            !(finding.awaits_verifier()
                || matches!(finding.origin, Origin::Thread { .. })
                || is_shown_with_its_lead(finding)
                || stored.state.posted.contains(&id)
                || stored.state.waiting.contains(&id))
        });

        let mut placement = Placement::default();
        for finding in new {
            // No verifier has compared the claims of two racing runs, and most say the same twice.
            let is_rival = |other: &Finding| {
                stored.is_from_a_racing_run(&other.id) != stored.is_from_a_racing_run(&finding.id)
                    && other.severity >= finding.severity
                    && other.place.iter().zip(&finding.place).any(|(one, two)| one.overlaps(two))
            };
            if !comment::can_go_inline(finding, change) {
                placement.outside_the_diff += 1;
            } else if with_thread.iter().copied().chain(&placement.inline).any(is_rival) {
                placement.withheld.push(finding.clone());
            } else if placement.inline.len() < MAX_INLINE_COMMENTS {
                placement.inline.push(finding.clone());
            } else {
                placement.waiting.push(finding.clone());
            }
        }
        placement
    }
}

/// Those that are worth a thread, worst first.
fn unresolved(record: &Record) -> Vec<Finding> {
    let mut findings = record.findings();
    findings.retain(|finding| finding.is_open_at(Severity::Medium));
    findings
}
