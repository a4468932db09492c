//! A private object database that borrows another's objects and never writes to it.

mod writing;

use std::collections::HashMap;
use std::fs::{self, File, Permissions};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::ByteSlice;
use parking_lot::Mutex;
use tempfile::TempDir;

use crate::error::At;
use crate::git::{Git, GitCommand};
use crate::object::ObjectFormat;
use crate::path::Quoted;
use crate::reader::{Object, Reader};
use crate::scratch::History;
use crate::{Error, Mode, ObjectId, Result, leftovers};

/// The largest object that is ever held in memory, or captured from disk.
pub(crate) const LARGEST_OBJECT: u64 = 64 << 20;
/// The largest file that is compared line by line.
pub(crate) const LARGEST_TEXT: u64 = 8 << 20;

/// The repository whose objects a store borrows.
pub(crate) struct Lender {
    pub(crate) git_dir: PathBuf,
    pub(crate) objects: PathBuf,
    pub(crate) format: ObjectFormat,
    /// A partial clone downloads files only when they are first asked for.
    pub(crate) is_partial: bool,
}

/// The entries of one tree object, by name.
pub(crate) type Folder = HashMap<Box<[u8]>, (Mode, ObjectId)>;

pub(crate) struct Store {
    pub(crate) git: Git,
    pub(crate) lender: Lender,
    reader: Mutex<Option<Reader>>,
    folders: Mutex<HashMap<ObjectId, Arc<Folder>>>,
    /// What scratch trees were told of each change. Its objects are in this store.
    pub(crate) histories: Mutex<HashMap<String, History>>,
    git_dir: TempDir,
    _in_use: Option<File>,
}

impl Store {
    pub(crate) fn new(git: Git, lender: Lender) -> Result<Arc<Self>> {
        let git_dir = new_git_dir(&git.temporary_folder(), lender.format)?;
        leftovers::remove_beside(git_dir.path());
        let _in_use = leftovers::claim(git_dir.path());
        let info = git_dir.path().join("objects/info");
        fs::create_dir_all(&info).at(&info)?;
        fs::write(
            info.join("alternates"),
            format!("{}\n", Quoted(lender.objects.as_os_str().as_bytes())),
        )
        .at(&info)?;
        // A link, so that history is cut where the lender's is, even after a later fetch.
        symlink(lender.git_dir.join("shallow"), git_dir.path().join("shallow"))
            .at(git_dir.path())?;
        Ok(Arc::new(Self {
            git,
            lender,
            reader: Mutex::default(),
            folders: Mutex::default(),
            histories: Mutex::default(),
            git_dir,
            _in_use,
        }))
    }

    pub(crate) fn path(&self) -> &Path {
        self.git_dir.path()
    }

    /// Git with no working tree, no refs and no attributes.
    pub(crate) fn call(&self, subcommand: &'static str) -> GitCommand {
        self.git.isolated(self.path(), subcommand)
    }

    pub(crate) fn read(&self, id: &ObjectId, kind: &str, limit: u64) -> Result<Object> {
        let mut object = self.read_present(id, kind, limit)?;
        if object.is_none() && self.lender.is_partial {
            // A treeless clone has the commit, and not the tree that it names.
            let commit = (kind == "tree").then(|| self.read_present(id, "commit", limit));
            let commit = commit.transpose()?.flatten();
            let tree =
                commit.as_ref().and_then(|it| it.content.lines().next()?.strip_prefix(b"tree "));
            self.download([tree.map(ObjectId::from_output).transpose()?.as_ref().unwrap_or(id)])?;
            object = self.read_present(id, kind, limit)?;
        }
        object.ok_or_else(|| Error::MissingObject(id.clone()))
    }

    fn read_present(&self, id: &ObjectId, kind: &str, limit: u64) -> Result<Option<Object>> {
        let mut slot = self.reader.lock();
        let mut reader = slot.take().map_or_else(|| Reader::start(self.call("cat-file")), Ok)?;
        let object = reader.read(id, kind, limit)?;
        *slot = Some(reader);
        Ok(object)
    }

