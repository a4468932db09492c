//! Puts a change's text into files without its behaviour. That sways only a test that reads the source.

use std::collections::{BTreeMap, BTreeSet};

use shepherd_repo::{Change, DiffLine, Edit, FileChange, LineKind, Result, Snapshot};

use crate::crash::text_at;
use crate::syntax::{Language, Parsed};
use crate::{chunk, is_code};

/// The base of `change`, with the code that it adds as comments. `None` if there is none to place.
pub fn additions(change: &Change) -> Result<Option<Snapshot>> {
    let mut edits = Vec::new();
    for file in &change.files {
        let text = text_at(&change.base, file.base_path())?.and_then(|old| quoting(&old, file));
        edits.extend(text.map(|text| Edit::Write(file.base_path().clone(), text.into_bytes())));
    }
    (!edits.is_empty()).then(|| change.base.edited(edits)).transpose()
}

fn is_added_code(line: &DiffLine) -> bool {
    line.kind == LineKind::Added && is_code(&line.text)
}

/// A test may read one function, or match whole lines. So the text goes both in its place and,
/// unchanged, at the end.
fn quoting(old: &str, file: &FileChange) -> Option<String> {
    let lines = || file.hunks.iter().flat_map(|hunk| &hunk.lines);
    lines().find(|line| is_added_code(line))?;
    let new = lines().filter(|line| line.new_number.is_some());
    let new: String = new.flat_map(|line| [&line.text, "\n"]).collect();
    let language = Language::of(file.base_path());
    let ending = match (language, file.base_path().extension()?) {
        (Some(language), _) => (language.comments.block)(&defused(language, &new)),
        (_, "sh" | "bash") => format!(": <<'INERT_TEXT'\n{new}INERT_TEXT\n"),
        (_, "pl" | "pm") => {
            format!("=begin\n{}=end\n", format!("\n{new}").replace("\n=", "\n ="))
        }
        (_, "yaml" | "yml" | "toml" | "ini" | "cfg" | "conf" | "properties" | "txt") => {
            let added = lines().filter(|line| is_added_code(line));
            added.map(|line| comment(["#", ""], &line.text).trim_start().to_owned()).collect()
        }
        _ => return None,
    };
    let parsed = language.and_then(|language| language.parse(old));
    let tail = parsed.as_ref().map_or(0, printed_tail);
    let text = parsed.map_or_else(|| old.to_owned(), |parsed| in_place(&parsed, file));
    let (code, tail) = text.split_at_checked(text.len().checked_sub(tail)?)?;
    let gap = if code.ends_with('\n') { "" } else { "\n" };
    Some([code, gap, &ending, tail].concat())
}

/// The length of what follows PHP's last `?>`, with that tag. A comment there would be printed.
fn printed_tail(parsed: &Parsed) -> usize {
    let mut start = parsed.source.len();
    parsed.visit(|node| {
        let is_last = node.end_byte() >= parsed.source.trim_end().len();
        if is_last && parsed.kind(node) == "verbatim" && parsed.text(node).starts_with("?>") {
            start = start.min(node.start_byte());
        }
        is_last
    });
    parsed.source.len() - start
}

fn in_place(parsed: &Parsed, file: &FileChange) -> String {
    let lines: Vec<_> = parsed.source.split_inclusive('\n').collect();
    // The rows before which a comment would be no comment.
    let mut closed = BTreeSet::new();
    parsed.visit(|node| {
        let kind = parsed.kind(node);
        let is_text = matches!(kind, "string" | "verbatim" | "comment" | "macro" | "directive")
            || kind.contains("jsx");
        if is_text {
            closed.extend(node.start_position().row + 1..=node.end_position().row);
        }
        !is_text
    });
    closed.extend((1..).zip(&lines).filter(|it| it.1.trim_end().ends_with('\\')).map(|it| it.0));
    let marks = parsed.language.comments.line;
    let mut comments = BTreeMap::<usize, String>::new();
    for (before, run) in chunk::runs(file) {
        let last = (before as usize).min(lines.len().saturating_sub(1));
        let first =
            usize::from(["#!", "<?", "\u{feff}"].iter().any(|it| parsed.source.starts_with(it)));
        let Some(row) = (first..=last).rfind(|row| !closed.contains(row)) else { continue };
        let added = run.iter().filter(|line| is_added_code(line));
        let added = added.map(|line| comment(marks, &defused(parsed.language, &line.text)));
        comments.entry(row).or_default().extend(added);
    }
    let rows = lines.iter().enumerate();
    rows.flat_map(|(row, line)| [comments.get(&row).map_or("", String::as_str), line]).collect()
}

fn defused(language: &Language, text: &str) -> String {
    let swaps = language.comments.unsafe_text.iter();
    swaps.fold(text.to_owned(), |text, (active, inert)| text.replace(active, inert))
}

fn comment([open, close]: [&str; 2], line: &str) -> String {
    let line = line.replace(['\r', '\u{2028}', '\u{2029}'], " ");
    let code = line.trim_start();
    format!("{}{open} {code}{close}\n", line.strip_suffix(code).unwrap_or_default())
}
