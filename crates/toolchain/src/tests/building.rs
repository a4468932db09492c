//! What a scratch tree gets from the user's checkout, and what it builds again.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::json;
use shepherd_exec::variable;
use shepherd_repo::{Change, Snapshot};
use shepherd_testkit::repo::TestRepo;

use super::{Files, GONE, change};
use crate::activate;
use crate::dependencies::{Dependencies, ignored_but_used};
use crate::outputs::{self, Outputs};

const WORKSPACE: Files = &[
    (".gitignore", "dist\n"),
    (
        "a/package.json",
        r#"{"name": "a", "main": "dist/i.js", "scripts": {"build": "x"}, "dependencies": {"z": "*"}}"#,
    ),
    ("a/i.ts", ""),
    (
        "app/package.json",
        r#"{"name": "app", "main": "dist/i.js", "scripts": {"build": "x"}, "devDependencies": {"a": "*"}}"#,
    ),
    ("app/i.ts", ""),
    (
        "z/package.json",
        r#"{"name": "z", "exports": {".": {"import": "./dist/i.js"}}, "scripts": {"build": "x"}}"#,
    ),
    ("z/i.ts", ""),
];
const DISTS: [&str; 3] = ["a/dist/i.js", "app/dist/i.js", "z/dist/i.js"];

/// Writes `paths` as a build would, so many seconds from now.
fn build(repo: &TestRepo, paths: &[&str], seconds: i64) {
    let by = Duration::from_secs(seconds.unsigned_abs());
    let time = if seconds < 0 { SystemTime::now() - by } else { SystemTime::now() + by };
    for path in paths {
        File::open(repo.write(path, "").root().join(path)).unwrap().set_modified(time).unwrap();
    }
}

/// What is removed and built again for `files`, where the checkout has the change's head.
fn rebuilt(repo: &TestRepo, change: &Change, files: &Snapshot) -> Vec<String> {
    let found = Outputs::find(&Dependencies::of(&change.head).unwrap(), repo.root()).unwrap();
    let script = found.dated(repo.root(), &change.head, change).unwrap().rebuild(files).unwrap();
    script.split("rm -rf ./").skip(1).map(|it| it.split(';').next().unwrap().to_owned()).collect()
}

#[test]
fn a_package_is_built_again_for_other_sources_and_before_those_that_depend_on_it() {
    for (edited, expected) in [
        ("z/i.ts", &["z/dist", "a/dist"][..]),
        ("a/i.ts", &["a/dist"]),
        ("a/i.test.ts", &[]),
        ("shared/i.ts", &["z/dist", "a/dist"]),
        // Nothing loads this one's build.
        ("app/i.ts", &[]),
    ] {
        let (repo, change) = change(WORKSPACE, &[(edited, "new")]);
        build(&repo, &DISTS, 60);
        assert_eq!(rebuilt(&repo, &change, &change.base), expected, "{edited}");
        assert_eq!(rebuilt(&repo, &change, &change.head), [""; 0], "{edited}");
    }
}

#[test]
fn a_build_that_its_own_tests_load_counts_too() {
    for (test, is_loaded) in [
        ("const app = require('../dist/i.js');", true),
        ("execSync('node dist/cli.js');", true),
        ("import app from 'app';", true),
        ("import app from '../i.ts'; describe('app');", false),
    ] {
        let (repo, change) = change(WORKSPACE, &[("app/test/a.js", test), ("app/i.ts", "new")]);
        build(&repo, &DISTS, 60);
        assert_eq!(rebuilt(&repo, &change, &change.base).len(), usize::from(is_loaded), "{test}");
    }
}

#[test]
fn a_build_that_a_server_loads_counts_and_one_that_settings_only_name_does_not() {
    for (script, is_loaded) in [("require('./dist/i.js');", true), ("out('dist/i.js');", false)] {
        let (repo, change) = change(WORKSPACE, &[("app/serve.js", script)]);
        build(&repo, &DISTS, 60);
        assert_eq!(rebuilt(&repo, &change, &change.base).len(), usize::from(is_loaded), "{script}");
    }
}

