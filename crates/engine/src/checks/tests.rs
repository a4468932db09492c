//! Where checks run, for each level of trust and each sandbox.

use std::sync::Arc;
use std::time::Instant;

use shepherd_code::sources::Sources;
use shepherd_exec::Tier;
use shepherd_ledger::CheckStatus;
use shepherd_model::{Budget, Limits};
use shepherd_policy::{Check, Sourced};
use shepherd_repo::{Change, Repository};
use shepherd_testkit::repo::TestRepo;
use shepherd_toolchain::State;
use shepherd_toolchain::plan::Planned;

use crate::base::Trust;
use crate::checks;
use crate::run::{Run, Subject};
use crate::scratch::tests::{self as scratch_tests, run_in};
use crate::scratch::{AgentTree, Author};

/// A repository whose `state` goes from "old" to "new" in the change, and is "disk" on disk.
fn setting(tier: Tier, commands: &[&str]) -> (TestRepo, Run, Change) {
    let repo = TestRepo::with_files(&[("state", "old")]);
    let mut run = run_in(&repo, tier, &[]);
    let [base, head, _] = ["old", "new", "disk"].map(|state| {
        repo.write("state", state);
        run.repository.working_snapshot().unwrap().0
    });
    for (index, command) in commands.iter().enumerate() {
        run.team.policy.checks.insert(index.to_string(), Sourced::built_in(Check::new(*command)));
    }
    (repo, run, Change::between(&base, &head).unwrap())
}

fn review(run: &Run, change: Change, trust: Trust) -> (Vec<CheckStatus>, usize) {
    let change = Arc::new(change);
    let sources = Sources::new(change.clone(), run.masker.clone());
    let subject = Subject::new(change, trust);
    let (results, findings) =
        checks::review(run, &subject, &sources, &checks::Bulletin::new()).unwrap();
    (results.into_iter().map(|result| result.status).collect(), findings.len())
}

#[test]
fn a_local_change_runs_in_place_and_a_pull_request_on_its_own_snapshot() {
    for tier in [Tier::Full, Tier::Landlock, Tier::None] {
        for (trust, state) in
            [(Trust::WorkingTree, "disk"), (Trust::Own, "new"), (Trust::Foreign, "new")]
        {
            let (repo, run, change) = setting(tier, &[&format!("touch ran; grep {state} state")]);
            let (statuses, _) = review(&run, change, trust);
            if trust == Trust::Foreign && run.sandbox.tier() == Tier::None {
                assert!(
                    matches!(&statuses[0], CheckStatus::CouldNotRun(why) if why.contains("sandbox"))
                );
            } else {
                assert_eq!(statuses, [CheckStatus::Passed], "{tier} {trust:?}");
            }
            assert_eq!(repo.root().join("ran").exists(), trust == Trust::WorkingTree);
        }
    }
}

#[test]
fn a_check_in_place_reaches_neither_the_users_settings_nor_gits() {
    for tier in [Tier::Full, Tier::Landlock] {
        let script = "echo '[alias]' >> .git/config || true; ! cat ../home/.config/config.json";
        let (repo, run, change) = setting(tier, &[script]);
        if run.sandbox.tier() == Tier::None {
            continue;
        }
        repo.write(run.folders.config.join("config.json"), "{}");
        assert_eq!(review(&run, change, Trust::WorkingTree).0, [CheckStatus::Passed]);
        assert!(!repo.read(".git/config").contains("[alias]"));
        let was_undone = run.recorder.notes().iter().any(|note| note.contains("undone"));
        assert_eq!(was_undone, run.sandbox.tier() == Tier::Landlock);
    }
}

#[test]
fn nothing_starts_once_the_runs_time_is_up() {
    let (repo, mut run, change) = setting(Tier::Full, &["touch ran"]);
    run.budget = Budget::new(Limits { deadline: Some(Instant::now()), ..Limits::default() });
    let (statuses, _) = review(&run, change, Trust::WorkingTree);
    assert!(
        matches!(&statuses[0], CheckStatus::CouldNotRun(why) if why.contains("budget.minutes"))
    );
    assert!(!repo.root().join("ran").exists());
}

#[test]
fn a_models_command_runs_on_the_snapshot_and_only_in_a_sandbox() {
    for tier in [Tier::Full, Tier::None] {
        let (_repo, run, patch) = setting(tier, &[]);
        let states = [&patch.base, &patch.head].map(|files| {
            checks::run_command(
                &run,
                &scratch_tests::subject(&run, Trust::Own),
                files,
                "grep new state",
            )
            .unwrap()
            .state
        });
        if run.sandbox.tier() == Tier::None {
            assert!(matches!(states, [State::CouldNotRun(_), State::CouldNotRun(_)]));
        } else {
            assert!(matches!(states, [State::Failed(_), State::Passed]));
        }
    }
}

