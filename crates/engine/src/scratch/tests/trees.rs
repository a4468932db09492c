//! What a tree holds, and what outlasts each kind of use.

use std::fs;

use super::*;

fn project() -> TestRepo {
    let repo = TestRepo::with_files(&[
        (".gitignore", "node_modules\ntarget\n*.local\n"),
        ("Cargo.toml", ""),
        ("package.json", "{}"),
        ("package-lock.json", "1\n"),
        ("code", "user\n"),
    ]);
    repo.write(".env", "KEY=hunter2\n").write("node_modules/dep/index.js", "dep\n");
    repo
}

/// A fresh project under each sandbox that works here. The `real_` tests fail if one does not.
pub(crate) fn sandboxed() -> impl Iterator<Item = (TestRepo, Run)> {
    [Tier::Full, Tier::Landlock, Tier::MacOs].into_iter().filter_map(|tier| {
        let repo = project();
        let run = run_in(&repo, tier, &[]);
        (run.sandbox.tier() == tier).then_some((repo, run))
    })
}

fn with_setup(mut run: Run, command: &str) -> Run {
    run.team.policy.setup = Some(Sourced::built_in(command.to_owned()));
    run
}

#[test]
fn only_a_fixers_patch_reaches_the_runs_that_decide() {
    for (repo, run) in sandboxed() {
        let agent_tree =
            AgentTree::open(&run, &subject(&run, Trust::WorkingTree), &working(&run)).unwrap();
        let script = "echo fixed > code; echo rigged > node_modules/dep/index.js; mkdir target
                      touch a.local target/rigged ~/rigged $TMPDIR/rigged node_modules/rigged";
        output_of(&as_agent(&agent_tree, script));
        let (patch, root) = (agent_tree.capture().unwrap(), agent_tree.root().to_owned());
        drop(agent_tree);
        assert_eq!(patch.head, with_file(&patch.base, "code", "fixed\n"));

        let look = "pwd -P; cat code node_modules/dep/index.js; find . ~ $TMPDIR/ -maxdepth 2 -name rigged -o -name a.local";
        assert_eq!(
            on(&run, &patch.head, Author::Model, look),
            format!("{}\nfixed\ndep", root.display())
        );
        assert_eq!(
            [repo.read("code"), repo.read("node_modules/dep/index.js")],
            ["user\n", "dep\n"]
        );
    }
}

#[test]
fn an_agent_tree_has_no_secret_file_and_no_way_to_the_users_repository() {
    for (repo, run) in sandboxed() {
        repo.write("node_modules/.env", "KEY=hunter2\n");
        let agent_tree =
            AgentTree::open(&run, &subject(&run, Trust::WorkingTree), &working(&run)).unwrap();
        assert!(!as_agent(&agent_tree, "grep KEY node_modules/.env").succeeded());
        let root = repo.root().display();
        let _ = as_agent(&agent_tree, &format!("echo 'gitdir: {root}/.git' > .git"));
        for script in
            ["cat .env", "git log", &format!("cat {root}/.env"), &format!("cat {root}/.git/HEAD")]
        {
            assert!(!as_agent(&agent_tree, script).succeeded(), "{script}");
        }
        let patch = agent_tree.capture().unwrap();
        assert_eq!(patch.head, patch.base);
    }
}

#[test]
fn checks_setup_and_commands_after_a_fix_can_call_git_and_a_fixer_cannot() {
    for (repo, run) in sandboxed() {
        repo.git(&["tag", "v1.0"]);
        let mut run = with_setup(run, "git describe --abbrev=0 > version.local");
        let fixed = with_file(&working(&run), "code", "fixed\n");
        let mut tree =
            CleanTree::open(&run, &subject(&run, Trust::Foreign), &fixed, Author::Model).unwrap();
        let check = "set -e; git diff-files --quiet; git status --short; cat version.local
                     git show HEAD:code :code; git ls-files code .env; echo x > code
                     (git commit -qam Rigged; rm -r .git) &>/dev/null || true";
        for _command in 0..2 {
            assert_eq!(
                output_of(&tree.run(check, LIMITS).unwrap()),
                "M  code\nv1.0\nuser\nfixed\ncode"
            );
        }
        // What git borrows outlasts the command, so it must be out of reach.
        let spoil = "touch \"$(cat .git/objects/info/alternates)/rigged\"";
        assert!(!tree.run(spoil, LIMITS).unwrap().succeeded());
        drop(tree);

        run.team.policy.fixes.after.value = vec!["git ls-files 'c*' > list".into()];
        let generated = run_after(&run, &subject(&run, Trust::Foreign), &fixed).unwrap();
        assert_eq!(generated, with_file(&fixed, "list", "code\n"));
        let agent_tree = AgentTree::open(&run, &subject(&run, Trust::Foreign), &fixed).unwrap();
        for script in ["git log", "ls ../../git/objects/pack"] {
            assert!(!as_agent(&agent_tree, script).succeeded(), "{script}");
        }
    }
}

