use shepherd_repo::{Edit, Mode};
use shepherd_testkit::repo::TestRepo;

use crate::{capture, path, text};

#[test]
fn a_snapshot_keeps_what_was_captured_and_serves_many_threads() {
    let repo = TestRepo::new();
    let snapshot = capture(repo.write("src/a", "then\n").write("b", "b\n")).head;
    repo.write("src/a", "now\n");

    std::thread::scope(|scope| {
        (0..4).for_each(|_| drop(scope.spawn(|| assert_eq!(text(&snapshot, "src/a"), "then\n"))))
    });
    let paths: Vec<_> = snapshot.entries().unwrap().into_iter().map(|entry| entry.path).collect();
    assert_eq!(paths, [path("b"), path("src/a")]);
    assert_eq!(snapshot.entry(&path("src")).unwrap().unwrap().mode, Mode::Directory);
    assert_eq!(
        ["src", "missing", "b/below"].map(|name| snapshot.read(&path(name)).unwrap()),
        [None, None, None]
    );
}

#[test]
fn links_resolve_inside_the_snapshot_and_never_out_of_it() {
    let repo = TestRepo::new();
    repo.write("docs/rules", "rules\n").write(repo.outside("secret"), "secret\n");
    repo.symlink("folder", "docs").symlink("a/link", "../folder/./rules").symlink("loop", "loop");
    repo.symlink("up", "../secret").symlink("absolute", repo.outside("secret"));
    let snapshot = capture(&repo).head;

    let resolved = |name| snapshot.resolve(&path(name)).unwrap().map(|entry| entry.path);
    assert_eq!(resolved("a/link"), Some(path("docs/rules")));
    assert_eq!(["up", "absolute", "loop"].map(resolved), [None, None, None]);
    assert_eq!(text(&snapshot, "up"), "../secret");
}

/// Names that sort differently as a file and as a folder, each of which may be either.
const PLACES: [&str; 9] = ["a", "a.b", "a/b", "a/b/c", "a/b0", "a0", "a-/x", "b/c/d/e", "b/c"];

#[test]
fn an_edited_snapshot_is_the_tree_that_git_makes_of_the_same_edits() {
    let repo = TestRepo::new();
    let (mut random, mut snapshot) = (fastrand::Rng::with_seed(7), capture(&repo).head);
    let mut edits = Vec::new();
    for round in 0..80 {
        let (name, content) = (PLACES[random.usize(..PLACES.len())], format!("{round}\n"));
        let file = repo.root().join(name);
        if random.u8(..3) > 0 {
            let _ = std::fs::remove_dir_all(&file);
            for above in path(name).ancestors() {
                let _ = std::fs::remove_file(repo.root().join(above));
            }
            repo.write(name, &content);
            edits.push(Edit::Write(path(name), content.into()));
        } else {
            let _ = std::fs::remove_file(&file);
            edits.push(Edit::Remove(path(name)));
        }
        snapshot = snapshot.edited(edits.last().cloned()).unwrap();
        repo.git(&["add", "--all"]);
        assert_eq!(snapshot.tree().as_str(), repo.git(&["write-tree"]).trim(), "{edits:?}");
        let listed = snapshot.entries().unwrap().into_iter().map(|it| it.path.to_string());
        assert_eq!(Vec::from_iter(listed).join("\n"), repo.git(&["ls-files"]).trim());
    }
}

#[test]
fn a_file_and_a_folder_swap_places_in_one_edit() {
    let repo = TestRepo::new();
    let before = capture(repo.write("a/b/c", "1\n").write("d", "2\n")).head;
    let edits = [
        Edit::Remove(path("a/b/c")),
        Edit::Write(path("a"), "3\n".into()),
        Edit::Remove(path("d")),
        Edit::Write(path("d/e"), "4\n".into()),
    ];
    let after = before.edited(edits).unwrap();
    assert_eq!(after, capture(TestRepo::new().write("a", "3\n").write("d/e", "4\n")).head);
    assert_eq!(text(&after, "d/e"), "4\n");
}
