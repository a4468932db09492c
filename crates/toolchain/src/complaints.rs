//! What compilers, linters and test runners complain of, read from their ordinary output.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

/// One diagnostic or one failed test.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Complaint {
    pub kind: Kind,
    /// A diagnostic's message, or a test's name.
    pub headline: String,
    /// All that the tool printed about it.
    pub text: String,
    /// Paths as printed, each with a line. A test has one for every frame of its trace.
    pub mentions: Vec<(String, u32)>,
}

impl Complaint {
    pub(crate) fn of_test(name: &str, account: &str) -> Self {
        let (headline, text) = (name.to_owned(), account.to_owned());
        Self { kind: Kind::Test, headline, mentions: mentions(&text), text }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Kind {
    Error,
    Warning,
    /// A diagnostic with no level, as from flake8 or go vet. A log line can look the same.
    Remark,
    Test,
}

/// Heads the account of one failed test: libtest, nextest, pytest, unittest, Go, Jest, Vitest,
/// and Node's two reporters.
static FAILED_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:---- (.+) stdout ----",
        r"| +(?:FAIL|TIMEOUT|SIG[A-Z]+) \[[^\]]*\] (?:\([^)]*\) )?(.+)",
        r"|_+ ([^_ ].*) _+",
        r"|(?:FAIL|ERROR): (\S+ \(\S+\).*)",
        r"|--- FAIL: (\S+) .*",
        r"|  ● (.+)",
        r"| FAIL  (.+)",
        r"| *not ok \d+ - (.+)",
        r"| *✖ (.+) \([\d.]+ms\))$",
    ))
});
/// Mocha numbers its failures after the summary, and spreads a name over several lines.
static MOCHA_FAILURE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^  \d+\) "));
static END_OF_TEST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(failures:$|test result: |={4,}|Ran \d+ test|(ok|FAIL|PASS)\b|--- (PASS|SKIP)",
        r"|Test Suites: |⎯| *\.\.\.$| *[✔ℹ] |─+$| +PASS \[)",
    ))
});

