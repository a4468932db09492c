//! `write_file`, `edit_file`, `multi_edit` and `apply_patch`.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use shepherd_agent::ToolStatus;
use shepherd_testkit::model::Answer;

use crate::fixture::{Fixture, KNOWN_SECRET, assert_holds, read, write};

fn edit(path: &str, old: &str, new: &str) -> Answer {
    Answer::call("edit_file", json!({"path": path, "old_string": old, "new_string": new}))
}

fn patch(body: &str) -> Answer {
    Answer::call("apply_patch", json!({"patch": format!("*** Begin Patch\n{body}\n*** End Patch")}))
}

#[test]
fn an_edit_in_an_unknown_encoding_keeps_the_other_bytes_and_refuses_other_characters() {
    let fixture = Fixture::new(&[]);
    let path = fixture.repo.root().join("f");
    fs::write(&path, b"a = 1 # \x8D\x87\r\n").unwrap();
    let steps = [read("f"), edit("f", "a = 1", "a = 2"), edit("f", "a = 2", "a = '°'")];
    fixture.turn(&mut fixture.agent(), "Go.", steps);
    assert_eq!(fs::read(&path).unwrap(), b"a = 2 # \x8D\x87\r\n");
}

#[test]
fn every_tool_keeps_a_files_line_endings_encoding_and_mode() {
    let encodings: [fn(&str) -> Vec<u8>; 2] = [
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    let edits =
        json!([{"old_string": "b", "new_string": "c"}, {"old_string": "c", "new_string": "c\nd"}]);
    let steps = [
        edit("f", "é\nb", "é\nc\nd"),
        write("f", "é\nc\nd\n"),
        patch("*** Update File: f\n é\n-b\n+c\n+d"),
        Answer::call("multi_edit", json!({"path": "f", "edits": edits})),
    ];
    let fixture = Fixture::new(&[]);
    let path = fixture.repo.root().join("f");
    for (encode, step) in encodings.iter().flat_map(|e| steps.iter().map(move |step| (e, step))) {
        fs::write(&path, encode("é\r\nb\r\n")).unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o750)).unwrap();
        fixture.turn(&mut fixture.agent(), "Go.", [read("f"), step.clone()]);
        assert_eq!(fs::read(&path).unwrap(), encode("é\r\nc\r\nd\r\n"), "{step:?}");
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o750);
    }
}

#[test]
fn one_miss_leaves_every_file_as_it_was_and_shows_the_nearest_match() {
    let fixture = Fixture::new(&[("a", "one\n"), ("b", "let total = 1;\n")]);
    let mut agent = fixture.agent();
    let edits = json!([
        {"old_string": "let", "new_string": "var"},
        {"old_string": "var total = 2;", "new_string": ""},
    ]);
    let body =
        "*** Add File: new/c\n+x\n*** Delete File: a\n*** Update File: b\n-let total = 2;\n+y";
    for step in [Answer::call("multi_edit", json!({"path": "b", "edits": edits})), patch(body)] {
        let end = fixture.step(&mut agent, step).remove(0);
        assert_eq!(end.status, ToolStatus::Failed);
        assert_holds(&end.output, " total = 1;");
        assert_eq!(fixture.repo.git(&["status", "--porcelain"]), "");
    }
}

#[test]
fn a_write_that_fails_midway_is_taken_back() {
    let fixture = Fixture::new(&[("a", "one\n")]);
    let body = "*** Update File: a\n-one\n+two\n*** Add File: x/y\n+1\n*** Add File: x\n+2";
    let end = fixture.step(&mut fixture.agent(), patch(body)).remove(0);
    assert_holds(&end.output, "No file was changed");
    assert_eq!(fixture.repo.git(&["status", "--porcelain"]), "");
    assert!(!fixture.repo.root().join("x").exists());
}

#[test]
fn a_patch_adds_moves_and_deletes_and_one_guarded_path_stops_all_of_it() {
    let fixture = Fixture::new(&[("a", "one\n"), ("b", "two\n")]);
    let mut agent = fixture.agent();
    let body = "*** Add File: d/e\n+new\n*** Delete File: a\n*** Update File: b\n*** Move to: ";
    let refused = fixture.step(&mut agent, patch(&format!("{body}.git/hooks/pre-commit")));
    assert_eq!(refused[0].status, ToolStatus::Denied);
    assert_eq!(fixture.repo.git(&["status", "--porcelain"]), "");
    fixture.step(&mut agent, patch(&format!("{body}c\n-two\n+three")));
    assert_eq!([fixture.repo.read("c"), fixture.repo.read("d/e")], ["three\n", "new\n"]);
    assert_eq!(fixture.repo.git(&["ls-files", "--deleted"]), "a\nb");
}

#[test]
fn a_file_that_changed_since_it_was_read_is_refused_until_it_is_read_again() {
    let fixture = Fixture::new(&[("a", "one\n")]);
    let mut agent = fixture.agent();
    fixture.step(&mut agent, read("a"));
    fixture.repo.write("a", "one\nthe user's line\n");
    for step in [edit("a", "one", "two"), write("a", "two\n"), patch("*** Delete File: a")] {
        assert_holds(&fixture.step(&mut agent, step)[0].output, "has changed since you read it");
    }
    fixture.turn(&mut agent, "Again.", [read("a"), edit("a", "one", "two"), edit("a", "two", "3")]);
    assert_eq!(fixture.repo.read("a"), "3\nthe user's line\n");
}

