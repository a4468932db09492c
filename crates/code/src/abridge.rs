//! What a reviewer is spared of a file that is read: embedded data, the middle of a very long
//! line, and most rows of a large data file.

use std::borrow::Cow;
use std::collections::HashMap;
use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde::{Deserialize, Serialize};
use shepherd_repo::{FileChange, LineKind, RepoPath};
use shepherd_text::pattern;

use crate::chunk::Edit;
use crate::paths::Lowered;

/// A shorter line is shown as it is.
pub const LONG_LINE_BYTES: usize = 1_000;
/// What is shown of one changed line at most. It fits a request to a model with a small context.
const MAX_LINE_BYTES: usize = 30_000;
/// What is kept on each side of something that is left out.
const MARGIN_BYTES: usize = 60;
/// A run of encoded bytes or of numbers that is this long is data.
const SHORTEST_DATA_BYTES: usize = 500;
/// How much of a line's edit is shown with all of its numbers.
const MAX_NUMBER_BYTES: usize = 4_000;
/// A data file with less change than this is read whole.
const SAMPLE_FROM_BYTES: usize = 64_000;
/// Rows from each end, and of each shape.
const ROWS_AT_ENDS: usize = 10;
const ROWS_OF_A_SHAPE: usize = 2;
/// A JSON or SVG file with more shapes of line than this is a document, and is read whole.
const MAX_SHAPES: usize = 60;

const TABLES: [&str; 6] = ["csv", "tsv", "psv", "jsonl", "ndjson", "log"];
const DOCUMENTS: [&str; 4] = ["json", "geojson", "svg", "map"];

static ENCODED: LazyLock<Regex> = LazyLock::new(|| pattern(r"[A-Za-z0-9+/_-]{40,}"));
/// Numbers, with the single letters of an SVG path.
static NUMBERS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:[-0-9., \t\[\]]+[MLHVCSQTAZmlhvcsqtaze]?)+"));

/// How a file that was reviewed was shortened for it. Greater ones leave out more that matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Abridged {
    EmbeddedData,
    Cells,
    Packages,
    LongLines,
    Sample,
}

impl Abridged {
    pub fn reason(self) -> &'static str {
        match self {
            Self::EmbeddedData => "without its embedded data",
            Self::Cells => "as its cells, without outputs",
            Self::Packages => "as the packages that it changes",
            Self::LongLines => "with very long lines shortened",
            Self::Sample => "only a sample of its data",
        }
    }

    /// Whether something that a person could read was left out.
    pub fn is_partial(self) -> bool {
        self >= Self::LongLines
    }
}

/// `text` as a reviewer sees it. `others` are the long lines on the other side of the change: what
/// `text` shares with one of them is left out first, so that the edit itself is shown.
pub fn line<'a>(text: &'a str, others: &[String]) -> (Cow<'a, str>, Option<Abridged>) {
    if text.len() <= LONG_LINE_BYTES {
        return (text.into(), None);
    }
    let whole = without_data(text);
    if whole.len() == text.len() && whole.len() <= MAX_LINE_BYTES {
        return (whole.into(), None);
    }
    let shared = |other: &String| {
        let start = text.bytes().zip(other.bytes()).take_while(|(a, b)| a == b).count();
        let ends = text.bytes().skip(start).rev().zip(other.bytes().skip(start).rev());
        (start, ends.take_while(|(a, b)| a == b).count())
    };
    let (start, end) = others.iter().map(shared).max_by_key(|(a, b)| a + b).unwrap_or_default();
    let (before, rest) = text.split_at(text.floor_char_boundary(start));
    let (edit, after) = rest.split_at(rest.ceil_char_boundary(rest.len().saturating_sub(end)));
    if whole.len() > MAX_LINE_BYTES {
        let [before, after] = [before, after].map(|part| ends_of(part, 5 * MARGIN_BYTES));
        let shown = [before, ends_of(&without_data(edit), MAX_LINE_BYTES / 3), after].concat();
        return (shown.into(), Some(Abridged::LongLines));
    }
    // A list of numbers may be ids, ports or addresses, so those that changed are read if they fit.
    let edit = shortened(edit, &ENCODED);
    let (edit, how) = match edit.len() <= MAX_NUMBER_BYTES {
        true => (edit, Abridged::EmbeddedData),
        false => match shortened(&edit, &NUMBERS) {
            short if short.len() < edit.len() => (short, Abridged::LongLines),
            short => (short, Abridged::EmbeddedData),
        },
    };
    let shown = [without_data(before), edit, without_data(after)].concat();
    let how = (shown != text).then_some(how);
    (shown.into(), how)
}

