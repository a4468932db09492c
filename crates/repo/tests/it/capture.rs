use std::fs::{self, File};
use std::os::unix::fs::PermissionsExt;
use std::time::{Duration, SystemTime};

use shepherd_repo::{Base, Error, FileKind, Repository, Unread, UnreadReason};
use shepherd_testkit::repo::TestRepo;

use crate::{capture, capture_in, contents, id, open, path, summary, text, write_script};

fn on_a_branch() -> TestRepo {
    let repo = TestRepo::with_files(&[("a", "a\n"), ("b", "b\n"), ("src/c", "c\n")]);
    repo.branch("work");
    repo
}

fn set_modified(repo: &TestRepo, file: &str, time: SystemTime) {
    File::options().write(true).open(repo.root().join(file)).unwrap().set_modified(time).unwrap();
}

#[test]
fn commits_staged_unstaged_and_untracked_files_are_one_change_and_nothing_is_written() {
    let repo = on_a_branch();
    let fork = repo.head();
    repo.switch("main").write("later", "on main\n").commit("Move on");
    let head = repo.switch("work").write("a", "committed\n").commit("Work");
    repo.write("b", "staged\n").git(&["add", "b"]);
    repo.remove("src/c").write("new/d", "untracked\n");
    let before = contents(repo.root());

    let change =
        capture_in(&Repository::discover(&repo.root().join("new"), &repo.environment()).unwrap());

    assert_eq!(summary(&change), ["Modified a", "Modified b", "Added new/d", "Deleted src/c"]);
    assert_eq!(
        (change.merge_base.clone(), change.head_commit.clone()),
        (Some(id(&fork)), Some(id(&head)))
    );
    assert_eq!(text(&change.head, "new/d"), "untracked\n");
    assert_eq!(contents(repo.root()), before);
    drop(change);
    assert_eq!(fs::read_dir(repo.outside("tmp")).unwrap().count(), 0);
}

#[test]
fn an_edit_in_the_same_second_as_git_add_is_part_of_the_change() {
    let repo = on_a_branch();
    let moment = SystemTime::now() - Duration::from_secs(60);
    repo.git(&["config", "core.trustctime", "false"]);
    set_modified(&repo, "a", moment);
    repo.git(&["add", "a"]);
    repo.write("a", "z\n");
    set_modified(&repo, "a", moment);
    set_modified(&repo, ".git/index", moment);
    assert_eq!(summary(&capture(&repo)), ["Modified a"]);
}

#[test]
fn assume_unchanged_hides_nothing_but_a_sparse_checkout_deletes_nothing() {
    let repo = on_a_branch();
    repo.git(&["sparse-checkout", "set", "--sparse-index", "elsewhere"]);
    repo.git(&["update-index", "--assume-unchanged", "a"]);
    repo.write("a", "edited\n");
    assert!(!repo.root().join("src").exists());
    assert_eq!(summary(&capture(&repo)), ["Modified a"]);
}

#[test]
fn a_split_index_and_an_intent_to_add_are_read() {
    let repo = on_a_branch();
    repo.git(&["update-index", "--split-index"]);
    repo.write("new", "text\n").git(&["add", "--intent-to-add", "new"]);
    let before = contents(repo.root());
    let change = capture(&repo);
    assert_eq!(summary(&change), ["Added new"]);
    assert_eq!(text(&change.head, "new"), "text\n");
    assert_eq!(contents(repo.root()), before);
}

#[test]
fn the_users_excludes_and_line_ending_settings_apply() {
    let repo = on_a_branch();
    repo.git(&["config", "--global", "core.autocrlf", "true"]);
    repo.write(repo.home().join(".config/git/ignore"), "*.swp\n")
        .write(".git/info/exclude", "notes\n");
    repo.write("a.swp", "x").write("notes", "x").write("a", "a\r\n").write("b", "changed\r\n");
    let change = capture(&repo);
    assert_eq!(summary(&change), ["Modified b"]);
    assert_eq!(text(&change.head, "b"), "changed\n");
}

#[test]
fn no_configured_program_runs() {
    let repo = on_a_branch();
    let (script, evidence) = (repo.outside("hooks/post-index-change"), repo.outside("ran"));
    write_script(&script, &format!("touch {}", evidence.display()));
    repo.write(".gitattributes", "b filter=x\n* diff=x\n")
        .write("a", "edited\n")
        .write("b", "edited\n");
    repo.git(&["config", "core.hooksPath", repo.outside("hooks").to_str().unwrap()]);
    for key in
        ["core.fsmonitor", "filter.x.clean", "diff.external", "diff.x.textconv", "diff.x.command"]
    {
        for scope in ["--local", "--global"] {
            repo.git(&["config", scope, key, script.to_str().unwrap()]);
        }
    }
    let repository = open(&repo);
    let head = capture_in(&repository).head_commit.unwrap();
    repository.status().unwrap();
    repository.show(&head).unwrap();
    repository.blame(&head, &path("a"), None).unwrap();
    assert!(!evidence.exists());

    repo.try_git(&["status"]);
    assert!(evidence.exists(), "plain git does run them");
}

