//! Runs the tests that models write. Only what happens here makes a finding reproduced or proved.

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

/// How a command did.
pub(crate) enum Trial {
    Passed,
    /// With the end of its output.
    Failed(String),
    /// It says nothing either way, for this reason.
    Inconclusive(String),
    /// It was not run to its end, through no fault of the command's or the code's.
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
    pub(crate) fn trial(self, command: &str, files: &Snapshot) -> Trial {
        let execution = match checks::run_command(self.run, self.subject, files, command) {
            Ok(execution) => execution,
            Err(failure) => return Trial::Stopped(failure),
        };
        match shepherd_toolchain::repro(&execution) {
            Shown::Passed => Trial::Passed,
            Shown::TestFailed => Trial::Failed(ending(&execution.output, MAX_OUTPUT_CHARS)),
            Shown::Inconclusive(reason) => Trial::Inconclusive(reason),
        }
    }

    /// Runs `command` on the change plus `test`, or says why that shows nothing.
    pub(crate) fn reproduce(self, command: &str, test: &Change) -> Result<Result<Repro, Unshown>> {
        if let Some(objection) = self.objection_to(test)? {
            return Ok(Err(Unshown::Because(objection)));
        }
        let repro = Repro {
            command: self.run.masker.mask(command).into_owned(),
            test: (!test.files.is_empty()).then(|| test.to_patch()).transpose()?,
            output: String::new(),
            is_current: true,
            suggestion_passes: false,
        };
        Ok(match self.trial(command, &test.head) {
            Trial::Failed(output) => Ok(Repro { output, ..repro }),
            Trial::Passed => Err(Unshown::Passes(Box::new(repro))),
            Trial::Inconclusive(reason) => Err(Unshown::Because(reason)),
            Trial::Stopped(failure) => Err(Unshown::Stopped(failure)),
        })
    }

    fn objection_to(self, test: &Change) -> Result<Option<String>> {
        if !shepherd_guard::only_adds_tests(test)? {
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
        if let Clearance::Held(holds) = shepherd_guard::judge(test, &facts)? {
            return Ok(Some(
                holds.iter().map(|hold| hold.reason.as_str()).collect::<Vec<_>>().join("; "),
            ));
        }
        Ok(self
            .run
            .holds_secret(test)
            .then(|| "it stands beside a credential, and so cannot be stored".to_owned()))
    }

    /// Runs a known test on other files.
    pub(crate) fn retry(self, repro: &Repro, files: &Snapshot) -> Result<Trial> {
        Ok(match with_test(repro, files)? {
            Some(files) => self.trial(&repro.command, &files),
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
