use shepherd_repo::{Edit, Error, Merged, Mode, Patch};

use super::*;

type Files<'a> = &'a [(&'a str, Option<&'a str>)];

fn with_line(number: u32, text: &str) -> String {
    numbered(30).replace(&format!("line {number}\n"), &format!("{text}\n"))
}

fn conflicts(files: &[&str]) -> Merged {
    Merged::Conflicts(files.iter().map(|file| path(file)).collect())
}

fn stored(change: &Change) -> Patch {
    serde_json::from_str(&serde_json::to_string(&change.to_patch().unwrap()).unwrap()).unwrap()
}

#[test]
fn a_snapshot_is_derived_by_writing_taking_and_removing_files() {
    let repo = TestRepo::with_files(&[("old/file", "old\n"), ("kept", "kept\n")]);
    write_script(&repo.root().join("run"), "true");
    let base = working(&open(&repo));
    let head = edited(&base, &[("run", Some("new\n")), ("old/file", None), ("a/b", Some("b\n"))]);
    assert_eq!(
        summary(&Change::between(&base, &head).unwrap()),
        ["Added a/b", "Deleted old/file", "Modified run"]
    );
    assert_eq!(head.entry(&path("run")).unwrap().unwrap().mode, Mode::Executable);

    let partly = head.with_paths_from(&base, &[path("a/b"), path("old/file")]).unwrap();
    assert_eq!(partly, edited(&base, &[("run", Some("new\n"))]));
    assert_eq!(partly.with_paths_from(&base, &[path("run")]).unwrap(), base);
}

#[test]
fn the_unified_diff_shows_every_kind_of_change() {
    let repo = TestRepo::with_files(&[("a", "one\ntwo\n"), ("gone", "x"), ("from", &numbered(9))]);
    let moved = numbered(9);
    let files: Files = &[
        ("a", Some("one\n2\n")),
        ("gone", None),
        ("from", None),
        ("to", Some(&moved)),
        ("z", Some("\0\0")),
    ];
    let expected = "\
        diff --git a/a b/a\n--- a/a\n+++ b/a\n@@ -1,2 +1,2 @@\n one\n-two\n+2\n\
        diff --git a/gone b/gone\ndeleted file mode 100644\n--- a/gone\n+++ /dev/null\n\
        @@ -1,1 +0,0 @@\n-x\n\\ No newline at end of file\n\
        diff --git a/from b/to\nrename from from\nrename to to\n\
        diff --git a/z b/z\nnew file mode 100644\nBinary files /dev/null and b/z differ\n";
    assert_eq!(change_to(&working(&open(&repo)), files).unified(), expected);
}

#[test]
fn a_patch_merges_with_other_edits_and_follows_renames_on_either_side() {
    let repo = TestRepo::with_files(&[("a", &numbered(30))]);
    let base = working(&open(&repo));
    let (top, bottom) = (with_line(2, "top"), with_line(29, "bottom"));
    let both = top.replace("line 29", "bottom");
    let cases: [[Files; 3]; 4] = [
        [&[("a", Some(&top))], &[("a", Some(&bottom))], &[("a", Some(&both))]],
        [
            &[("a", Some(&top))],
            &[("a", None), ("b", Some(&bottom))],
            &[("a", None), ("b", Some(&both))],
        ],
        [
            &[("a", None), ("b", Some(&top))],
            &[("a", Some(&bottom))],
            &[("a", None), ("b", Some(&both))],
        ],
        [
            &[("a", None), ("a/b", Some("b"))],
            &[("c", Some("c"))],
            &[("a/b", Some("b")), ("c", Some("c"))],
        ],
    ];
    for [patch, target, expected] in cases {
        let (patch, expected) = (change_to(&base, patch), edited(&base, expected));
        assert_eq!(
            patch.apply_to(&edited(&base, target)).unwrap(),
            Merged::Clean(expected.clone())
        );
        let twice = patch.apply_to(&patch.head).unwrap();
        assert_eq!(twice, Merged::Clean(patch.head));
    }
}

