//! Tells a tool call that a server left as text from an answer that only speaks of one.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?s)```\w*(.*?)```|`[^`\n]+`"));

/// What the chat templates of model families put before a call.
static MARKER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"<[|｜]?(?:\w+:)?(?:tool[_▁]calls?|tool_use|function_calls?|python_tag)(?:[>|｜▁]|_\w+\|)",
        r"|<function=|<invoke name=|to=functions\.|\[TOOL_(?:CALLS|REQUEST)\]|\[Call \w+: ",
    ))
});

/// A name that is first on a line as a tag, a function or a JSON object's `name`.
static UNMARKED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?m)^[ \t]*(?:<(\w+)>|\[?(\w+)\((?:\{|\w+=)",
        r#"|\[?\s*\{\s*(?:"type":\s*"function",\s*)?(?:"function":\s*\{\s*)?"(?:name|tool)":\s*"(\w+)")"#,
    ))
});

/// How far after its marker a tool's name may stand.
const NAME_WITHIN_BYTES: usize = 160;

/// The calls that `text` tries to make. Each is one of `tools`, or `None` for a made-up tool.
pub(crate) fn written_calls<'a>(text: &str, tools: &[&'a str]) -> Vec<Option<&'a str>> {
    let text = text.trim_end();
    // Code is only quoted, except for markup in a block that ends the reply.
    let plain = QUOTED.replace_all(text, |quoted: &regex::Captures| {
        let block = quoted.get(1).map(|it| it.as_str().trim_start());
        let is_last = quoted.get_match().end() == text.len();
        match block.filter(|_| is_last) {
            Some(code) if quoted[0].starts_with("```tool") => format!("\n<tool_call>{code}"),
            Some(markup) if markup.starts_with(['<', '{', '[']) => format!("\n{markup}"),
            _ => String::new(),
        }
    });
    let tool_in = |place: &str| {
        let mut words = place.split(|c: char| !c.is_ascii_alphanumeric() && c != '_');
        words.find_map(|word| tools.iter().copied().find(|tool| *tool == word))
    };
    let marked = MARKER.find_iter(&plain).filter_map(|marker| {
        let (before, after) = (&plain[..marker.start()], &plain[marker.end()..]);
        let tool = tool_in(&after[..after.floor_char_boundary(NAME_WITHIN_BYTES)]);
        let before = before.trim_end_matches([' ', '\t']);
        let is_markup = before.is_empty()
            || before.ends_with('\n')
            || after.trim_start().starts_with(['{', '<']);
        (tool.is_some() || is_markup).then_some(tool)
    });
    let unmarked = (UNMARKED.captures_iter(&plain))
        .filter_map(|call| tool_in(call.iter().skip(1).flatten().next()?.as_str()));
    marked.chain(unmarked.map(Some)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_is_recognised_in_each_familys_markup() {
        for text in [
            "<tool_call>\n<function=grep>\n<parameter=pattern>\nx\n</parameter>\n</function>",
            "Let me look. <tool_call>{\"name\": \"grep\", \"arguments\": {}}</tool_call>",
            "<function_calls>\n<invoke name=\"grep\">",
            "[TOOL_CALLS]grep[ARGS]{}",
            "<｜tool▁call▁begin｜>function<｜tool▁sep｜>grep",
            "<|channel|>commentary to=functions.grep <|message|>{}",
            "I will search:\n```json\n{\n  \"name\": \"grep\",\n  \"arguments\": {}\n}\n```\n",
            "```tool_code\nprint(default_api.grep(pattern=\"x\"))\n```",
            "[grep(pattern=\"x\")]",
            "<grep>\n<pattern>x</pattern>\n</grep>",
        ] {
            assert_eq!(
                written_calls(text, &["bash", "grep"]).first(),
                Some(&Some("grep")),
                "{text}"
            );
        }
        assert_eq!(written_calls("<tool_call>{\"name\": \"made_up\"}", &["grep"]), [None]);
    }

    #[test]
    fn an_answer_may_speak_of_tools_and_quote_a_call() {
        for text in [
            "I used grep (and bash) to find it.",
            "The parser reads `<tool_call>` and then runs grep.",
            "It looks like this:\n```\n<function=grep>\n```\nThat is all.",
            "{\"name\": \"left-pad\", \"version\": \"1.0.0\"}",
            "Add:\n```cpp\n#include <functional>\n#include <grep.h>\n```",
            "Run:\n```bash\ngrep x\n```",
        ] {
            assert_eq!(written_calls(text, &["bash", "grep"]), [], "{text}");
        }
    }
}
