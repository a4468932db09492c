//! Whether a check's own word is enough for a patch.

use std::collections::HashSet;

use shepherd_code::Versions;
use shepherd_code::shell::{self, Part};
use shepherd_code::syntax::Language;
use shepherd_repo::{Change, FileChange, Result};

use crate::complaints::{self, Complaint, Kind};
use crate::plan::Planned;
use crate::{Execution, State};

/// A check is taken to read the code, and not to run it, if its name or each of its commands has one of these.
const STATIC: [&str; 26] = [
    "lint",
    "format",
    "fmt",
    "style",
    "types",
    "typecheck",
    "compile",
    "vet",
    "biome",
    "black",
    "clippy",
    "compileall",
    "eslint",
    "flake8",
    "gofmt",
    "isort",
    "mypy",
    "oxlint",
    "prettier",
    "pylint",
    "pyright",
    "ruff",
    "rustfmt",
    "shellcheck",
    "staticcheck",
    "tsc",
];

/// Whether `patch` turned a lint, compile or format check green. That takes diagnostics on each
/// patched file from a check that says it is one, or a patch that changes only layout.
pub fn is_mechanical(
    check: &Planned,
    before: &Execution,
    after: &Execution,
    patch: &Change,
) -> Result<bool> {
    let is_turned = matches!(before.state, State::Failed(_)) && after.state == State::Passed;
    if !is_turned || before.tests.is_some() || after.tests.is_some() {
        return Ok(false);
    }
    let complaints = complaints::read(&before.output);
    if !complaints.is_empty() {
        let is_lint = |it: &Complaint| it.kind != Kind::Test;
        let is_named = |file: &FileChange| {
            let mut named = complaints.iter().flat_map(|it| &it.mentions);
            named.any(|(path, _)| file.path.as_path().ends_with(path.trim_start_matches("./")))
        };
        return Ok(is_static(check)
            && complaints.iter().all(is_lint)
            && patch.files.iter().all(is_named)
            && keeps_declarations(patch)?);
    }
    for file in &patch.files {
        let Versions { old, new, .. } = Versions::read(patch, file)?;
        let is_same = match Language::of(&file.path) {
            Some(language) => {
                let [old, new] = [&old, &new].map(|it| {
                    Some(language.parse(it).filter(|it| !it.is_broken())?.shape().digest)
                });
                old.is_some() && old == new
            }
            // Indentation has a meaning in too many formats.
            None => old.lines().map(str::trim_end).eq(new.lines().map(str::trim_end)),
        };
        if !is_same {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A check that covers only some packages would not see the callers that another signature breaks.
fn keeps_declarations(patch: &Change) -> Result<bool> {
    for file in &patch.files {
        let Versions { old, new, .. } = Versions::read(patch, file)?;
        let [old, new] = [&old, &new].map(|text| {
            let parsed = Language::of(&file.path).and_then(|language| language.parse(text));
            let public = parsed.iter().flat_map(|it| it.declarations()).filter(|it| it.is_public);
            HashSet::<_>::from_iter(public.map(|it| (it.name, it.signature)))
        });
        if !old.is_subset(&new) {
            return Ok(false);
        }
    }
    Ok(true)
}

/// A home-made test runner prints lines of the same shape as a linter's, so those are not enough.
fn is_static(check: &Planned) -> bool {
    let says_so = |text: &str| {
        let text = text.to_lowercase();
        let mut words = text.split(|c: char| !c.is_alphanumeric());
        !text.contains("test") && (words.any(|it| STATIC.contains(&it)) || text == "cargo check")
    };
    let commands = programs(&check.command, 2);
    // Only such checks are ever inferred.
    !check.required
        || says_so(&check.name)
        || !commands.is_empty() && commands.iter().all(|command| says_so(command))
}

/// The first `length` words, less options, of each command that does the work of `script`.
pub(crate) fn programs(script: &str, length: usize) -> Vec<String> {
    let does_work = |first: &String| !["cd", "test", "["].contains(&first.as_str());
    let commands = shell::parse(script).parts.into_iter().filter_map(|part| match part {
        Part::Command(command) if command.words.first().is_some_and(does_work) => {
            let words = command.words.iter().filter(|word| !word.starts_with('-'));
            Some(Vec::from_iter(words.take(length).map(String::as_str)).join(" "))
        }
        _ => None,
    });
    commands.collect()
}
