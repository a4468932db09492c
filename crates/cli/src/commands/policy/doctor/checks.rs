//! Tries each check on the working tree, as a local review would run it.

use std::time::Duration;

use shepherd_engine::base::Trust;
use shepherd_engine::checks::InPlace;
use shepherd_engine::run::{Run, Subject};
use shepherd_engine::scratch::{Author, CleanTree};
use shepherd_repo::{Change, Snapshot};
use shepherd_text::shorten;
use shepherd_toolchain::plan::Planned;
use shepherd_toolchain::{Execution, State};

use super::report::{Item, Report};
use crate::failure::Failure;
use crate::terminal::inert;

const OUTPUT_LINES: usize = 8;
const OUTPUT_LINE_CHARS: usize = 200;

pub(super) fn try_each(
    run: &Run,
    policy_files: &Snapshot,
    report: &mut Report,
) -> Result<(), Failure> {
    if let Some(setup) = &run.team.policy.setup {
        report.add(
            "setup",
            [while_waiting("setup", || try_setup(run, &setup.value, policy_files))],
        )?;
    }
    let planned = shepherd_toolchain::plan::plan_all(&run.team.policy, policy_files)?;
    if planned.is_empty() {
        let hint = "name your lint and test commands under `checks` in the policy";
        return report.add(
            "checks",
            [Item::warning("none is named, and no manifest implies one", Some(hint.into()))],
        );
    }
    let in_place = InPlace::of(run);
    for check in &planned {
        let execution = while_waiting(&check.name, || in_place.run(check));
        if run.cancel.is_cancelled() {
            break;
        }
        let item = match execution {
            Ok(execution) => item(check, &execution),
            Err(failure) => Item::fault(format!("{} could not start: {failure}", check.name), None),
        };
        report.add("checks", [item])?;
    }
    Ok(())
}

/// Opening a scratch tree runs the policy's `setup`, unless an earlier success still stands.
fn try_setup(run: &Run, command: &str, files: &Snapshot) -> Item {
    let opened = Change::between(files, files).map_err(Into::into).and_then(|unchanged| {
        CleanTree::open(run, &Subject::new(unchanged.into(), Trust::Own), files, Author::Person)
    });
    match opened {
        Ok(_) => Item::fine(format!("`{command}` works in a scratch tree")),
        Err(error) => Item::fault(
            error,
            Some("it must work in a fresh clone; correct `setup` in the policy".into()),
        ),
    }
}

/// A check may take minutes, so a terminal shows which one is running.
fn while_waiting<T>(name: &str, run: impl FnOnce() -> T) -> T {
    let spinner = indicatif::ProgressBar::new_spinner().with_message(inert(name).into_owned());
    spinner.enable_steady_tick(Duration::from_millis(100));
    let result = run();
    spinner.finish_and_clear();
    result
}

fn item(check: &Planned, execution: &Execution) -> Item {
    let Planned { name, command, .. } = check;
    let (outcome, hint) = match &execution.state {
        State::Passed => {
            return Item::fine(format!(
                "{name}: `{command}` passed in {:.1} s",
                execution.elapsed.as_secs_f64()
            ));
        }
        State::Failed(how) => (
            how.clone(),
            "mend what it reports. If it fails only here, the sandbox may be withholding \
             something: `network: true` gives a check the network",
        ),
        State::CouldNotRun(why) if execution.elapsed >= check.timeout => {
            (why.clone(), "give the check a longer `timeout` in the policy")
        }
        State::CouldNotRun(why) if check.required => (
            format!("could not run: {why}"),
            "install what it needs, or correct its command in the policy",
        ),
        State::CouldNotRun(why) => (
            format!("could not run: {why}"),
            "it is inferred from your files; install what it needs, or name your own `checks` \
             with `shepherd init`",
        ),
    };
    let is_news = |line: &&str| !outcome.contains(line.trim());
    let lines: Vec<_> = execution.output.lines().filter(is_news).collect();
    let last = lines.iter().skip(lines.len().saturating_sub(OUTPUT_LINES));
    let output: String =
        last.map(|line| format!("\n| {}", shorten(line, OUTPUT_LINE_CHARS))).collect();
    let message = format!("{name}: `{command}` {outcome}{output}");
    // A check that is only inferred holds no run up.
    if check.required {
        Item::fault(message, Some(hint.into()))
    } else {
        Item::warning(message, Some(hint.into()))
    }
}
