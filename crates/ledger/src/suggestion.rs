//! Tells a suggestion that can replace its lines from one that is only advice.

use crate::Place;
use shepherd_code::quote::{is_comment, unfenced};
use shepherd_code::sources::Source;
use shepherd_code::syntax::Language;
use shepherd_secrets::contains_mask;

/// Statements that are only words, and so look like English.
const WORD_STATEMENTS: [&str; 9] =
    ["return", "break", "continue", "pass", "raise", "import", "from", "yield", "del"];

/// The replacement for the place's lines, if `text` is code that parses there. A language with no
/// grammar here gets none, since nothing could tell its code from prose.
pub fn exact(text: &str, source: &Source, place: &Place) -> Option<String> {
    let language = Language::of(&source.path)?;
    let text = unfenced(text).replace("\r\n", "\n");
    let text = text.trim_start_matches('\n').trim_end();
    if !looks_like_code(text) || contains_mask(text) || text.trim() == place.quote.trim() {
        return None;
    }
    let before = source.quote(1..=place.line.saturating_sub(1));
    let after = source.quote(place.end_line + 1..=u32::MAX);
    let parses = |replacement: &String| {
        language.parses_as_well(&source.text, &format!("{before}\n{replacement}\n{after}\n"))
            == Some(true)
    };
    Some(indented_like(text, &place.quote)).filter(parses)
}

fn looks_like_code(text: &str) -> bool {
    let mut code =
        text.lines().filter(|line| !line.trim().is_empty() && !is_comment(line)).peekable();
    let starts_as_statement = code
        .peek()
        .and_then(|line| line.split_whitespace().next())
        .is_some_and(|word| WORD_STATEMENTS.contains(&word));
    let has_ellipsis =
        text.lines().any(|line| matches!(line.trim(), "..." | "…" | "// ..." | "# ..."));
    !has_ellipsis
        && (starts_as_statement
            || code.any(|line| line.contains(|c| "(){}[]=;:<>+*/&|".contains(c))))
}

/// Models often drop the first line's indentation, or every line's.
fn indented_like(text: &str, original: &str) -> String {
    let indent_of = |line: &str| line.len() - line.trim_start().len();
    let first_line = original.lines().next().unwrap_or_default();
    let indent = &first_line[..indent_of(first_line)];
    if indent_of(text) > 0 {
        return text.to_owned();
    }
    let rest: Vec<_> = text.lines().skip(1).filter(|line| !line.trim().is_empty()).collect();
    let opens_block =
        text.lines().next().is_some_and(|line| line.trim_end().ends_with([':', '{', '(', '[']));
    let body_is_deeper =
        !opens_block || rest.first().is_some_and(|line| indent_of(line) > indent.len());
    if body_is_deeper && rest.iter().all(|line| line.starts_with(indent)) {
        return format!("{indent}{text}");
    }
    let lines = text
        .lines()
        .map(|line| if line.is_empty() { String::new() } else { format!("{indent}{line}") });
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use crate::Anchor;
    use shepherd_repo::RepoPath;

    use super::*;

    fn judged(name: &str, text: &str) -> Option<String> {
        let path = RepoPath::parse(name).unwrap();
        let source = Source::new(
            path.clone(),
            "def mean(xs):\r\n    return sum(xs) / len(xs)\r\n".to_owned(),
        );
        exact(
            text,
            &source,
            &Place {
                path,
                line: 2,
                end_line: 2,
                quote: source.quote(2..=2),
                anchor: Anchor::Quoted,
            },
        )
    }

    #[test]
    fn code_takes_the_indentation_of_the_lines_it_replaces() {
        let right = "    if not xs:\n        return 0\n    return sum(xs) / len(xs)";
        let flush_left = "```python\nif not xs:\n    return 0\nreturn sum(xs) / len(xs)\n```";
        for text in [right, right.trim_start(), flush_left] {
            assert_eq!(judged("a.py", text).as_deref(), Some(right), "{text}");
        }
    }

    #[test]
    fn advice_and_broken_code_are_never_exact() {
        for text in [
            "Check for an empty list (len == 0) first.",
            "fixme",
            "# guard this",
            "return sum(xs /",
            "check(xs)\n...",
        ] {
            assert_eq!(judged("a.py", text), None, "{text}");
        }
        assert_eq!(judged("a.txt", "return 0"), None);
    }
}
