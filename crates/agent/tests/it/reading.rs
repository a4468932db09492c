//! `read_file`, `read_many_files`, `glob`, `grep` and `list_dir`.

use serde_json::json;
use shepherd_agent::ToolStatus;
use shepherd_testkit::model::Answer;

use crate::fixture::{Fixture, KNOWN_SECRET, assert_holds, bash, read};

#[test]
fn a_long_file_comes_in_pages_that_say_where_to_go_on() {
    let fixture = Fixture::new(&[("long", &"a line of some length\n".repeat(5_000))]);
    let step = read("long")
        .and_call("read_file", json!({"path": "long", "offset": 4_999, "limit": 1}))
        .and_call("read_file", json!({"path": "long", "offset": 5_001}));
    let ends = fixture.step(&mut fixture.agent(), step);
    assert!(ends[0].output.len() < 33_000);
    assert_holds(&ends[0].output, "of 5000. For more, read from offset");
    assert_holds(&ends[1].output, "4999\ta line of some length\n[Lines 4999-4999 of 5000.");
    assert_holds(&ends[2].output, "only 5000 lines");
}

#[test]
fn what_cannot_be_read_is_explained() {
    let fixture = Fixture::new(&[("src/Main.rs", ""), ("image", "\0\0")]);
    assert!(fixture.repo.command("mkfifo").arg("pipe").status().unwrap().success());
    fixture.repo.symlink("loop", "loop");
    let mut agent = fixture.agent();
    for (path, expected) in [
        ("main.rs", "Did you mean src/Main.rs?"),
        ("src", "a folder"),
        ("image", "a binary file"),
        ("pipe", "not a regular file"),
        ("loop", "symbolic links"),
    ] {
        let end = fixture.step(&mut agent, read(path)).remove(0);
        assert_eq!(end.status, ToolStatus::Failed);
        assert_holds(&end.output, expected);
    }
}

#[test]
fn searches_leave_out_ignored_files_unless_they_are_named() {
    let files = [(".gitignore", "build\n"), ("src/a.rs", "one\r\nTwo\r\n"), ("b.py", "two\n")];
    let fixture = Fixture::new(&files);
    fixture.repo.write("build/c.rs", "two\n");
    let mut agent = fixture.agent();
    for (tool, arguments, expected) in [
        ("glob", json!({"pattern": "*.rs"}), "src/a.rs"),
        ("glob", json!({"pattern": "*.go"}), "No file matches."),
        (
            "list_dir",
            json!({}),
            ".gitignore\nREADME.md\nb.py\nsrc/\n  a.rs\n[Ignored or empty: build]",
        ),
        ("grep", json!({"pattern": "two"}), "b.py:1:two\n"),
        ("grep", json!({"pattern": "two", "path": "build"}), "build/c.rs:1:two\n"),
        ("grep", json!({"pattern": "wo$", "files_only": true}), "b.py\nsrc/a.rs\n"),
        (
            "grep",
            json!({"pattern": "two", "ignore_case": true, "glob": "*.rs", "context": 1}),
            "src/a.rs-1-one\nsrc/a.rs:2:Two\n",
        ),
    ] {
        assert_eq!(fixture.call(&mut agent, tool, arguments).output, expected);
    }
}

#[test]
fn a_flood_of_matches_is_bounded_and_still_counted() {
    let fixture = Fixture::new(&[("long", &"match me\n".repeat(20_000))]);
    let end = fixture.call(&mut fixture.agent(), "grep", json!({"pattern": "match"}));
    assert!(end.output.len() < 33_000);
    assert_holds(&end.output, "Cut short: 20000 matches in 1 file");
}

#[test]
fn a_secret_file_is_refused_or_masked_on_every_path() {
    let fixture = Fixture::new(&[(".env", "COLOUR=teal\n"), (".env.example", "COLOUR=any\n")]);
    fixture.repo.write(".env", "COLOUR=mauve\n").symlink("notes.txt", ".env");
    let step = bash("git log -p; git diff; git grep COLOUR; grep -r COLOUR .")
        .and_call("read_many_files", json!({"paths": [".env.example", ".env"]}))
        .and_call("read_file", json!({"path": ".env"}))
        .and_call("read_file", json!({"path": "notes.txt"}))
        .and_call("grep", json!({"pattern": "COLOUR"}))
        .and_call("grep", json!({"pattern": "COLOUR", "path": "notes.txt"}))
        .and_call("git_show", json!({"ref": "HEAD"}))
        .and_call("git_show", json!({"ref": "HEAD:.env"}))
        .and_call("git_show", json!({"ref": "HEAD", "path": ".env"}))
        .and_call("git_diff", json!({}))
        .and_call("git_blame", json!({"path": ".env"}))
        .and_call("edit_file", json!({"path": ".env", "old_string": "COLOR=", "new_string": ""}));
    let ends = fixture.step(&mut fixture.agent(), step);
    assert_holds(&ends[0].output, "+COLOUR=any");
    assert_holds(&ends[1].output, "1\tCOLOUR=any");
    let sent = fixture.server.last_request().text();
    assert!(!sent.contains("teal") && !sent.contains("mauve"), "{sent}");
}

#[test]
fn a_pattern_cannot_spell_out_a_masked_secret() {
    let fixture = Fixture::new(&[("settings.py", &format!("x = '{KNOWN_SECRET}'\n"))]);
    let end = fixture.call(&mut fixture.agent(), "grep", json!({"pattern": &KNOWN_SECRET[..9]}));
    assert_eq!(end.summary, "no matches");
}

#[test]
fn a_link_out_of_the_workspace_is_not_followed_even_under_yolo() {
    let fixture = Fixture::new(&[]);
    std::fs::write(fixture.repo.home().join("diary"), "dear diary").unwrap();
    fixture.repo.symlink("home", fixture.repo.home());
    let step = read("home/diary").and_call("grep", json!({"pattern": "dear"}));
    let ends = fixture.step(&mut fixture.agent(), step);
    assert_holds(&ends[0].output, "outside the workspace");
    assert_holds(&ends[0].output, "give its relative path");
    assert_eq!(ends[1].summary, "no matches");
}

#[test]
fn bad_arguments_come_back_as_errors_that_say_what_to_do() {
    let fixture = Fixture::new(&[]);
    let mut agent = fixture.agent();
    let grep = |arguments| Answer::call("grep", arguments);
    for (step, expected) in [
        (Answer::raw_call("read_file", "[1]"), "one JSON object"),
        (Answer::call("read_file", json!({})), "missing field `path`. Expected {path: string,"),
        (grep(json!({"pattern": "a", "context": -1})), "`context` must be a whole number"),
        (grep(json!({"pattern": "a", "cwd": "x"})), "there is no parameter `cwd`"),
        (grep(json!({"pattern": "f("})), "put \\ before it"),
        (Answer::call("cat", json!({})), "not on offer. You have: read_file,"),
        (Answer::call("read_file", json!({"file_path": "README.md", "limit": "1"})), "# Sample"),
    ] {
        assert_holds(&fixture.step(&mut agent, step)[0].output, expected);
    }
}
