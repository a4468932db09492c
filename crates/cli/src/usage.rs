//! Parses the command line, and answers the usual slips with the command that was meant.

use clap::error::{ContextKind, ContextValue, ErrorKind};
use clap::{CommandFactory, FromArgMatches};

use crate::arguments::Arguments;
use crate::failure::Failure;

/// The global flags are accepted after every command, but only these commands' help lists them.
const COMMANDS_WITH_MODELS: [&str; 8] =
    ["review", "run", "incident", "eval", "preview", "models", "doctor", "opencode-agents"];

/// Words that other tools take as a command, and what to do here.
const NEAR_MISSES: [(&str, &str); 9] = [
    ("fix", "`shepherd run` reviews your change and fixes it"),
    ("status", "use `shepherd local status`"),
    ("explain", "use `shepherd config explain`"),
    ("validate", "use `shepherd config validate`"),
    ("version", "use `shepherd --version`"),
    ("resume", "`shepherd -c` continues this folder's latest session"),
    ("chat", "`shepherd` alone opens the agent"),
    ("login", NO_LOGIN),
    ("auth", NO_LOGIN),
];
const NO_LOGIN: &str =
    "export ANTHROPIC_API_KEY or OPENAI_API_KEY, and check it with `shepherd doctor`";

/// Exits for `--help`, `--version` and the errors that clap explains well.
pub(crate) fn parse() -> Result<Arguments, Failure> {
    let parsed = command().try_get_matches().and_then(|found| {
        let mut arguments = Arguments::from_arg_matches(&found)?;
        let ladders = found.get_occurrences::<String>("ladder").into_iter().flatten();
        arguments.models.ladders = ladders.map(|rungs| rungs.cloned().collect()).collect();
        Ok(arguments)
    });
    parsed.map_err(|mut error| {
        let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
        explain(&error, &words.collect::<Vec<_>>()).unwrap_or_else(|| {
            if error.kind() == ErrorKind::UnknownArgument {
                // The tip would be to pass the unknown flag as a value, which nobody means.
                error.remove(ContextKind::Suggested);
            }
            error.exit()
        })
    })
}

fn command() -> clap::Command {
    let command = Arguments::command();
    let globals = command.get_arguments().filter(|flag| flag.is_global_set());
    let hidden: Vec<_> = globals.map(|flag| flag.clone().hide(true)).collect();
    command.mut_subcommands(|command| {
        if COMMANDS_WITH_MODELS.contains(&command.get_name()) {
            command
        } else {
            command.args(&hidden)
        }
    })
}

fn explain(error: &clap::Error, words: &[String]) -> Option<Failure> {
    let has = |wanted: &str| words.iter().any(|word| word == wanted);
    let culprit = |kind| match error.get(kind) {
        Some(ContextValue::String(word)) => Some(word.as_str()),
        _ => None,
    };
    let failure = |message: &str, hint: &str| Some(Failure::new(message, hint.to_owned()));
    match error.kind() {
        ErrorKind::InvalidSubcommand if has("-p") || has("--prompt") => {
            failure("the prompt is more than one word", "quote it: shepherd -p \"fix the bug\"")
        }
        ErrorKind::InvalidSubcommand => {
            let word = culprit(ContextKind::InvalidSubcommand)?;
            let is_typo = error.get(ContextKind::SuggestedSubcommand).is_some();
            let hint = (words.first()? == word).then(|| hint_for_words(words, is_typo))??;
            failure(&format!("`{word}` is not a command"), &hint)
        }
        ErrorKind::UnknownArgument => match culprit(ContextKind::InvalidArg)? {
            flag @ ("--staged" | "--cached" | "--uncommitted") if has("review") || has("run") => {
                failure(
                    &format!("there is no {flag}"),
                    "commits and uncommitted files are all read; --base HEAD leaves out the commits",
                )
            }
            "--watch" if has("review") => {
                failure("`review` has no --watch", "use `shepherd run PR --recipe review --watch`")
            }
            _ => None,
        },
        ErrorKind::MissingRequiredArgument if words.first()? == "--json" => {
            let name = Arguments::command().find_subcommand(words.get(1)?)?.get_name().to_owned();
            failure("--json goes after the command", &format!("shepherd {name} --json"))
        }
        _ => None,
    }
}

/// What was meant by `words`, whose first is no command. `None` leaves a typo to clap.
fn hint_for_words(words: &[String], is_typo: bool) -> Option<String> {
    let phrase: Vec<_> = words.iter().take_while(|word| !word.starts_with('-')).cloned().collect();
    let phrase = phrase.join(" ");
    let is_sentence = phrase.split_whitespace().count() > 2;
    let near_miss = NEAR_MISSES.iter().find(|(word, _)| words.first().is_some_and(|it| it == word));
    match near_miss {
        Some((_, hint)) if !is_sentence => Some((*hint).to_owned()),
        _ if is_typo && !is_sentence => None,
        _ if phrase.contains(' ') => Some(format!(
            "to give the agent this task: shepherd -p {}",
            shlex::try_quote(&phrase).ok()?
        )),
        _ => Some("`shepherd --help` lists the commands".to_owned()),
    }
}
