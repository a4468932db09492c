use std::fs;
use std::os::unix::fs::PermissionsExt;

use shepherd_repo::Repository;
use shepherd_testkit::repo::TestRepo;

use super::*;

const PYTHON: (&str, &str) = ("pyproject.toml", "[tool.ruff]\n[tool.pytest]\n");

/// The checks for `files` and the workflow of `jobs`, on a machine with only these `programs`.
/// One with a `/` is in the project. A space parts a program's name from its text.
fn found(files: &[(&str, &str)], jobs: &str, programs: &[&str]) -> Vec<String> {
    let workflow = format!("on: push\njobs:\n{jobs}");
    let repo = TestRepo::with_files(&[files, &[(".github/workflows/ci.yml", &workflow)]].concat());
    let repository = Repository::discover(repo.root(), &repo.environment()).unwrap();
    let snapshot = repository.working_snapshot().unwrap().0;
    for program in programs {
        let (program, text) = program.split_once(' ').unwrap_or((program, ""));
        let path = if program.contains('/') {
            repo.root().join(program)
        } else {
            repo.home().join(program)
        };
        repo.write(&path, format!("#!/bin/sh\n{text}"));
        fs::set_permissions(path, PermissionsExt::from_mode(0o755)).unwrap();
    }
    let run = |check: &Planned| {
        let mut shell = repo.command("/bin/bash");
        let ran = shell.env("PATH", repo.home()).args(["-c", &check.script()]).output().unwrap();
        assert!(ran.stderr.is_empty(), "{ran:?}");
        let ending = shepherd_exec::Ending::Exited(ran.status.code()?);
        Some(Execution::ended(&ending, String::from_utf8(ran.stdout).ok()?, Duration::ZERO))
    };
    let shown = |FirstCheck { check, obstacle, other_servers, .. }| {
        let env = check.env.iter().map(|(name, value)| format!(" {name}={value}"));
        let services = check.services.iter().map(|it| format!(" +{}:{}", it.run, it.port));
        let others = other_servers.iter().map(|image| format!(" ?{image}"));
        let obstacle = obstacle.iter().map(|it| match it {
            Obstacle::Lacks(name) => format!(" !{name}"),
            Obstacle::AlreadyFails(line) => format!(" fails: {line}"),
        });
        let rest = String::from_iter(env.chain(services).chain(others).chain(obstacle));
        format!("{}: {}{rest}", check.name, check.command)
    };
    first_checks(&snapshot, &run).unwrap().into_iter().map(shown).collect()
}

fn steps(commands: &[&str]) -> String {
    let steps = Vec::from_iter(commands.iter().map(|run| serde_json::json!({"run": run})));
    format!("  ci: {}", serde_json::json!({"steps": steps}))
}

#[test]
fn a_tool_that_is_configured_and_not_installed_is_marked() {
    let expected = ["ruff: ruff check --no-fix . !ruff", "pytest: pytest"];
    assert_eq!(found(&[PYTHON], "", &["pytest"]), expected);
    assert_eq!(found(&[PYTHON], "", &[".venv/bin/pytest"]), expected);
    let shadowed = found(&[PYTHON], "", &[".venv/bin/pytest", "pytest"]);
    assert_eq!(shadowed[1], "pytest: export PATH=\"$PWD/.venv/bin:$PATH\" && pytest");
}

#[test]
fn a_linter_that_already_fails_is_marked_unless_ci_runs_it() {
    let failing = ["ruff echo 'error: too long'; exit 1", "pytest exit 1"];
    let expected = ["ruff: ruff check --no-fix . fails: error: too long", "pytest: pytest"];
    assert_eq!(found(&[PYTHON], "", &failing), expected);
    let enforced = found(&[PYTHON], &steps(&["ruff check ."]), &failing);
    assert_eq!(enforced[0], "ruff: ruff check --no-fix .");
    assert_eq!(found(&[PYTHON], "", &["ruff"])[0], enforced[0]);
}

