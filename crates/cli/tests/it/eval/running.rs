//! `shepherd eval run`.

use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;
use shepherd_testkit::wait_until;

use super::{FIX, FIXED, History};
use crate::fixture::{Ran, Shepherd, column};
use crate::script::{BUG, claim, confirming, findings, opinion, role, working};

/// Reports the bug while it is there, and as the judge accepts. `local/silent` reports nothing.
fn perfect(request: &ModelRequest) -> Answer {
    match role(request).as_str() {
        "judge" => opinion("accept"),
        "correctness" if request.model == "silent" || request.contains("max(len") => findings([]),
        _ => confirming(&claim("high"), request),
    }
}

/// Every call costs $0.01, but those of `local/dear`, which cost $0.10.
fn priced(server: &ModelServer) -> History {
    let history = History::new();
    let mut provider = server.provider(Wire::Chat);
    provider["defaults"] = json!({"price": {"input": 0, "output": 500}});
    provider["models"] = json!({"dear": {"price": {"input": 0, "output": 5_000}}});
    let config = json!({"providers": {"local": provider}});
    history.repo.write_user_file("config.json", config.to_string());
    history
}

fn eval(repo: &TestRepo, arguments: &[&str]) -> Ran {
    repo.shepherd(&[&["eval", "run"], arguments].concat())
}

fn asked(server: &ModelServer, who: &str) -> Vec<ModelRequest> {
    server.requests().into_iter().filter(|request| role(request) == who).collect()
}

/// The first configuration's finished cases, its hits and its false alarms.
fn tally(report: &Value) -> Value {
    let score = &report["configurations"][0];
    json!([score["cases"], score["hits"], score["false_alarms"]])
}

#[test]
fn a_perfect_reviewer_scores_all_a_silent_one_nothing_and_one_case_chooses_neither() {
    let server = ModelServer::start(perfect);
    let History { repo, .. } = priced(&server);
    let ladders = ["--ladder", "local/silent", "--ladder", "local/r0,local/r1"];
    let report = eval(&repo, &[&ladders[..], &["--json"]].concat()).exits(0).json();
    let scores = |field| column(&report, "configurations", field);
    assert_eq!(scores("ladder"), json!([["local/silent"], ["local/r0", "local/r1"]]));
    assert_eq!(
        json!([scores("hits"), scores("fixes"), scores("false_alarms")]),
        json!([[0, 1], [1, 1], [0, 0]])
    );
    assert_eq!(report["choice"]["configuration"], Value::Null);
    let judged = asked(&server, "judge");
    assert_eq!((judged.len(), judged[0].model.as_str()), (1, "r1"));
    assert!([FIX, "max(len(xs), 1)", "divides by zero"].iter().all(|it| judged[0].contains(it)));

    let requests = server.requests().len();
    let again =
        eval(&repo, &ladders).exits(0).says("every review is kept").says("Spent now: $0.0000");
    again.says("0% (0%–79%)").says("100% (21%–100%)").says("No choice: too few cases");
    assert_eq!(server.requests().len(), requests);
    eval(&repo, &[&ladders[..], &["--fresh"]].concat()).exits(0);
    assert_eq!(server.requests().len(), 2 * requests);
}

#[test]
fn with_enough_cases_the_cheapest_that_finds_as_much_is_chosen() {
    let server = ModelServer::start(perfect);
    let History { repo, culprit, .. } = priced(&server);
    let case = |it| json!({"culprit": culprit, "path": "stats.py", "lines": 3, "description": format!("bug {it}")});
    repo.write("cases.jsonl", String::from_iter((0..20).map(|it| format!("{}\n", case(it)))));
    let ladders = ["--ladder", "local/dear", "--ladder", "local/silent", "--ladder", "local/r0"];
    let ran = eval(&repo, &[&ladders[..], &["--cases", "cases.jsonl", "--no-judge"]].concat());
    ran.exits(0).says("Choose local/r0 (standard): it found 20 of 20");
    assert_eq!(asked(&server, "judge").len(), 0);
}

