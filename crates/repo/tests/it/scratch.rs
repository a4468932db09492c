use std::os::unix::fs::MetadataExt;

use shepherd_repo::{Lineage, ScratchTree, UnreadReason};

use super::*;

fn tree_of(repo: &TestRepo, repository: &Repository, snapshot: &Snapshot) -> ScratchTree {
    let is_secret = |path: &Path| path.ends_with(".env");
    let mut tree =
        ScratchTree::open(repository, &repo.outside("scratch"), snapshot, is_secret).unwrap();
    tree.reset(&[]).unwrap();
    tree
}

fn working_tree(repo: &TestRepo) -> ScratchTree {
    let repository = open(repo);
    tree_of(repo, &repository, &working(&repository))
}

/// Plays the runner.
fn shell(repo: &TestRepo, tree: &ScratchTree, script: &str) {
    assert!(
        repo.command("sh")
            .args(["-ec", script])
            .current_dir(tree.root())
            .status()
            .unwrap()
            .success()
    );
}

fn names(folder: &Path) -> Vec<String> {
    let entries =
        walkdir::WalkDir::new(folder).min_depth(1).sort_by_file_name().into_iter().flatten();
    entries.map(|entry| entry.path().strip_prefix(folder).unwrap().display().to_string()).collect()
}

fn unread(change: &Change) -> Vec<(String, UnreadReason)> {
    change.unread.iter().map(|unread| (unread.path.to_string(), unread.reason)).collect()
}

#[test]
fn secret_files_and_ways_out_are_withheld_and_are_not_taken_for_deleted() {
    let repo = TestRepo::with_files(&[("app/.env", "KEY=hunter2\n"), ("app/main", "main\n")]);
    repo.symlink("absolute", repo.root().join(".git"))
        .symlink("app/up", "../../work/.git")
        .symlink("git", ".git/config");
    repo.symlink("here", ".").symlink("chained", "here/..").symlink("app/inside", "../app/main");
    let tree = working_tree(&repo);
    assert_eq!(names(&tree.root()), ["app", "app/inside", "app/main", "here"]);
    let untouched = tree.capture().unwrap();
    assert_eq!((untouched.head == untouched.base, unread(&untouched)), (true, vec![]));

    shell(&repo, &tree, "echo x > app/.env; echo y > .env; mkdir git; echo z > git/file");
    let change = tree.capture().unwrap();
    assert_eq!(change.head, change.base);
    assert_eq!(
        unread(&change),
        [".env", "app/.env", "git"].map(|file| (file.into(), UnreadReason::LeftOut))
    );
}

#[test]
fn every_kind_of_edit_is_captured_even_one_that_restores_size_and_time() {
    let files = [
        ("disguised", "aaa\n"),
        ("gone", "g\n"),
        ("run", "r\n"),
        ("dir/file", "f\n"),
        ("touched", "t\n"),
    ];
    let repo = TestRepo::with_files(&files);
    let tree = working_tree(&repo);
    shell(
        &repo,
        &tree,
        "cp -p disguised ../time; echo bbb > disguised; touch -r ../time disguised; touch touched
         rm gone; chmod +x run; rm -r dir; ln -s /etc dir; mkdir -p new/deep; echo n > 'new/deep/\"a\nb'; mkfifo pipe",
    );
    let change = tree.capture().unwrap();
    let expected = [
        "Added dir",
        "Deleted dir/file",
        "Modified disguised",
        "Deleted gone",
        r#"Added "new/deep/\"a\nb""#,
        "Modified run",
    ];
    assert_eq!(summary(&change), expected);
    assert_eq!(unread(&change), [("pipe".into(), UnreadReason::Unreadable)]);
}

