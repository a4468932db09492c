//! What came of breaking a change's lines and running its tests.

use serde::{Deserialize, Serialize};
use shepherd_code::sources::Sources;
use shepherd_repo::{RepoPath, Result};
use shepherd_text::{count, some_of};

use crate::{Claim, Origin, Severity};

const LENS: &str = "test-gaps";
const MOST_SHOWN: usize = 5;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct TestGaps {
    /// The lines whose mutant was caught, or survived.
    pub tried: usize,
    pub not_tried: usize,
    /// In order of their places.
    pub survivors: Vec<Survivor>,
    /// The change's new and edited tests, if they all pass with its other code put back.
    pub pass_without_change: Vec<String>,
    /// Why lines were not tried.
    pub reasons: Vec<String>,
    /// Those lines. Only the run that met them needs to know.
    #[serde(skip)]
    pub untried: Vec<Untried>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Untried {
    pub path: RepoPath,
    pub line: u32,
    /// It is not a line whose every mutant the build refuses.
    pub may_survive: bool,
}

/// A way to break a line that no test notices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Survivor {
    pub path: RepoPath,
    pub line: u32,
    /// Whole lines, with credentials masked.
    pub before: String,
    pub after: String,
    /// Such as "this guard is removed".
    pub how: String,
}

impl TestGaps {
    /// Such as "5 lines tried, 4 caught, 1 not tried". `None` if there was no line to break.
    pub fn summary(&self) -> Option<String> {
        let caught = self.tried.saturating_sub(self.survivors.len());
        let why = self.reasons.first().map(|it| format!(" ({it})")).unwrap_or_default();
        let tried = count(self.tried, "line");
        (self.tried + self.not_tried > 0)
            .then(|| format!("{tried} tried, {caught} caught, {} not tried{why}", self.not_tried))
    }

    /// One for the survivors of each function.
    pub fn claims(&self, sources: &Sources) -> Result<Vec<Claim>> {
        let mut groups: Vec<(_, Vec<&Survivor>)> = Vec::new();
        for survivor in &self.survivors {
            let source = sources.head_or_empty(&survivor.path)?;
            let function =
                (&survivor.path, source.scopes().around(survivor.line..=survivor.line).lines());
            match groups.iter_mut().find(|(known, _)| *known == function) {
                Some((_, group)) => group.push(survivor),
                None => groups.push((function, vec![survivor])),
            }
        }
        let claims =
            groups.iter().filter_map(|(_, group)| group.split_first()).map(|(first, rest)| {
                let mut body = diff(first);
                for other in rest.iter().take(MOST_SHOWN - 1) {
                    body += &format!(
                        "\n\nLine {}: no test fails if {}.\n\n{}",
                        other.line,
                        other.how,
                        diff(other)
                    );
                }
                if let Some(more @ 1..) = rest.len().checked_sub(MOST_SHOWN - 1) {
                    body += &format!("\n\nAnd {} here.", count(more, "more line"));
                }
                let mut claim =
                    Claim::new(Origin::TestGap, LENS, Severity::Low, first.sentence(), body);
                claim.put_on_line(sources, &first.path, first.line)?;
                Ok(claim)
            });
        claims.collect()
    }

    /// Says so if the tests pass without the change.
    pub fn about_the_old_code(&self) -> Option<String> {
        let names = Some(some_of(&self.pass_without_change)).filter(|it| !it.is_empty())?;
        Some(format!(
            "The tests pass without the change, which is right only if it refactors: {names}"
        ))
    }
}

impl Survivor {
    pub fn sentence(&self) -> String {
        format!("No test fails if {}", self.how)
    }
}

/// As a block of code, without the indentation that its lines share.
fn diff(Survivor { before, after, .. }: &Survivor) -> String {
    let margin = &before[..before.len() - before.trim_start().len()];
    let side = |mark: char, text: &str| {
        let lines = text.lines().map(|line| line.strip_prefix(margin).unwrap_or(line));
        Vec::from_iter(lines.map(|line| format!("    {mark} {line}")))
    };
    [side('-', before), side('+', after)].concat().join("\n")
}
