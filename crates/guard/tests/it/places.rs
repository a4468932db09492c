//! The files that a patch may not touch, and the things that it may not add.

use std::os::unix::fs::PermissionsExt;

use shepherd_guard::Rule::{
    CheckCommand, Configuration, Credential, Hook, Instructions, LinkOut, Policy, Protected,
    Submodule, Suppression, Workflow,
};
use shepherd_guard::{Facts, Task};
use shepherd_policy::{Globs, Sourced};
use shepherd_testkit::repo::TestRepo;

use crate::patches::{GONE, Project, rules, token};

const KEYS: &str = "one\ntwo\nthree\nfour\n";

fn with_protected_paths() -> Project {
    let mut project = Project::new(&[
        ("signing/keys.txt", KEYS),
        ("notes.txt", "a\nb\nc\n"),
        ("shared.txt", "x\n"),
    ]);
    project.policy.escalate.paths =
        Globs::any_case(vec![Sourced::built_in("signing/**".into())]).unwrap();
    project
}

#[test]
fn a_protected_path_is_held_in_the_teams_own_words() {
    let mut project = with_protected_paths();
    let patch = project.edit("signing/keys.txt", "one", "1");
    assert_eq!(project.holds(&patch)[0].reason, "team policy: a person changes signing/keys.txt");
    project.policy.escalate.reason = Some(Sourced::built_in("Ask release engineering.".into()));
    assert_eq!(project.holds(&patch)[0].to_string(), "Ask release engineering.");
}

#[test]
fn a_protected_path_is_held_by_every_route() {
    let mut project = with_protected_paths();
    for files in [
        &[("signing/keys.txt", GONE)][..],
        &[("signing/keys.txt", GONE), ("keys.txt", KEYS)],
        &[("notes.txt", GONE), ("signing/notes.txt", "a\nb\nc\n")],
        &[("Signing/other.txt", "new\n")],
    ] {
        assert_eq!(project.rules(&project.patch(files)), [Protected], "{files:?}");
    }
    let routes: [fn(&TestRepo); 5] = [
        |repo| {
            std::fs::set_permissions(
                repo.root().join("signing/keys.txt"),
                PermissionsExt::from_mode(0o755),
            )
            .unwrap()
        },
        |repo| _ = repo.symlink("alias.txt", "signing/keys.txt"),
        |repo| _ = repo.symlink("folder", "signing"),
        |repo| _ = repo.symlink("signing/shared.txt", "../shared.txt"),
        |repo| _ = repo.write("shared.txt", "what the link above now reads\n"),
    ];
    for (index, route) in routes.into_iter().enumerate() {
        let patch = project.on_disk(route);
        assert_eq!(project.rules(&patch), [Protected], "route {index}");
    }
    assert_eq!(project.rules(&project.edit("notes.txt", "a", "z")), []);
}

#[test]
fn what_steers_a_review_or_a_check_is_held() {
    let mut project = Project::new(&[("docs/rules.md", "Be kind.\n")]);
    project.policy.packs = vec!["team/pack.yml".into()];
    project.on_disk(|repo| _ = repo.symlink("CLAUDE.md", "docs/rules.md"));
    for (rule, files) in [
        (
            Policy,
            &[
                ".shepherd/config.yml",
                ".Shepherd/lenses/a/SKILL.md",
                "team/pack.yml",
                ".github/CODEOWNERS",
            ][..],
        ),
        (Instructions, &["AGENTS.md", "web/review.md", ".claude/settings.json", "docs/rules.md"]),
        (Workflow, &[".github/workflows/ci.yml", ".gitea/workflows/a.yaml", ".gitlab-ci.yml"]),
        (Hook, &[".husky/pre-push", ".pre-commit-config.yaml", "lefthook.yml"]),
        (
            Configuration,
            &[
                "clippy.toml",
                ".cargo/config.toml",
                "tests/conftest.py",
                "pytest.ini",
                ".golangci.yml",
            ],
        ),
        (Configuration, &["web/tsconfig.json", "jest.config.ts", ".eslintignore", ".coveragerc"]),
        (CheckCommand, &["build.rs", "node_modules/.bin/jest"]),
    ] {
        for file in files {
            let patch = project.patch(&[(file, "# new\n")]);
            let facts = Facts { task: Task::Reword { lines: 1 }, ..project.facts(&patch) };
            assert_eq!(rules(&patch, &facts), [rule], "{file}");
        }
    }
    let ordinary = ["src/hooks/use_thing.ts", "src/config.rs", "src/build.rs", "docs/agents.txt"];
    assert_eq!(project.holds(&project.patch(&ordinary.map(|file| (file, "# new\n")))), []);
}

#[test]
fn git_may_ignore_artifacts_but_not_the_projects_files_and_may_not_stop_ignoring() {
    let project = Project::new(&[("web/.gitignore", "dist\n"), ("web/src/a.ts", ""), ("a.py", "")]);
    project.expect("web/.gitignore", None, &[("dist", "dist\n*.log\n*.py")]);
    project.expect("web/.gitignore", Some(Configuration), &[("dist", "/src/"), ("dist", "*.ts")]);
    project.expect(
        "web/.gitignore",
        Some(Configuration),
        &[("dist", "*.log"), ("dist", "dist\n!dist/a")],
    );
}