#[test]
fn an_encrypted_file_is_never_captured_in_the_clear() {
    let repo = TestRepo::new();
    repo.git(&["config", "filter.crypt.clean", "tr a-z b-za"]);
    repo.write(".gitattributes", "*.sec filter=crypt\n")
        .write("same.sec", "plain\n")
        .write("edited.sec", "plain\n");
    repo.commit("Start");
    repo.commit("Go on");
    repo.write("edited.sec", "new plain text\n");
    let change = capture(&repo);
    assert_eq!(summary(&change), [""; 0]);
    assert_eq!(
        change.unread,
        [Unread { path: path("edited.sec"), reason: UnreadReason::Filtered }]
    );
}

#[test]
fn a_large_file_storage_file_changes_only_when_its_content_does() {
    let digest_of_abc = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";
    let pointer =
        format!("version https://git-lfs.github.com/spec/v1\noid sha256:{digest_of_abc}\nsize 3\n");
    let repo = TestRepo::with_files(&[
        (".gitattributes", "*.bin filter=lfs\n"),
        ("a.bin", &pointer),
        ("b.bin", &pointer),
    ]);
    repo.git(&["config", "filter.lfs.process", "git-lfs filter-process"]);
    repo.write("a.bin", "abc").write("b.bin", "abcd");
    let change = capture(&repo);
    assert_eq!(summary(&change), ["Modified b.bin"]);
    assert!(text(&change.head, "b.bin").ends_with("size 4\n"));
}

#[test]
fn a_merge_in_conflict_is_captured_with_its_markers() {
    let repo = on_a_branch();
    repo.write("a", "ours\n").commit("Ours");
    repo.switch("main").write("a", "theirs\n").commit("Theirs");
    repo.switch("work").try_git(&["merge", "main"]);
    assert!(text(&capture(&repo).head, "a").starts_with("<<<<<<< "));
    let status = open(&repo).status().unwrap();
    assert_eq!(status.conflicted, [path("a")]);
    assert_eq!(text(&status.staged.head, "a"), "ours\n");
}

#[test]
fn files_and_folders_and_links_may_trade_places() {
    let repo = on_a_branch();
    repo.remove("a").write("a/inner", "inner\n").remove("b").symlink("b", "a/inner");
    fs::rename(repo.root().join("src"), repo.outside("moved")).unwrap();
    repo.write(repo.outside("moved/c"), "outside\n").symlink("src", repo.outside("moved"));
    assert_eq!(
        summary(&capture(&repo)),
        ["Deleted a", "Added a/inner", "Modified b", "Added src", "Deleted src/c"]
    );
}

#[test]
fn what_cannot_be_captured_is_listed_and_the_rest_goes_on() {
    let repo = on_a_branch();
    repo.git(&["init", "--quiet", "nested"]);
    File::create(repo.root().join("huge")).unwrap().set_len(65 << 20).unwrap();
    assert!(repo.remove("b").command("mkfifo").arg("b").status().unwrap().success());
    repo.write("a", "edited\n").write("locked/inside", "x").write("private", "x");
    let set_modes = |mode| {
        ["locked", "private"].map(|name| {
            fs::set_permissions(repo.root().join(name), PermissionsExt::from_mode(mode)).unwrap()
        })
    };
    set_modes(0);
    let is_root = File::open(repo.root().join("private")).is_ok();
    let change = capture(&repo);
    set_modes(0o700);

    let unread: Vec<String> =
        change.unread.iter().map(|unread| format!("{:?} {}", unread.reason, unread.path)).collect();
    let mut expected = vec![
        "Unreadable b",
        "Binary huge",
        "Unreadable locked",
        "NestedRepository nested",
        "Unreadable private",
    ];
    expected.retain(|line| !is_root || !(line.ends_with("locked") || line.ends_with("private")));
    assert_eq!(unread, expected);
    assert_eq!(summary(&change)[0], "Modified a");
}

