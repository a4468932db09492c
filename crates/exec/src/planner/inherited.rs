//! What a command without network takes over from the user's machine.

use std::path::PathBuf;

use super::{environment, installations};
use crate::command::search_path;
use crate::{Environment, Host};

pub struct Inherited {
    pub variables: Environment,
    pub search_path: Vec<PathBuf>,
    /// Version managers, and the other tools and libraries that are not on the search path.
    pub installations: Vec<PathBuf>,
    pub launcher: PathBuf,
}

impl Inherited {
    pub(crate) fn from(host: &Host) -> Self {
        let mut variables = host.env.clone();
        variables.retain(|(name, value)| environment::is_allowed(host, name, value, false));
        let libraries = variables
            .iter()
            .filter(|(name, _)| name != "PATH" && name.as_encoded_bytes().ends_with(b"PATH"));
        let libraries = libraries.flat_map(|(_, paths)| std::env::split_paths(paths));
        let installations = (installations::named(host).map(|(_, path)| path))
            .chain(installations::in_home(host))
            .chain(libraries.filter(|path| path.is_absolute()));
        Self {
            installations: installations.collect(),
            search_path: search_path(&host.env).collect(),
            launcher: host.launcher.clone(),
            variables,
        }
    }
}