#[test]
fn an_inferred_check_that_gets_no_scratch_tree_keeps_the_review_unfinished() {
    let (repo, change) = change(&[("go.mod", "module m\n")], &[("a.go", "package m\n")]);
    let mut run = run_in(&repo, Tier::Full, &[]);
    run.default_branch = Some(change.base.clone());
    repo.write(run.folders.cache.join("trees"), "a file where a folder belongs");
    let change = Arc::new(change);
    let sources = Sources::new(change.clone(), run.masker.clone());
    let subject = Subject::new(change, Trust::Own);
    let (results, _) = checks::review(&run, &subject, &sources, &checks::Bulletin::new()).unwrap();
    let [vet] = results.as_slice() else { panic!("{results:?}") };
    assert!(matches!(&vet.status, CheckStatus::CouldNotRun(why) if why.contains("trees")));
    assert!(vet.required);
}

#[test]
fn a_command_that_the_system_will_not_start_is_a_failure_of_ours_wherever_it_runs() {
    let too_long = format!("true #{}", "-".repeat(1 << 20));
    for tier in [Tier::Full, Tier::Landlock, Tier::None] {
        let (_repo, mut run, change) = setting(tier, &[&too_long]);
        let planned = shepherd_toolchain::plan::plan(&run.team.policy, None, &change).unwrap();
        assert!(checks::InPlace::of(&run).run(&planned[0]).is_err(), "{tier}");
        let subject = Subject::new(Arc::new(change.clone()), Trust::Own);
        let measure = |run: &Run, planned: &[Planned]| {
            checks::measure(run, &subject, planned, &change.head, Author::Person)
        };
        assert!(measure(&run, &planned).is_err(), "{tier}");
        run.team.policy.setup = Some(Sourced::built_in(too_long.clone()));
        assert!(
            measure(&run, &[Planned::running(&run.team.policy, "", "true")]).is_err(),
            "{tier}"
        );
    }
}

/// The change that writing `edits` makes to `files`. The repository must outlive it.
fn change(files: &[(&str, &str)], edits: &[(&str, &str)]) -> (TestRepo, Change) {
    let repo = TestRepo::with_files(files);
    let base = repo.head();
    for (path, content) in edits {
        repo.write(path, content);
    }
    let head = repo.commit("Change");
    let repository = Repository::discover(repo.root(), &repo.environment()).unwrap();
    let snapshot = |id| repository.snapshot(&repository.resolve(id).unwrap()).unwrap();
    let change = Change::between(&snapshot(&base), &snapshot(&head)).unwrap();
    (repo, change)
}

#[test]
fn a_runners_shell_and_its_proof_get_the_tools_variables_time_and_network_of_the_test_check() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let port = server.local_addr().unwrap().port();
    let script =
        format!("housetool; if (: > /dev/tcp/127.0.0.1/{port}) 2> /dev/null; then echo online; fi");
    for (repo, mut run) in
        scratch_tests::sandboxed().filter(|(_, run)| run.sandbox.tier() != Tier::MacOs)
    {
        repo.write(".git/info/exclude", ".venv\n").write(".venv/pyvenv.cfg", "");
        repo.write(".venv/bin/housetool", "#!/bin/sh\necho $MODE\n");
        assert!(
            repo.command("chmod").args(["+x", ".venv/bin/housetool"]).status().unwrap().success()
        );
        let timeout = std::time::Duration::from_secs(900);
        let check = Check { network: true, timeout, ..Check::new("MODE='on trial' make test") };
        run.team.policy.checks.insert("all".to_owned(), Sourced::built_in(check));
        // With checks skipped, a stranger's code would not otherwise have had the network.
        run.skip_checks = true;
        for (trust, said) in [(Trust::Own, "on trial\nonline"), (Trust::Foreign, "on trial")] {
            let (subject, files) =
                (scratch_tests::subject(&run, trust), scratch_tests::working(&run));
            let tree = AgentTree::open(&run, &subject, &files).unwrap();
            assert_eq!(scratch_tests::output_of(&scratch_tests::as_agent(&tree, &script)), said);
            assert_eq!(tree.shell().unwrap().test_time, timeout);
            let proof = checks::run_command(&run, &subject, &files, &script).unwrap();
            assert_eq!(proof.output.trim(), said);
        }
    }
}

#[test]
fn no_tier_lets_a_check_read_a_secret_file_or_a_login() {
    for tier in [Tier::Full, Tier::Landlock] {
        let command = "! cat .env .npmrc | grep -q hunter22";
        let (repo, run, change) = setting(tier, &[command]);
        repo.write(".git/info/exclude", ".env\n.npmrc\n").write(".env", "A=hunter22\n");
        repo.write(".npmrc", "fund=false\n//host.test/:_password=hunter22\n");
        assert_eq!(review(&run, change, Trust::WorkingTree).0, [CheckStatus::Passed], "{tier}");
    }
}
