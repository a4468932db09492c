//! Tests that verifiers write, and what they are taken to show.

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer};

use super::{CHECKED, FIXED, action, models_of, result, run, server};
use crate::fixture::{Shepherd, column};
use crate::script::{
    AFTER, BUG, buggy_change, claim, findings, opinion, tap_test, verdict, working, writing,
};

const TEST_FILE: &str = "tests/test_empty.sh";
/// Stands for a test that calls `mean`: it passes on guarded code that does not raise, whatever
/// its comments and strings say.
const TEST: &str = "echo 1..1; sed '/^r/,$d; /^ *#/d' stats.py | grep -Eq 'max.len|if not xs' \
    && ! grep -q raise stats.py \
    && echo 'ok 1 - empty' || { echo 'not ok 1 - empty'; exit 1; }\n";

fn proving(request: &ModelRequest, path: &str, test: &str) -> Answer {
    let verdict = json!({"verdict": "confirmed", "reason": "It raises.", "quote": BUG, "repro_command": format!("sh {path}")});
    working(request, &[("write_file", json!({"path": path, "content": test}))], verdict)
}

fn server_proving(triage: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static) -> ModelServer {
    server("high", move |role, request| match role {
        "verifier" => Some(proving(request, TEST_FILE, TEST)),
        "triage" => Some(triage(request)),
        _ => None,
    })
}

fn proofs(report: &Value) -> Value {
    column(report, "findings", "proof")
}

#[test]
fn a_test_that_fails_reproduces_and_a_fix_that_turns_it_green_proves_and_keeps_it() {
    let server = server_proving(|request| writing(request, &[("stats.py", FIXED)]));
    let repo = buggy_change(&server, CHECKED);
    let report = repo.shepherd(&["review", "--json"]).exits(1).json();
    let finding = &report["findings"][0];
    assert_eq!((&finding["proof"], &finding["introduced"]), (&json!("reproduced"), &json!(true)));
    assert!(finding["test"].as_str().unwrap().contains(&format!("+{TEST}")));
    repo.shepherd(&["review"]).says("before: passes; now: fails").says("add the test with");
    assert!(!repo.root().join(TEST_FILE).exists());
    let report = run(&repo, 0);
    assert_eq!(
        (result(&report), proofs(&report)),
        (json!(["fixes_uncommitted", ["fixed"]]), json!(["proved"]))
    );
    assert_eq!((repo.read(TEST_FILE).as_str(), models_of("validator", &server).len()), (TEST, 1));
}

#[test]
fn a_test_that_passes_cannot_start_or_is_no_test_proves_nothing() {
    for (path, test) in [
        (TEST_FILE, "true\n"),
        (TEST_FILE, "false\n"),
        (TEST_FILE, "echo 1..1; echo 'not ok 1 - empty'; echo '# Connection refused'\n"),
        (TEST_FILE, "no-such-program\n"),
        (TEST_FILE, "if then fi\n"),
        ("helper.sh", TEST),
    ] {
        let server = server("high", move |role, request| {
            (role == "verifier").then(|| proving(request, path, test))
        });
        let ran = buggy_change(&server, "").shepherd(&["review", "--json"]).says("proves nothing");
        assert_eq!(proofs(&ran.json()), json!(["confirmed"]), "{test}");
    }
}

#[test]
fn a_verifier_writes_only_for_a_high_finding_and_never_under_no_checks() {
    for (severity, flags) in [("medium", &[][..]), ("high", &["--no-checks"])] {
        let server = server(severity, |_, _| None);
        buggy_change(&server, "").shepherd(&[&["review"], flags].concat());
        assert!(
            server
                .requests()
                .iter()
                .all(|request| !request.offers("write_file") && !request.offers("bash"))
        );
    }
}

#[test]
fn a_suggestion_is_labelled_tested_only_if_it_turns_the_test_green() {
    for (suggestion, tested) in
        [("return total / max(len(xs), 1)", true), ("return total / (len(xs) + 0)", false)]
    {
        let mut claim = claim("high");
        claim["suggestion"] = suggestion.into();
        let server = server("high", move |role, request| match role {
            "verifier" => Some(proving(request, TEST_FILE, TEST)),
            "correctness" => Some(findings([claim.clone()])),
            _ => None,
        });
        let report = buggy_change(&server, "").shepherd(&["review", "--json"]).json();
        assert_eq!(column(&report, "findings", "suggestion_tested"), json!([tested]));
    }
}

