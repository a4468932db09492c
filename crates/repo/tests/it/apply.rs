use shepherd_repo::{Applied, Error};

use super::*;

fn apply(repo: &TestRepo, repository: &Repository, change: &Change) -> Applied {
    repository.apply(change, &repo.outside("state/journal.json")).unwrap()
}

fn permissions(repo: &TestRepo, file: &str) -> u32 {
    fs::metadata(repo.root().join(file)).unwrap().permissions().mode() & 0o777
}

#[test]
fn a_patch_reaches_the_files_and_leaves_git_and_other_edits_alone() {
    let repo = TestRepo::with_files(&[
        ("a", "a\n"),
        ("dir/only", "x\n"),
        ("private", "1\n"),
        ("run", "2\n"),
    ]);
    repo.write("a", "staged\n").git(&["add", "a"]);
    repo.write("a", "unstaged\n");
    fs::set_permissions(repo.root().join("private"), fs::Permissions::from_mode(0o600)).unwrap();
    let repository = open(&repo);
    let base = working(&repository);
    let head =
        edited(&base, &[("a", Some("fixed\n")), ("dir", Some("a")), ("private", Some("3\n"))]);
    let set_mode = |mode| {
        fs::set_permissions(repo.root().join("run"), fs::Permissions::from_mode(mode)).unwrap()
    };
    set_mode(0o755);
    repo.symlink("link", "a");
    let retyped = working(&repository);
    let head = head.with_paths_from(&retyped, &[path("run"), path("link")]).unwrap();
    set_mode(0o644);
    repo.remove("link");

    repo.write("elsewhere", "written meanwhile\n");
    let git = contents(&repo.root().join(".git"));
    assert_eq!(apply(&repo, &repository, &Change::between(&base, &head).unwrap()), Applied::Done);
    assert_eq!(working(&repository), edited(&head, &[("elsewhere", Some("written meanwhile\n"))]));
    assert_eq!(contents(&repo.root().join(".git")), git);
    assert_eq!(permissions(&repo, "private"), 0o600);
    assert_eq!(permissions(&repo, "dir"), permissions(&repo, "elsewhere"));
}

#[test]
fn nothing_is_written_if_any_file_is_no_longer_as_captured() {
    type Meddle = fn(&TestRepo);
    let meddlings: [(&str, Meddle); 5] = [
        ("b", |repo| _ = repo.write("b", "mine\n")),
        ("b", |repo| _ = repo.remove("b")),
        ("new/file", |repo| {
            _ = repo.write(".git/info/exclude", "new").write("new/file", "ignored\n")
        }),
        ("new/file", |repo| _ = repo.symlink("new", repo.home())),
        ("new/file", |repo| _ = repo.write("new/file/inner", "a folder now\n")),
    ];
    for (file, meddle) in meddlings {
        let repo = TestRepo::with_files(&[("a", "a\n"), ("b", "b\n")]);
        let repository = open(&repo);
        let change = change_to(
            &working(&repository),
            &[("a", Some("1\n")), ("b", None), ("new/file", Some("2\n"))],
        );
        meddle(&repo);
        let before = (contents(repo.root()), contents(&repo.home()));
        assert_eq!(apply(&repo, &repository, &change), Applied::Stale(vec![path(file)]));
        assert_eq!((contents(repo.root()), contents(&repo.home())), before);
    }
}

#[test]
fn each_file_keeps_its_line_endings_and_a_new_one_gets_gits() {
    for (autocrlf, new) in [("true", "new\r\n"), ("input", "new\n")] {
        let repo = TestRepo::new();
        repo.git(&["config", "core.autocrlf", autocrlf]);
        repo.write(".gitattributes", "*.bat eol=crlf\nid ident\n").write("id", "$Id$\n");
        repo.write("crlf", "a\r\nb\r\n").write("lf", "a\nb\n").write("mixed", "a\nb\r\nc\n");
        repo.commit("Start");
        repo.remove("id").git(&["checkout", "id"]);
        let repository = open(&repo);
        let files = [
            ("crlf", "a\nc\n"),
            ("lf", "a\nc\n"),
            ("mixed", "a\nb\nd\n"),
            ("new", "new\n"),
            ("x.bat", "x\n"),
            ("id", "$Id$\nmore\n"),
        ];
        let change =
            change_to(&working(&repository), &files.map(|(file, content)| (file, Some(content))));
        assert_eq!(apply(&repo, &repository, &change), Applied::Done);
        assert_eq!(
            ["crlf", "lf", "mixed", "new", "x.bat"].map(|file| repo.read(file)),
            ["a\r\nc\r\n", "a\nc\n", "a\nb\r\nd\n", new, "x\r\n"]
        );
        assert!(repo.read("id").starts_with("$Id: "));
        assert_eq!(working(&repository), change.head);
    }
}

#[test]
fn a_file_that_goes_through_a_filter_is_never_overwritten() {
    let repo = TestRepo::new();
    repo.git(&["config", "filter.strip.clean", "grep -v output"]);
    repo.write(".gitattributes", "*.ipynb filter=strip\n")
        .write("n.ipynb", "code\noutput\n")
        .commit("Start");
    let repository = open(&repo);
    let change =
        change_to(&working(&repository), &[("n.ipynb", Some("fixed\n")), ("other", Some("x\n"))]);
    let before = contents(repo.root());
    assert_eq!(apply(&repo, &repository, &change), Applied::Filtered(vec![path("n.ipynb")]));
    assert_eq!(contents(repo.root()), before);
}

#[test]
fn a_damaged_journal_is_an_error_and_is_kept() {
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    let journal = repo.outside("journal.json");
    fs::write(&journal, r#"{"version":2,"steps":[],"new_folders":[]}"#).unwrap();
    assert!(matches!(open(&repo).recover(&journal), Err(Error::UnreadableJournal(_))));
    assert!(journal.exists());
}
