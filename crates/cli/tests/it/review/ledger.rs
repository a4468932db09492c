//! What it takes to close a finding, and what never does. Reviewers here report a claim once, when
//! told to, and verifiers confirm everything unless told otherwise.

mod branches;
mod dismissals;
mod edits;
mod known;
mod migration;
mod neighbours;
mod second_opinions;
mod showing;
mod storage;

use std::cell::Cell;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use shepherd_testkit::model::{Answer, ModelRequest, ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{LADDER, Ran, Shepherd, column};
use crate::script::{findings, judging, opinion, role, verdict};

const BASE: &str = "def reserve(shelf, wanted):\n    return shelf.take(min(wanted, shelf.left))\n";
const BUGGY: &str =
    "def reserve(shelf, wanted):\n    shelf.held += wanted\n    return shelf.take(wanted)\n";
const TAKE: &str = "return shelf.take(wanted)";
const CAPPED: &str = "return shelf.take(min(wanted, shelf.left, 99))";
const GUARD: &str = "assert wanted <= shelf.left";
const CALLER: &str = "def order(shelf, wanted):\n    assert wanted <= shelf.left\n    return reserve(shelf, wanted)\n";

const OVERSOLD: &str = "More can be taken than is left";
/// The same bug in other words.
const REWORDED: &str = "Stock goes below zero";
/// Another bug on the same line.
const UNLOCKED: &str = "Two orders can take one item";

type Player = Arc<dyn Fn(&ModelRequest) -> Answer + Send + Sync>;

#[derive(Default)]
struct Script {
    /// What each lens reports the next time that it is asked.
    reports: BTreeMap<String, Vec<Value>>,
    players: BTreeMap<String, Player>,
}

struct Scene {
    repo: TestRepo,
    server: ModelServer,
    script: Arc<Mutex<Script>>,
    /// How many requests came before the last command.
    earlier_requests: Cell<usize>,
}

impl Scene {
    /// A branch on which `stock.py` no longer limits what is taken, though its one caller does.
    fn new() -> Self {
        Self::with_policy("")
    }

    fn with_policy(policy: &str) -> Self {
        let policy = format!("{LADDER}{policy}");
        let files = [("stock.py", BASE), ("shop.py", CALLER), (".shepherd/config.yml", &policy)];
        let scene = Self::of(TestRepo::with_files(&files));
        scene.repo.branch("work").write("stock.py", BUGGY);
        scene
    }

    fn of(repo: TestRepo) -> Self {
        let script = Arc::<Mutex<Script>>::default();
        let shared = script.clone();
        let server = ModelServer::start(move |request| {
            let role = role(request);
            let player = shared.lock().unwrap().players.get(&role).cloned();
            match (player, role.as_str()) {
                (Some(player), _) => player(request),
                (None, "verifier") => judging(
                    request,
                    |_| json!({"verdict": "confirmed", "reason": "I followed the input.", "quote": TAKE}),
                ),
                (None, "validator") => opinion("accept"),
                (None, lens) => {
                    findings(shared.lock().unwrap().reports.remove(lens).unwrap_or_default())
                }
            }
        });
        repo.use_server(&server, Wire::Chat);
        Self { repo, server, script, earlier_requests: Cell::new(0) }
    }

    /// As [`Self::new`], once a review has confirmed the bug. Gives the finding's id too.
    fn with_finding(severity: &str) -> (Self, String) {
        let scene = Self::new();
        let report = scene.reporting(claim(severity, OVERSOLD)).run(&["review", "--json"]).json();
        (scene, id_of(OVERSOLD, &report))
    }

    fn reporting(&self, claim: Value) -> &Self {
        self.reporting_through("correctness", claim)
    }

    fn reporting_through(&self, lens: &str, claim: Value) -> &Self {
        self.script.lock().unwrap().reports.entry(lens.to_owned()).or_default().push(claim);
        self
    }

    fn playing(
        &self,
        role: &str,
        player: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static,
    ) -> &Self {
        self.script.lock().unwrap().players.insert(role.to_owned(), Arc::new(player));
        self
    }

    fn verifying(&self, player: impl Fn(&ModelRequest) -> Answer + Send + Sync + 'static) -> &Self {
        self.playing("verifier", player)
    }

    fn writing(&self, path: &str, content: &str) -> &Self {
        self.repo.write(path, content);
        self
    }

    fn run(&self, arguments: &[&str]) -> Ran {
        self.earlier_requests.set(self.server.requests().len());
        self.repo.shepherd(arguments)
    }

    #[track_caller]
    fn review(&self, flags: &[&str], exit: i32) -> Value {
        self.run(&[&["review", "--json"], flags].concat()).exits(exit).json()
    }

    #[track_caller]
    fn dismiss(&self, id: &str) -> &Self {
        self.run(&["dismiss", id, "the shop checks the amount first"]).exits(0);
        self
    }

    /// Squashes the work into the default branch, and starts a new branch.
    fn merge(&self) -> &Self {
        self.repo.commit("Hold stock");
        self.repo.switch("main").git(&["merge", "--squash", "work"]);
        self.repo.commit("Hold stock (squashed)");
        self.repo.branch("next");
        self
    }

    /// The first request of each conversation that the last command started in this role.
    fn asked(&self, wanted: &str) -> Vec<ModelRequest> {
        let requests = self.server.requests().into_iter().skip(self.earlier_requests.get());
        requests.filter(|request| request.turns.len() == 1 && role(request) == wanted).collect()
    }

    /// The models that the last command asked to verify, in order.
    fn verifiers(&self) -> Vec<String> {
        self.asked("verifier").into_iter().map(|request| request.model).collect()
    }

    /// Where the repository's ledger is kept.
    fn state_folder(&self) -> PathBuf {
        let git = self.repo.root().join(".git");
        let name = shepherd_text::Digest::of([git.to_str().unwrap()]);
        self.repo.home().join(format!(".local/state/shepherd/reviews/{name}"))
    }
}

/// A claim about the line of `stock.py` that takes from the shelf.
fn claim(severity: &str, title: &str) -> Value {
    claim_at(("stock.py", 3, TAKE), severity, title)
}

fn claim_at((path, line, quote): (&str, u32, &str), severity: &str, title: &str) -> Value {
    let body = format!("Seen with a shelf of one: {}.", title.to_lowercase());
    json!({"path": path, "line": line, "quote": quote, "severity": severity, "title": title, "body": body})
}

fn confirmed() -> Answer {
    verdict("confirmed", "")
}

fn refuted(quote: &str) -> Answer {
    Answer::call("submit", json!({"verdict": "refuted", "reason": "It is capped.", "quote": quote}))
}

/// Confirms the claim as the same bug as the first other finding that the verifier is offered.
fn same_as_its_neighbour(request: &ModelRequest) -> Answer {
    let others = request.turns[0].text.split_once("give its id as `same_as`.\n");
    let id = others.and_then(|(_, others)| others.split(' ').next());
    let verdict = json!({"verdict": "confirmed", "reason": "One bug.", "quote": "", "same_as": id});
    Answer::call("submit", verdict)
}

/// Whether a verifier is asked about the claim with this title, and not only shown it as a neighbour.
fn is_about(title: &str, request: &ModelRequest) -> bool {
    request.turns[0].text.split("These other findings").next().unwrap().contains(title)
}

#[track_caller]
fn finding<'r>(title: &str, report: &'r Value) -> &'r Value {
    let found = report["findings"].as_array().unwrap().iter().find(|it| it["title"] == title);
    found.unwrap_or_else(|| panic!("no {title:?} in {report:#}"))
}

#[track_caller]
fn id_of(title: &str, report: &Value) -> String {
    finding(title, report)["id"].as_str().unwrap().to_owned()
}

/// Each finding's status by its title.
fn statuses(report: &Value) -> Value {
    let findings = report["findings"].as_array().unwrap();
    let by_title = findings.iter().map(|it| (it["title"].as_str().unwrap(), it["status"].clone()));
    let statuses = Value::from_iter(by_title);
    assert_eq!(statuses.as_object().unwrap().len(), findings.len(), "a repeat in {report:#}");
    statuses
}

/// A finding's history, as "what by whom".
fn history(finding: &Value) -> Vec<String> {
    let [whats, bys]: [Vec<String>; 2] =
        ["what", "by"].map(|it| serde_json::from_value(column(finding, "history", it)).unwrap());
    whats.iter().zip(bys).map(|(what, by)| format!("{what} by {by}")).collect()
}
