//! Finds the strongest tier by running an empty command under each. Settings and kernel versions
//! do not tell what a container or a security module will allow.

use std::path::Path;
use std::time::Duration;

use super::launch::{Launcher, Needs};
use crate::plan::{Method, Plan};
use crate::{Command, Ending, Support, Tier, planner};

const METHODS: &[Method] = if cfg!(target_os = "linux") {
    &[Method::Namespaces, Method::Landlock { brokered: true }, Method::Landlock { brokered: false }]
} else {
    &[Method::Seatbelt]
};

const HOW_TO_GET_NAMESPACES: &str = "The full tier needs Linux 5.12 or later with user namespaces. \
    On Ubuntu, give shepherd an AppArmor profile with `userns,` or run \
    `sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0`. In Docker, add \
    `--security-opt seccomp=unconfined --security-opt apparmor=unconfined \
    --security-opt systempaths=unconfined`.";

pub(super) struct Detected {
    pub(super) method: Option<Method>,
    pub(super) support: Support,
}

pub(super) fn strongest(launcher: &Path, cap: Tier) -> Detected {
    let mut failures = Vec::new();
    let method = METHODS.iter().copied().filter(|method| method.tier() <= cap).find(|&method| {
        let failed = |reason| failures.push((method.tier(), reason));
        try_out(launcher, &planner::probe(method)).map_err(failed).is_ok()
    });
    let tier = method.map_or(Tier::None, Method::tier);

    failures.retain(|(failed, _)| *failed > tier);
    failures.dedup_by_key(|(failed, _)| *failed);
    let mut upgrade: Vec<_> =
        failures.iter().map(|(tier, reason)| format!("Tier {tier} failed: {reason}.")).collect();
    if failures.iter().any(|(failed, _)| *failed == Tier::Full) {
        upgrade.push(HOW_TO_GET_NAMESPACES.to_owned());
    }
    let upgrade = (!upgrade.is_empty()).then(|| upgrade.join(" "));
    let gaps = gaps(method).into_iter().map(str::to_owned).collect();
    Detected { method, support: Support { tier, gaps, upgrade } }
}

pub(crate) fn try_out(launcher: &Path, plan: &Plan) -> Result<(), String> {
    let command = Command::shell("", "/").timeout(Duration::from_secs(10));
    let launcher = Launcher::start(launcher, Needs::of(plan, &command));
    let outcome = launcher.and_then(|launcher| launcher.run(plan, &command));
    match outcome.map_err(|error| error.to_string())?.ending {
        Ending::Exited(0) => Ok(()),
        Ending::NotStarted(error) => Err(error.to_string()),
        other => Err(format!("an empty command {other}")),
    }
}

fn gaps(method: Option<Method>) -> Vec<&'static str> {
    match method {
        Some(Method::Namespaces) => Vec::new(),
        Some(Method::Landlock { brokered }) => {
            let mut gaps = vec![
                "secret files inside the workspace are not hidden",
                "`.git` is writable; changes to its config and hooks are undone after each command",
                "outside files cannot be read or written, but their modes and times can be changed",
                "process lists, terminals and /dev/shm are shared with your other programs",
            ];
            if !brokered {
                gaps.push("a command cannot reach its own servers, so tests that use one fail");
            }
            #[cfg(target_os = "linux")]
            if !crate::launcher::linux::landlock::confines_signals() {
                gaps.push("a command can signal your other processes (fixed by Linux 6.12)");
            }
            gaps
        }
        Some(Method::Seatbelt) => vec![
            "this tier is untested: it has not been run on a Mac",
            "servers on this machine's loopback are reachable",
            "a process that leaves its process group outlives the command, still confined",
        ],
        None => vec!["unattended runners get no shell, and other people's code is not run"],
    }
}
