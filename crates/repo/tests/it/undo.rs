use std::os::unix::fs::{MetadataExt, lchown, symlink};

use rustix::fs::{XattrFlags, getxattr, setxattr};
use shepherd_repo::{Applied, Error, FixLabel, Position, Reach, UndoStore, Undone};

use super::*;

fn store<'a>(repo: &TestRepo, repository: &'a Repository) -> UndoStore<'a> {
    UndoStore { repository, journal: repo.outside("journal.json"), folder: repo.outside("undo") }
}

fn land(repo: &TestRepo, repository: &Repository, run: u64, id: &str, change: &Change) {
    let label = FixLabel { id: id.to_owned(), summary: String::new() };
    assert_eq!(store(repo, repository).apply(change, run, label).unwrap(), Applied::Done);
}

fn fix(repo: &TestRepo, run: u64, id: &str, files: &[(&str, Option<&str>)]) {
    let repository = open(repo);
    land(repo, &repository, run, id, &change_to(&working(&repository), files));
}

fn undo(repo: &TestRepo, id: Option<&str>) -> Undone {
    store(repo, &open(repo)).undo(id, Reach::ThisBranch).unwrap()
}

#[track_caller]
fn ids(undone: Undone) -> Vec<String> {
    let Undone::Done(fixes) = undone else { panic!("{undone:?}") };
    fixes.into_iter().map(|(label, _)| label.id).collect()
}

fn set_mode(repo: &TestRepo, file: &str, mode: u32) {
    fs::set_permissions(repo.root().join(file), fs::Permissions::from_mode(mode)).unwrap();
}

fn mode(file: &Path) -> u32 {
    file.metadata().unwrap().mode() & 0o777
}

#[test]
fn undo_brings_back_uncommitted_bytes_modes_and_links_even_after_git_gc() {
    let repo = TestRepo::with_files(&[("a", "a\n"), ("run", "1\n")]);
    repo.write("a", "mine\r\n").write("dir/gone", "never committed\n");
    set_mode(&repo, "dir/gone", 0o640);
    symlink("a", repo.root().join("link")).unwrap();
    let repository = open(&repo);
    set_mode(&repo, "run", 0o755);
    let executable = working(&repository);
    set_mode(&repo, "run", 0o644);
    let base = working(&repository);
    let files = [("a", Some("x\n")), ("dir/gone", None), ("link", None), ("new/file", Some("n\n"))];
    land(
        &repo,
        &repository,
        1,
        "f",
        &Change::between(&base, &edited(&executable, &files)).unwrap(),
    );
    assert_eq!(mode(&repo.root().join("run")), 0o755);
    let kept = repo.outside("undo");
    assert_eq!((mode(&kept), mode(&kept.join("1-1/fix.json"))), (0o700, 0o600));

    repo.git(&["gc", "--quiet", "--prune=now"]);
    assert_eq!(ids(undo(&repo, None)), ["f"]);
    assert_eq!(working(&open(&repo)), base);
    assert_eq!(["run", "dir/gone"].map(|file| mode(&repo.root().join(file))), [0o644, 0o640]);
    assert!(!repo.root().join("new").exists());
}

#[test]
fn undo_takes_the_last_run_or_one_fix_and_spares_later_edits() {
    let repo = TestRepo::with_files(&[("a", &numbered(9))]);
    assert_eq!(undo(&repo, None), Undone::Unknown);
    let with = |line: &str, text: &str| repo.read("a").replace(line, text);
    fix(&repo, 1, "aa", &[("a", Some(&with("line 1", "one")))]);
    fix(&repo, 2, "ab", &[("a", Some(&with("line 3", "three")))]);
    fix(&repo, 2, "c", &[("a", Some(&with("line 5", "five")))]);
    fix(&repo, 2, "d", &[("a", Some(&with("five", "FIVE")))]);
    repo.write("a", with("line 9", "mine"));
    set_mode(&repo, "a", 0o600);
    assert_eq!(undo(&repo, Some("a")), Undone::Ambiguous(vec!["aa".into(), "ab".into()]));
    assert_eq!([undo(&repo, Some("z")), undo(&repo, Some(""))], [Undone::Unknown, Undone::Unknown]);
    assert_eq!(ids(undo(&repo, Some("ab"))), ["ab"]);
    repo.write("a", with("line 3", "mine too"));
    assert_eq!(ids(undo(&repo, None)), ["d", "c"]);
    // Asking twice never reaches further back.
    assert_eq!(undo(&repo, None), Undone::NotInFiles);
    assert_eq!(ids(undo(&repo, Some("aa"))), ["aa"]);
    assert_eq!(repo.read("a"), numbered(9).replace("line 9", "mine").replace("line 3", "mine too"));
    assert_eq!(mode(&repo.root().join("a")), 0o600);
}