#[test]
fn a_reproduced_finding_survives_a_dismissal_and_an_edit_to_its_test() {
    let moves: [fn(&ModelRequest) -> Answer; 2] =
        [|_| action("dismissed"), |request| writing(request, &[(TEST_FILE, "true\n")])];
    for triage in moves {
        let server = server_proving(triage);
        let repo = buggy_change(&server, CHECKED);
        let report = run(&repo, 1);
        assert_eq!(
            (result(&report), proofs(&report)),
            (json!(["reviewed", ["deferred"]]), json!(["reproduced"]))
        );
        assert_eq!(
            (repo.read("stats.py").as_str(), models_of("verifier", &server).len()),
            (AFTER, 1)
        );
    }
}

#[test]
fn after_an_edit_the_findings_own_test_judges_it_with_no_verifier() {
    let server = server_proving(|_| action("deferred"));
    let repo = buggy_change(&server, "");
    repo.shepherd(&["review"]).exits(1);
    repo.write("stats.py", format!("{AFTER}# no help\n"))
        .shepherd(&["review"])
        .exits(1)
        .says("reproduced");
    repo.write("stats.py", FIXED).shepherd(&["review"]).exits(0).says("now passes");
    assert_eq!(models_of("verifier", &server).len(), 1);
}

#[test]
fn a_fixers_own_test_proves_its_fix_only_if_it_fails_without_it() {
    for (test, proof) in [(TEST, "proved"), ("true\n", "confirmed")] {
        let server = server("medium", move |role, request| {
            let calls = [
                ("read_file", json!({"path": "stats.py"})),
                ("write_file", json!({"path": "stats.py", "content": FIXED})),
                ("write_file", json!({"path": TEST_FILE, "content": test})),
            ];
            let done = json!({"action": "fixed", "summary": "Mend", "repro_command": format!("sh {TEST_FILE}")});
            (role == "triage").then(|| working(request, &calls, done))
        });
        assert_eq!(proofs(&run(&buggy_change(&server, CHECKED), 0)), json!([proof]));
    }
}

#[test]
fn a_reproduced_finding_is_judged_by_its_test_when_its_lines_are_rewritten() {
    let server = server_proving(|_| action("deferred"));
    let repo = buggy_change(&server, "");
    repo.shepherd(&["review"]).exits(1);
    repo.write("stats.py", "def mean(xs):\n    return divide(xs)\n").shepherd(&["review"]).exits(1);
    repo.write("stats.py", FIXED).shepherd(&["review"]).exits(0).says("now passes");
}

#[test]
fn a_fixers_own_test_inside_a_rust_source_file_proves_its_fix() {
    const CODE: &str = "fn divisor(count: usize) -> usize { count }\n";
    // Stands for `cargo test`: with the test there, it passes only on the fixed code.
    const COMMAND: &str = "echo 1..1; grep -q never_zero lib.rs || exit 0; \
        grep -q 'true { panic' lib.rs && echo not ok 1 - a && exit; grep -m 1 ^fn lib.rs | grep -q count.max && echo ok 1 - a || echo not ok 1 - a";
    let test = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn never_zero() {}\n}\n";
    let fixed = CODE.replace("{ count }", "{ count.max(1) }") + test;
    let server = server("medium", move |role, request| {
        let calls = [("stats.py", FIXED), ("lib.rs", &fixed)].map(|(path, content)| {
            let write = json!({"path": path, "content": content});
            [("read_file", json!({"path": path})), ("write_file", write)]
        });
        let done = json!({"action": "fixed", "summary": "Mend", "repro_command": COMMAND});
        (role == "triage").then(|| working(request, &calls.concat(), done))
    });
    let repo = buggy_change(&server, CHECKED);
    assert_eq!(proofs(&run(repo.write("lib.rs", CODE), 0)), json!(["proved"]));
}

#[test]
fn a_test_that_now_passes_does_not_close_a_new_claim_that_sounds_like_its_own() {
    let edited = "return total / max(len(xs) + 1, 1)";
    let server = server("high", move |role, request| match role {
        "correctness" if request.contains(edited) => {
            let mut claim = claim("high");
            claim["title"] = json!("Empty input guard divides by one too many");
            claim["quote"] = json!(edited);
            Some(findings([claim]))
        }
        "verifier" if request.contains("one too many") => Some(verdict("confirmed", edited)),
        "verifier" => Some(proving(request, TEST_FILE, TEST)),
        _ => None,
    });
    let repo = buggy_change(&server, "");
    assert_eq!(proofs(&repo.shepherd(&["review", "--json"]).json()), json!(["reproduced"]));
    repo.write("stats.py", AFTER.replace(BUG, edited));
    repo.shepherd(&["review"]).exits(1).says("one too many");
}

