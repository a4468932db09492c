use std::fs;
use std::time::Duration;

use shepherd_exec::{Ending, FailedConnections};
use shepherd_policy::Check;
use shepherd_repo::Snapshot;
use shepherd_testkit::repo::TestRepo;

use super::*;
use crate::{TestOutcome, TestResult, TestResults};

/// A machine on which only `project` is writable and `system` readable, and `.env` is hidden.
pub(super) struct Host {
    _folder: tempfile::TempDir,
    top: PathBuf,
}

impl Host {
    pub(super) fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let host = Self { top: folder.path().canonicalize().unwrap(), _folder: folder };
        host.write("project/.env", "export MAIL_HOST=a\n");
        host
    }

    fn write(&self, path: &str, text: &str) -> PathBuf {
        let path = self.top.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        path
    }

    pub(super) fn evidence(&self, command: &str, execution: &Execution) -> Vec<Evidence> {
        let [root, home, system, private] =
            ["project", "home", "system", "private"].map(|name| self.top.join(name));
        let sight = |path: &Path| match path {
            _ if path.starts_with(&system) => Sight::ReadOnly,
            _ if path.starts_with(&root) && !path.ends_with(".env") => Sight::Writable,
            _ => Sight::Hidden,
        };
        let given = vec![("HOME".into(), private.into()), ("PATH".into(), system.clone().into())];
        let variables = [given.clone(), vec![("DATABASE_URL".into(), "x".into())]].concat();
        let sandbox = Some(Sandboxed { sight: &sight, variables: &given });
        let machine = Machine { root: &root, home: &home, variables: &variables, sandbox };
        causes(&Planned::named("test", &Check::new(command), true), execution, &machine)
    }

    fn causes(&self, execution: &Execution) -> Vec<Cause> {
        self.evidence("true", execution).into_iter().map(|it| it.cause).collect()
    }
}

pub(super) fn failed(output: &str) -> Execution {
    Execution::ended(&Ending::Exited(1), output.to_owned(), Duration::ZERO)
}

fn counted(output: &str, local: u64, outside: u64) -> Execution {
    Execution { failed_connections: Some(FailedConnections { local, outside }), ..failed(output) }
}

fn with_tests(tests: &[(&str, TestOutcome, &str)]) -> Execution {
    let results = tests.iter().map(|&(name, outcome, detail)| {
        (name.to_owned(), TestResult { outcome, detail: detail.to_owned() })
    });
    let code = tests.iter().any(|test| test.1.is_red()).into();
    let run = Execution::ended(&Ending::Exited(code), String::new(), Duration::ZERO);
    Execution { results: Some(TestResults(results.collect())), ..run }
}

#[test]
fn a_refused_local_port_is_read_from_any_client_and_leads_to_services() {
    for line in [
        "ConnectionError: Error 111 connecting to localhost:5432. Connection refused.",
        "Error: connect ECONNREFUSED ::1:5432",
        "dial tcp [::1]:5432: connect: connection refused",
        r#"connection to server at "localhost" (127.0.0.1), port 5432 failed: Connection refused"#,
        "curl: (7) Failed to connect to localhost port 5432 after 0 ms",
        "PSQLException: Connection to localhost:5432 refused.",
    ] {
        assert_eq!(Host::new().causes(&counted(line, 1, 0)), [Cause::RefusedPort(Some(5432))]);
    }
    let advice = Cause::RefusedPort(Some(5432)).advice("db");
    assert!(advice.contains("checks.db.services") && !advice.contains("network"), "{advice}");
}

#[test]
fn a_failed_lookup_is_the_network_even_when_the_name_server_refused_it() {
    let line = "dial tcp: lookup example.test on 127.0.0.53:53: read: connection refused";
    let expected = [Cause::NoNetwork(Some("example.test".into()))];
    assert_eq!(Host::new().causes(&counted(line, 1, 1)), expected);
}

#[test]
fn words_about_a_connection_that_was_never_attempted_are_no_cause() {
    let output = "Error: connect ECONNREFUSED 127.0.0.1:80\ngetaddrinfo ENOTFOUND a.test";
    assert_eq!(Host::new().causes(&counted(output, 0, 0)), []);
    assert_eq!(Host::new().causes(&failed(output)).len(), 2);
}

#[test]
fn a_silent_attempt_is_reported_unless_a_diagnostic_explains_the_failure() {
    let host = Host::new();
    assert_eq!(host.causes(&counted("no server", 2, 0)), [Cause::UnreportedRefusals(2)]);
    assert_eq!(host.causes(&counted("gave up", 0, 3)), [Cause::UnreportedNetwork(3)]);
    assert_eq!(host.causes(&counted("a.c:1:2: error: no", 0, 3)), []);
}

#[test]
fn what_a_passing_test_logged_is_not_held_against_a_failing_one() {
    let run = with_tests(&[("a", TestOutcome::Failed, "AssertionError: 1 != 2")]);
    let run = Execution { output: "getaddrinfo ENOTFOUND a.test".into(), ..run };
    assert_eq!(Host::new().causes(&run), []);
}

