//! Finds quoted code in a file, however the quote is spaced, fenced or numbered.

use std::ops::RangeInclusive;

#[derive(Debug, Clone, PartialEq)]
pub struct Hit {
    pub lines: RangeInclusive<u32>,
    /// The quote starts and ends with its lines.
    pub whole_lines: bool,
}

/// Numbered lines with all white space taken out.
pub struct Haystack {
    text: String,
    /// Where each line that is not blank starts in `text`, and its number.
    starts: Vec<(usize, u32)>,
}

impl Haystack {
    pub fn new<'a>(lines: impl Iterator<Item = (u32, &'a str)>) -> Self {
        let mut haystack = Self { text: String::new(), starts: Vec::new() };
        for (number, line) in lines.filter(|(_, line)| !line.trim().is_empty()) {
            haystack.starts.push((haystack.text.len(), number));
            haystack.text.extend(line.split_whitespace());
        }
        haystack
    }

    /// Every place where the quote stands, as written or else without the diff's gutter.
    pub fn find(&self, quote: &str) -> Vec<Hit> {
        let quote = unfenced(quote);
        let readings: [String; 3] = [
            quote.split_whitespace().collect(),
            quote.lines().flat_map(|line| without_gutter(line).split_whitespace()).collect(),
            quote.trim_matches('`').split_whitespace().collect(),
        ];
        let hits = |needle: &String| {
            self.text
                .match_indices(needle.as_str())
                .map(|(at, _)| self.hit(at, at + needle.len()))
                .collect()
        };
        readings
            .iter()
            .filter(|needle| !needle.is_empty())
            .map(hits)
            .find(|hits: &Vec<Hit>| !hits.is_empty())
            .unwrap_or_default()
    }

    fn hit(&self, start: usize, end: usize) -> Hit {
        let index_at =
            |offset| self.starts.partition_point(|(start, _)| *start <= offset).saturating_sub(1);
        let (first, last) = (index_at(start), index_at(end - 1));
        let last_line_end = self.starts.get(last + 1).map_or(self.text.len(), |(start, _)| *start);
        Hit {
            lines: self.starts[first].1..=self.starts[last].1,
            whole_lines: self.starts[first].0 == start && last_line_end == end,
        }
    }
}

/// The text inside a Markdown code fence, or all of it if it is not one.
pub fn unfenced(text: &str) -> &str {
    let inside = text
        .trim()
        .strip_prefix("```")
        .and_then(|rest| rest.split_once('\n')?.1.strip_suffix("```"));
    inside.unwrap_or(text)
}

fn without_gutter(line: &str) -> &str {
    let line = line.trim_start().trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
    line.strip_prefix(['+', '-', '|', ':']).unwrap_or(line)
}

/// Whether a quote says enough to point at one thing: `}` and `x` stand everywhere.
pub fn is_telling(quote: &str) -> bool {
    quote.split_whitespace().map(str::len).sum::<usize>() >= 6
        && quote.contains(char::is_alphanumeric)
}

pub fn is_comment(line: &str) -> bool {
    let line = line.trim_start();
    ["//", "# ", "/*", "* ", "*/", "-- ", "<!--"].iter().any(|mark| line.starts_with(mark))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(quote: &str) -> Vec<(RangeInclusive<u32>, bool)> {
        let text = "let max = 10;\n\nif a  <= b {\n    go(é);\n}\n-1";
        let haystack = Haystack::new((1..).zip(text.lines()));
        haystack.find(quote).into_iter().map(|hit| (hit.lines, hit.whole_lines)).collect()
    }

    #[test]
    fn a_quote_is_found_whatever_its_spacing_fence_or_gutter() {
        for quote in [
            "if a <= b {\n\tgo(é);",
            "if a<=b { go(é);",
            "```rust\nif a <= b {\ngo(é);\n```",
            "    3 +if a <= b {\n    4      go(é);",
        ] {
            assert_eq!(find(quote), [(3..=4, true)], "{quote}");
        }
        assert_eq!(find("`a <= b`"), [(3..=3, false)]);
        assert_eq!(find("-1"), [(6..=6, true)]);
    }

    #[test]
    fn a_blank_or_invented_quote_is_nowhere() {
        for quote in ["", " \n", "12 +", "if a < b {"] {
            assert_eq!(find(quote), [], "{quote}");
        }
    }
}
