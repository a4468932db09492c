//! How deep a review goes.

use shepherd_testkit::model::ModelServer;

use crate::fixture::Shepherd;
use crate::script::{buggy_change, claim, confirming, findings, role, seats, server_confirming};

#[test]
fn a_quick_review_is_correctness_and_verification_and_does_not_pass_for_the_policys() {
    let server = server_confirming(claim("medium"));
    let repo = buggy_change(&server, "");
    repo.write("auth.py", "password = input()\n");
    repo.shepherd(&["review", "--depth", "quick"]).exits(0).says("less than the policy asks");
    assert_eq!(seats(&server), ["correctness@r1", "verifier@r1"]);
    repo.shepherd(&["local", "status"]).exits(1).says("the last was less deep");
    repo.shepherd(&["review"]).exits(0);
    assert!(seats(&server).contains(&"security@r1".to_owned()));
    repo.shepherd(&["local", "status"]).exits(0);
}

#[test]
fn the_policy_sets_the_depth_and_a_deeper_review_passes_for_it() {
    let server = ModelServer::always(findings([]));
    let repo = buggy_change(&server, "depth: quick\n");
    repo.shepherd(&["review"]).exits(0);
    assert_eq!(seats(&server), ["correctness@r1"]);
    repo.shepherd(&["review", "--depth", "standard"]).exits(0);
    assert_eq!(seats(&server), ["correctness@r1", "correctness@r1", "router@r0"]);
    repo.shepherd(&["local", "status"]).exits(0);
}

#[test]
fn a_thorough_review_looks_again_and_sweeps_only_the_files_that_drew_nothing() {
    let server = ModelServer::start(|request| match role(request).as_str() {
        "correctness" if !request.contains("This is a second look") => findings([]),
        _ => confirming(&claim("high"), request),
    });
    let repo = buggy_change(&server, "");
    repo.write("other.py", "limit = 1\n");
    repo.shepherd(&["review", "--depth", "thorough"]).exits(1).says("divides by zero");
    let mut sweeps = server.requests();
    sweeps.retain(|request| request.contains("drew no finding in two readings"));
    let [sweep] = sweeps.as_slice() else { panic!("{} sweeps", sweeps.len()) };
    assert!(sweep.contains("=== other.py") && !sweep.contains("=== stats.py"));
    assert!(sweep.contains("stats.py:3 Empty input divides by zero"));
    let requests = server.requests().len();
    repo.shepherd(&["review"]).exits(1);
    assert_eq!(server.requests().len(), requests);
}
