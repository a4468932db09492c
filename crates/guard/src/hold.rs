//! Why a patch waits for a person.

use std::fmt;

use shepherd_repo::RepoPath;
use shepherd_secrets::{Masker, is_secret_file};
use shepherd_text::shorten;

/// A rewritten test file would otherwise give a hold for each of its statements.
const MOST_PER_RULE: usize = 10;
const MOST_LINES_SHOWN: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rule {
    /// It touches `escalate.paths`.
    Protected,
    Policy,
    Instructions,
    Workflow,
    Hook,
    /// It touches lint, test or coverage configuration.
    Configuration,
    /// It changes what a check's command runs.
    CheckCommand,
    TestDeleted,
    TestSkipped,
    TestNeutered,
    /// It changes an existing test, helper, fixture or snapshot.
    Expectation,
    Suppression,
    Credential,
    LinkOut,
    UndoesFix,
    DeferredLines,
    Submodule,
    /// The fixer wrote something that the patch cannot carry.
    Incomplete,
    TooLarge,
    /// It takes out much more than its finding calls for, and puts it nowhere.
    RemovesTooMuch,
    OnlyComments,
    /// A simplification touches lines that the change did not add.
    NotOwnLines,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hold {
    pub rule: Rule,
    pub path: Option<RepoPath>,
    /// For a person, with credentials masked.
    pub reason: String,
    pub expectation: Option<Expectation>,
}

/// The lines of a test that differ. A side is empty if there was, or is, nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Expectation {
    pub old: String,
    pub new: String,
}

impl Hold {
    /// Such a patch is neither run nor kept.
    pub fn cannot_be_offered(&self) -> bool {
        matches!(self.rule, Rule::Credential | Rule::LinkOut | Rule::Submodule | Rule::Incomplete)
    }

    /// `deed` completes "the patch …".
    pub(super) fn new(rule: Rule, path: Option<&RepoPath>, deed: &str) -> Self {
        Self { rule, path: path.cloned(), reason: format!("the patch {deed}"), expectation: None }
    }

    pub(super) fn at(rule: Rule, path: &RepoPath, line: u32, deed: &str) -> Self {
        Self::new(rule, Some(path), &format!("{deed} ({path}:{line})"))
    }

    pub(super) fn showing(self, old: &str, new: &str) -> Self {
        Self { expectation: Some(Expectation { old: old.to_owned(), new: new.to_owned() }), ..self }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)?;
        let Some(Expectation { old, new }) = &self.expectation else { return Ok(()) };
        old.lines().try_for_each(|line| write!(f, "\n  - {line}"))?;
        new.lines().try_for_each(|line| write!(f, "\n  + {line}"))
    }
}

/// Puts holds in order, without repeats, masked and short enough to read.
pub(super) fn for_a_person(mut holds: Vec<Hold>, masker: &Masker) -> Vec<Hold> {
    holds.sort_by_key(|hold| hold.rule);
    let mut shown: Vec<Hold> = Vec::new();
    for of_one_rule in holds.chunk_by(|a, b| a.rule == b.rule) {
        let start = shown.len();
        for (index, hold) in of_one_rule.iter().enumerate() {
            if shown.len() - start == MOST_PER_RULE {
                let deed = format!("has {} more of the same kind", of_one_rule.len() - index);
                shown.push(Hold::new(hold.rule, None, &deed));
                break;
            }
            // Masking comes first, because a credential that was cut short is no longer recognised.
            let expectation = hold.expectation.as_ref();
            let expectation =
                expectation.filter(|_| !hold.path.as_ref().is_some_and(is_secret_file));
            let hold = Hold {
                reason: shorten(&masker.mask(&hold.reason), 1000),
                expectation: expectation
                    .map(|it| excerpt(&masker.mask(&it.old), &masker.mask(&it.new))),
                ..hold.clone()
            };
            if !shown[start..].contains(&hold) {
                shown.push(hold);
            }
        }
    }
    shown
}

/// The lines from the first to the last that differ.
fn excerpt(old: &str, new: &str) -> Expectation {
    let [old, new] = [old, new].map(|text| text.lines().map(str::trim).collect::<Vec<_>>());
    let same_start = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let (old, new) = (&old[same_start..], &new[same_start..]);
    let same_end = old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count();
    let [old, new] = [old, new].map(|lines| {
        let lines = &lines[..lines.len() - same_end];
        let shown = lines.iter().take(MOST_LINES_SHOWN).map(|line| shorten(line, 200));
        let more = (lines.len() > MOST_LINES_SHOWN).then(|| "…".to_owned());
        shown.chain(more).collect::<Vec<_>>().join("\n")
    });
    Expectation { old, new }
}
