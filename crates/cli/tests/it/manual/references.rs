//! What the docs point to is there.

use std::fs;

use super::{Page, root};

/// The anchor that forges give a heading.
fn anchor(heading: &str) -> String {
    let kept = heading.chars().filter(|c| c.is_alphanumeric() || " -".contains(*c));
    kept.collect::<String>().trim().to_lowercase().replace(' ', "-")
}

#[test]
fn every_link_leads_to_a_file_and_a_heading_that_exist() {
    let others = ["ARCHITECTURE.md", "CONTRIBUTING.md", "CHANGELOG.md"].map(Page::read);
    for page in Page::for_users().into_iter().chain(others) {
        let links = page.prose().flat_map(|prose| prose.split("](").skip(1));
        for link in links.filter_map(|rest| rest.split(')').next()).filter(|it| !it.contains("://"))
        {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() {
                page.path.clone()
            } else {
                page.path.with_file_name("").join(file)
            };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            let is_there = target.exists() && (wanted.is_empty() || has_heading());
            assert!(is_there, "{} links to {link}", page.path.display());
        }
    }
}

#[test]
fn each_invariant_in_the_architecture_names_tests_that_exist() {
    let files = walkdir::WalkDir::new(root().join("crates")).into_iter().map(Result::unwrap);
    let code: String = files
        .filter(|file| file.path().extension().is_some_and(|it| it == "rs"))
        .map(|file| fs::read_to_string(file.path()).unwrap())
        .collect();
    let page = Page::read("ARCHITECTURE.md");
    let invariants: Vec<_> = page.text.split(". **").skip(1).collect();
    assert_eq!(invariants.len(), 15);
    for invariant in invariants {
        let spans = invariant.split('`').skip(1).step_by(2);
        let tests: Vec<_> = spans.filter(|span| span.matches('_').count() > 3).collect();
        assert!(!tests.is_empty(), "{invariant}");
        for test in tests {
            assert!(code.contains(&format!("fn {test}(")), "there is no test {test}");
        }
    }
}
