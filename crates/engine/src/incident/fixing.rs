//! Has the cause fixed, by the path that every fix takes.

use shepherd_ledger::{Finding, Fix, Repro};
use shepherd_policy::{Role, Step};
use shepherd_text::quoted;

use super::Case;
use crate::base::Result;
use crate::checks;
use crate::ci::diff_excerpt;
use crate::fix::{Assignment, Attempt, Candidate, Fixer, Handled};
use crate::runner::Failure;

const INSTRUCTIONS: &str = include_str!("prompts/fix.md");

pub(super) enum Repaired {
    Fixed(Box<Candidate>),
    ForAPerson { fix: Option<Box<Fix>>, reason: String },
    Stopped(Failure),
}

impl Case<'_> {
    pub(super) fn repair(&self, finding: &Finding, repro: &Repro) -> Result<Repaired> {
        let Some(ladder) = &self.run.ladder else {
            return Ok(Repaired::Stopped(Failure::Unavailable("no model is set up".to_owned())));
        };
        let assignment = Assignment {
            step: Step::Incident,
            role: Role::Incident,
            id: finding.id.clone(),
            scope: "the cause".to_owned(),
            instructions: INSTRUCTIONS,
            brief: self.brief(repro)?,
            finding: Some(finding),
            repro: Some(repro),
            disputed: false.into(),
        };
        let fixer = Fixer { run: self.run, ladder, state: &self.state, assignment: &assignment };
        let handled = fixer.handle(Vec::new(), |handled| {
            Ok(match handled {
                Handled::Dismissed { .. } => {
                    Attempt::Failed("it dismissed a failure that a test shows".to_owned())
                }
                Handled::Accepted(candidate)
                    if let Some(check) = self.check_not_passed(&candidate)? =>
                {
                    Attempt::Failed(format!("check `{check}` does not pass with its patch"))
                }
                handled => Attempt::Handled(handled),
            })
        })?;
        Ok(match handled {
            Handled::Accepted(candidate) => Repaired::Fixed(candidate),
            Handled::Held(held) => Repaired::ForAPerson {
                reason: held.fix.reasons().join("\n"),
                fix: Some(Box::new(held.fix)),
            },
            Handled::Dismissed { reason, .. } | Handled::Deferred { reason, .. } => {
                Repaired::ForAPerson { fix: None, reason }
            }
            Handled::Stopped(failure) => Repaired::Stopped(failure),
        })
    }

    /// Elsewhere a check may stay red. Here the aim is a default branch that works.
    fn check_not_passed(&self, candidate: &Candidate) -> Result<Option<String>> {
        let mut planned = checks::planned(self.run, &candidate.patch)?.into_iter();
        Ok(planned
            .find(|check| {
                check.required && check.applies && !candidate.fix.checks.contains(&check.name)
            })
            .map(|check| check.name))
    }

    fn brief(&self, repro: &Repro) -> Result<String> {
        let mut text =
            format!("The reported failure:\n{}\n{}", quoted(&self.trouble.text), repro.as_task());
        if let Some(culprit) = &self.incident.culprit {
            let (commit, change) = self.run.repository.show(culprit)?;
            text += &format!(
                "\nThe test passes before this commit, and fails from it on:\n{}{}\n",
                quoted(&self.run.masker.mask(&commit.message)),
                diff_excerpt(self.run, change.into())?
            );
        }
        Ok(text)
    }
}
