//! The `linguist-` lines of one `.gitattributes`.

use globset::{GlobBuilder, GlobMatcher};

#[derive(Debug, Default)]
pub(super) struct Attributes {
    /// Each pattern, with what its line says. `None` could not be read, and is taken to match.
    lines: Vec<(Option<GlobMatcher>, Vec<String>)>,
}

impl Attributes {
    pub(super) fn parse(text: &str) -> Self {
        let line = |line: &str| {
            let (pattern, rest) = match line.strip_prefix('"') {
                Some(quoted) => quoted.split_once('"')?,
                None => line.split_once([' ', '\t'])?,
            };
            // Git reads no negated pattern here, and one that ends in a slash matches no file.
            let is_pattern = !line.starts_with(['#', '!'])
                && !line.starts_with("[attr]")
                && !pattern.ends_with('/');
            is_pattern
                .then(|| (matcher(pattern), rest.split_whitespace().map(str::to_owned).collect()))
        };
        let lines = text.lines().map(str::trim).filter(|line| line.contains("linguist-"));
        Self { lines: lines.filter_map(line).collect() }
    }

    /// Whether the attribute is on for `path`, which starts in this file's folder. The last line
    /// that speaks of it decides.
    pub(super) fn value(&self, name: &str, path: &str) -> Option<bool> {
        self.lines.iter().rev().find_map(|(matcher, words)| {
            let word = words
                .iter()
                .rfind(|it| it.trim_start_matches(['-', '!']).split('=').next() == Some(name))?;
            let is_on = matches!(word.strip_prefix(name), Some("" | "=true"));
            // A pattern that we cannot read may turn an attribute off, and never on.
            matcher.as_ref().map_or(!is_on, |it| it.is_match(path)).then_some(is_on)
        })
    }
}

fn matcher(pattern: &str) -> Option<GlobMatcher> {
    // Git has no `{a,b}`.
    let pattern = pattern.replace("[[:space:]]", " ").replace('{', "\\{").replace('}', "\\}");
    let anywhere = if pattern.contains('/') { "" } else { "**/" };
    let glob = format!("{anywhere}{}", pattern.trim_start_matches('/'));
    let glob = GlobBuilder::new(&glob).literal_separator(true).backslash_escape(true).build();
    Some(glob.ok().filter(|_| pattern.len() <= 512)?.compile_matcher())
}