#[test]
fn a_build_tool_in_ci_is_no_check_without_its_manifest() {
    let jobs = steps(&["mvn test", "python3 runtests.py"]);
    assert_eq!(found(&[], &jobs, &["mvn", "python3"]), ["test: python3 runtests.py"]);
}

#[test]
fn cis_command_is_taken_only_where_it_is_plain_or_nothing_else_is_there() {
    for (commands, programs, expected) in [
        (&["pip install .\npytest tests/unit"][..], &["pytest"][..], "pytest tests/unit"),
        (&["pytest --cov=a"], &["pytest"], "pytest"),
        (&["pytest tests/a", "pytest tests/b"], &["pytest"], "pytest"),
        (&["uv run --locked tox"], &["pytest", "tox"], "pytest"),
        (&["pytest $ARGS"], &["pytest"], "pytest"),
        (&["make test"], &["pytest", "make"], "pytest"),
        (&["make test"], &["make"], "make test"),
        (&["poetry run python runtests.py"], &["python3"], "python3 runtests.py"),
        (&["python manage.py test"], &["pytest", "python"], "python manage.py test"),
    ] {
        let found = found(&[PYTHON], &steps(commands), programs);
        let name = if expected.contains("pytest") { "pytest" } else { "test" };
        assert_eq!(found[1..], [format!("{name}: {expected}")], "{commands:?}");
    }
}

#[test]
fn only_commands_that_check_are_taken_and_each_tool_once() {
    let commands = [
        "black . && echo test && test -f a && ./deploy.sh && pylint --version",
        "cd api\nblack --check src\nblack --check tests\ncd gone\nmypy .",
        "if false; then\n  pylint a\nfi",
        "ruff check . && ruff format --check . && make lint",
    ];
    let expected = [
        "ruff: ruff check --no-fix .",
        "pytest: pytest",
        "black:api: cd api && black --check src",
        "ruff-format: ruff format --check .",
    ];
    let files = [PYTHON, ("api/a.py", "")];
    assert_eq!(found(&files, &steps(&commands), &["black", "ruff", "pytest", "make"]), expected);
}

#[test]
fn the_tests_get_cis_servers_and_plain_variables() {
    let jobs = r#"
  other: {steps: [{uses: actions/checkout@v4, with: {repository: a/b}}, {run: pytest b}]}
  test:
    runs-on: ${{ matrix.os }}
    strategy: {matrix: {os: [windows-latest, ubuntu-latest]}}
    services:
      cache: {image: "docker.io/library/redis:7", ports: ["6380:6379"]}
      postgres: {image: postgres, ports: [5432/tcp], env: {POSTGRES_DB: app, POSTGRES_USER: postgres}}
      search: {image: elasticsearch}
    env: {FORCE_COLOR: 1, KEY: "${{ secrets.KEY }}", OS: "${{ matrix.os }}", UID: 1, D: on, C_HOST: cache}
    steps:
      - run: tox
        env: {URL: "postgres://postgres@postgres:${{ job.services.postgres.ports[5432] }}/app"}
"#;
    let expected = "pytest: pytest C_HOST=localhost D=on OS=ubuntu-latest POSTGRES_DB=app \
        POSTGRES_USER=postgres URL=postgres://postgres@localhost:5432/app \
        +redis-server:6380 +postgres:5432 ?elasticsearch";
    assert_eq!(found(&[PYTHON], jobs, &["pytest", "redis-server", "postgres"])[1], expected);
    assert!(found(&[PYTHON], jobs, &["pytest", "postgres"])[1].ends_with(" !redis-server"));
    let with_a_fork = found(&[PYTHON], jobs, &["pytest", "valkey-server", "postgres"]);
    assert_eq!(with_a_fork[1], expected.replace("redis-server", "valkey-server"));
}

