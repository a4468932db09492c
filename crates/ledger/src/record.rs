//! The record of one change: its findings, and what its last review covered.

use serde::{Deserialize, Serialize};
use shepherd_code::skip::Skip;
use shepherd_policy::Step;
use shepherd_repo::RepoPath;
use shepherd_text::Digest;

use crate::{Dismissal, Finding, Fix, LoopProgress, Status};

/// The version of every stored form of a [`Ledger`].
pub const LEDGER_VERSION: u32 = 1;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Ledger {
    pub findings: Vec<Finding>,
    pub review: Option<Review>,
    pub fixes: Vec<Fix>,
    pub effort: LoopProgress,
}

/// The facts of one pass over one exact tree.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Review {
    pub tree: String,
    pub terms: ReviewInputs,
    pub coverage: Vec<FileCoverage>,
    pub checks: Vec<CheckResult>,
    /// Parts of the policy that could not be applied, such as a lens that is not installed.
    pub unapplied: Vec<String>,
}

impl Review {
    /// What keeps it from being a review of `tree` under `terms`.
    pub fn differences(
        &self,
        tree: &str,
        terms: &ReviewInputs,
        same_models: bool,
    ) -> Vec<&'static str> {
        let differences = [
            (self.tree != tree, "the files have changed"),
            (self.terms.base_tree != terms.base_tree, "the base has changed"),
            (self.terms.rules != terms.rules, "the policy or instructions have changed"),
            (same_models && self.terms.models != terms.models, "the models have changed"),
        ];
        differences.into_iter().filter_map(|(differs, what)| differs.then_some(what)).collect()
    }
}

/// What a review depends on besides the change. Under other terms, nothing of it carries over.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReviewInputs {
    pub base_tree: String,
    /// The policy, the lenses' texts and the instruction files.
    pub rules: Digest,
    /// The rungs and pins.
    pub models: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct FileCoverage {
    pub path: RepoPath,
    pub blob: Option<String>,
    pub status: Coverage,
    /// The lenses that finished reading it.
    pub lenses: Vec<String>,
    /// Hashes of the stretches of its diff, in order, by which a later review tells what moved.
    /// Empty unless the file was reviewed.
    pub stretches: Vec<Digest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", content = "reason", rename_all = "snake_case")]
pub enum Coverage {
    Reviewed,
    /// Left out on purpose.
    Skipped(Skip),
    /// It should have been read, and was not.
    Missed(String),
}

impl Coverage {
    /// Why the file was not read.
    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Reviewed => None,
            Self::Skipped(skip) => Some(skip.reason()),
            Self::Missed(reason) => Some(reason),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckResult {
    pub name: String,
    pub command: String,
    /// A review is unfinished if it could not run: the policy names it, or the run was cut short.
    pub required: bool,
    pub status: CheckStatus,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "status", content = "reason", rename_all = "snake_case")]
pub enum CheckStatus {
    Passed,
    Failed(String),
    /// It fails on the merge base in the same way.
    BrokenBefore(String),
    /// It could not start, or did not finish.
    CouldNotRun(String),
    /// None of its `paths` changed.
    NotApplicable,
    /// The user passed `--no-checks`.
    Skipped,
}

impl CheckStatus {
    /// Whether the command ran to its end.
    pub fn ran(&self) -> bool {
        matches!(self, Self::Passed | Self::Failed(_) | Self::BrokenBefore(_))
    }

    /// Why it did not pass.
    pub fn reason(&self) -> Option<String> {
        Some(match self {
            Self::Passed => return None,
            Self::Failed(reason) | Self::CouldNotRun(reason) => reason.clone(),
            Self::BrokenBefore(reason) => format!("broken before the change: {reason}"),
            Self::NotApplicable => "none of its paths changed".to_owned(),
            Self::Skipped => "skipped by --no-checks".to_owned(),
        })
    }
}

impl Ledger {
    /// Whether `tree` was reviewed, and no fix has landed since.
    pub fn describes(&self, tree: &str) -> bool {
        self.effort.tree == tree && self.review.as_ref().is_some_and(|review| review.tree == tree)
    }

    /// Adds a finding under a new id. The id follows from the flagged code and not from the
    /// wording, so two machines that find the same thing mostly agree on it.
    pub fn add(&mut self, mut finding: Finding) {
        let about = match &finding.place {
            Some(place) => format!("{}\n{}", place.path, place.quote.trim()),
            None => finding.title.clone(),
        };
        let ids =
            (0_u32..).map(|attempt| Digest::of([about.as_str(), &attempt.to_string()]).short());
        let mut free = ids.filter(|id| self.findings.iter().all(|known| known.id != *id));
        finding.id = free.next().unwrap_or_default();
        self.findings.push(finding);
    }

    /// Closes the findings on which a person has given their word.
    pub fn apply_dismissals(&mut self, dismissals: &[Dismissal]) {
        let word_on = |finding: &Finding| {
            let mut due = dismissals.iter().filter(|_| finding.is_unresolved());
            due.find(|dismissal| dismissal.covers(finding, &self.findings)).map(|it| &it.finding)
        };
        let words: Vec<_> = self.findings.iter().map(word_on).collect();
        for (finding, dismissed) in self.findings.iter_mut().zip(words) {
            if let Some(dismissed) = dismissed {
                (finding.status, finding.resolution) =
                    (Status::Dismissed, dismissed.resolution.clone());
            }
        }
        self.drop_stale_patches();
    }

    /// Adds a fix, in place of any patch that was held for the same finding.
    pub fn record(&mut self, fix: Fix) {
        self.fixes.retain(|known| known.id != fix.id || known.has_landed());
        self.fixes.push(fix);
    }

    /// Forgets held patches whose findings no longer wait for a person.
    pub fn drop_stale_patches(&mut self) {
        let waits = |fix: &Fix| {
            self.findings
                .iter()
                .any(|finding| finding.id == fix.id && finding.status == Status::Deferred)
        };
        let has_finding =
            |fix: &Fix| [Step::Triage.name(), Step::CiRepair.name()].contains(&fix.step.as_str());
        self.fixes.retain(|fix| fix.has_landed() || !has_finding(fix) || waits(fix));
    }

    /// Makes the next review read the whole change, and triage try again where it gave up.
    pub fn start_afresh(&mut self) {
        let has_patch = |id: &str| self.fixes.iter().any(|fix| fix.id == id && !fix.has_landed());
        for finding in &mut self.findings {
            if finding.status == Status::Deferred && !has_patch(&finding.id) {
                (finding.status, finding.resolution) = (Status::Open, None);
            }
        }
        self.forget_coverage();
    }

    /// Makes the next review read the whole change.
    pub fn forget_coverage(&mut self) {
        if let Some(review) = &mut self.review {
            review.terms.rules = Digest::default();
        }
    }

    /// The finding whose id is, or alone starts with, `id`.
    pub fn find_mut(&mut self, id: &str) -> Option<&mut Finding> {
        let id = id.trim().to_ascii_lowercase();
        let mut matches = self
            .findings
            .iter_mut()
            .filter(|finding| !id.is_empty() && finding.id.starts_with(&id));
        matches.next().filter(|_| matches.next().is_none())
    }
}
