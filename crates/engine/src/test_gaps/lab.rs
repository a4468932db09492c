//! Decides which tests to run on a version of the change, and what has been shown of it.
//!
//! Any test that has passed twice may catch a mutant. A mutant survives only a run of every test
//! that can reach its file, by a command that is seen to notice edits to that file.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use shepherd_code::mutants;
use shepherd_repo::{Change, RepoPath, Snapshot};
use shepherd_toolchain::kept::Known;
use shepherd_toolchain::mutation::{self, Baseline, Reading, Suites};
use shepherd_toolchain::plan::Planned;

use super::runs::{Runs, Stage, Stop};
use crate::run::{Run, Subject};
use crate::scratch::Author;

/// The nearest tests are run first only if they take less than this share of the time that all do.
const WORTH_A_RUN: f64 = 0.75;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Fate {
    Caught(Catch),
    Survived,
    /// It does not build, or keeps tests from running.
    ShowsNothing,
    NotTried(String),
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Catch {
    pub(super) command: String,
    /// Empty after a hang, or if the runner names none.
    pub(super) tests: Vec<String>,
}

/// One check that runs tests, and is green.
struct Suite {
    whole: Stage,
    near: Option<Stage>,
    /// The same tests with nothing else of the check's script.
    alone: Option<Stage>,
    /// All of its tests have passed twice.
    is_steady: bool,
    sight: BTreeMap<RepoPath, Sight>,
    /// The files in which its nearest tests (`true`), or all of them, let a comment pass.
    controlled: BTreeSet<(RepoPath, bool)>,
}

/// Which of a suite's commands notices edits to a file.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Sight {
    Alone,
    Whole,
    Neither,
}

/// Why no verdict can be had.
enum Obstacle {
    Stop(Stop),
    /// It holds for the files that one suite reaches, and follows the suite's name.
    Unfit(String),
}

impl<E: Into<Stop>> From<E> for Obstacle {
    fn from(stop: E) -> Self {
        Self::Stop(stop.into())
    }
}

pub(super) struct Lab<'a> {
    run: &'a Run,
    change: &'a Change,
    suites: Suites,
    /// By their places in `suites`, once they have been run.
    known: BTreeMap<usize, Result<Suite, String>>,
    /// Whether the tests notice when all the code that is like a file is spoiled.
    load_the_tree: BTreeMap<RepoPath, bool>,
    time: Option<Duration>,
    runs: Runs<'a>,
}

impl<'a> Lab<'a> {
    /// For the head of `change`, whose tests are the nearest.
    pub(super) fn new(
        run: &'a Run,
        subject: &'a Subject,
        change: &'a Change,
        suites: Suites,
        author: Author,
        time: Option<Duration>,
    ) -> shepherd_repo::Result<Self> {
        let deadline = time.and_then(|time| Instant::now().checked_add(time));
        let runs = Runs::new(run, subject, &change.head, author, deadline)?;
        let (known, load_the_tree) = Default::default();
        Ok(Self { run, change, suites, known, load_the_tree, time, runs })
    }

    pub(super) fn has_a_baseline(&self) -> bool {
        !self.known.is_empty()
    }

    /// What becomes of `files`, which are the change's but for `source`.
    pub(super) fn try_files(&mut self, source: &RepoPath, files: &Snapshot) -> Result<Fate, Stop> {
        let reaching = self.suites.reaching(source, &self.change.head)?;
        if reaching.is_empty() {
            return Ok(Fate::NotTried(format!("no command is known to run tests of {source}")));
        }
        let (mut is_loaded, mut unfit) = (false, None);
        for at in reaching {
            match self.with_suite(at, |suite, runs, head| suite.read(runs, head, source, files))? {
                Ok(None) => {}
                Ok(Some(Reading::Passed)) => is_loaded = true,
                Ok(Some(Reading::ShowsNothing)) => return Ok(Fate::ShowsNothing),
                Ok(Some(Reading::Failed(tests))) => {
                    let command = self.suites.checks[at].command.clone();
                    return Ok(Fate::Caught(Catch { command, tests }));
                }
                Err(reason) => unfit = unfit.or(Some(reason)),
            }
        }
        Ok(match unfit {
            Some(reason) => Fate::NotTried(reason),
            None if is_loaded => Fate::Survived,
            None => self.of_a_file_that_no_test_loads(source)?,
        })
    }