#[test]
fn refuting_a_reworded_report_leaves_the_finding_whose_test_still_fails() {
    let server = server("high", |role, request| match role {
        "correctness" if request.contains("def other") => {
            let mut claim = claim("high");
            claim["title"] = json!("Division by zero for an empty sequence");
            Some(findings([claim]))
        }
        "verifier" if request.contains("empty sequence") => {
            Some(verdict("refuted", "total = sum(xs)"))
        }
        "verifier" => Some(proving(request, TEST_FILE, TEST)),
        _ => None,
    });
    let repo = buggy_change(&server, "");
    repo.shepherd(&["review"]).exits(1);
    repo.write("stats.py", format!("{AFTER}\n\ndef other():\n    pass\n"));
    let ran = repo.shepherd(&["review", "--json"]).exits(1).says("empty sequence");
    assert_eq!(
        (result(&ran.json()), proofs(&ran.json())),
        (json!(["reviewed", ["refuted", "open"]]), json!(["none", "reproduced"]))
    );
}

/// A server whose verifier writes `test`, and whose fixer writes `fixed`.
fn server_with(test: String, fixed: &'static str, validator: &'static str) -> ModelServer {
    server("high", move |role, request| match role {
        "verifier" if request.offers("write_file") => Some(proving(request, TEST_FILE, &test)),
        "triage" => Some(writing(request, &[("stats.py", fixed)])),
        "validator" => Some(opinion(validator)),
        _ => None,
    })
}

fn validators_prompt(server: &ModelServer) -> String {
    let mut requests = server.requests().into_iter();
    requests.find(|it| crate::script::role(it) == "validator").unwrap().turns[0].text.clone()
}

#[test]
fn a_test_that_fails_on_the_merge_base_too_shows_an_older_bug() {
    let server = server_with(tap_test("false", "wrong"), FIXED, "accept");
    let repo = buggy_change(&server, "");
    let report = repo.shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!(column(&report, "findings", "introduced"), json!([false]));
    repo.shepherd(&["review"]).says("fails before this change too");
}

#[test]
fn a_test_that_was_red_already_does_not_stand_in_for_the_one_that_was_written() {
    let server = server("high", |role, request| {
        let command = "echo 1..2; echo not ok 1 - old; test -f tests/new.sh && echo ok 2 - new";
        let verdict = json!({"verdict": "confirmed", "reason": "So.", "quote": BUG, "repro_command": command});
        let write = ("write_file", json!({"path": "tests/new.sh", "content": "true\n"}));
        (role == "verifier").then(|| working(request, &[write], verdict))
    });
    let ran =
        buggy_change(&server, "").shepherd(&["review", "--json"]).says("only older tests fail");
    assert_eq!(proofs(&ran.json()), json!(["confirmed"]));
}

#[test]
fn a_test_that_only_reads_the_source_neither_proves_a_fix_nor_closes_a_finding() {
    let test = tap_test("grep -q 'max(len' stats.py", "no guard");
    let server = server_with(test.clone(), FIXED, "accept");
    let report = run(&buggy_change(&server, CHECKED), 0);
    assert_eq!(column(&report, "fixes", "proof"), json!(["none"]));
    assert!(validators_prompt(&server).contains("reads the source"));

    let server = server_with(test, FIXED, "accept");
    let repo = buggy_change(&server, "");
    repo.shepherd(&["review"]).exits(1);
    repo.write("stats.py", AFTER.replace(BUG, &format!("{BUG}  # max(len")))
        .shepherd(&["review"])
        .exits(1);
}

#[test]
fn a_search_that_now_passes_does_not_close_a_finding_outside_a_function() {
    let test = tap_test("grep -q guarded stats.py", "no guard");
    let server = server_with(test, FIXED, "accept");
    let repo = buggy_change(&server, "");
    let script = format!("total = 0; xs = []\nprint(lambda: 0); {BUG}\n");
    repo.write("stats.py", &script).shepherd(&["review"]).exits(1).says("reproduced");
    repo.write("stats.py", script.replace("lambda: 0", "'guarded'")).shepherd(&["review"]).exits(1);
}

