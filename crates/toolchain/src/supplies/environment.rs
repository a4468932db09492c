//! Points whatever names the user's checkout at the scratch tree instead.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use shepherd_exec::Environment;
use shepherd_repo::Result;

use super::at;

const PYTHON_HOOK: &str = include_str!("sitecustomize.py");
/// A module that this hook imports, and the one that records tests too.
pub(crate) const PYTHON_COPIES: &str = include_str!("shepherd_copies.py");
/// Variables by which code and programs are found.
const SEARCH_PATHS: [&str; 5] =
    ["PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "VIRTUAL_ENV"];

/// From the user's working tree to a scratch tree.
#[derive(Clone, Copy)]
pub struct Move<'a> {
    pub checkout: &'a Path,
    pub tree: &'a Path,
}

impl Move<'_> {
    /// The same place in the tree, if `path` is in the checkout.
    pub fn path(&self, path: &Path) -> Option<PathBuf> {
        Some(
            self.tree
                .components()
                .chain(path.strip_prefix(self.checkout).ok()?.components())
                .collect(),
        )
    }

    /// `text` with every path in the checkout moved.
    pub fn text(&self, text: &[u8]) -> Vec<u8> {
        let [checkout, tree] =
            [self.checkout, self.tree].map(|path| path.as_os_str().as_encoded_bytes());
        let is_in_name =
            |byte: &u8| byte.is_ascii_alphanumeric() || b"-_.".contains(byte) || !byte.is_ascii();
        let (mut moved, mut done) = (Vec::new(), 0);
        for start in text.find_iter(checkout) {
            let end = start + checkout.len();
            // A checkout at `/app` is neither `/usr/app` nor `/app2`.
            if !text[..start].last().is_some_and(is_in_name)
                && !text.get(end).is_some_and(is_in_name)
            {
                moved.extend([&text[done..start], tree].concat());
                done = end;
            }
        }
        moved.extend(&text[done..]);
        moved
    }
}

/// What a command in the tree needs set differently from the user's environment.
pub fn overrides(users: &Environment, moved: Move, python_hook: Option<&Path>) -> Environment {
    let mut variables: Environment = vec![
        // Python trusts a compiled file whose source has the same size and was written in the same second.
        ("PYTHONDONTWRITEBYTECODE".into(), "1".into()),
        // The cache folder may itself be in a repository.
        ("GIT_CEILING_DIRECTORIES".into(), moved.tree.parent().unwrap_or(moved.tree).into()),
    ];
    for name in SEARCH_PATHS {
        let value = users.iter().rfind(|(key, value)| key == name && !value.is_empty());
        let given: Vec<PathBuf> =
            value.iter().flat_map(|(_, value)| std::env::split_paths(value)).collect();
        // What the tree has no copy of is a toolchain, as when the checkout is the home folder.
        let in_tree = |path: &PathBuf| {
            moved.path(path).filter(|path| path.exists()).unwrap_or_else(|| path.clone())
        };
        let mut paths: Vec<PathBuf> = given.iter().map(in_tree).collect();
        paths.extend(python_hook.filter(|_| name == "PYTHONPATH").map(Path::to_owned));
        if paths != given {
            variables.extend(std::env::join_paths(paths).ok().map(|value| (name.into(), value)));
        }
    }
    if python_hook.is_some() {
        variables.push(("SHEPHERD_CHECKOUT".into(), moved.checkout.into()));
        variables.push(("SHEPHERD_SCRATCH_TREE".into(), moved.tree.into()));
    }
    variables
}

/// The user's environment, less the ways back to their repository and builds that a sandbox would close.
pub fn unsandboxed(users: &Environment, tree: &Path) -> Environment {
    let is_for_git = |name: &OsStr| name.as_encoded_bytes().starts_with(b"GIT_");
    let target = ["CARGO_TARGET_DIR", "CARGO_BUILD_BUILD_DIR"]
        .map(|name| (OsString::from(name), tree.join("target").into()));
    users.iter().filter(|(name, _)| !is_for_git(name)).cloned().chain(target).collect()
}

/// Writes the hook where commands cannot change it, and returns its folder.
pub fn write_python_hook(slot: &Path) -> Result<PathBuf> {
    let folder = slot.join("python");
    let written = fs::create_dir_all(&folder)
        .and_then(|()| fs::write(folder.join("sitecustomize.py"), PYTHON_HOOK))
        .and_then(|()| fs::write(folder.join("shepherd_copies.py"), PYTHON_COPIES));
    written.map_err(at(&folder))?;
    Ok(folder)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_paths_into_the_checkout_move() {
        let moved = Move { checkout: Path::new("/app"), tree: Path::new("/cache/tree") };
        let text = moved.text(b"#!/app/bin/python '/app' file:///app /app2 /usr/app/x /app/app");
        assert_eq!(
            text.as_bstr(),
            "#!/cache/tree/bin/python '/cache/tree' file:///cache/tree /app2 /usr/app/x /cache/tree/app"
        );
    }
}
