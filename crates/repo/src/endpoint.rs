//! A remote, and a token to fall back on when the user's own git cannot log in to it.

use std::fmt;

use bstr::ByteSlice;

use crate::git::{Finished, GitCommand, without_user_info};
use crate::{Network, Repository, Result};

const TOKEN_VARIABLE: &str = "SHEPHERD_GIT_TOKEN";
/// GitHub and Gitea both take a token as the password of any user.
const HELPER: &str =
    r#"!f() { printf 'username=x-access-token\npassword=%s\n' "$SHEPHERD_GIT_TOKEN"; }; f"#;
/// What git says when a login is missing or too weak. A private repository may be "not found".
const REFUSALS: [&str; 6] = [
    "could not read Username",
    "could not read Password",
    "Authentication failed",
    "error: 401",
    "error: 403",
    "not found",
];

#[derive(Clone)]
pub struct Endpoint {
    pub(crate) remote: String,
    login: Option<Login>,
}

#[derive(Clone)]
struct Login {
    origin: String,
    token: String,
}

impl Endpoint {
    /// `remote` is the name of one of the user's remotes, or a URL with no password in it.
    pub fn new(remote: impl Into<String>) -> Self {
        Self { remote: remote.into(), login: None }
    }

    /// Offers `token` to `origin`, such as `https://github.com`, and to no other host.
    #[must_use]
    pub fn with_token(self, origin: impl Into<String>, token: impl Into<String>) -> Self {
        Self { login: Some(Login { origin: origin.into(), token: token.into() }), ..self }
    }

    /// Runs the git command that `call` makes against this remote. The exit status is the caller's to judge.
    pub(crate) fn exchange(
        &self,
        repository: &Repository,
        network: &Network,
        call: impl Fn() -> GitCommand,
        refs: &[&str],
    ) -> Result<Finished> {
        let mut finished = network.finish(call(), &self.remote, refs)?;
        let Some(login) = self.login.as_ref().filter(|login| !login.token.is_empty()) else {
            return Ok(finished);
        };
        let is_refused = !finished.output.status.success()
            && REFUSALS.iter().any(|refusal| finished.output.stderr.contains_str(refusal));
        if is_refused {
            finished = network.finish(login.offer(repository, call()), &self.remote, refs)?;
        }
        // An error page may repeat the token, and the user's own git may have sent the same one.
        if !finished.output.status.success() {
            for said in [&mut finished.output.stdout, &mut finished.output.stderr] {
                *said = said.replace(&login.token, "***");
            }
        }
        Ok(finished)
    }
}

impl Login {
    /// Passes the token in the environment, which other users cannot read as they can arguments.
    fn offer(&self, repository: &Repository, call: GitCommand) -> GitCommand {
        // The empty value drops the user's helpers, which would save the token.
        let mut settings = vec![
            ("credential.helper".to_owned(), ""),
            (format!("credential.{}.helper", self.origin), HELPER),
        ];
        // A CI checkout leaves its own login in a header, which git would send in place of ours.
        let headers = repository.config.named("http", "extraheader");
        let logins =
            headers.filter(|(_, header)| header.to_ascii_lowercase().starts_with("authorization"));
        settings.extend(logins.map(|(url, _)| (format!("http.{url}.extraheader"), "")));
        call.settings(settings).env(TOKEN_VARIABLE, &self.token)
    }
}

impl fmt::Debug for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_tuple("Endpoint").field(&without_user_info(&self.remote)).finish()
    }
}
