//! Commands that a project's manifests imply. They are read from the default branch, so a change
//! cannot choose its own.

use std::collections::BTreeSet;

use shepherd_repo::{Error, RepoPath, Result, Snapshot};

use crate::toolchains;

/// Manifests below these are samples or other people's.
const FOREIGN_FOLDERS: [&str; 7] =
    ["__fixtures__", "_vendor", "fixtures", "node_modules", "testdata", "third_party", "vendor"];

pub struct Project<'a> {
    /// The default branch.
    pub trusted: &'a Snapshot,
    pub base: &'a Snapshot,
    pub head: &'a Snapshot,
    pub touched: Vec<RepoPath>,
}

#[derive(Debug, Clone)]
pub struct Implied {
    pub tool: String,
    pub folder: Folder,
    pub command: String,
    pub purpose: Purpose,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    /// Lints, checks types or compiles.
    Static,
    Test,
}

pub fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let found: Result<Vec<_>> = toolchains::ALL.iter().map(|it| (it.checks)(project)).collect();
    Ok(found?.into_iter().flatten().collect())
}

impl Project<'_> {
    /// The touched files of the project's own that have one of these extensions or names.
    pub(crate) fn touched<'p>(&'p self, kinds: &'p [&str]) -> impl Iterator<Item = &'p RepoPath> {
        self.touched.iter().filter(|path| {
            let is_kind = kinds.contains(&&*path.file_name())
                || path.extension().is_some_and(|extension| kinds.contains(&extension));
            is_kind && !path.ancestors().any(|up| FOREIGN_FOLDERS.contains(&&*up.file_name()))
        })
    }

    pub(crate) fn touched_folders(&self, kinds: &[&str]) -> BTreeSet<Folder> {
        self.touched(kinds).map(Folder::holding).collect()
    }

    /// For each touched folder, the nearest at or above it that `is_home` accepts and the change keeps.
    pub(crate) fn homes(
        &self,
        kinds: &[&str],
        is_home: impl Fn(&Folder) -> Result<bool>,
    ) -> Result<BTreeSet<Folder>> {
        let (mut homes, mut seen) = (BTreeSet::new(), BTreeSet::new());
        for touched in self.touched_folders(kinds) {
            for folder in touched.upwards().take_while(|folder| seen.insert(folder.clone())) {
                if is_home(&folder)? && folder.is_in(self.head)? {
                    homes.insert(folder);
                    break;
                }
            }
        }
        Ok(homes)
    }
}

/// A folder of the repository; by default its root.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Folder(Option<RepoPath>);

impl Folder {
    pub fn at(path: RepoPath) -> Self {
        Self(Some(path))
    }

    pub(crate) fn holding(file: &RepoPath) -> Self {
        Self(file.parent())
    }

    pub fn path(&self) -> Option<&RepoPath> {
        self.0.as_ref()
    }

    /// This folder, then each above it up to the root.
    pub fn upwards(&self) -> impl Iterator<Item = Self> + use<> {
        std::iter::successors(Some(self.clone()), |folder| folder.path().map(Self::holding))
    }

    /// Where `relative` leads from here, unless that is outside the repository.
    pub fn join(&self, relative: &str) -> Option<RepoPath> {
        let relative = relative.trim_start_matches("./");
        match (relative.strip_prefix("../"), self.path()) {
            (Some(rest), _) => self.upwards().nth(1)?.join(rest),
            (None, Some(path)) => path.join(relative).ok(),
            (None, None) => RepoPath::from_path(relative).ok(),
        }
    }

    /// The path as one shell word that is no option.
    pub fn word(&self) -> String {
        match self.path().map(RepoPath::to_str_lossy) {
            Some(path) if path.starts_with('-') => quote(&format!("./{path}")),
            Some(path) => quote(&path),
            None => ".".to_owned(),
        }
    }

    /// `command`, for a shell that starts at the root.
    pub(crate) fn running(&self, command: &str) -> String {
        self.path()
            .map_or_else(|| command.to_owned(), |_| format!("cd {} && {command}", self.word()))
    }

    /// The name of a check that runs `tool` here.
    pub(crate) fn naming(&self, tool: &str) -> String {
        self.path().map_or_else(|| tool.to_owned(), |path| format!("{tool}:{path}"))
    }

    /// The path from `outer`, which is this folder or one above it.
    pub(crate) fn below(&self, outer: &Self) -> String {
        let text = |folder: &Self| folder.path().map(|path| path.to_str_lossy().into_owned());
        let (inner, outer) = (text(self).unwrap_or_default(), text(outer).unwrap_or_default());
        inner.strip_prefix(&outer).unwrap_or(&inner).trim_start_matches('/').to_owned()
    }

    pub(crate) fn is_in(&self, files: &Snapshot) -> Result<bool> {
        self.path().map_or(Ok(true), |path| Ok(files.entry(path)?.is_some()))
    }

    pub(crate) fn has(&self, files: &Snapshot, name: &str) -> Result<bool> {
        self.join(name).map_or(Ok(false), |path| Ok(files.entry(&path)?.is_some()))
    }

    pub(crate) fn has_any(&self, files: &Snapshot, names: &[&str]) -> Result<bool> {
        names.iter().try_fold(false, |found, name| Ok(found || self.has(files, name)?))
    }

    /// The nearest folder at or above this one that holds `name`.
    pub(crate) fn nearest_with(&self, files: &Snapshot, name: &str) -> Result<Option<Self>> {
        for folder in self.upwards() {
            if folder.has(files, name)? {
                return Ok(Some(folder));
            }
        }
        Ok(None)
    }

    /// The text of the file `name`; empty if there is none.
    pub(crate) fn text(&self, files: &Snapshot, name: &str) -> Result<String> {
        let entry = self.join(name).map(|path| files.resolve(&path)).transpose()?.flatten();
        let bytes = match entry.filter(|entry| entry.mode.is_file()).map(|e| files.blob(&e.id)) {
            None | Some(Err(Error::TooLarge { .. })) => Vec::new(),
            Some(bytes) => bytes?,
        };
        Ok(shepherd_text::decode(&bytes).into_owned())
    }

    /// A manifest that does not parse implies nothing.
    pub(crate) fn toml(&self, files: &Snapshot, name: &str) -> Result<Toml> {
        Ok(Toml(toml::Value::Table(self.text(files, name)?.parse().unwrap_or_default())))
    }

    pub(crate) fn implies(
        &self,
        tool: &str,
        purpose: Purpose,
        command: impl Into<String>,
    ) -> Implied {
        Implied { tool: tool.to_owned(), folder: self.clone(), command: command.into(), purpose }
    }
}

pub(crate) struct Toml(toml::Value);

impl Toml {
    pub(crate) fn get(&self, dotted: &str) -> Option<&toml::Value> {
        dotted.split('.').try_fold(&self.0, |value, key| value.get(key))
    }

    pub(crate) fn has(&self, dotted: &str) -> bool {
        self.get(dotted).is_some()
    }

    pub(crate) fn strings(&self, dotted: &str) -> impl Iterator<Item = &str> {
        let items = self.get(dotted).and_then(toml::Value::as_array);
        items.into_iter().flatten().filter_map(toml::Value::as_str)
    }
}

pub(crate) fn quote(word: &str) -> String {
    // Only a NUL cannot be quoted, and no path or package name holds one.
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// Whether a name may stand in a command as it is.
pub(crate) fn is_plain(name: &str) -> bool {
    !name.starts_with('-') && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-./".contains(c))
}
