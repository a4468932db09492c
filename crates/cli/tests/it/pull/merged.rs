//! Looking back on a pull request.

use shepherd_testkit::forge::TestForge;

use super::scene::Scene;

pub(super) fn a_dry_run_reviews_a_merged_pull_request(host: &dyn TestForge) {
    let scene = Scene::buggy(host, "", "high");
    host.merge(scene.number);
    let ran = scene.shepherd(&["review", "--dry-run", "--json"]).exits(1);
    assert_eq!(host.conversation(scene.number), [""; 0]);
    assert_eq!(ran.json()["outcome"], "reviewed");
    ran.says("Empty input divides by zero");
}
