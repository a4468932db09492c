//! Build files that are programs or lists of lines: Gradle, Bundler, Rake, Meson, Bazel and their like.

use std::sync::LazyLock;

use regex::{Match, Regex};
use shepherd_code::has_word;
use shepherd_code::paths::{self, Lowered};
use shepherd_repo::RepoPath;
use shepherd_text::pattern;

use super::{Entry, Kind, News, Side, names_an_exclusion};

const STRING: &str = r#""{3}(?s:.*?)"{3}|'{3}(?s:.*?)'{3}|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#;
static WITH_SLASHES: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{STRING}|/\*(?s:.*?)\*/|//.*|[\w.-]+|\n|\S")));
static WITH_HASHES: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"{STRING}|#\{{|#.*|[\w.-]+|\n|\S")));
/// A whole statement, with one space between its tokens and no commas. The groups name the dependency.
static DEPENDENCY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        &r#"(?x) ^(?:
            (\w*(?:[iI]mplementation|[aA]pi|[cC]ompileOnly|[rR]untimeOnly|[cC]ompile))\ (?:\(\ )?(?:(?:platform|project|kotlin)\ \(\ )?
                (?:["']([\w.-]*(?::[\w.-]+)?)(?::[\w.+$\{\}-]+)*["']|(libs\.[\w.]+))(?:\ \))*
          | (gem|\w+\.add_(?:runtime_|development_)?dependency)\ (?:\(\ )?(NAME)(?:\ VERSION)*(?:\ require\ :\ false|(\ platforms?\ :\ :\ \w+))?(?:\ \))?
          | (\w+)\ =\ dependency\ \(\ (NAME)(?:\ version\ :\ VERSION)?\ \)
          | (library)\ \(\ (NAME)\ ["']([\w.-]+:[\w.-]+):[\w.-]+["']\ \)
          | libraryDependencies\ \+\ =\ (NAME)(?:\ %)+\ (NAME)\ %\ VERSION(\ %\ Test)?
          | (?:require\ )?([\w.-]+(?:\ /\ [\w.-]+)+)\ v\d[\w.-]*(?:\ \+\ incompatible)?
          | (?:(?:val|def)\ )?([\w.]*[vV]ersion)\ =\ (?:VERSION|\d[\w.-]*)
          | (\w+)\ :\ \^\ \d[\w.-]*
        )$"#
        .replace("NAME", r#"["'][\w.-]+["']"#)
        .replace("VERSION", r#"["'][~<>=!^\ ]*\d[\w.-]*["']"#),
    )
});
/// Meson's and Bazel's calls that declare a program or a test.
const TARGETS: [&str; 7] =
    ["executable", "test", "cc_test", "java_test", "py_test", "go_test", "kt_jvm_test"];
const REQUIRING_WORDS: [&str; 4] = ["requires", "require", "deps", "dependencies"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Dialect {
    /// Comments start with `//` or `/*`.
    Slashes,
    /// Comments start with `#`.
    Hashes,
    /// As `Slashes`, where a line within round brackets is a statement of its own.
    GoModule,
}

impl Dialect {
    pub(super) fn of(path: &RepoPath) -> Option<Self> {
        let lower = Lowered::of(path);
        Some(match (lower.name(), lower.extension()) {
            ("go.mod", _) => Self::GoModule,
            ("package.swift" | "build.zig", _) | (_, "gradle" | "sbt") => Self::Slashes,
            (name, _) if name.ends_with(".gradle.kts") => Self::Slashes,
            ("setup.py", _)
                if paths::is_test(path) || path.parent().is_some() && !is_package_root(&lower) =>
            {
                return None;
            }
            (
                "gemfile" | "gems.rb" | "rakefile" | "meson.build" | "meson.options"
                | "meson_options.txt",
                _,
            )
            | ("setup.py" | "mix.exs" | "pubspec.yaml" | "gradle.properties" | "configure.ac", _)
            | ("sconstruct" | "justfile" | "conanfile.py", _)
            | (_, "gemspec" | "rake" | "bazel" | "bzl" | "cabal" | "sln") => Self::Hashes,
            _ if matches!(&*path.file_name(), "BUILD" | "WORKSPACE") => Self::Hashes,
            _ => return None,
        })
    }
}

/// Elsewhere, a `setup.py` is as likely one of the product's modules.
fn is_package_root(path: &Lowered) -> bool {
    let folders: Vec<_> = path.0.rsplit('/').skip(1).collect();
    matches!(folders.as_slice(), ["python", ..] | [_, "packages" | "libs", ..])
}

pub(super) fn read(text: &str, dialect: Dialect, news: &News) -> Vec<Entry> {
    let mut entries = Vec::new();
    let mut fresh = Vec::new();
    let mut is_in_dependencies = false;
    for statement in statements(text, dialect) {
        let (Some(first), Some(last)) = (statement.first(), statement.last()) else { continue };
        let bytes = first.start()..last.end();
        let words: Vec<_> = statement.iter().map(Match::as_str).filter(|it| *it != ",").collect();
        let whole = words.join(" ");
        // The block means nothing in itself, and a setting within it is still seen.
        match whole.as_str() {
            "dependencies {" | "require (" if !is_in_dependencies => is_in_dependencies = true,
            "}" | ")" if is_in_dependencies => is_in_dependencies = false,
            _ => match (DEPENDENCY.captures(&whole), registration(&words, &mut fresh, news)) {
                (Some(groups), _) => {
                    let name: Vec<_> =
                        groups.iter().skip(1).flatten().map(|it| it.as_str()).collect();
                    entries.push(Entry::new(Kind::Dependency, name.join(" "), bytes));
                }
                (None, Some(side)) => entries.push(Entry::new(Kind::Listed(side), whole, bytes)),
                (None, None) => push_parts(&mut entries, &statement, news),
            },
        }
    }
    entries
}

/// The side of the new target that the statement declares or runs. `fresh` are their variables so far.
fn registration<'a>(words: &[&'a str], fresh: &mut Vec<&'a str>, news: &News) -> Option<Side> {
    let (variable, call) = match words {
        [variable, "=", call @ ..] => (Some(*variable), call),
        call => (None, call),
    };
    let [function, "(", arguments @ .., ")"] = call else { return None };
    let calls_only_targets = call.windows(2).all(|it| it[1] != "(" || TARGETS.contains(&it[0]));
    let is_new_test = |word: &&str| {
        fresh.contains(word) || unquoted(word).and_then(|it| news.side_of(it)) == Some(Side::Tests)
    };
    let is_registration = TARGETS.contains(function)
        && calls_only_targets
        && variable.is_none_or(|it| news.is_fresh(it))
        && arguments.iter().any(is_new_test);
    is_registration.then(|| {
        fresh.extend(variable);
        Side::Tests
    })
}

fn push_parts(entries: &mut Vec<Entry>, statement: &[Match], news: &News) {
    let excludes = statement
        .iter()
        .map(Match::as_str)
        .any(|word| word == "-" || unquoted(word).is_none() && names_an_exclusion(word));
    // The name before the nearest `=`, `:` or `(`.
    let mut key = "";
    for (index, token) in statement.iter().enumerate() {
        let (word, next) = (token.as_str(), statement.get(index + 1));
        if next.is_some_and(|it| matches!(it.as_str(), "=" | ":" | "(" | "+")) {
            key = word;
        }
        let content = unquoted(word).filter(|_| !excludes);
        let (kind, text) = match content {
            _ if word == "," => continue,
            Some(content) if key == "version" && super::is_plain_path(content) => continue,
            Some(content) if has_word(key, &REQUIRING_WORDS) && key != "require" => (
                Kind::Dependency,
                content.split(['<', '>', '=', '~', '!', ' ']).next().unwrap_or(content),
            ),
            Some(content)
                if matches!(
                    key,
                    "executable" | "library" | "static_library" | "shared_library"
                ) =>
            {
                (news.source(content, statement[0].as_str()), content)
            }
            Some(content) => (news.item(content, key), content),
            None => (Kind::Setting, word),
        };
        let end = next.filter(|it| it.as_str() == ",").map_or(token.end(), Match::end);
        entries.push(Entry::new(
            kind,
            if kind == Kind::Setting { word } else { text },
            token.start()..end,
        ));
    }
    entries.extend(statement.last().map(|last| Entry::new(Kind::Setting, "\n", last.range())));
}

/// The content of a string that holds no code.
fn unquoted(word: &str) -> Option<&str> {
    let content = ['"', '\''].iter().find_map(|it| word.strip_prefix(*it)?.strip_suffix(*it))?;
    (!content.contains(['$', '#', '"', '\''])).then_some(content)
}

/// The tokens of each statement, without comments. A statement goes on while a `(` or `[` is open.
fn statements(text: &str, dialect: Dialect) -> Vec<Vec<Match<'_>>> {
    let tokens = if dialect == Dialect::Hashes { &WITH_HASHES } else { &WITH_SLASHES };
    let (mut statements, mut present, mut depth) = (Vec::new(), Vec::new(), 0_usize);
    for token in tokens.find_iter(text) {
        let word = token.as_str();
        let is_comment = match dialect {
            Dialect::Hashes => word.starts_with('#') && word != "#{",
            _ => word.starts_with("//") || word.starts_with("/*"),
        };
        match word {
            "\n" if depth == 0 || dialect == Dialect::GoModule => {
                statements.push(std::mem::take(&mut present))
            }
            "(" | "[" => depth += 1,
            ")" | "]" => depth = depth.saturating_sub(1),
            _ => {}
        }
        present.extend((!is_comment && word != "\n").then_some(token));
    }
    statements.push(present);
    statements
}
