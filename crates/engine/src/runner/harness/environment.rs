//! A harness's part of the user's environment: its own credentials, and nobody else's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use shepherd_exec::{Environment, variable};
use shepherd_secrets::{Masker, is_credential_variable};

use super::HarnessSetup;
use super::adapter::Adapter;

/// Set for every harness that we start, so that our stop hook starts no review inside a review.
pub const IN_A_RUNNER: &str = "SHEPHERD_RUNNER";
/// `CLAUDECODE` marks a shell inside Claude Code, which then refuses to start again.
const WITHHELD: [&str; 3] = ["CLAUDECODE", "OLDPWD", "PWD"];

/// `keys` are the variables that hold shepherd's own provider keys, whatever they are called.
pub(super) fn for_harness(
    adapter: &Adapter,
    setup: &HarnessSetup,
    keys: &[String],
    root: &Path,
) -> Environment {
    let HarnessSetup { environment: users, home, may_bill_keys, .. } = setup;
    let settings: String = (adapter.settings.iter())
        .filter_map(|[moved_by, usual, file]| {
            let folder = variable(users, moved_by).map_or_else(|| home.join(usual), PathBuf::from);
            std::fs::read_to_string(folder.join(file)).ok()
        })
        .collect();
    let passes = |name: &str, value: &str| {
        // A proxy's password is its way to the network.
        let is_proxy = name.to_ascii_uppercase().ends_with("_PROXY");
        let is_credential = is_credential_variable(name)
            || keys.iter().any(|key| key == name)
            || (!is_proxy && Masker::default().mask(value) != *value);
        let is_own = (adapter.owns_credential)(name, users, &settings)
            && (*may_bill_keys || !adapter.billed_keys.contains(&name));
        // Git's variables, as set in a hook, lead back to the user's repository.
        !WITHHELD.contains(&name)
            && !name.starts_with("GIT_")
            && (!is_credential || is_own || names(&settings, name))
    };
    let passed = (users.iter())
        .filter(|(name, value)| passes(&name.to_string_lossy(), &value.to_string_lossy()))
        .cloned();
    // A repository above the tree, such as one of dotfiles, must not count as the project.
    let own = [("PWD", root), ("GIT_CEILING_DIRECTORIES", root.parent().unwrap_or(root))];
    let own = own.map(|(name, path)| (OsString::from(name), path.into()));
    passed.chain(own).chain([(IN_A_RUNNER.into(), "1".into())]).collect()
}

fn names(settings: &str, variable: &str) -> bool {
    settings.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == variable)
}
