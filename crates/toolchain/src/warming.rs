//! A command that fills Go's build cache. From cold, every test run compiles the standard library.

use std::collections::BTreeSet;

use shepherd_repo::{Change, Result};
use shepherd_text::Digest;

use crate::infer::Folder;

const MOST_PACKAGES: usize = 8;

pub struct WarmUp {
    pub command: String,
    /// The file that it leaves in the cache, from the home folder.
    pub mark: String,
}

/// Builds the tests of the Go packages that `change` touches, and runs none. An empty change
/// stands for the whole module.
pub fn warm_up(change: &Change) -> Result<Option<WarmUp>> {
    let sources = change.files.iter().filter(|file| file.path.extension() == Some("go"));
    let folders = sources.map(|file| file.path.parent().map(Folder::at).unwrap_or_default().word());
    let folders = BTreeSet::from_iter(folders).into_iter().take(MOST_PACKAGES);
    // The tests of `errors` bring in `testing`, for a package that has no test yet.
    let mut builds: String =
        folders.map(|it| format!("(cd ./{it} && go test -exec true . errors) || :; ")).collect();
    if change.files.is_empty()
        && let Ok(module) = "go.mod".parse()
        && change.head.read(&module)?.is_some()
    {
        builds += "go test -exec true ./... errors";
    }
    // It is marked first, so that a build that runs out of time is not tried again.
    let mark = format!(".cache/go-build/warm-{}", Digest::of([&builds]).short());
    let command = format!("mkdir -p ~/.cache/go-build; : > ~/{mark}; {builds}");
    Ok((!builds.is_empty()).then_some(WarmUp { command, mark }))
}
