//! Results that are not to be got twice: on disk from one review to the next, and in memory for
//! the length of a run. A stale pass is a false pass, so what is in doubt is run again.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use shepherd_code::paths::is_source;
use shepherd_exec::{Sandbox, Tier};
use shepherd_repo::{Change, ObjectId, RepoPath, Repository, Snapshot, replace_file};
use shepherd_text::Digest;

use crate::judging::Site;
use crate::plan::Planned;
use crate::surroundings::{Checkout, Ignored, Stamp};
use crate::{Execution, Measured, State};

/// Bounds the harm of what no stamp shows, such as the date or a system library.
const LIFETIME: Duration = Duration::from_secs(24 * 60 * 60);

/// What one review's results depend on.
#[derive(Clone, Copy)]
pub struct Setting<'a> {
    /// No command may be able to write here.
    pub folder: &'a Path,
    pub repository: &'a Repository,
    pub sandbox: &'a Sandbox,
    pub change: &'a Change,
    pub is_in_place: bool,
    /// Whatever else bears on every check, such as the policy's `setup`.
    pub context: &'a str,
    /// Nothing is read, and what is written replaces it.
    pub is_fresh: bool,
}

/// The stored results of one review.
pub struct Kept<'a> {
    setting: Setting<'a>,
    /// As they were before any check ran. `None` if nothing can be kept.
    began: Option<(Stamp, Checkout, Ignored)>,
    /// Lists the ignored files that changed when these checks last ran in place.
    outputs: PathBuf,
    new: Mutex<Vec<(PathBuf, Site, Execution)>>,
    runs: AtomicUsize,
}

/// The stamp of our own program is part of it, so no other version's entry is ever taken.
#[derive(Serialize, Deserialize)]
struct Entry {
    machine: Stamp,
    checkout: Checkout,
    execution: Execution,
}

impl<'a> Kept<'a> {
    pub fn open(setting: Setting<'a>, checks: &[&Planned]) -> Self {
        // With no sandbox, any check has the network and the whole disk.
        let may_keep = checks.iter().any(|it| !it.network) && setting.sandbox.tier() != Tier::None;
        let key = (setting.repository.root(), Vec::from_iter(checks.iter().map(|it| identity(it))));
        Self {
            setting,
            outputs: setting.folder.join(format!("{}.outputs", Digest::of([format!("{key:?}")]))),
            began: may_keep.then(|| setting.look()).flatten(),
            new: Mutex::default(),
            runs: AtomicUsize::new(0),
        }
    }

    /// The stored result, or else that of `run`.
    pub fn or_run<E>(
        &self,
        check: &Planned,
        site: Site,
        run: impl FnOnce() -> Result<Execution, E>,
    ) -> Result<Execution, E> {
        let run = || {
            self.runs.fetch_add(usize::from(site == Site::Head), Ordering::Relaxed);
            run()
        };
        let Some(&(machine, checkout, _)) = self.began.as_ref().filter(|_| !check.network) else {
            return run();
        };
        let file = self.setting.file_for(check, site);
        let may_read = !self.setting.is_fresh && is_recent(&file);
        let stored = may_read.then(|| serde_json::from_slice::<Entry>(&fs::read(&file).ok()?).ok());
        let expected = (machine, self.setting.seen_from(site, checkout));
        if let Some(entry) = stored.flatten().filter(|it| (it.machine, it.checkout) == expected) {
            return Ok(entry.execution);
        }
        // Whatever comes of this run, the older one no longer speaks for the check.
        let _ = fs::remove_file(&file);
        let execution = run()?;
        if is_about_the_code(&execution) {
            self.new.lock().push((file, site, execution.clone()));
        }
        Ok(execution)
    }

    /// How many checks had to be run on the change.
    pub fn runs(&self) -> usize {
        self.runs.load(Ordering::Relaxed)
    }

    /// Stores the new results, under the working tree as the checks have left it. A result that
    /// cannot be stored only costs another run.
    pub fn close(self) {
        let (setting, mut new) = (self.setting, self.new.into_inner());
        let Some((machine, began, ignored)) = self.began.filter(|_| !new.is_empty()) else {
            return;
        };
        let Some((machine_now, now, ignored_now)) = setting.look() else { return };
        if (machine, began.sources, began.packages) != (machine_now, now.sources, now.packages) {
            return;
        }
        if setting.is_in_place && !are_outputs(&self.outputs, &ignored, &ignored_now) {
            new.retain(|(_, site, _)| !matches!(site, Site::Head | Site::HeadAgain));
        }
        remove_expired(setting.folder);
        for (file, site, execution) in new {
            let entry = Entry { machine, checkout: setting.seen_from(site, now), execution };
            let _ = serde_json::to_vec(&entry).map(|json| replace_file(&file, &json));
        }
    }
}

/// One value that follows from runs of some checks in scratch trees. It is kept as their results are.
pub struct KeptValue {
    folder: PathBuf,
    /// Of the checks, the machine and the installed packages.
    key: String,
    is_fresh: bool,
}

impl KeptValue {
    /// `None` if nothing can be kept.
    pub fn open(setting: Setting<'_>, checks: &[Planned]) -> Option<Self> {
        let (machine, checkout, _) = setting.look()?;
        let place = (setting.repository.root(), setting.sandbox.tier(), setting.context);
        let checks = Vec::from_iter(checks.iter().map(identity));
        let key = format!("{:?}", (place, checks, machine, checkout.packages));
        Some(Self { folder: setting.folder.to_owned(), key, is_fresh: setting.is_fresh })
    }

