//! A file without its comments, and the patch that changes nothing else.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_code::paths::{Lowered, is_docs};
use shepherd_code::syntax::Language;
use shepherd_code::{Versions, has_word, text_of};
use shepherd_ledger::{Finding, Origin};
use shepherd_repo::{Change, FileKind, FileStatus, RepoPath, Result, Snapshot};
use shepherd_text::pattern;

use crate::{Hold, Rule};

/// These look like comments, and tell the system or the compiler what to do.
const DIRECTIVES: [&str; 4] = ["#!", "//go:", "// +build", "/// <reference"];
const WORDS_FOR_PROSE: [&str; 11] = [
    "comment",
    "comments",
    "doc",
    "docs",
    "docstring",
    "docstrings",
    "document",
    "documentation",
    "undocumented",
    "readme",
    "changelog",
];

/// For languages with no grammar here: their extensions or names, and what a comment is.
static STYLES: LazyLock<[(&str, Regex); 5]> = LazyLock::new(|| {
    let outside_strings =
        |comment| pattern(&format!(r#"(?m)"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|{comment}"#));
    [
        (
            "c cc cpp cxx h hpp m java kt kts scala groovy gradle cs swift dart zig php proto css scss",
            outside_strings(r"(/\*(?s:.*?)\*/)|(?:^|[\s;])(//.*)"),
        ),
        (
            "rb sh bash bats zsh pl ex exs r yml yaml toml tf cmake makefile dockerfile",
            outside_strings(r"(?:^|\s)(#(?:[^{\n].*)?$)"),
        ),
        ("sql lua hs elm", outside_strings(r"(/\*(?s:.*?)\*/)|(?:^|\s)(--.*)")),
        ("html xml svg", pattern(r"(<!--(?s:.*?)-->)")),
        ("vue svelte", outside_strings(r"(<!--(?s:.*?)-->)|(/\*(?s:.*?)\*/)|(?:^|[\s;])(//.*)")),
    ]
});

/// What is left of each line once comments and docstrings are out. Of an unknown language, all is left.
pub(super) fn code_by_line(path: &RepoPath, text: &str) -> Vec<String> {
    let comments = match Language::of(path).and_then(|language| language.parse(text)) {
        Some(parsed) => parsed.comments(),
        None => by_style(path, text),
    };
    let (mut code, mut end) = (String::new(), 0);
    for range in comments {
        let (Some(before), Some(comment)) = (text.get(end..range.start), text.get(range.clone()))
        else {
            continue;
        };
        if !DIRECTIVES.iter().any(|directive| comment.starts_with(directive)) {
            code += before.trim_end_matches([' ', '\t']);
            code.extend(comment.matches('\n'));
            end = range.end;
        }
    }
    code += text.get(end..).unwrap_or_default();
    code.lines().map(|line| line.trim_end().to_owned()).collect()
}

fn by_style(path: &RepoPath, text: &str) -> Vec<Range<usize>> {
    let path = Lowered::of(path);
    let kind = if path.extension().is_empty() { path.name() } else { path.extension() };
    let styles = STYLES.iter().filter(|(kinds, _)| kinds.split(' ').any(|it| it == kind));
    let found = styles.flat_map(|(_, style)| style.captures_iter(text));
    found.filter_map(|groups| Some(groups.iter().skip(1).flatten().next()?.range())).collect()
}

/// Whether other words could be all that `finding`, which is about `files`, asks for.
pub(super) fn may_settle(finding: &Finding, files: &Snapshot) -> Result<bool> {
    // A linter, a formatter or a scan reads comments too, and says itself whether it is content.
    let is_a_tools = finding.origin.is_detector() || matches!(finding.origin, Origin::Ci { .. });
    if is_a_tools || has_word(&finding.title, &WORDS_FOR_PROSE) {
        return Ok(true);
    }
    let Some(place) = &finding.place else { return Ok(false) };
    if is_docs(&place.path) {
        return Ok(true);
    }
    let Some(entry) = files.entry(&place.path)?.filter(|it| it.mode.is_file()) else {
        return Ok(false);
    };
    let text = text_of(files, &entry.id)?;
    let lines = (1..).zip(text.lines().zip(code_by_line(&place.path, &text)));
    let flagged: Vec<_> = lines
        .filter(|(number, (line, _))| {
            (place.line..=place.end_line).contains(number) && !line.trim().is_empty()
        })
        .collect();
    Ok(!flagged.is_empty() && flagged.iter().all(|(_, (_, code))| code.is_empty()))
}

pub(super) fn nothing_else_changes(written: &Change) -> Result<Option<Hold>> {
    let mut has_other_words = false;
    for file in &written.files {
        if file.paths().all(is_docs) {
            has_other_words = true;
            continue;
        }
        if file.status != FileStatus::Modified
            || file.kind != FileKind::Text
            || file.old_mode != file.new_mode
        {
            return Ok(None);
        }
        let Versions { old, new, .. } = Versions::read(written, file)?;
        let code =
            |text: &str| code_by_line(&file.path, text).into_iter().filter(|it| !it.is_empty());
        if !code(&old).eq(code(&new)) {
            return Ok(None);
        }
        // White space alone may be the fix, as at the end of a line in a template.
        has_other_words |= !old.split_whitespace().eq(new.split_whitespace());
    }
    let deed = "changes only comments or docs, and its finding is about code";
    Ok(has_other_words.then(|| Hold::new(Rule::OnlyComments, None, deed)))
}
