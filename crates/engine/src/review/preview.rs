//! What a review would send, worked out with no model.

use shepherd_code::sources::Sources;
use shepherd_ledger::FileCoverage;
use shepherd_model::estimate_tokens;
use shepherd_policy::{Depth, Role};
use shepherd_repo::{RepoPath, Result};
use shepherd_team::TeamPolicy;

use super::part::Part;
use super::plan::Plan;
use super::reviewers::{OVERHEAD_TOKENS, part_tokens};
use super::{lens, part, related};

pub struct Preview {
    /// The router, then every lens.
    pub lenses: Vec<LensPreview>,
    /// Files that no lens would read, each with the reason.
    pub unread: Vec<FileCoverage>,
    pub parts: usize,
}

pub struct LensPreview {
    pub role: Role,
    /// What it reads whatever the router says.
    pub files: Vec<RepoPath>,
    /// Whether the router may give it more.
    pub takes_delegation: bool,
    /// The first requests for `files`, before any tool call.
    pub input_tokens: u64,
    pub requests: usize,
}

/// Plans a review from scratch. `context_window` is the smallest among the reviewers' models.
pub fn preview(
    sources: &Sources,
    team: &TeamPolicy,
    depth: Depth,
    context_window: u64,
) -> Result<Preview> {
    let lenses = lens::all(team, depth);
    let plan = Plan::new(sources, team, &lenses, &[])?;
    let parts = part::split(&plan.views, &related::pairs(&plan), part_tokens(context_window));
    let previews = lenses.iter().map(|lens| {
        let reads = |view: usize| plan.pending[view].lenses.contains(&lens.name);
        let own = |part: &Part| part.only(&Vec::from_iter(part.views().filter(|it| reads(*it))));
        let requests = parts.iter().map(own).filter(|part| !part.sections.is_empty());
        let tokens = |part: Part| estimate_tokens(&part.text(&plan.views)) + OVERHEAD_TOKENS;
        // The second look, and a sweep of all the files.
        let readings =
            if depth == Depth::Thorough && lens.name == lens::CORRECTNESS { 3 } else { 1 };
        LensPreview {
            role: lens.role(),
            files: (0..plan.views.len())
                .filter(|view| reads(*view))
                .map(|view| plan.views[view].path.clone())
                .collect(),
            takes_delegation: lens.takes_delegation(),
            input_tokens: requests.clone().map(tokens).sum::<u64>() * readings as u64,
            requests: requests.count() * readings,
        }
    });
    Ok(Preview { lenses: previews.collect(), parts: parts.len(), unread: plan.settled })
}