#[test]
fn nothing_that_a_runner_writes_for_git_is_trusted() {
    let repo = TestRepo::with_files(&[
        (".gitignore", "/out\n*.log\n"),
        ("src/.gitignore", "!kept.log\n"),
        ("a", "a\n"),
    ]);
    repo.write(".git/info/exclude", "*.mine\n");
    let tree = working_tree(&repo);
    let ran = repo.outside("ran");
    let script = format!(
        "git init -q; git init -q src; git config core.fsmonitor 'touch {0}'; git config filter.x.clean 'touch {0}'
         echo '* text filter=x' > .gitattributes; echo hidden > .gitignore; echo '*' > .git/info/exclude
         printf 'a\\r\\n' > a; mkdir out src/__pycache__ cache; touch cache/CACHEDIR.TAG
         touch Cargo.lock hidden out/x a.log src/kept.log x.mine src/__pycache__/a.pyc",
        ran.display()
    );
    shell(&repo, &tree, &script);
    let change = tree.capture().unwrap();
    let expected = [
        "Added .gitattributes",
        "Modified .gitignore",
        "Modified a",
        "Added hidden",
        "Added src/kept.log",
    ];
    assert_eq!(summary(&change), expected);
    assert_eq!(text(&change.head, "a"), "a\r\n");
    assert!(!ran.exists());
}

#[test]
fn a_reset_removes_all_artifacts_and_rewrites_only_what_differs() {
    let repo = TestRepo::with_files(&[
        ("same", "s\n"),
        ("edited", "1\n"),
        ("dir/a", "a\n"),
        ("old/b", "b\n"),
    ]);
    let repository = open(&repo);
    let base = working(&repository);
    let tree = tree_of(&repo, &repository, &base);
    let stamp = || {
        fs::metadata(tree.root().join("same"))
            .map(|found| (found.ino(), found.modified().unwrap()))
            .unwrap()
    };
    let before = stamp();
    shell(
        &repo,
        &tree,
        "rm -r dir; ln -s \"$HOME\" dir; mkdir -p .git junk/x; touch ../private/rc; chmod 0 junk/x junk",
    );

    let next =
        tree_of(&repo, &repository, &edited(&base, &[("edited", Some("2\n")), ("old/b", None)]));
    assert_eq!(names(&next.root()), ["dir", "dir/a", "edited", "same"]);
    assert_eq!(fs::read_to_string(next.root().join("edited")).unwrap(), "2\n");
    assert_eq!(
        (names(&next.private_folder()), names(&repo.home())),
        (vec![], vec![".gitconfig".into()])
    );
    assert_eq!(stamp(), before);
}

#[test]
fn what_was_kept_comes_back_clean_and_is_no_part_of_a_patch() {
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    let mut tree = working_tree(&repo);
    shell(
        &repo,
        &tree,
        "mkdir deps cache; echo 1 > deps/x; echo 2 > deps/y; ln -s ../a deps/l; touch -t 200101010000 deps/x; echo 1 > cache/old",
    );
    tree.keep(&[tree.root()], "lock 1").unwrap();
    let (clean, time) = (
        contents(&tree.root()),
        fs::metadata(tree.root().join("deps/x")).unwrap().modified().unwrap(),
    );

    shell(&repo, &tree, "echo 3 > deps/x; rm deps/y deps/l");
    assert_eq!(summary(&tree.capture().unwrap()), [""; 0]);
    let mut tree = working_tree(&repo);
    assert_eq!((contents(&tree.root()), tree.label().unwrap()), (clean, "lock 1".into()));
    assert_eq!(fs::metadata(tree.root().join("deps/x")).unwrap().modified().unwrap(), time);

    let cache = [tree.root().join("cache")];
    shell(&repo, &tree, "mv cache/old cache/new; touch deps/litter");
    tree.reset(&cache).unwrap();
    shell(&repo, &tree, "touch deps/more-litter");
    tree.keep(&cache, "lock 1").unwrap();
    let mut tree = working_tree(&repo);
    assert_eq!(
        names(&tree.root()),
        ["a", "cache", "cache/new", "deps", "deps/l", "deps/x", "deps/y"]
    );

    tree.start_over().unwrap();
    assert_eq!((names(&tree.root()), tree.label()), (vec!["a".into()], None));
}

