//! Where the source of a project's installed packages can be read.

use std::path::{Path, PathBuf};

use shepherd_code::{lockfile, text_of};
use shepherd_repo::{RepoPath, Result};

use crate::dependencies::{Dependencies, Kind};

/// The folder in which packages from outside the checkout seem to be.
pub const FOLDER: &str = ".shepherd/packages";

/// Looks up one of the user's variables.
pub type Variables<'a> = &'a dyn Fn(&str) -> Option<PathBuf>;

/// Packages that all of the user's projects share.
pub(crate) struct Store {
    pub lockfile: &'static str,
    pub folders: fn(Variables<'_>) -> Vec<PathBuf>,
    /// A package's folder in one of those, from its name and version.
    pub folder: fn(&str, &str) -> String,
}

pub(crate) fn with_version(name: &str, version: &str) -> String {
    format!("{name}-{version}")
}

impl Dependencies {
    /// Each folder of packages: its path from the root, and where it is on disk. Of a shared store,
    /// only what a lockfile names is given, since the rest is other projects' business.
    pub fn sources(&self, checkout: &Path, user: Variables<'_>) -> Result<Vec<(PathBuf, PathBuf)>> {
        let installed = self.installed_in(checkout).into_iter();
        let installed = installed.filter(|it| matches!(it.kind, Kind::Packages { .. }));
        let mut found: Vec<_> =
            installed.map(|it| (it.path.clone(), checkout.join(it.path))).collect();
        for store in self.toolchains().filter_map(|it| it.store.as_ref()) {
            let folders = (store.folders)(user);
            let folders: Vec<_> = folders.iter().flat_map(|it| it.canonicalize()).collect();
            for file in self.files.iter().filter(|it| it.path.file_name() == store.lockfile) {
                let text = text_of(&self.snapshot, &file.id)?;
                for (name, version) in lockfile::packages(store.lockfile, &text) {
                    // A change writes the lockfile, so a name must not lead out of the store.
                    let folder = (store.folder)(&name, &version);
                    if !RepoPath::parse(&folder).is_ok_and(|it| it.to_string() == folder) {
                        continue;
                    }
                    let real = folders.iter().map(|it| it.join(&folder)).find(|it| it.is_dir());
                    found.extend(real.map(|real| (Path::new(FOLDER).join(folder), real)));
                }
            }
        }
        found.sort();
        found.dedup();
        Ok(found)
    }
}
