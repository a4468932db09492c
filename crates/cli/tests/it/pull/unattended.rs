//! `--watch`, and runs that race.

use std::io::{BufRead, BufReader, Lines};
use std::process::{Child, ChildStderr, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use shepherd_testkit::forge::{FakeGitHub, TestForge, Who};
use shepherd_testkit::model::ModelServer;
use shepherd_testkit::repo::TestRepo;

use super::repairing::{fail_ci, fix_the_bug, on_branch, with_workflow};
use super::scene::{BRANCH, BUGGY, FIXED, HARMLESS, Scene, assert_holds, competent};
use crate::fixture::{Shepherd, column};
use crate::script::{claim, confirming, role};

const PATIENCE: Duration = Duration::from_secs(120);

struct Watcher {
    child: Child,
    progress: Lines<BufReader<ChildStderr>>,
    _clone: TestRepo,
}

impl Watcher {
    fn start(scene: &Scene) -> Self {
        let clone = scene.fresh_clone();
        let mut command = scene.command(&clone, &["run", "--yes", "--json", "--watch"]);
        let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        Self {
            progress: BufReader::new(child.stderr.take().unwrap()).lines(),
            child,
            _clone: clone,
        }
    }

    /// Returns once it has begun its next wait.
    #[track_caller]
    fn waits(&mut self) {
        let mut lines = self.progress.by_ref().map(Result::unwrap);
        assert!(lines.any(|line| line.starts_with("watch: ")), "it ended instead");
    }

    #[track_caller]
    fn ends(mut self, exit: i32) -> Value {
        let report: Value = serde_json::from_reader(self.child.stdout.take().unwrap()).unwrap();
        assert_eq!(self.child.wait().unwrap().code(), Some(exit), "{report:#}");
        report
    }
}

impl Drop for Watcher {
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}

/// So that a watch which misses its cue ends the test.
const BRIEF: &str = "budget: { minutes: 4 }\n";

pub(super) fn a_watch_repairs_waits_for_ci_and_ends_at_ready(host: &dyn TestForge) {
    let scene = with_workflow(host, BRIEF, BUGGY, fix_the_bug);
    let mut watcher = Watcher::start(&scene);
    watcher.waits();
    fail_ci(&scene);
    watcher.waits();
    assert!(on_branch(&scene).read("stats.py").contains(FIXED));
    let requests = scene.server.requests().len();
    scene.pass_ci();
    let report = watcher.ends(0);
    assert_eq!(report["outcome"], "ready");
    assert_eq!(
        [scene.server.requests().len(), report["calls"].as_array().unwrap().len()],
        [requests; 2]
    );
}

#[test]
fn an_idle_watch_only_polls_and_a_comment_wakes_it() {
    let github = FakeGitHub::start();
    let scene = Scene::harmless(&github, BRIEF);
    let mut watcher = Watcher::start(&scene);
    watcher.waits();
    let (requests, started) = (scene.server.requests().len(), Instant::now());
    github.take_calls();
    let mut calls = Vec::new();
    // The first poll learns three ETags and reads everything. The next two only ask.
    while calls.len() < 5 + 2 * 3 && started.elapsed() < PATIENCE {
        std::thread::sleep(Duration::from_millis(50));
        calls.extend(github.take_calls());
    }
    assert_eq!(calls.iter().filter(|call| !call.starts_with("GET ")).count(), 1, "{calls:?}");

    github.comment(Who::Outsider, scene.number, "/shepherd run");
    watcher.waits();
    assert_holds(&scene.summary(), &["a command by outsider was ignored"]);
    kill_process(Pid::from_child(&watcher.child), Signal::INT).unwrap();
    assert_holds(&watcher.ends(130)["missing"].to_string(), &["the watch ended: interrupted"]);
    assert_eq!(scene.server.requests().len(), requests);
}

#[test]
fn a_watch_reviews_a_new_push_and_ends_when_the_pull_request_is_closed() {
    let github = FakeGitHub::start();
    let scene = Scene::harmless(&github, BRIEF);
    let mut watcher = Watcher::start(&scene);
    watcher.waits();
    github.push(Who::Author, BRANCH, "Add more", &[("more.py", "LIMIT = 3\n")]);
    watcher.waits();
    assert!(scene.asked("correctness")[1].contains("LIMIT = 3"));
    github.close(scene.number);
    assert_holds(&watcher.ends(3)["missing"].to_string(), &["the pull request was closed"]);
}

#[test]
fn a_watch_ends_when_only_a_person_can_go_on_or_the_budget_is_spent() {
    let github = FakeGitHub::start();
    let scene = Scene::harmless(&github, BRIEF);
    github.set_draft(scene.number, true);
    let missing = Watcher::start(&scene).ends(3)["missing"].to_string();
    assert!(missing.contains("is a draft") && !missing.contains("the watch ended"), "{missing}");

    // The last call, which is stamp's, spends the budget.
    let github = FakeGitHub::start();
    let scene =
        Scene::open(&github, "budget: { minutes: 4, tokens: 900000 }\n", HARMLESS, |request| {
            let answer = competent("high", request);
            if role(request) == "stamp" { answer.usage(900_000, 1) } else { answer }
        });
    assert_holds(
        &Watcher::start(&scene).ends(3)["missing"].to_string(),
        &["the watch ended: the budget"],
    );
}

#[test]
fn a_watch_needs_a_pull_request_and_somewhere_to_store_its_state() {
    let repo = TestRepo::new();
    repo.shepherd(&["run", "--watch"]).exits(2).says("<PR>");
    repo.shepherd(&["run", "1", "--watch", "--dry-run"]).exits(2).says("cannot be used with");
}

/// Holds the first caller until the second has come.
#[derive(Default)]
struct Meeting(Mutex<usize>, Condvar);

impl Meeting {
    fn attend(&self) {
        let mut arrived = self.0.lock().unwrap();
        *arrived += 1;
        self.1.notify_all();
        drop(self.1.wait_timeout_while(arrived, PATIENCE, |arrived| *arrived < 2));
    }
}

pub(super) fn racing_runs_post_each_thing_once_and_lose_no_commit(host: &dyn TestForge) {
    let mut scene = Scene::buggy(host, "", "high");
    let (verifying, validating, wording) =
        (Meeting::default(), Meeting::default(), AtomicUsize::new(0));
    // Both runs come to post at the same moment, in different words, and then to push.
    scene.server = ModelServer::start(move |request| {
        match role(request).as_str() {
            "verifier" => verifying.attend(),
            "validator" => validating.attend(),
            "correctness" if !request.contains(FIXED) => {
                let mut claim = claim("high");
                claim["body"] =
                    json!(format!("Wording {}.", wording.fetch_add(1, Ordering::SeqCst)));
                return confirming(&claim, request);
            }
            _ => {}
        }
        competent("high", request)
    });
    let clones = [scene.fresh_clone(), scene.fresh_clone()];
    // With one author and one second, the two commits would be the same commit.
    let runs = [(&clones[0], "One"), (&clones[1], "Other")].map(|(clone, name)| {
        let mut command = scene.command(clone, &["run", "--yes", "--json"]);
        command
            .env("GIT_AUTHOR_NAME", name)
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap()
    });
    let reports = runs.map(|run| {
        serde_json::from_slice::<Value>(&run.wait_with_output().unwrap().stdout).unwrap()
    });

    let page = scene.page();
    assert_eq!(scene.asked("validator").len(), 2);
    assert_eq!(
        [page.comments.len(), page.reviews.len(), page.threads.len()],
        [1; 3],
        "{reports:#?}"
    );
    assert!(page.threads[0].replies.is_empty());
    assert_eq!(
        on_branch(&scene).git(&["log", "--format=%s", "main.."]),
        "Return 0 for an empty list\nName the total"
    );
    assert!(reports.iter().all(|report| report["head"] == scene.head()), "{reports:#?}");
    scene.pass_ci();
    let report = scene.shepherd(&["run", "--yes", "--json"]).exits(0).json();
    assert_eq!(column(&report, "findings", "status"), json!(["fixed", "fixed"]));
}

#[test]
fn a_run_posts_only_once_a_racing_run_has_finished_posting() {
    let github = std::sync::Arc::new(FakeGitHub::start());
    let scene = Scene::buggy(&*github, "", "high");
    let reactions = format!("issues/{}/reactions", scene.number);
    let theirs = github.api(Who::Bot, "POST", &reactions, json!({"content": "eyes"}))["id"].clone();
    let (other, release) = (github.clone(), format!("{reactions}/{theirs}"));
    github.before("POST issues/1/reactions", || {});
    github.before("POST issues/1/reactions", move || {
        drop(other.api(Who::Bot, "DELETE", &release, Value::Null))
    });
    scene.review().exits(1);
    let mut calls = github.take_calls();
    calls.retain(|call| call.contains("/reactions") || call.ends_with("/reviews"));
    let verbs: Vec<_> = calls.iter().map(|call| call.split('/').next().unwrap()).collect();
    let (for_the_review, for_the_summary) = verbs.split_at(4);
    assert_eq!(for_the_review, ["POST issues", "POST issues", "POST pulls", "DELETE issues"]);
    assert_eq!(for_the_summary, ["POST issues", "DELETE issues"]);
}
