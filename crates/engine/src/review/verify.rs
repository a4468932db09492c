//! Has each finding checked by a model that did not see the review.

use shepherd_agent::Variant;
use shepherd_code::sources::Sources;
use shepherd_ledger::merge::has_other_titles;
use shepherd_ledger::{Anchor, Finding, Proof, Severity, Status, Verification};
use shepherd_policy::{Ladder, Role};
use shepherd_repo::{Change, Result};
use shepherd_text::{count, quoted};

use super::evidence::is_evidence;
use super::ruling::{Ruling, deserves_a_test, first_verifiers, weigh};
use super::verdict::{Verdict, Verified};
use crate::base::{Event, Trust, parallel};
use crate::prompt::instructions::{self, Instruction};
use crate::prompt::view::View;
use crate::proof::{Prover, Trial, Unshown};
use crate::run::Run;
use crate::runner::{Answer, Failure, Job, Site};
use crate::scratch::AgentTree;

pub(super) const SYSTEM: &str = include_str!("prompts/verifier.md");
pub(super) const PROVER: &str = include_str!("prompts/prover.md");

const AT_ONCE: usize = 6;
/// Each of these needs a scratch tree, and may build the project in it.
const TEST_WRITERS_AT_ONCE: usize = 2;
const MAX_INSTRUCTION_CHARS: usize = 4_000;

pub(crate) struct Verifiers<'a> {
    pub(crate) run: &'a Run,
    pub(crate) ladder: &'a Ladder,
    pub(crate) trust: Trust,
    pub(crate) sources: &'a Sources,
    pub(crate) instructions: &'a [Instruction],
}

/// The top rung's word on a finding that a fixer wants dismissed.
pub(crate) struct Settlement {
    pub(crate) refuted: bool,
    pub(crate) model: String,
    pub(crate) reason: String,
}

