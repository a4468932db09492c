//! Replaces a stored file in one step.

use std::fs::DirBuilder;
use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

/// Gives `file` this content, or else leaves it as it was, even on a crash or a full disk.
///
/// Only the user can read the file, and any folders that had to be made for it. A symbolic link at
/// `file` is replaced, not followed.
pub fn replace_file(file: &Path, content: &[u8]) -> io::Result<()> {
    let folder = file.parent().ok_or(io::ErrorKind::InvalidInput)?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut staged = tempfile::NamedTempFile::new_in(folder)?;
    staged.write_all(content)?;
    staged.as_file().sync_data()?;
    staged.persist(file)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn the_file_is_private_and_a_failure_leaves_nothing_behind() {
        let root = tempfile::tempdir().unwrap();
        let (folder, file) = (root.path().join("new"), root.path().join("new/file"));
        replace_file(&file, b"a longer text").unwrap();
        replace_file(&file, b"short").unwrap();
        assert_eq!(fs::read(&file).unwrap(), b"short");
        let mode = |path: &Path| path.metadata().unwrap().permissions().mode() & 0o777;
        assert_eq!((mode(&folder), mode(&file)), (0o700, 0o600));

        assert!(replace_file(&folder, b"a folder is in the way").is_err());
        assert_eq!(fs::read_dir(root.path()).unwrap().count(), 1);
    }
}
