//! Typed values out of YAML nodes. A reader that returns nothing has reported why, unless the
//! node is null: a bare `key:` sets nothing.

use std::time::Duration;

use crate::problem::{Problems, choices, quoted};
use crate::yaml::{Entry, Node, Value};
use crate::{Globs, Sourced, globs};

const MAX_NAME_LENGTH: usize = 64;
const MAX_GLOB_LENGTH: usize = 512;
const MAX_TIMEOUT: Duration = Duration::from_secs(24 * 60 * 60);

/// A node, and what a message calls it.
#[derive(Clone)]
pub(crate) struct Field<'a> {
    pub path: String,
    pub node: &'a Node,
}

/// The known keys of one mapping.
pub(crate) struct Record<'a> {
    path: String,
    entries: &'a [Entry],
}

impl<'a> Record<'a> {
    pub(crate) fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.entries.iter().find(|entry| &*entry.key == key)
    }

    pub(crate) fn get(&self, key: &str) -> Option<Field<'a>> {
        self.entry(key).map(|entry| child(&self.path, entry))
    }
}

fn child<'a>(parent: &str, entry: &'a Entry) -> Field<'a> {
    let dot = if parent.is_empty() { "" } else { "." };
    Field { path: format!("{parent}{dot}{}", entry.key), node: &entry.node }
}

impl<'a> Field<'a> {
    pub(crate) fn is_null(&self) -> bool {
        matches!(self.node.value, Value::Null)
    }

    pub(crate) fn is_map(&self) -> bool {
        matches!(self.node.value, Value::Map(_))
    }