#[test]
fn a_submodule_is_there_as_committed_and_a_write_into_it_is_reported_not_captured() {
    let library = TestRepo::with_files(&[("edited", "1\n"), ("gone", "2\n"), (".env", "KEY=1\n")]);
    let repo = TestRepo::with_files(&[("a", "a\n")]);
    let url = library.root().to_str().unwrap();
    repo.git(&["-c", "protocol.file.allow=always", "submodule", "--quiet", "add", url, "lib"]);
    repo.write("lib/edited", "uncommitted\n");
    let tree = working_tree(&repo);
    assert_eq!(names(&tree.root().join("lib")), ["edited", "gone"]);
    assert_eq!(fs::read_to_string(tree.root().join("lib/edited")).unwrap(), "1\n");

    shell(&repo, &tree, "echo x > lib/edited; rm lib/gone; touch lib/new");
    let change = tree.capture().unwrap();
    assert_eq!(change.head, change.base);
    assert_eq!(
        unread(&change),
        ["lib/edited", "lib/gone", "lib/new"]
            .map(|file| (file.into(), UnreadReason::NestedRepository))
    );
}

#[test]
fn the_throwaway_repository_is_a_clean_checkout_with_nothing_of_the_users_but_a_tag() {
    for format in ["--object-format=sha1", "--object-format=sha256"] {
        let repo = TestRepo::init(&[format]);
        repo.write("old", "hunter1\n").commit("First");
        repo.git(&["tag", "app/v1.2"]);
        repo.remove("old").write("a", "a\n").write("app/.env", "KEY=hunter2\n").commit("Second");
        repo.git(&["remote", "add", "origin", "https://me:hunter3@forge.invalid/a"]);
        repo.write(".git/hooks/pre-commit", "").write("new", "uncommitted\n");
        let repository = open(&repo);
        let files = working(&repository);
        let mut tree = tree_of(&repo, &repository, &files);
        tree.add_repository(&Lineage::of(&Change::between(&files, &files).unwrap(), [])).unwrap();
        shell(
            &repo,
            &tree,
            r#"git diff-index --quiet HEAD; test -z "$(git status --porcelain)"; git fsck --strict
               test "$(git ls-files | xargs)" = 'a new'; test "$(git show HEAD:new)" = uncommitted
               test "$(git diff --name-only HEAD~ | xargs)" = 'a new'
               git describe --dirty | grep -qx 'app/v1.2-1-g[0-9a-f]*'
               test -z "$(git remote)"; test ! -e .git/hooks; git clone -q . ../private/clone
               test -z "$(git cat-file --batch-all-objects --batch | grep -a hunter)"
               test -z "$(grep -r hunter .git)""#,
        );
        assert_eq!(summary(&tree.capture().unwrap()), [""; 0]);
    }
}

#[test]
fn the_throwaway_repository_follows_the_snapshot_whatever_was_done_to_the_last_one() {
    let repo = TestRepo::with_files(&[("a", "1\n"), (".gitattributes", "* filter=x\n")]);
    let repository = open(&repo);
    let (base, ran) = (working(&repository), repo.outside("ran"));
    for (text, is_killed) in [("2\n", false), ("3\n", true), ("2\n", false)] {
        let change = Change::between(&base, &edited(&base, &[("a", Some(text))])).unwrap();
        let mut tree = tree_of(&repo, &repository, &change.head);
        for _command in 0..2 {
            tree.add_repository(&Lineage::of(&change, ["main"])).unwrap();
            let script = format!(
                "git diff-index --quiet HEAD; test $(git show HEAD:a) = {text}
                 echo x > a; git commit -qam Rigged; git config filter.x.clean 'touch {}'",
                ran.display()
            );
            shell(&repo, &tree, &script);
            tree.reset(&[]).unwrap();
        }
        if is_killed {
            fs::write(repo.outside("scratch/git/index.lock"), "").unwrap();
        }
    }
    assert!(!ran.exists());
}

