//! Takes one finding from verifier to verifier.

use shepherd_agent::Variant;
use shepherd_ledger::{Actor, Finding, Id, Place, Record, What};
use shepherd_policy::{Ladder, Role};
use shepherd_toolchain::dependencies::Dependencies;
use shepherd_toolchain::outputs;
use shepherd_toolchain::ways_to_run_one_test;

use super::{Objection, Stopped, Verifiers};
use crate::review::evidence::evidence;
use crate::review::known::{distance, may_be_one_bug};
use crate::review::question::Question;
use crate::review::ruling::{first_verifiers, second_verifiers};
use crate::review::verdict::{Verdict, Verified};
use crate::runner::{Answer, Failure, Job, Site};

pub(super) const SYSTEM: &str = include_str!("../prompts/verifier.md");
const PROVER: &str = include_str!("../prompts/prover.md");

const MAX_NEIGHBOURS: usize = 5;

/// One finding on its way through the verifiers.
pub(super) struct Case<'a> {
    pub(super) id: Id,
    /// The finding and its neighbours alone, so that cases can run side by side.
    pub(super) record: Record,
    pub(super) neighbours: Vec<Finding>,
    pub(super) objection: Option<&'a Objection>,
    /// The models whose answers decided nothing, each with why.
    pub(super) undecided: Vec<(String, String)>,
    /// What the last verifier could not settle, in its own words.
    pub(super) doubt: Option<String>,
    /// The code that it quoted.
    pub(super) evidence: Option<Place>,
}

impl Case<'_> {
    pub(super) fn of(id: Id, record: Record) -> Self {
        let (neighbours, undecided) = Default::default();
        Self { id, record, neighbours, undecided, objection: None, doubt: None, evidence: None }
    }

    pub(super) fn question<'q>(&'q self, finding: &'q Finding) -> Option<Question<'q>> {
        Some(Question {
            claim: self.record.ledger.claim(&self.id)?,
            finding,
            dismissal: self.record.judgement(&self.id)?.dismissal,
            neighbours: &self.neighbours,
            objection: self.objection,
            doubt: self.doubt.as_deref(),
        })
    }

    pub(super) fn new(record: &Record, finding: &Finding, others: &[Finding]) -> Self {
        let mut neighbours: Vec<_> =
            others.iter().filter(|other| may_be_one_bug(finding, other)).cloned().collect();
        // A person's decision is asked about alone.
        neighbours.retain(|_| finding.reserved_for.is_none() || finding.same_as.is_some());
        neighbours.sort_by_key(|other| {
            (finding.same_as.as_ref() != Some(&other.id), distance(finding, other))
        });
        neighbours.truncate(MAX_NEIGHBOURS);
        let twins =
            neighbours.iter().chain([finding]).flat_map(|it| it.same_as.iter().chain([&it.id]));
        let record = record.excerpt(&Vec::from_iter(twins));
        Self { neighbours, ..Self::of(finding.id.clone(), record) }
    }
}

impl Verifiers<'_> {
    pub(super) fn verify_one(&self, case: &mut Case) -> Stopped<()> {
        if let Err(failure) = self.rerun_its_test(case)? {
            return Ok(Err(failure));
        }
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
            let (mut models, is_only_model) = self.models_for(case, &finding, ladder);
            models.retain(|model| case.undecided.iter().all(|(unsure, _)| unsure != model));
            let answer =
                if models.is_empty() { None } else { Some(self.ask(case, &finding, &models)?) };
            let Answer { value: verified, model } = match answer {
                Some(Ok(answer)) => answer,
                Some(Err(failure)) if failure != Failure::Overflow => return Ok(Err(failure)),
                unanswered => {
                    let last = case.undecided.last().map(|(model, why)| format!("{model} {why}"));
                    let reason = unanswered.and_then(Result::err).map(|it| it.to_string()).or(last);
                    let reason = reason.unwrap_or("no other model could be asked".to_owned());
                    case.record.note(&case.id, What::Undecided, Actor::Shepherd, &reason);
                    break;
                }
            };
            let by = if is_only_model {
                Actor::OnlyModel(model.clone())
            } else {
                Actor::Model(model.clone())
            };
            self.enter(case, &finding, &verified, &case.neighbours.clone(), by)?;
        }
        Ok(Ok(()))
    }

    /// Records a verdict, or else what the next verifier is to know of it.
    pub(super) fn enter(
        &self,
        case: &mut Case,
        finding: &Finding,
        verified: &Verified,
        others: &[Finding],
        by: Actor,
    ) -> shepherd_repo::Result<()> {
        let model = by.to_string();
        let found = evidence(verified, finding, self.sources)?;
        case.evidence = found.as_ref().map(|it| it.place.clone());
        match self.weigh(case, finding, (verified, found), others, by)? {
            Ok(event) => case.record.append(&case.id, event),
            Err(reason) => case.undecided.push((model, reason)),
        }
        case.doubt = (verified.verdict == Verdict::Unsure).then(|| verified.reason.clone());
        Ok(())
    }

    /// The models for the next verdict, and whether that is a second context of the only one there is.
    fn models_for(&self, case: &Case, finding: &Finding, ladder: &Ladder) -> (Vec<String>, bool) {
        let verdicts = case.record.judgement(&case.id).map(|it| it.verdicts).unwrap_or_default();
        let Some(first) = verdicts.iter().find(|verdict| verdict.by != Actor::Shepherd) else {
            let models = match (case.undecided.last(), case.objection) {
                (Some((unsure, _)), _) => ladder.climb(unsure).to_vec(),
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

    /// Asks for a verdict, and runs the test that the verifier wrote, if it wrote one.
    fn ask(
        &self,
        case: &mut Case,
        finding: &Finding,
        models: &[String],
    ) -> Stopped<Answer<Verified>> {
        let Some(question) = case.question(finding) else {
            return Ok(Err(Failure::Unavailable(format!("{} is not in the ledger", case.id))));
        };
        let wants_a_test =
            case.objection.is_none() && finding.repro.as_ref().is_none_or(|it| !it.is_current);
        let tree = wants_a_test.then(|| self.tree_for(finding)).flatten();
        let (variant, site, system) = match &tree {
            Some(tree) => (Variant::Default, tree.site(), format!("{SYSTEM}\n{PROVER}")),
            None => (Variant::Review, Site::Change(self.sources.change.clone()), SYSTEM.to_owned()),
        };
        let mut own = question.text();
        if let (Some(_), Some(place)) = (&tree, &finding.place) {
            own +=
                &ways_to_run_one_test(&Dependencies::of(&self.sources.change.head)?, &place.path);
            own += &outputs::advice(&self.sources.change, self.run.repository.root())?;
        }
        let job = Job {
            step: "swarm",
            role: Role::Verifier.name(),
            scope: finding.location(),
            variant,
            thinking: Some(Variant::Review.thinking()),
            site,
            system: &system,
            shared: &self.code(&[question])?,
            own: &own,
        };
        let answer = self.run.dispatcher.ask::<Verified>(&job, models);
        if let Ok(Answer { value: verified, .. }) = &answer
            && verified.verdict != Verdict::Refuted
            && let Some(command) = &verified.repro_command
            && let Some(tree) = tree
        {
            return Ok(self.run_new_test(case, finding, command, tree)?.and(answer));
        }
        Ok(answer)
    }
}
