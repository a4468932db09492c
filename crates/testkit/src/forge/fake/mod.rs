//! A GitHub Enterprise Server on loopback: REST, the GraphQL operations that we send, and git.
//!
//! With `SHEPHERD_TEST_GITHUB_LOG` set to a folder, every API exchange is appended there for
//! `tools/github-schemas` to check.

mod gate;
mod graphql;
mod hosting;
mod rest;
mod reviews;
mod shapes;
mod site;
mod state;

use std::sync::{Arc, MutexGuard};

use serde_json::{Value, json};

use super::{Checkout, Files, TestForge, Who};
use crate::http::{Response, Server};
pub use gate::Fault;
use gate::Trigger;
use rest::RestRequest;
pub use site::Exchange;
use site::Site;
pub use state::{Barred, Note, Place};
use state::{Job, Run, State};

const REPO_NAME: &str = "widget";

/// One job of GitHub Actions.
#[derive(Debug, Clone)]
pub struct JobReport {
    pub workflow: String,
    pub name: String,
    /// Such as `success`, `failure`, `cancelled` or `action_required`; `None` while it runs.
    pub conclusion: Option<&'static str>,
    /// `None` once it has expired.
    pub log: Option<Vec<u8>>,
}

impl JobReport {
    /// A job of the workflow `CI`, in `.github/workflows/ci.yml`.
    pub fn new(name: &str, conclusion: Option<&'static str>, log: impl Into<Vec<u8>>) -> Self {
        Self { workflow: "CI".to_owned(), name: name.to_owned(), conclusion, log: Some(log.into()) }
    }
}

pub struct FakeGitHub {
    server: Server,
    /// Another origin, as GitHub's is.
    _log_store: Server,
    site: Arc<Site>,
    checkout: Checkout,
}

impl FakeGitHub {
    pub fn start() -> Self {
        let site = Arc::new(Site::default());
        let (front, store) = (Arc::clone(&site), Arc::clone(&site));
        let server = Server::start(move |request| front.serve(request));
        let log_store = Server::start(move |request| store.serve_log(request));
        let origin = {
            let mut state = site.state.lock().unwrap();
            (state.url, state.log_store_url) = (server.url(), log_store.url());
            state.hosting.origin()
        };
        let checkout = Checkout::founding(origin.to_str().unwrap());
        Self { server, _log_store: log_store, site, checkout }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.site.state.lock().unwrap()
    }

    /// Lets `push` write straight to the repository, so that no fault or other push gets in its way.
    fn receive(&self, who: Who, push: impl FnOnce(&str) -> String) -> String {
        assert!(state::may_write(who), "{who:?} may not push");
        let mut state = self.state();
        let commit = push(state.hosting.origin().to_str().unwrap());
        state.follow_pushes();
        commit
    }

    /// Runs git in the hosted repository, where it must succeed.
    pub fn git(&self, arguments: &[&str]) -> String {
        self.state().hosting.git(arguments)
    }

    /// Every comment and review as stored, oldest first.
    pub fn notes(&self) -> Vec<Note> {
        self.state().notes.clone()
    }

    /// From now on `interceptor` answers every request: to the API, for git and for a job's log.
    pub fn intercept(&self, interceptor: impl Fn(&Exchange) -> Response + Send + Sync + 'static) {
        assert!(
            self.site.interceptor.set(Box::new(interceptor)).is_ok(),
            "it is intercepted already"
        );
    }

    /// The API calls since the last time, such as `GraphQL Snapshot` or `POST pulls/1/reviews`.
    /// People's actions and git are not among them.
    pub fn take_calls(&self) -> Vec<String> {
        self.site.gate.take_calls()
    }

    /// Spoils the next call whose name, as [`Self::take_calls`] gives it, contains `matching`.
    /// Each further fault spoils one more call.
    pub fn fail(&self, matching: &str, fault: Fault) {
        self.site.gate.arm(matching, Trigger::Fault(fault));
    }

    /// Runs `action` just before the next matching call is served, to stage a race.
    pub fn before(&self, matching: &str, action: impl FnOnce() + Send + 'static) {
        self.site.gate.arm(matching, Trigger::Action(Box::new(action)));
    }

    /// Drops the faults and actions that no call has met.
    pub fn disarm(&self) {
        self.site.gate.disarm();
    }

    /// Reports jobs on `commit` as one workflow run, and returns the run's id.
    pub fn report_run(&self, commit: &str, jobs: Vec<JobReport>) -> u64 {
        let mut state = self.state();
        let run = state.small_id();
        for report in jobs {
            let id = state.small_id();
            state.jobs.push(Job { id, run, attempt: 1, commit: commit.to_owned(), report });
        }
        run
    }

    /// Reports a run that has no job, and so is absent from the commit's checks: one that is queued
    /// (`None`), that waits for approval (`action_required`), or that ended in `startup_failure`.
    pub fn report_jobless_run(
        &self,
        commit: &str,
        workflow: &str,
        conclusion: Option<&'static str>,
    ) {
        let mut state = self.state();
        let (id, commit, workflow) = (state.small_id(), commit.to_owned(), workflow.to_owned());
        state.jobless_runs.push(Run { id, commit, workflow, attempt: 1, conclusion });
    }