#[test]
fn every_ladder_runs_at_every_depth_and_the_price_comes_before_any_call() {
    let server = ModelServer::start(perfect);
    let History { repo, .. } = priced(&server);
    let flags = [
        "--ladder",
        "local/r0",
        "--ladder",
        "local/dear",
        "--depth",
        "quick",
        "--depth",
        "thorough",
    ];
    let ran = eval(&repo, &[&flags[..], &["--dry-run"]].concat()).exits(0);
    ran.says("local/dear (thorough): 2 reviews to make, $").says("and so before the end");
    assert_eq!(server.requests().len(), 0);
    let ran = eval(&repo, &[&flags[..], &["--json", "--max-usd", "100"]].concat()).exits(0);
    assert!(ran.stderr.find("Estimated price").unwrap() < ran.stderr.find("case 1 of 1").unwrap());
    assert_eq!(
        column(&ran.json(), "configurations", "depth"),
        json!(["quick", "thorough", "quick", "thorough"])
    );
    eval(&repo, &["--ladder", "local/r0", "--model", "local/r1"]).exits(2).says("--model would");
}

#[test]
fn a_reviewer_reaches_older_history_and_nothing_that_came_after_the_culprit() {
    let server = ModelServer::start(|_| findings([]));
    let History { repo, culprit, fix, .. } = priced(&server);
    repo.write("AGENTS.md", "Beware: an empty list once crashed mean.\n").commit("Warn of it");
    repo.git(&["tag", "later"]);
    repo.write("stats.py", format!("{FIXED}# uncommitted\n"));
    let names = [
        "main",
        "later",
        &fix,
        &fix[..8],
        "main~1",
        "HEAD@{1}",
        ":/Fix",
        "main^{/Fix}",
        "ORIG_HEAD",
    ];
    let tools = names.into_iter().flat_map(|name| {
        [
            ("git_show", name.to_owned()),
            ("git_log", name.to_owned()),
            ("git_diff", format!("HEAD..{name}")),
        ]
    });
    let mut calls = Vec::from_iter(tools.map(|(tool, name)| (tool, json!({"ref": name}))));
    calls.extend([
        ("git_show", json!({"ref": "main:stats.py"})),
        ("git_log", json!({"ref": "@"})),
        ("git_show", json!({"ref": "HEAD~1"})),
        ("git_blame", json!({"path": "stats.py"})),
        ("read_file", json!({"path": repo.root().join("stats.py")})),
        ("read_file", json!({"path": ".git/logs/HEAD"})),
    ]);
    let server =
        ModelServer::start(move |request| working(request, &calls, json!({"findings": []})));
    repo.use_server(&server, Wire::Chat);
    repo.write(
        "cases.jsonl",
        json!({"culprit": culprit, "path": "stats.py", "lines": [3], "description": FIX})
            .to_string(),
    );
    eval(&repo, &["--cases", "cases.jsonl"]).exits(0);

    let sent = String::from_iter(server.requests().iter().map(ModelRequest::text));
    for later in [FIX, "max(len", "Beware", "Warn of it", "uncommitted\n"] {
        assert!(!sent.contains(later), "{later} in {sent}");
    }
    for earlier in ["Keep functions short", "Name the total", "does not name a commit"] {
        assert!(sent.contains(earlier), "no {earlier} in {sent}");
    }
}

#[test]
fn the_users_files_ledger_and_dismissals_are_neither_read_nor_written() {
    let server = ModelServer::start(perfect);
    let History { repo, base, culprit, .. } = priced(&server);
    repo.git(&["switch", "--quiet", "--create", "old", &culprit]);
    let report = repo.shepherd(&["review", "--base", &base, "--json"]).exits(1).json();
    repo.shepherd(&["dismiss", report["findings"][0]["id"].as_str().unwrap(), "fine"]).exits(0);
    let files = || {
        let roots = [repo.root().to_owned(), repo.home().join(".local/state/shepherd/reviews")];
        let all = roots.into_iter().flat_map(|it| walkdir::WalkDir::new(it).sort_by_file_name());
        Vec::from_iter(
            all.map(|it| it.unwrap().into_path()).map(|it| (std::fs::read(&it).ok(), it)),
        )
    };
    let before = files();
    assert_eq!(tally(&eval(&repo, &["--json"]).exits(0).json()), json!([1, 1, 0]));
    assert!(files() == before);
}

