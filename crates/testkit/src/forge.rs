//! A repository on a forge, and the people around it. One scenario written against [`TestForge`]
//! runs on both [`FakeGitHub`] and [`RealGitea`].

mod checkout;
mod fake;
mod gitea;

use serde_json::{Value, json};

pub use checkout::Checkout;
pub use fake::{Barred, Exchange, FakeGitHub, Fault, JobReport, Note, Place};
pub use gitea::RealGitea;

/// The variable that [`TestForge::config`] names for the token.
pub const TOKEN_VARIABLE: &str = "TEST_FORGE_TOKEN";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Who {
    /// Owns the repository.
    Author,
    /// May write.
    Reviewer,
    /// An ordinary account that may write, meant for the program under test.
    Bot,
    /// May only read, comment and fork.
    Outsider,
    /// An installed app, such as another review bot. Only on the fake.
    App,
    /// A workflow's `GITHUB_TOKEN`. Only on the fake.
    Actions,
}

impl Who {
    pub fn login(self) -> &'static str {
        match self {
            Self::Author => "author",
            Self::Reviewer => "reviewer",
            Self::Bot => "bot",
            Self::Outsider => "outsider",
            Self::App => "linter[bot]",
            Self::Actions => "github-actions[bot]",
        }
    }
}

/// Paths and their new contents.
pub type Files<'a> = &'a [(&'a str, &'a str)];

/// A public repository whose `main` starts with a README. Actions panic if the forge refuses them.
pub trait TestForge: Sync {
    /// `github` or `gitea`
    fn kind(&self) -> &'static str;
    /// `http://127.0.0.1:PORT`
    fn base_url(&self) -> String;
    fn repo_name(&self) -> &str;
    fn token(&self, who: Who) -> String;
    fn checkout(&self) -> &Checkout;
    /// A REST call below the repository that must succeed.
    fn api(&self, who: Who, method: &str, path: &str, body: Value) -> Value;
    /// Waits until the forge has taken in the last push.
    fn settle(&self) {}

    /// Comments on a line of the new file, and returns the comment's id.
    fn start_thread(&self, who: Who, number: u64, path: &str, line: u32, text: &str) -> u64;
    /// Like [`Self::start_thread`], but leaves the review unsubmitted.
    fn start_draft(&self, who: Who, number: u64, path: &str, line: u32, text: &str);
    /// `thread` is the id of the thread's first comment.
    fn reply(&self, who: Who, number: u64, thread: u64, text: &str);
    fn resolve(&self, who: Who, thread: u64);
    fn approve(&self, who: Who, number: u64);
    /// Protects `main` with required checks, and perhaps by taking only up-to-date branches.
    fn require(&self, checks: &[&str], up_to_date: bool);
    /// Merges, and returns the new commit on the base branch.
    fn merge(&self, number: u64) -> String;

    /// The value of `forges` for the user config.
    fn config(&self) -> Value {
        let host = self.base_url().replace("http://", "");
        json!({ host: { "kind": self.kind(), "tokenEnv": TOKEN_VARIABLE } })
    }

    /// Enough to clone and fetch.
    fn remote(&self) -> String {
        format!("{}/author/{}.git", self.base_url(), self.repo_name())
    }

    /// A remote that can also push, as `who`.
    fn remote_as(&self, who: Who) -> String {
        self.remote().replace("://", &format!("://token:{}@", self.token(who)))
    }

    /// Pushes one commit to `branch`, which starts from `main` if it is new. Returns the commit.
    fn push(&self, who: Who, branch: &str, message: &str, files: Files) -> String {
        let commit = self.checkout().push(&self.remote_as(who), who, branch, message, files);
        self.settle();
        commit
    }

    /// Replaces the last commit of `branch` with one that also has these files.
    fn force_push(&self, who: Who, branch: &str, files: Files) -> String {
        let commit = self.checkout().amend(&self.remote_as(who), who, branch, files);
        self.settle();
        commit
    }

    /// The commit that a branch, or a ref such as `refs/pull/1/head`, points at.
    fn tip(&self, name: &str) -> String {
        self.checkout().tip(&self.remote(), name)
    }

    /// Opens a pull request from `branch` into `main`, and returns its number.
    fn open_pull(&self, who: Who, branch: &str, title: &str, body: &str) -> u64 {
        let pull = json!({ "head": branch, "base": "main", "title": title, "body": body });
        let number = self.api(who, "POST", "pulls", pull)["number"].as_u64().unwrap();
        self.settle();
        number
    }

    /// The outsider forks the repository, and opens a pull request that maintainers cannot push to.
    fn open_fork_pull(&self, title: &str, files: Files) -> u64 {
        self.api(Who::Outsider, "POST", "forks", json!({}));
        let fork = self.remote_as(Who::Outsider).replace("/author/", "/outsider/");
        self.checkout().push(&fork, Who::Outsider, "patch", title, files);
        self.open_pull(Who::Outsider, "outsider:patch", title, "")
    }

    fn close(&self, number: u64) {
        self.api(Who::Author, "PATCH", &format!("issues/{number}"), json!({ "state": "closed" }));
    }

    fn open_issue(&self, who: Who, title: &str, body: &str) -> u64 {
        let issue = self.api(who, "POST", "issues", json!({ "title": title, "body": body }));
        issue["number"].as_u64().unwrap()
    }

    fn comment(&self, who: Who, number: u64, text: &str) -> u64 {
        id_of(&self.api(who, "POST", &format!("issues/{number}/comments"), json!({ "body": text })))
    }

    fn edit_comment(&self, who: Who, id: u64, text: &str) {
        self.api(who, "PATCH", &format!("issues/comments/{id}"), json!({ "body": text }));
    }

    /// The conversation's texts as stored, hidden parts included.
    fn conversation(&self, number: u64) -> Vec<String> {
        let comments =
            self.api(Who::Author, "GET", &format!("issues/{number}/comments"), Value::Null);
        let comments = comments.as_array().unwrap().iter();
        comments.map(|comment| comment["body"].as_str().unwrap().to_owned()).collect()
    }

    fn request_changes(&self, who: Who, number: u64, text: &str) {
        let review = json!({ "event": "REQUEST_CHANGES", "body": text });
        self.api(who, "POST", &format!("pulls/{number}/reviews"), review);
    }

    /// `state` is `pending`, `success`, `failure` or `error`.
    fn set_status(&self, commit: &str, name: &str, state: &str) {
        let status = json!({ "context": name, "state": state });
        self.api(Who::Author, "POST", &format!("statuses/{commit}"), status);
    }
}

fn id_of(reply: &Value) -> u64 {
    reply["id"].as_u64().unwrap()
}

/// Makes two tests of each `module::scenario`, a function of a [`TestForge`]: one on the fake GitHub
/// and one on a real Gitea.
#[macro_export]
macro_rules! on_both_forges {
    ($($module:ident :: $name:ident,)*) => {
        mod fake_github {
            $(#[test]
            fn $name() {
                super::$module::$name(&$crate::forge::FakeGitHub::start());
            })*
        }
        mod real_gitea {
            $(#[test]
            #[ignore = "needs tools/real-forge"]
            fn $name() {
                super::$module::$name(&$crate::forge::RealGitea::start());
            })*
        }
    };
}
