//! Hides secrets and agent config in a scratch tree while a harness works in it.
//!
//! A harness reads files with tools of its own, so what it must not see or obey has to be gone from
//! the disk: credentials are masked, denied files are removed, and agent config is renamed.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, File, Permissions};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use crate::{Masker, count_masks};
use shepherd_text::{decode, is_utf16};
use similar::{Algorithm, DiffTag, capture_diff_slices};
use walkdir::{DirEntry, WalkDir};

/// Files and folders from which a harness takes instructions, hooks, plugins or servers. Two of
/// the harnesses are built on Bun, which runs the scripts that a `bunfig.toml` names.
const AGENT_CONFIG: [&str; 13] = [
    ".agents",
    ".claude",
    ".codex",
    ".mcp.json",
    ".opencode",
    "agents.md",
    "agents.override.md",
    "bunfig.toml",
    "claude.local.md",
    "claude.md",
    "context.md",
    "opencode.json",
    "opencode.jsonc",
];
/// Added to the name of an agent config file, so that no harness loads it but a runner can read it.
const INERT: &str = ".inert";
const DEPENDENCY_FOLDERS: [&str; 2] = ["node_modules", "site-packages"];
/// A file with a NUL this early is binary, as git has it.
const SNIFFED_BYTES: u64 = 8000;

#[derive(Default)]
pub struct Redaction {
    root: PathBuf,
    has_dependencies: bool,
    hidden: Vec<HiddenFile>,
    /// Files that held the mask's text before any masking, and how many times.
    quoted_masks: HashMap<PathBuf, usize>,
    renamed: Vec<PathBuf>,
    /// An empty `.git`. Without one, OpenCode takes a repository above the tree, such as a home
    /// folder of dotfiles, for the project, and reads all of it.
    boundary: Option<PathBuf>,
}

/// A file that was masked or removed, with its real content.
struct HiddenFile {
    path: PathBuf,
    permissions: Permissions,
    real: Vec<u8>,
    /// `None` if the file was removed.
    shown: Option<Vec<u8>>,
}

impl Redaction {
    /// `root` has no link in it. With `has_dependencies`, installed packages and build output are
    /// passed over: they are large, and hold sample keys that tools need.
    pub fn apply(
        root: &Path,
        masker: &Masker,
        is_denied: &dyn Fn(&Path) -> bool,
        has_dependencies: bool,
    ) -> io::Result<Self> {
        let mut redaction = Self { root: root.to_owned(), has_dependencies, ..Self::default() };
        for entry in redaction.entries()? {
            let path = entry.path();
            let relative = path.strip_prefix(root).unwrap_or(path);
            if entry.file_type().is_file() {
                redaction.hide(path, masker, is_denied(relative))?;
            }
            if is_agent_config(relative)
                && path.symlink_metadata().is_ok_and(|found| !found.is_dir())
            {
                // A rename would replace a file that already has the new name.
                if inert(path).symlink_metadata().is_ok() {
                    return Err(io::Error::other(format!(
                        "{}{INERT} is in the way",
                        relative.display()
                    )));
                }
                fs::rename(path, inert(path))?;
                redaction.renamed.push(path.to_owned());
            }
        }
        let boundary = root.join(".git");
        if boundary.symlink_metadata().is_err() {
            fs::create_dir(&boundary)?;
            redaction.boundary = Some(boundary);
        }
        Ok(redaction)
    }

    fn entries(&self) -> io::Result<Vec<DirEntry>> {
        let walk = WalkDir::new(&self.root).min_depth(1).into_iter();
        let entries = walk.filter_entry(|entry| !(self.has_dependencies && is_installed(entry)));
        Ok(entries.collect::<Result<_, _>>()?)
    }

    fn hide(&mut self, path: &Path, masker: &Masker, is_denied: bool) -> io::Result<()> {
        let real = if is_denied { Some(fs::read(path)?) } else { read_text(path)? };
        let Some(real) = real else { return Ok(()) };
        if let quoted @ 1.. = masks_in(&real) {
            self.quoted_masks.insert(path.to_owned(), quoted);
        }
        // A mask would not fit into UTF-16, so such a file with a credential is taken away.
        let is_unmaskable = is_utf16(&real) && masker.mask(&decode(&real)) != decode(&real);
        let shown = (!is_denied && !is_unmaskable).then(|| masked(&real, masker));
        if shown.as_ref() != Some(&real) {
            let permissions = fs::metadata(path)?.permissions();
            fs::remove_file(path)?;
            shown.iter().try_for_each(|shown| create(path, shown, permissions.clone()))?;
            self.hidden.push(HiddenFile { path: path.to_owned(), permissions, real, shown });
        }
        Ok(())
    }

