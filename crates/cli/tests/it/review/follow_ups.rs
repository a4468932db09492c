//! A finding is not lost or closed without cause, however the work moves on. Reviewers here
//! report it only when told to, as a real one may not see it twice.

mod repeats;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelServer};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{Shepherd, column};
use crate::script::{AFTER, BEFORE, BUG, buggy_change, claim, findings, role, verdict};

struct Scene {
    repo: TestRepo,
    claim: Arc<Mutex<Vec<Value>>>,
    verdict: Arc<Mutex<Answer>>,
    _server: ModelServer,
}

impl Scene {
    fn new(policy: &str) -> Self {
        let claim = Arc::new(Mutex::new(Vec::new()));
        let verdict = Arc::new(Mutex::new(verdict("confirmed", BUG)));
        let (next_claim, next_verdict) = (claim.clone(), verdict.clone());
        let server = ModelServer::start(move |request| match role(request).as_str() {
            "correctness" => findings(next_claim.lock().unwrap().split_off(0)),
            "verifier" => next_verdict.lock().unwrap().clone(),
            _ => findings([]),
        });
        Self { repo: buggy_change(&server, policy), claim, verdict, _server: server }
    }

    fn reporting(&self, claim: Value) -> &Self {
        self.claim.lock().unwrap().push(claim);
        self
    }

    fn verifying(&self, answer: Answer) -> &Self {
        *self.verdict.lock().unwrap() = answer;
        self
    }

    /// Each finding's status.
    #[track_caller]
    fn review(&self, flags: &[&str], exit: i32) -> Value {
        let ran = self.repo.shepherd(&[&["review", "--json"], flags].concat());
        column(&ran.exits(exit).json(), "findings", "status")
    }

    fn dismiss_all(&self) {
        let report = self.repo.shepherd(&["local", "status", "--json"]).exits(1).json();
        for id in column(&report, "findings", "id").as_array().unwrap() {
            self.repo.shepherd(&["dismiss", id.as_str().unwrap(), "it is fake"]).exits(0);
        }
        self.repo.shepherd(&["local", "status"]).exits(0);
    }
}

#[test]
fn an_edit_to_the_flagged_line_is_a_fix_only_if_a_verifier_says_so() {
    let scene = Scene::new("");
    scene.reporting(claim("high")).review(&[], 1);
    scene.repo.write("stats.py", AFTER.replace(BUG, "return round(total / len(xs), 2)"));
    assert_eq!(scene.review(&[], 1), json!(["open"]));
    let guarded = "return round(total / len(xs), 2) if xs else 0";
    scene.repo.write("stats.py", AFTER.replace(BUG, guarded));
    assert_eq!(scene.verifying(verdict("refuted", guarded)).review(&[], 0), json!(["fixed"]));
}

#[test]
fn a_refuted_finding_that_is_reported_again_is_verified_again() {
    let scene = Scene::new("");
    scene.repo.write("api.py", "assert len(xs) > 0\nmean(xs)\n");
    scene.reporting(claim("high")).verifying(verdict("refuted", "assert len(xs) > 0"));
    assert_eq!(scene.review(&[], 0), json!(["refuted"]));
    scene.repo.write("api.py", "mean(xs)\n");
    scene.reporting(claim("high")).verifying(verdict("confirmed", BUG));
    assert_eq!(scene.review(&[], 1), json!(["open"]));
}

#[test]
fn a_fresh_review_asks_again_about_a_finding_that_nobody_could_decide() {
    let scene = Scene::new("");
    scene.reporting(claim("high")).verifying(verdict("unsure", "")).review(&[], 1);
    scene.verifying(verdict("refuted", "total = sum(xs)"));
    assert_eq!(scene.review(&[], 1), json!(["open"]));
    assert_eq!(scene.review(&["--fresh"], 0), json!(["refuted"]));
}

#[test]
fn an_older_receipt_does_not_hide_what_an_unfinished_review_found() {
    let scene = Scene::new("");
    scene.review(&[], 0);
    scene.reporting(claim("high")).verifying(Answer::bad_key()).review(&["--fresh"], 1);
    scene.repo.shepherd(&["local", "status"]).exits(1).says("not verified: 1 finding");
}

