//! Gives a scratch tree a git repository of our own making, for checks and builds that call git.
//!
//! Git runs only on `git/`, beside the tree, where commands cannot write. The tree's `.git` gets a
//! copy of that index and borrows those objects. It is never read back, and a reset removes it.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;

use super::ScratchTree;
use super::disk::{copy_file, remove_tree};
use super::lineage::{Lineage, Retold, SIGNATURE};
use crate::error::At;
use crate::git::GitCommand;
use crate::object::ObjectFormat;
use crate::path::Quoted;
use crate::{ObjectId, RepoPath, Result};

/// What is checked out: the first of these that the base does not go by.
const BRANCHES: [&str; 3] = ["scratch", "scratch-2", "scratch-3"];
/// Each snapshot adds a pack of up to three files. Past this many files, the objects are stored afresh.
const MOST_PACK_FILES: usize = 150;

/// The same for every tree of one change.
#[derive(Clone)]
pub(crate) struct History {
    commits: Retold,
    /// The tag's name and its object.
    tag: Option<(RepoPath, ObjectId)>,
}

impl ScratchTree {
    /// Makes a tree that has just been reset a checkout of `lineage`'s change, with whatever else it
    /// holds staged. The lineage must be the same each time.
    ///
    /// The repository has no remote, hook or withheld file.
    pub fn add_repository(&mut self, lineage: &Lineage) -> Result<()> {
        let history = match self.prepare_repository(lineage) {
            Ok(history) => history,
            // A killed run may have left a lock or half a file.
            Err(_) => {
                self.snapshot.store.histories.lock().clear();
                self.forget_repository()?;
                self.prepare_repository(lineage)?
            }
        };
        let (own, dot_git) = (self.git_dir(), self.root().join(".git"));
        fs::create_dir(&dot_git).at(&dot_git)?;
        self.lay_out(&dot_git)?;
        let borrowed = [own.join("objects").as_os_str().as_bytes(), b"\n"].concat();
        write(&dot_git.join("objects/info/alternates"), borrowed)?;
        self.write_refs(&dot_git, &history, &lineage.branches)?;
        self.history = Some(history);
        copy_file(&own.join("index"), &dot_git.join("index"))
    }

    pub(super) fn forget_repository(&mut self) -> Result<()> {
        self.history = None;
        remove_tree(&self.git_dir())
    }

    /// Brings `git/` up to date with the snapshot, and its index with the files on disk.
    fn prepare_repository(&mut self, lineage: &Lineage) -> Result<History> {
        let history = match self.history.take() {
            Some(history) => history,
            None => self.record_snapshot(lineage)?,
        };
        // With stale times in the index, `git diff-index` would call every file changed.
        self.git("update-index").args(["-q", "--ignore-submodules", "--refresh"]).run()?;
        Ok(history)
    }

    fn record_snapshot(&mut self, lineage: &Lineage) -> Result<History> {
        let packs = fs::read_dir(self.git_dir().join("objects/pack"));
        if packs.is_ok_and(|packs| packs.count() > MOST_PACK_FILES) {
            self.forget_repository()?;
        }
        self.lay_out(&self.git_dir())?;
        let history = self.history_of(lineage)?;
        let staged = self.snapshot.with_versions(self.withheld().map(|it| (it, None)).collect())?;
        self.copy_objects(&history, staged.tree())?;
        self.git("read-tree").args(["--reset", staged.tree().as_str()]).run()?;
        Ok(history)
    }

    fn history_of(&self, lineage: &Lineage) -> Result<History> {
        let (told, key) = (&self.snapshot.store.histories, lineage.key(&self.snapshot));
        if let Some(history) = told.lock().get(&key) {
            return Ok(history.clone());
        }
        let commits = self.retell(lineage)?;
        let tag = self.latest_tag()?.map(|name| {
            self.write_tag(&name.to_str_lossy(), &commits.first).map(|object| (name, object))
        });
        let history = History { commits, tag: tag.transpose()? };
        told.lock().insert(key, history.clone());
        Ok(history)
    }

    /// It goes on the empty commit, so a check of what changed since the tag reads every file,
    /// where it would otherwise miss some.
    fn write_tag(&self, name: &str, commit: &ObjectId) -> Result<ObjectId> {
        let tag =
            format!("object {commit}\ntype commit\ntag {name}\ntagger {SIGNATURE}\n\n{name}\n");
        self.snapshot.store.write("tag", tag.as_bytes())
    }

    fn write_refs(&self, git_dir: &Path, history: &History, base: &[RepoPath]) -> Result<()> {
        let (refs, Retold { base: fork, head, .. }) = (git_dir.join("refs"), &history.commits);
        let is_free = |own: &&str| !base.iter().any(|name| name.as_path().starts_with(own));
        let branch = BRANCHES.into_iter().find(is_free).unwrap_or(BRANCHES[0]);
        write(&git_dir.join("HEAD"), format!("ref: refs/heads/{branch}\n"))?;
        write(&refs.join("heads").join(branch), format!("{head}\n"))?;
        for name in base {
            write(&refs.join("heads").join(name), format!("{fork}\n"))?;
        }
        let users = self.repository.remote().and_then(|remote| remote.name.parse().ok());
        for remote in users.into_iter().chain(RepoPath::parse("origin")) {
            let folder = refs.join("remotes").join(&remote);
            for name in base {
                write(&folder.join(name), format!("{fork}\n"))?;
            }
            if let Some(default) = base.first() {
                let target = [b"ref: refs/remotes/", remote.as_bytes(), b"/", default.as_bytes()];
                write(&folder.join("HEAD"), [&target.concat()[..], b"\n"].concat())?;
            }
        }
        let Some((name, id)) = &history.tag else { return Ok(()) };
        write(&refs.join("tags").join(name), format!("{id}\n"))
    }

    /// The nearest tag behind the user's checkout. As a [`RepoPath`], it cannot lead out of `refs`.
    fn latest_tag(&self) -> Result<Option<RepoPath>> {
        let described = self.repository.call("describe").args(["--tags", "--abbrev=0"]).finish()?;
        Ok(described.stdout().ok().and_then(|name| RepoPath::from_bytes(name.trim()).ok()))
    }

    /// Copies what `history` needs and `git/` lacks. Borrowing the user's objects would lay open
    /// every secret file that they ever committed.
    fn copy_objects(&self, history: &History, staged: &ObjectId) -> Result<()> {
        let store = &self.snapshot.store;
        let head = &history.commits.head;
        let tips = [head, staged].into_iter().chain(history.tag.iter().map(|(_, id)| id));
        let list = store.call("rev-list").args(["--objects", "--no-object-names"]);
        let list = list.args(store.lender.is_partial.then_some("--missing=print"));
        let mut needed = list.args(tips.map(ObjectId::as_str)).run()?;
        let absent = needed.lines().filter_map(|line| line.strip_prefix(b"?"));
        let absent: Vec<_> = absent.map(ObjectId::from_output).collect::<Result<_>>()?;
        if !absent.is_empty() {
            store.download(&absent)?;
            needed.retain(|byte| *byte != b'?');
        }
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
        write(&git_dir.join("HEAD"), "ref: refs/heads/none\n")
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
