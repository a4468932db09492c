//! The wording of reviews, inline comments and replies.

use shepherd_forge::markup::{code_block, code_span, inert};
use shepherd_forge::{Body, Comment, InlineComment, Lines, NewReview, Thread};
use shepherd_ledger::{Anchor, Finding, Ledger, Status, Suggestion};
use shepherd_repo::{RepoPath, Snapshot};
use shepherd_secrets::Masker;
use shepherd_text::{Digest, count, shorten};

use super::restoring;
use super::threads::{CLOSED_MARK, FINDING_MARK, RECORD_MARK, SEVERITY_MARK, STATUS_MARK};
use crate::fix::patch_diff;
use crate::report::markdown::{badge, claim, credentials, fate, line, prompt_block, tally};

/// On a reply: a digest of what it says, so that it is said once.
const FATE_MARK: &str = "fate";
/// The ids of the duplicates that a comment shows, with spaces between them.
const DUPLICATES_MARK: &str = "duplicates";
const MAX_SUGGESTION_CHARS: usize = 4_000;

pub(super) const AUTOMATED: &str = "🤖 Automated by shepherd";

/// A finding, and where its thread goes.
pub(super) struct Opening {
    pub(super) finding: Finding,
    /// The edited line that stands in for a place outside the diff.
    pub(super) cause: Option<(RepoPath, u32)>,
}

/// `elsewhere` is how many further findings the summary alone holds.
pub(super) fn review(
    commit: &str,
    head: &Snapshot,
    ledger: &Ledger,
    findings: &[Opening],
    elsewhere: usize,
    masker: &Masker,
) -> NewReview {
    let (number, severities) =
        (count(findings.len(), "new finding"), tally(findings.iter().map(|it| &it.finding)));
    let mut text = format!("{AUTOMATED}: {number} in {commit} ({severities}).");
    if elsewhere > 0 {
        text += &format!(" The summary comment has {elsewhere} more.");
    }
    let comments =
        findings.iter().filter_map(|finding| inline(finding, head, ledger, masker)).collect();
    NewReview { commit: commit.to_owned(), body: Body::new(text), comments }
}

fn inline(
    opening: &Opening,
    head: &Snapshot,
    ledger: &Ledger,
    masker: &Masker,
) -> Option<InlineComment> {
    let Opening { finding, cause } = opening;
    let place = finding.place.as_ref()?;
    let suggestion = finding.suggestion.as_ref();
    let exact = suggestion.filter(|it| matches!(it, Suggestion::Exact(_))).map(Suggestion::text);
    let exact =
        exact.filter(|code| place.anchor == Anchor::Quoted && code.len() <= MAX_SUGGESTION_CHARS);
    // One click would replace the lines under the comment, and not the finding's.
    let exact = exact.filter(|_| cause.is_none());
    let whereabouts = cause.as_ref().map(|_| {
        format!(
            "The problem is at {}, outside the diff. This edit is its likeliest cause.\n\n{}",
            code_span(&format!("{}:{}", place.path, place.line)),
            code_block("", &shorten(&place.quote, MAX_SUGGESTION_CHARS))
        )
    });
    let (path, lines) = match cause {
        Some((path, line)) => (path, Lines { first: *line, last: *line }),
        None => (&place.path, Lines { first: place.line, last: place.end_line }),
    };
    let advice = suggestion.filter(|_| exact.is_none()).map(|advice| {
        format!("Suggested:\n\n{}", inert(&shorten(advice.text(), MAX_SUGGESTION_CHARS)))
    });
    let test =
        finding.repro.as_ref().and_then(|repro| patch_diff(repro.test.as_ref()?, head, masker));
    let (title, credentials) = (line(&finding.title), credentials(finding));
    let parts = [
        format!(
            "{} · **{title}**\n<sub>{AUTOMATED} · {credentials}</sub>",
            badge(finding.severity)
        ),
        whereabouts.unwrap_or_default(),
        claim(finding, test.as_deref()),
        advice.unwrap_or_default(),
        prompt_block(finding),
    ];
    let text = parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n");
    let duplicates: Vec<_> = finding.duplicates.iter().map(|it| it.id.to_string()).collect();
    Some(InlineComment {
        path: path.to_str_lossy().into_owned(),
        lines,
        body: Body::new(text)
            .mark(FINDING_MARK, finding.id.as_str())
            .mark(SEVERITY_MARK, finding.severity.name())
            .mark(DUPLICATES_MARK, duplicates.join(" "))
            .mark(RECORD_MARK, restoring::record(finding, ledger)),
        suggestion: exact.map(str::to_owned),
    })
}

/// A reply for a claim that joined a bug after its thread was opened.
pub(super) fn duplicate(finding: &Finding) -> Body {
    let (id, lens, title) = (finding.id.to_string(), line(&finding.lens), line(&finding.title));
    let text = format!(
        "The same bug, as {lens} puts it ({}): **{title}**\n\n{}\n\n<sub>{AUTOMATED}</sub>",
        code_span(&id),
        claim(finding, None)
    );
    Body::new(text).mark(DUPLICATES_MARK, id)
}

pub(super) fn shows_duplicate(comment: &Comment, finding: &Finding) -> bool {
    let ids = comment.text.mark(DUPLICATES_MARK).unwrap_or_default();
    ids.split(' ').any(|id| id == finding.id.to_string())
}

/// Our comment once its finding is closed: the news, above what it said before.
pub(super) fn closed(thread: &Thread, finding: &Finding, commit: Option<&String>) -> Body {
    let first = &thread.first.text;
    let text = format!(
        "{}\n\n<details><summary>The finding</summary>\n\n{}\n\n</details>",
        news(finding, commit),
        first.markdown
    );
    let kept = [FINDING_MARK, SEVERITY_MARK, RECORD_MARK].into_iter();
    let kept = kept.filter_map(|name| Some((name, first.mark(name)?)));
    marked_closed(kept.fold(Body::new(text), |body, (name, value)| body.mark(name, value)), finding)
}

/// A reply that says what became of the finding, unless the thread has one already.
pub(super) fn reply(thread: &Thread, finding: &Finding, commit: Option<&String>) -> Option<Body> {
    // The commit is left out, because a rebase changes it.
    let digest = Digest::of([fate(finding, None)]);
    if thread.replies.iter().any(|reply| reply.text.mark(FATE_MARK) == Some(digest.as_str())) {
        return None;
    }
    let text = format!("{}\n\n<sub>{AUTOMATED}</sub>", news(finding, commit));
    let body = Body::new(text).mark(FATE_MARK, digest.as_str());
    Some(if finding.is_unresolved() { body } else { marked_closed(body, finding) })
}

fn marked_closed(body: Body, finding: &Finding) -> Body {
    body.mark(CLOSED_MARK, finding.scope.as_str()).mark(STATUS_MARK, finding.status.name())
}

fn news(finding: &Finding, commit: Option<&String>) -> String {
    let sign = match finding.status {
        Status::Fixed => "✅",
        Status::Dismissed | Status::Refuted => "☑️",
        Status::Open | Status::Deferred => "✋",
    };
    format!("{sign} **{}** · {}", line(&finding.title), fate(finding, commit))
}
