//! The issues that a text says it closes, by Gitea's default keywords.

const KEYWORDS: [&str; 9] =
    ["close", "closes", "closed", "fix", "fixes", "fixed", "resolve", "resolves", "resolved"];

pub(super) fn numbers(text: &str) -> Vec<u64> {
    // Every other piece between backticks is code.
    let words: Vec<_> = text.split('`').step_by(2).flat_map(str::split_whitespace).collect();
    let closed = words.windows(2).filter_map(|pair| {
        let keyword = pair[0].trim_start_matches(['(', '[']).trim_end_matches(':').to_lowercase();
        let number =
            pair[1].strip_prefix('#')?.trim_end_matches(|c: char| c.is_ascii_punctuation());
        number.parse().ok().filter(|_| KEYWORDS.contains(&keyword.as_str()))
    });
    closed.collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_number_after_a_keyword_outside_code_is_closed() {
        let text = "Fixes #1, see #2.\r\n(closes: #3) `fixes #4` prefixes #5, fix a/b#6, fix #7x";
        assert_eq!(super::numbers(text), [1, 3]);
    }
}
