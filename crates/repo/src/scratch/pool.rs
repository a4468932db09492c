//! The folders that scratch trees live in: one user at a time, and a limit on them all.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::ScratchTree;
use crate::Result;
use crate::error::At;

/// For the trees of all repositories together.
const DISK_LIMIT: u64 = 10 << 30;
const LONGEST_UNUSED: Duration = Duration::from_secs(14 * 24 * 60 * 60);
/// A file beside each tree. It holds the tree's size, and is never removed: a lock on a removed
/// file would keep nobody out.
const LOCK: &str = "lock";

#[derive(Clone)]
pub struct Pool {
    folder: PathBuf,
    limit: u64,
}

/// A locked folder. Letting go of it trims the pool.
pub struct Slot {
    pool: Pool,
    folder: PathBuf,
    lock: Option<Lock>,
}

struct Lock(File);

impl Lock {
    /// `None` if another run or thread has the tree in `folder`.
    fn try_on(folder: &Path) -> Result<Option<Self>> {
        let path = folder.with_extension(LOCK);
        let file = File::options().append(true).create(true).open(&path).at(&path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self(file))),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).at(&path),
        }
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // Closing would not do while a process that another thread is starting still shares the file.
        let _ = self.0.unlock();
    }
}

impl Pool {
    pub fn at(folder: PathBuf) -> Self {
        Self { folder, limit: DISK_LIMIT }
    }

    /// The first free folder of those called `name`, or a new one. It never waits.
    pub fn take(&self, name: &str) -> Result<Slot> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        created.at(&self.folder)?;
        let mut number = 0;
        loop {
            let folder = self.folder.join(format!("{name}-{number}"));
            if let Some(lock) = Lock::try_on(&folder)? {
                return Ok(Slot { pool: self.clone(), folder, lock: Some(lock) });
            }
            number += 1;
        }
    }

    /// Keeps the trees that were used last, as far as they fit, and any that are in use.
    fn trim(&self) {
        let folders =
            fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let mut trees: Vec<(SystemTime, u64, PathBuf)> = folders
            .filter(|folder| folder.is_dir())
            .map(|folder| {
                let lock = folder.with_extension(LOCK);
                let used = lock
                    .metadata()
                    .and_then(|found| found.modified())
                    .unwrap_or(SystemTime::UNIX_EPOCH);
                let size = fs::read_to_string(&lock).ok().and_then(|size| size.parse().ok());
                (used, size.unwrap_or_else(|| size_of(&folder)), folder)
            })
            .collect();
        trees.sort();
        let mut room = self.limit;
        for (used, size, folder) in trees.into_iter().rev() {
            if size <= room && used.elapsed().unwrap_or_default() < LONGEST_UNUSED {
                room -= size;
            } else if let Ok(Some(_lock)) = Lock::try_on(&folder) {
                // What cannot be removed now is tried again after the next use.
                let _ = ScratchTree::remove(&folder);
            }
        }
    }
}

impl Slot {
    pub fn folder(&self) -> &Path {
        &self.folder
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        // A size that is not on record is measured when it is needed.
        let _ = fs::write(self.folder.with_extension(LOCK), size_of(&self.folder).to_string());
        self.lock = None;
        self.pool.trim();
    }
}

/// The space that `folder` takes on disk.
fn size_of(folder: &Path) -> u64 {
    let entries = WalkDir::new(folder).into_iter().flatten();
    entries.filter_map(|entry| entry.metadata().ok()).map(|found| found.blocks() * 512).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MIB: usize = 1 << 20;

    fn filled(pool: &Pool, name: &str, size: usize) -> Slot {
        let slot = pool.take(name).unwrap();
        fs::create_dir_all(slot.folder()).unwrap();
        fs::write(slot.folder().join("file"), vec![1; size]).unwrap();
        slot
    }

    fn last_used(pool: &Pool, name: &str, days_ago: u64) {
        let lock = File::open(pool.folder.join(name).with_extension(LOCK)).unwrap();
        lock.set_modified(SystemTime::now() - Duration::from_secs(days_ago * 24 * 60 * 60))
            .unwrap();
    }

    #[test]
    fn a_tree_in_use_is_never_handed_out_and_a_free_one_is_reused() {
        let folder = tempfile::tempdir().unwrap();
        let pool = Pool::at(folder.path().join("trees"));
        let (first, second) = (pool.take("a").unwrap(), pool.take("a").unwrap());
        assert!(first.folder().ends_with("a-0") && second.folder().ends_with("a-1"));
        drop(first);
        assert!(pool.take("a").unwrap().folder().ends_with("a-0"));
    }

    #[test]
    fn the_trees_used_longest_ago_go_first_but_never_one_in_use() {
        let folder = tempfile::tempdir().unwrap();
        let pool = Pool { folder: folder.path().join("trees"), limit: 5 * MIB as u64 / 2 };
        let left = || {
            ["busy-0", "old-0", "recent-0", "new-0", "huge-0"]
                .map(|name| pool.folder.join(name).exists())
        };
        let _busy = filled(&pool, "busy", MIB);
        for (name, days_ago) in [("busy", 30), ("old", 2), ("recent", 1), ("new", 0)] {
            if name != "busy" {
                drop(filled(&pool, name, MIB));
            }
            last_used(&pool, &format!("{name}-0"), days_ago);
        }
        assert_eq!(left(), [true, false, true, true, false]);

        last_used(&pool, "recent-0", 15);
        drop(filled(&pool, "huge", 3 * MIB));
        assert_eq!(left(), [true, false, false, true, false]);
    }
}
