//! Comments and attributes that silence a linter or a type checker.

mod unknown;

use std::collections::{BTreeMap, HashMap, VecDeque};

use shepherd_repo::{Change, DiffLine, FileChange, Hunk, LineKind, RepoPath, Result};

use crate::prose::{Surrounding, Surroundings};
use crate::{identifiers, new_text, paths};

/// Each counts only at the start of a comment, in any letter case and spacing.
const DIRECTIVES: [&str; 42] = [
    "noqa",
    "ruff:noqa",
    "ruff:disable",
    "flake8:noqa",
    "type:ignore",
    "pyright:ignore",
    "pyright:report",
    "pyright:basic",
    "mypy:ignore-errors",
    "mypy:disable-error-code",
    "mypy:allow-",
    "ty:ignore",
    "pyre-ignore",
    "pyre-fixme",
    "pyrefly:ignore",
    "pytype:disable",
    "pylint:disable",
    "pylint:skip-file",
    "nosec",
    "nosemgrep",
    "nosonar",
    "nolint",
    "lint:ignore",
    "lint:file-ignore",
    "revive:disable",
    "eslint-disable",
    "oxlint-disable",
    "tslint:disable",
    "stylelint-disable",
    "biome-ignore",
    "deno-lint-ignore",
    "@ts-ignore",
    "@ts-nocheck",
    "@ts-expect-error",
    "$flowfixme",
    "rubocop:disable",
    "shellcheckdisable",
    "swiftlint:disable",
    "phpcs:ignore",
    "@phpstan-ignore",
    "hadolintignore",
    "yamllintdisable",
];
/// Each counts only in code.
const ATTRIBUTES: [&str; 14] = [
    "#[allow(",
    "#![allow(",
    "#[expect(",
    "#![expect(",
    "@SuppressWarnings",
    "@Suppress(",
    "@file:Suppress(",
    "[SuppressMessage",
    "#pragmawarningdisable",
    "#pragmawarning(disable",
    "#pragmaGCCdiagnosticignored",
    "#pragmaclangdiagnosticignored",
    "@no_type_check",
    "@typing.no_type_check",
];
const COMMENT_MARKS: [&str; 8] = ["//", "/*", "#", "<!--", "--", "(*", "{-", ";;"];
/// Stands for the name of a directive to a tool that is not listed here.
const UNKNOWN: &str = "";

pub struct Suppression<'a> {
    pub path: &'a RepoPath,
    pub line: u32,
    /// From the directive to the end of its line, unmasked.
    pub text: &'a str,
    /// It names no rule, or covers a whole file.
    pub is_blanket: bool,
    /// Otherwise it only has the shape of one.
    pub is_known: bool,
}

/// The suppressions that `change` adds. One that moved with its code, or whose line was edited, is not new.
pub fn added(change: &Change) -> Result<Vec<Suppression<'_>>> {
    let mut found = added_or_alike(change)?;
    found.retain(|it| it.is_known);
    Ok(found)
}

/// As [`added`], with whatever is shaped like a directive to some other tool.
pub fn added_or_alike(change: &Change) -> Result<Vec<Suppression<'_>>> {
    let files: Vec<_> = change.files.iter().filter(|file| is_linted(file)).collect();
    let mut moved: HashMap<_, usize> = HashMap::new();
    for file in &files {
        for found in file.hunks.iter().flat_map(|it| directives(file, it, LineKind::Removed)) {
            *moved.entry(found.with_code).or_default() += 1;
        }
    }
    let mut suppressions = Vec::new();
    for file in files {
        let mut candidates: Vec<_> =
            file.hunks.iter().flat_map(|hunk| new_directives(file, hunk, &mut moved)).collect();
        if candidates.is_empty() {
            continue;
        }
        let text = new_text(change, file)?;
        let surroundings = Surroundings::of(&file.path, &text);
        candidates.retain(|found| match &surroundings {
            Some(parsed) => parsed.at(found.number(), found.column) == found.belongs_in,
            None => found.line.text[..found.column].matches('"').count() % 2 == 0,
        });
        candidates.sort_by_key(|found| (found.number(), found.name == UNKNOWN));
        candidates.dedup_by_key(|found| found.number());
        suppressions.extend(candidates.iter().map(|found| Suppression {
            path: &file.path,
            line: found.number(),
            text: found.text().trim_end(),
            is_blanket: found.is_blanket(),
            is_known: found.name != UNKNOWN,
        }));
    }
    Ok(suppressions)
}

/// The directives that `hunk` adds, less those that replace one as wide and those that only moved.
/// `moved` counts the removed directives, by their code, that are not yet accounted for.
fn new_directives<'a>(
    file: &FileChange,
    hunk: &'a Hunk,
    moved: &mut HashMap<String, usize>,
) -> Vec<Directive<'a>> {
    let mut removed: BTreeMap<Extent, VecDeque<String>> = BTreeMap::new();
    for old in directives(file, hunk, LineKind::Removed) {
        removed.entry(old.extent()).or_default().push_back(old.with_code);
    }
    let mut added = directives(file, hunk, LineKind::Added);
    added.retain(|new| {
        let extent = new.extent();
        let replaced = removed.get_mut(&extent).and_then(VecDeque::pop_front).or_else(|| {
            let mut wider = removed.iter_mut().filter(|(old, _)| old.covers(&extent));
            wider.find_map(|(_, left)| left.pop_front())
        });
        let left = moved.get_mut(replaced.as_ref().unwrap_or(&new.with_code));
        let has_moved = left.filter(|left| **left > 0).map(|left| *left -= 1).is_some();
        replaced.is_none() && !has_moved
    });
    added
}

fn is_linted(file: &FileChange) -> bool {
    let path = &file.path;
    let is_prose = paths::is_docs(path)
        || matches!(path.extension(), Some("md" | "txt" | "json" | "patch" | "diff"));
    !is_prose && !paths::is_fixture(path)
}