    /// A mapping that may hold only `keys`.
    pub(crate) fn record(&self, keys: &[&str], problems: &mut Problems) -> Record<'a> {
        self.record_with_others(keys, &[], problems)
    }

    /// As [`Self::record`]. `others` are allowed too, but no hint offers them.
    pub(crate) fn record_with_others(
        &self,
        keys: &[&str],
        others: &[&str],
        problems: &mut Problems,
    ) -> Record<'a> {
        let entries = self.map(&format!("its keys are {}", quoted(keys)), problems);
        // At the top, `x-` keys are a place to keep anchors.
        let spare =
            |key: &str| others.contains(&key) || (self.path.is_empty() && key.starts_with("x-"));
        for entry in entries.iter().filter(|it| !keys.contains(&&*it.key) && !spare(&it.key)) {
            let message = format!("unknown key `{}`", child(&self.path, entry).path);
            let hint = if entry.key.starts_with(char::is_whitespace) {
                "the line is indented with a no-break space: use plain spaces".to_owned()
            } else {
                choices(&entry.key, "keys here", keys)
            };
            problems.error(&entry.key_source, message, hint);
        }
        Record { path: self.path.clone(), entries }
    }

    /// A mapping whose keys are names that the team chose.
    pub(crate) fn named(
        &self,
        example: &str,
        problems: &mut Problems,
    ) -> Vec<(Sourced<String>, Field<'a>)> {
        let mut named = Vec::new();
        for entry in self.map(&format!("write one name a line, such as `{example}`"), problems) {
            if is_name(&entry.key) {
                let name =
                    Sourced { value: entry.key.to_string(), source: entry.key_source.clone() };
                named.push((name, child(&self.path, entry)));
            } else {
                let hint = format!(
                    "use up to {MAX_NAME_LENGTH} letters, digits, spaces and `-_.:`, \
                     starting with a letter or digit"
                );
                problems.error(
                    &entry.key_source,
                    format!("`{}` cannot be a name", entry.key),
                    hint,
                );
            }
        }
        named
    }

    /// A mapping's keys, whatever they are, and their values.
    pub(crate) fn entries(&self) -> impl Iterator<Item = (&'a Entry, Field<'a>)> + use<'a> {
        let entries = if let Value::Map(entries) = &self.node.value { &**entries } else { &[] };
        let path = self.path.clone();
        entries.iter().map(move |entry| (entry, child(&path, entry)))
    }

    fn map(&self, hint: &str, problems: &mut Problems) -> &'a [Entry] {
        match &self.node.value {
            Value::Map(entries) => entries,
            _ => self.mismatch("a mapping", hint, problems).unwrap_or_default(),
        }
    }

    /// A list's items. A single value stands for a list of one.
    pub(crate) fn items(&self) -> impl Iterator<Item = Field<'a>> {
        let nodes = match &self.node.value {
            Value::List(nodes) => nodes,
            _ => std::slice::from_ref(self.node),
        };
        nodes.iter().map(|node| Field { path: self.path.clone(), node })
    }

    pub(crate) fn text(&self, problems: &mut Problems) -> Option<Sourced<String>> {
        let hint = "write one piece of text, in quotes if it holds `: ` or starts with a bracket";
        self.parsed("text", hint, problems, |text| Some(text.to_owned()))
    }

    pub(crate) fn texts(&self, problems: &mut Problems) -> Vec<Sourced<String>> {
        self.items().filter_map(|item| item.text(problems)).collect()
    }

    pub(crate) fn model(&self, problems: &mut Problems) -> Option<Sourced<String>> {
        let hint = "write an id such as `sonnet` or `provider/model`; a list goes in brackets";
        self.parsed("a model id", hint, problems, |text| {
            let prose = |c: char| c.is_whitespace() || ",“”‘’".contains(c);
            (!text.contains(prose)).then(|| text.to_owned())
        })
    }

    pub(crate) fn boolean(&self, problems: &mut Problems) -> Option<Sourced<bool>> {
        self.parsed("true or false", "write `true` or `false`", problems, |text| {
            match text.to_lowercase().as_str() {
                "true" | "yes" | "on" => Some(true),
                "false" | "no" | "off" => Some(false),
                _ => None,
            }
        })
    }

    pub(crate) fn count(&self, problems: &mut Problems) -> Option<Sourced<u64>> {
        let hint = "write digits alone, such as `800` or `5_000_000`";
        self.parsed("a whole number above zero", hint, problems, |text| {
            text.replace('_', "").parse().ok().filter(|&count| count > 0 && count < 1 << 48)
        })
    }

    /// As [`Self::count`], and zero too.
    pub(crate) fn number(&self, problems: &mut Problems) -> Option<Sourced<u64>> {
        self.parsed("a whole number", "write digits alone, such as `10`", problems, |text| {
            text.replace('_', "").parse::<u32>().ok().map(u64::from)
        })
    }

    pub(crate) fn port(&self, problems: &mut Problems) -> Option<Sourced<u16>> {
        let hint = "write the one number on which it listens, such as `6379`";
        self.parsed("a port from 1 to 65535", hint, problems, |text| {
            text.parse().ok().filter(|&port| port > 0)
        })
    }

    pub(crate) fn amount(&self, problems: &mut Problems) -> Option<Sourced<f64>> {
        let hint = "write the number alone, such as `5` or `0.50`";
        self.parsed("an amount above zero", hint, problems, |text| {
            text.parse().ok().filter(|amount: &f64| amount.is_finite() && *amount > 0.0)
        })
    }

    pub(crate) fn duration(&self, problems: &mut Problems) -> Option<Sourced<Duration>> {
        let hint = "write seconds, or a time such as `90s` or `10m`";
        self.parsed("a time between a second and a day", hint, problems, |text| {
            let seconds = text.parse().ok().map(Duration::from_secs);
            let time = seconds.or_else(|| humantime::parse_duration(text).ok());
            time.filter(|time| (Duration::from_secs(1)..=MAX_TIMEOUT).contains(time))
        })
    }

    /// One of `valid`, by the way it prints.
    pub(crate) fn word<T: Copy + ToString>(
        &self,
        noun: &str,
        valid: &[T],
        problems: &mut Problems,
    ) -> Option<Sourced<T>> {
        let Sourced { value: text, source } = self.text(problems)?;
        let found = valid.iter().find(|word| word.to_string() == text);
        if found.is_none() {
            let hint = choices(&text, &format!("{noun}s"), valid);
            problems.error(&source, format!("unknown {noun} `{text}`"), hint);
        }
        found.map(|&value| Sourced { value, source })
    }

    pub(crate) fn patterns(&self, problems: &mut Problems) -> Vec<Sourced<String>> {
        let mut patterns = self.texts(problems);
        patterns.retain(|Sourced { value, source }| {
            let fault = pattern_fault(value);
            if let Some((fault, hint)) = &fault {
                problems.error(source, format!("invalid glob: {fault}"), hint);
            }
            fault.is_none()
        });
        patterns
    }

    /// `None` for an empty list too, so that it cannot switch a check or lens off unnoticed.
    pub(crate) fn globs(&self, problems: &mut Problems) -> Option<Globs> {
        let patterns = self.patterns(problems);
        if !patterns.is_empty() && patterns.iter().all(|it| globs::is_exemption(&it.value)) {
            let message = format!("`{}` holds only exemptions, so it matches nothing", self.path);
            problems.error(&self.node.source, message, "put '**' first to start from every file");
        }
        Some(compiled(Globs::exact_case, patterns, problems)).filter(|globs| !globs.is_empty())
    }

    fn parsed<T>(
        &self,
        expected: &str,
        hint: &str,
        problems: &mut Problems,
        parse: impl FnOnce(&str) -> Option<T>,
    ) -> Option<Sourced<T>> {
        let value = match &self.node.value {
            Value::Text(text) if !text.trim().is_empty() => parse(text.trim()),
            _ => None,
        };
        let value = value.or_else(|| self.mismatch(expected, hint, problems))?;
        Some(Sourced { value, source: self.node.source.clone() })
    }

    pub(crate) fn mismatch<T>(
        &self,
        expected: &str,
        hint: &str,
        problems: &mut Problems,
    ) -> Option<T> {
        let found = match &self.node.value {
            Value::Null | Value::Broken => return None,
            Value::Text(text) if text.trim().is_empty() => "empty".to_owned(),
            Value::Text(text) if text.len() > 60 || text.contains('\n') => "this text".to_owned(),
            Value::Text(text) => format!("`{text}`"),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "a mapping".to_owned(),
        };
        let subject =
            if self.path.is_empty() { "a policy".to_owned() } else { format!("`{}`", self.path) };
        problems.error(
            &self.node.source,
            format!("{subject} must be {expected}, not {found}"),
            hint,
        );
        None
    }
}

