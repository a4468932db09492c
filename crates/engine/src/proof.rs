//! Runs the tests that models write. Only what happens here makes a finding reproduced or proved.

use shepherd_code::crash;
use shepherd_guard::{Clearance, Facts, Task};
use shepherd_ledger::{Finding, Place, Repro, Suggestion};
use shepherd_repo::{Change, Edit, Merged, Result, Snapshot};
use shepherd_text::ending;
use shepherd_toolchain::Repro as Shown;

use crate::checks;
use crate::run::{Run, Subject};
use crate::runner::Failure;

const MAX_OUTPUT_CHARS: usize = 1_500;

#[derive(Clone, Copy)]
pub(crate) struct Prover<'a> {
    pub(crate) run: &'a Run,
    pub(crate) subject: &'a Subject,
}

/// How a test did.
pub(crate) enum Trial {
    Passed,
    /// With the names of the tests that failed, and the end of the output.
    Failed(Vec<String>, String),
    /// It says nothing either way, for this reason.
    Inconclusive(String),
    /// It was not run to its end, through no fault of the command's or the code's.
    Stopped(Failure),
}

/// What a test says of a fix.
pub(crate) enum Experiment {
    Proved,
    /// It does not pass with the fix. This is what it printed, or why it did not run.
    StaysRed(String),
    /// It passes with the fix, and does not fail with the fix taken out.
    PassesAnyway,
    /// It passes even if the fixed functions crash.
    MissesTheCode,
    Stopped(Failure),
}

/// Why a model's test shows no failure.
#[derive(Debug, thiserror::Error)]
pub(crate) enum Unshown {
    #[error("its test passes with no fix")]
    Passes(Box<Repro>),
    #[error("{0}")]
    Because(String),
    #[error("{0}")]
    Stopped(Failure),
}

