use super::*;

const MANIFEST: &str = "CMakeLists.txt";
const CONFIGURE: &str = "cmake -S . -B build -DCHOSEN=ON";

#[test]
#[ignore = "needs CMake and a sandbox"]
fn a_cmake_build_keeps_its_objects_and_its_options_and_nothing_stale() {
    let manifest = "cmake_minimum_required(VERSION 3.16)\nproject(a C)\n\
        option(CHOSEN x OFF)\noption(LEFT x OFF)\ninclude(FetchContent)\n\
        FetchContent_Declare(dep GIT_REPOSITORY ${CMAKE_SOURCE_DIR}/absent)\n\
        FetchContent_MakeAvailable(dep)\n\
        add_executable(a a.c ${dep_SOURCE_DIR}/dep.c)\n";
    let code = "#include <stdio.h>\nint main(void) { puts(\"first\"); }\n";
    let repo =
        TestRepo::with_files(&[(".gitignore", "build\n"), (MANIFEST, manifest), ("a.c", code)]);
    repo.write("build/_deps/dep-src/dep.c", "int dep;\n");
    let mut run = with_toolchains(&repo, Tier::Full, None);
    let check = Check::new(format!("{CONFIGURE} && cmake --build build && ctest --test-dir build"));
    run.team.policy.checks.insert("test".to_owned(), Sourced::built_in(check));
    let as_model = |files: &Snapshot, command| on(&run, files, Author::Model, command);
    assert_eq!(as_model(&working(&run), "build/a"), "first");

    let edited = with_file(&working(&run), "a.c", &code.replace("first", "other"));
    assert_eq!(as_model(&edited, "test -e build/a || echo gone"), "gone");
    let built = as_model(&edited, "cmake --build build && build/a");
    assert!(built.ends_with("other") && !built.contains("dep.c"), "{built}");
    assert_eq!(as_model(&working(&run), "build/a"), "first");

    let flipped = with_file(&edited, MANIFEST, &manifest.replace("LEFT x OFF", "LEFT x ON"));
    let options = as_model(&flipped, "grep -E '^(CHOSEN|LEFT):' build/CMakeCache.txt");
    assert_eq!(options, "CHOSEN:BOOL=ON\nLEFT:BOOL=ON");
    assert!(!as_model(&flipped, "cmake --build build").contains("dep.c"));
    assert!(!repo.root().join("build/CMakeCache.txt").exists());
}
