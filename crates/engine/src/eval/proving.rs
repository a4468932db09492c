//! Runs a fix's own tests on older commits, to prove which one brought the bug.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use shepherd_code::has_word;
use shepherd_ledger::Repro;
use shepherd_repo::{Change, LogQuery, ObjectId, Result};
use shepherd_toolchain::TestOutcome;
use shepherd_toolchain::infer::{self, Project, Purpose};
use shepherd_toolchain::plan::Planned;

use crate::base::Trust;
use crate::base::bisect::{Mark, bounds, next_to_try};
use crate::checks;
use crate::proof::{Prover, Trial};
use crate::run::{Run, Subject};

const MAX_COMMITS: usize = 4_096;
const MAX_TRIALS: usize = 24;

/// What the fix's tests say of where the bug came from.
pub(super) enum Evidence {
    /// They pass on this commit's first parent and fail on it, each time twice.
    Proved(ObjectId),
    /// They pass on the commit that blame suspects, and name no other.
    SuspectIsClean,
    /// For this reason, which is the same for many fixes.
    Nothing(&'static str),
}

pub(super) fn examine(
    run: &Run,
    fix: &Arc<Change>,
    before_fix: &ObjectId,
    suspect: Option<&ObjectId>,
) -> Result<Evidence> {
    let unfixed = shepherd_guard::new_tests_on_old_code(fix)?;
    if unfixed == fix.base {
        return Ok(Evidence::Nothing("the fix has no test"));
    }
    if !run.has_sandbox() {
        return Ok(Evidence::Nothing("old code runs only in a sandbox, and there is none"));
    }
    let subject = &Subject::new(Arc::clone(fix), Trust::Own);
    let prover = Prover { run, subject };
    let test = Some(Change::between(&fix.base, &unfixed)?.to_patch()?);
    let mut reason = "no test command is known";
    for command in test_commands(run, fix)? {
        let mut repro = Repro { command, test: test.clone(), ..Repro::default() };
        reason = match prover.trial(&repro, &unfixed)? {
            Trial::Failed(names, _) => {
                let with_fix = checks::run_command(run, subject, &fix.head, &repro.command);
                let results = with_fix.ok().and_then(|ran| ran.results).unwrap_or_default();
                repro.names = names;
                repro.names.retain(|name| results.outcome(name) == Some(TestOutcome::Passed));
                if !repro.names.is_empty() {
                    return Search { prover, repro, marks: HashMap::new() }
                        .find(before_fix, suspect);
                }
                "the tests that fail without the fix do not pass with it"
            }
            Trial::Passed => "the tests pass without the fix",
            Trial::Inconclusive(_) => "the tests do not build or run without the fix",
            Trial::Stopped(_) => "the tests did not finish",
        };
    }
    Ok(Evidence::Nothing(reason))
}

/// The policy's checks that look like tests, or else the manifests' tests, or else any check.
fn test_commands(run: &Run, fix: &Change) -> Result<Vec<String>> {
    let checks = checks::planned(run, fix)?.into_iter().filter(|it| it.required && it.applies);
    let is_test = |text: &str| text.contains("test") || has_word(text, &["spec", "rspec"]);
    let (tests, others): (Vec<_>, Vec<_>) =
        checks.partition(|check| is_test(&check.name) || is_test(&check.command));
    let touched = fix.files.iter().map(|file| file.path.clone()).collect();
    let trusted = run.default_branch.as_ref().unwrap_or(&fix.head);
    let implied = infer::commands(&Project { trusted, base: &fix.base, head: &fix.head, touched })?;
    let implied = implied.into_iter().filter(|it| it.purpose == Purpose::Test).map(Planned::from);
    let chosen = [tests, implied.collect(), others].into_iter().find(|it| !it.is_empty());
    Ok(chosen.into_iter().flatten().map(|check| check.command).collect())
}

struct Search<'a> {
    prover: Prover<'a>,
    repro: Repro,
    marks: HashMap<ObjectId, Mark>,
}

impl Search<'_> {
    fn find(&mut self, before_fix: &ObjectId, suspect: Option<&ObjectId>) -> Result<Evidence> {
        self.marks.insert(before_fix.clone(), Mark::Bad);
        // Blame is often right, and then there is no need to bisect.
        let mut known_bad = before_fix;
        if let Some(suspect) = suspect {
            if self.is_culprit(suspect)? {
                return Ok(Evidence::Proved(suspect.clone()));
            }
            if self.mark(suspect)? == Mark::Bad {
                known_bad = suspect;
            }
        }
        let query =
            LogQuery { first_parent: true, limit: Some(MAX_COMMITS), ..LogQuery::default() };
        let history = self.prover.run.repository.log(known_bad, &query)?;
        let mut marks = BTreeMap::from([(0, Mark::Bad)]);
        while let Some(next) =
            next_to_try(&marks, history.len()).filter(|_| marks.len() <= MAX_TRIALS)
        {
            marks.insert(next, self.mark(&history[next].id)?);
        }
        let oldest_bad = &history[bounds(&marks).0].id;
        Ok(if self.is_culprit(oldest_bad)? {
            Evidence::Proved(oldest_bad.clone())
        } else if suspect.is_some_and(|it| self.marks.get(it) == Some(&Mark::Good)) {
            Evidence::SuspectIsClean
        } else if self.prover.run.budget.check().is_err() {
            Evidence::Nothing("the tests did not finish")
        } else {
            Evidence::Nothing("the tests pass on no earlier commit that was tried")
        })
    }

    /// Each side is run a second time, since a flaky test would prove any commit.
    fn is_culprit(&mut self, commit: &ObjectId) -> Result<bool> {
        let parents = self.prover.run.repository.commit(commit)?.parents;
        let Some(parent) = parents.first() else { return Ok(false) };
        Ok(self.mark(commit)? == Mark::Bad
            && self.mark(parent)? == Mark::Good
            && self.run_on(commit)? == Mark::Bad
            && self.run_on(parent)? == Mark::Good)
    }

    fn mark(&mut self, commit: &ObjectId) -> Result<Mark> {
        let mark = self.marks.get(commit).map_or_else(|| self.run_on(commit), |mark| Ok(*mark))?;
        self.marks.insert(commit.clone(), mark);
        Ok(mark)
    }

    fn run_on(&self, commit: &ObjectId) -> Result<Mark> {
        let Prover { run, subject } = self.prover;
        if run.cancel.is_cancelled() || run.budget.check().is_err() {
            return Ok(Mark::Unknown);
        }
        let files = run.repository.snapshot(commit)?;
        Ok(match self.prover.elsewhere(&self.repro, &subject.change.base, &files)? {
            Trial::Passed => Mark::Good,
            Trial::Failed(..) => Mark::Bad,
            Trial::Inconclusive(_) | Trial::Stopped(_) => Mark::Unknown,
        })
    }
}
