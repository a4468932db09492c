//! Gitea has no threads, only comments on lines. This puts them together.

use super::wire::InlineComment;
use crate::{Comment, Review, Side, Thread};

/// On our replies: the id of the thread, since several can share a line.
pub(super) const REPLY_MARK: &str = "forge.reply";

pub(super) struct LineComment {
    review: u64,
    /// Posted alone, not as part of a written review. That is how a reply through the API looks.
    is_lone: bool,
    path: String,
    side: Side,
    line: u32,
    resolver: Option<String>,
    comment: Comment,
}

impl LineComment {
    pub(super) fn new(review: &Review, inline: InlineComment, me: &str) -> Self {
        let (side, line) = match inline.position {
            0 => (Side::Old, inline.original_position),
            line => (Side::New, line),
        };
        Self {
            review: review.id,
            is_lone: review.text.markdown.is_empty(),
            path: inline.path,
            side,
            line,
            resolver: inline.resolver.map(|resolver| resolver.login),
            comment: inline.comment.seen_by(me),
        }
    }

    fn shares_line_with(&self, thread: &Thread) -> bool {
        (&self.path, self.side, Some(self.line)) == (&thread.path, thread.side, thread.line)
    }

    /// Whether it answers `thread`, which the review `opened_in` began.
    fn answers(&self, opened_in: u64, thread: &Thread) -> bool {
        if self.comment.text.ours {
            return self.comment.text.marked(REPLY_MARK, &thread.id);
        }
        // A reply typed in the browser is filed under the review that it answers. A lone comment
        // must not vanish into a thread that is already resolved.
        self.shares_line_with(thread)
            && (self.review == opened_in || self.is_lone && thread.resolved_by.is_none())
    }
}

pub(super) fn group(mut comments: Vec<LineComment>) -> Vec<Thread> {
    comments.sort_by_key(|line| line.comment.id);
    let mut threads: Vec<(u64, Thread)> = Vec::new();
    for line in comments {
        if let Some((_, thread)) =
            threads.iter_mut().rfind(|(id, thread)| line.answers(*id, thread))
        {
            thread.replies.push(line.comment);
            continue;
        }
        // The page shows one review's comments on a line as one, and marks only the first resolved.
        let sibling =
            threads.iter().find(|(id, thread)| *id == line.review && line.shares_line_with(thread));
        let thread = Thread {
            id: line.comment.id.to_string(),
            resolved_by: line.resolver.or_else(|| sibling?.1.resolved_by.clone()),
            path: line.path,
            line: Some(line.line),
            side: line.side,
            first: line.comment,
            replies: Vec::new(),
        };
        threads.push((line.review, thread));
    }
    threads.into_iter().map(|(_, thread)| thread).collect()
}
