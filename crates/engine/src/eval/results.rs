//! What an evaluation came to. The terminal, `--json` and `--html` are views of this.

use serde::{Deserialize, Serialize};
use shepherd_ledger::{Finding, Severity};
use shepherd_repo::RepoPath;

use super::case::{Case, Location};
use super::score::{Choice, Score};
use crate::report::Cost;

#[derive(Serialize)]
pub struct Results {
    pub configurations: Vec<Score>,
    pub choice: Choice,
    pub judge: Option<String>,
    /// By this command, the judge and unfinished reviews included.
    pub spent: Cost,
    pub notes: Vec<String>,
    pub cases: Vec<CaseResult>,
}

#[derive(Serialize)]
pub struct CaseResult {
    #[serde(flatten)]
    pub case: Case,
    /// In the order of the configurations.
    pub reviews: Vec<Reviews>,
}

/// What one configuration made of one case.
#[derive(Serialize)]
pub struct Reviews {
    pub culprit: Attempt,
    pub fix: Option<Attempt>,
}

/// Which of a case's two commits is under review.
#[derive(Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Side {
    Culprit,
    Fix,
}

#[derive(Serialize)]
#[serde(tag = "status", rename_all = "snake_case")]
pub enum Attempt {
    Reviewed(Reviewed),
    /// It counts for nothing, either way, and the next run tries it again.
    Pending {
        reason: String,
    },
}

/// A complete review of one commit.
#[derive(Serialize, Deserialize)]
pub struct Reviewed {
    pub findings: Vec<Reported>,
    pub cost: Cost,
}

/// A finding that stood after verification.
#[derive(Serialize, Deserialize)]
pub struct Reported {
    pub path: Option<RepoPath>,
    pub line: u32,
    pub end_line: u32,
    pub severity: Severity,
    pub title: String,
    pub body: String,
    pub quote: String,
    /// A review shows it under another finding of the same bug.
    pub is_duplicate: bool,
    /// It is on the bug's lines, and was not struck out.
    pub hit: bool,
    /// The judge's reason.
    pub struck_out: Option<String>,
}

impl Results {
    /// Each distinct reason for which reviews are pending, with how many are.
    pub fn pending(&self) -> Vec<(&str, usize)> {
        let reviews = self.cases.iter().flat_map(|case| &case.reviews);
        let mut reasons = std::collections::BTreeMap::new();
        for attempt in reviews.flat_map(|it| [&it.culprit].into_iter().chain(&it.fix)) {
            if let Attempt::Pending { reason } = attempt {
                *reasons.entry(reason.as_str()).or_default() += 1;
            }
        }
        reasons.into_iter().collect()
    }
}

impl Attempt {
    pub(super) fn reviewed(&self) -> Option<&Reviewed> {
        match self {
            Self::Reviewed(reviewed) => Some(reviewed),
            Self::Pending { .. } => None,
        }
    }
}

impl Reviewed {
    pub(super) fn has_hit(&self) -> bool {
        self.findings.iter().any(|finding| finding.hit)
    }

    pub(super) fn shown(&self) -> usize {
        self.findings.iter().filter(|finding| !finding.is_duplicate).count()
    }
}

impl Reported {
    pub(super) fn of(finding: Finding) -> Self {
        let place = finding.place.as_ref();
        Self {
            path: place.map(|place| place.path.clone()),
            line: place.map_or(0, |place| place.line),
            end_line: place.map_or(0, |place| place.end_line),
            quote: place.map(|place| place.quote.clone()).unwrap_or_default(),
            severity: finding.severity,
            title: finding.title,
            body: finding.body,
            is_duplicate: finding.is_duplicate,
            hit: false,
            struck_out: None,
        }
    }

    pub(super) fn is_on(&self, locations: &[Location]) -> bool {
        let mut in_file = locations.iter().filter(|it| self.path.as_ref() == Some(&it.path));
        in_file.any(|it| it.lines.iter().any(|line| (self.line..=self.end_line).contains(line)))
    }

    pub(super) fn location(&self) -> String {
        self.path.as_ref().map_or("the change".to_owned(), |path| format!("{path}:{}", self.line))
    }
}
