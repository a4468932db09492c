//! The clone in which people make their commits.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Mutex;

use tempfile::TempDir;

use super::{Files, Who};
use crate::program;

/// Git, cut off from the user's environment and config.
pub(super) fn git_command(dir: &Path) -> Command {
    let mut git = program::isolated("git");
    git.current_dir(dir);
    git.envs([("GIT_CONFIG_NOSYSTEM", "1"), ("GIT_TERMINAL_PROMPT", "0")]);
    // So that a scenario makes the same commits every time, and stored samples can name them.
    git.envs(["GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"].map(|name| (name, "2026-01-01T00:00:00Z")));
    git.args(["-c", "maintenance.auto=false", "-c", "receive.autogc=false"]);
    git.args(["-c", "user.name=Forge", "-c", "user.email=forge@example.test"]);
    git
}

/// Standard output without its last newline, or standard error if git failed.
pub(super) fn try_git(dir: &Path, args: &[&str]) -> Result<String, String> {
    let output = git_command(dir).args(args).output().expect("run git");
    let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).trim_end_matches('\n').to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

pub(super) fn git(dir: &Path, args: &[&str]) -> String {
    try_git(dir, args).unwrap_or_else(|error| panic!("git {}: {error}", args[0]))
}

pub struct Checkout(Mutex<TempDir>);

impl Checkout {
    /// Pushes the first commit of `main` to an empty `remote`.
    pub(super) fn founding(remote: &str) -> Self {
        let dir = TempDir::new().unwrap();
        git(dir.path(), &["init", "-q", "--template=", "-b", "main"]);
        commit(dir.path(), Who::Author, &[("README.md", "# Widget\n")], &["-m", "Start"]);
        git(dir.path(), &["push", "-q", remote, "main"]);
        Self(Mutex::new(dir))
    }

    pub(super) fn push(
        &self,
        remote: &str,
        who: Who,
        branch: &str,
        message: &str,
        files: Files,
    ) -> String {
        let dir = self.0.lock().unwrap();
        check_out(dir.path(), remote, branch);
        let id = commit(dir.path(), who, files, &["-m", message]);
        git(dir.path(), &["push", "-q", remote, &format!("HEAD:refs/heads/{branch}")]);
        id
    }

    pub(super) fn amend(&self, remote: &str, who: Who, branch: &str, files: Files) -> String {
        let dir = self.0.lock().unwrap();
        check_out(dir.path(), remote, branch);
        let message = git(dir.path(), &["log", "-1", "--format=%s, again"]);
        let id = commit(dir.path(), who, files, &["--amend", "-m", &message]);
        git(dir.path(), &["push", "-q", remote, &format!("+HEAD:refs/heads/{branch}")]);
        id
    }

    pub(super) fn tip(&self, remote: &str, name: &str) -> String {
        let listing = git(self.0.lock().unwrap().path(), &["ls-remote", remote, name]);
        listing.split('\t').next().unwrap().to_owned()
    }
}

fn check_out(dir: &Path, remote: &str, branch: &str) {
    git(dir, &["fetch", "-q", "--prune", remote, "+refs/heads/*:refs/remotes/forge/*"]);
    if try_git(dir, &["checkout", "-q", "--detach", &format!("forge/{branch}")]).is_err() {
        git(dir, &["checkout", "-q", "--detach", "forge/main"]);
    }
}

fn commit(dir: &Path, who: Who, files: Files, options: &[&str]) -> String {
    for (path, content) in files {
        let path = dir.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    git(dir, &["add", "--all", "--force"]);
    let author = format!("--author={0} <{0}@example.test>", who.login());
    git(dir, &[&["commit", "-q", "--allow-empty", &author], options].concat());
    git(dir, &["rev-parse", "HEAD"])
}
