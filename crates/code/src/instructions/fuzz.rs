//! Properties of reading a rule file.

use shepherd_fuzz::{Inputs, parts, target};

use super::Reader;
use super::rule_file::{Format, RuleFile, imports};

target!(
    fuzz_rule_file,
    |input| {
        let [text] = parts(input);
        for format in [Format::Claude, Format::Copilot, Format::Cursor] {
            let file = RuleFile::parse(&text, format, Reader::Reviewer);
            // Only front matter can switch a file off.
            assert!(file.is_some() || text.starts_with("---"));
            assert!(file.is_none_or(|file| text.contains(&file.body)));
        }
        assert!(imports(&text).count() <= text.matches(['@', ':']).count());
    },
    Inputs {
        seeds: &["---\nglobs: *.ts, src/{a,b}/**\nalwaysApply: false\n---\nSee @docs/a.md `@b`\n"],
        words: &[
            "---\n",
            "\n",
            "globs:",
            "paths:\n  - ",
            "applyTo: ",
            "{",
            "[",
            "\"",
            ",",
            "@",
            "```",
            "é"
        ],
    }
);
