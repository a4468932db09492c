//! Tells a complaint about how code is written from one that it will not work.

use std::sync::LazyLock;

use regex::Regex;
use shepherd_repo::{Result, Snapshot};
use shepherd_text::pattern;

use crate::blame::Fault;
use crate::complaints::Kind;
use crate::mechanical::programs;
use crate::plan::Planned;
use crate::toolchains::node::Scripts;

/// The rules that are known to be about style. Any other may say that the code cannot work.
static RULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mx)
          (?:\A|:\d+:\ )(?:error\[|error:\ )?
            (?:E[1-7]\d\d|W[1-5]\d\d|F(?:401|541|841)|(?:PL)?[CR]\d{3,4}|(?:D|N|I|Q|COM|UP|SIM|ANN|RET|ERA|TID|TCH?|ISC|PTH)\d{3})
            [\ :]                                       # ruff, flake8, pylint
        | \A.*\bwould\ be\ reformatted
        | :\d+:\ [CR]:\ (?:\[\w+\]\ )?(?:Layout|Metrics|Naming|Style)/ # RuboCop
        | `-D\ [\w:-]+`\ implied\ by\ `-D\ warnings`    # a warning of rustc or Clippy
        | \(S[T]?1\d{3}\)$ | \((?:gofmt|gofumpt|goimports|gci|lll|revive|misspell|whitespace)\)$
        | \.(?:java|kt):\d+.*\ (?:\[[A-Z]\w+\]|\(standard:[\w-]+\))$ # Checkstyle, ktlint
        | \berror\ (?:IDE|SA)\d{4}:                     # .NET's style rules
        ",
    )
});
/// Where ESLint and oxlint put the name of a rule.
static ESLINT_RULE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(?m)\A\s*\d+:\d+\s+error\s.*\S\s{2,}([@\w/-]+)$|\A\s*[x×] [\w-]+\(([\w/-]+)\):")
});
static ESLINT_STYLE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?x)^(?:
          (?:@stylistic|jsdoc|perfectionist|prettier|simple-import-sort)/.* | import/(?:first|order)
        | (?:@typescript-eslint/)?(?:
            camelcase | comma-dangle | curly | eol-last | indent | quotes | semi | naming-convention
          | (?:consistent-type|max|prefer|sort|space)-[\w-]+ | [\w-]+-(?:newline|parens|spacing|style)
          | no-(?:console|debugger|explicit-any|multi-spaces|multiple-empty-lines|trailing-spaces|unused-vars|var)
        ))$",
    )
});
/// How a formatter says that it could not read a file, and not that it would change one.
static UNREADABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?mi)^\[?error|SyntaxError"));
/// Programs that do nothing else. A script's or a check's name says nothing of what it runs.
static FORMATTER: LazyLock<Regex> = LazyLock::new(|| {
    call_of(concat!(
        "black|dprint|gofmt|gofumpt|isort|prettier|rustfmt",
        "|(cargo|deno|go) fmt|(biome|dotnet|ruff) format",
    ))
});
static LINTER: LazyLock<Regex> = LazyLock::new(|| {
    call_of(concat!(
        "cargo clippy|checkstyle|eslint|flake8|golangci-lint|ktlint|mvnw? checkstyle:check|oxlint",
        "|pycodestyle|pylint|rubocop|ruff|staticcheck",
    ))
});
/// Enough for `bundle exec rubocop` and `uv run ruff format`.
const PROGRAM_WORDS: usize = 4;

impl Fault {
    /// Whether only the style of `files` is at fault. What is not recognised is not that.
    pub fn is_style(&self, check: &Planned, files: &Snapshot) -> Result<bool> {
        let scripts = Scripts::of(files, &check.folder)?;
        let (own, called) = (&check.command, scripts.called_by(&check.command));
        // A failure ends a chain of commands, and nothing is known of those that it kept from running.
        let script = match called[..] {
            [] => own,
            [script] if programs(own, PROGRAM_WORDS).len() == 1 => script,
            _ => return Ok(false),
        };
        let [program] = &programs(script, PROGRAM_WORDS)[..] else { return Ok(false) };
        let is_a_formatter = FORMATTER.is_match(program);
        Ok(match self.kind {
            Some(Kind::Test) => false,
            Some(_) => (is_a_formatter || LINTER.is_match(program)) && is_style(&self.text),
            None => is_a_formatter && !UNREADABLE.is_match(&self.text),
        })
    }
}

/// Matches a command, less its options, whose program is one of `programs`.
fn call_of(programs: &str) -> Regex {
    const LAUNCHERS: &str =
        "bunx|npx|pnpm|python3?|uvx|yarn|(bundle|pnpm) exec|(pipenv|poetry|uv) run";
    pattern(&format!(r"^(({LAUNCHERS}) )?(\S*/)?({programs})( |$)"))
}

pub(crate) fn is_style(complaint: &str) -> bool {
    match ESLINT_RULE.captures(complaint).and_then(|it| it.get(1).or(it.get(2))) {
        Some(rule) => ESLINT_STYLE.is_match(rule.as_str()),
        None => RULE.is_match(complaint),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_linters_rule_is_style_only_if_it_is_known_to_be() {
        for style in [
            "a.py:3:80: E501 line too long (91 > 79 characters)",
            "F401 [*] `os` imported but unused\n --> a.py:1:8",
            "a.py:1:0: C0114: Missing module docstring (missing-module-docstring)",
            "a.rb:2:3: C: [Correctable] Style/StringLiterals: Prefer single-quoted strings",
            "  4:1  error  Expected indentation of 2 spaces  indent",
            "error: unneeded `return`\n --> a.rs:2:5\n = note: `-D clippy::needless-return` implied by `-D warnings`",
            "unformatted: File would be reformatted\n --> a.py:1:1",
            "a.go:3:1: File is not properly formatted (gofmt)",
        ] {
            assert!(is_style(style), "{style}");
        }
        for broken in [
            "a.py:3:5: F821 undefined name 'x'",
            "a.py:3:5: S602 `subprocess` call with `shell=True` identified",
            "a.py:3:5: E999 SyntaxError: invalid syntax",
            "a.py:4:0: E1101: Module 'os' has no 'x' member (no-member)",
            "a.py:3: error: Incompatible return value type  [return-value]",
            "  4:1  error  'x' is not defined  no-undef",
            "  4:1  error  'Math' is not a function  no-obj-calls",
            "  x eslint(constructor-super): Expected to call `super()`.",
            "a.rb:2:3: W: Lint/UnreachableCode: Unreachable code detected.",
            "  1:9  error  Parsing error: Unexpected token",
            "a.ts(3,1): error TS2304: Cannot find name 'x'.",
            "error[E0308]: mismatched types\n --> a.rs:2:5",
            "a.go:3:2: undefined: x",
            "a.rb:2:3: C: Security/Eval: The use of `eval` is a serious security risk.",
            "a.rb:2:3: E: Lint/Syntax: unexpected token",
        ] {
            assert!(!is_style(broken), "{broken}");
        }
    }

    #[test]
    fn a_formatter_is_known_by_its_program_and_not_by_an_argument() {
        for call in ["black .", "uv run ruff format", ".venv/bin/black src", "cargo fmt"] {
            assert!(FORMATTER.is_match(call), "{call}");
        }
        for other in ["make build black", "nox black", "sh black", "make fmt", "ruff check"] {
            assert!(!FORMATTER.is_match(other), "{other}");
        }
    }
}
