//! Keeps the files as they were before each fix, and takes fixes back.
//!
//! ```text
//! <folder>/<number>-<run>/fix.json   each file that the fix touched, whole, before and after
//!                        /undone     there once the fix has been taken back
//!                        /before/    plain copies, made when it cannot be, or not on this branch
//! ```
//!
//! No git object is needed, so `git gc` takes nothing away.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::folder::Folder;
use super::journal::{Journal, State, Step};
use super::origin::{Checkout, Origin};
use crate::bytes::{Bytes, replace};
use crate::error::{At, if_present};
use crate::index::obstacle;
use crate::merge::{changed_once, merge_text};
use crate::{Applied, Change, Error, Position, RepoPath, Repository, Result};

const FORMAT: u32 = 1;
/// Older ones are dropped, though never one of the run that is writing.
const MOST_FIXES: usize = 100;

/// The fixes that were written to one working tree.
pub struct UndoStore<'a> {
    pub repository: &'a Repository,
    /// As for [`Repository::apply`].
    pub journal: PathBuf,
    /// This working tree's own, outside it.
    pub folder: PathBuf,
}

/// What a fix is known by.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct FixLabel {
    pub id: String,
    pub summary: String,
}

/// Whose fixes may be taken out of the present files.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    ThisBranch,
    AnyBranch,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Undone {
    /// These fixes, newest first, are out of the files that are named with each.
    Done(Vec<(FixLabel, Vec<RepoPath>)>),
    /// No such fix is kept.
    Unknown,
    /// The id is the start of all of these.
    Ambiguous(Vec<String>),
    /// It was taken back before, or the files do not hold it.
    NotInFiles,
    /// Nothing was changed, as it was written on another branch. `before` is as for a conflict.
    Elsewhere { origin: Option<Position>, before: PathBuf },
    /// Nothing was changed. `before` is a folder with the files as they were before the fixes.
    Conflicts { paths: Vec<RepoPath>, before: PathBuf },
}

#[derive(Serialize, Deserialize)]
struct Kept {
    version: u32,
    label: FixLabel,
    steps: Vec<Step>,
    #[serde(default)]
    origin: Option<Origin>,
}

impl Kept {
    fn belongs_to(&self, checkout: &Checkout) -> bool {
        self.origin.as_ref().is_none_or(|origin| checkout.continues(origin))
    }
}

/// One fix's folder.
struct Slot {
    number: u64,
    run: u64,
    folder: PathBuf,
}