#[test]
fn going_back_to_reviewed_files_keeps_a_later_finding_whose_code_is_there_too() {
    let scene = Scene::new("");
    scene.review(&[], 0);
    scene.repo.write("more.py", "x = 1\n");
    scene.reporting(claim("high")).review(&[], 1);
    scene.repo.remove("more.py").shepherd(&["local", "status"]).exits(1);
    assert_eq!(scene.review(&[], 1), json!(["open"]));
}

#[test]
fn a_finding_outlasts_a_review_from_another_base_and_a_new_branch() {
    let scene = Scene::new("");
    scene.repo.commit("Work");
    scene.reporting(claim("high")).review(&[], 1);
    scene.repo.write("more.py", "x = 1\n");
    assert_eq!(scene.review(&["--base", "HEAD"], 0), json!([]));
    assert_eq!(scene.review(&[], 1), json!(["open"]));
    scene.repo.branch("other").write("more.py", "x = 2\n");
    assert_eq!(scene.review(&[], 1), json!(["open"]));
    scene.repo.branch("third");
    scene.dismiss_all();
}

#[test]
fn a_finding_follows_code_to_a_new_branch_on_which_it_has_left_its_file() {
    let scene = Scene::new("");
    scene.reporting(claim("high")).review(&[], 1);
    scene.repo.branch("other").write("stats.py", BEFORE);
    scene.repo.write("moved.py", AFTER).commit("Move");
    scene.repo.write("more.py", "x = 1\n");
    scene.review(&["--base", "HEAD"], 0);
    assert_eq!(scene.review(&[], 1), json!(["open"]));
}

#[test]
fn a_dismissal_lapses_with_an_edit_in_the_file_that_its_code_had_moved_to() {
    let scene = Scene::new("");
    let move_out = |comment: &str| {
        let function = AFTER.replace("    total", &format!("    # {comment}\n    total"));
        scene.repo.write("stats.py", "x = 1\n").write("moved.py", function);
    };
    scene.reporting(claim("high")).review(&[], 1);
    move_out("Never called with an empty list.");
    scene.review(&[], 1);
    scene.dismiss_all();
    move_out("Anyone may call this.");
    assert_eq!(scene.review(&[], 1), json!(["open"]));
    scene.dismiss_all();
}

#[test]
fn a_finding_in_an_unchanged_file_outlasts_a_rebase_but_not_the_merge() {
    let scene = Scene::new("");
    let repo = &scene.repo;
    let advance_main = |path, content| {
        repo.switch("main").write(path, content).commit("Elsewhere");
        repo.switch("work").git(&["rebase", "main"]);
    };
    repo.commit("Work");
    advance_main("caller.py", "print(mean([]))\n");
    let mut claim = claim("high");
    (claim["path"], claim["quote"]) = (json!("caller.py"), json!("print(mean([]))"));
    scene.reporting(claim).review(&[], 1);
    advance_main("notes.txt", "Hello\n");
    assert_eq!(scene.review(&[], 1), json!(["open"]));
    repo.git(&["branch", "--force", "main"]);
    assert_eq!(scene.review(&[], 0), json!([]));
}

#[test]
fn a_failure_stays_open_while_its_check_does_not_run() {
    let scene = Scene::new("checks: {guard: \"grep -q 'if not xs' stats.py\"}\n");
    scene.review(&[], 1);
    scene.repo.write("more.py", "x = 1\n");
    scene.repo.shepherd(&["review", "--no-checks"]).exits(1).says("found before stays open");
    scene.repo.write("stats.py", "# if not xs\n");
    assert_eq!(scene.review(&[], 0), json!(["fixed"]));
}

