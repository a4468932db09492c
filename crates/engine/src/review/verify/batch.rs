//! Has one verifier judge the lesser claims of one file together.

use shepherd_agent::Variant;
use shepherd_ledger::{Actor, Finding, Severity};
use shepherd_policy::Role;
use shepherd_repo::{RepoPath, Result};
use shepherd_text::count;

use super::Verifiers;
use super::case::{Case, SYSTEM};
use crate::review::question::Question;
use crate::review::ruling::first_verifiers;
use crate::review::verdict::{Verdicts, Verified};
use crate::runner::{Answer, Job, Site};

const SEVERAL: &str = include_str!("../prompts/several.md");
/// With more, each gets less of the verifier's attention.
const MAX_CLAIMS: usize = 8;

/// Groups the cases that one verifier can take, in the order of their first.
pub(super) fn group(cases: Vec<Case>) -> Vec<Vec<Case>> {
    let mut groups: Vec<(_, Vec<Case>)> = Vec::new();
    for case in cases {
        let key = key(&case);
        let has_room =
            |it: &&mut (_, Vec<_>)| key.is_some() && it.0 == key && it.1.len() < MAX_CLAIMS;
        match groups.iter_mut().find(has_room) {
            Some((_, group)) => group.push(case),
            None => groups.push((key, vec![case])),
        }
    }
    groups.into_iter().map(|(_, group)| group).collect()
}

/// Its file, and whether it is personal. `None` if it needs a verifier of its own.
fn key(case: &Case) -> Option<(RepoPath, bool)> {
    let (finding, judgement) = (case.record.finding(&case.id)?, case.record.judgement(&case.id)?);
    let claim = case.record.ledger.claim(&case.id)?;
    let is_plain = case.record.ledger.worst_severity(&case.id)? < Severity::High
        && (claim.origin.is_reviewer() || claim.is_guess)
        && finding.awaits_verifier()
        && finding.reserved_for.is_none()
        && finding.repro.is_none()
        && judgement.verdicts.is_empty();
    is_plain.then_some((finding.place?.path, claim.origin.is_personal()))
}

impl Verifiers<'_> {
    /// A claim that this leaves undecided, for whatever reason, is still due and is then asked alone.
    pub(super) fn verify_together(&self, cases: &mut [Case]) -> Result<()> {
        let findings: Vec<_> = cases.iter().filter_map(|it| it.record.finding(&it.id)).collect();
        let Some(Answer { value: verdicts, model }) = self.ask_together(cases, &findings)? else {
            return Ok(());
        };
        for (number, (case, finding)) in (1..).zip(cases.iter_mut().zip(&findings)) {
            let Some(verified) = verdicts.on(number) else { continue };
            let by_number = verified.same_as.as_ref().and_then(|it| {
                findings.get(
                    it.to_lowercase()
                        .trim_start_matches("claim")
                        .trim()
                        .parse::<usize>()
                        .ok()?
                        .checked_sub(1)?,
                )
            });
            let same_as = by_number.map(|it| it.id.to_string()).or(verified.same_as.clone());
            let mut others = findings.clone();
            others.retain(|other| other.origin.is_reviewer() && finding.origin.is_reviewer());
            others.extend(case.neighbours.clone());
            let verified = Verified { same_as, ..verified.clone() };
            self.enter(case, finding, &verified, &others, Actor::Model(model.clone()))?;
        }
        Ok(())
    }

    fn ask_together(
        &self,
        cases: &[Case],
        findings: &[Finding],
    ) -> Result<Option<Answer<Verdicts>>> {
        let (Some(ladder), Some(place), 2..) =
            (&self.run.ladder, findings.first().and_then(|it| it.place.as_ref()), cases.len())
        else {
            return Ok(None);
        };
        // No claim gets a weaker verifier for being in company.
        let models = findings.iter().map(|finding| first_verifiers(finding, ladder));
        let models = models.max_by_key(|it| it.first().and_then(|model| ladder.rung_of(model)));

        let is_outside = |other: &&Finding| findings.iter().all(|it| it.id != other.id);
        let neighbours: Vec<Vec<_>> = cases
            .iter()
            .map(|it| it.neighbours.iter().filter(is_outside).cloned().collect())
            .collect();
        let questions = cases.iter().zip(findings).zip(&neighbours).filter_map(
            |((case, finding), neighbours)| {
                Some(Question { neighbours, ..case.question(finding)? })
            },
        );
        let questions: Vec<_> = questions.collect();
        let numbered = (1..).zip(&questions).map(|(number, question)| {
            format!("\nClaim {number}, with the id {}\n{}", question.finding.id, question.text())
        });
        let job = Job {
            step: "swarm",
            role: Role::Verifier.name(),
            scope: format!("{} in {}", count(cases.len(), "finding"), place.path),
            variant: Variant::Review,
            thinking: Some(Variant::Review.thinking()),
            site: Site::Change(self.sources.change.clone()),
            system: SYSTEM,
            shared: &self.code(&questions)?,
            own: &format!("{SEVERAL}{}", numbered.collect::<String>()),
        };
        Ok(self.run.dispatcher.ask_about(cases.len(), &job, &models.unwrap_or_default()).ok())
    }
}
