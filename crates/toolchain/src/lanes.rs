//! Which checks may run side by side. A program that is not known here may share anything.

use std::collections::BTreeSet;

use shepherd_code::shell::{self, Part};

use crate::plan::Planned;
use crate::toolchains;

/// They write nothing, and need no lock.
const READERS: [&str; 14] = [
    "[",
    "cat",
    "cd",
    "diff",
    "echo",
    "exit",
    "false",
    "gofmt",
    "grep",
    "printf",
    "shellcheck",
    "sleep",
    "test",
    "true",
];
/// Each has a cache of its own, and shares nothing with its language's other tools.
const LONERS: [&str; 3] = ["flake8", "mypy", "ruff"];
/// A family is a toolchain, a loner, or this one: checks with network may use one server or port.
const NETWORK: usize = toolchains::ALL.len() + LONERS.len();

/// Splits `checks` into lists of their indices. Each list runs in order, beside the others.
pub fn lanes(checks: &[&Planned]) -> Vec<Vec<usize>> {
    let mut lanes: Vec<(BTreeSet<usize>, Vec<usize>)> = Vec::new();
    for (index, check) in checks.iter().enumerate() {
        let mut shared = families_of(check).unwrap_or_else(|| (0..=NETWORK).collect());
        let mut members = vec![index];
        let own = shared.clone();
        for (families, others) in lanes.extract_if(.., |(families, _)| !families.is_disjoint(&own))
        {
            shared.extend(families);
            members.extend(others);
        }
        members.sort_unstable();
        lanes.push((shared, members));
    }
    let mut lanes: Vec<_> = lanes.into_iter().map(|(_, members)| members).collect();
    lanes.sort();
    lanes
}

/// `None` if the command does not show what it touches.
fn families_of(check: &Planned) -> Option<BTreeSet<usize>> {
    let script = Some(shell::parse(&check.command)).filter(|script| script.unclear.is_none())?;
    let mut families = BTreeSet::from_iter(check.network.then_some(NETWORK));
    for part in &script.parts {
        match part {
            Part::Writes(file) if file != "/dev/null" => return None,
            Part::Command(command) => {
                let program = command.words.first()?.as_str();
                if !READERS.contains(&program) {
                    families.insert(family_of(program)?);
                }
            }
            _ => {}
        }
    }
    Some(families)
}

fn family_of(program: &str) -> Option<usize> {
    let own = toolchains::ALL.iter().map(|it| [it.runners, it.tools, it.linters].concat());
    own.chain(LONERS.map(|it| vec![it])).position(|programs| programs.contains(&program))
}