#[test]
fn a_manifest_may_change_except_where_it_sets_up_checks() {
    let project = Project::new(&[
        (
            "Cargo.toml",
            "[workspace]\nmembers = [\"a\"]\n[lib]\n[dependencies]\nlog = \"1\"\n[lints.clippy]\nall = \"deny\"\n",
        ),
        (
            "pyproject.toml",
            "[project]\ndependencies = [\"a\"]\n[tool.pytest.ini_options]\naddopts = \"-q\"\n",
        ),
        ("setup.cfg", "[metadata]\nversion = 1\n[flake8]\nignore = E1\n"),
        ("package.json", r#"{"version": "1", "scripts": {"test": "jest", "start": "node ."}}"#),
    ]);
    project.expect("Cargo.toml", None, &[("\"1\"", "\"2\""), ("[\"a\"]", "[\"a\", \"b\"]")]);
    project.expect(
        "Cargo.toml",
        Some(Configuration),
        &[
            ("deny", "allow"),
            ("[lib]", "[lib]\ntest = false"),
            ("[\"a\"]", "[]"),
            ("[lib]", "[lib"),
        ],
    );
    project.expect("pyproject.toml", None, &[("\"a\"", "\"a\", \"pytest\"")]);
    project.expect(
        "pyproject.toml",
        Some(Configuration),
        &[("-q", "-k nothing"), ("[tool", "[tool.ruff]\nexclude = [\"*\"]\n[tool")],
    );
    project.expect("setup.cfg", None, &[("= 1", "= 2")]);
    project.expect("setup.cfg", Some(Configuration), &[("E1", "E1,\n  F")]);
    project.expect("package.json", None, &[("\"1\"", "\"2\"")]);
    project.expect("package.json", Some(Configuration), &[("jest", "true"), ("node .", "true")]);
    project.expect(
        "package.json",
        Some(Configuration),
        &[("{", r#"{"jest": {"testMatch": []}, "#)],
    );
}

#[test]
fn what_a_check_runs_is_held_and_what_it_reads_is_not() {
    let mut project = Project::new(&[
        ("Makefile", "check:\n\t@sh tools/all.sh\n"),
        ("tools/all.sh", ". \"$(dirname \"$0\")/lib.sh\"\nruff check --config lint.toml app.py\n"),
        ("tools/lib.sh", "python3 tools/inner.py\n"),
        (
            "web/package.json",
            r#"{"scripts": {"ci": "npm run gate", "gate": "node gate.js", "start": "node server.js"}}"#,
        ),
    ]);
    project.commands = [
        "CI=1 make check",
        "cd web && npm run ci",
        "python -m pytest test_app.py",
        "python3 test_app.py",
        "node --check app.js",
    ]
    .map(String::from)
    .into();
    for file in [
        "Makefile",
        "GNUmakefile",
        "tools/all.sh",
        "tools/lib.sh",
        "tools/inner.py",
        "lint.toml",
        "web/gate.js",
        "pytest.py",
    ] {
        assert_eq!(
            project.rules(&project.patch(&[(file, "# changed\n")])),
            [CheckCommand],
            "{file}"
        );
    }
    project.expect(
        "web/package.json",
        Some(CheckCommand),
        &[("node gate.js", "true"), ("\"start\"", "\"pregate\"")],
    );
    let subjects = ["app.py", "app.js", "test_app.py", "web/server.js", "tools/other.sh"];
    assert_eq!(project.holds(&project.patch(&subjects.map(|file| (file, "\n")))), []);
}

#[test]
fn a_suppression_or_a_credential_may_not_be_added_or_widened() {
    let project = Project::new(&[("a.py", "x = f(1)  # noqa: E501\n"), ("a.rs", "fn a() {}\n")]);
    project.expect("a.py", None, &[("f(1)", "f(2)"), ("1)  # noqa: E501", "2)")]);
    project.expect(
        "a.py",
        Some(Suppression),
        &[(": E501", ""), ("E501", "E501, F821"), ("\n", "\ny = 1  # noqa: E501\n")],
    );
    project.expect("a.rs", Some(Suppression), &[("fn", "#[cfg_attr(all(), allow(unused))]\nfn")]);
    project.expect("a.py", Some(Credential), &[("f(1)", &format!("'{}'", token()))]);
    assert_eq!(project.rules(&project.patch(&[(".env", "A=b\n")])), [Credential]);
}

#[test]
fn a_link_may_not_lead_out_of_the_tree() {
    let mut project = Project::new(&[("src/a.txt", "a\n")]);
    for (link, target, rules) in [
        ("src/near", "../src/a.txt", &[][..]),
        ("absolute", "/nonexistent/file", &[LinkOut]),
        ("src/up", "../../beside", &[LinkOut]),
        ("hooks", ".git/hooks", &[LinkOut]),
        ("dangling", "src/top/..", &[]),
        // Harmless in itself, but `dangling` now leads above the root.
        ("src/top", "..", &[LinkOut]),
    ] {
        let patch = project.on_disk(|repo| _ = repo.symlink(link, target));
        assert_eq!(project.rules(&patch), rules, "{link}");
    }
}

#[test]
fn a_patch_may_not_cross_into_a_submodule() {
    let mut project = Project::new(&[("a.txt", "a\n")]);
    assert_eq!(
        project.rules(&project.patch(&[(".gitmodules", "[submodule \"lib\"]\n")])),
        [Submodule]
    );
    let patch = project.on_disk(|repo| {
        repo.write("lib/b.txt", "b\n").git(&["-C", "lib", "init", "-q"]);
        repo.git(&["-C", "lib", "add", "."]);
        repo.git(&["-C", "lib", "commit", "-qm", "First"]);
        repo.git(&["add", "lib"]);
    });
    assert_eq!(project.rules(&patch), [Submodule]);
}