impl Prover<'_> {
    /// Runs the test's command on exactly `files`.
    pub(crate) fn trial(self, repro: &Repro, files: &Snapshot) -> Result<Trial> {
        let execution = match checks::run_command(self.run, self.subject, files, &repro.command) {
            Ok(execution) => execution,
            Err(failure) => return Ok(Trial::Stopped(failure)),
        };
        Ok(match shepherd_toolchain::repro(&execution, &repro.names, files)? {
            Shown::Passed => Trial::Passed,
            Shown::Failed(names) => {
                Trial::Failed(names, ending(&execution.output, MAX_OUTPUT_CHARS))
            }
            Shown::Inconclusive(reason) => Trial::Inconclusive(reason),
        })
    }

    /// Sees `command` fail twice with `test`, or says why it shows nothing. `base` is the merge base.
    pub(crate) fn reproduce(
        self,
        command: &str,
        test: &Change,
        base: Option<&Snapshot>,
    ) -> Result<Result<Repro, Unshown>> {
        if let Some(objection) = self.objection_to(test)? {
            return Ok(Err(Unshown::Because(objection)));
        }
        let mut repro = Repro {
            command: self.run.masker.mask(command).into_owned(),
            test: (!test.files.is_empty()).then(|| test.to_patch()).transpose()?,
            is_current: true,
            ..Repro::default()
        };
        for is_first in [true, false] {
            let reason = match self.trial(&repro, &test.head)? {
                Trial::Failed(names, output) => {
                    (repro.names, repro.output) = (names, output);
                    continue;
                }
                Trial::Passed if is_first => Unshown::Passes(Box::new(repro)),
                Trial::Passed => {
                    Unshown::Because("it failed and then passed, so it is flaky".into())
                }
                Trial::Inconclusive(reason) => Unshown::Because(reason),
                Trial::Stopped(failure) => Unshown::Stopped(failure),
            };
            return Ok(Err(reason));
        }
        let on_base = base.map(|base| self.elsewhere(&repro, &test.base, base)).transpose()?;
        repro.introduced = match on_base {
            Some(Trial::Passed) => Some(true),
            // The others are older faults, which no fix for this finding has to mend.
            Some(Trial::Failed(older, _)) if older.len() < repro.names.len() => {
                repro.names.retain(|name| !older.contains(name));
                let rest = base.map(|base| self.elsewhere(&repro, &test.base, base)).transpose()?;
                matches!(rest, Some(Trial::Passed)).then_some(true)
            }
            Some(Trial::Failed(..)) => Some(false),
            Some(Trial::Stopped(failure)) => return Ok(Err(Unshown::Stopped(failure))),
            Some(Trial::Inconclusive(_)) | None => None,
        };
        if repro.test.is_some() && repro.introduced != Some(true) {
            // A test that was red already says nothing for the one that was written.
            match self.trial(&repro, &test.base)? {
                Trial::Failed(old, _) => repro.names.retain(|name| !old.contains(name)),
                Trial::Stopped(failure) => return Ok(Err(Unshown::Stopped(failure))),
                Trial::Passed | Trial::Inconclusive(_) => {}
            }
        }
        let is_shown = !repro.names.is_empty();
        Ok(is_shown.then_some(repro).ok_or(Unshown::Because("only older tests fail".to_owned())))
    }

    /// Runs the test with the fix, without it, and with the fixed functions made to crash.
    /// `patch` has the test in it.
    pub(crate) fn experiment(self, repro: &Repro, patch: &Change) -> Result<Experiment> {
        match self.trial(repro, &patch.head)? {
            Trial::Passed => {}
            Trial::Failed(_, why) | Trial::Inconclusive(why) => {
                return Ok(Experiment::StaysRed(why));
            }
            Trial::Stopped(failure) => return Ok(Experiment::Stopped(failure)),
        }
        let unfixed = shepherd_guard::new_tests_on_old_code(patch)?;
        let repro = match self.trial(repro, &unfixed)? {
            Trial::Failed(names, _) => Repro { names, ..repro.clone() },
            Trial::Passed | Trial::Inconclusive(_) => return Ok(Experiment::PassesAnyway),
            Trial::Stopped(failure) => return Ok(Experiment::Stopped(failure)),
        };
        let crashing = crash::in_edited_functions(&Change::between(&unfixed, &patch.head)?)?;
        Ok(match self.notices(&repro, crashing) {
            Ok(true) => Experiment::Proved,
            Ok(false) => Experiment::MissesTheCode,
            Err(failure) => Experiment::Stopped(failure),
        })
    }

    /// Whether a test that has just passed on `files` does so again, and runs the code at `place`.
    pub(crate) fn pass_counts(
        self,
        repro: &Repro,
        files: &Snapshot,
        place: Option<&Place>,
    ) -> Result<Result<bool, Failure>> {
        let Some(files) = with_test(repro, files)?.filter(|_| !repro.names.is_empty()) else {
            return Ok(Ok(false));
        };
        let places = place.map(|place| (&place.path, [place.line].into()));
        Ok(match self.trial(repro, &files)? {
            Trial::Passed => self.notices(repro, crash::in_functions_at(&files, places)?),
            Trial::Failed(..) | Trial::Inconclusive(_) => Ok(false),
            Trial::Stopped(failure) => Err(failure),
        })
    }

    /// With no function to crash, there is nothing to notice.
    fn notices(self, repro: &Repro, crashing: Option<Snapshot>) -> Result<bool, Failure> {
        let Some(files) = crashing else { return Ok(true) };
        let execution = checks::run_command(self.run, self.subject, &files, &repro.command)?;
        Ok(shepherd_toolchain::noticed_a_crash(&execution, &repro.names))
    }

    /// Runs a test that was written for the files `own` on `other` ones.
    pub(crate) fn elsewhere(
        self,
        repro: &Repro,
        own: &Snapshot,
        other: &Snapshot,
    ) -> Result<Trial> {
        let files = match (with_test(repro, other)?, with_test(repro, own)?) {
            (Some(files), _) => files,
            // The test's file differs too much there, so its tests are taken whole.
            (None, Some(tested)) => {
                let test = Change::between(own, &tested)?;
                let whole = other.with_paths_from(&tested, test.files.iter().map(|it| &it.path))?;
                shepherd_guard::new_tests_on_old_code(&Change::between(other, &whole)?)?
            }
            (None, None) => return Ok(Trial::Inconclusive("the test does not fit".to_owned())),
        };
        self.trial(repro, &files)
    }

    /// A test that the guard would hold still counts. The fix that brings it is held.
    fn objection_to(self, test: &Change) -> Result<Option<String>> {
        if !shepherd_guard::changes_only_tests(test)? {
            return Ok(Some("it changed more than tests".to_owned()));
        }
        let facts = Facts {
            policy: &self.run.team.policy,
            masker: &self.run.masker,
            commands: &[],
            earlier_fixes: &[],
            deferred: &[],
            written: test,
            task: Task::Fix { lines: 0 },
        };
        if let Clearance::Held(holds) = shepherd_guard::judge(test, &facts)?
            && let Some(hold) = holds.iter().find(|hold| hold.cannot_be_offered())
        {
            return Ok(Some(hold.reason.clone()));
        }
        Ok(self
            .run
            .holds_secret(test)
            .then(|| "it stands beside a credential, and so cannot be stored".to_owned()))
    }

    /// Runs a known test on other files.
    pub(crate) fn retry(self, repro: &Repro, files: &Snapshot) -> Result<Trial> {
        Ok(match with_test(repro, files)? {
            Some(files) => self.trial(repro, &files)?,
            None => Trial::Inconclusive("its test no longer fits the files".to_owned()),
        })
    }

    /// Whether the finding's own suggestion turns its test green.
    pub(crate) fn suggestion_passes(
        self,
        finding: &Finding,
        repro: &Repro,
        head: &Snapshot,
    ) -> Result<bool> {
        let (Some(place), Some(Suggestion::Exact(text))) = (&finding.place, &finding.suggestion)
        else {
            return Ok(false);
        };
        let Some(content) = head.read(&place.path)? else { return Ok(false) };
        let suggested =
            head.edited([Edit::Write(place.path.clone(), replace_lines(&content, place, text))])?;
        Ok(matches!(self.retry(repro, &suggested)?, Trial::Passed))
    }
}

/// `files` with the test in them, unless it conflicts.
pub(crate) fn with_test(repro: &Repro, files: &Snapshot) -> Result<Option<Snapshot>> {
    let Some(test) = &repro.test else { return Ok(Some(files.clone())) };
    Ok(match test.apply_to(files)? {
        Merged::Clean(files) => Some(files),
        Merged::Conflicts(_) => None,
    })
}

fn replace_lines(content: &[u8], place: &Place, text: &str) -> Vec<u8> {
    let lines: Vec<_> = content.split_inclusive(|byte| *byte == b'\n').collect();
    let ending =
        if lines.first().is_some_and(|line| line.ends_with(b"\r\n")) { "\r\n" } else { "\n" };
    let replacement = text.replace('\n', ending) + ending;
    let before = lines.iter().take((place.line as usize).saturating_sub(1)).copied();
    let after = lines.iter().skip(place.end_line as usize).copied();
    before.chain([replacement.as_bytes()]).chain(after).flatten().copied().collect()
}
