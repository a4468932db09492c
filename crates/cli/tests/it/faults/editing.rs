//! A person keeps editing a reported bug between runs, among careless models.
//!
//! Nothing may pass while the bug is in the files, and a calm run must pass once it is gone.

mod code;
mod team;
mod twist;

use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;
use shepherd_testkit::forge::{JobReport, TestForge, Who};
use shepherd_testkit::repo::TestRepo;

use self::code::Code;
use self::team::{BUG_TITLES, DECOY_TITLE, Team};
pub(super) use self::twist::Twist;
use self::twist::{Habit, Step};
use super::forge;
use super::models::{Models, unresolved};
use super::project::Tree;
use super::run::{Ended, World};
use super::schedule::FIRST_STORMY_EDITING_SEED;
use super::storm::{Storm, Weather};

const BRANCH: &str = "work";
/// How many things the person does before the last fix.
const STEPS: usize = 8;

pub(super) fn local_review(storm: &Arc<Storm>) -> &'static str {
    Author::local(storm, &["review"]).play()
}

pub(super) fn local_run(storm: &Arc<Storm>) -> &'static str {
    Author::local(storm, &["run"]).play()
}

pub(super) fn pull_review(storm: &Arc<Storm>) -> &'static str {
    Author::of_pull(storm, &["review", "1"]).play()
}

pub(super) fn pull_run(storm: &Arc<Storm>) -> &'static str {
    Author::of_pull(storm, &["run", "1", "--yes"]).play()
}

struct Author {
    world: World,
    team: Arc<Mutex<Team>>,
    repo: TestRepo,
    code: Code,
    command: &'static [&'static str],
    dice: fastrand::Rng,
    /// Where the runs on a pull request take place, unless each gets a fresh clone.
    kept_clone: Option<TestRepo>,
    /// The pull request's heads, each with whether it may pass.
    heads: Vec<(String, bool)>,
    is_reported: bool,
    /// The person has dismissed the bug, and their reason holds.
    is_excused: bool,
}

