//! The change's files as text, with credentials masked. Prompts, quotes and snippets all come
//! from here, so none of them can hold a secret.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use shepherd_repo::{Change, Entry, Error, FileChange, RepoPath, Result, Snapshot};
use shepherd_secrets::{Masker, is_secret_file, mask_secret_file};

use crate::syntax::{Function, Language};

/// A longer function is too much to send for one changed line, and too much to call "that code".
const MAX_FUNCTION_LINES: usize = 200;

pub struct Sources {
    pub change: Arc<Change>,
    masker: Arc<Masker>,
    read: Mutex<HashMap<RepoPath, Option<Arc<Source>>>>,
}

/// One file's masked text.
pub struct Source {
    pub path: RepoPath,
    pub text: String,
    line_starts: Vec<usize>,
    functions: OnceLock<Vec<Function>>,
}

impl Sources {
    pub fn new(change: Arc<Change>, masker: Arc<Masker>) -> Self {
        Self { change, masker, read: Mutex::default() }
    }

    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    /// The file with the change applied, if there is one.
    pub fn head(&self, path: &RepoPath) -> Result<Option<Arc<Source>>> {
        let cache = || self.read.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = cache().get(path) {
            return Ok(known.clone());
        }
        let source = self.load(&self.change.head, path)?.map(Arc::new);
        cache().insert(path.clone(), source.clone());
        Ok(source)
    }

    /// As [`Sources::head`], with a deleted file as an empty one.
    pub fn head_or_empty(&self, path: &RepoPath) -> Result<Arc<Source>> {
        Ok(self.head(path)?.unwrap_or_else(|| Arc::new(Source::new(path.clone(), String::new()))))
    }

    /// The file as it was before the change.
    pub fn base(&self, file: &FileChange) -> Result<Option<Source>> {
        self.load(&self.change.base, file.base_path())
    }

    fn load(&self, snapshot: &Snapshot, path: &RepoPath) -> Result<Option<Source>> {
        let Some(entry) = snapshot.entry(path)?.filter(Entry::has_content) else { return Ok(None) };
        let bytes = match snapshot.blob(&entry.id) {
            Err(Error::TooLarge { .. }) => return Ok(None),
            bytes => bytes?,
        };
        let text = String::from_utf8_lossy(&bytes);
        // A secret file stays one when it is renamed.
        let is_secret = is_secret_file(path)
            || self.change.file(path).is_some_and(|file| file.paths().any(is_secret_file));
        let masked =
            if is_secret { mask_secret_file(&text) } else { self.masker.mask(&text).into_owned() };
        Ok(Some(Source::new(path.clone(), masked)))
    }
}

impl Source {
    pub fn new(path: RepoPath, text: String) -> Self {
        let after_breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts =
            std::iter::once(0).chain(after_breaks).filter(|start| *start < text.len()).collect();
        Self { path, text, line_starts, functions: OnceLock::new() }
    }

    pub fn line_count(&self) -> u32 {
        u32::try_from(self.line_starts.len()).unwrap_or(u32::MAX)
    }

    /// The nearest line that exists, or 1 in an empty file.
    pub fn clamp(&self, line: u32) -> u32 {
        line.min(self.line_count()).max(1)
    }

    /// Line `number`, from 1, without its ending.
    pub fn line(&self, number: u32) -> Option<&str> {
        let start = *self.line_starts.get((number as usize).checked_sub(1)?)?;
        Some(self.text[start..].lines().next().unwrap_or_default().trim_start_matches('\u{feff}'))
    }

    /// The lines that exist in the range, each with its number.
    pub fn numbered(&self, lines: RangeInclusive<u32>) -> impl Iterator<Item = (u32, &str)> {
        (*lines.start().max(&1)..=*lines.end())
            .map_while(|number| Some((number, self.line(number)?)))
    }

    pub fn quote(&self, lines: RangeInclusive<u32>) -> String {
        self.numbered(lines).map(|(_, text)| text).collect::<Vec<_>>().join("\n")
    }

    /// The lines of the widest function around `line` that is not too long.
    pub fn function_around(&self, line: u32) -> Option<RangeInclusive<u32>> {
        self.function_at(line).map(|function| function.lines.clone())
    }

    pub fn function_name(&self, line: u32) -> Option<String> {
        self.function_at(line)?.name.clone()
    }

    fn function_at(&self, line: u32) -> Option<&Function> {
        let functions = self.functions.get_or_init(|| {
            let parsed = Language::of(&self.path).and_then(|language| language.parse(&self.text));
            let mut functions = parsed.map(|parsed| parsed.functions()).unwrap_or_default();
            functions.retain(|function| function.lines.clone().count() <= MAX_FUNCTION_LINES);
            functions.sort_by_key(|function| *function.lines.start());
            functions
        });
        let near = functions.partition_point(|function| {
            *function.lines.start() as usize + MAX_FUNCTION_LINES <= line as usize
        });
        let mut started =
            functions[near..].iter().take_while(|function| *function.lines.start() <= line);
        started.find(|function| function.lines.contains(&line))
    }
}
