//! Which token may go to which host.

use std::fmt;

use super::{Environment, GITHUB_COM, Kind, LocateError, Site, Sites};

const GH_TOKEN: &str = "GH_TOKEN";
const GITHUB_TOKEN: &str = "GITHUB_TOKEN";
const GITEA_TOKEN: &str = "GITEA_TOKEN";

/// The variables that hold a token without being named in the config, in order of precedence.
pub const TOKEN_VARIABLES: [&str; 3] = [GH_TOKEN, GITEA_TOKEN, GITHUB_TOKEN];

/// A credential. `Debug` shows only where it came from.
#[derive(Clone)]
pub struct Token {
    secret: String,
    source: String,
}

impl Token {
    /// For masking. Never log or post it.
    pub fn expose(&self) -> &str {
        &self.secret
    }

    /// The variable or command that supplied it.
    pub(crate) fn source(&self) -> &str {
        &self.source
    }
}

impl fmt::Debug for Token {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Token(from {})", self.source)
    }
}

impl Sites {
    /// The token for `site`. `gh_auth_token` is the last resort for a GitHub host: it should run
    /// `gh auth token --hostname HOST` without [`TOKEN_VARIABLES`], which `gh` would echo back.
    pub fn token(
        &self,
        site: &Site,
        env: Environment,
        gh_auth_token: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Token, LocateError> {
        let variables = match &site.token_env {
            Some(name) => vec![name.as_str()],
            None => TOKEN_VARIABLES.into_iter().filter(|name| self.serves(name, site)).collect(),
        };
        let gh =
            (site.kind == Kind::GitHub && site.token_env.is_none()).then_some("`gh auth token`");
        let found = (variables.iter().map(|name| (*name, env(name))))
            .chain(gh.into_iter().map(|command| (command, gh_auth_token(site.host()))))
            .filter_map(|(source, value)| Some((source, value?.trim().to_owned())))
            .find(|(_, secret)| !secret.is_empty());
        match found {
            Some((source, secret)) if secret.chars().all(|c| c.is_ascii_graphic()) => {
                Ok(Token { secret, source: source.to_owned() })
            }
            Some((source, _)) => Err(LocateError::BadToken(source.to_owned())),
            None => Err(LocateError::NoToken {
                host: site.host().to_owned(),
                sources: variables.into_iter().chain(gh).map(str::to_owned).collect(),
            }),
        }
    }

    /// In a job of GitHub Actions on `site`, the job's own token. It can read checks, which a
    /// fine-grained personal token cannot.
    pub fn workflow_token(&self, site: &Site, env: Environment) -> Option<Token> {
        let is_home = self.runner.is_some() && self.serves(GITHUB_TOKEN, site);
        let secret = env(GITHUB_TOKEN).filter(|_| is_home && site.kind == Kind::GitHub)?;
        let is_usable = !secret.is_empty() && secret.chars().all(|c| c.is_ascii_graphic());
        is_usable.then(|| Token { secret, source: GITHUB_TOKEN.to_owned() })
    }

    /// Each variable has one home, and none that the config gives to another host.
    fn serves(&self, variable: &str, site: &Site) -> bool {
        if self.sites.iter().any(|other| other.token_env.as_deref() == Some(variable)) {
            return false;
        }
        let runner = self.runner.as_ref().filter(|runner| match variable {
            GH_TOKEN => runner.kind == Kind::GitHub,
            GITEA_TOKEN => runner.kind == Kind::Gitea,
            _ => true,
        });
        match runner {
            Some(runner) => runner.root == site.root,
            None if variable == GITEA_TOKEN => {
                self.sites.iter().filter(|other| other.kind == Kind::Gitea).eq([site])
            }
            None => site.host() == GITHUB_COM,
        }
    }
}
