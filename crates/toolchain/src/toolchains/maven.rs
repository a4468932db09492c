//! Maven.

mod settings;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use shepherd_exec::{Origins, Provision, Tool, entries};
use shepherd_repo::Result;

use self::settings::Settings;
use super::{Toolchain, gradle, is_named, jvm, managed_versions};
use crate::infer::{Folder, Implied, Project, Purpose};
use crate::xml::Element;

pub(super) const MANIFEST: &str = "pom.xml";
/// From the home folder.
const REPOSITORY: &str = ".m2/repository";
/// What Maven, Eclipse and Tycho note of each repository that they asked.
const ORIGINS: Origins = Origins {
    notes: &[
        "**/*.lastUpdated",
        "**/*lastUpdated.properties",
        "**/resolver-status.properties",
        "**/*.repositories",
        ".cache",
    ],
    public: &["repo.maven.apache.org", "repo1.maven.org"],
};

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    tools: &["mvn", "mvnw"],
    extensions: jvm::EXTENSIONS,
    is_manifest: |path| is_named(path, &[MANIFEST]),
    checks: commands,
    runtime: r"<(maven\.compiler\.\w+|java\.version|release|source|target)>[\d.]+",
    one_test: "`mvn -q test -Dtest='Class#method'` runs one test (`./mvnw` if the project has it). With modules, stay at \
        the root and add `-pl MODULE -am -DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false`.",
    select: |selection| {
        let lenient = "-DfailIfNoTests=false -Dsurefire.failIfNoSpecifiedTests=false";
        let classes = selection.classes(str::to_owned, ",");
        Ok(classes.map(|it| selection.adding(&format!("-Dtest={it} {lenient}"))))
    },
    access: Tool {
        variables: &["JENV_VERSION"],
        managers: &[("JENV_ROOT", ".jenv")],
        pointers: &["JAVA_HOME"],
        in_home: jvm::JDKS,
        in_etc: &["java"],
        provide,
        ..Tool::NEEDS_NOTHING
    },
    leftovers: &[(MANIFEST, "target")],
    ..Toolchain::NOTHING
};

fn provide(sandbox: &mut Provision<'_, '_>) -> io::Result<()> {
    let installed = jvm::installation_of(sandbox, "mvn");
    // Commands in any project can read an installation.
    for installation in installed.iter().chain(&managed_versions(sandbox, "maven")) {
        sandbox.hide(&installation.join("conf/settings.xml"));
    }
    // Gradle may use the local repository too.
    if !sandbox.has_project(|name| name == MANIFEST || gradle::MANIFESTS.contains(&name)) {
        return Ok(());
    }
    let distributions = sandbox.users_folder("MAVEN_USER_HOME", ".m2").join("wrapper/dists");
    for installation in jvm::lend_distributions(sandbox, &distributions, ".m2/wrapper/dists")? {
        sandbox.hide(&installation.join("conf/settings.xml"));
    }
    let global = installed.map(|folder| grant_installation(sandbox, &folder)).unwrap_or_default();
    let global = global.for_network(sandbox.has_network());
    let global_file = sandbox.generate("maven-global.xml", &global.text)?;
    sandbox.set("SHEPHERD_MAVEN_SETTINGS", global_file);

    let users = sandbox.users_home().join(".m2");
    let own = Settings::parse(&sandbox.text_of(&users.join("settings.xml")));
    let own = own.for_network(sandbox.has_network());
    sandbox.place(".m2/settings.xml", &own.text)?;
    sandbox.place(".mavenrc", include_str!("maven/mavenrc.sh"))?;
    let (toolchains, jdks) = settings::toolchains(&sandbox.text_of(&users.join("toolchains.xml")));
    sandbox.place(".m2/toolchains.xml", &toolchains)?;
    for jdk in jdks.iter().filter(|jdk| jdk.join("bin/java").is_file()) {
        sandbox.read(jdk);
    }

    let options = sandbox.variable("MAVEN_OPTS").unwrap_or_default().to_string_lossy().into_owned();
    let tuning = Vec::from_iter([jvm::QUICK_START].into_iter().chain(jvm::tuning(&options)));
    sandbox.set("MAVEN_OPTS", tuning.join(" "));
    let given = options.split_whitespace().find_map(|it| it.strip_prefix("-Dmaven.repo.local="));
    let named = given.or(own.repository.as_deref()).or(global.repository.as_deref());
    let repository = users_repository(sandbox.users_home(), named);
    let properties = lend_repository(sandbox, repository);
    jvm::set_properties(sandbox, properties);
    Ok(())
}

