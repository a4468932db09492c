//! The difference between two snapshots, file by file and line by line.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::object::Version;
use crate::{Error, Excess, Mode, ObjectId, RepoPath, Result, Snapshot, diff};

#[derive(Clone, Debug)]
pub struct Change {
    pub base: Snapshot,
    pub head: Snapshot,
    /// The commit that `base` is the tree of, if it is one's.
    pub merge_base: Option<ObjectId>,
    /// The branch or revision that it is measured from, as a person knows it.
    pub base_name: Option<String>,
    /// The last commit of the change. `head` may hold uncommitted work on top of it.
    pub head_commit: Option<ObjectId>,
    /// In order of path.
    pub files: Vec<FileChange>,
    /// Paths that may differ on disk but are in neither `head` nor `files`. A report must account for them.
    pub unread: Vec<Unread>,
    /// The files of `head` that git does not track.
    pub untracked: BTreeSet<RepoPath>,
    /// Paths whose staged version, which `git commit` would take, is neither committed nor in `head`.
    pub staged_apart: Vec<RepoPath>,
    /// Set if the change is past its [`Limit`](crate::Limit). No file was then compared.
    pub excess: Option<Excess>,
}

impl Change {
    /// Compares two snapshots of one [`Repository`](crate::Repository), or of its clones.
    pub fn between(base: &Snapshot, head: &Snapshot) -> Result<Self> {
        let files = diff::with_hunks(base, head)?;
        Ok(Self {
            base: base.clone(),
            head: head.clone(),
            merge_base: None,
            base_name: None,
            head_commit: None,
            files,
            unread: Vec::new(),
            untracked: BTreeSet::new(),
            staged_apart: Vec::new(),
            excess: None,
        })
    }

    pub fn ensure_within_limit(&self) -> Result<()> {
        self.excess.clone().map_or(Ok(()), |excess| Err(Error::ChangeTooLarge(excess)))
    }

    /// The change to the file that is now at `path`, or was deleted from there.
    pub fn file(&self, path: &RepoPath) -> Option<&FileChange> {
        self.files
            .binary_search_by(|file| file.path.cmp(path))
            .ok()
            .and_then(|index| self.files.get(index))
    }

    /// The change as a unified diff, for reading. To apply it, see [`Change::to_patch`].
    pub fn unified(&self) -> String {
        self.files.iter().map(FileChange::unified).collect()
    }
}

/// A path whose state on disk was not captured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unread {
    pub path: RepoPath,
    pub reason: UnreadReason,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnreadReason {
    /// Permission was denied, or it is a device or a pipe.
    Unreadable,
    TooLarge,
    /// It belongs to another repository or to a submodule.
    NestedRepository,
    /// Git would pass it through a program, such as git-crypt, and no such program is run.
    Filtered,
    /// It was written to a scratch tree under a name that scratch trees leave out.
    LeftOut,
    /// It was written to a scratch tree, and the patch refers to it, but git ignores it.
    Ignored,
    /// One of more untracked files than the limit on a change allows, none of which would be reviewed.
    Bulk,
    /// It would be `TooLarge` or `Bulk`, and its first bytes are no text.
    Binary,
    /// A check left it in the working tree.
    CheckArtifact,
}

impl fmt::Display for UnreadReason {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Unreadable => "could not be read",
            Self::TooLarge => "larger than 64 MiB",
            Self::NestedRepository => "belongs to another repository",
            Self::Filtered => "goes through a git filter; stage it to include it",
            Self::LeftOut => "kept out of scratch trees",
            Self::Ignored => "git ignores it, and the patch refers to it",
            Self::Bulk => "one of too many untracked files",
            Self::Binary => "binary",
            Self::CheckArtifact => "left by a check",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FileChange {
    /// Where the file is, or where it was if it was deleted.
    pub path: RepoPath,
    /// Where a renamed file was.
    pub old_path: Option<RepoPath>,
    pub status: FileStatus,
    pub kind: FileKind,
    pub old_mode: Option<Mode>,
    pub new_mode: Option<Mode>,
    pub old_id: Option<ObjectId>,
    pub new_id: Option<ObjectId>,
    /// With three lines of context. Empty for binary and oversized files, and when only the name or mode changed.
    pub hunks: Vec<Hunk>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
    Renamed,
}

/// What a file is after the change, or was before its deletion. Content decides, never attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileKind {
    Text,
    Binary,
    Symlink,
    Submodule,
    /// Not compared: it is over 8 MiB, or one of more files than the limit on a change allows.
    TooLarge,
}

impl FileChange {
    /// Where the file is in the base, unless it was added.
    pub fn base_path(&self) -> &RepoPath {
        self.old_path.as_ref().unwrap_or(&self.path)
    }

    /// The path, and for a rename the old one too.
    pub fn paths(&self) -> impl Iterator<Item = &RepoPath> {
        std::iter::once(&self.path).chain(&self.old_path)
    }

