//! Runs a job on another coding agent: Claude Code, Codex or OpenCode.
//!
//! An adapter only spells a command line and reads its output. The tree, the limits and the check
//! of the answer are the same for all three.

mod adapter;
mod claude;
mod codex;
mod environment;
mod opencode;
mod process;
mod route;
mod tree;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use shepherd_exec::{Environment, Sandbox, find_program};
use shepherd_text::{quoted, shorten};

use self::adapter::{Access, Task};
pub use self::environment::IN_A_RUNNER;
use self::process::{Process, Reply};
pub use self::route::{Harness, Harnesses, Route};
use self::tree::Tree;
use super::intake::{Intake, Next};
use super::{AgentRunner, Ending, Form, Job, Progress, Runner, Site};
use crate::base::entry::MessageKind;

const ANSWER: &str = "There is no `submit` tool here. Where you are told to call it, end your reply with \
                      its arguments instead: one JSON object that follows this schema, and nothing else.";
const NO_SHELL: &str = "You cannot run commands here. Your edits are checked after you finish.";
const MAX_QUOTED_REPLY_CHARS: usize = 20_000;

/// Hands each job to the harness that its model id leads to, or else to shepherd's own agent.
pub struct HarnessRunner {
    own: AgentRunner,
    setup: HarnessSetup,
    is_foreign: AtomicBool,
    /// For each harness, how it hung. A hang is the program's, so its other rungs are not waited for.
    hangs: [OnceLock<String>; Harness::ALL.len()],
}

pub struct HarnessSetup {
    pub harnesses: Harnesses,
    /// The user's environment less every forge token. Each harness gets only its part of it.
    pub environment: Environment,
    /// The user lets a harness pay with an API key from the environment.
    pub may_bill_keys: bool,
    pub home: PathBuf,
    /// Shepherd's cache folder.
    pub cache: PathBuf,
    /// Says what a harness's own sandbox should allow.
    pub sandbox: Arc<Sandbox>,
    /// A harness that prints nothing for this long is hanging.
    pub idle_timeout: Duration,
}

impl HarnessRunner {
    pub fn new(own: AgentRunner, setup: HarnessSetup) -> Self {
        Self { own, setup, is_foreign: AtomicBool::new(false), hangs: Default::default() }
    }

    /// The harness's program, or why it must not or cannot be started.
    fn program(&self, harness: Harness) -> Result<PathBuf, String> {
        if self.is_foreign.load(Ordering::SeqCst) {
            return Err(format!(
                "{harness} holds your login, so it never runs on someone else's pull request or issue \
                 (use a provider's key there)"
            ));
        }
        self.setup.harnesses.program(harness, &self.setup.environment)
    }

    fn delegate(&self, job: &Job, form: Form, process: &Process) -> Result<Ending, Ending> {
        let Process { harness, .. } = process;
        let broken = |reason: String| match job.site {
            Site::Change(_) => Ending::NoAnswer(reason),
            Site::Scratch { .. } => Ending::Spoiled(reason),
        };
        let failed = |error| broken(format!("the tree for {harness} failed: {error}"));
        self.own.budget.check().map_err(|spent| Ending::BudgetSpent(spent.to_string()))?;
        let tree = Tree::open(&job.site, job.variant, &self.own, &self.setup).map_err(failed)?;
        let ending = self.converse(job, form, process, &tree);
        Ok(match tree.close().map_err(|error| broken(error.to_string()))? {
            Some(path) if !matches!(ending, Ending::Interrupted) => Ending::NoAnswer(format!(
                "it changed {}, and a reviewer may only read",
                path.display()
            )),
            _ => ending,
        })
    }