    /// As [`Self::report_jobless_run`], for the `push` event.
    pub fn report_push_run(&self, commit: &str, workflow: &str, conclusion: &'static str) {
        self.report_jobless_run(commit, workflow, Some(conclusion));
        let mut state = self.state();
        let id = state.jobless_runs.last().unwrap().id;
        state.push_runs.push(id);
    }

    /// Changes the branch that a pull request is to be merged into.
    pub fn retarget(&self, number: u64, base: &str) {
        let mut state = self.state();
        base.clone_into(&mut state.issues[number as usize - 1].pull.as_mut().unwrap().base_branch);
    }

    /// Replaces what is kept from the token of [`Who::Bot`].
    pub fn bar(&self, barred: &[Barred]) {
        self.state().barred = barred.to_vec();
    }

    /// Requires by a ruleset that the workflow at `path` passes.
    pub fn require_workflow(&self, path: &str) {
        self.state().required_workflows.push(path.to_owned());
    }

    /// Ends the jobs of `run` that are still running, as after a re-run.
    pub fn finish_run(&self, run: u64, conclusion: &'static str) {
        for job in self.state().jobs.iter_mut().filter(|job| job.run == run) {
            job.report.conclusion.get_or_insert(conclusion);
        }
    }

    /// Requires a check by a ruleset, where [`TestForge::require`] uses classic branch protection.
    pub fn require_by_ruleset(&self, check: &str) {
        self.state().required_by_ruleset.push(check.to_owned());
    }

    pub fn set_draft(&self, number: u64, draft: bool) {
        self.state().pull_mut(number).draft = draft;
    }

    /// While set, GitHub has not yet worked out whether the pull request can be merged.
    pub fn set_mergeability_unknown(&self, number: u64, unknown: bool) {
        self.state().pull_mut(number).mergeability_unknown = unknown;
    }
}

fn token_of(who: Who) -> String {
    format!("fake-token-of-{who:?}")
}

fn owner_of(token: &str) -> Option<Who> {
    state::EVERYONE.into_iter().find(|who| token_of(*who) == token)
}

impl TestForge for FakeGitHub {
    fn kind(&self) -> &'static str {
        "github"
    }

    fn base_url(&self) -> String {
        self.server.url()
    }

    fn repo_name(&self) -> &str {
        REPO_NAME
    }

    fn token(&self, who: Who) -> String {
        token_of(who)
    }

    fn checkout(&self) -> &Checkout {
        &self.checkout
    }

    fn api(&self, who: Who, method: &str, path: &str, body: Value) -> Value {
        let call = RestRequest { who, method, path, body: &body, page: 1, per_page: usize::MAX };
        let answer = rest::route(&mut self.state(), &call);
        answer.unwrap_or_else(|refusal| panic!("{method} {path}: {}", refusal.body)).body
    }

    fn push(&self, who: Who, branch: &str, message: &str, files: Files) -> String {
        self.receive(who, |origin| self.checkout.push(origin, who, branch, message, files))
    }

    fn force_push(&self, who: Who, branch: &str, files: Files) -> String {
        self.receive(who, |origin| self.checkout.amend(origin, who, branch, files))
    }

    fn tip(&self, name: &str) -> String {
        let origin = self.state().hosting.origin();
        self.checkout.tip(origin.to_str().unwrap(), name)
    }

    fn start_thread(&self, who: Who, number: u64, path: &str, line: u32, text: &str) -> u64 {
        let comments = [json!({ "path": path, "line": line, "body": text })];
        let review = json!({ "event": "COMMENT", "body": "Notes", "comments": comments });
        self.api(who, "POST", &format!("pulls/{number}/reviews"), review);
        self.state().threads.last().unwrap().id
    }

    fn start_draft(&self, who: Who, number: u64, path: &str, line: u32, text: &str) {
        let comments = [json!({ "path": path, "line": line, "body": text })];
        self.api(who, "POST", &format!("pulls/{number}/reviews"), json!({ "comments": comments }));
    }

    fn reply(&self, who: Who, number: u64, thread: u64, text: &str) {
        let path = format!("pulls/{number}/comments/{thread}/replies");
        self.api(who, "POST", &path, json!({ "body": text }));
    }

    fn resolve(&self, who: Who, thread: u64) {
        let resolved = graphql::resolve(&mut self.state(), who, thread);
        resolved.unwrap_or_else(|refusal| panic!("resolve: {}", refusal.body));
    }

    fn approve(&self, who: Who, number: u64) {
        self.api(who, "POST", &format!("pulls/{number}/reviews"), json!({ "event": "APPROVE" }));
    }

    fn require(&self, checks: &[&str], up_to_date: bool) {
        let mut state = self.state();
        state.required = checks.iter().map(|&name| name.to_owned()).collect();
        state.requires_up_to_date = up_to_date;
    }

    fn merge(&self, number: u64) -> String {
        self.state().merge(number)
    }
}
