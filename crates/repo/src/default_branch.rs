//! Finds the branch that policy is read from and that changes are measured against.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use crate::git::fields;
use crate::network::{QUIET_FETCH, advertised};
use crate::{Error, Network, ObjectId, Repository, Result};

const USUAL_NAMES: [&str; 4] = ["main", "master", "trunk", "develop"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DefaultBranch {
    /// The branch's own name, such as `main`.
    pub name: String,
    /// The remote that `commit` came from, or `None` if it is a local branch's.
    pub remote: Option<String>,
    /// `None` only with [`Freshness::NoneYet`].
    pub commit: Option<ObjectId>,
    pub freshness: Freshness,
}

impl DefaultBranch {
    /// Such as `origin/main`.
    pub fn full_name(&self) -> String {
        self.remote.as_ref().map_or(self.name.clone(), |remote| format!("{remote}/{}", self.name))
    }
}

/// How far a default branch's commit can be relied on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Freshness {
    /// The remote has just confirmed it.
    Fetched,
    /// The remote was not asked, so this is the commit last fetched.
    LastFetched,
    /// The remote did not answer, so this is the commit last fetched.
    Offline { reason: String },
    /// There is no remote, or nothing was ever pushed to it or fetched from it, so this is the local branch.
    Local,
    /// The repository has no commits.
    NoneYet,
}

impl Repository {
    /// The default branch, brought up to date first if `network` is given. Failing to fetch is not an error.
    pub fn default_branch(&self, network: Option<&Network>) -> Result<DefaultBranch> {
        let Some(remote) = self.remote().map(|remote| remote.name) else {
            return self.local_default(None);
        };
        let tracked = self.branches(&format!("refs/remotes/{remote}/"))?;
        let freshness = match network.map(|network| self.fetch_default(&remote, &tracked, network))
        {
            Some(Ok(Some(branch))) => return Ok(branch),
            Some(Err(Error::Unreachable { reason, .. })) => Freshness::Offline { reason },
            Some(Err(error)) => return Err(error),
            Some(Ok(None)) | None => Freshness::LastFetched,
        };
        if tracked.commits.is_empty() {
            return self.local_default(Some(remote));
        }
        // A clone of one branch knows only the branch under review, so a lone branch is no evidence.
        match tracked.first_of(tracked.head.as_deref().into_iter().chain(USUAL_NAMES)) {
            Some((name, commit)) => {
                Ok(DefaultBranch { name, remote: Some(remote), commit: Some(commit), freshness })
            }
            None => {
                let reason = match freshness {
                    Freshness::Offline { reason } => {
                        format!("it was never fetched, and {remote} did not answer ({reason})")
                    }
                    _ => format!("{remote}/HEAD is not set"),
                };
                Err(Error::NoDefaultBranch { remote: Some(remote), reason })
            }
        }
    }

    /// Asks the remote, whose word beats a stale `origin/HEAD`. `None` if it has no default branch.
    fn fetch_default(
        &self,
        remote: &str,
        tracked: &Branches,
        network: &Network,
    ) -> Result<Option<DefaultBranch>> {
        let listing = network.run(self.call("ls-remote").arg("--symref"), remote, &["HEAD"])?;
        let head = advertised(&listing, "HEAD")?;
        let Some((name, mut commit)) = head.branch.zip(head.commit) else { return Ok(None) };

        let tracking = format!("refs/remotes/{remote}/{name}");
        if tracked.commits.get(name) != Some(&commit) {
            network.run(
                self.call("fetch").args(QUIET_FETCH),
                remote,
                &[&format!("+refs/heads/{name}:{tracking}")],
            )?;
            commit = self.resolve(&tracking)?;
        }
        if tracked.head.is_none() {
            // Remembered for offline runs, as `git clone` would have. Another run may hold the lock, which is as good.
            self.call("symbolic-ref")
                .args([&format!("refs/remotes/{remote}/HEAD"), &tracking])
                .finish()?;
        }
        let (name, remote) = (name.to_owned(), Some(remote.to_owned()));
        Ok(Some(DefaultBranch {
            name,
            remote,
            commit: Some(commit),
            freshness: Freshness::Fetched,
        }))
    }

    fn local_default(&self, silent_remote: Option<String>) -> Result<DefaultBranch> {
        let local = self.branches("refs/heads/")?;
        if local.commits.is_empty() && self.head()?.is_none() {
            let name = self.current_branch()?.unwrap_or_default();
            return Ok(DefaultBranch {
                name,
                remote: None,
                commit: None,
                freshness: Freshness::NoneYet,
            });
        }
        let only = local
            .commits
            .keys()
            .map(String::as_str)
            .filter(|_| local.commits.len() == 1 && silent_remote.is_none());
        match local.first_of(
            self.config.text("init.defaultbranch").into_iter().chain(USUAL_NAMES).chain(only),
        ) {
            Some((name, commit)) => Ok(DefaultBranch {
                name,
                remote: None,
                commit: Some(commit),
                freshness: Freshness::Local,
            }),
            None => {
                let reason = format!("no branch is called {}", USUAL_NAMES.join(" or "));
                Err(Error::NoDefaultBranch { remote: silent_remote, reason })
            }
        }
    }

    fn branches(&self, prefix: &str) -> Result<Branches> {
        let listing = self
            .call("for-each-ref")
            .args(["--format=%(objectname) %(refname) %(symref)", prefix])
            .run()?;
        let short =
            |name: &[u8]| Some(name.strip_prefix(prefix.as_bytes())?.to_str().ok()?.to_owned());
        let mut branches = Branches::default();
        for line in listing.lines() {
            let [commit, name, target] = fields(line, b' ').ok_or(Error::Malformed("a branch"))?;
            let commit = ObjectId::from_output(commit)?;
            match short(name) {
                Some(name) if name == "HEAD" => branches.head = short(target),
                Some(name) => drop(branches.commits.insert(name, commit)),
                None => {}
            }
        }
        Ok(branches)
    }
}

/// The branches under one ref prefix.
#[derive(Default)]
struct Branches {
    commits: BTreeMap<String, ObjectId>,
    /// The branch that the prefix's `HEAD` points at.
    head: Option<String>,
}

impl Branches {
    fn first_of<'a>(&self, mut names: impl Iterator<Item = &'a str>) -> Option<(String, ObjectId)> {
        names.find_map(|name| Some((name.to_owned(), self.commits.get(name)?.clone())))
    }
}
