//! Gives an assignment to a fixer, and once more to a stronger one if that fails.

use shepherd_agent::Variant;
use shepherd_ledger::Actor;
use shepherd_policy::{Ladder, Step};
use shepherd_repo::{Change, RepoPath};
use shepherd_text::quoted;
use shepherd_toolchain::outputs;

use super::examine::{Examiner, Work};
use super::submission::{Action, Worked};
use super::{Assignment, Handled};
use crate::base::Result;
use crate::base::entry::Entry;
use crate::prompt::instructions;
use crate::run::Run;
use crate::runner::{Failure, Job};
use crate::scratch::AgentTree;
use crate::state::RunState;
use crate::{checks, proof};

const SYSTEM: &str = include_str!("prompts/fixer.md");
const MOST_ATTEMPTS: usize = 2;
const MAX_INSTRUCTION_CHARS: usize = 12_000;

/// What one model's try came to.
pub(crate) enum Attempt {
    Handled(Handled),
    /// Nothing of it is kept. The next fixer is told this reason.
    Failed(String),
}

pub(crate) struct Fixer<'a> {
    pub(crate) run: &'a Run,
    pub(crate) ladder: &'a Ladder,
    pub(crate) state: &'a RunState,
    pub(crate) assignment: &'a Assignment<'a>,
}

