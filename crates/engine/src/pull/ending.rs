//! Reads the pull request once more, and concludes on what it shows.

use shepherd_forge::{CheckState, Ci, CiVerdict, Kind, PullState};
use shepherd_ledger::{Conclusion, Finding, Outcome, missing_from_review};
use shepherd_policy::Step;
use shepherd_text::count;

use super::outcome::{Facts, Head, Next, Stamp, conclude, next};
use super::repairing::label;
use super::target::PullRequest;
use super::{explained, restoring, threads};
use crate::base::Result;
use crate::review;
use crate::state::RunState;

impl PullRequest<'_> {
    /// A result that could not be posted is `pending`, whatever it was.
    pub(super) fn end(&mut self, state: &RunState) -> (Conclusion, Next) {
        let unread = self.confirm().err().map(|error| Head::Unread(explained(&error)));
        let mut missing = Vec::new();
        let published = self.facts(state, unread).and_then(|facts| {
            let (conclusion, status) = conclude(&facts);
            missing.clone_from(&conclusion.missing);
            self.withdraw_approvals(state)?;
            self.publish(state, &conclusion, status)?;
            let mut checks = self.snapshot.ci.checks.iter();
            let awaits_a_person = checks.any(|check| check.state == CheckState::ActionRequired);
            let next = match next(&facts) {
                _ if self.left_for_triage => Next::Again,
                Next::Wait if awaits_a_person => Next::Stop,
                next => next,
            };
            Ok((conclusion, next))
        });
        published.unwrap_or_else(|error| {
            missing.push(format!("the summary was not posted: {}", explained(&error)));
            // The run is already reported as failed, so a second error would add nothing.
            let _ = self.withdraw_success("the last run could not post its result");
            (Conclusion { outcome: Outcome::Pending, missing }, Next::Stop)
        })
    }

    fn facts(&self, state: &RunState, unread: Option<Head>) -> Result<Facts> {
        let has = |step| self.recipe.steps().contains(&step);
        let head = unread.unwrap_or(match self.snapshot.pull.state {
            PullState::Open if self.head_moved() => Head::Moved,
            PullState::Open => Head::Same,
            PullState::Closed | PullState::Merged => Head::Closed,
        });
        let is_settled = head == Head::Same && self.unpushed.is_none();
        let stamp = match has(Step::Stamp) {
            true if is_settled => self.stamp_now(state)?,
            true => Stamp::Undecided("it has no verdict for the present head".to_owned()),
            false => Stamp::NotInRecipe,
        };
        let mut open_threads = 0;
        if has(Step::Stamp) {
            for thread in &self.snapshot.threads {
                open_threads += usize::from(threads::is_open(thread, self.can_resolve()?));
            }
        }
        let mut unreviewed = self.unreviewed(state)?;
        let threads = self.snapshot.threads.iter();
        if let orphans @ 1.. = threads.filter(|it| restoring::is_orphan(it, &state.ledger)).count()
        {
            unreviewed.push(format!("not reviewed: {} of another run", count(orphans, "thread")));
        }
        let on_github = self.setup.forge.repo().site.kind() == Kind::GitHub;
        Ok(Facts {
            head,
            unreviewed,
            unfinished: state.unfinished.clone(),
            handed_over: self.barred.is_some() || state.handed_over,
            fixes_in_working_tree: self.unpushed.is_some(),
            blocked: state.ledger.findings.iter().any(Finding::blocks),
            stamp,
            diagnoses: if has(Step::CiRepair) { self.standing_diagnoses() } else { Vec::new() },
            ci: (has(Step::Stamp) || has(Step::CiRepair)).then(|| self.ci()),
            pushed_by_us: on_github && self.history.head_is_ours(),
            open_threads,
        })
    }

    /// Check runs and statuses together, less our own.
    pub(super) fn others_checks(&self) -> Ci {
        let mut ci = self.setup.others_checks(&self.snapshot.ci);
        for check in &mut ci.checks {
            if check.state.is_red() && self.rerunning.contains(&label(check)) {
                check.state = CheckState::Pending;
            }
        }
        ci
    }

    pub(super) fn ci(&self) -> CiVerdict {
        self.others_checks().verdict()
    }

    fn standing_diagnoses(&self) -> Vec<String> {
        let checks = self.others_checks().checks;
        let is_red = |name: &str| checks.iter().any(|it| it.state.is_red() && label(it) == name);
        self.diagnoses.iter().filter(|it| is_red(&it.check)).map(ToString::to_string).collect()
    }

    /// What keeps the present tree from having a complete review under the present policy.
    pub(super) fn unreviewed(&self, state: &RunState) -> Result<Vec<String>> {
        if state.subject.change.excess.is_some() {
            return Ok(vec!["not reviewed: the change is past the limit on size".to_owned()]);
        }
        let missing = missing_from_review(&state.ledger, state.tree());
        let terms = review::terms(self.run, &state.subject.change)?;
        let reviews = state.ledger.review.iter().filter(|_| missing.is_empty());
        let differences = reviews.flat_map(|review| review.differences(state.tree(), &terms, true));
        let outdated: Vec<_> = differences.map(|what| format!("not reviewed: {what}")).collect();
        Ok([missing, outdated].concat())
    }
}
