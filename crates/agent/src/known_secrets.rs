//! The contents of secret files that a command can reach, so that they are masked however they
//! are printed. Git holds every version that was committed, and some sandboxes hide no file.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use shepherd_exec::Environment;
use shepherd_model::Cancel;
use shepherd_repo::{Error, Repository};
use shepherd_secrets::{Masker, is_credential_variable, is_secret_file, mask_secret_file};

use crate::agent::Shared;
use crate::edit::text_file::TextFile;
use crate::threads::unless_cancelled;

/// Shorter text, such as `}`, would be found in any output.
const SHORTEST: usize = 8;
/// Bounds the search of a long history.
const MAX_COMMITS: usize = 1_000;
const MAX_VERSIONS: usize = 200;
const MAX_FILE_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct KnownSecrets {
    /// Masked where a command prints one as a line of its own.
    lines: HashSet<String>,
    /// Masked anywhere, in the output of any tool.
    values: BTreeSet<String>,
    /// Cleared for each turn, since the user may have committed meanwhile.
    pub has_read_history: bool,
}

impl KnownSecrets {
    pub(crate) fn add(&mut self, file: &[u8]) {
        let Some(TextFile { text, .. }) = TextFile::decode(file) else { return };
        let lines = || text.lines().map(str::trim).filter(|line| line.len() >= SHORTEST);
        self.lines.extend(lines().map(str::to_owned));
        self.values.extend(lines().filter_map(credential_in).map(str::to_owned));
    }

    /// Masks each line of `text` that is a secret file's, with or without a number or sign before it.
    pub(crate) fn mask_lines(&self, text: &str) -> String {
        let mask = |line: &str| {
            let unnumbered = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit());
            let quoted = [line, unnumbered.trim_start_matches([':', '-', '+', '<', '>', '\t'])]
                .into_iter()
                .find(|quoted| self.lines.contains(quoted.trim()))
                .unwrap_or_default();
            [&line[..line.len() - quoted.len()], &mask_secret_file(quoted)].concat()
        };
        text.split_inclusive('\n').map(mask).collect()
    }
}

/// The value in `NAME=value` or `"name": "value"`, if the name promises a credential. A plain word,
/// a path or an address is left out: masking `postgres` everywhere would garble the project.
fn credential_in(line: &str) -> Option<&str> {
    let (name, value) = line.trim_start_matches(['#', '{', ' ']).split_once(['=', ':'])?;
    let name = name.trim_start_matches("export ").trim().trim_matches('"');
    let value = match value.trim_start().split_at_checked(1) {
        Some((quote @ ("\"" | "'"), rest)) => rest.split(quote).next()?,
        _ => value.split_whitespace().next()?,
    };
    let is_ordinary = value.chars().all(|c| c.is_ascii_lowercase() || c == '_')
        || value.chars().all(|c| c.is_ascii_digit())
        || value.starts_with(['$', '/', '.', '~'])
        || value.contains("://");
    (is_credential_variable(name) && value.len() >= SHORTEST && !is_ordinary).then_some(value)
}

impl Shared {
    /// Masks credentials by their shape, and the values known from secret files.
    pub(crate) fn mask(&self, text: &str) -> String {
        let (masked, known) = (self.masker.mask(text), self.known_secrets.lock());
        if known.values.is_empty() {
            return masked.into_owned();
        }
        Masker::new(&known.values).mask(&masked).into_owned()
    }

    /// Reads the committed secret files, once a turn. Nothing may run if this fails, or if `cancel`
    /// cuts it short: a command can print what we failed to read.
    pub(crate) fn learn_committed_secrets(&self, cancel: &Cancel) -> Result<(), Error> {
        let Some(environment) = self.workspace.git_environment() else { return Ok(()) };
        if self.known_secrets.lock().has_read_history {
            return Ok(());
        }
        let (root, environment) = (self.workspace.layout.root.clone(), environment.clone());
        let has_git_folder = || self.workspace.layout.root.join(".git").exists();
        let read = move || committed_secret_files(&root, &environment);
        let files = match unless_cancelled(cancel, read) {
            None | Some(Err(Error::GitMissing)) => return Ok(()),
            // While it is there, a command's git may open what ours refuses, as another user's.
            Some(Err(Error::NotARepository { .. })) if !has_git_folder() => return Ok(()),
            Some(files) => files?,
        };
        let mut known = self.known_secrets.lock();
        files.iter().for_each(|file| known.add(file));
        known.has_read_history = true;
        Ok(())
    }
}

fn committed_secret_files(
    root: &Path,
    environment: &Environment,
) -> shepherd_repo::Result<Vec<Vec<u8>>> {
    let repository = Repository::discover(root, environment)?;
    let is_secret = |path: &Path| is_secret_file(path);
    let versions = repository.past_files(MAX_COMMITS, MAX_FILE_BYTES, is_secret)?;
    versions.take(MAX_VERSIONS).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_value_that_is_named_and_shaped_like_a_credential_is_masked_alone() {
        for (line, expected) in [
            ("DB_PASSWORD=tr0ub4dor # rotated in May", Some("tr0ub4dor")),
            ("export API_KEY='two Words'", Some("two Words")),
            (r#""client_secret": "Open-sesame","#, Some("Open-sesame")),
            ("DB_PASSWORD=postgres", None),
            ("KEY_FILE=/etc/app.key", None),
            ("AUTH_URL=https://login.example.test", None),
            ("REGION=eu-central-1", None),
            ("TOKEN=é", None),
        ] {
            assert_eq!(credential_in(line), expected, "{line}");
        }
    }
}
