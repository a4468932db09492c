//! One instruction file: the front matter that says when it applies, and its `@path` imports.

use std::ops::Range;
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use pulldown_cmark::{Event, Parser, Tag};
use regex::Regex;
use shepherd_text::{one_line, pattern};

use super::Reader;

static IMPORT: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:(?:^|[\s(*_])@|\]\(mdc:)((?:\\ |[\w.])(?:\\ |[\w./+-])*)"));

/// Whose conventions a file follows.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Plain,
    /// Plain, and for reviewers alone.
    Review,
    Claude,
    Copilot,
    Cursor,
}

#[derive(Clone, Debug)]
pub enum Applies {
    Always,
    To {
        globs: Vec<String>,
        set: GlobSet,
    },
    /// When its description fits the work.
    OnRequest(String),
}

impl PartialEq for Applies {
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Always, Self::Always) => true,
            (Self::To { globs: one, .. }, Self::To { globs: other, .. }) => one == other,
            (Self::OnRequest(one), Self::OnRequest(other)) => one == other,
            _ => false,
        }
    }
}

impl Applies {
    pub(super) fn covers(&self, path: &str) -> bool {
        match self {
            Self::To { set, .. } => set.is_match(path),
            Self::Always | Self::OnRequest(_) => true,
        }
    }

    /// A glob that cannot be read must not switch its rules off, so they then always apply.
    fn to(globs: Vec<String>) -> Self {
        let mut set = GlobSet::builder();
        for glob in &globs {
            let glob = glob.trim_start_matches("./").trim_matches('/');
            let anywhere = if glob.contains('/') { "" } else { "**/" };
            for text in [format!("{anywhere}{glob}"), format!("{anywhere}{glob}/**")] {
                match GlobBuilder::new(&text).literal_separator(true).build() {
                    Ok(built) if !glob.starts_with('!') => set.add(built),
                    _ => return Self::Always,
                };
            }
        }
        set.build().map_or(Self::Always, |set| Self::To { globs, set })
    }
}

pub(super) struct RuleFile {
    pub(super) applies: Applies,
    pub(super) body: String,
}

impl RuleFile {
    /// `None` if the file is not for `reader`, or applies only when a person names it.
    pub(super) fn parse(text: &str, format: Format, reader: Reader) -> Option<Self> {
        let (key, other_reader) = match (format, reader) {
            (Format::Review, Reader::Agent) => return None,
            (Format::Plain | Format::Review, _) => {
                return Some(Self { applies: Applies::Always, body: text.to_owned() });
            }
            (Format::Claude, _) => ("paths", None),
            (Format::Cursor, _) => ("globs", None),
            (Format::Copilot, Reader::Reviewer) => ("applyTo", Some("code-review")),
            (Format::Copilot, Reader::Agent) => ("applyTo", Some("coding-agent")),
        };
        let Some((front, body)) = split_front_matter(text) else {
            return Some(Self { applies: Applies::Always, body: text.to_owned() });
        };
        if other_reader.is_some_and(|name| value(front, "excludeAgent").contains(name)) {
            return None;
        }
        let (globs, description) = (items(&value(front, key)), value(front, "description"));
        let always = value(front, "alwaysApply").to_lowercase();
        let applies = match format {
            _ if always.contains("true") || always.contains("yes") => Applies::Always,
            _ if !globs.is_empty() => Applies::to(globs),
            Format::Claude => Applies::Always,
            _ if !description.trim().is_empty() => Applies::OnRequest(one_line(&description)),
            _ if always.contains("false") => return None,
            _ => Applies::Always,
        };
        Some(Self { applies, body: body.trim().to_owned() })
    }
}

fn split_front_matter(text: &str) -> Option<(&str, &str)> {
    let (front, rest) = text.strip_prefix("---")?.split_once("\n---")?;
    Some((front, rest.split_once('\n').map_or("", |(_, body)| body)))
}

/// All that stands after `key:`. This is no YAML parser, since Cursor writes `globs: *.ts`, which
/// is not YAML.
fn value(front: &str, key: &str) -> String {
    let after_key = |line: &str| {
        let (name, rest) = line.split_once(':')?;
        name.trim().trim_matches(['"', '\'']).eq_ignore_ascii_case(key).then(|| rest.to_owned())
    };
    let mut lines = front.lines().filter(|line| !line.trim_start().starts_with('#'));
    let Some(first) = lines.by_ref().find_map(after_key) else { return String::new() };
    let goes_on = |line: &&str| line.trim_start().starts_with('-') || !line.contains(':');
    lines.take_while(goes_on).fold(first, |text, line| text + "\n" + line)
}

/// The items of a list in any of its spellings. A comma inside `{a,b}` parts none.
fn items(list: &str) -> Vec<String> {
    let mut depth = 0_usize;
    let is_between = |character| {
        depth = match character {
            '{' => depth + 1,
            '}' => depth.saturating_sub(1),
            _ => depth,
        };
        character == '\n' || (matches!(character, ',' | ' ') && depth == 0)
    };
    let lines = list.lines().map(|line| line.split_once(" #").map_or(line, |(text, _)| text));
    let list = Vec::from_iter(lines).join("\n");
    let list = list.trim();
    let list = list.strip_prefix('[').and_then(|it| it.strip_suffix(']')).unwrap_or(list);
    let is_wrapping = |c: char| c.is_whitespace() || "\"'“”‘’".contains(c);
    let items = list.split(is_between).map(|it| it.trim().trim_matches(is_wrapping));
    items
        .filter(|it| !matches!(*it, "" | "-" | "null" | "|" | ">" | ">-"))
        .map(str::to_owned)
        .collect()
}

/// The names after an `@`, or in one of Cursor's `mdc:` links, that stand outside code.
pub(super) fn imports(text: &str) -> impl Iterator<Item = String> {
    let is_code = |(event, _): &(Event, Range<usize>)| {
        matches!(event, Event::Code(_) | Event::Start(Tag::CodeBlock(_)))
    };
    let code: Vec<_> =
        Parser::new(text).into_offset_iter().filter(is_code).map(|it| it.1).collect();
    let names = IMPORT.captures_iter(text).filter_map(|found| found.get(1));
    let names = names.filter(move |name| !code.iter().any(|range| range.contains(&name.start())));
    names.map(|name| name.as_str().trim_end_matches(['.', '_']).replace("\\ ", " "))
}
