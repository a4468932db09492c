//! Tests that verifiers write, and what they are taken to show.

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer};

use super::{CHECKED, FIXED, action, models_of, result, run, server};
use crate::fixture::{Shepherd, column};
use crate::script::{AFTER, BUG, buggy_change, claim, findings, verdict, working, writing};

const TEST_FILE: &str = "tests/test_empty.sh";
const TEST: &str = "grep -q 'max(len' stats.py || { echo 'mean([]) raised'; exit 1; }\n";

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
    assert_eq!(
        proofs(&repo.shepherd(&["review", "--json"]).exits(1).json()),
        json!(["reproduced"])
    );
    assert!(!repo.root().join(TEST_FILE).exists());
    let report = run(&repo, 0);
    assert_eq!(
        (result(&report), proofs(&report)),
        (json!(["fixes_uncommitted", ["fixed"]]), json!(["proved"]))
    );
    assert_eq!((repo.read(TEST_FILE).as_str(), models_of("validator", &server).len()), (TEST, 0));
}

#[test]
fn a_test_that_passes_cannot_start_or_is_no_test_proves_nothing() {
    for (path, test) in [
        (TEST_FILE, "true\n"),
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
fn a_reproduced_finding_survives_a_dismissal_an_edit_to_its_test_and_a_fix_that_does_not_work() {
    let moves: [fn(&ModelRequest) -> Answer; 3] = [
        |_| action("dismissed"),
        |request| writing(request, &[(TEST_FILE, "true\n")]),
        |request| {
            writing(request, &[("stats.py", "def mean(xs):\n    return sum(xs) / len(xs)\n")])
        },
    ];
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
    repo.write("stats.py", format!("{AFTER}# max(len(xs), 1)\n"))
        .shepherd(&["review"])
        .exits(0)
        .says("now passes");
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
    const COMMAND: &str = "! grep -q never_zero lib.rs || grep -q count.max lib.rs";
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
