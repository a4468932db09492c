//! Where the user's gems are. Bundler keeps its logins among its settings, so commands get no file
//! of those, only the few that say which gems to use.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use shepherd_exec::{Origins, Provision};

use super::{LOCKFILE, MANIFEST};
use crate::dependencies::{Dependencies, Installed, Kind, folder_of};
use crate::package_sources::Variables;
use crate::toolchains::{folders_in, managed_versions};

const SETTINGS: &str = ".bundle/config";
const PATH: &str = "BUNDLE_PATH";
const PASSED_ON: [&str; 8] = [
    PATH,
    "BUNDLE_DEPLOYMENT",
    "BUNDLE_FORCE_RUBY_PLATFORM",
    "BUNDLE_FROZEN",
    "BUNDLE_GEMFILE",
    "BUNDLE_ONLY",
    "BUNDLE_WITH",
    "BUNDLE_WITHOUT",
];
/// Of a folder of gems. Beside them may be `credentials`, and clones whose addresses hold a login.
const PARTS: [&str; 6] = ["bin", "bundler", "extensions", "gems", "plugins", "specifications"];
/// From a folder of gems: those clones, and the checkouts of them.
const ORIGINS: Origins = Origins {
    notes: &["cache/bundler", "bundler/gems/*/.git/FETCH_HEAD", "bundler/gems/*/.git/config"],
    public: &[],
};

pub(super) fn supplies(project: &Dependencies, checkout: &Path) -> Vec<Installed> {
    let homes = project.manifests().filter(|path| path.file_name() == MANIFEST).map(folder_of);
    let bundles = homes.flat_map(|home| {
        let file = checkout.join(home).join(SETTINGS);
        let text = file.is_file().then(|| fs::read_to_string(file).unwrap_or_default());
        let chosen = settings_in(&text.unwrap_or_default()).remove(PATH).map(|path| {
            let path = checkout.join(home).join(path);
            path.strip_prefix(checkout).map(Path::to_owned).unwrap_or_default()
        });
        let usual = ["vendor/bundle", "vendor", ".bundle"].map(|name| home.join(name));
        // As far as `VERSION/specifications`.
        let kind = Kind::Packages { depth: 2 };
        chosen.into_iter().chain(usual).map(move |it| Installed { kind, path: it.join("ruby") })
    });
    let has_gems = |it: &Installed| !stores_in(&checkout.join(&it.path)).is_empty();
    // Without the lockfile that git ignores, Bundler would choose other versions.
    bundles.filter(has_gems).chain(project.beside(MANIFEST, LOCKFILE, Kind::File)).collect()
}

pub(super) fn provide(sandbox: &mut Provision<'_, '_>) -> io::Result<()> {
    // The plug-in rbenv-vars keeps secrets there.
    let rbenv = sandbox.users_folder("RBENV_ROOT", ".rbenv");
    sandbox.hide(&rbenv.join("vars"));
    // Commands in any project can read an installation, with all of its folder of gems.
    let in_use = sandbox.program("ruby").and_then(|it| Some(it.parent()?.parent()?.to_owned()));
    let versions =
        [folders_in(&rbenv.join("versions")), managed_versions(sandbox, "ruby")].concat();
    for prefix in versions.into_iter().chain(in_use) {
        for store in folders_in(&prefix.join("lib/ruby/gems")) {
            sandbox.hide_origins(&store, ORIGINS);
        }
    }
    if !sandbox.has_project(|name| name == MANIFEST || name.ends_with(".rb")) {
        return Ok(());
    }
    // Rails would leave a server running, with the code loaded.
    sandbox.set("DISABLE_SPRING", "1");
    // The project's own file is hidden, and `setup` may want to write one.
    sandbox.set("BUNDLE_APP_CONFIG", sandbox.private_home().join(".bundle-project"));
    provide_gems(sandbox);
    for (name, value) in settings(sandbox) {
        let path = Path::new(&value);
        if let Ok(inside) = path.strip_prefix(sandbox.checkout()) {
            sandbox.set(name, sandbox.workspace().join(inside));
            continue;
        }
        let in_home = path.strip_prefix("~").map(|it| sandbox.users_home().join(it));
        let path = in_home.unwrap_or_else(|_| path.to_owned());
        if name == PATH && path.is_absolute() {
            stores_in(&path.join("ruby")).iter().for_each(|store| read_store(sandbox, store));
        }
        sandbox.set(name, path);
    }
    Ok(())
}

