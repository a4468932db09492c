//! Tidies up after checks that ran on the user's own files.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::plan::Planned;

/// Tidies up only after all of `work`, as one check may be using what another would remove.
pub fn tidying<T>(root: &Path, checks: &[&Planned], work: impl FnOnce() -> T) -> T {
    let folders = checks.iter().map(|check| check.folder.path().map(|path| root.join(path)));
    let leavings: Vec<_> =
        folders.map(|folder| Leavings::before(folder.as_deref().unwrap_or(root))).collect();
    let done = work();
    leavings.into_iter().for_each(Leavings::tidy);
    done
}

/// What a first build creates. Where git does not ignore it, it would become part of the change
/// and make the review stale as soon as it ended.
struct Leavings {
    /// The folder's real path.
    folder: Option<PathBuf>,
    absent: Vec<&'static str>,
}

const FILES: [&str; 4] =
    ["Cargo.lock", "Gemfile.lock", "tsconfig.tsbuildinfo", ".phpunit.result.cache"];
/// Each with the file that shows a tool to have made it.
const FOLDERS: [(&str, &str); 4] = [
    ("target", "CACHEDIR.TAG"),
    ("build", "CMakeCache.txt"),
    ("_build", "CMakeCache.txt"),
    (".phpunit.cache", "test-results"),
];

impl Leavings {
    fn before(folder: &Path) -> Self {
        let names = FILES.into_iter().chain(FOLDERS.map(|(name, _)| name));
        let absent = names.filter(|name| folder.join(name).symlink_metadata().is_err()).collect();
        Self { folder: folder.canonicalize().ok(), absent }
    }

    /// We act outside the sandbox here, so no link that the command made may be followed.
    fn tidy(self) {
        let is_real = |path: &PathBuf| path.canonicalize().is_ok_and(|real| real == *path);
        let Some(folder) = self.folder.filter(is_real) else { return };
        for path in self.absent.iter().map(|name| folder.join(name)) {
            // What cannot be tidied shows up as an untracked file, which is no harm to the check.
            let mark = FOLDERS.iter().find(|(name, _)| path.ends_with(name));
            let _ = if mark.is_none() {
                fs::remove_file(path)
            } else if is_real(&path) && mark.is_some_and(|(_, mark)| path.join(mark).exists()) {
                File::create_new(path.join(".gitignore"))
                    .and_then(|mut file| file.write_all(b"*\n"))
            } else {
                Ok(())
            };
        }
    }
}
