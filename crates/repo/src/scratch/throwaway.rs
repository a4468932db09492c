//! Gives a scratch tree a git repository of our own making, for checks and builds that call git.
//!
//! Git runs only on `git/`, beside the tree, where commands cannot write. The tree's `.git` gets a
//! copy of that index and borrows those objects. It is never read back, and a reset removes it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::disk::{copy_file, remove_tree};
use super::{ScratchTree, Source, in_tree};
use crate::error::At;
use crate::git::GitCommand;
use crate::object::ObjectFormat;
use crate::path::Quoted;
use crate::{ObjectId, RepoPath, Result, Snapshot};

/// Under the default branch's name, a check that compares with that branch would see no change, and pass.
const BRANCH: &str = "refs/heads/scratch";
/// The date is fixed, so that equal files give equal commits.
const SIGNATURE: &str = "shepherd <shepherd@noreply.invalid> 946684800 +0000";
/// Each snapshot adds a pack of up to three files. Past this many files, the objects are stored afresh.
const MOST_PACK_FILES: usize = 150;

pub(super) struct History {
    head: ObjectId,
    /// The tag's name and its object.
    tag: Option<(RepoPath, ObjectId)>,
}

impl ScratchTree {
    /// Makes a tree that has just been reset a clean checkout of its own files.
    ///
    /// The repository has no remote, hook or withheld file. Of the user's own it has only the name
    /// of their latest tag, for `git describe`.
    pub fn add_repository(&mut self) -> Result<()> {
        let history = match self.prepare_repository() {
            Ok(history) => history,
            // A killed run may have left a lock or half a file.
            Err(_) => self.forget_repository().and_then(|()| self.prepare_repository())?,
        };
        let (own, dot_git) = (self.git_dir(), self.root().join(".git"));
        fs::create_dir(&dot_git).at(&dot_git)?;
        self.lay_out(&dot_git)?;
        let borrowed = [own.join("objects").as_os_str().as_bytes(), b"\n"].concat();
        write(&dot_git.join("objects/info/alternates"), borrowed)?;
        write(&dot_git.join(BRANCH), format!("{}\n", history.head))?;
        if let Some((name, id)) = &history.tag {
            write(&dot_git.join("refs/tags").join(name), format!("{id}\n"))?;
        }
        self.history = Some(history);
        copy_file(&own.join("index"), &dot_git.join("index"))
    }

    pub(super) fn forget_repository(&mut self) -> Result<()> {
        self.history = None;
        remove_tree(&self.git_dir())
    }

    /// Brings `git/` up to date with the snapshot, and its index with the files on disk.
    fn prepare_repository(&mut self) -> Result<History> {
        let history = match self.history.take() {
            Some(history) => history,
            None => self.record_snapshot()?,
        };
        // With stale times in the index, `git diff-index` would call every file changed.
        self.git("update-index").args(["-q", "--ignore-submodules", "--refresh"]).run()?;
        Ok(history)
    }

    fn record_snapshot(&mut self) -> Result<History> {
        let packs = fs::read_dir(self.git_dir().join("objects/pack"));
        if packs.is_ok_and(|packs| packs.count() > MOST_PACK_FILES) {
            self.forget_repository()?;
        }
        self.lay_out(&self.git_dir())?;
        let withheld = self.sources.iter().filter(|(_, source)| matches!(source, Source::Withheld));
        let removals = withheld.filter_map(|(place, _)| Some((in_tree(place)?, None)));
        let files = self.snapshot.with_versions(removals.collect())?;
        let history = self.write_history(&files)?;
        self.copy_objects(&history)?;
        self.git("read-tree").args(["--reset", files.tree().as_str()]).run()?;
        Ok(history)
    }

