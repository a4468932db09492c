//! Remembers where each file of a scratch tree came from, and tells whether it was touched since.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fmt;
use std::fs::{self, File, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use bstr::ByteSlice;

use crate::Result;
use crate::bytes::replace;
use crate::error::At;
use crate::git::{fields, records};

const HEADER: &[u8] = b"scratch manifest 1\0";
/// No file system's clock ticks more slowly than this.
const LONGEST_TICK: Duration = Duration::from_secs(2);

/// Changes with every write to a file, and with its mode, name or links.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Stamp {
    inode: u64,
    size: u64,
    changed: (i64, i64),
}

impl Stamp {
    pub(super) fn of(found: &Metadata) -> Self {
        Self {
            inode: found.ino(),
            size: found.size(),
            changed: (found.ctime(), found.ctime_nsec()),
        }
    }

    fn parse(text: &[u8]) -> Option<Self> {
        let [inode, size, seconds, nanoseconds] = fields(text, b':')?.map(<[u8]>::to_str_lossy);
        let changed = (seconds.parse().ok()?, nanoseconds.parse().ok()?);
        Some(Self { inode: inode.parse().ok()?, size: size.parse().ok()?, changed })
    }
}

impl fmt::Display for Stamp {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}:{}:{}:{}", self.inode, self.size, self.changed.0, self.changed.1)
    }
}

pub(super) struct Manifest {
    file: PathBuf,
    entries: HashMap<PathBuf, (String, Stamp)>,
    is_saved: bool,
}

impl Manifest {
    /// What cannot be read is forgotten, which only makes the next reset write those files again.
    pub(super) fn load(file: PathBuf) -> Self {
        let content = fs::read(&file).unwrap_or_default();
        let records = records(content.strip_prefix(HEADER).unwrap_or_default()).unwrap_or_default();
        let entries = records.into_iter().filter_map(|record| {
            let [origin, stamp, path] = fields(record, b' ')?;
            Some((
                OsStr::from_bytes(path).into(),
                (origin.to_str().ok()?.to_owned(), Stamp::parse(stamp)?),
            ))
        });
        Self { file, entries: entries.collect(), is_saved: true }
    }

    /// Where the file that was `found` at `path` came from, if it is untouched.
    pub(super) fn origin(&self, path: &Path, found: &Metadata) -> Option<&String> {
        let (origin, stamp) = self.entries.get(path)?;
        (*stamp == Stamp::of(found)).then_some(origin)
    }

    pub(super) fn contains(&self, path: &Path) -> bool {
        self.entries.contains_key(path)
    }

    pub(super) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.entries.keys()
    }

    /// Takes the file at `path` below `root`, as it is now, to come from `origin`.
    pub(super) fn record(&mut self, root: &Path, path: &Path, origin: String) -> Result<()> {
        let file = root.join(path);
        let stamp = Stamp::of(&fs::symlink_metadata(&file).at(&file)?);
        self.entries.insert(path.to_owned(), (origin, stamp));
        self.is_saved = false;
        Ok(())
    }

    pub(super) fn retain(&mut self, keep: impl Fn(&Path) -> bool) {
        let count = self.entries.len();
        self.entries.retain(|path, _| keep(path));
        self.is_saved &= self.entries.len() == count;
    }

    pub(super) fn save(&mut self) -> Result<()> {
        if self.is_saved {
            return Ok(());
        }
        let mut content = HEADER.to_vec();
        for (path, (origin, stamp)) in &self.entries {
            content.extend_from_slice(format!("{origin} {stamp} ").as_bytes());
            content.extend_from_slice(path.as_os_str().as_bytes());
            content.push(0);
        }
        replace(&self.file, &content)?;
        self.is_saved = true;
        self.wait_for_tick().at(&self.file)
    }

    /// Waits until the file system's clock has moved on, so that the next write changes a stamp.
    fn wait_for_tick(&self) -> std::io::Result<()> {
        let (file, started) = (File::open(&self.file)?, Instant::now());
        let saved = Stamp::of(&file.metadata()?);
        while Stamp::of(&file.metadata()?) == saved && started.elapsed() < LONGEST_TICK {
            std::thread::sleep(Duration::from_millis(1));
            file.set_modified(SystemTime::now())?;
        }
        Ok(())
    }
}
