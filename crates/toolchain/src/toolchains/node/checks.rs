//! `package.json` scripts and TypeScript projects.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;
use shepherd_code::shell::{Steps, possible_commands};
use shepherd_policy::Globs;
use shepherd_repo::{Result, Snapshot};
use shepherd_text::pattern;

use super::MANIFEST;
use crate::infer::{Folder, Implied, Project, Purpose, quote};

const TSCONFIG: &str = "tsconfig.json";
const TOUCHED: [&str; 13] = [
    "js", "jsx", "mjs", "cjs", "ts", "tsx", "mts", "cts", "vue", "svelte", "astro", MANIFEST,
    TSCONFIG,
];
const LINT_SCRIPTS: [&str; 3] = ["lint", "lint:check", "check:lint"];
const TYPE_SCRIPTS: [&str; 6] =
    ["typecheck", "type-check", "check-types", "check:types", "lint:types", "test:types"];

/// Any other option of a script runner might leave some package out.
const WHOLE_OPTIONS: [&str; 7] =
    ["--workspaces", "-ws", "--recursive", "-r", "--if-present", "--parallel", "--stream"];
const ESLINT_SETTINGS: [&str; 11] = [
    "eslint.config.js",
    "eslint.config.mjs",
    "eslint.config.cjs",
    "eslint.config.ts",
    "eslint.config.mts",
    ".eslintrc",
    ".eslintrc.js",
    ".eslintrc.cjs",
    ".eslintrc.json",
    ".eslintrc.yml",
    ".eslintrc.yaml",
];