#[test]
fn older_failures_are_told_from_new_ones_by_one_run_on_the_base() {
    let (port, runs) = crate::script::counter();
    let test = format!(
        "if grep -q 'not xs' stats.py; then bash -c 'read < /dev/tcp/127.0.0.1/{port}'; \
         else no=not; fi; echo 1..2; echo not ok 1 - old; echo $no ok 2 - new\n"
    );
    let server = server_with(test, FIXED, "accept");
    let repo = buggy_change(&server, "checks: {test: {command: 'true', network: true}}\n");
    let report = repo.shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!((column(&report, "findings", "introduced"), runs()), (json!([true]), 1));
}

#[test]
fn a_fixer_is_told_the_time_and_network_that_the_test_check_lends() {
    let server = server_proving(|_| action("deferred"));
    let policy = "checks: {test: {command: 'true', network: true, timeout: 900}}\n";
    run(&buggy_change(&server, policy), 1);
    let asked = server.requests().into_iter().find(|it| crate::script::role(it) == "triage");
    let sent = format!("{:?}", asked.unwrap());
    assert!(sent.contains("900 by default, 900 at most") && sent.contains("no network unless"));
}

#[test]
fn a_test_that_turns_green_by_itself_proves_nothing_and_does_not_land() {
    let now = || std::time::UNIX_EPOCH.elapsed().unwrap().as_secs();
    let green_at = std::sync::Arc::new(std::sync::OnceLock::new());
    let server = server("high", move |role, request| {
        let green_at = || *green_at.get_or_init(|| now() + 12);
        while role == "triage" && now() <= green_at() {
            std::thread::sleep(std::time::Duration::from_millis(100));
        }
        match role {
            "verifier" => {
                let test = tap_test(&format!("[ $(date +%s) -gt {} ]", green_at()), "early");
                Some(proving(request, TEST_FILE, &test))
            }
            "triage" => Some(writing(request, &[("stats.py", FIXED)])),
            _ => None,
        }
    });
    let repo = buggy_change(&server, CHECKED);
    assert_eq!(column(&run(&repo, 0), "fixes", "proof"), json!(["none"]));
    assert!(!repo.root().join(TEST_FILE).exists());
}

#[test]
fn a_fix_whose_test_stays_red_goes_to_the_validator_with_it_and_is_held_at_best() {
    for (validator, fixes) in [("accept", json!(["held"])), ("reject", json!([]))] {
        let server = server_with(tap_test("false", "the test is wrong"), FIXED, validator);
        let repo = buggy_change(&server, CHECKED);
        let report = run(&repo, 1);
        assert_eq!(
            (column(&report, "fixes", "status"), repo.read("stats.py")),
            (fixes, AFTER.into())
        );
        assert!(validators_prompt(&server).contains("+if false; then"));
        assert!(!report["fixes"].to_string().contains(TEST_FILE));
    }
}

#[test]
fn a_proved_fix_that_its_validator_rejects_does_not_land() {
    let server = server_with(TEST.to_owned(), FIXED, "reject");
    let repo = buggy_change(&server, CHECKED);
    assert_eq!(result(&run(&repo, 1)), json!(["reviewed", ["deferred"]]));
    assert!(validators_prompt(&server).contains("remove the cause for all inputs"));
    assert_eq!(repo.read("stats.py"), AFTER);
}

#[test]
fn a_test_that_replaces_an_old_one_reproduces_and_its_fix_is_held() {
    let server = server("high", |role, request| {
        let calls = [
            ("read_file", json!({"path": TEST_FILE})),
            ("write_file", json!({"path": TEST_FILE, "content": TEST})),
        ];
        let command = format!("sh {TEST_FILE}");
        let verdict = json!({"verdict": "confirmed", "reason": "So.", "quote": BUG, "repro_command": command});
        match role {
            "verifier" => Some(working(request, &calls, verdict)),
            "triage" => Some(writing(request, &[("stats.py", FIXED)])),
            _ => None,
        }
    });
    let repo = buggy_change(&server, CHECKED);
    let report = run(repo.write(TEST_FILE, "test -f stats.py\n"), 1);
    assert_eq!(
        (proofs(&report), column(&report, "fixes", "status"), column(&report, "fixes", "proof")),
        (json!(["proved"]), json!(["held"]), json!(["proved"]))
    );
}

