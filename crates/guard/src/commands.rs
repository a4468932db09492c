//! The files and package scripts that the checks' commands run, as far as reading them can tell.
//!
//! A file that a command only examines, as in `ruff check app.py`, is not run and may be fixed.

use std::collections::BTreeSet;

use shepherd_code::paths::{self, Lowered};
use shepherd_code::shell::possible_commands;
use shepherd_code::syntax::Language;
use shepherd_code::text_of;
use shepherd_repo::{RepoPath, Result, Snapshot};

use crate::{Facts, manifests};

/// Words that come before the program without being it.
const PREFIXES: [&str; 27] = [
    "env",
    "exec",
    "time",
    "timeout",
    "nice",
    "sudo",
    "xargs",
    "command",
    "if",
    "then",
    "else",
    "elif",
    "do",
    "while",
    "!",
    "{",
    "npx",
    "bunx",
    "uv",
    "uvx",
    "poetry",
    "pdm",
    "pipenv",
    "hatch",
    "run",
    "cross-env",
    "bundle",
];
const INTERPRETERS: [&str; 17] = [
    "sh", "bash", "dash", "zsh", "source", ".", "python", "node", "tsx", "ts-node", "ruby", "perl",
    "php", "lua", "pwsh", "awk", "zx",
];
const PACKAGE_MANAGERS: [&str; 9] =
    ["npm", "pnpm", "yarn", "bun", "turbo", "nx", "run-s", "run-p", "npm-run-all"];
const TASK_RUNNERS: [(&str, &[&str]); 9] = [
    ("make", &["Makefile", "GNUmakefile", "makefile"]),
    ("just", &["justfile", "Justfile", ".justfile"]),
    ("task", &["Taskfile.yml", "Taskfile.yaml"]),
    ("rake", &["Rakefile"]),
    ("mage", &["magefile.go"]),
    ("invoke", &["tasks.py"]),
    ("mvn", &["pom.xml"]),
    ("gradle", &["build.gradle", "build.gradle.kts"]),
    ("gradlew", &["build.gradle", "build.gradle.kts"]),
];
const SETTINGS_OPTIONS: [&str; 10] = [
    "--config",
    "--config-file",
    "--rcfile",
    "--project",
    "--require",
    "--import",
    "--loader",
    "--file",
    "--makefile",
    "--setupFiles",
];
/// Bounds the work when scripts call scripts.
const MOST_COMMANDS: usize = 20_000;
/// How many folders are tried for a script whose own folder is a variable.
const MOST_PLACES_TRIED: usize = 20;

/// What the checks run.
#[derive(Default)]
pub(super) struct Reach {
    /// Without their leading folders, if a variable stood for those.
    files: BTreeSet<String>,
    folders: BTreeSet<String>,
    /// Run as `python -m`, so that a file of this name would take their place.
    modules: BTreeSet<String>,
    scripts: BTreeSet<String>,
    uses_make: bool,
}

impl Reach {
    pub(super) fn of(snapshot: &Snapshot, facts: &Facts) -> Result<Self> {
        let policy = facts.policy;
        let commands =
            facts.commands.iter().chain(policy.checks.values().map(|it| &it.value.command));
        let commands = commands
            .chain(policy.setup.iter().map(|it| &it.value))
            .chain(&policy.fixes.after.value);
        let ahead = commands.map(|text| (String::new(), text.clone())).collect();
        let mut reader = Reader { snapshot, reach: Self::default(), ahead, read: BTreeSet::new() };
        let mut budget = MOST_COMMANDS;
        while let Some((mut folder, text)) = reader.ahead.pop() {
            for command in possible_commands(&text).iter().take(budget) {
                budget -= 1;
                reader.command(command, &mut folder)?;
            }
        }
        Ok(reader.reach)
    }