    /// That is a gap, unless the tests run some other copy of the code.
    fn of_a_file_that_no_test_loads(&mut self, source: &RepoPath) -> Result<Fate, Stop> {
        let head = &self.change.head;
        if mutants::is_compiled(source) {
            return Ok(Fate::NotTried(format!("the tests' command does not build {source}")));
        }
        if !self.load_the_tree.contains_key(source) {
            let paths = Vec::from_iter(head.entries()?.into_iter().map(|entry| entry.path));
            let is_alike =
                |it: &&RepoPath| mutants::is_product(it) && mutants::are_of_a_family(it, source);
            let files = mutants::spoiled(head, paths.iter().filter(is_alike))?;
            let mut is_sure = !mutation::is_named_by_a_test(source, head)?;
            for at in self.suites.reaching(source, head)? {
                let read = |suite: &mut Suite, runs: &mut Runs, _: &Snapshot| {
                    Ok(runs.read(&mut suite.whole, source, &files)? != Reading::Passed)
                };
                is_sure = is_sure || self.with_suite(at, read)? == Ok(true);
            }
            self.load_the_tree.insert(source.clone(), is_sure);
        }
        Ok(match self.load_the_tree.get(source) {
            Some(true) => Fate::Survived,
            _ => {
                Fate::NotTried(format!("the tests seem to run a copy or an old build of {source}"))
            }
        })
    }

    /// The change's new and edited tests, if no test fails with its other code put back.
    pub(super) fn pass_without_change(&mut self) -> Result<Vec<String>, Stop> {
        let change = self.change;
        let (tests, mut names) = (mutants::changed_tests(change)?, BTreeSet::new());
        let is_tidying = tests.iter().all(|it| !it.is_new) && mutants::may_only_refactor(change)?;
        if tests.is_empty() || is_tidying || shepherd_guard::changes_only_tests(change)? {
            return Ok(Vec::new());
        }
        let old = shepherd_guard::new_tests_on_old_code(change)?;
        let edited = Change::between(&old, &change.head)?.files.into_iter().map(|file| file.path);
        // With several, one that the tests load is enough to show that they run this tree's code.
        let mut sources = Vec::from_iter(edited.filter(mutants::is_product));
        sources.dedup_by(|a, b| mutants::are_of_a_family(a, b));
        for source in &sources {
            for at in self.suites.reaching(source, &change.head)? {
                let read = |suite: &mut Suite, runs: &mut Runs, head: &Snapshot| {
                    let own = tests
                        .iter()
                        .flat_map(|it| suite.whole.baseline.names_of(&it.file, &it.name));
                    let own = Vec::from_iter(own);
                    // One of them that fails, or does not build, says all that there is to say.
                    let passes = own.is_empty()
                        || suite.near_reading(runs, source, &old)? == Reading::Passed
                            && runs.read(&mut suite.whole, source, &old)? == Reading::Passed;
                    let is_seen = passes
                        && !own.is_empty()
                        && suite.sight(runs, head, source)? != Sight::Neither;
                    Ok(passes.then_some((own, is_seen)))
                };
                match self.with_suite(at, read)? {
                    Ok(Some((own, true))) => names.extend(own),
                    Ok(Some((own, false))) if own.is_empty() => {}
                    Ok(Some((own, false)))
                        if self.of_a_file_that_no_test_loads(source)? == Fate::Survived =>
                    {
                        names.extend(own)
                    }
                    _ => return Ok(Vec::new()),
                }
            }
        }
        Ok(names.into_iter().collect())
    }