/// The tree of what `repo`'s files add to `main`, with `patch` under trial.
fn checkout(repo: &TestRepo, branches: &[&str], patch: &[(&str, Option<&str>)]) -> ScratchTree {
    let repository = open(repo);
    let change = repository.capture(Base::Revision("main")).unwrap();
    let mut tree = tree_of(repo, &repository, &edited(&change.head, patch));
    tree.add_repository(&Lineage::of(&change, branches.iter().copied())).unwrap();
    tree
}

#[test]
fn git_shows_the_base_under_its_names_the_change_as_commits_and_a_patch_as_staged() {
    let repo = TestRepo::with_files(&[("a", "1\n"), ("same", "s\n")]);
    repo.git(&["remote", "add", "upstream", "https://forge.invalid/a"]);
    repo.git(&["switch", "-qc", "topic"]);
    repo.write("a", "2\n").commit("One");
    repo.write("b", "b\n").commit("Two\n\ndone\nSigned-off-by: Me");
    repo.write("c", "c\n");
    let people = repo.git(&["log", "-1", "--format=%an %ae %at"]);
    let tree = checkout(&repo, &["main", "scratch/2", "../../out"], &[("d", Some("d\n"))]);
    let script = format!(
        r#"for base in main origin/main origin/HEAD upstream/main scratch/2 origin/scratch/2; do
             test "$(git diff --name-only $base... | xargs)" = 'a b c'
             test $(git merge-base $base HEAD) = $(git rev-parse main)
           done
           test $(git show main:a) = 1; test "$(git log --format=%s main..HEAD~ | xargs)" = 'Two One'
           git log -1 --format=%b HEAD~ | grep -qx 'Signed-off-by: Me'
           test "$(git log -1 --format='%an %ae %at' HEAD~)" = '{}'
           test "$(git status --porcelain)" = 'A  d'; git diff --quiet; git fsck --strict
           test -z "$(git remote)"; test ! -e out"#,
        people.trim()
    );
    shell(&repo, &tree, &script);
}

#[test]
fn no_commit_of_a_scratch_tree_holds_a_secret_file() {
    let files = [("a", "1\n"), ("gone/.env", "hunter1\n"), ("k \"é/.env", "hunter2\n")];
    let repo = TestRepo::with_files(&files);
    repo.git(&["switch", "-qc", "topic"]);
    repo.remove("gone/.env").write("brief/.env", "hunter3\n").write("a", "2\n").commit("One");
    repo.remove("brief/.env").write("gone/.env/plain", "p\n").commit("Two");
    let script = r#"test "$(git diff --name-only main... | xargs)" = 'a gone/.env/plain'
        test -z "$(git status --porcelain)"; git fsck --strict
        test -z "$(git cat-file --batch-all-objects --batch | grep -a hunter)""#;
    shell(&repo, &checkout(&repo, &["main"], &[]), script);
}

#[test]
fn a_change_that_merged_its_base_keeps_each_commits_own_diff() {
    let repo = TestRepo::with_files(&[("a", "1\n")]);
    repo.git(&["branch", "topic"]);
    repo.write("theirs", "t\n").commit("Theirs");
    repo.git(&["switch", "-q", "topic"]);
    repo.write("mine", "m\n").commit("Mine");
    repo.git(&["merge", "-qm", "Merge", "main"]);
    let script = r#"test "$(git log --format=%s --name-only main.. | xargs)" = 'Merge Mine mine'
        test "$(git diff --name-only main...)" = mine"#;
    shell(&repo, &checkout(&repo, &["main"], &[]), script);
}

#[test]
fn a_very_long_change_is_one_commit_on_its_base() {
    let repo = TestRepo::with_files(&[("a", "1\n")]);
    repo.git(&["switch", "-qc", "topic"]);
    repo.write("b", "b\n").commit("One");
    let many = "for n in $(seq 250); do git commit -q --allow-empty -m $n; done";
    assert!(repo.command("sh").args(["-ec", many]).status().unwrap().success());
    let script =
        "test $(git rev-list --count main..) = 1; test $(git diff --name-only main...) = b";
    shell(&repo, &checkout(&repo, &["main"], &[]), script);
}
