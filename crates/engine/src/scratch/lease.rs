//! One tree while it is in use: fills it, and runs commands in it.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use shepherd_agent::{Shell, hidden_files};
use shepherd_exec::{Command, Confinement, Ending, Environment, Outcome, Overlay};
use shepherd_repo::{Change, Lineage, Pool, ScratchTree, Slot, Snapshot};
use shepherd_text::Digest;
use shepherd_toolchain::Execution;
use shepherd_toolchain::Recorder;
use shepherd_toolchain::conditions::Conditions;
use shepherd_toolchain::dependencies::Dependencies;
use shepherd_toolchain::outputs::Outputs;
use shepherd_toolchain::supplies::copies::{self, Bulk};
use shepherd_toolchain::supplies::environment::{self, Move};
use shepherd_toolchain::warming::{Places, refresh};

use super::{Author, Error, Limits, Result, SHOWN_OUTPUT, name_of, started};
use crate::base::{Event, Trust};
use crate::run::{Run, Subject};
use crate::runner::Harness;

pub(super) struct Lease<'a> {
    pub(super) run: &'a Run,
    pub(super) tree: ScratchTree,
    pub(super) root: PathBuf,
    trust: Trust,
    snapshot: Snapshot,
    change: Arc<Change>,
    lineage: Lineage,
    dependencies: Dependencies,
    overlays: Vec<Overlay>,
    /// Shell text that brings what is built from the snapshot's files up to date.
    rebuild: String,
    /// The folder that holds our `sitecustomize.py`, for a project with Python in it.
    python_hook: Option<PathBuf>,
    slot: Slot,
    /// When whatever it is doing is to be interrupted.
    pub(super) deadline: Option<Instant>,
}

impl<'a> Lease<'a> {
    /// Locks a tree, which is still as its last user left it.
    pub(super) fn take(run: &'a Run, subject: &Subject, snapshot: &Snapshot) -> Result<Self> {
        let trust = subject.trust;
        let branches = [&run.default_branch_name].into_iter().chain(&subject.base_branch);
        // Other people's code has trees of its own, so that it never costs the user a warm one.
        let kind = if trust == Trust::Foreign { "f" } else { "" };
        let slot = Pool::at(run.folders.cache.join("trees"))
            .take(&format!("{:.12}{kind}", name_of(&run.repository).as_str()))?;
        let tree = ScratchTree::open(
            &run.repository,
            slot.folder(),
            snapshot,
            hidden_files::in_scratch_tree,
        )?;
        let dependencies = Dependencies::of(snapshot)?;
        let python_hook = dependencies
            .has_python()
            .then(|| environment::write_python_hook(slot.folder()))
            .transpose()?;
        Ok(Self {
            run,
            root: tree.root(),
            tree,
            trust,
            snapshot: snapshot.clone(),
            change: subject.change.clone(),
            lineage: Lineage::of(&subject.change, branches.map(String::as_str)),
            dependencies,
            overlays: Vec::new(),
            python_hook,
            rebuild: String::new(),
            slot,
            deadline: None,
        })
    }

    pub(super) fn furnished(
        run: &'a Run,
        subject: &Subject,
        snapshot: &Snapshot,
        author: Author,
    ) -> Result<Self> {
        let mut lease = Self::take(run, subject, snapshot)?;
        lease.furnish(author)?;
        Ok(lease)
    }

