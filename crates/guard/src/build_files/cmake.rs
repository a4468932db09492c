//! CMake: a row of commands with their arguments.

mod test_programs;

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

pub(crate) use self::test_programs::is_in_test_program;
use super::{Entry, Kind, News, Side, is_plain_path};

/// A comment, the start of a bracket comment or argument, a bracket, or an argument.
static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r##"(?s)#?\[=*\[|#[^\n]*|[()]|(?:"(?:\\.|[^"\\])*"|\\.|[^\s()#"\\])+|\S"##)
});
/// Commands that concern only the target or the test that they name first.
const OF_ONE_TARGET: [&str; 7] = [
    "set_target_properties",
    "set_tests_properties",
    "add_dependencies",
    "gtest_discover_tests",
    "gtest_add_tests",
    "catch_discover_tests",
    "doctest_discover_tests",
];
/// Built-in commands that would do more with a new file than build it.
const BEYOND_A_TARGET: &str = "set unset option include add_subdirectory file list string if elseif \
    foreach while macro function configure_file execute_process add_test add_custom_target \
    add_custom_command link_libraries";
const VISIBILITIES: [&str; 3] = ["PRIVATE", "PUBLIC", "INTERFACE"];

struct Command<'a> {
    name: String,
    arguments: Vec<(&'a str, Range<usize>)>,
    bytes: Range<usize>,
}

impl Command<'_> {
    /// The argument at `index` without its quotes, or nothing.
    fn word(&self, index: usize) -> &str {
        self.arguments.get(index).map_or("", |(text, _)| text.trim_matches('"'))
    }

    fn words(&self) -> impl Iterator<Item = &str> {
        (0..self.arguments.len()).map(|index| self.word(index))
    }

    fn is_target(&self) -> bool {
        matches!(self.name.as_str(), "add_executable" | "add_library")
    }

    /// The name and the program of the test that it adds.
    fn test(&self) -> Option<(&str, &str)> {
        let (test, program) = match (self.word(0), self.word(2)) {
            ("NAME", "COMMAND") => (self.word(1), self.word(3)),
            (first, _) => (first, self.word(1)),
        };
        let program = program.trim_start_matches("$<TARGET_FILE:").trim_end_matches('>');
        (self.name == "add_test").then_some((test, program))
    }
}

pub(super) fn read(text: &str, news: &News) -> Option<Vec<Entry>> {
    let commands = commands(text)?;
    let mut fresh: Vec<(&str, Side)> = Vec::new();
    let mut entries = Vec::new();
    for command in &commands {
        if let Some((name, side)) = registration(command, &commands, &fresh, news) {
            fresh.push((name, side));
            let text = text.get(command.bytes.clone())?;
            entries.push(Entry::new(Kind::Listed(side), text, command.bytes.clone()));
        } else if command.name == "find_package" && command.words().all(is_plain_path) {
            entries.push(Entry::new(Kind::Dependency, command.word(0), command.bytes.clone()));
        } else {
            push_parts(&mut entries, command, news);
        }
    }
    Some(entries)
}

