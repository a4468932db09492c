use shepherd_repo::Base;
use shepherd_testkit::repo::TestRepo;

use crate::{open, summary};

/// What the change is measured from, and its files.
fn measured(repo: &TestRepo) -> (String, String) {
    let repository = open(repo);
    let default = repository.default_branch(None).unwrap();
    let parent = repository.parent_branch(&default).unwrap();
    let change =
        repository.capture(parent.as_ref().map_or(Base::Default(&default), Base::Parent)).unwrap();
    (change.base_name.clone().unwrap(), summary(&change).join(", ").replace("Added ", ""))
}

/// `origin/develop` has the file `theirs`, and the branch `work` was cut from it and adds `mine`.
fn cut_from_develop() -> TestRepo {
    let repo = TestRepo::with_files(&[("a", "1\n")]);
    repo.add_origin();
    repo.branch("develop").write("theirs", "1").commit("Theirs");
    repo.git(&["push", "-q", "origin", "develop"]);
    repo.git(&["switch", "-qc", "work", "--track", "origin/develop"]);
    repo.write("mine", "2").commit("Mine");
    repo
}

#[test]
fn work_is_measured_from_the_branch_that_it_tracks_also_in_the_middle_of_a_rebase() {
    let repo = cut_from_develop();
    assert_eq!(measured(&repo), ("origin/develop".into(), "mine".into()));
    assert!(!repo.try_git(&["rebase", "--force-rebase", "--exec", "false"]).status.success());
    assert_eq!(measured(&repo), ("origin/develop".into(), "mine".into()));
}

#[test]
fn a_branchs_own_copy_is_never_its_base_under_any_name() {
    for copy in ["work:work", "work:for-review"] {
        let repo = cut_from_develop();
        repo.git(&["push", "-qu", "origin", copy]);
        assert_eq!(measured(&repo), ("origin/develop".into(), "mine".into()), "{copy}");
    }
}

#[test]
fn a_fork_that_only_lags_is_measured_from_upstream() {
    let repo = cut_from_develop();
    repo.git(&["branch", "--unset-upstream"]);
    repo.git(&["remote", "add", "upstream", "../nowhere"]);
    repo.git(&["update-ref", "refs/remotes/upstream/main", "develop"]);
    assert_eq!(measured(&repo), ("upstream/main".into(), "mine".into()));
}

#[test]
fn what_an_unfinished_merge_brings_in_from_the_base_is_no_part_of_the_change() {
    let repo = TestRepo::with_files(&[("a", "1\n")]);
    repo.branch("work").write("mine", "2").commit("Mine");
    repo.switch("main").write("theirs", "3").commit("Theirs");
    repo.switch("work").git(&["merge", "-q", "--no-commit", "main"]);
    assert_eq!(measured(&repo), ("main".into(), "mine".into()));
}

#[test]
fn a_treeless_clone_fetches_the_trees_that_it_lacks() {
    let repo = cut_from_develop();
    repo.git(&["push", "-q", "origin", "work"]);
    let origin = repo.outside("origin.git");
    repo.git(&["-C", origin.to_str().unwrap(), "config", "uploadpack.allowFilter", "true"]);
    let clone = repo.clone_origin("treeless", &["--filter=tree:0", "--branch=work"]);
    assert_eq!(measured(&clone), ("origin/main".into(), "mine, theirs".into()));
    assert_eq!(crate::capture(&clone).past().unwrap().versions.len(), 0);
}

#[test]
fn commits_that_only_this_user_has_made_or_pushed_stay_in_the_change() {
    let steps: [&[&[&str]]; 2] = [
        &[&["switch", "-qc", "two"], &["push", "-qu", "origin", "two:me/two"]],
        &[&["switch", "-qc", "two", "--track", "work"]],
    ];
    for steps in steps {
        let repo = cut_from_develop();
        steps.iter().for_each(|step| drop(repo.git(step)));
        assert!(measured(&repo).1.contains("mine"), "{steps:?}");
    }
}

#[test]
fn a_renamed_branch_is_not_measured_from_its_own_copy() {
    let repo = cut_from_develop();
    repo.git(&["branch", "-qD", "develop"]);
    repo.git(&["switch", "-q", "develop"]);
    repo.git(&["branch", "--move", "better"]);
    repo.write("later", "3").commit("Later");
    assert_eq!(measured(&repo).1, "later, theirs");
}
