//! Maven.

use shepherd_exec::Tool;

use super::{Toolchain, is_named};

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    tools: &["mvn", "mvnw"],
    extensions: &["java", "kt"],
    is_manifest: |path| is_named(path, &["pom.xml"]),
    access: Tool { pointers: &["JAVA_HOME"], in_etc: &["java"], ..Tool::NEEDS_NOTHING },
    ..Toolchain::NOTHING
};
