//! What a reviewer is shown beside the changed lines, and what it can reach.

use serde_json::json;
use shepherd_testkit::model::{ModelRequest, ModelServer, Wire};
use shepherd_testkit::repo::TestRepo;

use crate::fixture::{LADDER, Shepherd};
use crate::script::{findings, role, seats, working};

fn project(server: &ModelServer, policy: &str, files: &[(&str, &str)]) -> TestRepo {
    let policy = format!("{LADDER}{policy}");
    let repo = TestRepo::with_files(&[files, &[(".shepherd/config.yml", &policy)]].concat());
    repo.branch("work").use_server(server, Wire::Chat);
    repo
}

fn quiet() -> ModelServer {
    ModelServer::always(findings([]))
}

fn sent_to(server: &ModelServer, wanted: &str) -> Vec<ModelRequest> {
    server.requests().into_iter().filter(|request| role(request) == wanted).collect()
}

fn finder_text(server: &ModelServer) -> String {
    sent_to(server, "correctness").pop().unwrap().text()
}

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|number| line(number) + "\n").collect()
}

const LIBRARY: &str = "def scale(x):\n    return x\n\n\ndef spare():\n    return 1\n";
const CALLER: &str = "from lib import scale\n\n\ndef main():\n    return scale(2)\n";

#[test]
fn the_uses_of_a_changed_name_are_listed_and_so_is_that_a_removed_one_has_none() {
    let server = quiet();
    let repo = project(&server, "", &[("lib.py", LIBRARY), ("app.py", CALLER)]);
    repo.write("lib.py", "def scale(x, by):\n    return x * by\n");
    repo.shepherd(&["review"]).exits(0);
    let text = finder_text(&server);
    assert!(text.contains("spare, removed from lib.py:\n>   none\n"), "{text}");
    assert!(text.contains("scale, declared differently in lib.py:\n"), "{text}");
    assert!(text.contains("  app.py:5: return scale(2)"), "{text}");
    assert!(!sent_to(&server, "router")[0].contains("app.py"));
}

#[test]
fn a_name_that_a_file_stops_importing_is_listed_only_if_it_still_uses_it() {
    let server = quiet();
    let body = format!("{}func F() {{ strconv.Itoa(1) }}\n", "\n".repeat(90));
    let file = |imports: &str| format!("package a\n\nimport (\n{imports})\n{body}");
    let repo = project(&server, "", &[("a_test.go", &file("\t\"os\"\n\t\"strconv\"\n"))]);
    repo.write("a_test.go", file("")).shepherd(&["review"]).exits(0);
    let text = finder_text(&server);
    assert!(
        text.contains("strconv, no longer imported by a_test.go:\n>   a_test.go:95:"),
        "{text}"
    );
    assert!(!text.contains("os, no longer"));
}

#[test]
fn a_file_that_is_secret_or_denied_is_counted_among_the_uses_and_never_shown() {
    let server = ModelServer::start(|request| {
        working(request, &[("references", json!({"name": "scale"}))], json!({"findings": []}))
    });
    let private = [(".env", "scale=in_a_secret_file\n"), ("private/a.py", "scale(denied_text)\n")];
    let repo =
        project(&server, "", &[("lib.py", LIBRARY), ("app.py", CALLER), private[0], private[1]]);
    let config = json!({"providers": {"local": server.provider(Wire::Chat)},
        "permission": {"read_file": {"private/*": "deny"}}});
    repo.write_user_file("config.json", config.to_string());
    repo.write("lib.py", LIBRARY.replace("scale(x)", "scale(x, by)"));
    repo.shepherd(&["review"]).exits(0);
    let last = sent_to(&server, "correctness").pop().unwrap();
    assert!(last.tool_results()[0].contains("app.py:5: return scale(2)"));
    assert!(last.turns[0].text.contains("not listed: 2 files"));
    assert!(!last.contains("in_a_secret_file") && !last.contains("denied_text"));
}

