//! Reads a scratch tree back as a change.

use std::collections::{BTreeMap, HashSet};
use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::disk::walk;
use super::ignore_rules::{IgnoreRules, is_by_product};
use super::{ScratchTree, Source, TREE, in_tree};
use crate::error::At;
use crate::store::LARGEST_OBJECT;
use crate::{Change, Entry, Mode, RepoPath, Result, Unread, UnreadReason};

/// What one file or folder on disk means for the change.
enum OnDisk {
    Untouched,
    Enter,
    /// Left by a tool, and no part of the change.
    Artifact,
    /// New, and under a name that git ignores.
    Ignored,
    Written(Mode),
    Unread(UnreadReason),
}

impl ScratchTree {
    /// What was done to the snapshot's files since the last reset.
    ///
    /// New files that the snapshot or the user ignores are left out, whatever the tree's own ignore
    /// files now say. Writes that no patch can carry are in [`Change::unread`].
    pub fn capture(&self) -> Result<Change> {
        let mut rules = IgnoreRules::new(&self.repository, &self.snapshot);
        let (mut present, mut written, mut unread) = (HashSet::new(), Vec::new(), Vec::new());
        let mut ignored = Vec::new();
        walk(&self.live, |place, found| {
            // Besides the private folder, this passes over anything called `.git`.
            let Some(path) = in_tree(place) else { return Ok(place == Path::new(TREE)) };
            match self.judge(place, &path, found, &mut rules)? {
                OnDisk::Enter => return Ok(true),
                OnDisk::Artifact => return Ok(false),
                OnDisk::Ignored => {
                    ignored.push(path);
                    return Ok(false);
                }
                OnDisk::Untouched => {}
                OnDisk::Written(mode) => written.push((path, mode)),
                OnDisk::Unread(reason) => unread.push(Unread { path, reason }),
            }
            present.insert(place.to_owned());
            Ok(false)
        })?;

        let mut versions = BTreeMap::new();
        for place in self.manifest.paths().filter(|place| !present.contains(*place)) {
            let Some(Source::Tracked(Entry { path, .. }, _)) = self.sources.get(place) else {
                continue;
            };
            if self.is_in_submodule(place) {
                unread.push(Unread { path: path.clone(), reason: UnreadReason::NestedRepository });
            } else {
                versions.insert(path.clone(), None);
            }
        }
        let (store, root) = (&self.snapshot.store, self.root());
        let (links, files): (Vec<_>, Vec<_>) =
            written.into_iter().partition(|(_, mode)| *mode == Mode::Symlink);
        let ids = store.write_files(
            &files.iter().map(|(path, _)| root.join(path)).collect::<Vec<PathBuf>>(),
        )?;
        versions
            .extend(files.into_iter().zip(ids).map(|((path, mode), id)| (path, Some((mode, id)))));
        for (path, mode) in links {
            let target = fs::read_link(root.join(&path)).at(&root.join(&path))?;
            versions.insert(path, Some((mode, store.write_blob(target.as_os_str().as_bytes())?)));
        }
        let change = Change::between(&self.snapshot, &self.snapshot.with_versions(versions)?)?;
        // Without it, the patch would refer to something that the user does not have.
        ignored.retain(|path| self.repository.root().join(path).symlink_metadata().is_err());
        // Tests often import a build's output, and one that lacks a file fails when it is run.
        let mut product = change.clone();
        product.files.retain(|file| {
            let path = file.path.to_str_lossy();
            !path.split(['/', '.', '_', '-']).any(|word| matches!(word, "test" | "tests" | "spec"))
        });
        let needed = product.first_referred_to(ignored);
        unread.extend(needed.map(|path| Unread { path, reason: UnreadReason::Ignored }));
        unread.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(Change { unread, ..change })
    }

    fn judge(
        &self,
        place: &Path,
        path: &RepoPath,
        found: &Metadata,
        rules: &mut IgnoreRules,
    ) -> Result<OnDisk> {
        let source = self.sources.get(place);
        if self.manifest.origin(place, found).is_some() {
            return Ok(OnDisk::Untouched);
        }
        let file = self.live.join(place);
        Ok(match source {
            None if is_by_product(&file, found.is_dir()) => OnDisk::Artifact,
            None if rules.ignores(path, found.is_dir())? => {
                if self.manifest.contains(place) {
                    OnDisk::Artifact
                } else {
                    OnDisk::Ignored
                }
            }
            Some(Source::Withheld) => OnDisk::Unread(UnreadReason::LeftOut),
            _ if found.is_dir() => OnDisk::Enter,
            _ if self.is_in_submodule(place) => OnDisk::Unread(UnreadReason::NestedRepository),
            // It was kept, so it is a dependency.
            None if self.manifest.contains(place) => OnDisk::Artifact,
            _ if (self.is_secret)(path.as_path()) => OnDisk::Unread(UnreadReason::LeftOut),
            _ if found.is_symlink() => OnDisk::Written(Mode::Symlink),
            _ if !found.is_file() || File::open(&file).is_err() => {
                OnDisk::Unread(UnreadReason::Unreadable)
            }
            _ if found.len() > LARGEST_OBJECT => OnDisk::Unread(UnreadReason::TooLarge),
            _ if found.permissions().mode() & 0o100 != 0 => OnDisk::Written(Mode::Executable),
            _ => OnDisk::Written(Mode::File),
        })
    }

    fn is_in_submodule(&self, place: &Path) -> bool {
        place.ancestors().any(|above| matches!(self.sources.get(above), Some(Source::Submodule)))
    }
}
