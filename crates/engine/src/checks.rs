//! Machine checks: a project's own lint, type, compile and test commands, judged with no model.
//!
//! ```text
//! plan -> run -> complaints -> blame (against the merge base, if need be) -> findings
//! ```
//!
//! A command that gives an [`Execution`] tells something of the code or the machine, even if it
//! could not run. A [`Failure`] is shepherd's own, and may be gone in the next run, so nothing may be
//! concluded from it or remembered.

pub(crate) mod artifacts;
mod bulletin;
mod findings;
mod in_place;
mod patches;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use shepherd_code::sources::Sources;
use shepherd_exec::Tier;
use shepherd_ledger::{CheckResult, CheckStatus, Claim, TestTally};
use shepherd_repo::{Change, RepoPath, Result, Snapshot};
use shepherd_text::shorten;
use shepherd_toolchain::blame::{self, Attribution, Blame, Fault};
use shepherd_toolchain::dependencies::{Dependencies, ignored_but_used};
use shepherd_toolchain::judging::{self, Site, Venue};
use shepherd_toolchain::kept::{Kept, Known, Setting};
use shepherd_toolchain::lanes::lanes;
use shepherd_toolchain::outputs;
use shepherd_toolchain::plan::{Planned, plan};
use shepherd_toolchain::{Execution, Measured, OUTPUT_LIMIT, Recorder, State, TestCount, tidying};

pub use self::bulletin::Bulletin;
pub(crate) use self::findings::from_faults;
pub use self::in_place::InPlace;
pub(crate) use self::patches::behind_a_failure;
pub use self::patches::measure;
pub(crate) use self::patches::try_patch;
use crate::base::{Event, Folders, Trust, parallel};
use crate::run::{Run, Subject};
use crate::runner::Failure;
use crate::scratch::{self, Author, CleanTree, Limits};

/// Judges the change by the checks that it calls for.
pub fn review(
    run: &Run,
    subject: &Subject,
    sources: &Sources,
    bulletin: &Bulletin,
) -> Result<(Vec<CheckResult>, Vec<Claim>)> {
    let change = &subject.change;
    let mut checks = planned(run, change)?;
    checks.iter_mut().for_each(|check| check.applies &= !change.files.is_empty());
    bulletin.begin(&due(run, &checks));
    let is_in_place = !due(run, &checks).is_empty() && runs_in_place(run, subject)?;
    let ignored = match is_in_place {
        true => ignored_but_used(run.repository.root(), change)?,
        false => None,
    };
    let work = |kept: &Kept, head: &mut Scratch, check: &Planned| {
        let (result, faults) = judge(kept, head, check, is_in_place, ignored.as_ref());
        bulletin.post(&result, &faults);
        (result, faults)
    };
    let mut judged =
        on_the_head(run, subject, &due(run, &checks), Round::Whole { is_in_place }, work)
            .into_iter();
    let (mut results, mut found, mut reported) = (Vec::new(), Vec::new(), Vec::new());
    for check in &checks {
        let Some((result, mut faults)) = check.applies.then(|| judged.next()).flatten() else {
            let status =
                if check.applies { CheckStatus::Skipped } else { CheckStatus::NotApplicable };
            results.push(ended(run, result_of(check, status)));
            continue;
        };
        faults.retain(|fault| !reported.iter().any(|known| findings::is_repeat(known, fault)));
        found.extend(findings::from_faults(check, &faults, sources)?);
        reported.extend(faults);
        results.push(result);
    }
    Ok((results, found))
}

/// The user's own change is checked in their working tree, unless tests there would load an old
/// build, or could read a secret file.
fn runs_in_place(run: &Run, subject: &Subject) -> Result<bool> {
    let root = run.repository.root();
    Ok(subject.trust == Trust::WorkingTree
        && InPlace::of(run).exposed_secret().is_none()
        && outputs::are_fresh(&subject.change, root)?)
}

