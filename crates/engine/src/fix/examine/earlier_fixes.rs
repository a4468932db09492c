//! Keeps a patch from breaking the test that proved an earlier fix, which no check may run.

use shepherd_guard::{Hold, Rule};
use shepherd_ledger::{ProvingTest, Repro};
use shepherd_repo::Change;
use shepherd_toolchain::TestOutcome;

use super::{Checked, Examiner, Refusal, Result, failed};
use crate::fix::Fixer;
use crate::proof::{Prover, Trial};

impl Examiner<'_> {
    /// Refuses a patch that fails such a test, and else gives the reasons to hold it.
    pub(super) fn earlier_fixes_broken(
        &self,
        patch: &Change,
        checked: &Checked,
        holds: &[Hold],
    ) -> Result<Vec<String>> {
        let Fixer { run, state, .. } = *self.fixer;
        // A person has to choose between the two.
        if run.skip_checks || holds.iter().any(|hold| hold.rule == Rule::UndoesFix) {
            return Ok(Vec::new());
        }
        let has_passed = |name: &String| {
            let mut results = checked.after.iter().filter_map(|it| it.execution.results.as_ref());
            results.any(|results| results.outcome(name) == Some(TestOutcome::Passed))
        };
        let (prover, mut reasons) = (Prover { run, subject: &state.subject }, Vec::new());
        for fix in state.record.fixes.iter().filter(|fix| fix.has_landed()) {
            let Some(ProvingTest { command, names }) = fix.proved_by.clone() else { continue };
            if names.iter().all(has_passed) {
                continue;
            }
            let (repro, id) = (Repro { command, names, ..Repro::default() }, &fix.id);
            let with = prover.trial(&repro, &patch.head)?;
            if matches!(with, Trial::Passed) {
                continue;
            }
            match (prover.trial(&repro, &patch.base)?, with) {
                (Trial::Stopped(failure), _) | (_, Trial::Stopped(failure)) => {
                    return Err(Refusal::Stopped(failure));
                }
                (Trial::Passed, Trial::Failed(_, output)) => {
                    return Err(failed(format!("it breaks the test of fix {id}\n{output}")));
                }
                (Trial::Passed, Trial::Inconclusive(why)) => {
                    reasons.push(format!("the test of fix {id} no longer passes: {why}"));
                }
                _ => {}
            }
        }
        Ok(reasons)
    }
}
