//! `shepherd completions` and `shepherd man`, both made from the command line's own definition.

use clap::{CommandFactory, ValueHint};
use clap_complete::Shell;
use clap_mangen::Man;
use shepherd_agent::Variant;
use shepherd_model::Thinking;

use crate::arguments::{Arguments, EXITS, FIRST_STEPS};
use crate::failure::{Exit, Failure};
use crate::terminal::out;

const VARIABLES: &str = "Environment:
  ANTHROPIC_API_KEY, OPENAI_API_KEY    the providers' keys
  SHEPHERD_MODEL                       your model, unless --model is given
  SHEPHERD_GIT_TIMEOUT                 how long one git call may take [default: 10m]
  GH_TOKEN, GITEA_TOKEN                the forges' tokens";

const FILES: &str = "Files:
  ~/.config/shepherd/config.json    your providers, forges and permissions
  REPOSITORY/.shepherd/config.yml   the team's policy";

pub(crate) fn completions(shell: Shell) -> Result<Exit, Failure> {
    let mut script = Vec::new();
    let mut command = with_values(without_hidden(&Arguments::command()));
    clap_complete::generate(shell, &mut command, "shepherd", &mut script);
    out(String::from_utf8_lossy(&script)).map(|()| Exit::Done)
}

/// clap's scripts offer hidden commands too, and it has no way to remove one.
fn without_hidden(command: &clap::Command) -> clap::Command {
    clap::Command::new("shepherd")
        .version(env!("CARGO_PKG_VERSION"))
        .args(command.get_arguments())
        .subcommands(command.get_subcommands().filter(|command| !command.is_hide_set()))
}

/// Offers each flag's usual values, where a shell would offer file names.
fn with_values(command: clap::Command) -> clap::Command {
    command.mut_subcommands(with_values).mut_args(|flag| match flag.get_long() {
        Some("agent") => flag.value_parser(Variant::ALL.map(Variant::name)),
        Some("think") => flag.value_parser(Thinking::ALL.map(Thinking::as_str)),
        Some("model") => flag.value_parser(["haiku", "sonnet", "opus", "fable"]),
        Some(_) if flag.get_action().takes_values() => flag.value_hint(ValueHint::Other),
        _ => flag,
    })
}

/// One page, with a section for each command.
pub(crate) fn man() -> Result<Exit, Failure> {
    let mut command = Arguments::command().disable_help_subcommand(true);
    // Global flags are described once, so the sections are taken before they are copied in.
    let shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    let sections: Vec<_> = shown.flat_map(|command| leaves("shepherd", command)).collect();
    command.build();
    let render = || -> std::io::Result<Vec<u8>> {
        let (man, mut page) = (Man::new(command), Vec::new());
        man.render_title(&mut page)?;
        man.render_name_section(&mut page)?;
        man.render_synopsis_section(&mut page)?;
        man.render_description_section(&mut page)?;
        man.render_options_section(&mut page)?;
        for (name, command) in sections {
            let mut section = Vec::new();
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            Man::new(command).render_options_section(&mut section)?;
            let options = String::from_utf8_lossy(&section).replace(".SH OPTIONS\n", "");
            page.extend(format!(".SH \"{}\"\n{about}\n{options}", name.to_uppercase()).bytes());
        }
        for (title, text) in [
            ("EXAMPLES", FIRST_STEPS),
            ("EXIT STATUS", EXITS),
            ("ENVIRONMENT", VARIABLES),
            ("FILES", FILES),
        ] {
            let lines: String = text.lines().skip(1).map(|it| format!("{}\n", it.trim())).collect();
            page.extend(format!(".SH \"{title}\"\n.nf\n{lines}.fi\n").bytes());
        }
        Ok(page)
    };
    let page = render().map_err(|error| Failure::new(error, None))?;
    out(String::from_utf8_lossy(&page)).map(|()| Exit::Done)
}

/// The commands under `command` that can be run, each with its full name.
fn leaves(parent: &str, command: &clap::Command) -> Vec<(String, clap::Command)> {
    let name = format!("{parent} {}", command.get_name());
    if command.has_subcommands() {
        return command.get_subcommands().flat_map(|child| leaves(&name, child)).collect();
    }
    vec![(name, command.clone().disable_help_flag(true))]
}
