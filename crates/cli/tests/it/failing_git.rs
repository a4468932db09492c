//! A git that fails once, while shepherd fills a scratch tree.

use std::process::Command;

use shepherd_testkit::repo::TestRepo;

use crate::fixture::Ran;

/// Every check in a scratch tree starts from a listing of the objects for its repository.
/// `mkdir` numbers the calls atomically.
const SCRIPT: &str = r#"
case " $* " in *" --no-object-names "*) ;; *) exec git "$@" ;; esac
number=1
until mkdir "$0.$number" 2>/dev/null; do number=$((number + 1)); done
[ "$number" = FAILING ] || exec git "$@"
echo 'fatal: Input/output error' >&2
exit 128"#;

/// Runs `command`, whose `nth` listing fails. `None` if it made fewer.
pub(crate) fn run(repo: &TestRepo, command: &mut Command, nth: usize) -> Option<Ran> {
    let path = repo.path_with("git", &SCRIPT.replace("FAILING", &nth.to_string()));
    let ran = Ran::of(command.env("PATH", path));
    repo.outside(&format!("stand-ins/git.{nth}")).exists().then_some(ran)
}

/// Has `play` fail each listing in turn, until it says that there is none left.
pub(crate) fn at_each_call(play: impl FnMut(usize) -> Option<()>) {
    let failed = (1..).map_while(play).count();
    assert!(failed > 0, "no call was failed");
}
