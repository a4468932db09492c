use shepherd_repo::{Base, Change, FileKind, Limit, Result, Size, UnreadReason};
use shepherd_testkit::repo::TestRepo;

use crate::{id, open, path, summary, text};

fn limit() -> Limit<'static> {
    Limit {
        size: Size { files: 3, bytes: 2048 },
        is_skipped: Box::new(|file| file.starts_with(&path("vendor"))),
    }
}

fn on_a_branch() -> TestRepo {
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    repo.branch("work");
    repo
}

fn write_files(repo: &TestRepo, folder: &str, count: usize, content: &str) {
    for number in 0..count {
        repo.write(format!("{folder}/{number}"), format!("{content}{number}\n"));
    }
}

fn capture(repo: &TestRepo) -> Result<Change> {
    open(repo).capture_within(Base::Revision("main"), &limit())
}

#[test]
fn too_many_files_are_refused_with_the_folders_that_hold_them_committed_or_not() {
    let repo = on_a_branch();
    write_files(&repo, "web/build", 3, "");
    assert_eq!(capture(&repo).unwrap().files.len(), 3);
    repo.write("a", "edited\n");
    let expected = "the change is too large to review: it has 4 files, 1 KiB, and the limit is \
                    3 files, 2 KiB. Most of it is in web/build/ (3 files, 1 KiB), the root folder (1 file, 1 KiB)";
    assert_eq!(capture(&repo).unwrap_err().to_string(), expected);
    repo.commit("Build");
    assert_eq!(capture(&repo).unwrap_err().to_string(), expected);
}

#[test]
fn committed_and_untracked_bytes_add_up() {
    let repo = on_a_branch();
    repo.write("small/one", "x".repeat(1000)).commit("One");
    repo.write("large/two", "x".repeat(1049));
    let error = capture(&repo).unwrap_err().to_string();
    assert!(error.contains("has 2 files, 3 KiB") && error.contains("is in large/"), "{error}");
}

#[test]
fn a_moved_file_counts_once_and_a_deleted_one_counts() {
    let repo = TestRepo::new();
    write_files(&repo, "old", 3, "some text ");
    repo.write("a", "a\n").commit("Start");
    repo.branch("work").git(&["mv", "old", "new"]);
    assert_eq!(summary(&capture(&repo).unwrap()).len(), 3);
    assert!(capture(repo.remove("a")).unwrap_err().to_string().contains("old/ (3 files"));
}

#[test]
fn skipped_binary_and_oversized_files_refuse_nothing_and_are_not_read_in_bulk() {
    let repo = on_a_branch();
    write_files(&repo, "vendor", 4, "");
    write_files(&repo, "images", 4, "\0\0\0\0");
    repo.write("dump", "x".repeat((8 << 20) + 1)).write("a", "edited\n");

    let untracked = capture(&repo).unwrap();
    assert_eq!(summary(&untracked), ["Modified a"]);
    let reasons: Vec<_> = untracked.unread.iter().map(|unread| unread.reason).collect();
    let count = |wanted| reasons.iter().filter(|reason| **reason == wanted).count();
    assert_eq!([UnreadReason::Bulk, UnreadReason::Binary].map(count), [5, 4]);

    repo.commit("Everything");
    let committed = capture(&repo).unwrap();
    let compared = committed.files.iter().filter(|file| !file.hunks.is_empty());
    assert_eq!(compared.map(|file| file.path.to_string()).collect::<Vec<_>>(), ["a"]);
    assert_eq!(committed.file(&path("vendor/3")).unwrap().kind, FileKind::TooLarge);
    assert_eq!((committed.files.len(), text(&committed.head, "vendor/3")), (10, "3\n".to_owned()));
}

#[test]
fn a_few_skipped_files_are_still_compared() {
    let repo = on_a_branch();
    write_files(&repo, "vendor", 3, "");
    write_files(&repo, "src", 3, "");
    let change = capture(&repo).unwrap();
    assert_eq!(change.files.iter().filter(|file| file.additions() == 1).count(), 6);
}

#[test]
fn a_pull_request_past_the_limit_is_listed_and_not_compared() {
    let repo = on_a_branch();
    let base = repo.head();
    write_files(&repo, "src", 4, "");
    let head = repo.commit("Work");
    let change = open(&repo).change_within(&id(&base), &id(&head), &limit()).unwrap();
    assert!(change.ensure_within_limit().is_err());
    assert_eq!((change.files.len(), change.unified().contains("@@")), (4, false));
    assert_eq!(text(&change.head, "src/0"), "0\n");
}
