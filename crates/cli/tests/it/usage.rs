//! Slips on the command line are answered with what was meant.

use shepherd_testkit::repo::TestRepo;

use crate::fixture::Shepherd;

#[test]
fn a_slip_is_answered_with_the_command_that_was_meant() {
    let repo = TestRepo::new();
    for (arguments, advice) in [
        (&["fix", "the", "bug"][..], "shepherd -p 'fix the bug'"),
        (&["explain this code"], "shepherd -p 'explain this code'"),
        (&["fix"], "`shepherd run`"),
        (&["status"], "`shepherd local status`"),
        (&["reviw"], "'review'"),
        (&["-p", "fix", "the", "bug"], "quote it"),
        (&["--json", "review"], "shepherd review --json"),
        (&["review", "main"], "--base BRANCH"),
        (&["review", "--staged"], "--base HEAD"),
        (&["review", "--watch"], "shepherd run PR"),
        (&["review", "--frsh"], "'--fresh'"),
    ] {
        let ran = repo.shepherd(arguments).exits(2).says(advice);
        assert!(!ran.stderr.contains("as a value"), "{}", ran.stderr);
    }
}

#[test]
fn only_commands_that_use_models_list_the_model_flags_though_all_accept_them() {
    let repo = TestRepo::new();
    let lists_them = |command| repo.shepherd(&[command, "--help"]).stdout.contains("--ladder");
    assert_eq!(["review", "doctor", "dismiss", "man"].map(lists_them), [true, true, false, false]);
    repo.shepherd(&["config", "schema", "--max-usd", "1"]).exits(0);
}
