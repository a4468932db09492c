//! Lets Python keep its bytecode from one mutant to the next. Compiling the tests again would be
//! most of a short run.

use std::collections::BTreeSet;
use std::path::PathBuf;

use shepherd_repo::{Change, RepoPath, Result, Snapshot};

use crate::infer::quote;
use crate::plan::Planned;

pub struct Bytecode {
    /// From the root. They must not outlast this value.
    pub folders: Vec<PathBuf>,
    /// The sources that have been swapped so far.
    swapped: BTreeSet<RepoPath>,
    runs: usize,
}

impl Bytecode {
    pub fn of(files: &Snapshot) -> Result<Self> {
        let sources = files.entries()?.into_iter().map(|entry| entry.path).filter(is_python);
        let folders = sources.map(|path| path.as_path().with_file_name("__pycache__"));
        let folders = BTreeSet::from_iter(folders).into_iter().collect();
        Ok(Self { folders, swapped: BTreeSet::new(), runs: 0 })
    }

    /// `check`, for a run in which `swap` is made to the files. Python tells two versions of a source
    /// by their size and whole seconds, so each run dates the swapped ones differently.
    pub fn next_run(&mut self, check: &Planned, swap: &Change) -> Planned {
        if self.folders.is_empty() {
            return check.clone();
        }
        self.swapped.extend(swap.files.iter().map(|it| it.path.clone()).filter(is_python));
        self.runs += 1;
        let (day, minute) = (self.runs / 1440 % 28 + 1, self.runs % 1440);
        let words = self.swapped.iter().map(|it| quote(&format!("./{}", it.to_str_lossy())));
        let touch = match Vec::from_iter(words).join(" ") {
            none if none.is_empty() => none,
            all => {
                format!("touch -c -t 200101{day:02}{:02}{:02} {all}; ", minute / 60, minute % 60)
            }
        };
        let command = format!("unset PYTHONDONTWRITEBYTECODE; {touch}{}", check.command);
        Planned { command, ..check.clone() }
    }
}

fn is_python(path: &RepoPath) -> bool {
    path.extension() == Some("py")
}
