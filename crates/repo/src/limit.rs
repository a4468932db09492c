//! The limit on a change's size. It is judged from names and sizes, before any file is compared.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use shepherd_text::count;

use crate::index::Survey;
use crate::store::{LARGEST_OBJECT, LARGEST_TEXT};
use crate::{
    Change, Error, FileChange, FileKind, ObjectId, RepoPath, Result, Snapshot, Unread,
    UnreadReason, diff,
};

/// A file with a NUL this early is binary, as git has it.
const SNIFFED_BYTES: usize = 8000;
const FOLDERS_NAMED: usize = 3;

/// How much a change may hold. Skipped, binary and oversized files do not count.
pub struct Limit<'a> {
    /// Applies to the changed files as they were, and as they are.
    pub size: Size,
    /// Whether a file is left out of review, whatever it holds.
    pub is_skipped: Box<dyn Fn(&RepoPath) -> bool + 'a>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Size {
    pub files: usize,
    pub bytes: u64,
}

/// By how much a change is past its [`Limit`], and where.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excess {
    size: Size,
    limit: Size,
    /// The largest first. `None` is the root.
    folders: Vec<(Option<RepoPath>, Size)>,
}

/// One version of one file, on disk or in a snapshot.
struct Measured<'a> {
    path: &'a RepoPath,
    bytes: u64,
    blob: Option<&'a ObjectId>,
}

impl Limit<'_> {
    pub(crate) fn none() -> Self {
        Self { size: Size { files: usize::MAX, bytes: u64::MAX }, is_skipped: Box::new(|_| false) }
    }

    /// Refuses edited and untracked files that are past the limit, before they are hashed.
    ///
    /// Untracked files that do not count, such as a stray `node_modules`, are moved to
    /// `survey.unread` if there are more of them than the limit allows.
    pub(crate) fn check_disk(&self, root: &Path, survey: &mut Survey) -> Result<()> {
        let files = survey.dirty.keys().chain(&survey.untracked).filter_map(|path| {
            let found = fs::symlink_metadata(root.join(path)).ok().filter(|it| it.is_file())?;
            Some(Measured { path, bytes: found.len(), blob: None })
        });
        let is_binary = |file: &Measured| is_binary_on_disk(&root.join(file.path));
        let mut uncounted = self.check(files, is_binary).map_err(Error::ChangeTooLarge)?;
        uncounted
            .retain(|file| file.bytes <= LARGEST_OBJECT && survey.untracked.contains(file.path));
        if !Size::of(&uncounted).fits(self.size) {
            let paths: Vec<_> = uncounted.iter().map(|file| file.path.clone()).collect();
            for path in paths {
                survey.untracked.remove(&path);
                survey.unread.push(Unread { path, reason: UnreadReason::Bulk });
            }
        }
        Ok(())
    }

    /// As [`Change::between`], but past the limit the files are only listed, beside the `excess`.
    ///
    /// Skipped files too are only listed if there are more of them than the limit allows.
    pub(crate) fn compare(&self, base: &Snapshot, head: &Snapshot) -> Result<Change> {
        let mut changed = if base == head { Vec::new() } else { diff::names(base, head)? };
        let at_most =
            Size { files: changed.len(), bytes: LARGEST_TEXT.saturating_mul(changed.len() as u64) };
        if at_most.fits(self.size) {
            return Change::between(base, head);
        }
        let (compared, excess) =
            match self.measure_skipped(head, &changed, &blob_sizes(head, &changed)?) {
                Ok(skipped) if skipped.iter().all(|side| side.fits(self.size)) => {
                    return Change::between(base, head);
                }
                Ok(_) => {
                    changed.retain(|file| (self.is_skipped)(&file.path));
                    (head.with_paths_from(base, changed.iter().map(|file| &file.path))?, None)
                }
                Err(excess) => (base.clone(), Some(excess)),
            };
        let mut change = Change { head: head.clone(), excess, ..Change::between(base, &compared)? };
        for file in changed.iter_mut().filter(|file| file.kind == FileKind::Text) {
            file.kind = FileKind::TooLarge;
        }
        change.files.extend(changed);
        change.files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(change)
    }

    /// Checks the files as they are and as they were, and gives the size of the skipped ones in each.
    fn measure_skipped(
        &self,
        head: &Snapshot,
        changed: &[FileChange],
        sizes: &HashMap<ObjectId, u64>,
    ) -> Result<[Size; 2], Excess> {
        // A blob of unknown size is missing from a partial clone, and reading it would download it.
        let is_binary = |file: &Measured| {
            let content = file.blob.filter(|_| file.bytes > 0).and_then(|id| head.blob(id).ok());
            content.is_some_and(|content| looks_binary(&content))
        };
        let side = |blob_of: fn(&FileChange) -> Option<&ObjectId>| {
            let files = changed.iter().filter_map(|file| {
                let blob = blob_of(file)?;
                let bytes = sizes.get(blob).copied().unwrap_or_default();
                Some(Measured { path: &file.path, bytes, blob: Some(blob) })
            });
            let mut skipped = self.check(files, is_binary)?;
            skipped.retain(|file| file.bytes <= LARGEST_TEXT && (self.is_skipped)(file.path));
            Ok(Size::of(&skipped))
        };
        Ok([side(|file| file.new_id.as_ref())?, side(|file| file.old_id.as_ref())?])
    }

    /// Gives the files that did not count. Content is read only if names and sizes alone would
    /// refuse the change, and only until the text alone does.
    fn check<'f>(
        &self,
        files: impl Iterator<Item = Measured<'f>>,
        is_binary: impl Fn(&Measured) -> bool,
    ) -> Result<Vec<Measured<'f>>, Excess> {
        let (mut counted, mut uncounted): (Vec<_>, Vec<_>) =
            files.partition(|file| file.bytes <= LARGEST_TEXT && !(self.is_skipped)(file.path));
        if Size::of(&counted).fits(self.size) {
            return Ok(uncounted);
        }
        let mut text = Size::default();
        uncounted.extend(counted.extract_if(.., |file| {
            let is_left_out = text.fits(self.size) && is_binary(file);
            if !is_left_out {
                text = text.with(file);
            }
            is_left_out
        }));
        if text.fits(self.size) { Ok(uncounted) } else { Err(Excess::new(&counted, self.size)) }
    }
}

