//! Runs git against a remote without ever prompting or hanging.

use std::os::unix::process::CommandExt;
use std::time::Duration;

use bstr::ByteSlice;
use rustix::process::kill_process_group;

use crate::git::{Finished, GitCommand, without_user_info};
use crate::{Error, ObjectId, Result};

/// Options that keep a fetch to the objects and refs that were asked for.
pub(crate) const QUIET_FETCH: [&str; 7] = [
    "--quiet",
    "--no-tags",
    "--no-prune",
    "--no-write-fetch-head",
    "--no-recurse-submodules",
    "--no-auto-gc",
    "--refmap=",
];

/// The limits on talking to a remote.
#[derive(Clone, Copy)]
pub struct Network<'a> {
    /// How long each exchange may take, if that is less than any call to git may.
    pub timeout: Duration,
    pub should_stop: &'a (dyn Fn() -> bool + Sync),
}

impl Network<'_> {
    /// Limits that only time sets.
    pub fn within(timeout: Duration) -> Network<'static> {
        Network { timeout, should_stop: &|| false }
    }

    /// Runs `call`, whose next argument is `remote` and whose last are `refs`. Any failure is [`Error::Unreachable`].
    pub(crate) fn run(&self, call: GitCommand, remote: &str, refs: &[&str]) -> Result<Vec<u8>> {
        self.finish(call, remote, refs)?.answer_of(remote)
    }

    /// As [`Network::run`], leaving the exit status to the caller.
    pub(crate) fn finish(&self, call: GitCommand, remote: &str, refs: &[&str]) -> Result<Finished> {
        // ssh asks on the terminal even with no standard input; this sends its questions to a program that declines.
        let call = call
            .env("SSH_ASKPASS", "false")
            .env("SSH_ASKPASS_REQUIRE", "force")
            .env("GCM_INTERACTIVE", "never");
        let mut call = call.args(["--", remote]).args(refs);
        call.command.process_group(0);
        call.timeout = call.timeout.min(self.timeout);
        call.start()?.finish_unless(self.should_stop, kill_process_group).map_err(|error| {
            match error {
                Error::TimedOut { after, .. } => {
                    unreachable(remote, format!("no answer in {after:?}"))
                }
                other => other,
            }
        })
    }
}

impl Finished {
    /// Standard output, where any failure is [`Error::Unreachable`].
    pub(crate) fn answer_of(self, remote: &str) -> Result<Vec<u8>> {
        if self.output.status.success() {
            self.stdout()
        } else {
            Err(unreachable(remote, self.complaint()))
        }
    }
}

pub(crate) fn unreachable(remote: &str, reason: String) -> Error {
    Error::Unreachable { remote: without_user_info(remote), reason }
}

/// What `git ls-remote` says of one ref.
#[derive(Default)]
pub(crate) struct Advertised<'a> {
    pub(crate) commit: Option<ObjectId>,
    /// The branch that it points at, if it is symbolic.
    pub(crate) branch: Option<&'a str>,
}

/// Git matches by suffix, so `name` is checked here.
pub(crate) fn advertised<'a>(listing: &'a [u8], name: &str) -> Result<Advertised<'a>> {
    let mut found = Advertised::default();
    for line in listing.lines() {
        match line.split_once_str("\t").ok_or(Error::Malformed("the remote's refs"))? {
            (_, other) if other != name.as_bytes() => {}
            (value, _) if let Some(target) = value.strip_prefix(b"ref: ") => {
                found.branch = target.strip_prefix(b"refs/heads/").and_then(|it| it.to_str().ok());
            }
            (value, _) => found.commit = Some(ObjectId::from_output(value)?),
        }
    }
    Ok(found)
}
