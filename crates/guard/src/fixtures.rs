//! Data that tests read or compare with. New files and new entries are welcome; nothing else is.

use std::collections::HashMap;

use shepherd_code::paths::{self, Lowered};
use shepherd_code::skip::is_lockfile;
use shepherd_code::{Versions, has_word};
use shepherd_repo::{Change, DiffLine, FileChange, FileKind, FileStatus, LineKind, Result};

use crate::build_files::Format;
use crate::{Hold, Rule};

/// How an entry starts in the snapshot files of Jest, Vitest and Syrupy.
const ENTRY_STARTS: [&str; 2] = ["exports[`", "# name: "];
const TABLE_EXTENSIONS: [&str; 7] = ["json", "jsonl", "yaml", "yml", "toml", "csv", "tsv"];
const TABLE_WORDS: [&str; 6] = ["case", "cases", "testcases", "tests", "vectors", "table"];
const RESULT_WORDS: [&str; 7] =
    ["expected", "golden", "want", "out", "output", "result", "snapshot"];

pub(super) fn holds(patch: &Change) -> Result<Vec<Hold>> {
    let mut holds = Vec::new();
    for file in patch.files.iter().filter(|file| file.status != FileStatus::Added) {
        let path = file.base_path();
        let has_own_rules = is_lockfile(&path.to_str_lossy()) || Format::of(path).is_some();
        if !paths::is_fixture(path) || has_own_rules {
            continue;
        }
        let verb = match file.status {
            FileStatus::Deleted => "deletes",
            FileStatus::Renamed => "moves",
            _ if is_harmless(&Versions::read(patch, file)?) => continue,
            _ => "changes",
        };
        let hold = Hold::new(
            Rule::Expectation,
            Some(path),
            &format!("{verb} a fixture or snapshot ({path})"),
        );
        let joined =
            |lines: Vec<(u32, &str)>| lines.iter().map(|it| it.1).collect::<Vec<_>>().join("\n");
        holds.push(match file.status {
            FileStatus::Modified if !file.hunks.is_empty() => hold.showing(
                &joined(file.removed_lines().collect()),
                &joined(file.added_lines().collect()),
            ),
            _ => hold,
        });
    }
    Ok(holds)
}

fn is_harmless(Versions { file, old, new }: &Versions) -> bool {
    if file.kind != FileKind::Text || file.old_mode != file.new_mode {
        return false;
    }
    let json = |text| serde_json::from_str::<serde_json::Value>(text).ok();
    let is_reformatted =
        file.path.extension() == Some("json") && json(old).is_some_and(|it| Some(it) == json(new));
    is_reformatted || only_gains_entries(old, new) || only_gains_rows(file)
}

fn only_gains_entries(old: &str, new: &str) -> bool {
    let (old, new) = (entries(old), entries(new));
    // A second entry of the same name would replace the first, so all of one name are compared.
    old.len() > 1 && old.iter().all(|(name, entries)| new.get(name) == Some(entries))
}

/// The lines of each entry of a snapshot file, by its name. The header's name is empty.
fn entries(text: &str) -> HashMap<&str, Vec<Vec<&str>>> {
    let is_start = |line: &str| ENTRY_STARTS.iter().any(|start| line.starts_with(start));
    let lines: Vec<_> = text.lines().collect();
    let mut entries = HashMap::from([("", Vec::new())]);
    for lines in lines.chunk_by(|_, next| !is_start(next)) {
        let name = lines.first().filter(|line| is_start(line));
        let name = name.and_then(|line| line.split(']').next()).unwrap_or_default();
        let length = lines.iter().rposition(|line| !line.trim().is_empty()).map_or(0, |at| at + 1);
        entries.entry(name).or_default().push(lines[..length].to_vec());
    }
    entries
}

fn only_gains_rows(file: &FileChange) -> bool {
    let name = file.path.file_name();
    let is_table = TABLE_EXTENSIONS.contains(&Lowered::of(&file.path).extension())
        && has_word(&name, &TABLE_WORDS)
        && !has_word(&name, &RESULT_WORDS);
    // The row that was last gains a comma.
    let bare = |line: &DiffLine| line.text.trim_end().trim_end_matches(',').to_owned();
    is_table
        && file.hunks.iter().all(|hunk| {
            let side = |left_out| hunk.lines.iter().filter(move |it| it.kind != left_out).map(bare);
            let mut new = side(LineKind::Removed);
            side(LineKind::Added).all(|line| new.any(|it| it == line))
        })
}
