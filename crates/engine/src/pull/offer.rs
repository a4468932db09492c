//! Shows a patch that was held back, and how a person can take it.

use shepherd_forge::markup::{code_block, code_span};
use shepherd_forge::{Body, Comment};
use shepherd_ledger::{Fix, FixState};
use shepherd_repo::Snapshot;
use shepherd_text::{Digest, shorten};

use super::comment::AUTOMATED;
use crate::fix::held_diff;
use crate::report::markdown::line;
use crate::run::Run;

/// A digest of the patch on show.
const HELD_MARK: &str = "held";
const MAX_DIFF_CHARS: usize = 20_000;

/// How a person takes a patch.
#[derive(Clone, Copy)]
pub(super) enum Taking {
    /// By a command in the finding's thread.
    Reply,
    /// By a command in the conversation.
    Comment,
    /// The fix mode lets us commit nothing.
    GitApply,
}

pub(super) fn shows(comment: &Comment, fix: &Fix) -> bool {
    comment.text.mark(HELD_MARK) == Some(digest(fix).as_str())
}

/// Whether it shows any patch at all.
pub(super) fn is_offer(comment: &Comment) -> bool {
    comment.text.has_mark(HELD_MARK)
}

fn digest(fix: &Fix) -> Digest {
    Digest::of([fix.id.to_string(), serde_json::to_string(&fix.state).unwrap_or_default()])
}

/// `None` unless the fix is held, and still fits `head`.
pub(super) fn body(run: &Run, fix: &Fix, head: &Snapshot, taking: Taking) -> Option<Body> {
    let FixState::Held { reasons, .. } = &fix.state else { return None };
    let reasons: String =
        reasons.iter().take(10).map(|reason| format!("- {}\n", line(reason))).collect();
    let diff = held_diff(fix, head, &run.masker)?;
    let shown = shorten(&diff, MAX_DIFF_CHARS);
    let cut = if shown == diff { "" } else { "**The patch is longer than what is shown here.** " };
    let by_command = |command: &str| {
        format!("With write access, answer {} to have it committed.", code_span(command))
    };
    let how = match taking {
        Taking::Reply => by_command("/shepherd apply"),
        Taking::Comment => by_command(&format!("/shepherd apply {}", fix.id)),
        Taking::GitApply => "To take it, paste it into `git apply`.".to_owned(),
    };
    let text = format!(
        "✋ **A fix waits for a person:** {}\n\n{reasons}\nThe patch:\n\n{}\n\n\
         {cut}{how}\n\n<sub>{AUTOMATED}</sub>",
        line(&fix.summary),
        code_block("diff", &shown),
    );
    Some(Body::new(text).mark(HELD_MARK, digest(fix).as_str()))
}
