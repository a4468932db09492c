//! Judges a patch before it lands.
//!
//! The guard sees two snapshots and some facts. It never sees how the patch was made, so an edit
//! tool, a shell and an outside agent are all judged alike.

mod alignment;
mod build_files;
mod commands;
mod comments;
mod configuration;
pub mod doubts;
mod fixtures;
mod history;
mod hold;
mod imports;
mod insertions;
mod links;
mod losses;
mod manifests;
mod namesakes;
mod new_tests;
mod places;
mod proof_tests;
mod risk;
pub mod scans;
mod scope;
mod tables;
mod test_code;
mod test_files;
mod transplant;

use shepherd_code::credentials::{self, Leaked};
use shepherd_code::suppressions;
use shepherd_ledger::{Finding, FixFingerprint, Place};
use shepherd_policy::Policy;
use shepherd_repo::{Change, Entry, RepoPath, Result, Snapshot};
use shepherd_secrets::Masker;

pub use self::hold::{Expectation, Hold, Rule};
pub use self::places::is_policy;
pub use self::proof_tests::{changes_only_tests, leaves_alone};
pub use self::risk::{Area, Risk, risks};
pub use self::scope::code_lines_added;
use self::test_files::TestFiles;
pub use self::transplant::new_tests_on_old_code;

/// What the guard must know besides the patch.
#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub policy: &'a Policy,
    pub masker: &'a Masker,
    /// The commands of the checks that will judge the patch.
    pub commands: &'a [String],
    /// The names of the tests that those checks ran before the patch, where they are known.
    pub reported_tests: &'a [String],
    pub earlier_fixes: &'a [FixFingerprint],
    /// The lines that were left to a person.
    pub deferred: &'a [Place],
    /// The patch as the fixer wrote it, before `fixes.after` ran. Size and scope are judged on
    /// this, so that generated code does not count and a formatter hides nothing.
    pub written: &'a Change,
    pub task: Task<'a>,
}

/// What the patch was asked to do.
#[derive(Clone, Copy)]
pub enum Task<'a> {
    /// Fix a finding that spans this many lines. With none, the patch answers no finding about
    /// code, and may be a doc test alone.
    Fix { lines: usize },
    /// As [`Task::Fix`], where a change to comments or docs may be the whole fix.
    Reword { lines: usize },
    /// Simplify `change`, whose head is the patch's base.
    Simplify { change: &'a Change },
}

impl Task<'_> {
    /// The task of fixing `finding` in `files`.
    pub fn fixing(finding: &Finding, files: &Snapshot) -> Result<Self> {
        let lines = finding.place.as_ref().map_or(0, |it| (it.line..=it.end_line).count()).max(1);
        let is_prose = comments::may_settle(finding, files)?;
        Ok(if is_prose { Self::Reword { lines } } else { Self::Fix { lines } })
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clearance {
    Pass {
        /// The fixed code with the tests as they were, if the patch changes test code.
        /// The pass stands only if the checks do as well there as on the patch itself.
        old_tests: Option<Snapshot>,
        /// It adds only whole tests that leave the others alone, so that run may be spared.
        only_adds_tests: bool,
    },
    /// Never empty, and in the order of [`Rule`].
    Held(Vec<Hold>),
}

pub fn judge(patch: &Change, facts: &Facts) -> Result<Clearance> {
    let test_files = TestFiles::of(patch, facts.reported_tests)?;
    let tests = test_code::review(patch, &test_files)?;
    let mut holds = places::holds(patch, facts, &test_files)?;
    holds.extend(tests.holds);
    holds.extend(namesakes::holds(patch, &test_files)?);
    holds.extend(fixtures::holds(patch)?);
    holds.extend(additions(patch, facts.masker)?);
    holds.extend(history::undone_fixes(patch, facts.earlier_fixes));
    holds.extend(history::entered_lines(facts.written, facts.deferred)?);
    holds.extend(scope::holds(facts.written, facts.task)?);
    holds.extend(losses::hold(facts.written, facts.task)?);
    if let Task::Fix { lines: 1.. } = facts.task {
        holds.extend(comments::nothing_else_changes(facts.written)?);
    }
    if holds.is_empty() {
        let old_tests = (tests.needs_rerun || tests.adds_tests)
            .then(|| transplant::old_tests_on_new_code(patch, &test_files))
            .transpose()?
            .filter(|it| *it != patch.head);
        return Ok(Clearance::Pass { old_tests, only_adds_tests: !tests.needs_rerun });
    }
    Ok(Clearance::Held(hold::for_a_person(holds, facts.masker)))
}

fn additions(patch: &Change, masker: &Masker) -> Result<Vec<Hold>> {
    let suppressions = suppressions::added_or_alike(patch)?.into_iter().map(|found| {
        let reason = match found.is_known {
            true => format!("adds the suppression `{}`", found.text),
            false => format!("adds `{}`, which reads like a directive to a tool", found.text),
        };
        Hold::at(Rule::Suppression, found.path, found.line, &reason)
    });
    let leaks = credentials::added(patch, masker).into_iter().map(|leak| {
        let reason = match leak.what {
            Leaked::Credential(kind) => format!("adds a credential ({kind})"),
            Leaked::OwnKey => "adds a key that this run uses".to_owned(),
            Leaked::SecretFile => "adds a secret file".to_owned(),
        };
        Hold::at(Rule::Credential, leak.path, leak.line, &reason)
    });
    Ok(suppressions.chain(leaks).collect())
}

/// Those of `files`, which are in order of path, that lie below `folder`. `None` is the root.
fn files_below<'a>(files: &'a [Entry], folder: Option<&RepoPath>) -> &'a [Entry] {
    let start = folder.map(|folder| [folder.as_bytes(), b"/"].concat()).unwrap_or_default();
    let files = &files[files.partition_point(|file| file.path.as_bytes() < &start[..])..];
    &files[..files.partition_point(|file| file.path.as_bytes().starts_with(&start))]
}
