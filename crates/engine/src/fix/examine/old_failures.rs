//! Judges a patch by the checks that fail with it and without it, which may hide what it breaks.

use shepherd_ledger::Origin;
use shepherd_policy::Step;
use shepherd_repo::Change;
use shepherd_toolchain::blame::{self, Attribution};
use shepherd_toolchain::plan::Planned;
use shepherd_toolchain::{Measured, State};

use super::{Checked, Examiner, Refusal, Result, failed};
use crate::checks;
use crate::fix::Fixer;

impl Examiner<'_> {
    /// Refuses a patch that does worse, and else gives the reasons to hold it.
    pub(super) fn behind_failures(
        &self,
        patch: &Change,
        planned: &[Planned],
        checked: &Checked,
    ) -> Result<Vec<String>> {
        let Fixer { run, state, assignment, .. } = *self.fixer;
        let is_for_a_check = assignment.step == Step::CiRepair
            || matches!(assignment.finding.map(|it| &it.origin), Some(Origin::Check { .. }));
        let mut reasons = Vec::new();
        for Measured { name, execution: now, is_unhooked, .. } in &checked.after {
            let check = planned.iter().find(|it| it.name == *name);
            let was = checked.before.iter().find(|it| it.name == *name).map(|it| &it.execution);
            let (Some(check), Some(was), State::Failed(_)) = (check, was, &now.state) else {
                continue;
            };
            if let Some(error) = blame::added_error(check, patch, was, now, is_for_a_check)? {
                return Err(failed(format!("check `{name}` has a new error\n{error}")));
            }
            if let Some(test) = shepherd_toolchain::red_test_added(patch, was, now) {
                return Err(failed(format!("check `{name}` fails the patch's own test `{test}`")));
            }
            let check = Planned { is_unhooked: *is_unhooked, ..check.clone() };
            let judged =
                checks::behind_a_failure(run, &state.subject, &check, patch, state.author());
            match judged.map_err(Refusal::Stopped)? {
                Attribution::Failed(why) => {
                    return Err(failed(format!("check `{name}` does worse: {why}")));
                }
                Attribution::CouldNotRun(why) => reasons.push(format!("in check `{name}`, {why}")),
                Attribution::Passed | Attribution::BrokenBefore(_) => {}
            }
        }
        Ok(reasons)
    }
}
