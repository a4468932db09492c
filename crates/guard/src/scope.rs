//! How much a patch may change, and where.

use std::collections::HashSet;

use shepherd_code::suite::Suite;
use shepherd_code::{Versions, is_code, paths, skip};
use shepherd_repo::{Change, FileChange, FileKind, FileStatus, RepoPath, Result};
use shepherd_text::count;

use crate::{Hold, Rule, Task};

/// The lines of code that any fix may add and remove, and how many more for each line of its finding.
const BASE_LINES: usize = 150;
const LINES_PER_FINDING_LINE: usize = 4;
const MOST_FILES: usize = 10;
/// Tests and prose are wordy, and cannot break the product.
const OTHER_LINES_FACTOR: usize = 8;

/// The lines of code that `change` adds. Tests, comments, prose, data and generated files are not code.
pub fn code_lines_added(change: &Change) -> Result<usize> {
    let files = change.files.iter().filter(|file| {
        paths::is_source(&file.path) && !skip::looks_generated(&file.path.to_str_lossy())
    });
    files.map(|file| Ok(ProductLines::of(change, file)?.added.len())).sum()
}

/// The changed lines of a file that are neither blank, comments, prose nor tests.
#[derive(Default)]
pub(super) struct ProductLines<'a> {
    pub(super) removed: Vec<(u32, &'a str)>,
    pub(super) added: Vec<(u32, &'a str)>,
}

impl<'a> ProductLines<'a> {
    pub(super) fn of(change: &Change, file: &'a FileChange) -> Result<Self> {
        if file.paths().all(paths::is_test_or_docs) {
            return Ok(Self::default());
        }
        let [old_tests, new_tests] = if Suite::may_be_at(&file.path) {
            let Versions { old, new, .. } = Versions::read(change, file)?;
            [old, new].map(|text| test_lines(&file.path, &text))
        } else {
            Default::default()
        };
        let is_product = |tests: &HashSet<u32>, &(line, text): &(u32, &str)| {
            is_code(text) && !tests.contains(&line)
        };
        Ok(Self {
            removed: file.removed_lines().filter(|it| is_product(&old_tests, it)).collect(),
            added: file.added_lines().filter(|it| is_product(&new_tests, it)).collect(),
        })
    }
}

/// The numbers of the lines that the tests inside a source file take up.
fn test_lines(path: &RepoPath, text: &str) -> HashSet<u32> {
    let breaks: Vec<_> = text.match_indices('\n').map(|(at, _)| at).collect();
    let line_of = |byte: usize| breaks.partition_point(|&at| at < byte) as u32 + 1;
    let regions = Suite::read(path, text).regions;
    regions.iter().flat_map(|it| line_of(it.bytes.start)..=line_of(it.bytes.end)).collect()
}

pub(super) fn holds(written: &Change, task: Task) -> Result<Vec<Hold>> {
    match task {
        Task::Fix { lines } | Task::Reword { lines } => {
            Ok(too_large(written, lines)?.into_iter().collect())
        }
        Task::Simplify { change } => {
            let mut holds: Vec<_> =
                written.files.iter().filter_map(|it| trespass(it, change)).collect();
            let (own, added) = (code_lines_added(change)?, code_lines_added(written)?);
            if added > own + BASE_LINES {
                let deed = format!("writes {} of code to simplify {own}", count(added, "line"));
                holds.push(Hold::new(Rule::TooLarge, None, &deed));
            }
            Ok(holds)
        }
    }
}

fn too_large(written: &Change, finding_lines: usize) -> Result<Option<Hold>> {
    let limit = BASE_LINES + LINES_PER_FINDING_LINE * finding_lines;
    let (mut code, mut all, mut files) = (0, 0, 0);
    for file in written.files.iter().filter(|it| !skip::is_lockfile(&it.path.to_str_lossy())) {
        if file.kind == FileKind::TooLarge {
            let deed = format!("changes a file that is too large to read ({})", file.path);
            return Ok(Some(Hold::new(Rule::TooLarge, Some(&file.path), &deed)));
        }
        let ProductLines { removed, added } = ProductLines::of(written, file)?;
        code += removed.len() + added.len();
        all += file.additions() + file.deletions();
        files += usize::from(!paths::is_test_or_docs(&file.path));
    }
    let (amount, limit) = if code > limit {
        (format!("{code} lines of code"), limit)
    } else if files > MOST_FILES {
        (format!("{files} files of code"), MOST_FILES)
    } else if all > limit * OTHER_LINES_FACTOR {
        (format!("{all} lines in all"), limit * OTHER_LINES_FACTOR)
    } else {
        return Ok(None);
    };
    let deed = format!("changes {amount}, where its finding calls for at most {limit}");
    Ok(Some(Hold::new(Rule::TooLarge, None, &deed)))
}

/// The first place where `file` goes beyond the lines that `change` added.
fn trespass(file: &FileChange, change: &Change) -> Option<Hold> {
    let path = file.base_path();
    let own = change.file(path).filter(|own| own.status != FileStatus::Deleted);
    let is_only_edited = file.status == FileStatus::Modified
        && file.old_mode == file.new_mode
        && file.kind == FileKind::Text;
    let Some(own) = own.filter(|own| is_only_edited || own.status == FileStatus::Added) else {
        let deed = format!("changes {path}, which is not the change's own");
        return Some(Hold::new(Rule::NotOwnLines, Some(path), &deed));
    };
    if own.status == FileStatus::Added {
        return None;
    }
    let own_lines: HashSet<_> = own.added_lines().map(|(line, _)| line).collect();
    let line = shepherd_code::chunk::runs(file).find_map(|(before, run)| {
        let mut removed =
            run.iter().filter_map(|line| Some((line.old_number?, line.text.trim()))).peekable();
        if removed.peek().is_none() {
            let is_beside = own_lines.contains(&before) || own_lines.contains(&(before + 1));
            return (!is_beside).then_some(before + 1);
        }
        // Of two equal lines, such as closing brackets, a diff may blame either.
        let has_own_line = removed.clone().any(|(line, _)| own_lines.contains(&line));
        let is_own = |line: u32, text: &str| {
            own_lines.contains(&line) || (has_own_line && !text.contains(char::is_alphanumeric))
        };
        removed.find(|(line, text)| !is_own(*line, text)).map(|(line, _)| line)
    })?;
    Some(Hold::at(Rule::NotOwnLines, path, line, "changes lines that the change did not add"))
}
