//! Runs the tests that verifiers write: when they are new, and again on each new tree.

use shepherd_ledger::{Actor, Event, Finding, Proof, Repro, What};
use shepherd_repo::Result;

use super::{Case, Stopped, Verifiers};
use crate::proof::{Prover, Trial, Unshown};
use crate::review::editor::editor;
use crate::review::ruling::deserves_a_test;
use crate::scratch::AgentTree;

impl Verifiers<'_> {
    pub(super) fn may_test(&self, finding: &Finding) -> bool {
        deserves_a_test(finding)
            && finding.reserved_for.is_none()
            && !self.run.skip_checks
            && self.run.has_sandbox()
    }

    pub(super) fn tree_for(&self, finding: &Finding) -> Option<AgentTree<'_>> {
        let open = || AgentTree::open(self.run, self.subject, &self.sources.change.head);
        let opened = self.may_test(finding).then(open)?;
        opened
            .map_err(|error| {
                self.run.recorder.note(format!("verifiers could write no tests: {error}"))
            })
            .ok()
    }

    fn prover(&self) -> Prover<'_> {
        Prover { run: self.run, subject: self.subject }
    }

    /// Runs `command` on the change, with the test that a verifier wrote in `tree`.
    pub(super) fn run_new_test(
        &self,
        case: &mut Case,
        finding: &Finding,
        command: &str,
        tree: AgentTree,
    ) -> Stopped<()> {
        let written = tree.capture();
        // The test then runs in the same tree, which has the build caches.
        drop(tree);
        let shown = match written {
            Ok(test) => self.prover().reproduce(
                command,
                &test,
                Some(&self.sources.change.base),
                finding.place.as_ref(),
            )?,
            Err(error) => Err(Unshown::Stopped(error.into())),
        };
        match shown {
            Ok(repro) => self.record_failure(case, finding, &repro, Some(repro.clone()))?,
            // A failing test would outweigh this verdict, so without the test it does not count.
            Err(Unshown::Stopped(failure)) => return Ok(Err(failure)),
            Err(reason) => self
                .run
                .recorder
                .note(format!("the verifier's test for {} proves nothing: {reason}", finding.id)),
        }
        Ok(Ok(()))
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

    /// A test can turn green by itself, so it closes a finding only if that code was edited and is run.
    fn record_pass(&self, case: &mut Case, finding: &Finding, repro: &Repro) -> Stopped<()> {
        let (place, mut events) =
            (finding.place.as_ref(), case.record.ledger.events(&case.id).iter());
        let failed = events.rfind(|event| matches!(event.what, What::TestFailed { .. }));
        let counts = match failed.filter(|event| event.scope != finding.scope) {
            Some(_) => self.prover().pass_counts(repro, &self.sources.change.head, place)?,
            None => Ok(false),
        };
        let by_test =
            |what| Event::new(what, Actor::Shepherd, "the test that showed it now passes");
        let event = match counts {
            Ok(true) => by_test(What::TestPassed).with_editor(editor(
                self.run,
                self.subject,
                self.sources,
                place,
            )?),
            Ok(false) => by_test(What::Questioned),
            Err(failure) => return Ok(Err(failure)),
        };
        case.record.append(&case.id, event);
        Ok(Ok(()))
    }

    /// A test says nothing of files that it has not run on. Running it again costs no model call.
    pub(super) fn test_to_rerun<'f>(&self, finding: &'f Finding) -> Option<&'f Repro> {
        finding.repro.as_ref().filter(|it| {
            self.may_test(finding) && (!it.is_current || finding.proof < Proof::Reproduced)
        })
    }

    pub(super) fn rerun_its_test(&self, case: &mut Case) -> Stopped<()> {
        let Some(finding) = case.record.finding(&case.id) else { return Ok(Ok(())) };
        let Some(repro) = self.test_to_rerun(&finding) else { return Ok(Ok(())) };
        match self.prover().retry(repro, &self.sources.change.head)? {
            // It has also failed on these very files, so it is flaky, and shows nothing.
            Trial::Passed if repro.is_current => {}
            Trial::Passed => return self.record_pass(case, &finding, repro),
            Trial::Failed(..) => self.record_failure(case, &finding, repro, None)?,
            Trial::Stopped(failure) => return Ok(Err(failure)),
            Trial::Inconclusive(_) => {}
        }
        Ok(Ok(()))
    }
}
