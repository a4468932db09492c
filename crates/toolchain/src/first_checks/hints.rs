//! The lint and test commands in a project's CI workflows, with their variables and servers.

use std::collections::BTreeMap;
use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_code::has_word;
use shepherd_code::shell::{self, Part};
use shepherd_policy::{Service, is_reserved_variable};
use shepherd_repo::{Result, Snapshot};
use shepherd_secrets::find_credentials;
use shepherd_text::pattern;

use crate::conditions::{TEST_WORDS, families_of, program, words};
use crate::dependencies::Dependencies;
use crate::infer::Folder;
use crate::toolchains::{self, node::Scripts};
use crate::workflow::{self, Container, ShellStep};

/// They only read, unless an option says otherwise.
const LINTERS: [&str; 11] = [
    "eslint",
    "flake8",
    "mypy",
    "phpcs",
    "phpstan",
    "psalm",
    "pylint",
    "pyright",
    "rubocop",
    "shellcheck",
    "tsc",
];
/// They rewrite files, unless an option says otherwise.
const FORMATTERS: [&str; 3] = ["black", "isort", "prettier"];
/// They start by installing packages, which a check cannot.
const INSTALLERS: [&str; 3] = ["hatch", "nox", "tox"];
/// Unlike an interpreter, they can do nothing without their toolchain's manifest.
const BUILD_TOOLS: [&str; 12] = [
    "bundle", "cargo", "composer", "dotnet", "go", "gradle", "gradlew", "mvn", "mvnw", "npm",
    "pnpm", "yarn",
];
const LINT_WORDS: [&str; 2] = ["lint", "typecheck"];

/// Runs what follows in the project's Python environment, which a check finds by itself.
static IN_ENVIRONMENT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:uv|poetry|pdm|pipenv) run",
        r"(?: (?:--(?:extra|group|only-group|python|with)|-p) \S+| -\S+)* ",
    ))
});
static UNFIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?:^| )--?(?:fix|write|watch|apply|auto-?correct\S*|no-run|help|version|shard\S*)(?:[ =]|$)",
    )
});
/// It writes a report, or needs a plugin or a compiler that only CI may have.
static MEASURES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?i)(?:^|\W)l?cov|junit|report(?:[^e]|$)|-race\b|-format\b|\b(?:nyc|c8)\b")
});
/// Settings for a runner's log, its caches and its installers.
static FOR_THE_RUNNER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"COLOR|PROXY$|^(?:ACTIONS|BUNDLE|CARGO|GITHUB|PIP|POETRY|UV)_|^(?:RUST|TOX)|^(?:HOME|PATH)$|_VERSION$",
    )
});

/// What a command is for. Two checks with the same one overlap.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Job {
    /// Of this toolchain, by its place in the table. A script or a Make target shows none.
    Tests(Option<usize>),
    /// With this tool.
    Static(String),
}

#[derive(Clone)]
pub(super) struct Hint {
    pub(super) job: Job,
    pub(super) folder: Folder,
    /// `None` if it cannot be a check. Its variables and servers still hold.
    pub(super) command: Option<String>,
    /// Nothing in it is there for CI's sake.
    pub(super) is_plain: bool,
    pub(super) env: BTreeMap<String, String>,
    pub(super) servers: Vec<Server>,
}

#[derive(Clone)]
pub(super) struct Server {
    pub(super) image: String,
    pub(super) service: Option<Service>,
}