    /// `about` names whatever else the value depends on.
    pub fn read<T: DeserializeOwned>(&self, about: &str) -> Option<T> {
        let file = Some(self.file(about)).filter(|file| !self.is_fresh && is_recent(file))?;
        serde_json::from_slice(&fs::read(file).ok()?).ok()
    }

    /// A value that cannot be stored only costs another run.
    pub fn write(&self, about: &str, value: &impl Serialize) {
        remove_expired(&self.folder);
        let _ = serde_json::to_vec(value).map(|json| replace_file(&self.file(about), &json));
    }

    fn file(&self, about: &str) -> PathBuf {
        self.folder.join(format!("{}.json", Digest::of([&self.key, about])))
    }
}

/// Whether the ignored files that changed as the checks ran are the checks' own. Who wrote a file
/// cannot be seen, so one that was there before must also have changed the last time, as `list` tells.
fn are_outputs(list: &Path, before: &Ignored, after: &Ignored) -> bool {
    let stored = fs::read(list).ok().and_then(|json| serde_json::from_slice(&json).ok());
    let (known, touched): (BTreeSet<PathBuf>, _) =
        (stored.unwrap_or_default(), after.touched_since(before));
    let _ = serde_json::to_vec(&touched).map(|json| replace_file(list, &json));
    let is_code = |path: &Path| {
        path.file_name()
            .and_then(|name| RepoPath::from_path(name).ok())
            .is_some_and(|it| is_source(&it))
    };
    touched.difference(&known).all(|path| !before.has(path) && !is_code(path))
}

impl Setting<'_> {
    fn look(&self) -> Option<(Stamp, Checkout, Ignored)> {
        let (checkout, ignored) =
            Checkout::of(self.repository, &self.change.head, self.is_in_place)?;
        Some((Stamp::of_machine(&self.sandbox.inherited()), checkout, ignored))
    }

    fn seen_from(&self, site: Site, checkout: Checkout) -> Checkout {
        match site {
            Site::Head | Site::HeadAgain => checkout,
            Site::CleanCopy | Site::CleanCopyAgain | Site::Base | Site::BaseAgain => {
                Checkout { packages: checkout.packages, ..Checkout::default() }
            }
        }
    }

    fn file_for(&self, check: &Planned, site: Site) -> PathBuf {
        let Change { base, head, merge_base, head_commit, .. } = self.change;
        let head =
            (!matches!(site, Site::Base | Site::BaseAgain)).then(|| (head.tree(), head_commit));
        let files = (base.tree(), merge_base, head);
        let place = (self.repository.root(), self.sandbox.tier(), self.is_in_place, site);
        let key = format!("{:?}", (identity(check), files, place, self.context));
        self.folder.join(format!("{}.json", Digest::of([key])))
    }
}

fn remove_expired(folder: &Path) {
    let files = fs::read_dir(folder).into_iter().flatten().flatten();
    for expired in files.map(|file| file.path()).filter(|file| !is_recent(file)) {
        let _ = fs::remove_file(expired);
    }
}

fn is_recent(file: &Path) -> bool {
    let written = file.metadata().and_then(|found| found.modified());
    written.is_ok_and(|time| time.elapsed().is_ok_and(|age| age < LIFETIME))
}

/// A command that was killed, as for want of memory, may do otherwise the next time.
fn is_about_the_code(execution: &Execution) -> bool {
    let is_killed =
        |how: &str| how.contains("signal") || how.ends_with("137") || how.ends_with("143");
    execution.undone.is_empty()
        && match &execution.state {
            State::Passed => true,
            State::Failed(how) => !is_killed(how),
            State::CouldNotRun(_) => false,
        }
}

fn identity(check: &Planned) -> Digest {
    let Planned {
        name,
        command,
        timeout,
        network,
        junit,
        env,
        services,
        required,
        folder,
        is_unhooked,
        applies: _,
    } = check;
    let junit =
        junit.as_ref().map(|globs| Vec::from_iter(globs.patterns().iter().map(|it| &it.value)));
    Digest::of([format!(
        "{:?}",
        (name, command, timeout, network, junit, env, services, required, folder, is_unhooked)
    )])
}

/// How a run came to know a result.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Known {
    /// From a review, where the change stands.
    Reviewed,
    /// From a patch's trial, in which it passed and ran all that it had run where the change stood.
    Vouched,
    /// From any run in a scratch tree.
    InScratch,
}

/// What one run has seen. Only here are results from files that a model wrote.
#[derive(Default)]
pub struct Seen(Mutex<HashMap<(ObjectId, Digest, Known), Measured>>);

impl Seen {
    pub fn note(&self, check: &Planned, files: &Snapshot, how: Known, measured: Measured) {
        self.0.lock().insert((files.tree().clone(), identity(check), how), measured);
    }

    /// The result that is known in the first of these `ways`.
    pub fn get(&self, check: &Planned, files: &Snapshot, ways: &[Known]) -> Option<Measured> {
        let (seen, check) = (self.0.lock(), identity(check));
        ways.iter().find_map(|how| seen.get(&(files.tree().clone(), check.clone(), *how)).cloned())
    }

    pub fn has_vouched(&self, name: &str, files: &Snapshot) -> bool {
        let seen = self.0.lock();
        seen.iter().any(|((tree, _, how), check)| {
            tree == files.tree() && *how == Known::Vouched && check.name == name
        })
    }
}
