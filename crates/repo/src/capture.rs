//! Captures the user's work, committed or not, without touching it.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use bstr::ByteSlice;

use crate::error::At;
use crate::index::{Index, Staging, Survey};
use crate::limit::is_binary_on_disk;
use crate::{
    Change, DefaultBranch, Entry, Error, Limit, Mode, ObjectId, ParentBranch, RepoPath, Repository,
    Result, Snapshot, Unread, UnreadReason, filters,
};

/// The settings that decide what `git add` would store. None of them names a program.
const CONTENT_SETTINGS: [&str; 9] = [
    "core.autocrlf",
    "core.eol",
    "core.filemode",
    "core.symlinks",
    "core.ignorecase",
    "core.precomposeunicode",
    "core.trustctime",
    "core.checkstat",
    "core.sparsecheckout",
];

/// What a local change is measured from. It starts at the merge base of this and HEAD.
#[derive(Clone, Copy, Debug)]
pub enum Base<'a> {
    Default(&'a DefaultBranch),
    Parent(&'a ParentBranch),
    /// A revision that the user named.
    Revision(&'a str),
}

/// The user's files as they are on disk.
struct Working {
    files: Snapshot,
    unread: Vec<Unread>,
    untracked: BTreeSet<RepoPath>,
}

impl Repository {
    /// The commits since `base`, plus staged, unstaged and untracked files.
    pub fn capture(&self, base: Base) -> Result<Change> {
        self.capture_within(base, &Limit::none())
    }

    /// As [`Repository::capture`], but a change past `limit` is an error.
    pub fn capture_within(&self, base: Base, limit: &Limit) -> Result<Change> {
        let (name, tip) = match base {
            Base::Default(branch) => (branch.full_name(), branch.commit.clone()),
            Base::Parent(branch) => (branch.name.clone(), Some(branch.commit.clone())),
            Base::Revision(revision) => (revision.to_owned(), Some(self.resolve(revision)?)),
        };
        let (head_commit, mut merge_base) = self.fork_point(&name, tip.as_ref())?;
        if let Some((tip, head)) = tip.as_ref().zip(head_commit.as_ref()) {
            merge_base = self.fork_point_of_merge(tip, head)?.or(merge_base);
        }
        let mut from = self.snapshot_or_empty(merge_base.as_ref())?;
        let (index, survey) = self.surveyed_index()?;
        let staged = staged_snapshot(&index, &survey)?;
        let unstaged: BTreeSet<_> = survey.dirty.keys().chain(&survey.untracked).cloned().collect();
        let mut working = self.read_working_tree(&index, survey, limit)?;
        working.unread.extend(self.edited_submodules(&working.files)?);
        working.unread.sort_by(|a, b| a.path.cmp(&b.path));

        // With nothing else to review, the only commit of an unpublished repository is the change.
        if let Base::Default(DefaultBranch { remote: None, commit: Some(tip), .. }) = base
            && working.files == from
            && head_commit.as_ref() == Some(tip)
            && !self.is_shallow()
            && self.commit(tip)?.parents.is_empty()
        {
            (merge_base, from) = (None, self.empty_snapshot());
        }
        let committed = self.snapshot_or_empty(head_commit.as_ref())?;
        let staged_apart = only_in(&staged, unstaged, &[&committed, &from, &working.files])?;
        let base_name = merge_base.is_some().then_some(name);
        Ok(Change {
            merge_base,
            base_name,
            head_commit,
            staged_apart,
            ..working.since(&from, limit)?
        })
    }

    /// How the files on disk differ from `earlier`. A change past `limit` is an error.
    pub fn changed_since(&self, earlier: &Snapshot, limit: &Limit) -> Result<Change> {
        let (index, survey) = self.surveyed_index()?;
        self.read_working_tree(&index, survey, limit)?.since(earlier, limit)
    }

    /// What `head` adds to `base`, as a pull request shows it: from their merge base.
    pub fn change(&self, base: &ObjectId, head: &ObjectId) -> Result<Change> {
        self.change_within(base, head, &Limit::none())
    }

    /// As [`Repository::change`]. A change past `limit` comes back with its `excess`, so that the
    /// pull request can still be told why it is not reviewed.
    pub fn change_within(&self, base: &ObjectId, head: &ObjectId, limit: &Limit) -> Result<Change> {
        let merge_base = self.merge_base(base, head)?;
        let change = limit.compare(&self.snapshot(&merge_base)?, &self.snapshot(head)?)?;
        Ok(Change { merge_base: Some(merge_base), head_commit: Some(head.clone()), ..change })
    }

    fn read_working_tree(
        &self,
        index: &Index,
        mut survey: Survey,
        limit: &Limit,
    ) -> Result<Working> {
        limit.check_disk(self.root(), &mut survey)?;
        let untracked = survey.untracked.clone();
        let (files, mut unread) = self.stage_everything(index, survey)?;
        for Unread { path, reason } in &mut unread {
            let is_too_much = matches!(reason, UnreadReason::TooLarge | UnreadReason::Bulk);
            if is_too_much
                && !(limit.is_skipped)(path)
                && is_binary_on_disk(&self.root().join(path))
            {
                *reason = UnreadReason::Binary;
            }
        }
        Ok(Working { files, unread, untracked })
    }

    /// The files as they are now, and the paths that had to be left as they are staged.
    pub fn working_snapshot(&self) -> Result<(Snapshot, Vec<Unread>)> {
        let (index, survey) = self.surveyed_index()?;
        self.stage_everything(&index, survey)
    }

    /// The submodules with uncommitted work, of which `files` holds only the commit.
    fn edited_submodules(&self, files: &Snapshot) -> Result<Vec<Unread>> {
        if !self.root().join(".gitmodules").exists() {
            return Ok(Vec::new());
        }
        let is_edited = |entry: &Entry| {
            let is_clean = |work: Change| work.files.is_empty() && work.unread.is_empty();
            self.submodule(&entry.path)
                .is_some_and(|inner| !inner.capture(Base::Revision("HEAD")).is_ok_and(is_clean))
        };
        let submodules = files.entries()?.into_iter().filter(|entry| entry.mode == Mode::Submodule);
        let unread =
            |entry: Entry| Unread { path: entry.path, reason: UnreadReason::NestedRepository };
        Ok(submodules.filter(is_edited).map(unread).collect())
    }

    /// HEAD, and its merge base with `tip`, asked in one process.
    fn fork_point(
        &self,
        name: &str,
        tip: Option<&ObjectId>,
    ) -> Result<(Option<ObjectId>, Option<ObjectId>)> {
        let Some(tip) = tip else { return Ok((self.head()?, None)) };
        let answer = match self.call("rev-parse").args([&format!("{tip}...HEAD"), "--"]).run() {
            Err(_) if self.head()?.is_none() => return Ok((None, None)),
            answer => answer?,
        };
        let head = ObjectId::from_output(answer.lines().next().unwrap_or_default())?;
        let Some(merge_base) = answer.lines().find_map(|line| line.strip_prefix(b"^")) else {
            return Err(Error::NoMergeBase {
                base: name.to_owned(),
                head: "HEAD".to_owned(),
                shallow: self.is_shallow(),
            });
        };
        Ok((Some(head), Some(ObjectId::from_output(merge_base)?)))
    }

    /// In the middle of a merge, the merge base that its commit will have. What the merge brings
    /// in from `tip` is already in the files, and is not the user's work.
    fn fork_point_of_merge(&self, tip: &ObjectId, head: &ObjectId) -> Result<Option<ObjectId>> {
        let Ok(merged) = fs::read(self.git_dir().join("MERGE_HEAD")) else { return Ok(None) };
        let merged = merged.lines().map(ObjectId::from_output).collect::<Result<Vec<_>>>()?;
        let commits = [tip, head].into_iter().chain(&merged).map(ObjectId::as_str);
        let answer = self.store.call("merge-base").args(commits).ask()?;
        answer.map(|id| ObjectId::from_output(&id)).transpose()
    }

    /// A private copy of the user's index, and how the files compare with it.
    pub(crate) fn surveyed_index(&self) -> Result<(Index, Survey)> {
        let index = self.copy_index()?;
        let survey = || index.survey(&["--others", "--exclude-standard"]);
        let mut found = survey()?;
        if !found.assumed_unchanged.is_empty() {
            let call = index.call("update-index").args(["--no-assume-unchanged", "-z", "--stdin"]);
            call.records(found.assumed_unchanged.iter().map(RepoPath::as_bytes)).run()?;
            found = survey()?;
        }
        Ok((index, found))
    }

    pub(crate) fn stage_everything(
        &self,
        index: &Index,
        survey: Survey,
    ) -> Result<(Snapshot, Vec<Unread>)> {
        let conflicted = survey.conflicted.clone();
        let mut staging = index.plan(survey);
        filters::divert(index, &self.config, &mut staging)?;
        // No tree can hold a conflict, so one that was not settled from disk falls back to our side.
        for (path, ours) in conflicted {
            if !staging.add.contains(&path)
                && staging.set.iter().all(|(settled, _)| *settled != path)
            {
                staging.set.push((path, ours));
            }
        }
        let snapshot = index.stage(&staging)?;
        staging.unread.sort_by(|a, b| a.path.cmp(&b.path));
        Ok((snapshot, staging.unread))
    }

    pub(crate) fn copy_index(&self) -> Result<Index> {
        let mut index = Index::new(&self.store, self.root())?;
        for key in CONTENT_SETTINGS {
            self.config.get(key).into_iter().for_each(|value| index.configure(key, value));
        }
        for (key, name) in [("core.excludesfile", "ignore"), ("core.attributesfile", "attributes")]
        {
            self.personal_file(key, name).into_iter().for_each(|file| index.configure(key, file));
        }
        for name in ["info/exclude", "info/attributes"] {
            symlink(self.common_dir().join(name), index.git_dir().join(name)).at(index.git_dir())?;
        }
        // A split index keeps most of its entries in a second file.
        for entry in fs::read_dir(self.git_dir()).at(self.git_dir())?.flatten() {
            if entry.file_name().as_encoded_bytes().starts_with(b"sharedindex.") {
                fs::copy(entry.path(), index.git_dir().join(entry.file_name())).at(&entry.path())?;
            }
        }
        index.configure("core.splitindex", "false");
        index.copy_from(self.index_path())?;
        Ok(index)
    }
}

/// What the user has staged. A file in conflict counts as our side of it.
pub(crate) fn staged_snapshot(index: &Index, survey: &Survey) -> Result<Snapshot> {
    let ours = survey.conflicted.clone().into_iter().collect();
    index.stage(&Staging { set: ours, ..Staging::default() })
}

impl Working {
    fn since(self, base: &Snapshot, limit: &Limit) -> Result<Change> {
        let change = limit.compare(base, &self.files)?;
        change.ensure_within_limit()?;
        Ok(Change { unread: self.unread, untracked: self.untracked, ..change })
    }
}

/// Those of `paths` whose version in `snapshot` is in none of the `others`.
fn only_in(
    snapshot: &Snapshot,
    paths: BTreeSet<RepoPath>,
    others: &[&Snapshot],
) -> Result<Vec<RepoPath>> {
    let mut unique = Vec::new();
    for path in paths {
        let elsewhere: Result<Vec<_>> = others.iter().map(|other| other.version(&path)).collect();
        if !elsewhere?.contains(&snapshot.version(&path)?) {
            unique.push(path);
        }
    }
    Ok(unique)
}
