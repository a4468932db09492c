//! Which files are kept from commands: secret files, but not the keys that a project's tests need.

use std::fs;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use shepherd_exec::{Environment, SecretFiles};
use shepherd_repo::{RepoPath, Repository, Snapshot};
use shepherd_secrets::is_secret_file;

/// Under these only key files are shown, since `tests/.env` often holds the keys to a real service.
const TEST_FOLDERS: [&str; 12] = [
    "fixture",
    "fixtures",
    "spec",
    "specs",
    "test",
    "testcerts",
    "testdata",
    "testfiles",
    "testfixtures",
    "testing",
    "testkeys",
    "tests",
];
const KEY_EXTENSIONS: [&str; 8] = ["pem", "key", "p12", "pfx", "p8", "ppk", "jks", "keystore"];

/// Whether a file that git does not ignore is left out of a scratch tree. `path` starts at the root.
pub fn in_scratch_tree(path: &Path) -> bool {
    is_secret_file(path) && !is_test_key(path)
}

/// What is hidden in the user's own files at `root`. There a test key must also be as it was
/// committed, which git would show to a command anyway. Git runs only if a test key is found.
pub fn in_checkout(root: &Path, git_environment: Environment) -> SecretFiles {
    let (root, top) = (root.to_owned(), root.to_owned());
    let head = LazyLock::new(move || {
        let repository = Repository::discover(&top, &git_environment).ok()?;
        repository.snapshot(&repository.head().ok()??).ok()
    });
    let is_committed =
        Arc::new(move |path: &Path| head.as_ref().is_some_and(|head| is_as_in(head, &root, path)));
    let is_spared = Arc::clone(&is_committed);
    SecretFiles::matching(move |path| {
        is_secret_file(path) && !(is_test_key(path) && is_committed(path))
    })
    .sparing(move |path| is_spared(path))
}

/// Judged by the path alone. `__fixtures__` and `test-data` are spelt without their punctuation.
fn is_test_key(path: &Path) -> bool {
    let is_key = path.extension().is_some_and(|it| KEY_EXTENSIONS.iter().any(|key| it == *key));
    is_key
        && path.parent().into_iter().flatten().any(|folder| {
            let name = folder.to_string_lossy().replace(['_', '-'], "").to_ascii_lowercase();
            TEST_FOLDERS.contains(&&*name)
        })
}

/// Git may have changed the line endings on checkout.
fn is_as_in(commit: &Snapshot, root: &Path, path: &Path) -> bool {
    let file = root.join(path);
    if !file.symlink_metadata().is_ok_and(|found| found.is_file()) {
        return false;
    }
    let committed = RepoPath::from_path(path).ok().and_then(|path| commit.read(&path).ok()?);
    let content = |bytes: Vec<u8>| bytes.into_iter().filter(|byte| *byte != b'\r');
    committed.zip(fs::read(file).ok()).is_some_and(|(old, new)| content(old).eq(content(new)))
}
