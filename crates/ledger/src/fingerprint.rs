//! Tells whether a landed fix is still in the files.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use shepherd_code::chunk::runs;
use shepherd_code::is_code;
use shepherd_repo::{Change, DiffLine, FileChange, LineKind, RepoPath, Result, Snapshot};
use shepherd_text::Digest;

/// Enough of a landed fix to know it when it is taken back. It holds no source text.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixFingerprint(BTreeMap<RepoPath, Vec<Edit>>);

/// The lines of code that one run of a diff took out and put in.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Edit {
    removed: BTreeSet<Digest>,
    added: BTreeSet<Digest>,
}

impl FixFingerprint {
    pub fn of(fix: &Change) -> Self {
        Self(fix.files.iter().map(|file| (file.path.clone(), edits(file))).collect())
    }

    /// Whether it holds no line, as for a fix that only moves or indents some. It then stands in any files.
    pub fn is_blank(&self) -> bool {
        self.0.values().all(Vec::is_empty)
    }

    /// Whether `files` have every line that the fix put in, and none that it took out.
    pub fn stands_in(&self, files: &Snapshot) -> Result<bool> {
        for (path, edits) in &self.0 {
            let content = files.read(path)?.unwrap_or_default();
            let lines: BTreeSet<_> =
                String::from_utf8_lossy(&content).lines().map(digest).collect();
            let stands = |edit: &Edit| {
                edit.added.iter().all(|line| lines.contains(line))
                    && !edit.removed.iter().any(|line| lines.contains(line))
            };
            if !edits.iter().all(stands) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Whether the edits to `file` take back one of `fixes`.
    pub fn any_undone_by(fixes: &[Self], file: &FileChange) -> bool {
        // Whatever undoes an edit touches all of its lines, so any one of them serves to find it.
        let mut earlier: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for fix in fixes.iter().filter_map(|fix| fix.0.get(file.base_path())).flatten() {
            earlier.entry(fix.lines().next()).or_default().push(fix);
        }
        let undoes_one = |edit: &Edit| {
            let mut touched = edit.lines().filter_map(|line| earlier.get(&Some(line))).flatten();
            touched.any(|fix| edit.undoes(fix))
        };
        !earlier.is_empty() && edits(file).iter().any(undoes_one)
    }
}

fn digest(line: &str) -> Digest {
    Digest::of([line.split_whitespace().collect::<String>()])
}

/// Lines that were only moved or indented are left out, and so are comments and bare brackets.
fn edits(file: &FileChange) -> Vec<Edit> {
    let digests = |run: &[DiffLine], kind| -> Vec<_> {
        let lines = run.iter().filter(|it| {
            it.kind == kind && is_code(&it.text) && it.text.contains(char::is_alphanumeric)
        });
        lines.map(|line| digest(&line.text)).collect()
    };
    let sides = |(_, run)| (digests(run, LineKind::Removed), digests(run, LineKind::Added));
    let runs: Vec<_> = runs(file).map(sides).collect();
    let mut balance: BTreeMap<&Digest, isize> = BTreeMap::new();
    for (removed, added) in &runs {
        removed.iter().for_each(|line| *balance.entry(line).or_default() -= 1);
        added.iter().for_each(|line| *balance.entry(line).or_default() += 1);
    }
    let edits = runs.iter().map(|(removed, added)| Edit {
        removed: removed.iter().filter(|line| balance[line] < 0).cloned().collect(),
        added: added.iter().filter(|line| balance[line] > 0).cloned().collect(),
    });
    edits.filter(|edit| edit.lines().next().is_some()).collect()
}

impl Edit {
    fn lines(&self) -> impl Iterator<Item = &Digest> {
        self.removed.iter().chain(&self.added)
    }

    /// Rewriting a fix is not undoing it: the old lines must come back, or the new ones go with
    /// nothing in their place.
    fn undoes(&self, fix: &Self) -> bool {
        let (takes_out, puts_back) =
            (fix.added.is_subset(&self.removed), fix.removed.is_subset(&self.added));
        takes_out && puts_back && (!fix.removed.is_empty() || self.added.is_empty())
    }
}
