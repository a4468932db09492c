//! The repository that the user stands in, and the policy that governs it.

use std::time::Duration;

use shepherd_engine::{local, scratch};
use shepherd_model::Cancel;
use shepherd_repo::{
    Base, Change, DefaultBranch, Freshness, Network, Position, Repository, Snapshot,
};
use shepherd_team::{self as team, Places, TeamPolicy};

use crate::commands::policy::working_files;
use crate::environment::Environment;
use crate::failure::Failure;
use crate::invocation::Invocation;

/// After this long a remote counts as offline, and the last fetched commit is used.
pub(crate) const FETCH_TIMEOUT: Duration = Duration::from_secs(20);

/// Which policy to read.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum PolicyFrom {
    /// The default branch, fetched first.
    DefaultBranch,
    /// The default branch as it was last fetched.
    LastFetch,
    WorkingTree,
}

#[derive(Clone)]
pub(crate) struct Checkout {
    pub(crate) repository: Repository,
    pub(crate) position: Position,
    pub(crate) default_branch: DefaultBranch,
    /// The tree that the policy and instruction files come from.
    pub(crate) policy_files: Snapshot,
    pub(crate) team: TeamPolicy,
    /// What the user should know about how this was read.
    pub(crate) notes: Vec<String>,
}

impl Checkout {
    pub(crate) fn open(
        invocation: &Invocation,
        from: PolicyFrom,
        cancel: &Cancel,
    ) -> Result<Self, Failure> {
        let repository = invocation.repository()?;
        // A run that was killed may have left a fix half written.
        let recovered = scratch::recover(&repository, &invocation.environment.folders())?;
        let network = Network { timeout: FETCH_TIMEOUT, should_stop: &|| cancel.is_cancelled() };
        let default_branch =
            repository.default_branch(Some(&network).filter(|_| from != PolicyFrom::LastFetch))?;
        let mut checkout = Self::at(invocation, repository, default_branch, from, cancel)?;
        checkout.notes.extend(recovered.map(|recovery| recovery.to_string()));
        Ok(checkout)
    }

    /// With a default branch that the caller has found.
    pub(crate) fn at(
        invocation: &Invocation,
        repository: Repository,
        default_branch: DefaultBranch,
        from: PolicyFrom,
        cancel: &Cancel,
    ) -> Result<Self, Failure> {
        let network = Network { timeout: FETCH_TIMEOUT, should_stop: &|| cancel.is_cancelled() };
        let policy_files = match (&default_branch.commit, from) {
            (_, PolicyFrom::WorkingTree) => working_files(&repository)?,
            (Some(commit), _) => repository.snapshot(commit)?,
            (None, _) => repository.empty_snapshot(),
        };
        let team =
            team::load(&policy_files, &places(&repository, &invocation.environment, network))?;

        let position = repository.position()?;
        let checkout =
            Self { repository, position, default_branch, policy_files, team, notes: Vec::new() };
        let DefaultBranch { name, freshness, .. } = &checkout.default_branch;
        let mut notes = Vec::new();
        if let Freshness::Offline { reason } = freshness {
            notes.push(format!("offline, so {name} is used as it was last fetched ({reason})"));
        }
        if from == PolicyFrom::WorkingTree {
            notes.push(
                "the policy is the working tree's (--working-tree), so nothing is posted"
                    .to_owned(),
            );
        } else if let Some(file) = checkout.edited_policy_files().first() {
            notes.push(format!(
                "{file} differs from {name}, whose policy applies; try yours with --working-tree"
            ));
        }
        notes.extend(checkout.team.warnings.iter().map(ToString::to_string));
        Ok(Self { notes, ..checkout })
    }

    /// The policy files that the user has edited, as opposed to those that their branch is only behind on.
    pub(crate) fn edited_policy_files(&self) -> Vec<String> {
        let Self { repository, default_branch, team, .. } = self;
        let mut differing = team.edited_files(&self.policy_files, repository.root());
        let fork = || {
            let head = repository.head().ok()??;
            let base = repository.merge_base(default_branch.commit.as_ref()?, &head).ok()?;
            repository.snapshot(&base).ok()
        };
        if let Some(fork) = (!differing.is_empty()).then(fork).flatten() {
            let since_fork = team.edited_files(&fork, repository.root());
            differing.retain(|file| since_fork.contains(file));
        }
        differing
    }

    /// The local change: everything since the merge base with `base`, or with the branch that it
    /// was cut from.
    pub(crate) fn capture(&self, base: Option<&str>) -> Result<Change, Failure> {
        let Self { repository, default_branch, team, .. } = self;
        let parent = if base.is_none() { repository.parent_branch(default_branch)? } else { None };
        let base = base.map(Base::Revision).or(parent.as_ref().map(Base::Parent));
        Ok(local::capture(repository, base.unwrap_or(Base::Default(default_branch)), team)?)
    }
}

pub(crate) fn places<'a>(
    repository: &'a Repository,
    environment: &'a Environment,
    network: Network<'a>,
) -> Places<'a> {
    Places {
        repository,
        network,
        home: &environment.home,
        config_dir: &environment.config_dir,
        cache_dir: &environment.cache_dir,
    }
}
