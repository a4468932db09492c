//! Fetches and pushes commits by id. No branch, file or index of the user's changes.

use bstr::ByteSlice;
use shepherd_text::is_unprintable;

use crate::git::{Finished, GitCommand};
use crate::network::{QUIET_FETCH, advertised, unreachable};
use crate::{Endpoint, Error, Network, ObjectId, Repository, Result};

/// How often to fetch a ref that is being rewritten as we read it.
const FETCH_ATTEMPTS: usize = 3;

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Pushed {
    Done,
    /// Someone pushed to the branch, made it or deleted it meanwhile. Their work stands.
    Moved {
        now: Option<ObjectId>,
    },
    /// The remote would not take it, for this reason: a protected branch, or no right to write.
    Refused(String),
}

impl Repository {
    /// The commit at a full ref name such as `refs/pull/7/head`, or `None` if there is no such ref.
    pub fn remote_tip(
        &self,
        endpoint: &Endpoint,
        name: &str,
        network: &Network,
    ) -> Result<Option<ObjectId>> {
        let listing =
            self.read_remote(endpoint, network, || self.call("ls-remote"), &[valid(name)?])?;
        Ok(advertised(&listing, name)?.commit)
    }

    /// As [`Repository::remote_tip`], and downloads the commit with its history.
    pub fn fetch(
        &self,
        endpoint: &Endpoint,
        name: &str,
        network: &Network,
    ) -> Result<Option<ObjectId>> {
        for _ in 0..FETCH_ATTEMPTS {
            let Some(tip) = self.remote_tip(endpoint, name, network)? else { return Ok(None) };
            if !self.has_history(&tip)? {
                self.read_remote(
                    endpoint,
                    network,
                    || self.call("fetch").args(QUIET_FETCH),
                    &[name],
                )?;
            }
            if self.store.missing([&tip])?.is_empty() {
                return Ok(Some(tip));
            }
        }
        Err(unreachable(&endpoint.remote, format!("{name} keeps being rewritten")))
    }

    /// In a shallow clone, downloads the whole history of these refs, so that merge bases can be found.
    pub fn deepen(&self, endpoint: &Endpoint, names: &[&str], network: &Network) -> Result<()> {
        if self.is_shallow() {
            let names = names.iter().map(|name| valid(name)).collect::<Result<Vec<_>>>()?;
            let fetch = || self.call("fetch").args(QUIET_FETCH).arg("--unshallow");
            self.read_remote(endpoint, network, fetch, &names)?;
        }
        Ok(())
    }

    /// Moves `branch` from `expected` forward to `commit`, or with no `expected` creates it.
    pub fn push(
        &self,
        endpoint: &Endpoint,
        branch: &str,
        commit: &ObjectId,
        expected: Option<&ObjectId>,
        network: &Network,
    ) -> Result<Pushed> {
        let name = format!("refs/heads/{branch}");
        valid(&name)?;
        if let Some(head) = expected
            && !self.is_ancestor(head, commit)?
        {
            return Err(Error::NotAFastForward { commit: commit.clone(), head: head.clone() });
        }
        // After that check the lease forces nothing. It makes the push stricter than a plain one,
        // which would bring back a deleted branch, or commits that a person has just dropped.
        let lease = format!("--force-with-lease={name}:{}", expected.map_or("", ObjectId::as_str));
        let options =
            ["--porcelain", "--no-verify", "--no-follow-tags", "--recurse-submodules=no", &lease];
        let failure = match endpoint.exchange(
            self,
            network,
            || self.call("push").args(options),
            &[&format!("{commit}:{name}")],
        ) {
            Ok(finished) if finished.output.status.success() => return Ok(Pushed::Done),
            Ok(finished) => Ok(Pushed::Refused(refusal(&finished))),
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) => Err(error),
        };
        // Only the remote can say whether it was the push that failed, or just its reply.
        match self.remote_tip(endpoint, &name, network)? {
            now if now.as_ref() == Some(commit) => Ok(Pushed::Done),
            now if now.as_ref() == expected => failure,
            now => Ok(Pushed::Moved { now }),
        }
    }

    fn read_remote(
        &self,
        endpoint: &Endpoint,
        network: &Network,
        call: impl Fn() -> GitCommand,
        refs: &[&str],
    ) -> Result<Vec<u8>> {
        endpoint.exchange(self, network, call, refs)?.answer_of(&endpoint.remote)
    }

    /// Whether `commit` is here with all that it needs, which an interrupted fetch may not have brought.
    fn has_history(&self, commit: &ObjectId) -> Result<bool> {
        if !self.store.missing([commit])?.is_empty() {
            return Ok(false);
        }
        let walk = [
            "--quiet",
            "--objects",
            "--missing=allow-promisor",
            commit.as_str(),
            "--not",
            "--all",
            "--",
        ];
        Ok(self.call("rev-list").args(walk).finish()?.output.status.success())
    }
}

/// Why a push failed: the verdict on the ref, and what the remote said.
fn refusal(push: &Finished) -> String {
    let verdict = push.output.stdout.lines().find(|line| line.starts_with(b"!"));
    match verdict.and_then(|line| line.rsplit_str("\t").next()) {
        Some(verdict) => {
            format!("{}: {}", verdict.to_str_lossy().replace(is_unprintable, " "), push.complaint())
        }
        None => push.complaint(),
    }
}

/// A full ref name that can be neither an option, a pattern nor two halves of a refspec.
fn valid(name: &str) -> Result<&str> {
    let is_valid = name.starts_with("refs/")
        && !name
            .contains(|character: char| character.is_control() || " :*?[\\^~".contains(character))
        && !["..", "@{", "//"].iter().any(|part| name.contains(part))
        && !name.ends_with('/');
    if is_valid { Ok(name) } else { Err(Error::InvalidRef(name.to_owned())) }
}
