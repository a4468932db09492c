//! The change's files as text, with credentials masked. Prompts, quotes and snippets all come
//! from here, so none of them can hold a secret.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use shepherd_repo::{Change, Entry, Error, FileChange, ObjectId, RepoPath, Result, Snapshot};
use shepherd_secrets::{Masker, is_secret_file, mask_secret_file};
use shepherd_text::Digest;

use crate::notebook::Notebook;
use crate::scope::Scopes;

pub struct Sources {
    pub change: Arc<Change>,
    masker: Arc<Masker>,
    read: Mutex<HashMap<RepoPath, Option<Arc<Source>>>>,
    /// Files of other trees, by tree and path.
    elsewhere: Mutex<HashMap<(ObjectId, RepoPath), Arc<Source>>>,
}

/// One file's masked text.
pub struct Source {
    pub path: RepoPath,
    pub text: String,
    /// The text is then that of its cells, each on the line of the file that holds it.
    pub is_notebook: bool,
    line_starts: Vec<usize>,
    /// Unmasked, since two credentials look alike once masked. It is only ever hashed.
    raw: Vec<u8>,
    /// `None` if there is no such file.
    blob: Option<ObjectId>,
    scopes: OnceLock<Scopes>,
}

impl Sources {
    pub fn new(change: Arc<Change>, masker: Arc<Masker>) -> Self {
        Self { change, masker, read: Mutex::default(), elsewhere: Mutex::default() }
    }

    pub fn masker(&self) -> &Masker {
        &self.masker
    }

    /// The file with the change applied, if there is one.
    pub fn head(&self, path: &RepoPath) -> Result<Option<Arc<Source>>> {
        let cache = || self.read.lock();
        if let Some(known) = cache().get(path) {
            return Ok(known.clone());
        }
        let source = self.load(&self.change.head, path)?.map(Arc::new);
        cache().insert(path.clone(), source.clone());
        Ok(source)
    }

    /// As [`Sources::head`], with a deleted file as an empty one.
    pub fn head_or_empty(&self, path: &RepoPath) -> Result<Arc<Source>> {
        self.head(path)?.map_or_else(|| Source::empty(&self.change.head, path).map(Arc::new), Ok)
    }

    /// Ties `scope` to the real text of the added lines that are masked. Every credential reads alike
    /// once it is masked, and dismissing a fake one must not let in the real one that takes its place.
    pub fn with_masked_lines(&self, scope: &Digest, path: &RepoPath) -> Result<Digest> {
        let (Some(file), Some(source)) = (self.change.file(path), self.head(path)?) else {
            return Ok(scope.clone());
        };
        let masked = file.added_lines().filter(|(line, text)| source.line(*line) != Some(text));
        let whole = file.new_id.iter().filter(|_| file.hunks.is_empty()).map(|id| id.as_str());
        Ok(Digest::of(masked.map(|(_, text)| text.trim()).chain(whole).chain([scope.as_str()])))
    }

    /// The file in any snapshot, with a missing one as an empty one.
    pub fn in_snapshot(&self, snapshot: &Snapshot, path: &RepoPath) -> Result<Arc<Source>> {
        let key = (snapshot.tree().clone(), path.clone());
        if let Some(known) = self.elsewhere.lock().get(&key) {
            return Ok(known.clone());
        }
        let source =
            Arc::new(self.load(snapshot, path)?.map_or_else(|| Source::empty(snapshot, path), Ok)?);
        self.elsewhere.lock().insert(key, source.clone());
        Ok(source)
    }

    /// An earlier version of a file, if git still has it.
    pub fn version(&self, path: &RepoPath, blob: &ObjectId) -> Option<Source> {
        let bytes = self.change.head.blob(blob).ok()?;
        Some(self.masked(path, blob.clone(), bytes))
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
        Ok(Some(self.masked(path, entry.id, bytes)))
    }

    fn masked(&self, path: &RepoPath, blob: ObjectId, bytes: Vec<u8>) -> Source {
        let text = shepherd_text::decode(&bytes);
        // A secret file stays one when it is renamed.
        let is_secret = is_secret_file(path)
            || self.change.file(path).is_some_and(|file| file.paths().any(is_secret_file));
        let notebook = Notebook::parse(&path.to_str_lossy(), &text).filter(|_| !is_secret);
        let masked = match &notebook {
            _ if is_secret => mask_secret_file(&text),
            Some(notebook) => notebook.by_line(|cells| self.masker.mask(cells).into_owned()),
            None => self.masker.mask(&text).into_owned(),
        };
        let is_notebook = notebook.is_some();
        // A scope is hashed line by line, and in UTF-16 a newline's byte is also half of a letter.
        let raw = if shepherd_text::is_utf16(&bytes) { text.into_owned().into() } else { bytes };
        Source { raw, is_notebook, blob: Some(blob), ..Source::new(path.clone(), masked) }
    }
}

impl Source {
    pub fn new(path: RepoPath, text: String) -> Self {
        let after_breaks = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts =
            std::iter::once(0).chain(after_breaks).filter(|start| *start < text.len()).collect();
        let (raw, scopes) = (Vec::new(), OnceLock::new());
        Self { path, text, is_notebook: false, line_starts, raw, blob: None, scopes }
    }

    /// For a file that is missing, or too large to read.
    fn empty(snapshot: &Snapshot, path: &RepoPath) -> Result<Self> {
        let blob = snapshot.entry(path)?.map(|entry| entry.id);
        Ok(Self { blob, ..Self::new(path.clone(), String::new()) })
    }

    pub fn exists(&self) -> bool {
        self.blob.is_some()
    }

    pub fn scopes(&self) -> &Scopes {
        self.scopes.get_or_init(|| Scopes::of(&self.path, self.blob.as_ref(), &self.raw))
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
        self.scopes().around(line..=line).function.as_ref().map(|function| function.lines.clone())
    }
}
