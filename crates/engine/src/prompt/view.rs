//! One file's diff as a model reads it: numbered lines, with the functions around them.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use shepherd_code::abridge::{self, Abridged, LONG_LINE_BYTES};
use shepherd_code::chunk::{self, Edit};
use shepherd_code::is_code;
use shepherd_code::notebook::LINE_SEPARATOR;
use shepherd_code::sources::{Source, Sources};
use shepherd_ledger::Finding;
use shepherd_repo::{FileChange, FileKind, FileStatus, LineEnding, LineKind, RepoPath, Result};

/// Lines on each side of an edit that is in no function.
const PLAIN_CONTEXT: u32 = 8;
/// Reviewers get all of a file that has no more lines than this.
const SMALL_FILE: u32 = 60;
/// They get all of a function that has no more lines than this, and some more for each changed one.
const SMALL_FUNCTION: usize = 12;
const LINES_PER_EDIT: usize = 3;
/// Otherwise they get this many lines on each side of an edit.
const TIGHT_CONTEXT: u32 = 3;
/// How many long lines of the other side a long line is compared with.
const MAX_COUNTERPARTS: usize = 20;

pub(crate) struct View {
    pub(crate) path: RepoPath,
    pub(crate) heading: String,
    /// Never empty. Each starts with a gutter, so a file's text cannot pass for a heading.
    pub(crate) rows: Vec<String>,
    pub(crate) abridged: Option<Abridged>,
}

impl View {
    /// The whole of one file's diff.
    pub(crate) fn whole(file: &FileChange, sources: &Sources) -> Result<Self> {
        let edits = chunk::edits(file);
        match abridge::sample(file, &edits) {
            Some(sample) => Self::of_sample(file, &sample, edits.len(), sources),
            None => Self::with(file, &edits, sources, |head| {
                edits.iter().map(|edit| surroundings(head, edit.at..=edit.at)).collect()
            }),
        }
    }

    /// Shows `edits`, with context in proportion to them. The file's other changes, where they fall
    /// inside the context, read as context.
    pub(crate) fn of(file: &FileChange, edits: &[Edit], sources: &Sources) -> Result<Self> {
        Self::with(file, edits, sources, |head| {
            in_proportion(head, &Vec::from_iter(edits.iter().map(|edit| edit.at)))
        })
    }

    fn with(
        file: &FileChange,
        edits: &[Edit],
        sources: &Sources,
        context: impl FnOnce(&Source) -> Vec<RangeInclusive<u32>>,
    ) -> Result<Self> {
        let head = sources.head_or_empty(&file.path)?;
        let all_of_a_new_file = file.status == FileStatus::Added && edits.len() == file.additions();
        let ranges = if all_of_a_new_file { vec![1..=head.line_count()] } else { context(&head) };
        let (rows, abridged) = render(&head, Some(file), edits, ranges, sources)?;
        Ok(Self::new(file, rows, abridged))
    }

    /// Shows `sample` alone, which stands for `all` changed lines.
    pub(crate) fn of_sample(
        file: &FileChange,
        sample: &[Edit],
        all: usize,
        sources: &Sources,
    ) -> Result<Self> {
        let ranges = sample.iter().map(|edit| edit.at..=edit.at).chain([1..=1]).collect();
        let head = sources.head_or_empty(&file.path)?;
        let (mut rows, _) = render(&head, Some(file), sample, ranges, sources)?;
        rows.push(format!("      ({} of {all} changed lines are shown)", sample.len()));
        Ok(Self::new(file, rows, Some(Abridged::Sample)))
    }

    /// Shows what code has to say of the file, in place of its lines.
    pub(crate) fn told(
        file: &FileChange,
        rows: &[String],
        abridged: Option<Abridged>,
        sources: &Sources,
    ) -> Self {
        let text = sources.masker().mask(&rows.join("\n")).into_owned();
        let rows = text.lines().map(|row| format!("       {}", abridge::line(row, &[]).0));
        Self::new(file, rows.collect(), abridged)
    }

    fn new(file: &FileChange, mut rows: Vec<String>, abridged: Option<Abridged>) -> Self {
        if rows.is_empty() {
            let what = if abridged == Some(Abridged::Packages) { "package" } else { "line" };
            rows.push(format!("      (no {what} changed)"));
        }
        let how = abridged
            .map(|it| format!(", shown {}", it.reason().replace("only", "as")))
            .unwrap_or_default();
        Self { path: file.path.clone(), heading: heading(file) + &how, rows, abridged }
    }

