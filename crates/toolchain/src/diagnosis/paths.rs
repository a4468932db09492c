//! Programs that are missing, and files that the sandbox hides or protects.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use shepherd_exec::{Sight, find_program, variable};
use shepherd_text::pattern;

use super::{Cause, Evidence, Machine, Sandboxed, connections};
use crate::not_found::{NotFound, Starter};
use crate::plan::Planned;

/// Where projects install programs.
const PROGRAM_FOLDERS: [&str; 5] =
    ["node_modules/.bin", "vendor/bin", ".venv/bin", "venv/bin", "bin"];
/// Bounds the look-ups on the disk.
const MOST_LINES: usize = 500;

static NOT_READ: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)no such file|not found|NotFound|not exist|ENOENT|EACCES|denied|not permitted",
        r"|cannot|can't|could not|couldn't|unable to|failed to|missing|is empty|bad interpreter",
    ))
});
static NOT_WRITTEN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)read-?only ?file ?system|EROFS|EACCES|denied|not permitted"));
/// A quoted path may hold spaces.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"["'‘`](/[^"'’`]+)["'’`]|([\w~./@+-]*[/.][\w./@+-]*\w)"#));

pub(super) fn missing_program(
    check: &Planned,
    lines: &[&str],
    machine: &Machine,
) -> Option<Evidence> {
    lines.iter().find_map(|line| {
        let NotFound { program: name, by } = NotFound::in_line(line)?;
        // A shell says the same of a file that it was to read or enter.
        if name.contains(['/', ' ']) || by == Starter::Shell && !line.ends_with("not found") {
            return None;
        }
        if let Some(program) = find_program(name.as_ref(), machine.variables) {
            let real = program.canonicalize().ok()?;
            let is_hidden = (machine.sandbox.as_ref()?.sight)(&real) == Sight::Hidden;
            return is_hidden.then(|| Cause::HiddenPath(real).shown_by(line));
        }
        let folder =
            machine.root.join(check.folder.path().map_or(Path::new(""), |it| it.as_path()));
        let found_in = PROGRAM_FOLDERS.iter().find(|bin| folder.join(bin).join(name).is_file());
        let cause =
            Cause::MissingProgram { name: name.to_owned(), found_in: found_in.map(PathBuf::from) };
        Some(cause.shown_by(line))
    })
}

pub(super) fn empty_submodule(lines: &[&str], machine: &Machine) -> Option<Evidence> {
    let listing = Some(machine.root.join(".gitmodules")).filter(|path| path.is_file())?;
    let listing = fs::read_to_string(listing).ok()?;
    let is_empty =
        |path: &&str| fs::read_dir(machine.root.join(path)).is_ok_and(|mut it| it.next().is_none());
    let paths = listing.lines().filter_map(|line| line.trim().strip_prefix("path = "));
    paths.filter(is_empty).find_map(|path| {
        let line = lines.iter().find(|line| NOT_READ.is_match(line) && line.contains(path))?;
        Some(Cause::EmptySubmodule(path.to_owned()).shown_by(line))
    })
}

/// The paths that a complaint names, that exist, and that the sandbox keeps from the command.
pub(super) fn withheld(lines: &[&str], machine: &Machine, sandbox: &Sandboxed) -> Vec<Evidence> {
    let is_complaint = |line: &&&str| {
        (NOT_READ.is_match(line) || NOT_WRITTEN.is_match(line))
            && !connections::names_a_socket(line)
    };
    let mut found = Vec::new();
    for line in lines.iter().filter(is_complaint).take(MOST_LINES) {
        let words = WORD.captures_iter(line).map(|word| word.extract::<1>().1[0]);
        let causes = words.filter_map(|word| refusal(word, line, machine, sandbox));
        found.extend(causes.last().map(|cause| cause.shown_by(line)));
    }
    found
}

fn refusal(word: &str, line: &str, machine: &Machine, sandbox: &Sandboxed) -> Option<Cause> {
    let printed = machine.root.join(word);
    let private_home = variable(sandbox.variables, "HOME").map(Path::new);
    let in_home = private_home.and_then(|home| printed.strip_prefix(home).ok());
    if let Some(inside) = in_home.or(word.strip_prefix("~/").map(Path::new)) {
        // The command looked in its own empty home for what the user has in theirs.
        let own = machine.home.join(inside);
        let is_missed = own.exists() && !private_home?.join(inside).exists();
        return is_missed.then_some(Cause::HiddenPath(own));
    }
    // The sandbox has its own of these.
    if ["/proc", "/dev"].iter().any(|own| printed.starts_with(own)) {
        return None;
    }
    let (real, exists) = match printed.canonicalize() {
        Ok(real) => (real, true),
        Err(_) => (printed.parent()?.canonicalize().ok()?, false),
    };
    let is_write = NOT_WRITTEN.is_match(line);
    // As in `/bin/bash: line 1: …`.
    let is_own_name = line.starts_with(word) && line.matches(": ").count() > 1;
    match (sandbox.sight)(&real) {
        Sight::Hidden if exists && real.starts_with(machine.root) => {
            Some(Cause::SecretFile(word.into()))
        }
        Sight::Hidden if exists => Some(Cause::HiddenPath(real)),
        Sight::Hidden | Sight::ReadOnly if is_write && !is_own_name => {
            Some(Cause::ReadOnlyPath(real))
        }
        _ => None,
    }
}
