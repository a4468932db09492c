//! Python, with pip, uv, Poetry or tox.

mod checks;

use std::fs;
use std::path::Path;

use shepherd_code::Versions;
use shepherd_exec::Tool;
use shepherd_repo::{Change, FileChange, RepoPath, Result};

use super::{Packages, Toolchain, is_named};
use crate::dependencies::{Dependencies, Installed, Kind, folder_of};

const MANIFESTS: [&str; 5] =
    ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile", "environment.yml"];
const LOCKFILES: [&str; 4] = ["Pipfile.lock", "pdm.lock", "poetry.lock", "uv.lock"];

pub(crate) static TOOLCHAIN: Toolchain = Toolchain {
    runners: &["pytest", "unittest", "tox", "nox"],
    tools: &["python", "python3", "uv", "poetry", "hatch", "pdm"],
    extensions: &["py"],
    is_manifest,
    checks: checks::commands,
    one_test: "`pytest FILE::NAME` runs one test, or `python -m unittest MODULE.CLASS.NAME` where there is no pytest.",
    access: Tool {
        variables: &["PYENV_VERSION", "PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "PYTHONUNBUFFERED"],
        mirrors: &["PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"],
        managers: &[("PYENV_ROOT", ".pyenv"), ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python")],
        pointers: &["PIP_CERT", "REQUESTS_CA_BUNDLE", "VIRTUAL_ENV"],
        // What `pip --user` installs.
        in_home: &[".local/lib"],
        in_etc: &["python"],
        provide: |sandbox| {
            sandbox.set("PYTHONUSERBASE", sandbox.users_home().join(".local"));
            Ok(())
        },
    },
    packages: Packages::Installed(asks_for_other_packages),
    supplies: environments,
    hooks: &[("python/sitecustomize.py", include_str!("../results/hooks/python_hook.py"))],
    ..Toolchain::NOTHING
};

fn is_manifest(path: &RepoPath) -> bool {
    let name = path.file_name();
    let is_requirements = path.extension() == Some("txt")
        && (name.contains("requirements")
            || name.starts_with("constraints")
            || folder_of(path).ends_with("requirements"));
    is_requirements || is_named(path, &MANIFESTS) || is_named(path, &LOCKFILES)
}

/// The virtual environments at the root and beside each manifest.
fn environments(project: &Dependencies, checkout: &Path) -> Vec<Installed> {
    let homes = project.manifests().filter(|path| is_manifest(path)).map(folder_of);
    let found = homes.chain([Path::new("")]).flat_map(|home| {
        let entries = fs::read_dir(checkout.join(home)).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.path().join("pyvenv.cfg").is_file())
            .map(|entry| home.join(entry.file_name()))
    });
    // As far as `lib/python3.x/site-packages`.
    found.map(|path| Installed { kind: Kind::Packages { depth: 3 }, path }).collect()
}

fn asks_for_other_packages(change: &Change, file: &FileChange) -> Result<bool> {
    if file.path.file_name() != "pyproject.toml" {
        return Ok(true);
    }
    let Versions { old, new, .. } = Versions::read(change, file)?;
    let [old, new] = [old, new].map(|text| text.parse().map(|it| requirements_in(&it)).ok());
    Ok(old != new)
}

fn requirements_in(table: &toml::Table) -> Vec<toml::Value> {
    let values = table.iter().flat_map(|(key, value)| match value.as_table() {
        _ if key.contains("dependenc") || key == "sources" => vec![value.clone()],
        inner => inner.map(requirements_in).unwrap_or_default(),
    });
    values.collect()
}