    /// The first commit is empty, so a check of what changed since `HEAD~` or the tag reads every
    /// file, where it would otherwise pass on none.
    fn write_history(&self, files: &Snapshot) -> Result<History> {
        let store = &self.snapshot.store;
        let write_object = |kind: &str, headers: String, message: &str| {
            let call = store.call("hash-object").args(["-w", "-t", kind, "--stdin"]);
            ObjectId::from_output(&call.input(format!("{headers}\n\n{message}\n")).run()?)
        };
        let people = format!("author {SIGNATURE}\ncommitter {SIGNATURE}");
        let empty = store.lender.format.empty_tree();
        let first = write_object("commit", format!("tree {empty}\n{people}"), "Start")?;
        let headers = format!("tree {}\nparent {first}\n{people}", files.tree());
        let head = write_object("commit", headers, "Add the files")?;
        let tag = self.latest_tag()?.and_then(|name| {
            let text = name.to_str_lossy().into_owned();
            let headers = format!("object {first}\ntype commit\ntag {text}\ntagger {SIGNATURE}");
            Some((name, write_object("tag", headers, &text).ok()?))
        });
        Ok(History { head, tag })
    }

    /// The nearest tag behind the user's checkout. As a [`RepoPath`], it cannot lead out of `refs`.
    fn latest_tag(&self) -> Result<Option<RepoPath>> {
        let described = self.repository.call("describe").args(["--tags", "--abbrev=0"]).finish()?;
        Ok(described.stdout().ok().and_then(|name| RepoPath::from_bytes(name.trim()).ok()))
    }

    /// Copies what `history` needs and `git/` lacks. Borrowing the user's objects would lay open
    /// every secret file that they ever committed.
    fn copy_objects(&self, history: &History) -> Result<()> {
        let store = &self.snapshot.store;
        let tips = [&history.head].into_iter().chain(history.tag.iter().map(|(_, id)| id));
        let list = store.call("rev-list").args(["--objects", "--no-object-names"]);
        let needed = list.args(tips.map(ObjectId::as_str)).run()?;
        let answers = self.git("cat-file").arg("--batch-check=").input(needed).run()?;
        let mut missing: Vec<_> =
            answers.lines().filter_map(|line| line.strip_suffix(b" missing")).collect();
        if missing.is_empty() {
            return Ok(());
        }
        // Git never misses the empty tree, but other readers of a repository do.
        let empty = store.lender.format.empty_tree();
        missing.extend([empty.as_str().as_bytes(), b""]);
        let source = Quoted(store.path().join("objects").as_os_str().as_bytes()).to_string();
        let pack = self.git("pack-objects").env("GIT_ALTERNATE_OBJECT_DIRECTORIES", source);
        pack.args(["--quiet", "--window=0", "--compression=1"])
            .arg(self.git_dir().join("objects/pack/pack"))
            .input(missing.join(&b'\n'))
            .run()
            .map(drop)
    }

    /// Writes an empty repository, or leaves the objects and index of one that is there.
    fn lay_out(&self, git_dir: &Path) -> Result<()> {
        // Some libraries refuse the extension, even where it names SHA-1.
        let format = match self.snapshot.store.lender.format {
            ObjectFormat::Sha1 => "repositoryformatversion = 0",
            ObjectFormat::Sha256 => {
                "repositoryformatversion = 1\n[extensions]\nobjectFormat = sha256"
            }
        };
        for name in ["objects/pack", "refs/heads", "refs/tags"] {
            fs::create_dir_all(git_dir.join(name)).at(git_dir)?;
        }
        let config = format!("[core]\nbare = false\nautocrlf = false\n{format}\n");
        write(&git_dir.join("config"), config)?;
        write(&git_dir.join("HEAD"), format!("ref: {BRANCH}\n"))
    }

    /// Git on `git/`. It has no configuration but ours, so the tree's attributes can start no program.
    fn git(&self, subcommand: &'static str) -> GitCommand {
        let call = self.snapshot.store.git.isolated(&self.git_dir(), subcommand);
        call.env("GIT_WORK_TREE", self.root())
    }

    fn git_dir(&self) -> PathBuf {
        self.folder.join("git")
    }
}

fn write(file: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    fs::create_dir_all(file.parent().unwrap_or(file))
        .and_then(|()| fs::write(file, content))
        .at(file)
}
