//! Seeing through the ways of spelling one command: paths, wrappers, nested shells, git options.
//!
//! Only guards and deny rules look at these forms. An allow rule must match what was written.

use shepherd_code::shell::Command;

/// Programs whose arguments are another command.
const WRAPPERS: &[&str] = &[
    "builtin", "command", "doas", "env", "exec", "ionice", "nice", "nohup", "setsid", "stdbuf",
    "sudo", "time", "timeout", "watch", "xargs",
];
const SHELLS: &[&str] = &["bash", "dash", "ksh", "sh", "zsh"];
/// How far into a wrapper's arguments its command may start.
const WRAPPER_REACH: usize = 12;

/// A program, by its bare name, with its arguments.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Invocation<'a> {
    pub program: &'a str,
    pub args: &'a [String],
}

/// The command itself, then everything that it may be a wrapper around.
///
/// Each wrapper has its own options, so every word after one is tried as the program.
pub(super) fn invocations(command: &Command) -> Vec<Invocation<'_>> {
    let words = command.words.as_slice();
    let at = |start: usize| Invocation::new(words.get(start..)?);
    let Some(outer) = at(0) else { return Vec::new() };
    let inner: Vec<usize> = if WRAPPERS.contains(&outer.program) {
        (1..words.len().min(WRAPPER_REACH)).collect()
    } else if outer.program == "find" {
        (1..words.len()).filter(|start| words[start - 1].starts_with("-exec")).collect()
    } else {
        Vec::new()
    };
    [outer].into_iter().chain(inner.into_iter().filter_map(at)).collect()
}

impl<'a> Invocation<'a> {
    fn new(words: &'a [String]) -> Option<Self> {
        let (program, mut args) = words.split_first()?;
        let program = program.rsplit('/').next()?;
        while let ("git", [option, rest @ ..]) = (program, args) {
            args = match option.as_str() {
                "-C" | "-c" | "--git-dir" | "--work-tree" | "--namespace" => {
                    rest.get(1..).unwrap_or_default()
                }
                option if option.starts_with('-') => rest,
                _ => break,
            };
        }
        Some(Self { program, args })
    }

    pub(super) fn text(&self) -> String {
        let args = self.args.iter().map(String::as_str);
        [self.program].into_iter().chain(args).collect::<Vec<_>>().join(" ")
    }

    /// The script that `sh -c` or `eval` would run.
    pub(super) fn inline_script(&self) -> Option<String> {
        if self.program == "eval" {
            return Some(self.args.join(" "));
        }
        let takes_script = |arg: &String| is_short_cluster(arg) && arg.contains('c');
        let flag = self.args.iter().position(takes_script)?;
        let script = self.args.iter().skip(flag).find(|arg| !arg.starts_with('-'))?;
        SHELLS.contains(&self.program).then(|| script.clone())
    }

    /// Whether one of the `short` letters or `long` options is given. Like git and the GNU
    /// tools, this accepts a long option cut short.
    pub(super) fn has_flag(&self, short: &str, long: &[&str]) -> bool {
        self.args.iter().take_while(|arg| *arg != "--").any(|arg| match arg.strip_prefix("--") {
            Some(option) => {
                let name = option.split('=').next().unwrap_or(option);
                name.len() > 1 && long.iter().any(|long| long.starts_with(name))
            }
            None => is_short_cluster(arg) && arg.contains(|letter| short.contains(letter)),
        })
    }

    /// The arguments that are not options.
    pub(super) fn operands(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.args.iter().map(String::as_str).filter(|arg| !arg.starts_with('-'))
    }
}

fn is_short_cluster(arg: &str) -> bool {
    arg.starts_with('-') && !arg.starts_with("--")
}

/// Programs that do whatever their arguments say, so that no prefix of theirs is narrow.
pub(super) fn runs_its_arguments(program: &str) -> bool {
    WRAPPERS.contains(&program) || SHELLS.contains(&program) || program == "eval"
}
