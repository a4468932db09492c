//! Has each finding checked by models that did not see the review, until the ledger asks no more.

mod batch;
mod case;
mod testing;
mod weighing;

use std::collections::{BTreeMap, BTreeSet};

use shepherd_code::sources::Sources;
use shepherd_ledger::{Actor, Finding, Id, Place, Record, Severity, What};
use shepherd_repo::Result;
use shepherd_text::count;

use self::case::Case;
use super::known::Dismissal;
use super::reviewers::Reads;
use crate::base::{Event, parallel};
use crate::prompt::instructions::Instruction;
use crate::run::{Run, Subject};
use crate::runner::Failure;

const AT_ONCE: usize = 6;
/// Each of these needs a scratch tree, and may build the project in it.
const TEST_WRITERS_AT_ONCE: usize = 2;

pub(crate) struct Verifiers<'a> {
    pub(super) run: &'a Run,
    pub(super) subject: &'a Subject,
    pub(super) sources: &'a Sources,
    pub(super) instructions: &'a [Instruction],
    /// What the reviewer of each new claim read with its tools.
    pub(super) reads: BTreeMap<Id, Reads>,
    pub(super) dismissals: Vec<Dismissal>,
}

/// A fixer's or a person's case against a claim.
pub(crate) struct Objection {
    pub(crate) by: Actor,
    pub(crate) reason: String,
}

/// What verifiers made of an [`Objection`].
pub(crate) struct Settled {
    /// An excerpt, with their verdicts.
    pub(crate) record: Record,
    /// The code that the last of them quoted.
    pub(crate) evidence: Option<Place>,
}

/// Why a finding is still due. The review is then pending, and the next run asks again.
type Stopped<T> = Result<Result<T, Failure>>;

impl<'a> Verifiers<'a> {
    pub(crate) fn new(
        run: &'a Run,
        subject: &'a Subject,
        sources: &'a Sources,
        instructions: &'a [Instruction],
    ) -> Self {
        Self { run, subject, sources, instructions, reads: BTreeMap::new(), dismissals: Vec::new() }
    }

    /// Verifies those of the findings that are `chosen` and due.
    pub(crate) fn verify(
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
            // The worst first, so that a budget that runs out has gone to them.
            cases.sort_by_key(|case| std::cmp::Reverse(case.0));
            for least in [Severity::Critical, Severity::High, Severity::Nit] {
                let tier: Vec<_> = cases.extract_if(.., |case| case.0 >= least).collect();
                let width =
                    if tier.iter().any(|case| case.1) { TEST_WRITERS_AT_ONCE } else { AT_ONCE };
                let groups = batch::group(tier.into_iter().map(|(.., case)| case).collect());
                for group in parallel::map(groups, width, |group| self.verify_group(group)) {
                    for (case, ended) in group? {
                        record.rejoin(case.record);
                        record.locate(&case.id, self.sources)?;
                        if let Err(failure) = ended {
                            let note = format!("not every finding was verified: {failure}");
                            self.run.recorder.note(note);
                            stopped.insert(case.id);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn verify_group<'c>(
        &self,
        mut cases: Vec<Case<'c>>,
    ) -> Result<Vec<(Case<'c>, Result<(), Failure>)>> {
        self.verify_together(&mut cases)?;
        let alone = |mut case| self.verify_one(&mut case).map(|ended| (case, ended));
        cases.into_iter().map(alone).collect()
    }

    /// Has verifiers, the top rung first, weigh a case against a finding.
    pub(crate) fn settle(
        &self,
        record: &Record,
        id: &Id,
        objection: &Objection,
    ) -> Stopped<Settled> {
        let mut record = record.excerpt(&[id]);
        record.note(id, What::Questioned, objection.by.clone(), &objection.reason);
        let mut case = Case { objection: Some(objection), ..Case::of(id.clone(), record) };
        let ended = self.verify_one(&mut case)?;
        Ok(ended.map(|()| Settled { record: case.record, evidence: case.evidence }))
    }
}
