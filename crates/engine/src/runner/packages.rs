//! Finds the installed packages whose source a runner may read.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use shepherd_agent::Packages;
use shepherd_exec::Environment;
use shepherd_repo::{ObjectId, Snapshot};
use shepherd_toolchain::dependencies::Dependencies;

pub struct PackageFinder {
    /// The user's, which says where their package managers keep things.
    environment: Environment,
    /// Most runners in a row work on one tree.
    last: Mutex<Option<(ObjectId, Arc<Packages>)>>,
}

impl PackageFinder {
    pub fn new(environment: Environment) -> Self {
        Self { environment, last: Mutex::default() }
    }

    /// None if they cannot be found, since a runner can do without.
    pub(super) fn of(&self, files: &Snapshot, checkout: &Path) -> Arc<Packages> {
        let variable = |name: &str| {
            let (_, value) = self.environment.iter().find(|(key, _)| key == name)?;
            Some(PathBuf::from(value)).filter(|path| path.is_absolute())
        };
        let mut last = self.last.lock();
        last.take_if(|(tree, _)| tree != files.tree());
        let (_, packages) = last.get_or_insert_with(|| {
            let found = Dependencies::of(files).and_then(|it| it.sources(checkout, &variable));
            (files.tree().clone(), Arc::new(Packages(found.unwrap_or_default())))
        });
        Arc::clone(packages)
    }
}
