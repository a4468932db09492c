//! Reads each lockfile's format into packages.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};
use shepherd_text::pattern;

use super::Lock;

type Package = (String, String);

const MAX_KEY_BYTES: usize = 400;
/// Objects that say more of the package which holds them.
const DETAILS: [&str; 3] = ["state", "locked", "original"];

/// A line that names a package and its version, with its hash after them.
static ONE_A_LINE: LazyLock<[(&str, Regex); 4]> = LazyLock::new(|| {
    [
        (".sum", r"^(\S+) (v[^\s/]+)(.*)"),
        ("Gemfile.lock", r"^(?:  |    )([\w.-]+) \((\d[^)\s]*)\)(.*)"),
        ("gradle.lockfile", r"^([^#:=]+:[^:=]+):([^=]+)(=.*)"),
        ("mix.lock", r#"^\s*"([^"]+)": \{:hex, [^,]+, "([^"]+)"(.*)"#),
    ]
    .map(|(ending, source)| (ending, pattern(source)))
});

/// Whatever no format accounts for is kept line by line.
pub(super) fn read(file_name: &str, text: &str) -> Lock {
    let mut lock = Lock::default();
    if let Some((_, line)) = ONE_A_LINE.iter().find(|(ending, _)| file_name.ends_with(ending)) {
        one_a_line(text, line, &mut lock);
    } else if file_name.ends_with(".hcl")
        || (file_name == "yarn.lock" && !text.contains("\n__metadata:"))
    {
        blocks(text, &mut lock);
    } else if let Some(Value::Object(top)) = structured(file_name, text) {
        top.iter().for_each(|(key, value)| walk(key, key, value, None, &mut lock));
    }
    attach_hashes(&mut lock);
    if lock.packages.is_empty() {
        lock.rest = text.lines().map(|line| (String::new(), line.trim().to_owned())).collect();
    }
    lock
}

/// Poetry 1 lists each package's files at the end.
fn attach_hashes(lock: &mut Lock) {
    for (key, value) in std::mem::take(&mut lock.rest) {
        let name = key.strip_prefix("metadata.files.").and_then(|it| it.rsplit_once('.'));
        let owner = |name: &str| Some((name.to_owned(), lock.versions(name).next()?.0.clone()));
        match name.and_then(|(name, field)| Some((owner(name)?, field))) {
            Some((package, field)) => lock.add(Some(&package), field, &value),
            None => lock.add(None, &key, &value),
        }
    }
}

fn structured(file_name: &str, text: &str) -> Option<Value> {
    if ["Cargo.lock", "pdm.lock", "poetry.lock", "uv.lock"].contains(&file_name) {
        return toml::from_str(text).ok();
    }
    // Bun's JSON has trailing commas, which YAML allows.
    let as_yaml = || {
        let budget = serde_saphyr::budget! { max_nodes: 5_000_000, max_events: 10_000_000 };
        let options = serde_saphyr::options! { strict_booleans: true, budget: budget };
        serde_saphyr::from_str_with_options(text, options).ok()
    };
    serde_json::from_str(text).ok().or_else(as_yaml)
}

/// `path` holds the keys from the nearest package, or else from the top, and `key` is the last.
fn walk(key: &str, path: &str, value: &Value, package: Option<&Package>, lock: &mut Lock) {
    // Each value below stores a copy of the path.
    let path = &path[..path.floor_char_boundary(MAX_KEY_BYTES)];
    match value {
        Value::Object(fields) => {
            let own = package_of(key, fields)
                .filter(|(name, version)| name.len() + version.len() < MAX_KEY_BYTES);
            if let Some(own) = &own {
                lock.packages.entry(own.clone()).or_default();
            }
            for (key, value) in fields {
                let path = if own.is_some() { key.clone() } else { format!("{path}.{key}") };
                walk(key, &path, value, own.as_ref().or(package), lock);
            }
        }
        Value::Array(items) => {
            // Bun lists `name@version`, the registry, the metadata and the hash.
            let is_entry = package.is_none() && path.starts_with("packages.");
            let own =
                items.first().and_then(Value::as_str).filter(|_| is_entry).and_then(split_at_sign);
            let path = if own.is_some() { "entry" } else { path };
            items.iter().for_each(|it| walk("", path, it, own.as_ref().or(package), lock));
        }
        Value::String(text) => lock.add(package, path, text),
        other => lock.add(package, path, &other.to_string()),
    }
}

fn package_of(key: &str, fields: &Map<String, Value>) -> Option<Package> {
    if DETAILS.contains(&key) {
        return None;
    }
    let text = |key: &str| {
        let nested = DETAILS.iter().filter_map(|detail| fields.get(*detail)?.get(key));
        fields.get(key).into_iter().chain(nested).find_map(Value::as_str)
    };
    let exact = |key| {
        text(key)
            .map(|it| it.trim_start_matches("=="))
            .filter(|it| it.starts_with(char::is_alphanumeric) && !it.contains("://"))
    };
    let Some(version) = ["version", "resolved", "rev", "revision"].into_iter().find_map(exact)
    else {
        // pnpm 7 writes `/name/1.0.0_peers`.
        let old = key.strip_prefix('/').and_then(|it| it.rsplit_once('/'));
        let old = old.filter(|(_, version)| version.starts_with(|c: char| c.is_ascii_digit()));
        let old = old.map(|(name, version)| (name.to_owned(), without_peers(version)));
        return old.or_else(|| split_at_sign(key));
    };
    let from_key = || {
        let key = key.rsplit("node_modules/").next().unwrap_or(key);
        split_at_sign(key).map_or(key.to_owned(), |(name, _)| name)
    };
    let name = text("name").or(text("identity")).map_or_else(from_key, str::to_owned);
    Some((name, without_peers(version)))
}

/// `name@version`, in which the name may start with `@`.
fn split_at_sign(key: &str) -> Option<Package> {
    let key = key.trim_start_matches(['/', '"']);
    let at = key.get(1..)?.find('@').filter(|at| !key[..=*at].ends_with('/'))? + 1;
    Some((key[..at].to_owned(), without_peers(&key[at + 1..])))
}

/// pnpm writes `1.0.0(react@18.2.0)`.
fn without_peers(version: &str) -> String {
    version.split(['(', '_']).next().unwrap_or(version).to_owned()
}

fn one_a_line(text: &str, pattern: &Regex, lock: &mut Lock) {
    // Bundler lists gems under the `remote:` that serves them, and a gem's needs under the gem.
    let (mut remote, mut last) = (None, None);
    for line in text.lines() {
        if let Some((_, [name, version, rest])) = pattern.captures(line).map(|it| it.extract()) {
            let package = last.insert((name.to_owned(), version.to_owned()));
            lock.add(Some(package), "entry", rest.trim());
            remote.iter().for_each(|remote: &&str| lock.add(Some(package), "remote", remote));
        } else if line.starts_with("      ") {
            lock.add(last.as_ref(), "needs", line.trim());
        } else {
            remote = line.strip_prefix("  remote: ").or(remote).filter(|_| line.starts_with(' '));
            lock.add(None, "", line.trim());
        }
    }
}

/// Yarn 1 and Terraform: a heading, and indented lines of which one is the version.
fn blocks(text: &str, lock: &mut Lock) {
    let lines: Vec<_> =
        text.lines().filter(|line| !matches!(line.trim(), "" | "}" | "]")).collect();
    for block in lines.chunk_by(|_, next| next.starts_with(char::is_whitespace)) {
        let Some((heading, rest)) = block.split_first() else { continue };
        let plain = |text: &str| text.trim_matches([' ', '=', '"', ',', '{', ':']).to_owned();
        let field = |line: &&str| {
            let (key, value) = line.trim().split_once(' ').unwrap_or(("entry", line));
            (plain(key), plain(value))
        };
        let fields: Vec<_> = rest.iter().map(field).collect();
        let name = split_at_sign(heading)
            .map_or(plain(heading.trim_start_matches("provider ")), |it| it.0);
        let package =
            fields.iter().find(|(key, _)| key == "version").map(|it| (name, it.1.clone()));
        lock.add(package.as_ref(), "for", &plain(heading));
        fields.iter().for_each(|(key, value)| lock.add(package.as_ref(), key, value));
    }
}
