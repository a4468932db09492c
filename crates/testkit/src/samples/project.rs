//! A sample as its developer has it: cloned, installed, and with a model to talk to.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::json;

use super::{Edit, Sample, roles};
use crate::model::{ModelServer, Wire};
use crate::repo::TestRepo;

const POLICY: &str = ".shepherd/config.yml";
/// Without them, the programs on `PATH` would look for themselves in the scratch home.
const MANAGERS: [(&str, &str); 2] = [("RUSTUP_HOME", ".rustup"), ("PYENV_ROOT", ".pyenv")];
/// By these, a package manager reaches its registry on this machine.
const FOR_DOWNLOADS: [&str; 9] = [
    "HTTPS_PROXY",
    "NODE_EXTRA_CA_CERTS",
    "NO_PROXY",
    "NPM_CONFIG_REGISTRY",
    "PIP_CERT",
    "PIP_INDEX_URL",
    "REQUESTS_CA_BUNDLE",
    "SSL_CERT_FILE",
    "UV_DEFAULT_INDEX",
];

pub struct Project {
    pub repo: TestRepo,
    pub sample: &'static Sample,
}

impl Project {
    /// On `main`, with its lockfiles committed.
    pub fn install(sample: &'static Sample) -> Self {
        let project = Self { repo: TestRepo::with_files(sample.files), sample };
        let mut install = project.command("bash");
        install.envs(std::env::vars().filter(|(name, _)| FOR_DOWNLOADS.contains(&name.as_str())));
        let output = install.args(["-ec", sample.install]).output().unwrap();
        let [out, err] = [&output.stdout, &output.stderr].map(|it| String::from_utf8_lossy(it));
        assert!(output.status.success(), "{}:\n{out}{err}", sample.install);
        project.repo.commit("Install");
        project
    }

    /// At the root, in the developer's environment.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = self.repo.command(program.as_ref());
        for (name, default) in MANAGERS {
            let in_home = || std::env::home_dir().unwrap().join(default);
            command.env(name, std::env::var_os(name).map_or_else(in_home, PathBuf::from));
        }
        command.stdin(Stdio::null());
        command
    }

    /// Commits the policy that `init` wrote, with fixes allowed and a ladder. Its reviews seek no
    /// test gaps, which would run the tests many times more.
    pub fn adopt_policy(&self) {
        let policy = self.repo.read(POLICY).replace("  mode: suggest", "  mode: local");
        self.repo
            .write(POLICY, policy + "ladder: [local/r0, local/r1]\ntest_gaps: {seconds: 0}\n")
            .commit("Add a policy");
    }

    /// Models that find the bug and write its test, and whose fixer hands in `patch`.
    pub fn use_models(&self, patch: Edit) -> ModelServer {
        let sample = self.sample;
        let server = ModelServer::start(move |request| roles::answer(sample, patch, request));
        let config =
            json!({"model": "local/r0", "providers": {"local": server.provider(Wire::Chat)}});
        self.repo.write(self.repo.home().join(".config/shepherd/config.json"), config.to_string());
        server
    }

    pub fn edit(&self, Edit { path, old, new }: Edit) {
        let before = if old.is_empty() { String::new() } else { self.repo.read(path) };
        assert!(before.contains(old), "{path} does not have {old:?}");
        self.repo.write(path, before.replacen(old, new, 1));
    }

    pub fn has(&self, edit: Edit) -> bool {
        self.repo.root().join(edit.path).exists() && self.repo.read(edit.path).contains(edit.new)
    }
}
