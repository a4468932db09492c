//! What somebody said is wrong with a change. A claim never changes once it is made.

use std::fmt;

use serde::{Deserialize, Serialize};
use shepherd_code::scope::Scope;
use shepherd_code::sources::{Source, Sources};
use shepherd_repo::{RepoPath, Result, Snapshot};
use shepherd_text::Digest;

use crate::Repro;
use crate::relocate::scope_of_files;

/// Names a claim or a fix. People see and type only its start.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Id(pub(crate) String);

impl Id {
    /// Repairs of CI go by their command, which the jobs of a matrix share.
    pub fn of_repair(command: &str) -> Self {
        Digest::of(["ci-repair", command]).into()
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<Digest> for Id {
    fn from(digest: Digest) -> Self {
        Self(digest.to_string())
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:.7}", self.0)
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    Hash,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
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
        self.into()
    }

    /// No one model's word lets such a finding pass.
    pub fn is_serious(self) -> bool {
        self >= Self::High
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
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
    /// A changed line that was broken, and that no test missed.
    TestGap,
    /// A thread on the pull request, such as another review bot's.
    Thread {
        id: String,
    },
    /// A check that is red on the forge.
    Ci {
        check: String,
        command: String,
    },
    /// A failure on the default branch.
    Incident {
        model: String,
        /// Of the report and the test that reproduces it.
        fingerprint: Digest,
    },
}

impl Origin {
    /// Different failures can read alike and share a command, so every byte of both counts.
    pub fn incident(model: String, report: &str, repro: &Repro) -> Self {
        let test = serde_json::to_string(&repro.test).unwrap_or_default();
        let fingerprint = Digest::of([report, &repro.command, &test]);
        Self::Incident { model, fingerprint }
    }

    /// The model that made the claim, if one did.
    pub fn model(&self) -> Option<&str> {
        match self {
            Self::Reviewer { model } | Self::Personal { model } | Self::Incident { model, .. } => {
                Some(model)
            }
            Self::Scan
            | Self::Check { .. }
            | Self::TestGap
            | Self::Thread { .. }
            | Self::Ci { .. } => None,
        }
    }

    pub fn is_reviewer(&self) -> bool {
        matches!(self, Self::Reviewer { .. } | Self::Personal { .. })
    }

    pub fn is_personal(&self) -> bool {
        matches!(self, Self::Personal { .. })
    }

    /// Whether code makes the claim, and makes it again in every review for as long as it holds.
    pub fn is_detector(&self) -> bool {
        matches!(self, Self::Scan | Self::Check { .. } | Self::TestGap)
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Claim {
    pub origin: Origin,
    pub lens: String,
    pub severity: Severity,
    pub title: String,
    pub body: String,
    pub suggestion: Option<Suggestion>,
    /// Where it was when it was made. `None` if it points at no line.
    pub place: Option<Place>,
    /// The bytes that it was made about.
    pub scope: Digest,
    /// The name of that function, by which to guess where it is once it has been edited.
    pub function: Option<String>,
    /// Tells it from the same words about an identical line. For a reviewer's claim it is the line
    /// within the scope; for a scan's or a check's, the number of like claims before it.
    pub offset: u32,
    /// The tree that the change was measured from.
    pub base: String,
    /// The changed files that cause it, if its own code is not part of the change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<RepoPath>,
    /// Those files as they were then.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub causes_scope: Option<Digest>,
    /// The dismissal whose reason it says is no longer true.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub contests: Option<Contested>,
    /// Its reviewer says that the bug was there before the change, which did not touch its lines.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_older: bool,
    /// A scan inferred it, and a verifier may show it wrong.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_guess: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contested {
    pub id: Id,
    pub dismissed_by: String,
}

impl Claim {
    /// A claim with no place.
    pub fn new(
        origin: Origin,
        lens: &str,
        severity: Severity,
        title: String,
        body: String,
    ) -> Self {
        Self {
            origin,
            lens: lens.to_owned(),
            severity,
            title,
            body,
            suggestion: None,
            place: None,
            scope: Digest::default(),
            function: None,
            offset: 0,
            base: String::new(),
            causes: Vec::new(),
            causes_scope: None,
            contests: None,
            is_older: false,
            is_guess: false,
        }
    }

    /// Follows from what it says about which code, so every machine gives it the same one.
    pub fn id(&self) -> Id {
        let (path, quote) = match &self.place {
            Some(place) => (place.path.to_string(), place.quote.trim()),
            None => (String::new(), ""),
        };
        let (kind, offset): (&str, _) = ((&self.origin).into(), self.offset.to_string());
        let stated = [kind, &path, quote, &offset, self.severity.name(), &self.title];
        Id::from(match &self.origin {
            Origin::Reviewer { .. } | Origin::Personal { .. } => {
                let about = [self.scope.as_str(), &self.body];
                let causes = self.causes_scope.as_ref().map(Digest::as_str);
                Digest::of(stated.into_iter().chain(about).chain(causes))
            }
            // Their output varies from run to run, and they follow their code by themselves.
            Origin::Scan | Origin::TestGap => Digest::of(stated),
            Origin::Check { name } => Digest::of(stated.into_iter().chain([name.as_str()])),
            Origin::Thread { id } => Digest::of([kind, id]),
            Origin::Ci { command, .. } => return Id::of_repair(command),
            Origin::Incident { fingerprint, .. } => {
                Digest::of([kind, fingerprint.as_str(), &self.title])
            }
        })
    }

    /// One claim that stands for those of a check's which are too many to list, the worst first.
    pub fn for_the_rest(check: &str, unlisted: &[Self]) -> Option<Self> {
        const NAMED: usize = 10;
        let Self { origin, lens, severity, .. } = unlisted.first()?;
        let titles: Vec<_> =
            unlisted.iter().take(NAMED).map(|it| format!("- {}", it.title)).collect();
        let body = format!("{} more, starting with:\n{}", unlisted.len(), titles.join("\n"));
        let title = format!("{check} reports more than is listed");
        let scope = Digest::of(unlisted.iter().map(|claim| claim.id().as_str().to_owned()));
        Some(Self { scope, ..Self::new(origin.clone(), lens, *severity, title, body) })
    }

    pub fn path(&self) -> Option<&RepoPath> {
        self.place.as_ref().map(|place| &place.path)
    }

    /// Ties it to the changed files that cause it, as `head` has them.
    pub fn blame_on(&mut self, causes: Vec<RepoPath>, head: &Snapshot) -> Result<()> {
        let scope = scope_of_files(&causes, head)?;
        (self.causes_scope, self.causes) = ((!causes.is_empty()).then(|| scope.clone()), causes);
        if self.place.is_none() {
            self.scope = scope;
        }
        Ok(())
    }

    /// Whether `files` have its causes just as they were.
    pub fn has_causes_in(&self, files: &Snapshot) -> Result<bool> {
        Ok(self.causes_scope == Some(scope_of_files(&self.causes, files)?))
    }

    /// Ties a reviewer's claim to its place in `source`.
    pub fn put_at(&mut self, source: &Source, place: Place) {
        let scope = place.scope_in(source);
        self.offset = place.line.saturating_sub(scope.first_line());
        (self.scope, self.function) = (scope.digest.clone(), scope.name().map(str::to_owned));
        self.place = Some(place);
    }

    /// Ties a scan's or a check's claim to one line. Outside a function its scope is that line
    /// alone, because that is all that the tool objects to.
    pub fn put_on_line(&mut self, sources: &Sources, path: &RepoPath, line: u32) -> Result<()> {
        let source = sources.head_or_empty(path)?;
        let anchor = if source.line(line).is_some() { Anchor::Quoted } else { Anchor::Removed };
        let place = Place::of(&source, source.clamp(line)..=source.clamp(line), anchor);
        self.scope = place.narrow_scope_in(&source);
        self.place = Some(place);
        Ok(())
    }
}

impl Place {
    pub fn of(source: &Source, lines: std::ops::RangeInclusive<u32>, anchor: Anchor) -> Self {
        let (line, end_line) = lines.clone().into_inner();
        Self { path: source.path.clone(), line, end_line, quote: source.quote(lines), anchor }
    }

    pub fn scope_in<'a>(&self, source: &'a Source) -> &'a Scope {
        match self.anchor {
            Anchor::Quoted => source.scopes().around(self.line..=self.end_line),
            Anchor::Removed => source.scopes().above(self.line),
            // The line is only the reviewer's guess.
            Anchor::Claimed => source.scopes().file(),
        }
    }

    pub(crate) fn narrow_scope_in(&self, source: &Source) -> Digest {
        let scope = self.scope_in(source);
        if scope.function.is_some() {
            return scope.digest.clone();
        }
        let twins = source.numbered(scope.lines()).filter(|(_, text)| *text == self.quote);
        Digest::of([&self.quote, &twins.count().to_string()])
    }
}
