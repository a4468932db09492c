//! Tries each check on the working tree, as a local review runs it, and then in a scratch tree,
//! where fixes and pull requests are judged.

use std::path::Path;
use std::time::{Duration, Instant};

use shepherd_engine::base::Trust;
use shepherd_engine::checks::{InPlace, measure};
use shepherd_engine::run::{Run, Subject};
use shepherd_engine::scratch::{Author, CleanTree};
use shepherd_repo::{Change, Snapshot};
use shepherd_toolchain::diagnosis::{self, Absent, Evidence, Machine, Sandboxed, Shortfall};
use shepherd_toolchain::plan::{Planned, plan_all};
use shepherd_toolchain::{Execution, State};

use super::check_items;
use super::report::{Item, Report};
use crate::environment::Environment;
use crate::failure::Failure;
use crate::heartbeat::Heartbeat;
use crate::terminal::inert;

struct Trial<'a> {
    run: &'a Run,
    subject: Subject,
    environment: &'a Environment,
}

/// `change` is the local one, whose head is the working tree.
pub(super) fn try_each(
    run: &Run,
    policy_files: &Snapshot,
    change: Change,
    environment: &Environment,
    report: &mut Report,
) -> Result<(), Failure> {
    let trial =
        Trial { run, subject: Subject::new(change.into(), Trust::WorkingTree), environment };
    let planned = plan_all(&run.team.policy, policy_files)?;
    let setup = run.team.policy.setup.as_ref().map(|setup| &setup.value);
    let mut has_trees = true;
    if setup.is_some() || !planned.is_empty() {
        // Opening a tree runs the policy's `setup`, unless an earlier success still stands.
        let opened = while_waiting("scratch tree", || trial.open_tree().map(drop));
        has_trees = opened.is_ok();
        match (setup, opened) {
            _ if run.cancel.is_cancelled() => return Ok(()),
            (Some(command), Ok(())) => {
                report
                    .add("setup", [Item::fine(format!("`{command}` works in a scratch tree"))])?;
            }
            (Some(_), Err(error)) => {
                let hint = "it must work in a fresh clone; correct `setup` in the policy";
                report.add("setup", [Item::fault(error, Some(hint.into()))])?;
            }
            (None, Ok(())) => {}
            (None, Err(error)) => report.add("scratch", [Item::fault(error, None)])?,
        }
    }
    if planned.is_empty() {
        let hint = "name your lint and test commands under `checks` in the policy";
        return report.add(
            "checks",
            [Item::warning("none is named, and no manifest implies one", Some(hint.into()))],
        );
    }
    for check in planned.iter().take_while(|_| !run.cancel.is_cancelled()) {
        trial.try_check(check, has_trees, report)?;
    }
    Ok(())
}

impl Trial<'_> {
    fn files(&self) -> &Snapshot {
        &self.subject.change.head
    }

    fn open_tree(&self) -> Result<CleanTree<'_>, shepherd_engine::scratch::Error> {
        CleanTree::open(self.run, &self.subject, self.files(), Author::Person)
    }

    fn try_check(
        &self,
        check: &Planned,
        has_trees: bool,
        report: &mut Report,
    ) -> Result<(), Failure> {
        let Self { run, subject, .. } = self;
        let not_started = |failure: &dyn std::fmt::Display| {
            [Item::fault(format!("{} could not start: {failure}", check.name), None)]
        };
        if InPlace::of(run).exposed_secret().is_some() {
            let measured = while_waiting(&format!("{}, in a scratch tree", check.name), || {
                measure(run, subject, std::slice::from_ref(check), self.files(), Author::Person)
            });
            return match measured {
                Ok(measured) => report.add(
                    "scratch",
                    measured.iter().map(|it| check_items::in_place(check, &it.execution, &[])),
                ),
                Err(failure) => report.add("scratch", not_started(&failure)),
            };
        }
        // Listed first, since what the check itself writes cannot be what it misses.
        let untracked = diagnosis::untracked(run.repository.root(), self.files())?;
        let before = run.repository.working_snapshot()?.0;
        let in_place = match while_waiting(&check.name, || InPlace::of(run).run(check)) {
            _ if run.cancel.is_cancelled() => return Ok(()),
            Ok(execution) => execution,
            Err(failure) => return report.add("checks", not_started(&failure)),
        };
        let written = Change::between(&before, &run.repository.working_snapshot()?.0)?;
        report.add(
            "checks",
            [check_items::in_place(check, &in_place, &self.causes(check, &in_place))],
        )?;
        report.add("checks", check_items::side_effects(check, &in_place, &written))?;

        // Only `setup` could give a scratch tree a tool that is missing here.
        let is_hopeless = matches!(in_place.state, State::CouldNotRun(_))
            && (run.team.policy.setup.is_none() || in_place.elapsed >= check.timeout);
        if is_hopeless || !has_trees {
            return Ok(());
        }
        let measured = while_waiting(&format!("{}, in a scratch tree", check.name), || {
            measure(run, subject, std::slice::from_ref(check), self.files(), Author::Person)
        });
        match measured.as_deref() {
            _ if run.cancel.is_cancelled() => Ok(()),
            Ok([scratch, ..]) => {
                let item = self.compare(check, [&in_place, &scratch.execution], &untracked)?;
                report.add("scratch", [item])
            }
            Ok([]) => Ok(()),
            Err(failure) => report.add("scratch", not_started(failure)),
        }
    }

    fn compare(
        &self,
        check: &Planned,
        runs @ [in_place, scratch]: [&Execution; 2],
        untracked: &[Absent],
    ) -> Result<Item, Failure> {
        let Some(shortfall) = Shortfall::between(in_place, scratch) else {
            return Ok(check_items::no_worse(check, in_place, scratch));
        };
        let checkout = self.run.repository.root();
        let absent =
            self.open_tree().map(|tree| diagnosis::absent_from(tree.root(), checkout, untracked));
        let absent = absent.unwrap_or_default();
        let likely = diagnosis::likely_missed(&absent, &shortfall, runs, self.files())?;
        Ok(check_items::worse(check, &shortfall, scratch, &likely, &absent))
    }

    fn causes(&self, check: &Planned, execution: &Execution) -> Vec<Evidence> {
        if execution.state == State::Passed {
            return Vec::new();
        }
        let view = self.run.sandbox.view(&InPlace::of(self.run).confinement(check)).ok();
        let sight = view.as_ref().map(|view| |path: &Path| view.sight(path));
        let sandbox = view.as_ref().zip(sight.as_ref());
        let machine = Machine {
            root: self.run.repository.root(),
            home: &self.environment.home,
            variables: &self.environment.variables,
            sandbox: sandbox.map(|(view, sight)| Sandboxed { sight, variables: &view.env }),
        };
        diagnosis::causes(check, execution, &machine)
    }
}

/// A check may take minutes, so the user is shown which one is running.
fn while_waiting<T>(name: &str, run: impl FnOnce() -> T) -> T {
    let spinner = indicatif::ProgressBar::new_spinner().with_message(inert(name).into_owned());
    spinner.enable_steady_tick(Duration::from_millis(100));
    let heartbeat = spinner.is_hidden().then(Heartbeat::on_stderr);
    heartbeat.iter().for_each(|it| it.working_on(name.to_owned(), Instant::now()));
    let result = run();
    spinner.finish_and_clear();
    result
}
