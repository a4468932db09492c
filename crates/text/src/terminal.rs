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

/// Outside text, with whatever could steer a terminal or reorder a line shown as an escape.
pub fn inert(text: &str) -> Cow<'_, str> {
    let is_active = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let shown = |c: char| if is_active(c) { c.escape_default().to_string() } else { c.to_string() };
    Cow::Owned(text.replace("\r\n", "\n").chars().map(shown).collect())
}

/// What a terminal would end up showing.
pub fn without_escapes(output: &str) -> String {
    let output = ESCAPE.replace_all(output, "");
    // A progress bar redraws its line after a carriage return; only the last drawing stays.
    let lines = output.lines().map(|line| line.trim_end_matches('\r').rsplit('\r').next());
    lines.flatten().collect::<Vec<_>>().join("\n")
}