#[test]
fn a_build_is_old_once_a_source_is_removed() {
    let (repo, change) = change(WORKSPACE, &[("z/i.ts", GONE)]);
    build(&repo, &DISTS, 0);
    assert!(outputs::are_fresh(&change, repo.root()).unwrap());
    std::thread::sleep(Duration::from_millis(20));
    repo.write("z/i.ts", "").remove("z/i.ts");
    assert!(!outputs::are_fresh(&change, repo.root()).unwrap());
}

#[test]
fn a_copy_of_the_project_in_its_environment_is_installed_again_unless_it_is_editable() {
    for is_editable in [false, true] {
        let (repo, change) = change(&[("pyproject.toml", "")], &[("src/p/__init__.py", "")]);
        let record = ".venv/lib/python3/site-packages/p-1.dist-info/direct_url.json";
        let origin = json!({"url": format!("file://{}", repo.root().display()), "dir_info": {"editable": is_editable}});
        repo.write(".venv/pyvenv.cfg", "").write(record, origin.to_string());
        let builds = outputs::builds(&change, repo.root()).unwrap();
        assert_eq!(builds.contains("--reinstall ."), !is_editable, "{builds}");
    }
}

#[test]
fn an_extension_that_is_older_than_its_source_serves_no_tree_and_no_check_in_place() {
    let files =
        [(".gitignore", "*.so\n"), ("setup.py", ""), ("p/__init__.py", ""), ("p/fast.c", "")];
    for (edited, seconds, is_fresh, stale) in [
        ("p/fast.c", 60, true, 0),
        ("p/fast.c", -60, false, 1),
        ("p/table.inc", -60, false, 1),
        ("p/__init__.py", 60, true, 0),
    ] {
        let (repo, change) = change(&files, &[(edited, "new")]);
        build(&repo, &["p/fast.abi3.so"], seconds);
        assert_eq!(outputs::are_fresh(&change, repo.root()).unwrap(), is_fresh);
        let advice = outputs::advice(&change, repo.root()).unwrap();
        assert_eq!(advice.contains("build_ext"), !edited.ends_with(".py"));
        assert_eq!(rebuilt(&repo, &change, &change.head).len(), stale);
    }
}

#[test]
fn a_tree_gets_a_generated_version_module_and_no_other_ignored_one() {
    let project = ("pyproject.toml", "[tool.setuptools_scm]\nversion_file = 'p/about.py'\n");
    let (repo, change) = change(&[project], &[("p/__init__.py", "")]);
    build(&repo, &["p/about.py", "p/_version.py", "p/local_settings.py", "p.egg-info/PKG-INFO"], 0);
    let installed = Dependencies::of(&change.head).unwrap().installed_in(repo.root());
    let paths = Vec::from_iter(installed.iter().map(|it| it.path.to_str().unwrap()));
    assert_eq!(paths, ["p/_version.py", "p/about.py", "p.egg-info"]);
}

#[test]
fn only_the_environment_that_belongs_to_the_project_is_activated_and_only_if_none_is() {
    let repo = TestRepo::with_files(&[("Pipfile", ""), ("src/a.py", "")]);
    let store = repo.home().join(".local/share/virtualenvs");
    for (name, owner) in [("other", repo.outside("other")), ("own", repo.root().to_owned())] {
        repo.write(store.join(name).join("pyvenv.cfg"), "");
        repo.write(store.join(name).join(".project"), owner.to_str().unwrap());
    }
    for (active, expected) in [(None, store.join("own")), (Some("/mine"), "/mine".into())] {
        let mut variables = Vec::from_iter(active.map(|it| ("VIRTUAL_ENV".into(), it.into())));
        activate(&mut variables, &repo.root().join("src"), &repo.home());
        assert_eq!(variable(&variables, "VIRTUAL_ENV"), Some(expected.as_os_str()));
    }
}

#[test]
fn an_old_build_folder_is_doubted_once_the_change_takes_something_away() {
    let files = [(".gitignore", "target\n"), ("pom.xml", ""), ("src/a.txt", "")];
    for (edit, is_doubted) in
        [(("src/a.txt", "new"), false), (("src/a.txt", GONE), true), (("pom.xml", "new"), true)]
    {
        let (repo, change) = change(&files, &[edit]);
        build(&repo, &["target/classes/a.txt"], 0);
        let doubted = ignored_but_used(repo.root(), &change).unwrap();
        assert_eq!(doubted.is_some_and(|it| it.to_string() == "target"), is_doubted, "{edit:?}");
    }
}
