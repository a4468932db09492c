//! A fresh repository on a running `tools/real-forge`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{SystemTime, UNIX_EPOCH};
use std::{env, fs, process};

use serde_json::{Value, json};
use ureq::http::Request;

use super::{Checkout, TestForge, Who, id_of};
use crate::wait_until;

/// Every account's password, as `tools/real-forge` sets it.
const PASSWORD: &str = "local-only-password";

pub struct RealGitea {
    url: String,
    tokens: PathBuf,
    name: String,
    agent: ureq::Agent,
    checkout: OnceLock<Checkout>,
}

impl RealGitea {
    /// Uses the server at `SHEPHERD_TEST_GITEA_URL`, whose data is in `SHEPHERD_TEST_GITEA_DIR`.
    pub fn start() -> Self {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        let setting = |name| env::var(name).unwrap_or_else(|_| panic!("{name} is not set"));
        let second = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs();
        let config = ureq::Agent::config_builder().proxy(None).max_redirects(0);
        let gitea = Self {
            url: setting("SHEPHERD_TEST_GITEA_URL").trim_end_matches('/').to_owned(),
            tokens: setting("SHEPHERD_TEST_GITEA_DIR").into(),
            name: format!(
                "widget-{second}-{}-{}",
                process::id(),
                COUNT.fetch_add(1, Ordering::SeqCst)
            ),
            agent: config.http_status_as_error(false).build().new_agent(),
            checkout: OnceLock::new(),
        };
        let repository = json!({ "name": gitea.name, "default_branch": "main" });
        gitea.api(Who::Author, "POST", "/user/repos", repository);
        for who in [Who::Reviewer, Who::Bot] {
            let path = format!("collaborators/{}", who.login());
            gitea.api(Who::Author, "PUT", &path, json!({ "permission": "write" }));
        }
        gitea.checkout.get_or_init(|| Checkout::founding(&gitea.remote_as(Who::Author)));
        // Gitea digests pushes in the background.
        wait_until(|| gitea.get("")["empty"] == false);
        gitea
    }

    fn get(&self, path: &str) -> Value {
        self.api(Who::Author, "GET", path, Value::Null)
    }

    /// A path that starts with a slash is below the API's root.
    fn try_api(&self, who: Who, method: &str, path: &str, body: &Value) -> Result<Value, String> {
        let below = if path.starts_with('/') {
            String::new()
        } else {
            format!("/repos/author/{}/", self.name)
        };
        let url = format!("{}/api/v1{below}{path}", self.url);
        let request = Request::builder()
            .method(method)
            .uri(url.trim_end_matches('/'))
            .header("authorization", format!("token {}", self.token(who)))
            .header("content-type", "application/json")
            .body(if body.is_null() { String::new() } else { body.to_string() });
        let mut response = self.agent.run(request.unwrap()).expect("reach Gitea");
        let text = response.body_mut().read_to_string().unwrap();
        if !response.status().is_success() {
            return Err(format!("{method} {path}: {} {text}", response.status()));
        }
        Ok(serde_json::from_str(&text).unwrap_or_default())
    }

    fn inline_comment(&self, number: u64, id: u64) -> Value {
        let items = |path: String| self.get(&path).as_array().unwrap().clone();
        (items(format!("pulls/{number}/reviews?limit=50")).iter())
            .filter(|review| review["state"] != "PENDING")
            .flat_map(|review| items(format!("pulls/{number}/reviews/{}/comments", id_of(review))))
            .find(|comment| id_of(comment) == id)
            .expect("the thread exists")
    }

    /// Signs in and submits a form of the repository's pages, for what the API cannot do.
    fn submit_form(&self, who: Who, path: &str, fields: &[(&str, &str)]) {
        let mut cookies = BTreeMap::<String, String>::new();
        let mut visit = |path: &str, fields: &[(&str, &str)]| {
            let url = format!("{}/{path}", self.url);
            let jar: String =
                cookies.iter().map(|(name, value)| format!("{name}={value}; ")).collect();
            let csrf = ("_csrf", cookies.get("_csrf").map_or("", String::as_str));
            let response = match fields {
                [] => self.agent.get(url).header("cookie", jar).call(),
                _ => {
                    self.agent.post(url).header("cookie", jar).send_form([fields, &[csrf]].concat())
                }
            };
            let response = response.expect("reach Gitea");
            assert!(response.status().as_u16() < 400, "{path}: {}", response.status());
            for cookie in response.headers().get_all("set-cookie") {
                let pair = cookie.to_str().unwrap().split(';').next().unwrap();
                let (name, value) = pair.split_once('=').unwrap();
                cookies.insert(name.to_owned(), value.to_owned());
            }
        };
        visit("user/login", &[("user_name", who.login()), ("password", PASSWORD)]);
        visit("user/settings", &[]);
        visit(&format!("author/{}/{path}", self.name), fields);
    }
}

