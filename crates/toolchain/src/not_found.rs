//! Reads the lines that say that a program could not be found.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

/// What tried to start the program.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Starter {
    /// It may go on with its next command.
    Shell,
    /// Make, `env` or a version manager, which then gives up.
    Launcher,
    /// The project's own code, or a script that gives its own name.
    Program,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct NotFound<'a> {
    /// A name or a path.
    pub program: &'a str,
    pub by: Starter,
}

/// The first that matches decides.
static WORDINGS: LazyLock<[(Starter, Regex); 3]> = LazyLock::new(|| {
    let ending = r"(?:.*: )?['‘]?(.+?)['’]?: (?:(?:command )?not found|No such file or directory)$";
    let of_programs = concat!(
        r"(?:^|: )([\w.+-]+): (?:command )?not found$",
        r"|\bspawn(?:Sync)? ([\w.+-]+) ENOENT",
        r#"|exec: "([\w.+-]+)": executable file not found"#,
        r#"|Cannot run program "([\w.+-]+)""#,
    );
    [
        (Starter::Shell, pattern(&format!(r"^\S*sh: {ending}"))),
        (Starter::Launcher, pattern(&format!(r"^(?:make\S*|\S*env): {ending}"))),
        (Starter::Program, pattern(of_programs)),
    ]
});

impl<'a> NotFound<'a> {
    pub(crate) fn in_line(line: &'a str) -> Option<Self> {
        WORDINGS.iter().find_map(|(by, wording)| {
            let (_, [program]) = wording.captures(line)?.extract();
            Some(Self { program, by: *by })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_gives_the_program_and_what_tried_to_start_it() {
        for (line, program, by) in [
            ("bash: line 1: ruff: command not found", "ruff", Starter::Shell),
            ("/bin/sh: 1: ./run tests: not found", "./run tests", Starter::Shell),
            ("/usr/bin/env: ‘node’: No such file or directory", "node", Starter::Launcher),
            ("make[1]: cc: No such file or directory", "cc", Starter::Launcher),
            ("Error: spawn git ENOENT", "git", Starter::Program),
        ] {
            assert_eq!(NotFound::in_line(line), Some(NotFound { program, by }), "{line}");
        }
        assert_eq!(NotFound::in_line("cat: a.txt: No such file or directory"), None);
    }
}
