//! Where a path that a model wrote really leads.

use std::fs;
use std::path::{Component, Path, PathBuf};

/// More than any kernel follows.
const MAX_LINKS: usize = 64;

/// The folders that paths are judged against, all with their symlinks resolved.
#[derive(Debug, Clone)]
pub(crate) struct Layout {
    pub root: PathBuf,
    /// Where relative paths start and commands run. Inside `root`.
    pub cwd: PathBuf,
    pub home: Option<PathBuf>,
    /// Shepherd's own config and state.
    pub private: Vec<PathBuf>,
    /// False for a snapshot, whose links are text and lead nowhere.
    pub on_disk: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Location {
    /// With every symlink resolved.
    pub real: PathBuf,
    /// Absolute, but with the names as they were written.
    pub written: PathBuf,
    /// `real` from the root, or `None` outside it. Empty for the root itself.
    pub inside: Option<String>,
    /// `real` as the model and the user should see it.
    pub shown: String,
}

impl Layout {
    pub(crate) fn rooted_at(root: PathBuf, on_disk: bool) -> Self {
        Self { cwd: root.clone(), root, home: None, private: Vec::new(), on_disk }
    }

    pub(crate) fn locate(&self, path: &str) -> Location {
        self.locate_from(&self.cwd, path)
    }

    pub(crate) fn locate_from(&self, folder: &Path, path: &str) -> Location {
        let in_home = if path == "~" { Some("") } else { path.strip_prefix("~/") };
        let joined = match (in_home, &self.home) {
            (Some(rest), Some(home)) => home.join(rest),
            _ => folder.join(path),
        };
        let written = normalise(&joined);
        let real = if self.on_disk { resolve(&joined) } else { written.clone() };
        Location { written, ..self.at(real) }
    }

    /// For a path that is known to hold no symlink.
    pub(crate) fn at(&self, real: PathBuf) -> Location {
        let inside = self.relative(&real);
        let shown = match &inside {
            Some(_) => self.seen_from_cwd(&real),
            None => real.to_string_lossy().into_owned(),
        };
        Location { written: real.clone(), real, inside, shown }
    }

    pub(crate) fn top(&self) -> Location {
        self.at(self.root.clone())
    }

    pub(crate) fn relative(&self, path: &Path) -> Option<String> {
        Some(path.strip_prefix(&self.root).ok()?.to_string_lossy().into_owned())
    }

    fn seen_from_cwd(&self, path: &Path) -> String {
        let mut ancestors = self.cwd.ancestors().enumerate();
        let found = ancestors.find_map(|(up, base)| Some((up, path.strip_prefix(base).ok()?)));
        let (up, rest) = found.unwrap_or((0, path));
        let shown = format!("{}{}", "../".repeat(up), rest.to_string_lossy());
        if shown.is_empty() { ".".to_owned() } else { shown }
    }
}

/// Like `canonicalize`, but the path need not exist: a write through a dangling link is judged
/// by the file that it would create. A chain too long to follow is left as it was written, so
/// that opening it fails.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let (mut resolved, mut links_left) = (PathBuf::new(), MAX_LINKS);
    push_resolved(&mut resolved, path, &mut links_left);
    if links_left == 0 { path.to_owned() } else { resolved }
}

/// Takes out `.` and `..`, and follows no link.
fn normalise(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    push_resolved(&mut normal, path, &mut 0);
    normal
}

fn push_resolved(resolved: &mut PathBuf, path: &Path, links_left: &mut usize) {
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir => drop(resolved.pop()),
            Component::RootDir | Component::Prefix(_) => resolved.push(component),
            Component::Normal(name) => {
                resolved.push(name);
                if *links_left > 0
                    && let Ok(target) = fs::read_link(&resolved)
                {
                    *links_left -= 1;
                    resolved.pop();
                    push_resolved(resolved, &target, links_left);
                }
            }
        }
    }
}
