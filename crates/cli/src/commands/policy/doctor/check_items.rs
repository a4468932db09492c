//! Words what came of trying a check.

use shepherd_repo::Change;
use shepherd_text::{count, shorten, some_of};
use shepherd_toolchain::diagnosis::{Absent, Evidence, Shortfall, some_tests, telling};
use shepherd_toolchain::plan::Planned;
use shepherd_toolchain::{Execution, State};

use super::report::Item;

/// Only a dump of data, such as minified code, is longer.
const LONGEST_LINE: usize = 2_000;

pub(super) fn in_place(check: &Planned, execution: &Execution, evidence: &[Evidence]) -> Item {
    let Planned { name, command, .. } = check;
    let (outcome, plain_hint) = match &execution.state {
        State::Passed => {
            let message = format!("{name}: `{command}` {}", passed(execution));
            return match execution.tests {
                Some(tests) if tests.ran() == 0 => Item::warning(
                    message,
                    Some("no test ran, so it says nothing for a fix".to_owned()),
                ),
                _ => Item::fine(message),
            };
        }
        State::Failed(how) => (
            format!("{how}{}", failed_tests(execution)),
            "nothing in its output points to the sandbox; fix what it reports",
        ),
        State::CouldNotRun(why) if execution.elapsed >= check.timeout => {
            (why.clone(), "give the check a longer `timeout` in the policy")
        }
        State::CouldNotRun(why) if !check.services.is_empty() => (
            format!("could not run: {why}"),
            "install what it needs, or correct its `command` or its `services` in the policy",
        ),
        State::CouldNotRun(why) => (
            format!("could not run: {why}"),
            "install what it needs, or correct its command in the policy",
        ),
    };
    let mut lines = Vec::from_iter(evidence.iter().filter_map(|it| it.line.clone()));
    lines.dedup();
    if lines.is_empty() {
        lines = telling(execution);
    }
    let is_told = |line: &str| match &execution.state {
        State::CouldNotRun(why) => line.ends_with(why) || why.contains(line.trim()),
        _ => false,
    };
    lines.retain(|line| !is_told(line));

    let key = if check.required { name } else { "NAME" };
    let mut hints = Vec::from_iter(evidence.iter().map(|it| it.cause.advice(key)));
    if hints.is_empty() || execution.elapsed >= check.timeout {
        hints.push(plain_hint.to_owned());
    }
    if !check.required {
        hints.push(
            "it is inferred from your files; `shepherd init` writes `checks` that you can edit"
                .into(),
        );
    }
    problem(check, format!("{name}: `{command}` {outcome}{}", quoted(&lines)), &hints)
}

/// What the check `wrote` for git to see, and what the sandbox undid.
pub(super) fn side_effects(check: &Planned, execution: &Execution, wrote: &Change) -> Vec<Item> {
    let undone = execution.undone.iter();
    let mut items =
        Vec::from_iter(undone.map(|it| Item::warning(format!("{}: {it}", check.name), None)));
    if !wrote.files.is_empty() {
        let paths = Vec::from_iter(wrote.files.iter().map(|file| file.path.to_string()));
        let hint = "a check should change no file that git sees: add its reports to .gitignore, \
                    and move a formatter or a generator to `fixes.after`";
        items.push(Item::warning(
            format!("{} wrote {}", check.name, some_of(&paths)),
            Some(hint.into()),
        ));
    }
    items
}

pub(super) fn no_worse(check: &Planned, in_place: &Execution, scratch: &Execution) -> Item {
    let name = &check.name;
    match (&in_place.state, &scratch.state) {
        (State::Passed, _) => Item::fine(format!("{name}: {}", passed(scratch))),
        (_, State::Passed) => Item::warning(
            format!("{name}: {}, unlike in place", passed(scratch)),
            Some("your ignored files or installed packages may differ from a clean copy's, or a test is flaky".into()),
        ),
        _ => Item::warning(format!("{name}: does not pass in a scratch tree either"), None),
    }
}

/// `likely` are those of the `absent` files that something points to.
pub(super) fn worse(
    check: &Planned,
    shortfall: &Shortfall,
    scratch: &Execution,
    likely: &[&Absent],
    absent: &[Absent],
) -> Item {
    let has_failed = shortfall.ending.is_some() || !shortfall.red.is_empty();
    let lines = if has_failed { telling(scratch) } else { Vec::new() };
    let message = format!(
        "{}: does less in a scratch tree, so it cannot vouch for a fix\n{shortfall}{}",
        check.name,
        quoted(&lines)
    );
    let way_out = "have the check's command or the policy's `setup` make it, or commit it";
    let mut hints = Vec::new();
    for is_submodule in [false, true] {
        let paths = likely.iter().copied().filter(|it| it.is_submodule == is_submodule);
        hints.extend(listed(paths).map(|paths| match is_submodule {
            false => {
                format!("likely cause: git ignores {paths}, which a scratch tree lacks; {way_out}")
            }
            true => format!(
                "likely cause: a scratch tree has no files of the submodule {paths}; fetch them \
                 in the policy's `setup`, or leave those tests out"
            ),
        }));
    }
    if hints.is_empty() {
        let others = "a test may be flaky, or depend on the folder's path or on git's history";
        hints.push(listed(absent.iter()).map_or_else(
            || format!("it lacks none of your files, so {others}"),
            |paths| format!("a scratch tree lacks {paths}; if the check needs one, {way_out}. Or else {others}"),
        ));
    }
    problem(check, message, &hints)
}

/// A check that is only inferred holds no run up.
fn problem(check: &Planned, message: String, hints: &[String]) -> Item {
    let item: fn(String, _) -> Item = if check.required { Item::fault } else { Item::warning };
    item(message, Some(hints.join("\n")))
}

fn passed(execution: &Execution) -> String {
    let tests =
        execution.tests.map(|tests| match (count(tests.ran() as usize, "test"), tests.skipped) {
            (ran, 0) => format!(" ({ran})"),
            (ran, skipped) => format!(" ({ran}, and {skipped} skipped)"),
        });
    format!("passed in {:.1} s{}", execution.elapsed.as_secs_f64(), tests.unwrap_or_default())
}

fn failed_tests(execution: &Execution) -> String {
    let red = execution.results.iter().flat_map(|results| results.red());
    let names = Vec::from_iter(red.map(|(name, _)| name.clone()));
    some_tests(&names, "failed").map(|line| format!("\n{line}")).unwrap_or_default()
}

fn quoted(lines: &[String]) -> String {
    lines.iter().map(|line| format!("\n| {}", shorten(line, LONGEST_LINE))).collect()
}

fn listed<'a>(absent: impl Iterator<Item = &'a Absent>) -> Option<String> {
    let paths = Vec::from_iter(absent.map(|it| it.path.display().to_string()));
    (!paths.is_empty()).then(|| some_of(&paths))
}
