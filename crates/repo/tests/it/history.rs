use shepherd_repo::LogQuery;
use shepherd_testkit::repo::TestRepo;

use crate::{id, open, path, summary};

#[test]
fn the_log_is_narrowed_by_typed_arguments_and_carries_trailers() {
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    let start = id(&repo.head());
    repo.branch("side").write("--all", "x\n").commit("Side");
    repo.switch("main").write("a", "b\n").commit("Fix a\n\nBecause.\n\nShepherd: triage");
    repo.git(&["merge", "--quiet", "side", "--message", "Merge"]);
    let (repository, head) = (open(&repo), id(&repo.head()));
    let subjects = |query| -> Vec<String> {
        repository
            .log(&head, &query)
            .unwrap()
            .iter()
            .map(|commit| commit.subject().into())
            .collect()
    };

    assert_eq!(
        subjects(LogQuery { since: Some(start), first_parent: true, ..LogQuery::default() }),
        ["Merge", "Fix a"]
    );
    assert_eq!(subjects(LogQuery { path: Some(path("--all")), ..LogQuery::default() }), ["Side"]);
    assert_eq!(
        subjects(LogQuery { containing: Some("because".into()), ..LogQuery::default() }),
        ["Fix a"]
    );
    let (commit, change) = repository.show(&repository.resolve("HEAD~").unwrap()).unwrap();
    assert_eq!((commit.trailer("shepherd"), commit.author.as_str()), (Some("triage"), "Test"));
    assert_eq!(summary(&change), ["Modified a"]);
}

#[test]
fn blame_names_the_commit_of_each_line() {
    let repo = TestRepo::with_files(&[("a", "one\ntwo\nthree\n")]);
    let head = id(&repo.write("a", "one\nauthor two\nthree\n").commit("Second"));
    let lines = open(&repo).blame(&head, &path("a"), Some(1..=9)).unwrap();
    let lines: Vec<_> =
        lines.iter().map(|line| (line.number, line.text.as_str(), line.subject.as_str())).collect();
    assert_eq!(lines, [(1, "one", "Start"), (2, "author two", "Second"), (3, "three", "Start")]);
}

#[test]
fn status_tells_staged_from_unstaged_and_untracked() {
    let repo = TestRepo::with_files(&[("a", "a\n"), ("b", "b\n")]);
    repo.write("a", "staged\n").git(&["add", "a"]);
    let status = open(repo.write("b", "unstaged\n").write("c", "untracked\n")).status().unwrap();
    assert_eq!(status.branch.as_deref(), Some("main"));
    assert_eq!(summary(&status.staged), ["Modified a"]);
    assert_eq!(summary(&status.unstaged), ["Modified b", "Added c"]);
    assert_eq!(status.untracked().collect::<Vec<_>>(), [&path("c")]);
}
