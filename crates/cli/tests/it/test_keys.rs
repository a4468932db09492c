//! Keys that a project's tests need, and that are named like secrets.

use serde_json::json;
use shepherd_testkit::repo::TestRepo;

use crate::fixture::Shepherd;

#[test]
fn a_check_reads_a_committed_test_key_and_no_other_secret_file() {
    let policy = "checks: {tls: 'test -s tests/tls.key && ! test -s deploy.key'}\n";
    let files = [(".shepherd/config.yml", policy), ("tests/tls.key", "x\n"), ("deploy.key", "x\n")];
    let repo = TestRepo::with_files(&files);
    repo.write("a.txt", "a change\n");
    let report = repo.shepherd(&["review", "--json"]).json();
    assert_eq!(report["checks"][0]["status"], json!("passed"), "{report:#}");
}
