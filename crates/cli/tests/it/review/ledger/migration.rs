//! What shepherd 0.1.0 stored still opens, whole. That binary wrote the files in `samples/`, about
//! the change in [`FILES`].

use std::fs;

use serde_json::{Value, json};
use shepherd_testkit::repo::TestRepo;
use shepherd_text::Digest;

use super::{Scene, confirmed, is_about, refuted};
use crate::fixture::{LADDER, column};

/// A branch's ledger, which was also its receipt, byte for byte.
const LEDGER: &str = include_str!("samples/ledger-1.json");
/// The same, straight after a fix to `area.py`, and before `stats.py` and `paths.py` were edited.
const AFTER_A_FIX: &str = include_str!("samples/ledger-after-a-fix-1.json");
const DISMISSAL: &str = include_str!("samples/dismissal-1.json");
/// The name of a receipt after the digest of its tree: those of the base, the rules and the models.
const INPUTS: &str = "df19806d3816bb067ff57da8-e885f9a433455df8410acf41-33e22bd4d06fd9aebb19296a";

/// Each file's name, its first line, and what it returns on the base and on the branch.
const FILES: [(&str, &str, &str, &str); 7] = [
    ("stats.py", "def mean(xs):", "sum(xs) / len(xs) if xs else 0", "sum(xs) / len(xs)"),
    ("greet.py", "def greet(name):", "\"Hello, \" + name", "\"Hello,\" + name"),
    ("clamp.py", "def clamp(x):", "min(max(x, 0), 9)", "max(min(x, 9), 0)"),
    ("first.py", "def first(xs):", "xs[0] if xs else None", "next(iter(xs), None)"),
    ("halve.py", "def halve(n):", "n / 2", "n // 2"),
    ("area.py", "def area(w, h):", "w * h", "h * w"),
    ("tax.py", "def tax(price):", "price * 20 // 100", "price * 2 // 100"),
];
const TEST: &str = "from tax import tax\n\n\ndef test_tax():\n    assert tax(100) == 20\n";

const OPEN_HIGH: &str = "950e5d6";
const REFUTED_HIGH: &str = "ab0c439";
const DISMISSED: &str = "03a34f0";
const HELD: &str = "e6a21eb";
const FIXED: &str = "bb1b079";

/// The user stays on the branch that 0.1.0 reviewed, or has started another with the same files.
const BRANCHES: [&str; 2] = ["work", "next"];

/// The repository and the state folder as 0.1.0 left them. Verifiers agree with its refutation.
fn upgraded(ledger: &str, branch: &str) -> Scene {
    let repo = TestRepo::new();
    let function = |first, value| format!("{first}\n    return {value}\n");
    for (path, first, before, _) in FILES {
        repo.write(path, function(first, before));
    }
    repo.write("test_tax.py", TEST).write("paths.py", "import os\n");
    repo.write(".shepherd/config.yml", LADDER).commit("Start");
    repo.branch(branch).write("paths.py", "import os  # noqa\n");
    for (path, first, _, after) in FILES {
        repo.write(path, function(first, after));
    }

    let scene = Scene::of(repo);
    let stored: Value = serde_json::from_str(ledger).unwrap();
    let tree = Digest::of([stored["review"]["tree"].as_str().unwrap()]);
    let work = Digest::of([scene.repo.root().to_str().unwrap(), "work"]);
    for (name, content) in [
        (format!("branches/{work}.json"), ledger),
        (format!("receipts/{tree}-{INPUTS}.json"), ledger),
        ("dismissals/ae5fddd824255fe40bc8a20a.json".to_owned(), DISMISSAL),
    ] {
        let path = scene.state_folder().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }
    scene.verifying(|request| match is_about("StopIteration", request) {
        true => refuted("return next(iter(xs), None)"),
        false => confirmed(),
    });
    scene
}

/// What must not change about each finding, by its id.
fn essentials(findings: &Value) -> Value {
    let essentials = |it: &Value| {
        let place = it.get("place").unwrap_or(it);
        let own = ["title", "body", "severity", "lens", "status"].map(|field| &it[field]);
        let id = it["id"].as_str().unwrap().to_owned();
        (id, json!([own, place["path"], place["line"], place["quote"]]))
    };
    findings.as_array().unwrap().iter().map(essentials).collect()
}

fn stored_essentials(ledger: &str) -> Value {
    essentials(&serde_json::from_str::<Value>(ledger).unwrap()["findings"])
}

#[track_caller]
fn by_id<'r>(id: &str, report: &'r Value) -> &'r Value {
    let found = report["findings"].as_array().unwrap().iter().find(|it| it["id"] == id);
    found.unwrap_or_else(|| panic!("no {id} in {report:#}"))
}

#[test]
fn every_finding_keeps_its_id_text_and_status_and_the_one_call_is_a_second_opinion() {
    for branch in BRANCHES {
        let scene = upgraded(LEDGER, branch);
        let report = scene.review(&[], 1);
        assert_eq!(essentials(&report["findings"]), stored_essentials(LEDGER), "{branch}");
        assert_eq!(column(&report, "calls", "role"), json!(["verifier"]), "{branch}");
        assert_eq!(scene.verifiers(), ["r3"]);
        assert_eq!(
            by_id(DISMISSED, &report)["resolution"],
            json!({"by": "you", "reason": "Whole numbers are wanted here"})
        );

        let again = scene.review(&[], 1);
        assert_eq!((&again["findings"], &again["calls"]), (&report["findings"], &json!([])));
    }
}

