use shepherd_policy::{Check, Globs, Policy, Sourced};

use super::{Files, GONE, change};
use crate::plan::{Planned, plan, plan_all, suggest};

fn listed(checks: Vec<Planned>) -> Vec<String> {
    checks.into_iter().map(|check| format!("{} = {}", check.name, check.command)).collect()
}

#[track_caller]
fn implies(files: Files<'_>, edits: Files<'_>, expected: &[&str]) {
    let (_repo, change) = change(files, edits);
    let checks = plan(&Policy::default(), Some(&change.base), &change).unwrap();
    assert!(checks.iter().all(|check| !check.required && !check.network && check.applies));
    assert_eq!(listed(checks), expected);
}

const WORKSPACE: Files<'_> = &[
    ("Cargo.toml", "[workspace]\nmembers = ['crates/*']\nexclude = ['fuzz']\n"),
    ("Cargo.lock", ""),
    ("crates/a/Cargo.toml", "package.name = 'a'"),
    ("crates/b/Cargo.toml", "package.name = 'b'"),
    ("crates/c/Cargo.toml", "package.name = 'c'"),
    ("fuzz/Cargo.toml", "package.name = 'fuzz'\nlints.clippy.all = 'deny'"),
    ("crates/a/tests/fixtures/broken/Cargo.toml", "package.name = 'broken'"),
];

#[test]
fn the_policys_checks_replace_the_implied_ones_and_keep_their_settings() {
    let (_repo, change) = change(WORKSPACE, &[("crates/a/src/lib.rs", "")]);
    let only = |glob| Check { paths: Some(Globs::new([glob]).unwrap()), ..Check::new("make  x") };
    let checks = [("docs", only("docs/**")), ("rust", Check { network: true, ..only("**/*.rs") })];
    let checks = checks.map(|(name, check)| (name.to_owned(), Sourced::built_in(check))).into();
    let policy = Policy { checks, ..Policy::default() };

    let planned = plan(&policy, Some(&change.base), &change).unwrap();
    let flags: Vec<_> = planned.iter().map(|it| (it.required, it.applies, it.network)).collect();
    assert_eq!(flags, [(true, false, false), (true, true, true)]);
    assert_eq!(listed(planned), ["docs = make  x", "rust = make  x"]);
    assert!(plan_all(&policy, &change.base).unwrap().iter().all(|check| check.applies));
}

#[test]
fn cargo_compiles_the_touched_packages_only() {
    let edits = [("crates/a/src/lib.rs", ""), ("crates/c/tests/it/main.rs", ""), ("README.md", "")];
    implies(WORKSPACE, &edits, &["cargo-check = cargo check -p a -p c --all-targets --locked"]);
    implies(WORKSPACE, &[("README.md", ""), ("crates/a/tests/fixtures/broken/x.rs", "")], &[]);
    let excluded = "cargo-clippy:fuzz = cd fuzz && cargo clippy -p fuzz --all-targets";
    implies(WORKSPACE, &[("fuzz/main.rs", "")], &[excluded]);
}

#[test]
fn cargo_compiles_the_workspace_when_packages_come_go_or_share_the_change() {
    for edit in [
        ("crates/new/Cargo.toml", "package.name = 'new'"),
        ("crates/a/Cargo.toml", "package.name = 'renamed'"),
        ("crates/b/Cargo.toml", GONE),
        ("Cargo.lock", "version = 4"),
    ] {
        let whole = "cargo-check = cargo check --workspace --all-targets --locked";
        implies(WORKSPACE, &[edit], &[whole]);
    }
}

