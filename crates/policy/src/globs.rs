//! Lists of path patterns, read as in a `.gitignore` at the repository's root.

use std::collections::BTreeSet;

use globset::{Glob, GlobBuilder, GlobSet, GlobSetBuilder};
use serde::{Serialize, Serializer};

use crate::{Layer, Sourced};

/// A pattern that cannot be used.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum GlobError {
    #[error("the pattern names no path")]
    Empty,
    #[error("the pattern leaves the repository")]
    Outside,
    #[error("{0}")]
    Syntax(String),
}

impl From<globset::Error> for GlobError {
    fn from(error: globset::Error) -> Self {
        Self::Syntax(error.kind().to_string())
    }
}

/// Patterns in order; the last one that matches a path, or a folder above it, decides.
///
/// Unlike in git, `!` can exempt a file inside a matched folder, and `{a,b}` is a choice.
/// A `!` in a pack reaches only that pack's own patterns, so packs cannot undo each other.
#[derive(Clone, Debug, Default)]
pub struct Globs {
    patterns: Vec<Sourced<String>>,
    /// Two globs for each pattern: the path itself, then everything below it.
    set: GlobSet,
}

impl Globs {
    /// Patterns that belong to the program rather than to a policy file.
    pub fn new<S: Into<String>>(patterns: impl IntoIterator<Item = S>) -> Result<Self, GlobError> {
        let patterns = patterns.into_iter().map(|text| Sourced::built_in(text.into()));
        Self::exact_case(patterns.collect())
    }

    pub fn exact_case(patterns: Vec<Sourced<String>>) -> Result<Self, GlobError> {
        Self::build(patterns, false)
    }

    /// For protected paths: on macOS another letter case is the same file.
    pub fn any_case(patterns: Vec<Sourced<String>>) -> Result<Self, GlobError> {
        Self::build(patterns, true)
    }

    fn build(patterns: Vec<Sourced<String>>, any_case: bool) -> Result<Self, GlobError> {
        let mut set = GlobSetBuilder::new();
        for pattern in &patterns {
            for glob in compile(&pattern.value, any_case)? {
                set.add(glob);
            }
        }
        Ok(Self { patterns, set: set.build()? })
    }

    pub fn patterns(&self) -> &[Sourced<String>] {
        &self.patterns
    }

    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    /// Whether the list covers `path`, a file named from the repository's root.
    pub fn matches(&self, path: &str) -> bool {
        self.deciding(path).is_some()
    }

    /// Whether a `!` pattern takes `path` out, whether or not any other would have matched it.
    pub fn exempts(&self, path: &str) -> bool {
        let mut hits = self.hits(path).filter_map(|index| self.patterns.get(index));
        hits.any(|pattern| is_exemption(&pattern.value)) && !self.matches(path)
    }

    /// The pattern that makes the list cover `path`.
    pub fn deciding(&self, path: &str) -> Option<&Sourced<String>> {
        let mut exempting_packs = Vec::new();
        for pattern in self.hits(path).rev().filter_map(|index| self.patterns.get(index)) {
            let file = pattern.source.file();
            match (is_exemption(&pattern.value), pattern.source.layer()) {
                (true, Some(Layer::Pack)) => exempting_packs.push(file),
                (true, _) => return None,
                (false, _) if exempting_packs.contains(&file) => {}
                (false, _) => return Some(pattern),
            }
        }
        None
    }

    /// The patterns, exemptions aside, that match none of `paths`.
    pub fn unmatched<'a>(&self, paths: impl IntoIterator<Item = &'a str>) -> Vec<&Sourced<String>> {
        let hit: BTreeSet<usize> = paths.into_iter().flat_map(|path| self.hits(path)).collect();
        let unmatched = self.patterns.iter().enumerate().filter(|(index, _)| !hit.contains(index));
        unmatched.map(|(_, pattern)| pattern).filter(|it| !is_exemption(&it.value)).collect()
    }

    fn hits(&self, path: &str) -> impl DoubleEndedIterator<Item = usize> + use<> {
        self.set.matches(path.trim_start_matches("./")).into_iter().map(|glob| glob / 2)
    }
}

impl Eq for Globs {}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl Serialize for Globs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.patterns.iter().map(|pattern| &pattern.value))
    }
}

pub(crate) fn is_exemption(pattern: &str) -> bool {
    pattern.starts_with('!')
}

/// The globs for a pattern's own path and for everything below it.
pub(crate) fn compile(pattern: &str, any_case: bool) -> Result<[Glob; 2], GlobError> {
    let pattern = pattern.strip_prefix('!').unwrap_or(pattern).trim();
    let parts: Vec<&str> = pattern.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if parts.is_empty() {
        return Err(GlobError::Empty);
    }
    if parts.contains(&"..") {
        return Err(GlobError::Outside);
    }
    let from_root = pattern.trim_end_matches('/').contains('/');
    let path = format!("{}{}", if from_root { "" } else { "**/" }, parts.join("/"));
    let below = format!("{path}/**/*");
    let own = if pattern.ends_with('/') { &below } else { &path };
    let glob = |text: &str| {
        GlobBuilder::new(text)
            .literal_separator(true)
            .backslash_escape(true)
            .empty_alternates(true)
            .case_insensitive(any_case)
            .build()
    };
    Ok([glob(own)?, glob(&below)?])
}
