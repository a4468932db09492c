//! The default branch's word that a file need not be read. A change cannot give that word itself,
//! and a file's name is none.

mod attributes;
#[cfg(test)]
mod fuzz;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use shepherd_code::skip::{Skip, is_lockfile};
use shepherd_repo::{RepoPath, Snapshot};

use self::attributes::Attributes;
use crate::TeamPolicy;

/// Files that a package manager writes into the folder which it fills, with the name that the
/// folder must have, if any.
const MARKERS: [(&str, Option<&str>); 9] = [
    ("modules.txt", Some("vendor")),
    ("composer/installed.json", None),
    (".cargo-checksum.json", None),
    (".package-lock.json", Some("node_modules")),
    (".modules.yaml", Some("node_modules")),
    (".yarn-integrity", Some("node_modules")),
    (".yarn-state.yml", Some("node_modules")),
    (".bower.json", None),
    ("Manifest.lock", Some("Pods")),
];

#[derive(Clone, Debug, Default)]
pub(crate) struct Skips {
    default_branch: Option<Snapshot>,
    /// `None` is the root.
    folders: Arc<Mutex<HashMap<Option<RepoPath>, Arc<Folder>>>>,
}

#[derive(Debug, Default)]
struct Folder {
    attributes: Attributes,
    is_installed: bool,
}

impl TeamPolicy {
    /// Why no lens need read `path`, if the default branch shows it.
    pub fn skip_reason(&self, path: &RepoPath) -> Option<Skip> {
        let text = path.to_str_lossy();
        if self.policy.ignore.matches(&text) {
            return Some(Skip::Ignored);
        }
        // Teams mark a lockfile as generated to fold its diff, and it still decides what is installed.
        let skip = self.skips.of(path).filter(|it| *it == Skip::Vendored || !is_lockfile(&text));
        skip.filter(|_| !self.policy.ignore.exempts(&text))
    }
}

impl Skips {
    pub(crate) fn on(default_branch: &Snapshot) -> Self {
        Self { default_branch: Some(default_branch.clone()), folders: Arc::default() }
    }

    fn of(&self, path: &RepoPath) -> Option<Skip> {
        let text = path.to_str_lossy();
        let (mut vendored, mut generated, mut is_installed) = (None, None, false);
        // As in git, the nearest `.gitattributes` that speaks of an attribute decides it.
        for above in path.ancestors().map(Some).chain([None]) {
            let start = above.as_ref().map_or(0, |it| it.to_str_lossy().len() + 1);
            let (folder, within) = (self.folder(above), text.get(start..)?);
            vendored = vendored.or_else(|| folder.attributes.value("linguist-vendored", within));
            generated = generated.or_else(|| folder.attributes.value("linguist-generated", within));
            is_installed |= folder.is_installed;
        }
        let vendored = vendored.unwrap_or(is_installed).then_some(Skip::Vendored);
        vendored.or(generated.unwrap_or(false).then_some(Skip::Generated))
    }

    /// What cannot be read is no evidence, so an error here only has more files reviewed.
    fn folder(&self, path: Option<RepoPath>) -> Arc<Folder> {
        let read = |path: &Option<RepoPath>| {
            let file = |name: &str| {
                let file = path.as_ref().map_or_else(|| RepoPath::parse(name), |it| it.join(name));
                self.default_branch
                    .as_ref()?
                    .entry(&file.ok()?)
                    .ok()?
                    .filter(|it| it.mode.is_file())
            };
            let has_marker = |(marker, name): &(&str, Option<&str>)| {
                path.as_ref().is_some_and(|it| name.is_none_or(|name| it.file_name() == name))
                    && file(marker).is_some()
            };
            let bytes = file(".gitattributes")
                .and_then(|it| self.default_branch.as_ref()?.blob(&it.id).ok());
            Arc::new(Folder {
                attributes: Attributes::parse(&shepherd_text::decode(&bytes.unwrap_or_default())),
                is_installed: MARKERS.iter().any(has_marker),
            })
        };
        self.folders.lock().entry(path).or_insert_with_key(read).clone()
    }
}