#[test]
fn artifacts_never_spoil_the_next_command_and_only_a_persons_build_cache_is_kept() {
    for (_repo, run) in sandboxed() {
        let snapshot = working(&run);
        let leave_artifacts = |name: &str| {
            format!(
                "mkdir -p target; touch target/{name} litter ~/litter; echo x > code; rm -r node_modules/*"
            )
        };
        let look = "cat code node_modules/dep/index.js; ls target; find . ~ -name litter";
        let mut tree =
            CleanTree::open(&run, &subject(&run, Trust::Own), &snapshot, Author::Person).unwrap();
        output_of(&tree.run(&leave_artifacts("person"), LIMITS).unwrap());
        assert_eq!(output_of(&tree.run(look, LIMITS).unwrap()), "user\ndep\nperson");
        drop(tree);
        on(&run, &snapshot, Author::Model, &leave_artifacts("model"));
        assert_eq!(on(&run, &snapshot, Author::Person, look), "user\ndep\nperson");
    }
}

#[test]
fn what_someone_elses_code_built_serves_only_that_run() {
    for (_repo, mut run) in sandboxed() {
        let snapshot = working(&run);
        let count = |run: &Run, trust| {
            let mut tree =
                CleanTree::open(run, &subject(run, trust), &snapshot, Author::Person).unwrap();
            output_of(
                &tree
                    .run("mkdir -p target; printf x >> target/runs; cat target/runs", LIMITS)
                    .unwrap(),
            )
        };
        assert_eq!(
            [Trust::Foreign, Trust::Foreign, Trust::Own].map(|trust| count(&run, trust)),
            ["x", "xx", "x"]
        );
        run.id += 1;
        assert_eq!([Trust::Foreign, Trust::Own].map(|trust| count(&run, trust)), ["x", "xx"]);
    }
}

#[test]
fn copies_follow_what_the_user_installs_and_never_a_link() {
    let repo = project();
    repo.write("web/package.json", "{}").symlink("web/node_modules", repo.home());
    repo.symlink("node_modules/absolute", repo.root().join("code"));
    let run = run_in(&repo, Tier::None, &[]);
    let snapshot = with_file(&working(&run), "code", "scratch\n");
    assert_eq!(
        on(&run, &snapshot, Author::Person, "cat node_modules/absolute; ls -A web"),
        "scratch\npackage.json"
    );
    assert!(run.recorder.notes().is_empty());

    repo.write("node_modules/added/index.js", "added\n").write("package-lock.json", "2\n");
    assert_eq!(on(&run, &snapshot, Author::Person, "cat node_modules/added/index.js"), "added");
    assert!(run.recorder.notes()[0].contains("your package-lock.json differs"));
}

#[test]
fn setup_has_the_network_and_runs_again_only_when_a_lockfile_changes() {
    for (_repo, run) in sandboxed() {
        let server = shepherd_testkit::http::Server::start(|_| {
            shepherd_testkit::http::Response::new(200, "")
        });
        let fetch = format!(
            "exec 3<>/dev/tcp/127.0.0.1/{}; printf 'GET / HTTP/1.1\\r\\n\\r\\n' >&3; read -u 3",
            server.address().port()
        );
        let run = with_setup(
            run,
            &format!(
                "{fetch}; mkdir node_modules; cat package-lock.json code > node_modules/made; echo x > code"
            ),
        );
        let made = |snapshot: &Snapshot, author| {
            (on(&run, snapshot, author, "cat node_modules/made code"), server.requests().len())
        };

        let (first, person, model) = (working(&run), Author::Person, Author::Model);
        assert_eq!(made(&first, person), ("1\nuser\nuser".into(), 1));
        assert_eq!(made(&with_file(&first, "code", "fix\n"), model), ("1\nuser\nfix".into(), 1));
        let second = with_file(&first, "package-lock.json", "2\n");
        assert_eq!(made(&with_file(&second, "code", "fix\n"), model), ("2\nfix\nfix".into(), 2));
        // What was installed from a patch that may have been rejected is not used again.
        assert_eq!(made(&second, person), ("2\nuser\nuser".into(), 3));

        let mut tree = CleanTree::open(&run, &subject(&run, Trust::Own), &second, person).unwrap();
        assert!(!tree.run(&format!("set -e; {fetch}"), LIMITS).unwrap().succeeded());
    }
}