    /// Leaves the snapshot and clean dependencies in the tree, getting those afresh if they are out of date.
    pub(super) fn furnish(&mut self, author: Author) -> Result<()> {
        let checkout = self.run.repository.root();
        let setup = self.run.team.policy.setup.as_ref().map(|setup| setup.value.as_str());
        let outputs = Outputs::find(&self.dependencies, checkout)?;
        let mut installed = self.dependencies.supplies(checkout, &outputs)?;
        installed.retain(|_| setup.is_none());
        self.overlays = copies::overlays(&installed, self.moved());
        let bulk = self.bulk();
        self.overlays.retain(|_| bulk == Bulk::Overlaid);
        let relink = self.dependencies.relink(checkout).filter(|_| setup.is_none());
        let command = setup.or(relink.as_deref());
        let needs = command.map(|command| self.dependencies.fingerprint(command));
        let supplied = copies::fingerprint(checkout, &installed);
        if let Some(lockfile) = self.dependencies.lockfile_unlike(checkout, &installed)? {
            self.run.recorder.note(format!(
                "scratch trees use your installed dependencies, though your {lockfile} differs; \
                 the policy's `setup` would install the right ones"
            ));
        }
        // What one pull request's code built must never serve another's.
        let owner = (self.trust == Trust::Foreign).then_some(self.run.id);
        let label =
            Digest::of([supplied.as_str(), &format!("{needs:?} {owner:?} {bulk:?}")]).to_string();
        // Nor may what `setup` made from a patch that is yet to be accepted serve any other snapshot.
        let narrow_label = format!("{label} {}", self.snapshot.tree());
        if self.tree.label().is_some_and(|kept| kept == label || kept == narrow_label)
            && let Some(outputs) = Outputs::load(self.slot.folder())
        {
            self.rebuild = outputs.rebuild(&self.snapshot)?;
            return Ok(self.tree.reset(&[])?);
        }

        let sources_written = SystemTime::now();
        self.tree.start_over()?;
        match setup {
            Some(command) => {
                self.run
                    .recorder
                    .emit(Event::StepStarted { step: "setup", detail: command.to_owned() });
                self.add_repository()?;
                self.require(command, Limits::SETUP)?;
            }
            None => {
                let should_stop = || self.should_stop();
                let (moved, is_secret) = (self.moved(), hidden_files::in_scratch_tree);
                copies::bring(&installed, bulk, moved, sources_written, is_secret, &should_stop)?
                    .into_iter()
                    .for_each(|note| self.run.recorder.note(note));
                relink.iter().try_for_each(|it| self.require(it, Limits::AFTER_A_FIX))?;
            }
        }
        let mut outputs = match setup {
            Some(_) => Outputs::find(&self.dependencies, &self.root)?.set_up(
                &self.root,
                &self.snapshot,
                &self.change,
            )?,
            None if outputs.is_empty() => outputs,
            None => {
                outputs.dated(checkout, &self.run.repository.working_snapshot()?.0, &self.change)?
            }
        };
        self.rebuild = outputs.rebuild(&self.snapshot)?;
        // What is built now serves every later command. If that fails, each tries again and says why.
        if author == Author::Person && !self.rebuild.is_empty() {
            self.add_repository()?;
            let built = self.require(&self.rebuild, Limits { network: false, ..Limits::SETUP });
            outputs.note_rebuilt(&self.snapshot, built.is_ok())?;
            self.rebuild = outputs.rebuild(&self.snapshot)?;
        }
        outputs.save(self.slot.folder())?;
        let label = if command.is_some() && author == Author::Model { narrow_label } else { label };
        self.tree.keep(&[self.tree.root(), self.tree.private_folder()], &label)?;
        // `setup` may have rewritten the snapshot's own files.
        Ok(self.tree.reset(&[])?)
    }

    /// Takes on other sources, and keeps the dependencies. The tree has yet to be reset.
    pub(super) fn switch_to(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.tree.switch_to(snapshot)?;
        (self.snapshot, self.dependencies) = (snapshot.clone(), Dependencies::of(snapshot)?);
        let outputs = Outputs::load(self.slot.folder()).unwrap_or_default();
        self.rebuild = outputs.rebuild(snapshot)?;
        Ok(())
    }

    fn should_stop(&self) -> bool {
        self.run.cancel.is_cancelled() || self.deadline.is_some_and(|end| Instant::now() >= end)
    }

    fn bulk(&self) -> Bulk {
        let lowers = Vec::from_iter(self.overlays.iter().map(|it| it.lower.clone()));
        // A harness runs commands in a sandbox of its own, which mounts no overlay.
        let ladder = self.run.ladder.iter();
        let mut models =
            ladder.flat_map(|it| it.rungs().iter().chain(it.pins().values().map(|pin| &pin.value)));
        let has_harness = models.any(|model| Harness::named_in(model).is_some());
        match !has_harness && !lowers.is_empty() && self.run.sandbox.can_overlay(&lowers) {
            true => Bulk::Overlaid,
            false => Bulk::Copied,
        }
    }

    pub(super) fn add_repository(&mut self) -> Result<()> {
        Ok(self.tree.add_repository(&self.lineage)?)
    }

    pub(super) fn build_caches(&self) -> Vec<PathBuf> {
        self.dependencies.caches(&self.root, &self.tree.private_folder())
    }

