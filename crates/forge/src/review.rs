//! Reviews, replies and approvals.

use crate::api::ApiCall;
use crate::body::checksum;
use crate::dialect::Submission;
use crate::error::if_found;
use crate::{
    Anchors, Body, Error, Forge, Lines, MAX_BODY_CHARS, Posted, Result, Review, ReviewState, Text,
    Thread, markup,
};

/// Holds the commit that we approved.
const APPROVED_MARK: &str = "forge.approved";
/// Holds a digest of the whole review, by which it is found again in whatever form it was posted.
const REVIEW_MARK: &str = "forge.review";

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct NewReview {
    /// The commit that was reviewed.
    pub commit: String,
    pub body: Body,
    /// Worst first: if they have to be cut, the last go.
    pub comments: Vec<InlineComment>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct InlineComment {
    pub path: String,
    pub lines: Lines,
    pub body: Body,
    /// Code that replaces exactly `lines`. One click where the forge allows and the lines lie in
    /// one hunk; otherwise shown as code.
    pub suggestion: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct PostedReview {
    pub url: String,
    /// The indices of the comments that have no thread. They are listed in the review's own text.
    pub unanchored: Vec<usize>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Approval {
    Given(Posted),
    /// The head is another commit by now. No approval from this call stands.
    HeadMoved,
    /// In the forge's words: it is our own pull request, say, or CI tokens may not approve.
    Refused(String),
}

/// Leaves out drafts, and gives each of our approvals the commit that we recorded in it.
pub(crate) fn submitted(mut reviews: Vec<Review>) -> Vec<Review> {
    reviews.retain(|review| review.state != ReviewState::Draft);
    for review in reviews.iter_mut().filter(|review| review.text.has_mark(APPROVED_MARK)) {
        review.commit = review.text.mark(APPROVED_MARK).map(str::to_owned);
    }
    reviews
}

impl Forge {
    /// Posts one review, unless the same one is there already. Nothing loses it: comments that the
    /// forge will not anchor move into its text, and if a person's draft is in the way, all of it
    /// goes into the conversation.
    pub fn post_review(&self, number: u64, review: &NewReview) -> Result<PostedReview> {
        let digest = review.digest();
        let is_this = |text: &Text| text.mark(REVIEW_MARK) == Some(&digest);
        let ranges = self.capabilities()?.ranges_and_suggestions;
        let post = |anchors: &Anchors| {
            let (comments, unanchored) = review.place(anchors, ranges);
            let body = review.text_with(&unanchored).render()?;
            let submission = Submission { commit: &review.commit, approves: false, body, comments };
            let posted = self.submit(number, &submission, |posted| is_this(&posted.text))?;
            Ok(PostedReview { url: posted.url, unanchored })
        };
        let anchors = match self.anchors(number) {
            // A diff can be too large for the forge to show.
            Err(Error::Rejected { .. } | Error::Malformed { .. }) => Anchors::default(),
            other => other?,
        };
        let posted = match post(&anchors) {
            // One bad anchor fails them all, and the forge does not say which.
            Err(Error::Rejected { status: 422, .. }) => post(&Anchors::default()),
            other => other,
        };
        let Err(Error::DraftInTheWay(_)) = posted else { return posted };
        let unanchored: Vec<_> = (0..review.comments.len()).collect();
        let url = match self.dialect.comments(number)?.iter().find(|old| is_this(&old.text)) {
            Some(old) => old.url.clone(),
            None => self.create_comment(number, &review.text_with(&unanchored))?.url,
        };
        Ok(PostedReview { url, unanchored })
    }

    /// Approves `commit` if it is the head both before and after: no forge takes a precondition.
    pub fn approve(&self, number: u64, commit: &str, body: &Body) -> Result<Approval> {
        if self.pull(number)?.head != commit {
            return Ok(Approval::HeadMoved);
        }
        let body = body.clone().mark(APPROVED_MARK, commit).render()?;
        let submission = Submission { commit, approves: true, body, comments: Vec::new() };
        let stands = |review: &Review| {
            review.state == ReviewState::Approved && review.text.mark(APPROVED_MARK) == Some(commit)
        };
        let posted = match self.submit(number, &submission, stands) {
            Err(Error::Rejected { message, .. }) => return Ok(Approval::Refused(message)),
            Err(draft @ Error::DraftInTheWay(_)) => {
                return Ok(Approval::Refused(draft.to_string()));
            }
            other => other?,
        };
        if self.pull(number)?.head != commit {
            self.withdraw_approval(number, posted.id, "The head moved during the approval.")?;
            return Ok(Approval::HeadMoved);
        }
        Ok(Approval::Given(posted))
    }

    /// Dismisses our review. Where only administrators may, as on Gitea, it is deleted instead.
    pub fn withdraw_approval(&self, number: u64, review: u64, reason: &str) -> Result<()> {
        let Err(error) = self.dialect.withdraw(number, review, reason) else { return Ok(()) };
        // A second attempt is refused if the first one, or another run, got through.
        let reviews = self.dialect.reviews(number)?;
        let stands =
            reviews.iter().any(|old| old.id == review && old.state == ReviewState::Approved);
        if stands { Err(error) } else { Ok(()) }
    }

    pub fn reply(&self, number: u64, thread: &Thread, body: &Body) -> Result<()> {
        let call = self.dialect.reply(number, thread, body)?;
        let clear_draft = || self.clear_draft(number, &self.dialect.reviews(number)?);
        let is_new = |id| thread.comments().all(|known| known.id != id);
        let text = checksum(&body.markdown, "");
        clear_draft()?;
        let landed = || {
            clear_draft()?;
            let threads = self.dialect.threads(number)?;
            let replies =
                threads.iter().filter(|now| now.id == thread.id).flat_map(|now| &now.replies);
            let mut ours = replies.filter(|reply| reply.text.ours && is_new(reply.id));
            Ok(ours.find(|reply| checksum(&reply.text.markdown, "") == text).map(Posted::from))
        };
        self.api.create(&call, landed).map(drop)
    }

    /// Replaces the comment with which we opened `thread`.
    pub fn edit_thread(&self, thread: &Thread, body: &Body) -> Result<()> {
        self.api.send(&self.dialect.edit_thread(thread, &body.render()?)).map(drop)
    }

    pub fn resolve(&self, thread: &Thread) -> Result<()> {
        if !self.capabilities()?.resolves_threads {
            return Err(Error::Unsupported("resolve threads"));
        }
        self.dialect.resolve(thread)
    }

    fn submit(
        &self,
        number: u64,
        submission: &Submission,
        is_this: impl Fn(&Review) -> bool,
    ) -> Result<Posted> {
        let landed = || {
            let reviews = self.dialect.reviews(number)?;
            match reviews.iter().find(|old| old.state != ReviewState::Draft && is_this(old)) {
                Some(review) => Ok(Some(Posted::from(review))),
                None => self.clear_draft(number, &reviews).map(|()| None),
            }
        };
        match landed()? {
            Some(posted) => Ok(posted),
            None => self.api.create(&self.dialect.submit(number, submission), landed),
        }
    }

    /// An account has one draft at most. GitHub refuses to post beside it, and Gitea publishes it
    /// with the next review. One that an interrupted write left is deleted; a person's is kept.
    fn clear_draft(&self, number: u64, reviews: &[Review]) -> Result<()> {
        for draft in reviews.iter().filter(|review| review.state == ReviewState::Draft) {
            // Gitea shows site administrators everyone's drafts.
            if draft.author.login != self.dialect.me()? {
                continue;
            }
            let comments = self.dialect.draft_comments(number, draft.id)?;
            let bodies = comments.iter().filter_map(|comment| comment["body"].as_str());
            let texts = bodies.map(|body| Text::read(body, true, false));
            let is_handwritten = |text: Text| !text.ours && !text.markdown.trim().is_empty();
            if texts.chain([draft.text.clone()]).any(is_handwritten) {
                return Err(Error::DraftInTheWay(number));
            }
            if_found(
                self.api.send(&ApiCall::delete(format!("pulls/{number}/reviews/{}", draft.id))),
            )?;
        }
        Ok(())
    }
}

impl NewReview {
    fn digest(&self) -> String {
        let comments = self.comments.iter().map(|comment| comment.listed().checksum());
        checksum(&comments.chain([self.body.checksum()]).collect::<String>(), &self.commit)
    }

    /// The comments that can be anchored, rendered, and the indices of the rest.
    fn place(&self, anchors: &Anchors, ranges: bool) -> (Vec<(&str, Lines, String)>, Vec<usize>) {
        let (mut placed, mut unanchored) = (Vec::new(), Vec::new());
        for (index, comment) in self.comments.iter().enumerate() {
            let anchored = anchors.place(&comment.path, comment.lines).and_then(|lines| {
                let body = comment.with_suggestion(ranges && lines == comment.lines);
                Some((comment.path.as_str(), lines, body.render().ok()?))
            });
            match anchored {
                Some(anchored) => placed.push(anchored),
                None => unanchored.push(index),
            }
        }
        (placed, unanchored)
    }

    /// The review's text, followed by as many of these comments as fit.
    fn text_with(&self, unanchored: &[usize]) -> Body {
        const ROOM_FOR_NOTE: usize = 100;
        let mut body = self.body.clone().mark(REVIEW_MARK, self.digest());
        let mut room = MAX_BODY_CHARS.saturating_sub(body.chars() + ROOM_FOR_NOTE);
        let mut left_out = 0;
        for comment in unanchored.iter().filter_map(|index| self.comments.get(*index)) {
            let entry = format!("\n\n---\n\n{}", comment.listed().markdown);
            match room.checked_sub(entry.chars().count()) {
                Some(rest) => (room, body.markdown) = (rest, body.markdown + &entry),
                None => left_out += 1,
            }
        }
        if left_out > 0 {
            body.markdown += &format!("\n\n---\n\nLeft out for length: {left_out} more.");
        }
        body
    }
}

impl InlineComment {
    fn line_label(&self) -> String {
        match self.lines {
            Lines { first, last } if first == last => format!("line {first}"),
            Lines { first, last } => format!("lines {first}–{last}"),
        }
    }

    fn with_suggestion(&self, one_click: bool) -> Body {
        let mut body = self.body.clone();
        let Some(code) = &self.suggestion else { return body };
        let block = markup::suggestion(code).filter(|_| one_click).unwrap_or_else(|| {
            if code.is_empty() {
                return format!("Suggested: delete {}.", self.line_label());
            }
            format!("Suggested for {}:\n\n{}", self.line_label(), markup::code_block("", code))
        });
        body.markdown = format!("{}\n\n{block}", body.markdown.trim_end());
        body
    }

    /// As it reads away from its lines.
    fn listed(&self) -> Body {
        let mut body = self.with_suggestion(false);
        let path = markup::code_span(&self.path);
        body.markdown = format!("{path}, {}\n\n{}", self.line_label(), body.markdown);
        body
    }
}