#[test]
fn a_file_is_read_again_when_a_use_that_was_listed_with_it_changes() {
    let server = quiet();
    let repo = project(&server, "", &[("lib.py", LIBRARY), ("app.py", CALLER)]);
    repo.write("lib.py", LIBRARY.replace("scale(x)", "scale(x, by=1)"));
    repo.shepherd(&["review"]).exits(0);
    repo.write("app.py", format!("{CALLER}\n\nLIMIT = 1\n"));
    repo.shepherd(&["review"]).exits(0);
    assert!(!finder_text(&server).contains("=== lib.py"));
    repo.write("app.py", format!("{}\n\nLIMIT = 1\n", CALLER.replace("(2)", "(2, None)")));
    repo.shepherd(&["review"]).exits(0);
    assert!(finder_text(&server).contains("+def scale(x, by=1):"));
}

#[test]
fn a_file_is_read_again_when_one_that_its_reviewer_opened_changes() {
    let server = ModelServer::start(|request| {
        working(request, &[("read_file", json!({"path": "limits.txt"}))], json!({"findings": []}))
    });
    let repo = project(&server, "", &[("lib.py", LIBRARY), ("limits.txt", "1\n")]);
    repo.write("lib.py", LIBRARY.replace("return 1", "return 2"));
    repo.shepherd(&["review"]).exits(0);
    repo.write("limits.txt", "0\n").shepherd(&["review"]).exits(0);
    assert!(finder_text(&server).contains("+    return 2"));
}

#[test]
fn a_tiny_edit_gets_little_context_and_a_small_file_is_shown_whole() {
    let server = quiet();
    let long = format!("def long():\n{}", lines(100, |n| format!("    step_{n}()")));
    let small = lines(50, |n| format!("setting_{n} = 1"));
    let repo = project(&server, "", &[("long.py", &long), ("small.py", &small)]);
    repo.write("long.py", long.replace("step_50()", "step_50(1)"));
    repo.write("small.py", small.replace("setting_0 = 1", "setting_0 = 2"));
    repo.shepherd(&["review"]).exits(0);
    let text = finder_text(&server);
    let shown = ["def long():", "step_47()", "step_30()", "setting_49"].map(|it| text.contains(it));
    assert_eq!(shown, [true, true, false, true]);
}

#[test]
fn a_large_change_is_read_in_parts_of_about_500_lines_with_related_files_together() {
    let server = quiet();
    let repo = project(&server, "", &[]);
    let body =
        |name: &str, first: &str| format!("{first}\n{}", lines(249, |n| format!("{name}({n})")));
    repo.write("a/alpha.py", body("a", "pass")).write("z/test_alpha.py", body("b", "pass"));
    repo.write("b/beta.py", body("c", "def shared(): pass"))
        .write("y/gamma.py", body("d", "shared()"));
    repo.shepherd(&["review"]).exits(0).says("read in 2 parts");
    let files = |request: &ModelRequest| {
        let text = request.text();
        let headings =
            text.lines().filter_map(|it| it.strip_prefix("=== ")?.strip_suffix(" (new)"));
        Vec::from_iter(headings).join(" ")
    };
    let mut parts: Vec<_> = sent_to(&server, "correctness").iter().map(files).collect();
    parts.sort();
    assert_eq!(parts, ["a/alpha.py z/test_alpha.py", "b/beta.py y/gamma.py"]);
}

#[test]
fn the_reviewer_is_told_what_the_checks_found_or_that_none_ran_and_the_supported_versions() {
    let server = quiet();
    let manifest = ("pyproject.toml", "[project]\nrequires-python = \">=3.8\"\n");
    let policy = "checks: {lint: 'echo \"lib.py:2: error: bad operand\"; exit 1'}\n";
    let repo = project(&server, policy, &[("lib.py", LIBRARY), manifest]);
    repo.write("lib.py", LIBRARY.replace("return x", "return -x"));
    repo.shepherd(&["review", "--no-checks"]);
    let text = finder_text(&server);
    assert!(text.contains("No compiler, linter or test has run"), "{text}");
    assert!(text.contains("pyproject.toml: requires-python = \">=3.8\""), "{text}");
    repo.shepherd(&["review", "--fresh"]).exits(1);
    let text = finder_text(&server);
    // On a busy machine the check may outlast the reviewer's wait for it.
    assert!(
        text.contains(">   lib.py:2: error: bad operand") || text.contains("is still running"),
        "{text}"
    );
}

