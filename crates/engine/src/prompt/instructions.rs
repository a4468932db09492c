//! The team's notes to reviewers, read from the default branch so that a change cannot write its own.

use std::collections::BTreeSet;

use shepherd_repo::{RepoPath, Result, Snapshot};
use shepherd_text::shorten;

const FILE_NAMES: [&str; 3] = ["AGENTS.md", "CLAUDE.md", "REVIEW.md"];

pub(crate) struct Instruction {
    pub(crate) path: RepoPath,
    pub(crate) text: String,
}

/// The instruction files in the folders above `paths`, outermost first.
pub(crate) fn above<'a>(
    paths: impl Iterator<Item = &'a RepoPath>,
    default_branch: Option<&Snapshot>,
) -> Result<Vec<Instruction>> {
    let Some(snapshot) = default_branch else { return Ok(Vec::new()) };
    let folders: BTreeSet<_> =
        paths.flat_map(|path| path.ancestors().map(Some)).chain([None]).collect();
    let mut found: Vec<Instruction> = Vec::new();
    for folder in folders {
        for name in FILE_NAMES {
            let path = folder
                .as_ref()
                .map_or_else(|| RepoPath::parse(name), |folder| folder.join(name))?;
            let entry = snapshot.resolve(&path)?.filter(|entry| entry.mode.is_file());
            let Some(entry) = entry.filter(|entry| !shepherd_secrets::is_secret_file(&entry.path))
            else {
                continue;
            };
            let text = String::from_utf8_lossy(&snapshot.blob(&entry.id)?).replace("\r\n", "\n");
            let text = text.trim_start_matches('\u{feff}').trim().to_owned();
            // CLAUDE.md is often a link to AGENTS.md, or a copy.
            let is_twin = |known: &Instruction| known.path.parent() == folder && known.text == text;
            if !text.is_empty() && !found.iter().any(is_twin) {
                found.push(Instruction { path, text });
            }
        }
    }
    Ok(found)
}

/// The instructions that govern any of `paths` as prompt text, and the files that were cut to
/// keep it within `max_chars`.
pub(crate) fn render<'a>(
    instructions: &'a [Instruction],
    paths: &[&RepoPath],
    max_chars: usize,
) -> (String, Vec<&'a RepoPath>) {
    let governs = |instruction: &&Instruction| {
        instruction
            .path
            .parent()
            .is_none_or(|folder| paths.iter().any(|path| path.starts_with(&folder)))
    };
    let relevant: Vec<_> = instructions.iter().filter(governs).collect();
    let total: usize = relevant.iter().map(|instruction| instruction.text.len()).sum();
    let share = if total <= max_chars { max_chars } else { max_chars / relevant.len() };
    let (mut text, mut cut) = (String::new(), Vec::new());
    for Instruction { path, text: whole } in relevant {
        let kept = shorten(whole, share);
        cut.extend((kept != *whole).then_some(path));
        text +=
            &format!("The team's instructions, from {path} on the default branch:\n\n{kept}\n\n");
    }
    (text, cut)
}
