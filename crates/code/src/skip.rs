//! Files that no reviewer reads, told by name. Their contents have no say, because the change's
//! author writes those.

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
    Lockfile,
    Generated,
    Vendored,
    Binary,
    Submodule,
    TooLarge,
    #[serde(rename = "litter")]
    CheckArtifact,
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
        }
    }
}

pub fn is_lockfile(path: &str) -> bool {
    LOCKFILES.contains(&path.rsplit('/').next().unwrap_or(path))
}

pub fn by_name(path: &str) -> Option<Skip> {
    let (folders, name) = path.rsplit_once('/').unwrap_or(("", path));
    let is_under = |names: &[&str]| folders.split('/').any(|folder| names.contains(&folder));
    let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
    if is_lockfile(path) {
        Some(Skip::Lockfile)
    } else if is_under(&VENDOR_FOLDERS) {
        Some(Skip::Vendored)
    } else if is_under(&GENERATED_FOLDERS)
        || ends_with(&GENERATED_ENDINGS)
        || name.contains(".generated.")
        || name.starts_with("zz_generated")
        || (is_under(&["dist"]) && ends_with(&BUNDLE_ENDINGS))
    {
        Some(Skip::Generated)
    } else {
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_that_only_looks_like_a_skipped_one_is_read() {
        for path in [
            "src/vendor.rs",
            "vendors/list.py",
            "src/lock.rs",
            "dist/install.sh",
            "src/generated_id.ts",
        ] {
            assert_eq!(by_name(path), None, "{path}");
        }
        assert_eq!(by_name("web/yarn.lock"), Some(Skip::Lockfile));
        assert_eq!(by_name("pkg/vendor/x/y.go"), Some(Skip::Vendored));
        assert_eq!(by_name("api/user.pb.go"), Some(Skip::Generated));
        assert_eq!(by_name("dist/index.js"), Some(Skip::Generated));
    }
}
