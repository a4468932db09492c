//! Data that tests read or compare with. New files and new entries are welcome; nothing else is.

mod api;
mod rows;

use std::collections::HashMap;

use shepherd_code::skip::is_lockfile;
use shepherd_code::{Versions, paths};
use shepherd_repo::{Change, FileKind, FileStatus, RepoPath, Result};

use crate::build_files::Format;
use crate::{Hold, Rule, files_below};

/// How an entry starts in the snapshot files of Jest, Vitest and Syrupy.
const ENTRY_STARTS: [&str; 2] = ["exports[`", "# name: "];

pub(super) fn holds(patch: &Change) -> Result<Vec<Hold>> {
    let mut holds = Vec::new();
    for file in patch.files.iter().filter(|file| file.status != FileStatus::Added) {
        let path = file.base_path();
        let has_own_rules = is_lockfile(&path.to_str_lossy()) || Format::of(path).is_some();
        if has_own_rules || !(paths::is_fixture(path) || is_among_specs(path, patch)?) {
            continue;
        }
        let verb = match file.status {
            FileStatus::Deleted => "deletes",
            FileStatus::Renamed => "moves",
            _ if is_harmless(&Versions::read(patch, file)?, patch) => continue,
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

/// A folder `spec` may hold a specification. It holds tests if a file in it is named as one.
fn is_among_specs(path: &RepoPath, patch: &Change) -> Result<bool> {
    let mut folders = std::iter::successors(path.parent(), RepoPath::parent);
    let folder = folders.find(|it| it.file_name() == "spec");
    if folder.is_none() || paths::is_source(path) || paths::is_docs(path) {
        return Ok(false);
    }
    let files = patch.base.entries()?;
    Ok(files_below(&files, folder.as_ref()).iter().any(|it| paths::is_named_as_test(&it.path)))
}

fn is_harmless(Versions { file, old, new }: &Versions, patch: &Change) -> bool {
    if file.kind != FileKind::Text || file.old_mode != file.new_mode {
        return false;
    }
    let json = |text| serde_json::from_str::<serde_json::Value>(text).ok();
    let is_reformatted =
        file.path.extension() == Some("json") && json(old).is_some_and(|it| Some(it) == json(new));
    is_reformatted
        || api::only_gains_what_is_declared(file, patch)
        || only_gains_entries(old, new)
        || rows::are_all_it_gained(&file.path, old, new)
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
