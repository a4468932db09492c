//! Properties of the log cutter, on any bytes.

use std::io::Read;

use shepherd_fuzz::{Inputs, target};
use shepherd_text::without_escapes;

use super::failing_part;

target!(
    fuzz_job_log,
    the_excerpt_is_plain_lines_of_the_log_in_order,
    Inputs {
        seeds: &[
            "\u{feff}2026-01-02T03:04:05.1Z \x1b[31merror\x1b[0m: no\r\n10%\r100%\nPost job cleanup.\nx",
            &format!("{}ValueError: bad\n{}", "a\nb\n".repeat(5), "c\nd\n".repeat(35)),
            &format!("FAIL {}", "wörd ".repeat(62)),
        ],
        words: &[
            "\n",
            "\r",
            " ",
            "é",
            "\x1b[",
            "\x1b]",
            "error: ",
            "##[error]",
            "panicked at ",
            "--BEGIN RSA PRIVATE KEY\n",
            "--END ",
            "2026-01-02 03:04:05 ",
        ],
    }
);

fn the_excerpt_is_plain_lines_of_the_log_in_order(log: &[u8]) {
    let excerpt = failing_part(log).unwrap();
    let (first, second) = log.split_at(log.len() / 2);
    assert_eq!(failing_part(first.chain(second)).unwrap(), excerpt);
    assert!(!excerpt.contains(|it: char| it.is_control() && !matches!(it, '\n' | '\t')));

    let log = String::from_utf8_lossy(log);
    let mut unread = log.split_inclusive('\n').map(without_escapes);
    for line in excerpt.lines().filter(|line| *line != "[…]") {
        assert!(unread.any(|whole| whole.contains(line.trim_end_matches('…'))), "{line:?}");
    }
}