#[test]
fn the_findings_are_kept_when_the_files_have_moved_on_before_the_first_review() {
    for (branch, is_committed) in BRANCHES.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let scene = upgraded(LEDGER, branch);
        is_committed.then(|| scene.repo.commit("Work"));
        let mut report = scene.writing("notes.py", "A = 1\n").review(&[], 1);
        if branch != "work" {
            // Each branch is scanned for itself, so there the scan's finding is a new claim.
            let mut all = report["findings"].as_array_mut().unwrap().iter_mut();
            all.find(|it| it["path"] == "paths.py").unwrap()["id"] = json!("7d29450");
        }
        assert_eq!(essentials(&report["findings"]), stored_essentials(LEDGER), "{branch}");
        assert_eq!(scene.verifiers(), ["r3"]);
    }
}

#[test]
fn a_high_finding_that_one_model_refuted_is_open_if_the_second_disagrees() {
    let scene = upgraded(LEDGER, "work");
    let report = scene.verifying(|_| confirmed()).review(&[], 1);
    assert_eq!(by_id(REFUTED_HIGH, &report)["status"], "open");
}

#[test]
fn status_reads_the_old_receipt_and_misses_only_the_second_opinion() {
    for branch in BRANCHES {
        let scene = upgraded(LEDGER, branch);
        let report = scene.run(&["local", "status", "--json"]).exits(1).json();
        assert_eq!(report["missing"], json!(["not verified: 1 finding"]), "{branch}");
        assert_eq!(column(&report, "coverage", "status"), json!(vec!["reviewed"; 8]));
        scene.dismiss(OPEN_HIGH).dismiss(REFUTED_HIGH).run(&["local", "status"]).exits(0);
        assert!(scene.server.requests().is_empty());
    }
}

#[test]
fn the_held_patch_is_shown_and_applies() {
    for (branch, is_reviewed) in BRANCHES.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let scene = upgraded(LEDGER, branch);
        is_reviewed.then(|| scene.review(&[], 1));
        scene.run(&["show", HELD]).exits(0).says("+    return price * 21 // 100");
        scene.run(&["apply", HELD]).exits(0);
        assert_eq!(scene.repo.read("test_tax.py"), TEST.replace("20", "21"));
        let report = scene.review(&[], 1);
        let statuses = [HELD, OPEN_HIGH, DISMISSED].map(|id| &by_id(id, &report)["status"]);
        assert_eq!(statuses, ["fixed", "open", "dismissed"], "{branch}");
    }
}

#[test]
fn the_users_dismissal_is_listed_and_can_be_taken_back() {
    for branch in BRANCHES {
        let scene = upgraded(LEDGER, branch);
        assert_eq!(
            scene.run(&["dismiss", "--list"]).exits(0).stdout,
            "03a34f0 medium halve.py:2 Odd numbers lose their remainder\n  Whole numbers are wanted here\n"
        );
        scene.run(&["dismiss", "--undo", DISMISSED]).exits(0);
        assert_eq!(by_id(DISMISSED, &scene.review(&[], 1))["status"], "open", "{branch}");
        scene.run(&["dismiss", "--list"]).says("no finding");
    }
}

#[test]
fn code_that_was_edited_before_the_upgrade_goes_to_a_verifier() {
    for branch in BRANCHES {
        let scene = upgraded(LEDGER, branch);
        scene.writing("stats.py", "def mean(values):\n    return sum(values) / len(values)\n");
        scene.writing("halve.py", "def halve(n):\n    n = float(n)\n    return n // 2\n");
        let report = scene.review(&[], 1);
        let statuses = [OPEN_HIGH, DISMISSED].map(|id| &by_id(id, &report)["status"]);
        assert_eq!(statuses, ["open", "open"], "{branch}");
        for text in ["Empty input divides by zero", "Whole numbers are wanted here"] {
            assert!(scene.asked("verifier").iter().any(|it| is_about(text, it)), "{text}");
        }
    }
}

#[test]
fn a_landed_fix_holds_with_no_call_until_it_is_taken_back() {
    let scene = upgraded(AFTER_A_FIX, "work");
    scene.repo.git(&["restore", "stats.py", "paths.py"]);
    let report = scene.review(&[], 0);
    assert_eq!(essentials(&report["findings"]), stored_essentials(AFTER_A_FIX));
    assert_eq!(by_id(FIXED, &report)["resolution"]["by"], "local/r1");
    assert_eq!(column(&report, "calls", "role"), json!(["verifier"]));

    let report = scene.writing("area.py", "def area(w, h):\n    return w + h\n").review(&[], 1);
    assert_eq!(by_id(FIXED, &report)["status"], "open");
}

#[test]
fn an_incidents_held_patch_is_applied_by_its_old_id() {
    let mut stored: Value = serde_json::from_str(LEDGER).unwrap();
    let mut incident = by_id(HELD, &stored).clone();
    (incident["lens"], incident["place"]) = (json!("incident"), Value::Null);
    stored["findings"] = json!([incident]);
    let repo = upgraded(&stored.to_string(), "work").repo;
    let before = repo.git(&["diff"]);
    crate::fixture::Shepherd::shepherd(&repo, &["apply", HELD]).exits(0);
    assert_ne!(repo.git(&["diff"]), before);
}