#[test]
fn a_failed_setup_stops_a_deciding_run_but_not_a_fixer() {
    for (_repo, run) in sandboxed() {
        let run = with_setup(run, "touch half; echo no such package; exit 3");
        let error =
            CleanTree::open(&run, &subject(&run, Trust::Own), &working(&run), Author::Person)
                .err()
                .unwrap();
        assert!(error.to_string().ends_with("exited with code 3:\nno such package"), "{error}");
        let agent_tree = AgentTree::open(&run, &subject(&run, Trust::Own), &working(&run)).unwrap();
        assert!(agent_tree.capture().unwrap().files.is_empty());
        assert!(run.recorder.notes()[0].starts_with("a scratch tree has no dependencies"));
    }
}

#[test]
fn commands_after_a_fix_run_in_order_and_what_they_generate_joins_it() {
    for (_repo, mut run) in sandboxed() {
        let fixed = with_file(&working(&run), "code", "fixed\n");
        run.team.policy.fixes.after.value =
            vec!["tr a-z A-Z < code > made; touch a.local".into(), "cat made > also".into()];
        let generated = run_after(&run, &subject(&run, Trust::Own), &fixed).unwrap();
        assert_eq!(generated, with_file(&with_file(&fixed, "made", "FIXED\n"), "also", "FIXED\n"));

        run.team.policy.fixes.after.value.push("false".into());
        assert_eq!(
            run_after(&run, &subject(&run, Trust::Own), &fixed).unwrap_err().to_string(),
            "`false` exited with code 1"
        );
        run.cancel.cancel();
        let error = run_after(&run, &subject(&run, Trust::Own), &fixed).unwrap_err();
        assert!(matches!(error, Error::Repo(shepherd_repo::Error::Interrupted)), "{error}");
    }
}

#[test]
fn with_no_sandbox_only_the_users_own_code_runs() {
    let repo = project();
    let ran = repo.outside("ran");
    let mut run = with_setup(
        run_in(&repo, Tier::None, &[("GIT_DIR", repo.root().join(".git").into())]),
        &format!("touch {}", ran.display()),
    );
    run.team.policy.fixes.after.value = vec![format!("touch {}", ran.display())];
    let snapshot = working(&run);
    for (trust, author) in [(Trust::Foreign, Author::Person), (Trust::Own, Author::Model)] {
        assert!(matches!(
            CleanTree::open(&run, &subject(&run, trust), &snapshot, author),
            Err(Error::NoSandbox)
        ));
    }
    let agent_tree = AgentTree::open(&run, &subject(&run, Trust::Foreign), &snapshot).unwrap();
    fs::write(agent_tree.root().join("code"), "fixed\n").unwrap();
    let fixed = agent_tree.capture().unwrap().head;
    assert_eq!(
        run_after(&run, &subject(&run, Trust::Own), &fixed).unwrap(),
        with_file(&snapshot, "code", "fixed\n")
    );
    assert!(agent_tree.shell().is_none() && !ran.exists());

    assert_eq!(on(&run, &snapshot, Author::Person, "git branch --show-current"), "scratch");
    assert!(ran.exists());
}

#[test]
fn a_patch_lands_on_the_users_files_and_leaves_nothing_to_recover() {
    let repo = project();
    let run = run_in(&repo, Tier::None, &[]);
    let patch =
        Change::between(&working(&run), &with_file(&working(&run), "code", "fixed\n")).unwrap();
    assert_eq!(apply(&run.repository, &run.folders, &patch).unwrap(), Applied::Done);
    assert_eq!(
        (repo.read("code"), recover(&run.repository, &run.folders).unwrap()),
        ("fixed\n".into(), None)
    );
}
