use std::time::Duration;

use shepherd_repo::{Base, DefaultBranch, Error, Freshness, Network};
use shepherd_testkit::repo::TestRepo;

use crate::{id, network, open, write_script};

fn published(default: &str) -> TestRepo {
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    repo.git(&["branch", "--move", default]);
    repo.add_origin();
    repo.branch("work").write("a", "work\n").commit("Work");
    repo.git(&["push", "--quiet", "origin", "work"]);
    repo
}

fn fetched(repo: &TestRepo) -> DefaultBranch {
    open(repo).default_branch(Some(&network())).unwrap()
}

#[test]
fn the_remotes_newest_commit_is_fetched_and_then_serves_offline() {
    let repo = published("main");
    let other = repo.clone_origin("other", &[]);
    let commit = Some(id(&other.commit("Newer")));
    other.git(&["push", "--quiet"]);
    let expected = DefaultBranch {
        name: "main".into(),
        remote: Some("origin".into()),
        commit,
        freshness: Freshness::Fetched,
    };
    assert_eq!(fetched(&repo), expected);

    repo.git(&["remote", "set-url", "origin", repo.outside("gone").to_str().unwrap()]);
    let offline = fetched(&repo);
    assert_eq!(offline.commit, expected.commit);
    assert!(matches!(offline.freshness, Freshness::Offline { .. }));
}

#[test]
fn the_remote_names_its_default_whatever_the_clone_believes() {
    let repo = published("stable");
    repo.git(&["remote", "set-head", "origin", "work"]);
    assert_eq!(fetched(&repo).name, "stable");

    repo.git(&["remote", "set-head", "origin", "--delete"]);
    repo.git(&["remote", "rename", "origin", "company"]);
    assert_eq!(fetched(&repo).remote.as_deref(), Some("company"));
    assert_eq!(open(&repo).default_branch(None).unwrap().name, "stable");
}

#[test]
fn a_clone_of_one_branch_never_takes_it_for_the_default() {
    let repo = published("main");
    let clone = repo.clone_origin("single", &["--depth=1", "--branch=work"]);
    let repository = open(&clone);
    assert!(matches!(repository.default_branch(None), Err(Error::NoDefaultBranch { .. })));

    let error = repository.capture(Base::Default(&fetched(&clone))).unwrap_err();
    assert_eq!(
        error.to_string(),
        "origin/main and HEAD have no commit in common in this shallow clone"
    );
    assert!(error.hint().unwrap().contains("--unshallow"));
}

#[test]
fn with_no_remote_or_an_empty_one_the_local_branch_serves() {
    let repo = TestRepo::new();
    assert_eq!(fetched(&repo).freshness, Freshness::NoneYet);
    let commit = Some(id(&repo.commit("Start")));
    repo.branch("work").commit("Work");
    let expected =
        DefaultBranch { name: "main".into(), remote: None, commit, freshness: Freshness::Local };
    assert_eq!(fetched(&repo), expected);

    repo.git(&["init", "--quiet", "--bare", "../empty.git"]);
    repo.git(&["remote", "add", "origin", "../empty.git"]);
    assert_eq!(fetched(&repo), expected);
}

#[test]
fn a_remote_that_never_answers_is_given_up_on() {
    let repo = published("main");
    write_script(&repo.outside("silent"), "sleep 600");
    repo.git(&["config", "remote.origin.uploadpack", repo.outside("silent").to_str().unwrap()]);
    let repository = open(&repo);

    let branch =
        repository.default_branch(Some(&Network::within(Duration::from_millis(100)))).unwrap();
    assert_eq!(branch.freshness, Freshness::Offline { reason: "no answer in 100ms".into() });
    let cancelled = Network { should_stop: &|| true, ..network() };
    assert!(matches!(repository.default_branch(Some(&cancelled)), Err(Error::Interrupted)));
}

#[test]
fn a_remote_gives_its_url_before_and_after_rewriting_and_shows_no_token() {
    let repo = TestRepo::new();
    repo.git(&["remote", "add", "origin", "https://me:token@short.test/app"]);
    repo.git(&["config", "url.https://long.test/.insteadOf", "https://me:token@short.test/"]);
    let remote = open(&repo).remote().unwrap();
    assert_eq!(remote.effective_url, "https://long.test/app");
    assert_eq!(format!("{remote:?}"), r#"Remote("origin", "https://short.test/app")"#);
}