    /// Undoes everything but the harness's own edits.
    pub fn restore(mut self) -> io::Result<()> {
        if let Some(boundary) = self.boundary.take().filter(|it| it.symlink_metadata().is_ok()) {
            fs::remove_dir_all(boundary)?;
        }
        for path in self.renamed.iter().filter(|path| is_in_place(path)) {
            match (path.symlink_metadata(), inert(path).symlink_metadata()) {
                (Err(_), Ok(_)) => fs::rename(inert(path), path)?,
                // The harness wrote the file anew, which is its edit.
                (Ok(_), Ok(_)) => fs::remove_file(inert(path))?,
                (_, Err(_)) => {}
            }
        }
        let showed_masks = self.hidden.iter().any(|file| file.shown.is_some());
        let hidden = std::mem::take(&mut self.hidden).into_iter();
        hidden.filter(|file| is_in_place(&file.path)).try_for_each(HiddenFile::restore)?;
        if showed_masks { self.refuse_new_masks() } else { Ok(()) }
    }

    /// A masked line that was edited or copied would put the mask in place of the real value.
    fn refuse_new_masks(&self) -> io::Result<()> {
        for entry in self.entries()?.iter().filter(|entry| entry.file_type().is_file()) {
            let path = entry.path();
            let masks = read_text(path)?.map_or(0, |text| masks_in(&text));
            if masks > self.quoted_masks.get(path).copied().unwrap_or(0) {
                let name = path.strip_prefix(&self.root).unwrap_or(path).display();
                return Err(io::Error::other(format!(
                    "it wrote a mask in place of a credential in {name}"
                )));
            }
        }
        Ok(())
    }
}

impl HiddenFile {
    fn restore(self) -> io::Result<()> {
        let Self { path, permissions, real, shown } = self;
        match (path.symlink_metadata(), shown) {
            (Err(_), None) => create(&path, &real, permissions),
            (Ok(_), None) => Err(io::Error::other(format!(
                "it wrote over {}, which your rules keep from it",
                path.file_name().unwrap_or_default().display()
            ))),
            (Ok(found), Some(shown)) if found.is_file() => {
                let content = unmasked(&real, &shown, &fs::read(&path)?);
                fs::remove_file(&path)?;
                create(&path, &content, found.permissions())
            }
            (_, Some(_)) => Ok(()),
        }
    }
}

fn is_installed(entry: &DirEntry) -> bool {
    entry.file_type().is_dir()
        && !is_agent_config(entry.file_name().as_ref())
        && (DEPENDENCY_FOLDERS.iter().any(|name| entry.file_name() == *name)
            || entry.path().join("CACHEDIR.TAG").exists())
}

/// In any letter case, which some file systems ignore.
fn is_agent_config(path: &Path) -> bool {
    path.iter().any(|part| AGENT_CONFIG.iter().any(|name| part.eq_ignore_ascii_case(name)))
}

fn inert(path: &Path) -> PathBuf {
    let mut name = OsString::from(path);
    name.push(INERT);
    name.into()
}

/// Whether no folder above `path` has become a symlink, which could lead out of the tree.
fn is_in_place(path: &Path) -> bool {
    path.parent().is_some_and(|folder| folder.canonicalize().is_ok_and(|real| real == folder))
}

fn create(path: &Path, content: &[u8], permissions: Permissions) -> io::Result<()> {
    let mut file = File::create_new(path)?;
    file.write_all(content)?;
    file.set_permissions(permissions)
}

/// `None` for a binary file.
fn read_text(path: &Path) -> io::Result<Option<Vec<u8>>> {
    let (mut file, mut content) = (File::open(path)?, Vec::new());
    (&mut file).take(SNIFFED_BYTES).read_to_end(&mut content)?;
    if content.contains(&0) && !is_utf16(&content) {
        return Ok(None);
    }
    file.read_to_end(&mut content)?;
    Ok(Some(content))
}

fn masks_in(content: &[u8]) -> usize {
    count_masks(&String::from_utf8_lossy(content))
}

fn masked(content: &[u8], masker: &Masker) -> Vec<u8> {
    let mut shown = Vec::with_capacity(content.len());
    for chunk in content.utf8_chunks() {
        shown.extend(masker.mask(chunk.valid()).as_bytes());
        shown.extend(chunk.invalid());
    }
    shown
}

