//! One commit of another repository, fetched once and kept on disk.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use bstr::ByteSlice;
use tempfile::TempDir;

use crate::error::At;
use crate::git::{GitCommand, records};
use crate::network::QUIET_FETCH;
use crate::object::ObjectFormat;
use crate::store::{Lender, Store, new_git_dir};
use crate::{Network, ObjectId, Repository, Result, Snapshot};

/// The settings that say where a URL leads and how to sign in there.
const ACCESS_SETTINGS: &str =
    r"^(url|credential|http|protocol|ssh)\.|^core\.(sshcommand|askpass|gitproxy)$";
const FETCHED_REF: &str = "refs/heads/fetched";

impl Repository {
    /// The files of `commit` in the repository at `url`, or `None` if that commit is not on its
    /// default branch. A forge serves a fork's commits under the parent's URL, so being able to
    /// fetch one proves nothing.
    ///
    /// `cache` is a folder for this one commit. It appears whole or not at all, and once it exists
    /// no network is used. This repository lends only its settings, and is not written to.
    pub fn pinned_snapshot(
        &self,
        url: &str,
        commit: &ObjectId,
        cache: &Path,
        network: &Network,
    ) -> Result<Option<Snapshot>> {
        if !cache.is_dir() {
            let parent = cache.parent().unwrap_or(cache);
            fs::create_dir_all(parent).at(parent)?;
            let history = self.fetch_apart(url, "HEAD", "--filter=tree:0", parent, network)?;
            let commits = self.store.git.isolated(history.path(), "rev-list").arg(FETCHED_REF);
            if !commits.run()?.lines().any(|line| line == commit.as_str().as_bytes()) {
                return Ok(None);
            }
            let files = self.fetch_apart(url, commit.as_str(), "--depth=1", parent, network)?;
            match fs::rename(files.path().join("objects"), cache) {
                // Another run got there first, with the same content.
                Err(_) if cache.is_dir() => {}
                renamed => renamed.at(cache)?,
            }
        }
        let lender = Lender {
            git_dir: cache.to_owned(),
            objects: cache.to_owned(),
            format: ObjectFormat::Sha1,
            is_partial: false,
        };
        Snapshot::of(&Store::new(self.store.git.clone(), lender)?, commit).map(Some)
    }

    /// Fetches `revision` into a new git directory under `parent`. `extent` limits how much.
    fn fetch_apart(
        &self,
        url: &str,
        revision: &str,
        extent: &str,
        parent: &Path,
        network: &Network,
    ) -> Result<TempDir> {
        let git_dir = new_git_dir(parent, ObjectFormat::Sha1)?;
        fs::create_dir(git_dir.path().join("objects")).at(git_dir.path())?;
        // With --keep the objects stay in one pack, which git syncs to disk.
        let options = [extent, "--keep", "--update-shallow"];
        let fetch = self.with_own_access(git_dir.path(), "fetch")?.args(QUIET_FETCH).args(options);
        network.run(fetch, url, &[&format!("+{revision}:{FETCHED_REF}")])?;
        Ok(git_dir)
    }

    /// Git on `git_dir`, with the access settings that only this repository sees: those of its own
    /// config, as a CI checkout writes them, and those behind an `includeIf`.
    fn with_own_access(&self, git_dir: &Path, subcommand: &'static str) -> Result<GitCommand> {
        let git = &self.store.git;
        let settings =
            |config: GitCommand| config.args(["-z", "--get-regexp", ACCESS_SETTINGS]).ask();
        let own = settings(self.call("config"))?.unwrap_or_default();
        let common = settings(git.configured(self.root(), git_dir, "config"))?.unwrap_or_default();
        let common = records(&common)?;
        let missing = records(&own)?.into_iter().filter(|own| !common.contains(own));
        let missing =
            missing.map(|setting| setting.split_once_str("\n").unwrap_or((setting, b"true")));
        let missing =
            missing.map(|(key, value)| (OsStr::from_bytes(key), OsStr::from_bytes(value)));
        Ok(git.configured(self.root(), git_dir, subcommand).settings(missing))
    }
}