/// Runs one check where the change stands, and decides what the change answers for.
fn judge(
    kept: &Kept,
    head: &mut Scratch,
    check: &Planned,
    is_in_place: bool,
    ignored: Option<&RepoPath>,
) -> (CheckResult, Vec<Fault>) {
    let Scratch { run, subject, .. } = *head;
    let change = &subject.change;
    run.recorder
        .emit(Event::CheckStarted { name: check.name.clone(), command: check.command.clone() });
    let mut base = Scratch::new(run, subject, &change.base, Author::Person);
    let mut cached = true;
    let mut run_at = |check: &Planned, site| {
        if !matches!(site, Site::Base | Site::BaseAgain)
            && let Some(trial) = run.checks_seen.get(check, &change.head, &[Known::Vouched])
        {
            return Ok(trial.execution);
        }
        let execution = kept.or_run(check, site, || {
            cached = false;
            match site {
                Site::Base => Ok(base.measure(check)?.execution),
                Site::BaseAgain => base.run(check),
                Site::Head | Site::HeadAgain if is_in_place => in_place(run, check),
                _ => head.run(check),
            }
        })?;
        if site == if is_in_place { Site::CleanCopy } else { Site::Head } {
            let measured = Measured::new(&check.name, execution.clone());
            run.checks_seen.note(check, &change.head, Known::InScratch, measured);
        }
        Ok::<_, Failure>(execution)
    };
    let judged = judging::judge(check, change, venue(run, is_in_place), &mut run_at);
    let judged = judged.and_then(|(blame, measured)| {
        let ignored = ignored.filter(|_| blame.status == Attribution::Passed);
        let doubt = ignored.map(|path| {
            judging::without_ignored_files(check, path, &measured.execution, &mut run_at)
        });
        Ok((doubt.transpose()?.flatten().unwrap_or(blame), measured))
    });
    let (Blame { status, faults, is_undecided }, measured) = match judged {
        Ok((blame, measured)) => (blame, Some(measured)),
        Err(failure) => (Blame::undecided(failure.to_string(), Vec::new()), None),
    };
    let mut result = CheckResult { cached, ..result_of(check, status_of(status)) };
    result.required |= is_undecided;
    if let Some(mut measured) = measured {
        let trial = run.checks_seen.get(check, &change.head, &[Known::Vouched]);
        measured.is_unhooked |= trial.is_some_and(|trial| trial.is_unhooked);
        let tally = |TestCount { passed, failed, skipped }| TestTally { passed, failed, skipped };
        result.tests = measured.execution.tests.map(tally);
        result.flaky = measured.flaky.iter().take(10).map(|name| shorten(name, 200)).collect();
        if let Some(doubt) = &measured.doubt {
            run.recorder.note(format!("check `{}` {doubt}", check.name));
        }
        run.checks_seen.note(check, &change.head, Known::Reviewed, measured);
    }
    (ended(run, result), faults)
}

fn venue(run: &Run, is_in_place: bool) -> Venue {
    Venue {
        is_in_place,
        is_sandboxed: run.has_sandbox(),
        has_setup: run.team.policy.setup.is_some(),
    }
}

/// Learns what `checks` run in place, where no review of these files has shown it.
fn stand(run: &Run, subject: &Subject, checks: &[&Planned]) {
    on_the_head(run, subject, checks, Round::SomeInPlace, |kept, _, check| {
        // After a failure of ours, the run in a scratch tree that takes its place will report it.
        if let Ok(execution) = kept.or_run(check, Site::Head, || in_place(run, check)) {
            let measured = Measured::new(&check.name, execution);
            run.checks_seen.note(check, &subject.change.head, Known::Reviewed, measured);
        }
    });
}

/// Which of the change's checks run, and where.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Round {
    Whole { is_in_place: bool },
    SomeInPlace,
}

/// Has `work` run `checks` on the change, and then tidies up and stores their results.
fn on_the_head<T: Send>(
    run: &Run,
    subject: &Subject,
    checks: &[&Planned],
    round: Round,
    work: impl Fn(&Kept, &mut Scratch, &Planned) -> T + Sync,
) -> Vec<T> {
    let is_in_place = round != Round::Whole { is_in_place: false };
    let change = &subject.change;
    let (began, place) = (SystemTime::now(), KeepingPlace::of(run, subject));
    let kept = Kept::open(place.setting(is_in_place), checks);
    let head = || Scratch::new(run, subject, &change.head, Author::Person);
    let done = tidying(run.repository.root(), if is_in_place { checks } else { &[] }, || {
        in_lanes(run, subject, is_in_place, checks, head, |head, check| work(&kept, head, check))
    });
    if is_in_place && !checks.is_empty() {
        let are_all = round != Round::SomeInPlace && kept.runs() == checks.len();
        // This only spares the user a stale review, so a failure must not lose the checks' results.
        let _ =
            artifacts::record(run, change, (began, are_all), |paths| head().writing(checks, paths));
    }
    kept.close();
    done
}

/// Where results about one change are kept, and what they depend on besides its files.
pub(crate) struct KeepingPlace<'a> {
    run: &'a Run,
    change: &'a Change,
    folder: PathBuf,
    context: String,
}

