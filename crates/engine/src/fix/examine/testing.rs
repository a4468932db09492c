//! Has a patch's test say what it can about the patch.

use shepherd_ledger::{Proof, Repro};
use shepherd_policy::Step;
use shepherd_repo::{Change, Merged};
use shepherd_text::ending;
use shepherd_toolchain::State;

use super::{Examiner, MAX_OUTPUT_CHARS, Refusal, Result, failed};
use crate::checks;
use crate::fix::{Fixer, patch_diff};
use crate::proof::{Experiment, Prover, Trial};

pub(super) struct Tested {
    /// Without the finding's test, if that is red or flaky.
    pub(super) patch: Change,
    pub(super) proof: Proof,
    /// Why the test proves nothing, for the validator.
    pub(super) caveat: Option<String>,
    pub(super) is_red: bool,
}

impl Examiner<'_> {
    pub(super) fn test(&self, patch: Change) -> Result<Tested> {
        let Fixer { run, state, assignment, .. } = *self.fixer;
        let prover = Prover { run, subject: &state.subject };
        let mut tested = Tested { patch, proof: Proof::None, caveat: None, is_red: false };
        let repro = match (assignment.repro, &self.work.repro_command) {
            // Here the command is the very thing to mend, and not a model's reading of the problem.
            (Some(Repro { command, .. }), _) if assignment.step == Step::CiRepair => {
                let ran = checks::run_command(run, prover.subject, &tested.patch.head, command);
                let ran = ran.map_err(Refusal::Stopped)?;
                let (shown, output) =
                    (run.masker.mask(command), ending(&ran.output, MAX_OUTPUT_CHARS));
                return match ran.state {
                    State::Passed => Ok(tested),
                    State::Failed(_) => Err(failed(format!("`{shown}` still fails\n{output}"))),
                    State::CouldNotRun(why) => {
                        Err(failed(format!("`{shown}` no longer runs: {why}")))
                    }
                };
            }
            (Some(repro), _) => repro.clone(),
            (None, Some(command)) if assignment.step != Step::Simplify && !run.skip_checks => {
                let repro = Repro { command: command.clone(), ..Repro::default() };
                match prover
                    .trial(&repro, &shepherd_guard::new_tests_on_old_code(&tested.patch)?)?
                {
                    Trial::Failed(names, _) => Repro { names, ..repro },
                    Trial::Passed | Trial::Inconclusive(_) => return Ok(tested),
                    Trial::Stopped(failure) => return Err(Refusal::Stopped(failure)),
                }
            }
            (None, _) => return Ok(tested),
        };
        let caveat = match prover.experiment(&repro, &tested.patch)? {
            Experiment::Proved => return Ok(Tested { proof: Proof::Proved, ..tested }),
            Experiment::Stopped(failure) => return Err(Refusal::Stopped(failure)),
            Experiment::StaysRed(output) if assignment.repro.is_none() => {
                return Err(failed(format!("its own test still fails\n{output}")));
            }
            Experiment::StaysRed(output) => {
                (tested.patch, tested.is_red) = (self.without_the_test()?, true);
                let test = repro.test.and_then(|it| patch_diff(&it, &state.subject.change.head));
                let test = run.masker.mask(&test.unwrap_or_default()).into_owned();
                format!(
                    "the finding's test does not pass with it, so one of them is wrong\n{test}{output}"
                )
            }
            Experiment::PassesAnyway => {
                tested.patch = self.without_the_test()?;
                "its test does not fail with the fix taken out".to_owned()
            }
            Experiment::MissesTheCode => {
                "its test passes even if the fixed code crashes".to_owned()
            }
        };
        let why = caveat.lines().next().unwrap_or_default();
        run.recorder.note(format!("the fix for {} is not proved: {why}", assignment.id));
        Ok(Tested { caveat: Some(caveat), ..tested })
    }

    fn without_the_test(&self) -> Result<Change> {
        match self.work.written.apply_to(&self.fixer.state.subject.change.head)? {
            Merged::Clean(fixed) => self.finished(&fixed),
            Merged::Conflicts(_) => Err(failed("it builds on a test that does not prove it")),
        }
    }
}
