//! Makefiles: variables, rules and recipes, word by word.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

use super::{Entry, Kind, News, Side, stem_of};

/// A line, with those that continue it.
static LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:\\\r?\n|[^\n])+"));
static WORD: LazyLock<Regex> = LazyLock::new(|| pattern(r"[:+?]?=|:|(?:\\\S|[^\s\\:=+?])+|[+?]"));
static COMPILES: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^\t@?(?:\$[({](?:CC|CXX|LD|LINK\.\w+)[)}]|cc|gcc|clang|[cg]\+\+|clang\+\+) [^;|&>`]*$",
    )
});

type Word<'a> = (&'a str, Range<usize>);

pub(super) fn read(text: &str, news: &News) -> Vec<Entry> {
    let mut entries = Vec::new();
    // The present rule's target, and its side if it builds a new file.
    let mut rule: (&str, Option<Side>) = ("", None);
    for found in LINE.find_iter(text) {
        let line = found.as_str().trim_end();
        let is_recipe = line.starts_with('\t');
        // A comment that ends in `\` takes the next line with it, and so does `LINE`.
        if line.is_empty() || line.trim_start().starts_with('#') && !is_recipe {
            continue;
        }
        let words = WORD
            .find_iter(line)
            .map(|it| (it.as_str(), found.start() + it.start()..found.start() + it.end()));
        let words: Vec<Word> = words.collect();
        let Some((first, _)) = words.first() else { continue };
        let sign = words.get(1).map_or("", |(text, _)| text);
        // Within `$(filter-out …)` or after `;`, a file's name means something else.
        let is_plain = !line.contains([';', '#']) && !words.iter().any(|(it, _)| is_function(it));
        if !is_recipe {
            rule = (first, news.side_of(first).filter(|_| sign == ":" && is_plain));
        }
        let compiles = is_plain && COMPILES.is_match(line);
        let whole = match rule {
            (_, side) if !is_recipe => {
                side.or_else(|| new_program_variable(&words, is_plain, news))
            }
            (target, Some(side)) if compiles && writes_only(&words, target) => Some(side),
            _ => runs_new_test(line, news),
        };
        if let Some(side) = whole {
            entries.push(Entry::new(Kind::Listed(side), line, found.range()));
            continue;
        }
        let kind_of = |index: usize, word: &str| match sign {
            _ if !is_plain || index < 2 => Kind::Setting,
            _ if compiles && words[index - 1].0 != "-o" => news.source(word, rule.0),
            _ if is_recipe => {
                news.side_of(word).filter(|_| *first == "rm").map_or(Kind::Setting, Kind::Listed)
            }
            ":" => news.source(word, first),
            "=" | ":=" | "+=" | "?=" => news.item(word, first),
            _ => Kind::Setting,
        };
        let kinds: Vec<_> =
            words.iter().enumerate().map(|(at, (word, _))| kind_of(at, word)).collect();
        let only_appends = sign == "+=" && !is_recipe && !kinds[2..].contains(&Kind::Setting);
        if !only_appends {
            let start = if is_recipe { "\n\t" } else { "\n" };
            entries.push(Entry::new(Kind::Setting, start, found.range()));
        }
        for ((word, bytes), kind) in words.iter().cloned().zip(kinds) {
            match kind {
                Kind::Setting if only_appends => {}
                Kind::Setting => entries.push(Entry::new(kind, word, bytes)),
                _ => entries.push(Entry::new(kind, format!("{first} {word}"), bytes)),
            }
        }
    }
    entries
}

/// Whether `word` opens a call such as `$(shell …)`, as opposed to naming a variable.
fn is_function(word: &str) -> bool {
    word.matches(['(', '{']).count() != word.matches([')', '}']).count()
}

fn writes_only(words: &[Word], target: &str) -> bool {
    let mut outputs = words.windows(2).filter(|pair| pair[0].0.starts_with("-o"));
    outputs.all(|pair| pair[0].0 == "-o" && (pair[1].0 == "$@" || pair[1].0 == target))
}

/// A recipe's line such as `./sum_test`.
fn runs_new_test(line: &str, news: &News) -> Option<Side> {
    let program = line.trim().trim_start_matches('@');
    news.side_of(program).filter(|side| *side == Side::Tests && program.contains('/'))
}

/// Automake's `sum_test_SOURCES = …`.
fn new_program_variable(words: &[Word], is_plain: bool, news: &News) -> Option<Side> {
    let [(name, _), ("=", _), ..] = words else { return None };
    let program = ["_SOURCES", "_LDADD"].iter().find_map(|ending| name.strip_suffix(ending))?;
    news.side_of(stem_of(program)).filter(|_| is_plain)
}
