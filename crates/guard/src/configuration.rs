//! The files that set up git hooks, linters, test runners and coverage tools.

use std::collections::HashSet;
use std::path::Path;

use shepherd_code::paths::{self, Lowered};
use shepherd_code::{has_word, skip};
use shepherd_policy::Globs;
use shepherd_repo::{Entry, FileChange, FileStatus, LineKind, RepoPath};

use crate::build_files::Format;
use crate::{Hold, Rule, files_below, manifests};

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

/// Formats that only tools read.
const TOOL_EXTENSIONS: &str =
    "neon ruleset runsettings testsettings globalconfig dotsettings rsp supp opts";
/// Formats that tools and products both read.
const DATA_EXTENSIONS: &str =
    "toml yaml yml json jsonc json5 xml ini cfg conf config properties edn hcl dist";
/// In the path of such a file, these give a tool away.
const TOOL_WORDS: [&str; 21] = [
    "lint",
    "linter",
    "linters",
    "baseline",
    "suppressions",
    "ruleset",
    "coverage",
    "checkstyle",
    "detekt",
    "pmd",
    "spotbugs",
    "findbugs",
    "jacoco",
    "junit",
    "testng",
    "xunit",
    "nunit",
    "stylecop",
    "phpcs",
    "psalm",
    "surefire",
];
/// At a project's root, only files with one of these in their names are taken for the product's.
const PRODUCT_WORDS: [&str; 17] = [
    "app",
    "application",
    "appsettings",
    "data",
    "defaults",
    "schema",
    "openapi",
    "swagger",
    "api",
    "manifest",
    "compose",
    "messages",
    "example",
    "sample",
    "vcpkg",
    "packages",
    "environment",
];
const PLAIN_DOT_FILES: [&str; 7] =
    [".gitignore", ".gitkeep", ".keep", ".mailmap", ".dockerignore", ".npmignore", ".gitmodules"];
const WRAPPERS: [&str; 6] = [
    "gradlew",
    "mvnw",
    "gradle-wrapper.properties",
    "gradle-wrapper.jar",
    "configure",
    "global.json",
];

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

/// Whether the file looks like the settings of a tool that is not listed here. `files` are the
/// project's, in order of path.
pub(super) fn may_be_tool_settings(path: &RepoPath, files: &[Entry]) -> bool {
    let lower = Lowered::of(path);
    let (name, stem) = (lower.name(), lower.stem());
    // The rule on credentials answers for `.env`, and its templates set up the product.
    let is_plain =
        PLAIN_DOT_FILES.contains(&name) || name.starts_with(".env") || paths::is_docs(path);
    if is_plain || paths::is_in_fixture_folder(path) || skip::looks_generated(&path.to_str_lossy())
    {
        return false;
    }
    let has_extension = |list: &str| list.split(' ').any(|it| it == lower.extension());
    let is_data = has_extension(DATA_EXTENSIONS);
    let is_at_a_root = || {
        let folder = path.parent();
        let mut beside = files_below(files, folder.as_ref()).iter().map(|file| &file.path);
        folder.is_none()
            || beside.any(|it| {
                (manifests::is_manifest(it) || Format::of(it).is_some()) && it.parent() == folder
            }) && !paths::is_test(path)
    };
    let is_products = matches!(stem, "config" | "settings") || has_word(stem, &PRODUCT_WORDS);
    let is_script = [".config", ".conf", ".dist"].iter().any(|ending| stem.ends_with(ending));
    let is_run_commands = name.ends_with("rc") && !name.contains('.');
    lower.0.contains("/.")
        || has_extension(TOOL_EXTENSIONS)
        || WRAPPERS.contains(&name)
        || lower.is_under(&["buildsrc", "build-logic"])
        || ((is_data || lower.is_under(&["meta-inf"])) && has_word(&lower.0, &TOOL_WORDS))
        || ((is_data || is_script || is_run_commands) && !is_products && is_at_a_root())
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
