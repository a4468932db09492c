//! The text of a first policy.

use shepherd_policy::Globs;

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

pub(super) struct Found {
    /// Names that a policy accepts, each with its command.
    pub(super) checks: Vec<(String, String)>,
    pub(super) protected: Vec<&'static str>,
    installers: Vec<&'static str>,
}

impl Found {
    pub(super) fn new(
        suggested: impl IntoIterator<Item = (String, String)>,
        paths: &[impl AsRef<str>],
    ) -> Self {
        let mut checks: Vec<(String, String)> = Vec::new();
        for (name, command) in suggested {
            let words =
                name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
            let mut name: String =
                words.collect::<Vec<_>>().join("-").chars().take(NAME_CHARS).collect();
            if checks.iter().any(|(taken, _)| *taken == name) {
                name += &format!("_{}", checks.len() + 1);
            }
            checks.push((name, command));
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
        for (name, command) in &self.checks {
            text += &match package_folder(command) {
                Some(folder) => format!(
                    "  {name}:\n    command: {}\n    paths: [/{folder}/]\n",
                    scalar(command)
                ),
                None => format!("  {name}: {}\n", scalar(command)),
            };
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

/// The folder that a command enters first, if its name needs no escaping in a glob.
fn package_folder(command: &str) -> Option<&str> {
    let (folder, _) = command.strip_prefix("cd ")?.split_once(" && ")?;
    folder.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c)).then_some(folder)
}