    pub(super) fn runs(&self, path: &RepoPath) -> bool {
        // A test that is run by name is judged as a test, so it may still grow.
        if paths::is_named_as_test(path) && Language::of(path).is_some() {
            return false;
        }
        let lower = Lowered::of(path);
        let text = path.to_str_lossy();
        let is_module = |module: &String| {
            ["py", "pyc"].iter().any(|extension| text == format!("{module}.{extension}"))
                || ["__main__", "__init__"].iter().any(|name| text == format!("{module}/{name}.py"))
        };
        self.files.iter().any(|file| lower.ends_with(file))
            || self.folders.iter().any(|folder| lower.is_under(&[folder]))
            || self.modules.iter().any(is_module)
            || (self.uses_make && lower.extension() == "mk")
            || lower.is_under(&["node_modules", "site-packages"])
    }

    /// A package manager also runs `preNAME` and `postNAME`.
    pub(super) fn runs_script(&self, name: &str) -> bool {
        let mut names =
            [Some(name), name.strip_prefix("pre"), name.strip_prefix("post")].into_iter().flatten();
        names.any(|name| {
            self.scripts.iter().any(|script| {
                script == name
                    || script.split_once('*').is_some_and(|(start, _)| name.starts_with(start))
            })
        })
    }
}

struct Reader<'a> {
    snapshot: &'a Snapshot,
    reach: Reach,
    /// Shell texts that are still to be read, each with the folder that it runs in.
    ahead: Vec<(String, String)>,
    read: BTreeSet<String>,
}

