//! One file's diff as a model reads it: numbered lines, with the functions around them.

use std::collections::{BTreeMap, HashSet};
use std::ops::RangeInclusive;

use shepherd_code::chunk::{self, Edit};
use shepherd_code::sources::{Source, Sources};
use shepherd_ledger::Finding;
use shepherd_repo::{FileChange, FileKind, FileStatus, LineEnding, LineKind, RepoPath, Result};

/// Lines on each side of an edit that is in no function.
const PLAIN_CONTEXT: u32 = 8;

pub(crate) struct View {
    pub(crate) path: RepoPath,
    pub(crate) heading: String,
    /// Never empty. Each starts with a gutter, so a file's text cannot pass for a heading.
    pub(crate) rows: Vec<String>,
}

impl View {
    /// The whole of one file's diff.
    pub(crate) fn whole(file: &FileChange, sources: &Sources) -> Result<Self> {
        Self::of(file, &chunk::edits(file), sources)
    }

    /// Shows `edits`. The file's other changes, where they fall inside the context, read as context.
    pub(crate) fn of(file: &FileChange, edits: &[Edit], sources: &Sources) -> Result<Self> {
        let head = sources.head_or_empty(&file.path)?;
        let all_of_a_new_file = file.status == FileStatus::Added && edits.len() == file.additions();
        let ranges = if all_of_a_new_file {
            vec![1..=head.line_count()]
        } else {
            edits.iter().map(|edit| surroundings(&head, edit.at..=edit.at)).collect()
        };
        let mut rows = render(&head, Some(file), edits, ranges, sources)?;
        if rows.is_empty() {
            rows.push("      (no line changed)".to_owned());
        }
        Ok(Self { path: file.path.clone(), heading: heading(file), rows })
    }

    /// The code around some lines, with whatever the change did there.
    pub(crate) fn around(
        path: &RepoPath,
        lines: RangeInclusive<u32>,
        sources: &Sources,
    ) -> Result<Self> {
        let head = sources.head_or_empty(path)?;
        let file = sources.change.file(path);
        let shown = surroundings(&head, lines);
        let mut edits = file.map(chunk::edits).unwrap_or_default();
        edits.retain(|edit| shown.contains(&edit.at));
        let heading = file.map_or_else(|| format!("=== {path} (not changed)"), heading);
        Ok(Self {
            path: path.clone(),
            heading,
            rows: render(&head, file, &edits, vec![shown], sources)?,
        })
    }

    /// As much of the change as fits, with the files that are likeliest to cause `finding` first.
    pub(crate) fn of_the_change_behind(finding: &Finding, sources: &Sources) -> Result<String> {
        const MAX_CHARS: usize = 24_000;
        let mut diff = String::new();
        for file in finding.likely_causes(sources)? {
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

fn surroundings(head: &Source, lines: RangeInclusive<u32>) -> RangeInclusive<u32> {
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
) -> Result<Vec<String>> {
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

    ranges.sort_by_key(|range| *range.start());
    let mut rows = Vec::new();
    let mut next = 1;
    for range in ranges {
        let (start, end) = (next.max(*range.start()), (head.line_count() + 1).min(*range.end()));
        if start > next && start <= end {
            if let Some((number, text)) = opening_line(head, start..=end, next) {
                rows.extend((number > next).then(|| "  ...".to_owned()));
                rows.push(format!("{number:>5}  {text}"));
            }
            rows.push("  ...".to_owned());
        }
        for number in start..=end {
            for old_number in removed.remove(&number).unwrap_or_default() {
                let text = base.as_ref().and_then(|base| base.line(old_number)).unwrap_or_default();
                rows.push(format!("      -{text}"));
            }
            if let Some(text) = head.line(number) {
                rows.push(format!(
                    "{number:>5} {}{text}",
                    if added.contains(&number) { '+' } else { ' ' }
                ));
            }
        }
        next = next.max(end + 1);
    }
    Ok(rows)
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
