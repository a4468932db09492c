//! How much of a review is said aloud.

use serde_json::json;
use shepherd_testkit::model::ModelServer;
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Shepherd, column};
use crate::script::{BUG, buggy_change, claim, findings, server_confirming};

const TITLE: &str = "Empty input divides by zero";

#[test]
fn a_low_finding_is_counted_and_folded_and_listed_on_request() {
    let server = server_confirming(claim("low"));
    let repo = buggy_change(&server, "");
    let ran = repo.shepherd(&["review"]).exits(0).says("1 lesser finding not shown");
    assert!(!ran.says("reviewed: 1 low").stdout.contains(TITLE));
    repo.shepherd(&["review", "--all"]).says(TITLE);
    let page = repo.shepherd(&["review", "--format", "markdown"]).stdout;
    let (before, folded) = page.split_once("<summary>1 lesser finding</summary>").unwrap();
    assert!(!before.contains(TITLE) && folded.contains(TITLE));
}

#[test]
fn the_policy_sets_what_is_shown_and_what_blocks_and_what_blocks_is_always_shown() {
    for (severity, policy, code, is_shown) in [
        ("low", "{post: low}", 0, true),
        ("medium", "{post: high}", 0, false),
        ("medium", "{post: high, block: medium}", 1, true),
        ("high", "{block: critical}", 0, true),
    ] {
        let server = server_confirming(claim(severity));
        let repo = buggy_change(&server, &format!("findings: {policy}\n"));
        let ran = repo.shepherd(&["review"]).exits(code);
        assert_eq!(ran.stdout.contains(TITLE), is_shown, "{policy}");
        repo.shepherd(&["local", "status"]).exits(code);
    }
}

#[test]
fn a_style_error_is_medium_unless_it_may_have_kept_other_checks_from_running() {
    const LONG: &str = "stats.py:2:80: E501 line too long";
    for (check, output, severity) in [
        ("lint: python3 ruff", LONG, "medium"),
        ("lint: python3 ruff", "stats.py:2:5: F821 undefined name", "high"),
        ("lint: python3 ruff && sh more", LONG, "high"),
        ("lint: python3 lint.py", LONG, "high"),
        ("lint: npm run one", LONG, "medium"),
        ("lint: npm run two", LONG, "high"),
        ("fmt: python3 black", "stats.py", "medium"),
        ("fmt: python3 lint.py", "stats.py", "high"),
        ("fmt: python3 black", "error: cannot parse", "high"),
    ] {
        let server = ModelServer::always(findings([]));
        let repo = buggy_change(&server, &format!("checks: {{{check}}}\n"));
        for tool in ["ruff", "black", "lint.py"] {
            repo.write(tool, format!("print('{output}'); exit(1)\n"));
        }
        repo.write(
            "package.json",
            r#"{"scripts": {"one": "python3 ruff", "two": "python3 ruff && tsc"}}"#,
        );
        let report = repo.shepherd(&["review", "--json"]).json();
        assert_eq!(column(&report, "findings", "severity")[0], severity, "{check}: {output}");
    }
}

#[test]
fn a_style_error_on_a_changed_line_does_not_hide_a_new_error_on_another() {
    let ruff = "if 'import os' in open('a.py').read():\n    \
                print('a.py:1:8: F401 `os` imported but unused')\n    \
                print('a.py:2:5: F821 Undefined name `json`')\n    exit(1)\n";
    let repo = TestRepo::with_files(&[
        (".shepherd/config.yml", "checks: {lint: python3 ruff}\n"),
        ("ruff", ruff),
        ("a.py", "import json\nx = json.loads('1')\n"),
    ]);
    repo.branch("work").write("a.py", "import os\nx = json.loads('1')\n");
    let report = repo.shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!(column(&report, "findings", "severity"), json!(["high", "medium"]));
}

#[test]
fn a_finding_offers_a_prompt_for_a_coding_agent() {
    let server = server_confirming(claim("high"));
    let repo = buggy_change(&server, "");
    let report = repo.shepherd(&["review", "--json"]).json();
    let id = report["findings"][0]["id"].as_str().unwrap();
    repo.shepherd(&["review"]).says(&format!("shepherd show {id} --prompt"));
    let ran = repo.shepherd(&["show", id, "--prompt"]).says(TITLE).says("At stats.py:3").says(BUG);
    assert_eq!(report["findings"][0]["prompt"], ran.stdout);
}