#[test]
fn a_mask_never_takes_the_place_of_a_secret() {
    let text = format!("key = '{KNOWN_SECRET}'\nport = 1\n");
    let fixture = Fixture::new(&[("a.py", &text)]);
    let mut agent = fixture.agent();
    let seen = fixture.step(&mut agent, read("a.py")).remove(0).output;
    let masked = seen.lines().next().unwrap().trim_start_matches("1\t");
    assert_holds(&fixture.step(&mut agent, write("a.py", masked))[0].output, "a mask in place");
    assert_holds(&fixture.step(&mut agent, edit("a.py", masked, "x"))[0].output, "Edit around it");
    fixture.step(&mut agent, edit("a.py", "key = 'plain-word-that'", "x"));
    let diff = fixture.step(&mut agent, edit("a.py", "port = 1", "port = 2")).remove(0).diffs;
    assert_eq!(fixture.repo.read("a.py"), text.replace('1', "2"));
    assert!(!diff[0].unified.contains(KNOWN_SECRET));
    assert!(!fixture.server.last_request().contains(KNOWN_SECRET));
}

#[test]
fn an_edit_through_a_link_changes_its_target_and_keeps_the_link() {
    let fixture = Fixture::new(&[("a", "one\n")]);
    fixture.repo.symlink("link", "a");
    fixture.step(&mut fixture.agent(), edit("link", "one", "two"));
    assert_eq!(fixture.repo.read("a"), "two\n");
    assert!(fixture.repo.root().join("link").is_symlink());
}

#[test]
fn a_file_is_replaced_only_after_all_of_it_was_read() {
    let fixture = Fixture::new(&[("a", "1\n2\n3\n"), ("empty", ""), ("wide", &"x".repeat(3_000))]);
    let mut agent = fixture.agent();
    let lines = |offset, limit| {
        Answer::call("read_file", json!({"path": "a", "offset": offset, "limit": limit}))
    };
    let mut replace_after = |step: Answer, path: &str| {
        fixture.step(&mut agent, step);
        fixture.step(&mut agent, write(path, "new\n")).remove(0).output
    };
    assert_holds(&replace_after(read("README.md"), "a"), "you have not read it.");
    assert_holds(&replace_after(edit("a", "1", "one"), "a"), "you have not read it.");
    assert_holds(&replace_after(lines(3, 9), "a"), "you have not read it.");
    assert_holds(&replace_after(lines(1, 1), "a"), "you have not read it from line 2.");
    assert_holds(&replace_after(read("wide"), "wide"), "you have not read it.");
    assert_eq!(fixture.repo.read("a"), "one\n2\n3\n");
    assert_holds(&replace_after(lines(2, 1), "a"), "Edited a");
    assert_holds(&replace_after(edit("a", "new", "newer"), "a"), "Edited a");
    assert_holds(&replace_after(write("made", "old\n"), "made"), "Edited made");
    assert_holds(&replace_after(read("README.md"), "empty"), "Edited empty");
}

#[test]
fn no_tool_changes_a_read_only_file() {
    let fixture = Fixture::new(&[("a", "one\n")]);
    fs::set_permissions(fixture.repo.root().join("a"), Permissions::from_mode(0o444)).unwrap();
    let mut agent = fixture.agent();
    fixture.step(&mut agent, read("a"));
    for step in [edit("a", "one", "two"), write("a", "two\n"), patch("*** Delete File: a")] {
        assert_holds(&fixture.step(&mut agent, step)[0].output, "a is read-only");
    }
    assert_eq!(fixture.repo.read("a"), "one\n");
}

#[test]
fn an_edit_keeps_hard_links_together_and_reaches_no_name_that_the_gate_has_not_judged() {
    let fixture = Fixture::new(&[("a", "one two three\n")]);
    let link = |path| fs::hard_link(fixture.repo.root().join("a"), path).unwrap();
    link(fixture.repo.root().join("b"));
    let end = fixture.step(&mut fixture.agent(), edit("a", " three", "")).remove(0);
    assert_holds(&end.output, "Its hard link b changed too.");
    let both = "*** Update File: a\n+3\n*** Update File: b\n+4";
    fixture.step(&mut fixture.agent(), patch(both));
    assert_eq!(["a", "b"].map(|name| fixture.repo.read(name)), ["one two\n3\n4\n"; 2]);
    assert_eq!(fixture.repo.git(&["status", "--porcelain"]), " M a\n?? b");

    let rules = serde_json::from_value(json!({"edit": {"b": "deny"}})).unwrap();
    let mut denied = fixture.agent_with(|setup| setup.rules = rules);
    assert_eq!(fixture.step(&mut denied, edit("a", "one", "1"))[0].status, ToolStatus::Denied);
    link(fixture.repo.outside("backup"));
    let end = fixture.step(&mut fixture.agent(), edit("a", "one", "1")).remove(0);
    assert_holds(&end.output, "outside the workspace, which would change too");
    assert_eq!(fixture.repo.read("a"), "one two\n3\n4\n");
}
