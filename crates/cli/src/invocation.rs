//! What every command starts from.

use std::sync::Arc;
use std::time::{Duration, Instant};

use shepherd_agent::Unread;
use shepherd_engine::base::{Event, Recorder};
use shepherd_engine::local::Findings;
use shepherd_engine::run::Run;
use shepherd_engine::runner::{AgentRunner, Dispatcher, HarnessRunner, PackageFinder};
use shepherd_model::{Budget, Cancel, Limits};
use shepherd_repo::Repository;
use shepherd_secrets::is_credential_variable;

use crate::checkout::Checkout;
use crate::environment::Environment;
use crate::failure::Failure;
use crate::harnesses;
use crate::models::{ModelFlags, Models};
use crate::user_config::UserConfig;

pub(crate) type View = Arc<dyn Fn(&Event) + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Invocation {
    pub(crate) environment: Environment,
    pub(crate) config: UserConfig,
    pub(crate) models: Models,
}

impl Invocation {
    pub(crate) fn new(flags: &ModelFlags) -> Result<Self, Failure> {
        let environment = Environment::read()?;
        let config = UserConfig::load(&environment)?;
        let models = Models::new(flags, &config, &environment)?;
        Ok(Self { environment, config, models })
    }

    pub(crate) fn repository(&self) -> Result<Repository, Failure> {
        Ok(Repository::discover(&self.environment.cwd, &self.environment.variables)?)
    }

    /// What this machine knows of the repository's findings.
    pub(crate) fn findings(&self) -> Result<Findings, Failure> {
        let masker = Arc::new(self.models.masker(&self.environment));
        Ok(Findings::open(&self.environment.folders(), &self.repository()?, masker)?)
    }

    /// The user's environment without its credentials, for commands outside the sandbox.
    pub(crate) fn plain_environment(&self) -> shepherd_exec::Environment {
        let keys = self.models.providers.key_variables();
        let mut variables = self.environment.variables.clone();
        variables.retain(|(_, value)| {
            self.models.forge_tokens.iter().all(|token| value != token.as_str())
        });
        variables.retain(|(name, _)| {
            let name = name.to_string_lossy();
            !is_credential_variable(&name) && !keys.iter().any(|key| *key == name)
        });
        variables
    }

    /// Assembles a run of the engine. Its budget's clock starts now.
    pub(crate) fn start_run(&self, checkout: Checkout, cancel: &Cancel, view: View) -> Run {
        let Self { environment, models, .. } = self;
        let Checkout { repository, position, team, policy_files, notes, default_branch } = checkout;
        let recorder = Arc::new(Recorder::new(view));
        notes.into_iter().for_each(|note| recorder.note(note));

        let allowed = &team.policy.budget;
        let budget = Budget::new(Limits {
            usd: Some(models.flags.max_usd.unwrap_or(allowed.usd.value)),
            needs_prices: models.flags.max_usd.is_some(),
            tokens: Some(allowed.tokens.value),
            deadline: Instant::now()
                .checked_add(Duration::from_secs(allowed.minutes.value.saturating_mul(60))),
        });
        let masker = Arc::new(models.masker(environment));
        let runner = AgentRunner {
            providers: models.providers.clone(),
            repository: repository.clone(),
            rules: self.config.permission.clone(),
            budget: budget.clone(),
            cancel: cancel.clone(),
            masker: masker.clone(),
            packages: PackageFinder::new(self.plain_environment()),
        };
        let sandbox = Arc::new(environment.sandbox());
        let runner = HarnessRunner::new(runner, harnesses::setup(self, sandbox.clone()));
        Run {
            id: fastrand::u64(..),
            chosen_model: models.chosen.clone(),
            ladder: models.ladder(&team.policy),
            dispatcher: Dispatcher::new(Arc::new(runner), recorder.clone()),
            default_branch: Some(policy_files),
            default_branch_name: default_branch.name,
            sandbox,
            cancel: cancel.clone(),
            folders: environment.folders(),
            depth: team.policy.depth.value,
            unread: Unread::under(self.config.permission.clone()),
            skip_checks: false,
            rerun_checks: false,
            checks_seen: Default::default(),
            checkout_use: Default::default(),
            began_on: position,
            repository,
            team,
            recorder,
            masker,
            budget,
            plain_environment: self.plain_environment(),
        }
    }
}
