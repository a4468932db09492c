//! What a commit's message says of it. These are guesses, which only choose commits to look at.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::pattern;

/// The type of a conventional commit, as in `docs(api): …`, other than that of a fix.
static OTHER_TYPE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^(build|chore|ci|deps|docs?|feat|feature|perf|refactor|release|style|tests?)(\(.*\))?!?:|^(merge|revert|bump)\b",
    )
});
static FIX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b((bug|hot)?fix(e[sd]|ing)?|bugs?|regressions?|crash(es|ing)?|panics?|segfault",
        r"|deadlock|race|leaks?|overflow|off.by.one|incorrect(ly)?|wrong(ly)?|broken)\b",
    ))
});
/// A body's line that closes an issue, or names the commit that it repairs.
static CLOSES: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?im)^\s*fix(e[sd])?:? +\S*[\d]"));
static NEW_WORK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^(add|allow|implement|introduce|support)(s|ed)?\b"));
/// What people also "fix", though no program behaved wrongly.
static NO_BUG: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)\b(typos?|spelling|grammar|wording|doc(s|strings?|umentation)?|javadoc|readme|changelog",
        r"|(es|go)?lint(er|ers|ing|s)?|clippy|ruff|mypy|pyright|flake8|rubocop|(go)?vet|staticcheck|checkstyle",
        r"|typing|type (hints?|annotations?)|warnings?|deprecat\w+|code ?style|coverage|ci|nits?",
        r"|review comments?|merge conflicts?)\b",
        r"|\bfix(e[sd]|ing)?:? (a |the |some )?(failing |flaky |broken )?",
        r"(tests?|build|comments?|style|formatting|indentation|imports?|types?)\W*(\(#\d+\))?$",
    ))
});
static TIDYING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^style\b|\b(reformat\w*|(code|source|apply|run|fix) format\w*|format (the )?(code|source)",
        r"|(go|rust|cargo )fmt|clang-format|prettier|black|pyupgrade|ruff|isort|pep ?8|pre-commit",
        r"|(es|go)?lint(er|ers|ing|s)?|clippy|rubocop|code ?style|type (hints?|annotations?)|typos?)\b",
    ))
});

/// Whether the message reads like that of a bug fix.
pub(super) fn is_fix(message: &str) -> bool {
    let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
    let says_so = FIX.is_match(subject) || CLOSES.is_match(body);
    says_so && ![&OTHER_TYPE, &NEW_WORK, &NO_BUG].iter().any(|other| other.is_match(subject))
}

/// Whether the subject is that of a commit which rewrites lines and means to change no behaviour.
pub(super) fn is_tidying(subject: &str) -> bool {
    TIDYING.is_match(subject)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fix_is_told_from_other_work_that_uses_the_word() {
        for message in [
            "fix(parser): keep the last token",
            "Fixed a crash on empty input (#12)",
            "Fix parsing of comments inside arrays",
            "Return early when the list is empty\n\nFixes #41",
            "mm: hold the lock\n\nFixes: 54a4f0239f2e (\"mm: drop the lock\")",
        ] {
            assert!(is_fix(message), "{message}");
        }
        for message in [
            "",
            "Fix a typo",
            "fix tests (#9)",
            "Fix clippy warnings",
            "docs: fix the example",
            "Give fixtures a prefix",
            "Add MustParse, which panics",
            "Add a --json flag\n\nFixes #41",
            "Revert \"Fix the crash\"",
            "Merge pull request #3 from a/fix-crash",
        ] {
            assert!(!is_fix(message), "{message}");
        }
    }

    #[test]
    fn a_run_of_a_formatter_is_tidying_and_work_on_a_format_is_not() {
        assert!(is_tidying("Apply black") && is_tidying("style: sort the imports"));
        assert!(!is_tidying("Format dates with their zone") && !is_tidying("Add a blacklist"));
    }
}