#[test]
fn on_a_conflict_undo_changes_nothing_and_hands_over_the_old_files() {
    for file in ["edited", "new", "gone", "gone/in-the-way"] {
        let repo = TestRepo::with_files(&[("edited", "old\n"), ("gone", "g\n"), ("other", "o\n")]);
        fix(&repo, 1, "a", &[("edited", Some("1\n")), ("new", Some("n\n")), ("gone", None)]);
        fix(&repo, 1, "b", &[("edited", Some("2\n")), ("other", Some("x\n"))]);
        repo.write(file, "mine\n");
        let files = contents(repo.root());
        let Undone::Conflicts { paths, before } = undo(&repo, None) else { panic!("{file}") };
        assert_eq!(paths, [path(file.trim_end_matches("/in-the-way"))]);
        assert_eq!(contents(repo.root()), files);
        assert_eq!(contents(&before).into_values().collect::<Vec<_>>().concat(), b"old\ng\no\n");
    }
}

#[test]
fn a_fix_that_is_stashed_can_still_be_undone_when_it_is_back() {
    let repo = TestRepo::with_files(&[("a", "old\n")]);
    fix(&repo, 1, "a", &[("a", Some("fixed\n"))]);
    repo.git(&["stash", "--quiet"]);
    assert_eq!(undo(&repo, None), Undone::NotInFiles);
    repo.git(&["stash", "pop", "--quiet"]);
    assert_eq!(ids(undo(&repo, None)), ["a"]);
}

#[test]
fn no_fix_is_written_unless_the_old_files_were_kept() {
    let repo = TestRepo::with_files(&[("a", "old\n")]);
    symlink("nowhere/at/all", repo.outside("undo")).unwrap();
    let repository = open(&repo);
    let change = change_to(&working(&repository), &[("a", Some("fixed\n"))]);
    let label = FixLabel { id: "a".to_owned(), summary: String::new() };
    assert!(store(&repo, &repository).apply(&change, 1, label).is_err());
    assert_eq!(repo.read("a"), "old\n");
}

#[test]
fn the_newest_hundred_fixes_are_kept_and_a_damaged_one_is_an_error() {
    let repo = TestRepo::with_files(&[("a", "old\n")]);
    (1..=120).for_each(|n| fs::create_dir_all(repo.outside(&format!("undo/{n}-{n}"))).unwrap());
    fix(&repo, 500, "a", &[("a", Some("fixed\n"))]);
    assert_eq!(fs::read_dir(repo.outside("undo")).unwrap().count(), 100);
    assert!(repo.outside("undo/22-22").exists());
    fs::write(repo.outside("undo/121-500/fix.json"), "{").unwrap();
    assert!(matches!(
        store(&repo, &open(&repo)).undo(None, Reach::ThisBranch),
        Err(Error::UnreadableUndo(_))
    ));
}

#[test]
fn files_keep_their_owner_and_group_through_a_fix_and_its_undoing() {
    let repo = TestRepo::with_files(&[("dir/a", "old\n"), ("dir/gone", "g\n")]);
    let owner = |file: &str| {
        let found = repo.root().join(file).metadata().unwrap();
        (found.uid(), found.gid())
    };
    // Root can give files away. Anyone else can only pick among their groups.
    let ours = owner("dir");
    let groups = rustix::process::getgroups().unwrap().into_iter().map(|it| it.as_raw());
    let group = groups.chain([ours.1]).max_by_key(|group| *group != ours.1).unwrap();
    let theirs = if ours.0 == 0 { (1234, 5678) } else { (ours.0, group) };
    for file in ["dir", "dir/a", "dir/gone"] {
        lchown(repo.root().join(file), Some(theirs.0), Some(theirs.1)).unwrap();
    }
    fix(&repo, 1, "a", &[("dir/a", Some("x\n")), ("dir/gone", None), ("dir/new/b", Some("b\n"))]);
    assert_eq!(owner("dir/a"), theirs);
    assert_eq!(["dir/new", "dir/new/b"].map(|file| owner(file).0), [theirs.0; 2]);
    assert_eq!(ids(undo(&repo, None)), ["a"]);
    assert_eq!(["dir/a", "dir/gone"].map(owner), [theirs; 2]);
}

/// On `topic`, with an uncommitted fix that makes the file as `main` has it.
fn fixed_topic(detached: bool) -> TestRepo {
    let repo = TestRepo::with_files(&[("a", "good\n")]);
    repo.branch("topic").write("a", "bug\n").commit("Bug");
    if detached {
        repo.git(&["switch", "--detach"]);
    }
    fix(&repo, 5, "f", &[("a", Some("good\n"))]);
    repo
}