impl UndoStore<'_> {
    /// As [`Repository::apply`], once the files as they are have reached the disk.
    pub fn apply(&self, change: &Change, run: u64, label: FixLabel) -> Result<Applied> {
        let journal = self.lock()?;
        let steps = match self.repository.steps_for(change)? {
            Ok(steps) if steps.is_empty() => return Ok(Applied::Done),
            Ok(steps) => steps,
            Err(refusal) => return Ok(refusal),
        };
        let earlier = self.slots()?;
        let number = earlier.first().map_or(1, |newest| newest.number.saturating_add(1));
        let folder = self.folder.join(format!("{number}-{run}"));
        let origin = Some(Checkout::origin(self.repository)?);
        let (file, kept) =
            (folder.join("fix.json"), Kept { version: FORMAT, label, steps, origin });
        replace(&file, &serde_json::to_vec(&kept).at(&file)?)?;
        for folder in [&folder, &self.folder] {
            // Not every file system can sync a folder.
            let _ = File::open(folder).and_then(|folder| folder.sync_all());
        }
        // A folder that cannot be removed only takes room.
        if let Some(blocked) = journal.carry_out(kept.steps)? {
            let _ = fs::remove_dir_all(&folder);
            return Ok(Applied::Stale(vec![blocked]));
        }
        for old in earlier.iter().skip(MOST_FIXES - 1).filter(|old| old.run != run) {
            let _ = fs::remove_dir_all(&old.folder);
        }
        Ok(Applied::Done)
    }

    /// Takes back the newest fix whose id starts with `id`, or else all of the last run that wrote any.
    /// Later edits stay.
    pub fn undo(&self, id: Option<&str>, reach: Reach) -> Result<Undone> {
        let journal = self.lock()?;
        let checkout = Checkout::read(self.repository)?;
        let fixes = match self.choose(id, reach, &checkout)? {
            Ok(fixes) => fixes,
            Err(refusal) => return Ok(refusal),
        };
        let root = self.repository.root();
        let (mut steps, mut conflicts) = (BTreeMap::new(), BTreeSet::new());
        let (mut undone, mut old_folders) = (Vec::new(), BTreeMap::new());
        for (slot, kept) in &fixes {
            let mut paths = Vec::new();
            for written in &kept.steps {
                let path = &written.path;
                let mut step = match steps.remove(path) {
                    Some(step) => step,
                    None => {
                        let now = State::read(root, path)?;
                        Step::new(root, path, path, now.clone(), now)
                    }
                };
                match self.without(written, &step.after)? {
                    Some(state) if state == step.after => {}
                    Some(state) => {
                        if step.after == State::Absent {
                            step.owner = written.owner;
                            step.attributes.clone_from(&written.attributes);
                        }
                        step.folders.extend(written.folders.iter().cloned());
                        for folder in path.ancestors() {
                            let known = written.folders.iter().find(|it| it.path == folder);
                            old_folders.insert(folder, known.filter(|it| !it.is_new));
                        }
                        step.after = state;
                        paths.push(path.clone());
                    }
                    None => drop(conflicts.insert(path.clone())),
                }
                steps.insert(path.clone(), step);
            }
            undone.extend((!paths.is_empty()).then_some((slot, kept, paths)));
        }
        if conflicts.is_empty() {
            if undone.is_empty() {
                return Ok(Undone::NotInFiles);
            }
            let steps = steps.into_values().filter(|step| step.before != step.after);
            conflicts.extend(journal.carry_out(steps.collect())?);
        }
        if !conflicts.is_empty() {
            let (paths, before) = (conflicts.into_iter().collect(), copy_out(&fixes)?);
            return Ok(Undone::Conflicts { paths, before });
        }
        // One that was there before the fixes, though empty, has gone with the files that they made.
        let old_folders: Vec<_> = old_folders.into_values().flatten().collect();
        for folder in &old_folders {
            if matches!(obstacle(root, &folder.path), Ok(None)) {
                // The files are back, so this is no reason to fail.
                let _ = Folder::make(root, &folder.path, &old_folders);
            }
        }
        let done = undone.into_iter().map(|(slot, kept, paths)| {
            // Its own branch may still hold it.
            if kept.belongs_to(&checkout) {
                replace(&slot.marker(), b"")?;
            }
            Ok((kept.label.clone(), paths))
        });
        Ok(Undone::Done(done.collect::<Result<_>>()?))
    }

    fn lock(&self) -> Result<Journal<'_>> {
        let journal = Journal::lock(self.repository.root(), &self.journal, &|| {})?;
        journal.recover()?;
        Ok(journal)
    }

    /// Newest first.
    fn slots(&self) -> Result<Vec<Slot>> {
        let mut slots = Vec::new();
        for entry in if_present(fs::read_dir(&self.folder)).at(&self.folder)?.into_iter().flatten()
        {
            slots.extend(Slot::at(&entry.at(&self.folder)?.path()));
        }
        slots.sort_by_key(|slot| std::cmp::Reverse(slot.number));
        Ok(slots)
    }

    /// The fixes that are meant, newest first.
    fn choose(
        &self,
        id: Option<&str>,
        reach: Reach,
        checkout: &Checkout,
    ) -> Result<Result<Vec<(Slot, Kept)>, Undone>> {
        let (mut fixes, mut elsewhere) = (Vec::<(Slot, Kept)>::new(), Vec::<(Slot, Kept)>::new());
        let is_older = |fixes: &[(Slot, Kept)], slot: &Slot| {
            fixes.first().is_some_and(|(newest, _)| newest.run != slot.run)
        };
        let mut ids = BTreeSet::new();
        for slot in self.slots()? {
            if id.is_none() && is_older(&fixes, &slot) {
                continue;
            }
            let is_meant =
                |kept: &Kept| id.is_none_or(|id| !id.is_empty() && kept.label.id.starts_with(id));
            let Some(kept) = slot.read()?.filter(is_meant) else { continue };
            ids.insert(kept.label.id.clone());
            if reach == Reach::AnyBranch || kept.belongs_to(checkout) {
                fixes.push((slot, kept));
            } else if !is_older(&elsewhere, &slot) {
                elsewhere.push((slot, kept));
            }
        }
        if id.is_some() && ids.len() > 1 {
            return Ok(Err(Undone::Ambiguous(ids.into_iter().collect())));
        }
        if fixes.is_empty() {
            let Some((_, newest)) = elsewhere.first() else { return Ok(Err(Undone::Unknown)) };
            let origin = newest.origin.as_ref().and_then(Origin::position);
            return Ok(Err(Undone::Elsewhere { origin, before: copy_out(&elsewhere)? }));
        }
        fixes.retain(|(slot, kept)| !(slot.marker().exists() && kept.belongs_to(checkout)));
        // A finding that took a run two fixes is open again only without both.
        let run = fixes.first().map(|(newest, _)| newest.run);
        fixes.retain(|(slot, _)| Some(slot.run) == run);
        Ok(Ok(fixes))
    }

    /// What `now` would be had the step not been taken. `None` is a conflict.
    fn without(&self, Step { before, after, .. }: &Step, now: &State) -> Result<Option<State>> {
        if let Some(state) = changed_once(after, now, before) {
            return Ok(Some(state.clone()));
        }
        let (Some((fixed, fixed_bits)), Some((ours, our_bits))) = (after.as_file(), now.as_file())
        else {
            return Ok(None);
        };
        let Some((old, old_bits)) = before.as_file() else {
            return Ok((ours == fixed).then(|| before.clone()));
        };
        let content = match changed_once(fixed, ours, old) {
            Some(content) => Some(content.to_vec()),
            None => merge_text(&self.repository.store, [ours, fixed, old])?,
        };
        let flipped = fixed_bits ^ old_bits;
        let permissions = our_bits & !flipped | old_bits & flipped;
        Ok(content.map(|content| State::File { content: Bytes(content), permissions }))
    }
}

