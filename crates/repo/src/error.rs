//! What can go wrong between this crate, git and the disk.

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::git::TIMEOUT_VARIABLE;
use crate::{InvalidPath, ObjectId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git is not on the PATH")]
    GitMissing,
    #[error("{} is not in a git working tree: {reason}", folder.display())]
    NotARepository { folder: PathBuf, reason: String },
    /// With git's own advice.
    #[error("git does not trust this folder: {0}")]
    OwnedByAnother(String),
    #[error("`git {command}` failed: {message}")]
    Git { command: String, message: String },
    #[error("`git {command}` did not end in {after:?}")]
    TimedOut { command: &'static str, after: Duration },
    #[error("{TIMEOUT_VARIABLE} is {0:?}")]
    InvalidTimeout(String),
    /// Git succeeded, but printed something that this crate cannot read.
    #[error("could not read {0} from git")]
    Malformed(&'static str),
    #[error("{0:?} does not name a commit")]
    UnknownRevision(String),
    #[error("could not tell which branch is the default: {reason}")]
    NoDefaultBranch { remote: Option<String>, reason: String },
    #[error("{base} and {head} have no commit in common{}", if *shallow { " in this shallow clone" } else { "" })]
    NoMergeBase { base: String, head: String, shallow: bool },
    #[error("could not reach {remote}: {reason}")]
    Unreachable { remote: String, reason: String },
    #[error("object {0} is not in the repository")]
    MissingObject(ObjectId),
    #[error("the file has {size} bytes, and at most {limit} are read")]
    TooLarge { size: u64, limit: u64 },
    #[error("{0}")]
    ChangeTooLarge(crate::Excess),
    #[error("{0:?} is not a valid name for a branch or ref")]
    InvalidRef(String),
    #[error("{} does not build on {}, and history is never rewritten", commit.short(), head.short())]
    NotAFastForward { commit: ObjectId, head: ObjectId },
    #[error("the stored patch is damaged, or comes from another version of shepherd")]
    UnreadablePatch,
    #[error("{} records an interrupted fix, but is damaged or from another version of shepherd", .0.display())]
    UnreadableJournal(PathBuf),
    #[error("{} holds files from before a fix, but is damaged or from another version of shepherd", .0.display())]
    UnreadableUndo(PathBuf),
    #[error(transparent)]
    Path(#[from] InvalidPath),
    #[error("{}: {source}", path.display())]
    Io { path: PathBuf, source: io::Error },
    #[error("interrupted")]
    Interrupted,
}

impl Error {
    /// The way out, where there is one.
    pub fn hint(&self) -> Option<String> {
        let hint = match self {
            Self::GitMissing => "install git 2.32 or later",
            Self::NotARepository { .. } => {
                "run this inside a repository, or make one with `git init`"
            }
            Self::TimedOut { .. } => {
                return Some(format!(
                    "see whether `git status` hangs too; if git is only slow, set \
                     {TIMEOUT_VARIABLE} to a longer time, such as 30m"
                ));
            }
            Self::InvalidTimeout(_) => "give seconds, such as 600, or a time such as 10m",
            Self::UnknownRevision(_) => {
                "name a branch, tag or commit; `git fetch` brings in the remote's"
            }
            Self::NoDefaultBranch { remote: Some(remote), .. } => {
                return Some(format!(
                    "run `git fetch {remote}` and `git remote set-head {remote} --auto`"
                ));
            }
            Self::NoDefaultBranch { remote: None, .. } => {
                "name it with `git config init.defaultBranch BRANCH`"
            }
            Self::NoMergeBase { shallow: true, .. } => {
                "run `git fetch --unshallow`; in CI, check out with `fetch-depth: 0`"
            }
            Self::NoMergeBase { shallow: false, .. } => {
                "name the commit that this work started from with --base"
            }
            Self::Unreachable { .. } => {
                "check that `git ls-remote` reaches it without asking for a password"
            }
            Self::ChangeTooLarge(_) => {
                "check --base, or the pull request's base branch; add stray files to \
                 .gitignore; list generated ones under `ignore` in the policy; or split the change"
            }
            Self::MissingObject(_) => "run `git fetch`, and `git fsck` if it is still missing",
            Self::UnreadablePatch => "`shepherd run` makes the fix again",
            Self::UnreadableJournal(_) => "check your files with `git diff`, then delete it",
            Self::UnreadableUndo(_) => {
                "upgrade shepherd, or move that file away to reach older fixes"
            }
            _ => return None,
        };
        Some(hint.to_owned())
    }
}

/// Adds the path to an I/O error.
pub(crate) trait At<T> {
    fn at(self, path: &Path) -> Result<T>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T> {
        self.map_err(|source| Error::Io { path: path.to_owned(), source: source.into() })
    }
}

/// Turns "there is no such file" into `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}