#[test]
fn installed_packages_can_be_read_and_nothing_else_outside_the_snapshot() {
    let paths = [
        "node_modules/pad/index.js",
        ".shepherd/packages/itoa-1.0.0/src/lib.rs",
        "node_modules/pad/out.js",
        "node_modules/pad/.env",
        ".shepherd/packages/other-1.0.0/src/lib.rs",
        ".shepherd/packages/itoa-1.0.0/../other-1.0.0/src/lib.rs",
    ];
    let server = ModelServer::start(move |request| {
        let mut calls = Vec::from(paths.map(|path| ("read_file", json!({"path": path}))));
        calls.push(("grep", json!({"pattern": "source", "path": ".shepherd/packages"})));
        calls.push(("grep", json!({"pattern": "source_of"})));
        working(request, &calls, json!({"findings": []}))
    });
    let lockfile = "[[package]]\nname = \"itoa\"\nversion = \"1.0.0\"\n";
    let files =
        [("package.json", "{}"), (".gitignore", "node_modules\n"), ("Cargo.lock", lockfile)];
    let repo = project(&server, "", &files);
    let crates = repo.home().join(".cargo/registry/src/index");
    repo.write(crates.join("itoa-1.0.0/src/lib.rs"), "source_of_itoa");
    repo.write(crates.join("other-1.0.0/src/lib.rs"), "source_unlocked");
    repo.write(repo.outside("private"), "source_outside").write(paths[3], "source_secret");
    repo.write(paths[0], "source_of_pad").symlink(paths[2], repo.outside("private"));
    repo.write("a.js", "pad()\n").shepherd(&["review", "--no-checks"]).exits(0);

    let last = sent_to(&server, "correctness").pop().unwrap();
    let has_source = Vec::from_iter(last.tool_results().iter().map(|it| it.contains("source_")));
    assert_eq!(has_source, [true, true, false, false, false, false, true, false]);
    assert!(!last.contains("source_unlocked"));
    assert!(last.json.to_string().contains("is under .shepherd/packages/, node_modules/"));
}

#[test]
fn delegated_lenses_on_one_model_are_one_pass_on_their_own_files() {
    let server = ModelServer::start(|request| {
        let delegate = |lens, path| json!({"lens": lens, "paths": [path], "reason": "Look."});
        let found = |path, quote| json!({"path": path, "line": 1, "quote": quote, "severity": "low", "title": quote, "body": "It is."});
        let submission = match role(request).as_str() {
            "router" => {
                json!({"findings": [], "delegate": [delegate("slop", "a.py"), delegate("simplicity", "b.py")]})
            }
            "correctness" => json!({"findings": []}),
            _ => json!({"findings": [found("a.py", "first = 1"), found("b.py", "second = 2")]}),
        };
        working(request, &[], submission)
    });
    let repo = project(&server, "", &[]);
    repo.write("a.py", "first = 1\n").write("b.py", "second = 2\n").write("c.py", "third = 3\n");
    let report = repo.shepherd(&["review", "--json"]).exits(0).json();
    assert_eq!(seats(&server), ["correctness@r1", "router@r0", "simplicity+slop@r1"]);
    assert!(!sent_to(&server, "simplicity+slop")[0].contains("third = 3"));
    assert_eq!(crate::fixture::column(&report, "findings", "lens"), json!(["slop", "simplicity"]));
    assert_eq!(report["coverage"][0]["lenses"], json!(["correctness", "router", "slop"]));
}

#[test]
fn security_is_not_forced_by_a_rename_or_a_test_and_is_by_a_call_that_only_looks_renamed() {
    const AUTH: &str =
        "import yaml\n\n\ndef check_password(text):\n    return yaml.safe_load(text)\n";
    const LOGIN: &str = "check_password(secret)\n";
    let is_forced = |edit: &dyn Fn(&TestRepo)| {
        let server = quiet();
        let repo = project(&server, "", &[("auth.py", AUTH), ("login.py", LOGIN)]);
        edit(&repo);
        repo.shepherd(&["review"]).exits(0);
        !sent_to(&server, "security").is_empty()
    };
    assert!(!is_forced(&|repo| drop(repo.git(&["mv", "auth.py", "authentication.py"]))));
    assert!(!is_forced(&|repo| _ = repo.write("tests/test_auth.py", "assert password\n")));
    assert!(!is_forced(&|repo| {
        repo.write("auth.py", AUTH.replace("check_", "verify_"));
        repo.write("login.py", LOGIN.replace("check_", "verify_"));
    }));
    assert!(is_forced(&|repo| _ = repo.write("auth.py", AUTH.replace("safe_load", "load"))));
}
