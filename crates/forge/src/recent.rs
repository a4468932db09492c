//! What shepherd has left on recent pull requests, for a reader with another account than its own.

use std::time::SystemTime;

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::api::encode;
use crate::discussion::Account;
use crate::{Access, Forge, Result, Text};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RecentPull {
    pub number: u64,
    pub url: String,
    pub is_open: bool,
    /// The start of the day of its last activity.
    pub updated: SystemTime,
}

#[derive(Deserialize)]
struct WireIssue {
    number: u64,
    html_url: String,
    state: String,
    updated_at: String,
    pull_request: Option<IgnoredAny>,
}

#[derive(Deserialize)]
struct WireComment {
    user: Option<Account>,
    body: Option<String>,
}

impl Forge {
    /// The pull requests, open or not, with any activity since `timestamp`, which is RFC 3339.
    pub fn pulls_since(&self, timestamp: &str) -> Result<Vec<RecentPull>> {
        let issues: Vec<WireIssue> =
            self.api.list(&format!("issues?state=all&since={}", encode(timestamp)))?;
        let pulls = issues.into_iter().filter(|it| it.pull_request.is_some()).map(|it| {
            // Gitea gives the time in its own zone, which the parser does not take.
            let day = humantime::parse_rfc3339(&format!("{:.10}T00:00:00Z", it.updated_at));
            RecentPull {
                number: it.number,
                url: it.html_url,
                is_open: it.state == "open",
                updated: day.unwrap_or_else(|_| SystemTime::now()),
            }
        });
        Ok(pulls.collect())
    }

    /// The comments in shepherd's form, oldest first, and whether the author of each is a bot, has
    /// write access or is ourselves. Edits go unnoticed, so no decision may rest on these.
    pub fn marked_comments(&self, number: u64) -> Result<Vec<(Text, bool)>> {
        let mut found = Vec::new();
        for comment in self.api.list::<WireComment>(&format!("issues/{number}/comments"))? {
            let text = Text::read(&comment.body.unwrap_or_default(), true, false);
            if text.ours {
                let author = Account::user(comment.user);
                let is_known = author.is_bot
                    || author.login == self.me()?
                    || self.access(&author.login)? == Access::Write;
                found.push((text, is_known));
            }
        }
        Ok(found)
    }
}
