//! Lets Cargo use the user's downloads and settings, without their tokens and without writing there.
//!
//! A command with the network downloads into the private folder instead, and from then on the
//! workspace uses that copy.

use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use shepherd_exec::{Origins, Provision, credentials};

use crate::package_sources::Variables;
use crate::toolchains::folders_in;

const DOWNLOADS: [&str; 2] = ["registry", "git"];
/// Where git last fetched from. A registry's `config.json` has an address too, but without that
/// file Cargo uses none of its crates.
const ORIGINS: Origins = Origins {
    notes: &[
        "registry/index/*/.git/FETCH_HEAD",
        "git/db/*/FETCH_HEAD",
        "git/db/*/config",
        "git/checkouts/*/*/.git/FETCH_HEAD",
        "git/checkouts/*/*/.git/config",
    ],
    public: &[],
};

pub(super) fn provide(sandbox: &mut Provision<'_, '_>) -> io::Result<()> {
    let (users, network) = (sandbox.users_folder("CARGO_HOME", ".cargo"), sandbox.has_network());
    for part in DOWNLOADS {
        sandbox.read(&users.join(part));
    }
    sandbox.hide_origins(&users, ORIGINS);
    let config_path = ["config", "config.toml"]
        .map(|name| users.join(name))
        .into_iter()
        .find(|path| path.is_file());
    let config = CargoConfig::parse(
        &config_path.as_deref().map(|path| sandbox.text_of(path)).unwrap_or_default(),
    );
    if let Some(path) = config_path.filter(|_| config.is_unchanged) {
        sandbox.read(&path);
    }

    let private = sandbox.private_downloads();
    let home = if network || DOWNLOADS.iter().any(|part| private.join(part).is_dir()) {
        let config = sandbox.generate("config.toml", &config.text)?;
        link_once(&config, &private.join("config.toml"))?;
        private
    } else if config.is_unchanged {
        // Cargo rebuilds every dependency when its home moves, so this is the case to prefer.
        users
    } else {
        sandbox.generate("config.toml", &config.text)?;
        let generated = sandbox.generated();
        DOWNLOADS
            .iter()
            .try_for_each(|part| link_once(&users.join(part), &generated.join(part)))?;
        generated
    };
    sandbox.set("CARGO_HOME", home);
    if !network {
        sandbox.set("CARGO_NET_OFFLINE", "true");
    }
    // The user's shared build folder and compiler cache are out of reach.
    if config.build.contains_key("target-dir") || sandbox.variable("CARGO_TARGET_DIR").is_some() {
        sandbox.set("CARGO_TARGET_DIR", sandbox.private_home().join("target"));
    }
    if config.build.contains_key("build-dir") {
        sandbox.set("CARGO_BUILD_BUILD_DIR", sandbox.private_home().join("target"));
    }
    if config.build.contains_key("rustc-wrapper") {
        sandbox.set("RUSTC_WRAPPER", "");
    }
    Ok(())
}

fn link_once(target: &Path, link: &Path) -> io::Result<()> {
    match symlink(target, link) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
        other => other,
    }
}

/// The user's Cargo settings, without credentials.
struct CargoConfig {
    text: String,
    /// Whether there was nothing to take out, so that the real file may be read.
    is_unchanged: bool,
    build: toml::Table,
}

impl CargoConfig {
    fn parse(original: &str) -> Self {
        let parsed = original.parse::<toml::Table>().ok();
        let mut table = parsed.clone().unwrap_or_default();
        remove_credentials(&mut table);
        let is_unchanged =
            parsed.as_ref() == Some(&table) && !original.lines().any(credentials::is_in_comment);
        let build = table.get("build").and_then(toml::Value::as_table).cloned().unwrap_or_default();
        Self { text: table.to_string(), is_unchanged, build }
    }
}

fn remove_credentials(table: &mut toml::Table) {
    table.retain(|key, value| {
        !credentials::is_name(key) && !value.as_str().is_some_and(credentials::is_in_url)
    });
    for inner in table.iter_mut().filter_map(|(_, value)| value.as_table_mut()) {
        remove_credentials(inner);
    }
}

/// Where the crates of each registry are unpacked.
pub(super) fn sources(user: Variables<'_>) -> Vec<PathBuf> {
    let home = user("CARGO_HOME").or_else(|| Some(user("HOME")?.join(".cargo")));
    home.iter().flat_map(|it| folders_in(&it.join("registry/src"))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cargo_settings_lose_their_tokens_in_any_spelling() {
        for secret in [
            "[registry]\ntoken = \"\"\"\nhunter2\"\"\"",
            "registries.corp = { token = \"hunter2\" }",
            "[env]\nAPI_KEY = \"hunter2\"",
            "[http]\nproxy = \"http://me:hunter2@proxy\"",
            "# token = \"hunter2\"",
        ] {
            let config = CargoConfig::parse(&format!("build.jobs = 3\n{secret}\n"));
            assert!(!config.is_unchanged && !config.text.contains("hunter2"), "{secret}");
            assert!(config.text.contains("jobs = 3"), "{secret}");
        }
        assert!(CargoConfig::parse("# fewer jobs\nbuild.jobs = 3\n").is_unchanged);
        assert!(!CargoConfig::parse("token = hunter2").is_unchanged);
    }
}
