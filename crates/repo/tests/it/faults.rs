//! A git that fails, hangs or prints nonsense gives an error, never a wrong answer.

use shepherd_repo::{LogQuery, Repository, Result};
use shepherd_testkit::repo::TestRepo;

use crate::{id, path};

/// Opens `repo` with a git that does `act` in place of one subcommand.
fn open_with(repo: &TestRepo, subcommand: &str, act: &str) -> Result<Repository> {
    let script = format!(r#"case " $* " in *" {subcommand} "*) {act} ;; *) exec git "$@" ;; esac"#);
    let mut environment = repo.environment();
    environment.push(("PATH".into(), repo.path_with("git", &script).into()));
    environment.push(("SHEPHERD_GIT_TIMEOUT".into(), "3".into()));
    Repository::discover(repo.root(), &environment)
}

#[test]
fn a_log_that_ends_inside_a_commit_is_not_a_shorter_history() {
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    let repository = open_with(&repo, "log", r#"git "$@"; echo more"#).unwrap();
    let error = repository.log(&id(&repo.head()), &LogQuery::default()).unwrap_err();
    assert_eq!(error.to_string(), "could not read a log from git");
}

#[test]
fn settings_that_cannot_be_read_are_not_empty_ones() {
    let error = open_with(&TestRepo::new(), "config", "echo 'fatal: no' >&2; exit 128").err();
    assert_eq!(error.unwrap().to_string(), "`git config` failed: no");
}

#[test]
fn a_reader_of_objects_that_falls_silent_is_given_up_on() {
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    let repository = open_with(&repo, "cat-file", "exec sleep 1000").unwrap();
    let read = repository.snapshot(&id(&repo.head())).and_then(|files| files.read(&path("a")));
    assert_eq!(read.unwrap_err().to_string(), "`git cat-file` did not end in 3s");
}