fn git_each(repo: &TestRepo, commands: &str) {
    for command in commands.split("; ") {
        repo.git(&command.split(' ').collect::<Vec<_>>());
    }
}

fn undo_here(repo: &TestRepo) -> Undone {
    store(repo, &open(repo)).undo(None, Reach::AnyBranch).unwrap()
}

#[test]
fn undo_on_another_branch_changes_nothing_and_is_not_used_up() {
    let repo = fixed_topic(false);
    git_each(&repo, "commit -am Fix; switch main");
    for id in [None, Some("f")] {
        let Undone::Elsewhere { origin, before } = undo(&repo, id) else { panic!("{id:?}") };
        assert_eq!(origin, Some(Position::Branch("topic".into())));
        assert_eq!(fs::read_to_string(before.join("a")).unwrap(), "bug\n");
        assert_eq!(repo.read("a"), "good\n");
    }
    assert_eq!(ids(undo_here(&repo)), ["f"]);
    git_each(&repo, "checkout -- a");
    fix(&repo, 6, "m", &[("b", Some("b\n"))]);
    repo.switch("topic");
    assert_eq!(ids(undo(&repo, None)), ["f"]);
    assert_eq!([repo.read("a"), repo.read("b")], ["bug\n", "b\n"]);
}

#[test]
fn undo_follows_the_work_and_elsewhere_needs_to_be_told() {
    for (detached, commands, follows) in [
        (false, "switch -c new", true),
        (false, "switch --detach", true),
        (false, "commit -am Fix; branch -m one; branch -m two", true),
        (false, "commit -a --amend --allow-empty -m Other", true),
        (false, "commit -am Fix; reflog expire --expire=all --all", true),
        (true, "commit -am Fix", true),
        (true, "switch -c new", true),
        (false, "switch -c new; commit -am Fix", false),
        (false, "commit -am Fix; switch main; branch -D topic; switch -c topic", false),
        (false, "commit -am Fix; switch --detach main", false),
        (true, "commit -am Fix; switch main", false),
        (
            true,
            "commit -am Fix; switch --detach main; branch -D topic; \
             reflog expire --expire=all --all; gc --prune=now",
            false,
        ),
    ] {
        let repo = fixed_topic(detached);
        git_each(&repo, commands);
        let mut undone = undo(&repo, None);
        if !follows {
            assert!(matches!(undone, Undone::Elsewhere { .. }), "{commands}: {undone:?}");
            assert_eq!(repo.read("a"), "good\n");
            undone = undo_here(&repo);
        }
        assert!(matches!(undone, Undone::Done(_)), "{commands}: {undone:?}");
        assert_eq!(repo.read("a"), "bug\n");
    }
}

#[test]
fn undo_does_not_take_an_older_branch_at_the_same_commit_for_the_fixs_own() {
    let repo = TestRepo::with_files(&[("a", "good\n")]);
    repo.branch("topic").write("a", "bug\n");
    fix(&repo, 1, "f", &[("a", Some("good\n"))]);
    assert!(matches!(undo(repo.switch("main"), None), Undone::Elsewhere { .. }));
    git_each(&repo, "switch topic; commit --allow-empty -m On; switch -c other main");
    assert!(matches!(undo(&repo, None), Undone::Elsewhere { .. }));
}

#[test]
fn undo_works_before_the_first_commit() {
    let repo = TestRepo::new();
    fix(repo.write("a", "old\n"), 1, "f", &[("a", Some("new\n"))]);
    assert_eq!(ids(undo(&repo, None)), ["f"]);
}

fn attribute(repo: &TestRepo, file: &str, name: &str) -> Option<Vec<u8>> {
    let mut value = [0; 256];
    let length = getxattr(repo.root().join(file), name, &mut value[..]).ok()?;
    Some(value[..length].to_vec())
}

fn set_attribute(repo: &TestRepo, file: &str, name: &str, value: &[u8]) {
    setxattr(repo.root().join(file), name, value, XattrFlags::empty()).unwrap();
}

