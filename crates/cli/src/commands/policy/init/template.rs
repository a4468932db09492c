//! The text of a first policy.

use shepherd_policy::{Globs, Service};
use shepherd_repo::RepoPath;
use shepherd_text::{one_line, shorten};
use shepherd_toolchain::first_checks::{FirstCheck, Obstacle};
use shepherd_toolchain::plan::Planned;

use crate::commands::policy::table::listed;
use crate::terminal::inert;
use crate::yaml::scalar;

/// Paths where a wrong change is costly or hard to undo. Only those that exist are written.
const LIKELY_PROTECTED: [&str; 20] = [
    "migrations/",
    "migration/",
    "**/db/migrate/",
    "alembic/",
    "terraform/",
    "*.tf",
    "infra/",
    "deploy/",
    "helm/",
    "k8s/",
    "auth/",
    "billing/",
    "payments/",
    "signing/",
    ".github/workflows/",
    ".gitea/workflows/",
    ".forgejo/workflows/",
    ".gitlab-ci.yml",
    ".circleci/",
    "CODEOWNERS",
];

/// A lockfile at the root, and the command that installs exactly what it lists.
const INSTALLERS: [(&str, &str); 6] = [
    ("pnpm-lock.yaml", "pnpm install --frozen-lockfile"),
    ("yarn.lock", "yarn install --frozen-lockfile"),
    ("bun.lock", "bun install --frozen-lockfile"),
    ("package-lock.json", "npm ci"),
    ("uv.lock", "uv sync --locked"),
    ("poetry.lock", "poetry install"),
];

/// Leaves room, within the limit on names, for a number that tells two apart.
const NAME_CHARS: usize = 48;
const COMPLAINT_CHARS: usize = 100;

pub(super) struct Found {
    /// Under names that a policy accepts.
    pub(super) checks: Vec<FirstCheck>,
    pub(super) protected: Vec<&'static str>,
    installers: Vec<&'static str>,
}

impl Found {
    pub(super) fn new(suggested: Vec<FirstCheck>, paths: &[impl AsRef<str>]) -> Self {
        let mut checks: Vec<FirstCheck> = Vec::new();
        for mut first in suggested {
            let name = &first.check.name;
            let words =
                name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            let mut name: String =
                words.collect::<Vec<_>>().join("-").chars().take(NAME_CHARS).collect();
            if checks.iter().any(|taken| taken.check.name == name) {
                name += &format!("_{}", checks.len() + 1);
            }
            first.check.name = name;
            checks.push(first);
        }
        let paths = || paths.iter().map(AsRef::as_ref);
        let likely = Globs::new(LIKELY_PROTECTED).unwrap_or_default();
        let absent = likely.unmatched(paths());
        let protected =
            LIKELY_PROTECTED.into_iter().filter(|glob| absent.iter().all(|it| it.value != *glob));
        let installers =
            INSTALLERS.into_iter().filter(|(lockfile, _)| paths().any(|path| path == *lockfile));
        Self {
            checks,
            protected: protected.collect(),
            installers: installers.map(|(_, command)| command).collect(),
        }
    }

    pub(super) fn policy(&self) -> String {
        let mut text = "\
# How shepherd reviews this repository. Runs read this file from the default branch.
# `shepherd config validate` checks it, and `shepherd config explain` shows every value.

fixes:
  # suggest changes no code, local fixes the working tree, push commits to the pull request.
  mode: suggest

# Commands that must pass, run from the repository's root.
"
        .to_owned();
        text +=
            if self.checks.is_empty() { "# checks:\n#   test: make test\n" } else { "checks:\n" };
        for first in &self.checks {
            text.extend(remark(first).map(|remark| format!("  # {remark}\n")));
            let margin = if first.obstacle.is_some() { "  # " } else { "  " };
            text.extend(entry(first).iter().map(|line| format!("{margin}{line}\n")));
        }
        if !self.installers.is_empty() {
            text += "\n# Installs dependencies, with network, in the scratch trees where fixes are tried.\n";
            text += &format!("# setup: {}\n", self.installers.join(" && "));
        }
        text += "\n# Only a person changes these. Globs read as in a .gitignore.\n";
        text += if self.protected.is_empty() {
            "# escalate:\n#   paths: [migrations/]\n"
        } else {
            "escalate:\n  paths:\n"
        };
        for glob in &self.protected {
            text += &format!("    - {}\n", scalar(glob));
        }
        text + "\n# Models, cheapest first. Left out, they follow from each user's provider.\n\
                # ladder: [haiku, sonnet, opus]\n"
    }
}

/// What a person has to do about a check.
pub(super) fn remark(first: &FirstCheck) -> Option<String> {
    let remark = match (&first.obstacle, first.other_servers.join(" and ")) {
        (Some(Obstacle::AlreadyFails(line)), _) => format!(
            "it already fails, with `{}`; make it pass, and uncomment this check",
            shorten(line, COMPLAINT_CHARS)
        ),
        (Some(Obstacle::Lacks(program)), _) => {
            format!("`{program}` was not found; install it, and uncomment this check")
        }
        (None, servers) if servers.is_empty() => return None,
        (None, servers) => {
            format!("CI also starts {servers}; if the tests need that, add it to `services`")
        }
    };
    Some(inert(&one_line(&remark)).into_owned())
}

fn entry(FirstCheck { check, paths, .. }: &FirstCheck) -> Vec<String> {
    let Planned { name, command, env, services, .. } = check;
    let globs: Option<Vec<_>> = paths.iter().map(glob_of).collect();
    let globs = globs.filter(|globs| !globs.is_empty());
    let mut settings = Vec::from_iter(globs.map(|it| format!("  paths: [{}]", it.join(", "))));
    if !env.is_empty() {
        settings.push("  env:".to_owned());
        settings.extend(env.iter().map(|(name, value)| format!("    {name}: {}", scalar(value))));
    }
    if !services.is_empty() {
        let written = services.iter().map(|service @ Service { run, port, .. }| {
            let is_usual = Service::usual(run).as_ref() == Some(service);
            if is_usual { run.clone() } else { format!("{{run: {run}, port: {port}}}") }
        });
        settings.push(format!("  services: [{}]", listed(written)));
    }
    if settings.is_empty() {
        return vec![format!("{name}: {}", scalar(command))];
    }
    [vec![format!("{name}:"), format!("  command: {}", scalar(command))], settings].concat()
}

/// Unless its name would need escaping.
fn glob_of(path: &RepoPath) -> Option<String> {
    let path = path.to_str_lossy();
    path.chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        .then(|| format!("/{path}"))
}
