//! Captures files that git would pass through a clean filter, without running the filter.
//!
//! Their bytes on disk are not what git stores: taken as they are, an untouched file would look
//! rewritten, and an encrypted one would be shown in the clear.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use bstr::ByteSlice;
use sha2::{Digest, Sha256};

use crate::config::Config;
use crate::error::At;
use crate::git::records;
use crate::index::{Index, Staging};
use crate::{Error, Mode, RepoPath, Result, Unread, UnreadReason};

const LFS_VERSION: &str = "version https://git-lfs.github.com/spec/v1\n";

/// Those of `paths` that git would pass through a filter, each with the filter's name.
pub(crate) fn drivers<'a>(
    index: &Index,
    config: &Config,
    paths: impl Iterator<Item = &'a RepoPath>,
) -> Result<BTreeMap<RepoPath, String>> {
    // An attribute that names a driver nobody configured does nothing, so a change cannot hide behind one.
    let configured: Vec<&str> = config
        .named("filter", "clean")
        .chain(config.named("filter", "process"))
        .map(|(name, _)| name)
        .collect();
    let paths: Vec<&RepoPath> = paths.collect();
    if configured.is_empty() || paths.is_empty() {
        return Ok(BTreeMap::new());
    }
    let call = index.call("check-attr").args(["-z", "--stdin", "filter"]);
    let answer = call.records(paths.iter().map(|path| path.as_bytes())).run()?;
    let answer = records(&answer)?;
    if answer.len() != 3 * paths.len() {
        return Err(Error::Malformed("the files' attributes"));
    }
    let named = answer.iter().skip(2).step_by(3).map(|name| name.to_str_lossy().into_owned());
    Ok(paths
        .into_iter()
        .cloned()
        .zip(named)
        .filter(|(_, name)| configured.contains(&name.as_str()))
        .collect())
}

/// Takes the filtered files out of what `staging` reads from disk.
pub(crate) fn divert(index: &Index, config: &Config, staging: &mut Staging) -> Result<()> {
    let oversized = staging
        .unread
        .iter()
        .filter(|unread| unread.reason == UnreadReason::TooLarge)
        .map(|unread| &unread.path);
    let mut filtered = drivers(index, config, staging.add.iter().chain(oversized))?;
    filtered.retain(|path, _| {
        fs::symlink_metadata(index.work_tree.join(path)).is_ok_and(|found| found.is_file())
    });
    staging.add.retain(|path| !filtered.contains_key(path));
    staging.unread.retain(|unread| !filtered.contains_key(&unread.path));

    for (path, driver) in filtered {
        let file = index.work_tree.join(&path);
        let found = fs::metadata(&file).at(&file)?;
        let staged =
            index.call("ls-files").args(["--stage", "--debug", "--"]).arg(path.as_path()).run()?;
        // The file was listed only because git could not rule out an edit without reading it.
        let is_untouched =
            staged.contains_str(format!("  mtime: {}:{}\n", found.mtime(), found.mtime_nsec()))
                && [found.size(), 0]
                    .iter()
                    .any(|size| staged.contains_str(format!("  size: {size}\t")));
        if driver == "lfs" {
            let mode = Mode::from_octal(staged.get(..6).unwrap_or_default())
                .filter(|mode| mode.is_file())
                .unwrap_or(Mode::File);
            staging.set.push((
                path,
                Some((mode, index.store.write_blob(&lfs_pointer(&file, found.size())?)?)),
            ));
        } else if !is_untouched {
            staging.unread.push(Unread { path, reason: UnreadReason::Filtered });
        }
    }
    Ok(())
}

/// What Git LFS would store for `file`.
fn lfs_pointer(file: &Path, size: u64) -> Result<Vec<u8>> {
    if size < 1024 {
        let content = fs::read(file).at(file)?;
        if content.is_empty() || content.starts_with(LFS_VERSION.as_bytes()) {
            return Ok(content);
        }
    }
    let mut hasher = Sha256::new();
    std::io::copy(&mut File::open(file).at(file)?, &mut hasher).at(file)?;
    Ok(format!("{LFS_VERSION}oid sha256:{}\nsize {size}\n", hex::encode(hasher.finalize())).into())
}
