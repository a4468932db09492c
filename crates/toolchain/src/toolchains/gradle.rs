//! Gradle. Commands get a Gradle home of their own, so they never meet the user's daemons.

use std::io;
use std::path::Path;

use shepherd_code::identifiers;
use shepherd_exec::{Origins, Provision, Tool, credentials, entries};
use shepherd_repo::Result;

use super::{Toolchain, is_named, jvm, managed_versions, maven};
use crate::infer::{Folder, Implied, Project, Purpose};

pub(super) const MANIFESTS: [&str; 4] = [BUILD, BUILD_KTS, SETTINGS[0], SETTINGS[1]];
const BUILD: &str = "build.gradle";
const BUILD_KTS: &str = "build.gradle.kts";
const SETTINGS: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];
const WRAPPER: &str = "gradlew";
const CATALOGUE: &str = "gradle/libs.versions.toml";
const PROPERTIES: &str = "gradle.properties";
const MEMORY: &str = "org.gradle.jvmargs";
const JDK: &str = "org.gradle.java.home";

/// These outrank the project's. A configuration cache would be rewritten in the user's checkout.
const OUR_PROPERTIES: &str = "org.gradle.daemon=false
org.gradle.vfs.watch=false
org.gradle.welcome=never
org.gradle.configuration-cache=false
org.gradle.unsafe.isolated-projects=false
kotlin.compiler.execution.strategy=in-process
";
/// The index of downloads by their addresses, which a build with no network does not use.
const ORIGINS: Origins = Origins { notes: &["metadata-*/*-at-url.bin"], public: &[] };
/// Builds with these plugins have no one task that compiles or tests everything.
const OTHER_TARGETS: [&str; 2] = ["com.android", "multiplatform"];

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    tools: &["gradle", WRAPPER],
    extensions: jvm::EXTENSIONS,
    is_manifest: |path| is_named(path, &MANIFESTS) || path.as_path().ends_with(CATALOGUE),
    checks: commands,
    runtime: r"(source|target)Compatibility.*|jvmTarget.*|jvmToolchain\(.*|JavaLanguageVersion\.of.*|minSdk.*",
    one_test: "`./gradlew :MODULE:test --tests 'package.Class.method'` runs one test (`:test` for the root project; \
        `gradle` if there is no wrapper).",
    select: |selection| {
        let filters = selection.classes(|it| format!("--tests '*{it}'"), " ");
        Ok(filters.map(|it| selection.adding(&it)))
    },
    access: Tool { provide, ..Tool::NEEDS_NOTHING },
    // Gradle compares contents, and needs its history in `.gradle` to trust `build`.
    builds: &[
        (BUILD, "build"),
        (BUILD, ".gradle"),
        (BUILD_KTS, "build"),
        (BUILD_KTS, ".gradle"),
        (SETTINGS[0], ".gradle"),
        (SETTINGS[1], ".gradle"),
    ],
    caches: &["home/.gradle/caches", "home/.gradle/native"],
    hooks: &[("start/gradle.sh", include_str!("../results/hooks/gradle.sh"))],
    ..Toolchain::NOTHING
};

fn provide(sandbox: &mut Provision<'_, '_>) -> io::Result<()> {
    let installed = jvm::installation_of(sandbox, "gradle");
    for installation in installed.iter().chain(&managed_versions(sandbox, "gradle")) {
        hide_logins(sandbox, installation);
    }
    if !sandbox.has_project(|name| MANIFESTS.contains(&name)) {
        return Ok(());
    }
    let users = sandbox.users_folder("GRADLE_USER_HOME", ".gradle");
    let distributions = users.join("wrapper/dists");
    for installation in jvm::lend_distributions(sandbox, &distributions, ".gradle/wrapper/dists")? {
        hide_logins(sandbox, &installation);
    }
    // Only the downloads: the other caches hold the user's init scripts, compiled.
    if sandbox.read(&users.join("caches/modules-2")) {
        sandbox.set("GRADLE_RO_DEP_CACHE", users.join("caches"));
        sandbox.hide_origins(&users.join("caches/modules-2"), ORIGINS);
    }
    sandbox.set("GRADLE_USER_HOME", sandbox.private_home().join(".gradle"));
    sandbox.set("GRADLE_OPTS", jvm::QUICK_START);
    let properties = properties(sandbox, &users);
    sandbox.place(".gradle/gradle.properties", &properties)?;
    sandbox.place(".gradle/init.d/shepherd.gradle", include_str!("gradle/init.gradle"))
}

