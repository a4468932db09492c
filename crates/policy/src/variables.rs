//! Reads a check's `env`.

use std::collections::BTreeMap;

use crate::Source;
use crate::fields::Field;
use crate::problem::Problems;
use crate::yaml::Value;

/// The shell sets these itself, and most cannot be changed.
const OF_THE_SHELL: [&str; 7] =
    ["BASHOPTS", "BASH_VERSINFO", "EUID", "PPID", "PWD", "SHELLOPTS", "UID"];
/// By these the hooks find where to record tests.
const OF_THE_HOOKS: &str = "SHEPHERD_TEST_";
const HOW: &str = "write one variable a line, such as `TZ: UTC`";

/// A mapping, or a list of `NAME=value` as in Compose files. Numbers and booleans keep their spelling.
pub(crate) fn read(field: &Field, problems: &mut Problems) -> BTreeMap<String, String> {
    let mut env = BTreeMap::new();
    let mut set = |name: &str, value: &str, at: &Source, problems: &mut Problems| {
        if is_settable(name, at, problems) {
            warn_of_expansion(name, value, at, problems);
            if env.insert(name.to_owned(), value.to_owned()).is_some() {
                problems.error(at, format!("`{name}` is set twice"), "remove one");
            }
        }
    };
    for item in field.items() {
        if let Value::Text(text) = &item.node.value
            && let Some((name, value)) = text.split_once('=')
        {
            // A shell would take the quotes off, or see several variables, and Compose would not.
            if value.starts_with(['"', '\'']) || value.contains(char::is_whitespace) {
                let message = format!("it is unclear where the value of `{name}` starts and ends");
                problems.error(&item.node.source, message, HOW);
            } else {
                set(name, value, &item.node.source, problems);
            }
        } else if !item.is_map() {
            item.mismatch::<()>("a mapping", HOW, problems);
        }
        for (entry, value) in item.entries() {
            match &value.node.value {
                Value::Text(text) => set(&entry.key, text, &entry.key_source, problems),
                Value::Null => problems.error(
                    &entry.key_source,
                    format!("`{}` has no value", value.path),
                    "write `''` for an empty one; none is taken from your own environment",
                ),
                _ => drop(value.mismatch::<()>("text", "put it in quotes", problems)),
            }
        }
    }
    env
}

/// Whether a check's `env` may not set `name`.
pub fn is_reserved_variable(name: &str) -> bool {
    OF_THE_SHELL.contains(&name) || name.starts_with(OF_THE_HOOKS)
}

fn is_settable(name: &str, at: &Source, problems: &mut Problems) -> bool {
    if name.is_empty()
        || name.starts_with(|c: char| c.is_ascii_digit())
        || !name.chars().all(is_in_name)
    {
        let hint = "use letters, digits and `_`, and no digit first";
        problems.error(at, format!("`{name}` cannot be a variable's name"), hint);
    } else if is_reserved_variable(name) {
        let owner = if name.starts_with(OF_THE_HOOKS) { "shepherd" } else { "the shell" };
        problems.error(at, format!("{owner} sets `{name}` itself"), "remove it");
    } else {
        return true;
    }
    false
}

/// `pa$word` is meant as written. `$HOME/bin:$PATH` is not.
fn warn_of_expansion(name: &str, value: &str, at: &Source, problems: &mut Problems) {
    let looks_like_one = |after: &str| {
        let word = after.split(|c| !is_in_name(c)).next().unwrap_or_default();
        after.starts_with('{') || [name, "HOME", "PATH", "PWD", "TMPDIR"].contains(&word)
    };
    if value.split('$').skip(1).any(looks_like_one) {
        let hint = format!("to build on other variables, start the command with `export {name}=…`");
        problems.warn(at, format!("the `$` in `{name}` is taken as written"), hint);
    }
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}