/// `edited`, with each line that is still as it was `shown` taken from `real`.
fn unmasked(real: &[u8], shown: &[u8], edited: &[u8]) -> Vec<u8> {
    let [real, shown, edited] = [real, shown, edited]
        .map(|content| content.split_inclusive(|byte| *byte == b'\n').collect::<Vec<_>>());
    let pieces = capture_diff_slices(Algorithm::Myers, &shown, &edited).into_iter().map(|op| {
        let (tag, old, new) = op.as_tag_tuple();
        if tag == DiffTag::Equal { real.get(old) } else { edited.get(new) }
    });
    pieces.flatten().flat_map(|lines| lines.concat()).collect()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use crate::contains_mask;
    use tempfile::TempDir;

    use super::*;

    const SECRET: &str = "a-value-that-is-known";

    struct Fixture {
        root: PathBuf,
        _folder: TempDir,
    }

    impl Fixture {
        fn new(files: &[(&str, &str)]) -> (Self, Redaction) {
            let folder = TempDir::new().unwrap();
            let tree =
                Self { root: folder.path().canonicalize().unwrap().join("tree"), _folder: folder };
            files.iter().for_each(|(path, content)| tree.write(path, content));
            let is_denied = |path: &Path| path.starts_with("private");
            let redaction =
                Redaction::apply(&tree.root, &Masker::new([SECRET]), &is_denied, true).unwrap();
            (tree, redaction)
        }

        fn write(&self, path: &str, content: &str) {
            fs::create_dir_all(self.root.join(path).parent().unwrap()).unwrap();
            fs::write(self.root.join(path), content).unwrap();
        }

        fn read(&self, path: &str) -> Option<String> {
            fs::read_to_string(self.root.join(path)).ok()
        }
    }

    #[test]
    fn what_is_redacted_comes_back_as_it_was() {
        let code = format!("a\r\nkey = {SECRET}");
        let files = [
            ("a.py", code.as_str()),
            ("src/Agents.md", code.as_str()),
            (".opencode/plugin/a.js", "run()"),
            ("private/plan.txt", "plan"),
        ];
        let (tree, redaction) = Fixture::new(&files);
        assert!(files[1..].iter().all(|(path, _)| tree.read(path).is_none()));
        for path in ["a.py", "src/Agents.md.inert"] {
            assert!(
                tree.read(path).is_some_and(|text| contains_mask(&text) && !text.contains(SECRET))
            );
        }
        redaction.restore().unwrap();
        assert_eq!(
            files.map(|(path, _)| tree.read(path).unwrap()),
            files.map(|(_, content)| content)
        );
        assert!(
            !tree.root.join("src/Agents.md.inert").exists() && !tree.root.join(".git").exists()
        );
    }

    #[test]
    fn edits_survive_and_a_credential_beside_them_is_restored() {
        let code = format!("one\nkey = {SECRET}\ntwo\n");
        let (tree, redaction) =
            Fixture::new(&[("a.py", &code), ("AGENTS.md", "old"), ("CLAUDE.md", "old")]);
        tree.write("a.py", &tree.read("a.py").unwrap().replace("one\n", "zero\nuno\n"));
        tree.write("AGENTS.md.inert", "edited");
        tree.write("CLAUDE.md", "rewritten");
        redaction.restore().unwrap();
        assert_eq!(tree.read("a.py").unwrap(), format!("zero\nuno\nkey = {SECRET}\ntwo\n"));
        assert_eq!(tree.read("AGENTS.md").unwrap(), "edited");
        assert_eq!(
            (tree.read("CLAUDE.md").unwrap().as_str(), tree.read("CLAUDE.md.inert")),
            ("rewritten", None)
        );
    }

    #[test]
    fn nothing_is_restored_through_a_link_that_the_harness_made() {
        let (tree, redaction) = Fixture::new(&[("src/a.py", SECRET)]);
        fs::rename(tree.root.join("src"), tree.root.join("../outside")).unwrap();
        symlink("../outside", tree.root.join("src")).unwrap();
        redaction.restore().unwrap();
        assert!(contains_mask(&tree.read("../outside/a.py").unwrap()));
    }

    #[test]
    fn a_mask_that_was_edited_or_moved_fails() {
        for path in ["a.py", "new.py"] {
            let (tree, redaction) = Fixture::new(&[("a.py", SECRET)]);
            tree.write(path, &format!("key = {}", tree.read("a.py").unwrap()));
            assert!(
                redaction
                    .restore()
                    .unwrap_err()
                    .to_string()
                    .ends_with(&format!("credential in {path}"))
            );
        }
    }

    #[test]
    fn writing_over_a_denied_file_fails() {
        let (tree, redaction) = Fixture::new(&[("private/plan.txt", "plan")]);
        tree.write("private/plan.txt", "guess");
        assert!(redaction.restore().unwrap_err().to_string().contains("plan.txt"));
    }
}
