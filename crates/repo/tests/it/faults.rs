//! A git that fails, hangs or prints nonsense gives an error, never a wrong answer.

use shepherd_repo::{Base, Change, Edit, LogQuery, Merged, Repository, Result};
use shepherd_testkit::repo::TestRepo;

use crate::{id, network, path};

/// Opens `repo` with a git that does `act` in place of one subcommand.
fn open_with(repo: &TestRepo, subcommand: &str, act: &str) -> Result<Repository> {
    open(repo, &format!(r#"case " $* " in *" {subcommand} "*) {act} ;; *) exec git "$@" ;; esac"#))
}

fn open(repo: &TestRepo, script: &str) -> Result<Repository> {
    let mut environment = repo.environment();
    environment.push(("PATH".into(), repo.path_with("git", script).into()));
    environment.push(("SHEPHERD_GIT_TIMEOUT".into(), "3".into()));
    Repository::discover(repo.root(), &environment)
}

#[test]
fn a_log_that_ends_inside_a_commit_is_not_a_shorter_history() {
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    let repository = open_with(&repo, "log", r#"git "$@"; echo more"#).unwrap();
    let error = repository.log(&id(&repo.head()), &LogQuery::default()).unwrap_err();
    assert_eq!(error.to_string(), "could not read the end of a list from git");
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

/// Captures a change, stores a fix, merges it with a later edit and applies it. Gives all it learnt.
fn fix_a_change(repo: &TestRepo, repository: &Repository) -> Result<String> {
    let branch = repository.default_branch(Some(&network()))?;
    let change = repository.capture(Base::Default(&branch))?;
    let write = |file, text: &str| Edit::Write(path(file), text.into());
    let fixed = change.head.edited([write("a", "fixed\n2\n3\n4\n5\n"), write("test", "new\n")])?;
    let patch = Change::between(&change.head, &fixed)?.to_patch()?;
    repo.write("a", "edited\n2\n3\n4\nlater\n");
    let now = repository.working_snapshot()?.0;
    let applied = match patch.apply_to(&now)? {
        Merged::Clean(merged) => {
            Some(repository.apply(&Change::between(&now, &merged)?, &repo.outside("journal"))?)
        }
        Merged::Conflicts(_) => None,
    };
    let on_disk = ["a", "test"].map(|file| std::fs::read(repo.root().join(file)).ok());
    let (current, diff) = (repository.current_branch()?, change.unified());
    Ok(format!("{branch:?} {current:?} {diff} {applied:?} {on_disk:?}"))
}

#[test]
fn whichever_call_fails_or_has_a_banner_before_its_output_the_result_is_right_or_an_error() {
    let repo = TestRepo::with_files(&[("a", "1\n2\n3\n4\n5\n")]);
    repo.add_origin();
    let play = |nth: usize, act: &str| {
        repo.git(&["clean", "--force", "--quiet"]);
        repo.write("a", "edited\n2\n3\n4\n5\n");
        let calls = tempfile::tempdir().unwrap();
        let script = format!(
            "n=1; until mkdir {}/$n 2>/dev/null; do n=$((n + 1)); done\n\
             if [ $n = {nth} ]; then {act}; fi; exec git \"$@\"",
            calls.path().display()
        );
        let result = open(&repo, &script).and_then(|repository| fix_a_change(&repo, &repository));
        (result, calls.path().read_dir().unwrap().count())
    };
    play(0, ":").0.unwrap();
    let (right, calls) = play(0, ":");
    let right = right.unwrap();
    assert!(right.contains("Some(Done)") && calls > 10, "{calls} calls gave {right}");
    let silent_diff = r#"case " $* " in *" diff-tree "*) exit 0 ;; esac"#;
    for act in ["echo 'Hello from the wrapper'", "exit 128", silent_diff] {
        for nth in 1..=calls {
            // A remote that fails is taken to be offline, and the result says so.
            let Ok(result) = play(nth, act).0 else { continue };
            assert!(result == right || result.contains("Offline"), "call {nth}, {act}: {result}");
        }
    }
}
