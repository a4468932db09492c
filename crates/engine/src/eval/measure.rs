//! Reviews every case under every configuration, within one budget, and keeps what is finished.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use serde_json::json;
use shepherd_code::sources::Sources;
use shepherd_ledger::{Record, missing_from_review};
use shepherd_policy::Role;
use shepherd_repo::{Change, Repository};
use shepherd_text::{Digest, one_line, some_of};

use super::case::{Loaded, Location};
use super::judge::{self, Judge, Ruling};
use super::results::{Attempt, CaseResult, Reported, Results, Reviewed, Reviews, Side};
use super::score::{Choice, Configuration, Score};
use super::store::Store;
use crate::base::{Call, Error, Event, Result, Trust};
use crate::report::Cost;
use crate::review::{self, Preview};
use crate::run::{Run, Subject};
use crate::runner::Failure;

/// Assembles a new run on a repository, which may spend so many dollars.
pub type StartRun<'a> = Box<dyn Fn(Repository, f64) -> Run + 'a>;

/// A result, or why the review is pending.
type Finished<T> = Result<Result<T, String>>;

pub struct Evaluation<'a> {
    /// Gives the repository, the cancellation and the progress display. It calls no model.
    pub run: &'a Run,
    pub cases: &'a [Loaded],
    /// One for each configuration.
    pub starts: Vec<StartRun<'a>>,
    pub judge: Option<Judge<'a>>,
    /// For all reviews and judgements together.
    pub usd: f64,
    /// Nothing is taken from an earlier evaluation.
    pub is_fresh: bool,
}

/// What an evaluation has done so far.
#[derive(Default)]
struct Progress {
    calls: Vec<Call>,
    notes: BTreeSet<String>,
    /// What this evaluation has stored, which even a fresh one uses again.
    stored: HashSet<Digest>,
    /// Why a configuration is given up, by its index. `None` is the judge.
    down: BTreeMap<Option<usize>, String>,
}

