//! Keeps outside text from steering a terminal.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::pattern;

static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)|\x1b\(B|[\p{Cc}&&[^\n\t\r]]",
    )
});

/// Whether `c` could steer a terminal, reorder a line or hide in it. Joiners are printable, since
/// emoji and several scripts need them.
pub fn is_unprintable(c: char) -> bool {
    c.is_control()
        || is_bidi_control(c)
        || matches!(c, '\u{200b}' | '\u{200e}' | '\u{200f}' | '\u{2028}' | '\u{2029}')
        || matches!(c, '\u{2060}'..='\u{2065}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

/// Whether `c` overrides the direction of text, so that code reads otherwise than it runs.
pub fn is_bidi_control(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Outside text, with each unprintable character but newline and tab shown as an escape.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| is_unprintable(c) && c != '\n' && c != '\t';
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let shown = |c: char| if is_active(c) { c.escape_default().to_string() } else { c.to_string() };
    Cow::Owned(text.replace("\r\n", "\n").chars().map(shown).collect())
}

/// A program's output without its colours and other escape sequences.
pub fn without_escapes(output: &str) -> String {
    let output = ESCAPE.replace_all(output, "");
    // A progress bar redraws its line after a carriage return; only the last drawing stays.
    let lines = output.lines().map(|line| line.trim_end_matches('\r').rsplit('\r').next());
    lines.flatten().collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_and_hidden_characters_are_spelled_out() {
        assert_eq!(inert("\x1b[2Ja\u{202e}b\u{200b}\r"), r"\u{1b}[2Ja\u{202e}b\u{200b}\r");
    }

    #[test]
    fn layout_and_joined_emoji_stay() {
        assert_eq!(inert("a\tb\n👩\u{200d}💻"), "a\tb\n👩\u{200d}💻");
    }
}