    /// Asks, and asks again if the reply is not a valid submission.
    fn converse(&self, job: &Job, form: Form, process: &Process, tree: &Tree) -> Ending {
        let schema = form.schema();
        let mut system = format!("{}\n\n{ANSWER}\n{schema}", job.system.trim_end());
        if tree.access == Access::Edit && !process.harness.adapter().has_shell {
            system = format!("{system}\n\n{NO_SHELL}");
        }
        let task = Task {
            model: process.model,
            thinking: job.thinking.unwrap_or(job.variant.thinking()),
            system: &self.own.masker.mask(&system),
            schema: &schema,
            access: tree.access,
            tree,
        };
        let prompt = format!("{}\n\n{}", job.shared, job.own);
        let intake = Intake::new(form);
        let mut reply = process.ask(&task, &prompt, job.variant);
        loop {
            let text = match reply {
                Reply::Text(text) => text,
                Reply::Ended(ending) => return ending,
            };
            let faults = match intake.after_text(&text) {
                Next::End(ending) => return ending,
                Next::AskAgain(faults) => faults,
            };
            // No session is kept, so a further request says everything again.
            let again = ask_again(&text, faults, form);
            let prompt = format!("{prompt}\n\n{again}");
            (process.progress)(Progress::Message(MessageKind::Prompt, again));
            reply = process.ask(&Task { access: Access::Read, ..task }, &prompt, job.variant);
        }
    }
}

fn ask_again(reply: &str, faults: Option<String>, form: Form) -> String {
    let problem = faults.or_else(|| (form.check)(&serde_json::from_str(reply).ok()?).err());
    format!(
        "You have worked on this already, and any edits that you made are in the files. You replied:\n\n\
         {}\nThat cannot be used: {}. Change no file, and reply with only the JSON object.",
        quoted(&shorten(reply, MAX_QUOTED_REPLY_CHARS)),
        problem.as_deref().unwrap_or("it is not one JSON object that follows the schema"),
    )
}

impl Harnesses {
    /// Where an allowed harness is installed, or why it cannot be used. Starts nothing.
    pub fn program(&self, harness: Harness, environment: &Environment) -> Result<PathBuf, String> {
        if !self.allows(harness) {
            return Err(format!(
                "you have not allowed {harness} (add \"harnesses\": [\"{harness}\"] to your config)"
            ));
        }
        find_program(harness.name().as_ref(), environment).ok_or_else(|| {
            format!("`{harness}` is not on PATH (install {})", harness.adapter().product)
        })
    }
}

impl Runner for HarnessRunner {
    fn price(&self, id: &str) -> Option<shepherd_model::Price> {
        self.own
            .price(id)
            .filter(|_| matches!(self.setup.harnesses.route(id, &self.own.providers), Route::Own))
    }

    fn context_window(&self, id: &str) -> Result<u64, String> {
        match self.setup.harnesses.route(id, &self.own.providers) {
            Route::Own => self.own.context_window(id),
            Route::Harness { harness, .. } => {
                self.program(harness).map(|_| harness.adapter().context_window)
            }
        }
    }

    fn run(
        &self,
        job: &Job,
        form: Form,
        id: &str,
        progress: Arc<dyn Fn(Progress) + Send + Sync>,
    ) -> Ending {
        let Route::Harness { harness, model } = self.setup.harnesses.route(id, &self.own.providers)
        else {
            return self.own.run(job, form, id, progress);
        };
        let program = match self.program(harness) {
            Ok(program) => program,
            Err(reason) => return Ending::Unavailable(reason),
        };
        let hang = &self.hangs[harness as usize];
        if let Some(reason) = hang.get() {
            return Ending::Unavailable(reason.clone());
        }
        if model == Some(id) {
            progress(Progress::Notice(format!("{id} has no key here, so it goes to {harness}")));
        }
        let Self { own, setup, .. } = self;
        let process = Process { harness, program, model, own, setup, hang, progress: &*progress };
        self.delegate(job, form, &process).unwrap_or_else(|ending| ending)
    }

    fn meet_foreign_change(&self) {
        self.is_foreign.store(true, Ordering::SeqCst);
    }
}