#[test]
fn a_test_that_was_there_reproduces_a_finding_only_if_it_runs_that_code() {
    let runs_it = "grep -q raise stats.py && echo crashed on purpose\n";
    for (start, proof) in [(runs_it, "reproduced"), ("", "confirmed")] {
        let server = server("high", |role, request| {
            let verdict = json!({"verdict": "confirmed", "reason": "It raises.", "quote": BUG, "repro_command": format!("sh {TEST_FILE}")});
            (role == "verifier").then(|| working(request, &[], verdict))
        });
        let repo = buggy_change(&server, "");
        repo.write(TEST_FILE, format!("{start}{TEST}"));
        assert_eq!(proofs(&repo.shepherd(&["review", "--json"]).json()), json!([proof]));
    }
}

#[test]
fn a_fix_is_held_even_if_its_author_added_to_the_file_of_a_test_that_stays_red() {
    let (path, wrong) = ("test_new.py", "def test_a():\n    assert mean([]) == 4\n");
    let command = "echo 1..1; test ! -f test_new.py || echo not ok 1 - a";
    let server = server("high", move |role, request| match role {
        "verifier" => {
            let verdict = json!({"verdict": "confirmed", "reason": "It raises.", "quote": BUG, "repro_command": command});
            Some(working(
                request,
                &[("write_file", json!({"path": path, "content": wrong}))],
                verdict,
            ))
        }
        "triage" => {
            let longer = format!("{wrong}def test_b():\n    assert mean([]) == 0\n");
            Some(writing(request, &[("stats.py", FIXED), (path, &longer)]))
        }
        _ => None,
    });
    let report = run(&buggy_change(&server, CHECKED), 1);
    assert_eq!(column(&report, "fixes", "status"), json!(["held"]), "{report:#}");
}

#[test]
fn a_credential_that_is_written_beside_a_stored_patch_is_masked_in_its_diff() {
    let wrong = tap_test("false", "wrong");
    let server = server("high", move |role, request| match role {
        "verifier" => Some(proving(request, TEST_FILE, &wrong)),
        "triage" => Some(writing(request, &[("stats.py", FIXED)])),
        _ => None,
    });
    let repo = buggy_change(&server, CHECKED);
    let id = run(&repo, 1)["findings"][0]["id"].as_str().unwrap().to_owned();
    let token = ["ghp_", "R8x2LqT7vB4nM9kD1sW6yH3cJ5fZ0aPeU7gN"].concat();
    let end = "q7Lw2Zx9Tb4Nv8Rk1Hs6Dj3Fm5Gc0Yp7Ue2Ai9Oo4Xn8Wl1Bt6Qz3Kr5Mh0Vd7Sg2";
    let [begins, ends] = ["BEGIN", "END"].map(|it| format!("-----{it} RSA PRIVATE KEY-----"));
    let body = format!("MIIE{}\n", &token[4..]).repeat(4);
    repo.write(
        "stats.py",
        format!("key = \"\"\"{begins}\n{body}{end}\n{ends}\"\"\", '{token}'\n{AFTER}"),
    );
    for arguments in [&["show", &id][..], &["review"], &["review", "--json"]] {
        let shown = repo.shepherd(arguments).stdout;
        assert!(shown.contains("+++ b/stats.py"), "{shown}");
        assert!(!shown.contains(&token) && !shown.contains(end), "{shown}");
    }
}

#[test]
fn the_test_can_be_added_and_run_as_printed() {
    let server = server_proving(|_| action("deferred"));
    let repo = buggy_change(&server, "checks: {test: 'MODE=strict true'}\n");
    repo.write(".git/info/exclude", ".venv\n").write(".venv/bin/activate", "");
    let report = repo.shepherd(&["review", "--json"]).json();
    let id = report["findings"][0]["id"].as_str().unwrap();
    let typed = format!("/.venv/bin\"; export MODE=\"strict\"; sh {TEST_FILE})");
    repo.shepherd(&["show", id]).says("$ (export PATH=").says(&typed);
    let patch = repo.outside("test.patch");
    repo.write(&patch, repo.shepherd(&["show", id, "--test"]).exits(0).stdout);
    repo.git(&["apply", patch.to_str().unwrap()]);
    assert_eq!(repo.read(TEST_FILE), TEST);
    repo.shepherd(&["show", id, "--test"]).says("no test that can be added");
}

