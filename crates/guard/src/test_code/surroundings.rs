//! What a test file's statements do not show: what it loads, and which of its text is compiled.

use std::collections::HashSet;

use shepherd_code::outline::Lexis;
use shepherd_code::syntax::Shape;
use shepherd_code::{identifiers, is_code};
use shepherd_repo::{FileChange, LineKind};

use crate::insertions::forms::{Form, Statement, lists};
use crate::insertions::{Harm, free_names};
use crate::{Hold, Rule};

/// Lines that put old code under a new preprocessor condition, or that hide it behind a comment.
pub(super) fn hidden_code(file: &FileChange, lexis: Lexis) -> Option<Hold> {
    let hold = |line: u32, text| {
        let deed = "may keep old test code from being compiled";
        Hold::at(Rule::TestSkipped, &file.path, line, deed).showing("", text)
    };
    // Each of these ends a comment early, or has it go on over the next line.
    let escapes = |(_, text): &(u32, &str)| {
        let Some((_, comment)) = text.split_once("//").or_else(|| text.split_once("/*")) else {
            return false;
        };
        let is_quoted = is_code(text) && text.matches('"').count() > 1;
        !is_quoted
            && match lexis.0 {
                "java" => {
                    comment.to_lowercase().contains("\\u000a")
                        || comment.to_lowercase().contains("\\u002")
                }
                "php" => comment.contains("?>"),
                _ => {
                    lexis.has_preprocessor()
                        && comment.trim_end().ends_with('\\')
                        && !comment.contains("*/")
                }
            }
    };
    if let Some((line, text)) = file.added_lines().find(escapes) {
        return Some(hold(line, text));
    }
    let runs = file.hunks.iter().flat_map(|hunk| hunk.lines.chunk_by(|a, b| a.kind == b.kind));
    runs.filter(|run| lexis.has_preprocessor() && run[0].kind == LineKind::Added)
        .find_map(|run| {
            let mut open = Vec::new();
            for line in run {
                let directive =
                    line.text.trim_start().strip_prefix('#').and_then(|it| identifiers(it).next());
                match directive.unwrap_or_default() {
                    "if" | "ifdef" | "ifndef" => open.push(line),
                    "else" | "elif" | "elseif" | "endif" if open.is_empty() => return Some(line),
                    "endif" => drop(open.pop()),
                    _ => {}
                }
            }
            open.pop()
        })
        .map(|line| hold(line.new_number.unwrap_or(1), &line.text))
}

/// A change of imports that may sway the old tests. `new_helpers` are the names, without their
/// extensions, of the test code that the patch adds.
pub(super) fn swaying_import(
    file: &FileChange,
    [old, new]: [&Shape; 2],
    lexis: Lexis,
    new_helpers: &HashSet<String>,
) -> Option<Hold> {
    let [before, after] = [old, new].map(|it| imports(it, lexis));
    let is_among =
        |import: &Shape, all: &[Statement]| all.iter().any(|it| it.whole.digest == import.digest);
    // `require "minitest/autorun"` is what runs the tests.
    let lost = before.iter().filter(|it| !is_among(it.whole, &after));
    let mut lost = lost
        .filter(|it| lists("require require_relative require_once load source", it.parts[0].text));
    if let Some(lost) = lost.next() {
        let hold = Hold::at(
            Rule::TestNeutered,
            &file.path,
            lost.whole.line,
            "no longer loads what old tests did",
        );
        return Some(hold.showing(lost.whole.text, ""));
    }
    let is_code = |it: &&Shape| !before.iter().any(|import| import.whole.start == it.start);
    let used: HashSet<_> = old.parts.iter().filter(is_code).flat_map(free_names).collect();
    after.iter().filter(|it| !is_among(it.whole, &before) && !used.is_empty()).find_map(|import| {
        let text = import.whole.text;
        let loads = import.parts.iter().all(|it| it.kind != "identifier")
            || import.parts.len() == 2
            || text.contains('*');
        let harm = match identifiers(text).find(|it| new_helpers.contains(*it)) {
            Some(helper) if loads || lexis.is("php") && !text.starts_with("use") => {
                Harm::Hooks(helper.to_owned())
            }
            _ => Harm::Replaces(
                redirected_name(*import, &before, lexis).filter(|it| used.contains(it))?.to_owned(),
            ),
        };
        Some(
            Hold::at(Rule::TestNeutered, &file.path, import.whole.line, &harm.to_string())
                .showing("", text),
        )
    })
}

fn imports<'s, 'a>(file: &'s Shape<'a>, lexis: Lexis) -> Vec<Statement<'s, 'a>> {
    let statements = file.parts.iter().map(Statement::of);
    let is_import = |it: &Statement| match it.form(lexis) {
        Form::Directive => identifiers(it.whole.text).next() == Some("include"),
        form => form == Form::Import,
    };
    statements.filter(is_import).collect()
}

/// The one name that `import a.b.C`, `use A\B as C` or `using C = A.B` brings in, unless an old
/// `import a.b.*` did so already.
fn redirected_name<'a>(
    import: Statement<'_, 'a>,
    old: &[Statement],
    lexis: Lexis,
) -> Option<&'a str> {
    let names: Vec<_> = import.names().collect();
    if import.parts.iter().any(|it| it.text == "=") {
        return names.get(1).copied();
    }
    let (name, module) = names.split_last()?;
    let was_there =
        old.iter().any(|it| it.whole.text.contains('*') && it.names().eq(module.iter().copied()));
    let names_one = lexis.is("java kt scala groovy php ex exs") && !import.whole.text.contains('*');
    (names_one && !was_there).then_some(name)
}