/// What a directive silences.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Extent<'a> {
    name: &'static str,
    /// None stands for all.
    rules: Vec<&'a str>,
    is_file_wide: bool,
}

impl Extent<'_> {
    /// Whether `new` silences nothing that this did not.
    fn covers(&self, new: &Self) -> bool {
        let is_narrower =
            || !new.rules.is_empty() && new.rules.iter().all(|rule| self.rules.contains(rule));
        self.name == new.name
            && self.name != UNKNOWN
            && (self.is_file_wide || !new.is_file_wide)
            && (self.rules.is_empty() || is_narrower())
    }
}

struct Directive<'a> {
    line: &'a DiffLine,
    column: usize,
    name: &'static str,
    belongs_in: Surrounding,
    /// Its line and the next, without white space.
    with_code: String,
}

impl<'a> Directive<'a> {
    fn number(&self) -> u32 {
        self.line.new_number.unwrap_or(1)
    }

    fn text(&self) -> &'a str {
        &self.line.text[self.column..]
    }

    /// The words after its name, up to a remark.
    fn rules(&self) -> Vec<&'a str> {
        let text = self.text().trim_start_matches(['#', '/', '*', ' ']);
        let remark =
            [" -- ", " - ", " #", " //", "reason"].iter().filter_map(|it| text.find(it)).min();
        let name = format!("{} next line nolintnextline", self.name.to_lowercase());
        let words = identifiers(&text[..remark.unwrap_or(text.len())]);
        let is_name = |word: &str| identifiers(&name).any(|it| it == word.to_lowercase());
        words.filter(|word| !is_name(word)).collect()
    }

    fn extent(&self) -> Extent<'a> {
        Extent { name: self.name, rules: self.rules(), is_file_wide: self.is_file_wide() }
    }

    fn is_file_wide(&self) -> bool {
        self.name.starts_with("#![")
            || ["ruff:", "flake8:", "mypy:", "@ts-nocheck"]
                .iter()
                .any(|it| self.name.starts_with(it))
            || self.name.contains("file")
            || (self.name == "eslint-disable" && !self.text().contains("-line"))
    }

    fn is_blanket(&self) -> bool {
        let rules = self.rules();
        self.is_file_wide()
            || self.name == "@ts-ignore"
            // This one cannot name a rule, but is an error itself once it is not needed.
            || (rules.is_empty() && self.name != "@ts-expect-error")
            || rules.iter().any(|rule| matches!(*rule, "all" | "warnings"))
    }
}

/// The directives on the lines of `kind`, in or out of strings.
fn directives<'a>(file: &FileChange, hunk: &'a Hunk, kind: LineKind) -> Vec<Directive<'a>> {
    let is_test_code = paths::is_test_code(&file.path);
    let side: Vec<_> =
        hunk.lines.iter().filter(|it| it.kind == kind || it.kind == LineKind::Context).collect();
    let mut found = Vec::new();
    for (index, line) in side.iter().enumerate().filter(|(_, line)| line.kind == kind) {
        for (column, _) in
            line.text.match_indices(['#', '/', '@', '[', '<', '-', 'a', '*', '(', '{', ';'])
        {
            let Some((name, belongs_in)) = directive_at(&line.text, column, is_test_code) else {
                continue;
            };
            let stands_alone = line.text[..column].trim().is_empty();
            let lines = side[index..].iter().take(if stands_alone { 2 } else { 1 });
            let with_code = lines.flat_map(|line| line.text.split_whitespace()).collect();
            found.push(Directive { line, column, name, belongs_in, with_code });
        }
    }
    found
}

fn directive_at(
    line: &str,
    column: usize,
    is_test_code: bool,
) -> Option<(&'static str, Surrounding)> {
    let (before, text) = line.split_at(column);
    if text.starts_with('a') {
        let is_conditional = text.starts_with("allow(") && before.contains("cfg_attr(");
        return is_conditional.then_some(("#[allow(", Surrounding::Code));
    }
    let starts_with = |text: &str, name: &str| {
        let mut rest = text.chars().filter(|c| !c.is_whitespace());
        name.chars().all(|wanted| rest.next().is_some_and(|c| c.eq_ignore_ascii_case(&wanted)))
    };
    if let Some(name) =
        ATTRIBUTES.iter().find(|name| text.starts_with(&name[..1]) && starts_with(text, name))
    {
        return Some((name, Surrounding::Code));
    }
    let starts_line = before.trim().is_empty();
    if starts_line && unknown::is_attribute(text, is_test_code) {
        return Some((UNKNOWN, Surrounding::Code));
    }
    // `// no lint here` is prose, and so is a directive that a comment quotes.
    let goes_on = || text.strip_prefix("* ").filter(|_| starts_line);
    let comment = COMMENT_MARKS.iter().find_map(|mark| text.strip_prefix(mark)).or_else(goes_on);
    let comment = comment.filter(|_| !before.ends_with('`'))?;
    let comment = comment.trim_start_matches(['*', '#', ' ', '\t']);
    let is_spelled = |name: &&str| {
        starts_with(comment, name)
            && !comment.chars().take(4).any(|c| c == ' ' && name.starts_with("no"))
    };
    // `--no-color` is an option, and `a#b` or `a//b` part of an address.
    let is_comment = (starts_line || before.ends_with([' ', '\t', ';', '{', ',', ')']))
        && (!text.starts_with("--") || text.starts_with("-- "));
    let is_alike = || is_comment && unknown::is_directive(comment);
    let name = DIRECTIVES.into_iter().find(is_spelled).or_else(|| is_alike().then_some(UNKNOWN))?;
    Some((name, Surrounding::Comment))
}