/// The line under a message of rustc, ruff or oxlint.
static POINTER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^ *(?:--> |,-\[|╭─\[)(.+?):(\d+):\d+\]?$"));
/// `path:line:column: message` and TypeScript's `path(line,column): message`, even behind the
/// name of a task.
static ONE_LINE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:.*?: )??\s*(?<path>[^:\s][^:]*?)",
        r"(?::(?<line>\d+)(?::\d+(?::| -)? |:)|\((?<ts_line>\d+),\d+\):)\s*(?<message>\S.*)$",
    ))
});
/// A level before the place, as Maven, Checkstyle and Kotlin's compiler print it.
static LEVEL_FIRST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:\[ant:\w+\] )?(\[ERROR\]|\[WARN(?:ING)?\]|e:|w:) +(.+?\.(?:java|kts?|scala|groovy)):",
        r" ?[\[(]?(\d+)(?:[,:] ?\d+)?[\])]?:? +(\S.*)$",
    ))
});
/// PHP's own, which end with the place. It may print each twice, once with its name in front.
static PHP: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:PHP )?(?:Parse|Fatal) (error: .*) in (\S+) on line (\d+)$"));
/// The message follows, indented.
static CMAKE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^CMake (Error|Warning)(?: \(dev\))? at (.+):(\d+)(?: \(\w+\))?:$"));
/// A row of ESLint's table, which stands under its file's name.
static ROW: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\s*(\d+):\d+\s+((?:error|warning):?\s+.*)$"));
static LEVEL: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(?:(?<error>(?:fatal )?error|[x×] )|(?<warning>\w*warning|[!⚠] )|note:|help:|in \S+$)",
    )
});
static MENTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"File "([^"]+)", line (\d+)|([^\s:()\[\]'"`]+\.\w+):(\d+)"#));

/// A frame of the JVM: the package, the file's name and the line.
static JVM_FRAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*at (?:\S*/)?((?:\w+\.)*)[\w$]+\.[^.(]+\((\w+\.java):(\d+)\)$"));
/// A frame of .NET. A reproducible build puts `/_/` for the root.
static DOTNET_FRAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*at .*\) in (?:/_/)?(.+):line (\d+)\s*$"));

pub fn read(output: &str) -> Vec<Complaint> {
    let lines: Vec<_> = output.lines().collect();
    let mut complaints: Vec<Complaint> = Vec::new();
    let mut is_in_test = vec![false; lines.len()];
    for (headline, range) in failed_tests(&lines) {
        is_in_test[range.clone()].fill(true);
        complaints.push(Complaint::of_test(&headline, lines[range].join("\n").trim_end()));
    }
    // Of two accounts of one test, the one with a trace is to stay.
    complaints.sort_by_key(|test| test.mentions.is_empty());
    let others = (0..lines.len()).filter(|at| !is_in_test[*at]);
    complaints.extend(others.filter_map(|at| diagnostic(&lines, at)));

    // Runners list their failures twice, and compilers repeat themselves for each target.
    let mut seen = std::collections::HashSet::new();
    complaints.retain(|complaint| {
        let spot = complaint.mentions.first().filter(|_| complaint.kind != Kind::Test);
        seen.insert((complaint.headline.clone(), spot.cloned()))
    });
    complaints
}

/// Every path and line that `text` names.
pub fn mentions(text: &str) -> Vec<(String, u32)> {
    let found = text.lines().flat_map(mentions_in_line);
    found.filter_map(|(path, line)| Some((path, line.parse().ok()?))).collect()
}

fn mentions_in_line(text: &str) -> Vec<(String, &str)> {
    // The package tells a library's `Parser.java` from the project's.
    if let Some((_, [package, file, line])) = JVM_FRAME.captures(text).map(|it| it.extract()) {
        return vec![(package.replace('.', "/") + file, line)];
    }
    let found = DOTNET_FRAME.captures(text).into_iter().chain(MENTION.captures_iter(text));
    found.map(|it| it.extract()).map(|(_, [path, line])| (path.to_owned(), line)).collect()
}

fn failed_tests(lines: &[&str]) -> Vec<(String, Range<usize>)> {
    let mocha_summary = lines.iter().position(|line| line.ends_with(" failing"));
    let name_at = |at: usize| {
        if mocha_summary.is_some_and(|summary| summary < at) && MOCHA_FAILURE.is_match(lines[at]) {
            let parts = lines[at..].iter().take(8).take_while(|line| !line.is_empty());
            let name = parts.flat_map(|line| line.split_whitespace()).skip(1);
            return Some(name.collect::<Vec<_>>().join(" ").trim_end_matches(':').to_owned());
        }
        let (_, [name]) = FAILED_TEST.captures(lines[at])?.extract();
        (name != "Console" && !name.contains(" # TODO")).then(|| name.to_owned())
    };
    let starts: Vec<_> = (0..lines.len()).filter_map(|at| Some((name_at(at)?, at))).collect();
    let tests = starts.iter().enumerate().map(|(index, (name, at))| {
        let limit = starts.get(index + 1).map_or(lines.len(), |(_, next)| *next);
        let end = (at + 1..limit).find(|at| END_OF_TEST.is_match(lines[*at])).unwrap_or(limit);
        // `go test -v` prints a test's log before its verdict.
        let floor = index.checked_sub(1).map_or(0, |previous| starts[previous].1);
        let opening = format!("=== RUN   {name}");
        let start = (floor..*at).rfind(|at| lines[*at] == opening).unwrap_or(*at);
        (name.clone(), start..end)
    });
    tests.collect()
}

fn diagnostic(lines: &[&str], at: usize) -> Option<Complaint> {
    let line = lines[at];
    let (mut wrapped, mut stated) = (&lines[..0], None);
    let (path, number, message, range) = if let Some(found) = POINTER.captures(line) {
        let (_, [path, number]) = found.extract();
        let start = at.checked_sub(1)?;
        let end = (at..lines.len()).take(40).take_while(|at| !lines[*at].is_empty()).last()?;
        (path, number, lines[start].trim(), start..end + 1)
    } else if let Some(found) = LEVEL_FIRST.captures(line) {
        let (_, [level, path, number, message]) = found.extract();
        stated = Some(if level.contains(['E', 'e']) { Kind::Error } else { Kind::Warning });
        let more = lines[at + 1..].iter().take(10).take_while(|line| line.starts_with(' ')).count();
        (path, number, message, at..at + 1 + more)
    } else if let Some(found) = PHP.captures(line) {
        let (_, [message, path, number]) = found.extract();
        (path, number, message, at..at + 1)
    } else if let Some(found) = CMAKE.captures(line) {
        let (_, [level, path, number]) = found.extract();
        let below = &lines[at + 1..];
        wrapped = &below[..below.iter().take(10).take_while(|it| it.starts_with("  ")).count()];
        (path, number, level, at..at + 1 + wrapped.len())
    } else if let Some(found) = ROW.captures(line) {
        let (_, [number, message]) = found.extract();
        let mut above = lines[..at].iter().rev().take(1000);
        let path = above.find(|line| !line.starts_with(' ') && !ROW.is_match(line))?;
        (*path, number, message, at..at + 1)
    } else {
        // In a bare `path:line:column`, the column would pass for the message.
        let found = ONE_LINE.captures(line);
        let found = found.filter(|found| found["message"].contains(char::is_alphabetic))?;
        let number = found.name("line").or(found.name("ts_line"))?.as_str();
        wrapped = rest_of_message(&lines[at + 1..]);
        let last = at + wrapped.len();
        let goes_on = |line: &&&str| line.starts_with([' ', '\t']) && !ONE_LINE.is_match(line);
        let end = last + 1 + lines[last + 1..].iter().take(10).take_while(goes_on).count();
        (found.name("path")?.as_str(), number, found.name("message")?.as_str(), at..end)
    };
    let kind = match LEVEL.captures(message) {
        Some(level) if level.name("error").is_some() => Kind::Error,
        Some(level) if level.name("warning").is_some() => Kind::Warning,
        Some(_) => return None,
        None => stated.unwrap_or(Kind::Remark),
    };
    let words = [&message].into_iter().chain(wrapped).flat_map(|part| part.split_whitespace());
    Some(Complaint {
        kind,
        headline: words.collect::<Vec<_>>().join(" "),
        text: lines[range].join("\n"),
        mentions: vec![(path.to_owned(), number.parse().ok()?)],
    })
}

/// With `pretty`, mypy wraps a message at the margin, and then shows the code over a caret.
fn rest_of_message<'l>(below: &'l [&'l str]) -> &'l [&'l str] {
    let is_text =
        |line: &&&str| !line.is_empty() && !line.starts_with(' ') && !ONE_LINE.is_match(line);
    let length = below.iter().take(5).take_while(is_text).count();
    let has_caret = below.get(length + 1).is_some_and(|line| line.trim_start().starts_with('^'));
    &below[..if has_caret { length } else { 0 }]
}