impl Job {
    /// `None` unless `command` is known to lint or to run tests.
    pub(super) fn done_by(command: &str) -> Option<Self> {
        let all = words(command);
        let all = Vec::from_iter(all.iter().map(String::as_str));
        let called = match &all[..] {
            ["npx", rest @ ..] | [_, "exec" | "-m", rest @ ..] => rest,
            all => all,
        };
        let mut plain = called.iter().filter(|word| !word.starts_with(['-', '+'])).copied();
        let first = program(plain.next()?);
        let second = plain.clone().find(|word| *word != "run").unwrap_or_default();
        let only_reads = called.iter().any(|it| it.starts_with("--check") || *it == "--diff");
        let is_linter = |it: &&toolchains::Toolchain| it.linters.contains(&first);
        let is_runner = |it: &&toolchains::Toolchain| it.runners.contains(&first);
        let is_tool = |it: &&toolchains::Toolchain| it.tools.contains(&first);
        let runs_others =
            toolchains::ALL.iter().any(is_tool) || ["make", "just", "sh", "bash"].contains(&first);
        let names_tests = |word: &str| {
            has_word(word, &TEST_WORDS) || program(word).starts_with("runtests") || word == "spec"
        };
        let tool = match (first, second) {
            ("cargo" | "ruff", "fmt" | "format") => {
                only_reads.then(|| format!("{first}-{second}"))?
            }
            ("cargo", "check" | "clippy") => "cargo-clippy".to_owned(),
            ("go", "vet") => "go-vet".to_owned(),
            ("tsc", _) => all.contains(&"--noEmit").then(|| "typecheck".to_owned())?,
            ("ruff", _) => first.to_owned(),
            _ if FORMATTERS.contains(&first) => only_reads.then(|| first.to_owned())?,
            _ if LINTERS.contains(&first) || toolchains::ALL.iter().any(is_linter) => {
                first.to_owned()
            }
            _ if runs_others && has_word(second, &LINT_WORDS) => {
                LINT_WORDS.into_iter().find(|it| has_word(second, &[it]))?.to_owned()
            }
            _ => {
                // As in `python manage.py test`, `mvn clean test` and `coverage run -m pytest`.
                let is_asked = plain.any(|word| word == "test" || word == "pytest");
                let runs_tests = toolchains::ALL.iter().any(is_runner)
                    || called[0].contains('/') && names_tests(called[0])
                    || command.starts_with("./") && names_tests(first)
                    || (runs_others || first == "coverage") && (names_tests(second) || is_asked);
                return runs_tests.then(|| Self::tests_of(command));
            }
        };
        Some(Self::Static(tool))
    }

    /// Whether `command` is a linter or a type checker. Code that does not build is no lint debt.
    pub(super) fn only_lints(command: &str) -> bool {
        let builds = |tool: &str| ["cargo-clippy", "go-vet"].contains(&tool);
        matches!(Self::done_by(command), Some(Self::Static(tool)) if !builds(&tool))
    }

    pub(super) fn tests_of(command: &str) -> Self {
        Self::Tests(families_of(&words(command)).first().copied())
    }

    pub(super) fn may_be(&self, other: &Self) -> bool {
        let is_any_lint = |job: &Self| matches!(job, Self::Static(tool) if tool == "lint");
        match (self, other) {
            (Self::Tests(own), Self::Tests(other)) => own.zip(*other).is_none_or(|(a, b)| a == b),
            (Self::Static(own), Self::Static(tool)) => {
                own == tool
                    || is_any_lint(other) && own != "typecheck"
                    || is_any_lint(self) && tool == "eslint"
            }
            _ => false,
        }
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::Tests(_) => "test",
            Self::Static(tool) => tool,
        }
    }
}

/// Those of the workflows that a push or a pull request starts.
pub(super) fn in_workflows(files: &Snapshot, project: &Dependencies) -> Result<Vec<Hint>> {
    let mut hints: Vec<Hint> = Vec::new();
    for workflow in workflow::all(files)?.iter().filter(|workflow| workflow.is_ci()) {
        let mut jobs = Vec::from_iter(workflow.jobs().filter(|it| !it.is_for_windows()));
        // A matrix may split the tests, so each combination counts that runs something else.
        let (runs, mut seen) =
            (|it: &ShellStep| (it.run.clone(), it.folder.clone()), BTreeSet::new());
        jobs.retain(|job| seen.insert((job.id, Vec::from_iter(job.steps().iter().map(runs)))));
        for job in jobs.iter().filter(|job| !job.is_aside()) {
            for step in job.steps().iter().filter(|step| !step.is_optional) {
                for mut hint in in_step(job, step) {
                    hint.look_into(&Scripts::of(files, &hint.folder)?);
                    // An earlier step may have made the folder.
                    if hint.folder.is_in(files)? && !hint.lacks_its_manifest(project) {
                        hints.push(hint);
                    }
                }
            }
        }
    }
    Ok(hints)
}

impl Hint {
    fn lacks_its_manifest(&self, project: &Dependencies) -> bool {
        let all = words(self.command.as_deref().unwrap_or_default());
        let tool = all.first().map(|it| program(it)).filter(|it| BUILD_TOOLS.contains(it));
        tool.is_some_and(|tool| !project.toolchains().any(|it| it.tools.contains(&tool)))
    }

