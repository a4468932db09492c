//! Runs a fix's own tests on older commits, to prove which one brought the bug.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, LazyLock};

use regex::Regex;
use shepherd_code::has_word;
use shepherd_code::paths::is_named_as_test;
use shepherd_ledger::Repro;
use shepherd_repo::{Change, LogQuery, ObjectId, Result};
use shepherd_text::{one_line, pattern, shorten};
use shepherd_toolchain::TestOutcome;
use shepherd_toolchain::infer::{self, Project, Purpose};
use shepherd_toolchain::plan::Planned;

use super::lines::is_too_large;
use crate::base::bisect::{Mark, bounds, next_to_try};
use crate::base::{Event, Trust};
use crate::checks;
use crate::proof::{Prover, Trial};
use crate::run::{Run, Subject};
use crate::runner::Failure;

const MAX_COMMITS: usize = 4_096;
const MAX_TRIALS: usize = 24;
const OUT_OF_TIME: &str = "ran out of time; --test-seconds allows more";

/// A command that ends in a runner which takes the files to run as further arguments.
static TAKES_FILES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(^|[ /])(pytest|vitest|jest|rspec)( [\w ./=,:-]*)?$"));

/// What the fix's tests say of where the bug came from.
pub(super) enum Evidence {
    /// They pass on this commit's first parent and fail on it, each time twice.
    Proved(ObjectId),
    /// They pass on the commit that blame suspects, or fail before it, and name no other.
    AgainstSuspect,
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
    let test_files =
        fix.files.iter().filter(|it| it.new_id.is_some() && is_named_as_test(&it.path));
    let test_files = Vec::from_iter(test_files.map(|file| file.path.to_str_lossy()));
    let mut reason = "no test command is known";
    for command in test_commands(run, fix)? {
        let narrow = narrowed(&command, test_files.iter().map(AsRef::as_ref));
        let mut repro = Repro { command: narrow, test: test.clone(), ..Repro::default() };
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

/// `command` for only these test `files`, if its runner is known to take them. A search runs it a
/// dozen times, and on old commits other test files may not even load.
fn narrowed<'a>(command: &str, files: impl Iterator<Item = &'a str>) -> String {
    let is_at_root = !command.contains("cd ");
    let files =
        files.filter(|it| is_at_root && TAKES_FILES.is_match(command) && !it.starts_with('-'));
    let words = files.filter_map(|file| Some(format!(" {}", shlex::try_quote(file).ok()?)));
    command.to_owned() + &String::from_iter(words)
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
        let (mut known_bad, mut is_doubted) = (before_fix, false);
        if let Some(suspect) = suspect {
            if self.is_culprit(suspect)? {
                return Ok(Evidence::Proved(suspect.clone()));
            }
            let mark = self.mark(suspect)?;
            known_bad = if mark == Mark::Bad { suspect } else { before_fix };
            is_doubted = mark == Mark::Good;
        }
        let oldest_bad = &self.bisect(known_bad)?;
        Ok(if self.is_culprit(oldest_bad)? {
            Evidence::Proved(oldest_bad.clone())
        } else if is_doubted || suspect == Some(known_bad) && oldest_bad != known_bad {
            Evidence::AgainstSuspect
        } else if self.prover.run.budget.check().is_err() {
            Evidence::Nothing("the tests did not finish")
        } else {
            Evidence::Nothing("the tests do not run on the commits before the bug")
        })
    }

    /// The oldest commit, from `known_bad` back, on which the tests were seen to fail. A merged
    /// branch counts as its merge commit, unless that is too large to review.
    fn bisect(&mut self, known_bad: &ObjectId) -> Result<ObjectId> {
        let run = self.prover.run;
        let query =
            LogQuery { first_parent: true, limit: Some(MAX_COMMITS), ..LogQuery::default() };
        let history = run.repository.log(known_bad, &query)?;
        let mut marks = BTreeMap::from([(0, Mark::Bad)]);
        while let Some(next) =
            next_to_try(&marks, history.len()).filter(|_| marks.len() <= MAX_TRIALS)
        {
            marks.insert(next, self.mark(&history[next].id)?);
        }
        let Some(oldest) = history.get(bounds(&marks).0) else { return Ok(known_bad.clone()) };
        match oldest.parents.as_slice() {
            [base, branch]
                if is_too_large(run, &run.pull_change(base, &oldest.id)?)
                    && self.mark(branch)? == Mark::Bad =>
            {
                self.bisect(branch)
            }
            _ => Ok(oldest.id.clone()),
        }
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
        let (mark, how) = match self.prover.elsewhere(&self.repro, &subject.change.base, &files)? {
            Trial::Passed => (Mark::Good, "passes".to_owned()),
            Trial::Failed(..) => (Mark::Bad, "fails".to_owned()),
            Trial::Inconclusive(why) => (Mark::Unknown, format!("shows nothing: {why}")),
            Trial::Stopped(Failure::BudgetSpent(_)) => (Mark::Unknown, OUT_OF_TIME.to_owned()),
            Trial::Stopped(why) => (Mark::Unknown, format!("did not finish: {why}")),
        };
        let text = format!("on {}, its test {}", commit.short(), shorten(&one_line(&how), 120));
        run.recorder.emit(Event::Waiting { text });
        Ok(mark)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_runner_that_takes_files_is_given_them_each_as_one_word() {
        let narrow = |command| narrowed(command, ["tests/a b.py", "-p.py"].into_iter());
        assert_eq!(narrow("python -m pytest -q"), "python -m pytest -q 'tests/a b.py'");
        for command in ["npm test", "pytest | tee log", "cd api && pytest", "pytest # all"] {
            assert_eq!(narrow(command), command);
        }
    }
}
