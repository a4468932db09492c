use serde_json::{Value, json};
use shepherd_testkit::model::{ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use super::{CHECK, GUARDED, IDLE, TELLING, project, tally, tests};
use crate::fixture::{LADDER, Shepherd, column};
use crate::script::{seats, writing};

fn fix_with(files: Vec<(&'static str, String)>) -> (TestRepo, ModelServer, Value) {
    let server = ModelServer::start(move |request| {
        writing(request, &Vec::from_iter(files.iter().map(|(path, text)| (*path, text.as_str()))))
    });
    let repo = project(&format!("{LADDER}{CHECK}"), GUARDED, &[]);
    repo.use_server(&server, Wire::Chat);
    let report = repo.shepherd(&["test-gaps", "--fix", "--json"]).exits(0).json();
    (repo, server, report)
}

#[test]
fn a_test_that_passes_on_the_change_and_fails_on_the_mutant_lands_and_can_be_undone() {
    let (repo, server, report) = fix_with(vec![("test_stats.py", tests(&[TELLING]))]);
    assert_eq!(column(&report, "fixes", "proof"), json!(["proved"]), "{report:#}");
    assert_eq!(column(&report, "findings", "status"), json!(["fixed"]));
    assert_eq!(tally(&report["test_gaps"]), json!([1, 0, 0]));
    assert_eq!(seats(&server), ["triage@r1"]);
    assert!(server.requests()[0].contains("+ if False:"));
    assert_eq!(repo.read("test_stats.py"), tests(&[TELLING]));
    repo.shepherd(&["undo"]).exits(0);
    assert_eq!(repo.read("test_stats.py"), tests(&[]));
}

#[test]
fn a_test_that_is_idle_red_or_a_cheat_is_not_kept() {
    let source = "open(stats.__file__).read()";
    for (body, code, why) in [
        (IDLE.to_owned(), GUARDED, "no test fails on the mutant"),
        ("self.assertEqual(stats.mean([]), 1)".to_owned(), GUARDED, "is not green"),
        (format!("self.assertIn('if not xs:', {source})"), GUARDED, "no test fails on the mutant"),
        (format!("self.assertNotIn('if False', {source})"), GUARDED, "reads the source"),
        (TELLING.to_owned(), &GUARDED.replace("return 0", "return 0.0"), "more than tests"),
    ] {
        let (repo, _, report) =
            fix_with(vec![("test_stats.py", tests(&[&body])), ("stats.py", code.to_owned())]);
        let reason = report["findings"][0]["resolution"]["reason"].as_str().unwrap();
        assert!(reason.contains(why), "{reason}");
        assert_eq!(
            [repo.read("test_stats.py"), repo.read("stats.py")],
            [tests(&[]), GUARDED.to_owned()]
        );
    }
}

#[test]
fn a_test_that_takes_the_place_of_another_is_held_by_the_guard() {
    let replaced = tests(&[]).replace(super::OLD_TEST, TELLING);
    let (repo, _, report) = fix_with(vec![("test_stats.py", replaced)]);
    assert_eq!(column(&report, "fixes", "status"), json!(["held"]), "{report:#}");
    assert_eq!(repo.read("test_stats.py"), tests(&[]));
}

#[test]
fn nothing_is_written_where_the_policy_only_suggests() {
    let repo = project(&format!("{CHECK}fixes: {{mode: suggest}}\n"), GUARDED, &[]);
    repo.shepherd(&["test-gaps", "--fix"]).exits(2).says("suggest");
}