#[test]
fn the_judge_can_strike_a_hit_out_and_cannot_make_one() {
    let elsewhere = json!({"path": "stats.py", "line": 2, "quote": "total = sum(xs)", "severity": "high",
        "title": "Empty input divides by zero", "body": "It is on the next line."});
    let refuted = |request: &ModelRequest| {
        crate::script::verdict(
            "refuted",
            &request.turns[0].text.lines().rfind(|it| it.contains(BUG)).unwrap()[7..],
        )
    };
    for (claim, verdict, is_true, hits, judged) in [
        (claim("high"), "reject", true, 0, 1),
        (claim("high"), "unsure", true, 1, 1),
        (claim("high"), "accept", false, 0, 0),
        (elsewhere, "accept", true, 0, 0),
    ] {
        let server = ModelServer::start(move |request| match role(request).as_str() {
            "judge" => opinion(verdict),
            "correctness" if request.contains("max(len") => findings([]),
            "verifier" if !is_true => refuted(request),
            _ => confirming(&claim, request),
        });
        let report = eval(&priced(&server).repo, &["--json"]).exits(0).json();
        assert_eq!((tally(&report), asked(&server, "judge").len()), (json!([1, hits, 0]), judged));
    }
}

#[test]
fn a_bug_that_is_still_reported_on_its_fix_is_a_false_alarm() {
    let mut stale = claim("high");
    stale["quote"] = json!("return total / max(len(xs), 1)");
    let server = ModelServer::start(move |request| match role(request).as_str() {
        "judge" => opinion("accept"),
        _ => confirming(&stale, request),
    });
    assert_eq!(tally(&eval(&priced(&server).repo, &["--json"]).exits(0).json()), json!([1, 0, 1]));
    assert!(asked(&server, "judge")[0].contains("from a review of the fix"));
}

#[test]
fn a_review_or_a_judgement_that_did_not_finish_is_neither_hit_nor_miss_and_is_tried_again() {
    let lazy = Answer::text("Looks fine to me.");
    for (who, answer) in [
        ("correctness", Answer::outage()),
        ("correctness", lazy.clone()),
        ("verifier", lazy.clone()),
        ("judge", lazy),
    ] {
        let is_well = Arc::new(AtomicBool::new(false));
        let has_recovered = Arc::clone(&is_well);
        let server = ModelServer::start(move |request| {
            match role(request) == who && !has_recovered.load(Ordering::SeqCst) {
                true => answer.clone(),
                false => perfect(request),
            }
        });
        let History { repo, .. } = priced(&server);
        let report = eval(&repo, &["--json"]).exits(3).json();
        assert_eq!(tally(&report), json!([0, 0, 0]), "{who}");
        assert_eq!(report["configurations"][0]["recall"], Value::Null);
        assert_eq!(report["cases"][0]["reviews"][0]["culprit"]["status"], "pending");
        is_well.store(true, Ordering::SeqCst);
        assert_eq!(tally(&eval(&repo, &["--json"]).exits(0).json()), json!([1, 1, 0]));
    }
}

#[test]
fn a_stronger_model_that_stands_in_for_a_dead_rung_earns_the_ladder_nothing() {
    let server = ModelServer::start(|request| match request.model.as_str() {
        "r1" => Answer::unknown_model(),
        _ => perfect(request),
    });
    eval(&priced(&server).repo, &[])
        .exits(3)
        .says("0 of 0")
        .says("2 reviews: local/r1 is unavailable");
}

#[test]
fn one_budget_covers_all_reviews_and_the_next_run_goes_on_where_it_ended() {
    let server = ModelServer::start(perfect);
    let History { repo, .. } = priced(&server);
    let run = |usd: &str, more: &[&str]| {
        eval(&repo, &[&["--json", "--no-judge", "--max-usd", usd], more].concat())
    };
    let whole = run("9", &[]).exits(0).json();
    let first = &whole["cases"][0]["reviews"][0]["culprit"]["cost"];
    let quick = ["--ladder", "local/r0,local/r1,local/r2,local/r4"];
    let stopped = run(&first["usd"].to_string(), &quick).exits(3).says("is spent").json();
    assert_eq!((tally(&stopped), &stopped["spent"]["calls"]), (json!([1, 1, 0]), &first["calls"]));
    let rest = run("9", &quick).exits(0).says("1 review to make").json();
    assert_eq!(rest["spent"]["calls"], whole["cases"][0]["reviews"][0]["fix"]["cost"]["calls"]);
}