impl Author {
    fn local(storm: &Arc<Storm>, command: &'static [&'static str]) -> Self {
        let repo = TestRepo::with_files(&code::project().files());
        Self::new(storm, repo, command)
    }

    fn of_pull(storm: &Arc<Storm>, command: &'static [&'static str]) -> Self {
        let host = forge::start(storm, &code::project());
        let repo = TestRepo::new();
        repo.git(&["remote", "add", "origin", &host.remote_as(Who::Author)]);
        repo.git(&["pull", "--quiet", "origin", "main"]);
        let mut author = Self::new(storm, repo, command);
        author.kept_clone =
            storm.pick("keeps its clone", [true, false]).then(|| forge::clone(&host));
        author.world.host = Some(host.clone());
        author.push();
        host.open_pull(Who::Author, BRANCH, "Add the average", "");
        author
    }

    fn new(storm: &Arc<Storm>, repo: TestRepo, command: &'static [&'static str]) -> Self {
        let team = Arc::new(Mutex::new(Team {
            tree: Tree::default(),
            habit: Habit::Diligent,
            decoy: None,
            // The ladder's first rung verifies no high finding.
            mistaken: Some(storm.pick("mistaken", ["r1", "r2", "r2", "r3"])),
            variant: 0,
        }));
        let shared = team.clone();
        let models =
            Models::start(storm, move |storm, request| shared.lock().answer(storm, request));
        repo.branch(BRANCH);
        let author = Self {
            world: World { storm: storm.clone(), models, host: None, person: Arc::new(|_| {}) },
            team,
            repo,
            code: Code::new(),
            command,
            dice: storm.next_schedule().dice("editing"),
            kept_clone: None,
            heads: Vec::new(),
            is_reported: false,
            is_excused: false,
        };
        author.write_code();
        author
    }

    fn play(mut self) -> &'static str {
        self.review(Weather::Calm, &[]);
        self.is_reported = true;
        // No step comes twice, so that a few seeds go through them all.
        let mut steps = Step::ALL.to_vec();
        // A pull request has one branch and one base.
        let is_local = self.world.host.is_none();
        steps.retain(|step| is_local || !matches!(step, Step::NewBranch | Step::NarrowBase));
        self.dice.shuffle(&mut steps);
        for _ in 0..STEPS {
            let next = steps.iter().position(|step| self.code.allows(*step)).unwrap();
            self.take(steps.remove(next));
        }
        self.team.lock().mistaken = None;
        self.edit(Step::Fix);
        self.review(Weather::Calm, &[]);
        "blocked until it was fixed"
    }

    fn take(&mut self, step: Step) {
        self.edit(step);
        match step {
            Step::Rebase => self.rebase(),
            Step::NewBranch => drop(self.repo.branch("more-work")),
            Step::NarrowBase => {
                let base = self.repo.commit("Save the work");
                self.repo.write("extra.py", "EXTRA = 1\n");
                self.review(Weather::Calm, &["--base", &base]);
                self.assert_status_holds();
            }
            Step::DismissDecoy => {
                self.team.lock().decoy = self.dice.choice(["medium", "high"]);
                let report = self.review(Weather::Calm, &[]);
                self.team.lock().decoy = None;
                if !self.dismiss(report, &[DECOY_TITLE], "a float is what we want") {
                    return;
                }
            }
            Step::OutgrowDismissal => {
                let report = self.review(Weather::Calm, &[]);
                self.is_excused = self.dismiss(report, &BUG_TITLES, code::EXCUSE);
                self.review(Weather::Calm, &[]);
                self.edit(step);
                if !std::mem::take(&mut self.is_excused) {
                    return;
                }
            }
            _ => {}
        }
        self.world.storm.twist(Twist::Person(step));
        // Now and then the next step follows with no run between.
        if self.dice.u32(..4) != 0 {
            let may_storm = self.world.storm.seed >= FIRST_STORMY_EDITING_SEED;
            let is_stormy = self.dice.u32(..4) == 0 && may_storm;
            self.review(if is_stormy { Weather::Stormy } else { Weather::Calm }, &[]);
        }
    }

    fn edit(&mut self, step: Step) {
        self.world.storm.tell(format!("the person: {step:?}"));
        for path in self.code.files().keys() {
            self.repo.remove(path);
        }
        self.code.edit(step, &mut self.dice);
        self.write_code();
        if self.dice.bool() {
            self.repo.commit("Go on");
        }
    }

    fn write_code(&self) {
        for (path, text) in self.code.files() {
            self.repo.write(path, text);
        }
    }

    fn rebase(&self) {
        self.repo.commit("Save the work");
        self.repo.switch("main").write("README.md", "# Widget\n").commit("Add a README");
        if self.world.host.is_some() {
            self.repo.git(&["push", "--quiet", "origin", "main"]);
        }
        self.repo.switch("-").git(&["rebase", "--quiet", "main"]);
    }

    /// Brings the pull request up to date, with green CI.
    fn push(&mut self) {
        let Some(host) = &self.world.host else { return };
        if !self.repo.git(&["status", "--porcelain"]).is_empty() {
            self.repo.commit("Go on");
        }
        let head = self.repo.head();
        if self.heads.last().is_none_or(|(last, _)| *last != head) {
            self.repo.git(&["push", "--quiet", "--force", "origin", BRANCH]);
            host.report_run(&head, vec![JobReport::new("test", Some("success"), "")]);
            self.heads.push((head, false));
        }
    }

    /// Dismisses the open findings that have these titles, and says whether there were any.
    fn dismiss(&self, report: Option<Value>, titles: &[&str], reason: &str) -> bool {
        let report = report.expect("a calm run gave no report");
        let chosen =
            unresolved(&report).filter(|it| titles.iter().any(|title| it["title"] == *title));
        let ids: Vec<_> = chosen.map(|finding| finding["id"].as_str().unwrap()).collect();
        for id in &ids {
            self.world.storm.tell(format!("the person dismisses {id}"));
            match &self.world.host {
                Some(host) => {
                    host.comment(Who::Reviewer, 1, &format!("/shepherd dismiss {id} {reason}"));
                }
                None => self.world.dismiss(&self.repo, id, reason),
            }
        }
        !ids.is_empty()
    }

    /// One run, and all that may be asked of it.
    fn review(&mut self, weather: Weather, options: &[&str]) -> Option<Value> {
        self.push();
        let tree = Tree::on_disk(self.repo.root());
        let bug = code::bug(&tree);
        self.cast(tree.clone());
        let fresh = self.world.host.as_ref().filter(|_| self.kept_clone.is_none());
        let fresh = fresh.map(|host| forge::clone(host));
        let repo = self.kept_clone.as_ref().or(fresh.as_ref()).unwrap_or(&self.repo);
        let ran = self.world.run(repo, &[self.command, options].concat(), weather);

        // A narrower base has the bug already, so it is no part of that change.
        let may_pass = bug.is_none() || self.is_excused || options.contains(&"--base");
        let must_pass = bug.is_none() && weather == Weather::Calm;
        let files = self.code.files();
        let check = |what: &str, passes: bool| {
            assert!(may_pass || !passes, "a false pass: {what}, of {files:#?}");
            assert!(passes || !must_pass, "no pass after the fix: {what}, of {files:#?}");
        };
        check("the run", if must_pass { ran.code == Some(0) } else { passes(&ran) });
        if let Some(host) = &self.world.host {
            let (head, may_head_pass) = self.heads.last_mut().unwrap();
            *may_head_pass |= may_pass;
            // Only `ready` sets a status of success.
            let is_ready = forge::statuses(host, head).first().is_some_and(|it| it == "success");
            if is_ready || self.command[0] == "run" {
                check("the commit status", is_ready);
            }
            let approved = forge::approved(host);
            for (head, _) in self.heads.iter().filter(|(_, may_pass)| !may_pass) {
                let has_passed = forge::was_ever_passed(host, head) || approved.contains(head);
                assert!(!has_passed, "a false pass: {head} has the bug");
            }
            assert!(forge::summaries(host) <= 1, "a duplicate summary was posted");
        } else {
            let status = [&["local", "status"], options].concat();
            check("local status", passes(&self.world.run(repo, &status, Weather::Calm)));
            assert_eq!(Tree::on_disk(repo.root()), tree, "a run changed the files");
        }
        ran.report
    }

    /// A narrower review, which may have passed, does not vouch for the whole change.
    fn assert_status_holds(&self) {
        let status = self.world.run(&self.repo, &["local", "status"], Weather::Calm);
        assert!(!passes(&status), "a false pass: local status, after a narrower review");
    }

    /// Decides how the models behave in the next run.
    fn cast(&mut self, tree: Tree) {
        let is_lazy = self.dice.u32(..3) != 0 && self.is_reported;
        let habit = self.dice.choice(Habit::REPORTING).filter(|_| !is_lazy);
        let team = &mut *self.team.lock();
        (team.tree, team.habit) = (tree, habit.unwrap_or(Habit::Lazy));
        team.variant = self.dice.usize(..);
    }
}

/// Whether the exit code or the report lets the change through.
fn passes(Ended { code, report }: &Ended) -> bool {
    let blocks =
        |finding: &Value| finding["severity"] == "high" || finding["severity"] == "critical";
    let is_clear = |report: &Value| {
        report["outcome"] == "ready"
            || report["outcome"] == "reviewed" && !unresolved(report).any(blocks)
    };
    *code == Some(0) || report.as_ref().is_some_and(is_clear)
}