    /// The code around some lines, with whatever the change did there.
    pub(crate) fn around(
        path: &RepoPath,
        lines: RangeInclusive<u32>,
        sources: &Sources,
    ) -> Result<Self> {
        Self::excerpt(path, vec![surroundings(&*sources.head_or_empty(path)?, lines)], sources)
    }

    /// Just these lines, with whatever the change did there.
    pub(crate) fn excerpt(
        path: &RepoPath,
        ranges: Vec<RangeInclusive<u32>>,
        sources: &Sources,
    ) -> Result<Self> {
        let head = sources.head_or_empty(path)?;
        let file = sources.change.file(path);
        let mut edits = file.map(chunk::edits).unwrap_or_default();
        edits.retain(|edit| ranges.iter().any(|it| it.contains(&edit.at)));
        let heading = file.map_or_else(|| format!("=== {path} (not changed)"), heading);
        let (rows, abridged) = render(&head, file, &edits, ranges, sources)?;
        Ok(Self { path: path.clone(), heading, rows, abridged })
    }

    /// As much of the change as fits, with the files that are likeliest to cause `finding` first.
    pub(crate) fn of_the_change_behind(finding: &Finding, sources: &Sources) -> Result<String> {
        Self::of_files(finding.likely_causes(sources)?, sources)
    }

    /// The diffs of `files`, as far as they fit.
    pub(crate) fn of_files<'a>(
        files: impl IntoIterator<Item = &'a FileChange>,
        sources: &Sources,
    ) -> Result<String> {
        const MAX_CHARS: usize = 24_000;
        let mut diff = String::new();
        for file in files {
            if diff.len() < MAX_CHARS {
                diff += &Self::whole(file, sources)?.text();
            }
        }
        Ok(format!("\nThe change as it is now:\n{}", shepherd_text::shorten(&diff, MAX_CHARS)))
    }

    pub(crate) fn text(&self) -> String {
        format!("{}\n{}\n", self.heading, self.rows.join("\n"))
    }
}

/// Whether a row is of an added or a removed line.
pub(crate) fn is_edit(row: &str) -> bool {
    let mut after_number = row.bytes().skip(5).skip_while(u8::is_ascii_digit);
    matches!(after_number.nth(1), Some(b'+' | b'-'))
}

/// What is worth showing around the lines `of_interest`: little for a few in a long function.
pub(crate) fn in_proportion(head: &Source, of_interest: &[u32]) -> Vec<RangeInclusive<u32>> {
    if head.line_count() <= SMALL_FILE && !of_interest.is_empty() {
        return vec![1..=u32::MAX];
    }
    let mut ranges = Vec::new();
    let is_one_function =
        |one: &u32, other: &u32| head.function_around(*one) == head.function_around(*other);
    for lines in of_interest.chunk_by(is_one_function) {
        let function = head.scopes().around(lines[0]..=lines[0]).function.as_ref();
        let room = SMALL_FUNCTION + LINES_PER_EDIT * lines.len();
        if function.is_some_and(|it| it.lines.clone().count() <= room) {
            ranges.extend(lines.iter().map(|line| surroundings(head, *line..=*line)));
            continue;
        }
        let near = |line: &u32| line.saturating_sub(TIGHT_CONTEXT)..=line + TIGHT_CONTEXT;
        ranges.extend(lines.iter().map(near));
        let signature = function.and_then(|function| {
            let name = function.name.as_deref()?;
            let mut lines = head.numbered(function.lines.clone());
            lines.find(|(_, text)| is_code(text) && text.contains(name))
        });
        ranges.extend(signature.map(|(line, _)| line..=line));
    }
    ranges
}

pub(crate) fn surroundings(head: &Source, lines: RangeInclusive<u32>) -> RangeInclusive<u32> {
    let (first, last) = (*lines.start(), *lines.end());
    let start = head
        .function_around(first)
        .map_or(first.saturating_sub(PLAIN_CONTEXT), |function| *function.start());
    let end = head
        .function_around(last)
        .map_or(last.saturating_add(PLAIN_CONTEXT), |function| *function.end());
    // A line removed just above a function came from whatever stands before it.
    start.min(first.saturating_sub(2)).max(1)..=end
}

