//! What a file offers to others, and how many of them use it.

use std::collections::{BTreeSet, HashSet};

use shepherd_code::interface::{Declaration, Name};
use shepherd_code::paths::{self, Lowered};
use shepherd_code::syntax::Language;
use shepherd_code::{Versions, identifiers, skip, text_of};
use shepherd_repo::{RepoPath, Result, Snapshot};

/// A definition that this many other files mention is widely shared.
const MANY_USERS: usize = 8;
/// In a larger repository, only the files nearest to the definition are searched.
const MOST_FILES_SEARCHED: usize = 3000;
/// Of more changed definitions than this, one is taken to be widely shared with no search.
const MOST_NAMES_SEARCHED: usize = 100;
const SCHEMA_EXTENSIONS: [&str; 7] = ["proto", "graphql", "gql", "thrift", "h", "hpp", "pyi"];
const PUBLIC_WORDS: [&str; 3] = ["public", "export", "extern"];

#[derive(Default)]
pub(super) struct Impact {
    /// A public declaration was added, removed or changed. A function's body is not part of it.
    pub(super) is_public: bool,
    /// The definitions in which anything changed.
    pub(super) changed_names: BTreeSet<Name>,
}

pub(super) fn impact(versions: &Versions) -> Impact {
    let file = versions.file;
    let lower = Lowered::of(&file.path);
    let is_schema = SCHEMA_EXTENSIONS.contains(&lower.extension())
        || lower.name().ends_with(".d.ts")
        || matches!(lower.stem(), "openapi" | "swagger");
    let says_public = || {
        let mut lines = file.added_lines().chain(file.removed_lines());
        let declares = |text| identifiers(text).next().is_some_and(|it| PUBLIC_WORDS.contains(&it));
        paths::is_source(&file.path) && lines.any(|(_, text)| declares(text))
    };
    let language = Language::of(&file.path).filter(|_| !is_schema);
    let parsed = [&versions.old, &versions.new].map(|text| language?.parse(text));
    let [Some(before), Some(after)] = parsed else {
        return Impact { is_public: is_schema || says_public(), ..Impact::default() };
    };
    let (old, new) = (before.declarations(), after.declarations());
    let may_be_overlooked = (before.is_broken() || after.is_broken()) && says_public();
    let public = |all: &[Declaration]| -> HashSet<_> {
        all.iter().filter(|it| it.is_public).map(|it| (it.name.clone(), it.signature)).collect()
    };
    let is_private_file = lower.is_under(&["internal"]) || after.is_program();
    let kept: HashSet<_> = new.iter().map(|it| it.whole).collect();
    let changed = old.iter().filter(|it| !kept.contains(&it.whole) && !it.name[0].is_empty());
    let is_moved = file.old_path.is_some() && old.iter().any(|it| it.is_public);
    Impact {
        is_public: !is_private_file
            && (is_moved || may_be_overlooked || public(&old) != public(&new)),
        changed_names: changed.map(|it| it.name.clone()).collect(),
    }
}

/// The file of the first of the `changed` definitions that many other source files mention.
pub(super) fn widely_used<'a>(
    snapshot: &Snapshot,
    changed: &[(Name, &'a RepoPath)],
) -> Result<Option<&'a RepoPath>> {
    // Every program has its own `main` and `run`.
    let changed: Vec<_> = changed
        .iter()
        .filter(|(name, _)| !matches!(name[0].as_str(), "main" | "run" | "init"))
        .collect();
    let Some((_, first)) = changed.first() else { return Ok(None) };
    if changed.len() > MOST_NAMES_SEARCHED {
        return Ok(Some(first));
    }
    let mut entries = snapshot.entries()?;
    entries.retain(|entry| {
        entry.mode.is_file()
            && Language::of(&entry.path).is_some()
            && !paths::is_test(&entry.path)
            && !skip::looks_generated(&entry.path.to_str_lossy())
    });
    let nearness = |path: &RepoPath| {
        path.as_bytes().iter().zip(first.as_bytes()).take_while(|(a, b)| a == b).count()
    };
    entries.sort_by_key(|entry| std::cmp::Reverse(nearness(&entry.path)));
    let mut users = vec![0; changed.len()];
    for entry in entries.iter().take(MOST_FILES_SEARCHED) {
        let text = text_of(snapshot, &entry.id)?;
        for ((name, path), users) in changed.iter().zip(&mut users) {
            let mentions =
                |name: &String| text.contains(name) && identifiers(&text).any(|it| it == name);
            let is_user = entry.path != **path && name.iter().all(mentions);
            *users += usize::from(is_user);
            if *users >= MANY_USERS {
                return Ok(Some(path));
            }
        }
    }
    Ok(None)
}
