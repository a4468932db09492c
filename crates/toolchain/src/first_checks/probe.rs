//! Asks a check's own shell whether it would find the programs that a command needs.

use shepherd_code::shell::{self, Part};
use shepherd_policy::Service;

use crate::infer::{Folder, quote};
use crate::services::FIND_POSTGRES;

const FUNCTIONS: &str = include_str!("probe.sh");
/// Cargo's subcommands that are installed apart.
const PLUGINS: [&str; 3] = ["clippy", "fmt", "nextest"];
/// Either can stand for the other.
const REDIS_AND_FORK: [&str; 2] = ["redis-server", "valkey-server"];

/// Shell text, to run in `folder`, for [`Found::in_output`]. `command` calls the `package.json`
/// `scripts`.
pub(super) fn script(
    command: &str,
    scripts: &[&str],
    services: &[Service],
    folder: &Folder,
) -> String {
    let above = (0..folder.upwards().count()).map(|height| format!("./{}", "../".repeat(height)));
    let mut lines = vec![format!("above='{}'\n{FUNCTIONS}", Vec::from_iter(above).join(" "))];
    for (place, words) in commands(command).iter().enumerate() {
        let words = Vec::from_iter(words.iter().map(String::as_str));
        let Some(program) = words.first().map(|it| quote(it)) else { continue };
        match (place, program.contains('/')) {
            (0, false) if command == "pytest" => {
                lines.push("prefer_tox || { prefer_the_projects pytest; need pytest; }".to_owned());
            }
            (0, false) => lines.push(format!("prefer_the_projects {program}; need {program}")),
            // An earlier command may build it.
            (1.., true) => {}
            _ => lines.push(format!("need {program}")),
        }
        lines.extend(match words[..] {
            [python, "-m", module, ..] if python.starts_with("python") => {
                Some(format!("need_module {program} {}", quote(module)))
            }
            ["cargo", plugin, ..] if PLUGINS.contains(&plugin) => {
                Some(format!("cargo {plugin} --version || lacks 'cargo {plugin}'"))
            }
            ["npx", ref rest @ ..] | ["npm" | "pnpm" | "yarn", "exec", ref rest @ ..] => {
                let tool = rest.iter().find(|word| !word.starts_with('-'));
                tool.map(|tool| format!("need_package {}", quote(tool)))
            }
            _ => None,
        });
    }
    for script in scripts {
        let programs = commands(script).into_iter().filter_map(|words| words.into_iter().next());
        let here = programs.take_while(|it| it != "cd").filter(|it| !it.contains(['/', '$']));
        lines.extend(here.map(|program| format!("need_package {}", quote(&program))));
    }
    for Service { run, .. } in services {
        lines.push(match stand_in_for(run) {
            Some(other) => format!(
                "if ! has {run} && has {other}; then say instead {other}; else need {run}; fi"
            ),
            None => format!("({FIND_POSTGRES}; need {run})"),
        });
    }
    lines.join("\n")
}

fn commands(script: &str) -> Vec<Vec<String>> {
    let words = |part| if let Part::Command(command) = part { Some(command.words) } else { None };
    shell::parse(script).parts.into_iter().filter_map(words).collect()
}

fn stand_in_for(program: &str) -> Option<&'static str> {
    REDIS_AND_FORK.into_iter().find(|it| *it != program && REDIS_AND_FORK.contains(&program))
}

pub(super) struct Found {
    pub(super) lacks: Option<String>,
    /// A virtual environment's folder of programs, one of which `PATH` has too.
    shadowed: Option<String>,
    /// The environment of tox that has pytest, where the project has no other.
    tox: Option<String>,
    /// A server that is installed in place of another.
    instead: Option<String>,
}

impl Found {
    pub(super) fn in_output(output: &str) -> Self {
        let said = |what: &str| {
            let mark = format!("[shepherd] {what} ");
            output.lines().find_map(|line| line.strip_prefix(&mark)).map(String::from)
        };
        Self {
            lacks: said("lacks"),
            shadowed: said("shadowed"),
            tox: said("tox"),
            instead: said("instead"),
        }
    }

    pub(super) fn using_the_projects_own(&self, command: &str) -> String {
        match (&self.tox, &self.shadowed) {
            (Some(environment), _) => format!("tox -e {}", quote(environment)),
            (_, Some(bin)) => format!("export PATH=\"$PWD/{bin}:$PATH\" && {command}"),
            _ => command.to_owned(),
        }
    }

    pub(super) fn as_installed(&self, service: Service) -> Service {
        let other = self.instead.clone().filter(|it| stand_in_for(&service.run) == Some(it));
        Service { run: other.unwrap_or(service.run), ..service }
    }
}
