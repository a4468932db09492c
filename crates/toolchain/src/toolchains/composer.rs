//! PHP, with Composer and PHPUnit.

use shepherd_exec::Tool;

use super::{Packages, Toolchain, is_named};
use crate::dependencies::Kind;

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    runners: &["phpunit", "pest"],
    tools: &["php", "composer"],
    extensions: &["php"],
    is_manifest: |path| is_named(path, &["composer.json", "composer.lock"]),
    access: Tool { in_etc: &["php"], ..Tool::NEEDS_NOTHING },
    packages: Packages::Installed(|_, _| Ok(true)),
    supplies: |project, _| {
        project.beside("composer.json", "vendor", Kind::Packages { depth: 1 }).collect()
    },
    ..Toolchain::NOTHING
};
