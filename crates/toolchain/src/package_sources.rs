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
        let installed = self.installed_in(checkout);
        let folders = installed.iter().filter(|it| matches!(it.kind, Kind::Packages { .. }));
        let mut found: Vec<_> =
            folders.map(|it| (it.path.clone(), checkout.join(&it.path))).collect();
        for store in self.toolchains().filter_map(|it| it.store.as_ref()) {
            let folders = (store.folders)(user);
            let folders: Vec<_> = folders.iter().flat_map(|it| it.canonicalize()).collect();
            let tracked = self.files.iter().filter(|it| it.path.file_name() == store.lockfile);
            let mut texts: Vec<_> =
                tracked.map(|it| text_of(&self.snapshot, &it.id)).collect::<Result<_>>()?;
            // A library often has git ignore its lockfile.
            let ignored = installed.iter().filter(|it| it.path.ends_with(store.lockfile));
            texts.extend(ignored.flat_map(|it| std::fs::read_to_string(checkout.join(&it.path))));
            for text in texts {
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