#[test]
fn a_manifest_that_the_change_adds_or_edits_chooses_nothing() {
    let lint = r#"{"scripts": {"lint": "eslint ."}}"#;
    implies(&[("a.js", "")], &[("package.json", lint), ("ruff.toml", ""), ("a.py", "")], &[]);
    implies(
        &[("web/package.json", lint)],
        &[("web/package.json", r#"{"scripts": {"lint": "true"}}"#)],
        &["lint:web = cd web && \
           export PATH=\"$PWD/node_modules/.bin:$PWD/../node_modules/.bin:$PATH\" && eslint ."],
    );
}

#[test]
fn node_runs_the_nearest_scripts_with_the_projects_package_manager() {
    let files = [
        ("package.json", r#"{"scripts": {"lint": "eslint .", "test": "jest"}}"#),
        ("pnpm-lock.yaml", ""),
        ("apps/my web/package.json", r#"{"scripts": {"type-check": "vue-tsc"}}"#),
        ("apps/api/tsconfig.json", "{}"),
        ("apps/idle/tsconfig.json", "{}"),
    ];
    let expected = [
        "lint = pnpm run lint",
        "typecheck:apps/api = cd apps/api && pnpm exec tsc --noEmit",
        "typecheck:apps/my web = cd 'apps/my web' && pnpm run type-check",
    ];
    implies(&files, &[("apps/my web/src/a.vue", ""), ("apps/api/b.ts", "")], &expected);
}

#[test]
fn a_script_that_would_write_install_or_watch_is_not_run() {
    for scripts in [
        r#""lint": "eslint --fix .""#,
        r#""lint": "run-s lint:*", "lint:style": "prettier --write .""#,
        r#""lint": "eslint .", "prelint": "npm install""#,
        r#""typecheck": "npm run types", "types": "tsc -w""#,
    ] {
        implies(
            &[("package.json", &format!(r#"{{"scripts": {{{scripts}}}}}"#))],
            &[("a.js", "")],
            &[],
        );
    }
    let beside = r#"{"scripts": {"lint": "eslint src", "lint:fix": "npm run lint -- --fix"}}"#;
    implies(&[("package.json", beside)], &[("a.js", "")], &["lint = npm run lint"]);
}

#[test]
fn a_tsconfig_that_only_refers_to_others_has_each_of_them_checked() {
    let settings = r#"{ "files": [], // comment
        "references": [{ "path": "./app.json" }, { "path": "./node.json" }] }"#;
    let expected = "typecheck = yarn run tsc --noEmit -p ./app.json && \
                    yarn run tsc --noEmit -p ./node.json";
    implies(&[("tsconfig.json", settings), ("yarn.lock", "")], &[("a.ts", "")], &[expected]);
}

#[test]
fn python_runs_the_tools_that_are_configured() {
    let files = [
        ("pyproject.toml", "[tool.ruff.lint]\n[tool.mypy]\nstrict = true\n[tool.pytest]\n"),
        ("old/setup.cfg", "[flake8]\n[mypy]\nfiles = src\n"),
    ];
    implies(&files, &[("pkg/a.py", "")], &["ruff = ruff check --no-fix .", "mypy = mypy ."]);
    let nested = [
        "ruff = ruff check --no-fix .",
        "flake8:old = cd old && flake8 --extend-exclude .venv,venv",
        "mypy:old = cd old && mypy",
    ];
    implies(&files, &[("old/src/a.py", "")], &nested);
    implies(&[("pyproject.toml", "project.name = 'x'")], &[("a.py", "")], &[]);
}

#[test]
fn go_vets_the_touched_packages_and_no_odd_name_reaches_the_shell() {
    let files = [("go.mod", ""), ("a/a.go", ""), ("b/b.go", ""), ("$(x)/x.go", "")];
    implies(&files, &[("a/a.go", "1"), ("main.go", "")], &["go-vet = go vet . ./a/..."]);
    for edit in [("$(x)/x.go", "1"), ("new/n.go", "1"), ("b/b.go", GONE), ("go.mod", "1")] {
        implies(&files, &[edit], &["go-vet = go vet ./..."]);
    }
}

#[test]
fn manifests_as_editors_save_them_imply_the_same() {
    let files = [
        ("package.json", "\u{feff}{\r\n\"scripts\": {\"lint\": \"eslint .\"}}\r\n"),
        ("pyproject.toml", "\u{feff}[tool.ruff]  \r\n"),
        ("Cargo.toml", "not toml"),
    ];
    let expected = [
        "cargo-check = cargo check --workspace --all-targets",
        "lint = npm run lint",
        "ruff = ruff check --no-fix .",
    ];
    implies(&files, &[("a.js", ""), ("a.py", ""), ("a.rs", "")], &expected);
}

#[test]
fn suggestions_cover_the_whole_repository_once_and_include_its_tests() {
    let scripts = r#"{"scripts": {"lint": "eslint .", "test": "echo 'no test specified'"}}"#;
    let web = [("web/package.json", scripts), ("web/ui/package.json", scripts)];
    let (_repo, change) = change(&[&WORKSPACE[..5], &web].concat(), &[]);
    let expected = [
        "cargo-check = cargo check --workspace --all-targets --locked",
        "cargo-test = cargo test --workspace --locked",
        "lint:web = cd web && npm run lint",
    ];
    assert_eq!(listed(suggest(&change.base).unwrap()), expected);
    let quick = plan_all(&Policy::default(), &change.base).unwrap();
    assert_eq!(listed(quick), [expected[0], expected[2]]);
}

#[test]
fn a_package_is_not_checked_again_if_the_script_above_it_shows_that_it_covers_it() {
    let both = ["lint = npm run lint", "lint:packages/a = cd packages/a && npm run lint"];
    let rules = ("packages/a/eslint.config.js", "");
    for (outer, members, more, is_covered) in [
        ("eslint . --ext .ts && eslint docs", "none", None, true),
        ("npm run lint --workspaces --if-present", "packages/*", Some(rules), true),
        ("eslint . --ext .ts", "none", Some(rules), false),
        ("eslint . --ext .js", "none", None, false),
        ("eslint src --ext .ts", "packages/*", None, false),
        ("npm run lint --workspaces", "apps/*", None, false),
        ("turbo run lint --filter=web", "packages/*", None, false),
    ] {
        let root = format!(r#"{{"workspaces": ["{members}"], "scripts": {{"lint": "{outer}"}}}}"#);
        let inner = r#"{"scripts": {"lint": "eslint . --ext .ts"}}"#;
        let mut files = vec![("package.json", root.as_str()), ("packages/a/package.json", inner)];
        files.extend(more);
        let edits = [("a.ts", ""), ("packages/a/a.ts", "")];
        implies(&files, &edits, &both[..if is_covered { 1 } else { 2 }]);
    }
    let both = ["ruff = ruff check --no-fix .", "ruff:a = cd a && ruff check --no-fix ."];
    for (outer, expected) in [("", &both[..1]), ("exclude = ['a']", &both)] {
        implies(
            &[("ruff.toml", outer), ("a/ruff.toml", "")],
            &[("x.py", ""), ("a/x.py", "")],
            expected,
        );
    }
}

#[test]
fn checks_that_may_share_a_build_folder_a_lock_or_a_port_stay_in_one_lane() {
    let split = |commands: &[&str]| {
        let named = |command: &&str| {
            let check = Check { network: command.ends_with("online"), ..Check::new(*command) };
            Planned::named("x", &check, true)
        };
        crate::lanes::lanes(&Vec::from_iter(&Vec::from_iter(commands.iter().map(named))))
    };
    let mixed = ["cargo clippy", "cd web && npm test", "cargo test | cat", "ruff check ."];
    assert_eq!(split(&mixed), [vec![0, 2], vec![1], vec![3]]);
    for unknown in ["make", "./ci.sh", "echo x > file", "$RUN", "cargo build && pytest"] {
        assert_eq!(split(&["cargo test", "pytest", "sleep 1", unknown]), [vec![0, 1, 3], vec![2]]);
    }
    assert_eq!(split(&["cargo test online", "pytest online"]), [[0, 1]]);
}

#[test]
fn maven_builds_a_module_from_the_project_that_lists_it() {
    let files = [
        ("pom.xml", "<project><modules><module>libs/a/</module></modules></project>"),
        ("build.gradle", ""),
        ("libs/a/pom.xml", "<project/>"),
        ("libs/a/src/it/broken/pom.xml", "<project/>"),
        ("demo/pom.xml", "<project/>"),
        ("demo/mvnw", ""),
    ];
    let whole = "maven-compile = mvn --batch-mode --offline test-compile";
    implies(&files, &[("libs/a/src/it/broken/A.java", "")], &[whole]);
    let apart = "maven-compile:demo = cd demo && bash mvnw --batch-mode --offline test-compile";
    implies(&files, &[("demo/src/A.kt", "")], &[apart]);
    implies(&files, &[("README.md", "")], &[]);
}

#[test]
fn gradle_starts_beside_its_wrapper_or_else_its_settings() {
    let files = [
        ("api/gradlew", ""),
        ("api/settings.gradle.kts", ""),
        ("api/buildSrc/settings.gradle.kts", ""),
        ("cli/settings.gradle", ""),
        ("cli/core/build.gradle", ""),
        ("phone/build.gradle", "plugins { id 'com.android.application' }"),
    ];
    let edits = [("api/buildSrc/A.kt", ""), ("cli/core/A.java", ""), ("phone/A.kt", "")];
    let expected = [
        "gradle-compile:api = cd api && bash gradlew --offline --no-daemon testClasses",
        "gradle-compile:cli = cd cli && gradle --offline --no-daemon testClasses",
    ];
    implies(&files, &edits, &expected);
}

#[test]
fn dotnet_builds_the_main_solution_or_else_the_project() {
    let files = [
        ("shop/Shop.Samples.sln", ""),
        ("shop/Shop.sln", ""),
        ("shop/Specs/Specs.csproj", "<PackageReference Include='xunit' />"),
        ("tool/Tool.csproj", ""),
    ];
    let shop = "dotnet-build:shop = cd shop && dotnet build ./Shop.sln";
    implies(&files, &[("shop/Specs/A.cs", "")], &[shop]);
    let (_repo, change) = change(&files, &[("README.md", "")]);
    let tests = "dotnet-test:shop = cd shop && dotnet test ./Shop.sln";
    let tool = "dotnet-build:tool = cd tool && dotnet build";
    assert_eq!(listed(suggest(&change.base).unwrap()), [shop, tests, tool]);
}

#[track_caller]
fn suggests(files: Files<'_>, expected: &[&str]) {
    let (_repo, change) = change(files, &[("NOTES", "")]);
    assert_eq!(listed(suggest(&change.base).unwrap()), expected);
}

#[test]
fn ruby_is_tested_by_the_runners_that_it_has_files_for() {
    let rspec = [("Gemfile", "gem 'rspec'"), ("spec/a_spec.rb", ""), (".rubocop.yml", "")];
    suggests(&rspec, &["rspec = bundle exec rspec"]);
    let tasks = ("Rakefile", "Rake::TestTask.new\nRake::ExtensionTask.new");
    suggests(&[tasks, ("test/test_a.rb", "")], &["ruby-test = rake compile && rake test"]);
    let rails = [("Gemfile", ""), ("config/application.rb", ""), ("test/a_test.rb", "")];
    suggests(&rails, &["ruby-test = bundle exec rails test"]);
    suggests(&[("docs/Gemfile", "gem 'jekyll'")], &[]);

    let linted = [("api/Gemfile", "gem 'rubocop'"), ("api/.rubocop.yml", "")];
    let lint = "rubocop:api = cd api && bundle exec rubocop --format emacs";
    implies(&linted, &[("api/lib/a.rb", "")], &[lint]);
}

#[test]
fn php_tools_are_found_where_composer_puts_them() {
    let manifest = ("composer.json", r#"{"config": {"vendor-dir": "libs"}}"#);
    suggests(
        &[manifest, ("phpstan.neon.dist", ""), ("tests/ATest.php", "")],
        &[
            "phpstan = libs/bin/phpstan analyse --no-progress --error-format=raw",
            "phpunit = libs/bin/phpunit --bootstrap libs/autoload.php tests",
        ],
    );
    let manifest = ("composer.json", r#"{"config": {"bin-dir": "$(id)", "vendor-dir": "../x"}}"#);
    let settings = ("phpunit.xml", r#"<phpunit bootstrap="start.php"/>"#);
    suggests(&[manifest, settings], &["phpunit = vendor/bin/phpunit"]);
}

#[test]
fn cmake_builds_the_outermost_project_with_its_ordinary_tests_on() {
    let top = "project(a)\noption(A_BUILD_TESTS \"x\" OFF)\noption(A_BUILD_FUZZ_TESTS \"x\" OFF)\n\
        option(A_TEST \"x\" ON)\ninclude(CTest)\n";
    let files = [("CMakeLists.txt", top), ("inner/CMakeLists.txt", "project(b)"), ("build/go", "")];
    let build = "cmake -S . -B _build -DA_BUILD_TESTS=ON && cmake --build _build";
    let test = format!("ctest = {build} && ctest --test-dir _build --no-tests=error");
    let build = format!("cmake-build = {build}");
    implies(&files, &[("inner/a.c", "")], &[&build]);
    implies(&files, &[("README.md", "")], &[]);
    suggests(&files, &[&build, &test]);
}