impl<'a> KeepingPlace<'a> {
    pub(crate) fn of(run: &'a Run, subject: &'a Subject) -> Self {
        let setup = run.team.policy.setup.as_ref().map(|setup| &setup.value);
        let branches = (&run.default_branch_name, &subject.base_branch);
        let context =
            (subject.trust, setup, branches, run.default_branch.as_ref().map(Snapshot::tree));
        let (folder, context) = (run.folders.state.join("checks"), format!("{context:?}"));
        Self { run, change: &subject.change, folder, context }
    }

    pub(crate) fn setting(&self, is_in_place: bool) -> Setting<'_> {
        Setting {
            folder: &self.folder,
            repository: &self.run.repository,
            sandbox: &self.run.sandbox,
            change: self.change,
            is_in_place,
            context: &self.context,
            is_fresh: self.run.rerun_checks,
        }
    }
}

/// Does `work` for each check, side by side where it can, with the `trees` of the check's lane.
fn in_lanes<S, T: Send>(
    run: &Run,
    subject: &Subject,
    is_in_place: bool,
    checks: &[&Planned],
    trees: impl Fn() -> S + Sync,
    work: impl Fn(&mut S, &Planned) -> T + Sync,
) -> Vec<T> {
    // Each lane has its own scratch tree, and filling one would cost more than it saves.
    let is_bare = || {
        let needs = Dependencies::of(&subject.change.head);
        run.team.policy.setup.is_none()
            && needs.is_ok_and(|it| it.installed_in(run.repository.root()).is_empty())
    };
    // Only the full sandbox gives each command its own ports, and has nothing to put back after it.
    let lanes =
        match checks.len() > 1 && run.sandbox.tier() == Tier::Full && (is_in_place || is_bare()) {
            true => lanes(checks),
            false => vec![Vec::from_iter(0..checks.len())],
        };
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    let done = parallel::map(lanes, cores, |lane| {
        let mut trees = trees();
        Vec::from_iter(lane.into_iter().map(|at| (at, work(&mut trees, checks[at]))))
    });
    BTreeMap::from_iter(done.into_iter().flatten()).into_values().collect()
}

fn due<'a>(run: &Run, checks: &'a [Planned]) -> Vec<&'a Planned> {
    checks.iter().filter(|check| check.applies && !run.skip_checks).collect()
}

fn in_place(run: &Run, check: &Planned) -> Result<Execution, Failure> {
    within_budget(run, check, |check| InPlace::of(run).run_untidily(check))
}

fn result_of(check: &Planned, status: CheckStatus) -> CheckResult {
    CheckResult::new(check.name.clone(), check.command.clone(), check.required, status)
}

fn ended(run: &Run, result: CheckResult) -> CheckResult {
    run.recorder.emit(Event::CheckEnded(result.clone()));
    result
}

/// Runs a command that a model wrote on exactly `files`, for [`repro`].
pub fn run_command(
    run: &Run,
    subject: &Subject,
    files: &Snapshot,
    command: &str,
) -> Result<Execution, Failure> {
    run_command_with(run, subject, files, command, "")
}

/// The same, with more `variables`, as `export` takes them.
pub(crate) fn run_command_with(
    run: &Run,
    subject: &Subject,
    files: &Snapshot,
    command: &str,
    variables: &str,
) -> Result<Execution, Failure> {
    let check = Planned::running(&run.team.policy, "repro_command", command);
    let mut check = scratch::conditions(run, subject, Some(command))?.applied_to(check);
    // Rust then names a test before it can kill the process, and says whose code a panic came through.
    check
        .command
        .insert_str(0, &format!("export RUST_TEST_THREADS=1 RUST_BACKTRACE=1 {variables}; "));
    Scratch::new(run, subject, files, Author::Model).run(&check)
}

/// What `check` prints on the change, and whether the change answers for a failure.
pub(crate) fn blame(
    run: &Run,
    subject: &Subject,
    check: &Planned,
    author: Author,
) -> Result<(String, CheckStatus), Failure> {
    let change = &subject.change;
    let execution = Scratch::new(run, subject, &change.head, author).run(check)?;
    let on_base = || Scratch::new(run, subject, &change.base, Author::Person).run(check);
    let status = blame::assign(check, change, &execution, on_base)?.status;
    Ok((execution.output, status_of(status)))
}

/// A scratch tree of one snapshot, opened when the first check needs it.
struct Scratch<'a> {
    run: &'a Run,
    subject: &'a Subject,
    files: &'a Snapshot,
    author: Author,
    /// Or why this machine cannot make one of these files.
    tree: Option<Result<CleanTree<'a>, String>>,
}

