//! Where a Python project's packages are installed.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE;
use sha2::{Digest, Sha256};
use shepherd_exec::{Environment, entries, variable};
use shepherd_text::short_hash;

use super::is_manifest;
use crate::dependencies::{Dependencies, Installed, Kind, folder_of};
use crate::infer::Folder;
use crate::toolchains::folders_in;

/// Each holds the environment that is kept for one project below the repository's root.
pub(super) const VARIABLES: &str = "SHEPHERD_VENV_*";
/// How far below the root such projects are looked for.
const DEEPEST_PROJECT: usize = 3;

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
    entries(folder).filter(|path| path.join("pyvenv.cfg").is_file())
}

/// Where Poetry and Pipenv keep environments.
struct Stores {
    poetry: [PathBuf; 2],
    pipenv: PathBuf,
}

impl Stores {
    fn of(variables: &Environment, home: &Path) -> Self {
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
        Self {
            poetry: [
                folder("POETRY_VIRTUALENVS_PATH", chosen.unwrap_or(default)),
                home.join("Library/Caches/pypoetry/virtualenvs"),
            ],
            pipenv: folder("WORKON_HOME", data.join("virtualenvs")),
        }
    }

    fn exist(&self) -> bool {
        self.poetry.iter().chain([&self.pipenv]).any(|store| store.is_dir())
    }

    fn kept_for(&self, project: &Path) -> Option<PathBuf> {
        let is_project = ["pyproject.toml", "Pipfile"].iter().any(|it| project.join(it).is_file());
        (is_project && !project.join(".venv").is_dir()).then_some(())?;
        let of_poetry = self.poetry.iter().find_map(|store| of_poetry(store, project));
        of_poetry.or_else(|| of_pipenv(&self.pipenv, project))
    }
}

/// Activates an environment that Poetry or Pipenv keeps, as their `run` commands do: that of the
/// repository's root, or else of the project at or above `cwd`. Those tools find it by the project's
/// path, which no scratch tree has. Those of the other projects are named for [`entering`].
pub fn activate(variables: &mut Environment, cwd: &Path, home: &Path) {
    let stores = Stores::of(variables, home);
    if variable(variables, "VIRTUAL_ENV").is_some() || !stores.exist() {
        return;
    }
    let repository = cwd.ancestors().find(|it| it.join(".git").exists());
    let root = repository.unwrap_or(cwd);
    let around = || cwd.ancestors().take_while(|it| it.starts_with(root));
    let mut folders = BTreeSet::from_iter(around().map(Path::to_owned));
    let mut level = Vec::from_iter(repository.map(Path::to_owned));
    for _ in 0..DEEPEST_PROJECT {
        level = level.iter().flat_map(|it| folders_in(it)).filter(|it| may_be_own(it)).collect();
        folders.extend(level.clone());
    }
    for project in folders.iter().filter(|it| *it != root) {
        let name = project.strip_prefix(root).map(variable_for).ok();
        variables.extend(name.map(Into::into).zip(stores.kept_for(project).map(Into::into)));
    }

    let Some(found) = [root].into_iter().chain(around()).find_map(|it| stores.kept_for(it)) else {
        return;
    };
    let rest = variable(variables, "PATH").into_iter().flat_map(std::env::split_paths);
    if let Ok(path) = std::env::join_paths([found.join("bin")].into_iter().chain(rest)) {
        variables.retain(|(name, _)| name != "PATH");
        variables.extend([("PATH".into(), path), (OsString::from("VIRTUAL_ENV"), found.into())]);
    }
}

fn may_be_own(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with('.') && name != "node_modules" && name != "target"
}

/// By its ending, the environment counts among the tools whose change voids a kept result.
fn variable_for(project: &Path) -> String {
    let hash = short_hash(project.as_os_str().as_encoded_bytes());
    VARIABLES.replace('*', &format!("{hash:.12}_PATH"))
}

/// The variables that may hold an environment for `folder`, the nearest project's first.
pub(crate) fn variables_for(folder: &Folder) -> Vec<String> {
    folder.upwards().filter_map(|it| Some(variable_for(it.path()?.as_path()))).collect()
}

/// Shell text that activates the first of those that is set.
pub(crate) fn entering(folder: &Folder) -> String {
    let names = variables_for(folder);
    let nearest = names.iter().rfold(String::new(), |next, name| format!("${{{name}:-{next}}}"));
    if nearest.is_empty() {
        return nearest;
    }
    format!(
        "shepherd_venv={nearest}; [ -z \"$shepherd_venv\" ] || \
         export VIRTUAL_ENV=\"$shepherd_venv\" PATH=\"$shepherd_venv/bin:$PATH\"; "
    )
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

/// What a person types at `root` to get the same for the project around `folder`.
pub(crate) fn activation(root: &Path, folder: &Folder) -> Option<String> {
    let (project, place, ask) = folder.upwards().find_map(|project| {
        let place = project.path().map_or_else(|| root.to_owned(), |path| root.join(path));
        let (_, ask) = KEEPERS.iter().find(|(mark, _)| place.join(mark).is_file())?;
        Some((project, place, ask))
    })?;
    let ask = project.running(ask);
    (!place.join(".venv").is_dir()).then(|| format!("export PATH=\"$({ask})/bin:$PATH\"; "))
}
