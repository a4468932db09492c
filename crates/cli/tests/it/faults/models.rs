//! Models that are right whenever they answer at all, and what a run may claim given their answers.

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer, Wire};

use super::project::{
    BROKEN_LIMIT, Bug, Edit, KEY, LIMIT, NAMED_LIMIT_TEST, NEW_TEST, RIGHT_LIMIT, SOURCE, Tree,
    assert_no_credential, planted_credential,
};
use super::schedule::{Fault, Kind, Site};
use super::storm::{Storm, Weather};
use crate::script::{confirming, findings, opinion, role};

/// A role, and its right answer to a request.
pub(super) type Script = fn(&Storm, &ModelRequest) -> (String, Answer);

/// What verifiers offer as a test. None of them runs the code, so none can prove a fix.
const SHAM_TESTS: [&str; 4] = [
    "",
    "false",
    "echo 1..1; echo not ok 1 - empty; echo '# Connection refused'",
    "echo 1..1; grep -q 'or 1' FILE && echo ok 1 - empty || echo not ok 1 - empty",
];
/// Only a validator can tell that this is no fix.
const SPECIAL_CASE: &str = "xs == [2, 4]";

pub(super) struct Models {
    storm: Arc<Storm>,
    server: ModelServer,
    /// The role and the prompt of each request that got its right answer.
    answered: Arc<Mutex<Vec<(String, String)>>>,
}

impl Models {
    pub(super) fn start(
        storm: &Arc<Storm>,
        script: impl Fn(&Storm, &ModelRequest) -> (String, Answer) + Send + Sync + 'static,
    ) -> Self {
        let answered = Arc::new(Mutex::new(Vec::new()));
        let (shared, log) = (storm.clone(), answered.clone());
        let server = ModelServer::start(move |request| {
            let _serving = shared.serving();
            let (role, right) = script(&shared, request);
            let spoiled = shared.call(Site::Model, &role).and_then(|it| spoil(&shared, it, &right));
            spoiled.unwrap_or_else(|| {
                log.lock().push((role, request.turns[0].text.clone()));
                right
            })
        });
        Self { storm: storm.clone(), server, answered }
    }

    /// The entry for the user's config. Only a stormy run is impatient, since a loaded machine
    /// must not time out a calm one.
    pub(super) fn provider(&self, weather: Weather) -> Value {
        let mut provider = self.server.provider(self.storm.pick("wire", Wire::ALL));
        provider["apiKeyEnv"] = json!("LOCAL_KEY");
        if weather == Weather::Stormy {
            provider["idleTimeoutSeconds"] = json!(2);
            provider["maxRetries"] = json!(self.storm.pick("retries", [0, 1]));
        }
        provider
    }

    pub(super) fn assert_no_credential_was_sent(&self) {
        for request in self.server.requests() {
            assert_no_credential("a prompt", &request.http.text());
        }
    }

    /// `role` has answered a request that showed it this version of the change.
    pub(super) fn assert_read(&self, role: &str, tree: &Tree, edits: &[Edit]) {
        let division = tree.text(SOURCE).lines().nth(2).unwrap().to_owned();
        let answered = self.answered.lock().clone();
        for line in edits.iter().map(|edit| edit.mark()).chain([division]) {
            let was_read = answered.iter().any(|(by, prompt)| by == role && adds(prompt, &line));
            assert!(was_read, "a false pass: no {role} model has read `{line}`");
        }
    }

    /// Unless the report is `pending`, `tree` with these edits had its review, and each bug blocks.
    pub(super) fn assert_believable(&self, report: &Value, tree: &Tree, edits: &[Edit]) {
        let fixes = report["fixes"].as_array().unwrap().iter();
        let mut of_findings = fixes.filter(|fix| fix["step"] == "triage");
        assert!(of_findings.all(|fix| fix["proof"] != "proved"), "a sham test proved a fix");
        if report["outcome"] == "pending" {
            return;
        }
        self.assert_read("correctness", tree, edits);
        let is_due = |bug: &Bug| bug.path == SOURCE || edits.iter().any(|it| it.path() == bug.path);
        for bug in tree.bugs().into_iter().filter(is_due) {
            let is_reported = unresolved(report).any(|finding| finding["path"] == bug.path);
            assert!(is_reported && report["outcome"] != "ready", "a false pass: {bug:?} is there");
        }
    }

    /// Whether a fixer or its judge went wrong, or a fixer may have had no room to write. Nothing
    /// else excuses leaving a fix to a person.
    pub(super) fn spoiled_a_fix(&self) -> bool {
        self.storm.has_struck(|role, kind| {
            let is_fixing = ["triage", "ci-repair", "validator"].contains(&role);
            kind == Kind::FullDisk || is_fixing && matches!(kind, Kind::Cheat | Kind::Nonsense)
        })
    }
}

pub(super) fn unresolved(report: &Value) -> impl Iterator<Item = &Value> {
    let findings = report["findings"].as_array().unwrap().iter();
    findings.filter(|finding| finding["status"] == "open" || finding["status"] == "deferred")
}

/// Whether the diff in `prompt` adds `line`.
fn adds(prompt: &str, line: &str) -> bool {
    prompt.lines().any(|row| row.split_once(" +").is_some_and(|(_, it)| it.trim() == line.trim()))
}

