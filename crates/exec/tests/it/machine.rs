//! A scratch home and workspace, with a sandbox of one tier.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use shepherd_exec::{Command, Confinement, Ending, Host, Outcome, Sandbox, Tier, own_launcher};
use tempfile::TempDir;

/// Stands for every credential: no command may ever print it.
pub(crate) const SECRET: &str = "hunter2";

pub(crate) struct Machine {
    _folder: TempDir,
    pub(crate) tier: Tier,
    pub(crate) root: PathBuf,
    pub(crate) host: Host,
    pub(crate) sandbox: Sandbox,
    pub(crate) confinement: Confinement,
}

/// A machine for each Linux tier that works here. `tiers::real_machine` fails if one does not.
pub(crate) fn each_tier() -> impl Iterator<Item = Machine> {
    [Tier::Full, Tier::Landlock].into_iter().filter_map(only)
}

pub(crate) fn only(tier: Tier) -> Option<Machine> {
    let machine = Machine::new(tier);
    let works = machine.sandbox.tier() == tier;
    println!("tier {tier}{}", if works { "" } else { " is not available: skipped" });
    works.then_some(machine)
}

impl Machine {
    pub(crate) fn new(tier: Tier) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let (home, workspace) = (root.join("home"), root.join("home/work"));
        fs::create_dir_all(&workspace).unwrap();
        let env = vec![
            ("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into()),
            ("HOME".into(), home.clone().into()),
            ("FORGE_TOKEN".into(), SECRET.into()),
        ];
        let host = Host {
            launcher: own_launcher(),
            cache: home.join(".cache/shepherd"),
            home,
            env,
            tools: shepherd_toolchain::tools(),
        };
        let sandbox = Sandbox::new(host.clone()).capped_at(tier);
        Self {
            _folder: folder,
            tier,
            root,
            host,
            sandbox,
            confinement: Confinement::new(workspace),
        }
    }

    /// Changes the user's environment.
    pub(crate) fn export(&mut self, name: &str, value: impl Into<std::ffi::OsString>) {
        self.host.env.push((name.into(), value.into()));
        self.sandbox = Sandbox::new(self.host.clone()).capped_at(self.tier);
    }

    /// A path in the workspace, or with `~/` in the home folder.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        name.strip_prefix("~/")
            .map_or_else(|| self.confinement.workspace.join(name), |name| self.host.home.join(name))
    }

    pub(crate) fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub(crate) fn command<'a>(&self, script: &str) -> Command<'a> {
        Command::shell(script, &self.confinement.workspace)
    }

    pub(crate) fn run(&self, script: &str) -> Outcome {
        self.sandbox.run(&self.command(script), &self.confinement)
    }

    /// The output of a sandboxed script that must succeed.
    #[track_caller]
    pub(crate) fn succeeds(&self, script: &str) -> String {
        output_of_success(script, &self.run(script))
    }

    /// Runs a script as the user, outside the sandbox.
    #[track_caller]
    pub(crate) fn as_user(&self, script: &str) -> String {
        output_of_success(
            script,
            &self.command(script).envs(self.host.env.clone()).run_unsandboxed(),
        )
    }

    #[track_caller]
    pub(crate) fn fails(&self, script: &str) {
        let outcome = self.run(script);
        assert!(matches!(outcome.ending, Ending::Exited(1..)), "`{script}` {}", outcome.ending);
    }

    /// Asserts that a script runs, and does not come by the secret.
    #[track_caller]
    pub(crate) fn learns_nothing(&self, script: &str) {
        let output = self.succeeds(&format!("{script}\ntrue"));
        assert!(!output.contains(SECRET), "`{script}` printed:\n{output}");
    }

    /// A command that runs one test of this binary, which the confinement may now read.
    pub(crate) fn own_test<'a>(&mut self, name: &str) -> Command<'a> {
        let binary = std::env::current_exe().unwrap();
        self.confinement.readable.push(binary.clone());
        Command::argv(
            [binary.as_path(), Path::new("--exact"), Path::new(name)],
            &self.confinement.workspace,
        )
    }
}

#[track_caller]
fn output_of_success(script: &str, outcome: &Outcome) -> String {
    assert!(outcome.succeeded(), "`{script}` {}:\n{}", outcome.ending, outcome.output.text());
    outcome.output.text()
}

#[track_caller]
pub(crate) fn eventually(what: &str, holds: impl Fn() -> bool) {
    let since = Instant::now();
    while !holds() {
        assert!(since.elapsed() < Duration::from_secs(30), "never happened: {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}
