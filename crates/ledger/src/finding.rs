//! One problem with a change, and what has become of it.

use std::fmt;

use serde::{Deserialize, Serialize};
use shepherd_code::is_code;
use shepherd_code::sources::{Source, Sources};
use shepherd_repo::{Change, DiffLine, LineKind, RepoPath, Result};
use shepherd_text::Digest;

use crate::Repro;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    Nit,
    Low,
    Medium,
    High,
    Critical,
}

impl Severity {
    pub const WORST_FIRST: [Self; 5] =
        [Self::Critical, Self::High, Self::Medium, Self::Low, Self::Nit];

    pub fn name(self) -> &'static str {
        match self {
            Self::Critical => "critical",
            Self::High => "high",
            Self::Medium => "medium",
            Self::Low => "low",
            Self::Nit => "nit",
        }
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Open,
    Fixed,
    Dismissed,
    /// Left for a person.
    Deferred,
    Refuted,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Open => "open",
            Self::Fixed => "fixed",
            Self::Dismissed => "dismissed",
            Self::Deferred => "deferred",
            Self::Refuted => "refuted",
        }
    }
}

/// How much stands behind a finding, weakest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Proof {
    None,
    /// A second model, or a scan, agrees.
    Confirmed,
    /// A command fails on the change.
    Reproduced,
    /// That command passes with the fix.
    Proved,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Origin {
    /// The router, or a built-in or team lens.
    Reviewer {
        model: String,
    },
    /// One of the user's own lenses: shown locally, and never posted, fixed or blocking.
    Personal {
        model: String,
    },
    Scan,
    Check {
        name: String,
    },
    /// A thread on the pull request, such as another review bot's.
    Thread {
        id: String,
    },
}

impl Origin {
    /// The model that made the finding, if one did.
    pub fn model(&self) -> Option<&str> {
        match self {
            Self::Reviewer { model } | Self::Personal { model } => Some(model),
            Self::Scan | Self::Check { .. } | Self::Thread { .. } => None,
        }
    }
}

/// How a finding is tied to its lines.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Anchor {
    /// The quote is on these lines of the changed file.
    Quoted,
    /// The quote is in lines that the change removed; the place is where they stood.
    Removed,
    /// The quote is nowhere, so the line rests on the reviewer's word.
    Claimed,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub path: RepoPath,
    /// First and last line in the changed file, from 1.
    pub line: u32,
    pub end_line: u32,
    /// The whole lines that the finding is about, with credentials masked.
    pub quote: String,
    pub anchor: Anchor,
}

impl Place {
    /// Whether `patch`, which starts from this place's tree, changes lines within a screen of it.
    /// Comments count only if the place is one.
    pub fn is_near(&self, patch: &Change) -> bool {
        const SCREEN: u32 = 30;
        let files = patch.files.iter().filter(|file| *file.base_path() == self.path);
        let is_about_code = self.quote.lines().any(is_code);
        let counts = |line: &DiffLine| {
            line.kind != LineKind::Context && (!is_about_code || is_code(&line.text))
        };
        files.flat_map(|file| &file.hunks).any(|hunk| {
            hunk.lines.iter().any(counts)
                && hunk.old_start <= self.end_line.saturating_add(SCREEN)
                && self.line <= hunk.old_start + hunk.old_count() + SCREEN
        })
    }

    pub fn overlaps(&self, other: &Self) -> bool {
        self.path == other.path && self.line <= other.end_line && other.line <= self.end_line
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", content = "text", rename_all = "snake_case")]
pub enum Suggestion {
    /// Replaces the place's lines, and the file still parses.
    Exact(String),
    /// Anything else. Never offered as a one-click change.
    Advice(String),
}

impl Suggestion {
    pub fn text(&self) -> &str {
        let (Self::Exact(text) | Self::Advice(text)) = self;
        text
    }
}

/// Where a finding stands with the verifier.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Verification {
    NotNeeded,
    Due,
    /// It was judged before, and the code around it has changed since.
    Stale,
    Judged {
        model: String,
        reason: String,
    },
    /// Its own test has judged it.
    Tested,
    /// Every verifier that was asked left it undecided.
    Undecided {
        reason: String,
    },
}

/// Who closed or deferred a finding, and why.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Resolution {
    pub by: String,
    pub reason: String,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Finding {
    /// Given by the ledger, and kept while lines shift, files move and the wording changes.
    pub id: String,
    /// `None` for a failure that points at no line.
    pub place: Option<Place>,
    /// The code that the finding is about: its function, or else its lines. A dismissal lasts
    /// while this is unchanged.
    pub code: Digest,
    /// The name of that function, which tells the flagged line from a like one after an edit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub function: Option<String>,
    pub severity: Severity,
    pub lens: String,
    pub title: String,
    pub body: String,
    pub suggestion: Option<Suggestion>,
    pub origin: Origin,
    /// Other lenses that reported the same thing.
    pub also_by: Vec<String>,
    /// Reviewers contradicted each other about it.
    pub disputed: bool,
    pub status: Status,
    pub proof: Proof,
    pub repro: Option<Repro>,
    pub verification: Verification,
    pub resolution: Option<Resolution>,
}

impl Finding {
    /// An open finding with no place. Scans and checks state facts, so theirs need no verifier.
    pub fn new(
        origin: Origin,
        lens: &str,
        severity: Severity,
        title: String,
        body: String,
    ) -> Self {
        let proof = match origin {
            Origin::Scan => Proof::Confirmed,
            Origin::Check { .. } => Proof::Reproduced,
            Origin::Reviewer { .. } | Origin::Personal { .. } | Origin::Thread { .. } => {
                Proof::None
            }
        };
        Self {
            id: String::new(),
            place: None,
            code: Digest::default(),
            function: None,
            severity,
            lens: lens.to_owned(),
            title,
            body,
            suggestion: None,
            origin,
            also_by: Vec::new(),
            disputed: false,
            status: Status::Open,
            proof,
            repro: None,
            verification: Verification::NotNeeded,
            resolution: None,
        }
    }