#[test]
fn a_script_that_another_check_runs_is_no_check_of_its_own() {
    for (scripts, expected) in [
        (r#""lint": "eslint .", "test": "mocha""#, &["lint", "test", "typecheck"][..]),
        (
            r#""lint": "eslint .", "pretest": "npm run lint", "test": "mocha""#,
            &["test", "typecheck"],
        ),
        (r#""lint": "eslint . && tsc --noEmit", "test": "mocha""#, &["lint", "test"]),
    ] {
        let manifest = format!(r#"{{"scripts": {{{scripts}}}}}"#);
        let files = [("package.json", manifest.as_str()), ("tsconfig.json", "{}")];
        let found = found(&files, &steps(&["npm ci", "npm test", "npx eslint ."]), &["npm", "npx"]);
        let names = Vec::from_iter(found.iter().filter_map(|it| it.split(':').next()));
        assert_eq!(names, expected, "{scripts}");
    }
}

#[test]
fn a_scripts_tools_are_looked_for_once_packages_are_installed() {
    let scripts =
        r#"{"scripts": {"lint": "eslint .", "test": "mocha", "test-ci": "nyc npm test"}}"#;
    let (files, jobs) = ([("package.json", scripts)], steps(&["npm run test-ci"]));
    assert_eq!(found(&files, &jobs, &["npm"]), ["lint: npm run lint", "test: npm run test"]);
    let installed = found(&files, &jobs, &["npm", "node_modules/.bin/mocha"]);
    assert_eq!(installed, ["lint: npm run lint !eslint", "test: npm run test"]);
}

#[test]
fn a_packages_check_applies_to_whatever_the_package_may_be_built_from() {
    let app = r#"{"name": "app", "dependencies": {"lib": "*"}, "scripts": {"test": "jest"}}"#;
    let files = [
        ("package.json", "{}"),
        ("app/package.json", app),
        ("lib/package.json", r#"{"name": "lib"}"#),
        ("other/package.json", r#"{"name": "other"}"#),
        ("api/go.mod", ""),
        ("shared/go.mod", ""),
    ];
    let (_repo, change) = crate::tests::change(&files, &[]);
    let checks = super::first_checks(&change.head, &|_| None).unwrap();
    let paths = |name: &str| {
        let check = checks.iter().find(|it| it.check.name == name).unwrap();
        Vec::from_iter(check.paths.iter().map(ToString::to_string))
    };
    assert_eq!(paths("test:app"), ["app", "lib", "package.json"]);
    assert_eq!(paths("go-test:api"), ["api", "shared"]);
}

#[test]
fn tests_that_ci_runs_in_parts_are_all_run() {
    let matrix =
        "  ci: {strategy: {matrix: {s: [a, b]}}, steps: [{run: 'npm run test:${{ matrix.s }}'}]}";
    let scripts = r#"{"scripts": {"test": "node --test", "test:a": "node --test a", "test:b": "node --test b"}}"#;
    let whole = found(&[("package.json", scripts)], matrix, &["npm", "node"]);
    assert!(whole.len() == 1 && !whole[0].contains("test:a"), "{whole:?}");
    let parts = found(&[("Makefile", "")], &steps(&["make test-unit", "make test-api"]), &["make"]);
    assert_eq!(parts, ["test: make test-unit && make test-api"]);
}

#[test]
fn a_check_that_only_starts_in_the_tests_folder_runs_for_every_change() {
    let repo = TestRepo::with_files(&[
        ("tests/a.py", ""),
        ("e2e/package.json", "{}"),
        ("web/package.json", "{}"),
    ]);
    let repository = Repository::discover(repo.root(), &repo.environment()).unwrap();
    let project = Dependencies::of(&repository.working_snapshot().unwrap().0).unwrap();
    let paths =
        |folder| bearing_on(&Folder::at(RepoPath::parse(folder).unwrap()), &project).unwrap();
    assert_eq!(["tests", "e2e", "web"].map(|folder| paths(folder).is_empty()), [true, true, false]);
}