impl Verifiers<'_> {
    /// One severity at a time, so that a budget that runs out has gone to the worst.
    pub(super) fn verify(&self, findings: &mut [Finding]) -> Result<()> {
        let mut due: Vec<_> =
            findings.iter_mut().filter(|finding| finding.awaits_verifier()).collect();
        if !due.is_empty() {
            self.run
                .recorder
                .emit(Event::StepStarted { step: "verify", detail: count(due.len(), "finding") });
        }
        for severity in Severity::WORST_FIRST {
            let tier: Vec<_> = due.extract_if(.., |finding| finding.severity == severity).collect();
            let width = if tier.iter().any(|finding| self.may_test(finding)) {
                TEST_WRITERS_AT_ONCE
            } else {
                AT_ONCE
            };
            parallel::map(tier, width, |finding| self.verify_one(finding))
                .into_iter()
                .collect::<Result<()>>()?;
        }
        Ok(())
    }

    pub(crate) fn settle(
        &self,
        finding: &Finding,
        objection: &str,
    ) -> Result<Result<Settlement, Failure>> {
        let objection = format!(
            "\nAnother model, asked to fix it, holds that the claim is wrong:\n{}",
            quoted(objection)
        );
        Ok(match self.ask(finding, &[self.ladder.top().to_owned()], &objection, None)? {
            Ok(Answer { value, model }) => {
                let ruling = weigh(
                    finding.severity,
                    &value,
                    is_evidence(&value, finding, self.sources)?,
                    true,
                );
                Ok(Settlement { refuted: ruling == Ruling::Refuted, model, reason: value.reason })
            }
            Err(failure) => Err(failure),
        })
    }

    fn verify_one(&self, finding: &mut Finding) -> Result<()> {
        if self.rerun_its_test(finding)? {
            return Ok(());
        }
        let mut models = first_verifiers(finding, self.ladder);
        let mut asked = Vec::new();
        let mut undecided = String::new();
        while !models.is_empty() {
            let Answer { value: verified, model } = match self.ask_and_test(finding, &models)? {
                Ok(answer) => answer,
                Err(failure @ Failure::Overflow) => {
                    undecided = failure.to_string();
                    break;
                }
                // It stays due: the review is pending, and the next run asks again.
                Err(failure) => {
                    self.run.recorder.note(format!("not every finding was verified: {failure}"));
                    return Ok(());
                }
            };
            let top = self.ladder.top();
            let has_evidence = is_evidence(&verified, finding, self.sources)?;
            match weigh(finding.severity, &verified, has_evidence, model == top) {
                Ruling::Confirmed(severity) => {
                    (finding.severity, finding.proof) =
                        (severity, finding.proof.max(Proof::Confirmed))
                }
                // A failing test outweighs any verdict.
                _ if finding.repro.is_some() => {}
                Ruling::Refuted => {
                    let was_true_before = finding.verification == Verification::Stale
                        && finding.proof >= Proof::Confirmed;
                    finding.resolve(
                        if was_true_before { Status::Fixed } else { Status::Refuted },
                        &model,
                        &verified.reason,
                    );
                }
                Ruling::ForTheTop => {
                    models = vec![top.to_owned()];
                    continue;
                }
                Ruling::Undecided => {
                    undecided = match verified.verdict {
                        Verdict::Refuted => {
                            format!("{model} disputed it, but quoted no code that shows it wrong")
                        }
                        _ => format!("{model} was unsure: {}", verified.reason),
                    };
                    models = self.ladder.climb(&model).to_vec();
                    asked.push(model);
                    models.retain(|model| !asked.contains(model));
                    continue;
                }
            }
            finding.verification = Verification::Judged { model, reason: verified.reason };
            return Ok(());
        }
        finding.verification = Verification::Undecided { reason: undecided };
        Ok(())
    }

    /// Asks for a verdict, and runs the test that the verifier wrote, if it wrote one.
    fn ask_and_test(
        &self,
        finding: &mut Finding,
        models: &[String],
    ) -> Result<Result<Answer<Verified>, Failure>> {
        let agent_tree = self.agent_tree_for(finding);
        let answer = self.ask(finding, models, "", agent_tree.as_ref())?;
        if let Ok(Answer { value: verified, .. }) = &answer
            && verified.verdict != Verdict::Refuted
            && let Some(command) = &verified.repro_command
            && let Some(test) = agent_tree.map(|agent_tree| agent_tree.capture())
        {
            // A failing test would outweigh this verdict, so without the test it does not count.
            let stopped = match test {
                Ok(test) => self.reproduce(finding, command, &test)?,
                Err(error) => Some(error.into()),
            };
            if let Some(failure) = stopped {
                return Ok(Err(failure));
            }
        }
        Ok(answer)
    }

    fn ask(
        &self,
        finding: &Finding,
        models: &[String],
        more: &str,
        agent_tree: Option<&AgentTree>,
    ) -> Result<Result<Answer<Verified>, Failure>> {
        let (variant, site, system) = match agent_tree {
            Some(agent_tree) => {
                (Variant::Default, agent_tree.site(), format!("{SYSTEM}\n{PROVER}"))
            }
            None => (Variant::Review, Site::Change(self.sources.change.clone()), SYSTEM.to_owned()),
        };
        let job = Job {
            step: "swarm",
            role: Role::Verifier.name(),
            scope: finding.scope(),
            variant,
            thinking: Some(Variant::Review.thinking()),
            site,
            system: &system,
            shared: &self.code_around(finding)?,
            own: &(claim_text(finding) + more),
        };
        Ok(self.run.dispatcher.ask(&job, models))
    }

    fn may_test(&self, finding: &Finding) -> bool {
        deserves_a_test(finding) && !self.run.skip_checks && self.run.has_sandbox()
    }

    fn agent_tree_for(&self, finding: &Finding) -> Option<AgentTree<'_>> {
        let opened = self
            .may_test(finding)
            .then(|| AgentTree::open(self.run, self.trust, &self.sources.change.head))?;
        opened
            .map_err(|error| {
                self.run.recorder.note(format!("verifiers could write no tests: {error}"))
            })
            .ok()
    }

    fn prover(&self) -> Prover<'_> {
        Prover { run: self.run, trust: self.trust }
    }

    /// Gives the failure that kept the test from running, if one did.
    fn reproduce(
        &self,
        finding: &mut Finding,
        command: &str,
        test: &Change,
    ) -> Result<Option<Failure>> {
        match self.prover().reproduce(command, test)? {
            Ok(mut repro) => {
                repro.suggestion_passes =
                    self.prover().suggestion_passes(finding, &repro, &test.base)?;
                (finding.repro, finding.proof) = (Some(repro), Proof::Reproduced);
            }
            Err(Unshown::Stopped(failure)) => return Ok(Some(failure)),
            Err(reason) => self
                .run
                .recorder
                .note(format!("the verifier's test for {} proves nothing: {reason}", finding.id)),
        }
        Ok(None)
    }

    /// A finding that a test reproduced is judged by that test for as long as it runs.
    fn rerun_its_test(&self, finding: &mut Finding) -> Result<bool> {
        let Some(mut repro) = finding.repro.take() else { return Ok(false) };
        let head = &self.sources.change.head;
        let trial =
            if self.may_test(finding) { Some(self.prover().retry(&repro, head)?) } else { None };
        match trial {
            // The test was written for one claim, and cannot close another that was merged with it.
            Some(Trial::Passed) if !has_other_titles(finding) => {
                finding.resolve(Status::Fixed, "the change", "the test that showed it now passes")
            }
            Some(Trial::Failed(output)) => {
                (repro.output, repro.tree) = (output, head.tree().to_string());
                repro.suggestion_passes = self.prover().suggestion_passes(finding, &repro, head)?;
                finding.repro = Some(repro);
            }
            // It stays due, with its test.
            Some(Trial::Stopped(failure)) => {
                self.run.recorder.note(format!("not every finding was verified: {failure}"));
                finding.repro = Some(repro);
                return Ok(true);
            }
            Some(Trial::Passed | Trial::Inconclusive(_)) | None => {
                finding.proof = Proof::Confirmed;
                return Ok(false);
            }
        }
        finding.verification = Verification::Tested;
        Ok(true)
    }

    fn code_around(&self, finding: &Finding) -> Result<String> {
        let Some(place) = &finding.place else { return Ok(String::new()) };
        let (instructions, _) =
            instructions::render(self.instructions, &[&place.path], MAX_INSTRUCTION_CHARS);
        Ok(instructions
            + &View::around(&place.path, place.line..=place.end_line, self.sources)?.text())
    }
}

fn claim_text(finding: &Finding) -> String {
    let mut text =
        format!("The claim, of {} severity, from the {} lens", finding.severity, finding.lens);
    if let Some(place) = &finding.place {
        let about = match place.anchor {
            Anchor::Quoted => "this code",
            Anchor::Removed => "this code, which the change removed",
            Anchor::Claimed => {
                "this line, though the code that the reviewer quoted is not in the file"
            }
        };
        text += &format!(
            ", is about {}:{}, {about}:\n{}\nIt says",
            place.path,
            place.line,
            quoted(&place.quote)
        );
    }
    text += &format!(":\n{}", quoted(&format!("{}\n{}", finding.title, finding.body)));
    if finding.disputed {
        text += "\nAnother reviewer saw the same thing and thought that it hardly matters. Settle how severe it is.\n";
    }
    if finding.verification == Verification::Stale {
        text += "\nThe code has been edited since the claim was made. Judge it as it is now.\n";
    }
    text
}