#[test]
fn an_interrupt_reports_and_keeps_the_reviews_that_were_finished() {
    let server = ModelServer::start(|request| match role(request).as_str() {
        "correctness" if request.contains("max(len") => Answer::stall(),
        _ => perfect(request),
    });
    let History { repo, .. } = priced(&server);
    let mut command = repo.shepherd_command(&["eval", "run", "--json"]);
    let child = command.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_until(|| asked(&server, "correctness").iter().any(|it| it.contains("max(len")));
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    let ended = child.wait_with_output().unwrap();
    let report: Value = serde_json::from_slice(&ended.stdout).unwrap();
    assert_eq!((ended.status.code(), tally(&report)), (Some(130), json!([1, 1, 0])));
    assert_eq!(report["cases"][0]["reviews"][0]["fix"]["reason"], "interrupted");
    eval(&repo, &["--dry-run"]).exits(0).says("1 review to make");
}

#[test]
fn a_cases_file_is_read_as_people_save_it_and_a_wrong_line_is_named_before_any_call() {
    let server = ModelServer::start(perfect);
    let History { repo, culprit, base, .. } = priced(&server);
    let good = json!({"culprit": culprit[..8].to_uppercase(), "path": "./stats.py", "lines": "2-3", "pr": 7});
    for (field, value, problem) in [
        ("culprit", json!("0123abc"), "the culprit \"0123abc\" is no commit"),
        ("culprit", json!("--all"), "is no commit"),
        ("culprit", json!(base), "has no parent"),
        ("base", json!(culprit), "adds nothing"),
        ("fix", json!(base), "the fix does not come after"),
        ("path", json!("other.py"), "has no file other.py"),
        ("lines", json!("1-4000000000"), "has 3 lines"),
        ("lines", json!([]), "not line numbers"),
    ] {
        let mut wrong = good.clone();
        wrong[field] = value;
        repo.write("cases.jsonl", format!("{good}\n\n{wrong}\n"));
        eval(&repo, &["--cases", "cases.jsonl"]).exits(2).says("cases.jsonl:3: ").says(problem);
    }
    eval(repo.write("cases.jsonl", "\n"), &["--cases", "cases.jsonl"]).exits(2).says("has no case");
    assert_eq!(server.requests().len(), 0);

    repo.write("cases.jsonl", format!("\u{feff}{good}\r\n\r\n{good}\r\n"));
    let report = eval(&repo, &["--cases", "cases.jsonl", "--json"]).exits(0).json();
    assert_eq!((tally(&report), &report["cases"][0]["base"]), (json!([1, 1, 0]), &json!(base)));
}

#[test]
fn the_page_is_one_file_in_which_outside_text_stays_text() {
    let markup = "</p><script>alert(1)</script><img src=//example.test/a>";
    let mut hostile = claim("high");
    (hostile["title"], hostile["body"]) = (json!(markup), json!(markup));
    let server = ModelServer::start(move |request| match role(request).as_str() {
        "judge" => Answer::call("submit", json!({"verdict": "reject", "reason": markup})),
        _ => confirming(&hostile, request),
    });
    let History { repo, culprit, .. } = priced(&server);
    let case = json!({"culprit": culprit, "path": "stats.py", "lines": [3], "description": markup});
    repo.write("cases.jsonl", case.to_string());
    eval(&repo, &["--cases", "cases.jsonl", "--html", "eval.html"]).exits(0).says("0 of 1");
    let page = repo.read("eval.html");
    assert_eq!(page.matches("&lt;script&gt;alert(1)").count(), 4);
    assert!(
        ["<script", "<img", "<link", "url(", "NaN"].iter().all(|it| !page.contains(it)),
        "{page}"
    );
    assert_eq!((page.matches("<circle").count(), page.matches("Struck out").count()), (1, 1));
}
