//! Has a runner write a test for the reported failure, and sees for itself that it fails.

use shepherd_agent::Variant;
use shepherd_ledger::{Claim, Origin, Repro, Severity};
use shepherd_policy::Role;
use shepherd_repo::{Change, Result};
use shepherd_text::{quoted, shorten};
use shepherd_toolchain::failure::is_another_failure;

use super::Case;
use crate::fix::submission::{Action, Worked};
use crate::proof::{Prover, Unshown};
use crate::report::Ending;
use crate::runner::{Answer, Failure, Job};
use crate::scratch::AgentTree;

const SYSTEM: &str = include_str!("prompts/reproduce.md");
const MAX_TITLE_CHARS: usize = 100;

pub(super) enum Reproduction {
    Failing(Box<(Repro, Claim)>),
    Ended(Ending, String),
    Stopped(Failure),
}

impl Case<'_> {
    /// Two tries, the second one rung up.
    pub(super) fn reproduce(&self) -> Result<Reproduction> {
        if !self.run.has_sandbox() {
            return Ok(Reproduction::Stopped(Failure::Unavailable(
                "a model's test runs only in a sandbox; see `shepherd doctor`".to_owned(),
            )));
        }
        let mut models = self.run.models_for(&Role::Incident);
        let mut failed: Option<String> = None;
        for _ in 0..2 {
            let (Answer { value: worked, model }, written) =
                match self.ask(&models, failed.as_deref()) {
                    Ok(answered) => answered,
                    Err(failure) => return Ok(Reproduction::Stopped(failure)),
                };
            let summary = self.run.masker.mask(&worked.summary).into_owned();
            let shown = match (&worked.repro_command, worked.action) {
                (Some(command), _) => {
                    self.prover().reproduce(command, &tests_in(written)?, None, None)?
                }
                (None, Action::Dismissed) => {
                    return Ok(Reproduction::Ended(Ending::NotReproduced, summary));
                }
                (None, Action::Deferred) => {
                    return Ok(Reproduction::Ended(Ending::NeedsDecision, summary));
                }
                (None, Action::Fixed) => {
                    Err(Unshown::Because("it gave no `repro_command`".to_owned()))
                }
            };
            failed = Some(match shown {
                Ok(repro) if is_another_failure(&self.trouble.text, &repro.output) => {
                    format!(
                        "its test fails for another reason than the one reported\n{}",
                        repro.output
                    )
                }
                Ok(repro) => {
                    let claim = self.claim(model, summary, &repro);
                    return Ok(Reproduction::Failing(Box::new((repro, claim))));
                }
                Err(Unshown::Passes(repro)) if let Some(end) = self.already_fixed(&repro)? => {
                    return Ok(end);
                }
                Err(Unshown::Stopped(failure)) => return Ok(Reproduction::Stopped(failure)),
                Err(unshown) => unshown.to_string(),
            });
            models = self
                .run
                .ladder
                .iter()
                .flat_map(|ladder| ladder.climb(&model))
                .chain([&model])
                .cloned()
                .collect();
        }
        if self.run.cancel.is_cancelled() {
            return Ok(Reproduction::Stopped(Failure::Interrupted));
        }
        let reason = failed.unwrap_or_default();
        Ok(Reproduction::Ended(
            Ending::NotReproduced,
            format!("no test showed it: {}", reason.lines().next().unwrap_or_default()),
        ))
    }

    /// How it ends if a test that passes now once failed as was reported.
    fn already_fixed(&self, repro: &Repro) -> Result<Option<Reproduction>> {
        Ok(match self.last_failing_commit(repro)? {
            Ok(commit) => commit.map(|commit| {
                let (commit, branch) = (commit.short(), &self.branch.name);
                let detail = format!("a test that fails on {commit} passes on {branch}");
                Reproduction::Ended(Ending::AlreadyFixed, detail)
            }),
            Err(failure) => Some(Reproduction::Stopped(failure)),
        })
    }

    pub(super) fn prover(&self) -> Prover<'_> {
        Prover { run: self.run, subject: &self.state.subject }
    }

    fn ask(
        &self,
        models: &[String],
        failed: Option<&str>,
    ) -> Result<(Answer<Worked>, Change), Failure> {
        let subject = &self.state.subject;
        let agent_tree = AgentTree::open(self.run, subject, &subject.change.head)?;
        let earlier = failed.map(|reason| {
            format!(
                "\nAn earlier attempt failed, and none of it is in the files:\n{}",
                quoted(reason)
            )
        });
        let job = Job {
            step: Role::Incident.name(),
            role: Role::Incident.name(),
            scope: "a failing test".to_owned(),
            variant: if failed.is_some() { Variant::Deep } else { Variant::Default },
            thinking: None,
            site: agent_tree.site(),
            system: SYSTEM,
            shared: "",
            own: &format!(
                "The reported failure:\n{}{}",
                quoted(&self.trouble.text),
                earlier.unwrap_or_default()
            ),
        };
        Ok((self.run.dispatcher.ask(&job, models)?, agent_tree.capture()?))
    }

    fn claim(&self, model: String, cause: String, repro: &Repro) -> Claim {
        let title = shorten(cause.lines().next().unwrap_or_default(), MAX_TITLE_CHARS);
        let origin = Origin::incident(model, &self.trouble.text, repro);
        Claim::new(origin, Role::Incident.name(), Severity::High, title, cause)
    }
}

/// A runner that went on to fix the code has still written a test.
fn tests_in(written: Change) -> Result<Change> {
    if shepherd_guard::changes_only_tests(&written)? {
        return Ok(written);
    }
    Change::between(&written.base, &shepherd_guard::new_tests_on_old_code(&written)?)
}
