use std::os::unix::fs::{MetadataExt, lchown, symlink};

use shepherd_repo::{Applied, Error, FixLabel, UndoStore, Undone};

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
    store(repo, &open(repo)).undo(id).unwrap()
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
    assert!(matches!(store(&repo, &open(&repo)).undo(None), Err(Error::UnreadableUndo(_))));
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