    /// This file's part of a unified diff.
    pub fn unified(&self) -> String {
        let (old, new) = (self.base_path(), &self.path);
        let mut text = format!("diff --git a/{old} b/{new}\n");
        text += &match (self.old_mode.map(Mode::octal), self.new_mode.map(Mode::octal)) {
            (None, Some(mode)) => format!("new file mode {mode}\n"),
            (Some(mode), None) => format!("deleted file mode {mode}\n"),
            (Some(old), Some(new)) if old != new => format!("old mode {old}\nnew mode {new}\n"),
            _ => String::new(),
        };
        if old != new {
            text += &format!("rename from {old}\nrename to {new}\n");
        }
        let old = self.old_mode.map_or("/dev/null".to_owned(), |_| format!("a/{old}"));
        let new = self.new_mode.map_or("/dev/null".to_owned(), |_| format!("b/{new}"));
        if !self.hunks.is_empty() {
            text += &format!("--- {old}\n+++ {new}\n");
            text.extend(self.hunks.iter().map(Hunk::to_string));
        } else if matches!(self.kind, FileKind::Binary | FileKind::TooLarge) {
            text += &format!("Binary files {old} and {new} differ\n");
        }
        text
    }

    pub(crate) fn old_version(&self) -> Version {
        self.old_mode.zip(self.old_id.clone())
    }

    pub(crate) fn new_version(&self) -> Version {
        self.new_mode.zip(self.new_id.clone())
    }

    pub fn lines(&self) -> impl Iterator<Item = &DiffLine> {
        self.hunks.iter().flat_map(|hunk| &hunk.lines)
    }

    /// Each added line's number in the new file, and its text.
    pub fn added_lines(&self) -> impl Iterator<Item = (u32, &str)> {
        self.lines()
            .filter(|line| line.kind == LineKind::Added)
            .filter_map(|line| Some((line.new_number?, line.text.as_str())))
    }

    /// Each removed line's number in the old file, and its text.
    pub fn removed_lines(&self) -> impl Iterator<Item = (u32, &str)> {
        self.lines()
            .filter(|line| line.kind == LineKind::Removed)
            .filter_map(|line| Some((line.old_number?, line.text.as_str())))
    }

    pub fn additions(&self) -> usize {
        self.added_lines().count()
    }

    pub fn deletions(&self) -> usize {
        self.removed_lines().count()
    }

    /// The runs of new lines that were touched. A bare removal touches the line that followed it, or else the one before.
    pub fn changed_ranges(&self) -> Vec<RangeInclusive<u32>> {
        let mut ranges = Vec::new();
        for hunk in &self.hunks {
            let mut last_line = hunk.new_start.saturating_sub(1);
            for run in hunk
                .lines
                .chunk_by(|a, b| (a.kind == LineKind::Context) == (b.kind == LineKind::Context))
            {
                let first_line = last_line + 1;
                last_line = run.iter().rev().find_map(|line| line.new_number).unwrap_or(last_line);
                if run.iter().any(|line| line.kind != LineKind::Context) {
                    let first_line =
                        first_line.min(hunk.new_range().map_or(1, |range| *range.end()));
                    ranges.push(first_line..=last_line.max(first_line));
                }
            }
        }
        ranges
    }

    /// Where line `old_number` of the old file is now, or `None` if it was removed or rewritten.
    pub fn new_number_of(&self, old_number: u32) -> Option<u32> {
        let mut shift = 0;
        for hunk in self.hunks.iter().take_while(|hunk| hunk.old_start <= old_number) {
            if let Some(line) = hunk.lines.iter().find(|line| line.old_number == Some(old_number)) {
                return line.new_number;
            }
            shift += i64::from(hunk.new_count()) - i64::from(hunk.old_count());
        }
        u32::try_from(i64::from(old_number) + shift).ok()
    }
}

/// Displays as a hunk of a unified diff.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    /// The number of the first old line, or 0 if the old file was empty.
    pub old_start: u32,
    /// The number of the first new line, or 0 if the new file is empty.
    pub new_start: u32,
    pub lines: Vec<DiffLine>,
}

impl Hunk {
    pub fn old_count(&self) -> u32 {
        self.lines.iter().map(|line| u32::from(line.old_number.is_some())).sum()
    }

    pub(crate) fn new_count(&self) -> u32 {
        self.lines.iter().map(|line| u32::from(line.new_number.is_some())).sum()
    }

    /// The new lines that the hunk shows, context included.
    pub fn new_range(&self) -> Option<RangeInclusive<u32>> {
        self.lines.iter().rev().find_map(|line| line.new_number).map(|last| self.new_start..=last)
    }
}

impl fmt::Display for Hunk {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(
            formatter,
            "@@ -{},{} +{},{} @@",
            self.old_start,
            self.old_count(),
            self.new_start,
            self.new_count()
        )?;
        for line in &self.lines {
            writeln!(formatter, "{}{}", line.kind.sign(), line.text)?;
            if line.ending == LineEnding::None {
                writeln!(formatter, "\\ No newline at end of file")?;
            }
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DiffLine {
    pub kind: LineKind,
    /// From 1. `None` for an added line.
    pub old_number: Option<u32>,
    /// From 1. `None` for a removed line.
    pub new_number: Option<u32>,
    /// Without the line ending. Bytes that cannot be decoded become U+FFFD.
    pub text: String,
    pub ending: LineEnding,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineKind {
    Context,
    Added,
    Removed,
}

impl LineKind {
    /// The line's first column in a unified diff.
    pub fn sign(self) -> char {
        match self {
            Self::Context => ' ',
            Self::Added => '+',
            Self::Removed => '-',
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LineEnding {
    Lf,
    CrLf,
    /// The last line of a file with no final newline.
    None,
}