impl TestForge for RealGitea {
    fn kind(&self) -> &'static str {
        "gitea"
    }

    fn base_url(&self) -> String {
        self.url.clone()
    }

    fn repo_name(&self) -> &str {
        &self.name
    }

    fn token(&self, who: Who) -> String {
        let path = self.tokens.join(format!("{}.token", who.login()));
        let token = fs::read_to_string(path).unwrap_or_else(|_| panic!("Gitea has no {who:?}"));
        token.trim().to_owned()
    }

    fn checkout(&self) -> &Checkout {
        self.checkout.get().unwrap()
    }

    fn api(&self, who: Who, method: &str, path: &str, body: Value) -> Value {
        self.try_api(who, method, path, &body).unwrap_or_else(|error| panic!("{error}"))
    }

    fn settle(&self) {
        for listed in self.get("pulls?state=open").as_array().unwrap() {
            let number = &listed["number"];
            wait_until(|| {
                let head = &self.get(&format!("pulls/{number}"))["head"]["sha"];
                *head == self.tip(&format!("refs/pull/{number}/head"))
            });
        }
    }

    fn start_thread(&self, who: Who, number: u64, path: &str, line: u32, text: &str) -> u64 {
        let comment = json!({ "path": path, "new_position": line, "body": text });
        let review = json!({ "event": "COMMENT", "body": "Notes", "comments": [comment] });
        let review = id_of(&self.api(who, "POST", &format!("pulls/{number}/reviews"), review));
        id_of(&self.get(&format!("pulls/{number}/reviews/{review}/comments"))[0])
    }

    fn start_draft(&self, who: Who, number: u64, path: &str, line: u32, text: &str) {
        let fields = [
            ("origin", "diff"),
            ("side", "proposed"),
            ("path", path),
            ("line", &line.to_string()),
            ("content", text),
            ("latest_commit_id", &self.tip(&format!("refs/pull/{number}/head"))),
        ];
        self.submit_form(who, &format!("pulls/{number}/files/reviews/comments"), &fields);
    }

    fn reply(&self, who: Who, number: u64, thread: u64, text: &str) {
        let first = self.inline_comment(number, thread);
        let fields = [
            ("origin", "timeline"),
            ("side", "proposed"),
            ("path", first["path"].as_str().unwrap()),
            ("line", &first["position"].to_string()),
            ("content", text),
            ("single_review", "true"),
            ("reply", &first["pull_request_review_id"].to_string()),
        ];
        self.submit_form(who, &format!("pulls/{number}/files/reviews/comments"), &fields);
    }

    fn resolve(&self, who: Who, thread: u64) {
        let fields =
            [("origin", "timeline"), ("action", "Resolve"), ("comment_id", &thread.to_string())];
        self.submit_form(who, "issues/resolve_conversation", &fields);
    }

    fn approve(&self, who: Who, number: u64) {
        self.api(who, "POST", &format!("pulls/{number}/reviews"), json!({ "event": "APPROVED" }));
    }

    fn require(&self, checks: &[&str], up_to_date: bool) {
        let rule = json!({
            "rule_name": "main",
            "enable_push": true,
            "enable_status_check": !checks.is_empty(),
            "status_check_contexts": checks,
            "block_on_outdated_branch": up_to_date,
        });
        self.api(Who::Author, "POST", "branch_protections", rule);
    }

    fn merge(&self, number: u64) -> String {
        let (path, how) = (format!("pulls/{number}/merge"), json!({ "Do": "merge" }));
        wait_until(|| self.try_api(Who::Author, "POST", &path, &how).is_ok());
        self.tip("refs/heads/main")
    }
}