fn provide_gems(sandbox: &mut Provision<'_, '_>) {
    let listed = sandbox.variable("GEM_PATH").into_iter().flat_map(std::env::split_paths);
    let home = sandbox.variable("GEM_HOME").map(PathBuf::from);
    let data = sandbox.users_folder("XDG_DATA_HOME", ".local/share");
    let own = [sandbox.users_home().join(".gem/ruby"), data.join("gem/ruby")];
    // There is one for each version of Ruby.
    let installed = |store: &PathBuf| store.join("specifications").metadata().ok()?.modified().ok();
    let own = own.iter().flat_map(|it| stores_in(it)).max_by_key(installed);
    let stores =
        Vec::from_iter(home.iter().cloned().chain(listed).chain(own).filter(|it| is_store(it)));
    for store in stores.iter().chain(&stores_in(Path::new("/var/lib/gems"))) {
        read_store(sandbox, store);
    }
    // An empty entry stands for Ruby's own folders.
    if let Ok(path) = std::env::join_paths(stores.iter().chain([&PathBuf::new()]))
        && !stores.is_empty()
    {
        sandbox.set("GEM_PATH", path);
    }
    // The user's folders cannot be written to, so `bundle install` needs another.
    let private = sandbox.private_downloads().join("gems");
    if sandbox.has_network() || is_store(&private) {
        sandbox.set("GEM_HOME", private);
    } else if let Some(home) = home {
        sandbox.set("GEM_HOME", home);
    }
}

/// In Bundler's order: the project's file, then the variables, then the user's file.
fn settings(sandbox: &Provision<'_, '_>) -> BTreeMap<&'static str, String> {
    let mut settings = settings_in(&sandbox.text_of(&sandbox.users_home().join(SETTINGS)));
    let given = |name| Some((name, sandbox.variable(name)?.to_str()?.to_owned()));
    settings.extend(PASSED_ON.into_iter().filter_map(given));
    let top = sandbox.checkout();
    let homes = std::iter::once(top.to_owned()).chain(folders_in(top));
    let own = homes.map(|home| home.join(SETTINGS)).find(|file| file.is_file());
    settings.extend(own.iter().flat_map(|file| settings_in(&sandbox.text_of(file))));
    settings
}

/// Bundler writes each on a line, as `NAME: "value"`.
fn settings_in(text: &str) -> BTreeMap<&'static str, String> {
    let value = |name: &str| {
        let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))?;
        Some(value.trim().trim_matches(['"', '\'']).to_owned()).filter(|it| !it.contains('\0'))
    };
    PASSED_ON.into_iter().filter_map(|name| Some((name, value(name)?))).collect()
}

/// Where gems are unpacked: for the user, for their versions of Ruby, and for the system's.
pub(super) fn sources(user: Variables<'_>) -> Vec<PathBuf> {
    let home = user("HOME").unwrap_or_default();
    let versions = folders_in(&home.join(".rbenv/versions")).into_iter();
    let system = ["/var/lib/gems", "/usr/lib/ruby/gems", "/usr/share/rubygems-integration"];
    let above =
        [".gem/ruby", ".local/share/gem/ruby"].into_iter().chain(system).map(|it| home.join(it));
    let above = above.chain(versions.map(|it| it.join("lib/ruby/gems")));
    let stores = user("GEM_HOME").into_iter().chain(above.flat_map(|it| stores_in(&it)));
    stores.map(|store| store.join("gems")).collect()
}

fn is_store(folder: &Path) -> bool {
    folder.join("specifications").is_dir()
}

fn stores_in(folder: &Path) -> Vec<PathBuf> {
    folders_in(folder).into_iter().filter(|it| is_store(it)).collect()
}

fn read_store(sandbox: &mut Provision<'_, '_>, store: &Path) {
    // A change can name the folder, and a link in it could lead to anything of the user's.
    for part in PARTS.map(|part| store.join(part)).iter().filter(|part| !part.is_symlink()) {
        sandbox.read(part);
    }
    sandbox.hide_origins(store, ORIGINS);
}
