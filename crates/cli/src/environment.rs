//! Everything that the process inherits, read once and handed to the libraries.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use shepherd_engine::base::Folders;
use shepherd_exec::{Host, Sandbox};

use crate::failure::Failure;

#[derive(Clone)]
pub(crate) struct Environment {
    pub(crate) variables: Vec<(OsString, OsString)>,
    pub(crate) cwd: PathBuf,
    pub(crate) home: PathBuf,
    /// Shepherd's own folders under the XDG base folders.
    pub(crate) config_dir: PathBuf,
    pub(crate) cache_dir: PathBuf,
    pub(crate) state_dir: PathBuf,
}

impl Environment {
    pub(crate) fn read() -> Result<Self, Failure> {
        let cwd = std::env::current_dir().map_err(|error| {
            Failure::new(
                format!("cannot read the current folder: {error}"),
                "`cd` to one that exists".to_owned(),
            )
        })?;
        let home = std::env::home_dir()
            .ok_or_else(|| Failure::new("cannot find your home folder", "set HOME".to_owned()))?;
        // The XDG specification has a relative value ignored.
        let own_folder = |variable: &str, default: &str| {
            let base =
                std::env::var_os(variable).map(PathBuf::from).filter(|base| base.is_absolute());
            base.unwrap_or_else(|| home.join(default)).join("shepherd")
        };
        let mut variables = std::env::vars_os().collect();
        shepherd_toolchain::activate(&mut variables, &cwd, &home);
        Ok(Self {
            variables,
            config_dir: own_folder("XDG_CONFIG_HOME", ".config"),
            cache_dir: own_folder("XDG_CACHE_HOME", ".cache"),
            state_dir: own_folder("XDG_STATE_HOME", ".local/state"),
            cwd,
            home,
        })
    }

    /// The variable's value, unless it is unset or empty.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        let (_, value) = self.variables.iter().find(|(key, _)| key == name)?;
        Some(value.to_string_lossy().into_owned()).filter(|value| !value.is_empty())
    }

    pub(crate) fn folders(&self) -> Folders {
        Folders {
            config: self.config_dir.clone(),
            cache: self.cache_dir.clone(),
            state: self.state_dir.clone(),
        }
    }

    pub(crate) fn sandbox(&self) -> Sandbox {
        Sandbox::new(Host {
            launcher: shepherd_exec::own_launcher(),
            home: self.home.clone(),
            cache: self.cache_dir.clone(),
            env: self.variables.clone(),
            tools: shepherd_toolchain::tools(),
        })
    }

    /// A path from the user's config, where `~` is their home.
    pub(crate) fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    /// The path as a person would type it, with `~` for their home.
    pub(crate) fn shown(&self, path: &Path) -> String {
        match path.strip_prefix(&self.home) {
            Ok(rest) => format!("~/{}", rest.display()),
            Err(_) => path.display().to_string(),
        }
    }
}
