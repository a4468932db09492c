//! A repository as the git tools see it: refs checked, secret files withheld, the rest masked.

use std::fmt::Write;

use shepherd_repo::{Change, FileChange, FileStatus, ObjectId, RepoPath, Repository, Snapshot};
use shepherd_text::count;

use crate::edit::text_file::TextFile;
use crate::tools::{Context, Reply};

pub(super) struct Git<'a> {
    context: &'a Context<'a>,
    pub repository: Repository,
    /// The change under review, which then stands for the working tree and for HEAD.
    pub reviewed: Option<&'a Change>,
}

pub(super) fn explain(error: shepherd_repo::Error) -> String {
    error.to_string()
}

impl<'a> Git<'a> {
    pub(super) fn open(context: &'a Context<'a>) -> Result<Self, String> {
        let workspace = &context.agent.shared.workspace;
        let repository = workspace.repository().map_err(explain)?;
        Ok(Self { context, repository, reviewed: workspace.reviewed().map(AsRef::as_ref) })
    }

    pub(super) fn commit(&self, revision: &str) -> Result<ObjectId, String> {
        if revision.starts_with('-') {
            return Err(format!("Refused: `{revision}` is an option, not a ref."));
        }
        let revision = if revision.is_empty() { "HEAD" } else { revision };
        let head = self.reviewed.and_then(|change| change.head_commit.as_ref());
        let steps = revision
            .strip_prefix("HEAD")
            .filter(|rest| rest.is_empty() || rest.starts_with(['~', '^']));
        match head.zip(steps) {
            Some((head, steps)) => self.repository.resolve(&format!("{head}{steps}")),
            None => self.repository.resolve(revision),
        }
        .map_err(explain)
    }

    /// The commits at the two ends of `a..b` or `a...b`, the second form from their merge base.
    pub(super) fn range(&self, revision: &str) -> Result<Option<(ObjectId, ObjectId)>, String> {
        let Some((from, rest)) = revision.split_once("..") else { return Ok(None) };
        let (from, to) = (self.commit(from)?, self.commit(rest.trim_start_matches('.'))?);
        if rest.starts_with('.') {
            return Ok(Some((self.repository.merge_base(&from, &to).map_err(explain)?, to)));
        }
        Ok(Some((from, to)))
    }

    pub(super) fn snapshot(&self, commit: &ObjectId) -> Result<Snapshot, String> {
        self.repository.snapshot(commit).map_err(explain)
    }

    pub(super) fn current_files(&self) -> Result<Snapshot, String> {
        match self.reviewed {
            Some(change) => Ok(change.head.clone()),
            None => Ok(self.repository.working_snapshot().map_err(explain)?.0),
        }
    }

    pub(super) fn path(&self, path: Option<&str>) -> Result<Option<RepoPath>, String> {
        let workspace = &self.context.agent.shared.workspace;
        path.map_or(Ok(None), |path| workspace.repo_path(&self.context.locate(path)))
    }

    pub(super) fn shown(&self, path: &RepoPath) -> String {
        let layout = &self.context.agent.shared.workspace.layout;
        layout.at(layout.root.join(path)).shown
    }

    /// A file's text, masked whole. A deleted or binary file has none.
    pub(super) fn text(
        &self,
        snapshot: &Snapshot,
        path: &RepoPath,
    ) -> Result<Option<String>, String> {
        let file = snapshot.read(path).map_err(explain)?.and_then(|bytes| TextFile::decode(&bytes));
        Ok(file.map(|file| self.context.agent.shared.masker.mask(&file.text).into_owned()))
    }

    pub(super) fn list(&self, title: &str, files: &[&FileChange], output: &mut String) {
        if !files.is_empty() {
            let _ = writeln!(output, "{title}:");
        }
        for file in files {
            let status = match (file.status, &file.old_path) {
                (_, Some(old)) => format!("R {} ->", self.shown(old)),
                (FileStatus::Added, _) => "A".to_owned(),
                (FileStatus::Deleted, _) => "D".to_owned(),
                (FileStatus::Modified | FileStatus::Renamed, _) => "M".to_owned(),
            };
            let (path, added, removed) =
                (self.shown(&file.path), file.additions(), file.deletions());
            let _ = writeln!(output, "  {status} {path} (+{added} -{removed})");
        }
    }

    /// The diffs of the files under `path` that fit, then the names of the rest.
    pub(super) fn diff(&self, change: &Change, path: Option<&str>) -> Result<Reply, String> {
        let under = self.path(path)?;
        let wanted = |file: &&FileChange| {
            under.as_ref().is_none_or(|u| file.paths().any(|p| p.starts_with(u)))
        };
        let files: Vec<_> = change.files.iter().filter(wanted).collect();
        let (mut output, mut left_out, limit) =
            (String::new(), Vec::new(), self.context.agent.output_limit());
        for file in &files {
            let size: usize = file.lines().map(|line| line.text.len() + 2).sum();
            if files.len() > 1 && output.len() + size > limit {
                left_out.push(*file);
            } else {
                self.write_file_diff(change, file, &mut output)?;
            }
        }
        self.list("Left out for size; ask for each by path", &left_out, &mut output);
        let output = if files.is_empty() { "No differences." } else { &output };
        Ok(Reply::ok(count(files.len(), "file"), output))
    }

    fn write_file_diff(
        &self,
        change: &Change,
        file: &FileChange,
        output: &mut String,
    ) -> Result<(), String> {
        let side = |path, prefix, absent| {
            if file.status == absent {
                "/dev/null".to_owned()
            } else {
                format!("{prefix}/{}", self.shown(path))
            }
        };
        let old = side(file.base_path(), "a", FileStatus::Added);
        let _ = writeln!(output, "--- {old}\n+++ {}", side(&file.path, "b", FileStatus::Deleted));
        let layout = &self.context.agent.shared.workspace.layout;
        let root = layout.top();
        if !file
            .paths()
            .all(|path| self.context.may_show(&root, &layout.at(layout.root.join(path))))
        {
            output.push_str("[Withheld: a secret or denied file.]\n");
            return Ok(());
        }
        if file.hunks.is_empty() {
            output.push_str(
                "[No lines to show: binary, too large, or only its name or mode changed.]\n",
            );
            return Ok(());
        }
        // A hunk could show the middle of a key alone, so its lines come from the masked files.
        let old = self.text(&change.base, file.base_path())?.unwrap_or_default();
        let new = self.text(&change.head, &file.path)?.unwrap_or_default();
        let (old, new): (Vec<_>, Vec<_>) = (old.lines().collect(), new.lines().collect());
        for mut hunk in file.hunks.iter().cloned() {
            for line in &mut hunk.lines {
                let (lines, number) = if line.new_number.is_some() {
                    (&new, line.new_number)
                } else {
                    (&old, line.old_number)
                };
                if let Some(masked) = number.and_then(|number| line_at(lines, number)) {
                    masked.clone_into(&mut line.text);
                }
            }
            let _ = write!(output, "{hunk}");
        }
        Ok(())
    }
}

pub(super) fn line_at<'a>(lines: &[&'a str], number: u32) -> Option<&'a str> {
    lines.get((number as usize).checked_sub(1)?).copied()
}
