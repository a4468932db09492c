//! Opens threads for new findings. A finding that gets none is still in the summary and the status.

use shepherd_code::cause::edit_behind;
use shepherd_code::sources::Sources;
use shepherd_ledger::{Finding, Origin, Record};

use super::comment::Opening;
use super::target::PullRequest;
use super::{comment, threads};
use crate::base::Result;
use crate::state::RunState;

/// On a review: how many threads its findings have had before.
const EARLIER_MARK: &str = "earlier";

/// Where the findings go that have been in no review.
#[derive(Default)]
struct Placement {
    inline: Vec<Opening>,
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
        let sources = state.subject.sources(self.run);
        let unresolved = self.unresolved(&record);
        let is_unresolved = |id: &String| unresolved.iter().any(|it| it.id.to_string() == *id);
        self.stored.state.posted.retain(is_unresolved);

        let (mut placement, mut _lock) = (self.place(&record, &sources)?, None);
        if !placement.inline.is_empty() {
            _lock = Some(self.session.lock_posting()?);
            self.session.refresh()?;
            if self.head_moved() {
                return Ok(());
            }
            self.catch_up(state)?;
            record = self.public_record(state)?;
            placement = self.place(&record, &sources)?;
        }
        let Placement { inline, withheld, waiting, outside_the_diff } = placement;
        if !inline.is_empty() {
            let (head, number) = (&self.stored.state.head, self.session.snapshot.pull.number);
            let elsewhere = withheld.len() + waiting.len() + outside_the_diff;
            let mut review = comment::review(
                head,
                &change.head,
                &record.ledger,
                &inline,
                elsewhere,
                &self.run.masker,
            );
            // The same review is posted only once, and a finding can come back on the same head.
            let earlier = self.session.snapshot.threads.iter().filter(|thread| {
                inline.iter().any(|Opening { finding: it, .. }| {
                    threads::is_about(thread, &it.id, &it.origin)
                })
            });
            review.body = review.body.mark(EARLIER_MARK, earlier.count().to_string());
            // First, in case this run gets no further than its review.
            self.session.withdraw_success(head, "a run has new findings on this head")?;
            self.session.writing().post_review(number, &review)?;
        }
        let id = |finding: &Finding| finding.id.to_string();
        self.stored
            .state
            .posted
            .extend(inline.iter().map(|it| &it.finding).chain(&withheld).map(id));
        self.stored.state.waiting.extend(waiting.iter().map(id));
        Ok(())
    }

    /// Those that are worth a thread, worst first.
    fn unresolved(&self, record: &Record) -> Vec<Finding> {
        let mut findings = record.findings();
        findings.retain(|finding| finding.is_open_at(self.run.thresholds().post));
        findings
    }

    fn place(&self, record: &Record, sources: &Sources) -> Result<Placement> {
        let (unresolved, stored) = (self.unresolved(record), &self.stored);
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

        let most = self.run.team.policy.findings.max_comments.value;
        let mut placement = Placement::default();
        for finding in new {
            // No verifier has compared the claims of two racing runs, and most say the same twice.
            let is_rival = |other: &Finding| {
                stored.is_from_a_racing_run(&other.id) != stored.is_from_a_racing_run(&finding.id)
                    && other.severity >= finding.severity
                    && other.place.iter().zip(&finding.place).any(|(one, two)| one.overlaps(two))
            };
            let Some(opening) = opening(finding, record, sources)? else {
                placement.outside_the_diff += 1;
                continue;
            };
            let opened = placement.inline.iter().map(|it| &it.finding);
            if with_thread.iter().copied().chain(opened).any(is_rival) {
                placement.withheld.push(finding.clone());
            } else if (placement.inline.len() as u64) < most {
                placement.inline.push(opening);
            } else {
                placement.waiting.push(finding.clone());
            }
        }
        Ok(placement)
    }
}

/// Forges take inline comments only on the diff, so a finding elsewhere goes on the edit behind it.
fn opening(finding: &Finding, record: &Record, sources: &Sources) -> Result<Option<Opening>> {
    let Some(place) = &finding.place else { return Ok(None) };
    let hunks = sources.change.file(&place.path).into_iter().flat_map(|file| &file.hunks);
    let mut shown = hunks.filter_map(|hunk| hunk.new_range());
    if shown.any(|lines| place.line <= *lines.end() && *lines.start() <= place.end_line) {
        return Ok(Some(Opening { finding: finding.clone(), cause: None }));
    }
    let suspects = record.ledger.claim(&finding.id).map_or(&[][..], |claim| &claim.causes);
    let cause = edit_behind(sources, &place.path, place.line..=place.end_line, suspects)?;
    Ok(cause.map(|cause| Opening { finding: finding.clone(), cause: Some(cause) }))
}
