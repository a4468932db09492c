//! Starts a flaky job again, unless anyone has before.

use std::collections::BTreeSet;

use shepherd_forge::{CheckState, Error as ForgeError, Run as WorkflowRun};

use super::repairing::Red;
use super::target::PullRequest;
use crate::base::Result;

enum Rerun {
    Started,
    /// A forge starts no job again while others of its workflow run.
    Queued,
    FailedAgain,
    Impossible(String),
}

impl PullRequest<'_> {
    /// `earlier` holds the workflow runs that we started again before this pass.
    pub(super) fn rerun(&mut self, red: &Red, earlier: &BTreeSet<u64>) -> Result<()> {
        let known =
            self.ci.diagnoses.iter().find(|it| it.check == red.label && it.class.calls_for_rerun());
        // With fixes in the working tree, it may be they that made it pass.
        let Some(mut diagnosis) = known.filter(|_| self.pushes.unpushed.is_none()).cloned() else {
            return Ok(());
        };
        let mut result =
            Rerun::Impossible("shepherd cannot start it again here, so a person must".to_owned());
        for (run, _) in &red.jobs {
            result = self.start_again(run, run.attempt > 1 || earlier.contains(&run.id))?;
            if matches!(result, Rerun::FailedAgain | Rerun::Impossible(_)) {
                break;
            }
        }
        let is_under_way = matches!(result, Rerun::Started | Rerun::Queued);
        match result {
            Rerun::Started => diagnosis.action = Some("it was started again, once".to_owned()),
            Rerun::Queued => diagnosis.action = Some("it waits for its workflow to end".to_owned()),
            Rerun::Impossible(reason) => diagnosis.action = Some(reason),
            Rerun::FailedAgain => {
                diagnosis.needs_decision(format!(
                    "it failed again when re-run; before that, {}",
                    diagnosis.reason
                ));
            }
        }
        if is_under_way {
            self.ci.rerunning.insert(red.label.clone());
            self.stored.remark(diagnosis.to_string());
        }
        self.keep(diagnosis);
        Ok(())
    }

    fn start_again(&mut self, run: &WorkflowRun, was_rerun: bool) -> Result<Rerun> {
        let is_running = run.state == CheckState::Pending;
        Ok(if was_rerun && !is_running {
            Rerun::FailedAgain
        } else if was_rerun || self.stored.state.repairs.reruns.contains(&run.id) {
            Rerun::Started
        } else if let Some(flag) = self.session.setup.read_only {
            Rerun::Impossible(format!("shepherd would start it again, but {flag} changes nothing"))
        } else if is_running {
            Rerun::Queued
        } else {
            match self.session.writing().rerun(run) {
                Ok(()) => {
                    self.stored.state.repairs.reruns.insert(run.id);
                    Rerun::Started
                }
                Err(
                    error @ (ForgeError::Forbidden { .. }
                    | ForgeError::Rejected { .. }
                    | ForgeError::Unsupported(_)),
                ) => Rerun::Impossible(format!("a person must start it again: {error}")),
                Err(error) => return Err(error.into()),
            }
        })
    }
}
