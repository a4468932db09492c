//! Has each finding checked by models that did not see the review, until the ledger asks no more.

use std::collections::BTreeSet;

use shepherd_agent::Variant;
use shepherd_code::sources::Sources;
use shepherd_ledger::{self as ledger, Actor, Finding, Id, Record, Repro, Severity, Support, What};
use shepherd_policy::{Ladder, Role};
use shepherd_repo::Result;
use shepherd_text::{count, shorten};

use super::anchor::Located;
use super::editor::editor;
use super::evidence::evidence;
use super::known::{distance, may_be_one_bug};
use super::question::Question;
use super::ruling::{deserves_a_test, first_verifiers, second_verifiers};
use super::verdict::{Verdict, Verified};
use crate::base::{Event, parallel};
use crate::prompt::instructions::Instruction;
use crate::proof::{Prover, Trial, Unshown};
use crate::run::{Run, Subject};
use crate::runner::{Answer, Failure, Job, Site};
use crate::scratch::AgentTree;

const SYSTEM: &str = include_str!("prompts/verifier.md");
const PROVER: &str = include_str!("prompts/prover.md");

const AT_ONCE: usize = 6;
/// Each of these needs a scratch tree, and may build the project in it.
const TEST_WRITERS_AT_ONCE: usize = 2;
const MAX_NEIGHBOURS: usize = 5;
/// Every verdict is stored, on a pull request in a comment.
const MAX_REASON_CHARS: usize = 1_000;

pub(crate) struct Verifiers<'a> {
    pub(crate) run: &'a Run,
    pub(crate) subject: &'a Subject,
    pub(crate) sources: &'a Sources,
    pub(crate) instructions: &'a [Instruction],
}

/// One finding on its way through the verifiers.
struct Case<'a> {
    id: Id,
    /// The finding and its neighbours alone, so that cases can run side by side.
    record: Record,
    neighbours: Vec<Finding>,
    objection: Option<&'a str>,
}

/// Why a finding is still due. The review is then pending, and the next run asks again.
type Stopped<T> = Result<Result<T, Failure>>;

