//! Gradle.

use super::{Toolchain, is_named};

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    tools: &["gradle", "gradlew"],
    extensions: &["java", "kt"],
    is_manifest: |path| is_named(path, &["build.gradle", "build.gradle.kts"]),
    ..Toolchain::NOTHING
};