    /// Has a partial clone download those of `ids` that it lacks.
    pub(crate) fn download<'a>(&self, ids: impl IntoIterator<Item = &'a ObjectId>) -> Result<()> {
        let missing = self.missing(ids)?;
        if !missing.is_empty() {
            // Packing objects makes git fetch them all in one exchange; the pack itself is not wanted.
            let lender = &self.lender.git_dir;
            let mut pack = self
                .git
                .configured(lender, lender, "pack-objects")
                .args(["--stdout", "--window=0"]);
            pack.command.stdout(std::process::Stdio::null());
            pack.input(one_a_line(&missing)).run()?;
        }
        Ok(())
    }

    /// Those of `ids` that are neither here nor in the lender.
    pub(crate) fn missing<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<Vec<ObjectId>> {
        let missing = self.sizes(ids)?.into_iter().filter(|(_, size)| size.is_none());
        Ok(missing.map(|(id, _)| id).collect())
    }

    /// Each object's size, or `None` if it is missing.
    pub(crate) fn sizes<'a>(
        &self,
        ids: impl IntoIterator<Item = &'a ObjectId>,
    ) -> Result<Vec<(ObjectId, Option<u64>)>> {
        let call = self.call("cat-file").arg("--batch-check=%(objectname) %(objectsize)");
        let answers = call.input(one_a_line(ids)).run()?;
        let sizes = answers.lines().map(|line| {
            let (id, size) =
                line.split_once_str(" ").ok_or(Error::Malformed("an object's size"))?;
            Ok((ObjectId::from_output(id)?, size.to_str_lossy().parse().ok()))
        });
        sizes.collect()
    }

    /// The tree that `id` is or leads to, with its own id.
    pub(crate) fn tree(&self, id: &ObjectId) -> Result<(ObjectId, Arc<Folder>)> {
        let folders = || self.folders.lock();
        if let Some(folder) = folders().get(id) {
            return Ok((id.clone(), Arc::clone(folder)));
        }
        let tree = self.read(id, "tree", LARGEST_OBJECT)?;
        let folder = Arc::new(
            parse_tree(&tree.content, self.lender.format).ok_or(Error::Malformed("a tree"))?,
        );
        folders().insert(tree.id.clone(), Arc::clone(&folder));
        Ok((tree.id, folder))
    }

    pub(crate) fn is_ancestor(&self, ancestor: &ObjectId, descendant: &ObjectId) -> Result<bool> {
        Ok(self
            .call("merge-base")
            .args(["--is-ancestor", ancestor.as_str(), descendant.as_str()])
            .ask()?
            .is_some())
    }

    /// Stores the bytes of each file, as they are.
    pub(crate) fn write_files(&self, files: &[PathBuf]) -> Result<Vec<ObjectId>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let names = files.iter().map(|file| format!("{}\n", Quoted(file.as_os_str().as_bytes())));
        let call = self.call("hash-object").args(["-w", "--no-filters", "--stdin-paths"]);
        call.input(names.collect::<String>()).run()?.lines().map(ObjectId::from_output).collect()
    }
}

fn one_a_line<'a>(ids: impl IntoIterator<Item = &'a ObjectId>) -> String {
    ids.into_iter().map(|id| format!("{id}\n")).collect()
}

/// Lays out a git directory that only the user can read. Doing so by hand saves a process, and any templates.
pub(crate) fn new_git_dir(parent: &Path, format: ObjectFormat) -> Result<TempDir> {
    let folder = tempfile::Builder::new()
        .prefix(leftovers::PREFIX)
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(parent)
        .at(parent)?;
    // Two imports at once would fight over the name of an equal pack, so they write none.
    let config = format!(
        "[core]\nrepositoryformatversion = 1\ncompression = 1\nsafecrlf = false\nbigFileThreshold = {LARGEST_TEXT}\n\
         [fastimport]\nunpackLimit = 1000000\n[extensions]\nobjectFormat = {}\n",
        format.name()
    );
    let path = folder.path();
    ["refs", "info"].iter().try_for_each(|name| fs::create_dir(path.join(name))).at(path)?;
    fs::write(path.join("HEAD"), "ref: refs/heads/none\n").at(path)?;
    fs::write(path.join("config"), config).at(path)?;
    Ok(folder)
}

fn parse_tree(mut content: &[u8], format: ObjectFormat) -> Option<Folder> {
    let mut folder = Folder::new();
    let id_length = format.raw_length();
    while !content.is_empty() {
        let (mode, rest) = content.split_once_str(" ")?;
        let (name, rest) = rest.split_once_str("\0")?;
        let (id, rest) = rest.split_at_checked(id_length)?;
        let entry = (Mode::from_octal(mode)?, ObjectId::from_raw(id).ok()?);
        // Git and a checkout would each take another of two entries with one name.
        if name.contains(&b'/') || folder.insert(name.into(), entry).is_some() {
            return None;
        }
        content = rest;
    }
    Some(folder)
}