#[test]
fn a_later_patch_must_keep_a_proved_fixs_test_green_though_no_check_runs_it() {
    let prints: String = (0..30).map(|number| format!("print({number})\n")).collect();
    for (ending, steps) in
        [("", json!(["triage", "simplify"])), ("raise SystemExit\n", json!(["triage"]))]
    {
        let fixed = format!("{FIXED}{prints}");
        let plainer = format!("{FIXED}for number in range(30):\n    print(number)\n{ending}");
        let server = server("high", move |role, request| match role {
            "verifier" => Some(proving(request, TEST_FILE, TEST)),
            "triage" => Some(writing(request, &[("stats.py", &fixed)])),
            "simplify" => Some(writing(request, &[("stats.py", &plainer)])),
            _ => None,
        });
        let repo = buggy_change(&server, CHECKED);
        let report = run(repo.write("stats.py", format!("{AFTER}{prints}")), 0);
        assert_eq!((column(&report, "fixes", "step"), proofs(&report)), (steps, json!(["proved"])));
        assert!(!repo.read("stats.py").contains("raise"));
    }
}

#[test]
fn a_held_patch_is_proved_only_on_the_files_that_it_was_tried_on() {
    for is_edited in [false, true] {
        let server = server("high", |role, request| match role {
            "verifier" => Some(proving(request, TEST_FILE, TEST)),
            "triage" => Some(writing(request, &[("stats.py", FIXED)])),
            "validator" => Some(opinion("unsure")),
            _ => None,
        });
        let repo = buggy_change(&server, CHECKED);
        let report = run(&repo, 1);
        if is_edited {
            repo.write("other.py", "import stats\n");
        }
        repo.shepherd(&["apply", report["findings"][0]["id"].as_str().unwrap()]).exits(0);
        let report = repo.shepherd(&["review", "--json"]).json();
        let expected = if is_edited { "reproduced" } else { "proved" };
        assert_eq!(proofs(&report), json!([expected]), "{report:#}");
    }
}

#[test]
fn a_test_does_not_run_while_a_check_in_place_is_reinstalling_its_packages() {
    let server = server("high", |role, request| {
        let test = format!("test -f node_modules/dep || exit\n{TEST}");
        (role == "verifier").then(|| proving(request, TEST_FILE, &test))
    });
    let reinstall = "rm node_modules/dep; sleep 2; touch node_modules/dep";
    let repo = buggy_change(&server, &format!("checks: {{test: '{reinstall}'}}\n"));
    repo.write(".git/info/exclude", "node_modules\n").write("package.json", "{}");
    let report = repo.write("node_modules/dep", "").shepherd(&["review", "--json"]).json();
    assert_eq!(proofs(&report), json!(["reproduced"]));
}

#[test]
fn a_fix_closes_no_duplicate_whose_own_test_still_fails() {
    const OTHER: &str = "Text input raises a confusing error";
    let server = server("high", |role, request| {
        let mut other = claim("high");
        (other["title"], other["body"]) = (OTHER.into(), "mean('ab') fails deep inside.".into());
        let text = &request.turns[0].text;
        let is_other =
            text.find(OTHER).is_some_and(|at| text.find("Empty input").is_none_or(|it| at < it));
        let (path, test) = match is_other {
            true => ("tests/test_text.sh", tap_test("grep -q isinstance stats.py", "text")),
            false => (TEST_FILE, TEST.to_owned()),
        };
        let known = text.lines().find_map(|line| Some(line.split_once(" at stats.py")?.0));
        let known = known.filter(|id| id.chars().all(|c| c.is_ascii_hexdigit()));
        let verdict = json!({"verdict": "confirmed", "reason": "It raises.", "quote": "total = sum(xs)", "repro_command": format!("sh {path}"), "same_as": known});
        let write = ("write_file", json!({"path": path, "content": test}));
        let calls = Vec::from_iter(request.offers("write_file").then_some(write));
        match role {
            "correctness" if request.contains(BUG) && !request.contains(FIXED.lines().last()?) => {
                Some(findings([claim("high"), other]))
            }
            "verifier" => Some(working(request, &calls, verdict)),
            "triage" => Some(writing(request, &[("stats.py", FIXED)])),
            _ => None,
        }
    });
    let repo = buggy_change(&server, CHECKED);
    let report = repo.shepherd(&["review", "--json"]).json();
    assert!(
        column(&report, "findings", "same_as").as_array().unwrap().iter().any(Value::is_string),
        "{report:#}"
    );
    let report = run(&repo, 1);
    let other = report["findings"].as_array().unwrap().iter().find(|it| it["title"] == OTHER);
    assert_ne!(other.unwrap()["status"], "fixed", "{report:#}");
}
