//! Keys that a project's tests need, in scratch trees.

use super::*;
use crate::script::{buggy_change, running};

#[test]
fn a_fixers_shell_reads_a_test_key_and_no_other_secret_file() {
    let server = server_where_triage(|request| running(request, "grep -rl key-material ."));
    let repo = buggy_change(&server, CHECKED);
    repo.write("tests/tls.key", "key-material\n").write("deploy.key", "key-material\n");
    run(&repo, 1);
    let mut fixers = server.requests().into_iter().filter(|request| role(request) == "triage");
    let request = fixers.find(|request| request.step() == 1).unwrap();
    assert_eq!(request.tool_results(), ["./tests/tls.key"]);
}