/// A script that rewrites files, installs something or never ends is no check.
static UNFIT: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r#"--(fix|write|apply|apply-unsafe|watch)([\s"']|=true|$)|\b(prettier|tsc)\b[^&|;]* -w\b"#,
        r"|\b(npm|pnpm|yarn|bun|pip3?) (install|i|ci|add|dlx)\b|\b(curl|wget|pnpx|bunx)\b",
    ))
});
static NO_FILES: LazyLock<Regex> = LazyLock::new(|| pattern(r#""files"\s*:\s*\[\s*\]"#));
static REFERENCE: LazyLock<Regex> = LazyLock::new(|| pattern(r#""path"\s*:\s*"([^"]+)""#));

pub(super) fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let mut implied = Vec::new();
    let script = |folder: &Folder, names: &[&str]| script_command(project, folder, names);
    for (tool, purpose, names) in
        [("lint", Purpose::Static, &LINT_SCRIPTS[..]), ("test", Purpose::Test, &["test"])]
    {
        for folder in project.homes(&TOUCHED, |folder| Ok(script(folder, names)?.is_some()))? {
            implied.extend(script(&folder, names)?.map(|run| folder.implies(tool, purpose, run)));
        }
    }
    let is_typed = |folder: &Folder| {
        Ok(script(folder, &TYPE_SCRIPTS)?.is_some() || folder.has(project.trusted, TSCONFIG)?)
    };
    for folder in project.homes(&TOUCHED, is_typed)? {
        let command = script(&folder, &TYPE_SCRIPTS)?.map_or_else(|| tsc(project, &folder), Ok)?;
        implied.push(folder.implies("typecheck", Purpose::Static, command));
    }
    let mut apart = Vec::new();
    for inner in &implied {
        let covered = implied.iter().map(|outer| covers(project, outer, inner));
        if !covered.collect::<Result<Vec<_>>>()?.contains(&true) {
            apart.push(inner.clone());
        }
    }
    Ok(apart)
}

/// Whether the script of `outer` shows that it does all that `inner` would.
fn covers(project: &Project<'_>, outer: &Implied, inner: &Implied) -> Result<bool> {
    let files = project.trusted;
    // A script that the change edits is run by its text, which no other script would do.
    let script_of = |it: &Implied| match *Vec::from_iter(it.command.split(' ')) {
        [_, "run", name] => Some(name.to_owned()),
        _ => None,
    };
    let is_above = inner.folder.upwards().skip(1).any(|folder| folder == outer.folder);
    let (Some(outer_name), Some(name)) = (script_of(outer), script_of(inner)) else {
        return Ok(false);
    };
    if !is_above || outer.tool != inner.tool {
        return Ok(false);
    }
    let commands = |folder: &Folder, name: &str| -> Result<Vec<Vec<String>>> {
        let scripts = Scripts::of(files, folder)?;
        let texts = scripts.run_by(name).into_values().flat_map(possible_commands);
        let words = texts.map(|text| Vec::from_iter(text.split_whitespace().map(str::to_owned)));
        Ok(words.filter(|words| !words.is_empty()).collect())
    };
    let (wide, narrow) = (commands(&outer.folder, &outer_name)?, commands(&inner.folder, &name)?);
    let has = |words: &[String], any: &[&str]| words.iter().any(|it| any.contains(&it.as_str()));
    let is_limited = |words: &[String]| {
        words.iter().any(|word| word.starts_with('-') && !WHOLE_OPTIONS.contains(&word.as_str()))
    };
    let runs_it_everywhere = wide.iter().any(|words| {
        has(words, &["--workspaces", "-ws", "--recursive", "-r", "turbo", "lerna"])
            && has(words, &[&name])
            && !is_limited(words)
    });
    if runs_it_everywhere {
        return is_member(files, &outer.folder, &inner.folder);
    }
    // One linter under one set of rules reads the package either way.
    for folder in inner.folder.upwards().take_while(|folder| *folder != outer.folder) {
        if folder.has_any(files, &ESLINT_SETTINGS)?
            || manifest(files, &folder)?["eslintConfig"].is_object()
        {
            return Ok(false);
        }
    }
    let options = |words: &[String]| {
        let first = words.iter().position(|word| word.starts_with('-')).unwrap_or(words.len());
        words[first..].to_vec()
    };
    let is_done = |own: &Vec<String>| {
        wide.iter().any(|words| {
            own[0] == "eslint"
                && words.starts_with(&["eslint".to_owned(), ".".to_owned()])
                && options(words) == options(own)
        })
    };
    Ok(narrow.iter().all(is_done))
}

/// Whether the workspace at `root` lists `package`.
fn is_member(files: &Snapshot, root: &Folder, package: &Folder) -> Result<bool> {
    let pnpm: Value =
        serde_saphyr::from_str(&root.text(files, "pnpm-workspace.yaml")?).unwrap_or_default();
    let listed = &manifest(files, root)?["workspaces"];
    let lists = [&pnpm["packages"], listed, &listed["packages"]];
    let patterns = lists.iter().find_map(|list| list.as_array()).into_iter().flatten();
    let (left_out, taken): (Vec<_>, Vec<_>) =
        patterns.filter_map(Value::as_str).partition(|pattern| pattern.starts_with('!'));
    let own = format!("{}/{MANIFEST}", package.below(root));
    let matches = |patterns: Vec<&str>| {
        let folders = patterns.iter().map(|it| it.trim_start_matches('!').trim_start_matches("./"));
        let globs =
            Globs::new(folders.map(|it| format!("{}/{MANIFEST}", it.trim_end_matches('/'))));
        globs.ok().map(|globs| globs.matches(&own))
    };
    Ok(matches(taken) == Some(true) && matches(left_out) == Some(false))
}

/// How to run the first of the scripts `names` that is fit to be a check.
fn script_command(
    project: &Project<'_>,
    folder: &Folder,
    names: &[&str],
) -> Result<Option<String>> {
    let trusted = Scripts::of(project.trusted, folder)?;
    let is_fit = |name: &&&str| {
        let texts = trusted.run_by(name);
        let is_unfit = |text: &&str| UNFIT.is_match(text) || text.contains("no test specified");
        texts.contains_key(**name) && !texts.values().any(is_unfit)
    };
    let Some(name) = names.iter().find(is_fit) else { return Ok(None) };
    if Scripts::of(project.head, folder)?.run_by(name) == trusted.run_by(name) {
        return Ok(Some(format!("{} run {name}", manager(project.trusted, folder)?)));
    }
    // The package manager would run the change's version of the script.
    Ok(trusted.0.get(*name).map(|text| format!("{} && {text}", finding_tools(folder))))
}

/// Puts the installed packages' programs on `PATH`, as a package manager does for a script.
pub(super) fn finding_tools(folder: &Folder) -> String {
    let bins = (0..folder.upwards().count())
        .map(|depth| format!("$PWD/{}node_modules/.bin:", "../".repeat(depth)));
    format!("export PATH=\"{}$PATH\"", String::from_iter(bins))
}

fn tsc(project: &Project<'_>, folder: &Folder) -> Result<String> {
    let tsc = match manager(project.trusted, folder)? {
        "pnpm" => "pnpm exec tsc --noEmit",
        "yarn" => "yarn run tsc --noEmit",
        "bun" => "bun run tsc --noEmit",
        _ => "npm exec --offline --no -- tsc --noEmit",
    };
    // A file that only refers to other projects would pass without reading a line.
    let settings = folder.text(project.trusted, TSCONFIG)?;
    let parts = REFERENCE.captures_iter(&settings).filter(|_| NO_FILES.is_match(&settings));
    let parts: Vec<_> = parts.map(|part| format!("{tsc} -p {}", quote(&part[1]))).collect();
    Ok(if parts.is_empty() { tsc.to_owned() } else { parts.join(" && ") })
}

pub(super) fn manager(files: &Snapshot, package: &Folder) -> Result<&'static str> {
    const MANAGERS: [(&str, &[&str]); 4] = [
        ("pnpm", &["pnpm-lock.yaml", "pnpm-workspace.yaml"]),
        ("yarn", &["yarn.lock"]),
        ("bun", &["bun.lock", "bun.lockb"]),
        ("npm", &["package-lock.json"]),
    ];
    for folder in package.upwards() {
        let manifest = manifest(files, &folder)?;
        let declared = manifest["packageManager"].as_str().and_then(|text| text.split('@').next());
        for (name, marks) in MANAGERS {
            if declared == Some(name) || (declared.is_none() && folder.has_any(files, marks)?) {
                return Ok(name);
            }
        }
    }
    Ok("npm")
}

pub(super) fn manifest(files: &Snapshot, folder: &Folder) -> Result<Value> {
    Ok(serde_json::from_str(&folder.text(files, MANIFEST)?).unwrap_or_default())
}

pub(crate) struct Scripts(BTreeMap<String, String>);

impl Scripts {
    pub(crate) fn of(files: &Snapshot, folder: &Folder) -> Result<Self> {
        let manifest = manifest(files, folder)?;
        let scripts = manifest["scripts"].as_object().into_iter().flatten();
        let texts = scripts.filter_map(|(name, text)| Some((name.clone(), text.as_str()?.into())));
        Ok(Self(texts.collect()))
    }

    /// The steps of `source`, run in `folder`, with those of the scripts that it calls.
    pub(crate) fn steps(&self, source: &str, folder: &Folder, callers: &[&str]) -> Option<Steps> {
        const DEEPEST: usize = 4;
        Steps::of(source, &|words| {
            let words =
                Vec::from_iter(words.iter().copied().filter(|it| !["-s", "--silent"].contains(it)));
            let (name, arguments) = match &words[..] {
                ["npm" | "pnpm" | "yarn" | "bun", "run", name, rest @ ..]
                | ["npm", name @ "test", rest @ ..]
                | ["pnpm" | "yarn", name, rest @ ..] => (*name, rest),
                _ => return None,
            };
            // Without `--`, an option may be the package manager's own.
            let arguments = match arguments {
                [] => String::new(),
                ["--", rest @ ..] => rest.iter().flat_map(|word| [" ", word]).collect(),
                _ => return None,
            };
            if callers.len() == DEEPEST || callers.contains(&name) || !self.0.contains_key(name) {
                return None;
            }
            let callers = [callers, &[name]].concat();
            let keys = [format!("pre{name}"), name.to_owned(), format!("post{name}")];
            let parts = keys.iter().zip(["", &arguments, ""]).filter_map(|(key, arguments)| {
                Some(self.steps(&format!("{}{arguments}", self.0.get(key)?), folder, &callers))
            });
            Some(Steps::in_turn(&finding_tools(folder), parts.collect::<Option<_>>()?))
        })
    }

    /// The text of each script that `command` may run.
    pub(crate) fn called_by(&self, command: &str) -> Vec<&str> {
        let named = self.0.keys().filter(|name| calls(command, name));
        named.flat_map(|name| self.run_by(name).into_values()).collect()
    }

    /// Whether the command `outer` runs a script that does all that the command `inner` does.
    pub(crate) fn includes(&self, outer: &str, inner: &str) -> bool {
        let done_by = |command: &str| {
            let texts = self.called_by(command).into_iter();
            let commands = texts.chain([command]).flat_map(possible_commands);
            let own = commands.filter(|text| !self.0.keys().any(|name| calls(text, name)));
            let words = own.map(|it| Vec::from_iter(it.split_whitespace().map(str::to_owned)));
            Vec::from_iter(words.filter(|words| !words.is_empty()))
        };
        let (outer, inner) = (done_by(outer), done_by(inner));
        // `pnpm exec tsc --noEmit` ends with the script's `tsc --noEmit`.
        !inner.is_empty() && inner.iter().all(|own| outer.iter().any(|it| own.ends_with(it)))
    }

    /// The script `name`, its hooks, and the scripts that those may call.
    fn run_by(&self, name: &str) -> BTreeMap<&str, &str> {
        let mut found = BTreeMap::new();
        let mut pending = vec![name];
        while let Some(name) = pending.pop() {
            for key in [name.to_owned(), format!("pre{name}"), format!("post{name}")] {
                let Some((key, text)) = self.0.get_key_value(&key) else { continue };
                if found.insert(key.as_str(), text.as_str()).is_none() {
                    let others = self.0.keys().map(String::as_str);
                    pending.extend(others.filter(|other| calls(text, other)));
                }
            }
        }
        found
    }
}

/// Whether `text` hands `script` to a script runner, by name or as `lint:*`.
fn calls(text: &str, script: &str) -> bool {
    const RUNNERS: [&str; 9] =
        ["npm", "pnpm", "yarn", "bun", "node", "run-s", "run-p", "npm-run-all", "concurrently"];
    possible_commands(text).iter().any(|command| {
        let words = command.split([' ', '"', '\'']).skip_while(|word| !RUNNERS.contains(word));
        words.map(|word| word.trim_start_matches("npm:")).any(|word| match word.split_once('*') {
            Some((start, _)) => !start.is_empty() && script.starts_with(start),
            None => word == script,
        })
    })
}