#[test]
fn edits_that_do_not_combine_are_conflicts_with_their_files_named() {
    let repo = TestRepo::with_files(&[("a", &numbered(30)), ("bin", "\0a")]);
    let base = working(&open(&repo));
    let (one, other, same) = (with_line(2, "one"), with_line(2, "other"), numbered(30));
    let cases: [(Files, Files, &str); 8] = [
        (&[("a", Some(&one))], &[("a", Some(&other))], "a"),
        (&[("a", Some(&one))], &[("a", None)], "a"),
        (&[("a", None)], &[("a", Some(&one))], "a"),
        (&[("a", None), ("b", Some(&same))], &[("a", None), ("c", Some(&same))], "c"),
        (&[("new", Some("1"))], &[("new", Some("2"))], "new"),
        (&[("new", Some("1"))], &[("new/file", Some("2"))], "new/file"),
        (&[("new/file", Some("1"))], &[("new", Some("2"))], "new"),
        (&[("bin", Some("\0b"))], &[("bin", Some("\0c"))], "bin"),
    ];
    for (patch, target, file) in cases {
        let merged = change_to(&base, patch).apply_to(&edited(&base, target)).unwrap();
        assert_eq!(merged, conflicts(&[file]), "{patch:?}");
    }
}

#[test]
fn a_stored_patch_applies_in_another_clone_whatever_it_holds() {
    let repo =
        TestRepo::with_files(&[("a", &numbered(30)), ("crlf", "a\r\nb\r\n"), ("gone", "gone\n")]);
    repo.add_origin();
    let own = open(&repo);
    let base = working(&own);
    repo.symlink("link", "gone");
    let odd =
        [Edit::Write(path("latin"), b"caf\xe9\n".into()), Edit::Write(path("bin"), vec![0, 255])];
    let top = with_line(2, "top");
    let files: Files =
        &[("a", Some(&top)), ("crlf", Some("a\r\nc \r\n")), ("gone", None), ("sp ace\"", Some(""))];
    let head = edited(&working(&own), files).edited(odd).unwrap();
    let patch = stored(&Change::between(&base, &head).unwrap());

    let clone = repo.clone_origin("clone", &[]);
    let repository = open(&clone);
    assert_eq!(patch.apply_to(&working(&repository)).unwrap(), Merged::Clean(head));

    // Too near for the diff's context to fit, so only a three-way merge will do.
    clone.write("a", with_line(4, "near"));
    let Merged::Clean(merged) = patch.apply_to(&working(&repository)).unwrap() else { panic!() };
    assert_eq!(text(&merged, "a"), top.replace("line 4\n", "near\n"));
    assert_eq!(patch.apply_to(&merged).unwrap(), Merged::Clean(merged));
}

#[test]
fn a_stored_patch_to_any_line_of_uncommitted_work_applies_after_further_edits() {
    let repo = TestRepo::with_files(&[("README", "")]);
    let wrapped = |text: String| format!("first\n{text}last\n");
    for line in [1, 15, 30] {
        repo.write("a", numbered(30));
        let fixed = with_line(line, "fixed");
        let patch = stored(&change_to(&working(&open(&repo)), &[("a", Some(&fixed))]));

        repo.write("a", wrapped(numbered(30)));
        let Merged::Clean(merged) = patch.apply_to(&working(&open(&repo))).unwrap() else {
            panic!("{line}")
        };
        assert_eq!(text(&merged, "a"), wrapped(fixed));
        assert_eq!(patch.apply_to(&merged).unwrap(), Merged::Clean(merged));

        repo.write("a", with_line(line, "mine"));
        assert_eq!(patch.apply_to(&working(&open(&repo))).unwrap(), conflicts(&["a"]));
    }
}

#[test]
fn a_stored_patch_that_was_tampered_with_cannot_enter_git_or_leave_the_tree() {
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    let base = working(&open(&repo));
    let json = serde_json::to_string(&stored(&change_to(&base, &[("new", Some("x\n"))]))).unwrap();
    for (old, new) in
        [("/new", "/.git/config"), ("/new", "/../out"), ("\"version\":1", "\"version\":2")]
    {
        let patch: Patch = serde_json::from_str(&json.replace(old, new)).unwrap();
        assert!(matches!(patch.apply_to(&base), Err(Error::UnreadablePatch)), "{new}");
    }
}
