//! Why a file may go unread, and the names that such files tend to have.

use serde::{Deserialize, Serialize};

const LOCKFILES: [&str; 27] = [
    ".terraform.lock.hcl",
    "Cargo.lock",
    "Gemfile.lock",
    "MODULE.bazel.lock",
    "Package.resolved",
    "Pipfile.lock",
    "Podfile.lock",
    "bun.lock",
    "bun.lockb",
    "composer.lock",
    "conda-lock.yml",
    "deno.lock",
    "flake.lock",
    "go.sum",
    "go.work.sum",
    "gradle.lockfile",
    "mix.lock",
    "npm-shrinkwrap.json",
    "package-lock.json",
    "packages.lock.json",
    "pdm.lock",
    "pixi.lock",
    "pnpm-lock.yaml",
    "poetry.lock",
    "pubspec.lock",
    "uv.lock",
    "yarn.lock",
];
const VENDOR_FOLDERS: [&str; 7] = [
    "vendor",
    "vendored",
    "_vendor",
    "third_party",
    "node_modules",
    "bower_components",
    "site-packages",
];
const GENERATED_FOLDERS: [&str; 2] = ["__generated__", "__pycache__"];
const GENERATED_ENDINGS: [&str; 18] = [
    ".min.js",
    ".min.mjs",
    ".min.css",
    ".js.map",
    ".mjs.map",
    ".css.map",
    ".ts.map",
    ".pb.go",
    ".pb.gw.go",
    ".pb.cc",
    ".pb.h",
    "_pb2.py",
    "_pb2.pyi",
    "_pb2_grpc.py",
    "_generated.go",
    ".gen.go",
    ".g.dart",
    ".designer.cs",
];
const BUNDLE_ENDINGS: [&str; 5] = [".js", ".mjs", ".cjs", ".css", ".d.ts"];

/// Why a changed file is left out of a review.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Skip {
    Ignored,
    SecretFile,
    /// Only in stored reviews: a lockfile is now read.
    Lockfile,
    Generated,
    Vendored,
    Binary,
    Submodule,
    /// Only in stored reviews: a large text file is now sampled or missed.
    TooLarge,
    #[serde(rename = "litter")]
    CheckArtifact,
    NotebookOutputs,
    Lfs,
}

impl Skip {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Ignored => "ignored by the policy",
            Self::SecretFile => "secret file: no model sees it",
            Self::Lockfile => "lockfile",
            Self::Generated => "generated",
            Self::Vendored => "vendored",
            Self::Binary => "binary",
            Self::Submodule => "submodule",
            Self::TooLarge => "too large to read",
            Self::CheckArtifact => "left by a check",
            Self::Lfs => "stored in Git LFS",
            Self::NotebookOutputs => "no cell changed, only outputs or metadata",
        }
    }
}

pub fn is_lockfile(path: &str) -> bool {
    LOCKFILES.contains(&path.rsplit('/').next().unwrap_or(path))
}

/// Whether the name suggests a lockfile, or generated or vendored code. That is a guess: it may
/// put a file last, and never takes it out of a review.
pub fn looks_generated(path: &str) -> bool {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_under = |names: &[&str]| folders.split('/').any(|folder| names.contains(&folder));
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    is_lockfile(path)
        || is_under(&VENDOR_FOLDERS)
        || is_under(&GENERATED_FOLDERS)
        || ends_with(&GENERATED_ENDINGS)
        || name.contains(".generated.")
        || name.starts_with("zz_generated")
        || (is_under(&["dist"]) && ends_with(&BUNDLE_ENDINGS))
}
