//! Issues, and finding or opening pull requests.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::api::ApiCall;
use crate::discussion::Account;
use crate::{Access, Body, Error, Forge, Pull, Result, Text, User, markup};

const MAX_TITLE_CHARS: usize = 255;
const MAX_CLOSED: usize = 5;

/// An issue or a pull request: forges number them together.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Issue {
    pub number: u64,
    pub url: String,
    pub is_pull: bool,
    pub author: User,
    pub title: String,
    pub body: String,
}

impl Issue {
    /// The title, then the body.
    pub fn text(&self) -> String {
        format!("{}\n\n{}", self.title, self.body.replace("\r\n", "\n"))
    }
}

/// A pull request from a branch of the same repository.
#[derive(Debug, Clone, Copy)]
pub struct NewPull<'a> {
    pub head_branch: &'a str,
    pub base_branch: &'a str,
    /// Put on one line and cut to the forge's limit.
    pub title: &'a str,
    pub body: &'a Body,
}

#[derive(Deserialize)]
struct WireIssue {
    number: u64,
    html_url: String,
    user: Option<Account>,
    title: String,
    body: Option<String>,
    pull_request: Option<IgnoredAny>,
}

impl From<WireIssue> for Issue {
    fn from(issue: WireIssue) -> Self {
        Self {
            number: issue.number,
            url: issue.html_url,
            is_pull: issue.pull_request.is_some(),
            author: Account::user(issue.user),
            title: issue.title,
            body: issue.body.unwrap_or_default(),
        }
    }
}

impl Forge {
    pub fn issue(&self, number: u64) -> Result<Issue> {
        self.api.get::<WireIssue>(format!("issues/{number}")).map(Issue::from)
    }

    /// The first few issues that `pull` closes. Those of other repositories are left out, since
    /// its readers may have no access to them.
    pub fn closed_by(&self, pull: &Pull) -> Result<Vec<Issue>> {
        let numbers = BTreeSet::from_iter(self.dialect.closes(pull)?);
        let mut issues = Vec::new();
        for number in numbers.into_iter().take(MAX_CLOSED) {
            match self.issue(number) {
                Err(Error::NotFound { .. }) => {}
                issue => issues.extend(Some(issue?).filter(|it| !it.is_pull)),
            }
        }
        Ok(issues)
    }

    /// The open issues and pull requests with this mark, oldest first. Anyone can paste a mark, so
    /// only those count that we opened, or someone with write access did.
    pub fn find_open(&self, name: &str, value: &str) -> Result<Vec<Issue>> {
        let mut found = Vec::new();
        for issue in self.open_issues()?.into_iter().map(Issue::from) {
            let login = &issue.author.login;
            if Text::read(&issue.body, true, false).marked(name, value)
                && (*login == self.dialect.me()? || self.access(login)? == Access::Write)
            {
                found.push(issue);
            }
        }
        found.sort_by_key(|issue| issue.number);
        Ok(found)
    }

    /// The oldest open issue that is `wanted`, whoever wrote it. Pull requests are left out.
    pub fn find_issue(&self, wanted: impl Fn(&Issue) -> bool) -> Result<Option<Issue>> {
        let issues = self.open_issues()?.into_iter().map(Issue::from);
        Ok(issues.filter(|it| !it.is_pull && wanted(it)).min_by_key(|issue| issue.number))
    }

    /// The merged pull request that brought in `commit`. Gitea knows only a merge's own commit.
    pub fn pull_of_commit(&self, commit: &str) -> Result<Option<Issue>> {
        self.dialect.pull_of_commit(commit)?.map(|number| self.issue(number)).transpose()
    }

    pub fn open_pull(&self, pull: NewPull) -> Result<Issue> {
        let title: String = markup::one_line(pull.title).chars().take(MAX_TITLE_CHARS).collect();
        let request = json!({
            "head": pull.head_branch,
            "base": pull.base_branch,
            "title": title,
            "body": pull.body.render()?,
        });
        let landed = || {
            let me = self.dialect.me()?;
            Ok(self.open_issues()?.into_iter().find(|issue| {
                let by_us = issue.user.as_ref().is_some_and(|user| user.login == me);
                Text::read(issue.body.as_deref().unwrap_or_default(), by_us, false).says(pull.body)
            }))
        };
        let opened = self.api.create(&ApiCall::post("pulls", request), landed)?;
        Ok(Issue { is_pull: true, ..opened.into() })
    }

    /// The search API would be cheaper, but its index lags and leaves out hidden text.
    fn open_issues(&self) -> Result<Vec<WireIssue>> {
        self.api.list("issues?state=open")
    }
}
