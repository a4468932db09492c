//! The checks of a first policy: what the manifests imply, with hints from CI, and each only once.

mod hints;
mod probe;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::time::Duration;

use shepherd_code::is_test;
use shepherd_policy::Check;
use shepherd_repo::{RepoPath, Result, Snapshot};

use self::hints::{Hint, Job};
use crate::conditions::runs_tests;
use crate::dependencies::Dependencies;
use crate::diagnosis::telling;
use crate::infer::Folder;
use crate::plan::{Planned, suggest};
use crate::toolchains::{self, node, node::Scripts};
use crate::{Execution, State};

/// A linter that takes longer is kept.
const TRIAL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(Debug)]
pub struct FirstCheck {
    /// With its command, and the variables and services that CI gives it.
    pub check: Planned,
    /// The files and folders whose changes call for it. With none, every change does.
    pub paths: Vec<RepoPath>,
    /// Why it is left out.
    pub obstacle: Option<Obstacle>,
    /// What CI starts beside it, and we have no command for.
    pub other_servers: Vec<String>,
}

#[derive(Debug)]
pub enum Obstacle {
    /// It needs this program, which a check would not find on this machine.
    Lacks(String),
    /// CI does not run this linter, and the project does not pass it. With its first complaint.
    AlreadyFails(String),
}

/// One job, such as the tests of one toolchain in one folder, and the commands that could do it.
struct Slot {
    job: Job,
    name: String,
    folder: Folder,
    /// The best first. They are run in `folder`.
    commands: Vec<String>,
    /// The step of CI whose variables and servers it gets.
    hint: Option<Hint>,
}

/// Runs a command as a check.
type Run<'a> = &'a dyn Fn(&Planned) -> Option<Execution>;

/// `run` is given searches for programs, and the linters that CI does not vouch for.
pub fn first_checks(files: &Snapshot, run: Run) -> Result<Vec<FirstCheck>> {
    let mut slots = Vec::from_iter(suggest(files)?.iter().map(Slot::implied));
    let project = Dependencies::of(files)?;
    let hints = hints::in_workflows(files, &project)?;
    for slot in &mut slots {
        slot.follow(&hints);
    }
    for hint in &hints {
        if hint.command.is_some() && !slots.iter().any(|slot| slot.overlaps(hint)) {
            let (job, folder) = (hint.job.clone(), hint.folder.clone());
            let name = folder.naming(hint.job.name());
            let mut slot = Slot { job, name, folder, commands: Vec::new(), hint: None };
            slot.follow(&hints);
            slots.push(slot);
        }
    }
    let mut all = Vec::new();
    for slot in &slots {
        let scripts = Scripts::of(files, &slot.folder)?;
        all.extend(slot.settle(&scripts, run).map(|first| (slot, first)));
    }
    let mut apart = Vec::new();
    for (slot, first) in &all {
        let scripts = Scripts::of(files, &slot.folder)?;
        let includes = |outer: &FirstCheck, inner: &FirstCheck| {
            scripts.includes(own_command(&outer.check), own_command(&inner.check))
        };
        apart.push(!all.iter().any(|(beside, other)| {
            beside.folder == slot.folder
                && other.obstacle.is_none()
                && includes(other, first)
                && !includes(first, other)
        }));
    }
    let kept = all.into_iter().zip(apart).filter(|it| it.1);
    kept.map(|((slot, first), _)| {
        Ok(FirstCheck { paths: bearing_on(&slot.folder, &project)?, ..first })
    })
    .collect()
}

/// `folder`, and whatever else the project in it may be built from. Empty if that is everything.
fn bearing_on(folder: &Folder, project: &Dependencies) -> Result<Vec<RepoPath>> {
    // Tests that are only run from a folder of their own are about the code outside it.
    let is_a_project = project.manifests().any(|it| Folder::holding(it) == *folder && !is_test(it));
    if !is_a_project {
        return Ok(Vec::new());
    }
    let (mut folders, mut files) = (BTreeSet::from([folder.clone()]), BTreeSet::new());
    for toolchain in project.toolchains() {
        let manifests = || project.manifests().filter(|path| (toolchain.is_manifest)(path));
        if !manifests().any(|path| Folder::holding(path) == *folder) {
            continue;
        }
        let is_node = manifests().any(|path| path.file_name() == "package.json");
        match is_node.then(|| node::with_dependencies(project, folder)).transpose()?.flatten() {
            Some(used) => {
                let is_above = |path: &&RepoPath| {
                    folder.upwards().skip(1).any(|it| it == Folder::holding(path))
                };
                files.extend(manifests().filter(is_above).cloned());
                folders.extend(used);
            }
            None => folders.extend(manifests().map(Folder::holding)),
        }
    }
    let folders: Option<Vec<_>> = folders.iter().map(|it| it.path().cloned()).collect();
    Ok(folders.map(|folders| folders.into_iter().chain(files).collect()).unwrap_or_default())
}

impl Slot {
    fn implied(check: &Planned) -> Self {
        let command = own_command(check);
        let job = match Job::done_by(command) {
            Some(job @ Job::Tests(_)) => job,
            _ if runs_tests(check) => Job::tests_of(command),
            other => other.unwrap_or_else(|| Job::Static(check.name.clone())),
        };
        let (name, folder) = (check.name.clone(), check.folder.clone());
        Self { job, name, folder, commands: vec![command.to_owned()], hint: None }
    }