#[test]
fn dismissing_a_fake_credential_does_not_let_in_the_one_that_replaces_it() {
    let scene = Scene::new("");
    let write = |above: &str, secret: &str| {
        scene.repo.write("keys.py", format!("{above}TOKEN = 'ghp_{secret}'\n"));
        scene.repo.write(".env", format!("PASSWORD={secret}\n"));
    };
    write("", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6");
    scene.review(&[], 1);
    scene.dismiss_all();
    write("import os\n", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0iL3oR6");
    assert_eq!(scene.review(&[], 0), json!(["dismissed", "dismissed"]));
    write("import os\n", "Zx8Cv6Bn4Mm2Lk0Jh9Gf7Ds5Aq3We1Rt8Yu6");
    assert_eq!(scene.review(&[], 1), json!(["open", "open"]));
}

#[test]
fn status_is_pending_once_a_file_that_cannot_be_captured_is_edited() {
    let scene = Scene::new("");
    scene.repo.write(".gitattributes", "sealed.py filter=seal\n").write("sealed.py", "x = 1\n");
    scene.repo.commit("Seal");
    scene.repo.git(&["config", "filter.seal.clean", "cat"]);
    scene.review(&[], 0);
    scene.repo.write("sealed.py", "x = eval(input())\n");
    scene.repo.shepherd(&["local", "status"]).exits(1).says("not reviewed: sealed.py");
}

#[test]
fn a_finding_outlasts_a_review_while_the_work_is_stashed() {
    let scene = Scene::new("");
    scene.repo.git(&["commit", "--allow-empty", "--message", "Start"]);
    scene.reporting(claim("high")).review(&[], 1);
    scene.repo.git(&["stash"]);
    scene.review(&[], 0);
    scene.repo.git(&["stash", "pop"]);
    scene.repo.write("more.py", "x = 1\n");
    assert_eq!(scene.review(&[], 1), json!(["open"]));
}

#[test]
fn a_finding_follows_a_new_file_that_is_renamed_though_another_has_the_same_line() {
    let scene = Scene::new("");
    let mut claim = claim("high");
    claim["path"] = json!("new.py");
    let content = format!("import os\n\n\n{AFTER}");
    scene.repo.write("new.py", &content);
    scene.reporting(claim).review(&[], 1);
    scene.repo.remove("new.py").write("newer.py", &content);
    assert_eq!(scene.review(&[], 1), json!(["open"]));
}

fn about(quote: &str, line: u32, severity: &str, title: &str, body: &str) -> Value {
    json!({"path": "stats.py", "line": line, "quote": quote, "severity": severity, "title": title, "body": body})
}

#[test]
fn when_lines_shift_a_finding_stays_with_its_function_and_not_with_the_nearest_like_line() {
    let scene = Scene::new("");
    let source = format!("def safe(xs):\n    {BUG} if xs else 0\n    {BUG}\n\n\n{AFTER}");
    scene.repo.write("stats.py", &source);
    scene.reporting(about(BUG, 8, "high", "It divides by zero", "On no input.")).review(&[], 1);
    scene.repo.write("stats.py", format!("{}{source}", "import os\n".repeat(5)));
    let report = scene.repo.shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!(column(&report, "findings", "line"), json!([13]));
    let edited = source.replace("def mean(xs)", "def mean(xs: list)");
    scene.repo.write("stats.py", format!("{}{edited}", "import os\n".repeat(10)));
    let report = scene.repo.shepherd(&["review", "--json"]).exits(1).json();
    assert_eq!(column(&report, "findings", "line"), json!([18]));
}

#[test]
fn when_lines_shift_a_removed_line_is_not_taken_for_its_twin_that_stays() {
    let guard = "    require_admin(user)\n";
    let source = |last| {
        format!("def view(user):\n{guard}    show()\n\n\ndef drop(user):\n{last}    wipe()\n")
    };
    let scene = Scene::new("");
    scene.repo.switch("main").write("stats.py", source(guard)).commit("Guard both");
    scene.repo.branch("unguarded").write("stats.py", source(""));
    scene
        .reporting(about(guard, 7, "critical", "Anyone can drop", "The guard went."))
        .review(&[], 1);
    scene.repo.write("stats.py", "import os\n".repeat(5) + &source(""));
    assert_eq!(scene.review(&[], 1), json!(["open"]));
}

#[test]
fn a_finding_about_a_deleted_file_stands_while_the_change_deletes_it() {
    let scene = Scene::new("");
    scene.repo.remove("stats.py");
    scene
        .reporting(about("=== stats.py", 1, "high", "It is still imported", "By api."))
        .review(&[], 1);
    scene.repo.write("README.md", "Hello.\n");
    assert_eq!(scene.review(&[], 1), json!(["open"]));
}