impl Slot {
    fn at(folder: &Path) -> Option<Self> {
        let (number, run) = folder.file_name()?.to_str()?.split_once('-')?;
        Some(Self { number: number.parse().ok()?, run: run.parse().ok()?, folder: folder.into() })
    }

    fn marker(&self) -> PathBuf {
        self.folder.join("undone")
    }

    /// `None` if its writer was killed first, and so never touched the user's files.
    fn read(&self) -> Result<Option<Kept>> {
        let file = self.folder.join("fix.json");
        let Some(text) = if_present(fs::read(&file)).at(&file)? else { return Ok(None) };
        let kept = serde_json::from_slice::<Kept>(&text).ok().filter(|it| it.version == FORMAT);
        kept.map(Some).ok_or(Error::UnreadableUndo(file))
    }
}

/// Writes out each file as it was before the oldest of `fixes` that touched it, and says where.
fn copy_out(fixes: &[(Slot, Kept)]) -> Result<PathBuf> {
    let folder = fixes.last().map(|(slot, _)| slot.folder.join("before")).unwrap_or_default();
    if_present(fs::remove_dir_all(&folder)).at(&folder)?;
    fs::create_dir(&folder).at(&folder)?;
    let steps = fixes.iter().flat_map(|(_, kept)| &kept.steps);
    let oldest: BTreeMap<_, _> = steps.map(|step| (&step.path, &step.before)).collect();
    for (path, state) in oldest {
        if let State::File { content, .. } | State::Link(content) = state {
            replace(&folder.join(path), &content.0)?;
        }
    }
    Ok(folder)
}
