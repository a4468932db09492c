//! The examples in the docs work as written. Those of the policy page are in `policy::docs`.

use std::env::{join_paths, split_paths};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::{Command, Stdio};

use shepherd_testkit::model::{Answer, ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use super::Page;
use crate::fixture::{Ran, Shepherd};
use crate::script::{AFTER, BEFORE, claim, confirming, findings, opinion, role, writing};

const FIXED: &str = "def mean(xs):\n    total = sum(xs)\n    return total / max(len(xs), 1)\n";

#[test]
fn every_json_example_is_a_valid_user_config_and_every_yaml_one_a_valid_policy() {
    let repo = TestRepo::with_files(&[("web/app.js", "")]);
    let (mut configs, mut policies) = (0, 0);
    for page in Page::for_users().iter().filter(|page| !page.path.ends_with("policy.md")) {
        for example in page.blocks("json") {
            repo.write_user_file("config.json", example);
            repo.shepherd(&["models", "--all"]).exits(0);
            configs += 1;
        }
        for example in page.blocks("yaml").into_iter().filter(|it| !it.starts_with("repos:")) {
            repo.write(".shepherd/config.yml", example);
            repo.shepherd(&["config", "validate"]).exits(0).says("Valid");
            policies += 1;
        }
    }
    assert!(configs >= 5 && policies >= 2, "{configs} configs, {policies} policies");
}

/// Types each line of the walk-through into a shell, but for installing and what needs a forge.
#[test]
fn getting_started_leads_from_a_review_through_a_fix_and_a_policy_to_the_agent() {
    let server = ModelServer::start(|request| {
        if !request.offers("submit") {
            return Answer::text("It averages numbers.");
        }
        if request.contains("word.txt") {
            return match request.tool_results().pop() {
                Some(word) => Answer::call("submit", serde_json::json!({"word": word})),
                None => Answer::call("read_file", serde_json::json!({"path": "word.txt"})),
            };
        }
        match role(request).as_str() {
            "triage" => writing(request, &[("stats.py", FIXED)]),
            "validator" => opinion("accept"),
            "correctness" if request.contains("max(len(xs), 1)") => findings([]),
            _ => confirming(&claim("high"), request),
        }
    });
    let repo = TestRepo::with_files(&[("stats.py", BEFORE)]);
    repo.write("stats.py", AFTER);
    let type_in = |line: &str| {
        let mut shell = with_shepherd(&repo, "sh");
        shell.args(["-c", line]);
        Ran::of(shell.env("ANTHROPIC_API_KEY", "made-up").env("ANTHROPIC_BASE_URL", server.url()))
    };

    let page = Page::read("docs/getting-started.md");
    let lines = page.blocks("sh").into_iter().flat_map(str::lines);
    let lines = lines.map(|line| line.split(" #").next().unwrap().trim());
    let lines: Vec<_> =
        lines.filter(|line| line.starts_with("shepherd ") && !line.contains("42")).collect();
    let readme = Page::read("README.md");
    let finding = readme.blocks("text")[1];
    let expected = [
        "called a tool",
        "Estimated cost",
        finding,
        "fixes_uncommitted: no open findings",
        "Wrote .shepherd/config.yml",
        ".shepherd/config.yml, from the working tree",
        "reviewed: no open findings",
        "It averages numbers.",
    ];
    assert_eq!(lines.len(), expected.len(), "{lines:#?}");
    for (line, expected) in lines.into_iter().zip(expected) {
        type_in(line).says(expected);
    }
    assert_eq!(repo.read("stats.py"), FIXED);
}

#[test]
fn the_pre_push_script_stops_a_push_if_any_branch_in_it_is_unreviewed() {
    let server = ModelServer::always(findings([]));
    let repo = TestRepo::with_files(&[("stats.py", BEFORE)]);
    repo.add_origin();
    repo.use_server(&server, Wire::Chat);
    repo.branch("unread").write("stats.py", AFTER).commit("Drop the guard");
    repo.switch("main").branch("read").write("stats.py", FIXED).commit("Divide by one at least");
    repo.shepherd(&["review"]).exits(0);

    let page = Page::read("docs/getting-started.md");
    let script = page.blocks("sh").into_iter().find(|block| block.starts_with("#!")).unwrap();
    let hook = repo.root().join(".git/hooks/pre-push");
    repo.write(&hook, script);
    std::fs::set_permissions(hook, PermissionsExt::from_mode(0o755)).unwrap();
    let push = |branches: &[&str]| {
        Ran::of(with_shepherd(&repo, "git").args(["push", "origin"]).args(branches))
    };
    push(&["read", "unread"]).exits(1).says("is not checked out");
    push(&["read"]).exits(0);
    push(&[":read"]).exits(0);
}

/// `program`, with the binary under test on its PATH.
fn with_shepherd(repo: &TestRepo, program: &str) -> Command {
    let inherited = repo.environment().into_iter().find(|(name, _)| name == "PATH").unwrap().1;
    let folder = Path::new(env!("CARGO_BIN_EXE_shepherd")).with_file_name("");
    let path = join_paths([folder].into_iter().chain(split_paths(&inherited))).unwrap();
    let mut command = repo.command(program);
    command.env("PATH", path).stdin(Stdio::null());
    command
}