impl Evaluation<'_> {
    /// Fails if a configuration has no model to run on.
    pub fn configurations(&self) -> Result<Vec<Configuration>> {
        let describe = |start: &StartRun| {
            let run = start(self.run.repository.clone(), self.usd);
            match run.ladder.as_ref().filter(|_| run.has_model()) {
                Some(it) => {
                    Ok(Configuration { ladder: it.rungs().to_vec(), depth: run.depth.to_string() })
                }
                None => Err(Error::Refused {
                    problem: "no model is set up".to_owned(),
                    hint: "`shepherd doctor` says how to set one up".to_owned(),
                }),
            }
        };
        self.starts.iter().map(describe).collect()
    }

    /// Shows `visit` what each review that is still to be made would send, with its
    /// configuration's index and its run.
    pub fn preview(&self, mut visit: impl FnMut(usize, &Run, &Preview)) -> Result<()> {
        let (progress, mut seen) = (Progress::default(), HashSet::new());
        let changes = self.cases.iter().flat_map(|it| it.sides()).map(|(_, change, _)| change);
        for change in changes {
            for (index, start) in self.starts.iter().enumerate() {
                let (run, key) = self.prepare(start, change, self.usd)?;
                if run.cancel.is_cancelled() {
                    return Err(shepherd_repo::Error::Interrupted.into());
                }
                if self.stored::<Reviewed>(&key, &progress)?.is_none() && seen.insert(key) {
                    let models = run.models_for(&Role::Router);
                    let window =
                        models.iter().find_map(|it| run.dispatcher.context_window(it).ok());
                    let sources = Sources::new(Arc::clone(change), run.masker.clone());
                    visit(
                        index,
                        &run,
                        &review::preview(
                            &sources,
                            &run.team,
                            run.depth,
                            window.unwrap_or(u64::MAX),
                        )?,
                    );
                }
            }
        }
        Ok(())
    }

    /// Takes one case at a time through every configuration, so that they can be compared
    /// wherever the budget ends.
    pub fn measure(&self) -> Result<Results> {
        let configurations = self.configurations()?;
        let (mut progress, mut cases) = (Progress::default(), Vec::new());
        for (number, loaded) in (1..).zip(self.cases) {
            let mut reviews = Vec::new();
            for (index, configuration) in configurations.iter().enumerate() {
                let mut attempts = Vec::new();
                for (side, change, bug) in loaded.sides() {
                    let label =
                        format!("case {number} of {}, {side}, {configuration}", self.cases.len());
                    let finished = match self.review(index, change, label, &mut progress)? {
                        Ok(reviewed) => self.mark(reviewed, loaded, side, &bug, &mut progress)?,
                        pending => pending,
                    };
                    attempts.push(
                        finished
                            .map_or_else(|reason| Attempt::Pending { reason }, Attempt::Reviewed),
                    );
                }
                let mut attempts = attempts.into_iter();
                reviews.extend(
                    attempts.next().map(|culprit| Reviews { culprit, fix: attempts.next() }),
                );
            }
            cases.push(CaseResult { case: loaded.case.clone(), reviews });
        }
        let scores = configurations.iter().cloned().enumerate();
        Ok(Results {
            configurations: scores.map(|(index, it)| Score::of(it, index, &cases)).collect(),
            choice: Choice::among(&configurations, &cases),
            judge: self.judge.as_ref().map(|judge| judge.model.clone()),
            spent: Cost::of(&progress.calls),
            notes: self.run.recorder.notes().into_iter().chain(progress.notes).collect(),
            cases,
        })
    }

    /// A run that knows nothing later than `change`, and the key under which its review is kept.
    fn prepare(&self, start: &StartRun, change: &Change, usd: f64) -> Result<(Run, Digest)> {
        let head =
            change.head_commit.as_ref().ok_or(shepherd_repo::Error::Malformed("a commit"))?;
        let mut run = start(self.run.repository.as_of(head), usd);
        // Today's instruction files may well warn of the very bug.
        run.default_branch = Some(change.base.clone());
        // Today's commands say little of old code, and the same for every configuration.
        run.skip_checks = true;
        let inputs = review::inputs(&run, change)?;
        let key = json!([env!("CARGO_PKG_VERSION"), head, inputs, run.depth.to_string()]);
        Ok((run, Digest::of([key.to_string()])))
    }

    fn review(
        &self,
        index: usize,
        change: &Arc<Change>,
        label: String,
        progress: &mut Progress,
    ) -> Finished<Reviewed> {
        let (run, key) = self.prepare(&self.starts[index], change, self.left(progress))?;
        if let Some(reviewed) = self.stored(&key, progress)? {
            return Ok(Ok(reviewed));
        }
        if let Some(reason) = self.obstacle(Some(index), progress) {
            return Ok(Err(reason));
        }
        run.recorder.emit(Event::StepStarted { step: "eval", detail: label });
        // With an empty record and no dismissals, nothing of the user's ledger is read or written.
        let mut record = Record::default();
        let ended = review::review(
            &run,
            &Subject::new(Arc::clone(change), Trust::Own),
            &mut record,
            |_, _| None,
        );
        let calls = run.recorder.calls();
        let cost = Cost::of(&calls);
        progress.calls.extend(calls);
        let stand_ins = run.recorder.notes().into_iter().filter(|note| note.contains("fell back"));
        progress.notes.extend(stand_ins);
        // Another model's findings, in its place, would be no measure of this configuration.
        if let Some(reason) = failed_model(&run) {
            progress.down.insert(Some(index), reason.clone());
            return Ok(Err(reason));
        }
        if let Some(review) = &mut record.review {
            review.checks.clear();
        }
        let missing = match ended {
            Ok(()) => missing_from_review(&record, change.head.tree().as_str()),
            Err(error @ (Error::Refused { .. } | Error::Repo(_))) => vec![error.to_string()],
            Err(error) => return Err(error),
        };
        if !missing.is_empty() {
            return Ok(Err(self
                .obstacle(Some(index), progress)
                .unwrap_or_else(|| some_of(&missing))));
        }
        let standing = record.findings().into_iter().filter(|finding| finding.is_unresolved());
        let reviewed = Reviewed { findings: standing.map(Reported::of).collect(), cost };
        Store::of(self.run).put(&key, &reviewed)?;
        progress.stored.insert(key);
        Ok(Ok(reviewed))
    }

    /// Marks the first finding on the `bug`'s lines that the judge lets stand.
    fn mark(
        &self,
        mut reviewed: Reviewed,
        loaded: &Loaded,
        side: Side,
        bug: &[Location],
        progress: &mut Progress,
    ) -> Finished<Reviewed> {
        for finding in reviewed.findings.iter_mut().filter(|finding| finding.is_on(bug)) {
            let question = judge::question(self.run, loaded, side, finding)?;
            if let Some((judge, question)) = self.judge.as_ref().zip(question) {
                match self.ruling(judge, loaded, &question, progress)? {
                    Ok(ruling) => finding.struck_out = ruling.struck_out,
                    Err(reason) => return Ok(Err(reason)),
                }
            }
            finding.hit = finding.struck_out.is_none();
            if finding.hit {
                break;
            }
        }
        Ok(Ok(reviewed))
    }

    fn ruling(
        &self,
        judge: &Judge,
        loaded: &Loaded,
        question: &str,
        progress: &mut Progress,
    ) -> Finished<Ruling> {
        let key = Digest::of([&judge.model, judge::SYSTEM, question]);
        if let Some(ruling) = self.stored(&key, progress)? {
            return Ok(Ok(ruling));
        }
        if let Some(reason) = self.obstacle(None, progress) {
            return Ok(Err(reason));
        }
        let run = (judge.start)(self.run.repository.clone(), self.left(progress));
        let ruling = judge::ask(&run, &judge.model, loaded, question);
        progress.calls.extend(run.recorder.calls());
        if let Err(why) = run.dispatcher.context_window(&judge.model) {
            progress
                .down
                .insert(None, format!("the judge, {}, is unavailable: {why}", judge.model));
        }
        if let Ok(ruling) = &ruling {
            Store::of(self.run).put(&key, ruling)?;
            progress.stored.insert(key);
        }
        let reason = |failure: Failure| {
            self.obstacle(None, progress).unwrap_or_else(|| format!("not judged: {failure}"))
        };
        Ok(ruling.map_err(reason))
    }

    fn stored<T: serde::de::DeserializeOwned>(
        &self,
        key: &Digest,
        progress: &Progress,
    ) -> Result<Option<T>> {
        let may_use = !self.is_fresh || progress.stored.contains(key);
        if may_use { Store::of(self.run).get(key) } else { Ok(None) }
    }

    fn left(&self, progress: &Progress) -> f64 {
        (self.usd - Cost::of(&progress.calls).usd).max(0.0)
    }

    /// Why nothing more is asked of a configuration, or of the judge.
    fn obstacle(&self, of: Option<usize>, progress: &Progress) -> Option<String> {
        if self.run.cancel.is_cancelled() {
            Some(Failure::Interrupted.to_string())
        } else if self.left(progress) <= 0.0 {
            Some(format!("the budget of ${} is spent; --max-usd sets it", self.usd))
        } else {
            progress.down.get(&of).cloned()
        }
    }
}

/// Names a model that was set up and then failed for good during the run.
fn failed_model(run: &Run) -> Option<String> {
    let ladder = run.ladder.as_ref()?;
    let models = ladder.rungs().iter().chain(ladder.pins().values().map(|pin| &pin.value));
    models.filter(|model| run.dispatcher.is_set_up(model)).find_map(|model| {
        let why = run.dispatcher.context_window(model).err()?;
        Some(format!("{model} is unavailable: {}", one_line(&why)))
    })
}

impl Loaded {
    /// The changes to review, each with the lines on which a finding would be about the bug.
    fn sides(&self) -> Vec<(Side, &Arc<Change>, Vec<Location>)> {
        let fix = self.fix.iter().map(|(_, fix)| {
            let written = fix.files.iter().filter(|file| !shepherd_code::is_test(&file.path));
            let written = written.map(|file| Location {
                path: file.path.clone(),
                lines: file.changed_ranges().into_iter().flatten().collect(),
            });
            (Side::Fix, fix, written.collect())
        });
        [(Side::Culprit, &self.culprit, self.case.locations())].into_iter().chain(fix).collect()
    }
}
