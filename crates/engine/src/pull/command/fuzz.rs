//! Properties of the command reader: a command is heard, and a mention of one is not.

use shepherd_forge::markup::{code_block, inert, inert_line};
use shepherd_fuzz::{Inputs, parts, target};

use super::{Command, Verb};

target!(
    fuzz_commands,
    |input| {
        let [text] = parts(input);
        assert!(Command::find(&text).is_none_or(|it| text.trim_end().ends_with(it.rest)));
        text_that_is_only_shown_holds_no_command(&text);
        a_command_below_a_code_block_keeps_its_reason(&text);
    },
    Inputs {
        seeds: &["I disagree.\n/shepherd dismiss: intended\n", "```md\n/shepherd fix\n```\n> a"],
        words: &[
            "\n",
            "\r\n",
            "\r",
            " ",
            "    ",
            "\t",
            "\u{a0}",
            "`",
            "```\n",
            "~~~\n",
            "> ",
            "/shepherd ",
            "/Shepherd apply\n",
            "run",
            "é",
        ],
    }
);

fn text_that_is_only_shown_holds_no_command(text: &str) {
    let quoted = format!("> {}", text.replace('\n', "\n> "));
    for shown in [quoted, code_block("", text), inert(text), inert_line(text)] {
        assert_eq!(Command::find(&shown), None, "{shown}");
    }
}

fn a_command_below_a_code_block_keeps_its_reason(text: &str) {
    let comment = format!("{}\n/shepherd dismiss {text}", code_block("", text));
    let expected = Command { verb: Verb::Dismiss, rest: text.trim(), follows_words: true };
    assert_eq!(Command::find(&comment), Some(expected));
}
