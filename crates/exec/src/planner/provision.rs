//! How a [`Tool`](crate::Tool) asks for folders and variables for one command.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use super::origins::{Origins, Search};
use super::rules::{Grant, Limit};
use super::{Draft, Planner, entries, installations, read_text};
use crate::command::{find_program, variable};
use crate::{Confinement, Overlay};

/// How far below a workspace, and in how many of its folders, a project's manifest is looked for.
const SEARCHED_DEPTH: usize = 3;
const SEARCHED_FOLDERS: usize = 1_000;

pub struct Provision<'a, 'h> {
    pub(super) planner: &'a Planner,
    pub(super) draft: &'a mut Draft<'h>,
    pub(super) confinement: &'a Confinement,
}

impl Provision<'_, '_> {
    pub fn has_network(&self) -> bool {
        self.confinement.network
    }

    pub fn workspace(&self) -> &Path {
        &self.draft.workspace
    }

    /// The user's own folder of which the workspace is a copy, or else the workspace.
    pub fn checkout(&self) -> &Path {
        self.confinement.copy_of.as_deref().unwrap_or(self.workspace())
    }

    /// Whether a file at or near the top of the workspace has a name that `is_manifest` accepts.
    pub fn has_project(&self, is_manifest: impl Fn(&str) -> bool) -> bool {
        let mut known = self.planner.names_near_top.lock();
        let below = known.entry(self.workspace().to_owned()).or_insert_with_key(|it| names_in(it));
        // Only the top is looked at again, for a project that an earlier command began.
        below.iter().any(|name| is_manifest(name))
            || entries(self.workspace()).any(|path| is_manifest(&name_of(&path)))
    }

    /// One of the user's variables.
    pub fn variable(&self, name: &str) -> Option<&OsStr> {
        variable(&self.draft.host.env, name)
    }

    /// The values of the user's variables that match `pattern`, which is a prefix and a `*`.
    pub fn paths_named_by(&self, pattern: &str) -> Vec<PathBuf> {
        let prefix = pattern.trim_end_matches('*').as_bytes();
        let all = self.draft.host.env.iter();
        let named = all.filter(|(name, _)| name.as_encoded_bytes().starts_with(prefix));
        named.map(|(_, value)| value.into()).collect()
    }

    pub fn users_home(&self) -> &Path {
        &self.draft.host.home
    }

    /// The folder that the user's variable `name` gives, or else `default` under their home.
    pub fn users_folder(&self, name: &str, default: &str) -> PathBuf {
        self.variable(name).map_or_else(|| self.users_home().join(default), PathBuf::from)
    }

    /// A regular file's text; empty if there is none.
    pub fn text_of(&self, path: &Path) -> String {
        read_text(path)
    }

    /// The command's `HOME`. Earlier commands wrote there, so nothing outside the sandbox may follow
    /// a path into it.
    pub fn private_home(&self) -> PathBuf {
        self.draft.private.home()
    }

    /// The command's `TMPDIR`.
    pub fn temp_folder(&self) -> PathBuf {
        self.draft.temp_folder()
    }

    /// For what commands download. They write there too.
    pub fn private_downloads(&self) -> PathBuf {
        self.draft.private.downloads()
    }

    /// Where [`Self::generate`] writes. Commands can only read it.
    pub fn generated(&self) -> PathBuf {
        self.draft.private.generated()
    }

    pub fn generate(&self, name: &str, content: &str) -> io::Result<PathBuf> {
        self.draft.private.generate(name, content)
    }

    /// Generates a file, and shows it at `inside` the private home.
    pub fn place(&self, inside: &str, content: &str) -> io::Result<()> {
        let file = self.generate(&format!("home{}", inside.replace('/', "-")), content)?;
        self.link(Path::new(inside), &file)
    }

    /// Makes a link at `inside` the private home, unless a command has put something in its way.
    pub fn link(&self, inside: &Path, target: &Path) -> io::Result<()> {
        self.draft.private.link_in_home(inside, target)
    }

    /// The real path of a program on the user's `PATH`.
    pub fn program(&mut self, name: &str) -> Option<PathBuf> {
        let found = find_program(name.as_ref(), &self.draft.host.env)?;
        // What lies in the workspace could have links to anything beside it.
        self.draft.rules.follow(&found).filter(|real| !real.starts_with(self.workspace()))
    }

    pub fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.draft.set(name, value);
    }

    /// Lets the command read `path`. Returns whether there is such a path.
    pub fn read(&mut self, path: &Path) -> bool {
        self.draft.rules.grant(path, Grant::Read).is_some()
    }

    /// Lets the command use the programs in `folder`, as if that were on the user's `PATH`.
    pub fn read_programs(&mut self, folder: &Path) {
        installations::grant_programs(&mut self.draft.rules, self.draft.host, folder);
    }

    /// Hides a file or folder inside a readable one.
    pub fn hide(&mut self, path: &Path) {
        self.draft.rules.limit(path, Limit::Hidden);
    }

    /// Hides the notes below `top` that name a private address. Returns whether there are any.
    pub fn hide_origins(&mut self, top: &Path, origins: Origins) -> bool {
        let Some(top) = top.canonicalize().ok().filter(|it| !self.is_the_projects(it)) else {
            return false;
        };
        let mut searches = self.planner.origins.lock();
        let known = searches.remove(&(top.clone(), origins)).filter(Search::is_current);
        let search = known.unwrap_or_else(|| Search::of(&top, origins));
        let found = &searches.entry((top, origins)).or_insert(search).found;
        found.iter().for_each(|note| self.hide(note));
        !found.is_empty()
    }

    /// A project that is kept in the home folder, or above it, does not own all that is there.
    fn is_the_projects(&self, path: &Path) -> bool {
        path.starts_with(self.checkout()) && !self.users_home().starts_with(self.checkout())
    }

    /// Shows the downloaded packages in `users` at `inside` the private home as well, where the
    /// command's writes stay. What is hidden in `users` is an empty file there. Returns that
    /// place, unless this machine cannot do so.
    pub fn borrow_downloads(&mut self, users: &Path, inside: &str) -> Option<PathBuf> {
        let lower = self.draft.rules.follow(users)?;
        let overlay = Overlay { lower, upper: self.private_home().join(inside) };
        let folders = std::slice::from_ref(&overlay.lower);
        self.planner.can_overlay(self.draft.host, self.draft.tier, folders).then_some(())?;
        self.draft.overlay(&overlay, false);
        Some(overlay.upper)
    }

    /// The same for a cache of builds. It holds the code of the user's other projects, so neither
    /// a stranger's code nor a command with the network gets it.
    pub fn borrow_builds(&mut self, users: &Path, inside: &str) -> Option<PathBuf> {
        let is_trusted = !self.confinement.is_foreign && !self.has_network();
        is_trusted.then(|| self.borrow_downloads(users, inside))?
    }
}

fn names_in(workspace: &Path) -> HashSet<String> {
    let (mut names, mut level) = (HashSet::new(), vec![workspace.to_owned()]);
    for _ in 0..=SEARCHED_DEPTH {
        let listed = level.iter().take(SEARCHED_FOLDERS).flat_map(std::fs::read_dir);
        let mut below = Vec::new();
        for entry in listed.flatten().flatten() {
            let name = name_of(&entry.path());
            if !entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                names.insert(name);
            } else if !name.starts_with('.') && name != "node_modules" && name != "target" {
                below.push(entry.path());
            }
        }
        level = below;
    }
    names
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
