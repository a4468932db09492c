//! Runs the tests that models write. Only what happens here makes a finding reproduced or proved.

use shepherd_code::crash::{self, Probe};
use shepherd_code::inert;
use shepherd_guard::{Clearance, Facts, Task};
use shepherd_ledger::{Finding, Place, Repro, Suggestion};
use shepherd_repo::{Change, Edit, Merged, Result, Snapshot};
use shepherd_text::ending;
use shepherd_toolchain::outputs;
use shepherd_toolchain::{Execution, Noticed, Repro as Shown, State};

use crate::checks;
use crate::run::{Run, Subject};
use crate::runner::Failure;
use crate::scratch;

const MAX_OUTPUT_CHARS: usize = 1_500;
/// Runners then print the panics that a test catches, and what an extension wrote as it aborted.
const SHOW_PANICS: &str = "RUST_TEST_NOCAPTURE=1 NEXTEST_SUCCESS_OUTPUT=immediate \
    PYTEST_ADDOPTS=\"${PYTEST_ADDOPTS-} --capture=sys\"";

pub(crate) const ONLY_OTHERS: &str = "only older tests fail, which may be about something else";
const READS_THE_TEXT: &str =
    "its test's result changes with comments, so it reads the source and does not try it";
const MISSES_THE_CODE: &str = "its test passes even if the fixed code crashes";
const MISSES_THE_DATA: &str = "its test passes even if the fixed file does not parse";
const NO_EXPERIMENT: &str =
    "nothing that it changes can be made to crash, so its test may never run that code";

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
    /// It goes from red to green, and was not shown to run the fixed code, for this reason.
    Unproved(&'static str),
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
        judged(&self.execute(repro, files), &repro.names, files)
    }

    fn execute(self, repro: &Repro, files: &Snapshot) -> Result<Execution, Failure> {
        checks::run_command(self.run, self.subject, files, &repro.command)
    }

    /// Sees `command` fail twice with `test`, or says why it shows nothing. `base` is the merge base.
    pub(crate) fn reproduce(
        self,
        command: &str,
        test: &Change,
        base: Option<&Snapshot>,
        place: Option<&Place>,
    ) -> Result<Result<Repro, Unshown>> {
        if let Some(objection) = self.objection_to(test)? {
            return Ok(Err(Unshown::Because(objection)));
        }
        let conditions = scratch::conditions(self.run, self.subject, Some(command));
        let exports = conditions.map(|it| it.exports_for_a_person(self.run.repository.root()));
        let builds = outputs::builds(&self.subject.change, self.run.repository.root())?;
        let mut repro = Repro {
            exports: self.run.masker.mask(&(exports.unwrap_or_default() + &builds)).into_owned(),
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
        repro.names = match self.about_the_finding(&repro, test, place)? {
            Ok(names) if names.is_empty() => {
                return Ok(Err(Unshown::Because(ONLY_OTHERS.to_owned())));
            }
            Ok(names) => names,
            Err(failure) => return Ok(Err(Unshown::Stopped(failure))),
        };
        if let Some(base) = base.map(|base| moved(&repro, &test.base, base)).transpose()?.flatten()
        {
            let ran = self.execute(&repro, &base);
            repro.introduced = match judged(&ran, &repro.names, &base)? {
                Trial::Passed => Some(true),
                // The others are older faults, which no fix for this finding has to mend.
                Trial::Failed(older, _) if older.len() < repro.names.len() => {
                    repro.names.retain(|name| !older.contains(name));
                    matches!(judged(&ran, &repro.names, &base)?, Trial::Passed).then_some(true)
                }
                Trial::Failed(..) => Some(false),
                Trial::Stopped(failure) => return Ok(Err(Unshown::Stopped(failure))),
                Trial::Inconclusive(_) => None,
            };
        }
        // It was red before anyone made this claim, and may itself be wrong.
        let is_old = repro.test.is_none() && repro.introduced == Some(false);
        Ok(if is_old { Err(Unshown::Because(ONLY_OTHERS.to_owned())) } else { Ok(repro) })
    }

    /// Those of the failing tests that speak of the finding at `place`. A test that is red without
    /// what a model wrote in `test` may be about anything, so it must be seen to run that code.
    pub(crate) fn about_the_finding(
        self,
        repro: &Repro,
        test: &Change,
        place: Option<&Place>,
    ) -> Result<Result<Vec<String>, Failure>> {
        let names = repro.names.clone();
        if !test.files.is_empty() {
            let without = self.execute(repro, &test.base);
            return Ok(without.map(|without| shepherd_toolchain::brought_by(test, &without, names)));
        }
        let Some(place) = place else { return Ok(Ok(names)) };
        let Probe::Crashing(files) =
            crash::of_lines(&test.base, [(&place.path, [place.line].into())])?
        else {
            return Ok(Ok(Vec::new()));
        };
        Ok(self.execute(repro, &files).map(|ran| shepherd_toolchain::met_a_crash(&ran, names)))
    }

    /// Runs the test with the fix, and then [`Self::controls`]. `patch` has the test in it.
    pub(crate) fn experiment(self, repro: &Repro, patch: &Change) -> Result<Experiment> {
        let ran = self.execute(repro, &patch.head);
        match judged(&ran, &repro.names, &patch.head)? {
            Trial::Passed => self.controls(repro, patch, &ran),
            Trial::Failed(_, why) | Trial::Inconclusive(why) => Ok(Experiment::StaysRed(why)),
            Trial::Stopped(failure) => Ok(Experiment::Stopped(failure)),
        }
    }

    /// Whether the tests that passed in `with_fix` did so because they ran the fixed code.
    pub(crate) fn controls(
        self,
        repro: &Repro,
        patch: &Change,
        with_fix: &Result<Execution, Failure>,
    ) -> Result<Experiment> {
        let unfixed = shepherd_guard::new_tests_on_old_code(patch)?;
        let fix = Change::between(&unfixed, &patch.head)?;
        // The fix is taken out, and its text left in.
        let inert = inert::additions(&fix)?;
        let repro = match self.trial(repro, inert.as_ref().unwrap_or(&unfixed))? {
            Trial::Failed(names, _) => Repro { names, ..repro.clone() },
            Trial::Stopped(failure) => return Ok(Experiment::Stopped(failure)),
            _ if inert.is_none() => return Ok(Experiment::PassesAnyway),
            Trial::Passed | Trial::Inconclusive(_) => {
                return Ok(match self.trial(repro, &unfixed)? {
                    Trial::Failed(..) => Experiment::Unproved(READS_THE_TEXT),
                    Trial::Passed | Trial::Inconclusive(_) => Experiment::PassesAnyway,
                    Trial::Stopped(failure) => Experiment::Stopped(failure),
                });
            }
        };
        if !matches!(judged(with_fix, &repro.names, &patch.head)?, Trial::Passed) {
            return Ok(Experiment::Unproved("the tests that fail without it do not run with it"));
        }
        match self.doubt(&repro, &patch.head, crash::of_edits(&fix)?)? {
            Ok(None) => {}
            Ok(Some(doubt)) => return Ok(Experiment::Unproved(doubt)),
            Err(failure) => return Ok(Experiment::Stopped(failure)),
        }
        // A test may as well assert that the old text is gone.
        let inert = inert::additions(&Change::between(&patch.head, &unfixed)?)?;
        Ok(match inert.map(|files| self.trial(&repro, &files)).transpose()? {
            None | Some(Trial::Passed) => Experiment::Proved,
            Some(Trial::Stopped(failure)) => Experiment::Stopped(failure),
            Some(Trial::Failed(..) | Trial::Inconclusive(_)) => {
                Experiment::Unproved(READS_THE_TEXT)
            }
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
        let probe = crash::of_lines(&files, places)?;
        // With no fix to take out, nothing shows that a test depends on loose data.
        if matches!(probe, Probe::LooseData | Probe::Impossible) {
            return Ok(Ok(false));
        }
        Ok(match self.trial(repro, &files)? {
            Trial::Passed => self.doubt(repro, &files, probe)?.map(|doubt| doubt.is_none()),
            Trial::Failed(..) | Trial::Inconclusive(_) => Ok(false),
            Trial::Stopped(failure) => Err(failure),
        })
    }

    /// Why a test that passes on `whole` is not shown to reach what `probe` was made for.
    fn doubt(
        self,
        repro: &Repro,
        whole: &Snapshot,
        probe: Probe,
    ) -> Result<Result<Option<&'static str>, Failure>> {
        let Self { run, subject } = self;
        Ok(match probe {
            Probe::Crashing(files) => {
                let ran =
                    checks::run_command_with(run, subject, &files, &repro.command, SHOW_PANICS);
                match ran.map(|ran| shepherd_toolchain::noticed_a_crash(&ran, &repro.names)) {
                    Ok(Noticed::Yes) => Ok(None),
                    Ok(Noticed::No) => Ok(Some(MISSES_THE_CODE)),
                    Ok(Noticed::Something) => {
                        match self.trial(repro, &crash::disarmed(whole, &files)?)? {
                            Trial::Passed => Ok(None),
                            Trial::Failed(..) | Trial::Inconclusive(_) => Ok(Some(READS_THE_TEXT)),
                            Trial::Stopped(failure) => Err(failure),
                        }
                    }
                    Err(failure) => Err(failure),
                }
            }
            Probe::Spoiled(files) => {
                let ran = self.execute(repro, &files);
                let passes = matches!(judged(&ran, &repro.names, &files)?, Trial::Passed);
                ran.map(|ran| {
                    (passes || !matches!(ran.state, State::Failed(_))).then_some(MISSES_THE_DATA)
                })
            }
            Probe::LooseData => Ok(None),
            Probe::Impossible => Ok(Some(NO_EXPERIMENT)),
        })
    }

    /// Runs a test that was written for the files `own` on `other` ones.
    pub(crate) fn elsewhere(
        self,
        repro: &Repro,
        own: &Snapshot,
        other: &Snapshot,
    ) -> Result<Trial> {
        match moved(repro, own, other)? {
            Some(files) => self.trial(repro, &files),
            None => Ok(Trial::Inconclusive("the test does not fit".to_owned())),
        }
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
            reported_tests: &[],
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

/// How the tests with these `names` did in a run on `files`.
fn judged(ran: &Result<Execution, Failure>, names: &[String], files: &Snapshot) -> Result<Trial> {
    let execution = match ran {
        Ok(execution) => execution,
        Err(failure) => return Ok(Trial::Stopped(failure.clone())),
    };
    Ok(match shepherd_toolchain::repro(execution, names, files)? {
        Shown::Passed => Trial::Passed,
        Shown::Failed(names) => Trial::Failed(names, ending(&execution.output, MAX_OUTPUT_CHARS)),
        Shown::Inconclusive(reason) => Trial::Inconclusive(reason),
    })
}

/// The `other` files, with a test that was written for the files `own`.
fn moved(repro: &Repro, own: &Snapshot, other: &Snapshot) -> Result<Option<Snapshot>> {
    match (with_test(repro, other)?, with_test(repro, own)?) {
        // The test's file differs too much there, so its tests are taken whole.
        (None, Some(tested)) => {
            let test = Change::between(own, &tested)?;
            let whole = other.with_paths_from(&tested, test.files.iter().map(|it| &it.path))?;
            shepherd_guard::new_tests_on_old_code(&Change::between(other, &whole)?).map(Some)
        }
        (files, _) => Ok(files),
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