/// The new target or test that `command` is all about, if there is one. `fresh` are those so far.
fn registration<'c>(
    command: &'c Command,
    all: &[Command],
    fresh: &[(&'c str, Side)],
    news: &News,
) -> Option<(&'c str, Side)> {
    let (name, first) = (command.name.as_str(), command.word(0));
    if command.is_target() {
        let sides = command.words().skip(1).filter_map(|word| news.side_of(word));
        let side = sides.min_by_key(|side| *side != Side::Tests)?;
        news.is_fresh(first).then_some((first, side))
    } else if let Some((test, program)) = command.test() {
        let is_built = all.iter().any(|it| it.is_target() && it.word(0) == program);
        let is_new = news.is_fresh(test) || news.is_fresh(program);
        (is_built && is_new).then_some((test, Side::Tests))
    } else if name.starts_with("target_") || OF_ONE_TARGET.contains(&name) {
        let is_alone = !name.starts_with("set_") || command.word(1) == "PROPERTIES";
        // A test's name may be one that the file had, and its properties are then the old test's.
        let found = fresh.iter().find(|(target, _)| *target == first && news.is_fresh(first));
        found.copied().filter(|_| is_alone)
    } else {
        // The project's own `add_unit_test(sum_test)`.
        let is_own =
            news.old_names.contains(name) && !BEYOND_A_TARGET.split(' ').any(|it| it == name);
        let is_new_test = command.words().any(|word| news.side_of(word) == Some(Side::Tests));
        (is_own && is_new_test && news.is_fresh(first) && command.words().all(is_plain_path))
            .then_some((first, Side::Tests))
    }
}

fn push_parts(entries: &mut Vec<Entry>, command: &Command, news: &News) {
    let name = command.name.as_str();
    let appends = name == "list" && command.word(0) == "APPEND";
    let owner = command.word(usize::from(appends));
    let kind_of = |index: usize| {
        let word = command.word(index);
        match name {
            _ if index <= usize::from(appends) => Kind::Setting,
            "add_executable" | "add_library" | "target_sources" => news.source(word, owner),
            "target_link_libraries" if is_plain_path(&word.replace("::", "/")) => {
                Kind::Listed(news.side_of_owner(owner))
            }
            "set" | "foreach" => news.item(word, owner),
            _ if appends => news.item(word, owner),
            _ => Kind::Setting,
        }
    };
    let is_version = |index: usize| {
        let key = index.checked_sub(1).map_or("", |it| command.word(it));
        matches!((name, key), ("project", "VERSION") | ("fetchcontent_declare", "GIT_TAG"))
    };
    let indices = (0..command.arguments.len()).filter(|index| !is_version(*index));
    let indices = indices.filter(|&index| {
        !(matches!(name, "target_sources" | "target_link_libraries")
            && VISIBILITIES.contains(&command.word(index)))
    });
    let parts: Vec<_> = indices.map(|index| (index, kind_of(index))).collect();
    // A command that only lengthens a list is no setting in itself.
    let is_only_a_list = (appends || matches!(name, "target_sources" | "target_link_libraries"))
        && parts.iter().skip(1 + usize::from(appends)).all(|(_, kind)| *kind != Kind::Setting);
    if !is_only_a_list {
        entries.push(Entry::new(Kind::Setting, format!("{name}("), command.bytes.clone()));
    }
    for (index, kind) in parts {
        let (text, bytes) = command.arguments[index].clone();
        match kind {
            Kind::Setting if is_only_a_list => {}
            Kind::Setting => entries.push(Entry::new(kind, text, bytes)),
            _ => entries.push(Entry::new(kind, format!("{owner} {}", command.word(index)), bytes)),
        }
    }
}

fn commands(text: &str) -> Option<Vec<Command<'_>>> {
    let (mut commands, mut depth, mut at) = (Vec::<Command>::new(), 0_usize, 0);
    while let Some(found) = TOKEN.find_at(text, at) {
        at = found.end();
        let opener = found.as_str().trim_start_matches('#');
        if let Some(signs) = opener.strip_prefix('[').and_then(|it| it.strip_suffix('['))
            && signs.chars().all(|c| c == '=')
            && found.len() <= opener.len() + 1
        {
            at += text.get(at..)?.find(&format!("]{signs}]"))? + opener.len();
        }
        let (token, bytes) = (text.get(found.start()..at)?, found.start()..at);
        match (token, depth) {
            _ if token.starts_with('#') => {}
            ("(", 0) => depth = 1,
            (")", 0) => return None,
            (_, 0) => {
                commands.push(Command { name: token.to_lowercase(), arguments: Vec::new(), bytes })
            }
            (")", 1) => (commands.last_mut()?.bytes.end, depth) = (at, 0),
            _ => {
                depth = depth + usize::from(token == "(") - usize::from(token == ")");
                commands.last_mut()?.arguments.push((token, bytes));
            }
        }
    }
    (depth == 0).then_some(commands)
}
