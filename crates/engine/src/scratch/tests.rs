//! A run with no models, and ways to play a runner or a check in its trees.

mod real_toolchains;
mod trees;

use std::ffi::OsString;
use std::sync::Arc;

use shepherd_exec::{Command, Host, Sandbox, Tier, own_launcher};
use shepherd_model::{Budget, Cancel};
use shepherd_policy::Sourced;
use shepherd_repo::Edit;
use shepherd_secrets::Masker;
use shepherd_testkit::repo::TestRepo;

pub(crate) use self::trees::sandboxed;
use super::*;
use crate::base::Recorder;
use crate::runner::{self, Dispatcher, Form, Job, Progress, Runner};

shepherd_exec::launcher_in_tests!();

const LIMITS: Limits =
    Limits { timeout: Duration::from_secs(120), network: false, output_limit: 10_000 };

struct NoModels;

impl Runner for NoModels {
    fn context_window(&self, _: &str) -> std::result::Result<u64, String> {
        Err("no model".into())
    }

    fn run(
        &self,
        _: &Job,
        _: Form,
        _: &str,
        _: Arc<dyn Fn(Progress) + Send + Sync>,
    ) -> runner::Ending {
        runner::Ending::Unavailable("no model".into())
    }
}

/// A run in `repo` by a user who has these further variables set.
pub(crate) fn run_in(repo: &TestRepo, tier: Tier, variables: &[(&str, OsString)]) -> Run {
    let mut env = repo.environment();
    env.extend(variables.iter().map(|(name, value)| (name.into(), value.clone())));
    let [config, cache, state] = [".config", ".cache", ".state"].map(|name| repo.home().join(name));
    let host = Host {
        launcher: own_launcher(),
        home: repo.home(),
        cache: cache.clone(),
        env: env.clone(),
        tools: shepherd_toolchain::tools(),
    };
    let recorder = Arc::new(Recorder::new(Arc::new(|_| {})));
    Run {
        id: 1,
        repository: Repository::discover(repo.root(), &env).unwrap(),
        began_on: shepherd_repo::Position::Branch("main".to_owned()),
        team: Default::default(),
        default_branch: None,
        default_branch_name: "main".to_owned(),
        ladder: None,
        chosen_model: None,
        dispatcher: Dispatcher::new(Arc::new(NoModels), recorder.clone()),
        recorder,
        masker: Arc::new(Masker::default()),
        sandbox: Arc::new(Sandbox::new(host).capped_at(tier)),
        budget: Budget::unlimited(),
        cancel: Cancel::new(),
        folders: Folders { config, cache, state },
        plain_environment: env,
        depth: shepherd_policy::Depth::Standard,
        unread: shepherd_agent::Unread::under(Default::default()),
        skip_checks: false,
        rerun_checks: false,
        checks_seen: Default::default(),
        checkout_use: Default::default(),
    }
}

pub(crate) fn working(run: &Run) -> Snapshot {
    run.repository.working_snapshot().unwrap().0
}

/// A change that adds the user's files to nothing.
pub(crate) fn subject(run: &Run, trust: Trust) -> Subject {
    let change = Change::between(&run.repository.empty_snapshot(), &working(run));
    Subject::new(change.unwrap().into(), trust)
}

fn with_file(snapshot: &Snapshot, path: &str, content: &str) -> Snapshot {
    snapshot.edited([Edit::Write(path.parse().unwrap(), content.into())]).unwrap()
}

pub(crate) fn output_of(outcome: &Outcome) -> String {
    assert!(outcome.succeeded(), "{}: {}", outcome.ending, outcome.output.text());
    outcome.output.text().trim().to_owned()
}

/// What `command` prints on exactly `snapshot`. It must succeed.
fn on(run: &Run, snapshot: &Snapshot, author: Author, command: &str) -> String {
    output_of(
        &CleanTree::open(run, &subject(run, Trust::Own), snapshot, author)
            .unwrap()
            .run(command, LIMITS)
            .unwrap(),
    )
}

/// Plays a runner with a shell.
pub(crate) fn as_agent(agent_tree: &AgentTree, script: &str) -> Outcome {
    let shell = agent_tree.shell().unwrap();
    shell
        .sandbox
        .run(&Command::shell(script, agent_tree.root()).envs(shell.env), &shell.confinement)
}