#[test]
fn a_path_is_blamed_only_if_it_exists_and_the_sandbox_withholds_it() {
    let host = Host::new();
    let about =
        |path: &Path, why: &str| host.causes(&failed(&format!("x: '{}': {why}", path.display())));
    let (hidden, shown) = (host.write("data/a b.txt", ""), host.write("system/a", ""));
    assert_eq!(about(&hidden, "No such file"), [Cause::HiddenPath(hidden.clone())]);
    assert_eq!(about(&hidden.with_file_name("absent"), "No such file"), []);
    assert_eq!(about(&shown, "cannot be parsed"), []);
    let expected = [Cause::ReadOnlyPath(host.top.join("system"))];
    assert_eq!(about(&shown.with_file_name("new"), "Read-only file system"), expected);

    let own = host.write("home/.toolrc", "");
    assert_eq!(about(&host.top.join("private/.toolrc"), "not found"), [Cause::HiddenPath(own)]);
}

#[test]
fn a_file_that_is_missing_from_an_empty_submodule_names_the_submodule() {
    let (host, run) = (Host::new(), failed("No such file or directory: 'cases/all.txt'"));
    host.write("project/.gitmodules", "[submodule \"c\"]\n\tpath = cases\n");
    fs::create_dir(host.top.join("project/cases")).unwrap();
    assert_eq!(host.causes(&run), [Cause::EmptySubmodule("cases".into())]);
    host.write("project/cases/other.txt", "");
    assert_eq!(host.causes(&run), []);
}

#[test]
fn a_missing_program_is_looked_for_among_the_projects_own() {
    let host = Host::new();
    let missing = |found_in| [Cause::MissingProgram { name: "lint".into(), found_in }];
    assert_eq!(host.causes(&failed("make: lint: No such file or directory")), missing(None));
    host.write("project/node_modules/.bin/lint", "");
    let expected = missing(Some("node_modules/.bin".into()));
    assert_eq!(host.causes(&failed("sh: 1: lint: not found")), expected);
}

#[test]
fn a_dropped_variable_is_found_in_the_message_or_in_the_code_that_failed() {
    let host = Host::new();
    let dropped = [Cause::DroppedVariable("DATABASE_URL".into())];
    assert_eq!(host.causes(&failed("KeyError: 'DATABASE_URL'")), dropped);
    host.write("project/db.js", "new URL(process.env.DATABASE_URL)");
    assert_eq!(host.causes(&failed("TypeError: Invalid URL\n    at db.js:1:1")), dropped);
    assert_eq!(host.evidence("DATABASE_URL=a run", &failed("bad DATABASE_URL")), []);
    assert_eq!(host.causes(&failed("KeyError: 'MAIL_HOST'")), [Cause::SecretFile(".env".into())]);
    assert_eq!(
        host.causes(&failed("API_URL is not set")),
        [Cause::UnsetVariable("API_URL".into())]
    );
    assert_eq!(host.causes(&failed("KeyError: 'OTHER'")), []);
}

#[test]
fn the_line_with_the_cause_is_shown_whole_wherever_it_stands() {
    let cause = format!("ValueError: {} at the end", "long ".repeat(100));
    let output =
        format!("starting\n{cause}\n{}make: *** [test] Error 1", "cleaning up\n".repeat(30));
    assert_eq!(telling(&failed(&output)), [cause]);
    assert_eq!(telling(&failed("one\n\ntwo")), ["one", "two"]);
    let lint = "F401 Unused import\n --> a.py:3:8\n  |\n3 | import error\n  |\n\nFound 1 error.\n";
    assert_eq!(telling(&failed(lint)), ["a.py:3: F401 Unused import"]);
}

#[test]
fn tests_that_are_lost_only_in_the_scratch_tree_are_named() {
    use TestOutcome::{Failed, Passed, Skipped};
    let run = |outcomes: &[TestOutcome]| {
        let names = ["same", "red", "skipped", "always skipped", "always red", "gone"];
        with_tests(&Vec::from_iter(names.iter().zip(outcomes).map(|(name, it)| (*name, *it, ""))))
    };
    let in_place = run(&[Passed, Passed, Passed, Skipped, Failed, Passed]);
    let shortfall =
        Shortfall::between(&in_place, &run(&[Passed, Failed, Skipped, Skipped, Failed]));
    assert_eq!(
        shortfall.unwrap().to_string(),
        "1 test failed: `red`\n1 test did not run: `gone`\n1 test skipped: `skipped`"
    );
    assert_eq!(Shortfall::between(&in_place, &in_place), None);
}

#[test]
fn the_ignored_file_that_the_lost_tests_import_is_the_likely_cause() {
    let repo = TestRepo::with_files(&[
        (".gitignore", "*.so\n*.log\n.venv\n"),
        ("pkg/__init__.py", ""),
        ("tests/conftest.py", "from pkg import _fast\n"),
        ("tests/test_a.py", "def test_a(): pass\n"),
    ]);
    repo.write("pkg/_fast.abi3.so", "").write("run.log", "").write(".venv/pyvenv.cfg", "");
    let files: Snapshot = shepherd_repo::Repository::discover(repo.root(), &repo.environment())
        .unwrap()
        .working_snapshot()
        .unwrap()
        .0;
    let tree = Host::new();
    tree.write(".venv/pyvenv.cfg", "");
    let absent = absent_from(&tree.top, repo.root(), &untracked(repo.root(), &files).unwrap());
    assert_eq!(Vec::from_iter(absent.iter().map(|it| &it.path)), ["pkg/_fast.abi3.so", "run.log"]);

    let runs = [TestOutcome::Passed, TestOutcome::Skipped]
        .map(|outcome| with_tests(&[("tests/test_a.py::test_a", outcome, "")]));
    let shortfall = Shortfall::between(&runs[0], &runs[1]).unwrap();
    assert_eq!(likely_missed(&absent, &shortfall, runs.each_ref(), &files).unwrap(), [&absent[0]]);
}