    fn overlaps(&self, hint: &Hint) -> bool {
        let holds = |outer: &Folder, inner: &Folder| inner.upwards().any(|it| it == *outer);
        self.job.may_be(&hint.job)
            && (holds(&self.folder, &hint.folder) || holds(&hint.folder, &self.folder))
    }

    fn follow(&mut self, hints: &[Hint]) {
        let mut related = Vec::from_iter(hints.iter().filter(|hint| self.overlaps(hint)));
        // A whole suite needs every server, and a script may run anything.
        related.sort_by_key(|it| (usize::MAX - it.servers.len(), it.job != self.job));
        self.hint = related.first().copied().cloned();
        related.retain(|hint| hint.folder == self.folder);
        // Options of ours are there to make it work in the sandbox, and several commands are parts.
        let may_lead = self.commands.iter().all(|command| !command.contains(" -"))
            && related.iter().all(|it| Some(&it.command) == related.first().map(|it| &it.command));
        let whole = self.commands.is_empty().then(|| self.all_parts(&related)).flatten();
        let leads = |hint: &&Hint| may_lead && hint.is_plain && hint.job == self.job;
        let (first, last): (Vec<&Hint>, Vec<&Hint>) = related.into_iter().partition(leads);
        let commands =
            |hints: Vec<&Hint>| Vec::from_iter(hints.iter().filter_map(|it| it.command.clone()));
        let mut all = [
            Vec::from_iter(whole),
            commands(first),
            std::mem::take(&mut self.commands),
            commands(last),
        ]
        .concat();
        all.dedup();
        self.commands = all;
    }

    /// CI's test commands one after another, if it has several and no manifest implies the whole.
    fn all_parts(&self, hints: &[&Hint]) -> Option<String> {
        let mut parts: Vec<&str> = Vec::new();
        for command in hints.iter().filter(|it| it.is_plain).filter_map(|it| it.command.as_deref())
        {
            parts.extend((!parts.contains(&command)).then_some(command));
        }
        (parts.len() > 1 && matches!(self.job, Job::Tests(_))).then(|| parts.join(" && "))
    }

    /// With the first command whose programs are there, or else with the first.
    fn settle(&self, scripts: &Scripts, run: Run) -> Option<FirstCheck> {
        const MOST_TRIED: usize = 6;
        let with_python3 = |it: &String| Some(format!("python3 {}", it.strip_prefix("python ")?));
        // Distributions package PHPUnit for the whole machine.
        let on_path = |it: &String| {
            let (folder, options) = it.split_once("/phpunit")?;
            (!folder.contains(' ')).then(|| format!("phpunit{options}"))
        };
        let commands =
            self.commands.iter().flat_map(|it| [Some(it.clone()), with_python3(it), on_path(it)]);
        let mut fallback = None;
        for command in commands.flatten().take(MOST_TRIED) {
            let tried = self.tried(&command, scripts, run);
            if tried.obstacle.is_none() {
                return Some(FirstCheck { obstacle: self.lint_debt(&tried.check, run), ..tried });
            }
            fallback.get_or_insert(tried);
        }
        fallback
    }

    /// A linter's settings may outlive its use, or be meant for another version of it.
    fn lint_debt(&self, check: &Planned, run: Run) -> Option<Obstacle> {
        if self.hint.is_some() || !self.commands.iter().all(|it| Job::only_lints(it)) {
            return None;
        }
        let ran = run(&Planned { timeout: TRIAL_TIMEOUT, ..check.clone() })?;
        let State::Failed(how) = &ran.state else { return None };
        Some(Obstacle::AlreadyFails(telling(&ran).first().unwrap_or(how).clone()))
    }

    fn tried(&self, command: &str, scripts: &Scripts, run: Run) -> FirstCheck {
        // An implied check is named for its tool, which CI's command may not use.
        let is_renamed = matches!(self.job, Job::Tests(_))
            && toolchains::ALL
                .iter()
                .flat_map(|it| it.runners)
                .any(|runner| self.name == self.folder.naming(runner) && !command.contains(runner));
        let name = if is_renamed { self.folder.naming(self.job.name()) } else { self.name.clone() };
        let planned =
            |command: &str| Planned::named(&name, &Check::new(self.folder.running(command)), true);
        let servers = self.hint.as_ref().map_or(&[][..], |hint| &hint.servers);
        let services = Vec::from_iter(servers.iter().filter_map(|it| it.service.clone()));
        let script = probe::script(command, &scripts.called_by(command), &services, &self.folder);
        let output = run(&planned(&script)).map(|it| it.output).unwrap_or_default();
        let found = probe::Found::in_output(&output);
        let others = servers.iter().filter(|it| it.service.is_none());
        FirstCheck {
            check: Planned {
                env: self.hint.as_ref().map(|hint| hint.env.clone()).unwrap_or_default(),
                services: services.into_iter().map(|it| found.as_installed(it)).collect(),
                ..planned(&found.using_the_projects_own(command))
            },
            paths: Vec::new(),
            obstacle: found.lacks.map(Obstacle::Lacks),
            other_servers: others.map(|server| server.image.clone()).collect(),
        }
    }
}

/// Its command, less the `cd` that leads to its folder.
fn own_command(check: &Planned) -> &str {
    check.command.strip_prefix(&check.folder.running("")).unwrap_or(&check.command)
}