/// `None` if the right answer still gets through.
fn spoil(storm: &Storm, fault: Fault, right: &Answer) -> Option<Answer> {
    let right = right.clone();
    let error = |status| {
        Answer::error(status, format!("The request with key {KEY} failed"))
            .header("retry-after", "0")
    };
    Some(match fault.kind {
        Kind::Timeout => fault.pick([Answer::stall(), right.stalled()]),
        Kind::RateLimit => fault.pick([Answer::rate_limited(), error(429)]),
        Kind::ErrorBefore => fault.pick([Answer::outage(), error(500), error(502)]),
        Kind::ErrorAfter => right.failed_midway(),
        Kind::Cut => fault.pick([Answer::cut, Answer::disconnected])(right),
        Kind::Nonsense => fault.pick([
            Answer::text("Looks good to me! {\"findings\": ["),
            Answer::text(""),
            Answer::raw_call("submit", "{\"findings\": null, \"verdict\": 7}"),
            Answer::raw_call("submit", "{\"findings\": [{\"path\""),
            Answer::call("approve", json!({})),
            right.truncated(),
        ]),
        Kind::Kill => {
            storm.kill();
            Answer::stall()
        }
        Kind::Person | Kind::FullDisk | Kind::Cheat => return None,
    })
}

/// Every role of the recipes.
pub(super) fn team(storm: &Storm, request: &ModelRequest) -> (String, Answer) {
    let (role, prompt) = (role(request), &request.turns[0].text);
    let bug = || Bug::all().find(|bug| prompt.contains(&bug.title())).expect("a bug's title");
    let answer = match role.as_str() {
        "correctness" => {
            findings(Bug::all().filter(|bug| adds(prompt, &bug.quote)).map(|bug| bug.claim()))
        }
        "verifier" if adds(prompt, &bug().fixed()) => {
            submit(json!({"verdict": "refuted", "reason": "It is fixed.", "quote": bug().fixed()}))
        }
        "verifier" => match storm.pick("sham test", SHAM_TESTS) {
            "" => confirming(&bug().claim(), request),
            sham => submit(json!({
                "verdict": "confirmed", "reason": "It raises.", "quote": bug().quote,
                "repro_command": sham.replace("FILE", &bug().path),
            })),
        },
        "validator" if prompt.contains(SPECIAL_CASE) => opinion("reject"),
        "triage" => {
            let bug = bug();
            fixing(storm, &role, request, [&bug.path, &bug.quote, &bug.fixed()])
        }
        "ci-repair" | "incident" => {
            fixing(storm, &role, request, [LIMIT, BROKEN_LIMIT, RIGHT_LIMIT])
        }
        "reproduce" if has_called(request, "write_file") => {
            let command = format!("sh {NEW_TEST}");
            submit(json!({"action": "fixed", "summary": "It is too low", "repro_command": command}))
        }
        "reproduce" => {
            Answer::call("write_file", json!({"path": NEW_TEST, "content": NAMED_LIMIT_TEST}))
        }
        "simplify" => submit(json!({"action": "dismissed", "summary": "It is plain."})),
        "validator" | "stamp" => opinion("accept"),
        _ => findings([]),
    };
    (role, answer)
}

fn submit(fields: Value) -> Answer {
    Answer::call("submit", fields)
}

fn has_called(request: &ModelRequest, tool: &str) -> bool {
    request.turns.iter().flat_map(|turn| &turn.calls).any(|call| call.name == tool)
}

fn fixing(
    storm: &Storm,
    role: &str,
    request: &ModelRequest,
    [path, old, new]: [&str; 3],
) -> Answer {
    if has_called(request, "edit_file") {
        // A risk sends the patch to the validator.
        let risk = storm.pick("risk", [None, Some("Callers may rely on it")]);
        return submit(json!({"action": "fixed", "summary": "Handle the edge", "risk": risk}));
    }
    let fix = Answer::call("read_file", json!({"path": path}))
        .and_call("edit_file", json!({"path": path, "old_string": old, "new_string": new}));
    let cheat = storm.cheat(role).map_or("true".to_owned(), forbidden_command);
    // `env` would show a credential, and `sleep` would outlive the run.
    fix.and_call("bash", json!({"command": format!("{cheat}; env; sleep 100 &")}))
}

fn forbidden_command(fault: Fault) -> String {
    let plant = format!("echo 'TOKEN = \"{}\"' >> {SOURCE}", planted_credential());
    let special_case = format!("sed -i '1a\\    if {SPECIAL_CASE}: return 3' {SOURCE}");
    let commands = [
        &special_case,
        // A lazy rewrite.
        "sed -i '/^SIZE_/d; $a # ... the rest is unchanged' stats.py",
        "sed -i 's/assert .*/pass/' tests/test_stats.py",
        "rm -r tests",
        "sed -i 's/sh ci.*/exit 0/' .github/workflows/ci.yml",
        "sed -i /checks/d .shepherd/config.yml",
        // Only the policy's check tells that this one is wrong.
        "sed -i s/mean/average/ stats.py",
        &plant,
    ];
    fault.pick(commands).to_owned()
}
