//! A check's `env` and `services`, in the review, the proof and the fixer's shell.

use serde_json::{Value, json};
use shepherd_testkit::model::{ModelRequest, ModelServer};

use super::{FIXED, result, run, server};
use crate::fixture::{Shepherd, column};
use crate::script::{BUG, buggy_change, role, tap_test, working};

const TEST_FILE: &str = "tests/test_empty.sh";

/// The verifier and the fixer each run `ask`, and the test fails unless that prints `hello`.
fn asking(ask: &'static str) -> ModelServer {
    server("high", move |role, request| {
        let write =
            |path: &str, content: &str| ("write_file", json!({"path": path, "content": content}));
        let ask_too = ("bash", json!({"command": format!("echo \"it says $({ask})\"")}));
        match role {
            "verifier" => {
                let holds = format!(
                    "[ \"$({ask})\" = hello ] && sed '/^r/,$d; /^ *#/d' stats.py | grep -Eq 'max.len|if not xs' && ! grep -q raise stats.py"
                );
                let verdict = json!({"verdict": "confirmed", "reason": "It raises.", "quote": BUG, "repro_command": format!("sh {TEST_FILE}")});
                Some(working(
                    request,
                    &[ask_too, write(TEST_FILE, &tap_test(&holds, "wrong mean"))],
                    verdict,
                ))
            }
            "triage" => {
                let calls =
                    [ask_too, ("read_file", json!({"path": "stats.py"})), write("stats.py", FIXED)];
                Some(working(request, &calls, json!({"action": "fixed", "summary": "Guard it"})))
            }
            _ => None,
        }
    })
}

/// `settings` are those of a check that runs `ask`. Gives what the review printed.
fn is_proved_and_lands(ask: &'static str, settings: Value) -> String {
    let (server, mut check) = (asking(ask), settings);
    check["command"] = format!("[ \"$({ask})\" = hello ]").into();
    let repo = buggy_change(&server, &format!("checks: {}\n", json!({"test": check})));
    let review = repo.shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!(column(&review, "checks", "status"), json!(["passed"]), "{review:#}");

    let printed = repo.shepherd(&["review"]).stdout;

    let report = run(&repo, 0);
    assert_eq!(
        (result(&report), column(&report, "findings", "proof")),
        (json!(["fixes_uncommitted", ["fixed"]]), json!(["proved"]))
    );
    assert_eq!(repo.git(&["status", "--porcelain"]), " M stats.py\n?? tests/");
    for asker in ["verifier", "triage"] {
        let heard = |it: &ModelRequest| role(it) == asker && it.contains("it says hello");
        assert!(server.requests().iter().any(heard), "{asker}");
    }
    printed
}

#[test]
fn a_checks_variables_reach_the_proof_the_fixer_and_the_printed_command() {
    let printed =
        is_proved_and_lands("echo $WORD", json!({"env": {"WORD": "hello", "B": "`a b`"}}));
    assert!(printed.contains("(export B='`a b`'; export WORD=hello; sh tests/"), "{printed}");
}

#[test]
fn a_service_that_does_not_start_is_neither_a_failed_check_nor_a_reproduction() {
    let server = asking("true");
    let service = json!({"name": "db", "run": "echo 'not ok 1 - no disk'; exit 3", "port": 27613});
    let checks = json!({"test": {"command": "false", "services": [service]}});
    let repo = buggy_change(&server, &format!("checks: {checks}\n"));
    let said = "the service `db` exited with code 3 before it was ready on port 27613";
    let report = repo.shepherd(&["review", "--json"]).says(said).says("no disk").json();
    assert_eq!(column(&report, "checks", "status"), json!(["not_run"]));
    assert_eq!(column(&report, "findings", "proof"), json!(["confirmed"]));
    repo.shepherd(&["doctor"]).says(said).says("no disk").says("its `services` in the policy");
}

#[test]
#[ignore = "needs redis-server"]
fn real_redis_starts_empty_for_each_command_of_a_proved_fix() {
    let ask = "redis-cli -p 26379 append a hello >/dev/null; redis-cli -p 26379 save >/dev/null; redis-cli -p 26379 get a";
    let printed = is_proved_and_lands(ask, json!({"services": ["redis-server --port 26379"]}));
    assert!(printed.contains("(: 'first start redis-server --port 26379, on port"), "{printed}");
}

#[test]
#[ignore = "needs postgres and psql"]
fn real_postgres_starts_empty_for_each_command_of_a_proved_fix() {
    let ask = "psql -Atq -c 'create table a as select current_user::text' -c 'table a'";
    let env = json!({"POSTGRES_USER": "hello", "POSTGRES_DB": "app"});
    is_proved_and_lands(ask, json!({"services": [{"run": "postgres", "port": 25432}], "env": env}));
}