    pub fn is_personal(&self) -> bool {
        matches!(self.origin, Origin::Personal { .. })
    }

    pub fn is_unresolved(&self) -> bool {
        matches!(self.status, Status::Open | Status::Deferred)
    }

    /// Whether it is the team's, unresolved, and at least this severe.
    pub fn is_open_at(&self, severity: Severity) -> bool {
        self.is_unresolved() && !self.is_personal() && self.severity >= severity
    }

    pub fn blocks(&self) -> bool {
        self.is_open_at(Severity::High)
    }

    pub fn awaits_verifier(&self) -> bool {
        self.status == Status::Open
            && matches!(self.verification, Verification::Due | Verification::Stale)
    }

    pub fn resolve(&mut self, status: Status, by: &str, reason: &str) {
        self.status = status;
        self.resolution = Some(Resolution { by: by.to_owned(), reason: reason.to_owned() });
    }

    /// Where it is, in a few words.
    pub fn scope(&self) -> String {
        self.place
            .as_ref()
            .map_or_else(|| self.id.clone(), |place| format!("{}:{}", place.path, place.line))
    }

    /// Whether its exact suggestion turned its test green.
    pub fn suggestion_is_tested(&self) -> bool {
        matches!(self.suggestion, Some(Suggestion::Exact(_)))
            && self.repro.as_ref().is_some_and(|repro| repro.suggestion_passes)
    }

    /// What stands behind it, in a few words.
    pub fn evidence(&self) -> String {
        match (&self.origin, &self.verification, self.proof) {
            (Origin::Check { name }, ..) => format!("check `{name}` fails"),
            (Origin::Scan, ..) => "found by a scan".to_owned(),
            (_, _, Proof::Proved) => "proved by a test".to_owned(),
            (_, _, Proof::Reproduced) => "reproduced by a test".to_owned(),
            (_, Verification::Judged { model, .. }, Proof::Confirmed) => {
                format!("confirmed by {model}")
            }
            (_, Verification::Undecided { reason }, _) => format!("unverified: {reason}"),
            _ => "unverified".to_owned(),
        }
    }

    /// Sorts worst first, then by place.
    pub fn rank(&self) -> impl Ord + use<> {
        let place = self.place.as_ref().map(|place| (place.path.clone(), place.line));
        (std::cmp::Reverse(self.severity), place, self.lens.clone(), self.title.clone())
    }
}

impl Finding {
    /// Puts it on one line of a file. The line of a deleted file is where it stood.
    pub fn put_on_line(&mut self, sources: &Sources, path: &RepoPath, line: u32) -> Result<()> {
        let source = sources.head_or_empty(path)?;
        let anchor = if source.line(line).is_some() { Anchor::Quoted } else { Anchor::Removed };
        let line = source.clamp(line);
        let quote = source.quote(line..=line);
        self.put_at(&source, Place { path: path.clone(), line, end_line: line, quote, anchor });
        Ok(())
    }

    /// Gives it its place in this file, and the digest of the code around it.
    pub fn put_at(&mut self, source: &Source, place: Place) {
        (self.code, self.function) = (place.code_in(source), source.function_name(place.line));
        self.place = Some(place);
    }
}

impl Place {
    /// A digest of the quote and of the function that holds it.
    pub fn code_in(&self, source: &Source) -> Digest {
        let around =
            source.function_around(self.line).map(|lines| source.quote(lines)).unwrap_or_default();
        // Reformatting is no reason to ask a person again.
        Digest::of(self.quote.split_whitespace().chain(around.split_whitespace()))
    }
}