impl Verifiers<'_> {
    /// Verifies those of the findings that are `chosen` and due.
    pub(super) fn verify(
        &self,
        record: &mut Record,
        chosen: impl Fn(&Finding) -> bool,
    ) -> Result<()> {
        let mut stopped = BTreeSet::new();
        // A verdict on one finding can make another due, which was called the same bug.
        for pass in 0..2 {
            let (mut due, mut others): (Vec<_>, Vec<_>) =
                record.all_findings().partition(|finding| {
                    chosen(finding)
                        && finding.is_unresolved()
                        && !stopped.contains(&finding.id)
                        && (finding.awaits_verifier()
                            || pass == 0 && self.test_to_rerun(finding).is_some())
                });
            if due.is_empty() {
                break;
            }
            self.run
                .recorder
                .emit(Event::StepStarted { step: "verify", detail: count(due.len(), "finding") });
            // A finding is offered those before it, so older ones lead their groups.
            due.sort_by_cached_key(|it| {
                (it.reserved_for.is_none(), it.history.len() == 1, it.rank())
            });
            let mut cases = Vec::new();
            for finding in due {
                cases.push((
                    finding.severity,
                    self.may_test(&finding),
                    Case::new(record, &finding, &others),
                ));
                others.push(finding);
            }
            // One severity at a time, so that a budget that runs out has gone to the worst.
            for severity in Severity::WORST_FIRST {
                let tier: Vec<_> = cases.extract_if(.., |case| case.0 == severity).collect();
                let width =
                    if tier.iter().any(|case| case.1) { TEST_WRITERS_AT_ONCE } else { AT_ONCE };
                for (case, ended) in parallel::map(tier, width, |(.., mut case)| {
                    let ended = self.verify_one(&mut case);
                    (case, ended)
                }) {
                    record.rejoin(case.record);
                    record.locate(&case.id, self.sources)?;
                    if let Err(failure) = ended? {
                        self.run
                            .recorder
                            .note(format!("not every finding was verified: {failure}"));
                        stopped.insert(case.id);
                    }
                }
            }
        }
        Ok(())
    }

    /// Has verifiers, the top rung first, weigh a fixer's case against a finding. Gives an excerpt
    /// of the record with their verdicts.
    pub(crate) fn settle(
        &self,
        record: &Record,
        id: &Id,
        fixer: &str,
        objection: &str,
    ) -> Stopped<Record> {
        let mut record = record.excerpt(&[id]);
        record.note(id, What::Questioned, Actor::Model(fixer.to_owned()), objection);
        let mut case =
            Case { id: id.clone(), record, neighbours: Vec::new(), objection: Some(objection) };
        Ok(self.verify_one(&mut case)?.map(|()| case.record))
    }

    fn verify_one(&self, case: &mut Case) -> Stopped<()> {
        if let Err(failure) = self.rerun_its_test(case)? {
            return Ok(Err(failure));
        }
        let (mut unsure, mut undecided) = (Vec::new(), "no other model could be asked".to_owned());
        while let Some(finding) = case.record.finding(&case.id).filter(Finding::awaits_verifier) {
            if finding.lens == shepherd_guard::scans::CREDENTIALS && finding.origin.is_detector() {
                case.record.note(
                    &case.id,
                    What::Undecided,
                    Actor::Shepherd,
                    "no model sees a credential",
                );
                break;
            }
            let Some(ladder) = &self.run.ladder else {
                return Ok(Err(Failure::Unavailable("no model is set up".to_owned())));
            };
            let (mut models, is_only_model) =
                self.models_for(case, &finding, ladder, unsure.last());
            models.retain(|model| !unsure.contains(model));
            let answer =
                if models.is_empty() { None } else { Some(self.ask(case, &finding, &models)?) };
            let Answer { value: verified, model } = match answer {
                Some(Ok(answer)) => answer,
                Some(Err(failure)) if failure != Failure::Overflow => return Ok(Err(failure)),
                unanswered => {
                    let reason =
                        unanswered.and_then(Result::err).map_or(undecided, |it| it.to_string());
                    case.record.note(&case.id, What::Undecided, Actor::Shepherd, &reason);
                    break;
                }
            };
            let by = if is_only_model {
                Actor::OnlyModel(model.clone())
            } else {
                Actor::Model(model.clone())
            };
            match self.weigh(case, &finding, &verified, by)? {
                Ok(event) => case.record.append(&case.id, event),
                Err(reason) => {
                    undecided = format!("{model} {reason}");
                    unsure.push(model);
                }
            }
        }
        Ok(Ok(()))
    }

    /// The models for the next verdict, and whether that is a second context of the only one there is.
    fn models_for(
        &self,
        case: &Case,
        finding: &Finding,
        ladder: &Ladder,
        unsure: Option<&String>,
    ) -> (Vec<String>, bool) {
        let verdicts = case.record.judgement(&case.id).map(|it| it.verdicts).unwrap_or_default();
        let Some(first) = verdicts.iter().find(|verdict| verdict.by != Actor::Shepherd) else {
            let models = match (unsure, case.objection) {
                (Some(unsure), _) => ladder.climb(unsure).to_vec(),
                (None, Some(_)) => vec![ladder.top().to_owned()],
                (None, None) => first_verifiers(finding, ladder),
            };
            return (models, false);
        };
        let usable = |model: &str| self.run.dispatcher.is_set_up(model);
        match second_verifiers(first.by.name(), finding.severity, ladder, usable) {
            others if others.is_empty() => (vec![first.by.to_string()], true),
            others => (others, false),
        }
    }

    /// The event that a verdict comes to, or why it decides nothing.
    fn weigh(
        &self,
        case: &Case,
        finding: &Finding,
        verified: &Verified,
        by: Actor,
    ) -> Result<Result<ledger::Event, String>> {
        let reason = shorten(&self.run.masker.mask(&verified.reason), MAX_REASON_CHARS);
        let found = evidence(verified, finding, self.sources)?;
        let scope = found.as_ref().map(|Located { source, place, .. }| place.scope_in(source));
        let what = match verified.verdict {
            Verdict::Unsure => return Ok(Err(format!("was unsure: {reason}"))),
            Verdict::Refuted if finding.reserved_for.is_some() => What::Upheld,
            Verdict::Refuted if found.is_some() || self.has_no_code_left(case, finding)? => {
                What::Refuted
            }
            Verdict::Refuted => {
                return Ok(Err("disputed it, but quoted no code that shows it wrong".to_owned()));
            }
            Verdict::Confirmed => {
                // Talking a finding down is half a refutation, and needs the same evidence.
                let is_shown =
                    |severity: &Severity| *severity > finding.severity || found.is_some();
                let severity =
                    verified.severity.filter(|it| is_shown(it) && !finding.origin.is_detector());
                let named = verified
                    .same_as
                    .as_deref()
                    .and_then(|id| case.record.find(id.trim_matches('`')).ok());
                let moved_to = found
                    .as_ref()
                    .zip(scope)
                    .filter(|(_, it)| !finding.is_as_quoted && it.digest == finding.scope);
                What::Confirmed {
                    severity: severity.unwrap_or(finding.severity),
                    same_as: named.filter(|id| case.neighbours.iter().any(|other| other.id == *id)),
                    offset: moved_to
                        .map(|(found, scope)| found.place.line.saturating_sub(scope.first_line())),
                }
            }
        };
        let mut event = ledger::Event::new(what, by, &reason);
        let quoted = found.as_ref().zip(scope).map(|(it, scope)| Support {
            path: it.place.path.clone(),
            scope: scope.digest.clone(),
        });
        // A confirmation needs no other code while its own is in sight, so edits there cost no call.
        let only_confirms =
            matches!(event.what, What::Confirmed { severity, .. } if severity >= finding.severity);
        let is_lost = finding.place.as_ref().is_none_or(|_| !finding.is_as_quoted);
        event.rests_on.extend(quoted.filter(|_| !only_confirms || is_lost));
        let is_edited =
            case.record.ledger.claim(&case.id).is_some_and(|claim| claim.scope != finding.scope);
        let was_confirmed = case
            .record
            .ledger
            .events(&case.id)
            .iter()
            .any(|it| matches!(it.what, What::Confirmed { .. }));
        if event.what == What::Refuted && (is_edited || was_confirmed) {
            let place =
                if is_edited { finding.place.as_ref() } else { found.as_ref().map(|it| &it.place) };
            event = event.with_editor(editor(self.run, self.subject, self.sources, place)?);
        }
        Ok(Ok(event))
    }

    /// Whether the claim's file or function is gone, or never was there, so that no code can show it wrong.
    fn has_no_code_left(&self, case: &Case, finding: &Finding) -> Result<bool> {
        let Some(claim) = case.record.ledger.claim(&case.id) else { return Ok(false) };
        let Some(place) = &finding.place else { return Ok(true) };
        let source = self.sources.head_or_empty(&place.path)?;
        let is_function_gone =
            claim.function.as_ref().is_some_and(|name| source.scopes().named(name).is_none());
        Ok(!finding.is_as_quoted && (source.line_count() == 0 || is_function_gone))
    }

    /// Asks for a verdict, and runs the test that the verifier wrote, if it wrote one.
    fn ask(
        &self,
        case: &mut Case,
        finding: &Finding,
        models: &[String],
    ) -> Stopped<Answer<Verified>> {
        let (Some(claim), Some(judgement)) =
            (case.record.ledger.claim(&case.id), case.record.judgement(&case.id))
        else {
            return Ok(Err(Failure::Unavailable(format!("{} is not in the ledger", case.id))));
        };
        let (dismissal, neighbours) = (judgement.dismissal, case.neighbours.as_slice());
        let question =
            Question { claim, finding, dismissal, neighbours, objection: case.objection };
        let wants_a_test =
            case.objection.is_none() && finding.repro.as_ref().is_none_or(|it| !it.is_current);
        let tree = wants_a_test.then(|| self.tree_for(finding)).flatten();
        let (variant, site, system) = match &tree {
            Some(tree) => (Variant::Default, tree.site(), format!("{SYSTEM}\n{PROVER}")),
            None => (Variant::Review, Site::Change(self.sources.change.clone()), SYSTEM.to_owned()),
        };
        let job = Job {
            step: "swarm",
            role: Role::Verifier.name(),
            scope: finding.location(),
            variant,
            thinking: Some(Variant::Review.thinking()),
            site,
            system: &system,
            shared: &question.code(self.instructions, self.sources)?,
            own: &question.text(),
        };
        let answer = self.run.dispatcher.ask::<Verified>(&job, models);
        if let Ok(Answer { value: verified, .. }) = &answer
            && verified.verdict != Verdict::Refuted
            && let Some(command) = &verified.repro_command
            && let Some(test) = tree.map(|tree| tree.capture())
        {
            let shown = match test {
                Ok(test) => self.prover().reproduce(command, &test)?,
                Err(error) => Err(Unshown::Stopped(error.into())),
            };
            match shown {
                Ok(repro) => self.record_failure(case, finding, &repro, Some(repro.clone()))?,
                // A failing test would outweigh this verdict, so without the test it does not count.
                Err(Unshown::Stopped(failure)) => return Ok(Err(failure)),
                Err(reason) => self.run.recorder.note(format!(
                    "the verifier's test for {} proves nothing: {reason}",
                    finding.id
                )),
            }
        }
        Ok(answer)
    }

    fn may_test(&self, finding: &Finding) -> bool {
        deserves_a_test(finding)
            && finding.reserved_for.is_none()
            && !self.run.skip_checks
            && self.run.has_sandbox()
    }

    fn tree_for(&self, finding: &Finding) -> Option<AgentTree<'_>> {
        let open = || AgentTree::open(self.run, self.subject.trust, &self.sources.change.head);
        let opened = self.may_test(finding).then(open)?;
        opened
            .map_err(|error| {
                self.run.recorder.note(format!("verifiers could write no tests: {error}"))
            })
            .ok()
    }

    fn prover(&self) -> Prover<'_> {
        Prover { run: self.run, trust: self.subject.trust }
    }

    fn record_failure(
        &self,
        case: &mut Case,
        finding: &Finding,
        repro: &Repro,
        new: Option<Repro>,
    ) -> Result<()> {
        let suggestion_passes =
            self.prover().suggestion_passes(finding, repro, &self.sources.change.head)?;
        let what = What::TestFailed { test: new.map(Box::new), suggestion_passes };
        case.record.note(&case.id, what, Actor::Shepherd, &repro.command);
        Ok(())
    }

    /// A test says nothing of files that it has not run on. Running it again costs no model call.
    fn test_to_rerun<'f>(&self, finding: &'f Finding) -> Option<&'f Repro> {
        finding.repro.as_ref().filter(|it| {
            self.may_test(finding) && (!it.is_current || finding.proof < ledger::Proof::Reproduced)
        })
    }

    fn rerun_its_test(&self, case: &mut Case) -> Stopped<()> {
        let Some(finding) = case.record.finding(&case.id) else { return Ok(Ok(())) };
        let Some(repro) = self.test_to_rerun(&finding) else { return Ok(Ok(())) };
        match self.prover().retry(repro, &self.sources.change.head)? {
            // It has also failed on these very files, so it is flaky, and shows nothing.
            Trial::Passed if repro.is_current => {}
            Trial::Passed => {
                let passed = ledger::Event::new(
                    What::TestPassed,
                    Actor::Shepherd,
                    "the test that showed it now passes",
                );
                let edited_by =
                    editor(self.run, self.subject, self.sources, finding.place.as_ref())?;
                case.record.append(&case.id, passed.with_editor(edited_by));
            }
            Trial::Failed(_) => self.record_failure(case, &finding, repro, None)?,
            Trial::Stopped(failure) => return Ok(Err(failure)),
            Trial::Inconclusive(_) => {}
        }
        Ok(Ok(()))
    }
}

impl Case<'_> {
    fn new(record: &Record, finding: &Finding, others: &[Finding]) -> Self {
        let mut neighbours: Vec<_> =
            others.iter().filter(|other| may_be_one_bug(finding, other)).cloned().collect();
        // A person's decision is asked about alone.
        neighbours.retain(|_| finding.reserved_for.is_none());
        neighbours.sort_by_key(|other| {
            (finding.same_as.as_ref() != Some(&other.id), distance(finding, other))
        });
        neighbours.truncate(MAX_NEIGHBOURS);
        let twins =
            neighbours.iter().chain([finding]).flat_map(|it| it.same_as.iter().chain([&it.id]));
        Self {
            id: finding.id.clone(),
            record: record.excerpt(&Vec::from_iter(twins)),
            neighbours,
            objection: None,
        }
    }
}
