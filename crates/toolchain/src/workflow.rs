//! Reads GitHub's and Gitea's workflow files, for their names and the commands that they run.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use shepherd_repo::{Result, Snapshot};
use shepherd_text::pattern;

const FOLDERS: [&str; 3] = [".github/workflows", ".gitea/workflows", ".forgejo/workflows"];
/// Only the runner can fill one in.
const EXPRESSION: &str = "${{";

/// A line that only installs things. The policy's `setup` does that here.
static INSTALLS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\s*(?:sudo|apt|apt-get|apk|brew|rustup|corepack|npm (?:ci|i|install)|pnpm (?:i|install)",
        r"|(?:yarn|bun|bundle|poetry|pipx|cargo|go) install|go mod download|cargo fetch|uv sync",
        r"|(?:uv |python[0-9.]* -m )?pip3? install)(?:\s[^&;|\\]*)?$",
    ))
});
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[A-Za-z_][A-Za-z0-9_]*$"));

pub struct Workflow {
    pub path: String,
    document: Value,
}

/// A step that a shell alone can run.
#[derive(Debug, PartialEq, Eq)]
pub struct ShellStep {
    /// What a forge may call it.
    pub names: Vec<String>,
    /// Its `run`, as written.
    pub run: String,
    /// The same, in its folder and with its variables.
    pub command: String,
    pub is_conditional: bool,
}

pub fn all(files: &Snapshot) -> Result<Vec<Workflow>> {
    let mut workflows = Vec::new();
    for entry in files.entries()? {
        let path = entry.path.to_str_lossy();
        let is_placed = path.rsplit_once('/').is_some_and(|(folder, _)| FOLDERS.contains(&folder));
        if is_placed && matches!(entry.path.extension(), Some("yml" | "yaml")) {
            let content = files.read(&entry.path)?.unwrap_or_default();
            workflows.push(Workflow::parse(&path, &String::from_utf8_lossy(&content)));
        }
    }
    Ok(workflows)
}

impl Workflow {
    fn parse(path: &str, text: &str) -> Self {
        let document = serde_saphyr::from_str(text.trim_start_matches('\u{feff}'));
        Self { path: path.to_owned(), document: document.unwrap_or_default() }
    }

    /// One that is not has no jobs, and nothing starts it.
    pub fn is_valid(&self) -> bool {
        self.document["jobs"].is_object()
    }

    /// Its `name`, if it has one.
    pub fn name(&self) -> Option<String> {
        scalar(&self.document["name"])
    }

    /// Whether a push or a pull request starts it.
    pub fn is_ci(&self) -> bool {
        let is_ci = |event: &str| matches!(event, "push" | "pull_request" | "pull_request_target");
        match &self.document["on"] {
            _ if !self.is_valid() => false,
            Value::String(event) => is_ci(event),
            Value::Array(events) => events.iter().filter_map(Value::as_str).any(is_ci),
            Value::Object(events) => events.keys().any(|event| is_ci(event)),
            _ => false,
        }
    }

    /// Whether a forge could mean it by this name or path.
    pub fn is_called(&self, name: &str) -> bool {
        self.name().is_some_and(|own| own == name)
            || self.path == name
            || self.path.rsplit('/').next() == Some(name)
    }

    /// The steps of the job that a forge shows as `name`.
    pub fn steps_of(&self, name: &str) -> Option<Vec<ShellStep>> {
        let jobs = self.document["jobs"].as_object()?;
        let fits = jobs.iter().filter_map(|(id, job)| {
            Some((fit(&scalar(&job["name"]).unwrap_or_else(|| id.clone()), name)?, job))
        });
        let (_, job) = fits.rev().max_by_key(|(fit, _)| *fit)?;
        Some(job["steps"].as_array()?.iter().filter_map(|step| self.step(job, step)).collect())
    }

