//! The versions of their languages that a project's manifests say it supports.

use std::collections::BTreeSet;

use shepherd_code::sources::Sources;
use shepherd_repo::{RepoPath, Result};
use shepherd_text::{one_line, pattern, shorten};

use crate::toolchains::{ALL, Toolchain};

const MAX_MANIFESTS: usize = 8;
const MAX_CHARS: usize = 200;

/// A line for each manifest above one of `paths` that is for its language and names a version.
pub fn supported(sources: &Sources, paths: &[&RepoPath]) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for toolchain in ALL {
        let is_its = |path: &&&RepoPath| {
            path.extension().is_some_and(|it| toolchain.extensions.contains(&it))
        };
        let above = |path: &&RepoPath| Vec::from_iter(path.ancestors().map(Some).chain([None]));
        let folders: BTreeSet<_> = paths.iter().filter(is_its).flat_map(above).collect();
        for folder in folders {
            for path in sources.change.head.children(folder.as_ref())? {
                lines.extend(stated(toolchain, &path, sources)?);
            }
        }
    }
    lines.truncate(MAX_MANIFESTS);
    Ok(lines)
}

fn stated(toolchain: &Toolchain, path: &RepoPath, sources: &Sources) -> Result<Option<String>> {
    if !(toolchain.is_manifest)(path) || shepherd_code::skip::is_lockfile(&path.file_name()) {
        return Ok(None);
    }
    let source = sources.head_or_empty(path)?;
    let pattern = pattern(&format!("(?m){}", toolchain.runtime));
    let found: Vec<_> = pattern.find_iter(&source.text).map(|it| one_line(it.as_str())).collect();
    Ok((!found.is_empty()).then(|| format!("{path}: {}", shorten(&found.join("; "), MAX_CHARS))))
}