    /// Does `work` with a suite, or says why the suite cannot be relied on.
    fn with_suite<T>(
        &mut self,
        at: usize,
        work: impl FnOnce(&mut Suite, &mut Runs<'a>, &Snapshot) -> Result<T, Obstacle>,
    ) -> Result<Result<T, String>, Stop> {
        let check = self.suites.checks[at].clone();
        let suite = match self.known.remove(&at) {
            Some(Err(reason)) => Err(Obstacle::Unfit(reason)),
            Some(Ok(suite)) => Ok(suite),
            None => self.start(&check),
        };
        let done = suite.and_then(|mut suite| {
            let done = work(&mut suite, &mut self.runs, &self.change.head);
            self.known.insert(at, Ok(suite));
            done
        });
        match done {
            Ok(done) => Ok(Ok(done)),
            Err(Obstacle::Stop(stop)) => Err(stop),
            Err(Obstacle::Unfit(reason)) => {
                let told = format!("check `{}` {reason}", check.name);
                self.known.insert(at, Err(reason));
                Ok(Err(told))
            }
        }
    }

    fn start(&mut self, check: &Planned) -> Result<Suite, Obstacle> {
        let head = &self.change.head;
        // The review's own run of the check counts as one, and may spare us ours.
        let reviewed = self.run.checks_seen.get(check, head, &[Known::Reviewed]);
        if let Some(reviewed) = &reviewed {
            Baseline::of(&reviewed.execution).map_err(Obstacle::Unfit)?;
            if self.time.is_some_and(|time| reviewed.execution.elapsed > time) {
                return Err(Obstacle::Unfit("takes longer than `test_gaps.seconds`".to_owned()));
            }
        }
        let whole = self.runs.stage(check)?.map_err(|why| match check.network {
            true => Obstacle::Unfit(format!("{why} (a mutant gets no network)")),
            false => Obstacle::Unfit(why),
        })?;
        let mut tried = |check: Option<Planned>| -> Result<_, Stop> {
            Ok(check.map(|check| self.runs.stage(&check)).transpose()?.and_then(Result::ok))
        };
        let alone = tried(mutation::all_tests_alone(check, &whole.baseline, head)?)?
            .filter(|alone| alone.baseline.covers(&whole.baseline));
        let near = mutation::nearest_tests(check, &whole.baseline, self.change)?;
        let near = tried(near.filter(|it| alone.as_ref().is_none_or(|alone| alone.check != *it)))?;
        let covers = |stage: &Stage| stage.baseline.covers(&whole.baseline);
        let is_steady = reviewed.is_some() || alone.is_some() || near.as_ref().is_some_and(covers);
        let all = alone.as_ref().unwrap_or(&whole).pace;
        let near = near.filter(|near| near.pace < all.mul_f64(WORTH_A_RUN) && !covers(near));
        let (sight, controlled) = Default::default();
        let mut suite = Suite { whole, near, alone, is_steady, sight, controlled };
        if suite.near.is_none() {
            suite.make_sure_it_is_steady(&mut self.runs)?;
        }
        Ok(suite)
    }
}

impl Suite {
    /// `None` if none of its tests loads `source`.
    fn read(
        &mut self,
        runs: &mut Runs,
        head: &Snapshot,
        source: &RepoPath,
        files: &Snapshot,
    ) -> Result<Option<Reading>, Obstacle> {
        if self.sight.get(source) == Some(&Sight::Neither) {
            return Ok(None);
        }
        let mut reading = self.near_reading(runs, source, files)?;
        let mut stage_sees = if self.alone.is_some() { Sight::Alone } else { Sight::Whole };
        if reading == Reading::Passed {
            reading = runs.read(self.alone.as_mut().unwrap_or(&mut self.whole), source, files)?;
        }
        if reading == Reading::Passed {
            match self.sight(runs, head, source)? {
                Sight::Neither => return Ok(None),
                // The script has a step that builds what the tests load.
                Sight::Whole if stage_sees == Sight::Alone => {
                    (reading, stage_sees) =
                        (runs.read(&mut self.whole, source, files)?, Sight::Whole);
                }
                Sight::Whole | Sight::Alone => {}
            }
        }
        if let Reading::Failed(tests) = &reading {
            self.sight.entry(source.clone()).or_insert(stage_sees);
            let is_near =
                |test: &String| self.near.as_ref().is_some_and(|it| it.baseline.has_passed(test));
            let is_near = tests.iter().any(is_near);
            if !is_near {
                self.make_sure_it_is_steady(runs)?;
            }
            if !tests.is_empty() && self.controlled.insert((source.clone(), is_near)) {
                let all = self.alone.as_ref().filter(|_| stage_sees == Sight::Alone);
                let stage = self.near.as_ref().filter(|_| is_near).or(all).unwrap_or(&self.whole);
                // A test of a checksum, or of a clean checkout, would catch every mutant.
                if let (Reading::Failed(_), _) = runs.control(stage, source)? {
                    return Err(Obstacle::Unfit(format!(
                        "fails even on a new comment in {source}"
                    )));
                }
            }
        }
        Ok(Some(reading))
    }

    /// With no nearest tests, all of them pass.
    fn near_reading(
        &mut self,
        runs: &mut Runs,
        source: &RepoPath,
        files: &Snapshot,
    ) -> Result<Reading, Stop> {
        self.near.as_mut().map_or(Ok(Reading::Passed), |near| runs.read(near, source, files))
    }

    fn sight(
        &mut self,
        runs: &mut Runs,
        head: &Snapshot,
        source: &RepoPath,
    ) -> Result<Sight, Stop> {
        if let Some(known) = self.sight.get(source) {
            return Ok(*known);
        }
        let spoiled = mutants::spoiled(head, [source])?;
        let mut sight = Sight::Neither;
        for (stage, name) in
            [(self.alone.as_mut(), Sight::Alone), (Some(&mut self.whole), Sight::Whole)]
        {
            if let Some(stage) = stage
                && runs.read(stage, source, &spoiled)? != Reading::Passed
            {
                sight = name;
                break;
            }
        }
        self.sight.insert(source.clone(), sight);
        Ok(sight)
    }

    fn make_sure_it_is_steady(&mut self, runs: &mut Runs) -> Result<(), Obstacle> {
        if !self.is_steady {
            let again = runs.stage(&self.whole.check)?;
            let flaky = |why| Obstacle::Unfit(format!("is flaky: it passed once, and then {why}"));
            (self.whole.pace, self.is_steady) = (again.map_err(flaky)?.pace, true);
        }
        Ok(())
    }
}
