//! Runs test commands on the change and on versions of it, all in one tree.

use std::time::{Duration, Instant};

use shepherd_code::mutants;
use shepherd_exec::Ending;
use shepherd_repo::{Change, RepoPath, Snapshot};
use shepherd_toolchain::mutation::{Baseline, Bytecode, Reading};
use shepherd_toolchain::plan::Planned;
use shepherd_toolchain::{Execution, OUTPUT_LIMIT};

use crate::checks;
use crate::run::{Run, Subject};
use crate::scratch::{Author, Limits, MutantTree};

/// A run that takes this many times as long as the tests do, and [`SLACK`] more, hangs.
const PATIENCE: u32 = 3;
const SLACK: Duration = Duration::from_secs(2);

/// Why no further run is made.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Stop {
    OutOfTime,
    /// Shepherd's own failure, which says nothing of the code.
    Failed(String),
}

impl<E: std::error::Error> From<E> for Stop {
    fn from(error: E) -> Self {
        Self::Failed(error.to_string())
    }
}

/// A command that has been seen to pass on the change.
pub(super) struct Stage {
    pub(super) check: Planned,
    pub(super) baseline: Baseline,
    /// How long its last green run took.
    pub(super) pace: Duration,
}

pub(super) struct Runs<'a> {
    run: &'a Run,
    subject: &'a Subject,
    /// The files with nothing broken.
    head: Snapshot,
    author: Author,
    deadline: Option<Instant>,
    tree: Option<MutantTree<'a>>,
    bytecode: Bytecode,
    controls: usize,
}

impl<'a> Runs<'a> {
    pub(super) fn new(
        run: &'a Run,
        subject: &'a Subject,
        head: &Snapshot,
        author: Author,
        deadline: Option<Instant>,
    ) -> shepherd_repo::Result<Self> {
        let (head, bytecode) = (head.clone(), Bytecode::of(head)?);
        Ok(Self { run, subject, head, author, deadline, tree: None, bytecode, controls: 0 })
    }

    /// Runs `check` with nothing broken. It may not be fit to judge a mutant, for a reason.
    pub(super) fn stage(&mut self, check: &Planned) -> Result<Result<Stage, String>, Stop> {
        let (execution, _) = self.execute(check, &self.head.clone(), check.timeout)?;
        let (check, pace) = (check.clone(), execution.elapsed);
        Ok(Baseline::of(&execution).map(|baseline| Stage { check, baseline, pace }))
    }

    /// What the tests make of `files`, in which `source` is not as the change has it.
    pub(super) fn read(
        &mut self,
        stage: &mut Stage,
        source: &RepoPath,
        files: &Snapshot,
    ) -> Result<Reading, Stop> {
        let mut limit = stage.pace * PATIENCE + SLACK;
        let mut seems_to_hang = false;
        loop {
            let (execution, has_timed_out) = self.execute(&stage.check, files, limit)?;
            match stage.baseline.read(&execution, source) {
                Reading::ShowsNothing if has_timed_out && seems_to_hang => {
                    return Ok(Reading::Failed(Vec::new()));
                }
                Reading::ShowsNothing if has_timed_out => {}
                Reading::Passed => {
                    stage.pace = execution.elapsed;
                    return Ok(Reading::Passed);
                }
                reading => return Ok(reading),
            }
            // A long build or a busy machine is no hang. An edit that changes nothing shows which it was.
            let (reading, elapsed) = self.control(stage, source)?;
            if reading != Reading::Passed {
                return Ok(Reading::ShowsNothing);
            }
            // The machine may have been busy for just that run, so a hang has to happen again.
            seems_to_hang = elapsed * 2 <= limit;
            if !seems_to_hang {
                stage.pace = elapsed;
                limit = stage.pace * PATIENCE + SLACK;
            }
        }
    }

    /// What the tests make of a new comment in `source`, and how long they take.
    pub(super) fn control(
        &mut self,
        stage: &Stage,
        source: &RepoPath,
    ) -> Result<(Reading, Duration), Stop> {
        self.controls += 1;
        let same = mutants::touched(&self.head, source, self.controls)?;
        let (execution, _) = self.execute(&stage.check, &same, stage.check.timeout)?;
        Ok((stage.baseline.read(&execution, source), execution.elapsed))
    }

    /// Also says whether the `timeout` passed.
    fn execute(
        &mut self,
        check: &Planned,
        files: &Snapshot,
        timeout: Duration,
    ) -> Result<(Execution, bool), Stop> {
        self.go_on()?;
        let tree = match self.tree.take() {
            Some(tree) => Ok(tree),
            None => {
                MutantTree::open(self.run, self.subject, &self.head, self.author, self.deadline)
            }
        };
        self.go_on()?;
        let tree = self.tree.insert(tree?);
        let check = self.bytecode.next_run(check, &Change::between(&self.head, files)?);
        let recorder = checks::recorder(&check, tree.root(), &self.run.folders);
        let mut recorder = recorder.map_err(|it| Stop::Failed(it.to_string()))?;
        // A test that is cut short looks red, and the user is told which are red on the change.
        if files.tree() != self.head.tree() {
            recorder = recorder.until_a_failure();
        }
        // Code that has lost a guard must not reach anything real, whatever the check is allowed.
        let limits = Limits { timeout, network: false, output_limit: OUTPUT_LIMIT };
        let outcome = tree.run(files, &self.bytecode.folders, &recorder, limits);
        if !outcome.as_ref().is_ok_and(|it| it.ending != Ending::Interrupted) {
            self.go_on()?;
        }
        let outcome = outcome?;
        let execution = recorder.finish(&outcome, &self.run.masker).failing_with_its_tests();
        Ok((execution, outcome.ending == Ending::TimedOut))
    }

    fn go_on(&self) -> Result<(), Stop> {
        if self.run.cancel.is_cancelled() {
            Err(Stop::Failed("interrupted".to_owned()))
        } else if self.deadline.is_some_and(|end| Instant::now() >= end) {
            Err(Stop::OutOfTime)
        } else {
            Ok(())
        }
    }
}