impl<'a> Scratch<'a> {
    fn new(run: &'a Run, subject: &'a Subject, files: &'a Snapshot, author: Author) -> Self {
        Self { run, subject, files, author, tree: None }
    }

    /// Runs `check` unless this run has done so on these files.
    fn measure(&mut self, check: &Planned) -> Result<Measured, Failure> {
        if let Some(known) = self.run.checks_seen.get(check, self.files, &[Known::InScratch]) {
            return Ok(known);
        }
        let measured = Measured::new(&check.name, self.run(check)?);
        self.run.checks_seen.note(check, self.files, Known::InScratch, measured.clone());
        Ok(measured)
    }

    /// Those of `paths` that one of `checks` writes here. A name may hold a time, so its
    /// digits are not compared.
    fn writing(&mut self, checks: &[&Planned], mut paths: Vec<RepoPath>) -> Vec<RepoPath> {
        let mut written = Vec::new();
        for check in checks {
            let _ = self.run(check);
            let Some(Ok(tree)) = &self.tree else { break };
            written.extend(tree.capture().into_iter().flat_map(|it| it.files).map(|it| it.path));
        }
        let form = |path: &RepoPath| path.to_str_lossy().replace(|c: char| c.is_ascii_digit(), "");
        paths.retain(|path| written.iter().any(|it| form(it) == form(path)));
        paths
    }

    fn run(&mut self, check: &Planned) -> Result<Execution, Failure> {
        let Self { run, subject, files, author, .. } = *self;
        let masked = |error: &scratch::Error| run.masker.mask(&error.to_string()).into_owned();
        within_budget(run, check, |check| {
            let opened = match self.tree.take() {
                Some(opened) => opened,
                None => match CleanTree::open(run, subject, files, author) {
                    Err(error) if error.is_our_own() => return Err(error.into()),
                    opened => opened.map_err(|error| masked(&error)),
                },
            };
            let tree = match self.tree.insert(opened) {
                Ok(tree) => tree,
                Err(reason) => return Ok(Execution::not_run(&*reason)),
            };
            let limits = Limits {
                timeout: check.timeout,
                network: check.network,
                output_limit: OUTPUT_LIMIT,
            };
            let recorder = recorder(check, tree.root(), &run.folders)?;
            let outcome = tree.run_recorded(&recorder, limits)?;
            Ok(recorder.finish(&outcome, &run.masker).failing_with_its_tests())
        })
    }
}

pub(crate) fn recorder<'a>(
    check: &'a Planned,
    root: &Path,
    folders: &Folders,
) -> Result<Recorder<'a>, Failure> {
    Recorder::new(check, root, &folders.cache).map_err(|error| {
        Failure::Unavailable(format!("cannot write in {}: {error}", folders.cache.display()))
    })
}

/// Has `execute` run the check for no longer than the run has left.
fn within_budget(
    run: &Run,
    check: &Planned,
    execute: impl FnOnce(&Planned) -> Result<Execution, Failure>,
) -> Result<Execution, Failure> {
    const SPENT: &str =
        "the run's time limit has passed; `budget.minutes` in the policy allows more";
    let left = || run.time_left();
    let is_spent = || left().is_some_and(|left| left.is_zero());
    if is_spent() {
        return Err(Failure::BudgetSpent(SPENT.to_owned()));
    }
    let timeout = left().map_or(check.timeout, |left| left.min(check.timeout));
    let execution = execute(&Planned { timeout, ..check.clone() })?;
    run.log_command(&check.name, &check.command, &execution);
    for note in &execution.undone {
        run.recorder.note(format!("check `{}`: {note}", check.name));
    }
    match execution.state {
        State::CouldNotRun(_) if run.cancel.is_cancelled() => Err(Failure::Interrupted),
        State::CouldNotRun(_) if is_spent() => Err(Failure::BudgetSpent(SPENT.to_owned())),
        _ => Ok(execution),
    }
}

/// The checks that `change` calls for under the run's policy.
pub(crate) fn planned(run: &Run, change: &Change) -> Result<Vec<Planned>> {
    plan(&run.team.policy, run.default_branch.as_ref(), change)
}

fn status_of(attribution: Attribution) -> CheckStatus {
    match attribution {
        Attribution::Passed => CheckStatus::Passed,
        Attribution::Failed(reason) => CheckStatus::Failed(reason),
        Attribution::BrokenBefore(reason) => CheckStatus::BrokenBefore(reason),
        Attribution::CouldNotRun(reason) => CheckStatus::CouldNotRun(reason),
    }
}
