//! Finds the user's compilers and interpreters, and grants them without the logins kept beside them.

use std::collections::BTreeSet;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::entries;
use super::rules::{Grant, Limit, Rules};
use crate::command::{search_path, variable};
use crate::{Environment, Host};

/// What programs in a `bin` folder need from beside it. The rest may hold a login, as in `~/.fly`.
const BESIDE_BIN: &[&str] =
    &["Cellar", "include", "lib", "lib64", "libexec", "opt", "pyvenv.cfg", "share"];

/// Marks of an installation that needs all of its folder: conda, Go, a JDK.
const WHOLE_INSTALLATION: &[&str] = &["conda-meta", "pkg/tool", "lib/modules"];

/// Registry settings inside an installation, which may hold a token.
const LOGINS: &[&str] = &[".condarc", "etc/npmrc", "pip.conf"];

/// Grants the toolchains, and returns the variables by which they find themselves.
pub(super) fn grant(rules: &mut Rules, host: &Host) -> Environment {
    let mut toolchains = Toolchains::new(rules, host);
    let mut env = Environment::new();

    for (name, path) in named(host) {
        if toolchains.read(&path).is_some() {
            env.push((name.into(), path.into()));
        }
    }
    for path in in_home(host) {
        toolchains.read(&path);
    }

    search_path(&host.env).for_each(|folder| toolchains.add_searched_folder(&folder));
    env
}

pub(super) fn grant_programs(rules: &mut Rules, host: &Host, folder: &Path) {
    Toolchains::new(rules, host).add_searched_folder(folder);
}

/// The version managers and installations, each with the variable that names it.
pub(super) fn named(host: &Host) -> impl Iterator<Item = (&'static str, PathBuf)> {
    let given = |name: &str| variable(&host.env, name).map(PathBuf::from);
    let managers = host.all_tools().flat_map(|tool| tool.managers).map(move |&(name, default)| {
        (name, given(name).unwrap_or_else(|| host.home.join(default)))
    });
    let pointers = host.all_tools().flat_map(|tool| tool.pointers);
    managers.chain(pointers.filter_map(move |&name| Some((name, given(name)?))))
}

pub(super) fn in_home(host: &Host) -> impl Iterator<Item = PathBuf> {
    host.all_tools().flat_map(|tool| tool.in_home).map(|path| host.home.join(path))
}

struct Toolchains<'a> {
    rules: &'a mut Rules,
    home: PathBuf,
    seen: BTreeSet<PathBuf>,
}

impl<'a> Toolchains<'a> {
    fn new(rules: &'a mut Rules, host: &Host) -> Self {
        let home = host.home.canonicalize().unwrap_or_else(|_| host.home.clone());
        Self { rules, home, seen: BTreeSet::new() }
    }

    fn add_searched_folder(&mut self, folder: &Path) {
        if let Some(folder) = self.add_program_folder(folder) {
            self.add_linked_programs(&folder);
        }
    }

    /// Grants `path`, unless it is so wide that it would take in the user's or the system's data.
    fn read(&mut self, path: &Path) -> Option<PathBuf> {
        let real = self.rules.follow(path).filter(|real| !self.is_too_wide(real))?;
        self.rules.grant(&real, Grant::Read)
    }

    fn is_too_wide(&self, path: &Path) -> bool {
        let shared =
            [".local", ".local/share", ".config", ".cache"].map(|name| self.home.join(name));
        self.home.starts_with(path)
            || shared.iter().any(|folder| folder == path)
            || ["/etc", "/tmp", "/var", "/run"].iter().any(|folder| Path::new(folder) == path)
    }

    /// Grants a folder of programs and what they need. Returns it, unless it was seen before.
    fn add_program_folder(&mut self, folder: &Path) -> Option<PathBuf> {
        let folder = self.read(folder).filter(|real| self.seen.insert(real.clone()))?;
        let prefix =
            folder.parent().filter(|prefix| folder.ends_with("bin") && !self.is_too_wide(prefix));
        if let Some(prefix) = prefix {
            self.add_installation(prefix);
        }
        Some(folder)
    }

    fn add_installation(&mut self, prefix: &Path) {
        if WHOLE_INSTALLATION.iter().any(|mark| prefix.join(mark).exists()) {
            self.read(prefix);
        }
        for part in BESIDE_BIN {
            self.read(&prefix.join(part));
        }
        for login in LOGINS {
            self.rules.limit(&prefix.join(login), Limit::Hidden);
        }
    }

    /// Follows links such as `~/.local/bin/pytest` to the installations that they lead into.
    fn add_linked_programs(&mut self, folder: &Path) {
        // The system's own folders are large, and link only within the system.
        if ["/usr/bin", "/usr/sbin", "/bin", "/sbin"]
            .iter()
            .any(|system| folder == Path::new(system))
        {
            return;
        }
        for link in entries(folder).filter(|path| path.is_symlink()) {
            let Some(program) = self.rules.follow(&link).filter(|real| is_executable(real)) else {
                continue;
            };
            match program.parent() {
                Some(parent) if self.seen.contains(parent) => None,
                Some(parent) if parent.ends_with("bin") => self.add_program_folder(parent),
                _ => self.read(&program),
            };
        }
    }
}

fn is_executable(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| found.is_file() && found.permissions().mode() & 0o111 != 0)
}
