//! Workflow runs and their jobs. GitHub and Gitea share this part of their REST APIs.

use std::collections::HashSet;
use std::io::Read;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::api::{Api, ApiCall, encode};
use crate::error::{if_found, if_visible};
use crate::{CheckState, Error, Forge, Kind, Result};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Run {
    pub id: u64,
    pub url: String,
    pub commit: String,
    /// The workflow file: its path on GitHub, its bare name on Gitea.
    pub workflow_file: String,
    pub state: CheckState,
    /// From 1. Higher means that it has been run again.
    pub attempt: u32,
    /// Of the latest attempt, cancelled ones included.
    pub failed_jobs: Vec<Job>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Job {
    pub id: u64,
    pub name: String,
    pub url: Option<String>,
    /// The name of the first step that failed.
    pub failed_step: Option<String>,
}

#[derive(Deserialize)]
struct WireRuns {
    #[serde(deserialize_with = "Option::deserialize")]
    workflow_runs: Option<Vec<WireRun>>,
}

#[derive(Deserialize)]
pub(crate) struct WireRun {
    pub(crate) id: u64,
    pub(crate) name: Option<String>,
    pub(crate) html_url: String,
    head_sha: String,
    path: String,
    pub(crate) event: String,
    status: Option<String>,
    conclusion: Option<String>,
    #[serde(default)]
    run_attempt: u32,
}

impl WireRun {
    /// Without the `@REF` that may follow it.
    pub(crate) fn workflow_file(&self) -> &str {
        self.path.split('@').next().unwrap_or_default()
    }

    pub(crate) fn state(&self) -> CheckState {
        match self.status.as_deref() {
            // GitHub uses the word both as a status and as a conclusion.
            Some("action_required") => CheckState::ActionRequired,
            _ => state(self.conclusion.as_deref()),
        }
    }
}

impl Api {
    fn runs(&self, query: &str) -> Result<Vec<WireRun>> {
        let items = |page: WireRuns| page.workflow_runs.unwrap_or_default();
        self.list_in(&format!("actions/runs{query}"), items)
    }

    /// The runs on `commit`, newest first, less those that a later run replaced. A skipped run
    /// replaces none and comes last, and an unfinished one is never replaced.
    pub(crate) fn latest_runs(&self, commit: &str) -> Result<Vec<WireRun>> {
        let mut runs = self.runs(&format!("?head_sha={}", encode(commit)))?;
        runs.sort_by_key(|run| (run.state() == CheckState::Skipped, std::cmp::Reverse(run.id)));
        let mut seen = HashSet::new();
        runs.retain(|run| {
            run.head_sha == commit
                && (seen.insert((run.path.clone(), run.event.clone()))
                    || run.state() == CheckState::Pending)
        });
        Ok(runs)
    }
}

#[derive(Deserialize)]
struct WireJobs {
    #[serde(deserialize_with = "Option::deserialize")]
    jobs: Option<Vec<WireJob>>,
}

#[derive(Deserialize)]
struct WireJob {
    id: u64,
    name: String,
    html_url: Option<String>,
    conclusion: Option<String>,
    #[serde(default)]
    run_attempt: u32,
    steps: Option<Vec<WireStep>>,
}

#[derive(Deserialize)]
struct WireStep {
    name: String,
    conclusion: Option<String>,
}

fn state(conclusion: Option<&str>) -> CheckState {
    CheckState::from_word(conclusion.unwrap_or_default())
}

impl Forge {
    /// The run that [`crate::Target::Run`] names.
    pub fn run(&self, number: u64) -> Result<Run> {
        let path = format!("actions/runs/{number}");
        if self.repo().site.kind() == Kind::GitHub {
            return self.with_jobs(self.api.get(path)?);
        }
        // Gitea's URLs count runs within the repository, while its API goes by id.
        let run =
            self.api.runs("")?.into_iter().find(|run| run.html_url.ends_with(&format!("/{path}")));
        self.with_jobs(run.ok_or_else(|| Error::NotFound {
            call: format!("run {number} of {}", self.repo()),
            message: "no such run".to_owned(),
        })?)
    }

    /// The runs on `commit` that have failed jobs, less those that a later run replaced. A failing
    /// check need not be among them: other CI systems report only a status, and Gitea shows runs to
    /// the repository's owners alone.
    pub fn failed_runs(&self, commit: &str) -> Result<Vec<Run>> {
        let mut runs = if_visible(self.api.latest_runs(commit))?.unwrap_or_default();
        runs.retain(|run| run.state() != CheckState::Succeeded);
        let mut runs =
            runs.into_iter().map(|run| self.with_jobs(run)).collect::<Result<Vec<_>>>()?;
        runs.retain(|run| !run.failed_jobs.is_empty());
        Ok(runs)
    }

    /// The raw log as a stream, or `None` if it has expired or never existed.
    pub fn job_log(&self, job: &Job) -> Result<Option<impl Read + Send + use<>>> {
        if_found(self.api.download(&ApiCall::get(format!("actions/jobs/{}/logs", job.id))))
    }

    /// Starts the failed jobs of a finished run once more.
    pub fn rerun(&self, run: &Run) -> Result<()> {
        if !self.capabilities()?.reruns_jobs {
            return Err(Error::Unsupported("run a job again"));
        }
        let path = format!("actions/runs/{}", run.id);
        let verb = match self.repo().site.kind() {
            Kind::GitHub => "rerun-failed-jobs",
            Kind::Gitea => "rerun",
        };
        let landed = || {
            let now = self.with_jobs(self.api.get(&path)?)?;
            Ok((now.attempt > run.attempt || now.state != run.state).then_some(IgnoredAny))
        };
        self.api.create(&ApiCall::post(format!("{path}/{verb}"), json!({})), landed).map(drop)
    }

    fn with_jobs(&self, run: WireRun) -> Result<Run> {
        let path = format!("actions/runs/{}/jobs", run.id);
        let jobs = self.api.list_in(&path, |page: WireJobs| page.jobs.unwrap_or_default())?;
        let attempt = jobs.iter().map(|job| job.run_attempt).fold(run.run_attempt.max(1), u32::max);
        let failed = jobs.into_iter().filter(|job| state(job.conclusion.as_deref()).is_red());
        let failed_jobs = failed.map(|job| {
            let mut steps = job.steps.into_iter().flatten();
            let step = steps.find(|step| state(step.conclusion.as_deref()).is_red());
            let failed_step = step.map(|step| step.name);
            Job { id: job.id, name: job.name, url: job.html_url, failed_step }
        });
        Ok(Run {
            id: run.id,
            workflow_file: run.workflow_file().to_owned(),
            state: run.state(),
            url: run.html_url,
            commit: run.head_sha,
            attempt,
            failed_jobs: failed_jobs.collect(),
        })
    }
}
