//! What the base classes of a test file, in files of their own, say about its helpers.

use shepherd_code::outline::{self, Lexis};
use shepherd_code::paths::{self, Lowered};
use shepherd_code::suite::Suite;
use shepherd_code::{Versions, identifiers, text_of};
use shepherd_repo::{Change, FileStatus, RepoPath, Result};

use crate::tables;

const MOST_BASES: usize = 8;

/// The helpers that the marks of its base classes name as providers of cases.
pub(super) fn providers(patch: &Change, versions: &Versions) -> Result<Vec<String>> {
    let path = &versions.file.path;
    let lower = Lowered::of(path);
    let lexis = Lexis(lower.extension());
    let mut found = Vec::new();
    if versions.file.status != FileStatus::Modified || !lexis.is("php java kt cs") {
        return Ok(found);
    }
    let mut ahead = base_files(path, &versions.old);
    let files = if ahead.is_empty() { Default::default() } else { patch.base.entries()? };
    for _ in 0..MOST_BASES {
        let Some(name) = ahead.pop() else { break };
        let mut named =
            files.iter().filter(|it| it.path.file_name() == name && paths::is_test_code(&it.path));
        // Of two files with that name, nothing here shows which is meant.
        if let (Some(base), None) = (named.next(), named.next()) {
            let text = text_of(&patch.base, &base.id)?;
            found.extend(tables::providers(&outline::read(&text, lexis)).map(str::to_owned));
            ahead.extend(base_files(&base.path, &text));
        }
    }
    Ok(found)
}

/// The names that the files of its base classes would have.
fn base_files(path: &RepoPath, text: &str) -> Vec<String> {
    let suite = Suite::read(path, text);
    let bases = suite.units.iter().filter_map(|unit| unit.code.get("superclasses"));
    let names = bases.flat_map(|it| identifiers(it.text));
    let extension = path.extension().unwrap_or_default();
    names.filter(|it| *it != "extends").map(|it| format!("{it}.{extension}")).collect()
}
