//! CMake and CTest.

mod builds;

use std::collections::BTreeSet;
use std::io;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_exec::{Provision, Tool};
use shepherd_repo::{RepoPath, Result};
use shepherd_text::pattern;

use super::{Packages, Toolchain, is_named};
use crate::infer::{Folder, Implied, Project, Purpose};

const MANIFEST: &str = "CMakeLists.txt";
const SOURCES: [&str; 8] = ["c", "cc", "cpp", "cxx", "h", "hh", "hpp", "hxx"];
const BUILDS: [(&str, &str); 3] =
    [(MANIFEST, "build"), (MANIFEST, "_build"), (MANIFEST, "out/build")];
const PARALLEL: &str = "CMAKE_BUILD_PARALLEL_LEVEL";

static PROJECT: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^\s*project\s*\("));
static TESTING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?im)^\s*(enable_testing\s*\(|include\s*\(\s*CTest\s*\))"));
/// An option that is off and builds the ordinary tests, unlike `BUILD_FUZZ_TESTS`.
static TESTS_ARE_OFF: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?im)^\s*option\s*\(\s*",
        r"((?:(?:[A-Z0-9_]+_)?(?:BUILD|ENABLE|WITH)_?(?:UNIT_?)?|[A-Z0-9]+_)TEST(?:S|ING)?)",
        r#"\s+"[^"]*"\s*(?:OFF|NO|FALSE|0)?\s*\)"#,
    ))
});

pub(super) static TOOLCHAIN: Toolchain = Toolchain {
    runners: &["ctest"],
    tools: &["cmake"],
    extensions: &SOURCES,
    is_manifest,
    checks: commands,
    runtime: r"\w*C(XX)?_STANDARD \d+|\bc(xx)?_std_\d+|-std=[\w+]+",
    one_test: "`cmake --build build --target PROGRAM && ctest --test-dir build -R '^NAME$'` runs one \
        test, where `build` is the folder that the project's checks configure. CTest builds \
        nothing, and a program that is run without it may not name its tests.",
    select: |selection| {
        let programs = selection.classes(str::to_owned, "|");
        Ok(programs.map(|it| selection.adding(&format!("-R '{it}'"))))
    },
    access: Tool {
        variables: &["CMAKE_*", "CTEST_PARALLEL_LEVEL"],
        pointers: &["CMAKE_TOOLCHAIN_FILE"],
        provide,
        ..Tool::NEEDS_NOTHING
    },
    packages: Packages::Installed(|_, file| {
        Ok(file.added_lines().any(|(_, line)| line.contains("GIT_TAG") || line.contains("URL")))
    }),
    supplies: builds::fetched,
    builds: &BUILDS,
    leftovers: &BUILDS,
    caches: &[builds::NOTES],
    warm_up: |_, checks, _| Ok(builds::warm_up(checks)),
    refresh: builds::refresh,
    hooks: &[("start/ctest.sh", "export CTEST_OUTPUT_ON_FAILURE=1\n")],
    ..Toolchain::NOTHING
};

fn is_manifest(path: &RepoPath) -> bool {
    is_named(path, &[MANIFEST, "CMakePresets.json"]) || path.extension() == Some("cmake")
}

fn provide(sandbox: &mut Provision<'_, '_>) -> io::Result<()> {
    // A bare `--parallel` would have Make start every job at once.
    if let (None, Ok(cores)) = (sandbox.variable(PARALLEL), std::thread::available_parallelism()) {
        sandbox.set(PARALLEL, cores.to_string());
    }
    let prefixes = sandbox.variable("CMAKE_PREFIX_PATH").into_iter();
    for prefix in Vec::from_iter(prefixes.flat_map(std::env::split_paths)) {
        // `~/.local/share` holds the user's data.
        for part in ["include", "lib", "lib64", "share/cmake"] {
            sandbox.read(&prefix.join(part));
        }
    }
    Ok(())
}

fn commands(project: &Project<'_>) -> Result<Vec<Implied>> {
    let files = project.trusted;
    let is_project = |folder: &Folder| Ok(PROJECT.is_match(&folder.text(files, MANIFEST)?));
    // An inner project is most often built as a part of the outer one.
    let mut tops = BTreeSet::new();
    for home in project.homes(&[&SOURCES[..], &[MANIFEST, "cmake"]].concat(), is_project)? {
        let mut top = home.clone();
        for folder in home.upwards() {
            if is_project(&folder)? {
                top = folder;
            }
        }
        tops.insert(top);
    }

    let mut implied = Vec::new();
    for top in tops {
        let text = top.text(files, MANIFEST)?;
        let folder = if top.has(files, "build")? { "_build" } else { "build" };
        let options = TESTS_ARE_OFF.captures_iter(&text).map(|it| format!(" -D{}=ON", &it[1]));
        let options: String = BTreeSet::from_iter(options).into_iter().collect();
        let build = format!("cmake -S . -B {folder}{options} && cmake --build {folder}");
        // Each check stands alone, and the second finds nothing left to build.
        let test = format!("{build} && ctest --test-dir {folder} --no-tests=error");
        implied.push(top.implies("cmake-build", Purpose::Static, build));
        implied.extend(TESTING.is_match(&text).then(|| top.implies("ctest", Purpose::Test, test)));
    }
    Ok(implied)
}