/// A company's own distribution may come with its logins.
fn hide_logins(sandbox: &mut Provision<'_, '_>, installation: &Path) {
    sandbox.hide(&installation.join(PROPERTIES));
    for script in entries(&installation.join("init.d")) {
        let text = sandbox.text_of(&script);
        if identifiers(&text).any(credentials::is_name) || credentials::is_in_url(&text) {
            sandbox.hide(&script);
        }
    }
}

/// Ours, with the memory and the JDKs that the user's Gradle has.
fn properties(sandbox: &mut Provision<'_, '_>, users_home: &Path) -> String {
    let (users, mut all) =
        (sandbox.text_of(&users_home.join(PROPERTIES)), OUR_PROPERTIES.to_owned());
    let root = sandbox.workspace();
    let is_left_to_us = MANIFESTS.iter().any(|name| root.join(name).is_file())
        && value(&sandbox.text_of(&root.join(PROPERTIES)), MEMORY).is_none();
    // Kotlin's compiler needs more than the default, now that it has no process of its own.
    if let Some(options) = value(&users, MEMORY).or(is_left_to_us.then_some("-Xmx1g")) {
        let options = Vec::from_iter([jvm::QUICK_START].into_iter().chain(jvm::tuning(options)));
        all += &format!("{MEMORY}={}\n", options.join(" "));
    }
    let is_jdk = |folder: &Path| folder.join("bin/java").is_file();
    if let Some(jdk) =
        value(&users, JDK).filter(|it| is_jdk(it.as_ref()) && sandbox.read(it.as_ref()))
    {
        all += &format!("{JDK}={jdk}\n");
    }
    let jdks = jvm::JDKS.iter().flat_map(|folder| entries(&sandbox.users_home().join(folder)));
    let jdks = jdks.flat_map(|jdk| [jdk.join("Contents/Home"), jdk]).filter(|it| is_jdk(it));
    let mut jdks = Vec::from_iter(jdks.map(|it| it.to_string_lossy().into_owned()));
    jdks.sort();
    if !jdks.is_empty() {
        all += &format!("org.gradle.java.installations.paths={}\n", jdks.join(","));
    }
    all
}

fn value<'t>(properties: &'t str, name: &str) -> Option<&'t str> {
    let mut pairs = properties.lines().filter_map(|line| line.split_once(['=', ':']));
    pairs.rfind(|(key, _)| key.trim() == name).map(|(_, value)| value.trim())
}

fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let kinds = ["java", "kt", "gradle", "kts", "libs.versions.toml"];
    let mut implied = Vec::new();
    for build in project.homes(&kinds, |folder| is_build(project, folder))? {
        let files = MANIFESTS.iter().chain([&CATALOGUE]).map(|it| build.text(project.trusted, it));
        let files = files.collect::<Result<String>>()?;
        // Of two builds of the same code, one is enough.
        if build.has(project.trusted, maven::MANIFEST)?
            || !build.has_any(project.head, &MANIFESTS)?
            || OTHER_TARGETS.iter().any(|plugin| files.contains(plugin))
        {
            continue;
        }
        let gradle = jvm::launcher(project, &build, WRAPPER, "gradle")? + " --offline --no-daemon";
        implied.push(build.implies(
            "gradle-compile",
            Purpose::Static,
            format!("{gradle} testClasses"),
        ));
        implied.push(build.implies("gradle-test", Purpose::Test, format!("{gradle} test")));
    }
    Ok(implied)
}

/// Whether Gradle is started in `folder`, and not in one above it.
fn is_build(project: &Project<'_>, folder: &Folder) -> Result<bool> {
    let files = project.trusted;
    if !folder.has_any(files, &MANIFESTS)? || jvm::is_test_data(project, folder, &MANIFESTS)? {
        return Ok(false);
    }
    // `buildSrc` and included builds have settings of their own, and no wrapper.
    for marks in [&[WRAPPER][..], &SETTINGS] {
        for outer in folder.upwards() {
            if outer.has_any(files, marks)? {
                return Ok(outer == *folder);
            }
        }
    }
    Ok(true)
}
