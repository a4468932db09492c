//! A failure of shepherd's own is no verdict on a patch.

use serde_json::json;

use super::{CHECKED, FIXED, result, run, server_where_triage};
use crate::failing_git;
use crate::fixture::Shepherd;
use crate::script::{AFTER, buggy_change, writing};

#[test]
fn wherever_git_fails_no_attempt_is_counted_and_the_next_run_ends_with_the_fix() {
    let server = server_where_triage(|request| writing(request, &[("stats.py", FIXED)]));
    failing_git::at_each_call(|nth| {
        let repo = buggy_change(&server, CHECKED);
        let ran = failing_git::run(&repo, &mut repo.shepherd_command(&["run", "--json"]), nth)?;
        assert!(!ran.stdout.contains("triage on "), "call {nth}: {}", ran.stdout);
        let report = run(&repo, 0);
        assert_ne!(result(&report)[0], json!("pending"), "call {nth}");
        assert_eq!(repo.read("stats.py"), FIXED, "call {nth}");
        Some(())
    });
}

#[test]
fn wherever_git_fails_a_patch_that_breaks_a_check_does_not_land() {
    let broken = format!("{FIXED}# BROKEN\n");
    let server = server_where_triage(move |request| writing(request, &[("stats.py", &broken)]));
    failing_git::at_each_call(|nth| {
        let repo = buggy_change(&server, CHECKED);
        failing_git::run(&repo, &mut repo.shepherd_command(&["run"]), nth)?;
        assert_eq!(repo.read("stats.py"), AFTER, "call {nth}");
        Some(())
    });
}
