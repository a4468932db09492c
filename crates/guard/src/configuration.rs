//! The files that set up git hooks, linters, test runners and coverage tools.

use std::collections::HashSet;
use std::path::Path;

use shepherd_code::paths::Lowered;
use shepherd_policy::Globs;
use shepherd_repo::{Entry, FileChange, FileStatus, LineKind};

use crate::{Hold, Rule, files_below};

const SETTINGS_NAMES: [&str; 39] = [
    "clippy.toml",
    "rustfmt.toml",
    "deny.toml",
    "nextest.toml",
    "tarpaulin.toml",
    "insta.yaml",
    "rust-toolchain",
    "rust-toolchain.toml",
    "ruff.toml",
    "flake8",
    "pylintrc",
    "pylintrc.toml",
    "mypy.ini",
    "ty.toml",
    "pyrefly.toml",
    "pyrightconfig.json",
    "pytest.ini",
    "pytest.toml",
    "tox.ini",
    "tox.toml",
    "noxfile.py",
    "conftest.py",
    "coveragerc",
    "bandit",
    "isort.cfg",
    "sitecustomize.py",
    "usercustomize.py",
    "staticcheck.conf",
    "revive.toml",
    "go.work",
    "mocha.opts",
    "taprc",
    "rspec",
    "shellcheckrc",
    "editorconfig",
    "npmrc",
    "gitattributes",
    "sonar-project.properties",
    "bunfig.toml",
];
/// These come with many endings: `.eslintrc.json`, `jest.config.ts`.
const SETTINGS_STARTS: [&str; 35] = [
    "eslintrc",
    "eslint.config.",
    "oxlintrc",
    "biome.json",
    "tslint.json",
    "stylelintrc",
    "stylelint.config.",
    "prettierrc",
    "prettier.config.",
    "xo.config.",
    "tsconfig.",
    "jsconfig.",
    "jest.config.",
    "jest.setup.",
    "setuptests.",
    "vitest.",
    "vite.config.",
    "mocharc",
    "ava.config.",
    "karma.conf.",
    "playwright.config.",
    "cypress.config.",
    "babel.config.",
    "babelrc",
    "nycrc",
    "c8rc",
    "codecov.y",
    "golangci.",
    "rubocop.y",
    "rubocop_todo.y",
    "phpunit.xml",
    "phpstan.neon",
    "clang-tidy",
    "markdownlint",
    "yamllint",
];
const HOOK_FOLDERS: [&str; 5] = [".husky", ".githooks", ".git-hooks", "githooks", ".hooks"];
const HOOK_STARTS: [&str; 7] = [
    "pre-commit-config.",
    "lefthook.",
    "lefthook-local.",
    "huskyrc",
    "lintstagedrc",
    "lint-staged.config.",
    "overcommit.",
];
const HOOK_NAMES: [&str; 4] = ["pre-commit", "pre-push", "commit-msg", "post-checkout"];

pub(super) fn is_hook(path: &Lowered) -> bool {
    let name = path.name().trim_start_matches('.');
    path.is_at_or_under(&HOOK_FOLDERS)
        || HOOK_NAMES.contains(&name)
        || HOOK_STARTS.iter().any(|start| name.starts_with(start))
}

pub(super) fn is_tool_settings(path: &Lowered) -> bool {
    let name = path.name().trim_start_matches('.');
    let is_ignore_list = path.name().starts_with('.') && name.ends_with("ignore");
    SETTINGS_NAMES.contains(&name)
        || SETTINGS_STARTS.iter().any(|start| name.starts_with(start))
        || (is_ignore_list && !matches!(name, "dockerignore" | "npmignore" | "gitignore"))
        || path.is_at_or_under(&[".cargo"])
}

/// Linters pass over what git ignores, and so does a review. Ignoring what is not there is no harm.
pub(super) fn hidden_file(ignore_file: &FileChange, files: &[Entry]) -> Option<Hold> {
    let lines = ignore_file.added_lines().map(|(_, line)| line.trim());
    let patterns = lines.filter(|line| !line.is_empty() && !line.starts_with(['#', '!']));
    let patterns = Globs::new(patterns.filter(|line| Globs::new([*line]).is_ok())).ok()?;
    let folder = ignore_file.path.parent();
    let start = folder.as_ref().map_or(Path::new(""), |folder| folder.as_path());
    let hidden = files_below(files, folder.as_ref()).iter().find(|entry| {
        let relative = entry.path.as_path().strip_prefix(start);
        relative.is_ok_and(|path| patterns.matches(&path.to_string_lossy()))
    })?;
    let deed = format!("hides {} from linters ({})", hidden.path, ignore_file.path);
    Some(Hold::new(Rule::Configuration, Some(&ignore_file.path), &deed))
}

/// The user may keep private files under a rule that the patch takes out of a `.gitignore`, and the
/// next review would read them.
pub(super) fn exposed_files(file: &FileChange) -> Option<Hold> {
    let path = file.paths().find(|path| path.file_name() == ".gitignore")?;
    let lines = |kind| {
        let lines =
            file.hunks.iter().flat_map(|hunk| &hunk.lines).filter(move |it| it.kind == kind);
        lines.map(|line| line.text.trim()).filter(|line| !line.is_empty() && !line.starts_with('#'))
    };
    let (added, removed): (HashSet<_>, HashSet<_>) =
        (lines(LineKind::Added).collect(), lines(LineKind::Removed).collect());
    let dropped = lines(LineKind::Removed).find(|it| !added.contains(it) && !it.starts_with('!'));
    let excepted =
        || lines(LineKind::Added).find(|it| !removed.contains(it) && it.starts_with('!'));
    let deed = match dropped.or_else(excepted) {
        Some(rule) => {
            format!("stops git from ignoring `{}` ({path})", rule.trim_start_matches('!'))
        }
        None if file.status == FileStatus::Renamed => format!("moves the ignore rules in {path}"),
        None => return None,
    };
    Some(Hold::new(Rule::Configuration, Some(path), &deed))
}

/// A new file that a build or test command would run without being told to.
pub(super) fn new_entry_point(file: &FileChange) -> Option<Hold> {
    let path = &file.path;
    let is_build_script =
        path.file_name() == "build.rs" && !Lowered::of(path).is_under(&["src", "tests"]);
    let is_entry = is_build_script || path.extension() == Some("pth");
    let is_new = matches!(file.status, FileStatus::Added | FileStatus::Renamed);
    let deed = format!("adds a script that runs before any check ({path})");
    (is_entry && is_new).then(|| Hold::new(Rule::CheckCommand, Some(path), &deed))
}
