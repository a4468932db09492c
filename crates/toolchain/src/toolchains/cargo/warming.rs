//! Cargo ties the builds of a project's own crates to their folder, so the user's serve no scratch
//! tree. Without a build to start from, every run of a test would compile them all.

use std::collections::BTreeSet;

use shepherd_repo::{Change, Result};

use super::MANIFEST;
use crate::infer::Folder;
use crate::plan::Planned;
use crate::warming::{Next, builds_of};

const MOST_PACKAGES: usize = 4;
const WITHOUT_THE_TESTS: &str = r#"cargo() { case $1 in
test) shift; command cargo test --no-run "$@" ;;
nextest) shift 2; command cargo nextest run --no-run "$@" ;;
build | check | clippy) command cargo "$@" ;;
esac || :; }"#;

pub(super) fn builds(change: &Change, checks: &[Planned], next: Next) -> Result<Option<String>> {
    let builds = match next {
        Next::Checks => builds_of(checks, &["cargo"], WITHOUT_THE_TESTS),
        Next::OneTest => {
            let mut packages = BTreeSet::new();
            for file in change.files.iter().filter(|file| file.path.extension() == Some("rs")) {
                packages.extend(Folder::holding(&file.path).nearest_with(&change.head, MANIFEST)?);
            }
            // Of many packages, most will get no test.
            let few = packages.iter().filter(|_| packages.len() <= MOST_PACKAGES);
            few.map(|it| format!("(cd ./{} && cargo test --no-run) || :; ", it.word())).collect()
        }
    };
    Ok(Some(builds).filter(|builds| !builds.is_empty()))
}
