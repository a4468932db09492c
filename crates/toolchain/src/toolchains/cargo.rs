//! Cargo.

mod checks;
mod home;
mod warming;

use shepherd_exec::Tool;

use super::{Toolchain, is_named};
use crate::dependencies::Kind;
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
