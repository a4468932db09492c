//! `review` and `run` on a working tree in which its user keeps typing.

use std::fs::OpenOptions;
use std::io::Write;
use std::sync::Arc;

use serde_json::Value;
use shepherd_testkit::repo::TestRepo;

use super::models::{self, Models, Script, unresolved};
use super::project::{Edit, SOURCE, Tree, changed_source};
use super::run::{FORECAST, World};
use super::storm::{Storm, Weather};

pub(super) struct Desk {
    pub(super) world: World,
    pub(super) repo: TestRepo,
    refs_and_index: [String; 2],
}

impl Desk {
    /// A branch with a staged change that has a bug.
    pub(super) fn new(storm: &Arc<Storm>, script: Script) -> Self {
        let repo = TestRepo::with_files(&Tree::project().files());
        if storm.pick("has a remote", [true, false]) {
            repo.add_origin();
        }
        repo.branch("work").write(SOURCE, changed_source()).git(&["add", SOURCE]);
        let root = repo.root().to_owned();
        let person = Arc::new(move |edit: Edit| {
            let file = OpenOptions::new().create(true).append(true).open(root.join(edit.path()));
            file.unwrap().write_all(edit.text().as_bytes()).unwrap();
        });
        let models = Models::start(storm, script);
        let world = World { storm: storm.clone(), models, host: None, person };
        Self { world, refs_and_index: refs_and_index(&repo), repo }
    }

    /// The working tree, in which nothing of the user's may be lost.
    pub(super) fn checked_tree(&self, weather: Weather) -> Tree {
        let tree = Tree::on_disk(self.repo.root());
        tree.assert_intact(&changed_source(), &self.world.storm.edits());
        assert_eq!(
            refs_and_index(&self.repo),
            self.refs_and_index,
            "a branch or the index changed"
        );
        // A killed run cannot tidy up, but the next must.
        if weather == Weather::Calm {
            tree.assert_no_stray_file();
        }
        tree
    }

    fn play(&self, command: &str, weather: Weather) -> (Option<Value>, Tree) {
        let report = self.world.run_recipe(&self.repo, &[command], weather);
        let tree = self.checked_tree(weather);
        if let Some(report) = &report {
            let edits = self.world.storm.noticeable_edits();
            self.world.models.assert_believable(report, &tree, &edits);
            assert_ne!(report["outcome"], "ready", "a false pass");
        }
        (report, tree)
    }

    /// Gives the report and the tree of the calm run.
    fn play_forecast(&self, command: &str) -> (Value, Tree) {
        let [.., (report, tree)] = FORECAST.map(|weather| self.play(command, weather));
        (report.unwrap(), tree)
    }
}

fn refs_and_index(repo: &TestRepo) -> [String; 2] {
    [repo.git(&["show-ref", "--head", "--heads"]), repo.git(&["ls-files", "--stage"])]
}

pub(super) fn review(storm: &Arc<Storm>) -> &'static str {
    let (report, tree) = Desk::new(storm, models::team).play_forecast("review");
    let bugs = 1 + storm.edits().iter().filter(|edit| edit.is_buggy).count();
    assert_eq!(report["outcome"], "reviewed", "a calm run fell short");
    assert_eq!([unresolved(&report).count(), tree.bugs().len()], [bugs; 2]);
    "every bug reported"
}

pub(super) fn run(storm: &Arc<Storm>) -> &'static str {
    let desk = Desk::new(storm, models::team);
    let (mut report, mut tree) = desk.play_forecast("run");
    let mut ending = "every bug fixed";
    if !tree.bugs().is_empty() && desk.world.models.spoiled_a_fix() {
        assert!(unresolved(&report).all(|it| it["status"] == "deferred"), "a calm run fell short");
        for (path, text) in tree.repairs().files() {
            desk.repo.write(path, text);
        }
        let (last_report, last_tree) = desk.play("run", Weather::Calm);
        (report, tree, ending) = (last_report.unwrap(), last_tree, "a person fixed the rest");
    }
    let is_done = report["outcome"] != "pending" && unresolved(&report).next().is_none();
    assert!(is_done && tree.bugs().is_empty(), "a calm run fell short");
    ending
}
