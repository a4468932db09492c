//! What a scratch tree gets from the user's checkout, and what it builds again.

use std::fs::File;
use std::time::{Duration, SystemTime};

use serde_json::json;
use shepherd_exec::variable;
use shepherd_policy::Check;
use shepherd_repo::{Change, Snapshot};
use shepherd_testkit::repo::TestRepo;

use super::{Files, GONE, change};
use crate::activate;
use crate::conditions::{Conditions, Work};
use crate::dependencies::{Dependencies, ignored_but_used};
use crate::outputs::{self, Outputs};
use crate::plan::Planned;
use crate::supplies::copies::{self, Bulk};
use crate::supplies::environment::Move;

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

/// What is built again for `files`, after `setup` has built the change's head.
fn rebuilt(repo: &TestRepo, change: &Change, files: &Snapshot) -> Vec<String> {
    removed_and_built(
        &found(repo, change).set_up(repo.root(), &change.head, change).unwrap(),
        files,
    )
}

fn found(repo: &TestRepo, change: &Change) -> Outputs {
    Outputs::find(&Dependencies::of(&change.head).unwrap(), repo.root()).unwrap()
}

fn removed_and_built(outputs: &Outputs, files: &Snapshot) -> Vec<String> {
    let script = outputs.rebuild(files).unwrap();
    let built = script.split("rm -rf ./").skip(1).filter(|it| it.contains("shepherd_said"));
    built.map(|it| it.split(';').next().unwrap().to_owned()).collect()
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
fn a_file_is_a_source_whatever_its_name_once_anything_ties_it_to_the_build() {
    for (edited, code, built, is_source) in [
        ("a/test/helper.ts", "", "", false),
        ("a/README.md", "", "", false),
        (".github/ci.yml", "", "", false),
        ("a/test/helper.ts", "import '../test/helper';", "", true),
        ("a/test/helper.ts", "", "a/dist/test/helper.js", true),
        ("a/README.md", "read('README.md')", "", true),
        ("a/README.md", "", "a/dist/README.md", true),
        (".config/flags.ts", "import '../../.config/flags';", "", true),
        ("app/i.ts", "import '../../app/i';", "", true),
        ("a/src/mail.md", "", "", true),
        ("a/src/fixtures/user.json", "", "", true),
    ] {
        let files = [WORKSPACE, &[("a/src/code.ts", code)]].concat();
        let (repo, change) = change(&files, &[(edited, "new")]);
        build(&repo, &[&DISTS[..], &[built][..usize::from(!built.is_empty())]].concat(), 60);
        let expected = &["a/dist"][..usize::from(is_source)];
        assert_eq!(rebuilt(&repo, &change, &change.base), expected, "{edited} {code} {built}");
    }
}

#[test]
fn the_users_build_of_an_edited_package_is_made_anew_once_however_late_its_time() {
    for (edited, expected) in [("a/i.ts", &["a/dist"][..]), ("a/test/i.js", &[])] {
        let (repo, change) = change(WORKSPACE, &[(edited, "new")]);
        build(&repo, &DISTS, 60);
        assert_eq!(outputs::are_fresh(&change, repo.root()).unwrap(), expected.is_empty());
        let mut outputs = found(&repo, &change).dated(repo.root(), &change.head, &change).unwrap();
        assert_eq!(removed_and_built(&outputs, &change.head), expected);
        outputs.note_rebuilt(&change.head, true).unwrap();
        assert_eq!(outputs.rebuild(&change.head).unwrap(), "");
    }
}

#[test]
fn a_build_that_nothing_seems_to_load_is_there_for_no_test_of_an_edit_to_it() {
    let (repo, change) = change(WORKSPACE, &[("app/i.ts", "new")]);
    build(&repo, &DISTS, 60);
    assert!(!outputs::are_fresh(&change, repo.root()).unwrap());
    assert!(found(&repo, &change).installed().all(|it| !it.path.starts_with("app")));
    let set_up = found(&repo, &change).set_up(repo.root(), &change.head, &change).unwrap();
    assert_eq!(set_up.rebuild(&change.base).unwrap(), "rm -rf ./app/dist; ");
}

#[test]
fn a_build_that_a_test_or_a_server_loads_counts_however_many_files_come_before() {
    let names = Vec::from_iter((0..210).map(|number| format!("app/test/{number}.js")));
    let others = Vec::from_iter(names.iter().map(|name| (name.as_str(), "")));
    for (path, code, is_loaded) in [
        ("app/test/a.js", "const app = require('../dist/i.js');", true),
        ("app/test/a.js", "execSync('node dist/cli.js');", true),
        ("app/test/a.mts", "import app from 'app';", true),
        ("app/test/a.js", "import app from '../i.ts'; describe('app');", false),
        ("app/jest.config.js", "map('<rootDir>/dist/$1')", true),
        ("test/whole.sh", "node app/dist/i.js", true),
        ("test/whole.js", "const app = require('app');", true),
        ("app/serve.js", "require('./dist/i.js');", true),
        ("app/tools/web/serve", "require('../../dist/i.js');", true),
        ("app/serve.js", "out('dist/i.js');", false),
    ] {
        let files = [WORKSPACE, &others, &[(path, code)]].concat();
        let (repo, change) = change(&files, &[("app/i.ts", "new")]);
        build(&repo, &DISTS, 60);
        assert_eq!(rebuilt(&repo, &change, &change.base).len(), usize::from(is_loaded), "{code}");
    }
}

#[test]
fn a_package_with_no_script_is_built_from_the_root_wherever_its_entry_point_lies() {
    let files = [
        (".gitignore", "out\n"),
        ("package.json", r#"{"scripts": {"build": "x"}, "dependencies": {"a": "*"}}"#),
        ("a/package.json", r#"{"name": "a", "main": "lib/out/i.js"}"#),
    ];
    let (repo, change) = change(&files, &[("a/lib/i.ts", "new")]);
    build(&repo, &["a/lib/out/i.js"], 60);
    assert_eq!(rebuilt(&repo, &change, &change.base), ["a/lib/out"]);
    let builds = outputs::builds(&change, repo.root()).unwrap();
    assert_eq!(builds, "(rm -f ./a/*.tsbuildinfo && npm run build); ");
}

#[test]
fn a_build_is_old_once_a_source_is_removed_even_if_it_is_dated_in_the_future() {
    let (repo, change) = change(WORKSPACE, &[("z/i.ts", GONE)]);
    build(&repo, &DISTS, 60);
    assert_eq!(rebuilt(&repo, &change, &change.head), [""; 0]);
    std::thread::sleep(Duration::from_millis(20));
    repo.write("z/i.ts", "").remove("z/i.ts");
    assert_eq!(rebuilt(&repo, &change, &change.head), ["z/dist", "a/dist"]);
}

#[test]
fn a_copy_of_the_project_in_its_environment_is_installed_again_unless_it_is_editable() {
    for (from, details, is_copy) in [
        ("", json!({"editable": false}), true),
        ("", json!({"editable": true}), false),
        ("/dist/my_p-1-py3-none-any.whl", json!(null), true),
    ] {
        let project = ("pyproject.toml", "project.name = 'My-P'");
        let (repo, change) = change(&[project], &[("src/p/__init__.py", "")]);
        let record = ".venv/lib/python3/site-packages/my_p-1.dist-info/direct_url.json";
        let url = format!("file://{}{from}", repo.root().display());
        repo.write(".venv/pyvenv.cfg", "");
        repo.write(record, json!({"url": url, "dir_info": details}).to_string());
        let builds = outputs::builds(&change, repo.root()).unwrap();
        assert_eq!(builds.contains("--reinstall ."), is_copy, "{builds}");
    }
}

#[test]
fn an_editable_install_is_made_again_for_the_part_that_it_compiled_into_its_environment() {
    for (edited, is_source) in [("src/lib.rs", true), ("p/__init__.py", false)] {
        let (repo, change) =
            change(&[("pyproject.toml", ""), ("p/__init__.py", "")], &[(edited, "new")]);
        let record = ".venv/lib/python3/site-packages/p-1.dist-info";
        let origin = json!({"url": format!("file://{}", repo.root().display()), "dir_info": {"editable": true}});
        repo.write(".venv/pyvenv.cfg", "").write(format!("{record}/RECORD"), "p/_core.abi3.so,,\n");
        repo.write(format!("{record}/direct_url.json"), origin.to_string());
        let builds = outputs::builds(&change, repo.root()).unwrap();
        assert_eq!(builds.contains("--reinstall -e ."), is_source, "{builds}");
    }
}

#[test]
fn no_installer_runs_for_a_scratch_tree_against_an_environment_outside_it() {
    let files = [(".gitignore", "*.so\n"), ("pyproject.toml", ""), ("p/__init__.py", "")];
    let (repo, change) = change(&files, &[("src/lib.rs", "new")]);
    build(&repo, &["p/fast.abi3.so"], 60);
    let script = outputs::builds(&change, repo.root()).unwrap();
    let stand_ins = "python3() { echo /home/me/env; }; uv() { echo installed; }; ";
    let mut shell = repo.command("sh");
    let ran = shell
        .env("SHEPHERD_SCRATCH_TREE", repo.root())
        .args(["-c", &format!("{stand_ins}{script}")]);
    let ran = ran.output().unwrap();
    assert_eq!(ran.status.code(), Some(127));
    assert!(!String::from_utf8(ran.stdout).unwrap().contains("installed"));
}

#[test]
fn a_package_that_is_installed_as_a_copy_is_copied_again_and_a_linked_one_is_not() {
    let files = [
        (".gitignore", "node_modules\n"),
        ("app/package.json", r#"{"dependencies": {"a": "file:../lib"}}"#),
        ("lib/package.json", r#"{"name": "a"}"#),
        ("lib/gone.js", ""),
    ];
    let (repo, change) = change(&files, &[("lib/i.js", "new"), ("lib/gone.js", GONE)]);
    build(&repo, &["app/node_modules/a/i.js", "app/node_modules/a/gone.js"], -60);
    assert!(!outputs::are_fresh(&change, repo.root()).unwrap());
    let script = outputs::builds(&change, repo.root()).unwrap();
    assert!(repo.command("sh").args(["-c", &script]).status().unwrap().success());
    assert_eq!(repo.read("app/node_modules/a/i.js"), "new");
    let copy = repo.root().join("app/node_modules/a");
    assert!(!copy.join("gone.js").exists());

    std::fs::remove_dir_all(&copy).unwrap();
    std::os::unix::fs::symlink("../../lib", copy).unwrap();
    assert_eq!(outputs::builds(&change, repo.root()).unwrap(), "");
}

#[test]
fn a_package_that_is_named_as_tests_are_has_sources_like_any_other() {
    let files = [
        (".gitignore", "dist\n"),
        ("package.json", r#"{"dependencies": {"a": "*"}}"#),
        ("tests/package.json", r#"{"name": "a", "main": "dist/i.js", "scripts": {"build": "x"}}"#),
    ];
    let (repo, change) = change(&files, &[("tests/src/i.ts", "new")]);
    build(&repo, &["tests/dist/i.js"], 60);
    assert_eq!(rebuilt(&repo, &change, &change.base), ["tests/dist"]);
}

#[test]
fn a_build_of_ours_that_fails_on_both_sides_leaves_the_check_undecided() {
    let (_repo, change) = change(&[("a.c", "")], &[("a.c", "new")]);
    let output = format!("no compiler\n{}\n", outputs::BUILD_FAILED);
    let failed = crate::Execution {
        state: crate::State::Failed("exited 1".into()),
        output,
        ..crate::Execution::not_run("")
    };
    let check = Planned::named("test", &Check::new("pytest"), true);
    let blame = crate::blame::compare(&check, &change, &failed, failed.clone()).unwrap();
    assert!(blame.is_undecided, "{:?}", blame.status);
}

#[test]
fn an_extension_that_may_lack_the_change_serves_no_tree_and_no_check_in_place() {
    let files = [
        (".gitignore", "*.so\n"),
        ("setup.py", "from p import tables"),
        ("p/__init__.py", ""),
        ("p/fast.c", "#include \"../tests/limits.h\""),
    ];
    for (edited, built, seconds, is_fresh) in [
        ("p/fast.c", "fast", 60, false),
        ("tests/limits.h", "fast", 60, false),
        ("p/table.inc", "fast", -60, false),
        ("p/table.inc", "fast", 60, true),
        ("p/tables.py", "fast", -60, false),
        ("tools/generate.py", "fast", -60, false),
        ("p/slow.py", "slow", -60, false),
    ] {
        let (repo, change) = change(&files, &[(edited, "new")]);
        build(&repo, &[&format!("p/{built}.abi3.so")], seconds);
        assert_eq!(outputs::are_fresh(&change, repo.root()).unwrap(), is_fresh, "{edited}");
        assert!(outputs::advice(&change, repo.root()).unwrap().contains("build_ext"), "{edited}");
        let dated = found(&repo, &change).dated(repo.root(), &change.head, &change).unwrap();
        assert_eq!(removed_and_built(&dated, &change.head).is_empty(), is_fresh, "{edited}");
    }
}

#[test]
fn a_module_is_a_source_of_an_extension_only_if_modules_are_compiled() {
    let files = [(".gitignore", "*.so\n"), ("setup.py", ""), ("p/__init__.py", ""), ("p/a.py", "")];
    for (built, is_source) in [("p/_fast.abi3.so", false), ("p/a.abi3.so", true)] {
        let (repo, change) = change(&files, &[("p/__init__.py", "new")]);
        build(&repo, &[built], 60);
        assert_eq!(rebuilt(&repo, &change, &change.base).len(), usize::from(is_source), "{built}");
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
fn each_project_of_a_repository_has_its_checks_and_models_work_in_its_own_environment() {
    let repo = TestRepo::with_files(&[("Pipfile", ""), ("api/Pipfile", ""), ("web/a.py", "")]);
    let store = repo.home().join(".local/share/virtualenvs");
    for (name, owner) in [("top", repo.root().to_owned()), ("api", repo.root().join("api"))] {
        repo.write(store.join(name).join("pyvenv.cfg"), "");
        repo.write(store.join(name).join(".project"), owner.to_str().unwrap());
    }
    let mut variables = repo.environment();
    activate(&mut variables, &repo.root().join("web"), &repo.home());
    for (folder, name) in [("api", "api"), ("web", "top")] {
        let command = format!("cd {folder} && printf %s $VIRTUAL_ENV");
        let checks = [Planned::named("test", &Check::new(&command), true)];
        let mut shell = repo.command("sh");
        let ran = shell.envs(variables.clone()).args(["-c", &checks[0].script()]).output().unwrap();
        assert_eq!(String::from_utf8(ran.stdout).unwrap(), store.join(name).to_str().unwrap());

        let work =
            Work { checks: &checks, changed: &[], command: Some(&command), is_foreign: false };
        let given = |name: &str| Some(variable(&variables, name)?.to_str()?.to_owned());
        let models = [variables.clone(), Conditions::of(work).variables(given)].concat();
        let (_, active) = models.iter().rfind(|(name, _)| name == "VIRTUAL_ENV").unwrap();
        assert_eq!(*active, store.join(name));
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

#[test]
fn a_tree_learns_the_host_that_a_package_came_from_and_no_more_of_its_address() {
    let note =
        r#"{"url": "https://t0k@corp.example/t0k/a.tgz?t0k", "of": "https:\/\/corp.example\/t0k"}"#;
    let notes = [
        "node_modules/.package-lock.json",
        "node_modules/.modules.yaml",
        "vendor/composer/installed.json",
        ".venv/lib/python3/site-packages/a-1.dist-info/direct_url.json",
    ];
    let (repo, change) = change(&[("package.json", "{}")], &[("composer.json", "{}")]);
    for path in notes.iter().chain(&[".venv/pyvenv.cfg", "vendor/autoload.php"]) {
        repo.write(path, note);
    }
    let installed = Dependencies::of(&change.head).unwrap().installed_in(repo.root());
    for bulk in [Bulk::Overlaid, Bulk::Copied] {
        let tree = tempfile::tempdir().unwrap();
        let moved = Move { checkout: repo.root(), tree: tree.path() };
        copies::bring(&installed, bulk, moved, SystemTime::now(), |_| false, &|| false).unwrap();
        for path in notes {
            assert_eq!(
                std::fs::read_to_string(tree.path().join(path)).unwrap(),
                r#"{"url": "https://corp.example/", "of": "https://corp.example/"}"#,
            );
        }
    }
}
