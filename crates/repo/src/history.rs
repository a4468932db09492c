//! Reads commits. Every argument is typed, so none can become an option.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use bstr::ByteSlice;

use crate::git::{fields, records};
use crate::{Change, Error, ObjectId, RepoPath, Repository, Result};

const LOG_FORMAT: &str = "--format=%H%x00%P%x00%an%x00%ae%x00%aI%x00%(trailers:only,unfold)%x00%B";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Commit {
    pub id: ObjectId,
    pub parents: Vec<ObjectId>,
    pub author: String,
    pub email: String,
    /// When it was authored, in ISO 8601.
    pub date: String,
    pub message: String,
    /// The `Key: value` lines that end the message.
    pub trailers: Vec<(String, String)>,
}

impl Commit {
    pub fn subject(&self) -> &str {
        self.message.lines().next().unwrap_or_default()
    }

    /// The value of the first trailer called `key`, in any letter case.
    pub fn trailer(&self, key: &str) -> Option<&str> {
        self.trailers
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(key))
            .map(|(_, value)| value.as_str())
    }
}

/// Which of a commit's ancestors to list. The default is all of them.
#[derive(Clone, Debug, Default)]
pub struct LogQuery {
    /// Leave out this commit and its ancestors.
    pub since: Option<ObjectId>,
    /// Only commits that touch this file or folder.
    pub path: Option<RepoPath>,
    /// Only commits whose message holds this text, in any letter case.
    pub containing: Option<String>,
    /// Step over the commits that merges brought in, which gives a line to bisect.
    pub first_parent: bool,
    pub limit: Option<usize>,
}

/// One line of a file, and the commit that last changed it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BlameLine {
    pub number: u32,
    pub text: String,
    pub commit: ObjectId,
    pub author: String,
    pub subject: String,
    /// The file and the line's number as they were in `commit`.
    pub origin: (RepoPath, u32),
}

impl Repository {
    /// `head` and its ancestors, each before its parents.
    pub fn log(&self, head: &ObjectId, query: &LogQuery) -> Result<Vec<Commit>> {
        let listing = (self.store.call("log").env("GIT_LITERAL_PATHSPECS", "1"))
            .args(["-z", LOG_FORMAT, "--fixed-strings", "--regexp-ignore-case"])
            // Ordering reads the whole history, which asking for one commit should not cost.
            .args((query.limit != Some(1)).then_some("--date-order"))
            .args(query.limit.map(|limit| format!("--max-count={}", limit.min(i32::MAX as usize))))
            .args(query.containing.iter().map(|text| format!("--grep={text}")))
            .args(query.first_parent.then_some("--first-parent"))
            .args(query.since.iter().map(|since| format!("^{since}")))
            .args([head.as_str(), "--"])
            .args(query.path.iter().map(RepoPath::as_path))
            .run()?;
        let fields = records(&listing)?;
        let (commits, []) = fields.as_chunks() else { return Err(Error::Malformed("a log")) };
        commits.iter().map(parse_commit).collect()
    }

    pub fn commit(&self, id: &ObjectId) -> Result<Commit> {
        let mut commits = self.log(id, &LogQuery { limit: Some(1), ..LogQuery::default() })?;
        commits.pop().ok_or_else(|| Error::UnknownRevision(id.to_string()))
    }

    /// A commit, and what it changed from its first parent.
    pub fn show(&self, id: &ObjectId) -> Result<(Commit, Change)> {
        let commit = self.commit(id)?;
        let parent = commit.parents.first().cloned();
        let change =
            Change::between(&self.snapshot_or_empty(parent.as_ref())?, &self.snapshot(id)?)?;
        Ok((commit, Change { merge_base: parent, head_commit: Some(id.clone()), ..change }))
    }

