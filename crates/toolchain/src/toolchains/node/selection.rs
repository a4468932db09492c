//! Calls the runner of a `test` script by itself, on some files.

use shepherd_code::paths::is_named_as_test;
use shepherd_code::shell::{self, Command, Part};
use shepherd_repo::Result;

use super::MANIFEST;
use super::checks::{Scripts, finding_tools};
use crate::conditions::program;
use crate::infer::quote;
use crate::mutation::selection::Selection;

/// Each with the options that make it run the files that follow once, and measure no coverage.
const RUNNERS: [(&str, &str); 3] = [
    ("vitest", "--run --coverage.enabled=false"),
    ("jest", "--coverage=false --runTestsByPath"),
    ("mocha", ""),
];

pub(super) fn select(selection: &Selection<'_>) -> Result<Option<String>> {
    let Selection { check, files, .. } = *selection;
    let Some(tests) = selection.test_words() else { return Ok(None) };
    let scripts = Scripts::of(files, &check.folder)?;
    let texts = [check.command.as_str()].into_iter().chain(scripts.called_by(&check.command));
    let mut commands = texts.flat_map(|text| shell::parse(text).parts);
    let called = commands.find_map(|part| match part {
        Part::Command(command) => from_its_runner(command),
        _ => None,
    });
    // A script may leave the call to a tool of its own.
    let manifest = check.folder.text(files, MANIFEST)?;
    let installed = RUNNERS.iter().find(|(name, _)| manifest.contains(&format!("\"{name}\"")));
    let installed =
        installed.map(|it| Command { words: vec![it.0.to_owned()], assignments: Vec::new() });
    let Some(Command { assignments, words }) = called.or(installed) else { return Ok(None) };
    let mut kept = Vec::from_iter(assignments.iter().map(|it| quote(it)));
    for (at, word) in words.iter().enumerate() {
        let path = check.folder.join(word.trim_end_matches('/'));
        let entry = path.as_ref().map(|path| files.entry(path)).transpose()?.flatten();
        let names_tests = word.contains('*') && !word.starts_with('-')
            || entry.is_some_and(|it| !it.has_content() || is_named_as_test(&it.path));
        let is_verb = at == 0 || at == 1 && words[0] == "bun";
        if is_verb || !names_tests && word != "--coverage" {
            kept.push(quote(word));
        }
    }
    let runner = RUNNERS.iter().find(|it| words.first().is_some_and(|word| program(word) == it.0));
    let (command, options) = (kept.join(" "), runner.map_or("", |it| it.1));
    let tools = finding_tools(&check.folder);
    Ok(Some(selection.instead(&format!("{tools} && env {command} {options} {tests}"))))
}

/// The part of `command` from a test runner on, which leaves out `npx`, `nyc` and the like.
fn from_its_runner(mut command: Command) -> Option<Command> {
    let has = |wanted: &str| command.words.iter().any(|word| word == wanted);
    let start = command.words.iter().position(|word| match program(word) {
        "node" | "tsx" => has("--test"),
        "bun" => has("test") && !has("run"),
        name => RUNNERS.iter().any(|(runner, _)| *runner == name),
    })?;
    command.assignments.extend(
        command.words.drain(..start).filter(|word| {
            word.split_once('=').is_some_and(|(name, _)| shepherd_code::is_name(name))
        }),
    );
    Some(command)
}
