//! Properties of the readers of diagnostics and test counts, on any output.

use crate::complaints::{self, Kind};
use crate::test_count;
use shepherd_fuzz::{Inputs, parts, target};
use shepherd_text::without_escapes;

use super::reading::RUNNERS;

const DIAGNOSTICS: [&str; 4] = [
    "error[E0308]: mismatched types\n --> src/lib.rs:2:5\n  |\n\nwarning: x\n --> a.rs:99999999999:1",
    "\nsrc/l.js\n  1:5   error    'x' is never used  no-unused-vars\n  2:1  warning  y",
    "a.py:3: error: Bad (got\n\"int\")  [x]\n    return x\n           ^\nFound 1 error",
    "web:build: a.ts(3,7): error TS2322: no\n  at all\nb.go:1:2: unused",
];

target!(
    fuzz_diagnostics,
    |input| {
        let [raw] = parts(input);
        let output = without_escapes(&raw);
        assert!(!output.contains(|it: char| it.is_control() && !matches!(it, '\n' | '\t')));
        complaints_claim_only_what_was_printed(&output);
        counts_come_only_from_printed_numbers(&output);
    },
    Inputs {
        seeds: &[&RUNNERS.map(|(output, _)| output)[..], &DIAGNOSTICS].concat(),
        words: &[
            "\n",
            "\n\n",
            "\r",
            " ",
            "  ",
            ":",
            "é",
            "٣",
            "0",
            "99999999999",
            "\x1b[31m",
            "error: ",
            "note: ",
            " --> a.rs:1:1\n",
            "  1:1 error x\n",
            "a.c:1: ",
            "  1) ",
            " failing\n",
            "^",
            "--- FAIL: T (0s)\n",
            "=== RUN   T\n",
            "3 passed",
            "Ran 2 tests in 1s\n\n",
        ],
    }
);

fn complaints_claim_only_what_was_printed(output: &str) {
    for complaint in complaints::read(output) {
        assert!(output.contains(&complaint.text), "{complaint:?}");
        assert!(complaint.kind == Kind::Test || complaint.mentions.len() == 1, "{complaint:?}");
        let mut words = complaint.headline.split_whitespace();
        assert!(words.all(|word| output.contains(word)), "{complaint:?}");
        for (path, line) in &complaint.mentions {
            assert!(output.contains(path) && output.contains(&line.to_string()), "{complaint:?}");
        }
    }
}

/// A count that is too high could hide the deletion of a test.
fn counts_come_only_from_printed_numbers(output: &str) {
    let Some(count) = test_count::read(output) else { return };
    let numbers = output.split(|it: char| !it.is_numeric()).filter(|digits| !digits.is_empty());
    let printed = numbers.map(|digits| digits.parse().unwrap_or(u32::MAX));
    // Go prints a line for each test, and no number.
    let most = printed.fold(output.lines().count() as u32, u32::saturating_add);
    assert!(count.passed <= most && count.failed <= most, "{count:?}");
}
