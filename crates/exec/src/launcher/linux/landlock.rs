//! The Landlock tier, for kernels that withhold user namespaces.
//!
//! Landlock and seccomp bind one thread and its children. So a short-lived thread confines itself
//! and starts the command, and the rest of the launcher stays free to broker, kill and restore.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Command};
use std::sync::Arc;
use std::thread;

use landlock::{
    ABI, Access as _, AccessFs, BitFlags, CompatLevel, Compatible, PathBeneath, Ruleset,
    RulesetAttr, RulesetCreated, RulesetCreatedAttr, Scope,
};

use super::{broker, drop_privileges, is_folder, open_exactly, seccomp};
use crate::launcher::supervise::Starter;
use crate::outcome::During;
use crate::plan::{Access, Method, Plan, Rule, Status};
use crate::planner::entries;

/// Linux 6.2. Before it, any file could be truncated.
const OLDEST: ABI = ABI::V3;
/// Adds control of device `ioctl`s. Unix sockets, which later versions add, are the broker's job.
const NEWEST: ABI = ABI::V5;

/// Landlock itself keeps other processes' memory and environment out of reach in `/proc`.
const READABLE: [&str; 3] = ["/proc", "/dev/random", "/dev/urandom"];
const WRITABLE: [&str; 7] =
    ["/dev/full", "/dev/null", "/dev/ptmx", "/dev/pts", "/dev/shm", "/dev/tty", "/dev/zero"];

pub(in crate::launcher) fn run(plan: &Plan, control: &UnixStream) -> io::Result<Status> {
    drop_privileges(plan)?;
    rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?;
    let brokered = plan.method == Method::Landlock { brokered: true };
    if brokered {
        broker::check_support().during("taking over a command's sockets")?;
    }
    let own_servers = Arc::default();
    let spawn = &|command| {
        let confined = || confine_and_spawn(command, plan, brokered);
        let started = thread::scope(|scope| scope.spawn(confined).join());
        let (child, requests) = started.map_err(|_| io::Error::other("the launcher failed"))??;
        if let Some(requests) = requests {
            broker::start(requests, plan, Arc::clone(&own_servers));
        }
        Ok(child)
    };
    Starter { plan, control, wrapper: &[], spawn }.run()
}

fn confine_and_spawn(
    mut command: Command,
    plan: &Plan,
    brokered: bool,
) -> io::Result<(Child, Option<OwnedFd>)> {
    let mut ruleset =
        create().map_err(|_| io::Error::other("Landlock is off, or Linux is older than 6.2"))?;
    let builtin =
        |access: Access| move |path: &str| Rule { path: path.into(), access: access.clone() };
    let devices =
        READABLE.map(builtin(Access::Read)).into_iter().chain(WRITABLE.map(builtin(Access::Write)));
    for rule in devices.chain(plan.rules.iter().cloned()) {
        let rights = match rule.access {
            Access::Read => AccessFs::from_read(NEWEST),
            Access::Write => AccessFs::from_all(NEWEST),
            _ => continue,
        };
        let is_hidden =
            |inner: &&Rule| matches!(inner.access, Access::Hidden | Access::Replaced(_));
        let hidden: Vec<_> = plan
            .rules
            .iter()
            .filter(is_hidden)
            .filter(|inner| inner.is_inside(&rule.path))
            .collect();
        grant_around(&mut ruleset, &rule.path, rights, &hidden)?;
    }
    ruleset.restrict_self().map_err(io::Error::other)?;
    let requests = seccomp::install(&seccomp::for_landlock(plan.network, brokered))?;
    Ok((command.spawn()?, requests))
}

fn create() -> Result<RulesetCreated, landlock::RulesetError> {
    Ruleset::default()
        .set_compatibility(CompatLevel::HardRequirement)
        .handle_access(AccessFs::from_all(OLDEST))?
        .set_compatibility(CompatLevel::BestEffort)
        .handle_access(AccessFs::from_all(NEWEST))?
        .scope(Scope::Signal | Scope::AbstractUnixSocket)?
        .create()
}

/// Landlock can only add rights, so a folder with something hidden in it is granted entry by entry.
fn grant_around(
    ruleset: &mut RulesetCreated,
    path: &Path,
    rights: BitFlags<AccessFs>,
    hidden: &[&Rule],
) -> io::Result<()> {
    if hidden.iter().any(|rule| rule.path == path) {
        return Ok(());
    }
    let Some(handle) = open_exactly(path)? else { return Ok(()) };
    let inside = Vec::from_iter(hidden.iter().copied().filter(|rule| rule.is_inside(path)));
    let own_rights = if !inside.is_empty() {
        entries(path).try_for_each(|entry| grant_around(ruleset, &entry, rights, &inside))?;
        AccessFs::ReadDir.into()
    } else if is_folder(&handle)? {
        rights
    } else {
        rights & AccessFs::from_file(NEWEST)
    };
    ruleset.add_rule(PathBeneath::new(handle, own_rights)).map(drop).map_err(io::Error::other)
}

/// Where the kernel can, closes the abstract sockets that come with sharing the host's network.
pub(super) fn confine_abstract_sockets() -> io::Result<()> {
    let ruleset = Ruleset::default().scope(Scope::AbstractUnixSocket).and_then(Ruleset::create);
    ruleset.and_then(RulesetCreated::restrict_self).map(drop).map_err(io::Error::other)
}

/// Whether this kernel can stop a command from signalling outside processes.
pub(crate) fn confines_signals() -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).scope(Scope::Signal).is_ok()
}