    /// Who last changed each of `lines`, or every line, of `path` as it is in `commit`.
    pub fn blame(
        &self,
        commit: &ObjectId,
        path: &RepoPath,
        lines: Option<RangeInclusive<u32>>,
    ) -> Result<Vec<BlameLine>> {
        let range =
            lines.map(|lines| format!("-L{},{}", lines.start().max(&1), lines.end().max(&1)));
        self.blame_with(commit, path, range)
    }

    /// Who first wrote each line of `path`. It looks past changes of white space, past lines that
    /// were moved within a file or from another, and past the `ignored` commits where it can.
    pub fn first_writers(
        &self,
        commit: &ObjectId,
        path: &RepoPath,
        ignored: &[ObjectId],
    ) -> Result<Vec<BlameLine>> {
        let ignored = ignored.iter().map(|id| format!("--ignore-rev={id}"));
        self.blame_with(
            commit,
            path,
            ["-w", "-M", "-C"].map(String::from).into_iter().chain(ignored),
        )
    }

    fn blame_with(
        &self,
        commit: &ObjectId,
        path: &RepoPath,
        options: impl IntoIterator<Item = String>,
    ) -> Result<Vec<BlameLine>> {
        let call =
            self.store.call("blame").arg("--porcelain").args(options).args([commit.as_str(), "--"]);
        parse_blame(&call.arg(path.as_path()).run()?).ok_or(Error::Malformed("a blame"))
    }

    pub fn merge_base(&self, base: &ObjectId, head: &ObjectId) -> Result<ObjectId> {
        match self.store.call("merge-base").args([base.as_str(), head.as_str()]).ask()? {
            Some(id) => ObjectId::from_output(&id),
            None => Err(Error::NoMergeBase {
                base: base.short().into(),
                head: head.short().into(),
                shallow: self.is_shallow(),
            }),
        }
    }

    /// Whether `ancestor` is `descendant` or in its history.
    pub fn is_ancestor(&self, ancestor: &ObjectId, descendant: &ObjectId) -> Result<bool> {
        self.store.is_ancestor(ancestor, descendant)
    }
}

fn parse_commit(
    [id, parents, author, email, date, trailers, message]: &[&[u8]; 7],
) -> Result<Commit> {
    let text = |bytes: &[u8]| bytes.trim().to_str_lossy().into_owned();
    let trailers = trailers.lines().filter_map(|line| line.split_once_str(":"));
    Ok(Commit {
        id: ObjectId::from_output(id)?,
        parents: parents.fields().map(ObjectId::from_output).collect::<Result<_>>()?,
        author: text(author),
        email: text(email),
        date: text(date),
        message: text(message),
        trailers: trailers.map(|(key, value)| (text(key), text(value))).collect(),
    })
}

/// Reads `git blame --porcelain`, which describes each commit only the first time that it comes up.
fn parse_blame(output: &[u8]) -> Option<Vec<BlameLine>> {
    let mut described: HashMap<ObjectId, (String, String, Option<RepoPath>)> = HashMap::new();
    let mut blamed = Vec::new();
    let mut lines = output.lines();
    while let Some(header) = lines.next() {
        let [commit, first_number, numbers] = fields(header, b' ')?;
        let commit = ObjectId::from_output(commit).ok()?;
        let number = numbers.fields().next()?.to_str().ok()?.parse().ok()?;
        let (author, subject, path) = described.entry(commit.clone()).or_default();
        let text = loop {
            let line = lines.next()?.to_str_lossy();
            if let Some(text) = line.strip_prefix('\t') {
                break text.to_owned();
            }
            match line.split_once(' ') {
                Some(("author", name)) => name.clone_into(author),
                Some(("summary", summary)) => summary.clone_into(subject),
                Some(("filename", name)) => *path = RepoPath::parse(name).ok().or(path.take()),
                _ => {}
            }
        };
        blamed.push(BlameLine {
            number,
            text,
            commit,
            author: author.clone(),
            subject: subject.clone(),
            origin: (path.clone()?, first_number.to_str().ok()?.parse().ok()?),
        });
    }
    Some(blamed)
}