pub(crate) fn looks_binary(content: &[u8]) -> bool {
    content.iter().take(SNIFFED_BYTES).any(|byte| *byte == 0) && !shepherd_text::is_utf16(content)
}

pub(crate) fn is_binary_on_disk(file: &Path) -> bool {
    let mut start = Vec::new();
    File::open(file)
        .and_then(|opened| opened.take(SNIFFED_BYTES as u64).read_to_end(&mut start))
        .is_ok_and(|_| !diff::is_text(&start))
}

/// The size of each version of `files` that the repository has.
fn blob_sizes(head: &Snapshot, files: &[FileChange]) -> Result<HashMap<ObjectId, u64>> {
    let ids = files.iter().flat_map(|file| file.old_id.iter().chain(&file.new_id));
    Ok(head.store.sizes(ids)?.into_iter().filter_map(|(id, size)| Some((id, size?))).collect())
}

impl Size {
    fn of<'a>(files: impl IntoIterator<Item = &'a Measured<'a>>) -> Self {
        files.into_iter().fold(Self::default(), Self::with)
    }

    fn with(self, file: &Measured) -> Self {
        Self { files: self.files + 1, bytes: self.bytes.saturating_add(file.bytes) }
    }

    fn fits(self, limit: Self) -> bool {
        self.files <= limit.files && self.bytes <= limit.bytes
    }
}

impl Excess {
    fn new(files: &[Measured], limit: Size) -> Self {
        let mut by_top_folder: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for file in files {
            by_top_folder.entry(file.path.ancestors().last()).or_default().push(file);
        }
        let mut folders: Vec<_> = by_top_folder
            .into_values()
            .map(|files| (deepest_common_folder(&files), Size::of(files)))
            .collect();
        let size = Size::of(files);
        if size.files > limit.files {
            folders.sort_by_key(|(_, size)| Reverse(size.files));
        } else {
            folders.sort_by_key(|(_, size)| Reverse(size.bytes));
        }
        folders.truncate(FOLDERS_NAMED);
        Self { size, limit, folders }
    }
}

fn deepest_common_folder(files: &[&Measured]) -> Option<RepoPath> {
    let holds_all = |folder: &RepoPath| files.iter().all(|file| file.path.starts_with(folder));
    files.first()?.path.ancestors().find(holds_all)
}

impl fmt::Display for Size {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Rounded up, so that a size past the limit never reads as the limit.
        let (amount, unit) = match self.bytes.div_ceil(1 << 10) {
            kibibytes @ ..1024 => (kibibytes, "KiB"),
            _ => (self.bytes.div_ceil(1 << 20), "MiB"),
        };
        write!(formatter, "{}, {amount} {unit}", count(self.files, "file"))
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let folders = self.folders.iter().map(|(folder, size)| match folder {
            Some(folder) => format!("{folder}/ ({size})"),
            None => format!("the root folder ({size})"),
        });
        write!(
            formatter,
            "the change is too large to review: it has {}, and the limit is {}. Most of it is in {}",
            self.size,
            self.limit,
            folders.collect::<Vec<_>>().join(", ")
        )
    }
}
