//! What verifiers start with, and how they take several claims at once.

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{LADDER, Shepherd, column};
use crate::script::{BUG, buggy_change, claim, claims_asked, findings, judging, role, working};

fn named(title: &str, severity: &str) -> Value {
    let mut claim = claim(severity);
    claim["title"] = title.into();
    claim
}

fn says(verdict: &str) -> Value {
    json!({"verdict": verdict, "reason": "I followed the input.", "quote": BUG})
}

fn server(
    claims: Vec<Value>,
    verifier: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static,
) -> ModelServer {
    ModelServer::start(move |request| match role(request).as_str() {
        "verifier" => verifier(request),
        "correctness" => findings(claims.clone()),
        _ => findings([]),
    })
}

fn verifiers(server: &ModelServer) -> Vec<ModelRequest> {
    server.requests().into_iter().filter(|request| role(request) == "verifier").collect()
}

fn sizes(server: &ModelServer) -> Vec<usize> {
    verifiers(server).iter().map(|request| claims_asked(request).len().max(1)).collect()
}

#[test]
fn claims_below_high_in_one_file_share_a_verifier_which_says_which_are_the_same() {
    let claims = ["A true one", "B the same", "C a false one"].map(|it| named(it, "medium"));
    let server = server(claims.into(), |request| {
        judging(request, |claim| {
            let mut verdict =
                says(if claim.contains("C a false") { "refuted" } else { "confirmed" });
            verdict["same_as"] = claim.contains("B the same").then_some("1").into();
            verdict
        })
    });
    let repo = buggy_change(&server, "");
    let report = repo.shepherd(&["review", "--json"]).exits(0).json();
    assert_eq!(sizes(&server), [3]);
    assert!(verifiers(&server)[0].json.to_string().contains(r#""enum":[1,2,3]"#));
    assert_eq!(column(&report, "findings", "status"), json!(["open", "open", "refuted"]));
    assert_eq!(report["findings"][1]["same_as"], report["findings"][0]["id"]);
    repo.shepherd(&["review"]).says("reviewed: 1 medium");
}

#[test]
fn a_claim_that_the_shared_verifier_skips_or_answers_twice_gets_its_own_and_so_does_a_high_one() {
    let claims = [("A", "medium"), ("B", "medium"), ("C", "medium"), ("D", "high")];
    let server = server(claims.map(|(title, severity)| named(title, severity)).into(), |request| {
        let on = |claim: u32, verdict| json!({"claim": claim, "verdict": verdict, "reason": "So.", "quote": BUG});
        let verdicts = [on(1, "confirmed"), on(2, "confirmed"), on(2, "refuted"), on(9, "refuted")];
        match claims_asked(request).len() {
            0 => Answer::call("submit", says("confirmed")),
            _ => Answer::call("submit", json!({"verdicts": verdicts})),
        }
    });
    let report = buggy_change(&server, "").shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!(sizes(&server), [1, 3, 1, 1]);
    assert_eq!(column(&report, "findings", "proof"), Value::from(vec!["confirmed"; 4]));
}

#[test]
fn after_unsure_the_next_verifier_gets_the_reason() {
    let server = server(vec![named("A", "medium"), named("B", "medium")], |request| {
        judging(request, |_| match request.model.as_str() {
            "r1" => json!({"verdict": "unsure", "reason": "Who calls mean?", "quote": ""}),
            _ => says("confirmed"),
        })
    });
    buggy_change(&server, "").shepherd(&["review"]).exits(0).says("confirmed by local/r2");
    let asked = verifiers(&server).into_iter().map(|it| (it.contains("Who calls mean?"), it.model));
    let expected = [(false, "r1"), (true, "r2"), (true, "r2")].map(|(a, b)| (a, b.to_owned()));
    assert_eq!(Vec::from_iter(asked), expected);
}

#[test]
fn a_correction_is_what_people_read_unless_its_verifier_is_overruled() {
    for (severity, title) in
        [("high", "An empty list raises"), ("nit", "Empty input divides by zero")]
    {
        let server = server(vec![claim("high")], move |request| {
            let mut verdict = says("confirmed");
            if request.model == "r2" {
                (verdict["title"], verdict["severity"]) =
                    ("An empty list raises".into(), severity.into());
            }
            judging(request, |_| verdict.clone())
        });
        let repo = buggy_change(&server, "");
        let report = repo.shepherd(&["review", "--json"]).exits(1).json();
        assert_eq!(report["findings"][0]["title"], title);
        assert!(!verifiers(&server).pop().unwrap().contains("An empty list"));
        let id = report["findings"][0]["id"].as_str().unwrap();
        repo.shepherd(&["show", id]).says("it first read: Empty input divides by zero");
        repo.shepherd(&["run"]);
        let fixer = server.requests().into_iter().find(|request| role(request) == "triage");
        assert!(fixer.unwrap().contains("Empty input divides by zero"));
    }
}

#[test]
fn a_verifier_starts_with_what_the_claim_cites_and_its_reviewer_read_but_no_secret_file() {
    let server = ModelServer::start(|request| {
        let mut claim = claim("medium");
        claim["body"] = "app/caller.py:2 passes [], as .env:1 allows.".into();
        let reads = ["notes.txt", "keys/.env"].map(|path| ("read_file", json!({"path": path})));
        match role(request).as_str() {
            "correctness" => working(request, &reads, json!({"findings": [claim]})),
            "verifier" => judging(request, |_| says("confirmed")),
            _ => findings([]),
        }
    });
    let repo = buggy_change(&server, "");
    repo.switch("main").write("app/caller.py", "def go():\n    mean(nothing)\n");
    repo.write("notes.txt", "lists may be bare\n").write("keys/.env", "PRIVATE_NAME=1\n");
    repo.git(&["add", "app", "notes.txt", "keys"]);
    repo.git(&["commit", "-qm", "Call it"]);
    repo.shepherd(&["review"]).exits(0);
    let asked = verifiers(&server).remove(0);
    let shown = ["mean(nothing)", "lists may be bare", "PRIVATE_NAME"].map(|it| asked.contains(it));
    assert_eq!(shown, [true, true, false]);
}

#[test]
fn a_scans_guess_that_a_test_is_gone_is_refuted_only_by_the_test_that_stands_for_it() {
    const NEW: &str = "assert all(mean(xs) == m for xs, m in TABLE)";
    let status = |quote: &'static str, then_edit: bool| {
        let server = server(Vec::new(), move |request| {
            judging(
                request,
                |_| json!({"verdict": "refuted", "reason": "It moved.", "quote": quote}),
            )
        });
        let old = "def test_pair():\n    assert mean([2, 4]) == 3\n";
        let repo = TestRepo::with_files(&[("test_a.py", old), (".shepherd/config.yml", LADDER)]);
        repo.branch("work").use_server(&server, Wire::Chat);
        repo.remove("test_a.py").write(
            "tests/test_table.py",
            format!("TABLE = rows()\n\ndef test_all():\n    {NEW}\n"),
        );
        let mut report = repo.shepherd(&["review", "--json"]).json();
        assert!(verifiers(&server)[0].contains("A scan guessed this"));
        if then_edit {
            report =
                repo.write("tests/test_table.py", "pass\n").shepherd(&["review", "--json"]).json();
        }
        json!([report["findings"][0]["status"], report["findings"][0]["proof"]])
    };
    assert_eq!(status(NEW, false), json!(["refuted", "none"]));
    assert_eq!(status("TABLE = rows()", false), json!(["open", "none"]));
    assert_eq!(status("", false), json!(["open", "none"]));
    assert_eq!(status("ladder: [local/r0, local/r1", false), json!(["open", "none"]));
    assert_eq!(status(NEW, true), json!(["open", "none"]));
}

#[test]
fn a_serious_bug_is_older_only_on_untouched_lines_and_while_two_verifiers_agree_on_this_change() {
    let reviewed = |quote: &str, agrees: fn(&ModelRequest) -> bool| {
        let mut claim = claim("high");
        (claim["quote"], claim["older"]) = (quote.into(), true.into());
        let server = server(vec![claim], move |request| {
            let mut verdict = says("confirmed");
            verdict["older"] = agrees(request).into();
            judging(request, |_| verdict.clone())
        });
        let repo = buggy_change(&server, "");
        let ran = repo.shepherd(&["review", "--json"]);
        let with_a_caller = repo.write("app.py", "mean(nothing)\n").shepherd(&["review"]).code;
        json!([ran.code, ran.json()["findings"][0]["introduced"], with_a_caller])
    };
    const OLD: &str = "def mean(xs):";
    assert_eq!(reviewed(OLD, |_| true), json!([0, false, 0]));
    assert_eq!(reviewed(OLD, |it| !it.contains("mean(nothing)")), json!([0, false, 1]));
    assert_eq!(reviewed(OLD, |it| it.model == "r2"), json!([1, null, 1]));
    assert_eq!(reviewed(BUG, |_| true), json!([1, null, 1]));
}
