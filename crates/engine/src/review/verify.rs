//! Has each finding checked by models that did not see the review, until the ledger asks no more.

mod case;
mod testing;
mod weighing;

use std::collections::BTreeSet;

use shepherd_code::sources::Sources;
use shepherd_ledger::{Actor, Finding, Id, Record, Severity, What};
use shepherd_repo::Result;
use shepherd_text::count;

use self::case::Case;
use crate::base::{Event, parallel};
use crate::prompt::instructions::Instruction;
use crate::run::{Run, Subject};
use crate::runner::Failure;

const AT_ONCE: usize = 6;
/// Each of these needs a scratch tree, and may build the project in it.
const TEST_WRITERS_AT_ONCE: usize = 2;

pub(crate) struct Verifiers<'a> {
    pub(crate) run: &'a Run,
    pub(crate) subject: &'a Subject,
    pub(crate) sources: &'a Sources,
    pub(crate) instructions: &'a [Instruction],
}

/// Why a finding is still due. The review is then pending, and the next run asks again.
type Stopped<T> = Result<Result<T, Failure>>;

impl Verifiers<'_> {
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
}