#[test]
fn a_submodule_that_moved_is_one_entry() {
    let repo = TestRepo::new();
    repo.git(&["init", "--quiet", "module"]);
    repo.git(&["-C", "module", "commit", "--allow-empty", "-m", "One"]);
    repo.commit("Start");
    repo.git(&["-C", "module", "commit", "--allow-empty", "-m", "Two"]);
    let change = capture(&repo);
    assert_eq!(
        (summary(&change), change.files[0].kind),
        (vec!["Modified module".to_owned()], FileKind::Submodule)
    );
}

#[test]
fn before_and_at_the_first_commit_everything_is_the_change() {
    for format in ["--object-format=sha1", "--object-format=sha256"] {
        let repo = TestRepo::init(&[format]);
        assert_eq!(summary(&capture(&repo)), [""; 0]);
        assert_eq!(summary(&capture(repo.write("a", "a\n"))), ["Added a"]);
        repo.commit("First");
        assert_eq!(text(&capture(&repo).head, "a"), "a\n");
        assert_eq!(summary(&capture(&repo)), ["Added a"]);
        assert_eq!(summary(&capture(repo.write("b", "b\n"))), ["Added b"]);
        repo.commit("Second");
        assert_eq!(summary(&capture(&repo)), [""; 0]);
    }
}

#[test]
fn a_linked_worktree_has_its_own_change_and_the_same_identity() {
    let repo = on_a_branch();
    let linked = repo.add_worktree("linked");
    assert_eq!(summary(&capture(linked.write("b", "edited\n"))), ["Modified b"]);
    assert_eq!(open(&linked).common_dir(), open(&repo).common_dir());
}

#[test]
fn the_variables_that_a_hook_sets_are_followed() {
    let repo = on_a_branch();
    repo.write(".git/info/exclude", "forced\n").write("forced", "x\n");
    fs::copy(repo.root().join(".git/index"), repo.root().join(".git/next-index")).unwrap();
    let hook =
        [("GIT_DIR".into(), ".git".into()), ("GIT_INDEX_FILE".into(), ".git/next-index".into())];
    assert!(
        repo.command("git")
            .envs(hook.clone())
            .args(["add", "--force", "forced"])
            .status()
            .unwrap()
            .success()
    );
    let repository =
        Repository::discover(repo.root(), &[repo.environment(), hook.into()].concat()).unwrap();
    assert_eq!(summary(&capture_in(&repository)), ["Added forced"]);
}

#[test]
fn a_base_that_cannot_be_found_is_an_error() {
    let repo = on_a_branch();
    for revision in ["nowhere", "--output=x", "main..work", "main:a", "^main", ""] {
        let error = open(&repo).capture(Base::Revision(revision)).unwrap_err();
        assert!(matches!(error, Error::UnknownRevision(_)), "{revision}: {error}");
    }
    repo.git(&["checkout", "--quiet", "--orphan", "unrelated"]);
    repo.commit("Unrelated");
    let error = open(&repo).capture(Base::Revision("main")).unwrap_err();
    assert_eq!(error.to_string(), "main and HEAD have no commit in common");
}

#[test]
fn a_folder_outside_any_repository_is_an_error() {
    let repo = TestRepo::new();
    let error = Repository::discover(&repo.home(), &repo.environment()).unwrap_err();
    assert!(matches!(error, Error::NotARepository { .. }), "{error}");
}

#[test]
fn a_partial_clone_downloads_what_the_diff_needs() {
    let repo = on_a_branch();
    let origin = repo.switch("main").add_origin();
    repo.git(&["-C", origin.to_str().unwrap(), "config", "uploadpack.allowFilter", "true"]);
    repo.switch("work").write("a", "edited\n").commit("Edit");
    repo.git(&["push", "--quiet", "origin", "work"]);
    let clone = repo.clone_origin("partial", &["--filter=blob:none", "--sparse", "--branch=work"]);
    let change = capture(&clone);
    assert_eq!(change.files[0].removed_lines().collect::<Vec<_>>(), [(1, "a")]);
    assert_eq!(text(&change.head, "src/c"), "c\n");
}

#[test]
fn a_staged_version_is_named_only_if_it_is_neither_committed_nor_on_disk() {
    let repo = on_a_branch();
    repo.write("a", "staged\n").write("b", "staged\n").write("gone", "staged\n");
    repo.git(&["add", "--all"]);
    repo.write("intended", "text\n").git(&["add", "--intent-to-add", "intended"]);
    repo.write("a", "edited again\n").write("src/c", "unstaged\n").remove("gone");
    assert_eq!(capture(&repo).staged_apart, [path("a"), path("gone")]);
    repo.git(&["add", "--all"]);
    assert_eq!(capture(&repo).staged_apart, []);
    repo.git(&["rm", "--cached", "src/c"]);
    assert_eq!(capture(&repo).staged_apart, [path("src/c")]);
}
