//! Reads `/shepherd` commands out of a comment.

#[cfg(test)]
mod fuzz;

const PREFIX: &str = "/shepherd";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verb {
    Fix,
    Apply,
    Dismiss,
    /// Asks for nothing but the run that it sets off in CI.
    Run,
    Ask,
    Explain,
    Remember,
    Help,
    Unknown,
}

impl Verb {
    /// Whether it asks for an answer, and changes nothing in the ledger.
    pub(super) fn is_talk(self) -> bool {
        matches!(self, Self::Ask | Self::Explain | Self::Remember | Self::Help)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Command<'a> {
    pub(super) verb: Verb,
    /// All that follows the verb, to the comment's end.
    pub(super) rest: &'a str,
    /// Something was written above it.
    pub(super) follows_words: bool,
}

impl<'a> Command<'a> {
    /// The first line that starts with the prefix. A quotation or a code block only mentions one.
    pub(super) fn find(text: &'a str) -> Option<Self> {
        let (mut open_fence, mut follows_words, mut offset) = (None::<Fence>, false, 0);
        for line in text.split_inclusive('\n') {
            let trimmed = line.trim();
            open_fence = match open_fence {
                Some(fence) => Some(fence).filter(|fence| !fence.is_closed_by(line)),
                None => Fence::starting(line),
            };
            let is_code =
                open_fence.is_some() || line.starts_with("    ") || line.starts_with('\t');
            if !is_code && first_word(line).0.eq_ignore_ascii_case(PREFIX) {
                let (verb, rest) = first_word(first_word(&text[offset..]).1);
                let verb = match verb
                    .trim_end_matches([':', '.', ',', '!', '?'])
                    .to_lowercase()
                    .as_str()
                {
                    "fix" => Verb::Fix,
                    "apply" => Verb::Apply,
                    "dismiss" => Verb::Dismiss,
                    "run" => Verb::Run,
                    "ask" => Verb::Ask,
                    "explain" => Verb::Explain,
                    "remember" => Verb::Remember,
                    "help" | "" => Verb::Help,
                    _ => Verb::Unknown,
                };
                return Some(Self { verb, rest, follows_words });
            }
            // A quoted reply repeats what someone else wrote.
            follows_words |= !trimmed.is_empty() && !trimmed.starts_with('>');
            offset += line.len();
        }
        None
    }
}

/// The row of backticks or tildes at either end of a Markdown code block.
#[derive(Clone, Copy)]
struct Fence<'a> {
    indent: usize,
    marks: &'a str,
    info: &'a str,
}

impl<'a> Fence<'a> {
    fn starting(line: &'a str) -> Option<Self> {
        let content = line.trim_start_matches([' ', '\t']);
        let mark = content.chars().next().filter(|mark| matches!(mark, '`' | '~'))?;
        let (marks, info) =
            content.split_at(content.len() - content.trim_start_matches(mark).len());
        let is_span = mark == '`' && info.contains('`');
        (marks.len() >= 3 && !is_span).then(|| Self {
            indent: line.len() - content.len(),
            marks,
            info: info.trim(),
        })
    }

    fn is_closed_by(self, line: &str) -> bool {
        Fence::starting(line).is_some_and(|end| {
            end.marks.starts_with(self.marks) && end.info.is_empty() && end.indent < self.indent + 4
        })
    }
}

/// The first word, and what follows it.
pub(super) fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word, rest.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_read_as_people_type_it() {
        for (text, verb, rest, follows_words) in [
            ("/shepherd fix", Verb::Fix, "", false),
            ("\r\n /Shepherd  Apply. \r\n", Verb::Apply, "", false),
            (
                "> It divides.\n\n/shepherd dismiss: never\nempty",
                Verb::Dismiss,
                "never\nempty",
                false,
            ),
            ("I disagree.\n/shepherd dismiss intended", Verb::Dismiss, "intended", true),
            ("/shepherd merge", Verb::Unknown, "", false),
        ] {
            assert_eq!(Command::find(text), Some(Command { verb, rest, follows_words }), "{text}");
        }
    }

    #[test]
    fn a_mention_of_a_command_is_none() {
        for text in [
            "> /shepherd fix",
            "```\n/shepherd fix\n```",
            "````\n```\n/shepherd fix\n```\n````",
            "```\n~~~\n/shepherd fix\n```",
            "like so:\n\n    /shepherd fix",
            "try /shepherd fix",
            "`/shepherd fix`",
            "/shepherds fix",
        ] {
            assert_eq!(Command::find(text), None, "{text}");
        }
    }
}
