//! Variables that a command asks for and does not get.

use std::collections::BTreeSet;
use std::fs;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_exec::{Sight, variable};
use shepherd_text::pattern;

use super::{Cause, Evidence, Machine};
use crate::complaints::mentions;
use crate::plan::Planned;

/// Every shell sets these for itself.
const SHELLS_OWN: [&str; 3] = ["PWD", "OLDPWD", "SHLVL"];
const MOST_FILES: usize = 20;
const LARGEST_FILE: u64 = 1 << 20;

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b[A-Z][A-Z0-9_]{2,}\b"));
static SAID_TO_BE_UNSET: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b([A-Z][A-Z0-9_]{2,})\W{0,2} (?:unbound variable|parameter (?:null or )?not set",
        r"|(?:env\w* (?:var\w* )?)?(?:is not set|not set|is unset|must be set))",
        r"|(?i:env(?:ironment)? var(?:iable)?):? \W?([A-Z][A-Z0-9_]{2,})\b",
    ))
});
/// A look-up in source code or in a shell command.
static READ: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r#"(?:(?i:env\w*)(?:(?:\.|::)\w+)?!?[\[(]\s*["']|\benv\.|\$\{?)([A-Z][A-Z0-9_]{2,})\b"#)
});

pub(super) fn lacking(check: &Planned, lines: &[&str], machine: &Machine) -> Vec<Evidence> {
    let given = machine.sandbox.as_ref().map_or(machine.variables, |it| it.variables);
    let script = check.script();
    let is_lacking = |name: &str| {
        variable(given, name).is_none()
            && !SHELLS_OWN.contains(&name)
            && !script.contains(&format!("{name}="))
    };
    let in_dotenv = hidden_dotenv(machine);
    let withheld = |name: &str| match variable(machine.variables, name) {
        _ if !is_lacking(name) => None,
        Some(_) => Some(Cause::DroppedVariable(name.to_owned())),
        None => in_dotenv.contains(name).then(|| Cause::SecretFile(".env".into())),
    };

    let mut found = Vec::new();
    for line in lines {
        let named = NAME.find_iter(line).filter_map(|name| withheld(name.as_str()));
        let unset = SAID_TO_BE_UNSET.captures_iter(line).map(|said| said.extract::<1>().1[0]);
        let unset = unset.filter(|name| is_lacking(name) && withheld(name).is_none());
        let causes = named.chain(unset.map(|name| Cause::UnsetVariable(name.to_owned())));
        found.extend(causes.map(|cause| cause.shown_by(line)));
    }
    if found.is_empty() {
        // The failure may only say that a value is undefined, so look at the code that it names.
        let texts = files_named(lines, machine).into_iter().chain([check.command.clone()]);
        for text in texts {
            let causes = READ.captures_iter(&text).filter_map(|read| withheld(&read[1]));
            found.extend(causes.map(|cause| Evidence { cause, line: None }));
        }
    }
    found
}

/// The names in the project's `.env`, if the sandbox hides it.
fn hidden_dotenv(machine: &Machine) -> BTreeSet<String> {
    let path = machine.root.join(".env");
    let is_hidden = machine.sandbox.as_ref().is_some_and(|it| (it.sight)(&path) == Sight::Hidden);
    let text = is_hidden.then(|| text_of(".env", machine)).flatten().unwrap_or_default();
    let names = text.lines().filter_map(|line| Some(line.split_once('=')?.0));
    names.map(|name| name.trim_start_matches("export ").trim().to_owned()).collect()
}

fn files_named(lines: &[&str], machine: &Machine) -> Vec<String> {
    let paths: BTreeSet<_> = lines.iter().flat_map(|it| mentions(it)).map(|it| it.0).collect();
    // A library reads many variables that it can do without.
    let is_own = |path: &&String| !path.contains("node_modules/") && !path.contains("-packages/");
    paths.iter().filter(is_own).filter_map(|it| text_of(it, machine)).take(MOST_FILES).collect()
}

fn text_of(path: &str, machine: &Machine) -> Option<String> {
    let real = machine.root.join(path).canonicalize().ok()?;
    let is_fit = real.metadata().is_ok_and(|file| file.is_file() && file.len() <= LARGEST_FILE);
    (is_fit && real.starts_with(machine.root)).then(|| fs::read_to_string(real).ok()).flatten()
}
