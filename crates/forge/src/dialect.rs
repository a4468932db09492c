//! The seam between what all forges share and what each does its own way.

use std::sync::OnceLock;

use serde_json::Value;

use crate::api::ApiCall;
use crate::{
    Access, Anchors, Body, Check, Comment, Lines, Pull, PullSnapshot, Repository, Result, Review,
    Thread,
};

/// What a forge can do. Each field says what happens where it cannot.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Capabilities {
    /// Otherwise, mark a fixed finding by editing our comment, and count that as closed.
    pub resolves_threads: bool,
    /// Otherwise, an inline comment sits on the last of its lines and shows its suggestion as code.
    pub ranges_and_suggestions: bool,
    /// Otherwise, a flaky job is left for a person to run again.
    pub reruns_jobs: bool,
}

/// A review ready to send: texts are rendered, and anchors lie within the diff.
pub(crate) struct Submission<'a> {
    pub(crate) commit: &'a str,
    pub(crate) approves: bool,
    pub(crate) body: String,
    pub(crate) comments: Vec<(&'a str, Lines, String)>,
}

/// An answer that cannot change while we run.
#[derive(Default)]
pub(crate) struct Remembered(OnceLock<String>);

impl Remembered {
    pub(crate) fn or_ask(&self, ask: impl FnOnce() -> Result<String>) -> Result<String> {
        let answer = self.0.get().cloned().map_or_else(ask, Ok)?;
        Ok(self.0.get_or_init(|| answer).clone())
    }
}

/// Reads return every page. Writes that must not happen twice are returned as a [`ApiCall`], for
/// [`crate::Forge`] to send and read back.
pub(crate) trait Dialect: Send + Sync {
    fn capabilities(&self) -> Result<Capabilities>;
    fn reports_conflicts(&self) -> bool;
    /// Whether the forge says who edited a comment. If not, what we store in ours must be signed.
    fn reports_comment_edits(&self) -> bool;
    fn me(&self) -> Result<String>;
    fn repository(&self) -> Result<Repository>;
    fn access(&self, login: &str) -> Result<Access>;

    /// Its reviews are as the forge lists them: see [`crate::review::submitted`].
    fn snapshot(&self, number: u64) -> Result<PullSnapshot>;
    /// Whether the head, CI, reviews and threads are known to be as in `seen`, where that takes
    /// fewer calls than a snapshot.
    fn still_shows(&self, seen: &PullSnapshot) -> Result<bool>;
    fn pull(&self, number: u64) -> Result<Pull>;
    fn comments(&self, number: u64) -> Result<Vec<Comment>>;
    fn threads(&self, number: u64) -> Result<Vec<Thread>>;
    fn reviews(&self, number: u64) -> Result<Vec<Review>>;
    fn draft_comments(&self, number: u64, draft: u64) -> Result<Vec<Value>>;
    fn anchors(&self, number: u64) -> Result<Anchors>;
    fn checks(&self, commit: &str) -> Result<Vec<Check>>;
    fn pull_of_commit(&self, commit: &str) -> Result<Option<u64>>;
    /// The issues of this repository that merging it would close.
    fn closes(&self, pull: &Pull) -> Result<Vec<u64>>;
    /// Requests whose ETags move with the pull request; none if the forge has no ETags.
    fn probes(&self, pull: &Pull) -> Vec<ApiCall>;

    fn submit(&self, number: u64, review: &Submission) -> ApiCall;
    fn reply(&self, number: u64, thread: &Thread, body: &Body) -> Result<ApiCall>;
    fn edit_thread(&self, thread: &Thread, text: &str) -> ApiCall;
    fn resolve(&self, thread: &Thread) -> Result<()>;
    fn withdraw(&self, number: u64, review: u64, reason: &str) -> Result<()>;
}
