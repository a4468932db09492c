//! Where a Python project's packages are installed.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use sha2::{Digest, Sha256};
use shepherd_exec::{Environment, variable};

use super::is_manifest;
use crate::dependencies::{Dependencies, Installed, Kind, folder_of};

/// A file that marks a tool which keeps the environment elsewhere, and how to ask it where.
const KEEPERS: [(&str, &str); 2] =
    [("poetry.lock", "poetry env info --path"), ("Pipfile", "pipenv --venv")];

/// The virtual environments at the root and beside each manifest, and those of tox.
pub(super) fn inside(project: &Dependencies, checkout: &Path) -> impl Iterator<Item = Installed> {
    let homes = project.manifests().filter(|path| is_manifest(path)).map(folder_of);
    homes.chain([Path::new("")]).flat_map(|home| {
        let found = environments_in(&checkout.join(home));
        // As far as `lib/python3.x/site-packages`.
        let found = found.filter_map(|path| Some((home.join(path.file_name()?), 3)));
        let found = found.chain([(home.join(".tox"), 4)]);
        Vec::from_iter(
            found.map(|(path, depth)| Installed { kind: Kind::Packages { depth }, path }),
        )
    })
}

fn environments_in(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.join("pyvenv.cfg").is_file())
}

/// Activates the environment that Poetry or Pipenv keeps for the project at or above `cwd`, as
/// their `run` commands do. Those find it by the project's path, which no scratch tree has.
pub fn activate(variables: &mut Environment, cwd: &Path, home: &Path) {
    let is_project =
        |it: &&Path| ["pyproject.toml", "Pipfile"].iter().any(|f| it.join(f).is_file());
    let top = cwd.ancestors().position(|it| it.join(".git").exists()).unwrap_or(0);
    let Some(project) = cwd.ancestors().take(top + 1).find(is_project) else { return };
    if variable(variables, "VIRTUAL_ENV").is_some() || project.join(".venv").is_dir() {
        return;
    }
    let folder =
        |name: &str, default: PathBuf| variable(variables, name).map_or(default, Into::into);
    let cache = folder("XDG_CACHE_HOME", home.join(".cache"));
    let data = folder("XDG_DATA_HOME", home.join(".local/share"));
    let config = folder("XDG_CONFIG_HOME", home.join(".config")).join("pypoetry/config.toml");
    let chosen = fs::read_to_string(config).ok().and_then(|text| {
        let settings: toml::Table = text.parse().ok()?;
        Some(PathBuf::from(settings.get("virtualenvs")?.get("path")?.as_str()?))
    });
    let default = folder("POETRY_CACHE_DIR", cache.join("pypoetry")).join("virtualenvs");
    let found = of_poetry(&folder("POETRY_VIRTUALENVS_PATH", chosen.unwrap_or(default)), project)
        .or_else(|| of_poetry(&home.join("Library/Caches/pypoetry/virtualenvs"), project))
        .or_else(|| of_pipenv(&folder("WORKON_HOME", data.join("virtualenvs")), project));
    let Some(found) = found else { return };
    let rest = variable(variables, "PATH").into_iter().flat_map(std::env::split_paths);
    if let Ok(path) = std::env::join_paths([found.join("bin")].into_iter().chain(rest)) {
        variables.retain(|(name, _)| name != "PATH");
        variables.extend([("PATH".into(), path), (OsString::from("VIRTUAL_ENV"), found.into())]);
    }
}

/// Poetry names each `PROJECT-HASH-pyVERSION`, and notes in `envs.toml` which version is in use.
fn of_poetry(store: &Path, project: &Path) -> Option<PathBuf> {
    let hash = BASE64_URL_SAFE.encode(Sha256::digest(project.as_os_str().as_encoded_bytes()));
    let mark = format!("-{hash:.8}-py");
    let text = fs::read_to_string(store.join("envs.toml")).unwrap_or_default();
    let in_use: toml::Table = text.parse().unwrap_or_default();
    let ranked = environments_in(store).filter_map(|path| {
        let (project, version) = path.file_name()?.to_str()?.split_once(&mark)?;
        let chosen = in_use.get(&format!("{project}-{hash:.8}")).and_then(|it| it.get("minor"));
        let is_in_use = chosen.and_then(toml::Value::as_str) == Some(version);
        Some(((is_in_use, path.metadata().and_then(|it| it.modified()).ok()), path))
    });
    ranked.max().map(|(_, path)| path)
}

fn of_pipenv(store: &Path, project: &Path) -> Option<PathBuf> {
    let owner = |path: &PathBuf| fs::read_to_string(path.join(".project")).ok();
    environments_in(store)
        .find(|path| owner(path).is_some_and(|it| Path::new(it.trim()) == project))
}

/// What a person types at `root` to get the same.
pub(crate) fn activation(root: &Path) -> Option<String> {
    let (_, ask) = KEEPERS.iter().find(|(mark, _)| root.join(mark).is_file())?;
    (!root.join(".venv").is_dir()).then(|| format!("export PATH=\"$({ask})/bin:$PATH\"; "))
}
