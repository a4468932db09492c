//! Cargo.

mod checks;
mod home;
mod warming;

use shepherd_exec::Tool;
use shepherd_repo::Result;

use super::{Toolchain, is_named};
use crate::dependencies::Kind;
use crate::infer::{Folder, is_plain};
use crate::mutation::selection::{Selection, joined};
use crate::package_sources::{Store, with_version};
use crate::results::SHIM;

const MANIFEST: &str = "Cargo.toml";
const LOCKFILE: &str = "Cargo.lock";
/// What saves Cargo from building dependencies again. Finished programs are the user's code. The
/// fingerprints are always copied: a later one of the user's would pass for a build of the tree.
const TARGET: Kind = Kind::Builds {
    shared: &["debug/build", "debug/deps"],
    copied: &["CACHEDIR.TAG", "debug/.fingerprint"],
};

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    runners: &["nextest"],
    tools: &["cargo"],
    extensions: &["rs"],
    is_manifest: |path| is_named(path, &[MANIFEST, LOCKFILE]),
    checks: checks::commands,
    runtime: r#"^(rust-version|edition) *= *".*"#,
    store: Some(Store { lockfile: LOCKFILE, folders: home::sources, folder: with_version }),
    one_test: "`cargo test -p PACKAGE --test FILE NAME` runs one test; `--lib` in place of `--test FILE` finds one in `src`.",
    select,
    access: Tool {
        variables: &[
            "CARGO_INCREMENTAL",
            "CARGO_PROFILE_*",
            "RUSTDOCFLAGS",
            "RUSTFLAGS",
            "RUSTUP_TOOLCHAIN",
            "RUST_BACKTRACE",
        ],
        managers: &[("RUSTUP_HOME", ".rustup")],
        provide: home::provide,
        ..Tool::NEEDS_NOTHING
    },
    supplies: |project, _| {
        // Without the lockfile that git ignores, Cargo would choose other versions.
        let lockfiles = project.beside(MANIFEST, LOCKFILE, Kind::File);
        project.beside(MANIFEST, "target", TARGET).chain(lockfiles).collect()
    },
    builds: &[(MANIFEST, "target")],
    caches: &["home/target"],
    warm_up: warming::builds,
    hooks: &[("cargo/cargo", SHIM)],
    ..Toolchain::NOTHING
};

/// The unit tests of the changed packages, and the chosen programs in `tests`. Doc tests are the slowest to build.
fn select(selection: &Selection<'_>) -> Result<Option<String>> {
    let mut targets = Vec::new();
    for path in selection.sources.iter().chain(&selection.tests) {
        let Some(package) = Folder::holding(path).nearest_with(selection.files, MANIFEST)? else {
            continue;
        };
        let inside = Folder::at(path.clone()).below(&package);
        targets.push(match *Vec::from_iter(inside.trim_end_matches(".rs").split('/')) {
            ["tests", name] if is_plain(name) => format!("--test {name}"),
            ["tests", ..] => "--tests".to_owned(),
            _ if package.has(selection.files, "src/lib.rs")? => "--lib".to_owned(),
            _ => "--bins".to_owned(),
        });
    }
    Ok(joined(targets.into_iter(), " ").map(|targets| selection.adding(&targets)))
}