/// Builds a list whose patterns are each valid; together they can still be too large.
pub(crate) fn compiled(
    build: fn(Vec<Sourced<String>>) -> Result<Globs, globs::GlobError>,
    patterns: Vec<Sourced<String>>,
    problems: &mut Problems,
) -> Globs {
    let Some(last) = patterns.last().map(|pattern| pattern.source.clone()) else {
        return Globs::default();
    };
    build(patterns).unwrap_or_else(|error| {
        problems.error(&last, format!("these globs cannot be compiled: {error}"), "use fewer");
        Globs::default()
    })
}

fn pattern_fault(pattern: &str) -> Option<(String, &'static str)> {
    let typed_as_list = pattern.contains(", ") || pattern.contains('\n');
    if pattern.len() > MAX_GLOB_LENGTH {
        Some((format!("it is longer than {MAX_GLOB_LENGTH} bytes"), "split it into several"))
    } else if typed_as_list {
        let hint = "write a list, `[a/**, b/**]`, and no space inside `{a,b}`";
        Some(("it looks like several patterns in one".into(), hint))
    } else if pattern.starts_with(['“', '‘']) {
        Some(("its quotes are typographic".into(), "use straight quotes"))
    } else {
        let hint = "write it as in a .gitignore at the repository's root";
        globs::compile(pattern, false).err().map(|error| (error.to_string(), hint))
    }
}

/// Names appear in comments, file names and prompts, so they hold nothing with a meaning there.
fn is_name(text: &str) -> bool {
    text.len() <= MAX_NAME_LENGTH
        && text.starts_with(char::is_alphanumeric)
        && text.chars().all(|c| c.is_alphanumeric() || " -_.:".contains(c))
}
