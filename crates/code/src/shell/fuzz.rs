//! Properties of the shell reader. Nothing is run: the second opinion is another word splitter.

use shepherd_fuzz::{Inputs, parts, target};

use super::{Command, Part, Step, Steps, parse};

target!(
    fuzz_shell,
    |input| {
        let [source] = parts(input);
        brackets_pair_up(&source);
        let inner = |words: &[&str]| Steps::of("x && y", &|_| None).filter(|_| words.len() == 1);
        assert!(Steps::of(&source, &inner).is_none_or(|steps| steps.count <= 2 * source.len()));
        assert!(Step::all_in(&source).len() <= source.lines().count() + 1);
        a_simple_command_has_the_words_that_posix_gives_it(&source);
    },
    Inputs {
        seeds: &[
            "git status && (cd x || exit) | tee >log --force &",
            "A=1 g'i't \"pu\\\"sh\" \\-f ''",
            "cat <<'END' >out\n$(rm x)\nEND\nif a; then `b`; fi",
            "rm -rf a\\ b \\\n  c",
            "rm -rf$",
            "A+=b c",
        ],
        words: &[
            " ", "\t", "\n", "\\", "\\\n", "'", "\"", "$", "$(", "`", "(", ")", "{", "}", ";",
            "&&", "||", "|", "&", ">", "2>&1", "<<END", "<<<", "#", "=", "é", "\u{a0}", "[", "]",
        ],
    }
);

/// Callers push and pop the working folder at these parts.
fn brackets_pair_up(source: &str) {
    let mut open = Vec::new();
    for part in parse(source).parts {
        match part {
            Part::SubshellStart | Part::MaybeStart => open.push(part),
            Part::SubshellEnd => assert_eq!(open.pop(), Some(Part::SubshellStart)),
            Part::MaybeEnd => assert_eq!(open.pop(), Some(Part::MaybeStart)),
            Part::Command(_) | Part::Reads(_) | Part::Writes(_) => {}
        }
    }
    assert_eq!(open, []);
}

fn a_simple_command_has_the_words_that_posix_gives_it(source: &str) {
    let source = source.replace([';', '&', '|', '<', '>', '(', ')', '{', '}', '!', '\n'], "");
    let (script, Some(expected)) = (parse(&source), shlex::split(&source)) else { return };
    if script.unclear.is_some() || expected.is_empty() {
        return;
    }
    let [Part::Command(Command { assignments, words })] = &script.parts[..] else {
        panic!("{source:?} was read as {script:?}");
    };
    assert_eq!([&assignments[..], words].concat(), expected, "{source:?}");
}
