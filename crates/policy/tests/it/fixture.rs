//! Policies from text held in memory.

use shepherd_policy::{Files, Location, Policy, ReadError, Resolution, Sourced, resolve};

pub(crate) const CONFIG: &str = ".shepherd/config.yml";
pub(crate) const PERSONAL: &str = "~/.config/shepherd/lenses.yml";

/// Files by the name that their location prints as. The owner `offline` never answers.
struct Memory<'a>(&'a [(&'a str, &'a str)]);

impl Files for Memory<'_> {
    fn read(&self, location: &Location) -> Result<Option<Vec<u8>>, ReadError> {
        let name = location.to_string();
        if name.starts_with("github:offline/") {
            return Err(ReadError::Unreachable("no route".into()));
        }
        Ok(self.0.iter().find(|(path, _)| *path == name).map(|(_, text)| text.as_bytes().to_vec()))
    }

    fn list(&self, folder: &Location) -> Vec<String> {
        let above = if folder.path().is_empty() { String::new() } else { format!("{folder}/") };
        let names =
            self.0.iter().filter_map(|(path, _)| path.strip_prefix(&above)?.split('/').next());
        let paths = names.map(|name| format!("{above}{name}"));
        Vec::from_iter(std::collections::BTreeSet::from_iter(paths))
    }
}

pub(crate) fn resolution(files: &[(&str, &str)]) -> Resolution {
    resolve(&Memory(files), Some(&Location::Personal(PERSONAL.into())))
}

/// The policy of files that have no problem at all.
#[track_caller]
pub(crate) fn layered(files: &[(&str, &str)]) -> Policy {
    assert_eq!(problems_in(files), "");
    resolution(files).policy
}

#[track_caller]
pub(crate) fn policy(config: &str) -> Policy {
    layered(&[(CONFIG, config)])
}

pub(crate) fn problems_in(files: &[(&str, &str)]) -> String {
    let problems = resolution(files).problems();
    let lines = problems.iter().map(|it| format!("{:?} {it}\n  {}", it.severity, it.hint));
    lines.collect::<Vec<_>>().join("\n")
}

pub(crate) fn problems(config: &str) -> String {
    problems_in(&[(CONFIG, config)]).replace(CONFIG, "config")
}

pub(crate) fn shown(value: &Sourced<impl std::fmt::Display>) -> String {
    format!("{} from {}", value.value, value.source)
}
