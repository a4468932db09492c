//! Go modules.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;

use shepherd_exec::{Provision, Tool};
use shepherd_repo::{Change, Result};

use super::{Toolchain, is_named};
use crate::infer::{Folder, Implied, Project, Purpose, is_plain};
use crate::mutation::selection::{Selection, joined};
use crate::package_sources::{Store, Variables};
use crate::results::SHIM;

const MANIFEST: &str = "go.mod";
const EVERYTHING: &str = "./...";
/// A longer list is harder to read than the whole module is slow.
const MOST_PACKAGES: usize = 12;

/// Where Go keeps its builds, from the home folder.
const BUILD_CACHE: &str = ".cache/go-build";

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    runners: &["gotestsum"],
    tools: &["go"],
    linters: &["golangci-lint", "staticcheck"],
    extensions: &["go"],
    is_manifest: |path| is_named(path, &[MANIFEST, "go.sum", "go.work"]),
    checks: commands,
    runtime: r"^(go|toolchain) .*",
    store: Some(Store {
        lockfile: "go.sum",
        folders: |user| vec![modules(user)],
        folder: unpacked,
    }),
    one_test: "`go test -run '^TestName$' ./FOLDER` runs one test.",
    select,
    access: Tool {
        variables: &[
            "CGO_CFLAGS",
            "CGO_ENABLED",
            "CGO_LDFLAGS",
            "GOARCH",
            "GOEXPERIMENT",
            "GOFLAGS",
            "GOOS",
            "GOPRIVATE",
            "GOTOOLCHAIN",
        ],
        mirrors: &["GOPROXY", "GOSUMDB"],
        pointers: &["GOROOT"],
        provide,
        ..Tool::NEEDS_NOTHING
    },
    caches: &["home/.cache/go-build", "home/Library/Caches/go-build"],
    warm_up: |change, _, _| warm_up(change),
    hooks: &[
        ("go/go", SHIM),
        ("go.awk", include_str!("../results/hooks/go.awk")),
        ("start/cgo.sh", include_str!("../results/hooks/cgo.sh")),
    ],
    ..Toolchain::NOTHING
};

/// The user's folder of modules.
fn modules(user: Variables<'_>) -> PathBuf {
    let go_path = user("GOPATH").and_then(|paths| std::env::split_paths(&paths).next());
    let go_path = go_path.unwrap_or_else(|| user("HOME").unwrap_or_default().join("go"));
    user("GOMODCACHE").unwrap_or(go_path.join("pkg/mod"))
}

/// A module's folder there. Go writes `!a` for `A`, since some file systems ignore case.
fn unpacked(module: &str, version: &str) -> String {
    let escape = |c: char| match c.is_ascii_uppercase() {
        true => format!("!{}", c.to_ascii_lowercase()),
        false => c.to_string(),
    };
    format!("{module}@{version}").chars().map(escape).collect()
}

fn select(selection: &Selection<'_>) -> Result<Option<String>> {
    let packages = selection.sources.iter().chain(&selection.tests).filter_map(|path| {
        path.parent().map_or(Some(".".to_owned()), |folder| selection.word(&folder))
    });
    Ok(joined(packages, " ").map(|it| selection.instead(&format!("go test -vet=off {it}"))))
}

/// Go uses the user's modules until a command with the network has downloaded others.
fn provide(sandbox: &mut Provision<'_, '_>) -> io::Result<()> {
    let users = modules(&|name| match name {
        "HOME" => Some(sandbox.users_home().to_owned()),
        _ => sandbox.variable(name).map(PathBuf::from),
    });
    let (private, network) = (sandbox.private_downloads().join("go"), sandbox.has_network());
    let use_users = !network && !private.join("cache/download").is_dir() && sandbox.read(&users);
    // Clones, with their addresses. The modules that came from them are unpacked elsewhere.
    sandbox.hide(&users.join("cache/vcs"));
    sandbox.set("GOMODCACHE", if use_users { users } else { private });
    if !network {
        sandbox.set("GOPROXY", "off");
    }
    // In a new home folder, each `go` command would start a second process to weigh its counters.
    if sandbox.has_project(|name| name == MANIFEST) {
        sandbox.place(".config/go/telemetry/mode", "off")?;
    }
    let default = || sandbox.users_folder("XDG_CACHE_HOME", ".cache").join("go-build");
    let builds = sandbox.variable("GOCACHE").map_or_else(default, PathBuf::from);
    // Go leaves this note in its cache, so the variable cannot name just any folder.
    if builds.join("README").is_file() && sandbox.has_project(|name| name == MANIFEST) {
        sandbox.borrow_builds(&builds, BUILD_CACHE);
    }
    Ok(())
}

/// Builds the tests of the packages that `change` touches. An empty change stands for the whole module.
fn warm_up(change: &Change) -> Result<Option<String>> {
    let sources = change.files.iter().filter(|file| file.path.extension() == Some("go"));
    let folders = sources.map(|file| Folder::holding(&file.path).word());
    let folders = BTreeSet::from_iter(folders).into_iter().take(MOST_PACKAGES);
    // The tests of `errors` bring in `testing`, for a package that has no test yet.
    let mut builds: String =
        folders.map(|it| format!("(cd ./{it} && go test -exec true . errors) || :; ")).collect();
    if change.files.is_empty() && Folder::default().has(&change.head, MANIFEST)? {
        builds += "go test -exec true ./... errors";
    }
    Ok(Some(builds).filter(|builds| !builds.is_empty()))
}

fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let mut modules: BTreeMap<Folder, BTreeSet<String>> = BTreeMap::new();
    for path in project.touched(&["go", MANIFEST, "go.sum"]) {
        let package = Folder::holding(path);
        let Some(module) = package.nearest_with(project.trusted, MANIFEST)? else { continue };
        // The same command must make sense on the merge base, and a removal breaks importers.
        let is_lasting = package.is_in(project.base)? && project.head.entry(path)?.is_some();
        let pattern = match package.below(&module) {
            _ if path.extension() != Some("go") || !is_lasting => EVERYTHING.to_owned(),
            inside if inside.is_empty() => ".".to_owned(),
            inside if is_plain(&inside) => format!("./{inside}/..."),
            _ => EVERYTHING.to_owned(),
        };
        modules.entry(module).or_default().insert(pattern);
    }

    let mut implied = Vec::new();
    for (module, patterns) in modules {
        if !module.has(project.head, MANIFEST)? {
            continue;
        }
        let scope = if patterns.contains(EVERYTHING) || patterns.len() > MOST_PACKAGES {
            EVERYTHING.to_owned()
        } else {
            Vec::from_iter(patterns).join(" ")
        };
        implied.push(module.implies("go-vet", Purpose::Static, format!("go vet {scope}")));
        implied.push(module.implies("go-test", Purpose::Test, format!("go test {scope}")));
    }
    Ok(implied)
}