/// A line that is only there for context.
pub fn context(text: &str) -> String {
    ends_of(text, LONG_LINE_BYTES / 2)
}

fn without_data(text: &str) -> String {
    shortened(&shortened(text, &ENCODED), &NUMBERS)
}

fn shortened(text: &str, runs: &Regex) -> String {
    let shorten = |run: &Captures| match &run[0] {
        run if run.len() < SHORTEST_DATA_BYTES => run.to_owned(),
        run => ends_of(run, MARGIN_BYTES),
    };
    runs.replace_all(text, shorten).into_owned()
}

fn ends_of(text: &str, each: usize) -> String {
    if text.len() <= 3 * each {
        return text.to_owned();
    }
    let (start, end) = (text.floor_char_boundary(each), text.ceil_char_boundary(text.len() - each));
    format!("{}[… {} bytes not shown …]{}", &text[..start], end - start, &text[end..])
}

/// Whether files of this name hold rows of data, and nothing that runs.
pub fn is_table(path: &RepoPath) -> bool {
    TABLES.contains(&Lowered::of(path).extension())
}

/// Of a large change to a data file: the edits at both ends, and the first of each shape, so that a
/// row unlike the others is seen. `None` if all of `edits` are to be read.
pub fn sample<'a>(file: &FileChange, edits: &[Edit<'a>]) -> Option<Vec<Edit<'a>>> {
    let is_table = is_table(&file.path);
    let is_data = is_table || DOCUMENTS.contains(&Lowered::of(&file.path).extension());
    if !is_data || edits.iter().map(|edit| edit.line.text.len()).sum::<usize>() < SAMPLE_FROM_BYTES
    {
        return None;
    }
    let mut shapes: HashMap<(bool, String), usize> = HashMap::new();
    let mut kept = Vec::new();
    for (index, edit) in edits.iter().enumerate() {
        let is_full = shapes.len() >= MAX_SHAPES;
        let seen =
            shapes.entry((edit.line.kind == LineKind::Added, shape(&edit.line.text))).or_default();
        *seen += 1;
        let is_at_an_end = index < ROWS_AT_ENDS || edits.len() - index <= ROWS_AT_ENDS;
        kept.extend((is_at_an_end || (*seen <= ROWS_OF_A_SHAPE && !is_full)).then_some(*edit));
    }
    ((is_table || shapes.len() < MAX_SHAPES) && kept.len() < edits.len()).then_some(kept)
}

/// A line's key or tag, and then its punctuation.
fn shape(line: &str) -> String {
    let line = line.trim();
    let key_end = match line.chars().next() {
        Some('"') => line.find("\":"),
        Some('<') => line.find([' ', '>']),
        _ => None,
    };
    let (key, rest) = line.split_at(key_end.unwrap_or(0));
    let marks = rest.chars().filter(|c| !c.is_alphanumeric() && !" .-_".contains(*c));
    key.chars().chain(marks).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn data_is_left_out_of_a_line_and_the_code_between_it_is_kept() {
        let text = format!(
            "a('{}');{}run();[{}]",
            "QUJD".repeat(9_000),
            " ".repeat(9_000),
            "1.5,".repeat(9_000)
        );
        let (shown, how) = line(&text, &[]);
        assert!(shown.len() < 600 && shown.contains("run();"), "{shown}");
        assert_eq!(how, Some(Abridged::LongLines));
    }

    #[test]
    fn a_changed_number_in_a_long_list_is_shown() {
        let old = format!("ADMINS = {:?}", Vec::from_iter(10_000..12_000));
        let new = old.replace("11000", "66666");
        let (shown, how) = line(&new, &[old]);
        assert!(shown.len() < 600 && shown.contains("10999, 66666, 11001"), "{shown}");
        assert_eq!(how, Some(Abridged::EmbeddedData));
    }

    #[test]
    fn of_a_very_long_line_the_edited_part_is_shown() {
        let half = "é(x);".repeat(20_000);
        let [old, new] = ["old()", "new()"].map(|it| format!("{half}{it}{half}"));
        let (shown, how) = line(&new, &[old]);
        assert!(shown.len() < 2_000 && shown.contains("new()"), "{shown}");
        assert_eq!(how, Some(Abridged::LongLines));
    }
}