fn render(
    head: &Source,
    file: Option<&FileChange>,
    edits: &[Edit],
    mut ranges: Vec<RangeInclusive<u32>>,
    sources: &Sources,
) -> Result<(Vec<String>, Option<Abridged>)> {
    let added: HashSet<u32> = edits.iter().filter_map(|edit| edit.line.new_number).collect();
    let mut removed: BTreeMap<u32, Vec<u32>> = BTreeMap::new();
    for edit in edits {
        if let Some(old_number) = edit.line.old_number {
            removed.entry(edit.at).or_default().push(old_number);
        }
    }
    // Removed lines are read from the masked base, since a key is recognised only in its whole file.
    let base =
        file.filter(|_| !removed.is_empty()).map(|file| sources.base(file)).transpose()?.flatten();

    let long_lines =
        |source: Option<&'_ Source>, number: fn(&Edit) -> Option<u32>| -> Vec<String> {
            let lines = edits.iter().filter_map(|edit| source?.line(number(edit)?));
            lines
                .filter(|it| it.len() > LONG_LINE_BYTES)
                .take(MAX_COUNTERPARTS)
                .map(str::to_owned)
                .collect()
        };
    let long_added = long_lines(Some(head), |edit| edit.line.new_number);
    let long_removed = long_lines(base.as_ref(), |edit| edit.line.old_number);
    let is_notebook = head.is_notebook || base.as_ref().is_some_and(|base| base.is_notebook);
    let mut abridged = is_notebook.then_some(Abridged::Cells);
    // The rows for one line of the file. In a notebook, an empty one is an output's or the JSON's.
    let mut rows_of = |number: &str, sign: char, text: &str| -> Vec<String> {
        let others = if sign == '-' { &long_added } else { &long_removed };
        let lines = text.split(|it| is_notebook && it == LINE_SEPARATOR);
        let row = |line| {
            let (shown, how) = match sign {
                ' ' => (abridge::context(line).into(), None),
                _ => abridge::line(line, others),
            };
            abridged = abridged.max(how);
            format!("{number:>5} {sign}{shown}")
        };
        lines.filter(|_| !(is_notebook && text.is_empty())).map(row).collect()
    };

    ranges.sort_by_key(|range| *range.start());
    let mut rows = Vec::new();
    let mut next = 1;
    for range in ranges {
        let (start, end) = (next.max(*range.start()), (head.line_count() + 1).min(*range.end()));
        if start > next && start <= end {
            if let Some((number, text)) = opening_line(head, start..=end, next) {
                rows.extend((number > next).then(|| "  ...".to_owned()));
                rows.extend(rows_of(&number.to_string(), ' ', text));
                next = number + 1;
            }
            rows.extend((start > next).then(|| "  ...".to_owned()));
        }
        for number in start..=end {
            for old_number in removed.remove(&number).unwrap_or_default() {
                let text = base.as_ref().and_then(|base| base.line(old_number)).unwrap_or_default();
                rows.extend(rows_of("", '-', text));
            }
            if let Some(text) = head.line(number) {
                let sign = if added.contains(&number) { '+' } else { ' ' };
                rows.extend(rows_of(&number.to_string(), sign, text));
            }
        }
        next = next.max(end + 1);
    }
    Ok((rows, abridged))
}

/// The line, from `earliest` on, that opens the class or block in which `lines` stand.
fn opening_line(head: &Source, lines: RangeInclusive<u32>, earliest: u32) -> Option<(u32, &str)> {
    let indent = |text: &str| text.find(|c: char| !c.is_whitespace());
    let depth = head
        .numbered(lines.clone())
        .find_map(|(_, text)| indent(text))
        .filter(|depth| *depth > 0)?;
    let mut above =
        (earliest..*lines.start()).rev().filter_map(|number| Some((number, head.line(number)?)));
    above.find(|(_, text)| {
        indent(text).is_some_and(|own| own < depth)
            && text.trim_start().starts_with(char::is_alphabetic)
            && text.trim_end().ends_with([':', '{', '('])
    })
}

fn heading(file: &FileChange) -> String {
    let mut facts = vec![match (&file.old_path, file.status) {
        (Some(old), _) => format!("renamed from {old}"),
        (_, FileStatus::Added) => "new".to_owned(),
        (_, FileStatus::Deleted) => "deleted".to_owned(),
        _ => "modified".to_owned(),
    }];
    if file.kind == FileKind::Symlink {
        facts.push("a symbolic link, whose line is its target".to_owned());
    }
    if let Some((old, new)) = file.old_mode.zip(file.new_mode).filter(|(old, new)| old != new) {
        facts.push(format!("mode changed from {old:?} to {new:?}").to_lowercase());
    }
    let has_crlf =
        |kind| file.lines().any(|line| line.kind == kind && line.ending == LineEnding::CrLf);
    if file.additions() > 0
        && file.deletions() > 0
        && has_crlf(LineKind::Added) != has_crlf(LineKind::Removed)
    {
        facts.push("line endings changed".to_owned());
    }
    format!("=== {} ({})", file.path, facts.join("; "))
}