    fn step(&self, job: &Value, step: &Value) -> Option<ShellStep> {
        let run = scalar(&step["run"])?.trim().to_owned();
        let setting = |key: &str| {
            let defaults = [job, &self.document].map(|level| &level["defaults"]["run"][key]);
            [&step[key]].into_iter().chain(defaults).find_map(scalar)
        };
        let (shell, folder) = (setting("shell"), setting("working-directory"));
        let is_plain = !run.contains(EXPRESSION)
            && folder.as_ref().is_none_or(|folder| !folder.contains(EXPRESSION))
            && matches!(shell.as_deref(), None | Some("bash" | "sh"));
        let does_work = |line: &str| {
            !(INSTALLS.is_match(line) || line.trim().is_empty() || line.trim().starts_with('#'))
        };
        if !is_plain || !run.lines().any(does_work) || step["continue-on-error"] == true {
            return None;
        }

        let mut lines = Vec::new();
        if shell.as_deref() == Some("bash") {
            lines.push("set -eo pipefail".to_owned());
        } else if run.contains(['\n', ';']) || folder.is_some() {
            lines.push("set -e".to_owned());
        }
        if let Some(folder) = folder {
            lines.push(format!("cd -- {}", shlex::try_quote(&folder).ok()?));
        }
        let levels = [&self.document, job, step].into_iter();
        for (name, value) in levels.filter_map(|level| level["env"].as_object()).flatten() {
            let value =
                scalar(value).filter(|it| !it.contains(EXPRESSION) && VARIABLE.is_match(name));
            if let Some(value) = value {
                lines.push(format!("export {name}={}", shlex::try_quote(&value).ok()?));
            }
        }
        lines.extend(
            run.lines().map(|line| if INSTALLS.is_match(line) { ":" } else { line }.to_owned()),
        );

        let first_line = run.lines().next().unwrap_or_default();
        let names = scalar(&step["name"])
            .map_or_else(|| vec![format!("Run {first_line}"), run.clone()], |name| vec![name]);
        Some(ShellStep {
            names,
            run,
            command: lines.join("\n"),
            is_conditional: !step["if"].is_null(),
        })
    }
}

/// How well a job's name as `written` fits the one `shown`, in which expressions are filled in and
/// a matrix's values may follow in brackets.
fn fit(written: &str, shown: &str) -> Option<(bool, usize)> {
    let mut parts = written.split(EXPRESSION);
    let first = parts.next().into_iter();
    let fixed: Vec<_> =
        first.chain(parts.map(|part| part.split_once("}}").map_or("", |it| it.1))).collect();
    let escaped: Vec<_> = fixed.iter().map(|part| regex::escape(part)).collect();
    let whole = Regex::new(&format!(r"^{}(?: \(.*\))?$", escaped.join(".*"))).ok()?;
    // A name that is all expression would fit every job.
    let length = Some(fixed.concat().trim().len()).filter(|length| *length > 0)?;
    whole.is_match(shown).then_some((written == shown, length))
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CI: &str = r#"
name: CI
on: [push]
env: {LEVEL: 2, KEY: "${{ secrets.KEY }}", "a; b": c}
jobs:
  test:
    defaults: {run: {working-directory: my app}}
    steps:
      - uses: actions/checkout@v4
      - run: npm ci
      - name: Unit
        shell: bash
        env: {MODE: "a'b"}
        run: |
          pip install pytest
          pytest | tee out
      - run: tox -e ${{ matrix.python }}
      - {run: print(1), shell: python}
      - {run: make optional, continue-on-error: true}
  other:
    name: Lint on ${{ matrix.os }}
    steps: [{run: make lint}]
  anything:
    name: ${{ matrix.name }}
    steps: [{run: make deploy}]
"#;

    fn commands(text: &str, job: &str) -> Option<Vec<String>> {
        let steps = Workflow::parse(".github/workflows/ci.yml", text).steps_of(job)?;
        Some(steps.into_iter().map(|step| step.command).collect())
    }

    #[test]
    fn a_step_keeps_its_folder_and_variables_and_loses_what_needs_a_runner() {
        let expected = "set -eo pipefail\ncd -- 'my app'\nexport LEVEL=2\nexport MODE=\"a'b\"\n:\npytest | tee out";
        assert_eq!(commands(CI, "test (3.12, linux)").unwrap(), [expected]);
        assert_eq!(commands(CI, "Lint on macos").unwrap(), ["export LEVEL=2\nmake lint"]);
        assert_eq!(commands(CI, "tests"), None);
    }

    #[test]
    fn a_file_is_read_as_editors_save_it() {
        let saved = format!("\u{feff}{}", CI.replace('\n', "\r\n"));
        assert_eq!(commands(&saved, "test"), commands(CI, "test"));
        assert!(Workflow::parse("ci.yml", &saved).is_ci());
        assert!(!Workflow::parse("ci.yml", "jobs: [").is_valid());
        assert!(!Workflow::parse("ci.yml", "on:\n  schedule: []\njobs: {}").is_ci());
    }
}