#[test]
fn moved_files_and_emptied_folders_keep_their_metadata_through_a_fix_and_its_undoing() {
    for (to, content) in [("k", "key\n"), ("dir/b", "key\n"), ("new/b", "key\n"), ("a", "other\n")]
    {
        let repo = TestRepo::with_files(&[("dir/a", "key\n")]);
        for (file, bits) in [("dir", 0o700), ("dir/a", 0o600)] {
            set_mode(&repo, file, bits);
            set_attribute(&repo, file, "user.note", file.as_bytes());
            // Only root can.
            let _ = lchown(repo.root().join(file), Some(1234), Some(5678));
        }
        let metadata = |file: &str| {
            let found = repo.root().join(file).metadata().unwrap();
            (found.mode(), found.uid(), found.gid(), attribute(&repo, file, "user.note"))
        };
        let [folder, file] = ["dir", "dir/a"].map(metadata);
        fix(&repo, 1, "f", &[("dir/a", None), (to, Some(content))]);
        assert_eq!(metadata(to), file, "{to}");
        match to.split_once('/') {
            Some((parent, _)) => assert_eq!(metadata(parent), folder, "{to}"),
            None => assert!(!repo.root().join("dir").exists()),
        }
        assert_eq!(ids(undo(&repo, None)), ["f"]);
        assert_eq!(["dir", "dir/a"].map(metadata), [folder, file], "{to}");
        assert!(!repo.root().join("new").exists());
    }
}

#[test]
fn undo_leaves_a_folder_that_was_empty_before_the_fix() {
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    fs::create_dir(repo.root().join("empty")).unwrap();
    set_mode(&repo, "empty", 0o710);
    fix(&repo, 1, "f", &[("empty/new/b", Some("b\n"))]);
    fix(&repo, 1, "g", &[("empty/new/c", Some("c\n"))]);
    assert_eq!(ids(undo(&repo, None)), ["g", "f"]);
    assert_eq!(mode(&repo.root().join("empty")), 0o710);
    assert!(!repo.root().join("empty/new").exists());
}

#[test]
#[cfg(target_os = "linux")]
fn an_edited_file_keeps_its_attributes_and_acl_and_gains_none_through_a_fix_and_its_undoing() {
    const ACCESS: &str = "system.posix_acl_access";
    // The owner writes, and only we read besides.
    let us = rustix::process::geteuid().as_raw();
    let entries = [(1u16, 6u16, !0), (2, 4, us), (4, 0, !0), (16, 4, !0), (32, 0, !0)];
    let entries = entries.map(|(tag, rights, id)| {
        [&tag.to_le_bytes()[..], &rights.to_le_bytes(), &id.to_le_bytes()].concat()
    });
    let acl = [2u32.to_le_bytes().to_vec(), entries.concat()].concat();
    let repo = TestRepo::with_files(&[("dir/a", "old\n"), ("dir/plain", "old\n")]);
    set_attribute(&repo, "dir/a", ACCESS, &acl);
    set_attribute(&repo, "dir/a", "user.note", b"\xff\0");
    set_attribute(&repo, "dir", "system.posix_acl_default", &acl);
    let acls = || ["dir/a", "dir/plain"].map(|file| attribute(&repo, file, ACCESS));

    fix(&repo, 1, "f", &[("dir/a", Some("new\n")), ("dir/plain", Some("new\n"))]);
    assert_eq!(acls(), [Some(acl.clone()), None]);
    assert_eq!(attribute(&repo, "dir/a", "user.note").unwrap(), b"\xff\0");
    set_attribute(&repo, "dir/a", "user.note", b"later");
    assert_eq!(ids(undo(&repo, None)), ["f"]);
    assert_eq!(acls(), [Some(acl), None]);
    assert_eq!(attribute(&repo, "dir/a", "user.note").unwrap(), b"later");
}

#[test]
fn a_journal_and_an_undo_record_with_no_metadata_or_branch_still_open() {
    let repo = TestRepo::with_files(&[("a", "new\n")]);
    let file =
        |text| format!(r#"{{"file":{{"content":{{"text":"{text}\n"}},"permissions":420}}}}"#);
    let a = serde_json::to_string(&path("a")).unwrap();
    let edit = format!(r#"{{"path":{a},"before":{},"after":{}}}"#, file("old"), file("new"));
    let unwritten = format!(r#"{{"path":"b","before":"absent","after":{}}}"#, file("b"));
    let journal = format!(r#"{{"version":1,"steps":[{edit},{unwritten}],"new_folders":[]}}"#);
    fs::write(repo.outside("journal.json"), journal).unwrap();
    assert!(open(&repo).recover(&repo.outside("journal.json")).unwrap().is_some());
    assert_eq!(repo.read("a"), "old\n");

    let kept = format!(r#"{{"version":1,"label":{{"id":"f","summary":""}},"steps":[{edit}]}}"#);
    fs::create_dir_all(repo.outside("undo/1-1")).unwrap();
    fs::write(repo.outside("undo/1-1/fix.json"), kept).unwrap();
    assert_eq!(ids(undo(repo.write("a", "new\n"), None)), ["f"]);
    assert_eq!(repo.read("a"), "old\n");
}