/// Grants what Maven needs to start, and returns the installation's settings.
fn grant_installation(sandbox: &mut Provision<'_, '_>, folder: &Path) -> Settings {
    // On Debian, `bin/m2.conf` and `conf` lead into /etc.
    let is_plain = |path: &PathBuf| {
        path.ends_with("logging")
            || path.ends_with("toolchains.xml")
            || path.extension().is_some_and(|end| end == "properties")
    };
    let configuration = entries(&folder.join("conf")).filter(is_plain);
    for part in configuration.chain(["bin/m2.conf", "boot"].map(|part| folder.join(part))) {
        sandbox.read(&part);
    }
    Settings::parse(&sandbox.text_of(&folder.join("conf/settings.xml")))
}

fn users_repository(home: &Path, named: Option<&str>) -> PathBuf {
    let in_home = |named: &str| {
        let starts = ["${user.home}/", "${env.HOME}/"];
        home.join(starts.iter().find_map(|start| named.strip_prefix(start)).unwrap_or(named))
    };
    // The folder that holds `settings.xml` is never lent.
    let named = named.map(in_home).filter(|folder| !home.join(".m2").starts_with(folder));
    named.unwrap_or_else(|| home.join(REPOSITORY))
}

/// Returns the properties by which Maven finds the packages in `users`, and writes elsewhere.
fn lend_repository(
    sandbox: &mut Provision<'_, '_>,
    users: PathBuf,
) -> Vec<(&'static str, PathBuf)> {
    let private = sandbox.private_home().join(REPOSITORY);
    sandbox.hide_origins(&users, ORIGINS);
    if sandbox.borrow_downloads(&users, REPOSITORY).is_some() || !sandbox.read(&users) {
        Vec::new()
    } else if sandbox.has_network() || private.is_dir() {
        // Maven before 3.9 ignores this, and downloads what it needs again.
        vec![("maven.repo.local.tail", users)]
    } else {
        vec![("maven.repo.local", users)]
    }
}

fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let is_module = |folder: &Folder| {
        Ok(folder.has(project.trusted, MANIFEST)?
            && !jvm::is_test_data(project, folder, &[MANIFEST])?)
    };
    let modules = project.homes(&["java", "kt", MANIFEST], is_module)?;
    let builds = modules.into_iter().map(|module| build_of(project, module));
    let mut implied = Vec::new();
    for build in builds.collect::<Result<BTreeSet<_>>>()? {
        if build.has(project.head, MANIFEST)? {
            let maven = jvm::launcher(project, &build, "mvnw", "mvn")? + " --batch-mode --offline";
            let compile = format!("{maven} test-compile");
            implied.push(build.implies("maven-compile", Purpose::Static, compile));
            implied.push(build.implies("maven-test", Purpose::Test, format!("{maven} test")));
        }
    }
    Ok(implied)
}

/// The outermost project that has `module` in its build. Built alone, a module would get its
/// siblings from the local repository, as they were when they were last installed.
fn build_of(project: &Project<'_>, module: Folder) -> Result<Folder> {
    let mut build = module;
    for outer in build.upwards().skip(1) {
        let pom = Element::parse(&outer.text(project.trusted, MANIFEST)?).unwrap_or_default();
        let listed = pom.texts("modules/module").chain(pom.texts("subprojects/subproject"));
        let mut listed = listed.map(|it| it.trim_end_matches(MANIFEST).trim_end_matches('/'));
        if listed.any(|it| outer.join(it).as_ref() == build.path()) {
            build = outer;
        }
    }
    Ok(build)
}

#[cfg(test)]
mod tests {
    use shepherd_testkit::repo::TestRepo;

    #[test]
    fn a_module_that_is_built_alone_has_the_modules_that_it_needs_built_too() {
        let repo = TestRepo::new();
        let script = format!("{}\necho \"$@\"", include_str!("maven/mavenrc.sh"));
        for (given, is_added) in [
            ("-pl core test -Dtest=A", true),
            ("verify --projects=:core", true),
            ("-pl core -am test", false),
            ("-pl core exec:java", false),
            ("test", false),
        ] {
            let mut shell = repo.command("/bin/sh");
            let ran = shell.args(["-c", &script, "mvn"]).args(given.split(' ')).output().unwrap();
            let arguments = String::from_utf8(ran.stdout).unwrap();
            assert!(arguments.contains(given), "{arguments}");
            assert_eq!(arguments.contains("--also-make"), is_added, "{given}");
        }
    }
}
