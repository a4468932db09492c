//! Finds the local command behind a red check. No I/O.
//!
//! A change chooses its jobs' names and logs. So a name only picks among the default branch's
//! commands, and the log is not asked at all.

use shepherd_policy::Policy;

use crate::workflow::{ShellStep, Workflow};

/// A red check, as the forge describes it.
#[derive(Debug, Default)]
pub struct RedJob<'a> {
    pub check: &'a str,
    /// The name or the file of its workflow.
    pub workflow: Option<&'a str>,
    pub failed_step: Option<&'a str>,
}

impl RedJob<'_> {
    /// Its workflow and job. Gitea writes both into one name: `WORKFLOW / JOB (EVENT)`.
    fn names(&self) -> (Option<&str>, &str) {
        let in_one = self.check.split_once(" / ").and_then(|(workflow, rest)| {
            let (job, event) = rest.strip_suffix(')')?.rsplit_once(" (")?;
            (event == "push" || event.starts_with("pull_request")).then_some((Some(workflow), job))
        });
        in_one.unwrap_or((self.workflow, self.check))
    }
}

/// The commands to try, in the order in which the job runs them.
pub fn commands_behind(job: &RedJob, policy: &Policy, workflows: &[Workflow]) -> Vec<String> {
    let (workflow, name) = job.names();
    let without_matrix = name.split(" (").next().unwrap_or(name);
    let without_service = without_matrix.rsplit(['/', ':']).next().unwrap_or(name);
    let names =
        [job.failed_step, Some(job.check), Some(name), Some(without_matrix), Some(without_service)];
    let checks = || policy.checks.iter().map(|(name, check)| (name, &check.value.command));
    let named = names
        .into_iter()
        .flatten()
        .find_map(|wanted| checks().find(|(name, _)| name.eq_ignore_ascii_case(wanted.trim())));
    if let Some((_, command)) = named {
        return vec![command.clone()];
    }

    let mut files =
        workflows.iter().filter(|file| workflow.is_none_or(|name| file.is_called(name)));
    let mut steps = files.find_map(|file| file.steps_of(name)).unwrap_or_default();
    let has_failed =
        |step: &ShellStep| step.names.iter().any(|name| Some(name.trim()) == job.failed_step);
    match steps.iter().any(has_failed) {
        true => steps.retain(has_failed),
        false => steps.retain(|step| !step.is_conditional),
    }
    // The policy's wording of the same command brings its timeout and its network.
    let command = |step: ShellStep| {
        let same = checks().find(|(_, command)| command.trim() == step.run);
        same.map_or(step.command, |(_, command)| command.clone())
    };
    steps.into_iter().map(command).collect()
}
