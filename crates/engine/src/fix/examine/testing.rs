//! Has a patch's test say what it can about the patch.

use shepherd_ledger::{ProvingTest, Repro};
use shepherd_policy::Step;
use shepherd_repo::{Change, Merged};
use shepherd_text::ending;
use shepherd_toolchain::plan::Planned;
use shepherd_toolchain::{Execution, State};

use super::{Examiner, MAX_OUTPUT_CHARS, Refusal, Result, failed};
use crate::checks;
use crate::fix::{Fixer, patch_diff};
use crate::proof::{Experiment, ONLY_OTHERS, Prover, Trial};
use crate::scratch::Author;
use crate::test_gaps::{self, Closing};

/// They are stored in a pull request's comment.
const MOST_NAMES_KEPT: usize = 10;
const PASSES_ANYWAY: &str = "its test does not fail with the fix taken out";
const ELSEWHERE: &str =
    "it leaves the flagged code alone, and its test is not seen to run that code";

pub(super) struct Tested {
    /// Without the finding's test, if that is red or flaky.
    pub(super) patch: Change,
    pub(super) proved_by: Option<ProvingTest>,
    /// Why the test proves nothing, for the validator.
    pub(super) caveat: Option<String>,
    pub(super) is_red: bool,
}

impl Examiner<'_> {
    pub(super) fn test(&self, patch: Change) -> Result<Tested> {
        let Fixer { run, state, assignment, .. } = *self.fixer;
        let prover = Prover { run, subject: &state.subject };
        let mut tested = Tested { patch, proved_by: None, caveat: None, is_red: false };
        let gap = assignment.finding.filter(|it| it.is_test_gap()).and_then(|it| it.place.as_ref());
        if let Some(place) = gap {
            return match test_gaps::closes(run, &state.subject, place, &tested.patch)? {
                Closing::Closed(test) => Ok(Tested { proved_by: Some(test), ..tested }),
                Closing::Open(reason) => Err(failed(reason)),
                Closing::Stopped(failure) => Err(Refusal::Stopped(failure)),
            };
        }
        let repro = match (assignment.repro, &self.work.repro_command) {
            (Some(repro), _) if assignment.step == Step::CiRepair => {
                return self.test_repair(prover, repro, tested);
            }
            (Some(repro), _) => repro.clone(),
            (None, Some(command)) if assignment.step != Step::Simplify && !run.skip_checks => {
                let repro = Repro { command: command.clone(), ..Repro::default() };
                let unfixed = shepherd_guard::new_tests_on_old_code(&tested.patch)?;
                match prover.trial(&repro, &unfixed)? {
                    Trial::Failed(names, _) => {
                        let repro = Repro { names, ..repro };
                        let test = Change::between(&tested.patch.base, &unfixed)?;
                        let place = assignment.finding.and_then(|it| it.place.as_ref());
                        let names = prover.about_the_finding(&repro, &test, place)?;
                        match names.map_err(Refusal::Stopped)? {
                            names if names.is_empty() => {
                                return Ok(self.unproved(tested, ONLY_OTHERS.to_owned()));
                            }
                            names => Repro { names, ..repro },
                        }
                    }
                    // Such a test is part of the fixer's patch, and may still guard the code.
                    Trial::Passed | Trial::Inconclusive(_) => {
                        return Ok(self.unproved(tested, PASSES_ANYWAY.to_owned()));
                    }
                    Trial::Stopped(failure) => return Err(Refusal::Stopped(failure)),
                }
            }
            (None, _) => return Ok(tested),
        };
        let caveat = match prover.experiment(&repro, &tested.patch)? {
            Experiment::Proved if self.misses_the_finding(prover, &repro, &tested.patch)? => {
                ELSEWHERE.to_owned()
            }
            Experiment::Proved => return Ok(self.proved(tested, &repro)),
            Experiment::Stopped(failure) => return Err(Refusal::Stopped(failure)),
            Experiment::StaysRed(output) if assignment.repro.is_none() => {
                return Err(failed(format!("its own test still fails\n{output}")));
            }
            Experiment::StaysRed(output) => {
                (tested.patch, tested.is_red) = (self.without_the_test()?, true);
                let diff = |test| patch_diff(&test, &state.subject.change.head, &run.masker);
                let test = repro.test.and_then(diff).unwrap_or_default();
                format!(
                    "the finding's test does not pass with it, so one of them is wrong\n{test}{output}"
                )
            }
            Experiment::PassesAnyway => {
                // This takes out a finding's test, and leaves a fixer's own.
                tested.patch = self.without_the_test()?;
                PASSES_ANYWAY.to_owned()
            }
            Experiment::Unproved(why) => why.to_owned(),
        };
        Ok(self.unproved(tested, caveat))
    }

    /// The experiment crashes only what the patch edits, which may have nothing to do with the finding.
    fn misses_the_finding(&self, prover: Prover, repro: &Repro, patch: &Change) -> Result<bool> {
        let Fixer { run, state, assignment, .. } = *self.fixer;
        let Some(place) = assignment.finding.and_then(|it| it.place.as_ref()) else {
            return Ok(false);
        };
        let sources = state.subject.sources(run);
        let [old, new] = [&patch.base, &patch.head].map(|it| sources.in_snapshot(it, &place.path));
        let scope = old?.scopes().around(place.line..=place.end_line).digest.clone();
        if new?.scopes().find(&scope).is_none() {
            return Ok(false);
        }
        let unfixed = shepherd_guard::new_tests_on_old_code(patch)?;
        let names =
            prover.about_the_finding(repro, &Change::between(&unfixed, &unfixed)?, Some(place))?;
        Ok(names.map_err(Refusal::Stopped)?.is_empty())
    }

    /// Here the command is the very thing to mend, and not a model's reading of the problem.
    fn test_repair(&self, prover: Prover, repro: &Repro, tested: Tested) -> Result<Tested> {
        let Fixer { run, assignment, .. } = *self.fixer;
        // It runs as the check that it is next, which then finds the result.
        let name = format!("{} as run here", assignment.scope);
        let check = [Planned::running(&run.team.policy, &name, &repro.command)];
        let ran = checks::measure(run, prover.subject, &check, &tested.patch.head, Author::Model);
        let ran = ran.map_err(Refusal::Stopped)?.pop();
        let ran = ran.map_or_else(|| Execution::not_run("checks are off"), |it| it.execution);
        let (shown, output) =
            (run.masker.mask(&repro.command), ending(&ran.output, MAX_OUTPUT_CHARS));
        match &ran.state {
            State::Passed if ran.results.is_none() => return Ok(tested),
            State::Passed => {}
            State::Failed(_) => return Err(failed(format!("`{shown}` still fails\n{output}"))),
            State::CouldNotRun(why) => {
                return Err(failed(format!("`{shown}` no longer runs: {why}")));
            }
        }
        match prover.controls(repro, &tested.patch, &Ok(ran))? {
            Experiment::Proved => Ok(self.proved(tested, repro)),
            Experiment::Unproved(why) => Ok(self.unproved(tested, why.to_owned())),
            // What it mends is no test's failure, but a build's or a linter's.
            Experiment::PassesAnyway | Experiment::StaysRed(_) => Ok(tested),
            Experiment::Stopped(failure) => Err(Refusal::Stopped(failure)),
        }
    }

    fn proved(&self, tested: Tested, Repro { command, names, .. }: &Repro) -> Tested {
        let command = self.fixer.run.masker.mask(command).into_owned();
        let names = names.iter().take(MOST_NAMES_KEPT).cloned().collect();
        Tested { proved_by: Some(ProvingTest { command, names }), ..tested }
    }

    fn unproved(&self, tested: Tested, caveat: String) -> Tested {
        let Fixer { run, assignment, .. } = *self.fixer;
        let why = caveat.lines().next().unwrap_or_default();
        run.recorder.note(format!("the fix for {} is not proved: {why}", assignment.id));
        Tested { caveat: Some(caveat), ..tested }
    }

    fn without_the_test(&self) -> Result<Change> {
        let (written, head) = (&self.work.written, &self.fixer.state.subject.change.head);
        let merged = match written.apply_to(head)? {
            // The fixer's own tests beside that one go with it.
            Merged::Conflicts(paths) if paths.iter().all(shepherd_code::is_test) => {
                let rest = written.head.with_paths_from(&written.base, &paths)?;
                Change::between(&written.base, &rest)?.apply_to(head)?
            }
            merged => merged,
        };
        match merged {
            Merged::Clean(fixed) => self.finished(&fixed),
            Merged::Conflicts(_) => Err(failed("it builds on a test that does not prove it")),
        }
    }
}