    /// Runs one of the policy's commands, which must succeed.
    pub(super) fn require(&self, command: &str, limits: Limits) -> Result<()> {
        let outcome = self.execute(command, limits, None)?;
        match outcome.ending {
            Ending::Exited(0) => Ok(()),
            Ending::Interrupted => Err(Error::interrupted()),
            ending => {
                let output = self.run.masker.mask(&outcome.output.text()).trim().to_owned();
                let start = output.ceil_char_boundary(output.len().saturating_sub(SHOWN_OUTPUT));
                Err(Error::CommandFailed {
                    command: command.to_owned(),
                    ending,
                    output: output[start..].to_owned(),
                })
            }
        }
    }

    /// With no sandbox this runs plainly, so the caller must have ruled out code that is not the user's.
    pub(super) fn execute(
        &self,
        text: &str,
        limits: Limits,
        recorder: Option<&Recorder>,
    ) -> Result<Outcome> {
        let private = &self.tree.private_folder();
        let places = Places { checkout: self.run.repository.root(), private };
        let first = refresh(&self.dependencies, places)? + recorder.map_or("", |_| &self.rebuild);
        if first.is_empty() || recorder.is_none_or(|it| it.services().is_empty()) {
            let outcome = self.start(first + text, limits, recorder)?;
            // A check is logged by its caller, which knows its name and its tests' results.
            if recorder.is_none() {
                let execution = Execution::of(&outcome, &self.root, &self.run.masker);
                self.run.log_command("scratch tree", text, &execution);
            }
            return Ok(outcome);
        }
        // A service starts before the command, and may load the build.
        let built = self.start(first, limits, None)?;
        if built.succeeded() { self.start(text.to_owned(), limits, recorder) } else { Ok(built) }
    }

    fn start(&self, text: String, limits: Limits, recorder: Option<&Recorder>) -> Result<Outcome> {
        let should_stop = || self.should_stop() || recorder.is_some_and(Recorder::has_seen_enough);
        let command = Command::shell(text, &self.root)
            .services(recorder.map_or(&[], Recorder::services))
            .timeout(limits.timeout)
            .output_limit(limits.output_limit)
            .should_stop(&should_stop);
        started(if self.run.has_sandbox() {
            let mut confinement = self.confinement(limits.network);
            if let Some(recorder) = recorder {
                confinement = recorder.admitted_to(confinement);
            }
            self.run.sandbox.run(&command.envs(self.variables()), &confinement)
        } else {
            let plain = environment::unsandboxed(&self.run.plain_environment, &self.root);
            self.run.sandbox.run_unconfined(&command.envs(plain).envs(self.variables()))
        })
    }

    pub(super) fn shell(&self, conditions: &Conditions) -> Shell {
        let (mut confinement, env) = (self.confinement(conditions.network), self.variables());
        // If the sandbox cannot be planned, each command says why.
        let given =
            self.run.sandbox.grants(&confinement, &env).map(|it| it.env).unwrap_or_default();
        confinement.variables = conditions.variables(|name| {
            let value = given.iter().rfind(|(key, _)| key == name).map(|(_, value)| &**value);
            let value = if name == "PWD" { self.root.as_os_str() } else { value? };
            Some(value.to_string_lossy().into_owned())
        });
        let (sandbox, services) = (self.run.sandbox.clone(), conditions.services());
        Shell { sandbox, confinement, env, services, test_time: conditions.timeout }
    }

    fn confinement(&self, network: bool) -> Confinement {
        let (repository, folders) = (&self.run.repository, &self.run.folders);
        // A checkout under /usr or /opt would be readable otherwise, secret files and all.
        let hidden = [repository.root(), repository.common_dir(), &folders.config, &folders.state];
        Confinement {
            readable: self.python_hook.iter().cloned().collect(),
            hidden: hidden
                .into_iter()
                .filter(|folder| !self.root.starts_with(folder))
                .map(Path::to_owned)
                .collect(),
            network,
            private_folder: Some(self.tree.private_folder()),
            overlays: self.overlays.clone(),
            copy_of: Some(repository.root().to_owned()),
            is_foreign: self.trust == Trust::Foreign || self.run.dispatcher.has_met_foreign(),
            ..Confinement::new(&self.root)
        }
    }

    fn variables(&self) -> Environment {
        environment::overrides(
            &self.run.plain_environment,
            self.moved(),
            self.python_hook.as_deref(),
        )
    }

    fn moved(&self) -> Move<'_> {
        Move { checkout: self.run.repository.root(), tree: &self.root }
    }
}
