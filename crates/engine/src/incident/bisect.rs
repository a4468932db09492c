//! Runs the test on the default branch's history, with no model, to name the commit that broke it.

use std::collections::BTreeMap;

use shepherd_ledger::Repro;
use shepherd_repo::{Commit, LogQuery, ObjectId, Snapshot};
use shepherd_text::count;
use shepherd_toolchain::failure::{causes, is_another_failure};

use super::Case;
use crate::base::bisect::{Mark, bounds, next_to_try};
use crate::base::{Event, Result, Trust};
use crate::proof::{Prover, Trial};
use crate::run::Subject;
use crate::runner::Failure;

const MAX_COMMITS: usize = 4_096;
const MAX_TRIALS: usize = 40;
/// How far back to look for a failure that the tip no longer has.
const RECENT_COMMITS: usize = 64;

impl Case<'_> {
    pub(super) fn find_culprit(&mut self, repro: &Repro) -> Result<()> {
        let history = self.history(MAX_COMMITS)?;
        self.run
            .recorder
            .emit(Event::StepStarted { step: "bisect", detail: count(history.len(), "commit") });
        let mut marks = BTreeMap::from([(0, Mark::Bad)]);
        while let Some(next) =
            next_to_try(&marks, history.len()).filter(|_| marks.len() <= MAX_TRIALS)
        {
            let files = self.run.repository.snapshot(&history[next].id)?;
            let mark = match self.trial_on(&files, Trust::Own, repro)? {
                Trial::Passed => Mark::Good,
                Trial::Failed(_, output) if !is_another_failure(&repro.output, &output) => {
                    Mark::Bad
                }
                Trial::Failed(..) | Trial::Inconclusive(_) => Mark::Unknown,
                // A fix can do without the culprit.
                Trial::Stopped(failure) => {
                    self.run.recorder.note(format!("the culprit is not known: {failure}"));
                    return Ok(());
                }
            };
            marks.insert(next, mark);
        }
        let (bad, good) = bounds(&marks);
        let oldest_bad = &history[bad];
        if good != Some(bad + 1) {
            let since = oldest_bad.id.short();
            self.run.recorder.note(format!("no one commit is to blame: the test fails back to {since}, and is not seen to pass just before it"));
            return Ok(());
        }
        (self.incident.culprit, self.incident.culprit_subject) =
            (Some(oldest_bad.id.clone()), Some(oldest_bad.subject().to_owned()));
        if let Some(remote) = self.remote {
            match remote.forge.pull_of_commit(oldest_bad.id.as_str()) {
                Ok(pull) => self.incident.culprit_url = pull.map(|pull| pull.url),
                Err(error) => {
                    self.run
                        .recorder
                        .note(format!("the culprit's pull request is not known: {error}"));
                }
            }
        }
        Ok(())
    }

    /// A commit on which a test that passes now fails as was reported.
    pub(super) fn last_failing_commit(
        &self,
        repro: &Repro,
    ) -> shepherd_repo::Result<Result<Option<ObjectId>, Failure>> {
        let history = self.history(RECENT_COMMITS + 1)?;
        let spread = (0..)
            .map(|power| 1 << power)
            .take_while(|back| *back < history.len())
            .chain([history.len() - 1]);
        let reported =
            self.trouble.commit.iter().filter(|commit| self.run.repository.commit(commit).is_ok());
        for commit in reported
            .chain(spread.map(|back| &history[back].id))
            .filter(|commit| *commit != self.tip)
        {
            // Any test fails on some old commit, so there it must name the very error.
            let is_it = |output: &str| match self.trouble.commit.as_ref() == Some(commit) {
                true => !is_another_failure(&self.trouble.text, output),
                false => !causes(&self.trouble.text).is_disjoint(&causes(output)),
            };
            match self.trial_on(&self.run.repository.snapshot(commit)?, Trust::Own, repro)? {
                Trial::Failed(_, output) if is_it(&output) => return Ok(Ok(Some(commit.clone()))),
                Trial::Failed(..) | Trial::Passed | Trial::Inconclusive(_) => {}
                Trial::Stopped(failure) => return Ok(Err(failure)),
            }
        }
        Ok(Ok(None))
    }

    /// Newest first, and never empty. A merged branch counts as its merge commit.
    fn history(&self, limit: usize) -> shepherd_repo::Result<Vec<Commit>> {
        let query = LogQuery { first_parent: true, limit: Some(limit), ..LogQuery::default() };
        let history = self.run.repository.log(self.tip, &query)?;
        if history.is_empty() {
            return Err(shepherd_repo::Error::Malformed("the default branch's history"));
        }
        Ok(history)
    }

    /// Runs the test on other files than the tip's.
    pub(super) fn trial_on(
        &self,
        other: &Snapshot,
        trust: Trust,
        repro: &Repro,
    ) -> shepherd_repo::Result<Trial> {
        let subject = &Subject { trust, ..self.state.subject.clone() };
        Prover { run: self.run, subject }.elsewhere(repro, &self.state.subject.change.head, other)
    }
}
