//! Finds a workspace's secret files, at the cost of one `stat` for each unchanged folder.

use std::collections::HashMap;
use std::fmt;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use parking_lot::Mutex;
use rustix::fs::Access;
use shepherd_secrets::{Masker, may_hold_login};

/// Installed dependencies are full of sample keys and certificate bundles that tools need.
const SKIPPED_FOLDERS: [&str; 3] = ["node_modules", "site-packages", "__pycache__"];
/// Marks a folder of build output. A command can plant one, so the folder's name must agree.
const CACHE_TAG: &str = "CACHEDIR.TAG";
const CACHE_ENDINGS: [&str; 4] = ["target", "_cache", "venv", ".tox"];
/// A folder changed more recently than this could change again without a new timestamp.
const TIMESTAMP_STEP: Duration = Duration::from_secs(2);

/// A rule for what is secret, with a memory of the folders it has seen. Clones share the memory.
#[derive(Clone)]
pub struct SecretFiles {
    is_secret: Rule,
    /// Judges folders as well as files.
    is_withheld: Rule,
    /// Settings files whose logins a command could read in git anyway.
    is_committed: Rule,
    listings: Arc<Mutex<HashMap<PathBuf, Listings>>>,
}

type Rule = Arc<dyn Fn(&Path) -> bool + Send + Sync>;
type Listings = HashMap<PathBuf, Listing>;

#[derive(Default)]
struct Listing {
    /// The folder's inode and change time, if they can vouch for this listing later.
    stamp: Option<(u64, i64, i64)>,
    folders: Vec<PathBuf>,
    found: Found,
}

/// Where a workspace may hold secrets.
#[derive(Default)]
pub(crate) struct Found {
    pub(crate) secrets: Vec<PathBuf>,
    /// Settings files, such as `.npmrc`, with a login in them. A listing has all that may have one.
    pub(crate) logins: Vec<PathBuf>,
    /// The `.git/config` of each repository, which may hold a token.
    pub(crate) git_configs: Vec<PathBuf>,
    /// Folders to hide whole: those withheld, and those that cannot be searched, since one command
    /// could close a folder and the next open it.
    pub(crate) closed: Vec<PathBuf>,
}

impl SecretFiles {
    /// `is_secret` judges a file by its path relative to the workspace. Its answers are remembered.
    pub fn matching(is_secret: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        let never: Rule = Arc::new(|_| false);
        let (is_withheld, is_committed) = (never.clone(), never);
        Self { is_secret: Arc::new(is_secret), is_withheld, is_committed, listings: Arc::default() }
    }

    /// Leaves a login unmasked in each settings file that `is_committed`, which would otherwise look
    /// modified to git. It is asked again for each command.
    #[must_use]
    pub fn sparing(self, is_committed: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self { is_committed: Arc::new(is_committed), ..self }
    }

    /// Also hides each file, and each whole folder, that `is_withheld` names.
    #[must_use]
    pub fn and(self, is_withheld: impl Fn(&Path) -> bool + Send + Sync + 'static) -> Self {
        Self { is_withheld: Arc::new(is_withheld), listings: Arc::default(), ..self }
    }

    /// The secret files now in `workspace`, and the settings files that hold a login.
    pub fn paths_in(&self, workspace: &Path) -> Vec<PathBuf> {
        let Found { secrets, logins, .. } = self.find(workspace, &[]);
        [secrets, logins].concat()
    }

    /// The secret files now in `workspace`, without looking into the folders in `skipped`.
    pub(crate) fn find(&self, workspace: &Path, skipped: &[PathBuf]) -> Found {
        let mut workspaces = self.listings.lock();
        let listings = workspaces.entry(workspace.to_owned()).or_default();
        let mut found = Found::default();
        let mut pending = vec![workspace.to_owned()];
        while let Some(folder) = pending.pop() {
            let Ok(metadata) = fs::symlink_metadata(&folder) else { continue };
            let stamp = (metadata.ino(), metadata.ctime(), metadata.ctime_nsec());
            let listing = listings.entry(folder.clone()).or_default();
            if listing.stamp != Some(stamp) {
                *listing = self.list(workspace, &folder);
                listing.stamp = has_settled(metadata.ctime()).then_some(stamp);
            }
            found.secrets.extend_from_slice(&listing.found.secrets);
            found.logins.extend_from_slice(&listing.found.logins);
            found.git_configs.extend_from_slice(&listing.found.git_configs);
            found.closed.extend_from_slice(&listing.found.closed);
            pending.extend(listing.folders.iter().filter(|path| !skipped.contains(path)).cloned());
        }
        found.logins.retain(|path| {
            let is_committed =
                || path.strip_prefix(workspace).is_ok_and(|it| (self.is_committed)(it));
            without_logins(path).is_some() && !is_committed()
        });
        found
    }

    fn list(&self, workspace: &Path, folder: &Path) -> Listing {
        let mut listing = Listing::default();
        let fits = |rule: &Rule, path: &Path| {
            path != workspace && path.strip_prefix(workspace).is_ok_and(|path| rule(path))
        };
        if fits(&self.is_withheld, folder)
            || rustix::fs::access(folder, Access::READ_OK | Access::EXEC_OK).is_err()
        {
            listing.found.closed.push(folder.to_owned());
            return listing;
        }
        let mut is_tagged = false;
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let (name, path) = (entry.file_name(), entry.path());
            is_tagged |= name == CACHE_TAG;
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if name == ".git" {
                    listing.found.git_configs.push(path.join("config"));
                } else if !SKIPPED_FOLDERS.iter().any(|skipped| name == *skipped) {
                    listing.folders.push(path);
                }
            } else if fits(&self.is_secret, &path) || fits(&self.is_withheld, &path) {
                listing.found.secrets.push(path);
            } else if may_hold_login(&path) {
                listing.found.logins.push(path);
            }
        }
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_cache = is_tagged && CACHE_ENDINGS.iter().any(|ending| name.ends_with(ending));
        if is_cache && folder != workspace {
            listing.folders.clear();
        }
        listing
    }
}

/// The file's text with its credentials masked, if it has any.
pub(crate) fn without_logins(path: &Path) -> Option<String> {
    let bytes = path.is_file().then(|| fs::read(path))?.ok()?;
    let text = shepherd_text::decode(&bytes);
    Some(Masker::default().mask(&text).into_owned()).filter(|masked| *masked != text)
}

fn has_settled(changed_at: i64) -> bool {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    now.saturating_sub(Duration::from_secs(changed_at.unsigned_abs())) > TIMESTAMP_STEP
}

impl fmt::Debug for SecretFiles {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretFiles").finish_non_exhaustive()
    }
}
