//! Tells when two reports are of one failure. No I/O.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use shepherd_text::{Digest, pattern};

/// An exception with its message, or the message of a Go or Rust panic.
static ERROR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?m)^[\s#E]*(?:[\w.]+\.)?(?<kind>\w*(?:Error|Exception))\b(?:[: ].*)?$|^panic: (?<go>.*)|panicked at .*\n(?<rust>.*)",
    )
});
/// A stack frame's function or file, or a failing test's name.
static SITE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?m)File ".*", line \d+, in (\S+)|^\s+at (\S+) \(|panicked at (\S+?):|^(?:FAILED|FAIL:|ERROR:|--- FAIL:) (\S+)|^test (\S+) \.\.\. FAILED"#,
    )
});
/// What differs between two runs of one failure: folders, ids, addresses, times and line numbers.
static VOLATILE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?:[\w.~-]*/)+|\b(?:0x)?[0-9a-fA-F-]*\d[0-9a-fA-F-]*\b|\d+"));

pub fn fingerprint(report: &str) -> Digest {
    let errors = ERROR.find_iter(report).map(|error| error.as_str());
    let sites = SITE
        .captures_iter(report)
        .filter_map(|site| site.iter().skip(1).flatten().next())
        .map(|site| site.as_str());
    let mut parts: BTreeSet<_> = errors.map(steady).chain(sites.map(str::to_owned)).collect();
    if parts.is_empty() {
        parts.insert(steady(report));
    }
    Digest::of(parts)
}

/// The kinds of error that a text names.
pub fn causes(text: &str) -> BTreeSet<String> {
    let named = ERROR
        .captures_iter(text)
        .filter_map(|error| error.name("kind").or(error.name("go")).or(error.name("rust")));
    named.map(|cause| steady(cause.as_str().trim_end_matches(" [recovered]"))).collect()
}

/// Whether a test's `output` names errors, and none that was reported. A failed assertion may
/// stand for any of them.
pub fn is_another_failure(report: &str, output: &str) -> bool {
    let (reported, seen) = (causes(report), causes(output));
    let is_assertion = |cause: &String| cause.to_lowercase().contains("assert");
    !reported.is_empty()
        && !seen.is_empty()
        && reported.is_disjoint(&seen)
        && !seen.iter().any(is_assertion)
}

fn steady(text: &str) -> String {
    VOLATILE.replace_all(text, "").split_whitespace().collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn traceback(folder: &str, line: u32, function: &str, error: &str) -> String {
        format!(
            "request {line}\nTraceback (most recent call last):\n  File \"{folder}/stats.py\", line {line}, in {function}\n{error}\n"
        )
    }

    #[test]
    fn folders_lines_and_ids_do_not_tell_failures_apart_but_the_error_and_its_site_do() {
        let first = fingerprint(&traceback("/srv/a1", 3, "mean", "KeyError: 'user 5f3a9c'"));
        assert_eq!(
            first,
            fingerprint(&traceback("/home/b", 47, "mean", "KeyError: 'user 77e0b1'"))
        );
        assert_ne!(
            first,
            fingerprint(&traceback("/srv/a1", 3, "median", "KeyError: 'user 5f3a9c'"))
        );
        assert_ne!(
            first,
            fingerprint(&traceback("/srv/a1", 3, "mean", "TypeError: 'user 5f3a9c'"))
        );
        assert_ne!(fingerprint("The mean is wrong"), fingerprint("The median is wrong"));
    }

    #[test]
    fn a_test_that_dies_of_another_error_does_not_show_the_reported_one() {
        let panic = |message: &str| format!("thread 'main' panicked at src/a.rs:1:2:\n{message}\n");
        assert!(is_another_failure(
            "ZeroDivisionError: division by zero",
            "E   AttributeError: no mean"
        ));
        assert!(is_another_failure(
            &panic("attempt to divide by zero"),
            &panic("not yet implemented")
        ));
        assert!(!is_another_failure(
            &panic("the len is 3 but the index is 7"),
            &panic("the len is 0 but the index is 0")
        ));
        assert!(!is_another_failure(
            "ZeroDivisionError: division by zero",
            "AssertionError: 1 != 0"
        ));
        assert!(!is_another_failure("The mean is wrong", "TypeError: no"));
    }
}
