//! What people and programs have written on a pull request.

use serde::Deserialize;

use crate::Text;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct User {
    /// An app's login ends in `[bot]`. A deleted account is `ghost`.
    pub login: String,
    /// An app or the CI runner. A machine user is not told from a person.
    pub is_bot: bool,
}

impl User {
    pub(crate) fn ghost() -> Self {
        Self { login: "ghost".to_owned(), is_bot: false }
    }
}

/// A user as both REST APIs send one.
#[derive(Deserialize)]
pub(crate) struct Account {
    pub(crate) login: String,
    id: i64,
}

impl Account {
    pub(crate) fn user(account: Option<Self>) -> User {
        const GITEA_ACTIONS_ID: i64 = -2;
        account.map_or_else(User::ghost, |Self { login, id }| User {
            is_bot: id == GITEA_ACTIONS_ID || login.ends_with("[bot]"),
            login,
        })
    }
}

/// A comment in the conversation or in a thread.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Comment {
    /// Later comments of one list have higher ids.
    pub id: u64,
    pub url: String,
    pub author: User,
    pub text: Text,
    /// It is not ours and changed after it was posted, on a forge that does not say by whom.
    pub editor_unknown: bool,
    /// Orders the comments of all lists by when they were written. Two may be level.
    pub sequence: u64,
}

/// Comments on one place in the diff.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Thread {
    pub id: String,
    pub path: String,
    /// `None` for a whole file. On Gitea, and once the code has changed, the line as it was.
    pub line: Option<u32>,
    pub side: Side,
    /// The login of whoever resolved it; `None` while it is open.
    pub resolved_by: Option<String>,
    /// The comment that opened it.
    pub first: Comment,
    pub replies: Vec<Comment>,
}

impl Thread {
    pub fn comments(&self) -> impl Iterator<Item = &Comment> {
        std::iter::once(&self.first).chain(&self.replies)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Review {
    pub id: u64,
    pub url: String,
    pub author: User,
    pub state: ReviewState,
    /// The commit that was reviewed. For our approvals it is our own record, because a forge may
    /// move a review to the new head after a force-push.
    pub commit: Option<String>,
    pub text: Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReviewState {
    Commented,
    Approved,
    ChangesRequested,
    Dismissed,
    /// Not yet submitted. Never part of a [`crate::PullSnapshot`].
    Draft,
}

/// Something that we created.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct Posted {
    pub id: u64,
    #[serde(rename = "html_url")]
    pub url: String,
}

impl From<&Comment> for Posted {
    fn from(comment: &Comment) -> Self {
        Self { id: comment.id, url: comment.url.clone() }
    }
}

impl From<&Review> for Posted {
    fn from(review: &Review) -> Self {
        Self { id: review.id, url: review.url.clone() }
    }
}
