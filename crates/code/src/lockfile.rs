//! What a change does to a lockfile: the packages that it adds, removes and changes.
//!
//! Every value in the file is either a package's or listed by itself, so no edit goes unshown but
//! one to a hash or an address that follows from a new version.

mod formats;
#[cfg(test)]
mod fuzz;
mod sources;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use shepherd_text::shorten;

pub use self::sources::Alarm;
use crate::Versions;
use crate::skip::is_lockfile;

const MAX_VALUE_CHARS: usize = 400;

/// Values by the keys that lead to them, such as `dist.url`.
type Fields = BTreeSet<(String, String)>;

#[derive(Default)]
struct Lock {
    /// By name and version.
    packages: BTreeMap<(String, String), Fields>,
    /// What belongs to no package.
    rest: Fields,
}

/// One lockfile before and after a change.
pub struct LockChange {
    old: Lock,
    new: Lock,
}

/// The name and version of each package in a lockfile.
pub fn packages(file_name: &str, text: &str) -> Vec<(String, String)> {
    formats::read(file_name, text).packages.into_keys().collect()
}

impl LockChange {
    /// `None` for any other file. A side that cannot be parsed has no packages.
    pub fn of(versions: &Versions) -> Option<Self> {
        let name = versions.file.path.file_name();
        is_lockfile(&name).then(|| Self::between(&name, &versions.old, &versions.new))
    }

    fn between(file_name: &str, old: &str, new: &str) -> Self {
        Self { old: formats::read(file_name, old), new: formats::read(file_name, new) }
    }

    /// A line for each package that differs. `None` if no package was found, and the file is to be
    /// read as text.
    pub fn summary(&self) -> Option<Vec<String>> {
        let Self { old, new } = self;
        if new.packages.is_empty() && (old.packages.is_empty() || !new.rest.is_empty()) {
            return None;
        }
        let mut rows = Vec::new();
        for name in
            BTreeSet::from_iter(old.packages.keys().chain(new.packages.keys()).map(|it| &it.0))
        {
            let only_in = |one: &'_ Lock, other: &Lock| -> Vec<String> {
                let versions = one.versions(name).map(|(version, _)| version.clone());
                versions
                    .filter(|it| other.versions(name).all(|(version, _)| version != it))
                    .collect()
            };
            let (gone, come) = (only_in(old, new).join(", "), only_in(new, old).join(", "));
            match (gone.is_empty(), come.is_empty()) {
                (true, true) => {}
                (true, false) => rows.push(format!("added {name} {come}")),
                (false, true) => rows.push(format!("removed {name} {gone}")),
                (false, false) => rows.push(format!("changed {name} from {gone} to {come}")),
            }
            for (version, fields) in new.versions(name) {
                match old.packages.get(&(name.clone(), version.clone())) {
                    Some(before) if before == fields => {}
                    Some(before) => {
                        rows.push(format!("changed {name} {version}, at the same version:"));
                        rows.extend(differences(before, fields));
                    }
                    None => rows.extend(remarks(name, version, fields, old)),
                }
            }
        }
        if old.rest != new.rest {
            rows.push("other changes:".to_owned());
            rows.extend(differences(&old.rest, &new.rest));
        }
        Some(rows)
    }

    /// What a person should look at, whatever reviewers say.
    pub fn alarms(&self) -> Vec<Alarm> {
        sources::alarms(&self.old, &self.new)
    }
}

impl Lock {
    fn versions<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a String, &'a Fields)> {
        let from = self.packages.range((name.to_owned(), String::new())..);
        from.take_while(move |((it, _), _)| it == name)
            .map(|((_, version), fields)| (version, fields))
    }

    fn add(&mut self, package: Option<&(String, String)>, key: &str, value: &str) {
        let fields =
            package.map_or(&mut self.rest, |it| self.packages.entry(it.clone()).or_default());
        fields.insert((key.to_owned(), value.to_owned()));
    }
}

fn differences(old: &Fields, new: &Fields) -> Vec<String> {
    let removed = old.difference(new).map(|field| row('-', field));
    removed.chain(new.difference(old).map(|field| row('+', field))).collect()
}

fn row(sign: char, (key, value): &(String, String)) -> String {
    let colon = if key.is_empty() { "" } else { ": " };
    format!("  {sign} {key}{colon}{}", shorten(value, MAX_VALUE_CHARS))
}

/// What is worth saying of a new version: an unusual source, and that installing it runs code.
fn remarks(name: &str, version: &str, fields: &Fields, old: &Lock) -> Vec<String> {
    let is_new = |field: &&(String, String)| old.versions(name).all(|(_, it)| !it.contains(*field));
    let runs_code =
        |key: &str| ["hasInstallScript", "requiresBuild", "autoload.files"].contains(&key);
    let notable = fields
        .iter()
        .filter(is_new)
        .filter(|field| runs_code(&field.0) || sources::is_unusual(name, version, field));
    notable.take(5).map(|field| row('+', field)).collect()
}
