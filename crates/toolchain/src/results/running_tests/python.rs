//! A copy of the project in an environment outside its folder.

use shepherd_policy::Check;
use shepherd_testkit::repo::TestRepo;

use super::{Passed, assert_results, run_check_with};
use crate::{Execution, State};

const TESTS: &str = "import subprocess, sys, unittest, my_p\n\
    class T(unittest.TestCase):\n    \
        def test_new(self):\n        \
            self.assertTrue(my_p.NEW)\n        \
            subprocess.run([sys.executable, '-c', 'import my_p; assert my_p.NEW'], check=True)\n";

/// Runs `command` where the active environment has these `files` of an older version, installed from `origin`.
fn run_with_a_copy(origin: Option<&str>, files: &[&str], command: &str) -> Execution {
    let repo = TestRepo::with_files(&[
        ("pyproject.toml", "[project]\nname = \"My-P\" # on PyPI\n"),
        ("src/my_p/__init__.py", "NEW = True\n"),
        ("tests/test_a.py", TESTS),
    ]);
    let environment = repo.outside("environment");
    let mut make = repo.command("python3");
    assert!(
        make.args(["-m", "venv", "--without-pip"]).arg(&environment).status().unwrap().success()
    );
    let version = shepherd_exec::entries(&environment.join("lib")).next().unwrap();
    let library = version.join("site-packages");
    for file in files {
        repo.write(library.join(file), "NEW = False\n");
    }
    let name = if origin.is_some() { "renamed" } else { "my_p" };
    let record = library.join(format!("{name}-1.dist-info"));
    repo.write(record.join("RECORD"), files.join(",,\n") + ",,\n");
    if let Some(origin) = origin {
        let url = format!("file://{}{origin}", repo.root().display());
        let note = serde_json::json!({"url": url, "dir_info": {}});
        repo.write(record.join("direct_url.json"), note.to_string());
    }
    // The record must be older than the check.
    std::thread::sleep(std::time::Duration::from_millis(20));
    let check = Check::new(format!("\"$VIRTUAL_ENV\"/bin/python {command}"));
    run_check_with(&repo, &check, vec![("VIRTUAL_ENV".into(), environment.into())])
}

#[test]
#[ignore = "needs Python"]
fn real_python_tests_run_the_projects_files_and_not_an_installed_copy() {
    for origin in [Some(""), None] {
        let ran = run_with_a_copy(origin, &["my_p/__init__.py"], "-m unittest discover -s tests");
        assert_results(&ran, &[("tests/test_a.py::T::test_new", Passed)]);
    }
}

#[test]
#[ignore = "needs Python"]
fn real_python_does_not_run_a_copy_that_the_projects_files_cannot_stand_in_for() {
    for (files, module) in
        [(&["my_p/__init__.py", "my_p/_fast.so"][..], "my_p"), (&["gone.py"], "gone")]
    {
        let ran = run_with_a_copy(Some(""), files, &format!("-c 'import {module}'"));
        let advises = matches!(&ran.state, State::CouldNotRun(why) if why.contains("install -e"));
        assert!(advises, "{ran:?}");
        assert_eq!(run_with_a_copy(Some(""), files, "-c 'import json'").state, State::Passed);
    }
}