    /// Holds the `package.json` scripts that its command calls to the same rules.
    fn look_into(&mut self, scripts: &Scripts) {
        let texts = scripts.called_by(self.command.as_deref().unwrap_or_default());
        self.is_plain &= !texts.iter().any(|text| MEASURES.is_match(text));
        self.command.take_if(|_| texts.iter().any(|text| UNFIT.is_match(text)));
    }
}

fn in_step(job: &workflow::Job, step: &ShellStep) -> Vec<Hint> {
    let enter = |from: &Folder, to: &str| match to.trim_end_matches('/') {
        "." | "" => Some(from.clone()),
        to => from.join(to).map(Folder::at),
    };
    let mut hints = Vec::new();
    let mut here = enter(&Folder::default(), step.folder.as_deref().unwrap_or("."));
    let run = Vec::from_iter(step.run.split("\\\n").map(str::trim)).join(" ");
    // An indented line is inside an `if` or a loop.
    for piece in
        run.lines().filter(|it| !it.starts_with([' ', '\t'])).flat_map(|it| it.split(" && "))
    {
        let script = shell::parse(piece);
        let ([Part::Command(parsed)], None) = (&script.parts[..], &script.unclear) else {
            continue;
        };
        if let [cd, to] = &parsed.words[..]
            && cd == "cd"
        {
            here = here.and_then(|here| enter(&here, to));
        }
        let command = IN_ENVIRONMENT.replace(piece.trim(), "").into_owned();
        let installs = words(&command).iter().any(|word| INSTALLERS.contains(&word.as_str()));
        let is_fit = !command.contains('$') && !UNFIT.is_match(&command) && !installs;
        let (Some(purpose), Some(folder)) = (Job::done_by(&command), &here) else { continue };
        let (containers, is_test) = (job.containers(), matches!(purpose, Job::Tests(_)));
        hints.push(Hint {
            job: purpose,
            folder: folder.clone(),
            is_plain: command == piece.trim() && !MEASURES.is_match(&command),
            command: is_fit.then_some(command),
            env: if is_test { variables(step, &containers) } else { BTreeMap::new() },
            servers: if is_test { servers(job, &containers) } else { Vec::new() },
        });
    }
    hints
}

fn variables(step: &ShellStep, containers: &[Container]) -> BTreeMap<String, String> {
    // They name the user and the database that a new PostgreSQL is to have.
    let of_servers = containers.iter().flat_map(|container| &container.env);
    let of_servers =
        of_servers.filter(|(name, _)| ["POSTGRES_DB", "POSTGRES_USER"].contains(&name.as_str()));
    let is_wanted = |(name, value): &(&String, &String)| {
        !FOR_THE_RUNNER.is_match(name)
            && !is_reserved_variable(name)
            && !value.contains(['$', '\n'])
            && find_credentials(value).is_empty()
    };
    let on_loopback = |(name, value): (&String, &String)| {
        let value = containers.iter().fold(value.clone(), |value, Container { id, .. }| {
            let host = Regex::new(&format!(r"(//(?:[^/@]*@)?){}(:\d|/|$)", regex::escape(id)));
            match host {
                _ if value == *id && name.contains("HOST") => "localhost".to_owned(),
                Ok(host) => host.replace(&value, "${1}localhost${2}").into_owned(),
                Err(_) => value,
            }
        });
        (name.clone(), value)
    };
    of_servers.chain(&step.env).filter(is_wanted).map(on_loopback).collect()
}

fn servers(job: &workflow::Job, containers: &[Container]) -> Vec<Server> {
    let service = |name: &str, port: Option<u16>| {
        // Others need a data folder or settings, which only the project can give.
        let known = ["redis", "valkey", "postgres"].into_iter().find(|it| name.contains(it))?;
        let usual = Service::usual(known)?;
        Some(Service { port: port.unwrap_or(usual.port), ..usual })
    };
    let started = containers.iter().map(|it| (it.image.as_str(), service(&it.image, it.port)));
    let by_actions = job.actions().filter_map(|it| Some((it, Some(service(it, None)?))));
    let mut servers: Vec<Server> = Vec::new();
    for (image, service) in started.chain(by_actions) {
        let port = |service: &Option<Service>| service.as_ref().map(|it| it.port);
        if service.is_none() || servers.iter().all(|it| port(&it.service) != port(&service)) {
            servers.push(Server { image: image.to_owned(), service });
        }
    }
    servers
}
