//! Real git repositories in temporary folders, cut off from the machine's own git set-up.

use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::Arc;

use tempfile::TempDir;

use crate::program;

/// A working tree on branch `main`, with a scratch HOME beside it. Everything is deleted on drop.
pub struct TestRepo {
    folder: Arc<TempDir>,
    root: PathBuf,
}

impl TestRepo {
    /// A repository with no commits and no remote.
    pub fn new() -> Self {
        Self::init(&[])
    }

    /// As [`TestRepo::new`], with extra arguments for `git init`.
    pub fn init(arguments: &[&str]) -> Self {
        let folder = Arc::new(TempDir::new().unwrap());
        let repo = Self { root: folder.path().canonicalize().unwrap().join("work"), folder };
        for folder in [repo.root.clone(), repo.home(), repo.outside("tmp")] {
            fs::create_dir(folder).unwrap();
        }
        let config =
            "[user]\nname = Test\nemail = test@example.test\n[maintenance]\nauto = false\n";
        fs::write(repo.home().join(".gitconfig"), config).unwrap();
        repo.git(&[&["init", "--quiet", "--initial-branch=main"], arguments].concat());
        repo
    }

    /// A repository whose one commit holds `files`.
    pub fn with_files(files: &[(&str, &str)]) -> Self {
        let repo = Self::new();
        for (path, content) in files {
            repo.write(path, content);
        }
        repo.commit("Start");
        repo
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn home(&self) -> PathBuf {
        self.outside("home")
    }

    /// A path beside the working tree, for caches, other clones and the like. It is not created.
    pub fn outside(&self, name: &str) -> PathBuf {
        self.root.with_file_name(name)
    }

    /// A PATH on which `program` is this shell script. In the script, PATH is the usual one again.
    pub fn path_with(&self, program: &str, script: &str) -> String {
        let folder = self.outside("stand-ins");
        self.write(folder.join(program), format!("#!/bin/sh\nPATH=${{PATH#*:}}\n{script}\n"));
        fs::set_permissions(folder.join(program), fs::Permissions::from_mode(0o755)).unwrap();
        format!("{}:{}", folder.display(), std::env::var("PATH").unwrap())
    }

    /// The whole environment for a child process: PATH, the scratch HOME and a fixed clock for commits.
    pub fn environment(&self) -> Vec<(OsString, OsString)> {
        let variables = [
            ("PATH", std::env::var_os("PATH").unwrap()),
            ("HOME", self.home().into()),
            ("TMPDIR", self.outside("tmp").into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
            ("GIT_AUTHOR_DATE", "2024-01-01T00:00:00Z".into()),
            ("GIT_COMMITTER_DATE", "2024-01-01T00:00:00Z".into()),
        ];
        variables.map(|(name, value)| (name.into(), value)).into()
    }

    /// A command that starts in the working tree with nothing but [`TestRepo::environment`].
    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = program::isolated(program);
        command.envs(self.environment()).current_dir(&self.root);
        command
    }

    /// Runs git, which must succeed, and returns its output without the final newline.
    pub fn git(&self, arguments: &[&str]) -> String {
        let output = self.try_git(arguments);
        assert!(
            output.status.success(),
            "git {arguments:?}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
    }

    /// Runs git, which may fail.
    pub fn try_git(&self, arguments: &[&str]) -> Output {
        self.command("git").args(arguments).output().unwrap()
    }

    /// Writes a file, making its folders.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) -> &Self {
        fs::write(self.with_folders(path), content).unwrap();
        self
    }

    /// Makes `path` a symbolic link to `target`.
    pub fn symlink(&self, path: impl AsRef<Path>, target: impl AsRef<Path>) -> &Self {
        std::os::unix::fs::symlink(target, self.with_folders(path)).unwrap();
        self
    }

    pub fn remove(&self, path: impl AsRef<Path>) -> &Self {
        fs::remove_file(self.root.join(path)).unwrap();
        self
    }

    pub fn read(&self, path: impl AsRef<Path>) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// Commits everything in the working tree and returns the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--quiet", "--allow-empty", "--message", message]);
        self.head()
    }

    pub fn head(&self) -> String {
        self.git(&["rev-parse", "HEAD"])
    }

    /// Creates a branch and switches to it.
    pub fn branch(&self, name: &str) -> &Self {
        self.git(&["switch", "--quiet", "--create", name]);
        self
    }

    pub fn switch(&self, name: &str) -> &Self {
        self.git(&["switch", "--quiet", name]);
        self
    }

    /// Pushes the current branch to a new bare `origin`, as its default branch, and returns that repository's path.
    pub fn add_origin(&self) -> PathBuf {
        let origin = self.outside("origin.git");
        let (url, branch) = (origin.to_str().unwrap(), self.git(&["branch", "--show-current"]));
        self.git(&["clone", "--quiet", "--bare", "--single-branch", ".", url]);
        self.git(&["remote", "add", "origin", url]);
        self.git(&["push", "--quiet", "--set-upstream", "origin", &branch]);
        self.git(&["remote", "set-head", "origin", &branch]);
        origin
    }

    /// Another clone of the bare origin, with extra arguments for `git clone`. It shares this HOME.
    pub fn clone_origin(&self, name: &str, arguments: &[&str]) -> Self {
        let (url, root) =
            (format!("file://{}", self.outside("origin.git").display()), self.outside(name));
        self.git(&[&["clone", "--quiet"], arguments, &[&url, root.to_str().unwrap()]].concat());
        Self { folder: Arc::clone(&self.folder), root }
    }

    /// A linked worktree on a new branch called `name`.
    pub fn add_worktree(&self, name: &str) -> Self {
        let root = self.outside(name);
        self.git(&["worktree", "add", "--quiet", "-b", name, root.to_str().unwrap()]);
        Self { folder: Arc::clone(&self.folder), root }
    }

    fn with_folders(&self, path: impl AsRef<Path>) -> PathBuf {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        path
    }
}

impl Default for TestRepo {
    fn default() -> Self {
        Self::new()
    }
}