impl Reader<'_> {
    fn command(&mut self, command: &str, folder: &mut String) -> Result<()> {
        let words = command.trim().trim_start_matches(['@', '-', '+']).split_whitespace();
        let words: Vec<_> = words.map(|word| word.trim_matches(['"', '\''])).collect();
        let is_prefix = |word: &&str| {
            PREFIXES.contains(word)
                || word.contains('=')
                || word.starts_with(|c: char| c == '-' || c.is_ascii_digit())
        };
        let start = words.iter().position(|word| !is_prefix(word)).unwrap_or(words.len());
        let [program, arguments @ ..] = &words[start..] else { return Ok(()) };
        let name = program.rsplit('/').next().unwrap_or(program);
        let name = if name.to_lowercase().contains("python") { "python" } else { name };
        let value_of = |option: &str| {
            let joined = arguments.iter().find_map(|it| it.strip_prefix(option)?.strip_prefix('='));
            joined.or_else(|| arguments.windows(2).find(|it| it[0] == option).map(|it| it[1]))
        };
        let mut operands = arguments.iter().copied().filter(|word| !word.starts_with('-'));
        if program.contains('/') || looks_like_script(program) {
            self.file(program, folder)?;
        }
        for settings in SETTINGS_OPTIONS.iter().filter_map(|option| value_of(option)) {
            self.file(settings, folder)?;
        }
        match (name, arguments) {
            ("cd", [target, ..]) => *folder = joined(folder, target),
            ("include" | "sinclude", _) => operands.try_for_each(|it| self.file(it, folder))?,
            ("go", ["run", ..]) => match operands.nth(1).map(tail_of) {
                Some(file) if file.ends_with(".go") => self.file(file, folder)?,
                target => self.reach.folders.extend(target.map(str::to_lowercase)),
            },
            ("cargo", ["xtask", ..]) => drop(self.reach.folders.insert("xtask".to_owned())),
            ("pytest" | "eslint" | "jest" | "vitest" | "golangci-lint", _) => {
                value_of("-c").map(|settings| self.file(settings, folder)).transpose()?;
            }
            ("sh" | "bash", [option, text @ ..])
                if option.starts_with('-') && option.ends_with('c') =>
            {
                self.ahead.push((folder.clone(), text.join(" ")));
            }
            ("python", _) if value_of("-m").is_some() => {
                self.reach
                    .modules
                    .extend(value_of("-m").map(|it| joined(folder, &it.replace('.', "/"))));
            }
            (_, ["-n" | "-c" | "--check" | "-l" | "-e", ..])
                if INTERPRETERS.contains(&name) && name != "bash" && name != "sh" => {}
            ("sh" | "bash", ["-n", ..]) => {}
            _ if INTERPRETERS.contains(&name)
                || (name == "deno" && arguments.first() == Some(&"run")) =>
            {
                let script = operands.find(|word| !matches!(*word, "run" | "pipefail"));
                script.map(|script| self.file(script, folder)).transpose()?;
            }
            _ if PACKAGE_MANAGERS.contains(&name) => {
                let inner = ["--prefix", "-C", "--dir", "--cwd"].into_iter().find_map(value_of);
                self.reach
                    .scripts
                    .extend(operands.map(|it| if it == "t" { "test" } else { it }.to_owned()));
                self.package_scripts(&joined(folder, inner.unwrap_or("")))?;
            }
            _ => {
                let name = if name == "MAKE" { "make" } else { name };
                self.reach.uses_make |= name == "make";
                let files = TASK_RUNNERS.iter().filter(|(runner, _)| *runner == name);
                for (_, files) in files {
                    let folder = joined(folder, value_of("-C").unwrap_or(""));
                    for file in files.iter().copied().chain(value_of("-f")) {
                        self.file(file, &folder)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// Notes a file that is run. If it is made of shell commands, they are read in turn.
    fn file(&mut self, word: &str, folder: &str) -> Result<()> {
        let tail = tail_of(word);
        let path = joined(folder, tail);
        if tail.is_empty() || !self.read.insert(path.clone()) {
            return Ok(());
        }
        self.reach.files.insert(tail.to_owned());
        // `$(dirname "$0")/lib.sh` is beside a script that was read before.
        let is_placed_by_a_variable = word.starts_with(['/', '$']);
        let earlier = self.read.iter().take_while(|_| is_placed_by_a_variable);
        let beside = earlier.filter_map(|script| Some(joined(script.rsplit_once('/')?.0, tail)));
        let beside: Vec<_> = beside.take(MOST_PLACES_TRIED).collect();
        for path in std::iter::once(path).chain(beside) {
            let is_shell = Language::of(&path).is_none()
                && !path.ends_with(".json")
                && !path.ends_with(".toml");
            if let Some(text) = self.text(&path)?.filter(|_| is_shell) {
                self.ahead.push((folder.to_owned(), text));
            }
        }
        Ok(())
    }

    fn package_scripts(&mut self, folder: &str) -> Result<()> {
        let manifest = joined(folder, "package.json");
        let text = self.text(&manifest)?.unwrap_or_default();
        for (key, value) in manifests::settings(&manifest, &text).unwrap_or_default() {
            if let (Some(name), Some(command)) = (manifests::script_name(&key), value.as_str())
                && self.reach.runs_script(name)
                && self.read.insert(format!("{manifest}#{name}"))
            {
                self.ahead.push((folder.to_owned(), command.to_owned()));
            }
        }
        Ok(())
    }

    fn text(&self, path: &str) -> Result<Option<String>> {
        let Ok(path) = RepoPath::parse(path) else { return Ok(None) };
        let entry = self.snapshot.resolve(&path)?.filter(|entry| entry.mode.is_file());
        entry.map(|entry| text_of(self.snapshot, &entry.id)).transpose()
    }
}

/// `uv run check.py` names a script with no interpreter before it.
fn looks_like_script(word: &str) -> bool {
    [".py", ".sh", ".js", ".mjs", ".ts"].iter().any(|extension| word.ends_with(extension))
}

/// The part of a path that is spelled out: what follows its last variable, `.` or `..`.
fn tail_of(word: &str) -> &str {
    let mut tail = word;
    let mut end = 0;
    for part in word.split_inclusive('/') {
        end += part.len();
        if part.contains('$') || matches!(part, "/" | "./" | "../" | "." | "..") {
            tail = &word[end..];
        }
    }
    tail.trim_end_matches('/')
}

fn joined(folder: &str, path: &str) -> String {
    let path = if path.starts_with("..") || path.contains('$') {
        tail_of(path).to_owned()
    } else {
        format!("{folder}/{}", tail_of(path))
    };
    path.trim_matches('/').to_owned()
}
