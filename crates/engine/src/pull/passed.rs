//! Whether a green status is this pull request's own. A status belongs to a commit, and the commit
//! may have passed in another pull request, or against another base, with a smaller diff.

use shepherd_forge::{Body, CheckState, PullSnapshot};
use shepherd_text::short_hash;

use super::STATUS;
use super::state::SUMMARY_MARK;

/// On the summary: the base branch that its verdict is about.
const BASE_MARK: &str = "base";

pub(super) fn verdict_for(summary: Body, base_branch: &str) -> Body {
    summary.mark(BASE_MARK, short_hash(base_branch))
}

/// The head's status is green, and links to this pull request's summary for its present base.
pub fn has_passed(snapshot: &PullSnapshot) -> bool {
    let base = short_hash(&snapshot.pull.base_branch);
    let mut summaries = (snapshot.comments.iter())
        .filter(|it| it.text.has_mark(SUMMARY_MARK) && it.text.mark(BASE_MARK) == Some(&base));
    let statuses = snapshot.ci.checks.iter().filter(|it| it.name == STATUS && it.is_status);
    snapshot.ci.status(STATUS) == Some(CheckState::Succeeded)
        && summaries.any(|summary| statuses.clone().any(|it| it.url.as_ref() == Some(&summary.url)))
}