impl Fixer<'_> {
    /// Tries the role's own rung and then the one above. `weigh` may turn down what a try came
    /// to, such as a dismissal. `failed` are earlier tries that count towards the two.
    pub(crate) fn handle(
        &self,
        mut failed: Vec<String>,
        weigh: impl FnMut(Handled) -> Result<Attempt>,
    ) -> Result<Handled> {
        self.resume(&mut failed, weigh)
    }

    /// As [`Self::handle`], and `failed` gains each try that fails.
    pub(crate) fn resume(
        &self,
        failed: &mut Vec<String>,
        mut weigh: impl FnMut(Handled) -> Result<Attempt>,
    ) -> Result<Handled> {
        let mut models = self.run.models_for(&self.assignment.role);
        let mut last = models.first().cloned().unwrap_or_default();
        while failed.len() < MOST_ATTEMPTS {
            if !failed.is_empty() {
                // At the top, the same model tries again with more thought.
                models = self.ladder.climb(&last).iter().chain([&last]).cloned().collect();
            }
            let (model, attempt) = self.try_once(&models, failed.last().map(String::as_str))?;
            let attempt = match attempt {
                Attempt::Handled(handled) => weigh(handled)?,
                failed => failed,
            };
            match attempt {
                Attempt::Handled(handled) => return Ok(handled),
                Attempt::Failed(reason) => {
                    let Assignment { step, scope, .. } = self.assignment;
                    self.run.recorder.note(format!(
                        "{step} on {model} failed at {scope}: {}",
                        first_line(&reason)
                    ));
                    let names_it = reason.starts_with(&model);
                    failed.push(if names_it { reason } else { format!("{model}: {reason}") });
                }
            }
            last = model;
        }
        let tried: Vec<_> = failed.iter().map(|reason| first_line(reason)).collect();
        let mut reason = format!("two attempts failed. {}", tried.join("; then "));
        if self.assignment.step == Step::Triage {
            reason += "\n`shepherd run --fresh` tries again";
        }
        Ok(Handled::Deferred { by: Actor::Shepherd, reason })
    }

    /// One try, on the first of `models` that can be used.
    pub(crate) fn try_once(
        &self,
        models: &[String],
        failed_before: Option<&str>,
    ) -> Result<(String, Attempt)> {
        let stopped = |failure| Attempt::Handled(Handled::Stopped(failure));
        // No fix starts unless the review that must follow it can still be paid for.
        let _review =
            self.run.budget.set_aside(self.state.review_cost.usd, self.state.review_cost.tokens);
        let mut unavailable = None;
        for model in models {
            if let Err(spent) = self.run.budget.check() {
                return Ok((
                    model.clone(),
                    stopped(Failure::BudgetSpent(format!(
                        "{spent}, counting the review that must follow a fix"
                    ))),
                ));
            }
            let attempt = match self.work(model, failed_before)? {
                Ok((worked, written)) => self.judge(model, worked, written)?,
                Err(failure @ Failure::Unavailable(_)) => {
                    unavailable.get_or_insert(failure);
                    continue;
                }
                Err(failure @ (Failure::NoAnswer(_) | Failure::Overflow)) => {
                    Attempt::Failed(failure.to_string())
                }
                Err(failure) => stopped(failure),
            };
            if let Attempt::Failed(reason) = &attempt {
                let scope = &self.assignment.scope;
                let text = format!("dropped the attempt of {model} at {scope}: {reason}");
                self.run.recorder.log(Entry::Decision { text });
            }
            if let Some(first) = models.first().filter(|first| *first != model) {
                self.run
                    .recorder
                    .note(format!("{} fell back from {first} to {model}", self.assignment.role));
            }
            return Ok((model.clone(), attempt));
        }
        Ok((
            String::new(),
            stopped(
                unavailable
                    .unwrap_or_else(|| Failure::Unavailable("no model is set up".to_owned())),
            ),
        ))
    }

    /// Has the model work on a fresh copy of the change, and captures what it wrote there.
    fn work(
        &self,
        model: &str,
        failed_before: Option<&str>,
    ) -> Result<Result<(Worked, Change), Failure>> {
        let Self { run, state, assignment, .. } = *self;
        let head = &state.subject.change.head;
        let with_test =
            assignment.repro.map(|repro| proof::with_test(repro, head)).transpose()?.flatten();
        let test = assignment.repro.map(|repro| repro.command.as_str());
        let agent_tree = match AgentTree::for_test(
            run,
            &state.subject,
            with_test.as_ref().unwrap_or(head),
            test,
        ) {
            Ok(agent_tree) => agent_tree,
            Err(error) => return Ok(Err(error.into())),
        };
        let mut own = assignment.brief.clone();
        if !run.has_sandbox() {
            own += "\nThis machine has no sandbox, so you cannot run commands.\n";
        } else {
            own += &outputs::advice(&self.state.subject.change, run.repository.root())?;
        }
        if let Some(reason) = failed_before {
            own += &format!(
                "\nAn earlier attempt failed, and none of it is in the files:\n{}",
                quoted(reason)
            );
        }
        let job = Job {
            step: assignment.step.name(),
            role: assignment.role.name(),
            scope: assignment.scope.clone(),
            variant: if failed_before.is_some() { Variant::Deep } else { Variant::Default },
            thinking: None,
            site: agent_tree.site(),
            system: &format!("{}\n{SYSTEM}", assignment.instructions),
            shared: &self.team_rules()?,
            own: &own,
        };
        let answer = run.dispatcher.ask::<Worked>(&job, &[model]);
        Ok(answer.and_then(|answer| Ok((answer.value, agent_tree.capture()?))))
    }

    fn judge(&self, model: &str, worked: Worked, written: Change) -> Result<Attempt> {
        let (model, reason) =
            (model.to_owned(), self.run.masker.mask(&worked.summary).into_owned());
        Ok(match worked.action {
            Action::Dismissed => Attempt::Handled(Handled::Dismissed { model, reason }),
            Action::Deferred => {
                Attempt::Handled(Handled::Deferred { by: Actor::Model(model), reason })
            }
            Action::Fixed => {
                let work = Work {
                    model,
                    summary: reason,
                    repro_command: worked.repro_command,
                    risk: worked.risk.map(|risk| self.run.masker.mask(&risk).into_owned()),
                    written,
                };
                Examiner { fixer: self, work: &work }.examine()?
            }
        })
    }

    /// The team's instruction files, its checks and its protected paths.
    fn team_rules(&self) -> Result<String> {
        let change = &self.state.subject.change;
        let paths: Vec<&RepoPath> = change.files.iter().map(|file| &file.path).collect();
        let found = instructions::above(self.run, &paths)?;
        let (mut text, _) = instructions::render(&found, &paths, MAX_INSTRUCTION_CHARS);
        let planned = checks::planned(self.run, change)?;
        let applying = planned.iter().filter(|check| check.applies);
        let commands: String = applying.map(|it| format!("- {}\n", it.command.trim())).collect();
        if !commands.is_empty() {
            text += &format!("These checks will run on your patch:\n{commands}\n");
        }
        let globs = self.run.team.policy.escalate.paths.patterns();
        let protected: String = globs.iter().map(|glob| format!("- {}\n", glob.value)).collect();
        if !protected.is_empty() {
            text += &format!("Only a person may change these paths:\n{protected}\n");
        }
        Ok(text)
    }
}

fn first_line(text: &str) -> &str {
    text.lines().next().unwrap_or_default()
}
